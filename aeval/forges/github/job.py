"""What a job can show with no token: annotations on the diff, and its summary page."""

import os
import sys
from urllib.parse import quote

from aeval.autonomy.records import Settlement
from aeval.forges import notes
from aeval.forges.fixes import prepare_fix
from aeval.forges.markdown import paragraphs
from aeval.forges.summary import write_summary
from aeval.forges.traits import TRAITS
from aeval.records.result import Result, Suggestion
from aeval.report.figures import explanation
from aeval.report.findings import findings
from aeval.text import one_line, printable

MOST_ANNOTATIONS = 10
"""GitHub keeps no more of each kind from one step."""
MOST_BYTES = 1_000_000
"""It drops the whole of a longer summary."""


def show_in_job(result: Result, report: str | None) -> None:
    found = [finding.suggestion for finding in findings(result)]
    for level, kind in (("LV1", "error"), ("LV2", "warning")):
        for each in [each for each in found if each.level == level][:MOST_ANNOTATIONS]:
            print(_annotation(kind, each), file=sys.__stdout__, flush=True)  # past the guard in `log.py`
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "ab") as file:
            file.write(_page(result, report, MOST_BYTES - file.tell()))


def _annotation(kind: str, found: Suggestion) -> str:
    told = [f"{label}: {one_line(text, 500)}" for label, text in explanation(found)] or [
        found.evidence[:2000]
    ]
    message = printable("\n".join([one_line(found.title), *told]))
    message = message.replace("%", "%25").replace("\n", "%0A")
    # The runner undoes only these five escapes.
    file = "".join(quote(each) if each in "%\r\n:," else each for each in printable(found.path[:1000]))
    return f"::{kind} file={file},line={max(found.line, 1)},title=aeval {found.level}::{message}"


def _page(result: Result, report: str | None, room: int) -> bytes:
    """The summary, then as many findings as fit, each with its patch."""
    traits, head = TRAITS["github"], result.source_head or result.head or ""
    page = bytearray(f"\n{write_summary(result, traits, head, Settlement(), report)}\n".encode())
    for finding in findings(result):
        found = finding.suggestion
        fix = notes.patch(found, prepare_fix(finding, None), traits)
        section = f"\n---\n\n{paragraphs(notes.heading(found), notes.account(found), fix)}\n".encode()
        if len(page) + len(section) > room:
            break
        page += section
    return bytes(page)
