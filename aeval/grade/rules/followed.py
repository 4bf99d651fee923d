"""With no agent: a followed command that crashes or hangs, and why else a case may have failed."""

import posixpath
import re

from msgspec.structs import replace

from aeval.documented.manual import contains_word
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, promise_of, show
from aeval.grade.observed import complaints
from aeval.grade.observed.crashes import first_crash, has_crashed
from aeval.grade.observed.lacks import may_be_a_lack
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.observed.scripts import ScriptRun, last_runs
from aeval.grade.proving.proof import prove
from aeval.grade.rules.calls import entry_for, nearest_entry
from aeval.grade.rules.diagnosis import diagnose_block, diagnose_run, expectation
from aeval.grade.rules.documented import ALWAYS_FALLS_BACK
from aeval.grade.symptoms import unknown_words, wrong_result
from aeval.records.result import Cause
from aeval.records.transcript import Step
from aeval.text import one_line

_CREDENTIAL = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL")


def crashed_step(attempt: Attempt) -> Step | None:
    return first_crash(attempt.transcript, attempt.manual.package.files)


def with_crashes_shown(attempt: Attempt) -> Attempt:
    """The attempt as it goes with its errors shown, if its commands hid a crash."""
    if crashed_step(attempt) or not attempt.repeatable:
        return attempt
    replay = replace(attempt.replay(promise_of(attempt.manual, None)), fails_if="crash")
    seen = attempt.prover.hidden_crash(replay, attempt.bundle, attempt.transcript.steps)
    return replace(attempt, transcript=replace(attempt.transcript, steps=seen.steps)) if seen else attempt


def followed_crash(attempt: Attempt, step: Step) -> Finding | None:
    """It counts even if the assertions hold, as they may on the very text of a traceback."""
    manual = attempt.manual
    if obstacle_in(step, manual, attempt.installation.policy) or unprovided(attempt, step):
        return None
    run = _crashed_run(attempt, step)
    symptom = diagnose_run(manual, run) if run else diagnose_block(attempt, step)
    if fell_back(attempt, step):
        return Finding([symptom], False, ALWAYS_FALLS_BACK)
    reproduction = replace(
        attempt.replay(promise_of(manual, symptom.entry)),
        fails_if="crash",
        assertions=attempt.replayable("pass"),
    )
    in_doubt = bool(may_be_a_lack(step))
    if not attempt.repeatable:
        advice = "The case can't be run again to prove it."
        return None if in_doubt else Finding([symptom], False, advice, level="LV1")
    experiment = attempt.experiment(reproduction)
    seen = experiment(attempt.bundle)
    seen.needs_control = in_doubt  # the commands are the text's own, and a crash is never what it promises
    proven = prove(experiment, attempt.bundle, attempt.changed_base if in_doubt else None).holds
    if in_doubt and not proven:
        return None
    advice = "" if proven else "It doesn't do so every time."
    finding = Finding([symptom], proven, advice, level="LV1", excusable=True)
    if proven:
        finding.reproduction, finding.experiment = show(reproduction, seen, manual), experiment
    return finding


def followed_refusals(attempt: Attempt) -> list[Finding]:
    """The first script that turns away a word of the text's, which `check` may not have got as far as."""
    manual = attempt.manual
    for run in (run for run in attempt.runs if run.failed and not run.inner and attempt.repeatable):
        symptom, entry = diagnose_run(manual, run), nearest_entry(manual, run)
        refused = complaints.refused_arguments(run.step.output)
        if (
            entry
            and symptom.subject in unknown_words(manual, entry)
            and contains_word(refused, symptom.subject)
        ):
            replay = replace(attempt.replay(promise_of(manual, entry)), fails_if="script", script=run.script)
            experiment = attempt.experiment(replay)
            seen = experiment(attempt.bundle)
            seen.needs_control = False
            if prove(experiment, attempt.bundle).holds:
                shown = show(replay, seen, manual)
                return [
                    Finding(
                        [replace(symptom, entry=entry)],
                        True,
                        level="LV1",
                        reproduction=shown,
                        experiment=experiment,
                    )
                ]
    return []


