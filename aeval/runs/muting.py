"""Muting a test is allowed. Where it hides a failure that the base doesn't have, reviewers are told."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from aeval.examine.examination import Examination
from aeval.grade.case import Side
from aeval.grade.symptoms import fingerprint
from aeval.grade.trial import Trial
from aeval.records.contract import Case, Muting, Target
from aeval.records.result import SkillResult, Suggestion
from aeval.records.settings import Settings

RunTrials = Callable[[Target, Case, Side], list[Trial]]

_WHAT = {
    "known": "Case `{}` is marked as a known failure",
    "deleted": "Case `{}` is deleted",
    "left out": "Case `{}` is now tagged so that this run leaves it out",
    "unfollowed": "Case `{}` no longer runs without a model",
    "weakened": "Case `{}` no longer checks all that it did",
}


def find_hidden(
    examination: Examination, settings: Settings, run: RunTrials, target: Target, result: SkillResult
) -> list[Suggestion]:
    if examination.base_bundle(target) == examination.bundle(target):
        return []
    found = (_hidden(each, settings, run, target, result) for each in target.mutings)
    return list(filter(None, found))


def _hidden(
    muting: Muting, settings: Settings, run: RunTrials, target: Target, result: SkillResult
) -> Suggestion | None:
    case, contract = muting.case, muting.contract
    trials = partial(run, replace(target, contract=contract))
    now = next((each for each in result.cases if each.id == (muting.successor or case).id), None)
    if not case.assertions or (settings.runtime == "literal" and case.needs_agent):
        return None
    if muting.how == "known" and not (now and now.verdict == "fail"):
        return None
    if muting.how == "weakened" and not (now and now.verdict == "pass"):
        return None
    if muting.how == "unfollowed" and settings.runtime != "literal":
        return None
    if not case.replay and (contract.network or contract.requires.gpu or contract.requires.docker):
        return None  # Another run could have side effects.
    if muting.how == "known":
        failure = f"{now and now.reason} The author says: {case.known_failure}"
    elif _pass(ours := trials(case, "fix")):
        return None
    else:
        failure = next((trial.result.reason for trial in ours if trial.result.verdict != "pass"), "")
    # A new assertion that the base doesn't meet asks for something else, and not for less.
    if not all(_pass(trials(each, "base")) for each in (case, muting.successor) if each):
        return None
    return Suggestion(
        level="LV2",
        path=muting.file,
        line=muting.line,
        title=f"{_WHAT[muting.how].format(case.id)}. It passes on the base, and not with this change.",
        evidence=failure,
        fingerprint=fingerprint(target.skill.path, f"muted {case.id}"),
        defect="muted",
        proof="proven" if settings.runtime == "literal" or case.commands else "judged",
        cause="contract",
    )


def _pass(trials: list[Trial]) -> bool:
    return 2 * sum(trial.result.verdict == "pass" for trial in trials) > len(trials)
