"""Agents that share a model and a thinking level, scored together."""

import math
from collections.abc import Iterable

from msgspec import Struct

from aeval.aice.records import (
    DOMAINS,
    START,
    Confidence,
    Domain,
    Index,
    Maturity,
    Member,
    ModelSetting,
    PoolScores,
)
from aeval.aice.scoring import tenths

BASE_UNCERTAINTY = 25
TIERS = (
    (100, "GREEN", "Nuevo", "🥒"),
    (500, "JUNIOR", "Junior", "🟡"),
    (2000, "ESTABLISHED", "Establecido", "🟠"),
    (math.inf, "MATURE", "Maduro", "🔵"),
)


class Standing(Struct, array_like=True):
    """What a pool needs to know of one agent."""

    member: Member
    pool_key: str
    runtime: ModelSetting
    score: float
    evaluations: int
    domains: dict[Domain, tuple[float, int]]
    """Score and evaluations."""
    updated: str

    @classmethod
    def of(cls, agent_id: str, agent: Confidence) -> "Standing":
        path = f"skills/aice/agents/{agent_id}/confidence.json"
        return cls(
            Member(agent_id, agent.role, agent.evaluated_by, path, agent.active),
            agent.pool_key,
            agent.runtime,
            agent.global_score,
            agent.evaluations,
            {domain: (state.score, state.evaluations) for domain, state in agent.domains.items()},
            agent.updated_at,
        )


def interval(evaluations: int) -> float:
    return tenths(BASE_UNCERTAINTY / math.sqrt(evaluations or 1))


def maturity(evaluations: int) -> Maturity:
    tier, label, emoji = next(names for most, *names in TIERS if evaluations <= most)
    return Maturity(evaluations, tier, label, emoji, interval(evaluations), BASE_UNCERTAINTY)


def weighted_mean(scores: list[tuple[float, int]]) -> float | None:
    total = sum(count for _, count in scores)
    return tenths(sum(score * count for score, count in scores) / total) if total else None


def domain_scores(members: list[Standing]) -> dict[Domain, float | None]:
    """None where no active member has been evaluated."""
    active = [standing.domains for standing in members if standing.member.active]
    return {domain: weighted_mean([scores[domain] for scores in active]) for domain in DOMAINS}


def pool_of(members: list[Standing]) -> PoolScores:
    score = weighted_mean([(each.score, each.evaluations) for each in members if each.member.active])
    return PoolScores(
        runtime=members[0].runtime,
        members=[standing.member for standing in members],
        pool_score=START if score is None else score,
        domain_scores={d: START if mean is None else mean for d, mean in domain_scores(members).items()},
        maturity=maturity(sum(standing.evaluations for standing in members)),
        last_updated=max(standing.updated for standing in members),
    )


def by_pool(standings: Iterable[Standing]) -> dict[str, list[Standing]]:
    pools: dict[str, list[Standing]] = {}
    for standing in sorted(standings, key=lambda each: (each.pool_key, each.member.agent_id)):
        pools.setdefault(standing.pool_key, []).append(standing)
    return pools


def index_of(standings: Iterable[Standing]) -> Index:
    pools = {key: pool_of(members) for key, members in by_pool(standings).items()}
    chain: dict[str, list[str]] = {}
    for pool in pools.values():
        for member in pool.members:
            chain.setdefault(member.evaluated_by, []).append(member.agent_id)
    updated = max((pool.last_updated for pool in pools.values()), default=None)
    return Index(last_updated=updated, evaluation_chain=chain, pools=pools)
