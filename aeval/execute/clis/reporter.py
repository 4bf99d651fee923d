"""Runs inside the sandbox, around each of an agent CLI's shells: `reporter.py HOST:PORT TEXT`.

It runs TEXT in bash, and tells the observer its directory, output and true status. It is copied there and
starts once for every command, so it imports only the interpreter's compiled modules: `json`, `socket`,
`signal` and `subprocess` would take longer to load than all the rest.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import select
import sys
from _json import encode_basestring_ascii

KEPT = 50_000
"""Bytes reported from each end of a command's output."""
SAVED = "AEVAL_SAVED_"
IN_CLI = "AEVAL_IN_CLI"
"""Set for the CLI and not for its commands, so that a faked program can tell who calls it."""
STOPPED = "[Stopped: the command was still running when its share of the time ran out.]"


class ObserverLink:
    def __init__(self, address: str) -> None:
        host, port = address.split(":")
        self._line = _socket.socket()
        self._line.connect((host.encode(), int(port)))  # a host given as text would load the IDNA codec

    def tell(self, **message: str | int) -> None:
        """As one line of JSON."""
        fields = (
            f'"{name}":{encode_basestring_ascii(value) if isinstance(value, str) else value}'
            for name, value in message.items()
        )
        self._line.sendall(("{" + ",".join(fields) + "}\n").encode())

    def ask(self, **message: str | int) -> bytes:
        self.tell(**message)
        with open(self._line.fileno(), "rb", closefd=False) as answers:
            return answers.readline()


def shell(observer: ObserverLink, text: str) -> int:
    for name in [name for name in os.environ if name.startswith(SAVED)]:
        # The CLI's own settings for reaching the model mustn't hide what the operator granted the skill.
        os.environ.pop(name.removeprefix(SAVED), None)
        if value := os.environ.pop(name):
            os.environ[name.removeprefix(SAVED)] = value
    os.environ.pop(IN_CLI, None)
    seconds, _, denial = observer.ask(shell=text, cwd=os.getcwd(), pid=os.getpid()).partition(b" ")
    if denial.strip():
        os.write(2, denial)
        return 1
    _signal.signal(_signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the command.
    output, sink = os.pipe()
    pid = spawn(["bash", "-c", text], {1: sink, 2: sink})
    os.close(sink)
    _signal.signal(_signal.SIGALRM, lambda *_: stop(pid))
    _signal.setitimer(_signal.ITIMER_REAL, float(seconds))
    size, tail, ended, piped = 0, b"", 0, True
    while not ended:
        # Once the shell has ended, the pipe is read one last time: background jobs may keep it open.
        ended, status = os.waitpid(pid, os.WNOHANG if piped else 0)
        if piped and select.select([output], [], [], 0 if ended else 0.02)[0]:
            piped = bool(chunk := os.read(output, 1 << 20))
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            if size >= KEPT:
                tail = (tail + chunk)[-KEPT:]
            elif chunk:
                observer.tell(output=chunk.decode("latin-1"))
                size += len(chunk)
    if len(tail) == KEPT:
        tail = b"\n[The middle is left out.]\n" + tail
    status = os.waitstatus_to_exitcode(status)
    status = 128 - status if status < 0 else status
    observer.ask(output=tail.decode("latin-1"), status=status)
    if not select.select([output], [], [], 0)[0] or os.read(output, 1 << 16):
        # A background job still holds the pipe, and would die of SIGPIPE with nobody reading it.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        spawn(["cat"], {0: output, 1: nowhere, 2: nowhere})
    return status


def spawn(command: list[str], streams: dict[int, int]) -> int:
    """Without the signals that Python ignores being ignored there too."""
    actions = [(os.POSIX_SPAWN_DUP2, source, number) for number, source in streams.items()]
    defaults = (_signal.SIGPIPE, _signal.SIGXFSZ)
    return os.posix_spawnp(command[0], command, os.environ, file_actions=actions, setsigdef=defaults)


def stop(pid: int) -> None:
    """The observer takes a report that ends with no status for a command that didn't end."""
    os.write(1, f"\n{STOPPED}\n".encode())
    try:
        os.kill(pid, _signal.SIGKILL)
    finally:
        if os.getpgrp() == os.getpid():
            os.killpg(0, _signal.SIGKILL)
        os._exit(124)


if __name__ == "__main__":
    os._exit(shell(ObserverLink(sys.argv[1]), sys.argv[2]))
