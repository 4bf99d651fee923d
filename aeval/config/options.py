"""The options that a flag, an AEVAL_* variable or `aeval.yaml` can set, and the values that each takes."""

from collections.abc import Collection
from typing import get_args

from aeval.config.nodes import nearest
from aeval.config.quoting import quoted
from aeval.errors import UsageError
from aeval.records.settings import THINKING_LEVELS, RuntimeName, SandboxKind

_MOST = {"jobs": 256, "trials": 1000}
_CHOICES = {
    "thinking": THINKING_LEVELS,
    "runtime": get_args(RuntimeName),
    "sandbox": get_args(SandboxKind),
    "compare": ("base", "none"),
    "approve": ("allow", "ask", "deny"),
}
OPTIONS = ("model", "grader", "budget", *_CHOICES, *_MOST)


def read_option(name: str, text: str, where: str) -> str | int:
    """`where` names the flag, the variable or the file's line, for an error."""
    if name in _CHOICES:
        return one_of(_CHOICES[name], text, where)
    if name not in _MOST:
        return text
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= _MOST[name]):
        raise UsageError(f"{where} must be a whole number from 1 to {_MOST[name]}, not {quoted(text)}.")
    return int(text)


def one_of(choices: Collection[str], text: str, where: str) -> str:
    if text.lower() not in choices:
        raise UsageError(f"{where} can't be {quoted(text)}. {nearest(text.lower(), choices)}")
    return text.lower()
