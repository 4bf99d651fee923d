"""Finds the skills in a snapshot. A SKILL.md is opened only when that skill is asked for."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from aeval.errors import UsageError
from aeval.examine.frontmatter import Frontmatter, read_frontmatter
from aeval.examine.plugins import Plugins
from aeval.examine.snapshots import Snapshot
from aeval.hosts import EVERY_HOST, Audience, Host
from aeval.paths import ancestors, is_manifest, parent, relative
from aeval.records.skill import LoadProblem, Skill

CONTRACT = "eval.config"
EVALS = "evals"
CENTRAL = "eval_configs"

_NEVER_SKILLS = {"node_modules", "site-packages", "fixtures", "__fixtures__", "testdata", CENTRAL}
_A_SKILLS_TEST_DATA = {EVALS, "eval", "test", "tests", "__tests__", "test-fixtures", "test_fixtures"}
# The copies of a skill that skill-creator, and harnesses like it, keep beside the results of each round.
_SAVED_BY_AN_EVAL = re.compile(
    r"(^|/)(iteration-\d+/|(with|without|old)_skill(/|$)|eval[-_](results|outputs|runs)/)"
    r"|-workspace/([\w-]*skill-snapshot|outputs|runs)"
)


def fold(text: str) -> str:
    """The same for names that differ only in letter case or in how their accents are encoded."""
    return unicodedata.normalize("NFC", text).casefold()


class Catalogue:
    def __init__(
        self, snapshot: Snapshot, exclude: tuple[str, ...] = (), hosts: tuple[Host, ...] = ()
    ) -> None:
        self.snapshot, self.plugins, self.exclude, self._hosts = snapshot, Plugins(snapshot), exclude, hosts
        self._skills: dict[str, Skill] = {}
        self.manifests = self._find_manifests()
        """Every folder with a SKILL.md, fixtures included, and that file's name."""
        self.paths = dict.fromkeys(
            path
            for path in sorted(self.manifests)
            if not self.is_fixture(path) and not is_excluded(path, exclude)
        )
        """The skills' folders, in order."""

    def skill(self, path: str) -> Skill:
        if path not in self._skills:
            manifest = self.manifests[path]
            plugin = self.plugins.of(path)
            audience = Audience(("claude-code",)) if plugin else Audience()
            audience = Audience(self._hosts, chosen=True) if self._hosts else audience
            front = self._frontmatter(posixpath.join(path, manifest), audience)
            folder = posixpath.basename(path)
            if path == ".":  # a clone's folder can have any name
                usable = re.fullmatch(r"\w[\w.-]{0,63}", front.name)
                folder = front.name if usable else self.snapshot.repository.root.name
            problem = front.problem
            if manifest != "SKILL.md":
                problem = LoadProblem(1, f"Hosts look for SKILL.md, and don't find {manifest}. Rename it.")
            self._skills[path] = Skill(
                path,
                folder,
                front.name or folder,
                front.description,
                manifest,
                problem,
                audience,
                plugin.root if plugin else None,
                front.text("disable-model-invocation").lower() == "true",
            )
        return self._skills[path]

    def all(self) -> list[Skill]:
        return [self.skill(path) for path in self.paths]

    def owner(self, path: str) -> str | None:
        """The innermost skill that holds a path."""
        return next((folder for folder in (path, *ancestors(path)) if folder in self.paths), None)

    def named(self, name: str, near: str = ".") -> str | None:
        """The skill with this folder name, or else this name. Of several, the closest to `near`."""
        found = self.by_folder.get(fold(name)) or self.by_name.get(fold(name))
        return closest(found, near) if found else None

    def named_by_path(self, file: str) -> str | None:
        """The skill that holds an eval file, or after which the file or a folder above it is named."""
        names = filter(None, (posixpath.basename(at).partition(".")[0] for at in (file, *ancestors(file))))
        return self.owner(file) or next(filter(None, (self.named(name, file) for name in names)), None)

    def is_answer_key(self, path: str) -> bool:
        """Whether this is a contract, or anything in any skill's `evals/`."""
        parts = path.lower().split("/")
        if parts[-1] == CONTRACT or parts[0] == CENTRAL or parts[-2:-1] == [CENTRAL]:
            return True
        return EVALS in parts and any(
            folder in self.manifests and relative(path, folder).lower().partition("/")[0] == EVALS
            for folder in ancestors(path)
        )

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        return _group((fold(skill.name), skill.path) for skill in self.all())

    @cached_property
    def by_folder(self) -> dict[str, list[str]]:
        return _group((fold(posixpath.basename(path)), path) for path in self.paths)

    def _frontmatter(self, path: str, audience: Audience = EVERY_HOST) -> Frontmatter:
        try:
            return read_frontmatter(self.snapshot.content(path.removeprefix("./")), audience)
        except UsageError as error:
            return Frontmatter(problem=LoadProblem(1, str(error)))

    def _find_manifests(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for path in sorted(path for path in self.snapshot.entries if is_manifest(path)):
            folder, _, name = path.rpartition("/")
            if path in self.snapshot.links and self._is_mere_link(path):
                continue
            # In another letter case, it may be a page about skills.
            if name == "SKILL.md" or (
                self._frontmatter(path).description and not self._is_in_a_skill(folder)
            ):
                found.setdefault(folder or ".", name)
        return found

    def _is_in_a_skill(self, folder: str) -> bool:
        return any(f"{outer}/SKILL.md" in self.snapshot.entries for outer in ancestors(folder))

    def _is_mere_link(self, path: str) -> bool:
        """Dangling, or only another way to a skill that is listed under its own folder."""
        real = self.snapshot.resolve(path)
        if real is None or real not in self.snapshot.entries:
            return True
        beside = self.snapshot.under(parent(path))
        only_links = self.snapshot.links.issuperset(beside)
        return is_manifest(real) and (only_links or "/" not in path)

    def is_fixture(self, path: str) -> bool:
        if _NEVER_SKILLS.intersection(path.split("/")[:-1]) or _SAVED_BY_AN_EVAL.search(path):
            # What lies above a plugin that is on offer says nothing about its skills.
            root = next((at for at in (path, *ancestors(path)) if at in self.plugins.offered), ".")
            inner = relative(path, root)
            return bool(_NEVER_SKILLS.intersection(inner.split("/")[:-1]) or _SAVED_BY_AN_EVAL.search(inner))
        for outer in ancestors(path):
            if outer in self.manifests:
                *between, own = relative(path, outer).lower().split("/")
                return bool(_A_SKILLS_TEST_DATA.intersection(between)) or (not between and own == EVALS)
        return False


def is_excluded(path: str, exclude: tuple[str, ...]) -> bool:
    patterns = (posixpath.normpath(pattern).strip("/") for pattern in exclude)
    return any(fnmatchcase(at, pattern) for pattern in patterns for at in (path, *ancestors(path)))


def closest(paths: Iterable[str], near: str) -> str:
    return max(paths, key=lambda path: len(posixpath.commonpath([path, near])))


def _group(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key, path in pairs:
        groups.setdefault(key, []).append(path)
    return groups
