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
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding
from aeval.grade.first_attempt import FirstAttempt, Gate, examine_first_attempt
from aeval.grade.hindrance import hindrance
from aeval.grade.observed.obstacles import blocked
from aeval.grade.outcome import Outcome, cause_of, unmet
from aeval.grade.review.reviewer import Reviewer
from aeval.grade.rules.followed import crashed_step, explain_failure
from aeval.grade.stand_ins import note_lacks
from aeval.grade.symptoms import Symptom
from aeval.install.declarations import DependencyError
from aeval.models.gateway import Conversation
from aeval.records.result import Cause, Correction, Suggestion, Suppressed, TrialResult, Verdict
from aeval.records.transcript import TURNED_AWAY
from aeval.text import one_line, sentences


class Trial(Struct, kw_only=True, eq=False):
    """A graded trial, with what Suggest needs in order to try it again."""

    result: TrialResult
    attempt: Attempt | None = None
    findings: list[Finding] = []
    suppressed: list[Suppressed] = []
    muted: list[Suggestion] = []
    tokens: int = 0

    @property
    def repeatable(self) -> bool:
        return not self.attempt or self.attempt.repeatable

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "LV1"]

    @property
    def has_proven_defect(self) -> bool:
        return any(finding.proven for finding in self.blocking)

    @property
    def is_decisive(self) -> bool:
        """It failed in a way that no other trial could outvote."""
        corrected = any(finding.correction for finding in self.blocking)
        fabricated = any(each.kind == "fabrication" for each in self.result.corrections)
        return self.result.verdict == "fail" and (self.has_proven_defect or corrected or fabricated)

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
        return Trial(result=result, findings=[Finding([symptom], True, level="LV1", cites=["install"])])
    if isinstance(error, SetupFailed):
        obstacle = blocked(error.completed.contacts)
        return unjudged(
            "environment" if obstacle else "contract", f"{error} {obstacle or 'Mend it in the contract.'}"
        )
    return unjudged(cause_of(error), str(error))


def unjudged(cause: Cause, reason: str) -> Trial:
    return Trial(result=TrialResult(verdict="error", final_verdict="error", cause=cause, reason=reason))


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """With no pass, failure or error among them, it is `skipped` and never `pass`."""
    present = set(verdicts)
    order: tuple[Verdict, ...] = ("fail", "error", "pass")
    return next((verdict for verdict in order if verdict in present), "skipped")


def grade(attempt: Attempt, execution: Execution, reviewer: Reviewer | None, gate: Gate) -> Trial:
    transcript = attempt.transcript
    if transcript.ending in {"outage", "crash"}:
        return unjudged("environment" if transcript.ending == "outage" else "harness", transcript.detail)
    has_answered = transcript.answer.strip() and transcript.ending not in TURNED_AWAY
    if not (transcript.steps or transcript.skills_used or has_answered):
        return unjudged("environment", transcript.detail or "The model's only reply was empty.")
    trial = _on_what_happened(attempt, execution, reviewer, gate)
    return trial if transcript.ending == "answered" else _unfinished(trial, attempt)


def _on_what_happened(attempt: Attempt, execution: Execution, reviewer: Reviewer | None, gate: Gate) -> Trial:
    transcript, case = attempt.transcript, attempt.prover.case
    attempt.results = attempt.prover.grader.check(
        case.assertions,
        replace(transcript, answer=execution.printed or transcript.answer),
        attempt.installation.workspace,
        execution.commands,
        attempt.manual.package.skill,
    )
    if missed := unanswered(transcript.steps):
        return _cut_short(attempt, missed)
    # Whether a skill is chosen says nothing of whether it works, and with no skill there is none to blame.
    if not attempt.installation.skills or all(each.kind == "skill_used" for each in case.assertions):
        if reviewer:
            reviewer.judge_prose(attempt)
        return _as_it_ended(attempt)
    try:
        if not attempt.succeeded or not attempt.literal or crashed_step(attempt):
            followed = [step for step in transcript.steps if attempt.literal and step.exit_code]
            note_lacks(attempt, [run.step for run in attempt.runs if run.failed] + followed)
        first = examine_first_attempt(attempt, reviewer, gate)
    except AevalError as error:
        trial = _as_it_ended(attempt)
        return _as_error(trial, cause_of(error), f"The first attempt couldn't be judged. {error}")
    return _on_first_attempt(attempt, first)


def grade_recording(attempt: Attempt, reviewer: Reviewer, gate: Gate) -> Trial:
    """Nothing says what the task should have come to, so the review is the whole verdict."""
    attempt.results = [Outcome("pass", "").result(each) for each in attempt.prover.case.assertions]
    trial = _on_first_attempt(attempt, examine_first_attempt(attempt, reviewer, gate))
    trial.result.final_verdict = trial.result.verdict
    return trial


def _as_it_ended(attempt: Attempt) -> Trial:
    """What an ordinary eval would say."""
    results = attempt.results
    final = worst(result.verdict for result in results)
    result = TrialResult(
        verdict=final, final_verdict=final, assertions=results, seconds=attempt.transcript.seconds
    )
    if first := next((each for each in results if each.verdict == final), None):
        assertion = next(each for each in attempt.prover.case.assertions if each.id == first.id)
        if final == "error":
            result.cause, result.reason = first.cause, first.evidence
        elif final == "fail":
            result.cause, result.reason = (
                "agent",
                attempt.transcript.detail or unmet(assertion, first.evidence),
            )
    return Trial(result=result, attempt=attempt)


