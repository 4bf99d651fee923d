"""Holds what a model says of a skill against the skill's files: its quotations, and its patches."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from aeval.differences import tree_differences
from aeval.documented.manual import Manual
from aeval.fixes import Fix
from aeval.grade.findings import places_of
from aeval.grade.review.dossier import skill_file
from aeval.grade.review.forms import Promise, Replacement
from aeval.records.reproduction import Quotation
from aeval.records.skill import File

SHORTEST_QUOTATION = 8


class Refused(Exception):
    """The model is told why, and may ask again."""


def locate(manual: Manual, promise: Promise) -> Quotation:
    """The skill's own words, at the place nearest to the line that was given."""
    name = skill_file(manual, promise.file)
    if name not in manual.package.files:
        raise Refused(f"The skill has no file {promise.file}.")
    wanted = re.sub(r"(?m)^\d+\|", "", promise.quotation)
    places = places_of(wanted, manual.package.files, name)
    if len(wanted.strip()) < SHORTEST_QUOTATION or not places:
        raise Refused(f"That quotation isn't in {name}. Copy a whole phrase exactly.")
    return min(places, key=lambda place: abs(place.line - promise.line))


def read_patch(manual: Manual, replacements: Sequence[Replacement]) -> Fix:
    """In the order of the replacements, so that the first part is at the fault."""
    shipped = manual.package.files
    files, firsts = dict(shipped), Fix()
    for each in replacements:
        name = skill_file(manual, each.file)
        if name.startswith(("/", "../")) or (each.old and name not in files):
            raise Refused(f"A patch may change only the skill, which has no file {each.file}.")
        files[name] = _replaced(name, files.get(name), each)
        firsts = firsts or tree_differences(shipped, files)
    first_lines = {(part.path, edit.start) for part in firsts for edit in part.edits}
    parts = tree_differences(shipped, files)
    return sorted(parts, key=lambda part: not any((part.path, e.start) in first_lines for e in part.edits))


def _replaced(name: str, file: File | None, replacement: Replacement) -> File:
    """The file keeps its line endings and its byte order mark."""
    old, new = replacement.old, replacement.new
    if file is None:
        return File(new.encode(errors="replace"), replacement.executable)
    file = replace(file, executable=file.executable or replacement.executable)
    if not (old or new):
        return file
    text = file.data.decode(errors="surrogateescape")
    if "\r\n" in text and "\r" not in old:
        old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    if not old or text.count(old) != 1:
        raise Refused(
            f"`old` must occur exactly once in {name}, and occurs {text.count(old)} times: {old[:200]!r}"
        )
    return replace(file, data=text.replace(old, new).encode(errors="replace"))
