"""The seccomp filters: which system calls are refused, and which are handed to aeval."""

import errno
import os
import socket
import struct
from contextlib import suppress

from seccompy import CmpOp, Filter, syscall_nr

from aeval.sandbox import endings
from aeval.sandbox.linux import IP_MINTTL
from aeval.sandbox.process_log import OWN_SIGNALS

# Ways round the filter (io_uring), into other processes, or to state that no namespace separates.
_REFUSED = "io_uring_setup keyctl add_key request_key bpf perf_event_open userfaultfd syslog"
_MODES = "chmod fchmod fchmodat"
_MAKERS = "creat mkdir mkdirat mknod mknodat symlink symlinkat link linkat rename renameat renameat2"
_OPENS = {"open": 1, "openat": 2}
"""With the position of their flags."""
_OLD_TIMES = "utime utimes futimesat"
_OWNERS = "chown fchown lchown fchownat"
_ATTRIBUTES = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"
_NEWER = (452, 463, 466, 469)  # fchmodat2, setxattrat, removexattrat, file_setattr: libc falls back
_FAST_OPEN, _FAST_OPEN_CONNECT, _TYPE, _INT = 0x20000000, 30, 0xF, 0xFFFFFFFF
_SET_DUMPABLE = 4
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)  # FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR


def trial_filter(*, namespaces: bool, abi: int) -> tuple[bytes, dict[int, str]]:
    """The program, and the names of the calls that it hands over. `abi` is Landlock's version."""
    rules = Filter()
    _refuse(rules, _REFUSED, errno.ENOSYS)
    # TCP Fast Open would connect without `connect`. For IP_MINTTL, see `tcp_pair`.
    for name, position in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        rules.errno(name, errno.EOPNOTSUPP, args=[(position, CmpOp.MASKED_EQ, _FAST_OPEN, _FAST_OPEN)])
    for level, option in ((socket.IPPROTO_TCP, _FAST_OPEN_CONNECT), (socket.IPPROTO_IP, IP_MINTTL)):
        which = [(1, CmpOp.MASKED_EQ, level, _INT), (2, CmpOp.MASKED_EQ, option, _INT)]
        rules.errno("setsockopt", errno.EOPNOTSUPP, args=which)
    # A process that made itself undumpable would hide from us where it wants to connect.
    rules.errno("prctl", 0, args=[(0, CmpOp.MASKED_EQ, _SET_DUMPABLE, _INT)])
    watched = ["connect", "execve", "execveat", *([] if endings.kept_by_kernel() else ["wait4"])]
    if namespaces:
        for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK):
            rules.allow("socket", args={0: family})
        for address_size in (16, 28):
            rules.notify("sendto", args={5: address_size})
    else:
        _share_the_machine(rules, abi)
        watched += ["bind", "utimensat", *_MODES.split(), *_MAKERS.split()]
        watched += ["truncate"] * (abi < 3) + _SIGNALS.split() * (abi < 6)
    rules.errno("socket", errno.EAFNOSUPPORT if namespaces else errno.EACCES)
    for number in sorted(OWN_SIGNALS):
        rules.notify("kill", args=[(1, CmpOp.MASKED_EQ, number, _INT)])
    names = {}
    for name in (*watched, "sendto", "kill", *_OPENS):
        with suppress(ValueError):  # Arm lacks the older calls
            if name in watched:
                rules.notify(name)
            names[syscall_nr(name)] = name
    return _without_x32(rules.program), names


def _share_the_machine(rules: Filter, abi: int) -> None:
    """Without namespaces, allows only sockets that must `connect`, and nothing that Landlock overlooks."""
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        for name in ("socket", "socketpair"):
            rules.allow(name, args=[(0, CmpOp.EQ, socket.AF_UNIX), (1, CmpOp.MASKED_EQ, kind, _TYPE)])
    rules.errno("socketpair", errno.EACCES)
    for family in (socket.AF_INET, socket.AF_INET6):
        for protocol in (0, socket.IPPROTO_TCP):
            stream = (1, CmpOp.MASKED_EQ, socket.SOCK_STREAM, _TYPE)
            rules.allow("socket", args=[(0, CmpOp.EQ, family), stream, (2, CmpOp.EQ, protocol)])
    rules.allow("socket", args={0: socket.AF_NETLINK, 2: socket.NETLINK_ROUTE})
    _refuse(rules, _OWNERS, 0)  # succeeds and does nothing: `tar` and `cp -p` expect that much of root
    _refuse(rules, _ATTRIBUTES, errno.EOPNOTSUPP)
    _refuse(rules, _OLD_TIMES, errno.ENOSYS)  # libc has long used `utimensat` for these
    _refuse(rules, "shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semctl", errno.EPERM)
    rules.errno("prlimit64", errno.EPERM, args=[(0, CmpOp.NE, 0)])
    for name, position in _OPENS.items():
        with suppress(ValueError):
            if abi < 3:  # Landlock takes this for reading, though it empties the file
                emptying = (position, CmpOp.MASKED_EQ, os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE)
                rules.errno(name, errno.EACCES, args=[emptying])
            for flag in (os.O_WRONLY, os.O_RDWR):
                rules.notify(name, args=[(position, CmpOp.MASKED_EQ, flag, flag)])
    if abi < 3:
        rules.errno("openat2", errno.ENOSYS)  # whose flags a filter can't see
    if abi < 6:
        rules.errno("pidfd_send_signal", errno.ENOSYS)
    for number in _NEWER:
        rules.errno(number, errno.ENOSYS)
    for request in _SET_FILE_FLAGS:
        rules.errno("ioctl", errno.EPERM, args=[(1, CmpOp.MASKED_EQ, request, _INT)])


def reading_filter(*, may_mount: bool) -> bytes:
    """For the grader: no call that changes a file, starts a program or reaches another process.

    `may_mount` spares the calls that build a new root, for a process whose mounts are all read-only.
    """
    rules = Filter()
    changes = "creat truncate unlink unlinkat rmdir rename renameat renameat2"
    changes += f" link linkat symlink symlinkat {_OLD_TIMES} utimensat"
    if not may_mount:
        changes += " mount mkdir mkdirat mknod mknodat"
    others = "execve execveat socket connect ptrace process_vm_writev pidfd_getfd pidfd_send_signal"
    _refuse(rules, f"{changes} {others} {_MODES} {_OWNERS} {_ATTRIBUTES}", errno.EACCES)
    _refuse(rules, f"{_REFUSED} openat2", errno.ENOSYS)
    for number in _NEWER:
        rules.errno(number, errno.ENOSYS)
    for name, position in _OPENS.items():
        for flag in (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC):
            with suppress(ValueError):
                rules.errno(name, errno.EACCES, args=[(position, CmpOp.MASKED_EQ, flag, flag)])
    for name in _SIGNALS.split():
        rules.errno(name, errno.EPERM, args=[(0, CmpOp.NE, os.getpid())])
    return _without_x32(rules.program)


def _refuse(rules: Filter, names: str, error: int) -> None:
    for name in names.split():
        with suppress(ValueError):
            rules.errno(name, error)


def _without_x32(program: bytes) -> bytes:
    """The x32 interface has the same calls under other numbers."""
    load_number, if_at_least, answer = 0x20, 0x35, 0x06
    steps = [(load_number, 0, 0, 0), (if_at_least, 0, 1, 0x40000000), (answer, 0, 0, 0x50000 | errno.ENOSYS)]
    return b"".join(struct.pack("HBBI", *step) for step in steps) + program
