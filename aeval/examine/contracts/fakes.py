"""The `fakes` of a contract or a case."""

import json
import mimetypes
import re
import shlex
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from aeval.config.grants import parse_host
from aeval.config.nodes import Node
from aeval.examine.contracts.assertions import read_pattern
from aeval.examine.contracts.spellings import (
    ENTRIES,
    FAKE_TOOL,
    FAKES,
    Fields,
    count_of,
    data_of,
    flag_of,
    items_of,
    mapping_of,
    read_fields,
    text_of,
)
from aeval.examine.contracts.workspace import fill
from aeval.records.fakes import Entry, Fake
from aeval.records.messages import ToolSpec

RECORDED = "evals/recorded"
# aeval's own tools run these in the sandbox, or bash has them built in and would never ask the fake.
UNFAKEABLE = re.compile(
    r"(ba|da)?sh|env|python[\d.]*|cat|chmod|dirname|grep|head|ls|mkdir|sort|cd|echo|printf|test"
)
_NAME = re.compile(r"\w[\w.+-]{0,99}", re.ASCII)
_HEADER = re.compile(r"[a-z0-9_-]+: [^\x00-\x1f\x7f]*")
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def read_fakes(node: Node | None) -> tuple[Fake, ...]:
    kinds = read_fields(node, FAKES) if node else {}
    readers = {"commands": _program, "http": _host, "mcp": _server}
    return joined(readers[kind](name, each) for kind in kinds for name, each in kinds[kind].mapping().items())


def joined(fakes: Iterable[Fake]) -> tuple[Fake, ...]:
    """Merges the fakes that have the same kind and name. Earlier entries stay first."""
    found: dict[tuple[str, str], Fake] = {}
    for fake in fakes:
        if first := found.get((fake.kind, fake.name)):
            named = {tool.name for tool in first.tools}
            tools = first.tools + tuple(tool for tool in fake.tools if tool.name not in named)
            fake = replace(first, entries=first.entries + fake.entries, tools=tools)
        found[fake.kind, fake.name] = fake
    return tuple(found.values())


def recording_of(case_id: str) -> str:
    """Where `--record` keeps a case's fakes, in the skill."""
    name = re.sub(r"[^\w.-]+", "-", case_id)
    if name != case_id or len(name) > 60 or name.startswith("."):
        import hashlib

        name = f"{name.strip('.-')[:60]}-{hashlib.sha256(ascii(case_id).encode()).hexdigest()[:6]}"
    return f"{RECORDED}/{name}.yaml"


def _program(name: str, node: Node) -> Fake:
    if not _NAME.fullmatch(name):
        raise node.error("a faked program is named as it is on the PATH, such as `gh`, with no folder.")
    if UNFAKEABLE.fullmatch(name):
        raise node.error(f"`{name}` can't be faked, since aeval needs the real one. Fake what it calls.")
    return Fake("command", name, tuple(map(_program_entry, node.items())))


def _program_entry(node: Node) -> Entry:
    fields = read_fields(node, ENTRIES["commands"])
    stdin = fields.get("stdin")
    return replace(
        _entry(node, fields, "stdout"),
        args=_arguments(fields["args"]) if "args" in fields else None,
        stdin=stdin and ("" if stdin.data() is True else stdin.text()),
        status=_number(fields, "exit", 0, range(256)),
        stderr=_lines(fields["stderr"].text()) if "stderr" in fields else b"",
        run=fill(text_of(fields, "run")),
    )


def _arguments(node: Node) -> tuple[str, ...]:
    try:
        words = node.texts() if isinstance(node.value, list) else shlex.split(node.text())
    except ValueError:
        raise node.must_be("a list of arguments, or a line whose quotes are closed") from None
    return tuple(map(fill, words))


def _host(name: str, node: Node) -> Fake:
    host = parse_host(name)
    if not host or "/" in name.partition("//")[2].rstrip("/") or ("//" not in name and "/" in name):
        raise node.error("a faked host is HOST or HOST:PORT. Its paths go in its entries.")
    return Fake("http", host, tuple(map(_host_entry, node.items())))


