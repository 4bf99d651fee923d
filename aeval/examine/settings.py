"""Weighs flags, then AEVAL_* variables, then `aeval.yaml` into a run's settings."""

import os
import sys
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, get_args

from aeval.config.ci import in_ci, in_merge_request, read_variables
from aeval.config.file import Config
from aeval.config.grants import read_grants
from aeval.config.nodes import nearest
from aeval.errors import UsageError
from aeval.examine.configuration import read_config
from aeval.examine.repository import Repository
from aeval.records.settings import RuntimeName, SandboxKind, Settings
from aeval.store import DEFAULT_FOLDER

MOST_JOBS = 256
MOST_TRIALS = 1000
_MODEL_ACCESS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL")


class Precedence(IntEnum):
    DEFAULT = 0
    FILE = 1
    VARIABLE = 2
    FLAG = 3


class Option(NamedTuple):
    text: str | None = None
    source: Precedence = Precedence.DEFAULT
    where: str = ""

    def one_of(self, *choices: str) -> Any:
        if self.text and self.text.lower() not in choices:
            raise UsageError(f"{self.where} can't be {self.text!r}. {nearest(self.text.lower(), choices)}")
        return self.text and self.text.lower()

    def number(self, most: int) -> int | None:
        if self.text is None:
            return None
        if not (self.text.isdecimal() and len(self.text) < 9 and 1 <= int(self.text) <= most):
            raise UsageError(f"{self.where} must be a whole number from 1 to {most}, not {self.text!r}.")
        return int(self.text)


def load_settings(
    repository: Repository | None,
    *,
    base: str | None,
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
    if needs_runtime and _falls_back(asked=bool(runtime_option.text or model_option.text)):
        print("There is no model key here, so documented commands run as written.", file=sys.stderr)
        runtime_option, model_option, grader = Option("literal", Precedence.FLAG), Option(), "none"
    chosen_runtime = _choose_runtime(runtime_option, model_option, needs_runtime)
    # `literal` needs no model, which then only grades; not even that, if it was set further down the order.
    literal = needs_runtime and chosen_runtime == "literal"
    set_aside = literal and runtime_option.source > model_option.source
    grader = _option("grader", grader, config).text or (None if set_aside else model_option.text)
    rules_only = grader is not None and grader.lower() == "none"
    folder = (repository.root if repository else Path.cwd()) / DEFAULT_FOLDER
    return Settings(
        out=Path(_option("out", out, config).text or folder).absolute(),
        cache=Path(_option("cache", None, config).text or folder / "cache").absolute(),
        runtime=chosen_runtime,
        runtime_chosen=runtime_option.one_of(*get_args(RuntimeName)) == chosen_runtime,
        model=None if literal else model_option.text,
        grader=None if rules_only else grader,
        rules_only=rules_only,
        thinking=(_option("thinking", thinking, config).text or "off").lower(),
        sandbox=_choose_sandbox(_option("sandbox", sandbox, config)),
        grants=read_grants(allow),
        jobs=_option("jobs", jobs, config).number(MOST_JOBS) or min(16, max(4, os.cpu_count() or 1)),
        trials=_option("trials", trials, config).number(MOST_TRIALS),
        fresh=fresh or os.environ.get("AEVAL_FRESH", "").lower() in ("1", "true", "yes"),
        budget=_option("budget", budget, config).text,
        compare=_option("compare", compare, config).one_of("base", "none"),
        approve=_option("approve", approve, config).one_of("allow", "ask", "deny") or "allow",
        verbose=verbose,
        merge_request=in_merge_request(),
        prices=config.prices,
        autonomy=config.autonomy,
    )


def _option(name: str, flag: object, config: Config) -> Option:
    variable = f"AEVAL_{name.upper()}"
    if flag not in (None, ""):
        return Option(str(flag), Precedence.FLAG, f"--{name}")
    if value := os.environ.get(variable, "").strip():
        return Option(value, Precedence.VARIABLE, variable)
    if (node := config.options.get(name)) and (value := node.text().strip()):
        return Option(value, Precedence.FILE, f"{node.file}:{node.line}: `{name}`")
    return Option()


def _falls_back(asked: bool) -> bool:
    """With AEVAL_FALLBACK=literal and no key: if no model was asked for, or in a fork, which gets no keys."""
    wanted = _option("fallback", None, Config()).one_of("literal")
    return (
        bool(wanted) and not any(map(os.environ.get, _MODEL_ACCESS)) and (not asked or read_variables().fork)
    )


def _choose_runtime(runtime: Option, model: Option, needed: bool) -> RuntimeName:
    named: RuntimeName | None = runtime.one_of(*get_args(RuntimeName))
    if model.text and (named is None or (named == "literal" and model.source > runtime.source)):
        return "builtin"
    how = "Set --model or AEVAL_MODEL to anthropic/NAME or openai/NAME"
    if needed and named == "builtin" and not model.text:
        raise UsageError(f"The builtin runtime needs a model. {how}.")
    if needed and named is None and in_ci():
        raise UsageError(f"No model is configured. {how}, or ask for --runtime literal, which needs none.")
    return named or "literal"


def _choose_sandbox(sandbox: Option) -> SandboxKind:
    kind: SandboxKind = sandbox.one_of(*get_args(SandboxKind)) or "auto"
    if kind == "none" and sandbox.source == Precedence.FILE:
        raise UsageError(f"{sandbox.where} can't turn the sandbox off. Use --sandbox none or AEVAL_SANDBOX.")
    return kind
