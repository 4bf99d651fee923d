"""Without namespaces: does for a trial what Landlock can't govern, and notes what it has to be denied."""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from aeval.paths import is_within
from aeval.sandbox import linux, view
from aeval.sandbox.notifications import CURRENT_FOLDER, SystemCall
from aeval.sandbox.policy import Policy

_NO_FOLLOW, _FOLLOW = 0x100, 0x400  # AT_SYMLINK_NOFOLLOW, AT_SYMLINK_FOLLOW
_WHITEOUT = 4  # RENAME_WHITEOUT, which makes a device
_MOST_DENIALS = 20
_ANYONES = ("/tmp", "/var/tmp", "/dev/ptmx")
"""Any user of the machine may write there, and so could a trial with namespaces."""

_MADE: dict[str, tuple[int | None, int]] = {
    **dict.fromkeys(("open", "creat", "mkdir", "mknod"), (None, 0)),
    **dict.fromkeys(("openat", "mkdirat", "mknodat"), (0, 1)),
    **dict.fromkeys(("rename", "link", "symlink"), (None, 1)),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), (2, 3)),
    "symlinkat": (1, 2),
}
"""For each call that makes or writes a file: which arguments are its folder and its path."""


class FileCalls:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._moves_are_ours = not policy.backend.namespaces and linux.landlock_abi() == 1
        self._denied: dict[str, None] = {}
        self._lock = threading.Lock()

    def answer(self, call: SystemCall, name: str) -> None:
        if name in ("chmod", "fchmod", "fchmodat"):
            self._change_mode(call, name)
        elif name == "utimensat":
            self._change_times(call)
        elif name == "truncate":
            self._truncate(call)
        else:
            with suppress(OSError):  # Landlock governs these, so one that we leave alone is safe
                self.note_denial(call, *_place(call, *_MADE[name]))
                if self._moves_are_ours and name.startswith(("rename", "link")) and self._move(call, name):
                    return
            call.proceed()

    def note_denial(self, call: SystemCall, folder: int, path: str) -> None:
        if not path.startswith("/"):
            path = os.path.join(os.readlink(_start(call, folder)), path)
        path = os.path.normpath(path)
        if is_within(path, *_ANYONES) and not self._is_given(path):
            with self._lock:
                if len(self._denied) < _MOST_DENIALS:
                    self._denied[path] = None

    def drain(self) -> list[str]:
        """The paths denied since the last call."""
        with self._lock:
            denied, self._denied = list(self._denied), {}
        return denied

    def _is_given(self, path: str) -> bool:
        if path == "/dev/ptmx":
            return view.terminals_are_unused()
        # `mkdir -p` asks for each folder on the way, and what is shown read-only is so in every sandbox.
        return is_within(path, str(self._policy.root), *self._policy.readable) or (
            is_within(str(self._policy.root), path)
        )

    def _move(self, call: SystemCall, name: str) -> bool:
        """Landlock's first version forbids this between folders. False if it isn't within the trial."""
        at = name not in ("rename", "link")
        flags = call.integer(4) if name in ("renameat2", "linkat") else 0
        old, new = _place(call, *((0, 1) if at else (None, 0))), _place(call, *_MADE[name])
        with ExitStack() as opened:
            try:
                target = opened.enter_context(self._own_entry(call, *new))
                if name.startswith("link"):
                    follow = bool(flags & _FOLLOW) or not old[1]
                    source = os.fsencode(opened.enter_context(self.own_file(call, *old, follow=follow)))
                else:
                    source = opened.enter_context(self._own_entry(call, *old))
            except OSError:
                return False
            try:
                if name.startswith("link"):
                    linux.checked(linux.libc.linkat(-1, source, -1, target, _FOLLOW), "linkat")
                else:
                    linux.syscall("renameat2", -1, source, -1, target, flags & ~_WHITEOUT)
            except OSError as error:
                call.finish(error.errno or errno.EIO)
            else:
                call.finish()
        return True

    def _truncate(self, call: SystemCall) -> None:
        """Before its third version, Landlock doesn't govern this."""
        with self.own_file(call, CURRENT_FOLDER, call.path(0) or "/") as file:
            os.truncate(file, min(call.arguments[1], (1 << 63) - 1))
        call.finish()

    def _change_mode(self, call: SystemCall, name: str) -> None:
        """Landlock doesn't govern modes."""
        if name == "chmod":
            folder, path, mode = CURRENT_FOLDER, call.path(0), call.integer(1)
        elif name == "fchmod":
            folder, path, mode = call.integer(0), "", call.integer(1)
        else:
            folder, path, mode = call.integer(0), call.path(1), call.integer(2)
        with self.own_file(call, folder, path) as file:
            os.chmod(file, mode & 0o1777)
        call.finish()

    def _change_times(self, call: SystemCall) -> None:
        """Nor does it govern dates. A null path means the descriptor, and null times mean now."""
        path = call.path(1) if call.arguments[1] else ""
        times = call.read(2, 32).ljust(32, b"\0") if call.arguments[2] else None
        follow = not (path and call.integer(3) & _NO_FOLLOW)
        with self.own_file(call, call.integer(0), path, "/dev/shm", follow=follow) as file:
            linux.checked(linux.libc.utimensat(CURRENT_FOLDER, file.encode(), times, 0), "utimensat")
        call.finish()

    @contextmanager
    def _own_entry(self, call: SystemCall, folder: int, path: str) -> Iterator[bytes]:
        """As `own_file`, for a name in one of the trial's folders, whatever it stands for."""
        parent, name = os.path.split(path.rstrip("/"))
        with self.own_file(call, folder, parent or ".") as place:
            yield os.fsencode(f"{place}/{name}" + "/" * path.endswith("/")) if name else b""

    @contextmanager
    def own_file(
        self, call: SystemCall, folder: int, path: str, *others: str, follow: bool = True
    ) -> Iterator[str]:
        """A name for the file that the caller means, which nothing can redirect, if it is the trial's."""
        start = _start(call, folder)
        path = path.replace("/proc/self/", f"/proc/{call.pid}/", 1)
        flags = os.O_PATH if follow else os.O_PATH | os.O_NOFOLLOW
        descriptor = os.open(os.path.join(start, path) if path else start, flags)
        try:
            file = f"/proc/self/fd/{descriptor}"
            if not is_within(os.readlink(file), str(self._policy.root), *others):
                raise PermissionError(errno.EACCES, path)
            yield file
        finally:
            os.close(descriptor)


def _place(call: SystemCall, folder: int | None, path: int) -> tuple[int, str]:
    return CURRENT_FOLDER if folder is None else call.integer(folder), call.path(path)


def _start(call: SystemCall, folder: int) -> str:
    return f"/proc/{call.pid}/" + ("cwd" if folder == CURRENT_FOLDER else f"fd/{folder}")
