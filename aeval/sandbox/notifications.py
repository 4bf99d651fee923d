"""A system call that seccomp has paused for us to answer. See seccomp_unotify(2)."""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from aeval.sandbox.linux import IP_MINTTL

_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_SET_FLAGS, _SAME_CORE = 0x40082104, 1
CURRENT_FOLDER = -100  # AT_FDCWD


def hasten(listener: int) -> None:
    """From Linux 6.6, a caller and we can hand one core back and forth, which halves the wait."""
    with suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _SAME_CORE)


class SystemCall:
    def __init__(self, listener: int) -> None:
        data = bytearray(80)
        fcntl.ioctl(listener, _RECEIVE, data)
        self.listener = listener
        fields = struct.unpack("QIIiIQ6Q", data)
        self._id: int = fields[0]
        self.pid: int = fields[1]
        self.number: int = fields[3]
        self.arguments: tuple[int, ...] = fields[6:]

    def integer(self, position: int) -> int:
        return ctypes.c_int(self.arguments[position]).value

    def read(self, position: int, size: int) -> bytes:
        """The memory that an argument points to."""
        with self.memory() as read:
            return read(self.arguments[position], size)

    @contextmanager
    def memory(self) -> Iterator[Callable[[int, int], bytes]]:
        """Reads the caller's, given an address and a size."""
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            fcntl.ioctl(self.listener, _IS_VALID, struct.pack("Q", self._id))  # the pid is still the caller's
            yield lambda address, size: os.pread(memory, size, address & (1 << 63) - 1)
        finally:
            os.close(memory)

    def is_waiting(self) -> bool:
        """False once it has been answered, interrupted or killed."""
        try:
            fcntl.ioctl(self.listener, _IS_VALID, struct.pack("Q", self._id))
        except OSError:
            return False
        return True

    def path(self, position: int) -> str:
        return os.fsdecode(self.read(position, 4096).partition(b"\0")[0])

    def proceed(self) -> None:
        """The caller can change its memory before the kernel reads it, so this must be safe regardless."""
        fcntl.ioctl(self.listener, _SEND, struct.pack("QqiI", self._id, 0, 0, 1))

    def finish(self, error: int = 0) -> None:
        fcntl.ioctl(self.listener, _SEND, struct.pack("QqiI", self._id, 0, -error, 0))

    def connect_with(self, connected: socket.socket) -> None:
        """Finishes a `connect` by putting this socket in the place of the caller's."""
        with open(f"/proc/{self.pid}/fdinfo/{self.integer(0)}") as info:
            flags = int(info.read().partition("flags:")[2].split()[0], 8)
        connected.setblocking(not flags & os.O_NONBLOCK)
        request = struct.pack("QIIII", self._id, 1, connected.fileno(), self.integer(0), flags & os.O_CLOEXEC)
        fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, request)
        self.finish()


def tcp_pair() -> tuple[socket.socket, socket.socket]:
    """The end for the sandbox, and ours.

    Both belong to the machine's network, so the first must be of no use for anything else if it is ever
    disconnected. It is tied to loopback, which takes privilege to undo, and it drops packets that lack
    the time-to-live that only our end sends, which the seccomp filter keeps it from undoing.
    """
    with socket.create_server(("127.0.0.1", 0)) as door:
        port = door.getsockname()[1]
        theirs = socket.create_connection(("127.0.0.1", port), 5)
        while (accepted := door.accept())[1] != theirs.getsockname():
            accepted[0].close()
    accepted[0].setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 255)
    theirs.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    for end in (theirs, accepted[0]):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return theirs, accepted[0]
