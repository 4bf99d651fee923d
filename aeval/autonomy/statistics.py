"""What `aeval autonomy` shows."""

from collections.abc import Sequence

from msgspec import Struct, structs

from aeval.aice.tables import table
from aeval.autonomy.history import SUCCEEDED, DecisionHistory
from aeval.config.autonomy import Level


class Statistics(Struct, kw_only=True):
    """A rate or an average is None while there is nothing to take it from."""

    total_decisions: int
    autonomous_decisions: int
    validated_decisions: int
    escalated_decisions: int
    success_rate_autonomous: float | None
    success_rate_validated: float | None
    average_confidence: float | None
    average_risk: float | None
    threshold_adjustments: int
    autonomous_threshold: float | None
    """None until learning has moved it from the configured value."""
    fixes_committed: int


def statistics(history: DecisionHistory) -> Statistics:
    levels = [line.decision for line in history.audit]

    def success_rate(level: Level) -> float | None:
        return _mean([SUCCEEDED[each.result] for each in history.judged.values() if each.decision == level])

    return Statistics(
        total_decisions=len(levels),
        autonomous_decisions=levels.count("full"),
        validated_decisions=levels.count("validated"),
        escalated_decisions=levels.count("escalate"),
        success_rate_autonomous=success_rate("full"),
        success_rate_validated=success_rate("validated"),
        average_confidence=_mean([line.confidence for line in history.audit]),
        average_risk=_mean([line.risk for line in history.audit]),
        threshold_adjustments=len(history.adjustments),
        autonomous_threshold=history.adjustments[-1].after if history.adjustments else None,
        fixes_committed=sum(line.autonomous for line in history.audit),
    )


def statistics_table(history: DecisionHistory) -> str:
    figures = structs.asdict(statistics(history))
    return table([[name, "N/A" if value is None else str(value)] for name, value in figures.items()])


def decision_table(history: DecisionHistory, last: int) -> str:
    rows = [["Time", "Situation", "Decision", "Result", "Outcome", "Reasoning"]]
    for line in history.audit[-last:]:
        outcome = history.judged.get(line.situation_id)
        fate = outcome.result if outcome else ""
        rows.append(
            [line.timestamp[:19], line.situation_id, line.decision, line.result, fate, line.reasoning]
        )
    return table(rows)


def _mean(values: Sequence[float]) -> float | None:
    return round(sum(values) / len(values), 3) if values else None
