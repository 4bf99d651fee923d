"""Has the launcher start a trial's shell, for every backend but bubblewrap."""

import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from aeval.sandbox import linux, view
from aeval.sandbox.policy import Policy
from aeval.sandbox.shell import Shell, trial_user

if TYPE_CHECKING:
    from aeval.sandbox.launcher import Plan


class LaunchedShell(Shell):
    _first: int | None = None
    """With namespaces: a descriptor for their first process."""

    def _start(self, policy: Policy, argv: list[str], channel: socket.socket) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            _launcher.request(channel, theirs)
        plan: Plan = {
            "argv": argv,
            "user": trial_user(),
            "mounts": view.mounts(policy) if policy.backend.namespaces else [],
            "rules": view.landlock_rules(policy) if policy.backend.name == "landlock" else [],
            "seccomp": policy.backend.seccomp,
        }
        data = marshal.dumps({**plan})
        self._control.sendall(len(data).to_bytes(4) + data)
        top, descriptors, _, _ = socket.recv_fds(self._control, 32, 1)
        self.pid = int(top or 0)
        if descriptors:
            self.listener = descriptors[0]
            os.set_inheritable(self.listener, False)
        if self.pid and policy.backend.namespaces:
            self._first = linux.syscall("pidfd_open", self.pid, 0)

    def kill(self) -> None:
        with suppress(OSError):
            if self._first is None:
                self._control.shutdown(socket.SHUT_WR)
            else:
                linux.syscall("pidfd_send_signal", self._first, signal.SIGKILL, None, 0)

    def _wait(self) -> None:
        ended = select.poll()
        ended.register(self._control if self._first is None else self._first, select.POLLIN)
        ended.poll()
        self._control.close()
        first, self._first = self._first, None
        if first is not None:
            os.close(first)


class _Launcher:
    """One for each process that opens sandboxes: only an ancestor may read what a command asks for."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: socket.socket | None = None

    def request(self, *sockets: socket.socket) -> None:
        descriptors = [end.fileno() for end in sockets]
        with self._lock:
            if self._requests:
                with suppress(OSError):  # if it was killed, start another
                    socket.send_fds(self._requests, [b"."], descriptors)
                    return
            self._requests = self._spawn()
            socket.send_fds(self._requests, [b"."], descriptors)

    def _spawn(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        code = "import sys; sys.path += sys.argv[1:]; from aeval.sandbox.launcher import serve; serve()"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-ISc", code, Path(__file__).parents[2]],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,
            )
        return ours

    def forget(self) -> None:
        """A forked child must not keep its parent's launcher alive."""
        self._lock = threading.Lock()
        self._requests = None


_launcher = _Launcher()
os.register_at_fork(after_in_child=_launcher.forget)
