"""The difference between two versions of a file, in the smallest parts that can be taken alone."""

import difflib
from collections.abc import Iterator
from functools import lru_cache

from aeval.alignment import Alignment
from aeval.patches import Edit, FilePatch, lines_of
from aeval.records.skill import File, Tree

_MAX_PAIRED = 2_500
"""Pairs of an old and a new line that are compared in one file."""
_MOST_COMPARED = 300
_MOST_PARTS = 1_000
"""A file with more changes was generated anew, and is taken whole."""


def tree_differences(before: Tree, after: Tree) -> list[FilePatch]:
    """Every difference between two trees, except those in binary files."""
    parts = (
        part
        for file in sorted({*before, *after})
        for part in differences(file, before.get(file), after.get(file))
    )
    return [part for part in parts if part.edits or part.executable is not None]


def differences(file: str, before: File | None, after: File | None) -> Iterator[FilePatch]:
    if before == after:
        return
    if before and after and before.executable != after.executable:
        yield FilePatch(file, executable=after.executable)
    if before and after and before.data == after.data:
        return
    try:
        old, new = lines_of(before), lines_of(after)
    except ValueError:
        yield FilePatch(file, created=before is None, deleted=after is None)  # not text: all or nothing
        return
    if not before or not after or before.data.replace(b"\r\n", b"\n") == after.data.replace(b"\r\n", b"\n"):
        mode = after.executable if after and not before else None
        yield FilePatch(file, [Edit(1, tuple(old), tuple(new))], before is None, after is None, mode)
        return
    edits = list(_edits(old, new))
    if len(edits) > _MOST_PARTS:
        yield FilePatch(file, edits)
    else:
        yield from (FilePatch(file, [edit]) for edit in edits)


def _edits(old: list[str], new: list[str]) -> Iterator[Edit]:
    left = _MAX_PAIRED
    for tag, i, j, k, m in Alignment(old, new).get_opcodes():
        pairs = (j - i) * (m - k) if j - i != m - k else 0
        if pairs >= left:
            yield Edit(i + 1, tuple(old[i:j]), tuple(new[k:m]))
        elif tag != "equal":
            left -= pairs
            yield from _split(i + 1, old[i:j], new[k:m])


def _split(start: int, old: list[str], new: list[str]) -> Iterator[Edit]:
    """Pairs each changed line with its new self, so that a comment added beside a fix stands apart."""
    if len(old) == len(new):
        yield from (
            Edit(start + at, (a,), (b,)) for at, (a, b) in enumerate(zip(old, new, strict=True)) if a != b
        )
        return
    ratio, i, j = max(
        ((_likeness(a, b), i, j) for i, a in enumerate(old) for j, b in enumerate(new)), default=(0, 0, 0)
    )
    if ratio < 0.6:
        yield Edit(start, tuple(old), tuple(new))
        return
    yield from _split(start, old[:i], new[:j])
    yield Edit(start + i, (old[i],), (new[j],))
    yield from _split(start + i + 1, old[i + 1 :], new[j + 1 :])


@lru_cache(maxsize=_MAX_PAIRED)  # each part of a split compares the same lines again
def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one[:_MOST_COMPARED], other[:_MOST_COMPARED]).ratio()


def share_of_common_lines(one: bytes, other: bytes) -> float:
    """From 0 to 1, whatever their order. It tells a renamed or copied file from a new one."""
    return difflib.SequenceMatcher(None, one.splitlines(), other.splitlines()).quick_ratio()
