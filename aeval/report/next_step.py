"""The command to type after a run, or after its fixes have been applied."""

import os
import shlex
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from aeval.config.ci import ForgeName, in_ci, read_variables
from aeval.config.grants import without_values
from aeval.records.contract import NEEDS_AGENT
from aeval.records.result import Result, SkillResult
from aeval.report.console import GREY, styled
from aeval.store import default_folder


class NextStep(NamedTuple):
    command: list[str]
    why: str

    def __str__(self) -> str:
        command = styled(shlex.join(["aeval", *self.command]), bold=True)
        return f"Next: {command}  {styled(f'# {self.why}', GREY)}"


def after_run(result: Result, folder: Path) -> NextStep | None:
    where = _where(folder)
    # `aeval merge` shows a result too, and typing that again would test nothing.
    again = _as_given() if sys.argv[1:2] == [result.command] else _rerun(result)
    if result.by_caller and "--detach" not in again:
        again = [*again, "--detach"]
    if result.interrupted:
        return NextStep([word for word in again if word != "--fresh"], "goes on from here")
    if fixes := sum(suggestion.validated for skill in result.skills for suggestion in skill.suggestions):
        count = "the validated fix" if fixes == 1 else f"{fixes} validated fixes"
        return NextStep(["apply", *where], f"applies {count} to your working tree")
    if step := _keep(result, where):
        return step
    if result.command != "review" and result.exit_code == 1 and any(map(_has_steps_to_read, result.skills)):
        return NextStep(["show", *(["--result", *where] if where else [])], "prints each step and its output")
    chosen = (
        result.model or result.grader or any(word.startswith(("--runtime", "--grader")) for word in again)
    )
    if result.exit_code == 3 and not chosen and _only_skipped(result):
        return NextStep([*again, "--model", "anthropic/NAME"], "or openai/NAME; judges what was skipped")
    if result.exit_code:
        return NextStep(again, "once the cause above is mended")
    bare = next((skill for skill in result.skills if not skill.contract), None)
    if bare and result.command == "run":
        return NextStep(["init", bare.path], "drafts a contract, so that the skill is really run")
    return None


def _as_given() -> list[str]:
    """The arguments of this command, but for a secret given to `--allow` in place of its name."""
    words = [part for word in sys.argv for part in (word.split("=", 1) if word[:8] == "--allow=" else [word])]
    return [without_values(word) if before == "--allow" else word for before, word in pairwise(words)]


def after_apply(result: Result, folder: Path) -> NextStep:
    """`aeval keep` if there is something to keep, since the next run replaces the result. Else that run."""
    return _keep(result, _where(folder)) or after_keep(result)


def after_keep(result: Result) -> NextStep:
    keyless = ["--runtime", "literal"] * (result.command == "review")
    return NextStep([*_rerun(result), *keyless], "tests the files as they are now")


def _keep(result: Result, where: list[str]) -> NextStep | None:
    found = (each.reproduction for skill in result.skills for each in skill.suggestions)
    if any(each and each.origin == "grader" for each in found):
        return NextStep(["keep", *where], "turns what the grader proved into cases that need no model")
    return None


def _where(folder: Path) -> list[str]:
    return [] if folder.resolve() == default_folder().resolve() else [as_typed(folder)]


def as_typed(folder: Path) -> str:
    relative = os.path.relpath(folder)
    return min(relative, str(folder), key=len) if relative.startswith("..") else relative


def _rerun(result: Result) -> list[str]:
    """The arguments that test the same skills again. With the same agent, or its findings wouldn't recur."""
    words = ["check" if result.command == "check" else "run"]
    if result.picked:
        words += dict.fromkeys(skill.path for skill in result.skills)
    elif result.everything:
        words.append("--all")
    if result.command == "run" and result.model and not any(skill.pool for skill in result.skills):
        words += ["--model", result.model] + ["--runtime", result.runtime] * (result.runtime != "builtin")
        words += ["--detach"] * result.by_caller
    return words


def _has_steps_to_read(skill: SkillResult) -> bool:
    return any(case.verdict == "fail" and case.cause != "contract" for case in skill.cases)


def _only_skipped(result: Result) -> bool:
    """Nothing went wrong: there are just cases or assertions that take a model."""
    errors = [skill for skill in result.skills if skill.verdict == "error"]
    cases = [case for skill in result.skills for case in skill.cases]
    return all(map(_lacks_a_model, errors)) and not any(case.verdict == "error" for case in cases)


def without_a_model(result: Result) -> str:
    """The way on, for a result that is red because some skills have only cases that need an agent."""
    stuck = any(skill.verdict == "error" and _lacks_a_model(skill) for skill in result.skills)
    if not stuck or result.model:
        return ""
    return leaving_agents_out(read_variables().forge if in_ci() else None)


def leaving_agents_out(forge: ForgeName | None) -> str:
    places = {"gitlab": " in AEVAL_ARGS", "github": " in the workflow's `args`", None: ""}
    return (
        "Until a model is set, leave the cases that need one to `aeval check`, with "
        f"`--skip-tag {NEEDS_AGENT}`{places[forge]}."
    )


def _lacks_a_model(skill: SkillResult) -> bool:
    return skill.cause == "environment" and {case.verdict for case in skill.cases} == {"skipped"}
