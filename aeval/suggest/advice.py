"""Advice on a description that leads the agent to the wrong skill."""

from aeval.documented.manual import Manual
from aeval.grade.findings import Finding, promise_of
from aeval.grade.symptoms import Symptom
from aeval.grade.trial import Trial
from aeval.records.contract import Case


def triggering(manual: Manual, case: Case, trial: Trial) -> list[Finding]:
    """Whether a skill is loaded is up to the agent as much as to its description, so this is only advice."""
    failed = {result.id for result in trial.result.assertions if result.verdict == "fail"}
    missed = next((each for each in case.assertions if each.kind == "skill_used" and each.id in failed), None)
    if not missed:
        return []
    promise = promise_of(manual, None)
    title = (
        "The description draws the agent to tasks that aren't this skill's"
        if missed.negate
        else "The description didn't lead the agent to this skill"
    )
    symptom = Symptom(
        defect="triggering",
        title=title,
        file=promise.file,
        line=promise.line,
        key=f"triggering {missed.negate}",
    )
    return [Finding([symptom], False)]
