"""Reads the files that a case names: fixtures for the workspace, and tests that the agent never sees."""

import posixpath
import re
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from aeval.config.grants import parse_host
from aeval.config.nodes import Node, nearest
from aeval.errors import UsageError
from aeval.examine.catalogue import CENTRAL, EVALS, fold
from aeval.examine.contracts.cases import WrittenCase
from aeval.examine.contracts.spellings import INLINE_FILE, read_fields
from aeval.examine.contracts.workspace import workspace_path
from aeval.examine.snapshots import Snapshot
from aeval.examine.trees import gather
from aeval.paths import ancestors, is_within, relative
from aeval.records.contract import Case
from aeval.records.fakes import Entry, Fake
from aeval.records.layout import SKILLS
from aeval.records.skill import File, Skill, Tree


class Fixtures:
    def __init__(self, snapshot: Snapshot, skill: Skill, contract_paths: tuple[str, ...]) -> None:
        self.snapshot, self.skill = snapshot, skill
        self.contracts = {snapshot.resolve(path) for path in contract_paths}
        self.folders = [skill.path, skill.in_repository(EVALS), CENTRAL, "."]
        for home in (at for at in ancestors(skill.path) if at in snapshot.submodules):
            self.folders[2:2] = [f"{home}/{CENTRAL}", home]
        self._read: dict[str, Tree] = {}

    def attach(self, written: WrittenCase) -> Case:
        """The case with its files read in. Raises for the first file or value that it lacks."""
        case = written.case
        tests: Tree = {}
        assertions = list(case.assertions)
        for number, assertion in enumerate(assertions):
            if assertion.kind == "pytest" and assertion.path:
                file, mark, test = assertion.path.partition("::")
                path, needed = self._tests(file, written.node)
                assertions[number], tests = replace(assertion, path=path + mark + test), tests | needed
            if assertion.fake:
                assertions[number] = replace(assertion, fake=_fake_named(assertion.fake, written))
        files = self._placed(written)
        if empty := written.unfilled:
            raise empty[0].error(
                f"give a value for {', '.join(value.key for value in empty)}. "
                "If it names a file, list that under the case's `files` too."
            )
        fakes = self.with_bodies(case.fakes)
        return replace(case, assertions=tuple(assertions), files=files, check_files=tests, fakes=fakes)

    def sources(self, cases: list[WrittenCase]) -> list[str]:
        """The repository's files and folders that these cases read, as far as they can be found."""
        for written in cases:
            with suppress(UsageError):
                self.attach(written)
        return list(self._read)

    def spelt_out(self, written: WrittenCase) -> list[dict[str, str]]:
        """The case's `files`, each with an explicit `path`, so that its place doesn't depend on a prompt."""
        placed, named = [], {}
        for node in written.files:
            fields = read_fields(node, INLINE_FILE, strict=False) if isinstance(node.value, dict) else {}
            if fields.keys() & {"from", "content"}:
                placed.append({key: fields[key].text() for key in INLINE_FILE if key in fields})
            else:
                source = fields.get("path", node).text().strip()
                named[_name_of(source)] = source
        places = _places(list(named), written.case)
        return placed + [{"path": places[name] or ".", "from": source} for name, source in named.items()]

    def with_bodies(self, fakes: tuple[Fake, ...]) -> tuple[Fake, ...]:
        return tuple(replace(fake, entries=tuple(map(self._with_body, fake.entries))) for fake in fakes)

    def _with_body(self, entry: Entry) -> Entry:
        if not entry.file:
            return entry
        node = Node(entry.file, entry.source, entry.line)
        if not (file := self._tree(self._find(entry.file, node)).get("")):
            raise node.error(f"{entry.file} is a folder. Name the file that is the answer.")
        return replace(entry, body=file.data)

    def _placed(self, written: WrittenCase) -> Tree:
        files: Tree = {}
        sources: dict[str, tuple[Node, Tree]] = {}
        for node in written.files:
            if isinstance(node.value, dict):
                fields = read_fields(node, INLINE_FILE, strict=not node.file.endswith(".json"))
                if "path" not in fields:
                    raise node.error("a file given in place needs a `path` and a `content`.")
                if "from" in fields:
                    tree = self._tree(self._find(fields["from"].text().strip(), node))
                    for inner, file in tree.items():
                        at = Node(f"{fields['path'].text()}/{inner}", node.file, node.line)
                        _put(files, workspace_path(at), file, node)
                    continue
                if "content" in fields:
                    _put(files, workspace_path(fields["path"]), File(fields["content"].text().encode()), node)
                    continue
                node = fields["path"]
            sources[_name_of(node.text().strip())] = node, self._tree(self._find(node.text().strip(), node))
        for name, place in _places(list(sources), written.case).items():
            node, tree = sources[name]
            for inner, file in tree.items():
                _put(files, "/".join(filter(None, [place, inner])) or posixpath.basename(name), file, node)
        return files

    def _tests(self, written: str, case: Node) -> tuple[str, Tree]:
        """A pytest file's path, and what it needs: itself, the files beside it and each conftest.py above."""
        real = self._find(written, case)
        root = self.skill.path if is_within(real, self.skill.path) else "."
        folder = posixpath.dirname(real) if real in self.snapshot.entries else real
        wanted = [real if folder in (root, "", CENTRAL) else folder]
        wanted += [posixpath.normpath(f"{at}/conftest.py") for at in ancestors(real) if is_within(at, root)]
        files = {
            posixpath.normpath(posixpath.join(relative(path, root), inner)): file
            for path in wanted
            for inner, file in self._tree(path).items()
        }
        return relative(real, root) or ".", files

    def _find(self, written: str, node: Node) -> str:
        tried = [self.snapshot.resolve(posixpath.join(folder, written)) for folder in self.folders]
        if tried[0] is None:
            raise node.error(
                f"{written} is outside the repository. Copy it into the skill's {EVALS}/ folder."
            )
        found = next((path for path in tried if path and self.snapshot.exists(path)), None)
        if found is None:
            wanted = {fold(path) for path in tried if path}
            found = next(
                (path for path in self.snapshot.under(self.skill.path) if fold(path) in wanted), None
            )
        if found is None:
            raise node.error(
                f"{written} isn't in {self.skill.path} or its {EVALS}/ folder, or git ignores it. "
                "Add the file, or correct the path."
            )
        if found in self.contracts:
            raise node.error(
                f"{written} is the contract itself, which the agent mustn't see. Remove it here."
            )
        return found

    def _tree(self, path: str) -> Tree:
        if path not in self._read:
            self._read[path] = gather(self.snapshot, path, self.contracts.__contains__, keep_links=False)
        return self._read[path]


