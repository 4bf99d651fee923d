"""What tokens cost. A model that isn't listed has no known cost; we never guess one."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from aeval.config.models import read_prices
from aeval.models.providers import provider_of
from aeval.models.wire import bare_name
from aeval.records.messages import Tokens

Cost = Callable[[Tokens], float]
"""In US dollars."""

_SOLD = re.compile(r"claude|gpt-\d|codex|\bo\d", re.IGNORECASE)


class Prices:
    def __init__(self, configured: dict[str, Any]) -> None:
        self._configured = read_prices(configured)

    def of(self, model: str) -> Cost | None:
        name = bare_name(model)
        undated = re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", name)
        for key in (model, name, undated):
            if key in self._configured:
                return self._configured[key].of
        provider = provider_of(model)
        return _list_price(name, provider.seller, provider.url)


@cache
def _list_price(name: str, seller: str, url: str) -> Cost | None:
    """That of whoever is at the address. Behind an unknown gateway, a GPT or Claude has its maker's."""
    sellers: list[tuple[str, dict[str, Any]]] = []
    if url.startswith("https://"):
        sellers.append((name, {"provider_api_url": url}))
    if not url or _SOLD.search(name):
        sellers += [(name, {"provider_id": seller}), (name.rpartition("/")[2], {})]
    for model, where in sellers:
        from genai_prices import Usage, calc_price  # slow, and a local model has no use for it

        def cost(tokens: Tokens, model: str = model, where: dict[str, Any] = where) -> float:
            usage = Usage(
                input_tokens=max(tokens.input, tokens.cached + tokens.written),
                cache_read_tokens=tokens.cached,
                cache_write_tokens=tokens.written,
                output_tokens=tokens.output,
            )
            return float(calc_price(usage, model, **where).total_price)

        with suppress(LookupError):
            cost(Tokens())
            return cost
    return None
