"""What `check` sees fail in a script that the trial used, or tried to use."""

import posixpath
from difflib import SequenceMatcher

from msgspec.structs import replace

from aeval.documented.calls import Call
from aeval.documented.manual import Documented, contains_word
from aeval.documented.slots import arguments_of
from aeval.execute.literal import followed_blocks
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding
from aeval.grade.observed.scripts import ScriptRun
from aeval.grade.rules.calls import closeness, deviation, documented_words, used_words
from aeval.records.result import CorrectionKind

ALWAYS_FALLS_BACK = "The fallback after it is always taken."


def failing_commands(attempt: Attempt, edited: set[str]) -> list[Finding]:
    """An LV1 lay in the trial's way. `edited` are the skill's files that the agent changed."""
    manual = attempt.manual
    tools = {entry.tool for entry in _followed(attempt)} if attempt.literal else _scripts_in_play(attempt)
    doubtful = {entry.tool for entry in manual.commands if edited or not _was_seen_to_work(attempt, entry)}
    tools &= doubtful
    # With the skill's real packages installed, a crash says more of what it lacks than a check can.
    found = [each for each in attempt.check(tools) if each.symptom.defect != "dependency"] if tools else []
    failing = {_place(entry) for finding in found for entry in finding.entries}
    sound = [
        entry
        for entry in manual.commands
        if entry.place and entry.place.found and _place(entry) not in failing
    ]
    findings = []
    for finding in map(replace, found):  # other trials get the same ones
        if attempt.literal:
            met = [entry for entry in _followed(attempt) if _place(entry) in map(_place, finding.entries)]
            finding.level = "LV1" if any(not _falls_back(attempt, entry) for entry in met) else "LV2"
            finding.advice = ALWAYS_FALLS_BACK if met and finding.level == "LV2" else finding.advice
        else:
            _weigh(attempt, finding, sound, edited)
        if finding.level == "LV1" or _is_worth_advice(attempt, finding):
            findings.append(finding)
    return findings


def _was_seen_to_work(attempt: Attempt, entry: Documented) -> bool:
    """The trial ran this very command, so a sandbox to check it in would be a waste."""

    def runner(call: Call) -> list[str]:
        return [posixpath.basename(word.value).rstrip("3") for word in call.runner]

    same = (run for run in attempt.runs if run.worked and run.script == entry.tool and not run.inner)
    return not entry.leads_nowhere and any(
        runner(run.call) == runner(entry.call)
        and len(run.arguments) == len(entry.call.arguments)
        and documented_words(entry) <= used_words(run)
        and all(
            run.arguments[at] == word.value
            for at, word in enumerate(entry.call.arguments)
            if word.value.startswith("-")
        )
        for run in same
    )


def _place(entry: Documented) -> tuple[str, int, int]:
    return entry.file, entry.block.offsets[0], entry.command.start


def _followed(attempt: Attempt) -> list[Documented]:
    blocks = followed_blocks(attempt.manual, attempt.prover.case)
    return [
        entry for entry in attempt.manual.commands if entry.place and any(entry.block is b for b in blocks)
    ]


def _scripts_in_play(attempt: Attempt) -> set[str]:
    """Those that it ran or named; and, if it ran any, the documented ones that aren't there."""
    entries = [entry for entry in attempt.manual.commands if entry.place]
    tools = {entry.tool for entry in entries if _was_named(attempt, entry.tool)}
    if attempt.runs:
        tools |= {run.script for run in attempt.runs} | {each.tool for each in entries if each.leads_nowhere}
    return tools & {entry.tool for entry in entries}


def _was_named(attempt: Attempt, script: str) -> bool:
    name = posixpath.basename(script)
    return any(contains_word(f"{step.command} {step.path}", name) for step in attempt.transcript.steps)


def _falls_back(attempt: Attempt, entry: Documented) -> bool:
    """It stands before `||` or is a condition, and the skill's code did the job in the end."""
    return entry.command.tested and attempt.succeeded and any(run.worked for run in attempt.runs)


