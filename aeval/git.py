"""Runs git: with a time limit, and with no hook, prompt or housekeeping."""

import os
import re
import shutil
import subprocess
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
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
_OBJECT_HEADER = re.compile(rb"([0-9a-f]+) \w+ (\d+)\n")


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
        if not shutil.which("git"):
            raise Unavailable("aeval needs git, which isn't on PATH. Install it and try again.")
        self.url = remote.url
        self._folder = folder
        self._command = ["git", *(word for setting in (*_SETTINGS, *settings) for word in ("-c", setting))]
        self._env = {**_UNLESS_SET, **os.environ, "LC_ALL": "C", "LANGUAGE": "C", **remote.env, **env}
        self._readers: dict[str, subprocess.Popen[bytes]] = {}
        self._reading = threading.Lock()

    def raw(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}, timeout: float = TIMEOUT
    ) -> bytes:
        try:
            done = subprocess.run(
                [*self._command, *arguments],
                input=stdin,
                capture_output=True,
                cwd=self._folder,
                env={**self._env, **env},
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise GitFailed(f"git {arguments[0]} failed: it didn't end in {timeout:g} seconds.") from None
        except OSError as error:
            raise GitFailed(f"git {arguments[0]} failed: {error}") from None
        if done.returncode:
            said = one_line(_HINTS_AND_PASSWORDS.sub("", done.stderr.decode(errors="replace")), 400)
            raise GitFailed(f"git {arguments[0]} failed: {said}")
        return done.stdout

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
        """The id of a file or folder."""
        # git would read `./` or `../` as relative to its own folder.
        if path != "." and {"", ".", ".."} & set(path.split("/")):
            return None
        found = self._look_up(f"{commit}:{'' if path == '.' else path}", "--batch-check")
        return found[0] if found else None

    def blob(self, name: str) -> bytes | None:
        """An object's content, by its id or as `COMMIT:PATH`."""
        found = self._look_up(name, "--batch")
        return found[1] if found else None

    def read(self, object_id: str) -> bytes:
        if (content := self.blob(object_id)) is None:
            raise GitFailed(f"The clone lacks git object {object_id}. Fetch it again.")
        return content

    def _look_up(self, name: str, mode: str) -> tuple[str, bytes] | None:
        """An object's id, and with `--batch` its content. One git process answers all requests of a mode."""
        if re.search(r"[\0\n\r]", name):  # git would read a second request
            return None
        with self._reading:
            if mode not in self._readers or self._readers[mode].poll() is not None:
                self._readers[mode] = subprocess.Popen(
                    [*self._command, "cat-file", mode],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    cwd=self._folder,
                    env=self._env,
                )
                weakref.finalize(self, _end, self._readers[mode])
            reader = self._readers[mode]
            assert reader.stdin and reader.stdout
            with suppress(BrokenPipeError):
                os.write(reader.stdin.fileno(), os.fsencode(name) + b"\n")
            header = reader.stdout.readline()
            if not header:  # git gave up, as where a partial clone can't fetch the object
                _end(reader)
            if not (found := _OBJECT_HEADER.fullmatch(header)):
                return None
            return found[1].decode(), reader.stdout.read(int(found[2]) + 1)[:-1] if mode == "--batch" else b""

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


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:  # closes its pipes, and waits
        process.kill()
