"""The `autonomy` section of `aeval.yaml`."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from aeval.errors import UsageError

Level = Literal["full", "validated", "consult", "escalate"]
Share = Annotated[float, Meta(ge=0, le=1)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Thresholds(_Section, frozen=True):
    autonomous: Share = 0.8
    validated: Share = 0.7
    minimum: Share = 0.5


class RiskLimits(_Section, frozen=True):
    autonomous_max: Share = 0.3
    validated_max: Share = 0.5


class Learning(_Section, frozen=True):
    enabled: bool = True
    adjustment_rate: Share = 0.01
    min_threshold: Share = 0.5
    max_threshold: Share = 0.95

    def __post_init__(self) -> None:
        if self.min_threshold > self.max_threshold:
            raise ValueError("min_threshold is above max_threshold")


class AutonomyConfig(_Section, frozen=True):
    enabled: bool = True
    default_level: Level = "validated"
    """The highest level granted until the grader has left warmup."""
    thresholds: Thresholds = Thresholds()
    risk_limits: RiskLimits = RiskLimits()
    learning: Learning = Learning()
    always_escalate: tuple[str, ...] = ()
    always_autonomous: tuple[str, ...] = ()


def read_autonomy(section: dict[str, Any]) -> AutonomyConfig:
    try:
        return msgspec.convert(
            {key: value for key, value in section.items() if value is not None}, AutonomyConfig
        )
    except msgspec.ValidationError as error:
        problem = re.sub(r"`\$", "`autonomy", str(error))
        raise UsageError(f"aeval.yaml: the `autonomy` section is wrong ({problem}). Mend it.") from None
