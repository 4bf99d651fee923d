"""`aeval show`: a trial as a timeline at the terminal."""

from collections.abc import Iterator
from pathlib import Path

from aeval.config.nodes import nearest
from aeval.errors import UsageError
from aeval.paths import relative
from aeval.records.reproduction import Reproduction
from aeval.records.result import CaseResult, Correction, ReplayNote, Result, SkillResult, TrialResult
from aeval.report.console import GREY, badge, styled, wrapped
from aeval.report.figures import remarks, with_cause
from aeval.report.next_step import as_typed
from aeval.report.terminal import suggestion_lines
from aeval.report.timeline import TimelineStep, read_timeline, shortened
from aeval.report.trials import saved_files
from aeval.store import OUTPUTS
from aeval.text import one_line, plural, printable, without_middle
from aeval.unified import split_header

_INDENT = 6
_MARGIN = " " * _INDENT
_FEW_LINES, _MANY_LINES, _WIDTH = 8, 40, 400
_REVIEWED = {True: "A grader reviewed this first attempt.", False: "No grader reviewed this first attempt."}


def show(result: Result, folder: Path, name: str | None, number: int | None, *, full: bool) -> Iterator[str]:
    """`folder` is where the result is stored, and `number` picks one of a case's trials."""
    cases = [(skill, case) for skill in result.skills for case in skill.cases]
    if not cases:
        raise UsageError("That result has no case, so there is no trial to show. Run `aeval run` first.")
    if name:
        chosen = [pair for pair in cases if name.removeprefix("./").rstrip("/") in _names(*pair)]
        if not chosen:
            known = (f"{skill.name}/{case.id}" if "/" in name else case.id for skill, case in cases)
            raise UsageError(f"That result has no case or skill {name!r}. {nearest(name, known)}")
    else:
        chosen = [(skill, case) for skill, case in cases if case.verdict != "pass" or len(cases) == 1]
    if not chosen:
        yield "Every case passed. Name one to see its trial:"
        yield from (f"  {_title(skill, case)}" for skill, case in cases)
    for position, (skill, case) in enumerate(chosen):
        yield from [""] * bool(position)
        yield from _case(skill, case, folder, number, full)


def _names(skill: SkillResult, case: CaseResult) -> set[str]:
    return {case.id, skill.name, skill.path, f"{skill.name}/{case.id}", f"{skill.path}/{case.id}"}


def _title(skill: SkillResult, case: CaseResult) -> str:
    pool = styled(f"  {one_line(skill.pool)}", GREY) if skill.pool else ""
    return styled(one_line(f"{skill.path}/{case.id}", _WIDTH), bold=True) + pool


def _case(
    skill: SkillResult, case: CaseResult, folder: Path, number: int | None, full: bool
) -> Iterator[str]:
    yield f"{badge(case.verdict)} {_title(skill, case)}"
    for line in remarks(case):
        yield from wrapped(line, _INDENT)
    trials = sorted(case.trials, key=lambda trial: trial.verdict != case.verdict)
    if trial := next((each for each in trials if number in (None, each.number)), None):
        if len(trials) > 1:
            said = f"Trial {trial.number} of {len(trials)}: {trial.verdict}. {trial.reason}"
            yield from wrapped(with_cause(said.strip(), trial.cause), _INDENT)
        yield from _trial(trial, folder, full)
    elif trials:
        yield f"{_MARGIN}It has no trial {number}, only {plural(len(trials), 'trial')}."
    for suggestion in skill.suggestions:
        if case.id in suggestion.cases:
            yield from suggestion_lines(suggestion, in_full=full)
            yield from _reproduction(suggestion.reproduction, full)


def _reproduction(reproduction: Reproduction | None, full: bool) -> Iterator[str]:
    """What the finding's own lines leave out: the promise that its commands test, and what they printed."""
    if not reproduction or reproduction.origin == "check":
        return
    promise = reproduction.promise
    yield from wrapped(
        f"“{promise.text}” ({promise.file}:{promise.line})", 2 * _INDENT, "Its reproduction tests: "
    )
    yield from wrapped("and printed:" if reproduction.output else "and printed nothing.", 2 * _INDENT)
    yield from (f"{2 * _MARGIN}│ {line}" for line in _cut(reproduction.output, _MANY_LINES, full))


