"""A policy's view of the machine's files, as mounts and as Landlock's rules."""

import functools
import glob
import os
from collections.abc import Iterator

from aeval.paths import is_within
from aeval.records.layout import TRIAL
from aeval.sandbox import linux
from aeval.sandbox.policy import Policy
from aeval.sandbox.visibility import Boundaries, system_folders

_GPU = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg")
_PROC = ("cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version", "filesystems", "sys")
DOCKER_SOCKET = "/var/run/docker.sock"

Mount = tuple[str, str, str]
"""A bubblewrap option without its dashes, the source and the place inside."""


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
    for path, shown in policy.boundaries:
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
    shown = [path for path, shown in policy.boundaries if shown and path.startswith("/tmp/")]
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
        *_reading_rules(policy.boundaries),
        *((path, linux.READ_DIR) for path in ("/etc", *policy.listable)),
        *((f"/proc/{name}", linux.READ) for name in _PROC),
        *((path, linux.DEVICE) for path in devices),
        ("/dev/shm", linux.UNLISTED_FILES),  # Python's multiprocessing keeps its locks there
        (str(policy.root), linux.EVERYTHING),
    ]


@functools.lru_cache(maxsize=64)
def _reading_rules(boundaries: Boundaries) -> list[tuple[str, int]]:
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
