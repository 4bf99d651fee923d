"""Tells a crash from a deliberate exit, such as a checker's."""

import posixpath
import re
import signal

from aeval.grade.observed.scripts import call_of, has_failed
from aeval.records.transcript import Process, Step

# An exception that a program catches and prints itself starts in a function, or isn't followed by a failure.
_UNCAUGHT_IN_PYTHON = re.compile(
    r'Traceback \(most recent call last\):\n  File "([^"\n]+)", line \d+, in (?:<module>|_run_module_as_main)'
    r'|File "([^"\n]+)", line \d+\n(?: .{0,400}\n){0,3}(?:Syntax|Indentation|Tab)Error'
)
_UNCAUGHT_IN_NODE = re.compile(r"(?m)^Node\.js v\d")
_UNCAUGHT_ELSEWHERE = (
    r"(?::\d+:in [`']"  # Ruby
    r"|: (?:line )?\d+: (?:[Ss]yntax error|\w+: (?:unbound variable|parameter not set)"
    r"|.{0,80}[Bb]ad substitution))"
)
_NOT_ITS_OWN_DOING = re.compile(r"(?m)^(BrokenPipeError|KeyboardInterrupt)\b|\bEPIPE\b")


def has_crashed(process: Process, output: str) -> bool:
    """It died of an uncaught exception, or of a signal that nobody sent. `output` is its whole step's."""
    if process.signal:
        return process.signal != signal.SIGPIPE
    if not has_failed(process) or _NOT_ITS_OWN_DOING.search(output):
        return False
    call = call_of(process)
    name = posixpath.basename(call.script.value)
    if re.fullmatch(r"node(js)?", posixpath.basename(process.program)) or name.endswith("js"):
        return bool(_UNCAUGHT_IN_NODE.search(output))
    is_inline = not call.runner and name.startswith("python")
    mains = (
        {"<stdin>", "<string>"} if is_inline else {"<frozen runpy>", "runpy.py"} if call.module else {name}
    )
    tops = {posixpath.basename("".join(found)) for found in _UNCAUGHT_IN_PYTHON.findall(output)}
    return bool(mains & tops or re.search(re.escape(name) + _UNCAUGHT_ELSEWHERE, output))


def has_crash(step: Step, *, observed: bool) -> bool:
    """Where no process can be seen, the output and the step's own status are all that there is."""
    if observed:
        return any(has_crashed(process, step.output) for process in step.processes)
    uncaught = _UNCAUGHT_IN_PYTHON.search(step.output) or _UNCAUGHT_IN_NODE.search(step.output)
    return bool(uncaught) and not _NOT_ITS_OWN_DOING.search(step.output)
