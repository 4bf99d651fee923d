"""A conversation with a model, in terms that no provider owns."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from aeval.records.transcript import Usage

CALLER = "caller"
"""The model that whoever called aeval plays."""


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed."""


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """For a tool's result: the call that it answers."""
    failed: bool = False
    reasoning: tuple[dict[str, Any], ...] = ()
    """The provider's own thinking blocks, which must go back to it unchanged."""


class Request(Struct, frozen=True):
    model: str
    """With its provider, as in `anthropic/NAME`."""
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()


class Tokens(Struct, frozen=True):
    input: int = 0
    """Includes `cached` and `written`."""
    cached: int = 0
    written: int = 0
    """Into the provider's cache."""
    output: int = 0


class Reply(Struct, frozen=True):
    message: Message
    stop: Literal["done", "tools", "truncated", "refusal", "overflow"]
    usage: Usage
    waited: float = 0
    """Seconds lost to retries, rate limits and the budget, which aren't the agent's time."""


Ask = Callable[[Request], Reply]
"""Calls a model. Raises `Unavailable` for an outage or a spent budget."""
