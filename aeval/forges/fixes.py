"""Turns a validated patch into "Apply suggestion" blocks, where the forge would apply them faithfully."""

import hashlib
from itertools import pairwise

import msgspec
from msgspec import Struct

from aeval.forges.diff import Diff
from aeval.forges.records import SuggestionBlock
from aeval.patches import Edit, FilePatch, parse_patch, stays_inside
from aeval.report.findings import ReportedFinding
from aeval.text import printable
from aeval.unified import split_lines

NEAR = 8
"""Edits with no more lines than this between them share a block, and so one click."""
MAX_BLOCKS = 5


class OfferedFix(Struct, frozen=True):
    digest: str = ""
    """Empty if there is no validated patch that may be offered."""
    blocks: tuple[SuggestionBlock, ...] = ()
    obstacle: str = ""
    """Why it has no blocks."""


class _NotInOneClick(Exception):
    pass


def prepare_fix(finding: ReportedFinding, diff: Diff | None) -> OfferedFix:
    patch, skill = finding.suggestion.patch, finding.skill.path
    if not patch:
        return OfferedFix()
    if not stays_inside(patch, skill) or (diff and skill not in diff.skills):
        return OfferedFix(obstacle="it doesn't stay inside the skill")
    if not finding.suggestion.validated:
        return OfferedFix()
    files = parse_patch(patch)
    content = [(file.path, file.executable, [(edit.old, edit.new) for edit in file.edits]) for file in files]
    digest = hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:16]
    try:
        if diff is None:
            raise _NotInOneClick("this isn't a thread")
        blocks = tuple(block for file in files for block in _blocks(file, diff))
        if not 0 < len(blocks) <= MAX_BLOCKS or len(patch.encode()) > diff.traits.longest_patch:
            raise _NotInOneClick("it is too large")
    except _NotInOneClick as obstacle:
        return OfferedFix(digest, obstacle=str(obstacle))
    return OfferedFix(digest, blocks)


def survives_in_a_note(text: str) -> bool:
    """Whether text has no carriage return, which a forge strips, and no other invisible character."""
    return printable(text) == text and "\ufeff" not in text


def _blocks(file: FilePatch, diff: Diff) -> list[SuggestionBlock]:
    if file.created or file.deleted:
        raise _NotInOneClick("it adds or deletes a file")
    if file.executable is not None:
        raise _NotInOneClick("it changes a file's mode")
    if file.path.endswith(".ipynb"):
        raise _NotInOneClick("it changes a notebook")
    if not diff.on_line(file.path, 1):
        raise _NotInOneClick(f"this {diff.traits.request} changes no line of that file")
    lines = split_lines((diff.read(file.path) or b"").decode(errors="surrogateescape"))
    edits = _join_neighbours([_at_head(edit, file.path, lines, diff) for edit in file.edits], lines)
    blocks = [_block(file.path, edit, lines) for edit in edits]
    if any(above.last >= below.first for above, below in pairwise(blocks)):
        raise _NotInOneClick("its parts overlap")
    if obstacle := next(filter(None, map(diff.obstacle, blocks)), None):
        raise _NotInOneClick(obstacle)
    return blocks


def _at_head(edit: Edit, path: str, lines: list[str], diff: Diff) -> Edit:
    """The edit with the source branch's line numbers. It may have been made on a merge with the target."""
    behind = int(not edit.old and edit.start > 1)  # An insertion follows the line above it.
    start = diff.line_at_head(path, edit.start - behind)
    if start is None or not 0 < start <= len(lines):
        raise _NotInOneClick("the source branch doesn't have the lines that it changes")
    start += behind
    if tuple(lines[start - 1 : start - 1 + len(edit.old)]) != edit.old:
        raise _NotInOneClick("the source branch doesn't have the lines that it changes")
    return Edit(start, edit.old, edit.new)


def _join_neighbours(edits: list[Edit], lines: list[str]) -> list[Edit]:
    joined = edits[:1]
    for edit in edits[1:]:
        above = joined[-1]
        gap = edit.start - above.start - len(above.old)
        if 0 <= gap <= NEAR:
            between = lines[edit.start - 1 - gap : edit.start - 1]
            joined[-1] = Edit(
                above.start, (*above.old, *between, *edit.old), (*above.new, *between, *edit.new)
            )
        else:
            joined.append(edit)
    return joined


def _block(path: str, edit: Edit, lines: list[str]) -> SuggestionBlock:
    first, last, new = edit.start, edit.start + len(edit.old) - 1, list(edit.new)
    # A block must replace at least one line, and blank lines at its edges may not survive.
    while first > 1 and (first > last or (new and not new[0].strip())):
        first -= 1
        new.insert(0, lines[first - 1])
    while last < len(lines) and (first > last or (new and not new[-1].strip())):
        last += 1
        new.append(lines[last - 1])
    text = "".join(new)
    if new and not (new[0].strip() and new[-1].strip()):
        raise _NotInOneClick("it leaves a blank line at the edge of the file")
    if "\r" in text or "\r" in lines[last - 1]:
        raise _NotInOneClick("a suggestion can't hold CRLF line endings")
    if not survives_in_a_note(text):
        raise _NotInOneClick("it holds characters that a note can't")
    if new and text.endswith("\n") != lines[last - 1].endswith("\n"):
        raise _NotInOneClick("it changes the file's final newline")
    return SuggestionBlock(path, first, last, text)
