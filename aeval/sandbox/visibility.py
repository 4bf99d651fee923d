"""Which of the machine's files a sandbox sees. Every backend enforces this one answer."""

import functools
import os
import stat
from collections.abc import Iterable, Iterator

from aeval.paths import is_within

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store"),
    *("/var/lib/texmf", "/var/lib/libreoffice", "/var/cache/fontconfig", "/sys/devices/system/cpu"),
)

Boundaries = tuple[tuple[str, bool], ...]
"""The paths at which visibility changes, parents first, each with whether it is shown."""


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


@functools.lru_cache(maxsize=64)
def find_boundaries(readable: tuple[str, ...], hidden: tuple[str, ...]) -> Boundaries:
    wanted = dict.fromkeys((path for path in system_folders() if not os.path.islink(path)), True)
    wanted |= dict.fromkeys(readable, True) | dict.fromkeys(hidden, False)
    found: list[tuple[str, bool]] = []
    for path, shown in sorted(wanted.items()):
        if shown != is_shown(found, path) and os.path.exists(path):
            found.append((path, shown))
    return tuple(found)


def is_shown(boundaries: Iterable[tuple[str, bool]], path: str) -> bool:
    """The nearest boundary above the path decides."""
    above = [shown for top, shown in boundaries if is_within(path, top)]
    return above[-1] if above else False
