"""One version of a skill as `check` sees it, and what it may find there."""

import posixpath
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from aeval.documented.manual import Documented, Manual
from aeval.examine.survey import Survey
from aeval.grade.symptoms import Symptom
from aeval.paths import is_within
from aeval.records.contract import Contract
from aeval.records.skill import Bundle


class Subject:
    def __init__(
        self,
        bundle: Bundle,
        contract: Contract,
        survey: Survey,
        base: Callable[[], Bundle | None] = lambda: None,
    ) -> None:
        self.manual, self.contract, self.survey, self.base = Manual(bundle), contract, survey, base
        self.skill, self.files = bundle.main.skill, bundle.main.files
        self.repository, self.skills = survey.snapshot.entries, survey.catalogue.manifests
        """The paths of all the repository's files, and of its skills' folders."""
        self.cases = [*contract.cases, *filter(None, [contract.blank_case])]
        self.env = {name: value for case in self.cases for name, value in case.env.items()}
        self.untried: set[Documented] = set()
        """The commands that were left out for want of a sandbox."""

    def with_bundle(self, bundle: Bundle) -> "Subject":
        return Subject(bundle, self.contract, self.survey, self.base)

    @property
    def is_used_in_place(self) -> bool:
        """A project's own skill, as in `.claude/skills/`, is never installed anywhere else."""
        return self.skill.path.startswith(".")

    def in_repository(self, file: str) -> str:
        """Where a path from the skill's folder leads in the repository."""
        return posixpath.normpath(f"{self.skill.path}/{file}")

    def other_skill_at(self, path: str) -> str:
        """The folder of the other skill that holds this path of the repository, or an empty string."""
        while path and path not in self.skills:
            path = posixpath.dirname(path)
        return "" if path == self.skill.path else path

    def named(self, name: str) -> list[str]:
        """The repository's files of this name, outside the skill."""
        return [path for path in _by_name(self.survey).get(name, ()) if not is_within(path, self.skill.path)]

    def had(self, file: str) -> bool:
        """Whether the skill shipped this file before the change."""
        base = self.base()
        return bool(base and file in base.main.files)


@lru_cache(maxsize=2)
def _by_name(survey: Survey) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for path in survey.snapshot.entries:
        index.setdefault(path.rpartition("/")[2], []).append(path)
    return index


class Fault(Struct, eq=False):
    """One cause."""

    symptoms: list[Symptom]
    """Each sighting of it. The first one names it."""
    confirmed: bool
    advice: str = ""
    """What the author can do about it, where no patch says so."""
    renames: dict[str, list[str]] = {}
    """The words or paths that are wrong, each with the valid ones that could stand there."""
    slip: str = ""
    """What it shares with other faults that come of the same mistake, such as a misspelt folder."""

    @property
    def symptom(self) -> Symptom:
        return self.symptoms[0]

    @property
    def keys(self) -> set[str]:
        return {symptom.key for symptom in self.symptoms}

    @property
    def entries(self) -> list[Documented]:
        return [symptom.entry for symptom in self.symptoms if symptom.entry]
