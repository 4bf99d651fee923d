"""Runs grading in worker processes that the operating system keeps read-only."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from aeval.documented.manual import contains_word
from aeval.errors import HarnessError
from aeval.grade import assertions as by_code
from aeval.grade.observed.complaints import missing_path, missing_program
from aeval.grade.observed.lacks import failed_to_start, not_installed
from aeval.grade.outcome import Outcome
from aeval.records.contract import Assertion
from aeval.records.result import AssertionResult
from aeval.records.settings import Settings
from aeval.records.skill import Skill
from aeval.records.transcript import Transcript
from aeval.sandbox import Completed
from aeval.sandbox.readonly import confine_to_reading, narrow_reading
from aeval.text import one_line
from aeval.workers import Workers

T = TypeVar("T")

JOB_SECONDS = 300
"""Of the worker's own time, so not counting the model's or the prover's."""
_NO_VERDICT = range(2, 6)
"""pytest's statuses for a file that can't be collected, a misuse, and a run with no test."""


class Grader:
    def __init__(self, settings: Settings, workers: Workers) -> None:
        self._settings = settings
        workers.preload(__name__, "aeval.sandbox.filters")
        if settings.grader:
            workers.preload("aeval.grade.review.conversation")
        self._pool = workers.pool("grader", prepare=_confine)

    def check(
        self,
        assertions: Sequence[Assertion],
        transcript: Transcript,
        outputs: Path,
        commands: Mapping[str, Completed],
        skill: Skill,
    ) -> list[AssertionResult]:
        """One result for each, in order. `commands` are the results of those that run code.

        Prose is `skipped` here, and left to the review.
        """
        outcomes = [self._without_reading(assertion, commands) for assertion in assertions]
        open_ = [assertion for assertion, outcome in zip(assertions, outcomes, strict=True) if not outcome]
        found = iter(self._find(open_, transcript, outputs, skill) if open_ else ())
        return [
            (outcome or next(found)).result(assertion)
            for assertion, outcome in zip(assertions, outcomes, strict=True)
        ]

    def run(self, job: Callable[..., T], outputs: Path, **callbacks: Callable[..., Any]) -> T:
        """Runs a picklable job where it can read `outputs`, use the callbacks and do nothing else."""
        result: T = self._pool.call(_narrowed, (job, outputs), callbacks=callbacks, timeout=JOB_SECONDS)
        return result

    def _without_reading(self, assertion: Assertion, commands: Mapping[str, Completed]) -> Outcome | None:
        if assertion.kind in {"command_succeeds", "pytest"}:
            return _command_outcome(assertion, commands[assertion.id])
        if assertion.kind == "unsupported":
            return Outcome("skipped", "aeval can't evaluate this kind of check.")
        if assertion.kind != "prose":
            return None
        if self._settings.rules_only:
            return Outcome("skipped", "Prose isn't judged under --grader none.")
        return Outcome(
            "skipped", "Prose needs a model. Give --model, or --grader none to go by the rules alone."
        )

    def _find(
        self, assertions: list[Assertion], transcript: Transcript, outputs: Path, skill: Skill
    ) -> list[Outcome]:
        def attempt(some: list[Assertion]) -> list[Outcome]:
            return self.run(partial(_find, some, transcript, outputs, skill), outputs)

        def alone(assertion: Assertion) -> Outcome:
            try:
                return attempt([assertion])[0]
            except HarnessError as error:
                if assertion.pattern is None and not assertion.schema:
                    raise
                return Outcome("error", f"{by_code.RUNAWAY} ({error})", "contract")

        try:
            return attempt(assertions)
        except HarnessError:
            # A runaway pattern ends its worker. One at a time, it costs only its own assertion.
            return [alone(assertion) for assertion in assertions]


def _command_outcome(assertion: Assertion, done: Completed) -> Outcome:
    evidence = "it didn't end in time" if done.timed_out else f"exit {done.exit_code}"
    if said := one_line(done.output[-300:], 300):
        evidence += f": {said}"
    cut_short = done.timed_out or bool(done.limit)
    succeeded = done.exit_code == 0 and not cut_short
    if not succeeded and (blocked := next((c for c in done.contacts if c.outcome != "reached"), None)):
        return Outcome("error", f"{blocked.host}:{blocked.port} was {blocked.outcome}", "environment")
    # What some other program tried, it may have done without.
    seen = [
        name
        for name in failed_to_start(done.processes)
        if contains_word(f"{assertion.command} {done.output}", name)
    ]
    absent = seen or [
        name for name in [missing_program(done.output)] if "command not found" in done.output and name
    ]
    # `! tool` and `test -z "$(tool)"` succeed without it. Only a fallback or a test can do so with reason.
    has_done_without = succeeded and (assertion.kind == "pytest" or "||" in (assertion.command or ""))
    if absent and not has_done_without:
        return Outcome("error", not_installed(absent[0]), "environment")
    if assertion.kind == "pytest" and done.exit_code in _NO_VERDICT:
        message = f"pytest ran no test of {assertion.path} to its end ({evidence}). Mend that file."
        return Outcome("error", message, "contract")
    # With 2, grep says that it couldn't search, but ls that the file isn't there, which was its question.
    if assertion.negate and done.exit_code == 2 and missing_path(done.output) and done.output[:4] != "ls: ":
        return Outcome("error", f"The check couldn't read its file ({evidence}).", "contract")
    # Only a check that ran to its end and said no can satisfy a negation.
    return Outcome("fail", evidence) if cut_short else Outcome.of(assertion, succeeded, evidence)


def _confine() -> None:
    """Trials can be anywhere, so it is each job that narrows what can be read."""
    confine_to_reading(["/"])


def _narrowed(work: tuple[Callable[..., T], Path], **callbacks: Callable[..., Any]) -> T:
    """A thread's restrictions end with it, which lets the next job read its own outputs."""
    job, outputs = work

    def run() -> T:
        narrow_reading([outputs] if outputs.is_dir() else [])
        return job(**callbacks)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()


def _find(assertions: list[Assertion], transcript: Transcript, outputs: Path, skill: Skill) -> list[Outcome]:
    return [by_code.check(each, transcript, outputs, skill) for each in assertions]
