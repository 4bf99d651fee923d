"""The requests that a SKILL.md gives as examples of what its users ask."""

import re

from aeval.documented.manual import Manual
from aeval.documented.markdown import Block, Paragraph
from aeval.text import one_line

_QUOTED = re.compile(r"""["“「]([^"“”「」\n]{6,300})["”」]|(?<!\w)'([^'\n]{6,300})'(?!\w)""")
_SAID = re.compile(r"(?im)^\W{0,4}(?:user(?: request| says| asks)?|prompt|request)\W{0,3}:\W{0,3} (.{6,500})")
_ON_USE = re.compile(r"(?i)when to use|trigger|example|usage|use case")
_WHEN = re.compile(r"(?i)\buse\b[^.]{0,30}?\b((?:when|for)\b.{10,300}?)(?:\.\s|\.?$)")


def example_requests(manual: Manual) -> list[str]:
    """Whole requests from the text come first, then the description's quoted phrases, longest first."""
    skill = manual.package.skill
    page = manual.pages.get(skill.manifest)
    parts: list[Paragraph | Block] = [*page.paragraphs, *page.blocks] if page else []
    on_use = [part.text for part in parts if _ON_USE.search(" ".join(part.headings[-2:]))]
    said = [_unquoted(text) for part in on_use for text in _SAID.findall(part)]
    # Elsewhere in a paragraph, quotation marks are as often round a term or an answer.
    listed = [_unquoted(part) for part in on_use if _QUOTED.match(part) and "\n" not in part]
    phrases = sorted(map("".join, _QUOTED.findall(skill.description)), key=len, reverse=True)
    return [
        text for text in dict.fromkeys(said + listed + phrases) if text.count(" ") > 1 or not text.isascii()
    ]


def occasion(manual: Manual) -> str:
    """When the skill says that it is to be used."""
    skill = manual.package.skill
    found = _WHEN.search(one_line(skill.description, 2000))
    return found[1] if found else f"for this: {one_line(skill.description, 300) or skill.name}"


def _unquoted(text: str) -> str:
    quoted = _QUOTED.match(text.strip())
    return "".join(quoted.groups("")) if quoted else text.strip()
