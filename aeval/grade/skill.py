"""One skill's verdict from its cases."""

import traceback

from aeval.errors import AevalError, HarnessError
from aeval.grade.case import Graded
from aeval.grade.outcome import cause_of
from aeval.grade.trial import worst
from aeval.records.contract import Target
from aeval.records.result import Cause, SkillResult, Suggestion, Verdict


def outline(target: Target, verdict: Verdict, cause: Cause | None = None, reason: str = "") -> SkillResult:
    return SkillResult(
        name=target.skill.name,
        path=target.skill.path,
        contract=target.contract.tier,
        verdict=verdict,
        cause=cause,
        reason=reason,
        selected=target.reason,
        deselected=target.deselected,
        contract_paths=list(target.contract.paths),
        assertion_changes=list(target.assertion_changes),
        dependents=list(target.dependents),
        tags=list(target.contract.tags),
    )


def conclude(target: Target, graded: list[Graded], suggestions: list[Suggestion]) -> SkillResult:
    cases = [each.result for each in graded]
    result = outline(target, worst("pass" if case.excuse else case.verdict for case in cases))
    muted = {s.fingerprint: s for each in graded for t in each.trials for s in t.muted}
    result.cases, result.suggestions = cases, [*suggestions, *muted.values()]
    result.suppressed = list(
        {s.fingerprint: s for each in graded for t in each.trials for s in t.suppressed}.values()
    )
    mistaken = next((case for case in cases if case.verdict == "error" and case.cause == "contract"), None)
    if any(suggestion.level == "LV1" for suggestion in suggestions):
        result.verdict, result.cause = "fail", "skill"
    elif mistaken and result.verdict != "fail":
        result.verdict, result.cause = "error", "contract"
    elif result.verdict == "skipped" and (cases or not target.deselected):
        result.verdict = "error"
        if any(each.case.assertions for each in graded):  # they would take a model, or a grader
            result.cause = "environment"
        why = "every case was skipped." if cases else "its contract has no cases. Add one."
        result.reason = f"Nothing was tested: {why}"
    elif result.verdict in {"fail", "error"}:
        result.cause = next(
            case.cause for case in cases if case.verdict == result.verdict and not case.excuse
        )
    return result


def unreadable(target: Target) -> SkillResult:
    return outline(target, "error", "contract", target.problem or "")


def only_checked(target: Target, graded: list[Graded], checked: SkillResult) -> SkillResult:
    """Its cases were all skipped, and `checked` is what `aeval check` says of it."""
    result = conclude(target, graded, checked.suggestions)
    result.checked, result.suppressed = checked.checked, checked.suppressed
    return result


def explained(error: Exception) -> AevalError | OSError:
    """Anything that we don't expect is our own fault, and says where."""
    if isinstance(error, AevalError | OSError):
        return error
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{frame.filename.rpartition('/aeval/')[2]}:{frame.lineno}"
    return HarnessError(f"This is a bug in aeval; please report it: {error!r} at {place}")


def unjudged(target: Target, error: Exception, finished: list[Graded]) -> SkillResult:
    error = explained(error)
    return _partial(target, finished, cause_of(error), str(error))


def interrupted(target: Target, finished: list[Graded]) -> SkillResult:
    return _partial(
        target, list(finished), "harness", "The run was interrupted. The next one reuses what was done."
    )


def _partial(target: Target, finished: list[Graded], cause: Cause, reason: str) -> SkillResult:
    order = {case.id: number for number, case in enumerate(target.contract.cases)}
    cases = sorted((each.result for each in finished), key=lambda case: order.get(case.id, 0))
    failed = next((case for case in cases if case.verdict == "fail" and not case.excuse), None)
    result = outline(target, "fail" if failed else "error", failed.cause if failed else cause, reason)
    result.cases = cases
    return result
