"""Reads untrusted YAML and JSON into nodes, within stated limits."""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from aeval.config.nodes import DocumentError, Node
from aeval.text import one_line

if TYPE_CHECKING:
    import yaml

MOST_BYTES = 2 * 2**20
MOST_DEPTH = 50
MOST_VALUES = 100_000
MOST_EXPANDED = 8 * 2**20

FRONTMATTER = re.compile(r"(?ms)\A\s*+---[ \t]*\n(.*?)^---[ \t]*$")
_TOO_DEEP = f"this is nested deeper than the limit of {MOST_DEPTH} levels. Flatten it."
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}\[\]\n]|[^\s,:{}\[\]]+')


def load_document(data: bytes, file: str) -> Node:
    text = _decoded(data, file)
    must_be_json = file.lower().endswith(".json")
    if must_be_json or text.lstrip().startswith(("{", "[")):
        try:
            return _parse_json(text, file)
        except json.JSONDecodeError as error:
            if must_be_json:
                remedy = "JSON has double quotes, and no comments, code fences or trailing commas."
                cause = f"this isn't valid JSON ({error.msg.lower()}, column {error.colno}). {remedy}"
                raise DocumentError(file, error.lineno, cause) from None
    return parse_yaml(text, file)


def load_markdown(data: bytes, file: str) -> tuple[Node, Node]:
    """Its frontmatter, if any, and its body."""
    text = _decoded(data, file).replace("\r\n", "\n")
    head = FRONTMATTER.match(text)
    front = parse_yaml("\n" * text.count("\n", 0, head.start(1)) + head[1] if head else "", file)
    return front, Node(text[head.end() if head else 0 :].strip(), file, 1)


def _decoded(data: bytes, file: str) -> str:
    if len(data) > MOST_BYTES:
        cause = (
            f"this file is larger than the limit of {MOST_BYTES >> 20} MB. Move its data into other files."
        )
        raise DocumentError(file, 1, cause)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DocumentError(file, line, "this isn't UTF-8 text. Save the file as UTF-8.") from None


class _Builder:
    """Assembles nodes from either parser's tokens, and stops at the first limit that is passed."""

    def __init__(self, file: str, repeats: Literal["refuse", "allow"] = "refuse") -> None:
        self.file, self.repeats = file, repeats
        self.values = self.characters = 0
        self.open: list[tuple[Node, list[Node]]] = [(Node([], file, 1), [])]

    def add(self, node: Node, values: int = 1, characters: int = 0) -> None:
        self.values += values
        self.characters += characters
        if self.values > MOST_VALUES or self.characters > MOST_EXPANDED:
            limit = f"{MOST_VALUES:,} values or {MOST_EXPANDED >> 20} MB, with aliases expanded"
            raise node.error(f"this file is over the limit of {limit}. Make it smaller.")
        self.open[-1][1].append(node)

    def start(self, node: Node) -> None:
        self.add(node)
        self.open.append((node, []))
        if len(self.open) > MOST_DEPTH + 1:
            raise node.error(_TOO_DEEP)

    def end(self) -> None:
        node, children = self.open.pop()
        if not isinstance(node.value, dict):
            node.value = children
            return
        merged: dict[str, Node] = {}
        for key, child in zip(children[::2], children[1::2], strict=True):
            # `{artifacts_dir}/x` and `{{name}}` are YAML's way to make a key that isn't text.
            if not isinstance(key.value, str) and self.repeats == "allow":
                continue
            child.key, child.key_line = key.text(), key.line
            if key.bare and child.key == "<<":
                for source in child.items():
                    merged = source.mapping() | merged
            elif child.key in node.value and self.repeats == "refuse":
                raise child.error(f"`{one_line(child.key, 60)}` is given twice. Join the two, or drop one.")
            else:
                node.value[child.key] = child
        node.value = merged | node.value

    def root(self) -> Node:
        documents = [node for node in self.open[0][1] if not node.null]
        if len(documents) > 1:
            raise documents[1].error("a second YAML document starts here. Remove the `---` above it.")
        return documents[0] if documents else Node("", self.file, 1, bare=True)


def _parse_json(text: str, file: str) -> Node:
    try:
        json.loads(text if text.strip() else "null", parse_int=str)
    except RecursionError:
        raise DocumentError(file, 1, _TOO_DEEP) from None
    builder, line = _Builder(file), 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token[0] == '"':
            value = json.loads(token).encode(errors="replace").decode() if "\\" in token else token[1:-1]
            builder.add(Node(value, file, line))
        elif token in "{[":
            builder.start(Node({} if token == "{" else [], file, line))
        elif token in "}]":
            builder.end()
        else:
            builder.add(Node(token, file, line, bare=True))
    return builder.root()


class _Anchored(NamedTuple):
    """What an alias stands for, and how much it would add if it were written out."""

    node: Node
    values: int
    characters: int
    depth: int


def _assemble(events: Iterable["yaml.Event"], builder: _Builder) -> Node:
    import yaml

    file = builder.file
    anchors: dict[str | None, _Anchored] = {}
    started: list[tuple[str | None, int, int]] = []  # each open collection's anchor, and the counts before it
    deepest = [0]
    for event in events:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, file, line, bare=event.implicit[0])
            builder.add(node, 1, len(event.value))
            if event.anchor:
                anchors[event.anchor] = _Anchored(node, 1, len(event.value), 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            started.append((event.anchor, builder.values, builder.characters))
            deepest.append(0)
            builder.start(Node({} if isinstance(event, yaml.MappingStartEvent) else [], file, line))
        elif isinstance(event, yaml.CollectionEndEvent):
            node, (anchor, values, characters) = builder.open[-1][0], started.pop()
            builder.end()
            depth = deepest.pop() + 1
            deepest[-1] = max(deepest[-1], depth)
            if anchor:
                anchors[anchor] = _Anchored(
                    node, builder.values - values, builder.characters - characters, depth
                )
        elif isinstance(event, yaml.AliasEvent):
            if not (meant := anchors.get(event.anchor)):
                raise DocumentError(file, line, "`*` starts an alias in YAML. Put this text in quotes.")
            if meant.depth + len(started) > MOST_DEPTH:
                raise DocumentError(file, line, _TOO_DEEP)
            deepest[-1] = max(deepest[-1], meant.depth)
            builder.add(Node(meant.node.value, file, line, meant.node.bare), meant.values, meant.characters)
    return builder.root()


def parse_yaml(text: str, file: str, repeats: Literal["refuse", "allow"] = "refuse") -> Node:
    import yaml  # slow, and a run with nothing changed may not need it

    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return _assemble(events, _Builder(file, repeats))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # the scanner reads ahead, and has a limit of its own
            raise DocumentError(file, line, _TOO_DEEP) from None
        remedy = _yaml_remedy("\n".join(text.split("\n", line)[max(0, line - 2) : line]))
        raise DocumentError(file, line, f"this isn't valid YAML ({error.problem}). {remedy}") from None
    except yaml.YAMLError:
        raise DocumentError(file, 1, "this has control characters. Save it as plain UTF-8 text.") from None


def _yaml_remedy(last_lines: str) -> str:
    """Names the likely cause, since the parser's error doesn't mention characters that look like spaces."""
    if "\xa0" in last_lines:
        return "Replace the non-breaking space here or on the line above with a plain one."
    if "\t" in last_lines:
        return "Indent with spaces, not tabs."
    if "```" in last_lines:
        return "Remove the Markdown fence."
    return "Put text that has `: ` or starts with a bracket in quotes, and indent evenly."
