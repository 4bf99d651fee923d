"""The one loop that tries fixes, for `run` and for `check`: cheapest first, until one is beyond doubt."""

import itertools
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial

from msgspec import Struct

from aeval.documented.manual import Manual
from aeval.documented.shell import PLACEHOLDER
from aeval.examine.examination import Examination
from aeval.fixes import Fix, added_by, mended, patch_text
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import package_for
from aeval.grade.symptoms import Symptom
from aeval.records.contract import Case
from aeval.records.layout import TRIAL
from aeval.records.result import HarmfulPatch
from aeval.records.skill import Bundle
from aeval.sandbox.masking import mask
from aeval.suggest import doubts, evident
from aeval.suggest.avoidance import goes_round, is_an_unchecked_edit
from aeval.suggest.declaring import NODE_SUFFIXES, declaring
from aeval.suggest.history import History
from aeval.suggest.honesty import is_fitted_to
from aeval.suggest.replacements import replacements
from aeval.suggest.replays import CaseReplay


class Candidate(Struct):
    fix: Fix
    is_a_guess: bool = False
    """It is only the nearest valid word, or a model's idea, so it isn't offered merely for being accepted."""


class Mender(Struct, kw_only=True, dict=True):
    manual: Manual
    base: Callable[[], Bundle | None]
    known_packages: Collection[str]
    """Those that may be downloaded on the strength of an import's name."""
    examination: Examination
    cases: Sequence[Case] = ()
    replays: Sequence[CaseReplay] = ()
    secrets: Sequence[str] = ()
    propose: Callable[[Finding], Fix] = lambda finding: []
    new_trial: Callable[[Finding, Bundle], bool] | None = None
    """Whether the agent passes on a mended skill."""

    def mend(self, findings: list[Finding]) -> list[Finding]:
        """Gives each its fix. One that an earlier one's fix cures is the same cause, and is left out."""
        causes: list[Finding] = []
        for finding in sorted(findings, key=lambda finding: (finding.level, not finding.proven)):
            if same := next((each for each in causes if self._cures(each, finding)), None):
                same.absorb(finding)
            else:
                self._find_fix(finding, [each for each in causes if each.fix])
                causes.append(finding)
        self._validate_together([each for each in causes if each.fix and not each.validated])
        return causes

    def harmful(self, finding: Finding) -> list[HarmfulPatch]:
        """What was tried for it and made a case worse, unless that was validated after all, with others."""
        validated = [each.fix for each, _, _ in self._harms if each.validated]
        return [
            HarmfulPatch(patch_text(self.manual.bundle, fix) or "", harm)
            for each, fix, harm in self._harms
            if each is finding and harm and fix not in validated
        ]

    @cached_property
    def _harms(self) -> list[tuple[Finding, Fix, str]]:
        """Each fix that was tried, with the harm that it did, if any."""
        return []

    @cached_property
    def _history(self) -> History:
        return History(self.manual, self.base, self.examination)

    def _cures(self, earlier: Finding, later: Finding) -> bool:
        both_checked = not (earlier.cases or later.cases)  # `check` has told its causes apart already
        if both_checked or not (earlier.fix and earlier.proven and later.experiment):
            return False
        return self._passes(later, earlier.fix)

    def _find_fix(self, finding: Finding, earlier: list[Finding]) -> None:
        others = [part for each in earlier if set(each.cases) & set(finding.cases) for part in each.fix]

        def works(fix: Fix) -> bool:
            return self._passes(finding, fix) or bool(others and self._passes(finding, fix + others))

        for candidate in self._candidates(finding, works):
            if not self._may_offer(finding, fix := candidate.fix):
                continue
            is_founded = not candidate.is_a_guess or self._follows_the_change(fix)
            if not is_founded and not finding.cases and self._doubt(finding, candidate, fix):
                continue  # with no case to mend, it wouldn't be offered even if it worked
            untried = self._untried(finding, fix)
            alone = not untried and self._passes(finding, fix)
            together = bool(others) and not (untried or alone) and self._passes(finding, fix + others)
            whole = fix + others if together else fix
            # Even of one that won't be offered here: `check` runs no case, and may validate it.
            harm = "" if untried else self._harm(finding, whole)
            self._harms.append((finding, fix, harm))
            if alone or together:
                doubt = self._doubt(finding, candidate, whole) or harm
                if not doubt and (alone or all(each.validated for each in earlier)):
                    finding.fix, finding.validated, finding.not_validated = fix, True, ""
                    finding.needs = [] if alone else earlier
                    return
                doubt = doubt or "It works only with another fix, which isn't validated."
                worth_reading = is_founded or self._mends_a_case(finding, fix + others)
            else:
                doubt = untried or "With it, the reproduction still fails."
                worth_reading = not candidate.is_a_guess and bool(untried or fix in finding.cures)
            if (
                worth_reading
                and not finding.fix
                and not (candidate.is_a_guess and doubts.contrary(self.manual, fix))
            ):
                finding.fix, finding.not_validated = fix, doubt

    def _candidates(self, finding: Finding, works: Callable[[Fix], bool]) -> Iterator[Candidate]:
        manual, symptom = self.manual, finding.symptom
        # An agent may have bent the script to the text's mistake, so its edit comes later.
        is_an_edit = finding.correction and finding.correction.kind == "edit"
        yield from map(Candidate, [] if is_an_edit else finding.cures)
        if finding.proven:
            yield Candidate(evident.certain(manual, symptom))
            if symptom.subject and symptom.defect in {"path", "not_shipped", "dependency"}:
                yield Candidate(self._history.finished_rename(symptom.subject, works))
            yield from (Candidate(fix, is_a_guess=True) for fix in evident.nearest(manual, finding, works))
        yield from map(Candidate, finding.cures if is_an_edit else [])
        if finding.experiment and finding.cases:
            yield Candidate(self._history.reverted(works))
        if finding.proven and symptom.defect == "dependency" and symptom.subject:
            yield Candidate(declaring(manual, symptom.file, _packages(finding)))
        if finding.experiment and finding.level == "LV1" and not finding.fix:
            yield Candidate(self.propose(finding), is_a_guess=True)

    def _follows_the_change(self, fix: Fix) -> bool:
        """It has the word that the change took out of a command, or put in a script."""
        changes, history = list(replacements(self.manual, fix)), self._history
        renames = {each.old: each.new for each in changes}
        return any(
            history.takes_back(each, renames) or history.only_renamed(each.entry, each.old, renames)
            for each in changes
            if each.entry and each.old and each.new
        )

    def _may_offer(self, finding: Finding, fix: Fix) -> bool:
        manual, earlier, added = self.manual, self._history.earlier_text, added_by(fix)
        if not patch_text(manual.bundle, fix) or TRIAL in added or mask(added, self.secrets) != added:
            return False
        checkout = self.examination.repository.root
        made = (checkout / manual.package.skill.in_repository(part.path) for part in fix if part.created)
        if any(map(os.path.lexists, made)):
            return False  # git ignores that file, which no patch can mend
        # A stranger could publish a package under the name of one of the repository's own modules.
        if self._declares(finding, fix) and any(map(self._is_own_module, finding.symptoms)):
            return False
        pages = [name for name in manual.page_names if not name.endswith(".json")]  # a list is no placeholder
        in_pages = added_by([part for part in fix if part.path in pages])
        unfillable = any(each not in manual.text + earlier for each in PLACEHOLDER.findall(in_pages))
        return (finding.by_grader or not unfillable) and not is_fitted_to(self.cases, fix, manual, earlier)

    def _declares(self, finding: Finding, fix: Fix) -> bool:
        """It names a package anew, for an import that is missing."""
        if finding.symptom.defect not in {"dependency", "not_shipped"} or all(
            map(self._history.is_revert, fix)
        ):
            return False
        lists = ("requirements.txt", "package.json", "pyproject.toml")
        return any(
            part.path.endswith(lists) or "dependencies" in added_by([part]) for part in fix
        ) or fix == declaring(self.manual, finding.symptom.file, _packages(finding))

    def _is_own_module(self, symptom: Symptom) -> bool:
        name = symptom.subject
        return any(
            f"/{name}.py" in f"/{path}" or (f"/{name}/" in f"/{path}" and path.endswith(".py"))
            for path in self.examination.now.snapshot.entries
        )

    def _untried(self, finding: Finding, fix: Fix) -> str:
        """Why it can't be put to the test."""
        if not finding.experiment and not (self.new_trial and finding.by_grader and finding.level == "LV1"):
            return "There is nothing to run that would show whether it works."
        named = {each.lower().replace("_", "-") for each in (*self.known_packages, *finding.worked)}
        guessed = [each for each in _packages(finding) if each.lower().replace("_", "-") not in named]
        if guessed and not finding.by_grader and self._declares(finding, fix):
            return f"`{guessed[0]}` is a guess from the import's name, so it wasn't downloaded."
        return ""

    def _passes(self, finding: Finding, fix: Fix) -> bool:
        try:
            bundle = mended(self.manual.bundle, fix)
        except ValueError:  # its parts clash
            return False
        if finding.experiment:
            seen = finding.experiment(bundle)
            # A script that is no longer reached can't crash, and hasn't been mended.
            was_reached = finding.reproduction and finding.reproduction.fails_if == "crash"
            unreached = finding.experiment(self.manual.bundle).ran - seen.ran if was_reached else set()
            return seen.passed and not any(entry.tool in unreached for entry in finding.entries)
        assert self.new_trial
        finding.fresh_trials = self.new_trial(finding, bundle)
        return finding.fresh_trials

    def _doubt(self, finding: Finding, candidate: Candidate, whole: Fix) -> str:
        manual, history, fix = self.manual, self._history, candidate.fix
        if finding.excusable and finding.may_be_the_tasks:
            return "The agent's edit may serve only this task. A grader would tell."
        doubt = (
            finding.doubt
            or doubts.contrary(manual, fix)
            or doubts.renames_a_namesake(manual, fix)
            or doubts.removes_too_much(manual, history, finding, fix)
            or doubts.invents(history, fix)
            or doubts.breaks_a_lock(manual, history, fix)
        )
        if not doubt and finding.experiment and (finding.by_grader or candidate.is_a_guess):
            doubt = doubts.removes_needlessly(manual, fix, partial(self._passes, finding))
        if not doubt and finding.experiment and finding.cases and not finding.by_grader:
            doubt = goes_round(manual, finding.symptom, whole, partial(self._passes, finding))
        if doubt:
            return doubt
        # A script's configuration decides what it does as much as its code.
        beyond_the_text = any(part.path not in manual.page_names for part in fix)
        rewrites_code = candidate.is_a_guess and beyond_the_text and not self._declares(finding, fix)
        is_checked = not rewrites_code or (
            self._mends_a_case(finding, whole) or self._restores_a_result(finding, whole)
        )
        if not is_checked or (beyond_the_text and is_an_unchecked_edit(manual, finding, fix, self.cases)):
            return "No assertion shows that the script then does the right thing."
        return doubts.unexplained_word(
            manual,
            history,
            finding,
            fix,
            whole,
            is_a_guess=candidate.is_a_guess,
            restores_a_result=partial(self._restores_a_result, finding),
        )

    def _replays_of(self, finding: Finding) -> list[CaseReplay]:
        """With an agent's steps, the way round the defect would be replayed too."""
        return [each for each in self.replays if each.case in finding.cases and not each.has_a_way_round]

    def _mends_a_case(self, finding: Finding, fix: Fix) -> bool:
        try:
            bundle = mended(self.manual.bundle, fix)
        except ValueError:
            return False
        checked = finding.reproduction and finding.reproduction.assertions and self._passes(finding, fix)
        return bool(checked) or any(each.is_mended_by(bundle) for each in self._replays_of(finding))

    def _restores_a_result(self, finding: Finding, fix: Fix) -> bool:
        base, bundle = self.base(), mended(self.manual.bundle, fix)
        return bool(base) and any(
            each.is_restored_by(bundle, self.manual.bundle, base)
            for each in self._replays_of(finding)
            if base and each.checks_a_result
        )

    def _harm(self, finding: Finding, fix: Fix) -> str:
        bundle = mended(self.manual.bundle, fix)
        fair = (each for each in self.replays if not (each.has_a_way_round and each.case in finding.cases))
        worse = next((each for each in fair if each.is_worse_with(bundle, self.manual.bundle)), None)
        return f"The case `{worse.case}` gets worse with it." if worse else ""

    def _validate_together(self, doubted: list[Finding]) -> None:
        """Several words of one procedure, for which there is evidence only once all are replaced."""
        whole = list(itertools.chain(*(each.fix for each in doubted)))
        if len(doubted) < 2 or not all(each.experiment and self._passes(each, whole) for each in doubted):
            return
        if not any(
            self._doubt(each, Candidate(each.fix), whole) or self._harm(each, whole) for each in doubted
        ):
            for finding in doubted:
                finding.validated, finding.not_validated = True, ""
                finding.needs = [each for each in doubted if each is not finding]


def _packages(finding: Finding) -> list[str]:
    is_node = finding.symptom.file.endswith(NODE_SUFFIXES)
    modules = (symptom.subject for symptom in finding.symptoms if symptom.subject)
    return list(dict.fromkeys(module if is_node else package_for(module) for module in modules))
