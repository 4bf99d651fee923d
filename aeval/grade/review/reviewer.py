"""Has the grader read a trial, and keeps what the prover and a second conversation bear out."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from aeval.errors import HarnessError, Unavailable
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding
from aeval.grade.grader import Grader
from aeval.grade.outcome import Outcome, cause_of
from aeval.grade.review import second_opinion
from aeval.grade.review.conclusions import Conclusions
from aeval.grade.review.conversation import Heard, hold_review
from aeval.grade.review.dossier import assemble, shipped_text
from aeval.grade.review.evidence import Dossier
from aeval.grade.review.experiments import Experiments
from aeval.grade.review.forms import Submission
from aeval.grade.review.repeats import gist_of, suspects_nothing
from aeval.models.gateway import Conversation
from aeval.records.messages import Reply, Request
from aeval.records.result import Cause


class Review(Struct, kw_only=True):
    findings: list[Finding] = []
    excused: dict[Finding, str] = {}
    """The facts that were the task's or the agent's doing."""
    fabricated: str = ""
    cause: Cause = "agent"
    """Of a failed assertion that no defect explains."""
    unfinished: Outcome | None = None


class Reviewer:
    def __init__(self, grader: Grader, conversation: Conversation, model: str) -> None:
        self._grader, self._conversation, self._model = grader, conversation, model

    def judge_prose(self, attempt: Attempt) -> None:
        """Only the assertions, for a trial with no first attempt to review."""
        if attempt.has_prose:
            self._hear(attempt, Dossier(transcript=attempt.transcript))

    def review(self, attempt: Attempt, facts: list[Finding]) -> Review:
        """Also fills in the attempt's results for its prose assertions."""
        experiments = Experiments(attempt, self._conversation.steady)
        conclusions = Conclusions(attempt, facts, experiments.done)
        submission = self._hear(
            attempt,
            assemble(attempt, facts),
            shipped=partial(shipped_text, attempt.manual),
            carry_out=experiments.carry_out,
            objection=conclusions.objection,
        )
        if isinstance(submission, Outcome):
            return Review(unfinished=submission)
        try:
            findings = self._confirmed(attempt, conclusions, submission)
        except (HarnessError, Unavailable) as error:
            return Review(unfinished=Outcome("error", str(error), cause_of(error)))
        excused = conclusions.excused(submission)
        return Review(
            findings=findings, excused=excused, fabricated=submission.fabricated, cause=submission.cause
        )

    def _hear(
        self, attempt: Attempt, dossier: Dossier, **callbacks: Callable[..., Any]
    ) -> Submission | Outcome:
        prose = [each for each in attempt.prover.case.assertions if each.kind == "prose"]
        outputs = attempt.installation.workspace
        job = partial(hold_review, dossier, prose, outputs, self._model)
        heard: Heard = self._grader.run(job, outputs, ask=partial(self._ask, dossier), **callbacks)
        judged = {each.id: outcome.result(each) for each, outcome in zip(prose, heard.outcomes, strict=True)}
        attempt.results = [judged.get(result.id, result) for result in attempt.results]
        return heard.submission

    def _ask(self, dossier: Dossier, request: Request) -> Reply:
        if len(request.messages) > 1:
            return self._conversation.ask(request)
        gist = gist_of(request, dossier)
        return self._conversation.ask_unless_known(request, gist, partial(suspects_nothing, dossier))

    def _confirmed(self, attempt: Attempt, conclusions: Conclusions, submission: Submission) -> list[Finding]:
        case, failed = attempt.prover.case, any(result.verdict == "fail" for result in attempt.results)
        proven, judged = conclusions.proven(submission), conclusions.judged(submission)
        claims = {finding: second_opinion.tested(tried, case) for finding, tried in proven}
        # One that nothing can show blocks only if the trial suffered for it.
        weighty = [(finding, promise) for finding, promise in judged if failed or finding.correction]
        claims |= {
            finding: second_opinion.untested(promise, attempt.transcript) for finding, promise in weighty
        }
        opinions = second_opinion.agreed(
            list(claims.values()), attempt.manual, self._conversation.ask, self._model
        )
        agreed = {finding for finding, agrees in zip(claims, opinions, strict=True) if agrees}
        for finding, _ in judged:
            finding.level = "LV1" if finding in agreed else "LV2"
        return [*(finding for finding, _ in proven if finding in agreed), *(finding for finding, _ in judged)]
