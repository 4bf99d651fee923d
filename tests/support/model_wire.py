"""The three wire formats of `model_server`: reading a request into a Chat, and writing a reply."""

import base64
import json
import re
import struct
import zlib
from dataclasses import dataclass, field


@dataclass
class Call:
    tool: str | None
    arguments: dict | str
    """A string is sent as it is, so it can be malformed."""
    custom: bool = False
    """A Responses `custom_tool_call`."""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    stop: str | None = None
    """"truncated" or "refusal"."""
    thinking: str = ""


@dataclass
class Chat:
    """A request, whichever API it came through."""

    body: dict
    system: str = ""
    tools: dict = field(default_factory=dict)
    """Parameter schemas by tool name."""
    user: list = field(default_factory=list)
    """The user's texts."""
    results: list = field(default_factory=list)
    """The tool results so far, as text."""
    turn: int = 0
    """How many replies the model has given."""
    blocks: list = field(default_factory=list, repr=False)
    """The cacheable pieces in order, each with whether the prefix that ends there gets cached."""
    api: str = ""
    path: str = ""
    headers: dict = field(default_factory=dict)
    input_tokens: int = 0
    cached_tokens: int = 0
    marked_tokens: int = 0
    output_tokens: int = 0

    @property
    def model(self):
        return self.body.get("model", "")

    @property
    def prompt(self):
        return "\n".join(self.user)

    @property
    def last(self):
        """The latest tool result."""
        return self.results[-1] if self.results else ""

    @property
    def fields(self):
        """The fields of the structured answer that is asked for."""
        return list(self.tools.get("submit", {}).get("properties", ()))

    @property
    def role(self):
        return "grader" if "verdicts" in self.fields else "question" if "submit" in self.tools else "agent"

    @property
    def assertions(self):
        """For the grader: statements by id."""
        listed = self.user[0].rpartition("<assertions>")[2].partition("</assertions>")[0]
        return {item["id"]: item["statement"] for item in map(json.loads, listed.strip().splitlines())}

    @property
    def evidence(self):
        """For the grader: its prompt without the assertions."""
        return self.user[0].rpartition("<assertions>")[0] or self.user[0]

    @property
    def quotation(self):
        """Text that exists in the grader's inputs: the last line of the answer, or else the task's first."""
        if found := re.search(r"^(.*\S.*)\s*</answer\b", self.user[0], re.M):
            return found[1][-80:]
        found = re.search(r"<task\b.*\s*(.*)", self.user[0])
        return found[1][:80] if found else self.user[0][:80]


def error_body(status, message):
    kind = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
    return json.dumps({"type": "error", "error": {"type": kind.get(status, "api_error"), "message": message}})


def _text(content):
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""


def _event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"


def aws_frame(event):
    """A server-sent event in Bedrock's binary form."""
    payload = json.dumps({"bytes": base64.b64encode(event.partition("data: ")[2].encode()).decode()}).encode()
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)
        for name, value in [(b":event-type", b"chunk"), (b":message-type", b"event")]
    )
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _name(chat, prefix, index=0):
    """An id that is the same whenever this point of this conversation is reached."""
    return f"{prefix}_{zlib.crc32(chat.prompt.encode()):08x}_{chat.turn}_{index}"


