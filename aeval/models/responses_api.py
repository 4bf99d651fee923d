"""OpenAI's Responses API, used statelessly: nothing is stored there, and each request holds it all."""

import hashlib

import msgspec
from msgspec import Struct

from aeval.models.wire import Api, Json, Received, Stop, bare_name, error_inside, openai_tokens, read_events
from aeval.records.messages import Message, Request, ToolCall


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: Json | None = None


class _Reply(Struct):
    output: list[Json]
    status: str = ""
    incomplete_details: Json | None = None
    error: Json | None = None
    usage: _Usage | None = None


def write(request: Request, thinking: str, max_output: int | None) -> Json:
    body: Json = {
        "model": bare_name(request.model),
        "instructions": request.system,
        "input": [item for message in request.messages for item in _items(message)],
        "tools": [
            {"type": "function", "strict": False} | msgspec.structs.asdict(tool) for tool in request.tools
        ],
        "store": False,
        # Sends requests that start alike to the same cache.
        "prompt_cache_key": hashlib.sha256(request.system.encode()).hexdigest()[:32],
    }
    if max_output:
        body["max_output_tokens"] = max_output
    if thinking != "off":
        body["reasoning"] = {"effort": thinking}
    return body


def _items(message: Message) -> list[Json]:
    if message.reasoning and "type" in message.reasoning[0]:  # or it came through Chat Completions
        return list(message.reasoning)
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    text: list[Json] = [{"role": message.role, "content": message.text}] if message.text else []
    return text + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.calls
    ]


def read(body: bytes) -> Received:
    events = read_events(body)
    reply = msgspec.convert(msgspec.json.decode(body) if events is None else _joined(events), _Reply)
    if reply.error:
        raise error_inside(reply.error)
    if reply.status not in ("completed", "incomplete") and (reply.status or not reply.output):
        raise ValueError(f"the response is {reply.status or 'empty'}")
    parts = [part for item in reply.output if item["type"] == "message" for part in item["content"]]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    calls = tuple(
        ToolCall(item["call_id"], item["name"], item["arguments"])
        for item in reply.output
        if item["type"] == "function_call"
    )
    reason = (reply.incomplete_details or {}).get("reason")
    stop: Stop = "truncated" if reply.status == "incomplete" else "tools" if calls else "done"
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        stop = "refusal"
    # Encrypted reasoning must go back with the items that followed it, and a message with its phase.
    thought = any(item["type"] == "reasoning" or item.get("phase") for item in reply.output)
    usage = reply.usage or _Usage()
    return Received(
        Message("assistant", text, calls, reasoning=tuple(reply.output) if thought else ()),
        stop,
        openai_tokens(usage.input_tokens, usage.output_tokens, usage.input_tokens_details),
    )


def _joined(events: list[Json]) -> Json:
    """The last state of the response holds the usage. Some servers leave the items to earlier events."""
    response: Json = [event["response"] for event in events if "response" in event][-1]
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return response | {"output": response.get("output") or items}


API = Api("/responses", write, read)
