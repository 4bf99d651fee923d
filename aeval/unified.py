"""The unified diff format: a patch's sections, and the hunks of each.

unidiff doesn't serve here: it skips lines that it doesn't know, and refuses some paths with spaces.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

_NO_NEWLINE = "\\ No newline at end of file\n"
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Hunk(Struct, frozen=True):
    old: range
    new: range
    """Its line numbers on each side. An empty range starts where its lines would be."""
    lines: list[str]
    """Each with its sign, and with the ending that it has in the file."""

    def numbered(self) -> Iterator[tuple[int, int, str]]:
        """Each line, after its old and new numbers. On a side that lacks it, that is the next line's."""
        old, new = self.old.start, self.new.start
        for line in self.lines:
            yield old, new, line
            old, new = old + (line[0] != "+"), new + (line[0] != "-")

    def __str__(self) -> str:
        old, new = (f"{side.start - (not side)},{len(side)}" for side in (self.old, self.new))
        return f"@@ -{old} +{new} @@\n" + "".join(map(ended, self.lines))


def split_lines(text: str) -> list[str]:
    """Splits at LF alone, as git does, and keeps the endings."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def ended(line: str) -> str:
    """A line as a patch writes it: one with no newline gets git's note to that effect."""
    return line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}"


def sections(patch: str) -> list[str]:
    """A patch's text, split into one section for each file."""
    return [section for section in re.split(r"(?m)^(?=diff --git )", patch) if section]


def split_header(section: str) -> tuple[str, str]:
    """The lines before its first hunk, and the rest."""
    end = first.start() if (first := re.search(r"(?m)^@@ ", section)) else len(section)
    return section[:end], section[end:]


def read_hunks(section: str) -> list[Hunk]:
    """Raises ValueError unless all that follows its header is whole hunks."""
    hunks, lines = [], split_lines(split_header(section)[1])[::-1]
    while lines:
        if not (header := _HUNK.match(line := lines.pop())):
            raise ValueError(f"unexpected line in patch: {line!r}")
        old, new = _numbers(header[1], header[2]), _numbers(header[3], header[4])
        hunks.append(Hunk(old, new, _take_lines(lines, old.stop - old.start, new.stop - new.start)))
    return hunks


def _numbers(start: str, count: str | None) -> range:
    length = int(count or 1)
    first = int(start) + (length == 0)  # With no lines, a header names the line above.
    return range(first, first + length)


def _take_lines(lines: list[str], old_left: int, new_left: int) -> list[str]:
    """Pops one hunk's lines from `lines`, which is in reverse order."""
    taken = []
    while old_left or new_left:
        line = lines.pop() if lines else "?"
        line = " \n" if line == "\n" else line  # as git writes it under diff.suppressBlankEmpty
        if lines and lines[-1] == _NO_NEWLINE:
            lines.pop()
            line = line.removesuffix("\n")
        old_left, new_left = old_left - (line[0] != "+"), new_left - (line[0] != "-")
        if line[0] not in " +-" or min(old_left, new_left) < 0:
            raise ValueError("a hunk doesn't match its header")
        taken.append(line)
    return taken
