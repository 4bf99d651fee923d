"""Follows the processes of one running sandbox from their `execve` to their end, for the commands' logs.

What it can't see:

- A shell's builtins, functions and subshells, and a name that the shell finds nowhere on PATH, since none of
  them calls `execve`. A crash in a child that was only forked shows in what its parent does about it.
- Who sent SIGTERM, SIGKILL and their like, so those are never given as a process's `signal`, even if it sent
  them to itself. One of `OWN_SIGNALS` is given unless another process aimed it there with `kill`.
- The statuses that `endings` says can be lost, and those of processes beyond `_MOST_FOLLOWED` at once.

A process can alter its arguments between our reading and the kernel's, so nothing is allowed or denied here.
"""

import os
import select
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from aeval.records.transcript import Process
from aeval.sandbox import endings, linux, processes
from aeval.sandbox.notifications import SystemCall
from aeval.sandbox.policy import Policy
from aeval.sandbox.process_log import Fate, LoggedProcess, ProcessLog
from aeval.sandbox.programs import ExecCall, Programs

_MOST_FOLLOWED = 500  # each takes one of our descriptors
_MOST_GROUPS = 10_000
_WRAPPER = [b"bash", b"-c"]


@dataclass(slots=True)
class _Followed:
    log: ProcessLog
    entry: LoggedProcess | None
    """The program that it is running, or else its nearest ancestor's."""
    failed: LoggedProcess | None = None
    fate: Fate = field(default_factory=Fate)
    next_log: ProcessLog | None = None
    """For the command whose shell it is about to start."""


class Watcher:
    def __init__(self, policy: Policy, top: int) -> None:
        self._top = top
        self._private = policy.backend.namespaces
        self._programs = Programs(policy)
        self._followed: dict[int, _Followed] = {}
        self._handles: dict[int, int] = {}
        """Each followed process's number, by its pidfd."""
        self._ended = select.epoll()
        self._groups: dict[int, ProcessLog] = {}
        """An orphan's process group still says which command it came from."""
        self._latest = ProcessLog()
        self._expecting = False
        self._lock = threading.RLock()

    def expect(self, log: ProcessLog, starter: int | None = None) -> None:
        """The next `bash -c` that the trial's shell or `starter` runs is the shell of this log's command.

        `starter` is a process's number as the trial knows it.
        """
        with self._lock:
            self._latest = log
            if starter is None:
                self._expecting = True
            for followed in self._known_as(starter) if starter else ():
                followed.next_log = log

    def starting(self, call: SystemCall, *, at: bool) -> None:
        """Notes an `execve` that is paused."""
        with self._lock:
            execution = ExecCall(call, at=at)
            prospect = self._programs.prospect(execution, call.pid)
            self.settle()
            followed = self._followed.get(call.pid)
            program = os.path.normpath(execution.path)
            if followed and followed.failed:
                same_name = os.path.basename(followed.failed.program) == os.path.basename(program)
                if prospect == "absent" and same_name:  # the next folder of PATH
                    return
                followed.log.remove(followed.failed)
            arguments = execution.arguments()
            followed = followed or self._follow(call.pid)
            followed.failed = None
            if (
                prospect == "starts"
                and arguments[:2] == _WRAPPER
                and self._begins_command(call.pid, followed)
            ):
                return
            entry = LoggedProcess(
                program, arguments, execution.cwd, prospect == "starts", followed.fate, followed.entry
            )
            followed.log.add(entry)
            if entry.started:
                followed.entry = entry
            else:
                followed.failed = entry

    def signalling(self, call: SystemCall) -> None:
        """Notes a `kill` that is paused. One that names a group is taken to reach all but its sender."""
        with self._lock:
            target, sender = call.integer(0), self._followed.get(processes.leader(call.pid))
            for followed in self._known_as(target) if target > 0 else self._followed.values():
                if followed is not sender:
                    followed.fate.sent.add(call.integer(1))

    def settle(self) -> None:
        """Takes the status of each process that has ended."""
        with self._lock:
            for handle, _ in () if self._ended.closed else self._ended.poll(0):
                pid = self._handles.pop(handle)
                self._followed.pop(pid).fate.status = endings.status(pid, handle)
                self._ended.unregister(handle)
                os.close(handle)

    def read(self, log: ProcessLog, clean: Callable[[str], str]) -> list[Process]:
        with self._lock:
            self.settle()
            return log.records(clean)

    def close(self) -> None:
        with self._lock:
            self.settle()
            self._ended.close()
            for handle in self._handles:
                os.close(handle)

    def _follow(self, thread: int) -> _Followed:
        try:
            pid, handle = thread, linux.syscall("pidfd_open", thread, 0)
        except OSError:  # it isn't its process's first thread
            if (pid := processes.leader(thread)) in self._followed:
                return self._followed[pid]
            handle = linux.syscall("pidfd_open", pid, 0)
        parent, group = processes.parent_and_group(pid)
        while parent > 1 and parent != self._top and parent not in self._followed:
            parent = processes.parent_and_group(parent)[0]
        if ancestor := self._followed.get(parent):
            followed = _Followed(ancestor.log, ancestor.entry)
        else:
            followed = _Followed(self._groups.get(group, self._latest), None)
        if len(self._handles) < _MOST_FOLLOWED:
            self._followed[pid], self._handles[handle] = followed, pid
            self._ended.register(handle, select.EPOLLIN)
        else:
            os.close(handle)
        return followed

    def _begins_command(self, pid: int, followed: _Followed) -> bool:
        """Whether this `bash -c` is the one that was expected. If so, it is given that command's log."""
        parent, group = processes.parent_and_group(pid)
        if (starter := self._followed.get(parent)) and starter.next_log:
            followed.log, starter.next_log = starter.next_log, None
        elif self._expecting and group == pid and not followed.entry:
            followed.log, self._expecting = self._latest, False
        else:
            return False
        followed.entry = None
        self._groups[group] = followed.log
        if len(self._groups) > _MOST_GROUPS:
            del self._groups[next(iter(self._groups))]
        return True

    def _known_as(self, number: int) -> list[_Followed]:
        return [
            followed
            for pid, followed in self._followed.items()
            if number == (processes.inner_pid(pid) if self._private else pid)
        ]
