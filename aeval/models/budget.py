"""`--budget`. A call starts only if the most that it could cost fits beside the calls under way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from aeval.config.models import parse_budget
from aeval.errors import Unavailable, UsageError
from aeval.models.prices import Cost, Prices
from aeval.models.retries import STOPPED
from aeval.records.messages import Tokens

BYTES_PER_TOKEN = 2
"""For weighing a request before it is sent. Prose has about four and code three, so this errs high."""
USUAL_OUTPUT = 20_000
"""Few replies have more tokens, so a call waits only until there is room for this many."""


class Budget:
    def __init__(self, text: str, prices: Prices) -> None:
        self._text = text
        self._prices = prices
        self._left, self._in_dollars = parse_budget(text)
        self._reserved: list[float] = []
        self._stopped = ""
        self._changed = threading.Condition()

    def rate(self, model: str) -> Cost:
        """What this model's tokens take from the budget."""
        price = self._prices.of(model) if self._in_dollars else lambda tokens: tokens.input + tokens.output
        if price is None:
            raise UsageError(
                f"--budget {self._text} is in dollars, but the price of {model} isn't known. "
                "Add it under `prices` in aeval.yaml, or give the budget in tokens, as in 500k."
            )
        return price

    @contextmanager
    def reserve(self, model: str, size: int, least: int, wanted: int, most: int) -> Iterator[int]:
        """Waits for room for a request of `size` bytes, and yields how many tokens its reply may have.

        That is `wanted`, unless the budget ends first, and up to `most` where there is plenty.
        """
        cost, tokens = self.rate(model), size // BYTES_PER_TOKEN

        def worst(output: int) -> float:
            return max(cost(Tokens(tokens, 0, written, output)) for written in (0, tokens))

        fixed = worst(0)
        each = (worst(most) - fixed) / most
        with self._changed:
            # The calls under way will cost less than they reserved, so only a lone call is cut short.
            while self._reserved and not self._stopped and fixed + each * wanted > self._free:
                self._changed.wait()
            if self._stopped:
                raise Unavailable(self._stopped)
            if fixed + each * least > self._left:
                raise self.spend_all()
            affordable = int((self._free - fixed) / each) if each else 2 * most
            max_output = max(min(affordable, wanted), min(affordable // 2, most), least)
            self._reserved.append(reserved := fixed + each * max_output)
        try:
            yield max_output
        finally:
            with self._changed:
                self._reserved.remove(reserved)
                self._changed.notify_all()

    @property
    def _free(self) -> float:
        return self._left - sum(self._reserved)

    def charge(self, model: str, tokens: Tokens) -> None:
        with self._changed:
            self._left -= self.rate(model)(tokens)
            if self._left < 0:
                self.spend_all()

    def spend_all(self) -> Unavailable:
        self._stop(
            f"The budget ({self._text}) is spent. Raise --budget and run again; finished work is kept."
        )
        return Unavailable(self._stopped)

    def close(self) -> None:
        self._stop(STOPPED)

    def _stop(self, reason: str) -> None:
        with self._changed:
            self._stopped = self._stopped or reason
            self._changed.notify_all()
