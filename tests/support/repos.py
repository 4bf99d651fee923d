"""Real git repositories, and the real `aeval` command run in them."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED_DATA = PROJECT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="../shared/data is absent")

GIT_IDENTITY = {
    "GIT_AUTHOR_NAME": "tests",
    "GIT_AUTHOR_EMAIL": "tests@example.com",
    "GIT_COMMITTER_NAME": "tests",
    "GIT_COMMITTER_EMAIL": "tests@example.com",
    "GIT_CONFIG_GLOBAL": os.devnull,
}
_STATE = f"{tempfile.gettempdir()}/aeval-tests-state-{os.getuid()}"  # and not the user's own
_OUTER = (
    *("CI", "GITLAB_", "GITHUB_", "GH_", "AEVAL_", "GIT_DIR", "GIT_WORK_TREE"),
    *("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "CLOUD_ML_", "GOOGLE_"),
)


def clean_environment(**extra):
    """Ours, less whatever would make aeval think that it is in CI or has a model."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_OUTER)}
    return kept | GIT_IDENTITY | {"XDG_STATE_HOME": _STATE} | extra


class Repo:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments], cwd=self.root, env=clean_environment(), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files, under="."):
        """Text is dedented and bytes are written as they are. A `*` after a path makes it executable."""
        for name, content in files.items():
            path = self.root / under / name.removesuffix("*")
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
            if name.endswith("*"):
                path.chmod(0o755)
        return self

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def aeval(self, *arguments, env=None, timeout=180, **options):
        done = subprocess.run(
            [sys.executable, "-m", "aeval", *map(str, arguments)],
            env=clean_environment(**(env or {})),
            capture_output=True,
            text=True,
            timeout=timeout,
            **{"cwd": self.root} | options,
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return done

    def result(self):
        return json.loads((self.root / ".aeval" / "result.json").read_text())
