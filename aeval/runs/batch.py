"""Takes a run's skills side by side. One bad skill doesn't stop the others, and Ctrl-C keeps what is done."""

from collections.abc import Callable, Sequence
from functools import partial

from aeval.grade.case import Graded
from aeval.grade.skill import interrupted, unjudged
from aeval.records.contract import Target
from aeval.records.result import SkillResult
from aeval.report.progress import Progress
from aeval.runs.run import Run
from aeval.runs.scheduling import Scheduler

Judge = Callable[[Target], SkillResult]


class Batch:
    def __init__(self, run: Run, plugins: Sequence[Target] = ()) -> None:
        self._targets, self._result = [*run.examination.targets, *plugins], run.result
        self.scheduler = Scheduler(run.settings.jobs)
        self.progress = Progress(len(self._targets), run.settings)
        self._graded: dict[str, list[Graded]] = {}
        """The finished cases of each skill that is under way."""

    def judge_all(self, judge: Judge) -> None:
        """Fills in the result's skills."""
        with self.progress:
            judged = self.scheduler.each_skill(partial(self._judge_one, judge), self._targets)
        self._result.interrupted = self.scheduler.stopped.is_set()
        self._result.skills = [
            result or interrupted(target, self._graded.get(target.skill.path, []))
            for target, result in zip(self._targets, judged, strict=True)
        ]

    def case_done(self, target: Target, graded: Graded) -> None:
        self._graded.setdefault(target.skill.path, []).append(graded)
        self.progress.case_done(target.skill, graded.result)

    def _judge_one(self, judge: Judge, target: Target) -> SkillResult:
        try:
            result = judge(target)
        except Exception as error:
            result = unjudged(target, error, self._graded.get(target.skill.path, []))
        self._graded.pop(target.skill.path, None)
        self.progress.skill_done()
        return result
