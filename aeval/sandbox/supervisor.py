"""The thread that attends one running sandbox from outside."""

import os
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from aeval.sandbox import ports
from aeval.sandbox.calls import Calls
from aeval.sandbox.file_calls import FileCalls
from aeval.sandbox.limits import Meter
from aeval.sandbox.network import Network
from aeval.sandbox.policy import Policy
from aeval.sandbox.shell import Shell
from aeval.sandbox.watcher import Watcher

_SAMPLE_SECONDS = 0.1


class Supervisor:
    """Answers watched system calls, empties the pipes of background jobs and enforces the limits."""

    def __init__(
        self,
        policy: Policy,
        shell: Shell,
        network: Network,
        doors: dict[int, socket.socket],
        meter: Meter,
        files: FileCalls,
    ) -> None:
        self.excess = ""
        """The limit for which the trial's processes were ended."""
        self._policy = policy
        self._shell = shell
        self._meter = meter
        self._stopped, self._stop = os.pipe()
        self._pipes: dict[int, int] = {}
        self._handlers: dict[int, Callable[[], None]] = {
            door.fileno(): partial(ports.accept, network, door, port) for port, door in doors.items()
        }
        self.watcher = None
        if shell.listener is not None:
            self.watcher = Watcher(policy, shell.pid)
            calls = Calls(policy, shell.pid, shell.listener, network, self.watcher, files)
            self._handlers[shell.listener] = calls.answer_next
        self._thread = threading.Thread(target=self._attend, daemon=True)
        self._thread.start()

    def discard(self, pipe: int) -> None:
        """Takes over a pipe that a background job still writes to, which would die if it were closed."""
        self._pipes[pipe] = 0
        self._handlers[pipe] = partial(self._drain, pipe)

    def stop(self) -> None:
        os.write(self._stop, b".")
        self._thread.join()
        if self.watcher:
            self.watcher.close()
        for descriptor in (self._stop, self._stopped, *self._pipes):
            os.close(descriptor)

    def _attend(self) -> None:
        next_sample = time.monotonic() + _SAMPLE_SECONDS
        while True:
            poll = select.poll()
            for descriptor in (self._stopped, *list(self._handlers)):
                poll.register(descriptor, select.POLLIN)
            for descriptor, event in poll.poll(_SAMPLE_SECONDS * 1000):
                if descriptor == self._stopped:
                    return
                if event & select.POLLIN or descriptor in self._pipes:
                    with suppress(OSError):  # the caller has ended meanwhile
                        self._handlers[descriptor]()
                else:
                    del self._handlers[descriptor]
            if time.monotonic() >= next_sample and not self.excess:
                with suppress(OSError):
                    self.excess = self._meter.excess(self._shell.pid)
                if self.excess:
                    self._shell.kill()
                next_sample = time.monotonic() + _SAMPLE_SECONDS

    def _drain(self, pipe: int) -> None:
        size = len(os.read(pipe, 1 << 16))
        self._pipes[pipe] += size
        if not size or self._pipes[pipe] > self._policy.limits.output:
            del self._handlers[pipe], self._pipes[pipe]
            os.close(pipe)
