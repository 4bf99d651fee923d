"""A grader writes both a test and its patch, so a second conversation must agree that a promise is broken."""

from msgspec import Struct
from msgspec.structs import replace

from aeval.documented.manual import Manual
from aeval.grade.review.dossier import skill_records
from aeval.grade.review.evidence import render, tagged
from aeval.grade.review.experiments import Tried
from aeval.grade.review.forms import Opinions
from aeval.grade.review.prompts import SECOND_OPINION
from aeval.models.structured import ask_for
from aeval.records.contract import Case
from aeval.records.messages import Ask
from aeval.records.reproduction import Quotation
from aeval.records.transcript import Transcript

_MOST_OF_A_PART = 20_000


class Claim(Struct):
    """Without the first conversation's reasons or patch, and without the agent's words."""

    promise: Quotation
    files: list[str]
    """The skill's files that bear on it."""
    shown: str


def tested(tried: Tried, case: Case) -> Claim:
    reproduction, typed = tried.reproduction, "\n".join(step.command for step in tried.seen.steps)
    inputs = {name: file.text for name, file in case.files.items() if _is_used(name, typed)}
    inputs |= {each.path: each.content for each in reproduction.inputs}
    parts = [tagged("input", _ends_of(text), name) for name, text in list(inputs.items())[:20]]
    parts += [tagged("setup", "\n".join(case.setup))] if case.setup else []
    parts += [
        f"Lines of a code block in {each.file} are among the commands, with these values: {each.values}"
        for each in reproduction.snippets
    ]
    files = [*(each.file for each in reproduction.snippets), *sorted(tried.seen.ran)]
    return Claim(reproduction.promise, files, "\n".join([*parts, tagged("commands", _ends_of(tried.told))]))


def untested(promise: Quotation, transcript: Transcript) -> Claim:
    steps = render(replace(transcript, steps=[replace(step, said="") for step in transcript.steps]), {})
    return Claim(promise, [], f"{tagged('task', transcript.prompt)}\n{tagged('steps', _ends_of(steps))}")


def agreed(claims: list[Claim], manual: Manual, ask: Ask, model: str) -> list[bool]:
    """For each claim, whether the promise is broken. One conversation hears them all."""
    if not claims:
        return []
    records = skill_records(manual, (name for claim in claims for name in (claim.promise.file, *claim.files)))
    parts = [tagged("skill", text, name) for name, text in records.items()]
    for number, claim in enumerate(claims, 1):
        promise = claim.promise
        parts += [
            f"\nClaim {number}",
            tagged("quotation", promise.text, f"{promise.file}:{promise.line}"),
            claim.shown,
        ]
    numbers = range(1, len(claims) + 1)

    def check(answer: Opinions) -> str | None:
        missing = set(numbers) - {opinion.claim for opinion in answer.opinions}
        return f"There is no opinion on claim {min(missing)}." if missing else None

    answer = ask_for(ask, model, SECOND_OPINION, "\n".join(parts), Opinions, check=check)
    return [all(each.broken for each in answer.opinions if each.claim == number) for number in numbers]


def _is_used(fixture: str, typed: str) -> bool:
    """By its name or a folder's, or perhaps as part of the whole workspace."""
    words = typed.split()
    return any(part in typed for part in fixture.split("/")) or any(
        word == "." or "*" in word for word in words
    )


def _ends_of(text: str) -> str:
    half = _MOST_OF_A_PART // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[…]\n{text[-half:]}"
