"""The system calls that confine a process. The launcher imports this, so it imports next to nothing."""

import ctypes
import errno
import os
import struct

libc = ctypes.PyDLL(None, use_errno=True)  # PyDLL keeps the GIL, which `clone` relies on

DEVICES = ("null", "zero", "full", "random", "urandom", "tty")

# Landlock's rights, from linux/landlock.h.
_EXECUTE, _WRITE_FILE, READ_FILE, READ_DIR, _REMOVE_FILE, _MAKE_REG = 1, 2, 4, 8, 32, 256
_TRUNCATE, _IOCTL_DEV = 1 << 14, 1 << 15
_ON_FILES = _EXECUTE | _WRITE_FILE | READ_FILE | _TRUNCATE | _IOCTL_DEV
READ = _EXECUTE | READ_FILE | READ_DIR
DEVICE = READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV
UNLISTED_FILES = READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_REG | _REMOVE_FILE
EVERYTHING = (1 << 16) - 1
_RIGHTS_BY_ABI = {1: 13, 2: 14, 3: 15, 4: 15}
_SCOPES = 3  # abstract Unix sockets and signals

_NUMBERS = {"x86_64": {"clone": 56, "pivot_root": 155, "seccomp": 317, "renameat2": 316}}
_GENERIC_NUMBERS = {"clone": 220, "pivot_root": 41, "seccomp": 277, "renameat2": 276}
_COMMON_NUMBERS = {"mount_setattr": 442, "create_ruleset": 444, "add_rule": 445, "restrict_self": 446}
# Pythons built against an old libc, as conda's are, have no functions for these.
_COMMON_NUMBERS |= {"pidfd_send_signal": 424, "pidfd_open": 434, "openat2": 437}
_SYSCALLS = _NUMBERS.get(os.uname().machine, _GENERIC_NUMBERS) | _COMMON_NUMBERS

MACHINE = struct.pack("H", {"x86_64": 62, "aarch64": 183, "riscv64": 243}.get(os.uname().machine, 0))
"""As an ELF file's header names it."""
IP_MINTTL = 21
PDEATHSIG, SUBREAPER, _NO_NEW_PRIVS = 1, 36, 38


def checked(result: int, what: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)
    return result


def syscall(name: str, *arguments: int | bytes | None) -> int:
    wide = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    return checked(libc.syscall(ctypes.c_long(_SYSCALLS[name]), *wide), name)


def prctl(option: int, value: int) -> None:
    checked(libc.prctl(option, *map(ctypes.c_long, (value, 0, 0, 0))), "prctl")


def kernel_version() -> tuple[int, ...]:
    digits = "".join(letter if letter.isdecimal() else " " for letter in os.uname().release)
    return tuple(map(int, digits.split()[:2]))


def landlock_abi() -> int:
    """0 where the kernel has no Landlock."""
    try:
        return syscall("create_ruleset", None, 0, 1)
    except OSError:
        return 0


def landlock(rules: list[tuple[str, int]]) -> None:
    """Leaves the calling thread only these rights, and no way to signal a process outside."""
    abi = landlock_abi()
    handled = (1 << _RIGHTS_BY_ABI.get(abi, 16)) - 1
    attributes = struct.pack("QQQ", handled, 0, _SCOPES if abi >= 6 else 0)
    ruleset = syscall("create_ruleset", attributes, len(attributes), 0)
    add_rule = ctypes.c_long(_SYSCALLS["add_rule"])
    for path, rights in rules:
        try:
            target = os.open(path, os.O_PATH)
        except OSError:
            continue
        for allowed in (rights & handled, rights & handled & _ON_FILES):  # a file refuses a folder's rights
            if libc.syscall(add_rule, ruleset, 1, struct.pack("=Qi", allowed, target), 0) == 0:
                break
        os.close(target)
    prctl(_NO_NEW_PRIVS, 1)
    syscall("restrict_self", ruleset, 0)
    os.close(ruleset)


def drop_capabilities() -> None:
    prctl(_NO_NEW_PRIVS, 1)  # or root would get them back at its next exec
    checked(libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)), "capset")


def load_seccomp(program: bytes, *, listen: bool = True) -> int:
    """Filters the calling thread and returns the listener. Without `listen`, filters every thread."""
    prctl(_NO_NEW_PRIVS, 1)
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    all_threads, keep_speculation, listener, uninterrupted = 1, 4, 8, 32
    if not listen:
        return syscall("seccomp", 1, all_threads | keep_speculation, header)
    try:
        return syscall("seccomp", 1, listener | keep_speculation | uninterrupted, header)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return syscall("seccomp", 1, listener | keep_speculation, header)  # before Linux 5.19