def unprovided(attempt: Attempt, step: Step) -> tuple[Cause, str] | None:
    """What the step failed for lack of, if the text names that and so leaves it to its reader."""
    manual, case = attempt.manual, attempt.prover.case
    complaint = complaints.complaint_in(step.output)
    for name in complaints.variables_named(complaint):
        if name in manual.explained and name not in manual.assigned and name in manual.code:
            if _CREDENTIAL.search(name):
                remedy = f"List it under the contract's `credentials`, and run with `--allow {name}`."
                return "environment", f"The skill needs `{name}`. {remedy}"
            return "contract", f"The skill needs the variable `{name}`. Set it under the contract's `env`."
    path = complaints.missing_path(complaint)
    names = [name for name in path.split("/")[-2:] if name.strip(".")]
    names += re.findall(r"(?:^|/)\.(\w+)/", path)[:1]  # a program's own folder, such as `.git` or `.aws`
    is_named = any(
        manual.mentions(name) or any(name in each for each in case.values.values()) for name in names
    )
    if is_named and "/skills/" not in complaints.missing_path(step.output):
        remedy = "Give the case that file with `files` or `setup`, or name another in `values`."
        return "contract", f"There is no `{path}`. {remedy}"
    return None


def explain_failure(attempt: Attempt) -> tuple[Cause, str, Finding | None]:
    """For assertions that fail with no defect proven: whose doing that is, why, and any advice."""
    manual, steps = attempt.manual, attempt.transcript.steps
    failed = [
        step for step in steps if step.exit_code or any(r.failed for r in attempt.runs if r.step is step)
    ]
    if not attempt.runs:  # a later command's success hides an outside program's failure from its step
        failed = failed or [step for step in steps if _failed_programs(step)]
    if lack := next(filter(None, (unprovided(attempt, step) for step in failed)), None):
        return *lack, None
    runs = list(last_runs(attempt.runs).values())
    is_its_own_check = bool(attempt.prover.case.commands)  # as with `| grep`, whose failure is the point
    if failed and attempt.transcript.observed and not is_its_own_check and not any(r.failed for r in runs):
        programs = _failed_programs(failed[0])
        said = one_line(complaints.complaint_in(failed[0].output))
        if complaints.missing_module(
            failed[0].output
        ):  # no fixture brings one, and the machine isn't at fault
            return "skill", f"A command failed ({said}).", None
        remedy = "If the case's folder lacks what that needs, give it that with `setup`."
        return "contract", f"`{next(reversed(programs), 'A command')}` failed ({said}). {remedy}", None
    if not runs:
        return "skill", "", None
    expected = expectation(attempt, [each.id for each in attempt.results if each.verdict == "fail"])
    run = next((run for run in runs if run.failed), None)
    symptom = (
        diagnose_run(manual, run) if run else wrong_result(manual, entry_for(manual, runs[-1]), "exit 0")
    )
    advice = "If that result is right, mend the assertion."
    return "skill", "", Finding([replace(symptom, expected=expected)], False, advice)


def _failed_programs(step: Step) -> list[str]:
    return [posixpath.basename(each.program) for each in step.processes if each.exit_code]


def _crashed_run(attempt: Attempt, step: Step) -> ScriptRun | None:
    runs = (run for run in attempt.runs if run.step is step)
    files = attempt.manual.package.files
    return next((run for run in runs if run.hung or has_crashed(run.process, step, files)), None)


def fell_back(attempt: Attempt, step: Step) -> bool:
    """The text allows for this crash, and another of its commands did the job."""
    if not (run := _crashed_run(attempt, step)):
        return False
    runs = [each for each in attempt.runs if each.step is step]
    is_tested = any(entry.command.tested for entry in attempt.manual.commands if entry.tool == run.script)
    return is_tested and attempt.succeeded and any(later.worked for later in runs[runs.index(run) :])
