"""Drafts each case, runs it as `aeval run` would, and adds those that hold to their contracts."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from aeval.config.nodes import nearest
from aeval.documented.manual import Manual
from aeval.errors import UsageError
from aeval.examine.examination import Examination
from aeval.examine.repository import Repository
from aeval.examine.selection import examine
from aeval.examine.settings import load_settings
from aeval.grade.proving.proof import version_of
from aeval.grade.proving.prover import Prover
from aeval.keep import drafts
from aeval.keep.contract import GrowingContract
from aeval.keep.drafts import NoNeed, NotKept
from aeval.keep.insertion import Document
from aeval.pipeline import Pipeline
from aeval.records.contract import Case
from aeval.records.result import CaseResult, Result, SkillResult, Suggestion, TrialResult
from aeval.records.settings import Grants, Selection
from aeval.records.skill import Bundle
from aeval.report.timeline import read_timeline
from aeval.runs.batch import Batch
from aeval.runs.run import Run
from aeval.runs.services import start_services
from aeval.runs.under_test import UnderTest

_NO_LONGER_GENERATED = "The skill now has a contract, so none is generated. The last one is in {}."


class KeepResult(NamedTuple):
    state: Literal["Kept", "Already kept", "Left out", "Not kept", "Note"]
    what: str
    detail: str = ""


def keep(
    repository: Repository, result: Result, folder: Path, case_ids: tuple[str, ...], sandbox: str | None
) -> Iterator[KeepResult]:
    """Keeps the trials of `case_ids`, or with none the result's findings."""
    known = {name: None for skill in result.skills for case in skill.cases for name in _names(skill, case)}
    for id in (id for id in case_ids if id not in known):
        raise UsageError(f"That result has no case `{id}`. {nearest(id, known)}")
    with ExitStack() as stack:
        for skill in (each for each in result.skills if not each.is_plugin):
            cases = [case for case in skill.cases if not set(case_ids).isdisjoint(_names(skill, case))]
            if cases or (skill.suggestions and not case_ids):
                try:
                    keeper = Keeper(_examine(repository, skill, result), skill, folder, sandbox, stack)
                    yield from keeper.keep(cases)
                except UsageError as error:  # one bad contract doesn't stop the others
                    yield KeepResult("Not kept", skill.path, str(error))
                stack.close()


def _names(skill: SkillResult, case: CaseResult) -> list[str]:
    return [case.id, f"{skill.name}/{case.id}", f"{skill.path}/{case.id}"]


def _examine(repository: Repository, skill: SkillResult, result: Result) -> Examination:
    """Selects the skill, with the tested commit as its base: after a fix, only that has the defect."""
    selection = Selection(paths=(str(repository.root / skill.path),))
    with suppress(UsageError):
        return examine(repository, replace(selection, base=result.head))
    return examine(repository, selection)


