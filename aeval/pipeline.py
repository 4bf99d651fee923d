"""The five phases. Examine has already selected the skills (`examine/selection.py`); each then goes through

test_skill   1. Examine   its files and assertions are fixed
  test_case                 as many trials as it takes to be sure
    run_trial  2. Install   a fresh workspace
               3. Execute   an agent uses the skill, in another process
               4. Grade     in a read-only process; replays settle the first attempt
             5. Suggest   one finding for each cause, with a fix that was seen to work
"""

from functools import cache, partial

from msgspec.structs import replace

from aeval.documented.manual import Manual
from aeval.execute.literal import literal_commands
from aeval.execute.roles import read_roles
from aeval.grade import case as cases
from aeval.grade import skill as skills
from aeval.grade.bench import Bench
from aeval.grade.case import Graded, Side
from aeval.grade.trial import Trial, failed_to_run, grade
from aeval.records.contract import Case, Target
from aeval.records.messages import Ask
from aeval.records.result import SkillResult, Suggestion
from aeval.records.skill import Bundle
from aeval.runs.batch import Batch
from aeval.runs.muting import find_hidden
from aeval.runs.reuse import Reuse
from aeval.runs.run import Run
from aeval.runs.services import Services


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
            bundle = self.examination.bundle(target, neighbours=case.should_trigger is not None)
            return self.run_trials(target, Manual(bundle), case, side, None)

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

        # 2. Install, 3. Execute, 4. Grade
        self.progress.expect(len(target.contract.cases))
        graded = self.scheduler.each(partial(self.test_case, target, manual), target.contract.cases)

        # 5. Suggest
        if self.literal and (graded or not target.deselected) and not any(each.trials for each in graded):
            return skills.only_checked(target, graded, self.check(target))  # no case could run
        suggestions = []
        if target.skill.problem or any(each.has_something_to_say for each in graded):
            suggestions = self.scheduler.one(partial(self.suggest, target, manual, graded))
        return skills.conclude(target, graded, suggestions)

    def test_case(self, target: Target, manual: Manual, case: Case) -> Graded:
        if case.should_trigger is not None:
            manual = Manual(self.examination.bundle(target, neighbours=True))
        graded = cases.judge(case, target.contract, self.settings, partial(self.run_trials, target, manual))
        self.batch.case_done(target, graded)
        return graded

    def run_trials(
        self, target: Target, manual: Manual, case: Case, side: Side, wanted: int | None
    ) -> list[Trial]:
        if side == "base":
            if not (base := self.base(target, case)):
                return []
            manual = Manual(base)
        trials = cases.run_trials(
            partial(self.run_trial, target, manual, case, side),
            wanted,
            deterministic=self.literal or bool(case.commands),
            # Any trial might be the first to reach a granted host, after which no other may start.
            together=self.scheduler.share if case.replay or not target.contract.network else None,
        )
        self.reuse.after_vote(trials, side)
        return trials

    def run_trial(self, target: Target, manual: Manual, case: Case, side: Side, number: int) -> Trial:
        agent, judge = self.reuse.conversations(target, case, side, number)
        installer, executor = self.services.installer, self.services.executor
        skill, contract, folder = target.skill, target.contract, None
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
                    **self.progress.listeners(skill, case),
                )
                self.run.warnings += [f"{skill.path}: {warning}" for warning in execution.warnings]
                if side == "change":
                    folder = self.run.keep_trial(
                        installed, execution.transcript, skill.path, case.id, str(number)
                    )

                # 4. Grade
                bench = self.bench(target, case, side, judge.ask)
                trial = grade(bench, manual, installed, execution, literal=literal)
        except Exception as error:  # one bad trial doesn't stop the others
            trial = failed_to_run(skills.explained(error), manual)
        trial.account(number, folder, agent, judge)
        self.reuse.after_trial(trial, side, [agent, judge])
        return trial

    def suggest(self, target: Target, manual: Manual, graded: list[Graded]) -> list[Suggestion]:
        from aeval.suggest.fixes import Mender
        from aeval.suggest.proposal import propose
        from aeval.suggest.suggestions import suggest

        settings = self.settings
        proposer = self.services.gateway.conversation(f"{target.skill.path}|propose")

        def retry(case: Case, mended: Bundle) -> bool:
            if case.should_trigger is not None:
                mended = replace(self.examination.bundle(target, neighbours=True), main=mended.main)
            return self.run_trial(target, Manual(mended), case, "fix", 1).result.verdict == "pass"

        mender = Mender(
            manual,
            target.contract.cases,
            base=cache(partial(self.examination.base_bundle, target)),
            propose=partial(propose, manual, proposer.ask, settings.grader),
            secrets=tuple(settings.grants.variables.values()),
            checkout=self.examination.repository.root,
        )
        # Autonomy commits a fix at its `validated` level only after a new trial, which is otherwise a waste.
        confirm = settings.merge_request and settings.autonomy and settings.autonomy.get("enabled", True)
        suggestions = suggest(mender, graded, None if self.literal else retry, confirm=bool(confirm))
        proposer.keep()
        self.reuse.after_suggest(graded)
        return suggestions

    def bench(self, target: Target, case: Case, side: Side, ask_grader: Ask) -> Bench:
        return Bench(
            installer=self.services.installer,
            grader=self.services.grader,
            contract=target.contract,
            case=case,
            ask=ask_grader if self.settings.grader else None,
            base=cache(partial(self.base, target, case)) if side == "change" else lambda: None,
            contract_changed=partial(self.examination.contract_changed, target),
        )

    def base(self, target: Target, case: Case) -> Bundle | None:
        return self.examination.base_bundle(target, neighbours=case.should_trigger is not None)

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
