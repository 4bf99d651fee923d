"""What a skill is tested against, whichever file and dialect it was written in."""

from typing import Any, Literal

from msgspec import Struct

from aeval.records.fakes import Fake
from aeval.records.reproduction import Snippet
from aeval.records.result import AssertionChange, Tier
from aeval.records.skill import Skill, Tree

AssertionKind = Literal[
    "prose",
    "file_exists",
    "file_contains",
    "json",
    "output_contains",
    "command_succeeds",
    "pytest",
    "ran",
    "skill_used",
    "called",
    "unsupported",
]


class Assertion(Struct, frozen=True, omit_defaults=True):
    id: str
    kind: AssertionKind
    statement: str
    """What is claimed, in words. For `prose` this is what the grader judges."""
    negate: bool = False
    path: str | None = None
    """file_exists, file_contains, json: a path or glob in the workspace. pytest: in `Case.check_files`."""
    text: str | None = None
    """file_contains, output_contains (the final answer), ran (a command), called: a substring."""
    pattern: str | None = None
    """The same four: a regular expression, in place of `text`."""
    key: str | None = None
    """json: a dotted path into the document, as in `regions.0.area`, or a JSON Pointer."""
    schema: dict[str, Any] | None = None
    """json: a JSON Schema. An expected value is held as `{"const": value}`."""
    command: str | None = None
    """command_succeeds."""
    skills: tuple[str, ...] = ()
    """skill_used: any one of these names; empty means the skill under test."""
    fake: str | None = None
    """called: the fake's name."""
    times: int | None = None
    """called: exactly how often. None means at least once."""
    step: int | None = None
    """ran: this one of the case's `commands`, from 1, exits 0. `text` then only names it."""


class Requires(Struct, frozen=True):
    commands: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    node: tuple[str, ...] = ()
    gpu: bool = False
    docker: bool = False


NEEDS_AGENT = "needs-agent"
"""The tag of every case that can't run without a model."""


class Case(Struct, frozen=True):
    """One task. Placeholders are filled, and the contract's top-level keys are already merged in."""

    id: str
    prompt: str
    assertions: tuple[Assertion, ...] = ()
    files: Tree = {}
    """Fixtures, by their path in the workspace."""
    check_files: Tree = {}
    """What `pytest` assertions need, by path in the skill. The agent never sees these."""
    follow: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    """In place of `follow`: shell commands that run with no agent, under any runtime."""
    snippets: tuple[Snippet, ...] = ()
    """`{{1}}` in `commands` stands for the first."""
    offline: bool = False
    """It gets none of the credentials, hosts and devices that the contract asks for, so it needs no grant."""
    values: dict[str, str] = {}
    environment: str = ""
    """Prose about the machine, for the agent."""
    env: dict[str, str] = {}
    """May hold `{root}`, which Install fills."""
    fakes: tuple[Fake, ...] = ()
    """Install puts them in force, in every sandbox that is opened for the case."""
    setup: tuple[str, ...] = ()
    teardown: tuple[str, ...] = ()
    replies: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    timeout: float = 600
    max_steps: int = 50
    trials: int | None = None
    replay: bool | None = None
    should_trigger: bool | None = None
    """Held as a `skill_used` assertion too. Such a case runs with the skill's neighbours installed."""
    known_failure: str | None = None

    @property
    def needs_agent(self) -> bool:
        return not (self.follow or self.commands)

    @property
    def all_tags(self) -> tuple[str, ...]:
        return self.tags + (NEEDS_AGENT,) * self.needs_agent


class Contract(Struct, frozen=True):
    tier: Tier | None = None
    """None: the skill has no contract, and this holds only the repository's defaults."""
    paths: tuple[str, ...] = ()
    """The files that it was read from, relative to the repository."""
    cases: tuple[Case, ...] = ()
    credentials: tuple[str, ...] = ()
    network: tuple[str, ...] = ()
    requires: Requires = Requires()
    companions: tuple[str, ...] = ()
    """Paths of skills to install too."""
    include: tuple[str, ...] = ()
    entry_skill: str | None = None
    blank_case: Case | None = None
    """With no contract: the repository's `env`, `setup` and so on, for cases that are generated later."""
    tags: tuple[str, ...] = ()


class Muting(Struct, frozen=True):
    """A test that the change turned off or weakened, so that it no longer blocks."""

    how: Literal["known", "deleted", "left out", "unfollowed", "weakened"]
    case: Case
    """As the base has it, unless it is `known`. If it only lost assertions, with those alone."""
    contract: Contract
    """To install the skill with."""
    file: str
    line: int
    successor: Case | None = None


class Target(Struct, frozen=True):
    """A skill that Examine selected, with its assertions fixed."""

    skill: Skill
    reason: str
    """Why it was selected: "changed", "uses skills/image-io (script call)" and so on."""
    contract: Contract = Contract()
    """Holds only the selected cases."""
    deselected: int = 0
    """How many cases `--case`, `--tag` and `--skip-tag` left out."""
    problem: str | None = None
    """Why its contract can't be read. The run goes on, and exits 2."""
    assertion_changes: tuple[AssertionChange, ...] = ()
    unfollowed: tuple[str, ...] = ()
    """Ids of the cases that have lost their `follow` or `commands` in this change."""
    mutings: tuple[Muting, ...] = ()
    dependents: tuple[str, ...] = ()
