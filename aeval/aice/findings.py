"""Which findings are open and which were fixed, so that one counts once and its return counts more."""

from collections.abc import Callable, Container, Mapping
from typing import Literal

from msgspec import Struct, structs

from aeval.aice.ledger import Ledger
from aeval.aice.logs import now
from aeval.records.result import Result, SkillResult
from aeval.report.gone import Trace, is_gone

FINDINGS = "findings-log.jsonl"


class Sighting(Struct, kw_only=True):
    """A finding appeared or went, in one scope: a merge request or a branch."""

    timestamp: str = ""
    agent: str
    skill: str
    scope: str
    key: str
    """Its level and fingerprint: advice that turns into a failure is a new event."""
    state: Literal["open", "fixed"] = "open"
    commit: str | None
    """None for uncommitted changes, and for a fix that no run has confirmed."""
    trace: Trace


class FindingsLog:
    def __init__(self, ledger: Ledger) -> None:
        self._log = ledger.log(FINDINGS, Sighting)
        self._latest: dict[tuple[str, str], dict[str, Sighting]] = {}
        self._fixes: dict[tuple[str, str], list[Sighting]] = {}
        for sighting in self._log.lines:
            self._index(sighting)

    def _index(self, sighting: Sighting) -> None:
        self._latest.setdefault((sighting.scope, sighting.agent), {})[sighting.key] = sighting
        if sighting.state == "fixed":
            self._fixes.setdefault((sighting.agent, sighting.key), []).append(sighting)

    def add(self, sighting: Sighting) -> None:
        sighting.timestamp = now()
        self._log.lines.append(sighting)
        self._index(sighting)

    def is_new(self, seen: Sighting, current: bool) -> bool:
        """Whether it counts as a new finding. One that comes and goes on a single commit is only flaky."""
        last = self._latest.get((seen.scope, seen.agent), {}).get(seen.key)
        return last is None or (current and last.state == "fixed" and not _same_commit(last, seen.commit))

    def times_fixed(self, seen: Sighting) -> int:
        return sum(fix.scope == seen.scope for fix in self._fixes.get((seen.agent, seen.key), []))

    def is_back(self, seen: Sighting, contains: Callable[[str], bool]) -> bool:
        """Whether it returned after a fix that this branch has. A branch older than the fix never lost it."""
        fixes = self._fixes.get((seen.agent, seen.key), [])
        return any(fix.scope == seen.scope or (fix.commit and contains(fix.commit)) for fix in fixes)

    def close_gone(
        self, agent: str, scope: str, commit: str | None, result: Result, skill: SkillResult, seen: set[str]
    ) -> None:
        for last in list(self._latest.get((scope, agent), {}).values()):
            missing = last.state == "open" and last.key not in seen and not _same_commit(last, commit)
            if missing and is_gone(last.trace, result, [skill]):
                self.add(structs.replace(last, state="fixed", commit=commit))

    def close_untouched(self, scope: str, commit: str | None, touched: set[str]) -> None:
        """Marks as fixed the findings in skills that the merge request no longer changes."""
        for last in self._latest_in({scope}):
            if last.state == "open" and last.skill not in touched and not _same_commit(last, commit):
                self.add(structs.replace(last, state="fixed", commit=None))

    def carry_over(self, merged: Mapping[str, str]) -> None:
        """Notes each merged scope's fixes under its merge commit, since a squash loses their own."""
        for last in self._latest_in(merged):
            carried = structs.replace(last, scope=f"{last.scope} merged", commit=merged[last.scope])
            if last.state == "fixed" and last.commit and not self.times_fixed(carried):
                self.add(carried)

    def _latest_in(self, scopes: Container[str]) -> list[Sighting]:
        groups = (latest for (scope, _), latest in self._latest.items() if scope in scopes)
        return [last for latest in groups for last in latest.values()]


def _same_commit(sighting: Sighting, commit: str | None) -> bool:
    return commit is not None and sighting.commit == commit
