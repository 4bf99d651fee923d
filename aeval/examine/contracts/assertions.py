"""A check, in any spelling, as assertions."""

import json
import re
import shlex
import warnings
from typing import Any

from msgspec.structs import replace

from aeval.config.nodes import DocumentError, Node, nearest, plain_key
from aeval.examine.contracts.spellings import (
    ANY_CHECK,
    CHECK_TYPES,
    CHECKS,
    Fields,
    data_of,
    flag_of,
    items_of,
    read_fields,
    text_of,
    texts_of,
)
from aeval.examine.contracts.workspace import fill, workspace_path
from aeval.records.contract import Assertion, AssertionKind
from aeval.text import one_line, plural

_KEYS = {kind: ANY_CHECK | keys for kind, keys in CHECKS.items()}
_BOOKKEEPING = ("weight", "severity", "category", "timeout", "timeout_seconds")


def read_check(node: Node, *, strict: bool, negate: bool = False) -> list[Assertion]:
    """Ids are empty where the author gave none.

    Files written for other tools aren't strict: there, a check that we can't read is reported as
    unsupported, and the rest still run.
    """
    try:
        return _read(node, strict, negate)
    except DocumentError as error:
        if strict:
            raise
        return [unsupported(json.dumps(node.data(), ensure_ascii=False), error.cause)]


def prose(statement: str, *, negate: bool = False, id: str = "") -> Assertion:
    # Negation is in the words, so that the grader and the reader see the same claim.
    claim = fill(statement.strip())
    return Assertion(id, "prose", f"The agent must not do this: {claim}" if negate else claim)


def unsupported(check: str, why: str, *, id: str = "") -> Assertion:
    return Assertion(id, "unsupported", f"{one_line(check, 300)} ({why.rstrip('.')})")


def _read(node: Node, strict: bool, negate: bool) -> list[Assertion]:
    if not isinstance(node.value, dict):
        if not node.text().strip():
            raise node.error("this assertion is empty. Write it, or remove it.")
        return [prose(node.text(), negate=negate)]
    given = {plain_key(key): value for key, value in node.value.items()}
    typed = given.get("type") or given.get("kind")
    if not typed and len(given) == 1:
        ((key, only),) = given.items()
        if short := _short_form(key, only, strict, negate):
            return short
    kind, negated = _kind(typed) if typed else ("prose", False)
    if not typed and given.keys() & {"path", "file", "pattern", "command"}:
        raise node.error(f"this check needs a `type`. Choose from: {', '.join(CHECKS)}.")
    if not strict:
        kept = {key: value for key, value in given.items() if key not in _BOOKKEEPING}
        node = Node(kept, node.file, node.line)
    # Any other unknown key of a rule may change its meaning, whoever's file it is in.
    fields = read_fields(node, _KEYS[kind], strict=strict or kind != "prose")
    negate ^= negated ^ bool(flag_of(fields, "negate"))
    if kind == "skill_used" and "skill" not in fields and "name" in fields:
        fields["skill"] = fields.pop("name")
    id = text_of(fields, "id") or text_of(fields, "name")
    if kind == "prose":
        statement = text_of(fields, "text") or text_of(fields, "description") or text_of(fields, "name")
        if not statement:
            raise node.error("this assertion says nothing. Give it a `text`.")
        return [prose(statement, negate=negate, id=id)]
    rules = _rules(kind, fields, node)
    label = text_of(fields, "description") or text_of(fields, "text")
    found = (Assertion(id, kind, label, negate, **rule) for rule in rules)
    return [each if each.step else described(each) for each in found]  # only its case knows that command


def _short_form(key: str, value: Node, strict: bool, negate: bool) -> list[Assertion]:
    """A check with one key: `not: …`, `file_exists: out.txt`, or prose with a colon in it."""
    if key == "not":
        return _read(value, strict, not negate)
    if key.removeprefix("not_") in CHECK_TYPES:
        main = "fake" if key.endswith("called") else "value"
        rest = value.value if isinstance(value.value, dict) else {main: value}
        spelt_out = {"type": Node(key, value.file, value.key_line)} | rest
        return _read(Node(spelt_out, value.file, value.key_line), strict, negate)
    if " " in value.key.strip() and isinstance(value.value, str):
        return [prose(f"{value.key}: {value.value}", negate=negate)]
    return []


def _kind(typed: Node) -> tuple[AssertionKind, bool]:
    name = plain_key(typed.text())
    if name.removeprefix("not_") not in CHECK_TYPES:
        raise typed.error(f"unknown type of check `{one_line(name, 60)}`. {nearest(name, CHECK_TYPES)}")
    kind, negated = CHECK_TYPES[name.removeprefix("not_")]
    return kind, negated ^ name.startswith("not_")


