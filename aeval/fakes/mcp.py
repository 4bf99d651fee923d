"""A faked MCP server: JSON-RPC, one message to a line."""

import json
import re
from io import BufferedRWPair
from typing import Any

from aeval.fakes.matching import FakeRequest, value_at
from aeval.fakes.switchboard import MOST_BYTES, Switchboard, refusal
from aeval.records.fakes import Fake

_NO_SUCH_METHOD = -32601
_INPUT = re.compile(r"\{\{ ?input\.([\w.-]{1,200}) ?\}\}")


def serve(board: Switchboard, fake: Fake, line: BufferedRWPair) -> None:
    """Each message gets a line, which is empty where the client is owed nothing."""
    while data := line.readline(MOST_BYTES):
        try:
            reply = json.dumps(_reply(board, fake, json.loads(data)))
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            reply = ""  # a notification has no `id`
        line.write(reply.encode() + b"\n")
        line.flush()


def _reply(board: Switchboard, fake: Fake, message: dict[str, Any]) -> dict[str, Any]:
    head, params = {"jsonrpc": "2.0", "id": message["id"]}, message.get("params") or {}
    result: dict[str, Any]
    match message["method"]:
        case "initialize":
            result = {
                "protocolVersion": params.get("protocolVersion", "2025-06-18"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": fake.name, "version": "1"},
            }
        case "ping":
            result = {}
        case "tools/list":
            tools = [
                {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters}
                for tool in fake.tools
            ]
            result = {"tools": tools}
        case "tools/call":
            result = _call(board, fake, str(params.get("name")), params.get("arguments") or {})
        case _:  # `server/discover` too, after which clients fall back on `initialize`
            return head | {"error": {"code": _NO_SUCH_METHOD, "message": "Method not found"}}
    return head | {"result": result}


def _call(board: Switchboard, fake: Fake, tool: str, arguments: Any) -> dict[str, Any]:
    def given(placeholder: re.Match[str]) -> str:
        value = value_at(arguments, placeholder[1])
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)

    body = json.dumps(arguments, ensure_ascii=False).encode(errors="replace").decode()
    entry = board.answer(fake, FakeRequest(tool=tool, body=body))
    text = _INPUT.sub(given, entry.body.decode(errors="replace")) if entry else refusal(fake)
    return {"content": [{"type": "text", "text": text}], "isError": not entry or bool(entry.status)}
