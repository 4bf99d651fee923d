"""Finds the skills that use what a change touched, and says how."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from aeval.errors import UsageError
from aeval.examine.catalogue import CENTRAL, EVALS, Catalogue, closest, fold
from aeval.examine.contracts.fixtures import Fixtures
from aeval.examine.contracts.reader import central_name
from aeval.examine.mentions import builds_path, invoked_names, is_script, written_paths
from aeval.examine.name_index import Name, NameIndex
from aeval.examine.revision import Revision
from aeval.paths import ancestors, is_within, parent
from aeval.records.skill import Skill

# Through these, one skill runs or ships another's code, so a change travels on to its own users.
_CARRYING = ("skills_dir", "include", "symlink", "script call")
_INSTALLED = re.compile(r"(?:^|/)skills/([^/]+)/")


class Use(NamedTuple):
    user: str
    used: str
    """A skill, or a file that belongs to none."""
    how: str


def find_uses(revision: Revision, changed: set[str], gone: list[Skill]) -> list[Use]:
    """`gone` are the skills that were removed or moved, as they were."""
    catalogue = revision.catalogue
    owners = {path: catalogue.owner(path) for path in changed if not catalogue.is_answer_key(path)}
    skills = [*map(catalogue.skill, filter(None, set(owners.values()))), *gone]
    shared = _shared_names(catalogue, [path for path, owner in owners.items() if owner in (None, ".")])
    name_index = NameIndex(revision)
    uses = latest = _Search(name_index, skills, changed).uses(shared)
    reached = {skill.path for skill in skills}
    while frontier := {use.user for use in latest if use.how in _CARRYING} - reached:
        reached |= frontier
        found = _Search(name_index, [*map(catalogue.skill, frontier)], set()).uses(set())
        latest = [use for use in found if use.how in _CARRYING]
        uses = uses + latest
    return uses


def find_former_uses(before: Revision, deleted: set[str]) -> Iterator[Use]:
    """A deleted file is still found by a contract's globs and folders only as the repository was."""
    return _Search(NameIndex(before), [], deleted).by_contracts()


def _shared_names(catalogue: Catalogue, files: list[str]) -> set[str]:
    """The names by which a skill could reach these shared files: their own, and their folders'."""
    above_skills = (
        {".", *(folder for path in catalogue.paths for folder in ancestors(path))} if files else set()
    )
    return {
        posixpath.basename(at) for file in files for at in (file, *ancestors(file)) if at not in above_skills
    }


