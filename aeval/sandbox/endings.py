"""Learns how a process ended, though it is another's child.

From Linux 6.15 a pidfd keeps the status. Before that it lasts only until the parent has waited, so each
`wait4` is held until we have read it. That loses the status of a process whose parent ignores SIGCHLD or uses
`waitid`, and now and then of one that ends in the same instant as a sibling.

Pausing `exit_group` would be simpler, but it misses crashes and it causes some: when a signal interrupts that
call, as a child's SIGCHLD does in dash, the C library takes its return for impossible and dies of SIGSEGV.
"""

import fcntl
import os
import select
import struct
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from aeval.sandbox import linux, processes
from aeval.sandbox.notifications import SystemCall

_GET_INFO, _INFO_EXIT = 0xC040FF0B, 8  # from linux/pidfd.h
_STATE, _EXIT_STATUS = 0, 49  # in /proc/PID/stat, after the name
_TICK = 20
"""Milliseconds by which a held wait may delay a signal to its caller."""
_SIBLING_SECONDS = 0.01


def kept_by_kernel() -> bool:
    """Whether a pidfd gives the status of a process that has been waited for."""
    if linux.kernel_version() < (6, 15):
        return False
    handle = linux.syscall("pidfd_open", os.getpid(), 0)
    try:
        fcntl.ioctl(handle, _GET_INFO, bytearray(64))
    except OSError:
        return False
    finally:
        os.close(handle)
    return True


def status(pid: int, handle: int) -> int | None:
    """Of a process that has ended, as `wait` gives it."""
    if (kept := _kept_status(handle)) is not None:
        return kept
    fields = processes.stat_fields(pid)
    return int(fields[_EXIT_STATUS]) if fields[:1] == [b"Z"] else _kept_status(handle)


def _kept_status(handle: int) -> int | None:
    info = bytearray(struct.pack("Q56x", _INFO_EXIT))
    with suppress(OSError):
        fcntl.ioctl(handle, _GET_INFO, info)
        found, code = struct.unpack("Q52xi", info)
        if found & _INFO_EXIT:
            return int(code)
    return None


def answer_wait(call: SystemCall, settle: Callable[[], None], *, private: bool, patient: bool) -> bool:
    """Lets a `wait4` proceed once it would return at once. False if that takes patience that it wasn't given.

    `settle` reads the statuses. `private`: the caller has its own numbers for processes.
    """
    target, blocks = call.integer(0), not call.integer(2) & os.WNOHANG
    deadline = None
    while call.is_waiting():
        children = processes.children(call.pid) if target == -1 or target > 0 else []
        if target > 0:
            children = [pid for pid in children if target == (processes.inner_pid(pid) if private else pid)]
        states = b"".join(_state(pid, call.pid) for pid in children)
        elders, ended, _ = states.partition(b"Z")
        if ended and b"R" in elders:
            # The kernel gives the eldest that has ended, and one that is running may be about to.
            deadline = deadline or time.monotonic() + _SIBLING_SECONDS
            children = children[: len(elders)] if time.monotonic() < deadline else []
        elif not states or states.strip(b"RSD") or (blocks and processes.has_signal_waiting(call.pid)):
            children = []
        elif not blocks:
            call.finish()  # none has ended
            return True
        if not children:
            settle()
            call.proceed()
        elif patient:
            _await_any(children, 1 if deadline else _TICK)
        else:
            return False
    return True


def _state(child: int, waiter: int) -> bytes:
    """A pause for a tracer ends no wait but that tracer's, so for any other the child is only asleep."""
    state = (processes.stat_fields(child) or [b"X"])[_STATE]
    return b"S" if state == b"t" and processes.tracer(child) != processes.leader(waiter) else state


def _await_any(pids: list[int], milliseconds: int) -> None:
    poll = select.poll()
    with ExitStack() as handles:
        for pid in pids[:64]:
            with suppress(OSError):
                handle = linux.syscall("pidfd_open", pid, 0)
                handles.callback(os.close, handle)
                poll.register(handle, select.POLLIN)
        poll.poll(milliseconds)
