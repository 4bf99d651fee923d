"""The code in a Markdown file, fenced or inline, with the prose around it."""

import re
from functools import lru_cache
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

# Of what is inline only code spans matter to us, and parsing the rest would double the time.
_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
_CODE_SPAN = re.compile(r"\\.|(?<!`)(`+)(?!`)(.{1,4000}?)(?<!`)\1(?!`)", re.DOTALL)
_FRONTMATTER = re.compile(r"\s*---[ \t]*\r?\n.*?\n---[ \t]*(?=\r?\n|$)", re.DOTALL)


class Block(Struct, kw_only=True):
    file: str
    line: int
    """Of its first line of code."""
    text: str
    language: str = ""
    inline: bool = False
    headings: tuple[str, ...] = ()
    """From the outermost to its own."""
    lead: str = ""
    """The prose that introduces it: its own paragraph, or the one just before a fence."""
    offsets: tuple[int, ...] = ()
    """Where each of its lines starts in the file's text; -1 where Markdown has altered the line."""

    @property
    def heading(self) -> str:
        """The nearest heading above the block."""
        return self.headings[-1] if self.headings else ""

    def line_of(self, position: int) -> int:
        return self.line + self.text.count("\n", 0, position)

    def offset_of(self, position: int) -> int | None:
        """Where a position in `text` is in the file's text. A block that no page has is nowhere."""
        start = self.offsets[self.text.count("\n", 0, position)] if self.offsets else -1
        return None if start < 0 else start + position - (self.text.rfind("\n", 0, position) + 1)


class Paragraph(Struct):
    file: str
    headings: tuple[str, ...]
    text: str


class Page(Struct):
    blocks: list[Block] = []
    paragraphs: list[Paragraph] = []


@lru_cache(maxsize=64)  # a mended skill, or its base, has most of the same pages
def read_page(file: str, text: str) -> Page:
    reader = _Reader(file, text)
    body = text.replace("\r", "")
    if frontmatter := _FRONTMATTER.match(body):
        reader.page.paragraphs.append(Paragraph(file, (), frontmatter[0]))
        body = "\n" * frontmatter[0].count("\n") + body[frontmatter.end() :]
    reader.read(_PARSER.parse(body))
    return reader.page


class _Reader:
    """Walks the parser's tokens, and keeps track of the headings and prose above each."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.page = file, Page()
        self.lines = text.split("\n")
        self.starts = list(accumulate((len(line) + 1 for line in self.lines), initial=0))
        self.headings: dict[str, str] = {}
        """By tag: h1, h2 and so on."""
        self.titles: tuple[str, ...] = ()
        self.lead = ""

    def read(self, tokens: list[Token]) -> None:
        for index, token in enumerate(tokens):
            match token.type:
                case "heading_open":
                    outer = {tag: title for tag, title in self.headings.items() if tag < token.tag}
                    self.headings = outer | {token.tag: tokens[index + 1].content}
                    self.titles = tuple(self.headings.values())
                case "inline":
                    self._prose(token, in_table=tokens[index - 1].type in {"td_open", "th_open"})
                case "fence" | "code_block":
                    first, _ = token.map or (0, 0)
                    self._code(token, first + (token.type == "fence"), token.content.rstrip("\n"), 0)
                    self.lead = ""

    def _prose(self, token: Token, *, in_table: bool) -> None:
        first, after = token.map or (0, 0)
        self.lead = self.lines[first].strip() if in_table else token.content
        self.page.paragraphs.append(Paragraph(self.file, self.titles, self.lead))
        for at, code, column in _code_spans(token.content, self.lines, first, after):
            self._code(token, at, code, column)

    def _code(self, token: Token, at: int, code: str, column: int) -> None:
        """`at` is the index of its first line, and `column` is where to look for it from, if it is inline."""
        inline = token.type == "inline"
        offsets = []
        for number, part in enumerate(code.split("\n"), at):
            line = self.lines[number] if number < len(self.lines) else ""
            place = line.find(part, column) if inline else line.rfind(part)
            offsets.append(-1 if place < 0 else self.starts[number] + place)
        self.page.blocks.append(
            Block(
                file=self.file,
                line=at + 1,
                text=code,
                language=re.split(r"[\s{,:]", token.info.strip().lower())[0],
                inline=inline,
                headings=self.titles,
                lead=self.lead,
                offsets=tuple(offsets),
            )
        )


def _code_spans(content: str, lines: list[str], first: int, after: int) -> list[tuple[int, str, int]]:
    """A paragraph's text has lost its place in the file, so each span is looked up after the one before."""
    spans = []
    at, column = first, 0
    for span in _CODE_SPAN.finditer(content) if "`" in content else ():
        if not span[1]:
            continue
        code = span[2].replace("\n", " ")
        padded = code[0] == code[-1] == " " and bool(code.strip())
        code = code[1:-1] if padded else code
        written = span[0].partition("\n")[0]
        for number in range(at, min(max(after, at + 1), len(lines))):
            if (place := lines[number].find(written, column if number == at else 0)) >= 0:
                at, column = number, place + len(span[1]) + padded
                break
        spans.append((at, code, column))
    return spans


def without_code(text: str) -> str:
    return _CODE_SPAN.sub("", text)
