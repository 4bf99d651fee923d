"""A skill's findings: one for each cause, whichever cases and trials showed it, each with its fix."""

from aeval.fixes import mended
from aeval.grade.case import Graded
from aeval.grade.causes import by_cause
from aeval.grade.findings import Finding
from aeval.grade.trial import Trial
from aeval.suggest.advice import triggering
from aeval.suggest.fixes import Mender
from aeval.suggest.replays import CaseReplay


def gather(mender: Mender, graded: list[Graded]) -> list[Finding]:
    found = []
    for each in graded:
        for trial in each.trials:
            for finding in trial.findings + triggering(mender.manual, each.case, trial):
                finding.cases = [each.case.id]
                finding.cites = [f"{each.case.id}/{id}" for id in finding.cites or _citations(trial, finding)]
                found.append(finding)
    return mender.mend(by_cause(mender.manual.bundle, [], found, _are_alike))


def _are_alike(first: Finding, second: Finding) -> bool:
    in_one_file = first.by_grader and second.by_grader and first.symptom.file == second.symptom.file
    return in_one_file or first.symptom.key == second.symptom.key


def replays_of(graded: list[Graded]) -> list[CaseReplay]:
    judged = (each.trials[0] for each in graded if each.trials and each.trials[0].result.verdict != "error")
    return [
        CaseReplay(trial.attempt)
        for trial in judged
        if trial.attempt and trial.repeatable and trial.attempt.transcript.steps
    ]


def confirm(mender: Mender, findings: list[Finding]) -> None:
    """Gives the validated fixes, all together, a new trial of the agent for each case that they are for."""
    validated = [each for each in findings if each.validated and each.level == "LV1"]
    try:
        bundle = mended(mender.manual.bundle, [part for each in validated for part in each.fix])
    except ValueError:  # they can't all be applied
        return
    passed: dict[str, bool] = {}
    for finding in validated:
        if finding.fresh_trials is None and mender.new_trial:
            if finding.cases[0] not in passed:
                passed[finding.cases[0]] = mender.new_trial(finding, bundle)
            finding.fresh_trials = passed[finding.cases[0]]


def _citations(trial: Trial, finding: Finding) -> list[str]:
    """Its correction and the assertions that failed, or else the steps in which its script ran."""
    ids = [finding.correction.id] if finding.correction else []
    ids += [each.id for each in trial.result.assertions if each.verdict == "fail"]
    tools = {finding.symptom.file, *(entry.tool for entry in finding.entries)}
    runs = trial.attempt.runs if trial.attempt else []
    return ids or [f"step {run.step.number}" for run in runs if run.script in tools][:1] or ["review"]
