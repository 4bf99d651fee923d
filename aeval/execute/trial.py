"""What a runtime is given: the task, and its lines back to the main process."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aeval.execute.roles import Role
from aeval.install.installer import Installation
from aeval.models.loop import AgentLimits
from aeval.records.contract import Case
from aeval.records.settings import RuntimeName
from aeval.records.transcript import Step

OnStep = Callable[[Step], object]
"""Hears a step that has ended."""
OnText = Callable[[str, str], object]
"""Hears a delegate's name (empty for the main agent) and what it wrote."""
Approve = Callable[[Step], bool]
"""Is shown a step that hasn't run yet."""

LEAST_TO_ANSWER = 15
"""Seconds."""
DENIED = "The user denied this, so it didn't run."


class Task(Struct, frozen=True, kw_only=True):
    installation: Installation
    case: Case
    runtime: RuntimeName
    skill: str
    """The name of the skill under test, even if it isn't installed."""
    models: tuple[str, ...]
    """Those that the operator configured. The first does the work."""
    approval: Literal["allow", "ask", "deny"]
    entry_skill: str | None
    roles: tuple[Role, ...]
    blocks: tuple[str, ...]
    thinking: str
    program: tuple[Path, Path] | None
    """An agent CLI, and what the sandbox must be able to read to run it."""


class Allowance(AgentLimits):
    """The case's steps, tokens and time, and what the user permits. Waiting for them costs no time."""

    def __init__(self, task: Task, approve: Approve) -> None:
        super().__init__(task.case.max_steps, task.case.timeout)
        self._approval = task.approval
        self._approve = approve
        self._extended = False

    def start(self) -> None:
        """Starts the clock. Call it after setup, which doesn't count against the agent's time."""
        self._deadline = time.monotonic() + self.seconds

    @property
    def command_seconds(self) -> float:
        """A command that never ends leaves the agent time to do without it."""
        left = max(self.seconds_left, 0.1)
        return left - min(left / 4, 120)

    def command_was_stopped(self) -> None:
        """The first time, the agent gets to answer however short the case and however busy the machine."""
        if not self._extended:
            self._deadline += max(LEAST_TO_ANSWER - self.seconds_left, 0)
        self._extended = True

    def permits(self, step: Step) -> bool:
        if self._approval == "deny":
            return step.tool != "delegate_task"
        if self._approval == "allow" or step.tool in ("read_file", "list_directory", "search_files"):
            return True
        started = time.monotonic()
        approved = self._approve(step)
        self._deadline += time.monotonic() - started
        return approved
