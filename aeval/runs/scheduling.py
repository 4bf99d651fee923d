"""Runs skills side by side, with at most `--jobs` pieces of work under way, and stops when told to."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from aeval.runs import stopping

T = TypeVar("T")
R = TypeVar("R")


class Scheduler:
    def __init__(self, jobs: int) -> None:
        self._work = ThreadPoolExecutor(jobs, "aeval-job")
        # These only wait for the others. Twice as many keep the jobs busy, with few skills in memory at once.
        self._skills = ThreadPoolExecutor(2 * jobs, "aeval-skill")
        self.stopped = threading.Event()

    def each(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Does one skill's work among the jobs, and waits for it."""
        return list(self._work.map(function, items))

    def one(self, function: Callable[[], R]) -> R:
        return self._work.submit(function).result()

    def share(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """As `each`, but from within a job. The job does what no idle one takes, so that none deadlocks."""
        futures = [self._work.submit(function, item) for item in items]
        ours = {}
        for index, future in enumerate(futures):
            if future.cancel() and not self.stopped.is_set():  # no job had taken it
                ours[index] = function(items[index])
        return [ours[index] if index in ours else future.result() for index, future in enumerate(futures)]

    def each_skill(self, function: Callable[[T], R], items: Sequence[T]) -> list[R | None]:
        """Each skill's result, or None where Ctrl-C or SIGTERM left it unfinished."""
        futures: list[Future[R]] = []
        try:
            stopping.listen()
            futures.extend(self._skills.submit(function, item) for item in items)
            wait(futures)
            stopping.hold()
        except KeyboardInterrupt:
            self.stopped.set()
        results = [future.result() if future.done() else None for future in futures]
        for pool in (self._skills, self._work):
            pool.shutdown(wait=False, cancel_futures=True)
        return results + [None] * (len(items) - len(results))
