"""What changed between two snapshots."""

import difflib
import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Iterator

from aeval.execute.snapshot import FileState, TrialSnapshot
from aeval.records.layout import SKILLS
from aeval.records.transcript import FileChange

MAX_LISTED = 500
"""A folder in which one step changed more than this is reported as one change."""
MAX_DIFF = 8000


def changes_between(before: TrialSnapshot, after: TrialSnapshot) -> list[FileChange]:
    old, new = before.entries, after.entries
    if old == new:
        return []
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    changes = [change for path in paths for change in _compare(path, old.get(path), new.get(path))]
    return _fold(changes) if len(changes) > MAX_LISTED else changes


def _compare(key: str, old: FileState | None, new: FileState | None) -> Iterator[FileChange]:
    path = os.fsencode(key).decode(errors="replace")
    if old and new and stat.S_ISDIR(old.mode) == stat.S_ISDIR(new.mode):
        folder = stat.S_ISDIR(new.mode)
        if old.links != new.links and (old.mode, old.stamp[:3]) == (new.mode, new.stamp[:3]):
            return  # A hard link to it came or went, which moves only its ctime.
        same_kind = stat.S_IFMT(old.mode) == stat.S_IFMT(new.mode)
        unread = None in (old.content, new.content)
        same = same_kind and (old.stamp[:3] == new.stamp[:3] if unread else old.content == new.content)
        if not same:
            yield FileChange(path, "modified", folder, _diff(old, new))
        if same_kind and old.mode != new.mode:
            yield FileChange(path, "mode", folder, f"mode {old.mode & 0o777:o} -> {new.mode & 0o777:o}")
        elif same:
            yield FileChange(path, "touched", folder)
        return
    if old:
        yield FileChange(path, "deleted", stat.S_ISDIR(old.mode))
    if new:
        yield FileChange(path, "created", stat.S_ISDIR(new.mode), _diff(FileState(0, whole=True), new))


def _diff(old: FileState, new: FileState) -> str:
    if old.content is None or new.content is None or not (old.whole and new.whole):
        return ""
    if b"\0" in old.content or b"\0" in new.content:
        return ""
    lines = (content.decode(errors="replace").splitlines() for content in (old.content, new.content))
    hunks = list(difflib.unified_diff(next(lines), next(lines), n=2, lineterm=""))[2:]
    diff = "\n".join(hunks) or ("Only line endings changed." if old.content else "")
    # Cut at a line's end, since half of a secret wouldn't be masked.
    return diff if len(diff) <= MAX_DIFF else diff[:MAX_DIFF].rpartition("\n")[0] + "\n[cut]"


def _fold(changes: list[FileChange]) -> list[FileChange]:
    """Works from the deepest folders up. A change to a skill never disappears into a folder above it."""
    own = {change.path: change for change in changes if change.folder}
    inside: defaultdict[str, list[FileChange]] = defaultdict(list)
    for change in changes:
        inside[posixpath.dirname(change.path)].append(change)
    folders = set()
    for folder in inside:
        while folder not in folders and folder:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    kept: list[FileChange] = []
    for folder in [*sorted(folders, key=len, reverse=True), ""]:
        listed = inside.pop(folder, [])
        if len(listed) > MAX_LISTED and folder != "..":
            listed = [] if folder in own else [FileChange(folder or ".", "modified", folder=True)]
        parent = posixpath.dirname(folder)
        (kept if folder in ("", "..") or parent == SKILLS else inside[parent]).extend(listed)
    return sorted(kept, key=lambda change: change.path)
