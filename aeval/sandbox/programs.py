"""Reads a paused `execve`: what it asks for, and whether the kernel will start that.

Nothing tells a listener how a call that it let proceed came out, so the file is checked as the kernel would.
Rarer refusals (a file that is open for writing, too many arguments) show only in the exit status.
"""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from aeval.paths import is_within
from aeval.sandbox import linux
from aeval.sandbox.notifications import CURRENT_FOLDER, SystemCall
from aeval.sandbox.policy import Policy

MOST_ARGUMENTS, MOST_TEXT = 256, 8000
LONGEST_READ = 20_000
_IN_ROOT = struct.pack("3Q", os.O_CLOEXEC | getattr(os, "O_PATH", 0), 0, 0x10)  # RESOLVE_IN_ROOT
_HEAD = 4096
_MOST_INTERPRETERS = 4
_ELF_64, _LOADER = b"\x7fELF\x02", 3

Prospect = Literal["starts", "refused", "absent"]


class ExecCall:
    def __init__(self, call: SystemCall, *, at: bool) -> None:
        """`at`: the call is `execveat`, whose first argument is a folder."""
        self._call, self._argv = call, 1 + at
        self.cwd = os.readlink(f"/proc/{call.pid}/cwd")
        path, folder = call.path(int(at)), self.cwd
        if at and call.integer(0) != CURRENT_FOLDER and not path.startswith("/"):
            folder = os.readlink(f"/proc/{call.pid}/fd/{call.integer(0)}")
        self.path = os.path.join(folder, path) if path else folder
        self.by_descriptor = (at and not path) or self.path.startswith(("/proc/", "/dev/fd/"))

    def arguments(self) -> list[bytes]:
        """With an ellipsis in place of those past the limits."""
        found: list[bytes] = []
        if not self._call.arguments[self._argv]:
            return found
        with self._call.memory() as read:
            table, room = read(self._call.arguments[self._argv], 8 * (MOST_ARGUMENTS + 1)), MOST_TEXT
            for address in memoryview(table[: len(table) & ~7]).cast("Q"):
                if not address:
                    return found
                if room <= 0 or len(found) == MOST_ARGUMENTS:
                    break
                if b"\0" not in (text := read(address, 256)):
                    text = read(address, LONGEST_READ)
                found.append(text.partition(b"\0")[0])
                room -= len(found[-1])
        return [*found, "…".encode()]


class Programs:
    """The files of one running sandbox, as its processes see them."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._binaries: set[tuple[int, int, int]] = set()

    def prospect(self, execution: ExecCall, pid: int) -> Prospect:
        if execution.by_descriptor:
            return "starts"
        root = os.open(f"/proc/{pid}/root", os.O_PATH)
        try:
            return self._prospect(root, execution.path, execution.cwd, pid, _MOST_INTERPRETERS)
        finally:
            os.close(root)

    def _prospect(self, root: int, path: str, cwd: str, pid: int, depth: int) -> Prospect:
        try:
            file = linux.syscall("openat2", root, os.fsencode(path), _IN_ROOT, len(_IN_ROOT))
        except OSError:
            return "absent"
        try:
            status = os.fstat(file)
            if (identity := (status.st_dev, status.st_ino, status.st_ctime_ns)) in self._binaries:
                return "starts"
            name = f"/proc/self/fd/{file}"
            if not (stat.S_ISREG(status.st_mode) and os.access(name, os.X_OK) and self._allowed(name)):
                return "refused"
            try:
                with open(name, "rb", buffering=0) as stream:
                    head = stream.read(_HEAD)
            except PermissionError:  # a binary may be executable and not readable
                return "starts"
        finally:
            os.close(file)
        if head.startswith(b"#!"):
            needed = head[2:].partition(b"\n")[0].replace(b"\t", b" ").strip(b" ").split(b" ")[:1]
        elif head.startswith(_ELF_64) and head[18:20] == linux.MACHINE:
            needed = list(_loaders(head))
        else:  # bash runs a text file itself once the kernel has refused it
            by_bash = os.readlink(f"/proc/{pid}/exe") == self._policy.backend.bash
            return "starts" if by_bash and b"\0" not in head.partition(b"\n")[0] else "refused"
        for interpreter in needed:
            place = os.path.join(cwd, os.fsdecode(interpreter))
            if not depth or self._prospect(root, place, cwd, pid, depth - 1) != "starts":
                return "refused"
        if head.startswith(_ELF_64):
            self._binaries.add(identity)
        return "starts"

    def _allowed(self, name: str) -> bool:
        """Without namespaces, a file that the sandbox withholds is still there to be found."""
        if self._policy.backend.namespaces:
            return True
        path = os.readlink(name)
        return is_within(path, str(self._policy.root)) or self._policy.can_read(path)


def _loaders(head: bytes) -> Iterator[bytes]:
    """The dynamic loader that an ELF file names, if it does."""
    with suppress(struct.error, OverflowError):
        table, size, count = struct.unpack_from("=Q14xHH", head, 32)
        for number in range(count):
            kind, start, length = struct.unpack_from("=I4xQ16xQ", head, table + number * size)
            if kind == _LOADER and start + length <= len(head):
                yield head[start : start + length].partition(b"\0")[0]
