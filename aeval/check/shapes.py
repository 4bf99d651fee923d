"""The shapes that hosts demand of a plugin's settings, as JSON Schema. A `title` says what is wanted.

Keys that aren't listed are let through, since each version of the host adds some.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from aeval.config.nodes import Node
from aeval.hosts import HOOK_EVENTS
from aeval.text import one_line

Shape = dict[str, Any]


def _record(*required: str, **properties: Shape) -> Shape:
    title = "an object" + " with " * bool(required) + " and ".join(f"`{each}`" for each in required)
    return {"type": "object", "required": required, "properties": properties, "title": title}


def _list(items: Shape, title: str = "a list") -> Shape:
    return {"type": "array", "items": items, "title": title}


def _table(values: Shape) -> Shape:
    return {"type": "object", "additionalProperties": values, "title": "an object, by name"}


def _one_of(*words: str) -> Shape:
    return {"enum": words, "title": "one of " + ", ".join(f"`{each}`" for each in words)}


def _by_type(title: str, **shapes: Shape) -> Shape:
    cases = [{"if": {"type": kind}, "then": shape} for kind, shape in shapes.items()]
    return {"type": list(shapes), "allOf": cases, "title": title}


def _by_tag(tag: str, default: Shape | None = None, **shapes: Shape) -> Shape:
    """An object whose `tag` says which shape it has. Without a `default`, the tag is required."""
    cases = [
        {"if": _record(tag, **{tag: {"const": word}}), "then": shape} for word, shape in shapes.items()
    ] + [{"if": {"required": [tag]}, "else": default or _record(tag)}]
    return _record(**{tag: _one_of(*shapes)}) | {"allOf": cases}


_TEXT: Shape = {"type": "string", "title": "text"}
_FLAG: Shape = {"type": "boolean", "title": "true or false"}
_TEXTS = _list(_TEXT)
_NAME = _TEXT | {"pattern": r"^[^\s/\\@]+$", "title": "a name with no space, slash or `@`"}
_PERSON = _record("name", name=_TEXT | {"minLength": 1, "title": "some text"}, email=_TEXT, url=_TEXT)
_PATH = _TEXT | {"title": "a path"}
_PATHS = _by_type("a path or a list of paths", string={}, array=_list(_PATH))

_HOOK = _by_tag(
    "type",
    command=_record(
        "command",
        command=_TEXT,
        args=_TEXTS,
        timeout={"type": "number", "exclusiveMinimum": 0, "title": "a number of seconds"},
        shell=_one_of("bash", "powershell"),
        **{"async": _FLAG},
    ),
    prompt=_record("prompt"),
    agent=_record("prompt"),
    http=_record("url"),
    mcp_tool=_record("server", "tool"),
)
_GROUPS = _list(_record("hooks", matcher=_TEXT, hooks=_list(_HOOK)))
HOOKS = _record(**dict.fromkeys(HOOK_EVENTS, _GROUPS)) | {"title": "an object, by event"}
HOOKS_FILE = _record(hooks=HOOKS) | {"if": {"required": ["modules"]}, "else": _record("hooks")}

_LOCAL = _record("command", command=_TEXT, args=_TEXTS, env=_table(_TEXT))
_REMOTE = _record("url", url=_TEXT, headers=_table(_TEXT))
SERVERS = _table(
    _by_tag(
        "type",
        _record("command") | {"title": "an object with `command`, or with `type` and `url`"},
        stdio=_record("command"),
        **dict.fromkeys(("http", "streamable-http", "sse", "ws"), _REMOTE),
    )
    | {"if": {"required": ["command"]}, "then": _LOCAL}
)


def _paths_or(inline: Shape) -> Shape:
    either = _by_type("a path or an object", string={}, object=inline)
    return _by_type("a path, a list or an object", string={}, object=inline, array=_list(either))


_OPTION = _record(
    "type", "title", "description", type=_one_of("string", "number", "boolean", "directory", "file")
)
_COMMAND = _record() | {"if": {"required": ["content"]}, "else": _record("source")}
_ESSENTIALS = {
    "name": _NAME,
    "version": _TEXT,
    "skills": _PATHS,
    "agents": _PATHS,
    "outputStyles": _PATHS,
    "commands": _by_type("a path or a list of paths", string={}, array=_list(_PATH), object=_table(_COMMAND)),
    "hooks": _paths_or(HOOKS),
    "mcpServers": _paths_or(SERVERS),
    "lspServers": _paths_or(_table(_record("command", "extensionToLanguage"))),
    "userConfig": _table(
        _OPTION | {"not": {"required": ["enum"]}, "title": f"{_OPTION['title']}, and no `enum`"}
    ),
    "dependencies": _list({}),
}
_DETAILS = {
    "author": _PERSON,
    "homepage": _TEXT | {"pattern": r"^\w[\w+.-]*:", "title": "a URL"},
    "keywords": _TEXTS,
    **dict.fromkeys(("description", "displayName", "repository", "license"), _TEXT),
}
MANIFEST = _record("name", **_ESSENTIALS)
DETAILS = _record(**_DETAILS)
"""In `plugin.json`, today's host ignores a wrong one, where earlier ones refused the plugin."""

_SOURCE = _by_type(
    "a path or an object",
    string={},
    object=_record("source", source={"not": _one_of("local", "directory", "git"), "title": "a remote kind"})
    | {"if": _record("source", source={"const": "github"}), "then": _record("repo")},
)
_ENTRY = _record("name", "source", source=_SOURCE, tags=_TEXTS, category=_TEXT, strict=_FLAG)
_ENTRY["properties"] |= _ESSENTIALS | _DETAILS
MARKET = _record(
    "name",
    "owner",
    "plugins",
    name=_NAME,
    owner=_PERSON,
    version=_TEXT,
    metadata=_record(),
    plugins=_list(_ENTRY),
)

_POLICY = _record(
    installation=_one_of("AVAILABLE", "NOT_AVAILABLE", "INSTALLED_BY_DEFAULT"),
    authentication=_one_of("ON_INSTALL", "ON_USE"),
)
CODEX_MARKET = _record("name", "plugins", plugins=_list(_record("name", "source", policy=_POLICY)))

HOOK_OUTPUT = _record(
    decision=_one_of("approve", "block"),
    hookSpecificOutput=_record(
        "hookEventName", additionalContext=_TEXT, permissionDecision=_one_of("allow", "deny", "ask", "defer")
    ),
    **dict.fromkeys(("continue", "suppressOutput"), _FLAG),
    **dict.fromkeys(("reason", "stopReason", "systemMessage"), _TEXT),
)


class Misfit(NamedTuple):
    node: Node
    route: str
    """Such as `plugins[].author`, so that it outlasts a change of order."""
    wanted: str

    @property
    def message(self) -> str:
        return f"{f'`{one_line(self.route, 80)}`' if self.route else 'it'} must be {self.wanted}"


def misfits(root: Node, shape: Shape) -> Iterator[Misfit]:
    """One for each value that is wrong."""
    from jsonschema import Draft202012Validator

    seen = set()
    for error in Draft202012Validator(shape).iter_errors(root.data()):
        node: Any = root
        for step in error.absolute_path:
            node = node.value[step]
        if node not in seen and isinstance(error.schema, dict):
            seen.add(node)
            route = "".join("[]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
            yield Misfit(node, route.lstrip("."), error.schema["title"])
