"""Has the operating system keep a process, such as the grader's, to reading."""

import functools
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from aeval.sandbox import linux, namespaces

_LIBRARIES = (
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/dev/urandom",
)
_has_own_mounts = False


def confine_to_reading(paths: Iterable[Path | str]) -> None:
    """From now on this process can't write, change modes, start programs or connect.

    It can read only `paths` and its own code. Call it before any thread starts. Descriptors that are
    already open keep working. Without Linux, where only `--sandbox none` runs, files just can't grow.
    """
    global _has_own_mounts
    sys.dont_write_bytecode = True
    if sys.platform != "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        return
    from aeval.sandbox.filters import reading_filter

    if not linux.landlock_abi():
        with suppress(OSError):  # with neither, it can read all that its user can
            namespaces.make_all_read_only()
            _has_own_mounts = True
    program = reading_filter(may_mount=_has_own_mounts)
    _narrow(paths)
    if not _has_own_mounts:  # or it couldn't narrow its threads' reading
        linux.drop_capabilities()
    linux.load_seccomp(program, listen=False)


def narrow_reading(paths: Iterable[Path | str]) -> None:
    """From now on the calling thread can read only `paths` and its own code.

    This needs Landlock, or else namespaces and an earlier `confine_to_reading`.
    """
    if sys.platform == "linux":
        _narrow(paths)
        if _has_own_mounts:
            linux.drop_capabilities()


def _narrow(paths: Iterable[Path | str]) -> None:
    readable = [os.path.abspath(path) for path in (*_code(), *paths)]
    if linux.landlock_abi():
        linux.landlock([(path, linux.READ_FILE | linux.READ_DIR) for path in readable])
    elif _has_own_mounts and "/" not in readable:
        namespaces.show_only(readable)


@functools.cache
def _code() -> list[str]:
    """Not all of `sys.path`, which can hold the user's checkout."""
    libraries = [os.path.dirname(os.__file__), f"{sys.base_prefix}/lib", *_LIBRARIES]
    packages = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    return [*libraries, *packages, str(Path(__file__).parents[1])]