class Messages:
    name, routes = "messages", ("/messages", ":streamRawPredict", "/invoke-with-response-stream")

    def read(self, body):
        tools = body.get("tools", [])
        chat = Chat(
            body, _text(body.get("system")), {tool["name"]: tool.get("input_schema", {}) for tool in tools}
        )
        blocks = [*tools, *self._blocks(body.get("system", []))]
        for message in body["messages"]:
            chat.turn += message["role"] == "assistant"
            for block in self._blocks(message["content"]):
                blocks.append(block)
                if block["type"] == "tool_result":
                    chat.results.append(_text(block.get("content")))
                elif block["type"] == "text" and message["role"] == "user":
                    chat.user.append(block["text"])
        for block in blocks:
            marked = "cache_control" in block or (block is blocks[-1] and "cache_control" in body)
            chat.blocks.append(({key: block[key] for key in block if key != "cache_control"}, marked))
        return chat

    def _blocks(self, content):
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    def reply(self, chat, say):
        content = (
            [{"type": "thinking", "thinking": say.thinking, "signature": "signed"}] if say.thinking else []
        )
        content += [{"type": "text", "text": say.text}] if say.text else []
        for index, call in enumerate(say.calls):
            arguments = {"malformed": call.arguments} if isinstance(call.arguments, str) else call.arguments
            id = _name(chat, "toolu", index)
            content.append({"type": "tool_use", "id": id, "name": call.tool, "input": arguments})
        stop = {"truncated": "max_tokens", None: "tool_use" if say.calls else "end_turn"}.get(
            say.stop, say.stop
        )
        written = max(chat.marked_tokens - chat.cached_tokens, 0)
        usage = {
            "input_tokens": chat.input_tokens - chat.cached_tokens - written,
            "cache_read_input_tokens": chat.cached_tokens,
            "cache_creation_input_tokens": written,
            "output_tokens": chat.output_tokens,
        }
        head = {"id": _name(chat, "msg"), "type": "message", "role": "assistant", "model": chat.model}
        return head | {"content": content, "stop_reason": stop, "stop_sequence": None, "usage": usage}

    def events(self, reply):
        opening = {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
        yield _event("message_start", message=reply | opening)
        for index, block in enumerate(reply["content"]):
            if block["type"] == "tool_use":
                empty = {"input": {}}
                parts = _halves(json.dumps(block["input"]))
                deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
            else:
                empty = {key: "" for key in block if key != "type"}
                parts = {key: [block[key]] if key == "signature" else _halves(block[key]) for key in empty}
                deltas = [{"type": f"{key}_delta", key: part} for key in parts for part in parts[key]]
            yield _event("content_block_start", index=index, content_block=block | empty)
            for delta in deltas:
                yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        delta = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield _event("message_delta", delta=delta, usage=reply["usage"])
        yield _event("message_stop")


class ChatCompletions:
    name, routes = "chat", "/chat/completions"

    def read(self, body):
        tools = [tool["function"] for tool in body.get("tools", [])]
        chat = Chat(body, tools={tool["name"]: tool.get("parameters", {}) for tool in tools})
        for message in body["messages"]:
            role, text = message["role"], _text(message.get("content"))
            if role == "assistant":
                chat.turn += 1
            elif role in ("system", "developer"):
                chat.system += text
            else:
                (chat.results if role == "tool" else chat.user).append(text)
        chat.blocks = [(block, True) for block in (tools, *body["messages"])]
        return chat

    def reply(self, chat, say):
        message = {"role": "assistant", "content": say.text or None}
        if say.stop == "refusal":
            message |= {"content": None, "refusal": say.text or "No."}
        if say.thinking:
            message["reasoning_content"] = say.thinking
        for index, call in enumerate(say.calls):
            function = {"name": call.tool, "arguments": call.json}
            entry = {"id": _name(chat, "call", index), "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(entry)
        finish = "length" if say.stop == "truncated" else "tool_calls" if say.calls else "stop"
        usage = {
            "prompt_tokens": chat.input_tokens,
            "completion_tokens": chat.output_tokens,
            "total_tokens": chat.input_tokens + chat.output_tokens,
            "prompt_tokens_details": {"cached_tokens": chat.cached_tokens},
        }
        head = {"id": _name(chat, "chatcmpl"), "object": "chat.completion", "created": 1, "model": chat.model}
        return head | {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}

    def events(self, reply):
        (choice,) = reply["choices"]
        message = dict(choice["message"])
        calls, texts = message.pop("tool_calls", []), _halves(message["content"] or "")
        deltas = [message | {"content": texts[0] or None}, {"content": texts[1] or None}]
        for index, call in enumerate(calls):
            start, rest = _halves(call["function"]["arguments"])
            first = call | {"function": call["function"] | {"arguments": start}}
            deltas += [
                {"tool_calls": [{"index": index} | part]}
                for part in (first, {"function": {"arguments": rest}})
            ]
        for choices, usage in [
            *(([{"index": 0, "delta": delta, "finish_reason": None}], None) for delta in deltas),
            ([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}], None),
            ([], reply["usage"]),
        ]:
            chunk = reply | {"object": "chat.completion.chunk", "choices": choices, "usage": usage}
            yield f"data: {json.dumps(chunk)}\n\n"
        yield "data: [DONE]\n\n"


class Responses:
    name, routes = "responses", "/responses"

    def read(self, body):
        items = body["input"]
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        listed = [*body.get("tools", []), *(tool for item in items for tool in item.get("tools", []))]
        tools = [inner for tool in listed for inner in tool.get("tools", [tool])]
        schemas = {tool.get("name", tool["type"]): tool.get("parameters", {}) for tool in tools}
        chat = Chat(body, body.get("instructions") or "", schemas)
        chat.blocks = [(block, True) for block in (tools, chat.system, *items)]
        speaking = False
        for item in items:
            kind, role = item.get("type", "message"), item.get("role")
            from_model = role == "assistant" or kind == "reasoning" or kind.endswith("_call")
            chat.turn += from_model and not speaking
            speaking = from_model
            if kind.endswith("_call_output"):
                chat.results.append(_text(item["output"]))
            elif role == "user" or kind == "agent_message":
                chat.user.append(_text(item.get("content")))
            elif role in ("system", "developer"):
                chat.system += _text(item.get("content"))
        return chat

    def reply(self, chat, say):
        output = []
        if say.thinking:
            id = _name(chat, "rs")
            output.append({"type": "reasoning", "id": id, "summary": [], "encrypted_content": say.thinking})
        if say.text or say.stop == "refusal":
            part = {"type": "output_text", "text": say.text, "annotations": []}
            content = [{"type": "refusal", "refusal": say.text} if say.stop == "refusal" else part]
            head = {"type": "message", "id": _name(chat, "msg"), "role": "assistant", "status": "completed"}
            output.append(head | {"content": content})
        for index, call in enumerate(say.calls):
            kind, key = ("custom_tool_call", "input") if call.custom else ("function_call", "arguments")
            ids = {"id": _name(chat, "fc", index), "call_id": _name(chat, "call", index)}
            namespace, _, name = call.tool.rpartition(".")
            output.append({"type": kind, "name": name, key: call.json, "status": "completed"} | ids)
            if namespace:
                output[-1]["namespace"] = namespace
        usage = {
            "input_tokens": chat.input_tokens,
            "input_tokens_details": {"cached_tokens": chat.cached_tokens},
            "output_tokens": chat.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": chat.input_tokens + chat.output_tokens,
        }
        head = {"id": _name(chat, "resp"), "object": "response", "created_at": 1, "model": chat.model}
        if say.stop == "truncated":
            head |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return {"status": "completed", "output": output, "usage": usage} | head

    def events(self, reply):
        yield _event(
            "response.created", response=reply | {"status": "in_progress", "output": [], "usage": None}
        )
        for index, item in enumerate(reply["output"]):
            yield _event("response.output_item.added", output_index=index, item=item)
            yield _event("response.output_item.done", output_index=index, item=item)
        yield _event(f"response.{reply['status']}", response=reply)


APIS = [Messages(), ChatCompletions(), Responses()]
