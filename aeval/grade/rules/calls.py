"""Which documented command an observed run of a script stands for."""

import posixpath

from msgspec.structs import replace

from aeval.documented.calls import Place
from aeval.documented.manual import Documented, Manual
from aeval.documented.markdown import Block
from aeval.documented.shell import Command
from aeval.documented.slots import Argument, arguments_of
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, promise_of
from aeval.grade.observed.scripts import ScriptRun
from aeval.records.result import Correction
from aeval.text import one_line


def fixed_words(arguments: list[Argument]) -> set[str]:
    """Options, and what may be actions: the words that aren't plainly the task's own."""
    return {each.value for each in arguments if each.is_option or each.is_name}


def documented_words(entry: Documented) -> set[str]:
    return fixed_words(entry.required)


def used_words(run: ScriptRun) -> set[str]:
    return fixed_words(arguments_of(run.call.arguments))


def closeness(run: ScriptRun, documented: set[str]) -> int:
    used = used_words(run)
    return len(documented & used) - len(documented - used)


def nearest_entry(manual: Manual, run: ScriptRun) -> Documented | None:
    """Counter-examples count too, since telling them apart would take reading."""
    entries = [entry for entry in manual.commands if entry.place and entry.tool == run.script]
    return max(entries, key=lambda entry: closeness(run, documented_words(entry)), default=None)


def as_documented(manual: Manual, run: ScriptRun) -> bool:
    """It has the actions and options of a documented command, and no fewer arguments."""
    entry = nearest_entry(manual, run)
    if not entry or run.asks_for_help:
        return False
    written = entry.required
    required = {
        each.value for each in written if each.is_option or (not each.after and manual.knows(each.value))
    }
    return required <= used_words(run) and len(arguments_of(run.call.arguments)) >= len(written)


def entry_for(manual: Manual, run: ScriptRun) -> Documented:
    """The call as it ran, placed at the documented command that is most like it, for a diagnosis."""
    place = Place("relative" if run.script in manual.package.files else "missing", run.script)
    if entry := nearest_entry(manual, run):
        return replace(entry, call=run.call, place=place)
    promise = promise_of(manual, None)
    block = Block(file=promise.file, line=promise.line, text="")
    return Documented(block=block, command=Command(start=0, end=0), call=run.call, place=place)


def deviation(instead: ScriptRun, failed_step: int | None) -> Correction:
    """Records that the agent ran `instead` where the documented command fails."""
    runner = [posixpath.basename(word.value) for word in instead.call.runner]
    summary = f"ran `{one_line(' '.join([*runner, instead.script, *instead.arguments]))}`"
    steps = [instead.step.number]
    return Correction(
        id="",
        kind="deviation",
        summary=summary,
        steps=steps,
        failed_step=failed_step,
        necessary=True,
        proof="proven",
    )


def bypass(attempt: Attempt, finding: Finding) -> Correction | None:
    """Records that the agent got its result though the finding's script never worked for it."""
    tools = {entry.tool for entry in finding.entries}
    uses = [run for run in attempt.runs if run.script in tools and not run.asks_for_help]
    only_had_to_start = finding.symptom.defect == "mode" and any(run.process.started for run in uses)
    if not attempt.succeeded or only_had_to_start or (uses and uses[-1].worked):
        return None
    failed_step = uses[0].step.number if uses else None
    summary = "did without the skill's script"
    return Correction(
        id="",
        kind="bypass",
        summary=summary,
        steps=[],
        failed_step=failed_step,
        necessary=True,
        proof="proven",
    )
