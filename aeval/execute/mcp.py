"""The `builtin` agent's MCP tools: those of each server that the trial is installed with."""

import itertools
import json
import re
import shlex
import time
from typing import Any

from msgspec.structs import replace

from aeval import __version__
from aeval.execute.recorder import MAX_OUTPUT, Recorder
from aeval.records.fakes import McpServer
from aeval.records.messages import ToolSpec
from aeval.records.transcript import Step
from aeval.sandbox import Sandbox

START_SECONDS = 60
_LONGEST_LINE = 64 << 20
_LONGEST_NAME = 64
_MOST_PAGES = 100


class McpError(Exception):
    pass


class Connection:
    """JSON-RPC with one server, which runs in the sandbox. The `mcp` package takes a second to import."""

    def __init__(self, sandbox: Sandbox, server: McpServer) -> None:
        self._socket = sandbox.attach(shlex.join([server.command, *server.args]), server.env)
        self._unread = bytearray()
        self._ids = itertools.count(1)

    def tools(self) -> list[dict[str, Any]]:
        client = {"name": "aeval", "version": __version__}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.ask("initialize", hello, START_SECONDS)
        self._send(method="notifications/initialized")
        tools = []
        place: dict[str, Any] = {}
        for _ in range(_MOST_PAGES):
            page = self.ask("tools/list", place, START_SECONDS)
            tools += [tool for tool in page.get("tools") or () if isinstance(tool, dict) and "name" in tool]
            if not page.get("nextCursor"):
                break
            place = {"cursor": page["nextCursor"]}
        return tools

    def ask(self, method: str, params: dict[str, Any], seconds: float) -> dict[str, Any]:
        id, deadline = next(self._ids), time.monotonic() + seconds
        self._send(id=id, method=method, params=params)
        while (message := self._receive(deadline)).get("id") != id or "method" in message:
            if "method" in message and "id" in message:  # we offer it nothing, but it mustn't be left waiting
                refusal = {"error": {"code": -32601, "message": "Method not found"}}
                self._send(id=message["id"], **({"result": {}} if message["method"] == "ping" else refusal))
        if not isinstance(result := message.get("result"), dict):
            raise McpError(f"The server answered with an error: {json.dumps(message.get('error'))}")
        return result

    def close(self) -> None:
        self._socket.close()

    def _send(self, **message: Any) -> None:
        try:
            self._socket.settimeout(START_SECONDS)
            self._socket.sendall(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        except OSError:
            raise McpError("The server has ended.") from None

    def _receive(self, deadline: float) -> dict[str, Any]:
        """Empty for a line that isn't a message, such as one of the server's log."""
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if (left := deadline - time.monotonic()) <= 0:
                raise McpError("The server didn't answer in time.")
            try:
                self._socket.settimeout(left)
                data = self._socket.recv(1 << 16)
            except TimeoutError:
                continue
            except OSError:
                data = b""
            if not data or searched > _LONGEST_LINE:
                raise McpError("The server's answer is too long." if data else "The server has ended.")
            self._unread += data
        line = self._unread[:end]
        del self._unread[: end + 1]
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return {}
        return message if isinstance(message, dict) else {}


class McpTools:
    def __init__(self, recorder: Recorder) -> None:
        """Starts the servers. As in other hosts, one that doesn't start has no tools; a step says so."""
        self.specs: dict[str, ToolSpec] = {}
        self._recorder = recorder
        self._connections: list[Connection] = []
        self._routes: dict[str, tuple[Connection, str]] = {}
        for name, server in recorder.installation.mcp_servers.items():
            self._connections.append(connection := Connection(recorder.sandbox, server))
            try:
                for tool in connection.tools():
                    self._offer(name, tool, connection)
            except McpError as error:
                step = Step(number=0, tool="mcp_tool", path=f"mcp__{name}", exit_code=1)
                recorder.record(replace(step, output=recorder.mask(f"It didn't start. {error}")))

    def call(self, step: Step, seconds: float) -> Step:
        connection, tool = self._routes[step.path]
        recorder, started = self._recorder, time.monotonic()
        recorder.watch()
        try:
            result = connection.ask(
                "tools/call", {"name": tool, "arguments": json.loads(step.command)}, seconds
            )
            output, failed = _text(result), bool(result.get("isError"))
        except McpError as error:
            output, failed = str(error), True
        step = replace(
            step,
            exit_code=int(failed),
            output=recorder.mask(output.encode(errors="replace").decode())[:MAX_OUTPUT],
            seconds=round(time.monotonic() - started, 3),
            changes=recorder.changes(),
            contacts=recorder.sandbox.contacts(),
        )
        return recorder.record(step)

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def _offer(self, server: str, tool: dict[str, Any], connection: Connection) -> None:
        """Named as Claude Code names it, as far as the model APIs' limit on names allows."""
        name = re.sub(r"[^\w-]", "_", f"mcp__{server}__{tool['name']}", flags=re.ASCII)
        if len(name) > _LONGEST_NAME or name in self.specs:
            name = f"mcp__{len(self.specs)}_{name[-_LONGEST_NAME + 10 :]}"
        schema = tool.get("inputSchema")
        description = self._recorder.mask(str(tool.get("description") or f"{tool['name']}, of {server}."))
        self.specs[name] = ToolSpec(
            name, description, schema if isinstance(schema, dict) else {"type": "object"}
        )
        self._routes[name] = connection, str(tool["name"])


def _text(result: dict[str, Any]) -> str:
    blocks = result.get("content")
    if not blocks or not isinstance(blocks, list):
        return json.dumps(result.get("structuredContent") or {}, ensure_ascii=False)
    return "\n".join(
        str(block.get("text", f"[{block.get('type')}]")) for block in blocks if isinstance(block, dict)
    )
