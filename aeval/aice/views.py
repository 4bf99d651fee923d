"""Scores as the summary note and the HTML report show them."""

from pathlib import Path

from msgspec import Struct

from aeval.aice import pools, scoring
from aeval.aice.agent import RatedAgent
from aeval.aice.ledger import Ledger, local_folder, open_ledger
from aeval.aice.records import START, Domain

TREND_POINTS = 60


class ScoreChange(Struct, kw_only=True):
    """What one run did to one agent."""

    name: str
    """The skill's path, or "grader"."""
    pool: str
    before: float
    after: float
    interval: float


class Point(Struct):
    evaluations: int
    score: float
    interval: float


class PoolView(Struct, kw_only=True):
    key: str
    score: float
    interval: float
    evaluations: int
    tier: str
    trend: list[Point]


def score_change(agent: RatedAgent, name: str, run: str) -> ScoreChange | None:
    """What one run did to an agent's score. Read from the log, so a retried job shows the same change."""
    deltas: dict[Domain, float] = {}
    for entry in agent.ratings.lines:
        if entry.run == run:
            deltas[entry.domain] = scoring.tenths(deltas.get(entry.domain, 0) + entry.delta)
    if not deltas:
        return None
    state = agent.state
    before = sum((state.domains[d].score - deltas.get(d, 0)) * weight for d, weight in state.weights.items())
    return ScoreChange(
        name=name,
        pool=state.pool_key,
        before=scoring.tenths(before / sum(state.weights.values())),
        after=state.global_score,
        interval=pools.interval(state.evaluations),
    )


def pool_views(ledger: Ledger) -> list[PoolView]:
    """The best pool first."""
    views = []
    for key, members in pools.by_pool(ledger.standings()).items():
        pool = pools.pool_of(members)
        views.append(
            PoolView(
                key=key,
                score=pool.pool_score,
                interval=pool.maturity.confidence_interval,
                evaluations=pool.maturity.total_evaluations,
                tier=pool.maturity.tier,
                trend=_trend([ledger.agent(member.agent_id) for member in pool.members]),
            )
        )
    return sorted(views, key=lambda view: -view.score)


def local_pools(root: Path) -> list[PoolView]:
    with open_ledger(local_folder(root), create=False) as ledger:
        return pool_views(ledger)


def _trend(agents: list[RatedAgent]) -> list[Point]:
    """The pool's score after evenly spaced ratings, over the members that are active today."""
    steps = []  # When, and what that rating added to the pool's weighted sum and to its weight.
    total, weight, evaluations = 0.0, 0, 0
    for agent in agents:
        opening = agent.opening()
        assert opening
        state, entries = opening
        active, count = agent.state.active, state.evaluations
        score = scoring.global_score(state)
        total += active * score * count
        weight += active * count
        evaluations += count
        for entry in entries:
            before = score * count
            count += 1
            if state.domains[entry.domain].score != entry.score_after:
                state.domains[entry.domain].score = entry.score_after
                score = scoring.global_score(state)
            steps.append((entry.timestamp, active * (score * count - before), active))
    steps.sort(key=lambda step: step[0])
    shown = {1 + (len(steps) - 1) * point // (TREND_POINTS - 1) for point in range(TREND_POINTS)}
    points = []
    for number, (_, added, active) in enumerate(steps, 1):
        total += added
        weight += active
        if number in shown:
            score = scoring.tenths(total / weight) if weight else START
            points.append(Point(evaluations + number, score, pools.interval(evaluations + number)))
    return points
