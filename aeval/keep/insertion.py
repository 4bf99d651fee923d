"""Adds cases to a contract's text. Every byte that is there stays."""

import codecs
import json
import re
import textwrap
from typing import Any

import yaml

from aeval.config.documents import load_document
from aeval.config.nodes import plain_key
from aeval.errors import UsageError
from aeval.examine.contracts.spellings import CASE, TOP
from aeval.examine.contracts.writer import to_yaml
from aeval.unified import split_lines

Document = dict[str, Any]


def as_yaml(document: Document | list[Document]) -> str:
    """YAML in which no line is folded, so that a command can be read and copied."""
    return to_yaml(document, width=10_000)


def with_cases(data: bytes, file: str, cases: list[Document]) -> bytes:
    """Raises UsageError unless the new text reads as the old one plus these cases."""
    text, newline = data.decode("utf-8-sig"), "\r\n" if b"\r\n" in data else "\n"
    if file.lower().endswith(".json") and not text.strip():
        text = f"{{}}{newline}"
    ended = text if text.endswith("\n") or not text else text + newline
    try:
        at, addition = _addition(ended, cases)
        added = ended[:at] + addition.replace("\n", newline) + ended[at:]
        added = added.removesuffix(newline) if ended != text and at < len(ended) else added
        (top, before), expected = _parts(ended, file), _parts(json.dumps(cases), file)[1]
        if _parts(added, file) == (top, before + expected) and not top.keys() & _OF_ONE_CASE:
            return codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8) + added.encode()
    except (yaml.YAMLError, UsageError):
        pass
    raise UsageError(f"No case can be added to {file} as it is laid out. List its cases under `evals:`.")


_OF_ONE_CASE = {key for key, name in CASE.items() if name in ("prompt", "follow", "commands")}


def _parts(text: str, file: str) -> tuple[Document, list[Any]]:
    """A contract's keys other than its cases, and its cases."""
    root = load_document(text.encode(), file)
    if isinstance(root.value, list):
        return {}, root.data()
    top = {plain_key(key): node for key, node in root.mapping().items()}
    cases = [case.data() for key in top if TOP.get(key) == "evals" for case in top[key].items()]
    return {key: node.data() for key, node in top.items() if TOP.get(key) != "evals"}, cases


def _addition(text: str, cases: list[Document]) -> tuple[int, str]:
    root = yaml.compose(text.replace("\t", " "), yaml.SafeLoader)  # JSON may be indented with tabs
    if isinstance(root, yaml.SequenceNode):
        return _to_list(text, root, cases)
    if not isinstance(root, yaml.MappingNode):
        return len(text), as_yaml({"evals": cases})
    key, listed = next(
        (pair for pair in root.value if TOP.get(plain_key(pair[0].value)) == "evals"), [None] * 2
    )
    if isinstance(listed, yaml.SequenceNode):
        return _to_list(text, listed, cases)
    if root.flow_style:
        last = [(key.start_mark, value.end_mark) for key, value in root.value[-1:]]
        return _in_brackets(text, root, last, [f'"evals": {_as_json(cases, text)}'])
    margin = " " * root.start_mark.column
    if key:
        return _after_line(text, key.end_mark.index, margin), _as_items(cases, f"{margin}  ")
    return root.end_mark.index, textwrap.indent(as_yaml({"evals": cases}), margin)


def _to_list(text: str, listed: yaml.SequenceNode, cases: list[Document]) -> tuple[int, str]:
    if listed.flow_style:
        last = [(each.start_mark, each.end_mark) for each in listed.value[-1:]]
        return _in_brackets(text, listed, last, [_as_json(case, text) for case in cases])
    dash = re.compile(r"(?m)^( *)-\s").search(text, text.rfind("\n", 0, listed.start_mark.index) + 1)
    margin = dash[1] if dash else ""
    # A block's own end lies past the comments that belong to the next key.
    tokens: Any = yaml.scan(text[: listed.end_mark.index].replace("\t", " "), yaml.SafeLoader)
    end = max(each.end_mark.index for each in tokens if each.end_mark.index > each.start_mark.index)
    return _after_line(text, len(text[:end].rstrip()), margin), _as_items(cases, margin)


def _after_line(text: str, at: int, margin: str) -> int:
    """Where the line at `at` ends, with any comments below it that are indented past `margin`."""
    first, *later = split_lines(text[at:]) or [""]
    end = at = at + len(first)
    for line in later:
        at += len(line)
        if line.startswith(f"{margin} ") and line.lstrip().startswith("#"):
            end = at
        elif line.strip():
            break
    return end


def _as_items(cases: list[Document], margin: str) -> str:
    return textwrap.indent(as_yaml(cases), margin, lambda line: line != "\n")


def _in_brackets(
    text: str, node: yaml.Node, last: list[tuple[Any, Any]], items: list[str]
) -> tuple[int, str]:
    """`last` holds where the last item starts and ends, if there is one."""
    start = last[0][0] if last else node.start_mark
    line = text[start.index - start.column :]
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    inner = margin if last and len(margin) == start.column else margin + _indent_of(text)
    joined = textwrap.indent(",\n".join(items), inner)
    return (last[0][1].index, f",\n{joined}") if last else (start.index + 1, f"\n{joined}\n{margin}")


def _as_json(value: object, text: str) -> str:
    return json.dumps(value, ensure_ascii=False, indent=_indent_of(text))


def _indent_of(text: str) -> str:
    return match[0] if (match := re.search(r"(?m)^[ \t]+(?=\S)", text)) else "  "
