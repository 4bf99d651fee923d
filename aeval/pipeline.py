"""The five phases. Examine has already selected the skills (`examine/selection.py`); each then goes through

test_skill   1. Examine   its files and assertions are fixed
  test_case                 as many trials as it takes to be sure
    run_trial  2. Install   a fresh workspace
               3. Execute   an agent uses the skill, in another process
               4. Grade     a read-only process reviews it, and the sandbox proves what is suspected
             5. Suggest   one finding for each cause, with a fix that was seen to work
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from aeval.documented.manual import Manual
from aeval.execute.literal import literal_commands
from aeval.execute.roles import read_roles
from aeval.grade import case as cases
from aeval.grade import skill as skills
from aeval.grade.attempt import Attempt
from aeval.grade.case import Graded, Side
from aeval.grade.findings import Finding
from aeval.grade.proving.prover import Prover
from aeval.grade.review.reviewer import Reviewer
from aeval.grade.trial import Trial, failed_to_run, grade
from aeval.records.contract import Case, Target
from aeval.records.result import SkillResult, Suggestion
from aeval.records.skill import Bundle
from aeval.runs.batch import Batch
from aeval.runs.muting import find_hidden
from aeval.runs.reuse import Reuse
from aeval.runs.run import Run
from aeval.runs.services import Services
from aeval.runs.under_test import UnderTest


def test_skills(run: Run, services: Services) -> None:
    """Fills in the run's result."""
    batch = Batch(run)
    batch.judge_all(Pipeline(run, services, batch).test_with_muted)
    if run.examination.plugins:
        from aeval.check.everything import check_plugins

        check_plugins(run, services.installer)
    run.result.sandbox, run.result.usage = services.installer.backend.name, services.gateway.usage


