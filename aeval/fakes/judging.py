"""What a transcript's calls to fakes mean for its verdict."""

from collections.abc import Callable, Iterable

from aeval.records.contract import Assertion
from aeval.records.transcript import FakeCall, Step
from aeval.text import one_line, plural


def called(assertion: Assertion, steps: Iterable[Step], has: Callable[[str], object]) -> tuple[bool, str]:
    """Whether a `called` assertion holds, before any negation, and what was seen.

    `has` looks for the assertion's text or pattern.
    """
    calls = [(step, call) for step in steps for call in step.calls if call.fake == assertion.fake]
    found = [(step, call) for step, call in calls if any(map(has, _spellings(call)))]
    if not found:
        others = "; ".join(dict.fromkeys(one_line(call.request, 80) for _, call in calls[:5]))
        seen = f"No call to {assertion.fake} matches. It got: {others}" if calls else ""
        return assertion.times == 0, seen or f"{assertion.fake} was never called."
    step, call = found[0]
    seen = f"{plural(len(found), 'call')}, the first in step {step.number}: {shown(call)}"
    return assertion.times in (None, len(found)), seen


def unanswered(steps: Iterable[Step]) -> str:
    """Why these steps can neither pass nor accuse the skill. Empty if an entry answered every call."""
    missed = [(step, call) for step in steps for call in step.calls if not call.matched]
    if not missed:
        return ""
    step, call = missed[0]
    more = len({call for _, call in missed}) - 1
    return (
        f"No fake answers `{shown(call)}` (step {step.number})"
        + (f", or {plural(more, 'other call')}. " if more else ". ")
        + (f"The nearest entry is {call.nearest}. " if call.nearest else "")
        + "If the call is right, add an entry for it under `fakes`."
    )


def _spellings(call: FakeCall) -> list[str]:
    """The texts in which a `called` pattern is sought. For a tool, JSON with no spaces is one."""
    tight = [call.request.replace('": ', '":').replace(', "', ',"')] if call.kind == "mcp" else []
    return [call.request, f"{call.fake} {call.request}", *tight]


def shown(call: FakeCall) -> str:
    return one_line(f"{call.fake} {call.request}")
