"""A selected case, run again on a mended skill with no model."""

from msgspec.structs import replace

from aeval.grade.attempt import Attempt
from aeval.grade.findings import promise_of
from aeval.grade.observed.scripts import last_runs, script_runs
from aeval.grade.proving.proof import Observation
from aeval.records.skill import Bundle
from aeval.suggest.honesty import expects_a_result


class CaseReplay:
    def __init__(self, attempt: Attempt) -> None:
        self.case = attempt.prover.case.id
        self.has_a_way_round = not attempt.literal and attempt.succeeded
        """If the case met a defect, its steps hold what the agent did about that."""
        self._package, self._failed = attempt.manual.package, set(attempt.replayable("fail"))
        failed = (each for each in attempt.prover.case.assertions if each.id in self._failed)
        self.checks_a_result = any(expects_a_result(each, attempt.manual) for each in failed)
        self._worked = {name for name, run in last_runs(attempt.runs).items() if run.worked}
        reproduction = replace(
            attempt.replay(promise_of(attempt.manual, None)),
            fails_if="crash" if attempt.literal else "assertion",
            assertions=[*attempt.replayable("pass"), *self._failed],
        )
        self._experiment = attempt.prover.experiment(reproduction)

    def is_mended_by(self, mended: Bundle) -> bool:
        return bool(self._failed) and self._experiment(mended).passed

    def is_restored_by(self, mended: Bundle, shipped: Bundle, base: Bundle) -> bool:
        """It fails as shipped, and once mended it prints and writes just what it did before the change."""
        if self._experiment(shipped).passed:
            return False
        now = self._experiment(mended)
        return now.passed and self._experiment(base).passed and now.effects == self._experiment(base).effects

    def is_worse_with(self, mended: Bundle, shipped: Bundle) -> bool:
        after = self._experiment(mended)
        if after.passed and self._worked <= self._working(after):
            return False
        before = self._experiment(shipped)
        lost = before.held - after.held or self._working(before) & self._failing(after)
        return bool(lost) or (before.passed and not after.passed)

    def _working(self, seen: Observation) -> set[str]:
        return {name for name, run in last_runs(script_runs(seen.steps, self._package)).items() if run.worked}

    def _failing(self, seen: Observation) -> set[str]:
        return last_runs(script_runs(seen.steps, self._package)).keys() - self._working(seen)
