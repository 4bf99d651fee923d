"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from aeval.review.formats.tools import add_result, step_of
from aeval.review.recording import Event, Load, Said, from_the_user, text_in, those_that_fit


class ToolUse(Struct):
    tool_call_id: str
    function_name: str
    arguments: dict[str, Any] = {}


class ToolResult(Struct):
    source_call_id: str | None = None
    content: Any = None


class ToolResults(Struct):
    results: list[ToolResult] = []


class Turn(Struct):
    source: str
    message: Any = None
    tool_calls: list[ToolUse] | None = None
    observation: ToolResults | None = None
    is_copied_context: bool | None = None


class Trajectory(Struct):
    steps: list[Any]
    subagent_trajectories: list[Any] | None = None


def read(documents: list[Any], agent: str = "") -> Iterator[Event]:
    for trajectory in those_that_fit(documents, Trajectory):
        for turn in (each for each in those_that_fit(trajectory.steps, Turn) if not each.is_copied_context):
            if turn.source == "agent":
                yield Said(text_in(turn.message))
                yield from _steps(turn, agent)
            else:
                is_the_users = turn.source == "user" and not agent
                said = from_the_user(text_in(turn.message))
                yield from (each for each in said if is_the_users or isinstance(each, Load))
        yield from read(trajectory.subagent_trajectories or [], "subagent")


def _steps(turn: Turn, agent: str) -> Iterator[Event]:
    calls, answers = turn.tool_calls or [], turn.observation.results if turn.observation else []
    for call in calls:
        # A terminal's screen answers all of a turn's calls at once, and names none.
        ids = (call.tool_call_id, None) if call is calls[-1] else (call.tool_call_id,)
        if step := step_of(call.function_name, call.arguments, agent):
            add_result(step, text_in([each.content for each in answers if each.source_call_id in ids]))
            yield step
        elif isinstance(name := call.arguments.get("skill"), str):  # its text may not have been recorded
            yield Load(name.rpartition(":")[2], "")
