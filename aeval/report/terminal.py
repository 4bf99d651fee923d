"""A result as an author reads it at the terminal."""

from collections.abc import Iterator
from pathlib import Path

from aeval.config.ci import in_ci
from aeval.patches import parse_patch
from aeval.records.result import CaseResult, Result, SkillResult, Suggestion, Verdict
from aeval.report.console import GREY, badge, styled, wrapped
from aeval.report.diffs import diff_lines
from aeval.report.figures import (
    commands_that_show,
    describe_caller,
    describe_unjudged,
    describe_usage,
    explanation,
    figures,
    headline,
    is_green,
    remarks,
)
from aeval.report.next_step import after_apply, after_run, as_typed, without_a_model
from aeval.report.overview import shortened
from aeval.text import one_line, plural, printable

_MAX_NAMES = 5
_MOST_COMMAND_LINES = 20
_UNDER_SKILL, _UNDER_CASE, _UNDER_FIX = 6, 12, 14


def render(result: Result, folder: Path | None, *, in_full: bool = False) -> str:
    """`folder` is where the result is stored, if it could be. `in_full`: a check's advice isn't grouped."""
    if not result.skills:
        return _nothing_selected(result)
    cut_off = [s for s in result.skills if result.interrupted and s.cause == "harness" and not s.cases]
    finished = [skill for skill in result.skills if skill not in cut_off]
    overview: list[str] = []
    if result.command == "check":
        overview, finished = shortened(finished, in_full=in_full)
    # What needs mending comes last, where the eye is when the output ends.
    finished.sort(
        key=lambda skill: (skill.verdict == "fail", skill.verdict == "error", bool(skill.suggestions))
    )
    blocks = ["\n".join(_block(group, result)) for group in _grouped(finished, result)]
    blocks = ["\n".join(overview), *blocks] if overview else blocks
    if cut_off:
        blocks.append(f"{badge('error')} Unfinished: {_some([skill.path for skill in cut_off])}")
    # Skills that need no explaining make a list; the others stand apart.
    text = "".join(f"\n{block}\n\n" if "\n" in block else f"{block}\n" for block in blocks)
    return "\n".join([text.replace("\n\n\n", "\n\n").strip("\n"), "", *_ending(result, folder)])


def render_applied(result: Result, folder: Path, outcomes: list[tuple[Suggestion, str]]) -> str:
    """What `aeval apply` did with each validated fix."""
    lines = [
        printable(one_line(f"{outcome.capitalize()}: {each.path}:{each.line}  {each.title}", 400))
        for each, outcome in outcomes
    ]
    found = [each for skill in result.skills for each in skill.suggestions]
    if by_hand := sum(each.level == "LV1" and not each.validated for each in found):
        lines.append(f"No validated fix for {plural(by_hand, 'LV1 finding')}; see `aeval report`.")
    if patches := [each.patch or "" for each, outcome in outcomes if outcome == "applied"]:
        # A fix is often in another file than its finding, and `git diff` doesn't show a new one.
        files = {file.path + " (new)" * file.created: None for each in patches for file in parse_patch(each)}
        lines += [f"Changed {printable(', '.join(files))}.", str(after_apply(result, folder))]
    return "\n".join(lines) or "The last run has no validated fix to apply."


def _nothing_selected(result: Result) -> str:
    if result.problem:
        return printable(result.problem)
    if result.interrupted:
        return "The run was interrupted before any skill had started."
    if result.shard:
        return f"No skill falls to shard {result.shard.index} of {result.shard.total}."
    if result.base and not result.picked and not result.everything:
        deleted = f", but for the deleted {_some(result.removed)}" if result.removed else ""
        everything = f"aeval {result.command} --all"
        return f"No skill has changed since {result.base[:8]}{deleted}. To test them all: {everything}"
    return (
        "No skill was selected. A skill is a folder with a SKILL.md that git doesn't ignore; "
        "`aeval list` shows them."
    )


def _grouped(skills: list[SkillResult], result: Result) -> list[list[SkillResult]]:
    """Skills that went untested for the same reasons share one message. The rest stand alone."""
    groups: dict[object, list[SkillResult]] = {}
    for number, skill in enumerate(skills):
        untested = skill.verdict in {"error", "skipped"} and all(c.verdict == "skipped" for c in skill.cases)
        said = (skill.verdict, skill.reason, *_notes(skill, result), frozenset(map(_remarks, skill.cases)))
        groups.setdefault(said if untested and not skill.assertion_changes else number, []).append(skill)
    return list(groups.values())


def _block(group: list[SkillResult], result: Result) -> Iterator[str]:
    first = group[0]
    notes = one_line("; ".join(_notes(first, result)))
    names = _some([skill.name if skill.path == "." else skill.path for skill in group], bold=True)
    yield f"{badge(first.verdict)} {names}" + (f"  {styled(notes, GREY)}" if notes else "")
    yield from wrapped(first.reason, _UNDER_SKILL)
    if len(group) == 1:
        yield from _cases(first)
    else:
        for line in dict.fromkeys(line for case in first.cases for line in _remarks(case)):
            yield from wrapped(line, _UNDER_SKILL)
    for change in first.assertion_changes:
        verb = "altered" if change.after else "removed"
        yield from wrapped(f"This change {verb} an assertion of {change.case}: {change.before}", _UNDER_SKILL)
    for skill in group:
        for suggestion in skill.suggestions:
            yield from suggestion_lines(suggestion)


def _some(names: list[str], *, bold: bool = False) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return styled(one_line(", ".join(names[:_MAX_NAMES]), 400), bold=bold) + more


