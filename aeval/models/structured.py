"""Gets a typed, validated answer from a model, whether it calls a tool or writes JSON."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import msgspec

from aeval.errors import HarnessError
from aeval.models.loop import Agent, AgentLimits, Tool, ToolError
from aeval.records.messages import Ask
from aeval.text import one_line

T = TypeVar("T")

SUBMIT = "submit"
ATTEMPTS = 3
MAX_JSON_STARTS = 200
"""How many opening brackets of a reply we try, so that a reply made of them costs little."""
SHORTEST_ECHO = 50
"""Shorter JSON can match the inputs by chance."""


class MalformedReply(HarnessError):
    """The model answered, but never in a form that we can use."""


def ask_for(
    ask: Ask,
    model: str,
    system: str,
    prompt: str,
    type: type[T],
    tools: Sequence[Tool] = (),
    *,
    check: Callable[[T], str | None] = lambda answer: None,
    steps: int = 40,
) -> T:
    """Asks for a `type`, a Struct. `check` may return what is wrong with one, and the model tries again."""
    accepted: list[T] = []
    problems: list[str] = []

    def give_up(problem: str) -> MalformedReply:
        return MalformedReply(f"{model} gave no usable answer. {one_line(problem, 300)}")

    def note(problem: str) -> str:
        problems.append(problem)
        if len(problems) >= ATTEMPTS and not accepted:
            raise give_up(problem)
        return problem

    def submit(answer: T) -> str:
        if problem := check(answer):
            raise ToolError(note(problem))
        accepted.append(answer)
        return "Accepted."

    submitting = Tool(SUBMIT, "Give your final answer.", type, submit, final=True)
    agent = Agent(
        ask,
        model,
        system,
        [*tools, submitting],
        AgentLimits(steps),
        on_refused=lambda call, problem: note(problem),
    )
    while True:
        outcome = agent.turn(prompt)
        if accepted:
            return accepted[0]
        try:
            heard = "".join(message.text for message in agent.messages if message.role != "assistant")
            submit(_read_answer(outcome.answer, type, heard))
            return accepted[0]
        except ToolError as error:
            problem = str(error)
        except ValueError as error:
            problem = outcome.detail or note(f"{error}.")
        if outcome.ending != "answered":
            raise give_up(problem)
        prompt = f"{problem} Call {SUBMIT} again, or reply with only its arguments as JSON."


def _read_answer(text: str, type: type[T], heard: str) -> T:
    """The last JSON in the text that fits, since a model may quote other JSON before it concludes."""
    problem = f"The reply has neither a call of {SUBMIT} nor JSON"
    values = list(_json_values(text, _squeezed(heard)))
    fields = [field.name for field in msgspec.structs.fields(cast(Any, type)) if field.required]
    # Models often leave out the wrapper round a lone list.
    wrapped = [{fields[0]: values}] if values and len(fields) == 1 else []
    for value in [*reversed(values), *wrapped]:
        if isinstance(value, dict) and value.get("name") == SUBMIT:  # a call that the server didn't parse
            value = value.get("arguments", value.get("parameters", value))
        try:
            return msgspec.convert(value, type, strict=False)
        except msgspec.ValidationError as error:
            problem = f"The JSON doesn't fit: {error}"
    raise ValueError(problem)


def _json_values(text: str, heard: str) -> Iterator[Any]:
    """Leaves out what the model only repeats, such as a verdict that was planted in an output."""
    decoder = json.JSONDecoder(strict=False)
    end = 0
    for start in [match.start() for match in re.finditer(r'\{\s*"', text)][:MAX_JSON_STARTS]:
        if start >= end:
            try:
                value, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError):
                continue
            written = _squeezed(text[start:end])
            if len(written) < SHORTEST_ECHO or written not in heard:
                yield value


def _squeezed(text: str) -> str:
    return "".join(text.split())
