"""Names the defect that an observed failure shows."""

import re

from msgspec.structs import replace

from aeval.documented.manual import Manual
from aeval.execute.literal import followed_commands
from aeval.grade.attempt import Attempt
from aeval.grade.observed.scripts import ScriptRun, last_runs, script_runs
from aeval.grade.outcome import unmet
from aeval.grade.proving.proof import Observation
from aeval.grade.rules.calls import entry_for
from aeval.grade.symptoms import Symptom, diagnose, wrong_result
from aeval.records.transcript import Step


def diagnose_run(manual: Manual, run: ScriptRun) -> Symptom:
    entry, process = entry_for(manual, run), run.process
    if run.hung or run.cut_off:
        return _hang(diagnose(manual, entry, None, ""), run.script)
    status = 128 + process.signal if process.signal else process.exit_code
    return diagnose(manual, entry, 126 if status is None else status, run.step.output, run.arguments)


def diagnose_block(attempt: Attempt, step: Step) -> Symptom:
    """For a followed block in which it wasn't a shipped script that failed."""
    blocks = followed_commands(attempt.manual, attempt.prover.case)
    entries = blocks[min(step.number, len(blocks)) - 1]
    if not entries:
        return _of_file(attempt.manual.package.skill.manifest)
    entry = next((each for each in entries if each.leads_nowhere), entries[-1])
    symptom = diagnose(
        attempt.manual, entry, step.exit_code, step.output, attempt.prover.case.values.values()
    )
    return _hang(symptom, entry.tool) if step.timed_out else symptom


def diagnose_replay(
    attempt: Attempt, shipped: Observation, control: Observation, suspects: list[str], lost: list[str]
) -> Symptom:
    """`suspects` are the files that differ in the control, and `lost` the assertions that hold only there."""
    manual = attempt.manual
    runs = list(last_runs(script_runs(shipped.steps, manual.package)).values())
    worked = {run.script for run in script_runs(control.steps, manual.package) if run.worked}
    broken = [run for run in runs if run.is_unfinished and (run.script in worked or attempt.literal)]
    if broken:
        return diagnose_run(manual, broken[0])
    if attempt.literal and (step := next((each for each in shipped.steps if each.exit_code), None)):
        return diagnose_block(attempt, step)
    files = manual.package.files

    def concerns(run: ScriptRun) -> tuple[bool, bool]:
        source = files[run.script].text if run.script in files else ""
        return run.script in suspects, any(re.split(r"[/.]", name)[-2:][0] in source for name in suspects)

    expected = expectation(attempt, lost)
    if not runs:
        return replace(
            _of_file(suspects[0] if suspects else manual.package.skill.manifest), expected=expected
        )
    run = max(reversed(runs), key=concerns)
    return wrong_result(manual, entry_for(manual, run), f"exit {run.process.exit_code}", expected=expected)


def expectation(attempt: Attempt, ids: list[str]) -> str:
    """One sentence on the first of these assertions."""
    evidence = {each.id: each.evidence for each in attempt.results if each.verdict == "fail"}
    assertions = (each for each in attempt.prover.case.assertions if each.id in ids)
    return next((unmet(each, evidence.get(each.id, "")) for each in assertions), "")


def _of_file(file: str) -> Symptom:
    title = f"`{file}` doesn't work as shipped"
    return Symptom(defect="wrong_result", title=title, file=file, key=f"{file}: wrong result")


def _hang(symptom: Symptom, tool: str) -> Symptom:
    title, happened = f"`{tool}` doesn't end when it is run as documented", "It was stopped at the time limit"
    return replace(symptom, defect="crash", title=title, key=f"{tool}: hang", happened=happened)
