"""A trial that has ended, with all that it takes to try things about it."""

import re
from collections.abc import Callable, Collection
from functools import cached_property

from msgspec import Struct

from aeval.documented.manual import Manual
from aeval.grade.findings import Finding
from aeval.grade.observed.scripts import ScriptRun, script_runs
from aeval.grade.proving.proof import Experiment, Observation, version_of
from aeval.grade.proving.prover import Prover, observe
from aeval.grade.proving.replays import as_commands
from aeval.install.installer import Installation
from aeval.records.reproduction import Quotation, Reproduction
from aeval.records.result import AssertionResult, ReplayNote
from aeval.records.skill import Bundle
from aeval.records.transcript import Step, Transcript

REPLAYABLE_KINDS = ("file_exists", "file_contains", "json", "command_succeeds", "pytest", "output_contains")
"""Assertions that can be checked again with no model."""
LEAST_SECONDS = 20


class Attempt(Struct, kw_only=True, dict=True):
    manual: Manual
    transcript: Transcript
    installation: Installation
    """As the agent left it."""
    results: list[AssertionResult] = []
    """Whether each assertion held in the end."""
    literal: bool
    prover: Prover
    base: Callable[[], Bundle | None]
    """The skill before the change."""
    check: Callable[[Collection[str]], list[Finding]]
    """What `aeval check` proves of these scripts, with no regard to the prose."""
    recorded: str = ""
    """For work that was done elsewhere, and is never replayed: what the grader is told of that."""
    experiments: list[ReplayNote] = []

    @property
    def bundle(self) -> Bundle:
        return self.manual.bundle

    @cached_property
    def runs(self) -> list[ScriptRun]:
        return script_runs(self.transcript.steps, self.manual.package)

    @cached_property
    def repeatable(self) -> bool:
        """A case that used a granted host or device may have side effects, or cost hours."""
        contacts = (contact for step in self.transcript.steps for contact in step.contacts)
        outside = any(contact.outcome != "denied" and not contact.index for contact in contacts)
        asked = self.prover.case.replay
        return asked if asked is not None else not (outside or self.transcript.used_device)

    @cached_property
    def changed_base(self) -> Bundle | None:
        """The base, if the change did anything to what is installed."""
        base = self.base()
        return base if base and version_of(base) != version_of(self.bundle) else None

    @property
    def has_prose(self) -> bool:
        return any(each.prose for each in self.results)

    @property
    def succeeded(self) -> bool:
        """No assertion is known to have failed. The rules come before prose is judged."""
        return all(each.verdict in {"pass", "skipped"} for each in self.results)

    @cached_property
    def words_that_worked(self) -> frozenset[str]:
        """Those of the agent's commands that succeeded, if its assertions held too."""
        steps = self.transcript.steps if self.succeeded and not self.literal else []
        texts = [f"{step.command} {step.content}" for step in steps if not step.exit_code]
        failed = {word for run in self.runs if run.failed for word in run.arguments}
        worked = {word for run in self.runs if run.worked for word in (run.script, *run.arguments)}
        return frozenset({*re.findall(r"[\w./-]+", " ".join(texts))} - failed | (worked if steps else set()))

    def replayable(self, verdict: str) -> list[str]:
        """Ids of the assertions that ended with this verdict, and that a replay can check."""
        ids = {each.id for each in self.results if each.verdict == verdict}
        # Under an agent, what the commands print can show that a text was there to be had, and no more.
        return [
            each.id
            for each in self.prover.case.assertions
            if each.id in ids and (each.kind in REPLAYABLE_KINDS or (self.literal and each.kind == "ran"))
            if self.literal or not (each.kind == "output_contains" and each.negate)
        ]

    def replay(self, promise: Quotation, steps: list[Step] | None = None) -> Reproduction:
        """The trial's own steps, or some of them, as a reproduction that so far tests nothing."""
        case, steps = self.prover.case, self.transcript.steps if steps is None else steps
        slowest = max((step.seconds for step in steps if not step.timed_out), default=0)
        return Reproduction(
            promise=promise,
            case=case.id,
            origin="follow" if self.literal else "agent",
            steps=[] if self.literal else as_commands(steps),
            fails_if="assertion",
            # What hung once will hang again, and there is no need to wait so long for it twice.
            # It rises in wide steps, so that a busy machine doesn't change what is stored.
            seconds=min(case.timeout, LEAST_SECONDS * (1 + int(slowest // 3))),
        )

    def experiment(self, reproduction: Reproduction) -> Experiment:
        """One whose runs are listed in the trial's result."""

        def run(bundle: Bundle) -> Observation:
            seen = self.prover.run(reproduction, bundle)
            which = (
                "as shipped"
                if bundle is self.bundle
                else "on the base"
                if bundle is self.base()
                else "patched"
            )
            whose = {"agent": "The agent's steps", "grader": "The grader's reproduction"}
            description = f"{whose.get(reproduction.origin, 'The documented commands')}, {which}"
            notes.append(ReplayNote(description=description, holds=seen.passed))
            return seen

        notes = self.experiments
        experiment = Experiment(run)
        if reproduction.origin == "follow":  # the trial was the very same commands on a fresh install
            held = frozenset(each.id for each in self.results if each.verdict == "pass")
            experiment.know(
                self.bundle, observe(reproduction, self.transcript, held, self.manual, self.installation)
            )
        return experiment
