"""The ledger that a command was pointed at: a folder, or the ledger branch of `origin`."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from aeval.aice.branch import BRANCH, open_branch
from aeval.aice.ledger import Ledger, local_folder, open_ledger
from aeval.aice.remote import origin_of
from aeval.errors import UsageError
from aeval.git import Git
from aeval.report.console import warn
from aeval.store import project_root

T = TypeVar("T")


class LedgerSource(Struct):
    folder: Path | None
    branch: bool

    def use(self, job: Callable[[Ledger], T], *, change: str | None = None) -> T:
        """`change` says what the job writes, if it does."""
        if self.branch and self.folder:
            raise UsageError("--ledger and --branch name two ledgers. Give one of them.")
        root = project_root()
        if self.branch:
            watched = self._naming_damage(job, f"{BRANCH}:")
            with open_branch(origin_of(root)) as branch:
                return branch.update(watched, change) if change else branch.read(watched)
        folder = self.folder or local_folder(root)
        with open_ledger(folder, create=bool(change)) as ledger:
            return self._naming_damage(job, f"{folder}/")(ledger)

    def preferring_branch(self) -> "LedgerSource":
        """The branch, unless a folder was named or there is no `origin`."""
        if self.folder or not Git(project_root()).ask("remote", "get-url", "origin"):
            return self
        return LedgerSource(None, True)

    def _naming_damage(self, job: Callable[[Ledger], T], prefix: str) -> Callable[[Ledger], T]:
        def watched(ledger: Ledger) -> T:
            try:
                return job(ledger)
            finally:
                for line in ledger.damage:
                    warn(prefix + line)

        return watched
