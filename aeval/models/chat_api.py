"""OpenAI's Chat Completions API, read leniently because each compatible server bends it a little."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from aeval.models.wire import (
    Api,
    Json,
    Received,
    Stop,
    as_object,
    as_text,
    bare_name,
    error_inside,
    openai_tokens,
    read_events,
)
from aeval.records.messages import Message, Request, ToolCall

STOPS: dict[str | None, Stop] = {"length": "truncated", "model_length": "overflow"}
_FILTERED = re.compile(r"filter|safety|recitation|prohibited|block|guardrail|sensitive|refus", re.IGNORECASE)
_FAILED = re.compile(r"error|abort|malformed|insufficient", re.IGNORECASE)
"""In the `finish_reason` of a reply that the server broke off."""
THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
"""Where servers put thinking that they want back."""
_IN_PARTS = ("content", "refusal", "reasoning_content", "reasoning", "arguments", "text", "summary")


class _Choice(Struct):
    message: Json
    finish_reason: str | None = None
    error: Any = None


class _Usage(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: Json | None = None


class _Reply(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


def write(request: Request, thinking: str, max_output: int | None) -> Json:
    """Sends no output cap unless a budget needs one: servers reject a cap that their context can't hold."""
    name = bare_name(request.model)
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: Json = {"model": name, "messages": [*system, *map(_message, request.messages)]}
    if request.tools:
        tools = map(msgspec.structs.asdict, request.tools)
        body["tools"] = [{"type": "function", "function": tool} for tool in tools]
    if thinking != "off":
        body["reasoning_effort"] = thinking
    if max_output:
        body["max_completion_tokens" if re.search(r"(^|/)(gpt-\d|o\d)", name) else "max_tokens"] = max_output
    return body


def _message(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text or "(no output)"}
    ours = message.reasoning and "type" not in message.reasoning[0]  # or it came through Responses
    thinking, *signatures = message.reasoning if ours else [{}] * (1 + len(message.calls))
    written: Json = {"role": message.role, "content": message.text} | thinking
    if message.calls:
        written["content"] = message.text or None
        written["tool_calls"] = [
            {"id": call.id, "type": "function", "function": _function(call)} | signature
            for call, signature in zip(message.calls, signatures, strict=True)
        ]
    return written


def _function(call: ToolCall) -> Json:
    return {"name": call.name, "arguments": call.arguments if as_object(call.arguments) else "{}"}


def read(body: bytes) -> Received:
    events = read_events(body)
    reply = msgspec.convert(msgspec.json.decode(body) if events is None else _joined(events), _Reply)
    choice = reply.choices[0]
    if choice.error or _FAILED.search(choice.finish_reason or ""):
        raise error_inside(choice.error or f"The reply ended with finish_reason {choice.finish_reason}")
    listed = choice.message.get("tool_calls") or []
    calls = tuple(
        ToolCall(
            call.get("id") or f"call_{index}",
            call["function"].get("name") or "unnamed",
            as_text(call["function"].get("arguments") or "{}"),
        )
        for index, call in enumerate(listed)
    )
    text = _text(choice.message.get("content") or choice.message.get("refusal") or "")
    # The message's thinking comes first, then each call's, where Gemini keeps its signatures.
    thinking = tuple(
        {field: part[field] for field in THINKING_FIELDS if part.get(field)}
        for part in (choice.message, *listed)
    )
    stop = STOPS.get(choice.finish_reason, "tools" if calls else "done")
    if choice.message.get("refusal") or _FILTERED.search(choice.finish_reason or ""):
        stop = "refusal"
    if stop == "done" and not text and choice.finish_reason not in ("stop", "end_turn", "eos"):
        raise ValueError(f"it is empty, with finish_reason {choice.finish_reason}")
    usage = reply.usage or _Usage()
    return Received(
        Message("assistant", text, calls, reasoning=thinking if any(thinking) else ()),
        stop,
        openai_tokens(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details),
    )


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _joined(chunks: list[Json]) -> Json:
    choices = [choice for chunk in chunks for choice in chunk.get("choices") or ()]
    ends = [choice for choice in choices if choice.get("finish_reason") or choice.get("error")]
    if not ends:
        raise ValueError("the stream was cut")
    deltas = [choice.get("delta") or {} for choice in choices]
    message = _merged([delta | {"content": _text(delta.get("content") or "")} for delta in deltas])
    for field in ("tool_calls", "reasoning_details"):
        message[field] = _by_index([piece for delta in deltas for piece in delta.get(field) or ()])
    usages = [chunk["usage"] for chunk in chunks if chunk.get("usage")]
    return {"choices": [ends[-1] | {"message": message}], "usage": usages[-1] if usages else None}


def _by_index(pieces: list[Json]) -> list[Json]:
    """Gemini gives all its calls one index, or none, so a new id or type starts another item too."""
    items: list[list[Json]] = []
    latest: dict[int | None, list[Json]] = {}
    for piece in pieces:
        item = latest.get(index := piece.get("index"))
        if not item or any(
            piece.get(key) and item[0].get(key) not in (None, piece[key]) for key in ("id", "type")
        ):
            items.append(item := [])
            latest[index] = item
        item.append(piece)
    return [_merged(item) for item in items]


def _merged(pieces: list[Json]) -> Json:
    """Texts come in parts. Names and ids come whole, and some servers repeat them."""
    merged: Json = {}
    for key in dict.fromkeys(key for piece in pieces for key in piece):
        if not (values := [piece[key] for piece in pieces if piece.get(key) not in (None, "")]):
            continue
        if key in _IN_PARTS:
            merged[key] = "".join(map(as_text, values))
        else:
            merged[key] = _merged(values) if isinstance(values[0], dict) else values[0]
    return merged


API = Api("/chat/completions", write, read)
