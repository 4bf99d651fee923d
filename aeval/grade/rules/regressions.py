"""Shipped code that fails, hangs or misses an assertion where the same steps work on the base."""

import re

from msgspec.structs import replace

from aeval.differences import tree_differences
from aeval.documented.manual import Manual, contains_word
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, promise_of, show
from aeval.grade.observed.complaints import could_not_run, missing_program
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.observed.scripts import ScriptRun, last_runs, script_runs
from aeval.grade.proving.proof import prove
from aeval.grade.rules import set_up
from aeval.grade.rules.calls import used_words
from aeval.grade.rules.diagnosis import diagnose_block, diagnose_replay, diagnose_run
from aeval.grade.symptoms import Symptom

_WORKED_BEFORE = "The same steps work on the skill as it was before this change."


def regression(attempt: Attempt) -> Finding | None:
    failing = [run for run in last_runs(attempt.runs).values() if run.is_unfinished]
    unmet = attempt.replayable("fail")
    if not (unmet or failing) or not attempt.repeatable or not (attempt.literal or attempt.runs):
        return None
    if not (base := attempt.changed_base):
        return None
    if not attempt.literal and any(
        _uses_a_retired_word(attempt.manual, Manual(base), run) for run in failing
    ):
        return None
    manual = attempt.manual
    replay = replace(attempt.replay(promise_of(manual, None)), assertions=unmet)
    before = attempt.experiment(replay)(base)
    then = last_runs(script_runs(before.steps, base.main))
    broken = [run for run in failing if _worked_before(attempt, run, then.get(run.script))]
    script = next((run.script for run in broken), "")
    lost = [id for id in unmet if id in before.held]
    if not (lost or script):
        return None
    if not attempt.literal and any(_awaits_a_new_step(attempt, Manual(base), run) for run in broken):
        return None
    replay = replace(replay, assertions=lost, script=script, fails_if="script" if script else "assertion")
    experiment = attempt.experiment(replay).know(base, replace(before, failed=False, obstacle=""))
    if not (proof := prove(experiment, attempt.bundle, base)).holds:
        return None
    changed = [name for name, file in manual.package.files.items() if base.main.files.get(name) != file]
    symptom = diagnose_replay(attempt, proof.shipped, before, changed, lost)
    replay.promise = promise_of(manual, symptom.entry)
    return Finding(
        [symptom],
        True,
        _WORKED_BEFORE,
        level="LV1",
        reproduction=show(replay, proof.shipped, manual),
        experiment=experiment,
    )


def part_left_unrun(attempt: Attempt) -> Finding | None:
    """With no agent: the assertions hold, but a helper, a function or a command no longer gets to run."""
    manual, steps = attempt.manual, attempt.transcript.steps
    step = next((each for each in steps if could_not_run(each.output)), None)
    if not step or attempt.prover.case.commands or not attempt.repeatable or "||" in step.command:
        return None
    if not (base := attempt.changed_base):
        return None
    lost = missing_program(step.output)
    was_a_function = lost and re.search(rf"\b{re.escape(lost)} ?\(\)\s*\{{", Manual(base).code)
    if obstacle_in(step, manual, attempt.installation.policy) and not was_a_function:
        return None
    replay = replace(
        attempt.replay(promise_of(manual, None)), fails_if="unrun", assertions=attempt.replayable("pass")
    )
    experiment = attempt.experiment(replay)
    if not (proof := prove(experiment, attempt.bundle, base)).holds:
        return None
    run = next((each for each in attempt.runs if each.step is step and not each.inner), None)
    symptom = diagnose_run(manual, run) if run else diagnose_block(attempt, step)
    replay.promise = promise_of(manual, symptom.entry)
    shown = show(replay, proof.shipped, manual)
    return Finding([symptom], True, _WORKED_BEFORE, level="LV1", reproduction=shown, experiment=experiment)


def changed_lines(attempt: Attempt, passed: int, failed: int) -> Finding:
    """For a case that an agent passes every time on the base, and never with the change."""
    base, package = attempt.changed_base, attempt.manual.package
    assert base
    revert = tree_differences(package.files, base.main.files)
    first = next((part for part in revert if part.path in package.files and part.edits), None)
    file, line = (first.path, first.edits[0].start) if first else (package.skill.manifest, 1)
    symptom = Symptom(
        defect="instructions",
        title=f"Since this change, the agent fails `{attempt.prover.case.id}`",
        file=file,
        line=min(line, package.files[file].text.rstrip("\n").count("\n") + 1),
        key=f"regression in {attempt.prover.case.id}",
        happened=f"It passed {passed} trials of {passed} before the change, and none of {failed} with it",
    )
    return Finding([symptom], False, level="LV1", cures=[revert])


def _worked_before(attempt: Attempt, run: ScriptRun, then: ScriptRun | None) -> bool:
    if not then or not then.worked or then.cut_off:
        return False
    if run.cut_off:  # a `timeout` that came with the change may be meant to end it
        return bool(then.time_limit)
    # Under `literal`, a deliberate exit is left to the assertions, and a crash has its own rule.
    return not attempt.literal


def _awaits_a_new_step(attempt: Attempt, before: Manual, run: ScriptRun) -> bool:
    """The change may have added a set-up step to the text, which the agent left out."""
    if not run.failed or before.text == attempt.manual.text:
        return False
    is_newly_named = not all(map(before.mentions, set_up.left_to_the_reader(attempt, run)))
    return is_newly_named or set_up.works_after_other_steps(attempt, run)


def _uses_a_retired_word(now: Manual, before: Manual, run: ScriptRun) -> bool:
    """The change dropped it from the text, so it is the agent that is out of date."""
    words = used_words(run) | {run.script.rpartition("/")[2]}
    return any(before.mentions(word) and not contains_word(now.text, word) for word in words)
