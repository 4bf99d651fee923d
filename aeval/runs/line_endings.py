"""Fixes are made on files as a clone has them, and are given for files as git stores them."""

from collections.abc import Container

from aeval.patches import parse_patch
from aeval.records.result import SkillResult, Suggestion
from aeval.unified import sections

_ADVICE = (
    "`eol=crlf` in .gitattributes gives it CRLF in every clone, however it is saved. "
    "Below that rule, add one with `text eol=lf` for this file."
)


def as_stored(skill: SkillResult, converted: Container[str]) -> None:
    """Gives the skill's patches LF in the `converted` files, to which `.gitattributes` gives CRLF.

    A patch that only changes their line endings can't work, so it is replaced by advice.
    """
    futile = set()
    for each in skill.suggestions:
        stored = _without_crlf(each.patch or "", converted)
        if stored is None or (each.defect == "line_endings" and each.path in converted):
            futile.add(each.fingerprint)
            _blame_attributes(each)
        elif stored:
            each.patch = stored
    for each in skill.suggestions:
        if futile.intersection(each.needs):
            each.validated = False


def _without_crlf(patch: str, converted: Container[str]) -> str | None:
    """The patch with LF in the `converted` files, or None if it changes their line endings."""
    stored = sections(patch)
    for number, section in enumerate(stored):
        part = parse_patch(section)[0]
        if part.path in converted:
            stored[number] = section.replace("\r\n", "\n")
            added = {line for edit in part.edits for line in edit.new if not line.endswith("\r\n")}
            if any(line.replace("\r\n", "\n") in added for edit in part.edits for line in edit.old):
                return None
    return "".join(stored)


def _blame_attributes(suggestion: Suggestion) -> None:
    suggestion.patch, suggestion.validated = None, False
    suggestion.evidence += f" {_ADVICE}"
    if suggestion.explanation:
        suggestion.explanation.happened = f"{suggestion.explanation.happened.rstrip('.')}. {_ADVICE}"
