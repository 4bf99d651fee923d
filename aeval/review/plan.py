"""What a review will send to the grader, which the user is told first."""

import os
from collections.abc import Iterator

from msgspec import Struct

from aeval.examine.catalogue import Catalogue
from aeval.grade.review.evidence import render
from aeval.review.files import read_recordings
from aeval.review.uses import RecordedUse, uses_in
from aeval.sandbox.masking import MASK
from aeval.text import plural


class Plan(Struct):
    recordings: int = 0
    uses: list[RecordedUse] = []
    notes: list[str] = []

    @property
    def skills(self) -> list[str]:
        return sorted({use.skill.path for use in self.uses})

    def summary(self, grader: str) -> str:
        read = f"Read {plural(self.recordings, 'recording')}"
        if not self.uses:
            return f"{read}, and found no use of this repository's skills. `aeval list` shows them."
        texts = list(map(_text_of, self.uses))
        return (
            f"{read}; {len({use.file for use in self.uses})} used {plural(len(self.skills), 'skill')} "
            f"from here. For {plural(len(self.uses), 'review')}, {grader} gets the skill's files and "
            f"{sum(map(len, texts)):,} characters of messages, commands, files and output, with "
            f"{plural(sum(text.count(MASK) for text in texts), 'possible credential')} masked."
        )

    def in_full(self) -> Iterator[str]:
        for use in self.uses:
            yield f"=== {use.skill.path}, in {os.path.relpath(use.file)}\n{_text_of(use)}\n"


def plan_review(paths: tuple[str, ...], catalogue: Catalogue) -> Plan:
    plan = Plan()
    for recording in read_recordings(paths, plan.notes):
        plan.recordings += 1
        plan.uses += {use.skill.path: use for use in uses_in(recording, catalogue, plan.notes)}.values()
    return plan


def _text_of(use: RecordedUse) -> str:
    transcript = use.transcript
    return f"Task: {transcript.prompt}\n\n{render(transcript, {})}\n\nAnswer: {transcript.answer}"