def _weigh(attempt: Attempt, finding: Finding, sound: list[Documented], edited: set[str]) -> None:
    """It lay in the way unless the agent got on with commands that the text shows and that work.

    That also clears a counter-example, which stands beside the right command, without reading its label.
    """
    uses = [run for run in attempt.runs if run.is_a_use]
    tools = {entry.tool for entry in finding.entries}
    tries = [run for run in uses if not run.worked and _is_a_try(run, finding)]
    worked = [run for run in uses if run.worked]
    if all(_falls_back(attempt, entry) for entry in finding.entries):
        finding.advice = ALWAYS_FALLS_BACK
        return
    since = worked if not tries else [run for run in uses[uses.index(tries[0]) :] if run.worked]
    likeness = {
        run: _likeness(run, finding) for run in since if _stands_in(attempt, run, finding, sound, bool(tries))
    }
    instead = max(likeness, key=likeness.__getitem__, default=None)
    in_its_code = finding.symptom.file not in attempt.manual.page_names and finding.symptom.defect != "mode"
    if not (
        instead
        or (tries and not since)
        or (in_its_code and (tries or finding.symptom.file in edited))
        or (
            not worked
            and not any(e.tool in tools for e in sound)
            and any(_was_named(attempt, t) for t in tools)
        )
    ):
        return
    finding.level = "LV1"
    alike = {
        frozenset({run.script, *used_words(run)})
        for run in likeness
        if likeness[run] == max(likeness.values())
    }
    if len(alike) == 1 and attempt.succeeded:  # or else nothing says which of them did this command's job
        finding.worked = alike.pop()
    failed_step = tries[0].step.number if tries else None
    if instead and not edited & {finding.symptom.file, *tools}:
        kind: CorrectionKind = "repair" if finding.symptom.defect == "setup" else "deviation"
        finding.correction = replace(deviation(instead, failed_step), kind=kind)


def _likeness(run: ScriptRun, finding: Finding) -> float:
    """By the options and kinds of file that it has in common with a failing command, in their order."""

    def shape(call: Call) -> list[str]:
        return [
            each.suffix or (each.value if each.is_option else "") for each in arguments_of(call.arguments)
        ]

    def names(call: Call) -> set[str]:
        return {posixpath.basename(each.value) for each in arguments_of(call.arguments)}

    calls = [entry.call for entry in finding.entries]
    return max(
        SequenceMatcher(None, shape(each), shape(run.call)).ratio() + len(names(each) & names(run.call))
        for each in calls
    )


def _is_a_try(run: ScriptRun, finding: Finding) -> bool:
    refused = finding.renames.keys() if finding.symptom.defect == "interface" else ()
    same_script = any(entry.tool == run.script for entry in finding.entries)
    return same_script and (not refused or any(word in refused for word in used_words(run)))


def _stands_in(
    attempt: Attempt, run: ScriptRun, finding: Finding, sound: list[Documented], tried: bool
) -> bool:
    """Whether this run did the failing command's job, in a way that no sound command shows."""
    meant = {file for files in finding.renames.values() for file in files}
    theirs = [documented_words(entry) for entry in sound if entry.tool == run.script]
    ours = [
        documented_words(entry) - finding.renames.keys()
        for entry in finding.entries
        if entry.tool == run.script
        or (
            entry.leads_nowhere
            and (tried or run.script in meant or documented_words(entry) & used_words(run))
        )
    ]
    if not ours:
        return False
    used = used_words(run)
    if any(words <= used and (words or not used) for words in theirs):
        return False
    if not theirs or any(words and words <= used for words in ours):
        return True
    return max(closeness(run, words) for words in ours) > max(closeness(run, words) for words in theirs)


def _is_worth_advice(attempt: Attempt, finding: Finding) -> bool:
    """A cue in the prose may silence advice, as it does in `check`, since that changes no verdict."""
    used = {run.script for run in attempt.runs}
    recommended = {_place(entry) for entry in attempt.manual.tools if entry.tool in used}
    return any(_place(entry) in recommended for entry in finding.entries)
