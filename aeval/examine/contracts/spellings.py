"""Every key of every dialect, under the name that we use for it."""

from collections.abc import Mapping
from typing import Any

from aeval.config.file import CONTRACT_KEYS
from aeval.config.nodes import Node, plain_key, unknown_key
from aeval.records.contract import AssertionKind


def _table(*entries: str) -> dict[str, str]:
    """From entries like "ours other another" to a map of each spelling to ours."""
    return {spelling: entry.split()[0] for entry in entries for spelling in entry.split()}


TOP = _table(
    "evals cases",
    *CONTRACT_KEYS,
    "orchestrator_skill",
    "note _doc $schema description version skill skill_name scope scope_note",
    "note type plugin_name plugin_source plugins",
)
CASE = _table(
    "id",
    "name",
    "prompt question query task",
    "expected_output ground_truth",
    "expected_outcome",
    "assertions expectations expected_behavior expected_behaviour",
    "must_not forbidden_behavior forbidden_behaviour",
    *("should_trigger", "expected_skill", "acceptable_skills", "expected_script", "expected_references"),
    *("files", "follow", "commands", "values", "environment", "env", "setup", "teardown", "replies", "tags"),
    *("timeout", "max_steps", "trials", "replay", "known_failure", "fakes", "snippets", "offline"),
    "note _doc description",
)
REQUIRES = _table("commands", "python", "node", "gpu", "docker")
INLINE_FILE = _table("path", "content", "from")
SNIPPET = _table("file", "block", "span", "place", "lines", "values")
CREDENTIAL = _table("name", "note description")

FAKES = _table("commands", "http", "mcp")
FAKE_TOOL = _table("entries", "description", "schema")
_ANY_ENTRY = ("pattern", "times", "json", "file", "note")
ENTRIES = {
    "commands": _table("args", "stdin", "stdout", "stderr", "exit exit_code", "run", *_ANY_ENTRY),
    "http": _table("method", "path", "match", "expect", "status", "headers", "body", *_ANY_ENTRY),
    "mcp": _table("match", "expect", "returns return", "error", *_ANY_ENTRY),
}

ANY_CHECK = _table("type kind", "id", "name", "description statement", "negate not", "note _doc tier")
_PATH = "path file glob"
_SOUGHT = (
    "text",
    "value phrase substring contains",
    "pattern regex patterns",
    "ignore_case",
    "case_sensitive",
)
CHECKS: dict[AssertionKind, dict[str, str]] = {
    "prose": _table("text value criterion criteria"),
    "file_exists": _table(_PATH + " pattern value", "text"),
    "file_contains": _table(_PATH, *_SOUGHT),
    "json": _table(_PATH, "key field", "pointer", "value equals expected", "schema", "text"),
    "output_contains": _table(*_SOUGHT),
    "command_succeeds": _table("command cmd run argv value", "text"),
    "pytest": _table("path file test value", "text"),
    "ran": _table(*_SOUGHT, "value command script", "step"),
    "skill_used": _table("skill skills value", "text"),
    "called": _table("fake", "times", *_SOUGHT),
}
# Other names for a check's type, and whether that name negates it.
CHECK_TYPES: dict[str, tuple[AssertionKind, bool]] = {kind: (kind, False) for kind in CHECKS} | {
    "semantic": ("prose", False),
    "contains": ("output_contains", False),
    "contains_pattern": ("output_contains", False),
    "contains_phrase": ("output_contains", False),
    "file_matches_glob": ("file_exists", False),
    "file_not_exists": ("file_exists", True),
    "file_not_contains": ("file_contains", True),
    "output_not_contains": ("output_contains", True),
}

VALLY_CONFIG = ".vally.yaml"
# Vally's keys at every level of a file; any other stands for itself.
VALLY = _table(
    "environment agent_environment", "setup commands", "servers mcpservers", "timeout max_duration", "note"
)
_JUDGE = "note model models reasoning_effort scoring threshold overall_threshold aggregation evidence"
VALLY_GRADERS = {
    "output_contains": _table("value substring", "case_sensitive", "negate"),
    "output_matches": _table("pattern", "negate"),
    "file_exists": _table("path", "negate"),
    "file_contains": _table("path", "value", "negate"),
    "file_matches": _table("path", "pattern", "negate"),
    "skill_invocation": _table("required", "disallowed"),
    "tool_calls": _table("required", "disallowed"),
    "run_command": _table(
        *("command", "args", "env", "sub_path", "status expected_exit_code", "note timeout"),
        *("stdout_contains", "stdout_matches", "stdout_not_matches"),
    ),
    "prompt": _table("prompt", _JUDGE),
    "panel": _table("prompt", "criteria", _JUDGE),
    "completed": {},
    "exit_success": {},
}
VALLY_TOOL = _table("name", "pattern command path")

PLUGIN_CASE_FILES = ("case.yaml", "prompt.md")
PLUGIN_CASE = _table("timeout timeout_seconds", "max_steps max_turns", "environment append_system_prompt")
_ANY_GRADER = ("note type name description weight arm", "body")
PLUGIN_GRADERS = {
    "regex": _table("said pattern", "flags", "match", "target", *_ANY_GRADER),
    "llm": _table("said criteria", "target focus", *_ANY_GRADER),
    "tool_used": _table("tool", "input_match", "min", "max", *_ANY_GRADER),
    "file_exists": _table("path", "exists", *_ANY_GRADER),
}

_LISTS = {"assertions", "must_not", "note"}

Fields = dict[str, Node]


def read_fields(node: Node, table: Mapping[str, str], *, strict: bool = True) -> Fields:
    """A mapping under our names, less its nulls. Unless strict, unknown keys are kept as they are."""
    fields: Fields = {}
    for key, value in node.mapping().items():
        name = table.get(key) or table.get(plain_key(key))
        if name is None and strict:
            raise unknown_key(value, table)
        name = name or plain_key(key)
        if name == "note" or (value.null and name not in ("expected_skill", "value")):
            continue
        if name not in fields:
            fields[name] = value
        elif name in _LISTS:
            fields[name] = Node(fields[name].items() + value.items(), value.file, value.line)
        elif strict and fields[name].value != value.value:
            raise value.error(f"`{value.key}` and `{fields[name].key}` mean the same. Keep one.")
    return fields


def text_of(fields: Fields, key: str) -> str:
    return fields[key].text().strip() if key in fields else ""


def texts_of(fields: Fields, key: str) -> tuple[str, ...]:
    return fields[key].texts() if key in fields else ()


def items_of(fields: Fields, key: str) -> list[Node]:
    return fields[key].items() if key in fields else []


def mapping_of(fields: Fields, key: str) -> Fields:
    return fields[key].mapping() if key in fields else {}


def data_of(fields: Fields, key: str) -> dict[str, Any]:
    """A mapping, as plain Python values."""
    return {name: node.data() for name, node in mapping_of(fields, key).items()}


def count_of(fields: Fields, key: str, most: int) -> int | None:
    return fields[key].count(most) if key in fields else None


def flag_of(fields: Fields, key: str) -> bool | None:
    return fields[key].flag() if key in fields else None
