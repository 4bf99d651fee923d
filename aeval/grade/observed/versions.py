"""Whether a failure comes of a Python or a Node that is older than the skill says it needs."""

import platform
import re
import subprocess
from contextlib import suppress
from functools import cache

from aeval.documented.manual import Manual

Version = tuple[int, ...]

_OF_ITS_AGE = {
    "Python": re.compile(
        r"^(Syntax|Import)Error|^AttributeError: (?!'NoneType|'Namespace)|^TypeError: .{0,99}keyword"
        r"|(?i:python\W{0,9}(version\W{1,9})?3)"
        r"|No module named '(annotationlib|compression|profiling|string\.|concurrent\.)"
    ),
    "Node": re.compile(
        r"^SyntaxError|^ReferenceError: ([A-Z]|navigator|crypto|fetch)|is not a (function|constructor)"
        r"|ERR_(UNKNOWN_|REQUIRE_ESM|IMPORT_)|node: bad option"
        r"|^(?!Node\.js v).{0,99}(?i:\bnode(\.?js)?\W{0,9}(version\b|v?\d\d\b))"
    ),
}
"""What a lack of newer syntax or library looks like, and a script's own check. Any other bug still counts."""
_DECLARED = {
    "Python": re.compile(r"""requires-python *= *["']([^"'\n]{1,99})"""),
    "Node": re.compile(r'"engines"\s*:\s*\{[^{}]{0,300}?"node"\s*:\s*"([^"]{1,99})'),
}
_PINS = {"Python": (".python-version",), "Node": (".nvmrc", ".node-version")}
_STATED = {
    "Python": re.compile(r"(?i)\bpython(?:-version)?[^\w\n<]{0,9}(?:version )?(3\.\d+)"),
    "Node": re.compile(r"(?i)\bnode(?:\.?js)?[^\w\n<]{0,9}(?:version |v)?(\d\d(?:\.\d+)?)\b"),
}
_LOWER_BOUND = re.compile(r"(?<![\d.])(<=?|!=)? ?v?(\d{1,4}(?:\.\d{1,4}){0,2})")


def too_old(complaint: str, output: str, manual: Manual) -> str:
    """`output` says which scripts failed."""
    name = "Python" if 'File "' in output or "python" in complaint.lower() else "Node"
    if not _OF_ITS_AGE[name].search(complaint):
        return ""
    # A script's own block speaks for that script alone, if the failure shows which one ran.
    files = manual.package.files
    ran = [path for path in files if path.endswith(".py") and path.rpartition("/")[2] in output]
    declaring = [path for path in files if not ran or path in ran or not path.endswith(".py")]
    declared = [each for path in declaring for each in _DECLARED[name].findall(files[path].text[:20_000])]
    declared += [file.text[:99] for path, file in files.items() if path in _PINS[name]]
    stated = min(map(_lowest, _STATED[name].findall(manual.text)), default=())
    needed = max([stated, *map(_lowest, declared)])
    if not needed or not (found := _installed(name)) or _lowest(found) >= needed:
        return ""
    wanted = ".".join(map(str, needed))
    return f"The skill needs {name} {wanted} or later, and this is {found}. Run aeval with a newer one."


def _lowest(allowed: str) -> Version:
    """Of `>=3.12,<4` or `^20.19 || >=22`."""

    def bound(part: str) -> Version:
        numbers = (number for sign, number in _LOWER_BOUND.findall(part) if not sign)
        return tuple(map(int, filter(None, next(numbers, "").split("."))))

    return min(map(bound, allowed.split("||")))


@cache
def _installed(name: str) -> str:
    if name == "Python":
        return platform.python_version()
    with suppress(OSError):
        return subprocess.run(["node", "--version"], capture_output=True, text=True).stdout.strip("v\n")
    return ""
