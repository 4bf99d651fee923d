"""Records a CLI's steps. Its hooks say what it is about to do; what came of that we see for ourselves."""

import shlex
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedIOBase

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aeval.errors import AevalError
from aeval.execute import file_tools
from aeval.execute.clis.cli import STATE
from aeval.execute.clis.edits import edit_step, edited_paths
from aeval.execute.clis.hooks import Event, asked_for
from aeval.execute.file_tools import FileToolError, relative
from aeval.execute.recorder import MAX_OUTPUT, WRITING_TOOLS, Recorder
from aeval.execute.trial import Allowance
from aeval.paths import is_within
from aeval.records.layout import TRIAL
from aeval.records.transcript import Step
from aeval.sandbox.process_log import ProcessLog

MAX_REPORT = 32 << 20
_KILLED = (None, 130, 137, 143)
"""The statuses of a command that didn't end by itself: none, or that of SIGINT, SIGKILL or SIGTERM."""


class Report(Struct):
    """One line from the hook or from `reporter.py`."""

    hook: Event | None = None
    shell: str | None = None
    cwd: str = ""
    pid: int = 0
    output: str = ""
    status: int | None = None


@dataclass(eq=False)
class ReportedCall:
    """A step that has been announced and hasn't ended."""

    step: Step
    position: int
    started: float = field(default_factory=time.monotonic)
    running: bool = False
    """Its shell has reported in."""
    log: ProcessLog = field(default_factory=ProcessLog)
    output: bytearray = field(default_factory=bytearray)
    before: dict[str, str | None] = field(default_factory=dict)
    """The files that it is about to edit."""
    loads: bool = False
    """It loads a skill, whose own commands no hook announces."""


