"""Puts untrusted text into a note so that it stays text.

GitLab runs a line that starts with a slash as a quick action, and forges turn @name, #1, GH-1, !1, ~label and
URLs into notifications and links. Neither happens inside code, so whatever isn't a plain word goes there.
"""

import re
from collections.abc import Iterable, Sequence

from aeval.text import one_line, printable

_SPAN_OR_WORD = re.compile(r"`([^`]+)`|([^\s`]+|`)")
_PUNCTUATED = re.compile(r"""([("']*+)(.*?)([)"'.,:;?]{0,20})""")
_PLAIN = re.compile(r"""(?:[^\x00-\x7f]|[A-Za-z0-9])(?:[^\x00-\x7f]|[A-Za-z0-9',-])*|[\d.]+%?|""")
_GITHUB_ISSUE = re.compile(r"(?i)gh-\d")


def code(text: str, limit: int = 200) -> str:
    text = one_line(printable(text[: limit * 20]), limit)
    ticks = "`" * (_longest_run(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def prose(text: str, limit: int = 500) -> str:
    """One line that reads as a sentence and keeps its code spans."""
    words = one_line(printable(text[: limit * 20]), limit)
    out, end = "", 0
    for match in _SPAN_OR_WORD.finditer(words):
        piece = code(match[1], limit) if match[1] else _word(match[2], limit)
        out += words[end : match.start()]
        if out.endswith("`") and piece.startswith("`"):
            out += " "  # Two spans that touch would be read as one longer run of backticks.
        out += piece
        end = match.end()
    return out


def some(items: list[str], most: int) -> str:
    return ", ".join(items if len(items) <= most else [*items[:most], "…"])


def fence(text: str, label: str = "") -> str:
    """Holds `text` exactly, behind more backticks than it contains."""
    ticks = "`" * max(3, _longest_run(text) + 1)
    return "\n".join([ticks + label, *[text.removesuffix("\n")] * bool(text), ticks])


def quotation(text: str, limit: int = 4000) -> str:
    """A fence that is also indented, so that no line starts with a slash however GitLab reads fences."""
    text = printable(text[:limit]).strip("\n") + ("\n…" if len(text) > limit else "")
    return "\n".join(f" {line}" for line in fence(text, "text").split("\n"))


def folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    # A bar ends a cell even inside code, and whether a backslash protects it depends on what precedes that.
    cells = ([cell.replace("|", "│") for cell in row] for row in (head, ["---"] * len(head), *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def shortened(text: str, limit: int) -> str:
    """The text's first lines, in no more than `limit` bytes. It must have no fences."""
    if len(data := text.encode()) <= limit:
        return text
    kept = data[: limit - 100].rpartition(b"\n")[0].decode()
    unclosed = kept.rfind("\n<details>") > kept.rfind("\n</details>")
    return paragraphs(kept, "</details>" * unclosed, "The report has the rest.")


def _word(word: str, limit: int) -> str:
    match = _PUNCTUATED.fullmatch(word)
    assert match
    plain = _PLAIN.fullmatch(match[2]) and not _GITHUB_ISSUE.search(word)
    return word if plain else match[1] + code(match[2], limit) + match[3]


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
