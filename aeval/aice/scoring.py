"""The rules of one rating. `price` decides what it is worth, and `apply` adds logged ones to the scores."""

import math
from itertools import takewhile

from aeval.aice.records import GRADER, Caps, Confidence, LoggedRating, Rating, per_domain

PENALTIES = {"leve": -1, "medio": -3, "grave": -5, "critico": -10}
REPEAT_PENALTY = -10
STREAK_PAY = (0, 0, 0, 1, 1, 2, 2, 2, 2, 2)
PATTERN_PAY = 3
LIMIT = 100


def tenths(value: float) -> float:
    """One decimal, halves upwards. `round` would send 71.25 down and 71.75 up."""
    return math.floor(value * 10 + 0.5 + 1e-9) / 10


def in_warmup(agent: Confidence) -> bool:
    if agent.evaluations < agent.warmup.min_evaluations:
        return True
    least = min(state.evaluations for state in agent.domains.values())
    return agent.role != GRADER and least < agent.warmup.min_per_domain


def caps_in_force(agent: Confidence) -> Caps:
    return agent.warmup.caps if in_warmup(agent) else agent.warmup.normal_caps


def price(agent: Confidence, rating: Rating, timestamp: str, *, repeated: bool) -> LoggedRating:
    """`repeated`: this run has already had an error of the same class."""
    state = agent.domains[rating.domain]
    delta: float
    if rating.severity:
        streak = 0
        delta = REPEAT_PENALTY if repeated else PENALTIES[rating.severity]
        if rating.caused_by:
            delta /= 2
    else:
        streak = state.streak % len(STREAK_PAY) + 1
        just_corrected = state.streak == 0 and state.corrections > 0
        delta = PATTERN_PAY if rating.category and not just_corrected else STREAK_PAY[streak - 1]
    score = tenths(max(-LIMIT, min(LIMIT, state.score + _capped(agent, rating, delta, timestamp))))
    return LoggedRating(
        id=rating.id,
        timestamp=timestamp,
        domain=rating.domain,
        result="error" if rating.severity else "correct",
        severity=rating.severity,
        category=rating.category,
        delta=tenths(score - state.score),
        score_before=state.score,
        score_after=score,
        streak_before=state.streak,
        streak_after=streak,
        implicit=rating.implicit,
        note=rating.note,
        evaluator=agent.evaluated_by,
        run=rating.run,
        caused_by=rating.caused_by,
    )


def _capped(agent: Confidence, rating: Rating, delta: float, timestamp: str) -> float:
    net = 0.0
    if agent.daily_penalties_date == timestamp[:10]:
        penalties = abs(agent.daily_penalties_by_domain[rating.domain])
        net = agent.daily_bonuses_by_domain[rating.domain] - penalties
    caps = caps_in_force(agent)
    # When warmup ends the day's net may be past the new cap already. That must not flip the sign.
    if delta > 0:
        return min(delta, max(0, caps.positive_per_domain - net))
    return max(delta, min(0, caps.negative_per_domain - net))


def apply(agent: Confidence, entries: list[LoggedRating]) -> None:
    """Takes the logged figures as they are, so one damaged line doesn't reprice all that follow it."""
    for entry in entries:
        state, error = agent.domains[entry.domain], entry.result == "error"
        state.score = entry.score_after
        state.streak = entry.streak_after
        state.evaluations += 1
        state.corrections += error
        if entry.category:
            patterns = agent.anti_patterns if error else agent.pro_patterns
            if entry.category not in patterns:
                patterns.append(entry.category)
    if entries:
        agent.last_evaluation = entries[-1].timestamp
        _add_to_daily_totals(agent, entries)


def _add_to_daily_totals(agent: Confidence, entries: list[LoggedRating]) -> None:
    """Adds the entries of the latest day to its totals, which start afresh on a new day."""
    day = entries[-1].timestamp[:10]
    that_day = list(takewhile(lambda entry: entry.timestamp[:10] == day, reversed(entries)))
    if agent.daily_penalties_date != day or len(that_day) < len(entries):
        agent.daily_penalties_date = day
        agent.daily_penalties_by_domain = per_domain()
        agent.daily_bonuses_by_domain = per_domain()
        agent.daily_streak_rewards_by_domain = per_domain()
    for entry in reversed(that_day):
        if entry.result == "error":
            agent.daily_penalties_by_domain[entry.domain] += entry.delta
        else:
            agent.daily_bonuses_by_domain[entry.domain] += entry.delta
            if not entry.category:
                agent.daily_streak_rewards_by_domain[entry.domain] += entry.delta


def global_score(agent: Confidence) -> float:
    weighted = sum(agent.domains[domain].score * weight for domain, weight in agent.weights.items())
    return tenths(weighted / sum(agent.weights.values()))


def summarise(agent: Confidence) -> None:
    """Fills the fields that follow from the others."""
    caps = caps_in_force(agent)
    agent.global_score = global_score(agent)
    agent.warmup.active = in_warmup(agent)
    agent.maturity.individual_evaluations = agent.evaluations
    agent.daily_cap, agent.daily_positive_cap = caps.negative_per_domain, caps.positive_per_domain
    agent.updated_at = max(agent.updated_at, agent.last_evaluation or "")
