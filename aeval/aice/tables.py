"""Scores as plain text."""

from aeval.aice import pools
from aeval.aice.pools import Standing
from aeval.aice.records import DOMAINS, Confidence, LoggedRating
from aeval.errors import UsageError
from aeval.text import one_line, printable


def table(rows: list[list[str]]) -> str:
    cells = [[printable(one_line(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _score(value: float | None) -> str:
    return "N/A" if value is None else f"{value:.1f}"


def members_of(key: str, standings: list[Standing]) -> list[Standing]:
    known = pools.by_pool(standings)
    if key not in known:
        listed = ", ".join(f"'{name}'" for name in known) or "none yet"
        raise UsageError(f"There is no pool {key!r}. The pools are: {listed}.")
    return known[key]


def pool_table(standings: list[Standing]) -> str:
    rows = [["Pool", "Score", "Evaluations", "Active", *DOMAINS, "Tier"]]
    for key, members in pools.by_pool(standings).items():
        pool = pools.pool_of(members)
        maturity = pool.maturity
        rows.append(
            [
                key,
                f"{pool.pool_score:.1f} ±{maturity.confidence_interval:.1f}",
                str(maturity.total_evaluations),
                f"{sum(member.active for member in pool.members)} of {len(members)}",
                *map(_score, pools.domain_scores(members).values()),
                f"{maturity.tier} ({maturity.tier_label}) {maturity.tier_emoji}",
            ]
        )
    return table(rows)


def member_table(members: list[Standing]) -> str:
    rows = [["Agent", "Score", "Evaluations", *DOMAINS, "State", "Role", "Evaluated by"]]
    for standing in members:
        member = standing.member
        domains = (standing.domains[domain] for domain in DOMAINS)
        rows.append(
            [
                member.agent_id,
                f"{standing.score:.1f} ±{pools.interval(standing.evaluations):.1f}",
                str(standing.evaluations),
                *(_score(score if count else None) for score, count in domains),
                "active" if member.active else "inactive",
                member.role,
                member.evaluated_by,
            ]
        )
    return table(rows)


def rating_line(agent: Confidence, entry: LoggedRating) -> str:
    return (
        f"{agent.agent_id}: {entry.domain} {entry.score_before:.1f} → {entry.score_after:.1f} "
        f"({entry.delta:+.1f}, streak {entry.streak_after}); overall {agent.global_score:.1f}. "
        f"Event {entry.id}."
    )
