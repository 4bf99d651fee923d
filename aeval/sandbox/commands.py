"""Runs commands in a trial's sandbox."""

import itertools
import os
import posixpath
import re
import select
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from queue import Empty
from shlex import quote
from typing import NamedTuple, Self

from msgspec.structs import replace

from aeval.errors import HarnessError
from aeval.records.layout import TRIAL, WORKSPACE
from aeval.records.transcript import Contact, FakeCall, Process
from aeval.sandbox import processes
from aeval.sandbox.backends import start_shell
from aeval.sandbox.file_calls import FileCalls
from aeval.sandbox.folders import mend_folders
from aeval.sandbox.limits import Meter, amount
from aeval.sandbox.masking import cleaned, mask
from aeval.sandbox.network import OUR_PORTS, STDIO_PORT, Network
from aeval.sandbox.output import Output
from aeval.sandbox.policy import Completed, Policy
from aeval.sandbox.process_log import ProcessLog
from aeval.sandbox.shell import PATIENCE, Shell
from aeval.sandbox.staging import Staging
from aeval.sandbox.supervisor import Supervisor

KILLED, TIMED_OUT = 137, 124
_LONGEST_ARGUMENT = 100_000
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class _Running(NamedTuple):
    shell: Shell
    supervisor: Supervisor


def open_sandbox(policy: Policy) -> "Sandbox":
    return Sandbox(policy)


