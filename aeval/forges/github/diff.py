"""Where GitHub takes a thread: on lines of one hunk, which its suggestion replaces, or on a changed file."""

import functools

from msgspec import structs

from aeval.forges.diff import Diff
from aeval.forges.records import Position, SuggestionBlock, Version
from aeval.forges.traits import TRAITS
from aeval.git import Git
from aeval.paths import is_within
from aeval.unified import read_hunks, sections


class GitHubDiff(Diff):
    traits = TRAITS["github"]
    renames = "-M50%"

    def __init__(self, git: Git, version: Version, evaluated: str, patches: dict[str, str] | None) -> None:
        """`patches` are GitHub's own, by file. Without them git predicts its hunks."""
        super().__init__(git, version, evaluated)
        self._patches = patches
        self._hunks = functools.cache(self._hunks_once)
        self._nearest_file = functools.cache(self._nearest_file_once)

    def place(self, path: str, line: int | None, skill: str) -> Position | None:
        return (self._on_range(path, line, line) if line else None) or self.last_resort(path, skill)

    def last_resort(self, path: str, skill: str) -> Position | None:
        """The finding's file or else another changed one, since a plain comment can't be resolved."""
        file = path if path in self._files else self._nearest_file(skill)
        return self.on_file(file) if file else None

    def obstacle(self, block: SuggestionBlock) -> str:
        return "" if self.place_block(block, block.first) else "its lines aren't within one hunk of the diff"

    def place_block(self, block: SuggestionBlock, line: int) -> Position | None:
        return self._on_range(block.path, block.first, block.last)

    def label(self, block: SuggestionBlock, position: Position) -> str:
        return "suggestion" if (position.first_line, position.new_line) == (block.first, block.last) else ""

    def _on_range(self, path: str, first: int, last: int) -> Position | None:
        position = self.on_line(path, last)
        if position and any(first in hunk and last in hunk for hunk in self._hunks(path)):
            return structs.replace(position, first_line=first)
        return None

    @functools.cached_property
    def _files(self) -> set[str]:
        return {path for path in self.old_paths if self._patches is None or path in self._patches}

    def _nearest_file_once(self, skill: str) -> str | None:
        def distance(path: str) -> tuple[bool, bool, str]:
            return not is_within(path, skill), not self._object(self.head, path), path

        return min(self._files, key=distance, default=None)

    def _hunks_once(self, path: str) -> list[range]:
        if self._patches is None:
            options = ("--no-ext-diff", "--no-color", "-U3", self.renames, self.base, self.head)
            paths = (f":(literal){each}" for each in (self.old_paths[path], path))
            patch = self._git.raw("diff", *options, "--", *paths).decode(errors="replace")
        else:
            patch = self._patches.get(path, "") + "\n"  # GitHub leaves the last one out.
        try:
            return [hunk.new for section in sections(patch) for hunk in read_hunks(section)]
        except ValueError:  # The thread then stands on the file.
            return []
