"""What the three provider APIs have in common."""

import re
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from aeval.records.messages import Message, Request, Tokens

Json = dict[str, Any]
Stop = Literal["done", "tools", "truncated", "refusal", "overflow"]


class Received(Struct, frozen=True):
    message: Message
    stop: Stop
    tokens: Tokens = Tokens()


class Api(Struct, frozen=True):
    path: str
    write: Callable[[Request, str, int | None], Json]
    """Takes the thinking level, and a cap on output tokens if a budget sets one."""
    read: Callable[[bytes], Received]
    """Raises ValueError for a body that isn't a whole reply."""
    headers: dict[str, str] = {}


MAX_OUTPUT = 20_000
"""Tokens in one reply, thinking included. Anthropic wants streaming from 21,334."""

_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|prompt is too long|too many (input )?tokens"
    r"|exceeds the maximum number of tokens|request_too_large",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt")


def read_rejection(status: int, body: str) -> Received | None:
    """Some HTTP errors are about the conversation and not the service, and so end it as a reply would."""
    if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(body)):
        return Received(Message("assistant"), "overflow")
    if status == 400 and _FILTERED.search(body):
        return Received(Message("assistant"), "refusal")
    return None


def openai_tokens(input: int, output: int, details: Json | None) -> Tokens:
    """Both of OpenAI's APIs give the same details of their input."""
    details = details or {}
    return Tokens(input, details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0, output)


def bare_name(model: str) -> str:
    return model.partition("/")[2]


def as_object(arguments: str) -> Json:
    """Servers parse the calls in a conversation's history, and reject the request if one is malformed."""
    try:
        return msgspec.json.decode(arguments, type=Json)
    except (ValueError, RecursionError):
        return {}


def as_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
