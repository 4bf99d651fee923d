"""The values of a YAML or JSON document, which know their file and line for the sake of messages.

A scalar stays text until its reader asks for something else, so `replies: [yes]` and `text: 3.10`
mean what their author wrote.
"""

import re
from collections.abc import Collection, Iterable
from typing import Any

from aeval.config.quoting import quoted
from aeval.errors import UsageError
from aeval.text import one_line

_NUMBER = re.compile(r"[-+]?(?:\d{1,100}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class DocumentError(UsageError):
    def __init__(self, file: str, line: int, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"


class Node:
    __slots__ = ("bare", "file", "key", "key_line", "line", "value")

    def __init__(self, value: "str | list[Node] | dict[str, Node]", file: str, line: int, bare: bool = False):
        self.value, self.file, self.line = value, file, line
        self.bare = bare
        """A scalar without quotes, which may be a number, a flag or null."""
        self.key, self.key_line = "", line
        """What it stands under, for messages."""

    def error(self, cause: str) -> DocumentError:
        return DocumentError(self.file, self.key_line, cause)

    def must_be(self, what: str) -> DocumentError:
        subject = f"`{one_line(self.key, 60)}`" if self.key else "this"
        found = "a list" if isinstance(self.value, list) else "keys and values"
        if isinstance(self.value, str):
            found = "empty" if self.null else quoted(self.value)
        # It looks like a space, and YAML takes `key:<that>value` for one word.
        remedy = " Replace the non-breaking space after the colon." if ":\xa0" in self.value else ""
        return self.error(f"{subject} must be {what}, not {found}.{remedy}")

    @property
    def null(self) -> bool:
        return self.bare and self.value in ("", "~", "null", "Null", "NULL")

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.must_be("text (in quotes, if it has a colon or starts with a bracket)")
        if "\0" in self.value:
            raise self.error("this text has a NUL character. Remove it.")
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, str) or self.value.lower() not in _FLAGS:
            raise self.must_be("true or false")
        return _FLAGS[self.value.lower()]

    def count(self, most: int) -> int:
        digits = isinstance(self.value, str) and re.fullmatch(r"[0-9]{1,9}", self.value)
        if not digits or not 1 <= int(digits[0]) <= most:
            raise self.must_be(f"a whole number from 1 to {most:,}")
        return int(digits[0])

    def items(self) -> list["Node"]:
        """A lone value counts as a list of one."""
        if isinstance(self.value, list):
            return [item for item in self.value if not item.null]
        return [] if self.null else [self]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def mapping(self) -> dict[str, "Node"]:
        if self.null:
            return {}
        if not isinstance(self.value, dict):
            raise self.must_be("keys and values")
        return self.value

    def data(self) -> Any:
        """As plain Python values, typed as JSON would type them."""
        if isinstance(self.value, list):
            return [item.data() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.data() for key, item in self.value.items()}
        if self.null:
            return None
        if self.bare and self.value.lower() in ("true", "false"):
            return self.flag()
        if self.bare and _NUMBER.fullmatch(self.value):
            return int(self.value) if self.value.lstrip("+-").isdigit() else float(self.value)
        return self.value


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or else the first few."""
    import difflib

    listed = list(dict.fromkeys(choices))
    if close := difflib.get_close_matches(word[:200], listed, n=1):
        return f"Did you mean `{close[0]}`?"
    more = ", …" if len(listed) > 25 else "."
    return f"Choose from: {', '.join(listed[:25])}{more}" if listed else "There are none."


def plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def unknown_key(node: Node, valid: Collection[str]) -> DocumentError:
    return node.error(f"unknown key `{one_line(node.key, 60)}`. {nearest(plain_key(node.key), valid)}")
