"""The one agent loop. The executor, its delegates, the grader and the fix proposer all run on it."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aeval.errors import Unavailable
from aeval.records.messages import Ask, Message, Reply, Request, ToolCall, ToolSpec
from aeval.records.transcript import Ending, Usage

MAX_TRUNCATIONS = 2
"""How many replies in a row may hit the output limit before we give up on the turn."""
CUT_OFF = "Your reply was cut off at the output limit. Go on from there, in smaller pieces."


class ToolError(Exception):
    """Raised by a tool. The model gets the message as a failed result."""


class Tool(Struct, frozen=True):
    name: str
    description: str
    arguments: type
    """A Struct, which gives the schema and validates each call."""
    run: Callable[[Any], str]
    final: bool = False
    """A successful call ends the turn."""


class TurnEnd(Struct, frozen=True):
    ending: Ending
    answer: str = ""
    detail: str = ""
    """For any ending but `answered`: one clear message."""


class AgentLimits:
    """What one piece of work may spend. An agent and its delegates share one."""

    def __init__(self, steps: int = 50, seconds: float = math.inf, tokens: int = 5_000_000) -> None:
        self.steps = steps
        self.seconds = seconds
        self.tokens = tokens
        self.steps_taken = 0
        self.usage = Usage()
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def count(self, reply: Reply) -> None:
        self.usage += reply.usage
        self._deadline += reply.waited

    def spent(self) -> TurnEnd | None:
        """How the work ends, if there is no time or no token left for another model call."""
        if self.seconds_left <= 0:
            return self.out_of_time()
        if self.usage.input_tokens + self.usage.output_tokens >= self.tokens:
            return _unfinished("token_limit", f"{self.tokens:,} tokens")
        return None

    def take_step(self) -> TurnEnd | None:
        """Counts a step, or else says how the work ends."""
        if self.seconds_left <= 0:
            return self.out_of_time()
        if self.steps_taken >= self.steps:
            return _unfinished("step_limit", f"{self.steps} steps")
        self.steps_taken += 1
        return None

    def out_of_time(self) -> TurnEnd:
        return _unfinished("time_limit", f"{self.seconds:g} s")


def _unfinished(ending: Ending, limit: str) -> TurnEnd:
    return TurnEnd(ending, detail=f"The agent didn't finish within {limit}.")


def converse(turn: Callable[[str], TurnEnd], prompt: str, replies: Sequence[str]) -> TurnEnd:
    """A turn for the prompt, then one for each of the user's replies. The answer joins those of all."""
    answers = []
    for text in (prompt, *replies):
        try:
            outcome = turn(text)
        except Unavailable as error:
            outcome = TurnEnd("outage", detail=str(error))
        answers.append(outcome.answer)
        if outcome.ending != "answered":
            break
    return TurnEnd(outcome.ending, "\n\n".join(filter(None, answers)), outcome.detail)


def cut_short(reply: Reply, model: str) -> TurnEnd | None:
    """How the work ends, if the model can't or won't go on."""
    if reply.stop == "overflow":
        return TurnEnd(
            "overflow", detail=f"The conversation is too long for {model}, or for a proxy on the way."
        )
    if reply.stop == "refusal":
        return TurnEnd("refusal", reply.message.text, f"{model} or its provider's filter refused the task.")
    return None


class Agent:
    """A conversation in which a model uses tools until it answers or reaches a limit.

    `on_text` hears all that the model writes, before the calls of the same reply run. `on_refused` hears
    each call that never ran because it was malformed, with what the model was told.
    """

    def __init__(
        self,
        ask: Ask,
        model: str,
        system: str,
        tools: Sequence[Tool] = (),
        limits: AgentLimits | None = None,
        *,
        on_text: Callable[[str], object] = lambda text: None,
        on_refused: Callable[[ToolCall, str], object] = lambda call, problem: None,
    ) -> None:
        self.limits = limits or AgentLimits()
        self.messages: list[Message] = []
        self._ask = ask
        self._model = model
        self._system = system
        self._tools = {tool.name: tool for tool in tools}
        self._specs = tuple(
            ToolSpec(tool.name, tool.description, schema_of(tool.arguments)) for tool in tools
        )
        self._on_text = on_text
        self._on_refused = on_refused

    def run(self, prompt: str, replies: Sequence[str] = ()) -> TurnEnd:
        return converse(self.turn, prompt, replies)

    def turn(self, text: str) -> TurnEnd:
        """Sends one user message and works until the model ends its turn. An outage raises Unavailable."""
        self.messages.append(Message("user", text))
        answer = ""
        truncations = 0
        while (outcome := self.limits.spent()) is None:
            reply = self._ask(Request(self._model, self._system, tuple(self.messages), self._specs))
            self.limits.count(reply)
            message = reply.message
            if message.text:
                self._on_text(message.text)
            if ending := cut_short(reply, self._model):
                return replace(ending, answer=ending.answer or answer)
            if reply.stop == "truncated":
                truncations += 1
                answer += message.text
                if truncations > MAX_TRUNCATIONS:
                    return TurnEnd("token_limit", answer, f"{self._model} kept reaching its output limit.")
                # Half a call may still parse, and must never run.
                self.messages += [Message("assistant", message.text), Message("user", CUT_OFF)]
                continue
            self.messages.append(message)
            if not message.calls:
                return TurnEnd("answered", answer + message.text)
            answer, truncations = "", 0
            if outcome := self._run_calls(message.calls):
                break
        return outcome

    def _run_calls(self, calls: Sequence[ToolCall]) -> TurnEnd | None:
        """Parallel calls run in the order written, so that the transcript can be replayed."""
        finished = False
        for call in calls:
            if outcome := self.limits.take_step():
                return outcome
            try:
                tool, arguments = self._parse(call)
                self.messages.append(Message("tool", tool.run(arguments), call_id=call.id))
                finished |= tool.final
            except ToolError as error:
                self.messages.append(Message("tool", str(error), call_id=call.id, failed=True))
        return TurnEnd("answered") if finished else None

    def _parse(self, call: ToolCall) -> tuple[Tool, Any]:
        if tool := self._tools.get(call.name):
            try:
                arguments = call.arguments.strip() or "{}"
                return tool, msgspec.json.decode(arguments, type=tool.arguments, strict=False)
            except (ValueError, RecursionError) as error:
                problem = f"The arguments of {call.name} are invalid: {error}."
        else:
            problem = f"There is no tool named {call.name!r}. You have: {', '.join(self._tools) or 'none'}."
        self._on_refused(call, problem)
        raise ToolError(problem)


@functools.cache
def schema_of(arguments: type) -> dict[str, Any]:
    """A JSON Schema with nothing behind `$ref`, which some compatible servers don't follow."""
    (root,), definitions = msgspec.json.schema_components([arguments], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = inline(definitions[node["$ref"]]) if "$ref" in node else {}
        target.pop("title", None)
        return target | {key: inline(value) for key, value in node.items() if key != "$ref"}

    schema: dict[str, Any] = inline(root)
    return schema
