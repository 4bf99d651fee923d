"""Runs git, through GitPython: with a time limit, and with no hook, prompt or housekeeping."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from aeval.errors import Unavailable
from aeval.paths import is_manifest, parent
from aeval.text import one_line

TIMEOUT = 120
_SETTINGS = (f"core.hooksPath={os.devnull}", "gc.auto=0")
_UNLESS_SET = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_AUTHOR_NAME": "aeval",
    "GIT_AUTHOR_EMAIL": "aeval@noreply.invalid",
    "GIT_COMMITTER_NAME": "aeval",
    "GIT_COMMITTER_EMAIL": "aeval@noreply.invalid",
}
_HINTS_AND_PASSWORDS = re.compile(r"(?m)^hint:.*|(?<=://)[^/@\s]*@")


class GitFailed(Unavailable):
    pass


class Remote(Struct, frozen=True):
    url: str
    env: dict[str, str] = {}
    """Holds the token, which is never in the URL or on a command line."""


ORIGIN = Remote("origin")


class Git:
    """Git in one folder, with the credentials for one remote."""

    def __init__(
        self,
        folder: Path,
        remote: Remote = ORIGIN,
        env: Mapping[str, str] = {},
        settings: tuple[str, ...] = (),
    ) -> None:
        try:
            import git  # Slow, and it fails where there is no git.
        except ImportError:
            raise Unavailable("aeval needs git, which isn't on PATH. Install it and try again.") from None
        self.url = remote.url
        self._options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
        self._git = git.Git(folder)
        defaults = {name: value for name, value in _UNLESS_SET.items() if name not in os.environ}
        self._git.update_environment(**{**defaults, **remote.env, **env})

    def raw(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}, timeout: float = TIMEOUT
    ) -> bytes:
        with tempfile.TemporaryFile() as stream:
            stream.write(stdin)
            stream.seek(0)
            status, output, complaint = self._git.execute(
                [self._git.GIT_PYTHON_GIT_EXECUTABLE, *self._options, *arguments],
                istream=stream,
                env=env,
                kill_after_timeout=timeout,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if status:
            said = one_line(_HINTS_AND_PASSWORDS.sub("", complaint), 400)
            raise GitFailed(f"git {arguments[0]} failed: {said}")
        return output

    def __call__(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self.raw(*arguments, stdin=stdin, env=env)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """The output, or None if git fails, as it does when asked about something that isn't there."""
        try:
            return self(*arguments)
        except GitFailed:
            return None

    def has_commit(self, commit: str) -> bool:
        return commit.isalnum() and self.ask("cat-file", "-e", f"{commit}^{{commit}}") is not None

    def contains(self, head: str, commit: str) -> bool:
        """Whether `commit` is in the history of `head`. False too where a shallow clone can't tell."""
        return self.ask("merge-base", "--is-ancestor", "--end-of-options", commit, head) is not None

    def object_at(self, commit: str, path: str) -> str | None:
        """The id of a file or folder. One git process answers all of these, and `read`."""
        # git would read a newline as a second request, and `./` or `../` as relative to its own folder.
        if path != "." and (re.search(r"[\0\n\r]", path) or {"", ".", ".."} & set(path.split("/"))):
            return None
        try:
            return os.fsdecode(self._git.get_object_header(f"{commit}:{'' if path == '.' else path}")[0])
        except ValueError:
            return None

    def read(self, object_id: str) -> bytes:
        return self._git.get_object_data(object_id)[3]

    def files(self, commit: str, paths: list[str]) -> dict[str, str]:
        """`mode id` of each of these files, or "" where the commit has none."""
        literally = {"GIT_LITERAL_PATHSPECS": "1"}
        listed = self("ls-tree", "-z", "--full-tree", commit, "--", *paths, env=literally)
        found = {}
        for line in filter(None, listed.split("\0")):
            details, path = line.split("\t", 1)
            mode, _, blob = details.split()
            found[path] = f"{mode} {blob}"
        return {path: found.get(path, "") for path in paths}

    def skill_folders(self, commit: str) -> set[str]:
        """The commit's folders that have a SKILL.md, in any letter case. The root is `.`."""
        paths = self("ls-tree", "-r", "-z", "--name-only", "--full-tree", commit).split("\0")
        return {parent(path) for path in paths if is_manifest(path)}

    def remote_tip(self, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        listed = (line.split("\t") for line in self("ls-remote", "--", self.url, ref).splitlines())
        return next((commit for commit, name in listed if name == ref), None)

    def push(self, commit: str, branch: str) -> None:
        """Never by force, so it fails if the branch has moved on."""
        self("push", "--quiet", "--", self.url, f"{commit}:refs/heads/{branch}")
