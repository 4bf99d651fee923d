"""Performs steps in a sandbox and records what aeval saw of each, whatever the agent says of it."""

import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from aeval.errors import AevalError
from aeval.execute import file_tools, session, tracebacks
from aeval.execute.changes import changes_between
from aeval.execute.file_tools import FileToolError, absolute, relative
from aeval.execute.skills_used import skills_in
from aeval.execute.snapshot import TrialSnapshot
from aeval.hosts import TEXT_VARIABLES
from aeval.install.dates import git_dates
from aeval.install.installer import Installation
from aeval.records.contract import Case
from aeval.records.transcript import FileChange, Step
from aeval.sandbox import Completed, Sandbox, files, open_sandbox
from aeval.sandbox.masking import mask
from aeval.sandbox.output import GAP, gap
from aeval.sandbox.process_log import ProcessLog
from aeval.text import one_line, without_middle

MAX_OUTPUT = 100_000
MOST_SEARCHED = 16_000_000
"""Of a command's output, where an assertion looks through it."""
MOST_START_UP = 20
"""Seconds that a repeated background job may keep the next step waiting."""
_PAUSE = "read -t 1 <> <(:) || :"  # `sleep 1` would be listed among the step's processes
WRITING_TOOLS = ("run_command", "write_file", "edit_file")


class SetupFailed(AevalError):
    def __init__(self, command: str, completed: Completed) -> None:
        super().__init__(_failure("setup", command, completed))
        self.command = command
        self.completed = completed


def _failure(stage: str, command: str, completed: Completed) -> str:
    how = "didn't end in time" if completed.timed_out else f"exited {completed.exit_code}"
    said = one_line(completed.output[-300:], 300)
    return f"The {stage} command `{one_line(command)}` {how}" + (f": {said}" if said else ".")


