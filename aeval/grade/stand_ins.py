"""Proves that a step went wrong for want of an outside program, however its script found that out.

`shutil.which` and `command -v` start nothing, so the sandbox doesn't see them. Instead the steps run again
with an empty program under every name that they may have looked for. If that changes the ending, one was
wanted.
"""

import posixpath
import re
from collections.abc import Iterable
from functools import cache, partial

from aeval.documented.manual import contains_word
from aeval.grade.attempt import Attempt
from aeval.grade.findings import promise_of
from aeval.grade.observed.complaints import EXCEPTION, NO_INPUT_CAUSES, USAGE, complaint_in, names_for
from aeval.grade.observed.lacks import is_outside_program, not_installed
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.proving.prover import ending_of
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


def note_absent_programs(attempt: Attempt, steps: Iterable[Step]) -> None:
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


def _wanted(attempt: Attempt, step: Step) -> list[str] | None:
    complaint, said = complaint_in(step.output), step.output[-3000:].lower()
    on_purpose = _ON_PURPOSE.search(step.output)
    if (NO_INPUT_CAUSES.search(complaint) and not on_purpose) or USAGE.search(complaint):
        return None
    manual, steps = attempt.manual, attempt.transcript.steps
    tried = (posixpath.basename(each.program) for each in step.processes if not each.started)
    words = dict.fromkeys([*tried, *_NAME.findall(f"{said}\n{step.command}\n{manual.code}")])
    names = [name for name in list(words)[:_MOST_NAMES] if is_outside_program(name, manual)]
    spoken = [name for name in names if any(contains_word(said, each) for each in names_for(name))]
    # An optional program may only steer round a bug in the fallback, which then has no reason to name it.
    has_failed = step.exit_code or any(run.failed for run in attempt.runs if run.step is step)
    if not has_failed or (EXCEPTION.match(complaint) and not on_purpose):
        names = spoken
    replay = attempt.replay(promise_of(manual, None), steps[: step.number])

    @cache
    def differs(*given: str) -> bool:
        seen = attempt.prover.run(replay, attempt.bundle, prepare=partial(_stand_in, given)).steps
        same = seen[step.number - 1 : step.number] if attempt.literal else seen[-1:]
        return any(ending_of(each) != ending_of(step) for each in same)

    if not names or not differs(*names) or differs():
        return None
    return shrink(spoken if spoken and differs(*spoken) else names, lambda some: differs(*some))


def _stand_in(names: Iterable[str], installation: Installation) -> None:
    """They come last on the PATH, so that what the machine has is still found first."""
    empty = File(b"#!/bin/sh\n", executable=True)
    files.write_tree(installation.root, {f"{_FOLDER}/{name}": empty for name in names})
    installation.policy.env["PATH"] += f":{TRIAL}/{_FOLDER}"
