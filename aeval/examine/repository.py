"""The user's git repository. Nothing here writes to its index, working tree or branches."""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from aeval.errors import UsageError
from aeval.git import Git, GitFailed

DELETED = "000000"
UNTRACKED = "?"
FETCH_SECONDS = 600


class Status(NamedTuple):
    head: str | None
    uncommitted: dict[str, str]
    """Each path that differs from HEAD, with its git mode in the working tree, DELETED or UNTRACKED."""


class Repository:
    """Safe to read from several threads."""

    def __init__(self, root: Path, *, inner: bool = False) -> None:
        self.root = root
        self._submodules: dict[str, Repository | None] = {}
        # With optional locks, `git status` would rewrite the index.
        env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        if (
            inner and {"GIT_DIR", "GIT_INDEX_FILE"} & os.environ.keys()
        ):  # in a hook, those are the outer one's
            env["GIT_DIR"] = f"{root}/.git"
            env["GIT_INDEX_FILE"] = Git(root, env=env)("rev-parse", "--absolute-git-dir") + "/index"
        self.git = Git(root, env=env)
        self.ask = self.git.ask
        self.blob = self.git.blob

    def fetch(self, *arguments: str) -> bool:
        """Brings in objects only: no branch, tag or remote-tracking ref moves."""
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--refmap=")
        try:
            self.git.raw("fetch", *options, *arguments, timeout=FETCH_SECONDS)
        except GitFailed:
            return False
        return True

    def commit(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def submodule(self, path: str) -> "Repository | None":
        """None if it isn't checked out."""
        if path not in self._submodules:
            folder = self.root / path
            present = (folder / ".git").exists() and folder.resolve() == self.root.resolve() / path
            self._submodules[path] = Repository(folder, inner=True) if present else None
        return self._submodules[path]

    @cached_property
    def shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    @cached_property
    def status(self) -> Status:
        options = "--porcelain=v2 -z --branch --no-ahead-behind -uall --no-renames --ignore-submodules=none"
        head, uncommitted = None, {}
        for entry in self.git("status", *options.split()).split("\0"):
            if entry.startswith("# branch.oid ") and "(" not in entry:
                head = entry.split()[-1]
            elif entry.startswith("1 "):
                fields = entry.split(" ", 8)
                uncommitted[fields[8]] = fields[5]
            elif entry.startswith("u "):
                fields = entry.split(" ", 10)
                uncommitted[fields[10]] = fields[6]
            elif entry.startswith("? ") and not entry.endswith("/"):  # a folder here is another repository
                uncommitted[entry[2:]] = UNTRACKED
        return Status(head, uncommitted)

    @cached_property
    def head(self) -> str | None:
        """None before the first commit."""
        return self.status.head

    @property
    def dirty(self) -> bool:
        return bool(self.status.uncommitted)


def open_repository(start: Path | None = None) -> Repository:
    """The one that holds `start`, or else the current folder."""
    start = start or Path.cwd()
    try:
        return Repository(Path(Git(start)("rev-parse", "--show-toplevel")))
    except GitFailed as error:
        if "not a git repository" not in str(error):
            raise UsageError(f"In {start}, {error}") from None
        raise UsageError(
            f"{start} isn't in a git repository. Run aeval inside the one that holds your skills; "
            "if they have none, `git init` in their folder makes it."
        ) from None


def repository_if_any() -> Repository | None:
    """For commands that work anywhere, and to which a repository only adds its `aeval.yaml`."""
    try:
        return open_repository()
    except UsageError:
        return None
