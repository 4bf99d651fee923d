"""A SKILL.md's fields as its author meant them, and the flaws that make a host read them otherwise."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from aeval import hosts
from aeval.config.documents import MOST_BYTES, parse_yaml
from aeval.config.nodes import DocumentError, Node
from aeval.hosts import HOSTS, Audience, Effect, Host
from aeval.records.skill import LoadProblem
from aeval.text import one_line

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_FIELD = re.compile(r"([\w-]+): ++(.+)")
_ESCAPED = {'"': '\\"', "'": "''"}
_APOSTROPHE = re.compile(r"(?<=[A-Za-z])'(?=[A-Za-z])")
_STRICTER = "Hosts load it, but stricter installers and older versions don't."


class Flaw(NamedTuple):
    kind: str
    """A key of `hosts.LOADING`."""
    line: int
    cause: str
    mended_by: tuple[Host, ...] = ()

    @property
    def effects(self) -> dict[Host, Effect]:
        effects = zip(HOSTS, hosts.LOADING[self.kind], strict=True)
        return {host: "loads" if host in self.mended_by else effect for host, effect in effects}

    @property
    def broken_on(self) -> list[Host]:
        return [host for host, effect in self.effects.items() if effect in hosts.BREAKING]

    @property
    def message(self) -> str:
        done = [f"{HOSTS[host]} {hosts.EFFECTS[effect]}" for host, effect in self.effects.items()]
        if set(self.effects.values()) != {"loads"}:
            return f"{self.cause} As it is, {', and '.join(done)}."
        return self.cause if self.kind == "cut description" else f"{self.cause} {_STRICTER}"


class Frontmatter(NamedTuple):
    name: str = ""
    description: str = ""
    problem: LoadProblem | None = None
    """The flaw that breaks the skill for its audience."""
    flaws: tuple[Flaw, ...] = ()
    fields: dict[str, Node] = {}

    def text(self, key: str) -> str:
        return _text(self.fields.get(key))


def read_frontmatter(data: bytes, audience: Audience = hosts.EVERY_HOST) -> Frontmatter:
    front = _read(data[:MOST_BYTES].decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))
    worst = next((flaw for flaw in front.flaws if audience.is_let_down(flaw.broken_on)), None)
    return front._replace(problem=LoadProblem(worst.line, worst.message) if worst else None)


def _read(text: str) -> Frontmatter:
    flaws = []
    if text.startswith("\ufeff"):
        flaws.append(Flaw("byte order mark", 1, "It starts with a byte order mark. Save it without one."))
        text = text[1:]
    if not (opening := _OPENING.match(text)):
        return Frontmatter(flaws=(_unopened(text),))
    first = opening[0].count("\n")
    if not text.startswith("---"):
        flaws.append(Flaw("late start", 1, "Its `---` isn't at the very start. Remove what is before it."))
    closing = _CLOSING.search(text, opening.end())
    block = text[opening.end() : closing.start() if closing else None]
    if not closing or closing[0].startswith("."):
        flaws.append(Flaw("no end", first, "Its frontmatter never ends. Close it with `---`."))
    try:
        fields = _fields(block) if closing else None
    except DocumentError as error:
        retried = {host: again for host in HOSTS if (again := _retry(block, host))}
        flaws.append(Flaw("not YAML", first + error.line, f"In its frontmatter, {error.cause}", (*retried,)))
        fields = next(iter(retried.values()), None)
    if fields is None:
        name = _salvaged(block, "name").partition(" description:")[0]
        return Frontmatter(name, _salvaged(block, "description"), None, tuple(flaws))
    meant = {key.lower(): node for key, node in fields.items() if not node.null}
    name, description = (_text(meant.get(key)) for key in ("name", "description"))
    flaws += [flaw._replace(line=first + flaw.line) for flaw in _flaws_in(block, meant)]
    return Frontmatter(name, description, None, tuple(flaws), meant)


def _unopened(text: str) -> Flaw:
    if "\0" in text[:100]:
        return Flaw("not UTF-8", 1, "It isn't UTF-8 text. Save it as UTF-8.")
    head = "\n".join(text.split("\n", 12)[:12]).partition("```")[0]  # in a fence it is an example
    if re.search(r"(?m)^---[ \t]*\n(name|description):", head):
        return Flaw("late start", 1, "Its frontmatter isn't at the very start. Move it there.")
    cause = "It has no frontmatter. Start it with `name` and `description` between two `---` lines."
    return Flaw("no frontmatter", 1, cause)


def _fields(block: str) -> dict[str, Node]:
    return parse_yaml(block, "", repeats="allow").mapping()


def _text(node: Node | None) -> str:
    return node.value.strip() if node and isinstance(node.value, str) else ""


def _retry(block: str, host: Host) -> dict[str, Node] | None:
    lines = []
    for line in block.split("\n"):
        field = hosts.QUOTED_ON_RETRY[host].fullmatch(line.rstrip())
        line = field[1] + json.dumps(field[2], ensure_ascii=False) if field else line
        lines.append(line.replace("\t", "  ") if line[:1] == "\t" and host in hosts.UNTABS_ON_RETRY else line)
    with suppress(DocumentError):
        return _fields("\n".join(lines))
    return None


def _flaws_in(block: str, fields: dict[str, Node]) -> Iterator[Flaw]:
    """Lines count from the opening `---`."""
    name, description = fields.get("name"), fields.get("description")
    if description and not isinstance(description.value, str):
        yield Flaw("description not text", description.key_line, "Its `description` isn't text. Quote it.")
    elif not description or not _text(description):
        yield Flaw("no description", 0, "Its frontmatter has no `description`. Say when to use the skill.")
    elif description.key != "description":
        yield Flaw("capital key", description.key_line, f"`{description.key}` must be in lower case.")
    elif (size := len(_text(description))) > hosts.LONGEST_DESCRIPTION:
        cause = f"Its description has {size:,} characters, and the limit is {hosts.LONGEST_DESCRIPTION:,}."
        yield Flaw("long description", description.key_line, cause)
    elif description.bare and re.search(r"(?m)^description: .*? #[^\s#]", block):
        cause = "YAML takes the ` #` in its description for a comment, and drops the rest. Quote it."
        yield Flaw("cut description", description.key_line, cause)
    elif tag := re.search(r"<[A-Za-z/][^<>]{0,80}>", _text(description)):
        cause = (
            f"Its description has `{one_line(tag[0], 40)}`, which an upload to Claude takes for an XML tag."
        )
        yield Flaw("tag in description", description.key_line, cause)
    if name and (size := len(_text(name))) > hosts.LONGEST_NAME:
        cause = f"Its name has {size} characters, and the limit is {hosts.LONGEST_NAME}."
        yield Flaw("long name", name.key_line, cause)
    for key, kind, what in (("name", str, "text"), ("metadata", dict, "keys and values")):
        if (node := fields.get(key)) and node.key == key and not isinstance(node.value, kind):
            yield Flaw("wrong type", node.key_line, f"`{key}` must be {what}.")
    for key in ("name", "description", "metadata"):
        if f"\n{block}".count(f"\n{key}:") > 1 and key in fields:
            yield Flaw("repeated key", fields[key].key_line, f"`{key}` is given twice. Drop one.")
    if (hint := fields.get("argument-hint")) and not isinstance(hint.value, str):
        yield Flaw("hint not text", hint.key_line, "YAML reads `argument-hint` as a list. Quote it.")


def _salvaged(block: str, key: str) -> str:
    """What the author plainly meant, from frontmatter that isn't YAML."""
    match = re.search(rf"^{key}:[ \t]*(?:[>|][-+]?$)?(.*(?:\n[ \t]+.*)*)", block, re.MULTILINE | re.I)
    return _unwrapped(" ".join(match[1].split())) if match else ""


