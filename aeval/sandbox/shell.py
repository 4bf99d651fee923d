"""The one long-lived shell of a trial, inside its confinement. Each command is that shell's child."""

import errno
import os
import select
import socket
from abc import ABC, abstractmethod
from contextlib import suppress

from aeval.sandbox import linux
from aeval.sandbox.notifications import SystemCall
from aeval.sandbox.policy import Policy

PATIENCE = 30
"""Seconds for an answer that a healthy shell gives at once, on however busy a machine."""
_NOBODY = 65534


class Shell(ABC):
    pid: int = 0
    """Every process of the trial descends from this one."""
    listener: int | None = None
    """Where the seccomp filter sends the calls that it watches."""

    def __init__(self, policy: Policy) -> None:
        self.channel, theirs = socket.socketpair()
        self._replies = b""
        self._watched = policy.backend.watched
        try:
            with theirs:
                self._start(policy, [policy.backend.bash, "--norc", "--noprofile", "-s"], theirs)
            # Job control gives each command a process group of its own. LC_ALL, which isn't exported,
            # spares this shell from loading the commands' locale.
            self.send(f"exec 2>/dev/null; LC_ALL=C; set -m; ulimit -c 0; {_thread_cap(policy)} echo ready")
            self._attend_until(self.channel.fileno(), PATIENCE)
            if (reply := self.receive(PATIENCE)) != "ready":
                raise OSError(reply or "its shell didn't start")
        except BaseException:
            self.stop()
            raise

    def _attend_until(self, readable: int, seconds: float | None = None) -> None:
        """Stands in for the supervisor while the shell starts or ends, when no command is running."""
        poll = select.poll()
        for source in filter(None, (readable, self.listener)):
            poll.register(source, select.POLLIN)
        while self.listener and poll.poll(seconds and seconds * 1000) == [(self.listener, select.POLLIN)]:
            with suppress(OSError):  # the caller has ended meanwhile
                call = SystemCall(self.listener)
                if self._watched[call.number] in ("execve", "wait4", "open", "openat"):
                    call.proceed()
                else:  # some builds of bash look their user up as they start
                    call.finish(errno.ENOENT)

    def send(self, line: str) -> None:
        with suppress(OSError):  # its death shows in `receive`
            self.channel.sendall(os.fsencode(line) + b"\n")

    def receive(self, timeout: float) -> str | None:
        """The next line. None if there is none in time, and empty if the shell is gone."""
        self.channel.settimeout(timeout)
        while b"\n" not in self._replies:
            try:
                data = self.channel.recv(4096)
            except (TimeoutError, BlockingIOError):
                return None
            except OSError:
                data = b""
            if not data:
                return ""
            self._replies += data
        line, _, self._replies = self._replies.partition(b"\n")
        return line.decode(errors="replace")

    @abstractmethod
    def _start(self, policy: Policy, argv: list[str], channel: socket.socket) -> None: ...

    @abstractmethod
    def kill(self) -> None:
        """Starts to end every process of the trial. Safe from any thread."""

    @abstractmethod
    def _wait(self) -> None: ...

    def stop(self) -> None:
        """Returns once every process of the trial has ended."""
        self.kill()
        self.channel.close()
        self._wait()
        if self.listener is not None:
            os.close(self.listener)


def trial_user() -> tuple[int, int]:
    """Many programs refuse to run as root, or behave unlike they do for users."""
    return (os.getuid(), os.getgid()) if os.getuid() else (_NOBODY, _NOBODY)


def _thread_cap(policy: Policy) -> str:
    """A hard stop behind the sampled one, where the kernel counts a namespace apart. It doesn't bind root."""
    apart = policy.backend.namespaces and linux.kernel_version() >= (5, 14)
    return f"ulimit -u {4 * policy.limits.processes};" if apart else ""
