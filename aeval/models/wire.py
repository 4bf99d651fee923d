"""What the three provider APIs have in common."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec import Struct

from aeval.errors import Unavailable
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
    """Takes a stream or JSON. Raises ValueError if that isn't a whole reply, and Rejected for an error."""
    headers: dict[str, str] = {}


class Rejected(Unavailable):
    """The provider's own error, with the HTTP status that it had or stands for."""

    def __init__(self, status: int, body: str, wait: float | None = None, message: str = "") -> None:
        super().__init__(message or body)
        self.status, self.body, self.wait = status, body, wait


def most_output(thinking: str) -> int:
    """Tokens in one reply, thinking included, where an API or a budget needs a cap."""
    return 128_000 if thinking in ("xhigh", "max") else 64_000


_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|prompt is too long|too many (input )?tokens"
    r"|exceeds the maximum number of tokens|request_too_large",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content_filter|content_policy|invalid_prompt|moderation|flagged|guardrail", re.IGNORECASE
)
_STATUSES = {
    429: re.compile(r"rate.?limit|throttl|too.many.requests", re.IGNORECASE),
    529: re.compile(r"overloaded", re.IGNORECASE),
    401: re.compile(r"authentication_error|invalid_api_key"),
    400: re.compile(r"invalid_|validation|content_filter|content_policy", re.IGNORECASE),
}


def read_rejection(status: int, body: str) -> Received | None:
    """Some HTTP errors are about the conversation and not the service, and so end it as a reply would."""
    if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(body)):
        return Received(Message("assistant"), "overflow")
    if status in (400, 403) and _FILTERED.search(body):
        return Received(Message("assistant"), "refusal")
    return None


def error_inside(reply: Any) -> Rejected:
    """An error that came under status 200, as any does once a reply has begun."""
    error = reply.get("error") or reply if isinstance(reply, dict) else reply
    error = error if isinstance(error, dict) else {"message": str(error)}
    code, kind = str(error.get("code")), f"{error.get('code')} {error.get('type')}"
    named = next((status for status, names in _STATUSES.items() if names.search(kind)), 500)
    status = int(code) if re.fullmatch(r"[45]\d\d", code) else named
    return Rejected(status, as_text({"type": "error", "error": error}))


def read_events(data: bytes) -> list[Json] | None:
    """Those of a stream. None for plain JSON, which some servers send though asked to stream."""
    whole = data.lstrip().startswith(b"{")
    texts = [data] if whole else [text for text in _data_fields(data) if text not in (b"", b"[DONE]")]
    events = [msgspec.json.decode(text, type=Json) for text in texts]
    for event in events:
        if event.get("error") or event.get("type") == "error":
            raise error_inside(event)
    return None if whole else events


def _data_fields(stream: bytes) -> Iterator[bytes]:
    for is_data, lines in groupby(stream.splitlines(), lambda line: line.startswith(b"data:")):
        if is_data:
            yield b"\n".join(line[5:] for line in lines).strip()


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
