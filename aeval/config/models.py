"""How models, prices and budgets are written, in flags and in `aeval.yaml`."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from aeval.config.quoting import may_be_secret, quoted
from aeval.errors import UsageError
from aeval.records.messages import CALLER, Tokens

PROVIDERS = ("anthropic", "openai", "azure", "bedrock", "vertex")
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}
_DOLLARS = re.compile(r"\$(\d*\.\d+|\d+)|(\d*\.\d+|\d+) ?(?:usd|\$|dollars?)|(\d*\.\d+|\d\d?)")
_TOKENS = re.compile(r"(\d*\.\d+|\d+)([km]?) ?(?:tokens?)?")
Dollars = Annotated[float, Meta(ge=0)]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """In US dollars per million tokens. Cache reads and writes cost as much as input unless given."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    cache_write: Dollars | None = None

    def of(self, tokens: Tokens) -> float:
        cached = self.input if self.cached is None else self.cached
        written = self.input if self.cache_write is None else self.cache_write
        plain = tokens.input - tokens.cached - tokens.written
        total = plain * self.input + tokens.cached * cached + tokens.written * written
        return (total + tokens.output * self.output) / 1_000_000


def check_option(key: str, text: str) -> None:
    """Raises UsageError for a model, a grader or a budget that is wrongly written."""
    if key == "budget":
        parse_budget(text)
    elif key in ("model", "grader") and (key, text.lower()) != ("grader", "none") and text != CALLER:
        parse_model(text)


def parse_model(model: str) -> tuple[str, str]:
    """Its provider and its name there."""
    provider, _, name = model.partition("/")
    if provider not in PROVIDERS or not name:
        remedy = _how_to_write("" if may_be_secret(model) else name or model)
        raise UsageError(f"{quoted(model)} isn't a model. {remedy}")
    return provider, name


def _how_to_write(name: str) -> str:
    if name.startswith("claude"):
        return f"Write anthropic/{name}."
    if re.match(r"gpt-|o\d", name):
        return f"Write openai/{name}."
    if name.lower() == CALLER:
        return f"Write {CALLER}, with no provider."
    kinds = ", ".join(f"{provider}/NAME" for provider in PROVIDERS)
    return f"Write one of {kinds}; for any other server, openai/NAME with OPENAI_BASE_URL set."


def parse_budget(text: str) -> tuple[float, bool]:
    """Returns the amount, and whether it is in dollars."""
    plain = text.strip().lower().replace("_", "")
    if match := _DOLLARS.fullmatch(plain):
        return float("".join(match.groups(""))), True
    if match := _TOKENS.fullmatch(plain):
        return float(match[1]) * _SCALES[match[2]], False
    raise UsageError(
        f"--budget {quoted(text)} isn't an amount. Give dollars (2.50, 5usd) or tokens (500k, 2M)."
    )


def read_prices(configured: dict[str, Any]) -> dict[str, Price]:
    return {model: _read_price(model, entry) for model, entry in configured.items()}


def _read_price(model: str, entry: Any) -> Price:
    try:
        return msgspec.convert(entry, Price)
    except msgspec.ValidationError as error:
        raise UsageError(
            f"aeval.yaml: the price of {model} is invalid ({error}). Give dollars per million tokens, "
            "as in {input: 3, output: 15, cached: 0.3, cache_write: 3.75}."
        ) from None
