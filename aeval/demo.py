"""`aeval demo`: the real commands, run on a skill that we break in a scratch repository."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from aeval import store
from aeval.errors import HarnessError, Unavailable, UsageError
from aeval.examine.repository import repository_if_any
from aeval.examine.settings import load_settings
from aeval.records.result import Result

SKILL = "skills/segmentation"
WRONG_NAMES = {"threshold": "binarize", "measure": "count-regions"}


def run_demo(*, model: str | None, sandbox: str | None, keep: Path | None) -> None:
    if keep and keep.exists() and any(keep.iterdir()):
        raise UsageError(f"{keep} is not empty. Give --keep a new folder.")
    options = _run_options(model, sandbox)
    with tempfile.TemporaryDirectory(prefix="aeval-demo-") as temporary:
        _tell_story(Scratch(keep or Path(temporary)), options)


def _tell_story(scratch: "Scratch", options: list[str]) -> None:
    _say("1. A scratch repository holds a working skill, which segments images.")
    shutil.copytree(_sample_skill(), scratch.root / SKILL, ignore=shutil.ignore_patterns("__pycache__"))
    scratch.git("init", "--quiet", "--initial-branch=main")
    scratch.commit("Add the segmentation skill")

    _say("2. On a branch, SKILL.md gets two action names that its script doesn't have.")
    scratch.git("switch", "--quiet", "--create", "rename-actions")
    instructions = scratch.root / SKILL / "SKILL.md"
    text = instructions.read_text(encoding="utf-8")
    for right, wrong in WRONG_NAMES.items():
        text = text.replace(f"segment.py {right} ", f"segment.py {wrong} ", 1)
    instructions.write_text(text, encoding="utf-8")
    scratch.show_changes()
    scratch.commit("Rename the actions")

    _say("3. aeval finds the changed skill, installs it cleanly and grades the first attempt.")
    scratch.aeval("run", "--base", "main", *options, expect=1)
    suggestions = [suggestion for skill in scratch.result().skills for suggestion in skill.suggestions]
    if not any(suggestion.level == "LV1" and suggestion.validated for suggestion in suggestions):
        raise HarnessError("The demo stops here: the skill failed, but aeval found no fix that works.")

    _say("4. It failed, with a fix that aeval has already seen work. Apply it.")
    scratch.aeval("apply", expect=0)

    # Named by path: a fix that restores the base leaves no change to select the skill.
    _say("5. Test the skill again.")
    scratch.aeval("run", SKILL, *options, expect=0)
    if [skill.verdict for skill in scratch.result().skills] != ["pass"]:
        raise HarnessError("The demo stops here: the mended skill did not pass.")
    _say("It passes on the first attempt.")
    if not scratch.result().model:
        click.echo("With no model, aeval ran the documented commands itself. With --model, an agent does.")
    click.echo("In your own repository, start with `aeval check --all`.")


class Scratch:
    """The demo's repository. The user's git settings and pipeline variables don't reach it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        outer = ("CI_", "GITLAB_", "GITHUB_", "GIT_", "AEVAL_OUT")
        self.env = {
            name: value for name, value in os.environ.items() if name != "CI" and not name.startswith(outer)
        } | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    def git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=aeval demo", "-c", "user.email=demo@example.invalid"]
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=self.root, env=self.env, capture_output=True, text=True
        )
        if done.returncode:
            raise Unavailable(f"git {arguments[0]} failed in {self.root}: {done.stderr.strip()}")
        return done.stdout

    def commit(self, message: str) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)

    def show_changes(self) -> None:
        for line in self.git("diff", "--unified=0").splitlines():
            if line.startswith(("+", "-")) and not line.startswith(("+++", "---")):
                click.secho(f"   {line}", fg="green" if line[0] == "+" else "red")

    def aeval(self, *arguments: str, expect: int) -> None:
        typed = shlex.join(["aeval", *arguments])
        click.secho(f"\n$ {typed}", dim=True)
        code = subprocess.call([sys.executable, "-m", "aeval", *arguments], cwd=self.root, env=self.env)
        if code != expect:
            error = UsageError if code == 2 else Unavailable
            raise error(f"The demo stops here: `{typed}` exited {code}, not {expect}. The cause is above.")

    def result(self) -> Result:
        return store.load(self.root / store.DEFAULT_FOLDER)


def _run_options(model: str | None, sandbox: str | None) -> list[str]:
    """The user's model and sandbox as flags, since their `aeval.yaml` isn't in the scratch repository."""
    grader = None
    if repository := repository_if_any():
        settings = load_settings(repository, model=model, needs_runtime=False)
        model, grader = settings.model, "none" if settings.rules_only else settings.grader
    chosen = {"--model": model, "--grader": grader if grader != model else None, "--sandbox": sandbox}
    return [word for flag, value in chosen.items() if value for word in (flag, value)]


def _sample_skill() -> Path:
    """The skill's folder: inside the package if aeval is installed, and beside it in a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "samples" / "segmentation"
    return in_wheel if in_wheel.is_dir() else package.parent / SKILL


def _say(text: str) -> None:
    click.secho(f"\n{text}", bold=True)
