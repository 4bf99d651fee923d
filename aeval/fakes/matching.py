"""Whether an entry fits a call, and how each reads to people."""

import json
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import parse_qsl, unquote

import regex
from msgspec import Struct

from aeval.records.fakes import Entry
from aeval.text import one_line

ANYTHING = "[masked]"
"""What stands where a recording had a credential. Any text fits there."""
PATTERN_SECONDS = 2
_MOST_COMPARED = 200
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class FakeRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A call of any kind, with only that kind's fields."""

    args: tuple[str, ...] = ()
    method: str = ""
    path: str = ""
    tool: str = ""
    body: str = ""
    """A program's input, an HTTP body, or a tool's arguments as JSON."""

    @property
    def text(self) -> str:
        if self.tool:
            return f"{self.tool} {self.body}"
        head = f"{self.method} {unquote(self.path)}" if self.method else " ".join(self.args)
        return f"{head}\n{self.body}" if self.body else head

    @property
    def data(self) -> Any:
        """The body as JSON, or else as a form."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return dict(parse_qsl(self.body))


def fits(entry: Entry, request: FakeRequest) -> bool:
    return (
        entry.tool in (None, request.tool)
        and entry.method in (None, request.method)
        and (entry.args is None or _includes(list(request.args), list(entry.args)))
        and (entry.stdin is None or entry.stdin in request.body)
        and (entry.path is None or _leads_to(request.path, entry.path))
        and (entry.match is None or _includes(request.data, entry.match))
        and all(_meets(value_at(request.data, path), rule) for path, rule in entry.expect.items())
        and (entry.pattern is None or finds(entry.pattern, request.text))
    )


def nearest(entries: tuple[Entry, ...], request: FakeRequest) -> str:
    """The entry that was most likely meant for a call that none answered, and where it is written."""
    if spent := next((entry for entry in entries if fits(entry, request)), None):
        return f"{_shown(spent)}, whose `times: {spent.times}` are used up"
    ours = [entry for entry in entries if entry.tool in (None, request.tool)][:_MOST_COMPARED]
    text = request.text[:300]
    best = max(ours, key=lambda entry: SequenceMatcher(None, text, _asks(entry)).ratio(), default=None)
    return _shown(best) if best else ""


def value_at(data: Any, path: str) -> Any:
    for part in path.split("."):
        try:
            data = data[int(part) if isinstance(data, list) else part]
        except (LookupError, TypeError, ValueError):
            return None
    return data


def _shown(entry: Entry) -> str:
    return f"`{_asks(entry)}`" + (f" ({entry.source}:{entry.line})" if entry.source else "")


def _asks(entry: Entry) -> str:
    parts = [entry.tool, entry.method, entry.path, *(entry.args or ())]
    parts += [entry.pattern and f"/{entry.pattern}/", entry.stdin and f"< {entry.stdin}"]
    parts += [json.dumps(wanted, ensure_ascii=False) for wanted in (entry.match, entry.expect) if wanted]
    return one_line(" ".join(filter(None, parts))) or "no arguments"


def _leads_to(target: str, wanted: str) -> bool:
    """However the path is escaped, with or without its last slash, and whatever else is in the query."""
    (path, _, query), (wanted_path, _, wanted_query) = target.partition("?"), wanted.partition("?")
    given = parse_qsl(query, keep_blank_values=True)
    return _includes(unquote(path).rstrip("/"), unquote(wanted_path).rstrip("/")) and all(
        any(name == wanted_name and _includes(value, wanted_value) for name, value in given)
        for wanted_name, wanted_value in parse_qsl(wanted_query, keep_blank_values=True)
    )


def _includes(given: Any, wanted: Any) -> bool:
    """An object may have more keys. A list must be as long."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(_includes(given.get(key), wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_includes, given, wanted))
    if isinstance(given, str) and isinstance(wanted, str) and ANYTHING in wanted:
        return finds(r"(?s)\A" + ".*".join(map(regex.escape, wanted.split(ANYTHING))) + r"\Z", given)
    if isinstance(given, str) != isinstance(wanted, str):  # a form has only text, and models quote numbers
        return bool(given == json.dumps(wanted) or wanted == json.dumps(given))
    return bool(given == wanted)


def _meets(value: Any, rule: Any) -> bool:
    if isinstance(rule, list):
        return value in rule
    if isinstance(rule, str) and rule in _TYPES:
        return type(value) in _TYPES[rule]
    if isinstance(rule, str) and (pattern := regex.fullmatch(r"(?s)/(.+)/([ims]*)", rule)):
        flags = f"(?{pattern[2]})" if pattern[2] else ""
        return value is not None and finds(flags + pattern[1], str(value))
    return bool(value == rule)


def finds(pattern: str, text: str) -> bool:
    """`regex.search` with a time limit, since a contract's pattern runs here, outside the sandbox."""
    try:
        return bool(regex.search(pattern, text, timeout=PATTERN_SECONDS, concurrent=True))
    except (TimeoutError, regex.error):
        return False
