"""Gives a process the namespaces and mounts that bubblewrap would. The launcher imports this."""

import _socket
import fcntl
import os
import struct

from aeval.sandbox.linux import DEVICES, checked, libc, syscall

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_NEW_NAMESPACES = _NEW_MOUNTS | _NEW_USERS | 0x20000000 | 0x40000000 | 0x08000000  # PID, network, IPC
_SIGCHLD = 17
_READ_ONLY, _NOSUID, _NODEV, _NOEXEC, _REMOUNT = 1, 2, 4, 8, 32
_BIND, _RECURSIVE, _PRIVATE = 1 << 12, 1 << 14, 1 << 18
_OLD = "/.old"


def fork_into_namespaces() -> int:
    """As `os.fork`, but the child is process 1 of new namespaces. The caller must have only one thread."""
    return syscall("clone", _NEW_NAMESPACES | _SIGCHLD, 0, 0, 0, 0)


def protect_devices() -> None:
    """Gives the calling thread mounts of its own, in which devices work but their modes can't be changed.

    bubblewrap inherits that, and has no option for it.
    """
    checked(libc.unshare(_NEW_MOUNTS), "unshare")
    _mount("", "/dev", "", _REMOUNT | _BIND | _READ_ONLY | _NOSUID)


def furnish(outer: tuple[int, int], inner: tuple[int, int], mounts: list[tuple[str, str, str]]) -> None:
    """Maps the user and group, brings loopback up, and replaces the file system with `mounts`."""
    _map_user(outer, inner)
    bring_up_loopback()
    _replace_root(mounts)


def make_all_read_only() -> None:
    """Gives a process of one thread mounts of its own, and the right to call `show_only`."""
    user = os.getuid(), os.getgid()
    checked(libc.unshare(_NEW_USERS | _NEW_MOUNTS), "unshare")
    _map_user(user, user)
    _mount("", "/", "", _RECURSIVE | _PRIVATE)
    _make_read_only("/", recursive=True)


def show_only(paths: list[str]) -> None:
    """Gives the calling thread a root that holds only these absolute paths."""
    here, root = os.getcwd(), "/proc"  # any folder that is sure to exist, and holds none of them
    checked(libc.unshare(_NEW_MOUNTS), "unshare")
    _mount("tmpfs", root, "tmpfs", _NOSUID | _NODEV)
    for folder in ("/proc", here):
        os.makedirs(root + folder, exist_ok=True)
    for path in sorted(filter(os.path.exists, paths)):
        _bind(path, root + path)
    _make_read_only(root, recursive=False)
    os.chroot(root)
    os.chdir(here)


def _map_user(outer: tuple[int, int], inner: tuple[int, int]) -> None:
    maps = {"setgroups": "deny", "uid_map": f"{inner[0]} {outer[0]} 1", "gid_map": f"{inner[1]} {outer[1]} 1"}
    for name, text in maps.items():
        file = os.open(f"/proc/self/{name}", os.O_WRONLY)
        os.write(file, text.encode())
        os.close(file)


def bring_up_loopback() -> None:
    probe = _socket.socket()
    fcntl.ioctl(probe.fileno(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
    probe.close()


def _replace_root(mounts: list[tuple[str, str, str]]) -> None:
    _mount("", "/", "", _RECURSIVE | _PRIVATE)
    _mount("tmpfs", "/tmp", "tmpfs", _NOSUID | _NODEV)
    os.mkdir(f"/tmp{_OLD}")
    syscall("pivot_root", b"/tmp", f"/tmp{_OLD}".encode())
    os.chdir("/")
    os.mkdir("/proc")
    _mount("proc", "/proc", "proc", _READ_ONLY | _NOSUID | _NODEV | _NOEXEC)
    os.makedirs("/dev/pts")
    _mount("devpts", "/dev/pts", "devpts", _NOSUID | _NOEXEC, "newinstance,ptmxmode=0666,mode=620")
    links = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
    for name, target in links.items():
        os.symlink(target, f"/dev/{name}")
    for kind, source, place in [("dev-bind", f"/dev/{name}", f"/dev/{name}") for name in DEVICES] + mounts:
        if kind == "symlink":
            os.symlink(source, place)
        elif kind == "tmpfs":
            _mount("tmpfs", place, "tmpfs", _NOSUID | _NODEV)
        else:
            _bind(_OLD + source, place)
            if kind != "bind":
                _make_read_only(place, recursive=True)
    checked(libc.umount2(_OLD.encode(), 2), "umount")  # MNT_DETACH
    os.rmdir(_OLD)
    for place in ("/", *(place for kind, _, place in mounts if kind == "tmpfs")):
        _make_read_only(place, recursive=False)


def _bind(source: str, place: str) -> None:
    if not os.path.exists(place):
        if os.path.isdir(source):
            os.makedirs(place)
        else:
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.mknod(place)
    _mount(source, place, "", _BIND | _RECURSIVE)


def _mount(source: str, place: str, kind: str, flags: int, options: str = "") -> None:
    result = libc.mount(os.fsencode(source), os.fsencode(place), kind.encode(), flags, options.encode())
    checked(result, f"mount {place}")


def _make_read_only(place: str, *, recursive: bool) -> None:
    syscall("mount_setattr", -1, os.fsencode(place), 0x8000 * recursive, struct.pack("4Q", 1, 0, 0, 0), 32)
