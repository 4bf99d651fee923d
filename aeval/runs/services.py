"""What the phases stand on for the length of a run: worker processes, the model gateway and the installer."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from aeval.records.settings import Settings
from aeval.workers import Workers

if TYPE_CHECKING:
    from aeval.execute.executor import Executor
    from aeval.grade.grader import Grader
    from aeval.install.installer import Installer
    from aeval.models.gateway import Gateway


class Services(NamedTuple):
    installer: "Installer"
    executor: "Executor"
    grader: "Grader"
    gateway: "Gateway"


@contextmanager
def start_services(settings: Settings) -> Iterator[Services]:
    """Raises before any work is done if the sandbox, the runtime or a model's key is missing."""
    if settings.sandbox == "container" or sys.platform != "linux":
        from aeval.sandbox.backends import choose_backend

        choose_backend(settings.sandbox)  # a run that moves to a container needs none of the rest here
    with Workers() as workers:
        # The workers' imports run on another core while this process does its own.
        workers.preload("aeval.execute.executor", "aeval.grade.grader")
        from aeval.execute.executor import Executor
        from aeval.grade.grader import Grader
        from aeval.install.installer import Installer
        from aeval.models.gateway import Gateway

        executor, grader = Executor(settings, workers), Grader(settings, workers)
        # In this order, the SDK is imported while the installer waits for its trial of the sandbox.
        with Gateway(settings) as gateway, Installer(settings) as installer:
            try:
                yield Services(installer, executor, grader, gateway)
            finally:
                workers.close()  # first, so that nothing is still writing in the trials' folders
