"""Code taken from a skill's installed text, so that a patch to the text changes what a reproduction runs."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

from aeval.documented.manual import SHELL_LANGUAGES, Manual
from aeval.documented.markdown import Block
from aeval.documented.rendering import filled, runnable, skill_folder
from aeval.records.reproduction import Snippet

MARK = re.compile(r"\{\{(\d{1,2})\}\}")
_PATH = re.compile(r"(?<![\w./:-])(?:[\w.-]++/)*+[\w-]++\.[A-Za-z]\w{1,7}\b")
_ALIKE, _SPELT_ALIKE = 0.5, 0.85


class NoSuchSnippet(Exception):
    pass


def take(
    manual: Manual, file: str, line: int, last_line: int | None, values: dict[str, str], holding: str = ""
) -> Snippet:
    """The whole block at `line`, or its lines up to `last_line`. In a sentence, the longest code or path that
    is `holding` that text."""
    if file not in manual.package.files:
        raise NoSuchSnippet(f"The skill has no file {file}.")
    blocks = _blocks(manual, file)
    fenced = (b for b in blocks if not b.inline and b.line - 1 <= line <= b.line + b.text.count("\n") + 1)
    inline = sorted(
        (b for b in blocks if b.inline and b.line == line and holding in b.text), key=lambda b: -len(b.text)
    )
    if not (block := next(iter(inline), None) or next(fenced, None)):
        raise NoSuchSnippet(f"There is no code block, code span or path at {file}:{line}.")
    size = block.text.count("\n") + 1
    first, last = (max(line - block.line, 0), last_line - block.line + 1) if last_line else (0, size)
    if first >= min(last, size):
        raise NoSuchSnippet(f"That block of {file} has lines {block.line} to {block.line + size - 1}.")
    siblings = [each for each in blocks if each.inline == block.inline]
    return Snippet(
        file=file,
        block=block.text,
        inline=block.inline,
        position=siblings.index(block),
        siblings=len(siblings),
        first=first,
        last=min(last, size),
        values=values,
    )


def text_of(manual: Manual, snippet: Snippet) -> str:
    """As this version of the skill has it, with its values filled in and its paths resolved."""
    block = _find(manual, snippet)
    first, last = _same_lines(snippet, block.text)
    is_shell = block.language in SHELL_LANGUAGES and block.file in manual.page_names
    text = runnable(manual, block, snippet.values) if is_shell else block.text
    if is_shell and text.count("\n") == block.text.count("\n"):
        return "\n".join(text.split("\n")[first:last])
    lines = "\n".join(block.text.split("\n")[first:last])
    return filled(lines, {"{baseDir}": skill_folder(manual)} | snippet.values)


def with_snippets(manual: Manual, command: str, snippets: Sequence[Snippet]) -> str:
    """A mark that is indented on a line of its own passes that on to all of its snippet's lines."""

    def replacement(mark: re.Match[str]) -> str:
        if not 1 <= int(mark[1]) <= len(snippets):
            return mark[0]
        before = command[command.rfind("\n", 0, mark.start()) + 1 : mark.start()]
        text = text_of(manual, snippets[int(mark[1]) - 1])
        return text if before.strip() else text.replace("\n", f"\n{before}")

    return MARK.sub(replacement, command)


def _blocks(manual: Manual, file: str) -> list[Block]:
    """Its code, and then the paths that its sentences and links name."""
    blocks = (manual.pages.get(file) or manual.page(file)).blocks
    fenced = {line for b in blocks if not b.inline for line in range(b.line, b.line_of(len(b.text)) + 1)}
    paths = (
        Block(file=file, line=number, text=path, language="path", inline=True)
        for number, text in enumerate(manual.package.files[file].text.split("\n"), 1)
        for path in _PATH.findall("".join(text.split("`")[::2]))
        if number not in fenced
    )
    return [*blocks, *paths]


def _find(manual: Manual, snippet: Snippet) -> Block:
    blocks = _blocks(manual, snippet.file) if snippet.file in manual.package.files else []
    siblings = [each for each in blocks if each.inline == snippet.inline]

    def likeness(block: Block) -> float:
        return SequenceMatcher(None, snippet.block.split(), block.text.split()).quick_ratio()

    in_place = siblings[snippet.position] if len(siblings) == snippet.siblings > snippet.position else None
    if in_place and (likeness(in_place) >= _ALIKE or all(b.text != snippet.block for b in siblings)):
        return in_place
    ranked = sorted(enumerate(siblings), key=lambda at: (-likeness(at[1]), abs(at[0] - snippet.position)))
    if ranked and likeness(ranked[0][1]) >= _ALIKE:
        return ranked[0][1]
    by_text = {each.text: each for each in siblings if snippet.inline}  # a mended path shares no whole word
    if not (close := get_close_matches(snippet.block, by_text, 1, _SPELT_ALIKE)):
        raise NoSuchSnippet(f"{snippet.file} no longer has that code.")
    return by_text[close[0]]


def _same_lines(snippet: Snippet, text: str) -> tuple[int, int]:
    """Where the snippet's lines are in its block as that is now. Lines added at either edge belong to it."""
    matcher = SequenceMatcher(None, snippet.block.split("\n"), text.split("\n"), autojunk=False)
    starts, ends = [], []
    for tag, i, j, k, m in matcher.get_opcodes():
        if tag == "equal" and i < snippet.last and j > snippet.first:
            starts.append(k + max(snippet.first - i, 0))
            ends.append(m - max(j - snippet.last, 0))
        elif (
            tag != "equal"
            and (i < snippet.last or i == j == snippet.last)
            and (j > snippet.first or i == j == snippet.first)
        ):
            starts.append(k)
            ends.append(m)
    return min(starts, default=0), max(ends, default=0)
