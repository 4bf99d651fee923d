"""Which of the skills' files hold a given name, so that only those are looked at closely."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from aeval.errors import UsageError
from aeval.examine.catalogue import fold
from aeval.examine.revision import Revision

SEARCHES_PER_SPLIT = 20
"""Splitting a text into words takes as long as searching it for this many."""
LONGEST_LINE = 5000
_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"-_" else 32 for byte in range(256))
_NOT_TEXT = (".png", ".jpg", ".gif", ".svg", ".pdf", ".zip", ".gz", ".ttf", ".xsd", ".csv", ".lock", ".sig")
_DECLARING = (b"skills_dir", b"skills-dir", b"include", b"orchestrator")
_PATH = re.compile(r"[\w./*@+-]+")


class Name(NamedTuple):
    text: str
    skill: str | None = None
    """The skill that it names. None for a shared file or folder."""


class NameIndex:
    def __init__(self, revision: Revision) -> None:
        self.catalogue, self.contracts = revision.catalogue, revision.contracts
        self.snapshot = revision.snapshot
        self._holders: dict[bytes, list[str]] = {}
        """The files that hold each word that has been looked for."""
        self._searches = 0

    def lines_with(self, names: Iterable[Name]) -> Iterator[tuple[str, str, str]]:
        """Each line that holds one of the names, after its skill and its file. Not a skill's own name."""
        bearers: dict[bytes, set[str | None]] = {}
        for name in names:
            for word in _words([name.text]):
                bearers.setdefault(word, set()).add(name.skill)
        self._look_for(bearers.keys() - self._holders.keys())
        found: dict[str, list[bytes]] = {}
        for word in bearers:
            for path in self._holders[word]:
                found.setdefault(path, []).append(word)
        for path, held in found.items():
            skill = self.catalogue.owner(path)
            foreign = [word for word in held if bearers[word] != {skill}]
            if skill and foreign and not self.catalogue.is_answer_key(path):
                text = self._read(path)
                for start, end in {span for word in foreign for span in _lines_holding(text, word)}:
                    yield skill, path, text[start:end].decode(errors="replace")

    def contracts_with(self, names: Iterable[str]) -> dict[str, set[str]]:
        """For each skill, the paths in its contract that end in one of the names or have a wildcard."""
        found: dict[str, set[str]] = {}
        for name in {"*", *map(fold, names)}:
            for contract, skill, path in self._contract_paths.get(name, ()):
                for user in [skill] if skill else self.contracts.governed_by(contract):
                    found.setdefault(user, set()).add(path)
        return found

    def contracts_holding(self, texts: set[str]) -> set[str]:
        """The skills whose contracts have one of these texts anywhere."""
        pattern = re.compile(b"|".join(re.escape(text.encode(errors="replace")) for text in texts))
        return {
            user
            for contract, skill, text in self._contract_texts
            if texts and pattern.search(text)
            for user in ([skill] if skill else self.contracts.governed_by(contract))
        }

    @cached_property
    def links(self) -> dict[str, str]:
        """Every symbolic link's target."""
        return {path: self._read(path).decode(errors="replace") for path in self.snapshot.links}

    def _look_for(self, words: set[bytes]) -> None:
        """Notes which files hold each word, in one pass over all the text."""
        if not words:
            return
        self._searches += len(words) + 1
        if split := self._searches > SEARCHES_PER_SPLIT:
            # More words then cost nothing, and these are the ones that later rounds will ask for.
            words = words | _words(map(posixpath.basename, self.catalogue.paths))
            self._searches = 0
        self._holders |= {word: [] for word in words}
        for path in self._text_files:
            text = self._read(path)
            if split:
                held = words.intersection(text.translate(_TO_SPACES).split())
            else:
                held = {word for word in words if word in text}
            if held and b"\0" not in text:
                for word in held:
                    self._holders[word].append(path)

    @cached_property
    def _text_files(self) -> list[str]:
        paths = {path for skill in self.catalogue.paths for path in self.snapshot.under(skill)}
        skipped = (*_NOT_TEXT, "eval.config", "evals.json")
        return sorted(path for path in paths - self.snapshot.links if not path.endswith(skipped))

    @cached_property
    def _contract_texts(self) -> list[tuple[str, str | None, bytes]]:
        """Each contract's path, its skill unless it is central, and its text."""
        owned = [(path, skill) for skill in self.catalogue.paths for path in self.contracts.own_files(skill)]
        contracts = [*owned, *((path, None) for path in self.contracts.central.values())]
        return [(path, skill, self._read(self.snapshot.resolve(path) or path)) for path, skill in contracts]

    @cached_property
    def _contract_paths(self) -> dict[str, list[tuple[str, str | None, str]]]:
        """By last name, whatever may be a path: parsing thousands of contracts to be sure would be slow."""
        index: dict[str, list[tuple[str, str | None, str]]] = {}
        for contract, skill, text in self._contract_texts:
            real = self.snapshot.resolve(contract) or contract
            paths = [real] if real != contract else []
            declares = not contract.endswith(".json") and any(key in text.lower() for key in _DECLARING)
            if declares or not skill or b"../" in text:
                paths += set(_PATH.findall(text.decode(errors="replace")))
            for path in paths:
                name = "*" if "*" in path else fold(path.rstrip("/").rpartition("/")[2])
                index.setdefault(name, []).append((contract, skill, path))
        return index

    def _read(self, path: str) -> bytes:
        try:
            return self.snapshot.read(path) if path in self.snapshot.entries else b""
        except UsageError:  # an unreadable file is reported when its own skill is run
            return b""


def _words(names: Iterable[str]) -> set[bytes]:
    """Each name's first word, so `util.py` is found in `import util` too."""
    spaced = (name.encode(errors="replace").translate(_TO_SPACES) for name in names)
    return {word for name in spaced for word in name.split()[:1]}


def _lines_holding(text: bytes, word: bytes) -> Iterator[tuple[int, int]]:
    at = text.find(word)
    while at >= 0:
        start, end = text.rfind(b"\n", 0, at) + 1, text.find(b"\n", at)
        end = len(text) if end < 0 else end
        if end - start <= LONGEST_LINE:
            yield start, end
        at = text.find(word, end)
