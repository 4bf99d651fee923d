"""Joins patches that were each made against the same files. One after another, neighbours wouldn't apply,
since the first changes the second's context."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from aeval.patches import Edit, parse_patch
from aeval.unified import Hunk, read_hunks, sections, split_header, split_lines


def join_patches(patches: Iterable[str]) -> str:
    """Raises ValueError if two change one line, or one creates or deletes a file that another touches."""
    by_path: dict[str, list[str]] = {}
    for section in dict.fromkeys(section for patch in patches for section in sections(patch)):
        by_path.setdefault(parse_patch(section)[0].path, []).append(section)
    return "".join(same[0] if len(same) == 1 else _for_one_file(same) for same in by_path.values())


def _for_one_file(same: list[str]) -> str:
    parts = parse_patch("".join(same))
    if any(part.created or part.deleted for part in parts):
        raise ValueError("the patches clash")
    head = dict.fromkeys(line for each in same for line in split_lines(split_header(each)[0]))
    ordered = [
        line for start in ("diff", "old", "new", "---", "+++") for line in head if line.startswith(start)
    ]
    edits = dict.fromkeys(edit for part in parts for edit in part.edits)
    shown = {number: line for section in same for number, line in _old_lines(section).items()}
    return "".join([*ordered, *_hunks(shown, sorted(edits, key=lambda edit: (edit.start, len(edit.old))))])


def _old_lines(section: str) -> dict[int, str]:
    """Its context and removed lines, by number."""
    numbered = (each for hunk in read_hunks(section) for each in hunk.numbered())
    return {number: line[1:] for number, _, line in numbered if line[0] != "+"}


def _hunks(shown: dict[int, str], edits: list[Edit]) -> Iterator[str]:
    """One for each unbroken stretch of the lines that the patches show."""
    growth = 0
    for _, stretch in groupby(enumerate(sorted(shown)), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in stretch]
        first, end = numbers[0], numbers[-1] + 1
        body: list[str] = []
        at = first
        while edits and edits[0].start <= end:
            edit = edits.pop(0)
            if edit.start < at:
                raise ValueError("the patches clash")
            body += [f" {shown[number]}" for number in range(at, edit.start)]
            body += [*(f"-{line}" for line in edit.old), *(f"+{line}" for line in edit.new)]
            at = edit.start + len(edit.old)
        body += [f" {shown[number]}" for number in range(at, end)]
        new = sum(line[0] != "-" for line in body)
        yield str(Hunk(range(first, end), range(first + growth, first + growth + new), body))
        growth += new - len(numbers)
    if edits:  # only an empty file shows no line
        raise ValueError("the patches clash")
