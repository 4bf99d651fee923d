"""Which assertions a change removed or altered, so that reviewers see a contract being weakened."""

import re
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from itertools import islice

from aeval.examine.contracts.assertions import describe
from aeval.records.contract import Assertion, Case
from aeval.records.result import AssertionChange

ALIKE = 0.5
MOST_COMPARED = 30
_POSITION = re.compile(r"(trigger-)?\d++(-.*\.(json|ya?ml))?")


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
    """Each old case with its new self, if any: by its prompt, then by its id, then by likeness.

    An id that is a number is only a position, which the next case takes when one is deleted.
    """
    left, pairs = dict(enumerate(after)), {}
    keys: tuple[Callable[[Case], Hashable], ...] = (
        lambda case: (_name(case), case.prompt, *_claims(case)),
        lambda case: (case.id, case.prompt),
        lambda case: case.prompt,
        _name,
    )
    for key in keys:
        index: dict[Hashable, list[int]] = {}
        for number, case in reversed(left.items()):
            index.setdefault(key(case), []).append(number)
        for number, case in enumerate(before):
            if number not in pairs and key(case) and (same := index.get(key(case))):
                pairs[number] = left.pop(same.pop())
    for number, case in enumerate(before):
        if number not in pairs and not _name(case):
            alike = (at for at in islice(left, MOST_COMPARED) if _is_reworded(case, left[at]))
            if (at := next(alike, None)) is not None:
                pairs[number] = left.pop(at)
    return [(case, pairs.get(number)) for number, case in enumerate(before)]


def _name(case: Case) -> str:
    return "" if _POSITION.fullmatch(case.id) else case.id


def _is_reworded(old: Case, new: Case) -> bool:
    """It asks for much the same, and still checks something that it did."""
    ours, theirs = (case.prompt.lower().split()[:100] for case in (old, new))
    is_checked_alike = not old.assertions or not _claims(old).keys().isdisjoint(_claims(new))
    return is_checked_alike and SequenceMatcher(None, ours, theirs).ratio() >= ALIKE


def _claims(case: Case) -> dict[str, None]:
    return dict.fromkeys(map(claim, case.assertions))


def claim(assertion: Assertion) -> str:
    """What an assertion checks, in words. Not its description, under which a rule can be weakened unseen."""
    if assertion.kind in ("prose", "unsupported"):
        return " ".join(assertion.statement.split())
    return describe(assertion)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one[:300], other[:300]).ratio()
