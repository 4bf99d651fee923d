"""The figures and phrases that the summary note and the reports share. All are plain text."""

from collections.abc import Iterable

from msgspec import Struct

from aeval.records.rate import Rate
from aeval.records.result import CaseResult, Comparison, Reliability, Result, SkillResult, Suggestion, Verdict
from aeval.records.transcript import Usage
from aeval.report.findings import findings
from aeval.text import one_line, plural, writing

WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "pass", "skipped")


class Figures(Struct, frozen=True):
    first_attempt: Rate
    final: Rate
    """Both over the cases that could be judged."""
    causal_share: Rate
    """LV1 over all suggestions that came from running the skill."""
    usage: Usage


def worst_first(skills: list[SkillResult]) -> list[SkillResult]:
    return sorted(skills, key=lambda skill: (WORST_FIRST.index(skill.verdict), skill.path))


def figures(skills: Iterable[SkillResult]) -> Figures:
    skills = list(skills)
    cases = [case for skill in skills for case in skill.cases]
    judged = [case for case in cases if case.verdict in ("pass", "fail")]
    found = (each for skill in skills for each in skill.suggestions)
    levels = [each.level for each in found if each.source == "run" and each.defect != "muted"]
    return Figures(
        Rate(sum(case.verdict == "pass" for case in judged), len(judged)),
        Rate(sum(case.final_verdict == "pass" for case in judged), len(judged)),
        Rate(levels.count("LV1"), len(levels)),
        sum((case.usage for case in cases), Usage()),
    )


def figures_by_pool(result: Result) -> dict[str, Figures]:
    """Empty unless runs of different runtimes or models were merged."""
    pools = sorted({skill.pool for skill in result.skills if skill.pool})
    return {pool: figures(skill for skill in result.skills if skill.pool == pool) for pool in pools}


def count_muted(result: Result) -> int:
    return sum(finding.suggestion.defect == "muted" for finding in findings(result))


def is_green(result: Result) -> bool:
    return not result.exit_code and not count_muted(result)


def headline(result: Result) -> str:
    if not (muted := count_muted(result)):
        return _verdicts(result)
    mutes = f"mutes {plural(muted, 'test')} that {'passes' if muted == 1 else 'pass'} on the base"
    return f"{_verdicts(result)}; this change also {mutes}" if result.exit_code else f"This change {mutes}"


def _verdicts(result: Result) -> str:
    skills = [skill for skill in result.skills if not skill.is_plugin]
    total = len({skill.path for skill in skills})
    blocking = sum(finding.suggestion.level == "LV1" for finding in findings(result))

    def count(verdict: str) -> str:
        number = len({skill.path for skill in skills if skill.verdict == verdict})
        return plural(number, "skill") if number == total else f"{number} of {total} skills"

    match result.exit_code:
        case 3 if result.problem:
            return "The run stopped before it had tested anything"
        case 0 if not total:
            return "No skill to test"
        case 0 if all(skill.verdict == "skipped" for skill in result.skills):
            return f"{count('skipped')} skipped"
        case 0:
            return f"{count('pass')} passed"
        case 1 if all(skill.verdict != "fail" for skill in skills):
            return plural(blocking, "blocking defect")
        case 1 if blocking:
            return f"{count('fail')} failed, with {plural(blocking, 'blocking defect')}"
        case 1:
            return f"{count('fail')} failed"
        case 2 if any(skill.verdict == "fail" for skill in result.skills):
            return f"{count('fail')} failed, and a contract needs mending"
        case 2:
            return "A contract needs mending"
    return "The run was interrupted" if result.interrupted else "No defect found, but not all could be judged"


def describe_unjudged(result: Result) -> str:
    """A sentence on the skills that had an error, which the headline doesn't count."""
    unjudged = {skill.path for skill in result.skills if skill.verdict == "error"}
    if not unjudged or len(result.skills) == 1:
        return ""
    return f"{plural(len(unjudged), 'skill')} couldn't be judged."


def describe_caller(result: Result) -> str:
    said = "The caller played the model and could have read the contract, so this result can't gate CI."
    return said if result.by_caller else ""


def describe_usage(usage: Usage) -> str:
    if not usage.calls and not usage.reused_calls:
        return "no model calls"
    calls = plural(usage.calls, "model call")
    parts = [f"{calls} and {usage.reused_calls} reused" if usage.reused_calls else calls]
    if usage.calls and (usage.input_tokens or usage.cost != 0):  # the caller's tokens aren't known
        parts.append(f"{usage.input_tokens + usage.output_tokens:,} tokens")
        parts.append("price unknown" if usage.cost is None else dollars(usage.cost))
    return ", ".join(parts)


def dollars(cost: float | None) -> str:
    if cost is None:
        return "–"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def describe_reliability(reliability: Reliability) -> str:
    flaky = "Flaky: " if reliability.flaky else ""
    return (
        f"{flaky}{reliability.passes} of {plural(reliability.trials, 'trial')} "
        f"passed on the first attempt (95% interval {reliability.low:.0%}–{reliability.high:.0%}, "
        f"pass^{reliability.trials} {reliability.pass_k:.0%})."
    )


def describe_comparison(comparison: Comparison) -> str:
    other = "the target branch" if comparison.against == "base" else "no skill"
    text = (
        f"Against {other} ({comparison.passes} of {comparison.trials} passed): {comparison.outcome}, "
        f"lift {comparison.lift * 100:+.0f} points, {comparison.token_change:+,} tokens."
    )
    anyway = ", ".join(f"`{name}`" for name in comparison.passing_anyway)
    return f"{text} Passing without the skill: {anyway}." if anyway else text


def remarks(case: CaseResult) -> list[str]:
    """What there is to say about a case beyond its verdict."""
    lines = []
    if case.reason and (case.verdict != "pass" or case.unjudged):
        lines.append(with_cause(case.reason, case.cause))
    if case.excuse:
        lines.append(f"Doesn't block: {case.excuse}")
    if case.reliability and case.reliability.trials > 1:
        lines.append(describe_reliability(case.reliability))
    if case.comparison:
        lines.append(describe_comparison(case.comparison))
    if case.note:
        lines.append(case.note)
    return lines


def with_cause(reason: str, cause: str | None) -> str:
    return f"{reason} (cause: {cause})" if cause else reason


def explanation(suggestion: Suggestion) -> list[tuple[str, str]]:
    """A finding's explanation, as labels and their texts."""
    if not (told := suggestion.explanation):
        return []
    only_read = suggestion.source == "check" and suggestion.proof == "judged"
    labels = ("The skill says", "Why" if only_read else "What happened", "The agent instead", "Replay")
    texts = (told.says, told.happened, told.instead, told.replay)
    return [(label, text) for label, text in zip(labels, texts, strict=True) if text]


def commands_that_show(suggestion: Suggestion) -> str:
    """As one shell script, with its inputs. Empty where that would only repeat the documented command."""
    reproduction = suggestion.reproduction
    if not reproduction or reproduction.origin == "check":
        return ""
    where = "# From the repository's root"
    where += f", with the files of the case {one_line(reproduction.case)}" * bool(reproduction.case)
    inputs = [writing(each.path, each.content) for each in reproduction.inputs]
    return "\n".join([where, *inputs, *reproduction.commands])
