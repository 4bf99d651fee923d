"""`--budget`. A call starts only if the most that it could cost fits beside the calls under way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from aeval.config.models import Price, parse_budget
from aeval.errors import Unavailable, UsageError
from aeval.models.prices import Prices
from aeval.models.retries import STOPPED
from aeval.models.wire import MAX_OUTPUT
from aeval.records.messages import Tokens

BYTES_PER_TOKEN = 2
"""For weighing a request before it is sent. Prose has about four and code three, so this errs high."""
TOKENS_AS_PRICE = Price(input=1_000_000, output=1_000_000)


class Budget:
    def __init__(self, text: str, prices: Prices) -> None:
        self._text = text
        self._prices = prices
        self._left, self._in_dollars = parse_budget(text)
        self._reserved: list[float] = []
        self._stopped = ""
        self._changed = threading.Condition()

    def rate(self, model: str) -> Price:
        """What this model's tokens take from the budget."""
        price = self._prices.of(model) if self._in_dollars else TOKENS_AS_PRICE
        if price is None:
            raise UsageError(
                f"--budget {self._text} is in dollars, but the price of {model} isn't known. "
                "Add it under `prices` in aeval.yaml, or give the budget in tokens, as in 500k."
            )
        return price

    @contextmanager
    def reserve(self, model: str, size: int, least_output: int) -> Iterator[int]:
        """Waits for room for a request of `size` bytes, and yields how many tokens its reply may have."""
        rate, tokens = self.rate(model), size // BYTES_PER_TOKEN

        def worst(output: int) -> float:
            return max(rate.of(Tokens(tokens, 0, written, output)) for written in (0, tokens))

        with self._changed:
            # The calls under way will cost less than they reserved, so only a lone call is cut short.
            while (
                self._reserved and not self._stopped and worst(MAX_OUTPUT) + sum(self._reserved) > self._left
            ):
                self._changed.wait()
            if self._stopped:
                raise Unavailable(self._stopped)
            if worst(least_output) > self._left:
                raise self.spend_all()
            affordable = (self._left - worst(0)) / rate.output * 1_000_000 if rate.output else MAX_OUTPUT
            max_output = max(min(int(affordable), MAX_OUTPUT), least_output)
            self._reserved.append(worst(max_output))
        try:
            yield max_output
        finally:
            with self._changed:
                self._reserved.remove(worst(max_output))
                self._changed.notify_all()

    def charge(self, model: str, tokens: Tokens) -> None:
        with self._changed:
            self._left -= self.rate(model).of(tokens)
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
