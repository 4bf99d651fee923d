"""Chooses a backend by trying each for real."""

import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Literal

from aeval.errors import NoSandbox, Unavailable
from aeval.records.settings import SandboxKind
from aeval.sandbox import linux, visibility
from aeval.sandbox.bubblewrap import BubblewrappedShell
from aeval.sandbox.launched import LaunchedShell
from aeval.sandbox.policy import Backend, Native, Policy
from aeval.sandbox.shell import Shell

CANDIDATES: tuple[tuple[Native, bool], ...] = (
    ("bubblewrap", True),
    ("landlock", True),
    ("namespaces", True),
    ("landlock", False),
)
"""Best first, each with whether it has namespaces."""
IN_CONTAINER = "AEVAL_IN_CONTAINER"
"""Set inside aeval's image, where `--sandbox container` has been obeyed and means `auto`."""


@functools.cache
def choose_backend(kind: SandboxKind | Literal["absent"]) -> Backend:
    if kind in ("none", "absent"):
        return Backend(kind, bash=_bash())
    if os.environ.get(IN_CONTAINER) and kind == "container":
        kind = "auto"
    reasons = {}
    for name, namespaces in CANDIDATES:
        try:
            # Where Landlock's first version is all there is, `landlock` still gets namespaces if it can.
            if kind in ("auto", name) or (kind, name, linux.landlock_abi()) == ("landlock", "namespaces", 1):
                return try_backend(name, namespaces)
        except OSError as error:
            reasons[name] = f"{name}: {error}"
    raise NoSandbox("; ".join(reasons.values()) if sys.platform == "linux" else "this isn't Linux")


def try_backend(name: Native, namespaces: bool) -> Backend:
    """OSError says why it doesn't work here."""
    if sys.platform != "linux":
        raise OSError("it needs Linux")
    if linux.kernel_version() < (5, 9):
        raise OSError("it needs Linux 5.9 or later")
    bwrap = shutil.which("bwrap") or ""
    if name == "bubblewrap" and not bwrap:
        raise OSError("bwrap isn't installed")
    if name == "landlock" and not linux.landlock_abi():
        raise OSError("the kernel doesn't offer it")
    if name == "landlock" and namespaces and linux.landlock_abi() == 1:
        raise OSError("its first version would forbid moving files between folders")
    from aeval.sandbox.filters import trial_filter

    seccomp, watched = trial_filter(namespaces=namespaces, abi=linux.landlock_abi())
    backend = Backend(name, namespaces, _bash(), bwrap, seccomp, watched, visibility.system_secrets())
    with tempfile.TemporaryDirectory(prefix="aeval-") as folder:
        os.mkdir(f"{folder}/tmp")
        start_shell(Policy(root=Path(folder).resolve(), backend=backend)).stop()
    return backend


def start_shell(policy: Policy) -> Shell:
    if policy.backend.name == "absent":
        raise NoSandbox("there is no sandbox")
    return BubblewrappedShell(policy) if policy.backend.name == "bubblewrap" else LaunchedShell(policy)


def _bash() -> str:
    usual_places = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin"
    if bash := shutil.which("bash", path=usual_places) or shutil.which("bash"):
        return os.path.realpath(bash)
    raise Unavailable("bash isn't installed, and aeval runs every command with it. Install bash.")
