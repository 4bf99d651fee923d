"""The fork server: a small process with one thread, from which a worker starts in a millisecond.

It is the workers' parent, and ends them all when the main process goes, however that happens.
"""

import gc
import importlib
import os
import signal
import time
from collections.abc import Collection
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NoReturn

from aeval.workers.child import unwind, work
from aeval.workers.line import Line

GRACE = 3.0
"""Seconds that a worker gets to close its sandbox before it is killed."""


def serve(descriptor: int) -> NoReturn:
    gc.set_threshold(50_000)
    main = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    children: set[int] = set()
    signal.signal(signal.SIGTERM, unwind)
    try:
        while True:
            order, subject = main.recv()
            if order == "import":
                with suppress(Exception):  # The worker meets the same error, and can report it.
                    importlib.import_module(subject)
                gc.freeze()  # Or the collector would copy every shared page into every worker.
            elif order == "fork":
                children.add(child := _fork(main))
                main.send(child)
            elif subject in children:
                children.remove(subject)
                _end([subject])
    finally:
        _end(children)
        os._exit(0)


def _fork(main: Connection) -> int:
    with Connection(recv_handle(main)) as line:
        os.set_inheritable(line.fileno(), False)
        if child := os.fork():
            return child
        try:
            main.close()
            os.setpgid(0, 0)
            work(Line(line.fileno()))
        finally:
            os._exit(0)


def _end(children: Collection[int]) -> None:
    for child in children:
        os.kill(child, signal.SIGTERM)
    deadline = time.monotonic() + GRACE
    for child in children:
        while not os.waitpid(child, os.WNOHANG)[0]:
            # Python misses a signal that comes just before it starts to wait, until another one wakes it.
            os.kill(child, signal.SIGKILL if time.monotonic() > deadline else signal.SIGTERM)
            time.sleep(0.001)
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)
