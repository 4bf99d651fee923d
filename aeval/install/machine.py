"""What this machine lends to every trial, and what it keeps from them."""

import importlib.util
import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aeval.errors import Unavailable
from aeval.paths import is_within
from aeval.records.layout import VENV
from aeval.records.settings import Settings
from aeval.records.skill import File, Tree

SITE_PACKAGES = f"lib/python{sysconfig.get_python_version()}{'t' * ('t' in sys.abiflags)}/site-packages"
_ESSENTIAL = ("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/local/bin", "/etc", "/dev")


class Loan(NamedTuple):
    program: str
    """Its real path."""
    readable: str
    """What a trial must be able to read for it to run."""


def link(target: str) -> File:
    return File(os.fsencode(target), link=True)


def private_paths(settings: Settings) -> list[str]:
    """The user's home, the checkout with its git folder, and aeval's own files."""
    found = [Path.home(), Path.cwd(), settings.out, settings.cache]
    found += [Path(os.environ[name]) for name in ("CI_BUILDS_DIR", "CI_PROJECT_DIR") if os.environ.get(name)]
    if project := os.environ.get("CI_PROJECT_DIR"):
        found.append(Path(f"{project}.tmp"))  # where GitLab's runner writes file variables
    for start in (Path.cwd(), settings.out.absolute()):
        for folder in (start, *start.parents):
            if (marker := folder / ".git").exists():
                found.append(folder)
                with suppress(OSError):  # a worktree names the checkout that it belongs to
                    git_folder = str(folder / marker.read_text().removeprefix("gitdir:").strip())
                    found.append(Path(git_folder.partition("/.git/")[0].partition("/worktrees/")[0]))
    paths = {os.path.realpath(path) for path in found}
    # A service account's home can be / or /usr/sbin.
    return sorted(path for path in paths if not any(is_within(needed, path) for needed in _ESSENTIAL))


class Toolbox:
    """A clean interpreter with pip and uv, and programs that are installed outside the system's folders."""

    def __init__(self, private: list[str]) -> None:
        from uv import find_uv_bin

        self._private = [*private, os.path.realpath(Path.home() / ".local")]
        python = base_python()
        uv = os.path.realpath(find_uv_bin())
        pip_spec = importlib.util.find_spec("pip")
        if not pip_spec or not pip_spec.origin:
            raise Unavailable("pip isn't installed beside aeval, and trials need it. Install aeval again.")
        pip = os.path.dirname(os.path.realpath(pip_spec.origin))
        prefix = os.path.realpath(sys.base_prefix)
        self.readable = [python, uv, pip]
        if self._may_share(prefix):
            self.readable.append(prefix)
        else:
            self.readable += [os.path.realpath(sysconfig.get_path(name)) for name in ("stdlib", "include")]
            self.readable += map(os.path.realpath, Path(prefix).glob("lib/libpython*"))
        self.listable = (os.path.dirname(pip),)  # pip finds itself there to build a package
        version = ".".join(map(str, sys.version_info[:3]))
        settings = (
            f"home = {os.path.dirname(python)}\ninclude-system-site-packages = false\nversion = {version}\n"
        )
        self.venv: Tree = {
            "pyvenv.cfg": File(os.fsencode(settings)),
            "bin/python": link(python),
            "bin/python3": link("python"),
            f"bin/python{sysconfig.get_python_version()}": link("python"),
            "bin/pip": File(b'#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"\n', executable=True),
            "bin/pip3": link("pip"),
            "bin/uv": link(uv),
            "bin/uvx": File(b'#!/bin/sh\nexec "${0%/*}/uv" tool run "$@"\n', executable=True),
            # Not in site-packages, so that `pip install --upgrade pip` has room for its own.
            "lib/pip": link(pip),
        }

    def _may_share(self, folder: str) -> bool:
        return not any(is_within(path, folder) for path in self._private)

    def lend(self, name: str) -> Loan | None:
        """A program on the user's PATH."""
        if not (found := shutil.which(name)):
            return None
        program = os.path.realpath(found)
        package, nested, _ = program.partition("/node_modules/")
        if nested:
            return Loan(program, f"{package}/node_modules")
        prefix = os.path.dirname(os.path.dirname(program))
        # A folder made for one installation, as nvm and conda make them, holds the program's libraries.
        own_prefix = any(os.path.isdir(f"{prefix}/{sign}") for sign in ("conda-meta", "lib/node_modules"))
        return Loan(program, prefix if own_prefix and self._may_share(prefix) else program)


def search_path(folders: list[str]) -> str:
    system = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
    return ":".join(dict.fromkeys([f"{VENV}/bin", *folders, *system]))


def base_python() -> str:
    """The interpreter behind each trial's own, which nothing in the sandbox can change."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))
