"""Where GitLab takes a thread: on any line of a changed file, with a suggestion for the lines around it."""

from aeval.forges.diff import Diff
from aeval.forges.records import Position, SuggestionBlock
from aeval.forges.traits import TRAITS

REACH = 100
"""GitLab silently clamps each of a block's two offsets to this."""


class GitLabDiff(Diff):
    traits = TRAITS["gitlab"]
    renames = "-M30%"

    def place(self, path: str, line: int | None, skill: str) -> Position | None:
        return self.on_line(path, line) or self.on_file(path)

    def last_resort(self, path: str, skill: str) -> None:
        """No position, so the thread is in the overview. A huge or binary diff takes no other."""

    def obstacle(self, block: SuggestionBlock) -> str:
        return f"it replaces more than {2 * REACH + 1} lines" if block.last - block.first > 2 * REACH else ""

    def place_block(self, block: SuggestionBlock, line: int) -> Position | None:
        return self.on_line(block.path, _anchor(block, line))

    def label(self, block: SuggestionBlock, position: Position) -> str:
        line = position.new_line
        fits = line and _anchor(block, line) == line
        return f"suggestion:-{line - block.first}+{block.last - line}" if line and fits else ""


def _anchor(block: SuggestionBlock, wanted: int) -> int:
    """The line nearest to `wanted` that a note with this block can stand on."""
    return min(max(wanted, block.first, block.last - REACH), block.last, block.first + REACH)