def _unwrapped(value: str) -> str:
    """Without the quotes around the whole of it. Those of `"a" or "b"` are part of the text."""
    quote, inner = value[:1], value[1:-1]
    if quote not in _ESCAPED or not value[1:].endswith(quote):
        return value
    # The first quote inside tells: it either opens a quotation, or closes the one that the value starts with.
    first = re.search(quote, _APOSTROPHE.sub("_", inner.replace(_ESCAPED[quote], "__")))
    if first and not re.match(r"[\s(\[=].\S", f" {inner}"[first.start() :]):
        return value
    return inner.replace(_ESCAPED[quote], quote)


def mend_frontmatter(data: bytes) -> bytes:
    """Without the flaws that can be mended in one way only. Line endings are kept."""
    lines = data.decode("utf-8-sig", "surrogateescape").lstrip().split("\n")
    end = next((at for at, line in enumerate(lines) if at and _CLOSING.match(line.rstrip())), 0)
    if not end or lines[0].strip() != "---":
        return data
    lines[end] = lines[end].replace("...", "---")
    end += _indent_examples(lines, end)
    for at in range(1, end):
        line = lines[at] = re.sub(r"(?i)^description:", "description:", lines[at])
        is_whole = not lines[at + 1].startswith((" ", "\t"))
        if (field := _FIELD.fullmatch(line.rstrip())) and is_whole and _needs_quotes(field[1], field[2]):
            value = json.dumps(_unwrapped(field[2]), ensure_ascii=False)
            lines[at] = f"{field[1]}: {value}" + "\r" * line.endswith("\r")
    mended = "\n".join(lines).encode("utf-8", "surrogateescape")
    return data if any(flaw.kind == "not YAML" for flaw in read_frontmatter(mended).flaws) else mended


def _indent_examples(lines: list[str], end: int) -> int:
    """Makes one block of a description and the bare `<example>`s below it. Returns the lines added."""
    first = next((at for at in range(end) if re.match(r"description: [^|>\"']", lines[at])), end)
    last = max((at for at in range(first, end) if lines[at].startswith("</example>")), default=0)
    below = (line for line in lines[first + 1 : last] if line.strip())
    if not next(below, "").startswith(("<example>", "Example")):
        return 0
    text = [lines[first].removeprefix("description: "), *lines[first + 1 : last + 1]]
    opening = "description: |" + "\r" * lines[first].endswith("\r")
    lines[first : last + 1] = [opening, *(f"  {line}" if line.strip() else line for line in text)]
    return 1


def _needs_quotes(key: str, value: str) -> bool:
    try:
        node = _fields(f"{key}: {value}")[key]
    except (DocumentError, KeyError):
        return True
    is_cut = key == "description" and node.bare and bool(re.search(r" #[^\s#]", value))
    return is_cut or (key in ("description", "argument-hint") and not isinstance(node.value, str))
