"""Which lines two versions of a text share, in time that is close to linear in their length."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from pathlib import Path

from aeval.errors import Unavailable
from aeval.git import TIMEOUT
from aeval.unified import read_hunks

_MOST_FOR_DIFFLIB = 400
"""Lines of both versions. Where many are alike, difflib's time is cubic."""


class Alignment(SequenceMatcher[str]):
    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new, autojunk=False)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        if len(old) + len(new) <= _MOST_FOR_DIFFLIB or not (old and new):
            return super().get_matching_blocks()
        return [*(each for each in _shared(old, new) if each.size), Match(len(old), len(new), 0)]


def _shared(old: list[str], new: list[str]) -> Iterator[Match]:
    i = j = 0
    for hunk in read_hunks(_git_diff(old, new)):
        yield Match(i, j, hunk.old.start - 1 - i)
        i, j = hunk.old.stop - 1, hunk.new.stop - 1
    yield Match(i, j, len(old) - i)


def _git_diff(old: list[str], new: list[str]) -> str:
    """Git is given a number for each line and none of the user's settings, so only equality counts."""
    numbers: dict[str, int] = {}
    with tempfile.TemporaryDirectory(prefix="aeval-") as folder:
        for name, lines in (("old", old), ("new", new)):
            text = "".join(f"{numbers.setdefault(line, len(numbers))}\n" for line in lines)
            Path(folder, name).write_text(text)
        command = ["git", "diff", "--no-index", "--text", "--unified=0", "old", "new"]
        env = {"PATH": os.getenv("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": os.devnull}
        try:
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=TIMEOUT)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(f"git diff failed: {error}") from None
    if done.returncode != bool(done.stdout):
        raise Unavailable(f"git diff failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode()
