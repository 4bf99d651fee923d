"""The level of one suggestion, and the reason for it."""

from contextlib import suppress
from fnmatch import fnmatchcase
from typing import get_args

from aeval.aice.records import Confidence
from aeval.autonomy import risk
from aeval.autonomy.confidence import confidence, factors
from aeval.autonomy.history import DecisionHistory
from aeval.autonomy.records import Decision
from aeval.config.autonomy import AutonomyConfig, Level
from aeval.patches import FilePatch, parse_patch, stays_inside
from aeval.records.result import SkillResult, Suggestion

_MOST_FIRST: tuple[Level, ...] = get_args(Level)


def decide(
    suggestion: Suggestion,
    skill: SkillResult,
    config: AutonomyConfig,
    history: DecisionHistory,
    grader: Confidence,
) -> Decision:
    patch: list[FilePatch] = []
    with suppress(ValueError):
        patch = parse_patch(suggestion.patch or "")
    paths = [file.path for file in patch]
    touched = risk.subjects(patch, skill)
    risks = risk.risks(patch, skill, touched)
    worst = max(risks, key=lambda factor: factor.value)
    weighed = factors(
        suggestion, skill, patch, history.similar(suggestion.defect), grader.domains["JUDGMENT"]
    )
    sure = confidence(weighed)

    level: Level = "escalate"
    reason = _mandatory(suggestion, skill, touched, history)
    if not reason and (pattern := _matching(config.always_escalate, [*paths, suggestion.path], skill)):
        reason = f"always_escalate lists {pattern}"
    if not reason:
        trusted = all(_matching(config.always_autonomous, [path], skill) for path in paths)
        level, reason = level_for(sure, worst.value, config, history.threshold(config), trusted=trusted)
        if worst.value >= risk.MEDIUM:
            reason += f" ({worst.name}: {worst.basis})"
        level, reason = _limited(level, reason, suggestion, config, grader)
    return Decision(
        level=level,
        confidence=sure,
        risk=worst.value,
        band=risk.band(worst.value),
        reason=reason,
        factors=weighed,
        risks=risks,
    )


def _mandatory(
    suggestion: Suggestion, skill: SkillResult, touched: list[str], history: DecisionHistory
) -> str:
    """Why a reviewer must decide whatever the configuration says, or ""."""
    if not suggestion.patch:
        return "there is no validated patch"
    if not suggestion.validated:
        return "the patch isn't validated"
    if not stays_inside(suggestion.patch, skill.path):
        return "the patch touches more than its skill"
    if sensitive := [subject for subject in touched if subject in risk.MANDATORY]:
        return f"the patch touches {' and '.join(sensitive)}"
    earlier = history.fixes.get(suggestion.fingerprint)
    if earlier and earlier.state in ("reverted", "failed"):
        return f"aeval's own fix for this {'failed' if earlier.state == 'failed' else 'was reverted'}"
    return ""


def level_for(
    sure: float, danger: float, config: AutonomyConfig, autonomous: float, *, trusted: bool = False
) -> tuple[Level, str]:
    """The first match wins. `autonomous` is that threshold as learning has left it."""
    thresholds, limits = config.thresholds, config.risk_limits
    at_risk = f"risk {danger:g} is {risk.band(danger)}"
    if danger >= risk.HIGH:
        return "escalate", at_risk
    if trusted:
        return "full", "always_autonomous lists it"
    bar = max(autonomous, thresholds.validated)
    if sure > bar and danger < limits.autonomous_max:
        return "full", f"confidence {sure:g} is above {bar:g}, and {at_risk}"
    if sure > thresholds.validated and danger <= limits.validated_max:
        return "validated", f"confidence {sure:g} is above {thresholds.validated:g}, and {at_risk}"
    if sure < thresholds.minimum:
        return "escalate", f"confidence {sure:g} is below {thresholds.minimum:g}"
    if sure > thresholds.validated:
        return "consult", f"risk {danger:g} is above {limits.validated_max:g}"
    return "consult", f"confidence {sure:g} isn't above {thresholds.validated:g}"


def _limited(
    level: Level, reason: str, suggestion: Suggestion, config: AutonomyConfig, grader: Confidence
) -> tuple[Level, str]:
    if grader.warmup.active and _MOST_FIRST.index(level) < _MOST_FIRST.index(config.default_level):
        level = config.default_level
        reason += f"; the grader is in warmup, so at most {level}"
    if level not in ("full", "validated"):
        return level, reason
    if suggestion.fresh_trials is False:
        return "escalate", "fresh trials failed with the fix"
    if not config.enabled:
        return "consult", f"{reason}; but autonomy is off"
    if level == "validated" and not suggestion.fresh_trials:
        return "consult", f"{reason}; but no fresh trials ran with the fix"
    return level, reason


def _matching(patterns: tuple[str, ...], paths: list[str], skill: SkillResult) -> str | None:
    """The first pattern that is one of the skill's tags, or matches a path or a folder above one."""
    tags = {tag.lower() for tag in skill.tags}
    for pattern in patterns:
        plain = pattern.lower().removeprefix("./").strip("/")
        globs = {plain, plain.replace("**/", "")}
        if "/" not in plain:
            globs.add(f"*/{plain}")
        if plain in tags or any(
            fnmatchcase(f"{path.lower()}/", f"{glob}/*") for path in paths for glob in globs
        ):
            return pattern
    return None
