"""Starts a trial's shell under bubblewrap."""

import ctypes
import os
import signal
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress

from aeval.sandbox import linux, namespaces, processes, view
from aeval.sandbox.policy import Policy
from aeval.sandbox.shell import Shell, trial_user

# Python, or whoever started aeval, may be ignoring these, and every command would inherit that.
_SIGNALS = [signal.Signals[f"SIG{name}"] for name in ("INT", "TERM", "HUP", "QUIT", "PIPE", "XFSZ", "CHLD")]
_OWN_GROUP_AND_SIGNALS = 2 | 4 | 8  # POSIX_SPAWN_SETPGROUP, SETSIGDEF and SETSIGMASK


class BubblewrappedShell(Shell):
    _parent: threading.Thread | None = None

    def _start(self, policy: Policy, argv: list[str], channel: socket.socket) -> None:
        filtered: Future[None] = Future()
        spawned: Future[None] = Future()
        done, finish = os.pipe()

        def parent() -> None:
            # bubblewrap can't hand out a listener, so it inherits the filter from this thread, which
            # does nothing else. The thread lasts as long as the trial: bubblewrap dies with it.
            try:
                if _owns_the_machine():
                    namespaces.protect_devices()
                self.listener = linux.load_seccomp(policy.backend.seccomp)
                filtered.set_result(None)
                self.pid = _spawn([*_command(policy), *argv], {"SHELL": policy.backend.bash}, channel)
            except Exception as error:
                (spawned if filtered.done() else filtered).set_exception(error)
                return
            finally:
                with suppress(BrokenPipeError):
                    os.write(finish, b".")
                os.close(finish)
            spawned.set_result(None)
            with suppress(ChildProcessError):
                os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)  # its number stays ours until `_wait`

        self._parent = threading.Thread(target=parent, daemon=True)
        self._parent.start()
        try:
            filtered.result()
            self._attend_until(done)
            spawned.result()
        finally:
            os.close(done)

    def kill(self) -> None:
        """The namespace ends with its first process."""
        for first in processes.children(self.pid) if self.pid else ():
            processes.kill(first)

    def _wait(self) -> None:
        if self._parent and self.pid:
            ended = linux.syscall("pidfd_open", self.pid, 0)
            self._attend_until(ended)  # bubblewrap's own `wait4` may need an answer
            os.close(ended)
            self._parent.join()
            pid, self.pid = self.pid, 0
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _owns_the_machine() -> bool:
    """Root's trial has no capabilities, but still owns the devices and the kernel's settings in /proc."""
    return os.stat(os.devnull).st_uid == os.getuid()


def _command(policy: Policy) -> list[str]:
    user, group = trial_user()
    command = [policy.backend.bwrap, "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc"]
    command += ["--uid", str(user), "--gid", str(group), "--cap-drop", "ALL"]
    command += ["--as-pid-1", "--die-with-parent", "--new-session", "--dev", "/dev", "--proc", "/proc"]
    mounts = view.mounts(policy)
    for kind, source, place in mounts:
        command += [f"--{kind}", source, place] if source else [f"--{kind}", place]
    # Last, since the mounts inside these had to make their places.
    read_only = [place for kind, _, place in mounts if kind == "tmpfs"] + ["/dev", "/"]
    if _owns_the_machine():
        read_only.append("/proc")
    for place in read_only:
        command += ["--remount-ro", place]
    return [*command, "--chdir", "/"]


def _spawn(command: list[str], env: dict[str, str], channel: socket.socket) -> int:
    """In a process group of its own, with the channel as its three streams and no other descriptor.

    `os.posix_spawn` holds the GIL until the `execve` is through, and that waits for another of our threads.
    """
    libc = ctypes.CDLL(None)
    actions, attributes, signals, pid = *((ctypes.c_long * 128)() for _ in range(3)), ctypes.c_int()
    libc.posix_spawn_file_actions_init(actions)
    for end in (0, 1, 2):
        libc.posix_spawn_file_actions_adddup2(actions, channel.fileno(), end)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if descriptor > 2 and os.get_inheritable(descriptor):
                libc.posix_spawn_file_actions_addclose(actions, descriptor)
    libc.posix_spawnattr_init(attributes)
    libc.posix_spawnattr_setflags(attributes, _OWN_GROUP_AND_SIGNALS)
    for number in _SIGNALS:
        libc.sigaddset(signals, number)
    libc.posix_spawnattr_setsigdefault(attributes, signals)
    argv, variables = _strings(command), _strings([f"{name}={value}" for name, value in env.items()])
    error = libc.posix_spawn(ctypes.byref(pid), argv[0], actions, attributes, argv, variables)
    libc.posix_spawn_file_actions_destroy(actions)
    if error:
        raise OSError(error, os.strerror(error), command[0])
    return pid.value


def _strings(texts: list[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))
