"""A small process that forks and confines the shells of every backend but bubblewrap.

Forking aeval itself would be slow, unsafe beside its threads, and would copy its keys. A request is two
sockets: the shell's, and a control socket on which the plan arrives and the answer goes back.
"""

import _socket
import marshal
import os
import select
import struct

from aeval.sandbox import linux, namespaces, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn, TypedDict

    class Plan(TypedDict):
        argv: list[str]
        user: tuple[int, int]
        mounts: list[tuple[str, str, str]]
        """Empty without namespaces."""
        rules: list[tuple[str, int]]
        """Empty without Landlock."""
        seccomp: bytes
        """Empty for `none`."""


_SIGKILL, _DEFAULT, _IGNORE = 9, 0, 1
_SIGCHLD = 17 if os.uname().sysname == "Linux" else 20


def serve() -> None:
    """Until the process that started us closes our standard input, or dies."""
    requests = _socket.socket(fileno=0)
    for number in range(1, 32):  # what is ignored here would be ignored by every command
        linux.libc.signal(number, _DEFAULT)
    linux.libc.signal(_SIGCHLD, _IGNORE)
    user = os.getuid(), os.getgid()
    while rights := requests.recvmsg(1, _socket.CMSG_SPACE(8))[1]:
        shell, control = struct.unpack("ii", rights[0][2])
        try:
            os.set_inheritable(shell, False)
            os.set_inheritable(control, False)
            with open(control, "rb", closefd=False) as stream:
                plan: Plan = marshal.loads(stream.read(int.from_bytes(stream.read(4))))
            pid = namespaces.fork_into_namespaces() if plan["mounts"] else os.fork()
            if pid == 0:
                _become_trial(plan, user, shell, control)
        except (OSError, EOFError) as error:
            _complain(shell, error)
        os.close(shell)
        os.close(control)


def _become_trial(plan: "Plan", user: tuple[int, int], shell: int, control: int) -> "NoReturn":
    try:
        linux.libc.signal(_SIGCHLD, _DEFAULT)
        os.setsid()
        os.dup2(shell, 0)
        if plan["mounts"]:
            top = int(os.readlink("/proc/self"))
            namespaces.furnish(user, plan["user"], plan["mounts"])
            linux.prctl(linux.PDEATHSIG, _SIGKILL)  # and the namespace ends with its first process
        else:
            top = os.getpid()
            if os.uname().sysname == "Linux":
                linux.prctl(linux.SUBREAPER, 1)
            if os.fork():
                _keep(shell, control)
            os.setpgid(0, 0)
        rights = []
        if plan["rules"]:
            linux.landlock(plan["rules"])
        if plan["seccomp"]:
            linux.drop_capabilities()
            listener = linux.load_seccomp(plan["seccomp"])
            rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))]
        answer = _socket.socket(fileno=control)
        answer.sendmsg([b"%d" % top], rights)
        os.dup2(0, 1)
        os.dup2(0, 2)
        os.execve(plan["argv"][0], plan["argv"], {"SHELL": plan["argv"][0]})
    except OSError as error:
        _complain(shell, error)
        _socket.socket(fileno=control).shutdown(_socket.SHUT_WR)
    finally:
        os._exit(1)


def _keep(shell: int, control: int) -> "NoReturn":
    """Without a PID namespace: stays outside the sandbox, adopts its orphans and ends them all at last."""
    os.close(shell)
    os.close(0)
    linux.libc.signal(_SIGCHLD, _IGNORE)
    closed = select.poll()
    closed.register(control, select.POLLIN)
    closed.poll()
    processes.end_descendants()
    os._exit(0)


def _complain(shell: int, error: Exception) -> None:
    message = f"{error}\n".encode()
    linux.libc.send(shell, message, len(message), getattr(_socket, "MSG_NOSIGNAL", 0))
