"""Shipped code that fails, hangs or misses an assertion where the same steps work on the base."""

from msgspec.structs import replace

from aeval.differences import tree_differences
from aeval.documented.manual import Manual, contains_word
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, promise_of, show
from aeval.grade.observed.scripts import ScriptRun, last_runs, script_runs
from aeval.grade.proving.proof import prove
from aeval.grade.rules.calls import used_words
from aeval.grade.rules.diagnosis import diagnose_replay
from aeval.grade.symptoms import Symptom


def regression(attempt: Attempt) -> Finding | None:
    failing = [run for run in last_runs(attempt.runs).values() if run.failed or run.hung]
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
    worked = {name for name, run in last_runs(script_runs(before.steps, base.main)).items() if run.worked}
    # Under `literal`, a deliberate exit is left to the assertions, and a crash has its own rule.
    script = next((run.script for run in failing if run.script in worked and not attempt.literal), "")
    lost = [id for id in unmet if id in before.held]
    if not (lost or script):
        return None
    replay = replace(replay, assertions=lost, script=script, fails_if="script" if script else "assertion")
    experiment = attempt.experiment(replay).know(base, replace(before, failed=False, obstacle=""))
    if not (proof := prove(experiment, attempt.bundle, base)).holds:
        return None
    changed = [name for name, file in manual.package.files.items() if base.main.files.get(name) != file]
    symptom = diagnose_replay(attempt, proof.shipped, before, changed, lost)
    replay.promise = promise_of(manual, symptom.entry)
    advice = "The same steps work on the skill as it was before this change."
    return Finding(
        [symptom],
        True,
        advice,
        level="LV1",
        reproduction=show(replay, proof.shipped, manual),
        experiment=experiment,
    )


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


def _uses_a_retired_word(now: Manual, before: Manual, run: ScriptRun) -> bool:
    """The change dropped it from the text, so it is the agent that is out of date."""
    words = used_words(run) | {run.script.rpartition("/")[2]}
    return any(before.mentions(word) and not contains_word(now.text, word) for word in words)
