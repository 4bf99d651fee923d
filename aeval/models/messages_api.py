"""Anthropic's Messages API."""

import re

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
    most_output,
    read_events,
)
from aeval.records.messages import Message, Request, Tokens, ToolCall

CACHED = {"cache_control": {"type": "ephemeral"}}
STOPS: dict[str | None, Stop] = {
    "max_tokens": "truncated",
    "refusal": "refusal",
    "model_context_window_exceeded": "overflow",
}
THINKING_TOKENS = {"minimal": 1024, "low": 2048, "medium": 6000, "high": 16_000}
MOST_THINKING_TOKENS = 32_000
_BEFORE_ADAPTIVE_THINKING = re.compile(r"claude-(3|[a-z]+-4(-[015]\b|[-@]\d{8}|$))")


class _Usage(Struct):
    input_tokens: int = 0
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int = 0


class _Reply(Struct):
    content: list[Json]
    stop_reason: str | None = None
    usage: _Usage = msgspec.field(default_factory=_Usage)


def write(request: Request, thinking: str, max_output: int | None) -> Json:
    """One cache mark ends what all cases share, and one lets the next turn start from this one."""
    turns: list[Json] = []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _blocks(message)
        if turns and turns[-1]["role"] == role:  # the results of parallel calls must share one message
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if turns:
        turns[-1]["content"][-1] = turns[-1]["content"][-1] | CACHED
    name = bare_name(request.model)
    body: Json = {"model": name, "max_tokens": max_output or most_output(thinking), "messages": turns}
    if request.system:
        body["system"] = [{"type": "text", "text": request.system} | CACHED]
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    return body | _thinking(name, thinking, body["max_tokens"])


def _blocks(message: Message) -> list[Json]:
    if message.reasoning:
        return list(message.reasoning)
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.call_id, "is_error": message.failed}
        return [result | {"content": message.text or "(no output)"}]
    text: list[Json] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return text + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": as_object(call.arguments)}
        for call in message.calls
    ]


def _thinking(name: str, level: str, max_tokens: int) -> Json:
    if level == "off":
        return {}
    if _BEFORE_ADAPTIVE_THINKING.search(name):
        tokens = min(THINKING_TOKENS.get(level, MOST_THINKING_TOKENS), max_tokens - 1)
        return {"thinking": {"type": "enabled", "budget_tokens": tokens}}
    effort = "low" if level == "minimal" else level
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}


def read(body: bytes) -> Received:
    events = read_events(body)
    reply = msgspec.convert(msgspec.json.decode(body) if events is None else _joined(events), _Reply)
    text = "".join(block["text"] for block in reply.content if block["type"] == "text")
    calls = tuple(
        ToolCall(block["id"], block["name"], as_text(block["input"]))
        for block in reply.content
        if block["type"] == "tool_use"
    )
    if not (text or calls or reply.stop_reason):
        raise ValueError("it is empty, with no stop_reason")
    # Thinking is signed in its place among the other blocks, so all of them go back as they came.
    thought = any(block["type"].endswith("thinking") for block in reply.content)
    blocks = tuple(block for block in reply.content if thought and block.get("text", "-").strip())
    cached = reply.usage.cache_read_input_tokens or 0
    written = reply.usage.cache_creation_input_tokens or 0
    return Received(
        Message("assistant", text, calls, reasoning=blocks),
        STOPS.get(reply.stop_reason, "tools" if calls else "done"),
        Tokens(reply.usage.input_tokens + cached + written, cached, written, reply.usage.output_tokens),
    )


def _joined(events: list[Json]) -> Json:
    if not any(event["type"] == "message_stop" for event in events):
        raise ValueError("the stream was cut")
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    usage: Json = {}
    stop = None
    for event in events:
        delta = event.get("delta", {})
        if event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta":
            for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                pieces.setdefault((event["index"], field), []).append(delta[field])
        stop = delta.get("stop_reason") or stop
        counts = event.get("message", event).get("usage") or {}
        usage |= {name: count for name, count in counts.items() if count is not None}
    for (index, field), texts in pieces.items():
        if field != "partial_json":
            blocks[index][field] = (blocks[index].get(field) or "") + "".join(texts)
        elif text := "".join(texts):
            blocks[index]["input"] = as_object(text)
    return {"content": list(blocks.values()), "stop_reason": stop, "usage": usage}


API = Api("/v1/messages", write, read)
