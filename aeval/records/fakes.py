"""Stand-ins for the programs, hosts and MCP servers that a skill uses."""

from typing import Any

from msgspec import Struct

from aeval.records.messages import ToolSpec
from aeval.records.transcript import FakeKind

ROOTS = "roots.pem"
"""Beside the faked hosts' certificate: its issuer, and all that the machine trusts."""


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One answer of a fake, and the calls that get it. An entry with no condition fits any call."""

    source: str = ""
    """The file that it is written in."""
    line: int = 1

    pattern: str | None = None
    """A regular expression, sought in `FakeCall.request`."""
    args: tuple[str, ...] | None = None
    stdin: str | None = None
    """Text that a program's input must hold. Only such an entry makes it read any."""
    method: str | None = None
    path: str | None = None
    """With the query parameters that must be there."""
    tool: str | None = None
    match: Any = None
    """Part of a request's JSON body, or of a tool's arguments."""
    expect: dict[str, Any] = {}
    """By dotted path in the same: the name of a type, a `/pattern/`, a value or a list of values."""
    times: int | None = None

    status: int = 0
    """The exit status or HTTP status. For a tool, 1 is an error."""
    body: bytes = b""
    file: str | None = None
    """Where `body` comes from. Examine reads it in with the fixtures."""
    stderr: bytes = b""
    headers: dict[str, str] = {}
    run: str = ""
    """Shell text that a program runs in the sandbox before it answers, with its arguments as `$@`."""


class Fake(Struct, frozen=True, omit_defaults=True):
    kind: FakeKind
    name: str
    """A program's name, `host` or `host:port`, or a server's name."""
    entries: tuple[Entry, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    tape: str = ""
    """With `--record`: what no entry matches goes to the real one, and its answers into this file."""


class McpServer(Struct, frozen=True):
    """A server that an agent starts in the sandbox, and speaks to on its standard input and output."""

    command: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
