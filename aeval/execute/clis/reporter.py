"""Runs inside the sandbox, as an agent CLI's hook and around each of its shells, and tells the observer.

It is copied there and run alone, so it may import only the standard library.

    reporter.py HOST:PORT hook            passes on the event from stdin; exits 2 if the step is denied
    reporter.py HOST:PORT shell TEXT      runs TEXT in bash, and reports its directory, output and true status
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator

KEPT = 50_000
"""Bytes reported from each end of a command's output."""
SAVED = "AEVAL_SAVED_"
IN_CLI = "AEVAL_IN_CLI"
"""Set for the CLI and not for its commands, so that a faked program can tell who calls it."""
STOPPED = "[Stopped: the command was still running when its share of the time ran out.]"


class Observer:
    def __init__(self, address: str) -> None:
        host, port = address.split(":")
        self._line = socket.create_connection((host, int(port))).makefile("rw", encoding="ascii")

    def tell(self, **message: object) -> None:
        print(json.dumps(message), file=self._line, flush=True)

    def ask(self, **message: object) -> str:
        self.tell(**message)
        return str(json.loads(self._line.readline()))


def hook(observer: Observer) -> int:
    denial = observer.ask(hook=json.loads(sys.stdin.buffer.read()))
    sys.stderr.write(denial)
    return 2 if denial else 0


def shell(observer: Observer, text: str) -> int:
    for name in [name for name in os.environ if name.startswith(SAVED)]:
        # The CLI's own settings for reaching the model mustn't hide what the operator granted the skill.
        os.environ.pop(name.removeprefix(SAVED), None)
        if value := os.environ.pop(name):
            os.environ[name.removeprefix(SAVED)] = value
    os.environ.pop(IN_CLI, None)
    seconds = float(observer.ask(shell=text, cwd=os.getcwd(), pid=os.getpid()))
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the command.
    output, sink = os.pipe()
    process = subprocess.Popen(["bash", "-c", text], stdout=sink, stderr=sink)
    os.close(sink)
    signal.signal(signal.SIGALRM, lambda *_: stop(process))
    signal.setitimer(signal.ITIMER_REAL, seconds)
    size, tail = 0, b""
    for chunk in chunks(output, lambda: process.poll() is None):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        if size < KEPT:
            observer.tell(output=chunk.decode("latin-1"))
            size += len(chunk)
        else:
            tail = (tail + chunk)[-KEPT:]
    if len(tail) == KEPT:
        tail = b"\n[The middle is left out.]\n" + tail
    status = process.wait()
    status = 128 - status if status < 0 else status
    observer.ask(output=tail.decode("latin-1"), status=status)
    if not select.select([output], [], [], 0)[0] or os.read(output, 1 << 16):
        # A background job still holds the pipe, and would die of SIGPIPE with nobody reading it.
        subprocess.Popen(["cat"], stdin=output, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return status


def stop(process: "subprocess.Popen[bytes]") -> None:
    """The observer takes a report that ends with no status for a command that didn't end."""
    os.write(1, f"\n{STOPPED}\n".encode())
    process.kill()
    if os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(124)


def chunks(pipe: int, running: Callable[[], bool]) -> Iterator[bytes]:
    while True:
        last = not running()
        if select.select([pipe], [], [], 0 if last else 0.02)[0]:
            if not (chunk := os.read(pipe, 1 << 20)):
                return
            yield chunk
        if last:
            return


if __name__ == "__main__":
    line = Observer(sys.argv[1])
    sys.exit(hook(line) if sys.argv[2] == "hook" else shell(line, sys.argv[3]))
