"""Whether the machine or the contract kept a trial from showing anything of the skill."""

from aeval.grade.attempt import Attempt
from aeval.grade.observed.complaints import missing_program, names_for
from aeval.grade.observed.lacks import FIXTURE, may_be_a_lack
from aeval.grade.observed.obstacles import blocked, obstacle_in
from aeval.grade.observed.scripts import last_runs
from aeval.grade.rules.edited import edits
from aeval.grade.rules.followed import crashed_step, fell_back, unprovided
from aeval.grade.stand_ins import note_lacks
from aeval.records.result import Cause
from aeval.records.transcript import Step


def hindrance(attempt: Attempt, *, vouched_for: bool) -> tuple[Cause, str] | None:
    """`vouched_for`: a grader read the trial, and found that the agent made nothing up."""
    manual, steps = attempt.manual, attempt.transcript.steps
    failed = any(result.verdict == "fail" for result in attempt.results)
    crashed = crashed_step(attempt) if attempt.literal else None
    if failed and attempt.runs and attempt.runs[-1].worked:  # it may have skipped its work
        note_lacks(attempt, [attempt.runs[-1].step])
    if failed or (crashed and not fell_back(attempt, crashed)):
        for step in (
            (each for each in steps if _may_matter(attempt, each)) if failed else filter(None, [crashed])
        ):
            if obstacle := obstacle_in(step, manual, attempt.installation.policy):
                return _with_cause(obstacle)
        lack = unprovided(attempt, crashed) if crashed else None
        if not lack and crashed and (doubt := may_be_a_lack(crashed)):
            return "environment", doubt
        return lack if lack and (lack[0] == "environment" or not failed) else None
    if not (crashed or vouched_for) and (obstacle := _blinding(attempt)):
        return _with_cause(obstacle)
    # The assertions held, but may hold of something that the agent made up once the skill was cut off.
    if vouched_for or attempt.literal:
        return None
    uses = [run for run in attempt.runs if run.is_a_use]
    stopped = [run for run in (uses if edits(attempt) else uses[-1:]) if run.failed]
    cut_off = next(filter(None, (blocked(run.step.contacts) for run in stopped)), "")
    return ("environment", cut_off) if cut_off else None


def _with_cause(obstacle: str) -> tuple[Cause, str]:
    return "contract" if obstacle.endswith(FIXTURE) else "environment", obstacle


def _blinding(attempt: Attempt) -> str:
    """What a command never got to do or to print can't be said to be absent."""
    negated = [each.negate for each in attempt.prover.case.assertions]
    followed = attempt.transcript.steps if attempt.literal and any(negated) else []
    # Where something else shows that work was done, the case may be about a fallback, or about being offline.
    stuck = [step for step in followed if step.exit_code and not step.contacts]
    if negated and all(negated):
        stuck = [step for step in followed if step.exit_code or missing_program(step.output)]
        stuck += [run.step for run in last_runs(attempt.runs).values() if run.failed]
    note_lacks(attempt, stuck)
    for step in stuck:
        if obstacle := obstacle_in(step, attempt.manual, attempt.installation.policy):
            return obstacle
        if step.limit:
            return f"A command was ended at the limit of {step.limit}."
    return ""


def _may_matter(attempt: Attempt, step: Step) -> bool:
    """An agent also tries programs and paths of its own, and gets on without them."""
    if attempt.literal or step.contacts or step.denied or step.limit or step.lacks:
        return True
    if any(run.step is step and not run.worked for run in last_runs(attempt.runs).values()):
        return True
    program, text = missing_program(step.output), attempt.manual.text.lower()
    return bool(program) and any(name.lower() in text for name in names_for(program))
