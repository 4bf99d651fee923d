"""A necessary edit to the skill: the steps are replayed without it, and it is shrunk to the fewest lines."""

from msgspec.structs import replace

from aeval.differences import tree_differences
from aeval.documented.manual import Manual
from aeval.fixes import Fix, mended
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, promise_of, show
from aeval.grade.observed.obstacles import blocked
from aeval.grade.observed.scripts import ScriptRun, last_runs, script_runs, within_skill
from aeval.grade.proving.proof import Experiment, Observation, prove
from aeval.grade.proving.replays import as_command, as_commands
from aeval.grade.rules.calls import as_documented, nearest_entry, used_words
from aeval.grade.rules.diagnosis import diagnose_replay
from aeval.grade.rules.edited import Versions, copying_steps
from aeval.grade.symptoms import Symptom
from aeval.records.reproduction import Reproduction
from aeval.records.result import Correction
from aeval.records.skill import Bundle, Tree
from aeval.records.transcript import Step
from aeval.sandbox import files
from aeval.shrink import shrink


def weigh_edits(attempt: Attempt, edited: dict[str, list[Step]]) -> list[Finding]:
    """An LV1 for the edits that the outcome depends on, or else advice on those that it doesn't."""
    copying = copying_steps(attempt)
    if not (edited or copying):
        return []
    editing = sorted({step.number for steps in (*edited.values(), copying) for step in steps})
    manual, package = attempt.manual, attempt.manual.package
    if not (attempt.repeatable and attempt.transcript.observed):
        return _unsettled(attempt, edited)

    versions = Versions(package, list(edited))
    attempt.prover.run(attempt.replay(promise_of(manual, None)), attempt.bundle, before_start=versions)
    whole = tree_differences(package.files, versions.tree())
    if not whole:
        return _unneeded(attempt, edited)
    changed = {part.path for part in whole}
    replay = replace(
        attempt.replay(
            promise_of(manual, None), [s for s in attempt.transcript.steps if not _only_edits(attempt, s)]
        ),
        assertions=attempt.replayable("pass"),
        restores={path: name for path, name in versions.places.items() if name in changed},
    )
    with_edits = mended(attempt.bundle, whole)
    trying = attempt.experiment(replay)
    edited_run, shipped_run = trying(with_edits), trying(attempt.bundle)
    worked = [name for name, run in last_runs(script_runs(edited_run.steps, package)).items() if run.worked]
    as_shipped = last_runs(script_runs(shipped_run.steps, package))
    script = next((name for name in worked if name in as_shipped and not as_shipped[name].worked), "")
    lost = sorted(edited_run.held - shipped_run.held)
    if not (lost or script):
        return _unneeded(attempt, edited)

    replay = replace(
        replay,
        assertions=sorted(edited_run.held),
        script=script,
        fails_if="script" if script else "assertion",
    )
    experiment = attempt.experiment(replay).know(with_edits, replace(edited_run, failed=False, obstacle=""))
    if not (proof := prove(experiment, attempt.bundle, with_edits)).holds:
        return []  # it got round something that the sandbox denied, or the run doesn't end the same way twice
    if plain := _plainly(attempt, replay, proof.shipped, editing, with_edits):
        replay, experiment = plain
    needed: Fix = shrink(whole, lambda parts: experiment(mended(attempt.bundle, parts)).passed) or whole
    names = list(dict.fromkeys(part.path for part in needed))
    symptom = diagnose_replay(attempt, proof.shipped, edited_run, names, lost)
    replay.promise = promise_of(manual, symptom.entry)
    failed = next((run.step.number for run in attempt.runs if run.failed), None)
    return [
        Finding(
            [symptom],
            True,
            level="LV1",
            reproduction=show(replay, experiment(attempt.bundle), manual),
            experiment=experiment,
            excusable=True,
            correction=replace(_correction(names, editing, necessary=True), failed_step=failed),
            cures=[needed],
            may_be_the_tasks=not _is_all_documented(manual, proof.shipped, names),
        )
    ]


