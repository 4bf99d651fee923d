"""The smallest part of a list that is still enough."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

MAX_NEEDED = 8
"""Past this many needed items, as when a script was rewritten, the rest are kept without trying each."""


def shrink(items: Sequence[T], enough: Callable[[list[T]], bool]) -> list[T] | None:
    """The fewest items for which `enough` holds, or None if all of them don't. No items at all mustn't do.

    Bisects for the shortest prefix that is enough. Its last item is needed, and the rest of the answer lies
    before it. So k needed items among n cost about k·log n tries, and earlier items are preferred.
    """
    needed: list[T] = []
    rest = list(items)
    while rest:
        low, high = 0, len(rest)  # rest[:low] isn't enough; rest[:high] is taken to be
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if enough(rest[:middle] + needed) else (middle, high)
        if not needed and high == len(rest) and not enough(rest):
            return None
        needed, rest = [rest[high - 1], *needed], rest[: high - 1]
        if enough(needed):
            break
        if len(needed) == MAX_NEEDED:
            return rest + needed
    return needed or None