def _notes(skill: SkillResult, result: Result) -> Iterator[str]:
    if skill.is_plugin:
        yield f"the plugin {skill.name}" if skill.name != "marketplace" else "the marketplace"
    if skill.pool:
        yield skill.pool
    if any(case.verdict in {"pass", "fail"} for case in skill.cases):
        passed = sum(case.verdict == "pass" for case in skill.cases)
        yield f"{passed}/{plural(len(skill.cases), 'case')} passed on the first attempt"
    if excused := sum(bool(case.excuse) for case in skill.cases):
        yield f"{plural(excused, 'failure')} not blocking"
    if skill.checked and result.command == "run":
        yield "documented commands checked" + ("" if skill.contract else ", as it has no contract")
    if skill.contract == "generated":
        yield "generated contract"
    if skill.verdict == "skipped" and skill.deselected:
        yield "no case selected"
    if skill.suppressed:
        yield f"{plural(len(skill.suppressed), 'finding')} suppressed"
    if skill.selected.startswith("uses"):
        yield skill.selected


def _cases(skill: SkillResult) -> Iterator[str]:
    """The cases that need explaining. Those with the same message, as in an outage, share it."""
    alike: dict[tuple[Verdict, tuple[str, ...]], list[str]] = {}
    for case in skill.cases:
        if lines := (*_remarks(case), *_also_unmet(case, skill)):
            alike.setdefault((case.verdict, lines), []).append(case.id)
    for (verdict, lines), ids in alike.items():
        yield f"{' ' * _UNDER_SKILL}{badge(verdict)} {_some(ids)}"
        for line in lines:
            yield from wrapped(line, _UNDER_CASE)


def _remarks(case: CaseResult) -> tuple[str, ...]:
    lines = remarks(case)
    if case.verdict == "fail" and case.final_verdict == "pass":
        lines[:1] = [f"An ordinary eval would pass this: the output is right in the end. {case.reason}"]
    return tuple(dict.fromkeys(lines))


def _also_unmet(case: CaseResult, skill: SkillResult) -> Iterator[str]:
    """The failed assertions that the case's reason doesn't name, unless a validated fix mends the case."""
    trial = next((trial for trial in case.trials if trial.final_verdict == "fail"), None)
    mended = any(each.validated and case.id in each.cases for each in skill.suggestions)
    if case.verdict != "fail" or not trial or mended:
        return
    unmet = [one_line(each.statement) for each in trial.assertions if each.final_verdict == "fail"]
    if others := [statement for statement in unmet[1:] if statement not in case.reason]:
        yield f"Also not met: {one_line('; '.join(others), 400)}"


def suggestion_lines(suggestion: Suggestion, *, in_full: bool = False) -> Iterator[str]:
    level = styled(suggestion.level, "red" if suggestion.level == "LV1" else "yellow", bold=True)
    place = f"{one_line(suggestion.path, 4096)}:{suggestion.line}"
    yield ""
    yield f"{' ' * _UNDER_SKILL}{level}   {styled(place, bold=True)}  ({suggestion.proof})"
    yield from wrapped(suggestion.title, _UNDER_CASE)
    labelled = explanation(suggestion)
    for label, text in labelled:
        yield from wrapped(text, _UNDER_CASE, f"{label}:".ljust(19))
    if not labelled and suggestion.evidence.rstrip(".") != suggestion.title.rstrip("."):
        yield from wrapped(suggestion.evidence, _UNDER_CASE)
    if lines := printable(commands_that_show(suggestion)).splitlines():
        more = [f"… and {plural(len(lines) - _MOST_COMMAND_LINES, 'more line')} in `aeval show --full`"]
        yield " " * _UNDER_CASE + "To see it:"
        shown = lines[:_MOST_COMMAND_LINES] + more * (len(lines) > _MOST_COMMAND_LINES)
        yield from (" " * _UNDER_FIX + line for line in (lines if in_full else [s[:400] for s in shown]))
    if suggestion.patch:
        yield " " * _UNDER_CASE + _fix_heading(suggestion)
        yield from wrapped(suggestion.not_validated, _UNDER_FIX) if suggestion.not_validated else ()
        yield from (" " * _UNDER_FIX + line for line in diff_lines(suggestion.patch, place))


def _fix_heading(suggestion: Suggestion) -> str:
    if not suggestion.validated:
        return styled("Possible fix, not validated:", "yellow")
    together = f", together with {plural(len(suggestion.needs), 'other')}" if suggestion.needs else ""
    return styled(f"Fix, validated on a fresh install{together}:", "green")


def _ending(result: Result, folder: Path | None) -> Iterator[str]:
    colour = "green" if is_green(result) else "red" if result.exit_code == 1 else "yellow"
    yield styled(f"{headline(result)}.", colour, bold=True)
    yield from filter(None, (describe_unjudged(result), without_a_model(result), describe_caller(result)))
    totals, usage = figures(result.skills), result.usage
    if totals.first_attempt != totals.final:
        yield f"Cases that passed: {totals.first_attempt} on the first attempt, {totals.final} in the end."
    agents = result.command == "run" and result.runtime != "literal" and totals.final.total
    if agents and not result.grader:
        yield "No grader reviewed the first attempts, so only what the rules can see was caught."
    cached = f", {usage.cached_tokens / usage.input_tokens:.0%} of input cached" if usage.input_tokens else ""
    details = f" Details: {as_typed(folder)}/result.json" if folder else ""
    yield styled(f"{result.seconds:.1f} s, {describe_usage(usage)}{cached}.{details}", GREY)
    # Nobody can type into a job's log.
    if folder and not in_ci() and (step := after_run(result, folder)):
        yield str(step)
