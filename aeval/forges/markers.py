"""The hidden first line of each of our notes, from which later runs know what it says.

Positions move and edits lose what was applied, so a thread's state is its newest marker and notes are
never edited. These stay on merge requests: add fields with defaults, and change none.
"""

import re
from typing import Literal
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct

from aeval.forges.records import Note, User
from aeval.report.gone import Trace


class FindingMarker(Struct, tag="finding", omit_defaults=True, kw_only=True):
    fingerprint: str
    state: Literal["present", "gone"] = "present"
    skill: str
    level: str
    source: str
    runtime: str
    grader: str | None = None
    thinking: str = "off"
    cases: list[str] = []
    cites: list[str] = []
    head: str
    fix: str = ""
    """A digest of the validated patch, less its line numbers."""
    part: int = 0
    button: bool = False
    """The note has a suggestion block."""
    commit: str | None = None
    muted: bool = False
    """It tells of a muted test, so what reviewers do with it says nothing of the grader."""

    @property
    def trace(self) -> Trace:
        return msgspec.convert(self, Trace, from_attributes=True)


class SummaryMarker(Struct, tag="summary", kw_only=True):
    head: str
    present: list[str] = []
    """The fingerprints found at that head."""


Marker = FindingMarker | SummaryMarker
_LINE = re.compile(r"<!-- aeval (\S+) -->")


def write_marker(marker: Marker) -> str:
    return "<!-- aeval " + quote(msgspec.json.encode(marker), safe='{}[]":,/') + " -->"


def read_marker(note: Note, bot: User) -> Marker | None:
    """Only our own notes count, and only their first line: anyone can quote a marker."""
    match = _LINE.match(note.body)
    if not match or note.author.id != bot.id or note.system:
        return None
    try:
        marker: Marker = msgspec.json.decode(unquote(match[1]), type=Marker)
    except msgspec.DecodeError:
        return None
    return marker
