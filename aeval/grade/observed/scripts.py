"""Which of the observed processes ran a file of the skill."""

import posixpath
import re
import signal
from collections.abc import Iterable

from msgspec import Struct

from aeval.documented.calls import Call, module_paths, split_call
from aeval.documented.shell import Word
from aeval.records.skill import Package
from aeval.records.transcript import Process, Step


class ScriptRun(Struct, eq=False):
    step: Step
    process: Process
    script: str
    """Relative to the skill, which may not ship it."""
    call: Call
    inner: bool
    """Another of the skill's scripts started it."""

    @property
    def arguments(self) -> list[str]:
        return [word.value for word in self.call.arguments]

    @property
    def worked(self) -> bool:
        return self.process.exit_code == 0

    @property
    def hung(self) -> bool:
        return self.step.timed_out and self.process.exit_code is None and not self.failed

    @property
    def time_limit(self) -> Process | None:
        """The `timeout` that it ran under."""
        above = self.process
        while above.parent is not None:
            above = self.step.processes[above.parent]
            if posixpath.basename(above.program) == "timeout":
                return above
        return None

    @property
    def cut_off(self) -> bool:
        """That `timeout` ended it, which is how a text may well stop a watcher."""
        limit = self.time_limit
        return bool(limit and (limit.exit_code == 124 or self.process.exit_code is None) and not self.failed)

    @property
    def failed(self) -> bool:
        return has_failed(self.process)

    @property
    def is_unfinished(self) -> bool:
        return self.failed or self.hung or self.cut_off

    @property
    def asks_for_help(self) -> bool:
        return bool({"--help", "-h"}.intersection(self.arguments))

    @property
    def is_a_use(self) -> bool:
        """Asking for help, and one script's call of another, aren't uses of it."""
        return not self.inner and not self.asks_for_help


def has_failed(process: Process) -> bool:
    return bool(process.exit_code) or not process.started or process.signal not in (None, signal.SIGPIPE)


def call_of(process: Process) -> Call:
    words = [Word(text, text) for text in (process.program, *process.arguments[1:])]
    call = split_call(words)
    assert call
    return call


def path_run_by(process: Process) -> str:
    """The absolute path of the script that it interprets, or else of its own program."""
    return posixpath.normpath(posixpath.join(process.cwd, call_of(process).script.value))


def within_skill(path: str, package: Package) -> str:
    """The rest of an absolute path that leads into the installed skill, by any of its links."""
    skill = package.skill
    ways = (
        rf"/\.(?:agents|claude|codex)/skills/{re.escape(skill.folder)}/|/repository/{re.escape(skill.path)}/"
    )
    return "".join(re.split(ways, path, maxsplit=1)[1:])


def script_runs(steps: Iterable[Step], package: Package) -> list[ScriptRun]:
    """In order. A script that reaches its interpreter through a shebang or a launcher counts once."""
    runs = []
    for step in steps:
        nearest: list[ScriptRun | None] = []  # for each process, its own run or its nearest ancestor's
        for process in step.processes:
            above = None if process.parent is None else nearest[process.parent]
            call = call_of(process)
            script = _script_of(process, call, package)
            if script and not (above and (above.script, above.call.arguments) == (script, call.arguments)):
                above = ScriptRun(step, process, script, call, inner=above is not None)
                runs.append(above)
            nearest.append(above)
    return runs


def last_runs(runs: Iterable[ScriptRun]) -> dict[str, ScriptRun]:
    """The last use of each script."""
    return {run.script: run for run in runs if run.is_a_use}


def _script_of(process: Process, call: Call, package: Package) -> str:
    if call.module:
        endings = tuple(f"/{path}" for path in module_paths(call.script.value))
        own = call.script.value.partition(".")[0] not in {"pip", "venv", "json", "py_compile", "pytest"}
        return next((name for name in package.files if own and f"/{name}".endswith(endings)), "")
    only_parses = any(word.value in {"-n", "--check"} for word in call.runner)
    is_looked_up = "/" not in call.script.value and call.script.value not in package.files
    launched = not call.runner and is_looked_up  # as `timeout 5 ls` finds `ls` on the PATH
    return "" if only_parses or launched else within_skill(path_run_by(process), package)
