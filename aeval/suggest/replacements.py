"""The words and paths that a fix replaces, each of which takes evidence that the new one means the same."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from aeval.alignment import Alignment
from aeval.documented.manual import Documented, Manual
from aeval.fixes import Fix
from aeval.patches import Edit

_WORD = re.compile(r"mkdir -p|(?:\$?\{\w{1,99}\}|[^\s`=|{}\[\](),;])++")
_FILE = re.compile(r"\w\.[A-Za-z]")


class Replacement(NamedTuple):
    file: str
    old: str
    """Empty for an option that is added."""
    new: str
    """Empty for a word that is dropped."""
    entry: Documented | None = None
    """The documented command that has it, if any."""

    @property
    def is_the_script(self) -> bool:
        return bool(self.entry and self.entry.place and self.old in _words(self.entry.call.script.raw))

    @property
    def is_a_path(self) -> bool:
        if "://" in self.old:
            return False
        is_a_folder = "/" in self.old.lstrip("*/") and ("/" in self.new or "$" in self.new)
        return bool(self.new) and (self.is_the_script or is_a_folder or bool(_FILE.search(self.old)))


def replacements(manual: Manual, fix: Fix) -> Iterator[Replacement]:
    for part in fix:
        for edit in part.edits:
            entries = [
                entry
                for entry in manual.commands
                if entry.file == part.path
                and entry.line < edit.start + len(edit.old)
                and entry.block.line_of(entry.command.end) >= edit.start
            ]
            owners = {word: entry for entry in entries for word in _fixed_words(entry)}
            for old, new in _pairs(edit):
                if old:
                    yield Replacement(part.path, old, new, owners.get(old))
                elif entries and edit.old and new.startswith("-"):
                    yield Replacement(part.path, old, new, entries[0])


def without(fix: Fix, word: str) -> Fix:
    """The same fix, with a word left out of the lines that it writes."""

    def less(edit: Edit) -> Edit:
        lines = (re.sub(rf"(?<![\w-]){re.escape(word)}(?![\w-])", "", line) for line in edit.new)
        return replace(edit, new=tuple(lines))

    return [replace(part, edits=[*map(less, part.edits)]) for part in fix]


def _pairs(edit: Edit) -> Iterator[tuple[str, str]]:
    """A word that only moves isn't replaced."""
    old, new = (_words("".join(each)) for each in (edit.old, edit.new))
    lost, gained = Counter(old) - Counter(new), Counter(new) - Counter(old)
    for tag, i, j, k, m in Alignment(old, new).get_opcodes():
        if tag != "equal":
            gone, come = [w for w in old[i:j] if w in lost], [w for w in new[k:m] if w in gained]
            yield from zip_longest(gone, come, fillvalue="")


def _fixed_words(entry: Documented) -> list[str]:
    """Its script and arguments, less the `<placeholders>`."""
    words = [*entry.call.arguments, *([entry.call.script] if entry.place else [])]
    return _words(
        " ".join(word.raw for word in words if not re.fullmatch(r"""["']?<[^>]*+>["']?""", word.raw))
    )


def _words(text: str) -> list[str]:
    return _WORD.findall(re.sub(r"""\\?["']""", "", text))
