"""The sandbox's end of the relay. Any command can reach it, so it passes on nothing but a conversation."""

import http.client
import re
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase
from typing import Any

import msgspec

from aeval.errors import AevalError
from aeval.models.wire import Json

MAX_REQUEST = 64 << 20
# These say how to read the body, or which cache holds its start. None picks an account or holds a key.
_HEADERS = re.compile(
    r"anthropic-(beta|version)|openai-beta|x-(codex|openai-internal|claude-code)-.+|x-openai-subagent"
    r"|originator|(session|thread)[-_]id"
)
# Others run at the provider, and could search the web from a sandbox whose network is closed.
_CLIENT_TOOLS = ("custom", "function", "namespace", "local_shell", "tool_search")


class RelayError(Exception):
    """The CLI gets this as an HTTP error: the provider's own `body`, or else our message."""

    def __init__(self, message: str, status: int = 400, body: bytes = b"") -> None:
        self.status, self.body = status, body or _error(message)


def serve(
    route: str,
    send: Callable[[Json, dict[str, str]], bytes],
    mask: Callable[[str], str],
    incoming: BufferedIOBase,
    outgoing: BufferedIOBase,
) -> None:
    """Answers one HTTP request."""
    with suppress(OSError, ValueError, RecursionError, AevalError, http.client.HTTPException):
        method, path, _ = incoming.readline(8192).decode().split()
        headers = http.client.parse_headers(incoming)
        data = incoming.read(min(abs(int(headers.get("content-length", 0))), MAX_REQUEST))
        status, kind, answer = 404, "application/json", _error("Only the model is served here.")
        if method == "POST" and path.partition("?")[0] == route:
            try:
                body = _safe(msgspec.json.decode(data, type=Json), mask)
                named = ((name.lower(), mask(value)) for name, value in headers.items())
                answer = send(body, {name: value for name, value in named if _is_passed_on(name, value)})
                status, kind = 200, "text/event-stream" if body.get("stream") else kind
            except RelayError as error:
                status, answer = error.status, error.body
        head = f"HTTP/1.1 {status} Relayed\r\ncontent-type: {kind}\r\ncontent-length: {len(answer)}\r\n"
        outgoing.write(f"{head}connection: close\r\n\r\n".encode() + answer)


def _is_passed_on(header: str, value: str) -> bool:
    return bool(_HEADERS.fullmatch(header)) and value.isascii() and value.isprintable()


def _error(message: str) -> bytes:
    return msgspec.json.encode(
        {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    )


def _safe(body: Json, mask: Callable[[str], str]) -> Json:
    def clean(node: Any) -> Any:
        if isinstance(node, list):
            return [clean(item) for item in node if not _runs_at_provider(item)]
        if isinstance(node, dict):
            return {key: clean(value) for key, value in node.items()}
        return mask(node) if isinstance(node, str) else node

    items = body["input"] if isinstance(body.get("input"), list) else []
    for holder in (body, *items):  # Codex lists its tools in an item of the input
        if isinstance(holder, dict) and isinstance(holder.get("tools"), list):
            holder["tools"] = list(filter(_runs_at_client, holder["tools"]))
    return {key: clean(value) for key, value in body.items() if key not in ("mcp_servers", "container")}


def _runs_at_client(tool: Any) -> bool:
    return isinstance(tool, dict) and str(tool.get("type") or "custom").startswith(_CLIENT_TOOLS)


def _runs_at_provider(block: Any) -> bool:
    """An image or document given by address, which the provider would fetch."""
    if not isinstance(block, dict):
        return False
    source = block.get("source")
    addresses = (
        block.get("image_url"),
        block.get("file_url"),
        isinstance(source, dict) and source.get("url"),
    )
    return any(address and not str(address).startswith("data:") for address in addresses)