def _name_of(source: str) -> str:
    return "/".join(part for part in source.split("/") if part not in ("", ".", ".."))


def _fake_named(name: str, written: WrittenCase) -> str:
    """The fake that a `called` assertion means. With none, a negated one would always hold, so it raises."""
    names = [fake.name for fake in written.case.fakes]
    for known in (name, parse_host(name)):
        if known in names:
            return str(known)
    hint = (
        nearest(name, names) if names else "List it under `fakes`, with no entries if you will --record them."
    )
    raise written.node.error(f"`called` names `{name}`, which isn't among this case's fakes. {hint}")


def _places(names: list[str], case: Case) -> dict[str, str]:
    """Where each fixture goes: where the case's own words expect it, else its path less `evals/files/`."""
    words = "\n".join([case.prompt, *case.replies, *case.values.values(), *case.setup])
    dropped: dict[str, str] = {}
    for name in names:
        starts = [0, *(slash.end() for slash in re.finditer("/", name))]
        for start in starts:
            if name[start:] in words and re.search(rf"(?<![\w.-]){re.escape(name[start:])}(?![\w-])", words):
                # A folder's bare name may be just a word, as "files" is.
                if "." in name[start:] or "/" in name[start:] or name[start:] not in (EVALS, "files"):
                    dropped[name] = name[:start]
                break
    # A file that goes unmentioned stays beside one that is mentioned.
    dropped |= {posixpath.dirname(name): prefix for name, prefix in dropped.items() if "/" in name}
    places = {}
    for name in names:
        prefix = next((dropped[at] for at in (name, *ancestors(name)) if at in dropped), None)
        usual = re.sub(rf"^(?:{EVALS}(?:/|$))?(?:files(?:/|$))?", "", name)
        places[name] = usual if prefix is None else name.removeprefix(prefix)
    taken = Counter(places.values())
    return {name: place if not place or taken[place] == 1 else name for name, place in places.items()}


def _put(files: Tree, path: str, file: File, node: Node) -> None:
    if is_within(path, SKILLS):
        raise node.error(f"a fixture can't go in {SKILLS}, where skills are installed. Use `skills_dir`.")
    if any(folder in files for folder in ancestors(path)):
        raise node.error(f"{path} would be inside another of this case's files. Rename one.")
    files[path] = file
