"""Tries a recording before it is kept: the recorded trial's steps run again on it, with no grant or model."""

import msgspec
from msgspec.structs import replace

from aeval.documented.manual import Manual
from aeval.errors import Unavailable
from aeval.fakes.made_up import made_up
from aeval.grade.findings import promise_of
from aeval.grade.observed.complaints import complaint_in
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.observed.scripts import last_runs, script_runs
from aeval.grade.proving.prover import Prover
from aeval.grade.proving.replays import as_commands
from aeval.install.installer import Installation
from aeval.records.contract import Case, Target
from aeval.records.reproduction import Reproduction
from aeval.records.result import TrialResult
from aeval.records.transcript import Transcript
from aeval.runs.run import Run
from aeval.runs.services import Services
from aeval.store import TRANSCRIPT


def rehearse(run: Run, services: Services, target: Target, case: Case, trial: TrialResult) -> str:
    """Raises if the recording, which `case` has, would fail the skill. Returns what else is in its way."""
    requires = target.contract.requires
    has_effects = requires.docker or requires.gpu or services.installer.backend.name == "none"
    if trial.verdict != "pass" or not trial.folder or case.replay is False or has_effects:
        return ""
    manual = Manual(run.examination.bundle(target))
    stored = (run.settings.out / trial.folder / TRANSCRIPT).read_bytes()
    steps = msgspec.json.decode(stored, type=Transcript).steps
    literal = run.settings.runtime == "literal" or bool(case.commands)
    held = [each.id for each in trial.assertions if each.verdict == "pass" and not each.prose]
    reproduction = Reproduction(
        promise=promise_of(manual, None),
        origin="follow" if literal else "agent",
        steps=[] if literal else as_commands(steps),
        fails_if="assertion",
        assertions=[
            each.id for each in case.assertions if literal and each.id in held and each.kind != "skill_used"
        ],
        seconds=case.timeout,
    )
    case = replace(case, env=made_up(target.contract.credentials) | case.env)
    contract = replace(target.contract, network=(), credentials=())
    installs: list[Installation] = []
    prover = Prover(services.installer, services.grader, contract, case)
    seen = prover.run(reproduction, manual.bundle, prepare=installs.append)
    then, now = (last_runs(script_runs(each, manual.package)) for each in (steps, seen.steps))
    broken = [each.step for name, each in now.items() if each.failed and name in then and then[name].worked]
    if not (seen.failed or broken):
        return ""
    obstacles = (obstacle_in(step, manual, installs[0].policy) for step in broken)
    if obstacle := seen.obstacle or next(filter(None, obstacles), ""):
        return obstacle
    said = next((complaint_in(step.output) for step in seen.steps if step.exit_code or step in broken), "")
    raise Unavailable(
        f"The case fails when it is replayed ({said or 'an assertion no longer holds'}). A recording has no "
        "credential, and no file that a program wrote: give dummies under `env`, or write that fake by hand."
    )