def _plainly(
    attempt: Attempt, replay: Reproduction, shipped: Observation, editing: list[int], with_edits: Bundle
) -> tuple[Reproduction, Experiment] | None:
    """Commands that show the same with no edit among them to take back, and so can be typed or kept."""
    others = [
        step
        for step in attempt.transcript.steps
        if step.number not in editing and (step.changes or any(run.step is step for run in attempt.runs))
    ]
    runs = last_runs(script_runs(shipped.steps, attempt.manual.package)).values()
    for steps in filter(None, ([as_command(run) for run in runs], as_commands(others))):
        plain = replace(replay, steps=steps, restores={})
        experiment = attempt.experiment(plain)
        if experiment(with_edits).passed and experiment(attempt.bundle).failed:
            return plain, experiment
    return None


def _is_all_documented(manual: Manual, shipped: Observation, edited: list[str]) -> bool:
    """The calls that needed the edit are the text's own, and it isn't to settings or data."""
    runs = last_runs(script_runs(shipped.steps, manual.package)).values()
    invented = (
        word for run in runs for word in used_words(run) if word[0] == "-" and not manual.mentions(word)
    )
    settings = [name for name in edited if not manual.is_script(name)]
    failing = [run for run in runs if not run.worked] or list(runs)
    is_called_so = all(as_documented(manual, run) and _starts_as_written(manual, run) for run in failing)
    return bool(runs) and is_called_so and not any(invented) and not settings


def _starts_as_written(manual: Manual, run: ScriptRun) -> bool:
    entry = nearest_entry(manual, run)
    return bool(run.call.runner) or bool(entry and not entry.call.runner and not manual.mentions("chmod"))


def _only_edits(attempt: Attempt, step: Step) -> bool:
    inside = [within_skill(f"/{change.path}", attempt.manual.package) for change in step.changes]
    return step.tool != "run_command" and bool(inside) and all(inside)


def _correction(names: list[str], steps: list[int], *, necessary: bool) -> Correction:
    summary = f"edited {', '.join(f'`{name}`' for name in names[:3])}"
    return Correction(id="", kind="edit", summary=summary, steps=steps, necessary=necessary, proof="proven")


def _left_behind(attempt: Attempt, name: str) -> Fix:
    """The edit as it is at the end of the trial."""
    package = attempt.manual.package
    try:
        data = files.read_file(attempt.installation.workspace, f"{package.skill.location}/{name}")
    except OSError:
        return []
    after: Tree = {name: replace(package.files[name], data=data)}
    return tree_differences({name: package.files[name]}, after)


def _unneeded(attempt: Attempt, edited: dict[str, list[Step]]) -> list[Finding]:
    findings = []
    for name in edited.keys() & attempt.manual.package.files.keys():
        cure = _left_behind(attempt, name)
        line = next((edit.start for part in cure for edit in part.edits), 1)
        title = f"The agent edited `{name}`, though it didn't need to"
        symptom = Symptom(
            defect="instructions", title=title, file=name, line=line, key=f"{name}: unneeded edit"
        )
        correction = _correction([name], [step.number for step in edited[name]], necessary=False)
        advice = "Without the edit, the outcome is the same."
        findings.append(
            Finding([symptom], False, advice, correction=correction, cures=[cure] if cure else [])
        )
    return sorted(findings, key=lambda finding: finding.symptom.file)


def _unsettled(attempt: Attempt, edited: dict[str, list[Step]]) -> list[Finding]:
    """Where the steps can't be replayed, an edit to the skill's code is taken to have been necessary."""
    if any(blocked(step.contacts) for step in attempt.transcript.steps):
        return []  # it may only have been getting round the outage
    findings = []
    for name in sorted(edited.keys() & attempt.manual.package.files.keys() - set(attempt.manual.page_names)):
        title = f"The agent had to edit `{name}`"
        symptom = Symptom(defect="instructions", title=title, file=name, key=f"{name}: edited")
        correction = replace(
            _correction([name], [step.number for step in edited[name]], necessary=True), proof="judged"
        )
        advice = "The case can't be replayed to see whether that was needed."
        cure = _left_behind(attempt, name)
        findings.append(
            Finding(
                [symptom],
                False,
                advice,
                level="LV1",
                excusable=True,
                correction=correction,
                cures=[cure] if cure else [],
            )
        )
    return findings
