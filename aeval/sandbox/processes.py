"""Finds and ends the processes of a trial. The launcher imports this, so it imports next to nothing."""

import os
import time

_SIGKILL = 9
_HAS_CHILDREN_FILES = os.path.exists("/proc/thread-self/children")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # it has just ended
        return b""


def children(pid: int) -> list[int]:
    if not _HAS_CHILDREN_FILES:
        return [child for child, parent in _parents().items() if parent == pid]
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [
        int(child) for thread in threads for child in _read(f"/proc/{pid}/task/{thread}/children").split()
    ]


def _parents() -> dict[int, int]:
    """Where there is no /proc there is no subreaper either, so an orphan counts as its session leader's."""
    import subprocess

    table = subprocess.run(["ps", "-Ao", "pid=,ppid=,stat="], capture_output=True, text=True, check=False)
    parents = {}
    for pid, parent, state in map(str.split, table.stdout.splitlines()):
        try:
            session = os.getsid(int(pid))
        except OSError:
            continue
        if not state.startswith("Z") and pid != parent:
            parents[int(pid)] = session if parent == "1" and session != int(pid) else int(parent)
    return parents


def descendants(pid: int, limit: int = 1 << 22) -> list[int]:
    """Parents first. Stops once there are more than `limit`."""
    table = None if _HAS_CHILDREN_FILES else _parents()
    found = [pid]
    for parent in found:
        found += children(parent) if table is None else [child for child in table if table[child] == parent]
        if len(found) > limit + 1:
            break
    return found[1:]


def _status(pid: int, name: bytes) -> list[bytes]:
    return _read(f"/proc/{pid}/status").partition(b"\n%s:" % name)[2].partition(b"\n")[0].split()


def stat_fields(pid: int) -> list[bytes]:
    """Those of /proc/PID/stat from its state on. Empty once it is gone."""
    return _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split()


def parent_and_group(pid: int) -> tuple[int, int]:
    fields = stat_fields(pid)
    return (int(fields[1]), int(fields[2])) if fields else (0, 0)


def leader(thread: int) -> int:
    """The number of the thread's process."""
    return int(b"".join(_status(thread, b"Tgid")) or thread)


def tracer(pid: int) -> int:
    """The process that traces it, or 0."""
    return leader(int(b"".join(_status(pid, b"TracerPid")) or 0))


def has_signal_waiting(thread: int) -> bool:
    own, shared, blocked = (
        int(b"".join(_status(thread, name)) or b"0", 16) for name in (b"SigPnd", b"ShdPnd", b"SigBlk")
    )
    return bool((own | shared) & ~blocked)


def inner_pid(pid: int) -> int:
    """Its number in its own PID namespace."""
    numbers = _status(pid, b"NSpid")
    return int(numbers[-1]) if numbers else pid


def private_memory(pid: int) -> int:
    pages = _read(f"/proc/{pid}/statm").split()
    return (int(pages[1]) - int(pages[2])) * os.sysconf("SC_PAGE_SIZE") if pages else 0


def is_busy(pid: int) -> bool:
    """It is running, or waiting for a core or the disk."""
    return stat_fields(pid)[:1] in ([b"R"], [b"D"])


def kill(pid: int) -> None:
    """A negative number names a process group."""
    try:
        os.kill(pid, _SIGKILL)
    except (ProcessLookupError, PermissionError):
        return


def end_descendants() -> None:
    """For a subreaper that leads its session: returns when it has no children left."""
    own_group = os.getpgrp()
    while True:
        for pid in descendants(os.getpid(), 4096):
            try:
                group = os.getpgid(pid)
            except OSError:
                continue
            kill(pid if group == own_group else -group)  # no fork escapes a signal to its whole group
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.0005)
