"""Which assertions a change removed or altered, so that reviewers see a contract being weakened."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from aeval.examine.contracts.assertions import describe
from aeval.records.contract import Assertion, Case
from aeval.records.result import AssertionChange

ALIKE = 0.5
MOST_COMPARED = 30


def compare_assertions(before: Sequence[Case], after: Sequence[Case]) -> tuple[AssertionChange, ...]:
    changes = []
    for old, new in paired(before, after):
        was, now = _claims(old), _claims(new) if new else {}
        added = [text for text in now if text not in was]
        for text in was:
            if text not in now:
                successor = max(added[:MOST_COMPARED], key=lambda other: _likeness(text, other), default=None)
                if successor and _likeness(text, successor) < ALIKE:
                    successor = None
                if successor:
                    added.remove(successor)
                changes.append(AssertionChange(old.id, text, successor))
        if new and new.known_failure and not old.known_failure:
            changes.append(AssertionChange(old.id, "A failure blocks", f"Known failure: {new.known_failure}"))
        if new and new.needs_agent and not old.needs_agent:
            changes.append(AssertionChange(old.id, "It runs with no model", None))
    return tuple(changes)


def paired(before: Sequence[Case], after: Sequence[Case]) -> list[tuple[Case, Case | None]]:
    """Each old case with its new self, if any: by id and prompt, then by prompt, then by id.

    The id alone comes last, since one that is a position shifts when a case is added above.
    """
    left, pairs = dict(enumerate(after)), {}
    for fields in (("id", "prompt"), ("prompt",), ("id",)):
        index = {tuple(getattr(case, field) for field in fields): number for number, case in left.items()}
        for number, case in enumerate(before):
            key = tuple(getattr(case, field) for field in fields)
            if number not in pairs and key in index:
                pairs[number] = left.pop(index.pop(key))
    return [(case, pairs.get(number)) for number, case in enumerate(before)]


def _claims(case: Case) -> dict[str, None]:
    return dict.fromkeys(map(claim, case.assertions))


def claim(assertion: Assertion) -> str:
    """What an assertion checks, in words. Not its description, under which a rule can be weakened unseen."""
    if assertion.kind in ("prose", "unsupported"):
        return " ".join(assertion.statement.split())
    return describe(assertion)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one[:300], other[:300]).ratio()
