"""Whether a result shows that an earlier defect is gone. Threads, scores and autonomy all ask this."""

from msgspec import Struct

from aeval.records.result import CaseResult, Result, SkillResult, Suggestion


class Trace(Struct, kw_only=True):
    """How a defect was found, which decides what can see that it is gone."""

    fingerprint: str
    source: str = "run"
    """As a suggestion's, or `review` for one that a grader proved."""
    runtime: str
    """`literal` if it showed with no agent."""
    cases: list[str] = []
    cites: list[str] = []


def trace_of(found: Suggestion, result: Result, skills: list[SkillResult]) -> Trace:
    """How a finding was found. `skills` are the result's entries for its skill."""
    runtimes = [result.ran_on(skill)[0] for skill in skills if reports(skill, found.fingerprint)]
    return Trace(
        fingerprint=found.fingerprint,
        source="review" if found.by_grader and found.reproduction else found.source,
        runtime="literal" if "literal" in runtimes or not runtimes else runtimes[0],
        cases=found.cases,
        cites=found.cites,
    )


def reports(skill: SkillResult, fingerprint: str) -> bool:
    return any(each.fingerprint == fingerprint for each in skill.suggestions)


def has_whole_change(result: Result) -> bool:
    """Whether the result has every skill that the change touches."""
    return not (result.picked or result.interrupted)


def is_gone(trace: Trace, result: Result, skills: list[SkillResult], *, edited: bool = False) -> bool:
    """Whether a defect is fixed: these entries for its skill lack it, and would have shown it.

    `edited`: the defect's own line is known to have been changed since.
    """
    mentioned = (each.fingerprint for skill in skills for each in skill.suggestions + skill.suppressed)
    if trace.fingerprint in mentioned:
        return False
    if any(trace.fingerprint in skill.mended for skill in skills):
        return True
    # A grader's finding is normally `mended`. If its reproduction was lost with the cache, it takes an edit
    # and a new review, since a grader may merely fail to notice it.
    reviewed = any(trial.reviewed for skill in skills for case in skill.cases for trial in case.trials)
    if trace.source == "review" and not (edited and reviewed):
        return False
    if trace.source == "check":
        return any(skill.checked_to_the_end for skill in skills)
    # With no agent, nothing exercises what only an agent ran into.
    able = [skill for skill in skills if trace.runtime == "literal" or result.ran_on(skill)[0] != "literal"]
    return result.command == "run" and bool(able) and all(_clears(skill, trace, edited) for skill in able)


def _clears(skill: SkillResult, trace: Trace, edited: bool) -> bool:
    cases = {case.id: case for case in skill.cases}
    if not trace.cases:  # It stopped the whole skill from loading or installing.
        return skill.verdict == "pass" or any(case.verdict in ("pass", "fail") for case in skill.cases)
    if cases.keys() >= set(trace.cases):
        # A case that still fails may stop before it gets this far, unless this line was changed too.
        verdicts = ("pass", "fail") if edited else ("pass",)
        return all(cases[name].verdict in verdicts and _rechecked(cases[name], trace) for name in trace.cases)
    # Deleting the case that showed a defect doesn't mend it.
    whole_skill_passed = bool(cases) and all(case.verdict == "pass" for case in skill.cases)
    return whole_skill_passed and not skill.deselected and (edited or skill.contract == "generated")


def _rechecked(case: CaseResult, trace: Trace) -> bool:
    """No assertion that could have shown the defect was skipped. Where it cites none, any could."""
    assertions = (assertion for trial in case.trials for assertion in trial.assertions)
    skipped = {f"{case.id}/{assertion.id}" for assertion in assertions if assertion.verdict == "skipped"}
    return not case.unjudged and skipped.isdisjoint(trace.cites or skipped)
