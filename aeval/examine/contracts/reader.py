"""Finds a skill's contract, in the first tier that has one, and reads it."""

import posixpath
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from aeval.config.documents import load_document
from aeval.config.grants import VARIABLE, parse_host
from aeval.config.nodes import DocumentError, Node, plain_key
from aeval.examine.catalogue import CENTRAL, CONTRACT, EVALS, Catalogue, fold
from aeval.examine.contracts.cases import Shared, WrittenCase, read_case, unused_id
from aeval.examine.contracts.fakes import joined, read_fakes, recording_of
from aeval.examine.contracts.fixtures import Fixtures
from aeval.examine.contracts.foreign.files import ForeignFiles
from aeval.examine.contracts.spellings import (
    CASE,
    CREDENTIAL,
    REQUIRES,
    TOP,
    Fields,
    flag_of,
    items_of,
    read_fields,
    text_of,
    texts_of,
)
from aeval.fakes.made_up import made_up
from aeval.paths import ancestors, is_within, parent, relative
from aeval.records.contract import Case, Contract, Requires
from aeval.records.result import Tier
from aeval.records.skill import Skill

_IN_A_SKILL = re.compile(rf"(?i){re.escape(CONTRACT)}|{EVALS}/(?:evals|eval[_-]queries|trigger[\w-]*)\.json")
_MISNAMED = re.compile(rf"(?i)(?:{EVALS}/)?\.?evals?(?:[._-]?configs?)?(?:\.(?:ya?ml|json|txt))?")
LISTS_CASES = re.compile(rb'(?m)^\W{0,3}evals:|"evals"\s*:')
_OUR_CASE_KEYS = re.compile(rb"(?m)^[ -]*+(?:follow|assertions):")


class Parsed(NamedTuple):
    contract: Contract
    """Without its cases."""
    cases: list[WrittenCase]


