"""Answers the system calls that the filter hands over: above all, every `connect`.

With namespaces, letting a call proceed is always safe, since it stays inside them. Without, we never let
one proceed that connects or changes a file: we check our own copy of its arguments and do the work here.
"""

import errno
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from aeval.records.transcript import Contact
from aeval.sandbox import endings, linux, names, ports, processes, view
from aeval.sandbox.file_calls import FileCalls
from aeval.sandbox.network import Handler, Network, is_loopback
from aeval.sandbox.notifications import CURRENT_FOLDER, SystemCall, hasten, tcp_pair
from aeval.sandbox.outbound import CONNECT_SECONDS
from aeval.sandbox.policy import Policy
from aeval.sandbox.relay import Relay
from aeval.sandbox.watcher import Watcher

_DNS_PORT = 53
_LISTENING, _LINGERING = "0A", "06"  # in /proc/net/tcp
_MOST_WAITING = 512


class Calls:
    def __init__(
        self, policy: Policy, top: int, listener: int, network: Network, watcher: Watcher, files: FileCalls
    ) -> None:
        self._policy = policy
        self._private = policy.backend.namespaces
        self._top = top
        self._listener = listener
        self._network = network
        self._slots = threading.Semaphore(_MOST_WAITING)
        self._watcher = watcher
        self._files = files
        network.listening = self._own_ports
        hasten(listener)

    def answer_next(self) -> None:
        call = SystemCall(self._listener)
        with _failing(call):
            match self._policy.backend.watched[call.number]:
                case "execve" | "execveat" as name:
                    with suppress(OSError):  # what we can't read still runs
                        self._watcher.starting(call, at=name == "execveat")
                    call.proceed()
                case "wait4":
                    self._wait(call)
                case "connect":
                    self._connect(call)
                case "sendto":
                    self._send_datagram(call)
                case "bind":
                    self._bind(call)
                case "kill":
                    self._watcher.signalling(call)
                    self._signal(call)
                case "tkill" | "tgkill" | "rt_sigqueueinfo" | "rt_tgsigqueueinfo":
                    self._signal(call)
                case name:
                    self._files.answer(call, name)

    def _wait(self, call: SystemCall) -> None:
        answer = partial(endings.answer_wait, call, self._watcher.settle, private=self._private)

        def hold() -> None:
            with _failing(call):
                answer(patient=True)
            os.close(call.listener)

        if not answer(patient=False):
            call.listener = os.dup(call.listener)  # the thread may outlast the sandbox
            self._network.spawn(hold)

    def _connect(self, call: SystemCall) -> None:
        host, port = _address(call, 1)
        if port is None:
            self._connect_unix(call, host)
        elif not _is_tcp(call):
            # Programs connect a datagram socket just to learn their own address, so only lookups count.
            if port == _DNS_PORT:
                self._network.record(Contact(host, port, "denied"))
            if self._private:
                call.proceed()
            else:
                call.finish(errno.EACCES)
        elif self._slots.acquire(blocking=False):
            call.listener = os.dup(call.listener)  # the thread may outlast the sandbox
            self._network.spawn(partial(self._connect_tcp, call, host, port))
        else:
            call.finish(errno.EAGAIN)

    def _connect_tcp(self, call: SystemCall, host: str, port: int) -> None:
        try:
            with _failing(call):
                if (handler := self._route(host, port)) is None:
                    call.proceed()
                    return
                theirs, ours = tcp_pair()
                with theirs, _failing(call):
                    call.connect_with(theirs)
                self._network.serve(handler, ours)
        finally:
            os.close(call.listener)
            self._slots.release()

    def _route(self, host: str, port: int) -> Handler | None:
        """None for the trial's own server on its own network."""
        network = self._network
        if port == _DNS_PORT:
            return partial(names.serve, network)
        if is_loopback(host):
            if handler := ports.handler_at(network, port):
                return handler
            if port in self._own_ports():
                network.own(port)
                if self._private:
                    return None
                return Relay(socket.create_connection((host, port), CONNECT_SECONDS))
        known_as = [network.names.get(host, host), *names.listed_names(host)]
        permitted = [name for name in known_as if network.permit(name, port)]
        return network.dial((permitted or known_as)[0], port)

    def _connect_unix(self, call: SystemCall, path: str) -> None:
        if path.endswith("/docker.sock") and not self._policy.docker:
            self._network.record(Contact("docker", 0, "denied"))
        if self._private:
            call.proceed()
            return
        granted = [os.path.realpath(view.DOCKER_SOCKET)] if self._policy.docker else []
        with (
            self._files.own_file(call, CURRENT_FOLDER, path or "/", *granted) as file,
            socket.socket(socket.AF_UNIX) as end,
        ):
            end.setblocking(False)
            end.connect(file)
            call.connect_with(end)

    def _send_datagram(self, call: SystemCall) -> None:
        host, port = _address(call, 4)
        if port == _DNS_PORT:
            names.answer(self._network, call.read(1, min(call.arguments[2], 512)))
        if port is not None and (port == _DNS_PORT or not is_loopback(host)):
            self._network.record(Contact(host, port, "denied"))
        call.proceed()

    def _bind(self, call: SystemCall) -> None:
        """On the machine's network, another trial or program may hold, or have just held, the port."""
        host, port = _address(call, 1)
        if port is None and host:
            self._files.note_denial(call, CURRENT_FOLDER, host)
        elif port and port in _sockets("self", _LISTENING, _LINGERING) and port not in self._own_ports():
            self._network.record(Contact(host, port, "denied"))
        call.proceed()

    def _signal(self, call: SystemCall) -> None:
        """Before its sixth version, Landlock doesn't govern signals."""
        if self._private or linux.landlock_abi() >= 6:
            call.proceed()
            return
        target = abs(call.integer(0))
        trial = processes.descendants(self._top)
        groups = set()
        for pid in trial:
            with suppress(OSError):
                groups.add(os.getpgid(pid))
        own_thread = os.path.exists(f"/proc/{call.pid}/task/{target}")
        if own_thread or target in (0, *trial, *groups):
            call.proceed()
        else:
            call.finish(errno.EPERM if os.path.exists(f"/proc/{target}") else errno.ESRCH)

    def _own_ports(self) -> set[int]:
        if self._private:
            # bubblewrap's own process stays on the machine's network.
            wrapped = self._policy.backend.name == "bubblewrap"
            inside = processes.children(self._top) if wrapped else [self._top]
            return {port for pid in inside for port in _sockets(pid, _LISTENING)}
        held = set()
        for pid in processes.descendants(self._top, self._policy.limits.processes):
            with suppress(OSError):
                for descriptor in os.listdir(f"/proc/{pid}/fd"):
                    with suppress(OSError):
                        held.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
        return {port for port, sockets in _sockets("self", _LISTENING).items() if sockets <= held}