class Observer:
    def __init__(
        self,
        recorder: Recorder,
        allowance: Allowance,
        admit: Callable[[Step], str],
        reporting: Callable[[str], str],
    ) -> None:
        """`admit` says why a step mustn't run, or nothing. `reporting` is the `Cli`'s."""
        self.hooked = False
        self.said = ""
        self._recorder = recorder
        self._allowance = allowance
        self._admit = admit
        self._reporting = reporting
        self._calls: dict[str, ReportedCall] = {}
        self._lock = threading.Lock()

    def listen(self, incoming: BufferedIOBase, outgoing: BufferedIOBase) -> None:
        """Serves one run of the hook or the reporter."""
        call = None
        with suppress(OSError, ValueError, RecursionError, AevalError):
            while line := incoming.readline(MAX_REPORT):
                report = msgspec.json.decode(self._as_recorded(line), type=Report)
                answer = ""
                with self._lock:
                    if report.hook:
                        answer = self._hook(report.hook) or self._to_report(report.hook, line)
                    elif report.shell is not None:
                        call, denial = self._shell(report.shell, report.cwd)
                        if call:
                            call.log = self._recorder.sandbox.expect_command(report.pid, helpers=STATE)
                        answer = f"{self._allowance.command_seconds} {denial}"
                    elif call and len(call.output) < 2 * MAX_OUTPUT:
                        call.output += report.output.encode("latin-1", errors="replace")
                    if call and report.status is not None:
                        self._end_command(call, report.status)
                if report.hook or report.shell is not None or report.status is not None:
                    outgoing.write(f"{answer}\n".encode())
        if call:
            with self._lock, suppress(AevalError):  # The run may have been stopped.
                self._end_command(call, None)

    def finish(self) -> None:
        """Records what was announced and never ended."""
        with self._lock:
            for call in reversed(list(self._calls.values())):
                if call.running:
                    self._end_command(call, None)
                elif call.step.tool in WRITING_TOOLS:
                    step = replace(call.step, exit_code=1, output="The CLI didn't run it.", refused=True)
                    self._recorder.record(step, call.position)
            self._calls.clear()

    def _as_recorded(self, line: bytes) -> bytes:
        return line.replace(msgspec.json.encode(str(self._recorder.installation.root))[1:-1], TRIAL.encode())

    def _to_report(self, event: Event, line: bytes) -> str:
        """From the line as it came, since the command is to run with the trial's real paths."""
        if (event.hook_event_name, event.tool_name) != ("PreToolUse", "Bash"):
            return ""
        as_it_came = msgspec.json.decode(line, type=Report).hook
        return self._reporting(as_it_came.argument("command")) if as_it_came else ""

    def _hook(self, event: Event) -> str:
        self.hooked = True
        if event.hook_event_name == "PreToolUse":
            return self._begin(event)
        call = self._calls.get(event.tool_use_id)
        if call and not call.running and not event.arguments.get("run_in_background"):
            del self._calls[event.tool_use_id]
            self._end(call, event)
        return ""

    def _begin(self, event: Event) -> str:
        if not (step := asked_for(event, self._recorder.installation.skills)):
            return ""
        # Codex turns a command that is only a patch into a call of its own, and never starts the shell.
        if event.tool_name == "apply_patch" and (parent := self._calls.get(event.parent_tool_use_id or "")):
            self.said = parent.step.said
            del self._calls[event.parent_tool_use_id or ""]
        step.said, self.said = self.said, ""
        paths = edited_paths(event.arguments, event.cwd) if step.tool in ("write_file", "edit_file") else []
        step.path = step.path or ", ".join(map(relative, paths))
        if denial := self._open(event.tool_use_id, step):
            return denial
        call = self._calls[event.tool_use_id]
        call.before = {relative(path): self._text(path) for path in paths}
        call.loads = event.tool_name == "Skill"
        return ""

    def _open(self, name: str, step: Step) -> str:
        """Adds the call, or says why it mustn't run."""
        if denial := self._admit(step):
            self._recorder.refuse(step, denial)
            return denial
        if not self._calls:
            self._recorder.sandbox.denied()  # what the CLI was refused for itself is no step's
        self._calls[name] = ReportedCall(step, len(self._recorder.steps))
        return ""

    def _end(self, call: ReportedCall, event: Event) -> None:
        failed = event.hook_event_name == "PostToolUseFailure"
        output = self._recorder.mask(event.output)[: file_tools.MAX_INSTRUCTIONS]
        seconds = round(time.monotonic() - call.started, 3)
        step = replace(call.step, exit_code=int(failed), output=output, seconds=seconds)
        if step.tool in WRITING_TOOLS:
            step.denied = self._recorder.sandbox.denied()
        if call.before:
            self._end_edit(step, call.before)
            return
        if step.tool == "run_command":  # It ran in a shell that doesn't report to us.
            step.exit_code = 1 if failed else None
            step.changes, step.contacts = self._recorder.changes(), self._recorder.sandbox.contacts()
        elif call.loads and not failed:
            step.output = self._recorder.mask(self._text(step.path) or "")
        self._recorder.record(step)

    def _end_edit(self, step: Step, before: dict[str, str | None]) -> None:
        mask = self._recorder.mask
        steps = []
        for path, old in before.items():
            if (new := self._text(path)) != old:
                edit = edit_step(replace(step, path=path, exit_code=0, output=f"Changed {path}."), old, new)
                steps.append(replace(edit, content=mask(edit.content), replaces=mask(edit.replaces)))
        steps = steps or [replace(step, refused=step.exit_code != 0)]
        for change in self._recorder.changes():
            owners = (each for each in steps if is_within(each.path, change.path))
            removers = (each for each in steps if change.kind == "deleted" and each.tool == "run_command")
            owner = next(owners, None) or next(removers, steps[0])
            owner.changes = [*owner.changes, change]
        for each in steps:
            self._recorder.record(each)

    def _text(self, path: str) -> str | None:
        try:
            return file_tools.read_bytes(self._recorder.sandbox, path).decode(errors="replace")
        except FileToolError:
            return None

    def _shell(self, text: str, cwd: str) -> tuple[ReportedCall | None, str]:
        """Finds the command that this shell runs, or why it mustn't. Claude Code wraps it in an `eval`."""
        words = [text]
        with suppress(ValueError):
            words += shlex.split(text)
        waiting = [each for each in self._calls.values() if not each.running]
        waiting = [each for each in waiting if each.loads or each.step.tool == "run_command"]
        # It may also have moved a redirection, and then only the order tells.
        exact = (each for each in waiting if not each.loads and each.step.command in words)
        call = next(exact, waiting[-1] if waiting else None)
        if not call or call.loads:  # It is a !`command` of a skill that a tool or a `/name` loads.
            wrapped = [words[at] for at in range(2, len(words)) if words[at - 2 : at] == ["&&", "eval"]]
            if not wrapped:
                return None, ""
            agent = call.step.agent if call else ""
            step = Step(number=0, tool="run_command", command=wrapped[-1], agent=agent)
            if denial := self._open(name := str(id(step)), step):
                return None, denial
            call = self._calls[name]
        call.running, call.step.cwd = True, relative(cwd)
        return call, ""

    def _end_command(self, call: ReportedCall, status: int | None) -> None:
        if call not in self._calls.values():
            return
        self._calls = {name: other for name, other in self._calls.items() if other is not call}
        if status is None:
            self._allowance.command_was_stopped()
        overtaken = any(step.tool == "run_command" for step in self._recorder.steps[call.position :])
        background = overtaken and status in _KILLED
        step = replace(
            call.step,
            exit_code=status,
            output=self._recorder.mask(call.output.decode(errors="replace")),
            background=background,
            timed_out=status is None and not background,
            seconds=round(time.monotonic() - call.started, 3),
            changes=self._recorder.changes(),
            contacts=self._recorder.sandbox.contacts(),
            denied=self._recorder.sandbox.denied(),
        )
        self._recorder.list_processes(step, call.log)
        self._recorder.record(step, call.position if background else None)
