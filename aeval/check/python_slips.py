"""Lines of Python that raise whenever they are reached. No probe may reach them, so they are advice."""

import ast
import posixpath
import re
import string
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from inspect import Parameter, Signature

from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.check.used import Script, python_calls, python_nodes, scripts_in_use
from aeval.grade.findings import Finding

Slip = tuple[int, str]
"""A line, and what the script does there."""

_RAISES = re.compile(
    r"Undefined(Name|Local)|StringDotFormat(Missing|Invalid|Mixing).*|PercentFormat(?!ExtraNamed).*"
)
_MAKES_NAMES = re.compile(r"\b(globals|locals|vars|dir)\(\)|\bexec\(|import \*|def __getattr__|builtins")


def certain_errors(subject: Subject) -> Iterator[Finding]:
    for script in scripts_in_use(subject, "python"):
        slips = [*_flakes(script.text), *_misuses(subject, script), *_unknown_options(subject, script)]
        for line, what in sorted(slips):
            title, advice = f"`{script.name}` {what}", "That line raises an error whenever it is reached."
            yield fault_at((script.name, line), "crash", title, advice, key=title, slip=script.name)


@lru_cache(maxsize=64)
def _flakes(source: str) -> list[Slip]:
    from pyflakes.checker import Checker

    if not (nodes := python_nodes(source)):
        return []
    # An annotation may never be evaluated, and one that is stops the script from starting at all.
    hints = (getattr(node, "annotation", None) or getattr(node, "returns", None) for node in nodes)
    unread = {part for hint in hints if hint for part in ast.walk(hint)}
    read = {(it.lineno, it.col_offset) for it in nodes if isinstance(it, ast.Name) and it not in unread}
    # Whether a name is still deleted depends on the branch, which pyflakes doesn't follow.
    deleted = {it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Del)}
    slips = []
    with suppress(RecursionError):
        for each in Checker(nodes[0], builtins=["__path__"], withDoctest=False).messages:
            if not _RAISES.fullmatch(kind := type(each).__name__):
                continue
            if not kind.startswith("Undefined"):
                slips.append((each.lineno, f"has a wrong format: {each.message % each.message_args}"))
            elif (
                (each.lineno, each.col) in read
                and each.message_args[0] not in deleted
                and not _MAKES_NAMES.search(source)
            ):
                slips.append((each.lineno, f"uses `{each.message_args[0]}`, which isn't defined there"))
    return slips


@lru_cache(maxsize=64)
def _definitions(source: str) -> dict[str, ast.AST]:
    """A module's functions, constants and imports whose names can mean nothing else anywhere in it."""
    nodes, bound = python_nodes(source), Counter[str]()
    found: dict[str, ast.AST] = {}
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ClassDef(name):
                bound[name] += 1
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                bound[name] += 1
            case ast.alias(name, other):
                bound[other or name] += 1
    for node in getattr(nodes[0], "body", ()) if nodes else ():
        match node:
            case ast.FunctionDef(name, decorator_list=[]) | ast.AsyncFunctionDef(name, decorator_list=[]):
                found[name] = node
            case ast.Assign([ast.Name(name)], value):
                found[name] = value
            case ast.ImportFrom(names=names):
                found |= {each.name: node for each in names if not each.asname}
    return {name: node for name, node in found.items() if bound[name] == 1}


def _sibling(subject: Subject, script: Script, node: ast.ImportFrom) -> str:
    """The source of the module beside the script that it imports from."""
    path = posixpath.join(posixpath.dirname(script.name), (node.module or "").replace(".", "/") + ".py")
    is_ours = path in subject.files and path != script.name and node.level < 2
    return subject.files[path].text if is_ours else ""


def _misuses(subject: Subject, script: Script) -> Iterator[Slip]:
    defined = _definitions(script.text)
    for name, call in python_calls(script.text):
        keywords = {each.arg or "" for each in call.keywords}
        if "" in keywords or any(isinstance(each, ast.Starred) for each in call.args):
            continue
        callee = defined.get(own := name.removesuffix(".format"))
        if isinstance(callee, ast.ImportFrom):
            callee = _definitions(_sibling(subject, script, callee)).get(own)
        try:
            if isinstance(callee, ast.FunctionDef | ast.AsyncFunctionDef):
                _signature(callee.args).bind(*call.args, **dict.fromkeys(keywords))
            elif isinstance(callee, ast.Constant) and isinstance(callee.value, str) and own != name:
                fields = (
                    re.split(r"[.\[]", it[1])[0] for it in string.Formatter().parse(callee.value) if it[1]
                )
                if lacking := next((it for it in fields if it not in keywords and not it.isdigit()), ""):
                    raise ValueError(f"nothing is given for {lacking[:40]!r}")
        except (TypeError, ValueError) as error:
            yield call.lineno, f"calls `{name}` wrongly: {error}"
    for node in python_nodes(script.text):  # an import at the top is tried when the script is started
        for inner in node.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else ():
            if isinstance(inner, ast.ImportFrom) and (source := _sibling(subject, script, inner)):
                for each in inner.names:
                    if each.name not in re.findall(r"\w+|\*", source) and not _MAKES_NAMES.search(source):
                        yield inner.lineno, f"imports `{each.name}`, which `{inner.module}` doesn't have"


def _signature(given: ast.arguments) -> Signature:
    """Only whether a parameter has a default matters, and not which."""
    ordered = [*given.posonlyargs, *given.args]
    optional = ordered[len(ordered) - len(given.defaults) :]
    optional += [each for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default]
    kinds = (
        (Parameter.POSITIONAL_ONLY, given.posonlyargs),
        (Parameter.POSITIONAL_OR_KEYWORD, given.args),
        (Parameter.VAR_POSITIONAL, [given.vararg] if given.vararg else []),
        (Parameter.KEYWORD_ONLY, given.kwonlyargs),
        (Parameter.VAR_KEYWORD, [given.kwarg] if given.kwarg else []),
    )
    return Signature(
        [
            Parameter(each.arg, kind, default=None if each in optional else Parameter.empty)
            for kind, names in kinds
            for each in names
        ]
    )


def _unknown_options(subject: Subject, script: Script) -> Iterator[Slip]:
    """`args.name`, where nothing in the skill's code could have given the parser that name."""
    parsed = set(re.findall(r"\b(\w+) = [\w.()]{0,99}parse_args\([^()\n]{0,99}\)(?![.)])", script.text))
    if not parsed or re.search(r"""setattr\(|add_argument\(\s*(?![\s"'])""", script.text):
        return
    for node in python_nodes(script.text):
        match node:
            case ast.Attribute(ast.Name(owner), name, ast.Load()) if owner in parsed and name[0] != "_":
                spelt = name.replace("_", "[-_]")
                given = re.compile(rf"""["'-]{spelt}["']|\b{name} ?[=:(]""")
                if not given.search(script.text) and not given.search(subject.manual.code):
                    yield node.lineno, f"reads `{owner}.{name}`, which its parser doesn't have"
