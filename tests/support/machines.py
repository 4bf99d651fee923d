"""Runs a command as if on another kind of machine: `python machines.py TRAIT,TRAIT COMMAND...`.

The kernel's answers are changed from outside, by seccomp and ptrace, so aeval runs exactly as it ships.
"""

import ctypes
import errno
import os
import shutil
import signal
import sys
from pathlib import Path

_NEW_NAMESPACES = (0x20000, 0x08000000, 0x10000000, 0x20000000, 0x40000000)
_CREATE_RULESET, _PIDFD_GET_INFO, _KILLABLE_WAIT = 444, 0xC040FF0B, 32
_CONTINUE, _GET_REGISTERS, _SET_REGISTERS, _SEIZE = 7, 12, 13, 0x4206
_FOLLOW_ALL = 2 | 4 | 8 | 0x80 | 0x100000  # forks, vforks, clones and seccomp; and end with the tracer
_SECCOMP_STOP, _RAX, _ORIGINAL_RAX = 7, 10, 15


def imitating(traits, *command):
    return [sys.executable, __file__, traits, *map(str, command)]


def path_without(folder, *programs):
    """A PATH with all the usual programs but these."""
    folder.mkdir(exist_ok=True)
    for program in Path("/usr/bin").iterdir():
        if program.name not in programs:
            (folder / program.name).symlink_to(program)
    if not (folder / "git").exists():
        (folder / "git").symlink_to(shutil.which("git"))
    return str(folder)


def _restrict(traits):
    from seccompy import CmpOp, Filter

    rules = Filter()
    for trait in traits:
        if trait == "no-landlock":
            rules.errno(_CREATE_RULESET, errno.ENOSYS)
        elif trait == "landlock-1":  # Linux 5.13 to 5.18
            rules.trace(_CREATE_RULESET, args={2: 1})
            rules.errno("seccomp", errno.EINVAL, args=[(1, CmpOp.MASKED_EQ, _KILLABLE_WAIT, _KILLABLE_WAIT)])
        elif trait == "docker":  # its default filter, in a container with no added capabilities
            for name in ("unshare", "setns", "mount", "umount2", "pivot_root", "pidfd_getfd"):
                rules.errno(name, errno.EPERM)
            rules.errno("clone3", errno.ENOSYS)
            for flag in _NEW_NAMESPACES:
                rules.errno("clone", errno.EPERM, args=[(0, CmpOp.MASKED_EQ, flag, flag)])
        elif trait == "no-mount":  # as under Ubuntu 24.04's AppArmor
            rules.errno("mount", errno.EACCES)
        else:
            raise SystemExit(f"No such trait: {trait}")
    # None of these machines has Linux 6.15.
    rules.errno("ioctl", errno.ENOTTY, args=[(1, CmpOp.MASKED_EQ, _PIDFD_GET_INFO, 0xFFFFFFFF)])
    rules.load()


def _answer_landlock_1(child, release):
    """A filter can only fail a call, and aeval needs the one listener, so a tracer gives the version.

    aeval then asks for that version's rights alone, and the kernel treats it as that version did.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    libc.ptrace.argtypes = [ctypes.c_long] * 4
    if libc.ptrace(_SEIZE, child, 0, _FOLLOW_ALL):
        raise SystemExit(f"ptrace: {os.strerror(ctypes.get_errno())}")
    os.write(release, b".")
    registers = (ctypes.c_long * 27)()
    while True:
        pid, status = os.waitpid(-1, 0x40000000)  # __WALL
        if not os.WIFSTOPPED(status):
            if pid == child:
                sys.exit(os.waitstatus_to_exitcode(status))
            continue
        if status >> 16 == _SECCOMP_STOP:
            libc.ptrace(_GET_REGISTERS, pid, 0, ctypes.addressof(registers))
            registers[_ORIGINAL_RAX], registers[_RAX] = -1, 1
            libc.ptrace(_SET_REGISTERS, pid, 0, ctypes.addressof(registers))
        libc.ptrace(_CONTINUE, pid, 0, 0 if status >> 16 else os.WSTOPSIG(status))


if __name__ == "__main__":
    traits, *command = sys.argv[1:]
    if "landlock-1" in traits:
        traced, release = os.pipe()
        if child := os.fork():
            _answer_landlock_1(child, release)
        os.close(release)
        os.read(traced, 1)
    _restrict(traits.split(","))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(command[0], command)