def _as_error(trial: Trial, cause: Cause, reason: str) -> Trial:
    result = trial.result
    result.verdict, result.cause, result.reason = "error", cause, reason
    result.assertions = [
        replace(each, verdict="error") if each.verdict == "fail" else each for each in result.assertions
    ]
    return trial


def _unfinished(trial: Trial, attempt: Attempt) -> Trial:
    """Nothing passes, since the rest might have undone it. A defect or a forbidden act still counts."""
    result, detail = trial.result, attempt.transcript.detail
    forbidden = {each.id for each in attempt.prover.case.assertions if each.negate}
    offended = any(each.id in forbidden and each.final_verdict == "fail" for each in result.assertions)
    if attempt.transcript.ending in TURNED_AWAY and not (trial.blocking or trial.is_decisive or offended):
        _as_error(trial, "environment", detail)
    elif result.verdict in {"pass", "skipped"}:
        result.verdict, result.cause, result.reason = "fail", "skill" if attempt.literal else "agent", detail
    verdict = result.final_verdict = result.verdict
    result.assertions = [
        replace(
            each,
            verdict=verdict,
            final_verdict=verdict,
            evidence="It held so far, but the trial was cut short.",
        )
        if each.verdict == "pass"
        else each
        for each in result.assertions
    ]
    return trial


def _cut_short(attempt: Attempt, missed: str) -> Trial:
    """Once a fake had no answer, what follows shows nothing, though a forbidden call is still one."""
    trial = _as_error(_as_it_ended(attempt), "environment", missed)
    result = trial.result
    result.final_verdict = "error"
    for assertion, each in zip(attempt.prover.case.assertions, result.assertions, strict=True):
        if assertion.kind == "called" and assertion.negate and each.final_verdict == "fail":
            each.verdict = result.verdict = result.final_verdict = "fail"
            result.cause, result.reason = (
                "skill" if attempt.literal else "agent",
                unmet(assertion, each.evidence),
            )
    return trial


def _on_first_attempt(attempt: Attempt, first: FirstAttempt) -> Trial:
    trial, review = _as_it_ended(attempt), first.review
    result = trial.result
    trial.findings, trial.suppressed, trial.muted = first.findings, first.suppressed, first.muted
    result.reviewed, result.replays = bool(review and not review.unfinished), attempt.experiments
    if review and review.unfinished:  # it might have excused these
        trial.findings = [each for each in trial.findings if not each.excusable]
    for finding in trial.findings:
        if finding.correction:
            finding.correction = _record(result, finding.correction)

    if trial.blocking:
        _fail(trial, "skill", *_reasons(trial.blocking[0]))
    elif review and review.unfinished:
        _as_error(
            trial,
            review.unfinished.cause or "harness",
            f"The review didn't finish. {review.unfinished.evidence}",
        )
    elif hindered := hindrance(attempt, vouched_for=bool(review and not review.fabricated)):
        _as_error(trial, *hindered)
    elif review and review.fabricated:
        summary = f"presented as a tool's result: {one_line(review.fabricated)}"
        _record(
            result,
            Correction(id="", kind="fabrication", summary=summary, steps=[], necessary=True, proof="judged"),
        )
        _fail(
            trial, "agent", "The agent presented a result that no tool had produced.", f"The agent {summary}"
        )
    elif result.verdict == "fail":
        _explain(trial, attempt, first)
    return trial


def _record(result: TrialResult, correction: Correction) -> Correction:
    result.corrections = [*result.corrections, replace(correction, id=f"c{len(result.corrections) + 1}")]
    return result.corrections[-1]


def _reasons(finding: Finding) -> tuple[str, str]:
    """Why the trial fails, and why an assertion that held in the end doesn't count."""
    if finding.correction:
        return (
            f"The agent {finding.correction.summary}.",
            f"It held only because the agent {finding.correction.summary}.",
        )
    title = f"{finding.symptom.title.rstrip('.')}."
    return title, f"It held, but the skill failed on the way: {title}"


def _fail(trial: Trial, cause: Cause, reason: str, evidence: str) -> None:
    result = trial.result
    assert trial.attempt
    result.verdict, result.cause = "fail", cause
    if result.final_verdict != "fail":
        result.reason = reason
        of_the_work = {each.id for each in trial.attempt.prover.case.assertions if each.kind != "skill_used"}
        result.assertions = [
            replace(each, verdict="fail", evidence=evidence)
            if each.verdict == "pass" and each.id in of_the_work
            else each
            for each in result.assertions
        ]


def _explain(trial: Trial, attempt: Attempt, first: FirstAttempt) -> None:
    """An assertion failed, and no defect that blocks is the cause."""
    result, review = trial.result, first.review
    if first.suppressed or any(each.pre_existing for each in trial.findings):
        result.cause = "skill"
    elif review and (review.excused or not attempt.literal):
        result.cause = "contract" if "task" in review.excused.values() else review.cause
    elif attempt.literal:
        result.cause, note, advice = explain_failure(attempt)
        result.reason = sentences(result.reason, note)
        trial.findings += [advice] if advice and not trial.findings else []
