"""What one run of a script has shown so far, and the way to end it before it does its job."""

import contextlib
import json
import os
import sys
import time
from typing import Any, NoReturn

seen: dict[str, Any] = {}
"""The fields of `aeval.check.probing.ProbeResult`."""
report_to = -1

_JOB_EVENTS = frozenset(
    {"socket.connect", "socket.bind", "socket.getaddrinfo", "subprocess.Popen", "webbrowser.open"}
    | {"os.system", "os.exec", "os.fork", "os.posix_spawn", "os.remove", "os.rename", "shutil.rmtree"}
)


def end(status: int | None = None) -> NoReturn:
    """With no status: we stopped it, and it hadn't failed by then."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os.write(report_to, json.dumps(seen | {"status": status}, default=str).encode())
    os._exit(0)


def stop_before_the_job(skills: str) -> None:
    """This saves time and keeps one command from affecting the next. Safety is the sandbox's."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _JOB_EVENTS:
            end()
        if event == "open" and isinstance(arguments[0], str) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            path = os.path.abspath(arguments[0])
            if path.startswith(skills) and os.path.exists(path):
                end()

    time.sleep = lambda seconds: end()
    sys.addaudithook(audit)