class Recorder:
    def __init__(
        self, sandbox: Sandbox, installation: Installation, on_step: Callable[[Step], object] | None = None
    ) -> None:
        self.sandbox = sandbox
        self.installation = installation
        self.steps: list[Step] = []
        self.skills_used: list[str] = []
        self.ignored = {relative(session.STATE)}
        """Paths that hold the runtime's own state, and not the agent's work."""
        self.as_on_a_host: dict[str, None] = {}
        """Unsets, for an agent's or a skill's commands, the variables that only a contract's own get."""
        self.printed: list[str] = []
        """The commands' outputs, with the middles that their steps leave out."""
        self._most_printed = MAX_OUTPUT
        self._on_step = on_step
        self._timeout = 600.0
        self._hears_tracebacks = False
        self._snapshot: TrialSnapshot | None = None
        self._logs: list[tuple[Step, ProcessLog]] = []
        self._lock = threading.RLock()

    def set_up(self, case: Case) -> None:
        """Builds the fixture. What that changes is never put down to a step."""
        self._timeout = case.timeout
        if any(each.kind == "output_contains" for each in case.assertions):
            self._most_printed = MOST_SEARCHED
        self.as_on_a_host = {
            name: None for name in TEXT_VARIABLES if name not in case.env and not case.commands
        }
        env = self.installation.policy.env
        dates = {name: date for name, date in git_dates().items() if name not in env}
        for command in case.setup:
            done = self.sandbox.run(command, timeout=case.timeout, env=dates)
            if done.exit_code:
                raise SetupFailed(command, done)
        self.sandbox.calls()
        self._snapshot = None

    def hear_tracebacks(self) -> None:
        """For a text that is followed with no agent, where nobody would look into a silent failure."""
        tracebacks.listen(self.installation)
        self.ignored.add(f"../{tracebacks.LOG}")
        self.sandbox.before_start = partial(tracebacks.listen_to, self.installation)
        self._hears_tracebacks = True

    def tear_down(self, case: Case) -> list[str]:
        """Works on a copy of the trial's folder, which grading has yet to read. Returns what went wrong."""
        if not case.teardown:
            return []
        self.sandbox.reset()  # so that nothing swaps a link in while we copy
        root = self.installation.root
        copy = root.with_name(f"{root.name}-teardown")
        try:
            subprocess.run(["cp", "-a", root, copy], stderr=subprocess.DEVNULL, check=False)
            copy.mkdir(exist_ok=True)  # what it undoes elsewhere matters even if the disk is full
            with open_sandbox(replace(self.sandbox.policy, root=copy)) as sandbox:
                ran = [(command, sandbox.run(command, timeout=case.timeout)) for command in case.teardown]
        finally:
            files.remove_tree(copy)
        return [_failure("teardown", self.mask(command), done) for command, done in ran if done.exit_code]

    def read_file(self, path: str) -> Step:
        return self.perform(Step(number=0, tool="read_file", path=path))

    def perform(self, step: Step, timeout: float | None = None) -> Step:
        """Does what `step` asks, and records it with its results."""
        if step.tool in WRITING_TOOLS:
            self.watch()
        started = time.monotonic()
        if step.tool == "run_command":
            step = self._run(step, self._timeout if timeout is None else timeout)
        else:
            try:
                step = replace(step, output=self._use_file_tool(step))
            except FileToolError as error:
                step = replace(step, exit_code=1, output=str(error), denied=error.denied)
        step.seconds = round(time.monotonic() - started, 3)
        if step.tool in WRITING_TOOLS:
            step.changes = self.changes()
        return self.record(step)

    def refuse(self, step: Step, reason: str) -> Step:
        return self.record(replace(step, exit_code=1, output=reason, refused=True))

    def record(self, step: Step, position: int | None = None) -> Step:
        """Adds a step that has ended, at the end unless it is given a position among the others."""
        with self._lock:
            position = len(self.steps) if position is None else position
            if step.tool in ("run_command", "mcp_tool") and not step.refused:
                step.calls = step.calls + self.sandbox.calls()
            self.steps.insert(position, step)
            for number, later in enumerate(self.steps[position:], position + 1):
                later.number = number
            used = skills_in(step, self.installation.skills)
            self.skills_used[:] = dict.fromkeys(self.skills_used + used)
        if self._on_step:
            self._on_step(step)
        return step

    def watch(self) -> None:
        """Takes the first snapshot, which waits until something is about to write."""
        with self._lock:
            self._snapshot = self._snapshot or TrialSnapshot(self.installation.root, None, self.ignored)

    def changes(self) -> list[FileChange]:
        """Those since the last call, background jobs' included."""
        with self._lock:
            before = self._snapshot
            self._snapshot = TrialSnapshot(self.installation.root, before, self.ignored)
            changes = changes_between(before, self._snapshot) if before else []
        if self.installation.policy.secrets:
            return [replace(each, path=self.mask(each.path), diff=self.mask(each.diff)) for each in changes]
        return changes

    def list_processes(self, step: Step, log: ProcessLog) -> None:
        """Gives the step those so far, and at `finish` what its background jobs have come to."""
        step.processes = self.sandbox.processes(log)
        self._logs.append((step, log))

    def finish(self) -> None:
        """What background jobs changed after the last command is put down to that command."""
        for step, log in self._logs:
            step.processes = self.sandbox.processes(log)
        commands = [step for step in self.steps if step.tool == "run_command" and not step.refused]
        if commands:
            commands[-1].changes = commands[-1].changes + self.changes()
            commands[-1].contacts = commands[-1].contacts + self.sandbox.contacts()
            commands[-1].denied = commands[-1].denied + self.sandbox.denied()
        if self.steps:
            last = (commands or self.steps)[-1]
            last.calls = last.calls + self.sandbox.calls()

    def mask(self, text: str) -> str:
        return mask(text, self.installation.policy.secrets)

    def _run(self, step: Step, timeout: float) -> Step:
        command, cwd = step.command, step.cwd
        if step.carries:
            command = session.in_session(command)
            if any(earlier.carries for earlier in self.steps):
                cwd = relative(
                    self.sandbox.run(session.WHERE, timeout=file_tools.TIMEOUT).output.removesuffix("\n")
                )
        elif step.background:
            command = f"( {command}\n) >/dev/null 2>&1 & {_PAUSE}"
        log = ProcessLog()
        done = self.sandbox.run(
            command,
            cwd=absolute(cwd),
            timeout=timeout,
            env=self.as_on_a_host,
            output_limit=self._most_printed,
            log=log,
        )
        if step.background:  # The agent's next step came a model call later, and may count on this server.
            self.sandbox.wait_until_idle(min(timeout, MOST_START_UP))
        whole = done.output
        if len(whole) > MAX_OUTPUT + 200:  # the sandbox's own cut adds its note
            cut = GAP.search(whole)
            done.output = without_middle(whole, MAX_OUTPUT, cut[0] if cut else gap(len(whole.encode())))
        step = replace(
            step,
            cwd=cwd,
            exit_code=None if step.background else done.exit_code,
            output=done.output,
            timed_out=done.timed_out,
            limit=done.limit,
            contacts=done.contacts,
            denied=done.denied,
        )
        self.list_processes(step, log)
        step = tracebacks.heard(self.installation, step) if self._hears_tracebacks else step
        self.printed.append(whole + step.output[len(done.output) :])
        return step

    def _use_file_tool(self, step: Step) -> str:
        match step.tool:
            case "write_file":
                return file_tools.write_file(self.sandbox, step.path, step.content)
            case "edit_file":
                return file_tools.edit_file(self.sandbox, step.path, step.replaces, step.content)
            case "list_directory":
                return file_tools.list_directory(self.sandbox, step.path)
            case "search_files":
                return file_tools.search_files(self.sandbox, step.command, step.path)
        return file_tools.read_file(self.sandbox, step.path)
