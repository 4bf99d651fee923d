"""A trial's steps as commands that a reproduction can hold."""

import posixpath
import shlex
from collections.abc import Iterable

from aeval.documented.shell import parse
from aeval.execute.file_tools import absolute, relative
from aeval.grade.observed.scripts import ScriptRun
from aeval.records.transcript import Step
from aeval.text import writing

_EDIT = (
    "import sys; path, old, new = sys.argv[1:]; text = open(path, newline='').read();"
    " open(path, 'w', newline='').write(text.replace(old, new, 1))"
)
_LEAVE_THE_SHELL_CHANGED = {
    "cd",
    "pushd",
    "export",
    "source",
    ".",
    "set",
    "unset",
    "trap",
    "exec",
    "umask",
    "",
}


def as_commands(steps: Iterable[Step]) -> list[str]:
    """Those that may have changed something. Each had a shell of its own, so none may affect the next's."""
    return [command for step in steps if not step.refused and (command := _of_step(step))]


def as_command(run: ScriptRun) -> str:
    """One run of a script, by the trial's own interpreter: one that the agent installed isn't there."""
    runner = [posixpath.basename(word.value) for word in run.call.runner]
    if runner[:1] == ["uv"]:
        runner = ["python"] if "--with" in runner else runner
    command = shlex.join([*runner, run.call.script.value, *run.arguments])
    folder = relative(run.process.cwd)
    return command if folder == "." else f"(cd {shlex.quote(folder)} && {command})"


def with_errors_shown(command: str) -> str:
    """Without the redirections that send its errors to a file, into a pipe or nowhere."""
    redirects = {each for simple in parse(command) for each in simple.redirects}
    for each in sorted(redirects, key=lambda each: -each.target.start):
        start = command.rfind(each.operator, 0, each.target.start)
        if each.operator.startswith("2>"):
            command = command[:start] + command[each.target.end :]
        elif each.operator.startswith("&>"):
            command = command[:start] + command[start + 1 :]
    return command


def _of_step(step: Step) -> str:
    if step.tool == "write_file" and not step.exit_code:
        return writing(relative(step.path), step.content)
    if step.tool == "edit_file" and not step.exit_code:
        return shlex.join(["python", "-c", _EDIT, absolute(step.path), step.replaces, step.content])
    if step.tool != "run_command":
        return ""
    command = step.command
    if step.cwd != "." and not step.carries:
        command = f"cd {shlex.quote(step.cwd)}\n{command}"
    if step.background:
        return f"({command}\n) >/dev/null 2>&1 & sleep 1"
    if not step.carries and any(each.program in _LEAVE_THE_SHELL_CHANGED for each in parse(command)):
        return f"( {command}\n)" if "\n" in command or "#" in command else f"( {command} )"
    return command
