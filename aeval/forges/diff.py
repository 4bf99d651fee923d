"""The merge request's diff as its forge sees it, computed from git: the APIs leave large diffs out."""

import contextlib
import functools
import re
from abc import ABC, abstractmethod
from typing import ClassVar

from aeval.errors import Unavailable
from aeval.forges.records import Position, SuggestionBlock, Version
from aeval.forges.traits import ForgeTraits
from aeval.git import Git, GitFailed
from aeval.unified import read_hunks, split_lines

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_WHOLE_FILE = ("--no-ext-diff", "--no-textconv", "--no-color", "--diff-algorithm=myers", "-U99999999")


class Diff(ABC):
    traits: ClassVar[ForgeTraits]
    renames: ClassVar[str]
    """The option with which git pairs renamed files as the forge does."""

    def __init__(self, git: Git, version: Version, evaluated: str) -> None:
        """`evaluated` is the commit that findings' lines refer to: the head, or its merge with the target."""
        self._git, self.version, self.evaluated = git, version, evaluated
        self.base, self.head = version.base_commit_sha, version.head_commit_sha
        for commit in dict.fromkeys((self.base, self.head)):
            if not self._fetch(commit):
                raise Unavailable(
                    f"Commit {commit[:12]} isn't in this checkout and can't be fetched. "
                    f"Run `aeval post` in a clone of the project, with `{self.traits.whole_history}`."
                )
        if not self._fetch(evaluated):
            self.evaluated = self.head  # Patches are still held against the head's own lines.
        self._object = functools.cache(self._git.object_at)
        self._pair_lines = functools.cache(self._pair_lines_once)

    @abstractmethod
    def place(self, path: str, line: int | None, skill: str) -> Position | None:
        """Where a thread with no suggestion stands."""

    @abstractmethod
    def last_resort(self, path: str, skill: str) -> Position | None:
        """Where a thread stands if the forge refuses its first position."""

    @abstractmethod
    def obstacle(self, block: SuggestionBlock) -> str:
        """Why the forge can't offer this block, or ""."""

    @abstractmethod
    def place_block(self, block: SuggestionBlock, line: int) -> Position | None:
        """Where a suggestion's thread stands, as near to `line` as it can."""

    @abstractmethod
    def label(self, block: SuggestionBlock, position: Position) -> str:
        """The code fence's label that offers this block from that position, or "" if none can."""

    def _fetch(self, commit: str) -> bool:
        """Whether the commit is here, after fetching it into a shallow clone that lacks it."""
        if not _COMMIT.fullmatch(commit):
            return False
        if self._git.has_commit(commit):
            return True
        depth = ["--depth=1"] if self._git("rev-parse", "--is-shallow-repository") == "true" else []
        fetched = self._git.ask("fetch", *depth, "--", self._git.url, commit)
        return fetched is not None and self._git.has_commit(commit)

    @functools.cached_property
    def skills(self) -> set[str]:
        """The skills' folders at the head."""
        return self._git.skill_folders(self.head)

    @functools.cached_property
    def old_paths(self) -> dict[str, str]:
        """Each changed file's path at the base, by its path now."""
        output = self._git("diff", "--name-status", "-z", self.renames, self.base, self.head)
        fields, paths = iter(output.split("\0")[:-1]), {}
        for status in fields:
            old = next(fields)
            paths[next(fields) if status.startswith("R") else old] = old
        return paths

    def touches(self, folder: str) -> bool:
        return self._object(self.base, folder) != self._object(self.head, folder)

    def target_tip(self, branch: str) -> str | None:
        """The target branch as it stands now, or failing that as it stood at the last push."""
        with contextlib.suppress(GitFailed):
            if (tip := self._git.remote_tip(branch)) and self._fetch(tip):
                return tip
        start = self.version.start_commit_sha
        return start if self._fetch(start) else None

    def read(self, path: str, commit: str | None = None) -> bytes | None:
        name = self._object(commit or self.head, path)
        return self._git.read(name) if name else None

    def line_at_head(self, path: str, line: int) -> int | None:
        """Where a line of the evaluated commit is in the head; None if only the target branch has it."""
        head, evaluated = self._object(self.head, path), self._object(self.evaluated, path)
        if head == evaluated:
            return line
        return self._pair_lines(head, evaluated).get(line) if head and evaluated else None

    def on_line(self, path: str, line: int | None) -> Position | None:
        """The position of a line of a changed file. An unchanged line has its old number too."""
        if path not in self.old_paths or line is None:
            return None
        old, new = self._object(self.base, self.old_paths[path]), self._object(self.head, path)
        pairs = self._pair_lines(old, new) if new and old != new else {}
        return self._position("text", path, pairs[line], line) if line in pairs else None

    def on_file(self, path: str) -> Position | None:
        return self._position("file", path) if path in self.old_paths else None

    def _position(self, kind: str, path: str, old: int | None = None, new: int | None = None) -> Position:
        start = self.version.start_commit_sha
        return Position(kind, self.base, start, self.head, self.old_paths[path], path, old, new)

    def _pair_lines_once(self, old: str | None, new: str) -> dict[int, int | None]:
        """The old number of each line of the new blob; None for an added one. Binary files have no lines."""
        if old is None:
            data = self._git.read(new)
            count = 0 if b"\0" in data[:8000] else len(split_lines(data.decode(errors="replace")))
            return dict.fromkeys(range(1, count + 1))
        output = self._git.raw("diff", *_WHOLE_FILE, old, new).decode(errors="replace")
        lines = (each for hunk in read_hunks(output) for each in hunk.numbered())
        return {after: before if line[0] == " " else None for before, after, line in lines if line[0] != "-"}