def _rules(kind: AssertionKind, fields: Fields, check: Node) -> list[dict[str, Any]]:
    """The fields of each assertion that a rule stands for. A list of texts or patterns gives several."""

    def required(key: str) -> Node:
        if key not in fields or fields[key].value in ("", []):
            raise check.error(f"a `{kind}` check needs a `{key}`.")
        return fields[key]

    match kind:
        case "file_exists":
            return [{"path": workspace_path(path)} for path in required("path").items()]
        case "file_contains":
            return [{"path": workspace_path(required("path"))} | sought for sought in _sought(fields, check)]
        case "json":
            return [
                {"path": workspace_path(required("path")), "key": _key(fields), "schema": _schema(fields)}
            ]
        case "command_succeeds":
            command = required("command")
            words = shlex.join(command.texts()) if isinstance(command.value, list) else command.text()
            return [{"command": fill(words)}]
        case "pytest":
            return [{"path": path.strip()} for path in required("path").texts()]
        case "skill_used":
            return [{"skills": texts_of(fields, "skill")}]
        case "called":
            fake = required("fake").text().strip()
            times = fields["times"].data() if "times" in fields else None
            if times is not None and (type(times) is not int or times < 0):
                raise fields["times"].must_be("a whole number")
            any_call = fields.keys().isdisjoint(("text", "value", "pattern"))
            return [
                {"fake": fake, "times": times} | each
                for each in ([{}] if any_call else _sought(fields, check))
            ]
        case "ran" if "step" in fields:
            if not fields.keys().isdisjoint(("text", "value", "pattern")):
                raise check.error("a `ran` check has a `step` or a text to look for, not both. Keep one.")
            return [{"step": fields["step"].count(10_000)}]
        case _:
            return _sought(fields, check)


def _sought(fields: Fields, check: Node) -> list[dict[str, Any]]:
    # `text` is what to look for, unless another key says that; then it describes the check.
    if "value" not in fields and "pattern" not in fields and "text" in fields:
        fields["value"] = fields.pop("text")
    texts = [fill(text) for text in texts_of(fields, "value")]
    patterns = [read_pattern(node) for node in items_of(fields, "pattern")]
    if not all(texts + patterns) or not texts + patterns:
        raise check.error("this check needs a `text` or a `pattern` to look for.")
    if flag_of(fields, "ignore_case") or flag_of(fields, "case_sensitive") is False:
        return [{"pattern": f"(?i){pattern}"} for pattern in [*map(re.escape, texts), *patterns]]
    return [{"text": text} for text in texts] + [{"pattern": pattern} for pattern in patterns]


def read_pattern(node: Node) -> str:
    pattern = fill(node.text())
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise node.error(f"this isn't a regular expression ({error}). For plain text, use `text`.") from None
    return pattern


def _key(fields: Fields) -> str | None:
    key = text_of(fields, "pointer") or text_of(fields, "key")
    if key.startswith("/"):
        return key
    if key in ("", "$"):
        return None
    return re.sub(r"\[(\d+)\]", r".\1", key).removeprefix("$.").removeprefix(".")


def _schema(fields: Fields) -> dict[str, Any]:
    expected = {"const": fields["value"].data()} if "value" in fields else {}
    if "schema" not in fields:
        return expected
    import jsonschema  # slow, and few contracts need it

    schema = data_of(fields, "schema")
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except (jsonschema.SchemaError, TypeError, AttributeError) as error:
        cause = one_line(str(error).partition("\n")[0])
        raise fields["schema"].error(f"this isn't a JSON Schema ({cause}). Correct it.") from None
    return schema | expected


def described(rule: Assertion) -> Assertion:
    return rule if rule.statement else replace(rule, statement=describe(rule))


def describe(rule: Assertion) -> str:
    def verb(holds: str, fails: str) -> str:
        return fails if rule.negate else holds

    sought = f"/{rule.pattern}/" if rule.pattern else repr(rule.text)
    has, lacks = ("matches", "does not match") if rule.pattern else ("contains", "does not contain")
    match rule.kind:
        case "file_exists":
            return f"{rule.path} {verb('exists', 'does not exist')}"
        case "file_contains":
            return f"{rule.path} {verb(has, lacks)} {sought}"
        case "output_contains":
            return f"The answer {verb(has, lacks)} {sought}"
        case "ran" if rule.step:
            return f"`{one_line(rule.text or '')}` {verb('exits 0', 'fails')}"
        case "ran":
            return f"{verb('A', 'No')} command that ran {has} {sought}"
        case "called":
            how = f" with {sought}" if rule.text or rule.pattern else ""
            often = "" if rule.times is None else f" exactly {plural(rule.times, 'time')}"
            return f"{rule.fake} {verb('is', 'is not')} called{how}{often}"
        case "command_succeeds":
            return f"`{rule.command}` {verb('succeeds', 'fails')}"
        case "pytest":
            return f"The tests in {rule.path} {verb('pass', 'fail')}"
        case "skill_used":
            return f"The agent {verb('uses', 'does not use')} {' or '.join(rule.skills) or 'the skill'}"
        case _:
            schema = rule.schema or {}
            subject = f"{rule.key} in {rule.path}" if rule.key else rule.path
            shown = json.dumps(schema.get("const", schema), ensure_ascii=False)
            claim = shown if "const" in schema else f"valid against {shown}" if schema else "there, as JSON"
            return f"{subject} {verb('is', 'is not')} {claim}"
