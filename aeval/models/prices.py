"""What tokens cost. A model that isn't listed has no known cost; we never guess one."""

import re
from typing import Any

from aeval.config.models import Price, read_prices
from aeval.models.wire import bare_name

LIST_PRICES = {
    "claude-fable-5-1": Price(10, 50, 0.25, 12.5),
    "claude-fable-5": Price(10, 50, 1, 12.5),
    "claude-opus-5-5": Price(4, 20, 0.2, 5),
    **{f"claude-opus-{version}": Price(5, 25, 0.5, 6.25) for version in ("5", "4-8", "4-7", "4-6", "4-5")},
    "claude-sonnet-5-5": Price(2, 10, 0.1, 2.5),
    "claude-sonnet-5": Price(2, 10, 0.2, 2.5),
    "claude-sonnet-4-6": Price(3, 15, 0.3, 3.75),
    "claude-sonnet-4-5": Price(3, 15, 0.3, 3.75),
    "claude-haiku-4-5": Price(1, 5, 0.1, 1.25),
    "gpt-5.5": Price(5, 30, 0.5),
    "gpt-5.4": Price(2.5, 15, 0.25),
    "gpt-5.4-mini": Price(0.75, 4.5, 0.075),
    "gpt-5.4-nano": Price(0.2, 1.25, 0.02),
}


class Prices:
    def __init__(self, configured: dict[str, Any]) -> None:
        self._table = LIST_PRICES | read_prices(configured)

    def of(self, model: str) -> Price | None:
        name = bare_name(model)
        undated = re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", name)
        return self._table.get(model) or self._table.get(name) or self._table.get(undated)
