"""What `aeval post` tells autonomy, and what it hears back."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from aeval.aice.views import PoolView, ScoreChange
from aeval.config.autonomy import Level

Band = Literal["LOW", "MEDIUM", "HIGH", "CRITICAL"]


class CiJob(Struct, frozen=True, kw_only=True):
    """The CI job that posts a result."""

    root: Path
    """The checkout. The ledger and fixes are pushed to its `origin`."""
    token: str = ""
    server: str = ""
    """The forge's URL: the only place that the token is sent."""
    pipeline: str = ""
    merge_request: int | None = None
    branch: str = ""
    """The merge request's source branch, or else the pipeline's."""
    current: bool = True
    """The result is for the newest head."""
    writable: bool = False
    """The merge request is open, and its branch is in this project."""


class Reaction(Struct, frozen=True, kw_only=True):
    """What people did with one of our threads."""

    merge_request: int
    fingerprint: str
    applied: bool = False
    thumbs_up: bool = False
    thumbs_down: bool = False
    dismissed: bool = False
    """A person resolved it with the defect still there."""
    merged_as: str | None = None
    """The commit with which the merge request reached its target."""
    grader: str | None = None
    thinking: str = "off"
    """Those of the run that posted it."""


class Factor(Struct, frozen=True):
    name: str
    value: float
    basis: str
    """The data that the value came from."""
    weight: float = 1.0


class Decision(Struct, kw_only=True):
    level: Level
    confidence: float
    risk: float
    band: Band
    reason: str
    factors: list[Factor]
    risks: list[Factor]
    commit: str | None = None
    """The commit in which aeval applied the fix."""
    note: str = ""
    """Why a fix that earned a commit didn't get one."""

    @property
    def earned(self) -> bool:
        return self.level in ("full", "validated")


class Settlement(Struct, kw_only=True):
    """What posting one result did to the ledger, for the notes and the report to show."""

    decisions: dict[str, Decision] = {}
    """By fingerprint."""
    changes: list[ScoreChange] = []
    pools: list[PoolView] = []
    warnings: list[str] = []
