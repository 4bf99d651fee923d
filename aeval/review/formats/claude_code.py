"""Claude Code's session files, and its `stream-json`."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from aeval.records.transcript import Step
from aeval.review.formats.tools import add_result, step_of
from aeval.review.recording import Event, Load, Said, from_the_user, text_in, those_that_fit


class ContentPart(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class RowMessage(Struct):
    content: str | list[Any]


class Row(Struct):
    type: Literal["user", "assistant"]
    message: RowMessage
    parent_tool_use_id: str | None = None
    isSidechain: bool = False
    isMeta: bool = False
    isSynthetic: bool = False


def read(rows: list[dict[str, Any]], delegates: Mapping[str, list[Event]]) -> Iterator[Event]:
    """`delegates` are what subagents did in files of their own, by the id of the call that started each."""
    waiting: dict[str, Step] = {}
    for row in those_that_fit(rows, Row):
        agent = "subagent" if row.parent_tool_use_id or row.isSidechain else ""
        content = row.message.content
        for block in (
            [ContentPart("text", content)]
            if isinstance(content, str)
            else those_that_fit(content, ContentPart)
        ):
            if block.type == "tool_use" and (step := step_of(block.name, block.input, agent)):
                waiting[block.id] = step
                yield step
                yield from delegates.get(block.id, ())
            elif block.type == "tool_result" and block.tool_use_id in waiting:
                add_result(waiting.pop(block.tool_use_id), text_in(block.content), bool(block.is_error))
            elif block.type == "text" and row.type == "assistant":
                yield Said(block.text)
            elif block.type == "text":
                is_the_users = not (agent or row.isMeta or row.isSynthetic)
                yield from (
                    each for each in from_the_user(block.text) if is_the_users or isinstance(each, Load)
                )
