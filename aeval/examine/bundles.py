"""What is installed to test a skill: itself as shipped, its companions and its `include` files."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

from aeval.examine.catalogue import EVALS
from aeval.examine.contracts.reader import ContractReader
from aeval.examine.shipments import Shipments
from aeval.examine.trees import gather
from aeval.paths import is_within
from aeval.records.contract import Contract
from aeval.records.skill import Bundle, Package, Skill, Tree
from aeval.store import DEFAULT_FOLDER

MOST_NEIGHBOURS = 30


class Bundler:
    def __init__(self, reader: ContractReader) -> None:
        self.reader, self.catalogue, self.snapshot = reader, reader.catalogue, reader.snapshot
        self._instructions: dict[str, Package] = {}
        self.shipments = Shipments(self.catalogue, self._withheld)

    def bundle(
        self, skill: Skill, contract: Contract, *, neighbours: bool = False, whole: bool = True
    ) -> Bundle:
        """Without `whole`, only as much of its plugin as it may reach."""
        if skill.is_plugin:
            return Bundle(self.shipments.own_parts(skill))
        packages = {skill.folder: self._package(skill, self._hidden_tests(skill, contract))}
        wanted, include = list(contract.companions), list(contract.include)
        if neighbours:
            named = (name for case in contract.cases for check in case.assertions for name in check.skills)
            wanted += filter(None, (self.catalogue.named(name, skill.path) for name in dict.fromkeys(named)))
        for path in wanted:  # grows as we go: a companion brings its own
            other = self.catalogue.skill(path) if path in self.catalogue.manifests else None
            if other and other.folder not in packages:
                packages[other.folder] = self._package(other)
                declared = self.reader.declared(other)
                wanted += declared.companions
                include += declared.include
        if neighbours:
            for neighbour in self._neighbours(skill):
                packages.setdefault(neighbour.folder, self._instructions_of(neighbour))
        main, *companions = packages.values()
        return Bundle(main, tuple(companions), self._included(include), self.shipments.beside(main, whole))

    def _package(self, skill: Skill, hidden: Iterable[str] = ()) -> Package:
        also = set(hidden)
        return Package(
            skill, gather(self.snapshot, skill.path, lambda path: path in also or self._withheld(path))
        )

    def _instructions_of(self, skill: Skill) -> Package:
        """Only its SKILL.md. A neighbour is there to be chosen or passed over, and is never run."""
        if skill.path not in self._instructions:
            files = {}
            real = self.snapshot.resolve(skill.in_repository(skill.manifest))
            if real and not self._withheld(real):
                files[skill.manifest] = self.snapshot.file(real)
            self._instructions[skill.path] = Package(skill, files)
        return self._instructions[skill.path]

    def _included(self, paths: Iterable[str]) -> Tree:
        return {
            posixpath.normpath(posixpath.join(path, inner)): file
            for path in dict.fromkeys(paths)
            if (real := self.snapshot.resolve(path))
            for inner, file in gather(self.snapshot, real, self._withheld).items()
        }

    def _withheld(self, path: str) -> bool:
        is_key = self.catalogue.is_answer_key(path) or self.reader.foreign.holds(path)
        return is_key or is_within(path, DEFAULT_FOLDER, *self._linked_keys)

    @cached_property
    def _linked_keys(self) -> set[str]:
        """Contracts that are kept elsewhere, with a link in their usual place."""
        return {
            real
            for link in self.snapshot.links
            if (link.endswith(("eval.config", "evals.json", EVALS)) and self.catalogue.is_answer_key(link))
            and (real := self.snapshot.resolve(link))
            and not any(is_within(folder, real) for folder in self.catalogue.paths)
        }

    def _hidden_tests(self, skill: Skill, contract: Contract) -> list[str]:
        """The files of `pytest` assertions, which the agent mustn't see unless SKILL.md itself names them."""
        tests = {
            check.path.partition("::")[0]
            for case in contract.cases
            for check in case.assertions
            if check.kind == "pytest" and check.path
        }
        if not tests:
            return []
        text = self.snapshot.content(skill.in_repository(skill.manifest))
        untold = [skill.in_repository(test) for test in tests if test.encode() not in text]
        return [path for test in untold for path in [test, *self.snapshot.under(test)]]

    def _neighbours(self, skill: Skill) -> list[Skill]:
        """The skills likeliest to be chosen instead: from the same folder first, then by shared words."""
        words, folder = _words(skill), posixpath.dirname(skill.path)

        def distance(other: Skill) -> tuple[bool, float]:
            theirs = _words(other)
            return posixpath.dirname(other.path) != folder, -len(words & theirs) / (len(words | theirs) or 1)

        others = [other for other in self.catalogue.all() if other.name != skill.name and not other.problem]
        return sorted(others, key=distance)[:MOST_NEIGHBOURS]


@lru_cache(maxsize=4096)
def _words(skill: Skill) -> frozenset[str]:
    return frozenset(re.findall(r"\w{4,}", f"{skill.name} {skill.description}".lower()))
