"""The difference between two versions of a file, in the smallest parts that can be taken alone."""

import difflib
from collections.abc import Iterator

from aeval.patches import Edit, FilePatch, lines_of
from aeval.records.skill import File, Tree

_MAX_PAIRED = 2_500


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
    for tag, i, j, k, m in difflib.SequenceMatcher(None, old, new, autojunk=len(old) > 2000).get_opcodes():
        if tag != "equal":
            yield from (FilePatch(file, [edit]) for edit in _split(i + 1, old[i:j], new[k:m]))


def _split(start: int, old: list[str], new: list[str]) -> Iterator[Edit]:
    """Pairs each changed line with its new self, so that a comment added beside a fix stands apart."""
    if len(old) == len(new):
        yield from (
            Edit(start + at, (a,), (b,)) for at, (a, b) in enumerate(zip(old, new, strict=True)) if a != b
        )
        return
    pairs = (
        [(i, j) for i in range(len(old)) for j in range(len(new))]
        if len(old) * len(new) < _MAX_PAIRED
        else []
    )
    ratio, i, j = max(
        ((difflib.SequenceMatcher(None, old[i], new[j]).ratio(), i, j) for i, j in pairs), default=(0, 0, 0)
    )
    if ratio < 0.6:
        yield Edit(start, tuple(old), tuple(new))
        return
    yield from _split(start, old[:i], new[:j])
    yield Edit(start + i, (old[i],), (new[j],))
    yield from _split(start + i + 1, old[i + 1 :], new[j + 1 :])


def share_of_common_lines(one: bytes, other: bytes) -> float:
    """From 0 to 1, whatever their order. It tells a renamed or copied file from a new one."""
    return difflib.SequenceMatcher(None, one.splitlines(), other.splitlines()).quick_ratio()
