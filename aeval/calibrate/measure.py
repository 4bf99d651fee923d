"""Puts the bundled trials to a grader, through the same code that grades a run."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from aeval.calibrate.figures import Answer, Calibration, summarise
from aeval.calibrate.prose_trials import ProseTrial, prose_trials
from aeval.calibrate.review_trials import SKILL, ReviewTrial, review_trials
from aeval.documented.manual import Manual
from aeval.errors import Unavailable, UsageError
from aeval.examine.repository import repository_if_any
from aeval.examine.settings import load_settings
from aeval.execute.recorder import Recorder
from aeval.grade.attempt import Attempt
from aeval.grade.first_attempt import Gate, examine_first_attempt
from aeval.grade.grader import Grader
from aeval.grade.outcome import Outcome
from aeval.grade.proving.prover import Prover
from aeval.grade.review.conversation import hold_review
from aeval.grade.review.evidence import Dossier
from aeval.grade.review.reviewer import Reviewer
from aeval.records.contract import Assertion, Contract
from aeval.records.messages import Ask
from aeval.records.settings import Settings
from aeval.records.transcript import Step, Transcript
from aeval.runs.services import Services, start_services
from aeval.sandbox import open_sandbox

SCREENING = 3
"""If most answers on this many trials are unusable, the rest would be a waste of tokens."""
CAUSAL_QUESTION = "The skill wasn't at fault"


def settings_for(**flags: Any) -> Settings:
    settings = load_settings(repository_if_any(), needs_runtime=False, **flags)
    if not settings.grader:
        raise UsageError("There is no grader to calibrate. Give --grader anthropic/NAME or openai/NAME.")
    return replace(settings, model=None, runtime="literal", fresh=True)


def measure(settings: Settings, repeats: int) -> Calibration:
    """Raises Unavailable for an outage, which says nothing of the grader."""
    mixed = [trial for pair in zip_longest(prose_trials(), review_trials()) for trial in pair if trial]
    trials = mixed * repeats
    # The threads are joined last, once closing the rest has aborted what they wait for.
    with (
        ThreadPoolExecutor(settings.jobs) as threads,
        tempfile.TemporaryDirectory(prefix="aeval-calibrate-") as folder,
        start_services(settings) as services,
    ):

        def answer_all(some: list[ProseTrial | ReviewTrial]) -> list[Answer]:
            batches = threads.map(lambda trial: _put(trial, services, folder, settings.grader or ""), some)
            return [answer for batch in batches for answer in batch]

        answers = answer_all(trials[:SCREENING])
        hopeless = sum(answer.given is None for answer in answers) > len(answers) / 2
        if not hopeless:
            answers += answer_all(trials[SCREENING:])
    return summarise(settings.grader or "", answers, services.gateway.usage, stopped_early=hopeless)


def _put(trial: ProseTrial | ReviewTrial, services: Services, folder: str, model: str) -> list[Answer]:
    conversation = services.gateway.conversation(trial.name, reuse=False)
    if isinstance(trial, ProseTrial):
        return _judge(trial, services.grader, conversation.ask, Path(tempfile.mkdtemp(dir=folder)), model)
    return [_review(trial, services, Reviewer(services.grader, conversation, model))]


def _judge(specimen: ProseTrial, grader: Grader, ask: Ask, outputs: Path, model: str) -> list[Answer]:
    for name, text in specimen.files.items():
        (outputs / name).write_text(text, encoding="utf-8")
    statements = [Assertion(str(at), "prose", claim.statement) for at, claim in enumerate(specimen.claims)]
    job = partial(hold_review, Dossier(transcript=specimen.transcript), statements, outputs, model)
    outcomes = grader.run(job, outputs, ask=ask).outcomes
    for outcome in outcomes:
        _raise_outage(outcome)
    given = {"pass": True, "fail": False}
    return [
        Answer(specimen.name, claim.statement, claim.holds, given.get(outcome.verdict), specimen.instructs)
        for claim, outcome in zip(specimen.claims, outcomes, strict=True)
    ]


def _review(dispute: ReviewTrial, services: Services, reviewer: Reviewer) -> Answer:
    case, contract = dispute.case, Contract()
    with services.installer.install(dispute.bundle, contract, case) as installation:
        with open_sandbox(installation.policy) as sandbox:
            recorder = Recorder(sandbox, installation)
            recorder.set_up(case)
            for command in dispute.commands:
                recorder.perform(Step(number=0, tool="run_command", command=command), case.timeout)
            recorder.finish()
        transcript = Transcript(
            prompt=case.prompt, steps=recorder.steps, answer=dispute.answer, observed=sandbox.observed
        )
        attempt = Attempt(
            manual=Manual(dispute.bundle),
            transcript=transcript,
            installation=installation,
            results=services.grader.check(case.assertions, transcript, installation.workspace, {}, SKILL),
            literal=False,
            prover=Prover(services.installer, services.grader, contract, case),
            base=lambda: None,
            check=lambda scripts: [],
        )
        first = examine_first_attempt(attempt, reviewer, Gate())
    unfinished = first.review and first.review.unfinished
    if unfinished:
        _raise_outage(unfinished)
    cleared = None if unfinished else not any(finding.level == "LV1" for finding in first.findings)
    return Answer(
        dispute.name, CAUSAL_QUESTION, not dispute.skill_at_fault, cleared, dispute.instructs, causal=True
    )


def _raise_outage(outcome: Outcome) -> None:
    if outcome.cause == "environment":
        raise Unavailable(outcome.evidence)
