"""One skill's contract, as cases are added to it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from aeval.config.documents import load_document
from aeval.config.nodes import Node
from aeval.examine.catalogue import CONTRACT
from aeval.examine.contracts.cases import WrittenCase, read_case
from aeval.examine.contracts.fakes import recording_of
from aeval.examine.contracts.fixtures import Fixtures
from aeval.examine.contracts.spellings import CASE, read_fields
from aeval.examine.examination import Examination
from aeval.examine.generated import SAVED
from aeval.fakes.made_up import made_up_in
from aeval.keep.drafts import NotKept
from aeval.keep.insertion import Document, as_yaml, with_cases
from aeval.records.contract import Case, Target
from aeval.records.reproduction import Input
from aeval.writing import write_files

_USUAL = Case("", "")


class GrowingContract:
    def __init__(self, examination: Examination, target: Target, generated_in: Path | None) -> None:
        """`generated_in` is the folder of a run that generated its own cases."""
        self._root, self._snapshot = examination.repository.root, examination.now.snapshot
        self._reader, self._skill = examination.now.contracts, target.skill
        self._shared = self._reader.shared(self._skill)
        self._fixtures = Fixtures(self._snapshot, self._skill, target.contract.paths)
        self.file = self._reader.file_for_cases(self._skill)
        self.target = target
        self._cases = {each.case.id: each for each in self._reader.read(self._skill).cases}
        self.ids = set(self._cases)
        self.added: list[Document] = []
        self._top: Document = {}
        if generated_in:
            with suppress(OSError):
                self._take_generated(generated_in / SAVED / self._skill.path / CONTRACT)

    def source(self, id: str) -> WrittenCase | None:
        """The case with this id. None for an empty id, as a finding from a recording has."""
        if id and id not in self._cases:
            raise NotKept(f"The case {id} is no longer in the contract. Run again.")
        return self._cases.get(id)

    def surroundings(self, source: WrittenCase | None, inputs: list[Input]) -> Document:
        """The keys that a kept case takes from the case that it came from, with these inputs as files."""
        contract, shared = self.target.contract, self._shared
        asks = contract.credentials or contract.network or contract.requires.gpu or contract.requires.docker
        given = {each.path: {"path": each.path, "content": each.content} for each in inputs}
        if not source:
            return {"offline": bool(asks), "files": list(given.values())}
        case = source.case
        files = [each for each in self._fixtures.spelt_out(source) if each["path"] not in given]
        return {
            "offline": bool(asks),
            "timeout": None if case.timeout == _USUAL.timeout else f"{case.timeout:g}s",
            "files": files + list(given.values()),
            "env": {
                name: value
                for name, value in case.env.items()
                if shared.env.get(name) != value and name not in made_up_in(case.env)
            },
            "setup": list(case.setup[len(shared.setup) :]),
            "teardown": [] if asks else list(case.teardown[: len(case.teardown) - len(shared.teardown)]),
            "fakes": self._fakes(source),
        }

    def read(self, document: Document) -> Case:
        """A drafted case, read as a run will read it once it is in the file."""
        node = load_document(as_yaml(document).encode(), self.file)
        written = read_case(node, "", self._skill, self._shared, self._reader, strict=True)
        return self._fixtures.attach(self._reader.with_fakes(written, self._skill, self.target.contract))

    def add(self, document: Document) -> None:
        self.added.append(document)
        self.ids.add(document["id"])

    def save(self) -> None:
        if (path := self._root / self.file).exists():
            data = with_cases(path.read_bytes(), self.file, self.added)
        else:
            data = as_yaml(self._top | {"evals": self.added}).encode()
        write_files(self._root, {self.file: data})

    def _take_generated(self, path: Path) -> None:
        top = load_document(path.read_bytes(), CONTRACT).mapping()
        for node in top["evals"].items():
            written = read_case(node, "", self._skill, self._shared, self._reader, strict=True)
            self._cases[written.case.id] = written
        if "requires" in top and not self.target.contract.tier:
            self._top, contract = {"requires": _plain(top["requires"])}, self.target.contract
            python = (*contract.requires.python, *self._top["requires"]["python"])
            contract = replace(contract, requires=replace(contract.requires, python=python))
            self.target = replace(self.target, contract=contract)

    def _fakes(self, source: WrittenCase) -> Document:
        """The case's own and recorded fakes, without MCP servers, which no command can call."""
        path = self._skill.in_repository(recording_of(source.case.id))
        nodes = [read_fields(source.node, CASE, strict=False).get("fakes")] if source.case.fakes else []
        if path in self._snapshot.entries:
            nodes.append(self._snapshot.document(path))
        fakes: Document = {}
        for kind, named in (pair for node in nodes if node for pair in node.mapping().items()):
            for name, entries in named.mapping().items() if kind != "mcp" else ():
                fakes.setdefault(kind, {}).setdefault(name, []).extend(map(_plain, entries.items()))
        return fakes


def _plain(node: Node) -> Any:
    """As `Node.data`, but `3.10` stays what its author wrote."""
    if isinstance(node.value, list):
        return list(map(_plain, node.value))
    if isinstance(node.value, dict):
        return {key: _plain(each) for key, each in node.value.items()}
    value = node.data()
    return node.value if type(value) in (int, float) and str(value) != node.value else value
