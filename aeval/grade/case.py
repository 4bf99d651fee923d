"""One case's verdict from its trials: how many to run, what the majority says, and whether it blocks."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aeval.grade.comparison import compare, judged, passes
from aeval.grade.rules.regressions import changed_lines
from aeval.grade.statistics import reliability
from aeval.grade.trial import Trial, worst
from aeval.records.contract import Case, Contract
from aeval.records.result import CaseResult, TrialResult, Verdict
from aeval.records.settings import Settings
from aeval.records.transcript import Usage
from aeval.text import one_line, plural

MAJORITY_OF = 3

Side = Literal["change", "base", "none", "fix"]
"""What is installed: the skill under test, the target branch's, no skill, or the skill with a fix."""
RunTrials = Callable[[Case, Side, int | None, Sequence[Trial]], list[Trial]]
"""Takes how many are wanted, and those run so far. Gives none on the base for a skill that isn't there."""
Map = Callable[[Callable[[int], Trial], Sequence[int]], Iterable[Trial]]


class Graded(Struct, eq=False):
    case: Case
    result: CaseResult
    trials: list[Trial] = []

    def excuse(self, reason: str) -> None:
        """Shows the failure without letting it block."""
        self.result.excuse = reason
        _advise_only(self.trials)

    @property
    def has_something_to_say(self) -> bool:
        return any(t.findings or t.result.corrections or t.result.verdict == "fail" for t in self.trials)

    @property
    def has_proven_defect(self) -> bool:
        return any(trial.has_proven_defect for trial in self.trials)

    @property
    def blocks_on_prose_alone(self) -> bool:
        failed = [a for trial in self.trials for a in trial.result.assertions if a.verdict == "fail"]
        blocks = self.result.verdict == "fail" and not self.result.excuse
        return blocks and all(a.prose for a in failed) and not any(t.is_decisive for t in self.trials)


def judge(case: Case, contract: Contract, settings: Settings, run: RunTrials) -> Graded:
    if case.commands:
        settings = replace(settings, runtime="literal")
    elif settings.runtime == "literal" and case.needs_agent:
        reason = "With no model, only a case with `follow` or `commands` can run. Add one, or give --model."
        return _skipped(case, reason, asked_for=settings.runtime_chosen)
    if not case.assertions:
        return _skipped(case, "It has no assertions. Add one.", asked_for=False)
    if all(each.kind == "unsupported" for each in case.assertions):
        reason = f"aeval can evaluate none of its checks, such as: {case.assertions[0].statement}"
        return _skipped(case, reason, asked_for=False)
    wanted = _trials_wanted(case, contract, settings)
    graded = _decide(case, run(case, "change", wanted, ()), settings)
    if graded.result.verdict == "fail" and case.known_failure:
        graded.excuse(f"Known failure: {case.known_failure}")
    elif graded.result.verdict == "fail" and contract.tier == "generated" and not graded.has_proven_defect:
        graded.excuse("Nobody has approved this generated case, so only a proven defect blocks.")
    elif graded.result.verdict == "pass" and case.known_failure:
        graded.result.note = graded.result.note or "It passed, so its `known_failure` may be out of date."
    if all(trial.repeatable for trial in graded.trials):
        _weigh_against_others(graded, settings, run)
    elif (wanted or 1) > 1 or settings.compare:
        graded.result.note = "It isn't run again, as that may have side effects. `replay: true` allows it."
    return graded


def run_trials(
    one: Callable[[int], Trial],
    wanted: int | None,
    so_far: Sequence[Trial],
    *,
    deterministic: bool,
    together: Map | None = None,
) -> list[Trial]:
    """With no number `wanted`, a failure that may be noise is tried until two of three agree.

    The first runs alone: it shows whether the case can run at all, and fills the provider's cache.
    """
    trials = list(so_far) or [one(1)]
    while judged(trials[-1:]) and trials[-1].repeatable:
        enough = len(trials) >= wanted if wanted else (deterministic or not _in_doubt(trials))
        if enough:
            break
        if wanted and together:
            return [*trials, *together(one, range(len(trials) + 1, wanted + 1))]
        trials.append(one(len(trials) + 1))
    return trials


def is_flaky(trials: list[Trial]) -> bool:
    return 0 < passes(trials) < len(judged(trials))


def _in_doubt(trials: list[Trial]) -> bool:
    passed, failed = passes(trials), len(trials) - passes(trials)
    decided = max(passed, failed) > MAJORITY_OF // 2 or any(trial.is_decisive for trial in trials)
    return bool(failed) and not decided


def _skipped(case: Case, reason: str, *, asked_for: bool) -> Graded:
    result = CaseResult(id=case.id, verdict="skipped", final_verdict="skipped", reason=reason)
    return Graded(case, replace(result, unjudged=not asked_for))


def _trials_wanted(case: Case, contract: Contract, settings: Settings) -> int | None:
    if wanted := settings.trials or case.trials:
        return wanted
    if settings.compare and settings.runtime != "literal":
        return MAJORITY_OF  # one trial a side could never tell a change from luck
    # A vote would only cost model calls where the failure doesn't block anyway.
    return 1 if case.known_failure or contract.tier == "generated" else None


