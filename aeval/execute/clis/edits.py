"""Turns a CLI's own kinds of edit into steps that the recorder can repeat."""

import posixpath
import re
from itertools import takewhile
from operator import eq
from shlex import quote
from typing import Any

from msgspec.structs import replace

from aeval.records.transcript import Step

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *+(.*\S)", re.MULTILINE)


def edited_paths(arguments: dict[str, Any], cwd: str) -> list[str]:
    named = arguments.get("file_path") or arguments.get("notebook_path")
    paths = [str(named)] if named else _PATCHED.findall(str(arguments.get("command", "")))
    return list(dict.fromkeys(posixpath.normpath(posixpath.join(cwd, path)) for path in paths))


def edit_step(step: Step, before: str | None, after: str | None) -> Step:
    """The smallest unambiguous edit, so that a replay can leave out another edit to the same file."""
    if after is None:
        command = f"rm -- {quote(step.path)}"
        return replace(step, tool="run_command", command=command, path="", content="", replaces="")
    if not before or step.tool == "write_file":
        return replace(step, tool="write_file", content=after, replaces="")
    if before.count(step.replaces) == 1 and before.replace(step.replaces, step.content) == after:
        return step
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    context = 1
    while not (span := "".join(old[head : len(old) - tail])) or before.count(span) > 1:
        head, tail, context = max(head - context, 0), max(tail - context, 0), context * 2
    return replace(step, replaces=span, content="".join(new[head : len(new) - tail]))


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines both start with."""
    return len(list(takewhile(bool, map(eq, old, new))))