def _host_entry(node: Node) -> Entry:
    fields = read_fields(node, ENTRIES["http"])
    entry, path = _entry(node, fields, "body"), text_of(fields, "path")
    if path and not path.startswith("/"):
        raise fields["path"].must_be("a path that starts with /")
    kind = "application/json" if "json" in fields else "text/plain; charset=utf-8"
    headers = {"content-type": (entry.file and mimetypes.guess_type(entry.file)[0]) or kind}
    for name, value in mapping_of(fields, "headers").items():
        if not _HEADER.fullmatch(f"{name.lower()}: {value.text().strip()}"):
            raise value.error("a header has a name of letters, digits and hyphens, and one line of text.")
        headers[name.lower()] = value.text().strip()
    return replace(
        entry,
        method=text_of(fields, "method").upper() or None,
        path=path or None,
        status=_number(fields, "status", 200, range(200, 600)),
        headers=headers,
    )


def _server(name: str, node: Node) -> Fake:
    entries: list[Entry] = []
    tools = []
    for tool, given in node.mapping().items():
        if not (_NAME.fullmatch(name) and _NAME.fullmatch(tool)):
            raise given.error("name a server and its tools with letters, digits, `_`, `-` and `.`.")
        spelt_out = isinstance(given.value, dict) and "entries" in given.value
        fields = read_fields(given, FAKE_TOOL) if spelt_out else {"entries": given}
        own = [_tool_entry(tool, each) for each in items_of(fields, "entries")]
        schema = implied_schema(own) | data_of(fields, "schema")
        tools.append(ToolSpec(tool, text_of(fields, "description"), schema))
        entries += own
    return Fake("mcp", name, tuple(entries), tuple(tools))


def _tool_entry(tool: str, node: Node) -> Entry:
    fields = read_fields(node, ENTRIES["mcp"])
    error = fields.get("error")
    if error and not isinstance(error.data(), bool):
        fields["returns"] = error
    elif error and not flag_of(fields, "error"):
        error = None
    return replace(_entry(node, fields, "returns"), tool=tool, status=int(bool(error)))


def implied_schema(entries: list[Entry]) -> dict[str, Any]:
    """A JSON Schema for a tool's arguments, from the names and values that its entries use."""
    properties: dict[str, Any] = {}
    for entry in entries:
        named = [*entry.expect, *re.findall(r"\{\{ ?input\.([\w-]+)", entry.body.decode(errors="replace"))]
        properties |= {name.partition(".")[0]: {} for name in named if name not in properties}
        for name, value in (entry.match if isinstance(entry.match, dict) else {}).items():
            kind = _JSON_TYPES.get(type(value))
            properties[name] = {"type": kind} | ({"items": {}} if kind == "array" else {}) if kind else {}
    return {"type": "object", "properties": properties, "additionalProperties": True}


def _entry(node: Node, fields: Fields, answer: str) -> Entry:
    """What entries of every kind have. `answer` is the kind's key for a text."""
    given = [key for key in (answer, "json", "file") if key in fields]
    if given[1:]:
        raise fields[given[1]].error(f"an entry has `{given[0]}` or `{given[1]}`, not both. Keep one.")
    text = ""
    if given and given != ["file"]:
        value = fields[given[0]]
        plain = given == [answer] and isinstance(value.value, str)
        text = value.text() if plain else json.dumps(value.data(), ensure_ascii=False)
    return Entry(
        source=node.file,
        line=node.line,
        pattern=read_pattern(fields["pattern"]) if "pattern" in fields else None,
        match=fields["match"].data() if "match" in fields else None,
        expect=data_of(fields, "expect"),
        times=count_of(fields, "times", 1_000_000),
        body=_lines(text) if answer == "stdout" else text.encode(errors="replace"),
        file=text_of(fields, "file") or None,
    )


def _lines(text: str) -> bytes:
    """As programs print text: with its last line ended."""
    return (text.removesuffix("\n") + "\n" if text else "").encode(errors="replace")


def _number(fields: Fields, key: str, default: int, valid: range) -> int:
    text = text_of(fields, key) or str(default)
    if not re.fullmatch("[0-9]{1,3}", text) or int(text) not in valid:
        raise fields[key].must_be(f"a number from {valid[0]} to {valid[-1]}")
    return int(text)
