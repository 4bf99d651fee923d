"""Lines of a shell script that never do what they look like, whatever the input."""

import re
from collections.abc import Iterator

from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.check.used import Script, scripts_in_use, shell_commands
from aeval.grade.findings import Finding

_EXITS_ON_ERROR = re.compile(r"(?m)^set -[a-z]*e|^set -o errexit")
_COUNTS_UP = re.compile(r"(?m)(?:^|;|\bthen|\belse|\bdo|&&)[ \t]*(\(\( ?(\w+)\+\+ ?\)\))[ \t]*(?:;|$)")
_COUNTS_LINES = re.compile(
    r"""\b(\w+)="?\$\([^\n]{0,200}?(grep -[a-zA-Z]{0,4}c[a-zA-Z]{0,4}) (?!''|"")[^|\n]{0,200}"""
    r"""\|\| *echo ["']?0["']?\)"""
)
# The pattern, what the script then does, and the remedy.
_SLIPS = (
    (
        r"(?ms)\A#! ?/(?:usr/)?bin/(?:env )?sh\n"
        r".*?^[ \t]*((?:if |elif |while )?\[\[ |source |set -\w*o pipefail$)",
        "is for `sh` and uses what only bash has, which fails on Debian and Ubuntu",
        "Start it with `#!/usr/bin/env bash`.",
    ),
    (
        r"(?m)(?<!\|)\| *((?:python3?|node)(?: -(?: [^|<\n]{0,200})?)? *<<)(?!<)",
        "pipes data to a program that a here-document takes the input of",
        "The data never arrives. Pass it in a file or a variable.",
    ),
    (
        r"""(?m)^[^#\n]{0,200}(?:\bpython3? -c +"|\bpython3? (?:- )?<<-? ?[A-Z]+\n)(?:[^"]|\\"){0,2000}?"""
        r"""(loads\((?:'''|\\"\\"\\"|')\$\{?\w+)""",
        "pastes JSON into Python's source, where a quote or a backslash in it breaks it",
        "Pass it on standard input, or in the environment.",
    ),
    (
        r"""(stat -f ["']?%[^|\n]{0,200}\|\| *stat (?:-c|--))""",
        "tries `stat -f` first, which on Linux prints lines about the file system before it fails",
        "They end up in the value. Try `stat -c` first.",
    ),
)


def certain_errors(subject: Subject) -> Iterator[Finding]:
    for script in scripts_in_use(subject, "shell"):
        code = re.sub(r"(?m)^[ \t]*#(?!!).*", lambda comment: " " * len(comment[0]), script.text)
        slips = [(use.start(1), what, how) for each, what, how in _SLIPS if (use := re.search(each, code))]
        for at, what, advice in (*slips, *_ends_at_one(code), *_two_zeros(code), *_local_at_top(script)):
            title = f"`{script.name}` {what}"
            yield fault_at((script.name, line_at(code, at)), "crash", title, advice, key=title, slip=what)


def _ends_at_one(code: str) -> Iterator[tuple[int, str, str]]:
    """`((n++))` has the value that `n` had, and 0 is a failure."""
    for use in _COUNTS_UP.finditer(code) if _EXITS_ON_ERROR.search(code) and "set +e" not in code else ():
        if re.search(rf"\b{use[2]}=0\b", code) and "&&" not in use[0] and not _is_tested(code, use.start()):
            advice = f"From bash 4.1, `{use[1]}` fails at 0. Write `{use[2]}=$(({use[2]} + 1))`."
            yield use.start(1), "ends at its first count, because of `set -e`", advice
            return


def _is_tested(code: str, at: int) -> bool:
    """`set -e` is off in a function that is called as a condition."""
    body = code[max(at - 20_000, 0) : at].rpartition("\n}")[2]
    inside = re.search(r"(?m)^(?:function )?(\w+)\(\) ?\{$", body)
    return bool(inside and re.search(rf"\bif (! )?{inside[1]}\b|\b{inside[1]}\b[^\n|]{{0,99}}\|\|", code))


def _two_zeros(code: str) -> Iterator[tuple[int, str, str]]:
    """Only where the count is reckoned with, or tested for none. `-gt 0` fails, and so comes out right."""
    for use in list(_COUNTS_LINES.finditer(code))[:20]:
        value = rf"\$\{{?{use[1]}\b\}}?\"?"
        reckoned = rf"\$\(\([^)\n]{{0,99}}\b{use[1]}\b|--argjson \w+ \"?{value}|{value} (-eq|==?) \"?0"
        if re.search(reckoned, code) and not re.search(rf"\b{use[1]}=[^\n]{{0,99}}\b{use[1]}\b", code):
            what = "gets two lines of `0` from `grep -c … || echo 0` where nothing matches"
            yield use.start(2), what, "`grep -c` prints its own 0. Use `|| true`."
            return


def _local_at_top(script: Script) -> Iterator[tuple[int, str, str]]:
    for command in shell_commands(script.text) if "local " in script.text else ():
        if command.program == "local" and not command.in_function:
            yield command.start, "has `local` outside a function, which bash refuses", "Leave the word out."
            return
