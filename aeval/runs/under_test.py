"""What all the trials of one skill share."""

import threading
from collections.abc import Callable, Collection
from functools import cache, partial

from aeval.documented.manual import Manual
from aeval.examine.examination import Examination
from aeval.grade.findings import Finding
from aeval.grade.first_attempt import Gate
from aeval.grade.kept import KeptReproductions
from aeval.grade.proving.proof import version_of
from aeval.records.contract import Target
from aeval.records.settings import Settings
from aeval.records.skill import Bundle

CheckScripts = Callable[[Target, Bundle, frozenset[str]], list[Finding]]


class UnderTest:
    def __init__(
        self,
        target: Target,
        manual: Manual,
        examination: Examination,
        settings: Settings,
        check: CheckScripts,
    ) -> None:
        self.target, self.manual, self._check = target, manual, check
        self.base = cache(partial(examination.base_bundle, target))
        self.kept = KeptReproductions(settings.cache, target, fresh=settings.fresh)
        self.gate = Gate(
            kept=self.kept,
            suppress=examination.config.suppress,
            by_change=examination.answers_for_the_change(target.reason),
        )
        self._checked: dict[object, list[Finding]] = {}
        self._lock = threading.Lock()

    def check(self, bundle: Bundle, scripts: Collection[str]) -> list[Finding]:
        """What `aeval check` finds in these scripts. It runs once for each version and set of them."""
        with self._lock:
            if (key := (version_of(bundle), frozenset(scripts))) not in self._checked:
                self._checked[key] = self._check(self.target, bundle, key[1])
            return self._checked[key]
