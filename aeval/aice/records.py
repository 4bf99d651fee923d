"""AICE's file formats. Fields are camelCase on disk."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Raw, Struct, field

Domain = Literal["TECH", "OPS", "JUDGMENT", "COMMS", "ORCH"]
Severity = Literal["leve", "medio", "grave", "critico"]
Score = Annotated[float, Meta(ge=-100, le=100)]
Count = Annotated[int, Meta(ge=0)]

DOMAINS: tuple[Domain, ...] = get_args(Domain)
START = 50.0
GRADER = "grader"
"""The role that is rated in one domain only."""


def per_domain(value: float = 0.0) -> dict[Domain, float]:
    return dict.fromkeys(DOMAINS, value)


class ModelSetting(Struct, frozen=True):
    model: str
    thinking: str = "off"

    @property
    def pool_key(self) -> str:
        return f"{self.model.split('/', 1)[-1].removeprefix('claude-')}|{self.thinking}"


class Rating(Struct, frozen=True, kw_only=True):
    """An evaluation, before the rules have priced it."""

    id: str
    """It counts once, however often it is offered."""
    domain: Domain
    severity: Severity | None = None
    """None: correct."""
    category: str | None = None
    """The class of an error, or the name of a good pattern."""
    note: str = ""
    implicit: bool = False
    run: str | None = None
    caused_by: str | None = None


class LoggedRating(Struct, rename="camel", kw_only=True, omit_defaults=True, gc=False):
    """A line of `confidence-log.jsonl`."""

    id: str
    timestamp: str
    domain: Domain
    result: Literal["correct", "error"]
    severity: Severity | None
    category: str | None
    delta: float
    score_before: Score
    score_after: Score
    streak_before: Count
    streak_after: Count
    implicit: bool
    note: str | None
    evaluator: str | None = None
    run: str | None = None
    caused_by: str | None = None


class Identity(Struct, rename="camel", kw_only=True, frozen=True):
    runtime: ModelSetting
    evaluated_by: str
    role: str = "agent"
    project: str | None = None


class LifeEvent(Struct, rename="camel", kw_only=True, omit_defaults=True):
    """A line of `lifecycle-log.jsonl`: what `confidence.json` holds that no rating explains."""

    timestamp: str
    event: Literal["registered", "adopted", "reassigned", "deactivated", "reactivated"]
    identity: Identity | None = None
    """registered."""
    evaluated_by: str | None = None
    """reassigned."""
    opening: Raw = Raw()
    """adopted: the `confidence.json` that another AICE tool had written..."""
    ratings: Count = 0
    """...and how many lines of the log it already included."""


class DomainState(Struct):
    score: Score = START
    streak: Count = 0
    evaluations: Count = 0
    corrections: Count = 0


class Caps(Struct, rename="camel", frozen=True):
    positive_per_domain: int
    negative_per_domain: int


class Warmup(Struct, rename="camel"):
    active: bool = True
    min_evaluations: int = 40
    min_per_domain: int = 6
    caps: Caps = Caps(15, -30)
    normal_caps: Caps = Caps(10, -20)


class OwnMaturity(Struct, rename="camel"):
    individual_evaluations: int = 0
    note: str = "The tier and the interval belong to the pool."


class Confidence(Struct, rename="camel", kw_only=True):
    """`confidence.json`."""

    version: int = 1
    schema_type: str = "subagent"
    agent_id: str
    pool_key: str
    runtime: ModelSetting
    role: str = "agent"
    project: str | None = None
    evaluated_by: str
    active: bool = True
    domains: dict[Domain, DomainState] = field(default_factory=lambda: {d: DomainState() for d in DOMAINS})
    weights: dict[Domain, Annotated[float, Meta(gt=0)]] = field(default_factory=lambda: per_domain(1.0))
    global_score: float = START
    warmup: Warmup = field(default_factory=Warmup)
    maturity: OwnMaturity = field(default_factory=OwnMaturity)
    daily_cap: int = -30
    daily_positive_cap: int = 15
    daily_penalties_by_domain: dict[Domain, float] = field(default_factory=per_domain)
    daily_bonuses_by_domain: dict[Domain, float] = field(default_factory=per_domain)
    daily_penalties_date: str | None = None
    daily_streak_rewards_by_domain: dict[Domain, float] = field(default_factory=per_domain)
    anti_patterns: list[object] = []
    pro_patterns: list[object] = []
    last_evaluation: str | None = None
    created_at: str = ""
    updated_at: str = ""

    def __post_init__(self) -> None:
        daily = self.daily_penalties_by_domain, self.daily_bonuses_by_domain
        tables = self.domains, self.weights, self.daily_streak_rewards_by_domain, *daily
        if any(len(table) != len(DOMAINS) for table in tables):
            raise ValueError("a domain is missing")

    @property
    def evaluations(self) -> int:
        return sum(state.evaluations for state in self.domains.values())


class Member(Struct, rename="camel"):
    agent_id: str
    role: str
    evaluated_by: str
    confidence_path: str
    active: bool


class Maturity(Struct, rename="camel"):
    total_evaluations: int
    tier: str
    tier_label: str
    tier_emoji: str
    confidence_interval: float
    base_uncertainty: int


class PoolScores(Struct, rename="camel", kw_only=True):
    runtime: ModelSetting
    members: list[Member]
    pool_score: float
    pool_score_method: str = "weighted_avg_by_evals"
    domain_scores: dict[Domain, float]
    maturity: Maturity
    last_updated: str


class Index(Struct, rename="camel", kw_only=True):
    """`pool-index.json`."""

    version: int = 1
    description: str = "Agents pooled by model and thinking level. Rebuilt from the logs under agents/."
    last_updated: str | None
    evaluation_chain: dict[str, list[str]]
    pools: dict[str, PoolScores]
