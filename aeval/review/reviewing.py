"""Each use of a skill is a case with one trial. Nothing recorded is run: only the grader's own commands."""

from functools import partial

from msgspec.structs import replace

from aeval.check.skill import mender_for
from aeval.documented.manual import Manual
from aeval.grade import case as cases
from aeval.grade import skill as skills
from aeval.grade.attempt import Attempt
from aeval.grade.case import Graded
from aeval.grade.first_attempt import Gate
from aeval.grade.proving.prover import Prover
from aeval.grade.review.reviewer import Reviewer
from aeval.grade.trial import Trial, failed_to_run, grade_recording
from aeval.records.contract import Assertion, Case, Target
from aeval.records.messages import CALLER
from aeval.records.result import SkillResult, Suggestion
from aeval.review.uses import RecordedUse, case_ids
from aeval.runs.batch import Batch
from aeval.runs.run import Run
from aeval.runs.services import Services, start_services
from aeval.suggest.description import describe
from aeval.suggest.suggestions import gather

_USED = Assertion("used", "skill_used", "The agent used the skill")


def review_uses(uses: list[RecordedUse], run: Run) -> None:
    """Fills in the run's result."""
    run.settings = settings = replace(run.settings, runtime="literal", model=None, approve="allow")
    run.result.runtime, run.result.by_caller = "recorded", settings.grader == CALLER
    with start_services(settings) as services:
        batch = Batch(run)
        batch.judge_all(Reviews(uses, run, services, batch).of_skill)
        run.result.sandbox, run.result.usage = services.installer.backend.name, services.gateway.usage


class Reviews:
    def __init__(self, uses: list[RecordedUse], run: Run, services: Services, batch: Batch) -> None:
        self._uses, self._ids = uses, case_ids(use.file for use in uses)
        self._examination, self._services, self._batch = run.examination, services, batch
        self._settings = replace(run.settings, runtime="builtin", trials=1, compare=None, merge_request=False)

    def of_skill(self, target: Target) -> SkillResult:
        if target.problem:
            return skills.unreadable(target)
        uses = {self._ids[use.file]: use for use in self._uses if use.skill.path == target.skill.path}
        blank = replace(
            self._examination.now.contracts.blank_case(target.skill), assertions=(_USED,), offline=True
        )
        own = tuple(replace(blank, id=id, prompt=use.transcript.prompt) for id, use in uses.items())
        target = replace(target, contract=replace(target.contract, cases=own), assertion_changes=())
        manual = Manual(self._examination.bundle(target))

        def judge(case: Case) -> Graded:
            trial = self._trial(target, manual, case, uses[case.id])
            graded = cases.judge(case, target.contract, self._settings, lambda *_: [trial])
            self._batch.case_done(target, graded)
            return graded

        self._batch.progress.expect(len(own))
        graded = self._batch.scheduler.each(judge, own)
        return skills.conclude(
            target, graded, self._batch.scheduler.one(partial(self._suggest, manual, graded))
        )

    def _trial(self, target: Target, manual: Manual, case: Case, use: RecordedUse) -> Trial:
        installer, _, grader, gateway = self._services
        agent, judge = (
            gateway.conversation(f"{target.skill.path}|{use.file}|{role}") for role in ("", "grade")
        )
        assert self._settings.grader
        try:
            with installer.install(manual.bundle, target.contract, case) as installed:
                attempt = Attempt(
                    manual=manual,
                    transcript=use.transcript,
                    installation=installed,
                    literal=False,
                    prover=Prover(installer, grader, target.contract, case),
                    base=lambda: None,
                    check=lambda scripts: [],
                    recorded=use.note,
                )
                reviewer = Reviewer(grader, judge, self._settings.grader)
                trial = grade_recording(attempt, reviewer, Gate(suppress=self._examination.config.suppress))
        except Exception as error:  # one bad recording doesn't stop the others
            trial = failed_to_run(skills.explained(error), manual)
        trial.account(1, None, agent, judge)
        if trial.result.verdict != "error":
            judge.keep()
        return trial

    def _suggest(self, manual: Manual, graded: list[Graded]) -> list[Suggestion]:
        mender = mender_for(self._examination, manual, lambda: None)
        suggestions = [describe(manual, finding) for finding in gather(mender, graded)]
        for reproduction in filter(None, (each.reproduction for each in suggestions)):
            reproduction.case = ""  # it needs nothing of the recording
        return suggestions
