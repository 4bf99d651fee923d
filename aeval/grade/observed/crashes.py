"""Tells a crash from a deliberate exit, such as a checker's."""

import posixpath
import re
import signal
from collections.abc import Collection
from functools import lru_cache

from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.grade.observed.complaints import without_interruptions
from aeval.grade.observed.scripts import call_of, has_failed, path_run_by
from aeval.records.transcript import Process, Step, Transcript

# An exception that a program catches and prints itself starts in a function, or isn't followed by a failure.
_UNCAUGHT_IN_PYTHON = re.compile(
    r'Traceback \(most recent call last\):\n  File "([^"\n]+)", line \d+, in (?:<module>|_run_module_as_main)'
    r'|File "([^"\n]+)", line \d+\n(?: .{0,400}\n){0,3}(?:Syntax|Indentation|Tab)Error'
)
_UNCAUGHT_IN_NODE = re.compile(r"(?m)^Node\.js v\d|^Warning: Detected unsettled top-level await")
_UNCAUGHT_IN_RUBY = r":\d+:in [`']"
# In the words of bash, dash and zsh. `${1:?usage}` is a script's own way to exit, and isn't among them.
_SHELL_ERROR = re.compile(
    r"(?m)(?<![^\s])([^\s:]{1,500}):(?: command substitution:)? ?(line )?\d+: (?:"
    r"(?P<fatal>.{1,200}: (?(2)unbound variable|parameter not set)$"
    r"|[Ss]yntax error|parse error|unexpected (?:EOF|argument|token)|conditional binary operator)"
    r"|.{0,200}(?:[Bb]ad (?:substitution|array subscript)|invalid indirect expansion"
    r"|\(error token is |arithmetic expression: |division by zero))"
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
# Python prints these and goes on, as it does with a thread's exception.
_IN_THE_BACKGROUND = re.compile(
    r"(?m)^(?:Task exception was never retrieved\nfuture: .*|Exception ignored in atexit callback.*)\n"
    r'Traceback .*\n  File "([^"\n]{1,500})"'
)
_NO_SUCH_SYNTAX = re.compile(r"(?m)^(?:jq: error: |[gm]?awk: .{0,500})(?:syntax error|missing [)}] near)")
_CANNOT_START = (126, 127)
"""A shell's statuses for a command that it can't run."""
_SHELLS = {"sh", "bash", "dash", "zsh"}


def has_crashed(process: Process, step: Step, shipped: Collection[str] = ()) -> bool:
    """It had an uncaught exception, or died of a signal that nobody sent. `shipped`: the skill's files."""
    if process.signal:
        return process.signal != signal.SIGPIPE
    call = call_of(process)
    name = posixpath.basename(call.script.value)
    if name in _failed_in_the_background(step.output) and _is_shipped(process):
        return True
    if told := step.exceptions.get(name):
        return told == "in a thread" or (told == "uncaught" and has_failed(process))
    if _has_shell_error(process, step, shipped):
        return True
    if not has_failed(process):
        return False
    output = without_interruptions(step.output)
    if re.fullmatch(r"jq|[gm]?awk", posixpath.basename(process.program)):
        return bool(_NO_SUCH_SYNTAX.search(output))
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
    return bool(mains & tops or re.search(re.escape(name) + _UNCAUGHT_IN_RUBY, output))


def first_crash(transcript: Transcript, shipped: Collection[str]) -> Step | None:
    """Or the first step that hung."""
    steps, observed = transcript.steps, transcript.observed
    return next((each for each in steps if each.timed_out or _has_crash(each, shipped, observed)), None)


def _has_crash(step: Step, shipped: Collection[str], observed: bool) -> bool:
    """Where no process can be seen, the output and the step's own status are all that there is."""
    if observed:
        crashed = (each for each in step.processes if has_crashed(each, step, shipped))
        in_the_block = step.exit_code and _has_error_in_a_sourced_file(step, shipped)
        return bool(in_the_block) or any(not _is_handled(each, step) for each in crashed)
    output = without_interruptions(step.output)
    return bool(_UNCAUGHT_IN_PYTHON.search(output) or _UNCAUGHT_IN_NODE.search(output))


def _has_shell_error(process: Process, step: Step, shipped: Collection[str]) -> bool:
    """Some count whatever the status, since they may have ended only a subshell."""
    call = call_of(process)
    own = _shell_errors(step.output).get(posixpath.basename(call.script.value), [])
    if not _is_shipped(process):  # with `-n`, the shell was only asked whether the file is sound
        return bool(own) and has_failed(process) and all(word.value != "-n" for word in call.runner)
    if has_failed(process):
        return bool(own) or (_is_shell(process) and _has_error_in_a_sourced_file(step, shipped))
    return any(error["fatal"] for error in own)


@lru_cache(8)  # a step may have thousands of processes
def _shell_errors(output: str) -> dict[str, list[re.Match[str]]]:
    """By the name of their file."""
    errors: dict[str, list[re.Match[str]]] = {}
    for error in _SHELL_ERROR.finditer(output):
        errors.setdefault(posixpath.basename(error[1]), []).append(error)
    return errors


@lru_cache(8)
def _failed_in_the_background(output: str) -> set[str]:
    return set(map(posixpath.basename, _IN_THE_BACKGROUND.findall(output)))


def _has_error_in_a_sourced_file(step: Step, shipped: Collection[str]) -> bool:
    """That is, in one of the skill's that no process ran."""
    names = _shell_errors(step.output).keys() & map(posixpath.basename, shipped)
    return bool(names and names - {posixpath.basename(path_run_by(each)) for each in step.processes})


def _is_shipped(process: Process) -> bool:
    return "/skills/" in path_run_by(process)


def _is_shell(process: Process) -> bool:
    return posixpath.basename(process.program) in _SHELLS or path_run_by(process).endswith(".sh")


def _is_handled(process: Process, step: Step) -> bool:
    """A skill's program may try code that isn't the skill's, such as its user's, and expect it to fail."""
    above = process
    while not _is_shipped(above) and above.parent is not None:
        above = step.processes[above.parent]
    if above is process or not _is_shipped(above):
        return False
    # What a shell script runs inline is its own code.
    return not _is_shell(above) or (above.exit_code == 0 and path_run_by(process).endswith(SCRIPT_SUFFIXES))
