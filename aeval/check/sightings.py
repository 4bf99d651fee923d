"""What the rules that read a file by themselves share: a fault at a place in it, and a fix by pattern."""

import re
from collections.abc import Callable, Iterable

from aeval.check.subject import Subject
from aeval.fixes import Fix, with_texts
from aeval.grade.findings import Finding
from aeval.grade.symptoms import Symptom
from aeval.records.result import Defect


def fault_at(
    place: tuple[str, int],
    defect: Defect,
    title: str,
    advice: str = "",
    *,
    key: str,
    sure: bool = False,
    cure: Fix | None = None,
    slip: str = "",
) -> Finding:
    symptom = Symptom(defect=defect, title=title, file=place[0], line=place[1], key=key)
    return Finding([symptom], sure, advice, slip=slip, cures=[cure] if cure else [])


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def line_around(text: str, position: int) -> str:
    start, end = text.rfind("\n", 0, position) + 1, text.find("\n", position)
    return text[max(start, position - 300) : min(len(text) if end < 0 else end, position + 300)]


def rewritten(
    subject: Subject,
    pattern: str | re.Pattern[str],
    new: Callable[[re.Match[str]], str],
    files: Iterable[str] = (),
) -> Fix:
    """In these files, or else in every page of the manual."""
    names = files or subject.manual.page_names
    return with_texts(subject.files, {name: re.sub(pattern, new, subject.files[name].text) for name in names})