def _trial(trial: TrialResult, folder: Path, full: bool) -> Iterator[str]:
    timeline = read_timeline(folder.resolve(), trial)
    transcript = timeline.transcript
    yield from wrapped(_REVIEWED[trial.reviewed], _INDENT)
    yield ""
    yield from wrapped(timeline.missing, _INDENT)
    if transcript:
        yield from wrapped(transcript.prompt, _INDENT, "Task: ")
    for event in timeline.events if full else shortened(timeline.events):
        yield from _event(event, full)
    yield ""
    yield from _findings(timeline.corrections, timeline.replays)
    if transcript:
        yield from wrapped("\n".join(_cut(transcript.answer, _FEW_LINES, full)), _INDENT, "Answer: ")
        yield from wrapped(transcript.detail, _INDENT, "Stopped: ")
    for assertion in trial.assertions:
        later = f" (in the end: {assertion.final_verdict})" * (assertion.final_verdict != assertion.verdict)
        yield f"{_MARGIN}{badge(assertion.verdict)} {printable(one_line(assertion.statement, 2000))}{later}"
        yield from wrapped("\n".join(_cut(assertion.evidence, _MANY_LINES, full)), 2 * _INDENT)
    outputs = f"{trial.folder}/{OUTPUTS}"
    if trial.folder and (saved := saved_files(folder.resolve(), outputs)):
        yield _MARGIN + styled(f"Outputs, in {as_typed(folder / outputs)}:", GREY)
        listed = "\n".join(f"{relative(path, outputs)} ({size:,} bytes)" for path, size in saved.items())
        yield from (f"{_MARGIN}  {line}" for line in _cut(listed, _FEW_LINES, full))


def _event(event: TimelineStep, full: bool) -> Iterator[str]:
    step, most = event.step, _MANY_LINES if event.failed or event.corrections else _FEW_LINES
    yield ""
    if event.left_out:
        yield _MARGIN + styled(f"… {plural(event.left_out, 'step')} left out; --full shows them", GREY)
    for line in _cut(step.said, most, full):
        yield _MARGIN + styled(line, GREY)
    doing = "$" if step.tool == "run_command" else step.tool.replace("_", " ")
    words = filter(None, [step.agent and f"[{step.agent}]", doing, step.path, step.command.strip()])
    for position, line in enumerate(_cut(" ".join(words), _MANY_LINES, full)):
        yield f"{'' if position else step.number:>4}  {styled(line, bold=True)}"
    yield from (f"{_MARGIN}│ {line}" for line in _cut(step.output, most, full))
    if notes := list(filter(None, [event.ending, "the skill failed here" * event.failed])):
        yield _MARGIN + styled(", ".join(notes), "red")
    effects = [
        *(f"{change.kind} {change.path}\n{split_header(change.diff)[1]}".strip() for change in step.changes),
        *(
            f"{'faked' if call.matched else 'no fake answers'} {call.fake} {call.request}"
            for call in step.calls
        ),
        *(f"{contact.host}:{contact.port} {contact.outcome}" for contact in step.contacts),
    ]
    yield from (_MARGIN + styled(line, GREY) for line in _cut("\n".join(effects), most, full))
    yield from _findings(event.explained, event.replays)


def _findings(corrections: list[Correction], replays: list[ReplayNote]) -> Iterator[str]:
    for each in corrections:
        weight = f"{each.kind}, {'necessary' if each.necessary else 'not needed'}, {each.proof}"
        yield from wrapped(f"{each.summary} ({weight})", _INDENT, "Correction: ")
    for replay in replays:
        outcome = "passes" if replay.holds else "fails"
        yield from wrapped(f"{replay.description} ({outcome})", _INDENT, "Replay: ")


def _cut(text: str, most: int, full: bool) -> list[str]:
    """The text's lines, less the middle of a long text or line, since errors are usually at one end."""
    lines = printable(text).strip("\n").splitlines()
    if full:
        return lines
    if len(lines) > most + 1:
        lines[most // 2 : -most // 2] = [f"… {len(lines) - most:,} lines left out; --full shows them"]
    return [without_middle(line, _WIDTH) for line in lines]
