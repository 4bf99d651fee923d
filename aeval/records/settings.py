"""How a run is configured, after flags, variables and `aeval.yaml` have been weighed."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from aeval.hosts import Host
from aeval.records.result import Shard

RuntimeName = Literal["literal", "builtin", Host]
SandboxKind = Literal["auto", "bubblewrap", "landlock", "namespaces", "container", "none"]
THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


class Selection(Struct, frozen=True, kw_only=True):
    """Which skills and cases the user asked for."""

    paths: tuple[str, ...] = ()
    files: tuple[str, ...] | None = None
    """A commit's files, as a hook passes them. They stand for the change."""
    all: bool = False
    base: str | None = None
    cases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    skip_tags: tuple[str, ...] = ()
    shard: Shard | None = None


class Grants(Struct, frozen=True):
    """What whoever runs aeval allows. No file can add to this."""

    variables: dict[str, str] = {}
    """Names inside the sandbox, and their secret values."""
    hosts: tuple[str, ...] = ()
    """`host` or `host:port`."""
    gpu: bool = False
    docker: bool = False
    sources: tuple[str, ...] = ()
    """The names that the `variables` have in aeval's own environment."""


class Settings(Struct, frozen=True, kw_only=True):
    out: Path
    """Where `result.json` and `trials/` go."""
    cache: Path
    """Where dependencies and model replies are kept between runs."""
    runtime: RuntimeName = "literal"
    runtime_chosen: bool = False
    """The user named the runtime, so what it can't run is skipped at their request."""
    model: str | None = None
    grader: str | None = None
    rules_only: bool = False
    """`--grader none`."""
    thinking: str = "off"
    sandbox: SandboxKind | Literal["absent"] = "auto"
    """`absent`: none was to be had, and `check` goes on without running anything."""
    grants: Grants = Grants()
    jobs: int = 4
    trials: int | None = None
    fresh: bool = False
    budget: str | None = None
    compare: Literal["base", "none"] | None = None
    approve: Literal["allow", "ask", "deny"] = "allow"
    verbose: bool = False
    merge_request: bool = False
    """This is a merge request's pipeline."""
    prices: dict[str, Any] = {}
    """The `prices` section of `aeval.yaml`, which `models` validates."""
    autonomy: bool = False
    """`aeval.yaml` has an `autonomy` section, which doesn't turn it off."""
