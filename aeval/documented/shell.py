"""Shell text as a flat list of simple commands, each with its place in the text."""

import re
from collections.abc import Iterator, Mapping

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())

PLACEHOLDER = re.compile(
    r"(?<![<\d])<(?:[^\W\d_]|[.$])[^<>\n;&]*?(?<![ \d])\d*>"  # <input file>
    r"|\{\{[^{}\n]+\}\}"
    r"|(?<![$@])\{[A-Za-z][\w.|/ -]*\}"  # {name}, {a|b}
    r"|(?<![^\s=/\"'])\[[^\s\[\]](?:[^\[\]\n]|\[[^\[\]\n]*\])*\](?![^\s/.\"'])"  # [--option VALUE]
)
VARIABLE = re.compile(r"\$(?:\{(\w+)(?::?[-=?]([^}]{0,300}))?\}|([A-Za-z_]\w*))")


class Word(Struct, frozen=True):
    raw: str
    value: str
    """Without quotes. Variables and substitutions stay as they were written."""
    start: int = -1
    end: int = -1


class Redirect(Struct, frozen=True):
    operator: str
    target: Word

    @property
    def writes(self) -> bool:
        return self.operator.endswith((">", ">|")) and not self.target.value.startswith("/dev/")


class Command(Struct, kw_only=True):
    start: int
    end: int
    """The span of its assignments and words, without redirections."""
    assignments: list[Word] = []
    words: list[Word] = []
    """Empty for a bare assignment. For `export A=1`, just `export`."""
    redirects: list[Redirect] = []
    tested: bool = False
    """Its failure is expected and handled: it is a condition, or stands before `||`."""
    captured: bool = False
    """It is inside `$(…)`."""
    in_function: bool = False

    @property
    def program(self) -> str:
        return self.words[0].value.rpartition("/")[2] if self.words else ""

    @property
    def variables(self) -> dict[str, str]:
        return dict(word.value.partition("=")[::2] for word in self.assignments)

    @property
    def targets(self) -> list[Word]:
        """The files that its redirections read or write."""
        return [redirect.target for redirect in self.redirects]


def parse(text: str, *, placeholders: bool = False) -> list[Command]:
    """The simple commands of `text`, in the order in which they would run."""
    # One byte per character, so that the parser's offsets are offsets into `text`.
    plain = re.sub(r"[^\x00-\x7f]", "x", text).replace("\r", " ")
    if placeholders:
        plain = PLACEHOLDER.sub(lambda match: "x" * len(match[0]), plain)
    try:
        return list(_Reader(text).commands(Parser(_BASH).parse(plain.encode() + b"\n").root_node))
    except RecursionError:
        return []


def variables_in(text: str) -> set[str]:
    """The names of the shell variables that the text uses."""
    return {use[1] or use[3] for use in VARIABLE.finditer(text)}


def expand(value: str, variables: Mapping[str, str]) -> str:
    """Fills in the variables that are known, or that have a default."""
    return VARIABLE.sub(lambda match: variables.get(match[1] or match[3], match[2] or match[0]), value)


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text

    def commands(self, node: Node) -> Iterator[Command]:
        if node.type in {"command", "declaration_command", "variable_assignment", "variable_assignments"}:
            yield from self._substitutions(node)
            yield self._simple(node)
        elif node.type == "redirected_statement":
            yield from self._redirected(node)
        else:
            yield from self._compound(node)

    def _compound(self, node: Node) -> Iterator[Command]:
        condition = node.children_by_field_name("condition")
        for child in node.named_children:
            after = child.next_sibling.type if child.next_sibling else ""
            for command in self.commands(child):
                command.captured |= node.type in {"command_substitution", "process_substitution"}
                command.in_function |= node.type in {"function_definition", "ERROR"}  # which may be one
                command.tested |= after == "||" or child in condition
                yield command

    def _substitutions(self, node: Node) -> Iterator[Command]:
        for child in node.named_children:
            if child.type in {"command_substitution", "process_substitution"}:
                yield from self._compound(child)
            else:
                yield from self._substitutions(child)

    def _simple(self, node: Node) -> Command:
        command = Command(start=node.start_byte, end=node.start_byte)
        for child in [node] if node.type == "variable_assignment" else node.children:
            if child.type.endswith("_redirect"):
                self._add_redirect(command, child)
            elif child.type != "comment":
                words = command.assignments if child.type == "variable_assignment" else command.words
                words.append(self._word(child))
                command.end = child.end_byte
        return command

    def _redirected(self, node: Node) -> Iterator[Command]:
        body = node.child_by_field_name("body")
        commands = list(self.commands(body)) if body else []
        # The grammar hangs `a && b > f` on the whole list; the shell gives it to `b`.
        last = commands[-1] if commands else Command(start=node.start_byte, end=node.start_byte)
        commands = commands or [last]
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                self._add_redirect(last, child)
                # So too, what follows `<<EOF` on its line is filed under the redirection.
                commands += self._compound(child)
        yield from commands

    def _add_redirect(self, command: Command, node: Node) -> None:
        if targets := node.children_by_field_name("destination"):
            operator = self.text[node.start_byte : targets[0].start_byte].strip()
            command.redirects.append(Redirect(operator, self._word(targets[0])))
        for child in node.named_children:
            if child.type == "file_redirect":
                self._add_redirect(command, child)

    def _word(self, node: Node) -> Word:
        raw = self.text[node.start_byte : node.end_byte]
        return Word(raw, self._unquoted(node), node.start_byte, node.end_byte)

    def _unquoted(self, node: Node) -> str:
        raw = self.text[node.start_byte : node.end_byte]
        if node.type == "raw_string":
            return raw[1:-1]
        if node.type == "string":
            return re.sub(r'\\([\\"$`])', r"\1", raw[1:-1])
        if node.type in {"concatenation", "command_name", "variable_assignment"}:
            return "".join(self._unquoted(child) for child in node.children)
        return re.sub(r"\\(\W)", r"\1", raw) if node.type == "word" else raw
