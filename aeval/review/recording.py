"""What a recording says, whichever program made it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from aeval.records.transcript import Step

T = TypeVar("T")

_CLAUDE_CODE_LOAD = re.compile(r"Base directory for this skill: (?P<folder>.+)\n(?P<text>(?s:.*))")
_CODEX_LOAD = re.compile(
    r"<skill>\s*<name>[^<]*</name>\s*<path>(?P<folder>[^<\n]+)[/\\][^/\\\n<]+</path>(?P<text>(?s:.*))"
)
_FROM_THE_HOST = re.compile(
    r"<(environment_context|user_instructions|system-reminder|local-command|task-notification)|# AGENTS\.md"
)


class Said(Struct):
    text: str
    by_user: bool = False


class Load(Struct):
    """The host gave the agent a skill's text."""

    folder: str
    text: str


Event = Said | Load | Step


class Recording(Struct):
    file: str
    host: str
    events: list[Event]
    """In order. The steps have no numbers yet."""


def from_the_user(text: str) -> Iterator[Event]:
    """The events in a user's message. A host also sends its own text in the user's name, which is dropped."""
    text = text.strip()
    if load := _CLAUDE_CODE_LOAD.match(text) or _CODEX_LOAD.match(text):
        yield Load(load["folder"].strip(), load["text"])
    elif text and not _FROM_THE_HOST.match(text):
        yield Said(text, by_user=True)


def text_in(content: Any) -> str:
    """The text of a message or a result, which is a string or a list of parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_in, content)))
    if isinstance(content, dict):
        return text_in(content.get("text"))
    return content if isinstance(content, str) else ""


def those_that_fit(items: Iterable[Any], kind: type[T]) -> Iterator[T]:
    for item in items:
        with suppress(ValueError):
            yield msgspec.convert(item, kind)


def as_object(text: str | bytes) -> dict[str, Any]:
    """A JSON object, or an empty one for anything else, such as a killed session's half-written line."""
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError):
        return {}
