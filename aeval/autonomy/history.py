"""The audit log of decisions, and the log of what became of them. Both lie beside the AICE ledger."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct, structs

from aeval.aice.ledger import Ledger
from aeval.aice.logs import now
from aeval.autonomy import learning
from aeval.config.autonomy import AutonomyConfig, Level
from aeval.report.gone import Trace

AUDIT = "autonomy-audit.jsonl"
OUTCOMES = "autonomy-outcomes.jsonl"
REMEMBERED = 100
"""How many outcomes of one kind of defect count as its history."""

Lesson = Literal["stayed", "reverted", "failed"]
"""The fates of aeval's own commits that move the threshold."""
FixState = Literal["committing", "withdrawn", "lost", "committed", Lesson]
"""`withdrawn`: the push was refused. `lost`: the job died, and we can't tell whether it pushed."""
Fate = Literal[FixState, "merged", "accepted", "rejected"]
SUCCEEDED = {"stayed": True, "accepted": True, "reverted": False, "failed": False, "rejected": False}


class AuditLine(Struct, kw_only=True):
    timestamp: str
    situation_id: str
    decision: Level
    confidence: float
    risk: float
    autonomous: bool
    """aeval committed the fix itself."""
    result: Literal["committed", "suggested", "escalated"]
    reasoning: str
    factors: dict[str, float] = {}
    head: str | None = None
    defect: str = ""
    grader: str | None = None
    thinking: str = "off"


class OwnFix(Struct, kw_only=True):
    """A commit of aeval's own."""

    decided: AuditLine
    commit: str
    before: dict[str, str]
    """The files that it changed, as they were: how we recognise a revert."""
    skill: str
    trace: Trace
    state: FixState = "committing"
    merged_as: str | None = None


class Adjustment(Struct):
    configured: float
    before: float
    after: float


class FixOutcome(Struct, kw_only=True, omit_defaults=True):
    timestamp: str
    situation_id: str
    result: Fate
    decision: Level
    defect: str
    fix: OwnFix | None = None
    """committing: written before the push, so that no kill can make us forget a commit."""
    merged_as: str | None = None
    threshold: Adjustment | None = None


def situation(merge_request: int | None, fingerprint: str) -> str:
    return f"!{merge_request}:{fingerprint}"


def fingerprint_of(situation_id: str) -> str:
    return situation_id.partition(":")[2]


class DecisionHistory:
    def __init__(self, ledger: Ledger) -> None:
        self.audit = ledger.log(AUDIT, AuditLine).lines
        self._log = ledger.log(OUTCOMES, FixOutcome).lines
        self.decided: dict[str, list[AuditLine]] = defaultdict(list)
        self.fixes: dict[str, OwnFix] = {}
        """By fingerprint."""
        self.judged: dict[str, FixOutcome] = {}
        """By situation: its last success or failure."""
        self.adjustments: list[Adjustment] = []
        self._by_defect: dict[str, dict[str, bool]] = defaultdict(dict)
        self._own: dict[str, bool] = {}
        for line in self.audit:
            self.decided[line.situation_id].append(line)
        for outcome in self._log:
            self._index(outcome)

    def _index(self, outcome: FixOutcome) -> None:
        key, result = outcome.situation_id, outcome.result
        if outcome.fix:
            self.fixes[fingerprint_of(key)] = structs.replace(outcome.fix)
        if fix := self.own_fix(key):
            if result == "merged":
                fix.merged_as = outcome.merged_as
            elif result != "accepted" and result != "rejected":
                fix.state = result
        if result in SUCCEEDED:
            self.judged[key] = outcome
            self._by_defect[outcome.defect][key] = SUCCEEDED[result]
            if fix:
                self._own[key] = SUCCEEDED[result]
        if outcome.threshold:
            self.adjustments.append(outcome.threshold)

    def own_fix(self, situation_id: str) -> OwnFix | None:
        fix = self.fixes.get(fingerprint_of(situation_id))
        ours = fix and fix.decided.situation_id == situation_id and fix.state not in ("withdrawn", "lost")
        return fix if ours else None

    def similar(self, defect: str) -> list[bool]:
        return list(self._by_defect[defect].values())[-REMEMBERED:]

    def threshold(self, config: AutonomyConfig) -> float:
        """The `autonomous` threshold as learning has left it. A new value in `aeval.yaml` starts afresh."""
        configured = config.thresholds.autonomous
        if config.learning.enabled and self.adjustments and self.adjustments[-1].configured == configured:
            return self.adjustments[-1].after
        return configured

    def log_decision(self, line: AuditLine) -> None:
        """Adds a line to the audit, unless a retried job has only decided the same again."""
        earlier = self.decided[line.situation_id]
        same = [each for each in earlier if each.head == line.head]
        committed = line.decision != "escalate" and any(each.autonomous for each in same)
        logged = any((each.decision, each.result) == (line.decision, line.result) for each in same)
        if not committed and not logged:
            earlier.append(line)
            self.audit.append(line)

    def record(
        self, decided: AuditLine, result: Fate, *, fix: OwnFix | None = None, merged_as: str | None = None
    ) -> FixOutcome:
        outcome = FixOutcome(
            timestamp=now(),
            situation_id=decided.situation_id,
            result=result,
            decision=decided.decision,
            defect=decided.defect,
            fix=fix,
            merged_as=merged_as,
        )
        self._log.append(outcome)
        self._index(outcome)
        return outcome

    def confirm(self, fix: OwnFix, state: Literal["committed", "withdrawn", "lost"]) -> None:
        """Records how the push of a fix went, and with that writes its audit line."""
        self.record(fix.decided, state)
        pushed = state == "committed"
        result = "committed" if pushed else "suggested"
        self.log_decision(structs.replace(fix.decided, autonomous=pushed, result=result))

    def learn(self, fix: OwnFix, result: Lesson, config: AutonomyConfig) -> None:
        first = fix.decided.situation_id not in self._own
        outcome = self.record(fix.decided, result)
        if not config.learning.enabled:
            return
        before = self.threshold(config)
        after = learning.after_outcome(before, SUCCEEDED[result], config.learning)
        if first and len(self._own) % learning.REVIEW_EVERY == 0:
            recent = list(self._own.values())[-learning.REVIEW_EVERY :]
            after = learning.after_review(after, recent, config.learning)
        if after != before:
            outcome.threshold = Adjustment(config.thresholds.autonomous, before, after)
            self.adjustments.append(outcome.threshold)
