"""One trial's verdict: on the first attempt, and in the end."""

import posixpath
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from aeval.documented.manual import Manual
from aeval.errors import AevalError
from aeval.execute.executor import Execution
from aeval.execute.recorder import SetupFailed
from aeval.fakes.judging import unanswered
from aeval.grade.attribution.attribute import attribute, is_repeatable
from aeval.grade.attribution.findings import Finding
from aeval.grade.attribution.inquiry import Inquiry
from aeval.grade.attribution.notes import corrections, replay_notes
from aeval.grade.attribution.weighing.blame import blocked
from aeval.grade.bench import Bench
from aeval.grade.outcome import cause_of, unmet
from aeval.grade.symptoms import Symptom
from aeval.install.declarations import DependencyError
from aeval.install.installer import Installation
from aeval.models.gateway import Conversation
from aeval.records.contract import Case
from aeval.records.result import AssertionResult, Cause, TrialResult, Verdict
from aeval.text import one_line, sentences


class Trial(Struct, kw_only=True, eq=False):
    """A graded trial, with what Suggest needs in order to try it again."""

    result: TrialResult
    inquiry: Inquiry | None = None
    findings: list[Finding] = []
    repeatable: bool = True
    tokens: int = 0

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "LV1"]

    @property
    def has_proven_defect(self) -> bool:
        return any(finding.proof == "proven" for finding in self.blocking)

    @property
    def is_decisive(self) -> bool:
        """It failed in a way that no other trial could outvote."""
        corrected = any(correction.necessary for correction in self.result.corrections)
        return self.result.verdict == "fail" and (self.has_proven_defect or corrected)

    def account(self, number: int, folder: str | None, agent: Conversation, judge: Conversation) -> None:
        result = self.result
        result.number, result.folder = number, folder
        result.usage, self.tokens = agent.usage + judge.usage, agent.tokens
        result.reused = result.usage.reused_calls > 0 and not result.usage.calls


def failed_to_run(error: AevalError | OSError, manual: Manual) -> Trial:
    if isinstance(error, DependencyError):
        file = posixpath.relpath(error.path, manual.package.skill.path)
        title = f"What `{file}` declares can't be installed"
        symptom = Symptom(
            defect="dependency",
            title=title,
            file=file,
            line=error.line,
            key=f"{file}: install",
            happened=error.message,
        )
        result = TrialResult(verdict="fail", final_verdict="fail", cause="skill", reason=f"{title}.")
        return Trial(result=result, findings=[Finding(symptom=symptom, broken=["install"])])
    if isinstance(error, SetupFailed):
        obstacle = blocked(error.completed.contacts)
        return unjudged(
            "environment" if obstacle else "contract", f"{error} {obstacle or 'Mend it in the contract.'}"
        )
    return unjudged(cause_of(error), str(error))


def unjudged(cause: Cause, reason: str) -> Trial:
    return Trial(result=TrialResult(verdict="error", final_verdict="error", cause=cause, reason=reason))


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Nothing empty passes."""
    present = set(verdicts)
    order: tuple[Verdict, ...] = ("fail", "error", "pass")
    return next((verdict for verdict in order if verdict in present), "skipped")


def grade(
    bench: Bench, manual: Manual, installation: Installation, execution: Execution, *, literal: bool
) -> Trial:
    transcript = execution.transcript
    if transcript.ending in {"outage", "crash"}:
        return unjudged("environment" if transcript.ending == "outage" else "harness", transcript.detail)
    results = bench.check(
        bench.case.assertions, transcript, installation, execution.commands, manual.package.skill
    )
    final = worst(result.verdict for result in results)
    result = TrialResult(verdict=final, final_verdict=final, assertions=results, seconds=transcript.seconds)
    trial = Trial(result=result, repeatable=is_repeatable(bench.case, transcript))
    if final == "error":
        first = next(each for each in results if each.verdict == "error")
        result.cause, result.reason = first.cause, first.evidence
    if missed := unanswered(transcript.steps):
        return _cut_short(trial, bench.case, missed, literal=literal)
    if not installation.skills:
        return trial

    try:
        inquiry = attribute(bench, manual, transcript, results, installation.workspace, literal=literal)
    except AevalError as error:
        result.verdict, result.reason = "error", f"The first attempt couldn't be judged. {error}"
        result.cause = cause_of(error)
        return trial
    _conclude(trial, inquiry)
    return trial


def _cut_short(trial: Trial, case: Case, missed: str, *, literal: bool) -> Trial:
    """Once a fake had no answer, what follows shows nothing, though a forbidden call is still one."""
    result = trial.result
    forbidden = {each.id: each for each in case.assertions if each.kind == "called" and each.negate}
    result.verdict = result.final_verdict = "error"
    result.cause, result.reason = "environment", missed
    for each in result.assertions:
        if each.verdict == "fail" and each.id in forbidden:
            result.verdict = result.final_verdict = "fail"
            result.cause = "skill" if literal else "agent"
            result.reason = unmet(forbidden[each.id], each.evidence)
        elif each.verdict == "fail":
            each.verdict = "error"
    return trial


def _conclude(trial: Trial, inquiry: Inquiry) -> None:
    result, trial.inquiry = trial.result, inquiry
    result.corrections, result.replays = corrections(inquiry), replay_notes(inquiry)
    if inquiry.obstacle:
        result.verdict, result.cause, result.reason = "error", "environment", inquiry.obstacle
        made_up = {claim.assertion.id for claim in inquiry.fabricated}
        for each in result.assertions:
            if each.verdict == "fail" or each.id in made_up:
                each.verdict = "error"
        return
    trial.findings = inquiry.findings
    result.assertions = [_on_first_attempt(each, inquiry) for each in result.assertions]
    result.verdict = worst(each.verdict for each in result.assertions)
    if result.verdict == "fail":
        result.cause, result.reason = inquiry.cause or "agent", _reason(inquiry, result)


def _on_first_attempt(result: AssertionResult, inquiry: Inquiry) -> AssertionResult:
    if result.verdict != "pass":
        return result
    if any(claim.assertion.id == result.id for claim in inquiry.fabricated):
        return replace(result, verdict="fail", evidence="No tool produced this; the agent typed it.")
    for finding in inquiry.findings:
        if finding.level == "LV1" and result.id in finding.broken:
            how = finding.instead or "corrected the skill"
            return replace(result, verdict="fail", evidence=f"It held only because the agent {how}.")
    return result


def _reason(inquiry: Inquiry, result: TrialResult) -> str:
    blocking = next((finding for finding in inquiry.findings if finding.level == "LV1"), None)
    if blocking and blocking.kind and result.final_verdict == "pass":
        return f"The agent {blocking.instead or 'departed from the skill'}."
    if inquiry.fabricated and not inquiry.failures:
        return "The agent presented a result that no tool had produced."
    if inquiry.transcript.detail:
        return inquiry.transcript.detail
    failed = next(each for each in result.assertions if each.verdict == "fail")
    assertion = next(each for each in inquiry.attempt.bench.case.assertions if each.id == failed.id)
    if assertion.kind == "ran" and not assertion.negate and inquiry.attempt.literal and inquiry.note:
        return inquiry.note  # that says why it didn't run
    if failed.final_verdict == "pass":
        return f"{one_line(failed.statement)}: {failed.evidence}"
    return sentences(unmet(assertion, failed.evidence), inquiry.note)
