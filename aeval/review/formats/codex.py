"""Codex's rollout files."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from aeval.records.transcript import Step
from aeval.review.formats.tools import add_result, shell_text, step_of
from aeval.review.recording import Event, Said, as_object, from_the_user, text_in, those_that_fit


class Item(Struct):
    type: str
    command: str | list[str] = ""
    cwd: str = "."
    exit_code: int | None = None
    aggregated_output: str | None = None


class Payload(Struct):
    type: str
    role: str = ""
    content: Any = None
    name: str = ""
    call_id: str = ""
    arguments: str = ""
    input: str = ""
    output: Any = None
    item: Item | None = None


def read(rows: list[dict[str, Any]]) -> Iterator[Event]:
    payloads = list(those_that_fit((row.get("payload") for row in rows), Payload))
    # Newer versions report each command, which a call may hold only as JavaScript.
    reports_commands = any(map(_command_in, payloads))
    waiting: dict[str, Step] = {}
    for payload in payloads:
        if step := _command_in(payload):
            yield step
        elif payload.type == "message" and payload.role == "user":
            for part in payload.content if isinstance(payload.content, list) else [payload.content]:
                yield from from_the_user(text_in(part))
        elif payload.type == "message" and payload.role == "assistant":
            yield Said(text_in(payload.content))
        elif payload.type in ("function_call", "custom_tool_call"):
            step = step_of(payload.name, as_object(payload.arguments) or {"input": payload.input})
            if step and not (reports_commands and step.tool == "run_command"):
                waiting[payload.call_id] = step
                yield step
        elif payload.type.endswith("_call_output") and payload.call_id in waiting:
            add_result(waiting.pop(payload.call_id), text_in(payload.output))


def _command_in(payload: Payload) -> Step | None:
    item = payload.item
    if payload.type != "item_completed" or not item or item.type != "CommandExecution":
        return None
    return Step(
        number=0,
        tool="run_command",
        command=item.command if isinstance(item.command, str) else shell_text(item.command),
        cwd=item.cwd.removeprefix("file://"),
        exit_code=item.exit_code,
        output=item.aggregated_output or "",
    )
