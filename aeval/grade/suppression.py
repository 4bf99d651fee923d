"""Findings that an author has set aside, with a reason."""

import re

from aeval.grade.symptoms import Symptom, fingerprint
from aeval.records.result import Suggestion
from aeval.records.skill import Skill, Tree

NEEDS_REASON = "The `aeval: ignore` comment here was refused: write the reason after it."
_COMMENT = re.compile(r"(?:<!--|#|//)\s*aeval:?[ -]ignore\b[\s:,–—]*+(?:--? )?(.*?)(?:-->|$)", re.IGNORECASE)


def written_reason(files: Tree, symptom: Symptom) -> str | None:
    """From a comment beside the command or the faulty line. Empty if the comment gives none."""
    places = [(symptom.file, symptom.line, symptom.line)]
    if entry := symptom.entry:
        last = entry.block.line_of(entry.command.end)
        places.append((entry.file, entry.line, last))
        if not entry.block.inline:  # above its fence
            places.append((entry.file, entry.block.line - 1, entry.block.line - 1))
    for file, first, last in places:
        lines = files[file].text.split("\n") if file in files else []
        above = next((line for line in reversed(lines[max(0, first - 3) : first - 1]) if line.strip()), "")
        found = _COMMENT.match(above.strip()) or _COMMENT.search(" ".join(lines[first - 1 : last]).strip())
        if found:
            return found[1].strip() if re.search(r"\w", found[1]) else ""
    return None


def as_muted(skill: Skill, symptom: Symptom, reason: str) -> Suggestion:
    """Tells reviewers of a suppressed defect that would have blocked the change."""
    return Suggestion(
        level="LV2",
        path=skill.in_repository(symptom.file),
        line=symptom.line,
        title=f"A defect that the base doesn't have is suppressed: {symptom.title}",
        evidence=f"The author says: {reason}",
        fingerprint=fingerprint(skill.path, f"muted {fingerprint(skill.path, symptom.key)}"),
        defect="muted",
        proof="proven",
        cause="contract",
    )