class Keeper:
    def __init__(
        self,
        examination: Examination,
        skill: SkillResult,
        folder: Path,
        sandbox: str | None,
        stack: ExitStack,
    ) -> None:
        target = examination.targets[0]
        if target.problem or target.skill.path != skill.path:
            raise UsageError(target.problem or "It is no longer a skill.")
        self._examination, self._skill, self._folder = examination, skill, folder
        self._sandbox, self._stack = sandbox, stack
        self._contract = GrowingContract(
            examination, target, folder if skill.contract == "generated" else None
        )
        self._manual = Manual(examination.bundle(target))

    def keep(self, cases: list[CaseResult]) -> list[KeepResult]:
        contract, path = self._contract, self._skill.path
        if cases:
            outcomes = [_outcome(f"{path}/{each.id}", partial(self._trial, each)) for each in cases]
        else:
            outcomes = [
                _outcome(f"{each.path}:{each.line}  {each.title}", partial(self._finding, each))
                for each in self._skill.suggestions
            ]
        if contract.added:
            contract.save()
            if self._skill.contract == "generated" and not contract.target.contract.tier:
                saved = self._folder / "contracts" / path
                outcomes.append(KeepResult("Note", _NO_LONGER_GENERATED.format(saved)))
        return outcomes

    def _finding(self, finding: Suggestion) -> KeepResult:
        contract, reproduction = self._contract, drafts.reproduction_of(finding)
        if (id := drafts.id_of(finding, reproduction)) in contract.ids:
            return KeepResult("Already kept", "", f"As {id}, in {contract.file}.")
        source = contract.source(reproduction.case)
        around = contract.surroundings(source, reproduction.inputs)
        test = drafts.from_reproduction(reproduction, source.case.assertions if source else (), self._manual)
        document = _tidy({"id": id, "description": finding.title} | around | test)
        case = contract.read(document)

        installer, _, grader, _ = self._pipeline.services
        original = next(
            (each for each in contract.target.contract.cases if each.id == reproduction.case), case
        )
        checked = replace(case, assertions=original.assertions)
        prover = Prover(installer, grader, contract.target.contract, checked)
        verdicts: list[str] = []
        for bundle in self._versions():
            seen, trial = prover.run(reproduction, bundle), self._run(case, bundle)
            # A commit from before the case was written may lack what it needs.
            if not verdicts or not seen.obstacle:
                if trial.verdict != ("fail" if seen.failed else "pass"):
                    said = trial.reason or "It passes, though the reproduction fails."
                    raise NotKept(
                        f"As a case with no grant, it doesn't do what the reproduction does. {said}"
                    )
                verdicts.append(trial.verdict)
        contract.add(document)
        state = {
            ("pass", "fail"): "It passes now, and fails without your changes.",
            ("pass", "pass"): "It passes now.",
        }.get((verdicts[0], verdicts[-1]), "It fails until the skill is mended.")
        return KeepResult("Kept", "", f"As {id}, in {contract.file}. {state}")

    def _trial(self, result: CaseResult) -> KeepResult:
        contract, source = self._contract, self._contract.source(result.id)
        if (id := f"kept-{result.id}") in contract.ids:
            return KeepResult("Already kept", "", f"As {id}, in {contract.file}.")
        if not source or not source.case.needs_agent:
            raise NoNeed("It runs with no model already.")
        if not (passed := next((each for each in result.trials if each.verdict == "pass"), None)):
            raise NotKept("None of its trials passed on the first attempt.")
        timeline = read_timeline(self._folder.resolve(), passed)
        if not timeline.transcript:
            raise NotKept(timeline.missing)
        commands, hidden = drafts.from_trial(timeline.transcript.steps, self._manual)
        document = {"id": id} | contract.surroundings(source, []) | {"commands": commands}
        exits = [{"type": "ran", "step": step} for step, _ in enumerate(commands, 1)] + hidden
        checks = list(map(drafts.as_check, drafts.rules_among(source.case.assertions)))

        trial = self._run(
            contract.read(_tidy(document | {"assertions": checks + exits})), self._manual.bundle
        )
        met = [
            check
            for check, each in zip(checks, trial.assertions, strict=False)
            if each.final_verdict == "pass"
        ]
        document = _tidy(document | {"assertions": met + exits if met or hidden else []})
        if met != checks:
            trial = self._run(contract.read(document), self._manual.bundle)
        if trial.verdict != "pass":
            raise NotKept(f"Its steps don't pass by themselves, with no grant. {trial.reason}")
        contract.add(document)
        share = f"{len(met)} of the case's {len(source.case.assertions)} assertions"
        return KeepResult("Kept", "", f"As {id}, in {contract.file}. It passes, with {share}.")

    def _versions(self) -> list[Bundle]:
        now, then = self._manual.bundle, self._examination.base_bundle(self._contract.target)
        return [now, then] if then and version_of(then) != version_of(now) else [now]

    def _run(self, case: Case, bundle: Bundle) -> TrialResult:
        pipeline, target = self._pipeline, self._contract.target
        skill = UnderTest(target, self._manual, self._examination, pipeline.settings, pipeline.check_scripts)
        return pipeline.run_trial(skill, Manual(bundle), case, "fix", 1).result

    @cached_property
    def _pipeline(self) -> Pipeline:
        """A pipeline with no model and no grant, as in a fork. It leaves the last result where it is."""
        out = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="aeval-"))
        settings = load_settings(
            self._examination.repository,
            runtime="literal",
            grader="none",
            sandbox=self._sandbox,
            out=out,
        )
        settings = replace(settings, grants=Grants(), approve="allow")
        run = Run("run", Selection(), self._examination, settings)
        return Pipeline(run, self._stack.enter_context(start_services(settings)), Batch(run))


def _outcome(what: str, attempt: Callable[[], KeepResult]) -> KeepResult:
    try:
        return attempt()._replace(what=what)
    except (NotKept, UsageError) as error:
        return KeepResult("Left out" if isinstance(error, NoNeed) else "Not kept", what, str(error))


def _tidy(document: Document) -> Document:
    return {key: value for key, value in document.items() if value}
