"""The `mocks/SERVER/TOOL.md` of `claude plugin eval`, as fakes."""

import posixpath
import re
from typing import Any

from msgspec.structs import replace

from aeval.config.documents import load_markdown
from aeval.config.nodes import Node
from aeval.examine.contracts.fakes import implied_schema
from aeval.examine.contracts.spellings import (
    Fields,
    data_of,
    flag_of,
    items_of,
    text_of,
    texts_of,
)
from aeval.examine.snapshots import Snapshot
from aeval.paths import relative
from aeval.records.fakes import Entry, Fake
from aeval.records.messages import ToolSpec

MOCKS = "mocks"
_LISTING = "_tools.json"
_FILE = re.compile(r"\{\{ ?file: ?([^{}\s]{0,200})(?:\{input\.([\w.-]{1,200})\}([^{}\s]{0,200}))? ?\}\}")


def read_mocks(snapshot: Snapshot, folders: list[str], plugin: str) -> tuple[Fake, ...]:
    """A later folder's files take the place of an earlier one's."""
    servers: dict[str, dict[str, str]] = {}
    for folder in folders:
        for path in snapshot.under(f"{folder}/{MOCKS}"):
            server, _, name = relative(path, f"{folder}/{MOCKS}").partition("/")
            if name and not server.startswith("."):
                servers.setdefault(server, {})[name] = path
    prefix = f"plugin_{plugin}_" if plugin else ""  # as in the names of a plugin's real tools
    return tuple(_server(snapshot, prefix + name, files) for name, files in servers.items())


def _server(snapshot: Snapshot, name: str, files: dict[str, str]) -> Fake:
    """A tool that a model is meant to answer gets no entry, so a call to it is reported as unanswered."""
    tools: dict[str, list[Entry]] = {}
    for file, path in files.items():
        if file.endswith(".md") and "/" not in file:
            head, body = load_markdown(snapshot.content(path), path)
            fields, tool = head.mapping(), file.removesuffix(".md")
            if tool == "_server":
                tools = {each: [] for each in texts_of(fields, "tools")} | tools
            else:
                is_fixed = text_of(fields, "type") != "agent"
                tools[tool] = _entries(snapshot, tool, fields, body, files) if is_fixed else []
    real = _listed(snapshot, files[_LISTING]) if _LISTING in files else {}
    specs = []
    for tool, entries in tools.items():
        known = real.get(tool, {})
        schema = known["inputSchema"].data() if "inputSchema" in known else None
        schema = schema if isinstance(schema, dict) else implied_schema(entries)
        specs.append(ToolSpec(tool, text_of(known, "description"), schema))
    return Fake("mcp", name, tuple(entry for entries in tools.values() for entry in entries), tuple(specs))


def _listed(snapshot: Snapshot, path: str) -> dict[str, Fields]:
    root = snapshot.document(path)
    tools = items_of(root.value, "tools") if isinstance(root.value, dict) else root.items()
    return {text_of(tool.mapping(), "name"): tool.mapping() for tool in tools}


def _entries(snapshot: Snapshot, tool: str, fields: Fields, body: Node, files: dict[str, str]) -> list[Entry]:
    """A fixture that is named after an argument gives an entry for each file that it could be."""
    entry = Entry(
        source=body.file,
        tool=tool,
        expect=data_of(fields, "expect"),
        status=int(bool(flag_of(fields, "error"))),
    )
    choices: list[dict[str, str]] = [{}]
    if named := next((found for found in _FILE.finditer(body.text()) if found[2]), None):
        start, key, end = named.groups()
        fitting = [name for name in files if name.startswith(start) and name.endswith(end)]
        choices = [{key: name[len(start) : len(name) - len(end)]} for name in fitting]

    def answer(chosen: dict[str, str]) -> bytes:
        def content(found: re.Match[str]) -> str:
            name = posixpath.normpath(found[1] + chosen.get(found[2], "") + (found[3] or ""))
            if name not in files:
                raise body.error(f"{name} isn't beside this mock. Add it, or correct the path.")
            return (snapshot.content(files[name])).decode(errors="replace")

        return _FILE.sub(content, body.text()).encode()

    return [replace(entry, match=_nested(chosen), body=answer(chosen)) for chosen in choices]


def _nested(chosen: dict[str, str]) -> Any:
    """`{"a.b": 1}` as `{"a": {"b": 1}}`."""
    match: Any = None
    for path, match in chosen.items():
        for key in reversed(path.split(".")):
            match = {key: match}
    return match
