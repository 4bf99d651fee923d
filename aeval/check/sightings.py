"""What the rules that read a file by themselves share: a fault at a place in it, and a fix by pattern."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from aeval.check.subject import Subject
from aeval.documented.markdown import Block, Paragraph, read_page
from aeval.fixes import Fix, with_texts
from aeval.grade.findings import Finding
from aeval.grade.symptoms import Symptom
from aeval.records.result import Defect

_PATH = re.compile(r"(?<![\w$<{}>)\]./~:*\\-])(?!(?<=\S[\"'])/)[\w$<{}>./~-]{3,300}+(?!`?\]\(|[*\[(])")
_UNSPACED = "\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED_PROSE = re.compile(
    rf"(?<![`/\w.{_UNSPACED}-])[{_UNSPACED}]++(?=[a-z$.~])"
    rf"|(?:(?<=\.[a-z]{{2}})|(?<=\.[a-z]{{3}})|(?<=\.[a-z]{{4}}))[{_UNSPACED}]"
)
"""Chinese, Japanese and Korean words, which need no space before a path or after it."""
_FOR_PEOPLE = re.compile(r"(?i)^readme|change ?log|history|(^|/)(assets|templates?|examples?)/|template\.")


class WrittenPath(NamedTuple):
    page: str
    line: int
    path: str
    before: str
    after: str
    """The rest of its line."""

    def surroundings(self, subject: Subject) -> tuple[tuple[str, ...], Block | None]:
        """The headings above it, and the fence that holds it. This parses the page, which is slow."""
        page, line = (
            read_page(self.page, subject.files[self.page].text),
            f"{self.before}{self.path}".strip()[-40:],
        )
        for block in page.blocks:
            if not block.inline and block.line <= self.line <= block.line_of(len(block.text)):
                return block.headings, block
        texts = (each for each in page.paragraphs if self.path in each.text)
        return max(texts, key=lambda each: line in each.text, default=Paragraph("", (), "")).headings, None


def paths_in(subject: Subject, part: str) -> Iterator[WrittenPath]:
    """The words that hold `part`, in prose and in code, in the pages that are there to be followed."""
    for page in subject.manual.page_names:
        lines = [] if _FOR_PEOPLE.search(page) else subject.files[page].text.split("\n")
        for number, line in enumerate(lines, 1):
            for word in _PATH.finditer(_UNSPACED_PROSE.sub(_blanked, line)) if part in line else ():
                if part in word[0]:
                    start, end = word.span()
                    before, after = line[max(0, start - 300) : start], line[end : end + 300]
                    yield WrittenPath(page, number, word[0].rstrip("./"), before, after)


def _blanked(words: re.Match[str]) -> str:
    return " " * len(words[0])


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
    minor: bool = False,
) -> Finding:
    symptom = Symptom(defect=defect, title=title, file=place[0], line=place[1], key=key)
    return Finding([symptom], sure, advice, slip=slip, minor=minor, cures=[cure] if cure else [])


def lowered(fault: Finding, when: object = True) -> Finding:
    """As minor advice, for what too often turns out to be meant so."""
    return replace(fault, proven=False, minor=True) if when else fault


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
