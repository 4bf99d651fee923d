"""What the executor asks of every runtime."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from aeval.execute.recorder import Recorder
from aeval.execute.trial import Allowance, OnText, Task
from aeval.models.loop import TurnEnd
from aeval.records.messages import Ask
from aeval.sandbox import Policy

if TYPE_CHECKING:
    from aeval.execute.clis.upstream import Forward


class Callbacks(NamedTuple):
    """These run in the main process, which has the model's key."""

    ask: Ask | None = None
    forward: "Forward | None" = None
    """Sends a request as an agent CLI wrote it."""
    on_text: OnText = lambda agent, text: None


class Runtime(ABC):
    """Works on one trial, in an executor's worker."""

    def __init__(self, task: Task, allowance: Allowance, main: Callbacks) -> None:
        self._task = task
        self._allowance = allowance
        self._main = main

    def services(self) -> AbstractContextManager[Policy]:
        """Starts whatever the runtime needs outside the sandbox, and gives the sandbox's policy."""
        return nullcontext(self._task.installation.policy)

    @abstractmethod
    def run(self, recorder: Recorder) -> TurnEnd:
        """Takes each step through the recorder, as far as the allowance permits."""