class ContractReader:
    def __init__(self, catalogue: Catalogue, defaults: Fields) -> None:
        self.catalogue, self.snapshot, self.defaults = catalogue, catalogue.snapshot, defaults
        self._shared = Shared().plus(defaults)
        self.for_all = self._add_requests(Contract(), defaults, ".")
        """What `aeval.yaml` asks for."""
        self.adopted: dict[str, str] = {}
        """For each skill that the change renamed, the central contract that still has its old name."""

    def own_files(self, folder: str) -> list[str]:
        """The contract files in a skill's folder, `eval.config` first."""
        found = [at for at in self._candidates.get(folder, ()) if _IN_A_SKILL.fullmatch(relative(at, folder))]
        return sorted(found, key=lambda path: (not _is_ours(path), not path.lower().endswith("/evals.json")))

    def locate(self, skill: Skill) -> tuple[Tier | None, list[str]]:
        if files := self.own_files(skill.path):
            return "skill", files
        homes = [at for at in ancestors(skill.path) if at in self.snapshot.submodules] + ["."]
        found = (
            self.central.get((home, fold(name))) for home in homes for name in (skill.name, skill.folder)
        )
        central = next(filter(None, found), None) or self.adopted.get(skill.path)
        return ("central", [central]) if central else (None, [])

    @cached_property
    def central(self) -> dict[tuple[str, str], str]:
        """The central contracts' paths, by their repository's folder and the skill's name."""
        return {key: paths[-1] for key, paths in self._central_files.items()}

    @cached_property
    def _central_files(self) -> dict[tuple[str, str], list[str]]:
        found: dict[tuple[str, str], list[str]] = {}
        for folder in (CENTRAL, *(f"{folder}/{CENTRAL}" for folder in self.snapshot.submodules)):
            for path in self.snapshot.under(folder):
                if key := self.central_key(path):
                    found.setdefault(key, []).append(path)
        return found

    def central_key(self, path: str) -> tuple[str, str] | None:
        home = parent(parent(path))
        name = central_name(relative(path, home))
        return (home, name) if name and (home == "." or home in self.snapshot.submodules) else None

    def namesakes(self, central: str) -> list[str]:
        """The skills that a path in `eval_configs/` is named for, even excluded ones."""
        if not (key := self.central_key(central)):
            return []
        return [path for path in self._by_either_name.get(key[1], ()) if is_within(path, key[0])]

    def governed_by(self, central: str) -> list[str]:
        """The skills whose contract is, or was, this path in `eval_configs/`."""
        return [at for at in self.namesakes(central) if at in self.catalogue.paths and not self.own_files(at)]

    def is_contract(self, path: str) -> bool:
        """Whether cases would be read from such a path."""
        endings = ("/".join(path.split("/")[-count:]) for count in (1, 2))
        return any(map(_IN_A_SKILL.fullmatch, endings)) or bool(self.central_key(path))

    @property
    def folders(self) -> set[str]:
        """The folders that may hold a contract."""
        return set(self._candidates)

    @cached_property
    def _by_either_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for skill in map(self.catalogue.skill, self.catalogue.manifests):
            for name in {fold(skill.name), fold(skill.folder)}:
                found.setdefault(name, []).append(skill.path)
        return found

    def read(self, skill: Skill) -> Parsed:
        tier, paths = self.locate(skill)
        self._refuse_misnamed(skill, paths)
        contract = replace(self.for_all, tier=tier, paths=tuple(paths))
        shared, listed = self._shared, []
        for path in paths:
            data = self.snapshot.follow(path)
            if data is None:
                raise DocumentError(path, 1, "this link leads to no file in the repository. Replace it.")
            top = _top_level(load_document(data, path), strict=_is_ours(path))
            contract, shared = self._add_requests(contract, top, skill.path), shared.plus(top)
            listed.append((path, items_of(top, "evals")))
        cases: dict[str, WrittenCase] = {}
        for path, nodes in listed:
            file_tag = [posixpath.basename(path).lower()] if tier == "skill" else []
            self._add_cases(cases, nodes, skill, shared._replace(tags=(*shared.tags, *file_tag)))
        contract = self._add_foreign(cases, skill, contract, shared)
        companions = tuple(path for path in contract.companions if path != skill.path)
        blank = None if contract.tier else self.blank_case(skill)
        contract = replace(contract, companions=companions, tags=shared.tags, blank_case=blank)
        return Parsed(contract, [self.with_fakes(written, skill, contract) for written in cases.values()])

    @cached_property
    def foreign(self) -> ForeignFiles:
        return ForeignFiles(self.catalogue)

    def _add_foreign(
        self, cases: dict[str, WrittenCase], skill: Skill, contract: Contract, shared: Shared
    ) -> Contract:
        """Other tools' cases add to ours, and get what our contract's top level gives."""
        if skill.path in self.foreign.problems:
            raise self.foreign.problems[skill.path]
        found = self.foreign.cases.get(skill.path, [])
        for number, foreign in enumerate(found, 1):
            written = foreign.read(skill, shared)
            id = unused_id(written.case.id or str(number), cases, number)
            cases[id] = written._replace(case=replace(written.case, id=id))
        return replace(
            contract,
            tier=contract.tier or ("skill" if found else None),
            paths=_joined(contract.paths, *(path for each in found for path in each.paths)),
            companions=_joined(contract.companions, *(path for each in found for path in each.companions)),
        )

    def shared(self, skill: Skill) -> Shared:
        """What `aeval.yaml` and the top of its contract give to each of a skill's cases."""
        shared = self._shared
        for path in filter(_is_ours, self.locate(skill)[1]):
            shared = shared.plus(_top_level(self.snapshot.document(path), strict=True))
        return shared

    def file_for_cases(self, skill: Skill) -> str:
        """Where a case in our own form goes. It may not exist yet."""
        return next(filter(_is_ours, self.locate(skill)[1]), skill.in_repository(CONTRACT))

    def blank_case(self, skill: Skill) -> Case:
        """A case with no task, which has only what is given to all of the skill's cases."""
        case = Case("", "", **self.shared(skill)._asdict())
        return replace(case, fakes=Fixtures(self.snapshot, skill, ()).with_bodies(case.fakes))

    def with_fakes(self, written: WrittenCase, skill: Skill, contract: Contract) -> WrittenCase:
        """Adds what `--record` kept. Credentials get made-up values, which a fake takes like any other."""
        case, path = written.case, skill.in_repository(recording_of(written.case.id))
        if path in self.snapshot.entries and (data := self.snapshot.follow(path)):
            case = replace(case, fakes=joined(case.fakes + read_fakes(load_document(data, path))))
        if case.fakes:
            case = replace(case, env=made_up(contract.credentials) | case.env)
        return written._replace(case=case)

    def _add_cases(
        self, cases: dict[str, WrittenCase], nodes: list[Node], skill: Skill, shared: Shared
    ) -> None:
        """Adds one file's cases by id. A repeated id is an error in our own files, and renamed in others."""
        for number, node in enumerate(nodes, 1):
            name, strict = posixpath.basename(node.file), _is_ours(node.file)
            prefix = "" if strict or name.lower() == "evals.json" else "trigger-"
            written = read_case(node, f"{prefix}{number}", skill, shared, self, strict=strict)
            id = written.case.id
            if id in cases and strict:
                raise node.error(f"two cases have the id `{id}`. Give each its own.")
            while id in cases:
                id = f"{id}-{number if cases[id].node.file == node.file else name}"
            cases[id] = written._replace(case=replace(written.case, id=id))

    def _refuse_misnamed(self, skill: Skill, read: list[str]) -> None:
        """Raises for cases in a file with a near-miss name, without which the skill would pass."""
        linked = set(map(self.snapshot.resolve, read))
        for path in self._misnamed.get(skill.path, ()):
            data = b"" if path in linked else self.snapshot.read(path)
            if LISTS_CASES.search(data) or _OUR_CASE_KEYS.search(data):
                is_json = relative(path, skill.path) == "evals.json"
                right = skill.in_repository(f"{EVALS}/evals.json" if is_json else CONTRACT)
                raise DocumentError(path, 1, f"no contract is read from here. Move its cases to {right}.")
        for key in filter(None, map(self.central_key, read)):
            if twins := [path for path in self._central_files[key] if path not in read]:
                raise DocumentError(twins[0], 1, f"only {read[0]} is read. Move this one's cases there.")

    @cached_property
    def _misnamed(self) -> dict[str, list[str]]:
        """By folder, the files whose names are near a contract's."""
        found: dict[str, list[str]] = {}
        for path in (path for path in self.snapshot.under(".") if "eval" in path[-24:].lower()):
            for folder in (parent(path), parent(parent(path))):
                if _MISNAMED.fullmatch(name := relative(path, folder)) and not _IN_A_SKILL.fullmatch(name):
                    found.setdefault(folder, []).append(path)
        return found

    def declared(self, skill: Skill) -> Contract:
        """What a skill's own contract asks for, leaving aside `aeval.yaml` and the cases."""
        return self._with_readable_requests(Contract(), skill)

    def salvage(self, skill: Skill) -> Contract:
        """What is left of a contract that can't be read, so that `check` doesn't miss what it declares."""
        tier, paths = self.locate(skill)
        blank = Case("", "", **self._shared._asdict())
        start = replace(self.for_all, tier=tier, paths=tuple(paths), blank_case=blank)
        return self._with_readable_requests(start, skill)

    def _with_readable_requests(self, contract: Contract, skill: Skill) -> Contract:
        for path in filter(_is_ours, self.locate(skill)[1]):
            with suppress(DocumentError):  # reported when that skill itself is run
                top = _top_level(self.snapshot.document(path), strict=False)
                contract = self._add_requests(contract, top, skill.path)
        return contract

    def _add_requests(self, contract: Contract, top: Fields, folder: str) -> Contract:
        if top.keys() <= {"evals"}:
            return contract
        entry = self._skills_at(text_of(top, "orchestrator_skill"), folder)[:1]
        companions = [path for name in texts_of(top, "skills_dir") for path in self._skills_at(name, folder)]
        include = [path for node in items_of(top, "include") for path in self._included(node, folder)]
        return replace(
            contract,
            credentials=_joined(contract.credentials, *map(_credential, items_of(top, "credentials"))),
            network=_joined(contract.network, *map(_host, items_of(top, "network"))),
            requires=_more_required(contract.requires, top.get("requires")),
            companions=_joined(contract.companions, *entry, *companions),
            include=_joined(contract.include, *include),
            entry_skill=self.catalogue.skill(entry[0]).name if entry else contract.entry_skill,
        )

    def _skills_at(self, written: str, folder: str) -> list[str]:
        """A skill or a folder of skills. A stale path is matched by its last name, or else passed over."""
        if not written:
            return []
        for start in (".", folder):
            if real := self.snapshot.resolve(posixpath.join(start, written)):
                if real in self.catalogue.manifests:
                    return [real]
                inside = map(posixpath.dirname, self.snapshot.under(real))
                if held := sorted(self.catalogue.paths.keys() & set(inside)):
                    return held
        named = self.catalogue.named(posixpath.basename(written.rstrip("/")), folder)
        return [named] if named else []

    def _included(self, node: Node, folder: str) -> list[str]:
        written = node.text().strip()
        path = posixpath.normpath(posixpath.join(folder, written) if written.startswith("../") else written)
        real = self.snapshot.resolve(path)
        if real is None:
            raise node.error(f"{written} is outside the repository. `include` takes paths from its root.")
        if self.snapshot.exists(real):
            return [path]
        if matches := [file for file in self.snapshot.under(".") if fnmatchcase(file, path)]:
            return matches
        raise node.error(f"{written} isn't in the repository, or git ignores it. Correct it under `include`.")

    def has_skill(self, name: str) -> bool:
        return self.catalogue.named(name) is not None

    def ships(self, skill: Skill, name: str) -> bool:
        files = self.snapshot.under(skill.path)
        return any(
            f"/{path}".endswith(f"/{name}") and not self.catalogue.is_answer_key(path) for path in files
        )

    @cached_property
    def _candidates(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.snapshot.under("."):
            if path[-11:].lower() == CONTRACT:
                found.setdefault(parent(path), []).append(path)
            elif path[-5:].lower() == ".json":
                found.setdefault(parent(parent(path)), []).append(path)
            elif path.endswith(EVALS) and (real := self.snapshot.resolve(path)):  # a link to a folder
                linked = (f"{path}/{relative(file, real)}" for file in self.snapshot.under(real))
                found.setdefault(parent(path), []).extend(linked)
        return found


def central_name(path: str) -> str | None:
    match = re.fullmatch(rf"{CENTRAL}/([^/]+)\.(?:ya?ml|json)", path, re.IGNORECASE)
    return fold(match[1]) if match else None


def _is_ours(path: str) -> bool:
    """Our own files are strict about their keys. Those written for other tools are taken as they are."""
    return path.lower().endswith(CONTRACT) or central_name("/".join(path.split("/")[-2:])) is not None


def _top_level(root: Node, *, strict: bool) -> Fields:
    if isinstance(root.value, list):
        return {"evals": root}
    keys = [plain_key(key) for key in root.mapping()]
    if not any(TOP.get(key) == "evals" for key in keys):
        if any(CASE.get(key) in ("prompt", "follow", "commands") for key in keys):
            return _around_one_case(root)
        if keys and not _is_ours(root.file):
            raise root.error("no cases were found here. List them under `evals`.")
    top = read_fields(root, TOP, strict=strict)
    # Another tool's `setup` or `requires` isn't ours.
    return top if _is_ours(root.file) else {key: top[key] for key in top.keys() & {"evals"}}


def _around_one_case(root: Node) -> Fields:
    top = {
        key: node
        for key, node in root.mapping().items()
        if plain_key(key) in TOP and plain_key(key) not in CASE
    }
    case = {key: node for key, node in root.mapping().items() if key not in top}
    fields = read_fields(Node(top, root.file, root.line), TOP) if _is_ours(root.file) else {}
    return fields | {"evals": Node(case, root.file, root.line)}


def _credential(node: Node) -> str:
    name = text_of(read_fields(node, CREDENTIAL), "name") if isinstance(node.value, dict) else node.text()
    if not VARIABLE.fullmatch(name):
        raise node.error("a credential is the name of a variable, such as API_TOKEN, and never its value.")
    return name


def _host(node: Node) -> str:
    host = parse_host(node.text())
    if host is None or host in ("true", "false"):
        raise node.must_be("a list of hosts, as HOST or HOST:PORT")
    return host


def _more_required(before: Requires, node: Node | None) -> Requires:
    fields = read_fields(node, REQUIRES) if node else {}
    commands, packages = texts_of(fields, "commands"), texts_of(fields, "node")
    if packages == ("true",):  # `node: true` asks for the program
        commands += ("node",)
    return Requires(
        _joined(before.commands, *commands),
        _joined(before.python, *texts_of(fields, "python")),
        _joined(before.node, *(name for name in packages if name not in ("true", "false"))),
        before.gpu or bool(flag_of(fields, "gpu")),
        before.docker or bool(flag_of(fields, "docker")),
    )


def _joined(before: tuple[str, ...], *more: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(before + more))