class Sandbox:
    """Starts with its first command. If a command ends the whole sandbox, the next one gets a new one."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.before_start: Callable[[Process], None] | None = None
        """Hears each program while it is still paused, with nothing masked, in another thread."""
        self._network = Network(policy)
        self._meter = Meter(policy)
        self._files = FileCalls(policy)
        self._running: _Running | None = None
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        # What callers write, and what that is for the commands.
        self._names = {} if policy.backend.namespaces else {TRIAL: str(policy.root)}
        self._doors: dict[int, socket.socket] = {}
        if policy.backend.name == "none":  # nothing catches connections, so these ports must be real
            for port in (*OUR_PORTS, *policy.services):
                self._doors[port] = socket.create_server(("127.0.0.1", 0))
                self._names[f"127.0.0.1:{port}"] = f"127.0.0.1:{self._doors[port].getsockname()[1]}"
        self._exported = False
        self._date = os.stat(policy.root).st_mtime
        mend_folders(policy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        command: str,
        *,
        cwd: str = WORKSPACE,
        timeout: float,
        env: Mapping[str, str | None] = {},
        stdin: bytes = b"",
        output_limit: int = 200_000,
        log: ProcessLog | None = None,
    ) -> Completed:
        """Runs it in a new bash, and returns when that exits. Background jobs last until `close`.

        Give it a `log` to ask later, with `processes`, what its background jobs came to.
        """
        if any("\0" in text for text in (command, cwd, *filter(None, env.values()))):
            return Completed(2, "bash: a command can't contain a NUL character\n", observed=self.observed)
        output, log = Output(output_limit), log or ProcessLog()
        log.before_start = self.before_start
        with self._lock, ExitStack() as cleanup:
            try:
                shell, supervisor = self._start()
                staging = Staging(self.policy.root, self._translate(TRIAL), next(self._numbers))
                script, pipe = self._stage(cleanup.enter_context(staging), command, cwd, env, stdin)
            except OSError as error:
                raise HarnessError(f"The sandbox couldn't start a command: {error}") from None
            if supervisor.watcher:
                supervisor.watcher.expect(log)
            try:
                shell.send(f". {quote(script)} || exit; echo $!; wait $!; echo $?")
                self._exported = True
                result = self._follow(shell, pipe, output, time.monotonic() + timeout)
            except BaseException:
                os.close(pipe)
                self._stop()
                raise
            cleanup.close()
            if _read_rest(pipe, output):
                os.close(pipe)
            else:
                supervisor.discard(pipe)
            if supervisor.excess:
                result = Completed(KILLED, "", limit=supervisor.excess)
            result.output = output.text(self._clean)
            if result.limit:
                result.output += f"\n[aeval ended this command: it passed the limit of {result.limit}]\n"
            result.contacts, result.denied = self.contacts(), self.denied()
            result.processes, result.observed = self.processes(log), self.observed
            return result

    @property
    def observed(self) -> bool:
        """Whether it sees processes start."""
        return self.policy.backend.name != "none"

    def processes(self, log: ProcessLog) -> list[Process]:
        """What that log's command has started so far."""
        watcher = self._running and self._running.supervisor.watcher
        return watcher.read(log, self._clean) if watcher else log.records(self._clean)

    def expect_command(self, starter: int, *, helpers: str) -> ProcessLog:
        """For a `bash -c` that the process with this number in the trial is about to run.

        Programs in the folder `helpers` aren't the command's.
        """
        log = ProcessLog(self._translate(helpers))
        if watcher := self._running and self._running.supervisor.watcher:
            watcher.expect(log, starter)
        return log

    def contacts(self) -> list[Contact]:
        """Those seen since the last `run` or `contacts`."""
        return self._network.drain()

    def denied(self) -> list[str]:
        """The paths refused for want of a private copy, since the last `run` or `denied`."""
        return [cleaned(path, self.policy.secrets) for path in self._files.drain()]

    def calls(self) -> list[FakeCall]:
        """The calls to fakes since this was last asked."""
        calls = self._network.board.drain() if self._network.board else []
        return [replace(call, request=self._clean(call.request)) for call in calls]

    def attach(self, command: str, env: Mapping[str, str]) -> socket.socket:
        """Starts a command in the background, and returns the other end of its standard input and output."""
        connect = f"address=127.0.0.1:{STDIO_PORT}; exec 3<>/dev/tcp/${{address/://}}"
        done = self.run(f"{connect} && {{ {command} <&3 >&3 3>&- 2>/dev/null & }}", timeout=PATIENCE, env=env)
        try:
            return self._network.streams.get(timeout=0 if done.exit_code else PATIENCE)
        except Empty:
            raise HarnessError(f"The sandbox couldn't start `{command}`: {done.output}") from None

    def wait_until_idle(self, timeout: float) -> None:
        """Returns once no background job has work to do, as when a server has got as far as listening."""
        deadline = time.monotonic() + timeout
        while (running := self._running) and time.monotonic() < deadline:
            if not any(map(processes.is_busy, processes.descendants(running.shell.pid))):
                return
            time.sleep(0.05)

    def reset(self) -> None:
        """Ends every process of the trial, even while another thread is in `run`. Files stay."""
        if running := self._running:
            running.shell.kill()
        with self._lock:
            self._stop()

    def close(self) -> None:
        self.reset()
        self._network.close()
        for door in self._doors.values():
            door.close()

    def _start(self) -> _Running:
        running = self._running
        if running and (running.supervisor.excess or running.shell.receive(0) is not None):
            self._stop()
        if not self._running:
            shell = start_shell(self.policy)
            supervisor = Supervisor(self.policy, shell, self._network, self._doors, self._meter, self._files)
            self._running, self._exported = _Running(shell, supervisor), False
        return self._running

    def _stop(self) -> None:
        if running := self._running:
            self._running = None
            running.supervisor.stop()
            running.shell.stop()
            with suppress(OSError):  # the folder may be gone, or the disk full
                mend_folders(self.policy)
            if running.supervisor.excess:
                self._meter.tolerate_leavings()

    def _stage(
        self, staging: Staging, command: str, cwd: str, env: Mapping[str, str | None], stdin: bytes
    ) -> tuple[str, int]:
        """Returns the script that the trial's shell will source, and the pipe for its output."""
        command = self._translate(command)
        if len(text := _encode(command)) > _LONGEST_ARGUMENT:
            command = f'eval "$(<{quote(staging.write(".long", text))})"'
        for fixed, real in self._names.items():
            stdin = stdin.replace(fixed.encode(), os.fsencode(real))
        source = staging.write(".in", stdin) if stdin else os.devnull
        sink, pipe = staging.make_pipe()
        lines = [
            # The trial's variables go to its shell, once.
            "" if self._exported else self._export(self._network.environment() | self.policy.env),
            f"( exec <{quote(source)} >{quote(sink)} 2>&1",
            f"cd -- {quote(self._translate(posixpath.join(WORKSPACE, cwd)))} 2>/dev/null ||",
            f"  {{ echo {quote(f'bash: cd: {cwd}: No such directory')}; exit 1; }}",
            f"{self._export(env)} 2>/dev/null",
            f"exec -a bash {quote(self.policy.backend.bash)} -c {quote(command)} ) &",
        ]
        try:
            script = staging.write("", _encode("\n".join(lines)))
            staging.backdate(self._date)
        except OSError:
            os.close(pipe)
            raise
        return script, pipe

    def _export(self, env: Mapping[str, str | None]) -> str:
        """A variable that is None is unset."""
        given = {name: value for name, value in env.items() if _NAME.fullmatch(name)}
        pairs = [
            f"{name}={quote(self._translate(value))}" for name, value in given.items() if value is not None
        ]
        unset = "".join(f"unset {name}; " for name, value in given.items() if value is None)
        return unset + (f"export {' '.join(pairs)}" if pairs else ":")

    def _follow(self, shell: Shell, pipe: int, output: Output, deadline: float) -> Completed:
        """Collects output until the shell has said the command's number and then its status."""
        poll = select.poll()
        poll.register(pipe, select.POLLIN)
        poll.register(shell.channel, select.POLLIN)
        replies: list[str] = []
        while (left := deadline - time.monotonic()) > 0 and output.size <= self.policy.limits.output:
            for descriptor, _ in poll.poll(min(left, 3600) * 1000):
                if descriptor == pipe:
                    with suppress(BlockingIOError):
                        output.add(os.read(pipe, 1 << 16))
                    continue
                while (reply := shell.receive(0)) is not None:
                    if not reply.isdecimal():
                        self._stop()
                        return Completed(KILLED, "")
                    replies.append(reply)
                    if len(replies) == 2:
                        return Completed(int(reply), "")
        self._end_command(shell, replies[0] if replies else shell.receive(PATIENCE))
        if left <= 0:
            return Completed(TIMED_OUT, "", timed_out=True)
        return Completed(KILLED, "", limit=f"{amount(self.policy.limits.output)} of output")

    def _end_command(self, shell: Shell, number: str | None) -> None:
        """Spares the background jobs of earlier commands, if the shell still answers."""
        for pid in processes.descendants(shell.pid, self.policy.limits.processes):
            if str(processes.inner_pid(pid) if self.policy.backend.namespaces else pid) == number:
                # Parents first: one that outlived its child would report the death, or run its next command.
                for doomed in (-pid, pid, *processes.descendants(pid, self.policy.limits.processes)):
                    processes.kill(doomed)
                break
        if not shell.receive(PATIENCE):
            self._stop()

    def _translate(self, text: str) -> str:
        """The trial's fixed paths and ports as they really are. `_clean` goes the other way."""
        for fixed, real in self._names.items():
            text = text.replace(fixed, real)
        return text

    def _clean(self, text: str) -> str:
        for fixed, real in self._names.items():
            text = text.replace(real, fixed)
        return mask(text, self.policy.secrets)


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # a model can write half of a surrogate pair
        return text.encode(errors="replace")


def _read_rest(pipe: int, output: Output) -> bool:
    """Waits a moment for stragglers such as `> >(tee log)`. False if something still holds the pipe."""
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    deadline = time.monotonic() + 0.03
    for reads in itertools.count():
        left = deadline - time.monotonic()
        # However late it is, what the command itself wrote is read: a pipe holds at most 16 such pieces.
        if (left < 0 and reads > 16) or not poll.poll(max(left, 0) * 1000):
            break
        with suppress(BlockingIOError):
            if not (data := os.read(pipe, 1 << 16)):
                return True
            output.add(data)
    return False
