"""The paths that a script works out from where it lies itself."""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from aeval.check.sightings import line_at
from aeval.check.used import Script, python_nodes, without_comments
from aeval.hosts import PLUGIN_ROOT

Use = tuple[int, str]
"""A line, and a path that starts as the script's own name does."""

_ITSELF = r"\$(?:0|\{0\}|\{BASH_SOURCE(?:\[0\])?(?::-\$0)?\})"
_OURS = "\0"  # starts a path that has been worked out
_SHELL_STEPS = (
    (re.compile(r"\$\(dirname (?:-- )?(\0[\w./-]*)\)"), r"\1/.."),
    (re.compile(r"\$\( ?cd (?:-[P-] )*(\0[\w./-]*) *(?:[&2]?> ?/dev/null *)?&& pwd(?: -P)? ?\)"), r"\1"),
)
_SENTENCE = re.compile(r'(?<= )"[A-Za-z-][^" \n]{0,99}+ [^"\n]{0,300}+"')
_CALL = re.compile(
    r"(?:^ *|[(|&;] ?|\b(?:if|then|exec|python3?|bash|sh|node|uv run) )\0([\w./-]++)((?: ++[\w${}./=:-]++)*+)"
)
_JOINED = re.compile(
    r"""(?:join|resolve)\(\s*(?:__dirname|import\.meta\.dir(?:name)?)((?:,\s*["'][\w./-]+["'])+)\s*\)"""
    r"""|new URL\((["']\.[\w./-]+["']), import\.meta\.url"""
)
_IMPORTED = re.compile(
    r"""(?m)(?:^(?:import|export|\}) (?!type )[^\n'"`]{0,300}|^[^\n'"`]{0,200}require\()"""
    r"""["'](\.\.?/[\w./-]+)["']"""
)


def own_paths(script: Script, plugin_root: str = "") -> Iterator[Use]:
    """`plugin_root` is what the host's variable stands for, where the script gets it."""
    code = without_comments(script.text)
    if script.language == "python":
        yield from _in_python(script) if "__file__" in code else ()
    elif script.language == "shell":
        for number, line in _worked_out(script.name, code, plugin_root):
            yield from ((number, path) for path in re.findall(r"\0([\w./-]++)(?![$*{])", line))
    else:
        for use in _JOINED.finditer(code):
            parts = re.findall(r"[\w./-]+", use[1] or use[2])
            yield line_at(code, use.start()), "/".join([script.name, "..", *parts])


def own_calls(script: Script, plugin_root: str = "") -> Iterator[tuple[int, str, list[str]]]:
    """Where a shell script runs such a path: the line, the path and the plain words after it."""
    code = without_comments(script.text) if script.language == "shell" else ""
    # Quotes are dropped from paths, so a quoted sentence is blanked first, or it would read as words.
    for number, line in _worked_out(script.name, _SENTENCE.sub("'", code), plugin_root):
        yield from ((number, call[1], call[2].split()) for call in _CALL.finditer(line))


def node_imports(script: Script) -> Iterator[Use]:
    for use in _IMPORTED.finditer(script.text) if script.language == "node" else ():
        if not use[0].lstrip().startswith(("//", "*")):
            yield line_at(script.text, use.start(1)), f"{script.name}/../{use[1]}"


def _worked_out(name: str, code: str, plugin_root: str) -> Iterator[tuple[int, str]]:
    """The lines of a shell script that have such a path, with the path in place of its variables."""
    known = {PLUGIN_ROOT: _OURS + plugin_root} if plugin_root else {}
    settings = Counter(re.findall(r"\b(\w+)=", code))
    for number, line in enumerate(code.replace('"', "").split("\n"), 1):
        line = re.sub(_ITSELF, lambda _: _OURS + name, line)
        line = re.sub(r"\$\{(\w+)\}|\$(\w+)", lambda use: known.get(use[1] or use[2], use[0]), line)
        if _OURS not in line:
            continue
        for pattern, result in _SHELL_STEPS * 3:
            line = pattern.sub(result, line)
        setting = re.fullmatch(r"\s*(?:readonly |export )?(\w+)=(\0[\w./-]*)\s*", line)
        if setting and settings[setting[1]] == 1:
            known[setting[1]] = setting[2]
        yield number, line


def _in_python(script: Script) -> Iterator[Use]:
    nodes, known = python_nodes(script.text), {"__file__": script.name}
    stores = Counter(it.id for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store))
    stores.update(it.arg for it in nodes if isinstance(it, ast.arg))
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if stores[name] == 1 and (path := _value(value, known)):
                known[name] = path
    for node in nodes:
        if isinstance(node, ast.BinOp | ast.Call) and (path := _value(node, known)):
            yield node.lineno, path


def _value(node: ast.AST, known: dict[str, str], depth: int = 20) -> str:
    """Empty for anything but `pathlib`'s and `os.path`'s steps from what is known."""
    start, steps = node, list[ast.expr]()
    up = ast.Constant("..")
    match node:
        case ast.Name(name):
            return known.get(name, "")
        case ast.Attribute(start, "parent") | ast.Call(ast.Attribute(attr="dirname"), [start]):
            steps = [up]
        case ast.Subscript(ast.Attribute(start, "parents"), ast.Constant(int(count))) if count < depth:
            steps = [up] * (count + 1)
        case ast.BinOp(start, ast.Div(), step):
            steps = [step]
        case ast.Call(
            ast.Attribute(attr="join" | "abspath" | "realpath") | ast.Name("Path" | "str"), [start, *steps]
        ):
            pass
        case ast.Call(ast.Attribute(start, "resolve" | "absolute"), []):
            pass
        case _:
            return ""
    parts = [each.value for each in steps if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    base = _value(start, known, depth - 1) if depth and len(parts) == len(steps) else ""
    return base and posixpath.join(base, *parts)
