"""Finds every regular expression in the package, and looks for texts on which its time outgrows the text."""

import ast
import importlib
import random
import re
import time
from pathlib import Path
from re import _constants as op
from re import _parser
from typing import NamedTuple

import aeval

PACKAGE = Path(aeval.__file__).parent
_FLAGS_AT = {"compile": 1, "search": 2, "match": 2, "fullmatch": 2, "findall": 2, "finditer": 2}
_FLAGS_AT |= {"split": 3, "sub": 4, "subn": 4}
_ALPHABET = "aZ0 \n/.-_:#'\"`=\\,[]{}()<>$@|\t\x1bé"
_REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_LONG = 500
"""A repeat with a lower limit than this costs a constant."""


class Use(NamedTuple):
    place: str
    pattern: re.Pattern
    method: str


def uses_in_package():
    """Compiled patterns and those written into a call. What is filled in at run time stands as a word."""
    sources = {path: path.read_text() for path in sorted(PACKAGE.rglob("*.py"))}
    for path, source in sources.items():
        if not re.search(r"\bre\.\w+\(", source):
            continue
        tree = ast.parse(source)
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        names = {} if "inside" in parts else vars(importlib.import_module(".".join(parts)))
        named = {
            node.value: ast.unparse(node.targets[0])
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign)
        }
        for call in ast.walk(tree):
            if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
                continue
            method = call.func.attr
            if ast.unparse(call.func.value) != "re" or method not in _FLAGS_AT:
                continue
            flags = [*call.args[_FLAGS_AT[method] :], *(k.value for k in call.keywords if k.arg == "flags")]
            pattern = re.compile(_value(call.args[0], names), _value(flags[0], names) if flags else 0)
            if method == "compile":
                name = named.get(call, "?")
                method = _method_of(name, source if name[0] == "_" else "".join(sources.values()))
            yield Use(f"{path.relative_to(PACKAGE.parent)}:{call.lineno}", pattern, method)


def _value(node, names):
    try:
        return eval(ast.unparse(node), {**names, "re": re})
    except (NameError, AttributeError, TypeError):
        if isinstance(node, ast.JoinedStr):
            return "".join(
                str(_value(getattr(part, "value", part), names))
                if isinstance(part, ast.FormattedValue)
                else part.value
                for part in node.values
            )
        if isinstance(node, ast.BinOp):
            return _value(node.left, names) + _value(node.right, names)
        return "word"


def _method_of(name, source):
    """The costliest way in which a compiled pattern is used."""
    methods = set(re.findall(rf"\b{re.escape(name)}\b(?! = )(?:\.(\w+))?", source)) - {"pattern"}
    if not methods or methods - {"match", "fullmatch"}:
        return "search" if methods <= {"search", "match", "fullmatch"} else "findall"
    return min(methods)


def slow_text(use, seed=0):
    """A start, a repeated part and an end on which four times the text takes far over four times as long."""
    source = use.pattern.pattern
    as_given = str if isinstance(source, str) else str.encode
    run = getattr(use.pattern, use.method if use.method in {"match", "fullmatch", "search"} else "findall")

    def seconds(start, part, end, size):
        text = as_given(start + part * (size // len(part) + 1) + end)
        before = time.thread_time()
        run(text)
        return time.thread_time() - before

    def least(text, size):
        return min(seconds(*text, size) for _ in range(5))

    for text in _hard_texts(_parser.parse(source, use.pattern.flags), random.Random(seed)):
        # Short ones first, on which a pattern that is exponential, or cubic, still ends.
        for size in (10, 20, 250):
            if seconds(*text, size) > 0.02 and least(text, size) > max(0.02, 10 * least(text, size // 4)):
                return text
        # The first bar is low, so that a fast machine finds what a slow one does. The last rules out noise.
        is_suspect = seconds(*text, 2000) > 0.0001 and seconds(*text, 8000) > 8 * seconds(*text, 2000)
        if is_suspect and all(least(text, 4 * size) > 10 * least(text, size) for size in (2000, 3000, 4000)):
            return text
    return None


def _hard_texts(parsed, chance):
    """For each long repeat: reach it, then feed it its own body, or the way to it, again and again."""
    texts = set()
    for _ in range(4):
        for start, body in _repeats(parsed, "", chance):
            single = len(body) == 1 and body[0][0] in (op.IN, op.ANY, op.LITERAL, op.NOT_LITERAL)
            fitting = [c for c in _ALPHABET if single and _fits(*body[0], c)]
            stoppers = [c for c in _ALPHABET if single and c not in fitting]
            pairs = {("", start), (start, start), (start, start[-1:]), (start, start[-2:])}
            for filler in sorted(
                {_sample(body, chance), *fitting[:5], *chance.sample(fitting, min(3, len(fitting)))}
            ):
                pairs |= {(start, filler), ("", start + filler), (start, filler + _sample(body, chance))}
            ends = {"\0", *(f"{c}\0" for c in chance.sample(stoppers, min(1, len(stoppers))))}
            texts |= {(*pair, end) for pair in pairs if pair[1] for end in ends}
    return sorted(texts)


def _repeats(nodes, start, chance):
    for kind, value in nodes:
        if kind in _REPEATS and value[1] > _LONG:
            yield start, value[2]
        for inner in _inner(kind, value):
            yield from _repeats(inner, start, chance)
        start += _sample([(kind, value)], chance)


def _inner(kind, value):
    if kind is op.BRANCH:
        return value[1]
    if kind in (*_REPEATS, op.SUBPATTERN, op.ASSERT, op.ASSERT_NOT):
        return [value[-1]]
    return [value] if kind is op.ATOMIC_GROUP else []


def _sample(nodes, chance):
    text = ""
    for kind, value in nodes:
        if kind is op.LITERAL:
            text += chr(value)
        elif kind in (op.IN, op.ANY, op.NOT_LITERAL):
            own = (
                [chr(v if k is op.LITERAL else v[0]) for k, v in value if k in (op.LITERAL, op.RANGE)]
                if kind is op.IN
                else []
            )
            text += chance.choice([c for c in (*_ALPHABET[:7], *own) if _fits(kind, value, c)] or ["!"])
        elif kind not in (op.ASSERT, op.ASSERT_NOT) and (inner := _inner(kind, value)):
            times = value[0] + (value[0] < value[1] and chance.random() < 0.4) if kind in _REPEATS else 1
            text += "".join(_sample(chance.choice(inner), chance) for _ in range(times))
    return text


def _fits(kind, value, character):
    code = ord(character)
    if kind is op.IN:
        return any(_fits(*each, character) for each in value) != (value[0][0] is op.NEGATE)
    if kind is op.CATEGORY:
        words = value.name.split("_")
        return bool(re.match(_CATEGORIES[words[-1]], character)) != ("NOT" in words)
    if kind is op.RANGE:
        return value[0] <= code <= value[1]
    return (
        kind is op.ANY or (kind is op.LITERAL and code == value) or (kind is op.NOT_LITERAL and code != value)
    )