class _Search:
    """One round of looking for the skills that directly use some skills and files."""

    def __init__(self, name_index: NameIndex, skills: list[Skill], files: set[str]) -> None:
        self.name_index = name_index
        self.contracts, self.catalogue = name_index.contracts, name_index.catalogue
        self.snapshot = name_index.snapshot
        self.skills = {skill.path: skill for skill in skills if skill.path != "."}
        self.files = files
        shipped = [path for path in files if not self.catalogue.is_answer_key(path)]
        self.holders = {
            folder: path for path in sorted([*shipped, *self.skills]) for folder in ancestors(path)
        }
        """For each folder above something that changed, one such thing."""
        self.names: dict[str, list[str]] = {}
        for path, skill in sorted(self.skills.items()):
            for name in {fold(skill.name), fold(skill.folder)}:
                self.names.setdefault(name, []).append(path)

    def uses(self, shared_names: set[str]) -> list[Use]:
        """One for each user and skill used. Of several, the kind that comes first in `_CARRYING` wins."""
        found = {*self.by_contracts(), *self._by_symlink(), *self._by_text(shared_names)}
        firmest: dict[tuple[str, str], Use] = {}
        for use in sorted(found, key=lambda use: ((*_CARRYING, use.how).index(use.how), use)):
            if use.user != use.used:
                firmest.setdefault((use.user, use.used), use)
        return list(firmest.values())

    def by_contracts(self) -> Iterator[Use]:
        yield from self._by_contract()
        yield from self._by_fixture()

    def _by_fixture(self) -> Iterator[Use]:
        """A fixture can be named from the root or `eval_configs/`, so its first name is looked for."""
        starts = set()
        for path in self.files:
            owner = self.catalogue.owner(path)
            shared = path.removeprefix(f"{CENTRAL}/").partition("/")[0]
            starts.add(shared if owner in (None, ".") else f"{owner}/")
        read = {at: path for path in sorted(self.files) for at in (path, *ancestors(path))}
        for user in self.name_index.contracts_holding(starts) - self.skills.keys():
            skill = self.catalogue.skill(user)
            with suppress(UsageError):  # reported when that skill itself is run
                contract, cases = self.contracts.read(skill)
                for source in read.keys() & Fixtures(self.snapshot, skill, contract.paths).sources(cases):
                    yield Use(user, read[source], "named in its contract")

    def _by_contract(self) -> Iterator[Use]:
        for used in filter(None, map(self._touched, self.contracts.for_all.include)):
            yield from (Use(user, used, "include") for user in self.catalogue.paths)
        paths = {*self.holders, *(at for file in self.files for at in (file, *ancestors(file)))}
        paths |= {file for skill in self.skills for file in self.snapshot.under(skill)}
        names = [*self.names, *map(posixpath.basename, paths), ".."]
        for user, written in self.name_index.contracts_with(names).items():
            starts = (".", user, f"{user}/{EVALS}", CENTRAL)
            readings = {posixpath.normpath(f"{start}/{path}") for path in written for start in starts}
            outside = [path for path in readings if not is_within(path, user) or user == "."]
            by_name = any(
                "*" in path or fold(posixpath.basename(path.rstrip("/"))) in self.names for path in written
            )
            if not by_name and paths.isdisjoint(outside):
                continue
            declared = self.contracts.declared(self.catalogue.skill(user))
            yield from (Use(user, path, "skills_dir") for path in declared.companions if path in self.skills)
            yield from (Use(user, used, "include") for used in map(self._touched, declared.include) if used)
            for path in outside:
                removed = path in self.skills and path not in self.catalogue.paths
                if removed or (path in self.files and "/" in path and not central_name(path)):
                    yield Use(user, path, "named in its contract")

    def _by_symlink(self) -> Iterator[Use]:
        for path, target in self.name_index.links.items():
            if user := self.catalogue.owner(path):
                as_written = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
                for reached in filter(None, {as_written, self.snapshot.resolve(path)}):
                    if not is_within(reached, user) and (used := self._touched(reached)):
                        yield Use(user, used, "symlink")

    def _by_text(self, shared_names: set[str]) -> Iterator[Use]:
        names = [Name(name, at) for at, skill in self.skills.items() for name in (skill.name, skill.folder)]
        for user, file, line in self.name_index.lines_with([*names, *map(Name, shared_names)]):
            in_code = is_script(file) and builds_path(line)
            for written, linked in written_paths(line):
                path = self._meant(written, user, file, in_code)
                if path and not is_within(user, path) and (used := self._touched(path)):
                    runs = is_script(written) or in_code
                    yield Use(user, used, "link" if linked else "script call" if runs else "path")
            for name in map(fold, invoked_names(line) if file.lower().endswith(".md") else ()):
                if name in self.names:
                    meant = closest([*self.names[name], *self.catalogue.by_folder.get(name, ())], user)
                    if meant in self.skills:
                        yield Use(user, meant, "invocation")

    def _meant(self, written: str, user: str, file: str, in_code: bool) -> str | None:
        """The repository path that a written one stands for: the skill's own file, if it has one."""
        for start in (parent(file), user):
            if self._exists(path := posixpath.normpath(f"{start}/{written}")):
                return path
        if written.startswith("../") or not ("/" in written.rstrip("/") or in_code):
            return None
        readings = [posixpath.normpath(f"{folder}/{written}") for folder in ancestors(user)]
        if (installed := _INSTALLED.search(written)) and (paths := self.names.get(fold(installed[1]))):
            readings.append(posixpath.normpath(f"{closest(paths, user)}/{written[installed.end() :]}"))
        for path in filter(self._exists, readings):
            # In prose, a folder such as `docs/api` is as likely to be in the user's own project.
            if in_code or path not in self.holders or self._skill_at(path):
                return path
        return None

    def _touched(self, path: str) -> str | None:
        """The changed skill or file that is at this path, holds it or lies under it."""
        if path.partition("/")[0] in ("", ".."):
            return None
        changed = path if path in self.files else self.holders.get(path)
        return self._skill_at(changed or path) or changed

    def _skill_at(self, path: str) -> str | None:
        """The changed skill that a path is in, unless it is in another skill inside that one."""
        for folder in (path, *ancestors(path)):
            if folder in self.skills or folder in self.catalogue.paths:
                return folder if folder in self.skills else None
        return None

    def _exists(self, path: str) -> bool:
        return path in self.files or path in self.holders or self.snapshot.exists(path)