class Pipeline:
    def __init__(self, run: Run, services: Services, batch: Batch) -> None:
        self.run, self.services, self.batch = run, services, batch
        self.scheduler, self.progress = batch.scheduler, batch.progress
        self.examination, self.settings = run.examination, run.settings
        self.literal = self.settings.runtime == "literal"
        self.reuse = Reuse(services.gateway)
        self.roles = read_roles(self.examination.roles())

    def test_with_muted(self, target: Target) -> SkillResult:
        def run_again(target: Target, case: Case, side: Side) -> list[Trial]:
            manual = Manual(self.examination.bundle(target))
            skill = UnderTest(target, manual, self.examination, self.settings, self.check_scripts)
            return self.run_trials(skill, case, side, None, ())

        result = self.test_skill(target)
        if target.mutings and not target.problem:
            find = partial(find_hidden, self.examination, self.settings, run_again, target, result)
            result.suggestions = result.suggestions + self.scheduler.one(find)
        return result

    def test_skill(self, target: Target) -> SkillResult:
        # 1. Examine
        if target.problem:
            return skills.unreadable(target)
        if target.contract.tier is None and (not self.settings.model or self.settings.rules_only):
            return self.check(target)
        manual = Manual(self.examination.bundle(target))
        if target.contract.tier is None:
            target = self.scheduler.one(partial(self.generate_contract, target, manual.bundle))
        skill = UnderTest(target, manual, self.examination, self.settings, self.check_scripts)

        # 2. Install, 3. Execute, 4. Grade
        self.progress.expect(len(target.contract.cases))
        graded = self.scheduler.each(partial(self.test_case, skill), target.contract.cases)

        # 5. Suggest
        if self.literal and (graded or not target.deselected) and not any(each.trials for each in graded):
            return skills.only_checked(target, graded, self.check(target))  # no case could run
        suggestions = []
        if target.skill.problem or skill.kept.mended or any(each.has_something_to_say for each in graded):
            suggestions = self.scheduler.one(partial(self.suggest, skill, graded))
        return replace(skills.conclude(target, graded, suggestions), mended=skill.kept.mended)

    def test_case(self, skill: UnderTest, case: Case) -> Graded:
        graded = cases.judge(case, skill.target.contract, self.settings, partial(self.run_trials, skill))
        self.batch.case_done(skill.target, graded)
        return graded

    def run_trials(
        self, skill: UnderTest, case: Case, side: Side, wanted: int | None, so_far: Sequence[Trial]
    ) -> list[Trial]:
        if not (bundle := self.base(skill, case) if side == "base" else self.beside_others(skill, case)):
            return []
        manual = skill.manual if bundle is skill.manual.bundle else Manual(bundle)
        trials = cases.run_trials(
            partial(self.run_trial, skill, manual, case, side),
            wanted,
            so_far,
            deterministic=self.literal or bool(case.commands),
            # Any trial might be the first to reach a granted host, after which no other may start.
            together=self.scheduler.share if case.replay or not skill.target.contract.network else None,
        )
        self.reuse.after_vote(trials)
        return trials

    def run_trial(self, skill: UnderTest, manual: Manual, case: Case, side: Side, number: int) -> Trial:
        target, contract, folder = skill.target, skill.target.contract, None
        installer, executor, grader, _ = self.services
        agent, judge = self.reuse.conversations(target, case, side, number)
        literal = self.literal or bool(case.commands)
        try:
            blocks = literal_commands(manual, case) if literal else []

            # 2. Install
            with installer.install(manual.bundle, contract, case, with_skill=side != "none") as installed:
                # 3. Execute
                execution = executor.execute(
                    installed,
                    manual.bundle,
                    case,
                    ask=agent.ask,
                    conversation=agent,
                    blocks=blocks,
                    roles=self.roles,
                    entry_skill=contract.entry_skill,
                    **self.progress.listeners(target.skill, case),
                )
                self.run.warnings += [f"{target.skill.path}: {warning}" for warning in execution.warnings]
                if side == "change":
                    names = target.skill.path, case.id, str(number)
                    folder = self.run.keep_trial(installed, execution.transcript, *names)

                # 4. Grade
                attempt = Attempt(
                    manual=manual,
                    transcript=execution.transcript,
                    installation=installed,
                    literal=literal,
                    prover=Prover(installer, grader, contract, case),
                    base=partial(self.base, skill, case) if side == "change" else lambda: None,
                    check=partial(skill.check, manual.bundle),
                )
                reviewer = Reviewer(grader, judge, self.settings.grader) if self.settings.grader else None
                gate = skill.gate if side == "change" else replace(skill.gate, kept=None)
                trial = grade(attempt, execution, reviewer, gate)
        except Exception as error:  # one bad trial doesn't stop the others
            trial = failed_to_run(skills.explained(error), manual)
        trial.account(number, folder, agent, judge)
        self.reuse.after_trial(trial, side, [agent, judge])
        return trial

    def suggest(self, skill: UnderTest, graded: list[Graded]) -> list[Suggestion]:
        from aeval.check.skill import mender_for
        from aeval.suggest.description import describe, not_loading
        from aeval.suggest.proposal import propose
        from aeval.suggest.suggestions import confirm, gather, replays_of

        settings, manual = self.settings, skill.manual
        proposer = self.services.gateway.conversation(f"{skill.target.skill.path}|propose")
        repeatable = {each.case.id: each.case for each in graded if all(t.repeatable for t in each.trials)}

        def new_trial(finding: Finding, mended: Bundle) -> bool:
            if not (case := repeatable.get(finding.cases[0])):
                return False
            bundle = replace(self.beside_others(skill, case), main=mended.main)
            return self.run_trial(skill, Manual(bundle), case, "fix", 1).result.verdict == "pass"

        mender = replace(
            mender_for(self.examination, manual, skill.base),
            cases=skill.target.contract.cases,
            replays=replays_of(graded),
            secrets=tuple(settings.grants.variables.values()),
            propose=partial(propose, manual, proposer.ask, settings.grader),
            new_trial=None if self.literal else new_trial,
        )
        findings = gather(mender, graded)
        # Autonomy commits a fix at its `validated` level only after a new trial, which is otherwise a waste.
        if settings.merge_request and settings.autonomy:
            confirm(mender, findings)
        proposer.keep()
        skill.kept.save(manual, findings, tuple(mender.secrets))
        findings = [*not_loading(manual), *findings]
        return [replace(describe(manual, each), harmful=mender.harmful(each)) for each in findings]

    def beside_others(self, skill: UnderTest, case: Case) -> Bundle:
        """Whether a skill is chosen depends on the others that the agent could choose."""
        alone = case.should_trigger is None
        return skill.manual.bundle if alone else self.examination.bundle(skill.target, neighbours=True)

    def base(self, skill: UnderTest, case: Case) -> Bundle | None:
        alone = case.should_trigger is None
        return skill.base() if alone else self.examination.base_bundle(skill.target, neighbours=True)

    def generate_contract(self, target: Target, bundle: Bundle) -> Target:
        from aeval.examine.generated import generate_contract

        settings = self.settings
        assert settings.model
        ask = self.services.gateway.conversation(f"{target.skill.path}|contract", reuse=False).ask
        contract = generate_contract(target, bundle, ask, settings.model, settings.cache, out=settings.out)
        return replace(target, contract=contract)

    def check(self, target: Target) -> SkillResult:
        from aeval.check.skill import check_skill

        return self.scheduler.one(partial(check_skill, self.examination, target, self.services.installer))

    def check_scripts(self, target: Target, bundle: Bundle, scripts: frozenset[str]) -> list[Finding]:
        from aeval.check.skill import check_scripts

        return check_scripts(self.examination, target, self.services.installer, bundle, scripts)
