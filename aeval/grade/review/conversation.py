"""The grader subagent. It runs in the read-only worker, and what it wants run is a request to the prover."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from aeval.errors import Unavailable
from aeval.grade.outcome import Outcome, cause_of
from aeval.grade.review import prompts
from aeval.grade.review.evidence import Dossier, Evidence
from aeval.grade.review.forms import Cut, Prove, Submission, Try, Verdict
from aeval.grade.review.prompts import MOST_CALLS
from aeval.models.loop import Tool
from aeval.models.structured import MalformedReply, ask_for
from aeval.records.contract import Assertion
from aeval.records.messages import Ask, Reply, Request
from aeval.text import one_line, plural

_WARNED_AT = 4
_MOST_STEPS = 100


class Heard(Struct):
    outcomes: list[Outcome]
    """One for each prose assertion."""
    submission: Submission | Outcome
    """Or else why the review couldn't finish."""


def hold_review(
    dossier: Dossier,
    statements: Sequence[Assertion],
    outputs: Path,
    model: str,
    *,
    ask: Ask,
    shipped: Callable[[str], str | None] = lambda path: None,
    carry_out: Callable[[Try | Cut | Prove], tuple[str, str]] | None = None,
    objection: Callable[[Submission], str | None] = lambda submission: None,
) -> Heard:
    """For a sound trial this is one call. Without `carry_out` it only judges the assertions."""
    evidence = Evidence(dossier, outputs, shipped)
    judging = _Judging(statements, evidence)
    calls, reminded = 0, False

    def counted(request: Request) -> Reply:
        nonlocal calls
        if (calls := calls + 1) > MOST_CALLS:
            raise MalformedReply(f"{model} didn't finish its review in {MOST_CALLS} calls.")
        return ask(request)

    def experiment(request: Try | Cut | Prove) -> str:
        assert carry_out
        result, left = evidence.add(*carry_out(request)), MOST_CALLS - calls
        return f"{result}\n[{plural(left, 'call')} left, with submit.]" if left <= _WARNED_AT else result

    def check(submission: Submission) -> str | None:
        nonlocal reminded
        if evidence.unread_pages and not reminded:
            reminded = True
            return f"First read or search the rest of the transcript: pages {evidence.unread_pages}."
        problems = [judging.take(submission.verdicts), objection(submission)]
        if submission.fabricated and not evidence.has(submission.fabricated):
            problems.append("`fabricated` isn't a quotation from the record. Leave it empty if nothing was.")
        return " ".join(filter(None, problems)) or None

    tools = evidence.tools()
    if carry_out:
        tools += [
            Tool("try", prompts.TRY, Try, experiment),
            Tool("snippet", prompts.SNIPPET, Cut, experiment),
            Tool("prove", prompts.PROVE, Prove, experiment),
        ]
    system = prompts.REVIEWING if carry_out else prompts.JUDGING
    prompt = f"{evidence.overview()}\n\n<assertions>\n{judging.listed()}\n</assertions>\nBegin."
    try:
        submission = ask_for(
            counted, model, system, prompt, Submission, tools, check=check, steps=_MOST_STEPS
        )
    except (MalformedReply, Unavailable) as error:
        unfinished = Outcome("error", str(error), cause_of(error))
        return Heard([judging.outcomes.get(number, unfinished) for number in judging.numbered], unfinished)
    return Heard([judging.outcomes[number] for number in judging.numbered], submission)


class _Judging:
    """Collects the verdicts on prose assertions, over as many submissions as that takes."""

    def __init__(self, statements: Sequence[Assertion], evidence: Evidence) -> None:
        self.numbered, self._evidence = dict(enumerate(statements, 1)), evidence
        self.outcomes: dict[int, Outcome] = {}

    def listed(self) -> str:
        items = ({"id": number, "statement": each.statement} for number, each in self.numbered.items())
        return "\n".join(json.dumps(item, ensure_ascii=False) for item in items)

    def take(self, verdicts: list[dict[str, object]]) -> str:
        """Returns what is still wrong."""
        problems = {}
        for item in verdicts:
            try:
                verdict = msgspec.convert({"reason": ""} | item, Verdict, strict=False)
            except (msgspec.ValidationError, TypeError):
                continue
            if (assertion := self.numbered.get(verdict.id)) is None or verdict.id in self.outcomes:
                continue
            if self._evidence.has(verdict.quotation, also="" if verdict.holds else assertion.statement):
                said = f"“{one_line(verdict.quotation, 300)}” {one_line(verdict.reason, 400)}"
                self.outcomes[verdict.id] = Outcome.of(assertion, verdict.holds, said.strip())
            else:
                problems[verdict.id] = f"The quotation for {verdict.id} isn't in the record."
        missing = (number for number in self.numbered if number not in self.outcomes)
        return " ".join(problems.get(n, f"There is no valid verdict for {n}.") for n in missing)