def _decide(case: Case, trials: list[Trial], settings: Settings) -> Graded:
    results = [trial.result for trial in trials]
    decisive = [trial.result for trial in trials if trial.is_decisive]
    verdict = "fail" if decisive else _majority([result.verdict for result in results])
    accusing = [trial.result for trial in trials if trial.blocking]
    if not decisive and (verdict != "fail" or 2 * len(accusing) < len(judged(trials))):
        _advise_only(trials)
        accusing = []
    agreeing = sorted((r for r in results if r.verdict == verdict), key=lambda r: r.cause == "skill")
    telling = (decisive or accusing or agreeing)[0]
    result = CaseResult(
        id=case.id,
        verdict=verdict,
        final_verdict=_majority([r.final_verdict for r in results]),
        cause=telling.cause,
        reason=telling.reason,
        trials=results,
        reliability=reliability(passes(trials), len(judged(trials))) if len(judged(trials)) > 1 else None,
        usage=sum((r.usage for r in results), Usage()),
    )
    _admit_skipped(result, telling, settings)
    if verdict != "error":
        _admit_errors(result, trials, "")
    return Graded(case, result, trials)


def _admit_skipped(result: CaseResult, telling: TrialResult, settings: Settings) -> None:
    prose_waived = settings.rules_only or (settings.runtime == "literal" and settings.runtime_chosen)
    left_out = [a for a in telling.assertions if a.verdict == "skipped"]
    unasked = [a for a in left_out if not (a.prose and prose_waived)]
    result.unjudged = bool(unasked)
    if shown := unasked or (left_out if result.verdict == "skipped" else []):
        first = f"{one_line(shown[0].statement, 400).rstrip('.')}. {shown[0].evidence}"
        which = "" if len(shown) == 1 else ", such as"
        result.reason = result.reason or f"{plural(len(shown), 'assertion')} skipped{which}: {first}"


def _admit_errors(result: CaseResult, trials: list[Trial], where: str) -> None:
    if errors := [trial.result for trial in trials if trial.result.verdict == "error"]:
        result.unjudged = True
        result.note = f"{plural(len(errors), 'trial')}{where} couldn't be judged. {errors[0].reason}"


def _weigh_against_others(graded: Graded, settings: Settings, run: RunTrials) -> None:
    case, result, ours = graded.case, graded.result, graded.trials
    if result.verdict not in {"pass", "fail"}:
        return
    deterministic = settings.runtime == "literal"
    maybe_old = settings.merge_request and graded.blocks_on_prose_alone
    base: list[Trial] = []
    bare: list[Trial] = []
    if settings.compare == "base" or maybe_old:
        base = run(case, "base", len(ours) if settings.compare == "base" else None, ())
        _admit_errors(result, base, " on the target branch")
    if settings.compare == "base":
        result.comparison = compare(ours, base, "base", deterministic=deterministic)
        result.note = result.note if base else "There is no earlier version of it to compare with."
    # An agent that has no skill can't be asked to have used it.
    fair = tuple(each for each in case.assertions if each.kind not in {"ran", "skill_used"})
    if settings.compare == "none" and fair:
        bare = run(replace(case, assertions=fair), "none", len(ours), ())
        _admit_errors(result, bare, " without the skill")
        result.comparison = compare(ours, bare, "none", deterministic=deterministic)
    if not deterministic and _may_have_regressed(graded, settings):
        base = _against_the_base(graded, base, run)
    result.usage = sum((trial.result.usage for trial in graded.trials + base + bare), Usage())
    fails_there = maybe_old and _majority([trial.result.verdict for trial in base]) == "fail"
    if fails_there and _failing(ours) <= _failing(base):
        graded.excuse("Pre-existing: it fails on the target branch too.")


def _may_have_regressed(graded: Graded, settings: Settings) -> bool:
    """Every trial failed and nothing says why, so it may be the change's instructions that mislead."""
    attempt, unexplained = (
        graded.trials[0].attempt,
        not any(t.blocking or t.is_decisive for t in graded.trials),
    )
    always = all(trial.result.verdict == "fail" for trial in graded.trials)
    enough = (settings.trials or graded.case.trials or MAJORITY_OF) >= MAJORITY_OF
    return (
        always
        and unexplained
        and enough
        and not graded.result.excuse
        and bool(attempt and attempt.changed_base)
    )


def _against_the_base(graded: Graded, base: list[Trial], run: RunTrials) -> list[Trial]:
    """Three passes of three there and none here are the skill's failure. Returns the base's trials."""
    while passes(base) == len(base) < MAJORITY_OF:
        base = run(graded.case, "base", len(base) + 1, base)
    if passes(base) < len(base):
        return base
    graded.trials = run(graded.case, "change", max(len(graded.trials), MAJORITY_OF), graded.trials)
    result, first = graded.result, graded.trials[0]
    result.trials = [trial.result for trial in graded.trials]
    result.reliability = reliability(passes(graded.trials), len(judged(graded.trials)))
    if first.attempt and all(each.verdict == "fail" for each in result.trials):
        first.findings.append(changed_lines(first.attempt, len(base), len(graded.trials)))
        result.cause = "skill"
    return base


def _failing(trials: list[Trial]) -> set[str]:
    return {each.id for trial in trials for each in trial.result.assertions if each.verdict == "fail"}


def _advise_only(trials: list[Trial]) -> None:
    for trial in trials:
        for finding in trial.findings:
            finding.level = "LV2"


def _majority(verdicts: list[Verdict]) -> Verdict:
    """A tie fails. A vote that errors cut short, while it could still have gone either way, is an error."""
    passed, failed = verdicts.count("pass"), verdicts.count("fail")
    if "error" in verdicts and abs(passed - failed) <= verdicts.count("error"):
        return "error"
    return "pass" if passed > failed else worst(verdicts)
