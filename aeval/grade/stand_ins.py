"""Shows that a step went wrong for want of a program or a real credential, however its script found out.

`shutil.which` and `command -v` start nothing, so the sandbox doesn't see them. Instead the steps run again
with an empty program under every name that they may have looked for. If that changes the ending, one was
wanted. Likewise, they run again with other values in place of the made-up credentials.
"""

import posixpath
import re
from collections.abc import Iterable
from functools import cache, partial

from aeval.documented.manual import contains_word
from aeval.fakes.made_up import FILLER, made_up_in, may_not_suit
from aeval.grade.attempt import Attempt
from aeval.grade.findings import promise_of
from aeval.grade.observed.complaints import (
    EXCEPTION,
    NO_INPUT_CAUSES,
    USAGE,
    complaint_in,
    missing_path,
    names_for,
)
from aeval.grade.observed.lacks import is_outside_program, not_installed
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.proving.prover import Prepare, ending_of
from aeval.install.installer import Installation
from aeval.records.layout import TRIAL
from aeval.records.skill import File
from aeval.records.transcript import Step
from aeval.sandbox import files
from aeval.shrink import shrink

_FOLDER = "stand-ins"
_MOST_NAMES, _MOST_STEPS = 2000, 2
_NAME = re.compile(r"(?<![\w.+-])(?:[a-z7][\w+-]{1,30}|Rscript)(?![\w+-])")
_ON_PURPOSE = re.compile(r"(?m)(^|: |\) )[ \t]{0,99}(raise|throw|assert)\b|NoneType|RuntimeError")


def note_lacks(attempt: Attempt, steps: Iterable[Step]) -> None:
    """Sets `lacks` on those of the steps that wanted one, and has later replays do the same."""
    policy = attempt.installation.policy
    doubtful = {
        ending_of(step): step
        for step in steps
        if attempt.repeatable and not (step.timed_out or obstacle_in(step, attempt.manual, policy))
    }
    for ending, step in list(doubtful.items())[:_MOST_STEPS]:
        if names := _wanted(attempt, step):
            step.lacks = attempt.prover.lacks[ending] = not_installed(names[0])
        elif name := _unsuitable(attempt, step):
            step.lacks = attempt.prover.lacks[ending] = may_not_suit([name])


def _wanted(attempt: Attempt, step: Step) -> list[str] | None:
    complaint, said = complaint_in(step.output), step.output[-3000:].lower()
    on_purpose = _ON_PURPOSE.search(step.output)
    if (NO_INPUT_CAUSES.search(complaint) and not on_purpose) or USAGE.search(complaint):
        return None
    manual = attempt.manual
    tried = (posixpath.basename(each.program) for each in step.processes if not each.started)
    words = dict.fromkeys([*tried, *_NAME.findall(f"{said}\n{step.command}\n{manual.code}")])
    names = [name for name in list(words)[:_MOST_NAMES] if is_outside_program(name, manual)]
    spoken = [name for name in names if any(contains_word(said, each) for each in names_for(name))]
    # An optional program may only steer round a bug in the fallback, which then has no reason to name it.
    has_failed = step.exit_code or any(run.failed for run in attempt.runs if run.step is step)
    if not has_failed or (EXCEPTION.match(complaint) and not on_purpose):
        names = spoken

    @cache
    def differs(*given: str) -> bool:
        return _ends_otherwise(attempt, step, partial(_stand_in, given))

    if not names or not differs(*names) or differs():
        return None
    return shrink(spoken if spoken and differs(*spoken) else names, lambda some: differs(*some))


def _unsuitable(attempt: Attempt, step: Step) -> str:
    """The made-up credential on whose value the step's ending depends.

    No value that we could try is a valid key. So until a fake is called, it is enough that one was read.
    """
    complaint = complaint_in(step.output)
    if NO_INPUT_CAUSES.search(complaint) or USAGE.search(complaint) or missing_path(complaint):
        return ""
    has_failed = any(run.failed for run in attempt.runs if run.step is step) or EXCEPTION.match(complaint)
    if step.calls and not (has_failed or step.exit_code):  # it may only have repeated the value
        return ""
    others = [FILLER, "https://made-up.invalid/", *([None] if has_failed and not step.calls else [])]
    names = list(made_up_in(attempt.installation.policy.env))

    def differs(name: str, value: str | None) -> bool:
        return _ends_otherwise(attempt, step, partial(_set, name, value), calls=len(step.calls))

    name = next((name for name in names if any(differs(name, value) for value in others)), "")
    return "" if not name or _ends_otherwise(attempt, step, None) else name


def _ends_otherwise(attempt: Attempt, step: Step, prepare: Prepare | None, calls: int = 0) -> bool:
    """Unless fewer than `calls` are answered, which shows only that it went wrong sooner."""
    replay = attempt.replay(promise_of(attempt.manual, None), attempt.transcript.steps[: step.number])
    seen = attempt.prover.run(replay, attempt.bundle, prepare=prepare).steps
    return any(
        ending_of(each) != ending_of(step) and sum(call.matched for call in each.calls) >= calls
        for each in (seen[step.number - 1 : step.number] if attempt.literal else seen[-1:])
    )


def _set(name: str, value: str | None, installation: Installation) -> None:
    del installation.policy.env[name]
    if value:
        installation.policy.env[name] = value


def _stand_in(names: Iterable[str], installation: Installation) -> None:
    """They come last on the PATH, so that what the machine has is still found first."""
    empty = File(b"#!/bin/sh\n", executable=True)
    files.write_tree(installation.root, {f"{_FOLDER}/{name}": empty for name in names})
    installation.policy.env["PATH"] += f":{TRIAL}/{_FOLDER}"
