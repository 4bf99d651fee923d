"""How the fate of aeval's own commits moves the `autonomous` threshold."""

from aeval.config.autonomy import Learning

SETBACK = 0.05
REVIEW_EVERY = 20


def after_outcome(threshold: float, success: bool, learning: Learning) -> float:
    if success:
        return _lowered(threshold, learning.adjustment_rate, learning.min_threshold)
    return _raised(threshold, SETBACK, learning.max_threshold)


def after_review(threshold: float, outcomes: list[bool], learning: Learning) -> float:
    rate = sum(outcomes) / len(outcomes)
    if rate > 0.9:
        return _lowered(threshold, 0.05, max(0.7, learning.min_threshold))
    if rate < 0.7:
        return _raised(threshold, 0.1, min(0.9, learning.max_threshold))
    return threshold


# A threshold that is already past a bound stays where it is: a step never moves it the other way.
def _lowered(threshold: float, step: float, floor: float) -> float:
    return round(min(threshold, max(threshold - step, floor)), 6)


def _raised(threshold: float, step: float, ceiling: float) -> float:
    return round(max(threshold, min(threshold + step, ceiling)), 6)
