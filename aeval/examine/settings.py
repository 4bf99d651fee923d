"""Weighs flags, then AEVAL_* variables, then `aeval.yaml` into a run's settings."""

import os
import sys
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from aeval.config.ci import in_ci, in_merge_request, read_variables
from aeval.config.file import Config
from aeval.config.grants import read_grants
from aeval.config.options import one_of, read_option
from aeval.errors import UsageError
from aeval.examine.configuration import read_config
from aeval.examine.repository import Repository
from aeval.records.settings import RuntimeName, Settings
from aeval.store import DEFAULT_FOLDER

_MODEL_ACCESS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL")


class Precedence(IntEnum):
    DEFAULT = 0
    FILE = 1
    VARIABLE = 2
    FLAG = 3


class Option(NamedTuple):
    value: Any = None
    source: Precedence = Precedence.DEFAULT


def load_settings(
    repository: Repository | None,
    *,
    base: str | None = None,
    runtime: str | None = None,
    model: str | None = None,
    grader: str | None = None,
    thinking: str | None = None,
    sandbox: str | None = None,
    allow: Iterable[str] = (),
    jobs: int | None = None,
    trials: int | None = None,
    fresh: bool = False,
    budget: str | None = None,
    compare: str | None = None,
    approve: str | None = None,
    verbose: bool = False,
    out: Path | str | None = None,
    needs_runtime: bool = True,
) -> Settings:
    config = read_config(repository, base) if repository else Config()
    runtime_option, model_option = _option("runtime", runtime, config), _option("model", model, config)
    if needs_runtime and _falls_back(asked=bool(runtime_option.value or model_option.value)):
        print("There is no model key here, so documented commands run as written.", file=sys.stderr)
        runtime_option, model_option, grader = Option("literal", Precedence.FLAG), Option(), "none"
    chosen_runtime = _choose_runtime(runtime_option, model_option, needs_runtime)
    # Under `literal` the model only grades. It isn't used at all if `literal` came with higher precedence.
    literal = needs_runtime and chosen_runtime == "literal"
    set_aside = literal and runtime_option.source > model_option.source
    grader = _option("grader", grader, config).value or (None if set_aside else model_option.value)
    rules_only = grader is not None and grader.lower() == "none"
    folder = (repository.root if repository else Path.cwd()) / DEFAULT_FOLDER
    return Settings(
        out=Path(_option("out", out, config).value or folder).absolute(),
        cache=Path(_option("cache", None, config).value or folder / "cache").absolute(),
        runtime=chosen_runtime,
        runtime_chosen=runtime_option.value == chosen_runtime,
        model=None if literal else model_option.value,
        grader=None if rules_only else grader,
        rules_only=rules_only,
        thinking=(_option("thinking", thinking, config).value or "off").lower(),
        sandbox=_option("sandbox", sandbox, config).value or "auto",
        grants=read_grants(allow),
        jobs=_option("jobs", jobs, config).value or min(16, max(4, os.cpu_count() or 1)),
        trials=_option("trials", trials, config).value,
        fresh=fresh or os.environ.get("AEVAL_FRESH", "").lower() in ("1", "true", "yes"),
        budget=_option("budget", budget, config).value,
        compare=_option("compare", compare, config).value,
        approve=_option("approve", approve, config).value or "allow",
        verbose=verbose,
        merge_request=in_merge_request(),
        prices=config.prices,
        autonomy=bool(config.autonomy and config.autonomy.enabled),
    )


def _option(name: str, flag: object, config: Config) -> Option:
    variable = f"AEVAL_{name.upper()}"
    if flag not in (None, ""):
        return Option(read_option(name, str(flag), f"--{name}"), Precedence.FLAG)
    if value := os.environ.get(variable, "").strip():
        return Option(read_option(name, value, variable), Precedence.VARIABLE)
    return Option(config.options[name], Precedence.FILE) if name in config.options else Option()


def _falls_back(asked: bool) -> bool:
    """With AEVAL_FALLBACK=literal and no key: if no model was asked for, or in a fork, which gets no keys."""
    if wanted := os.environ.get("AEVAL_FALLBACK", "").strip():
        one_of(["literal"], wanted, "AEVAL_FALLBACK")
    return (
        bool(wanted) and not any(map(os.environ.get, _MODEL_ACCESS)) and (not asked or read_variables().fork)
    )


def _choose_runtime(runtime: Option, model: Option, needed: bool) -> RuntimeName:
    named: RuntimeName | None = runtime.value
    if model.value and (named is None or (named == "literal" and model.source > runtime.source)):
        return "builtin"
    how = "Set --model or AEVAL_MODEL to anthropic/NAME or openai/NAME"
    if needed and named == "builtin" and not model.value:
        raise UsageError(f"The builtin runtime needs a model. {how}.")
    if needed and named is None and in_ci():
        raise UsageError(
            "No model is configured, and in CI aeval doesn't go on without one unasked. "
            f"{how}, or add --runtime literal to run the documented commands as written."
        )
    return named or "literal"
