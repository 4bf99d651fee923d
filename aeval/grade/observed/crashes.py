"""Tells a crash from a deliberate exit, such as a checker's."""

import posixpath
import re
import signal

from aeval.grade.observed.scripts import call_of, has_failed, path_run_by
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
    r"|.{0,80}[Bb]ad substitution|.{0,80}(?:division by (?:0|zero)|syntax error: operand expected)))"
)
# A script's own `die` is Perl's way to exit with a message, so only the interpreter's errors count.
_RAISED_BY_PERL = re.compile(
    r"(?m)^(?:Undefined subroutine &|Can't (?:call|locate object) method \"|Can't take (?:log|sqrt) of "
    r"|Can't use (?:string \(|an undefined value as )|Not an? [A-Z]+ reference|Global symbol \""
    r"|Illegal (?:division by|modulus) zero|Modification of (?:a read-only|non-creatable)"
    r"|Too (?:few|many) arguments for subroutine)"
    r".{0,300} at \S{1,300} line \d"
    r"|^Execution of \S{1,300} aborted due to compilation errors"
)
_NOT_ITS_OWN_DOING = re.compile(r"(?m)^(BrokenPipeError: |KeyboardInterrupt$|Error: (write )?EPIPE\b)")
_CANNOT_START = (126, 127)
"""A shell's statuses for a command that it can't run."""
_SHELLS = {"sh", "bash", "dash", "zsh"}


def has_crashed(process: Process, step: Step) -> bool:
    """It had an uncaught exception, or died of a signal that nobody sent."""
    if process.signal:
        return process.signal != signal.SIGPIPE
    call, output = call_of(process), step.output
    name = posixpath.basename(call.script.value)
    told = step.exceptions.get(name)
    if told == "caught" or not (has_failed(process) or told == "in a thread"):
        return False
    if _NOT_ITS_OWN_DOING.search(output):
        return False
    if told:
        return True
    if posixpath.basename(process.program) == "perl" or name.endswith(".pl"):
        return bool(_RAISED_BY_PERL.search(output))
    if re.fullmatch(r"node(js)?", posixpath.basename(process.program)) or name.endswith("js"):
        return bool(_UNCAUGHT_IN_NODE.search(output))
    if process.exit_code in _CANNOT_START and re.search(
        rf"/skills/\S{{0,300}}{re.escape(name)}: (line )?\d+: ", output
    ):
        return True
    is_inline = not call.runner and name.startswith("python")
    mains = (
        {"<stdin>", "<string>"} if is_inline else {"<frozen runpy>", "runpy.py"} if call.module else {name}
    )
    tops = {posixpath.basename("".join(found)) for found in _UNCAUGHT_IN_PYTHON.findall(output)}
    return bool(mains & tops or re.search(re.escape(name) + _UNCAUGHT_ELSEWHERE, output))


def has_crash(step: Step, *, observed: bool) -> bool:
    """Where no process can be seen, the output and the step's own status are all that there is."""
    if observed:
        return any(has_crashed(each, step) and not _is_handled(each, step) for each in step.processes)
    uncaught = _UNCAUGHT_IN_PYTHON.search(step.output) or _UNCAUGHT_IN_NODE.search(step.output)
    return bool(uncaught) and not _NOT_ITS_OWN_DOING.search(step.output)


def _is_handled(process: Process, step: Step) -> bool:
    """A skill's program may try code that isn't the skill's, such as its user's, and expect it to fail."""

    def is_shipped(each: Process) -> bool:
        return "/skills/" in path_run_by(each)

    above = process
    while not is_shipped(above) and above.parent is not None:
        above = step.processes[above.parent]
    is_shell = posixpath.basename(above.program) in _SHELLS or path_run_by(above).endswith(".sh")
    return above is not process and is_shipped(above) and not is_shell