@contextmanager
def _failing(call: SystemCall) -> Iterator[None]:
    """Makes our failure the call's."""
    try:
        yield
    except OSError as error:
        with suppress(OSError):
            call.finish(error.errno or errno.ECONNREFUSED)


def _address(call: SystemCall, position: int) -> tuple[str, int | None]:
    """A host and port, or a Unix socket's path (empty if it has none) and None."""
    data = call.read(position, min(call.arguments[position + 1], 128)).ljust(28, b"\0")
    family, port = int.from_bytes(data[:2], "little"), int.from_bytes(data[2:4])
    if family == socket.AF_INET:
        return socket.inet_ntoa(data[4:8]), port
    if family == socket.AF_INET6:
        return socket.inet_ntop(socket.AF_INET6, data[8:24]).removeprefix("::ffff:"), port
    return os.fsdecode(data[2:].partition(b"\0")[0]) if family == socket.AF_UNIX else "", None


def _is_tcp(call: SystemCall) -> bool:
    return b"TCP" in os.getxattr(f"/proc/{call.pid}/fd/{call.integer(0)}", "system.sockprotoname")


def _sockets(pid: int | str, *states: str) -> dict[int, set[str]]:
    """The sockets in these states on that process's network, by port."""
    found: dict[int, set[str]] = {}
    for table in ("tcp", "tcp6"):
        with suppress(OSError), open(f"/proc/{pid}/net/{table}") as rows:
            for row in map(str.split, rows):
                address, state, inode = row[1], row[3], row[9]
                if state in states:
                    found.setdefault(int(address.rpartition(":")[2], 16), set()).add(f"socket:[{inode}]")
    return found
