"""Which of the machine's files a sandbox sees. Every backend enforces this one answer."""

import functools
import glob
import os
import stat
from collections.abc import Iterable, Iterator

from aeval.paths import is_within
from aeval.records.layout import TRIAL
from aeval.sandbox import linux
from aeval.sandbox.policy import Policy

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store"),
    *("/var/lib/texmf", "/var/lib/libreoffice", "/var/cache/fontconfig", "/sys/devices/system/cpu"),
)
_GPU = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg")
_PROC = ("cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version", "filesystems", "sys")
DOCKER_SOCKET = "/var/run/docker.sock"

Mount = tuple[str, str, str]
"""A bubblewrap option without its dashes, the source and the place inside."""


@functools.cache
def system_folders() -> tuple[str, ...]:
    return tuple(path for path in _SYSTEM if os.path.exists(path))


def system_secrets() -> tuple[str, ...]:
    """What /etc keeps from other users. When root runs aeval, the sandbox's user owns those files."""

    def scan(folder: str, depth: int) -> Iterator[str]:
        for entry in os.scandir(folder):
            if entry.is_symlink() or entry.name in ("alternatives", "certs"):
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                if os.access(entry, os.R_OK) and not _is_empty(entry):
                    yield entry.path
            elif depth and entry.is_dir() and os.access(entry, os.R_OK | os.X_OK):
                yield from scan(entry.path, depth - 1)

    return tuple(scan("/etc", 2))


def _is_empty(entry: os.DirEntry[str]) -> bool:
    return not (os.listdir(entry) if entry.is_dir() else entry.stat().st_size)


def _boundaries(policy: Policy) -> tuple[tuple[str, bool], ...]:
    return _find_boundaries(
        policy.readable + (("/sys",) if policy.gpu else ()), policy.hidden + policy.backend.hidden
    )


@functools.lru_cache(maxsize=64)
def _find_boundaries(readable: tuple[str, ...], hidden: tuple[str, ...]) -> tuple[tuple[str, bool], ...]:
    """The paths at which visibility changes, parents first. The nearest one above a path decides."""
    wanted = dict.fromkeys((path for path in system_folders() if not os.path.islink(path)), True)
    wanted |= dict.fromkeys(readable, True) | dict.fromkeys(hidden, False)
    found: list[tuple[str, bool]] = []
    for path, shown in sorted(wanted.items()):
        if shown != _shown(found, path) and os.path.exists(path):
            found.append((path, shown))
    return tuple(found)


def _shown(boundaries: Iterable[tuple[str, bool]], path: str) -> bool:
    above = [shown for top, shown in boundaries if is_within(path, top)]
    return above[-1] if above else False


def can_read(policy: Policy, real_path: str) -> bool:
    return policy.backend.name == "none" or _shown(_boundaries(policy), real_path)


def gpu_devices() -> list[str]:
    return [path for pattern in _GPU for path in glob.glob(pattern)]


def mounts(policy: Policy) -> list[Mount]:
    """The file system of a sandbox that has namespaces, apart from /dev and /proc."""
    root = str(policy.root)
    plan: list[Mount] = [
        ("bind", root, TRIAL),
        ("bind", f"{root}/tmp", "/tmp"),
        ("bind", f"{root}/tmp", "/dev/shm"),
    ]
    plan += [("symlink", os.readlink(path), path) for path in system_folders() if os.path.islink(path)]
    for path, shown in _boundaries(policy):
        if shown:
            plan.append(("ro-bind", path, path))
        else:
            plan.append(("tmpfs", "", path) if os.path.isdir(path) else ("dev-bind", os.devnull, path))
    plan += [("ro-bind", source, place) for place, source in policy.covered.items()]
    if policy.gpu:
        plan += [("dev-bind", path, path) for path in gpu_devices()]
    if policy.docker:
        plan.append(("bind", os.path.realpath(DOCKER_SOCKET), DOCKER_SOCKET))
    return plan


def places_in_tmp(policy: Policy) -> list[str]:
    """The readable paths that are mounted inside the trial's own /tmp."""
    shown = [path for path, shown in _boundaries(policy) if shown and path.startswith("/tmp/")]
    outermost = [path for path in shown if not is_within(os.path.dirname(path), *shown)]
    return outermost if policy.backend.namespaces else []


def terminals_are_unused() -> bool:
    return glob.glob("/dev/pts/*") == ["/dev/pts/ptmx"]


def landlock_rules(policy: Policy) -> list[tuple[str, int]]:
    if policy.backend.namespaces:  # the mounts have already hidden the rest
        writable = (TRIAL, "/tmp", "/dev/shm")
        return [("/", linux.READ), ("/dev", linux.DEVICE), *((path, linux.EVERYTHING) for path in writable)]
    devices = [f"/dev/{name}" for name in linux.DEVICES] + (gpu_devices() if policy.gpu else [])
    if terminals_are_unused():  # or it could read what is typed at someone's terminal
        devices += ["/dev/ptmx", "/dev/pts"]
    return [
        *_reading_rules(_boundaries(policy)),
        *((path, linux.READ_DIR) for path in ("/etc", *policy.listable)),
        *((f"/proc/{name}", linux.READ) for name in _PROC),
        *((path, linux.DEVICE) for path in devices),
        ("/dev/shm", linux.UNLISTED_FILES),  # Python's multiprocessing keeps its locks there
        (str(policy.root), linux.EVERYTHING),
    ]


@functools.lru_cache(maxsize=64)
def _reading_rules(boundaries: tuple[tuple[str, bool], ...]) -> list[tuple[str, int]]:
    """Landlock can only allow, so a folder that holds something hidden is allowed entry by entry."""
    hidden = [path for path, shown in boundaries if not shown]
    holders = {path[:end] for path in hidden for end, letter in enumerate(path) if letter == "/"}

    def allow(path: str) -> Iterator[str]:
        if path in holders:
            for entry in os.scandir(path):
                if not entry.is_symlink():
                    yield from allow(entry.path)
        elif path not in hidden:
            yield path

    return [(path, linux.READ) for top, shown in boundaries if shown for path in allow(top)]
