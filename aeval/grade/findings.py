"""The one type for a defect, whether `check`, a rule or the grader found it."""

import posixpath
import re

from msgspec import Struct
from msgspec.structs import replace

from aeval.documented.manual import Documented, Manual
from aeval.fixes import Fix
from aeval.grade.proving.proof import Experiment, Observation
from aeval.grade.symptoms import Symptom
from aeval.records.layout import WORKSPACE
from aeval.records.reproduction import Quotation, Reproduction
from aeval.records.result import Correction, Level
from aeval.records.skill import Tree

MOST_OUTPUT = 1500


class Finding(Struct, eq=False):
    """One cause."""

    symptoms: list[Symptom]
    """Each sighting of it. The first one names it."""
    proven: bool
    advice: str = ""
    """What the author can do about it, where no patch says so."""
    renames: dict[str, list[str]] = {}
    """The words or paths that are wrong, each with the valid ones that could stand there."""
    slip: str = ""
    """What it shares with other findings that come of the same mistake, such as a misspelt folder."""
    minor: bool = False
    """Nothing shows that it matters, so `check` tells only the author of the change that brings it in."""

    level: Level = "LV2"
    reproduction: Reproduction | None = None
    experiment: Experiment | None = None
    """Runs that reproduction, and so tells whether a fix works."""
    by_grader: bool = False
    excusable: bool = False
    """It is an edit or a crash, which a grader may show to be the task's or the agent's doing."""
    may_be_the_tasks: bool = False
    """The edit served a use that the text doesn't show, so only a grader can say that it mends the skill."""
    pre_existing: bool = False

    correction: Correction | None = None
    """What the agent did about it."""
    cures: list[Fix] = []
    """The agent's edit or the grader's patch."""
    doubt: str = ""
    """Why those can't count as validated, even where they work."""
    worked: frozenset[str] = frozenset()
    """The words, scripts and packages that the agent used in a trial whose assertions held."""
    cases: list[str] = []
    cites: list[str] = []

    fix: Fix = []
    validated: bool = False
    needs: "list[Finding]" = []
    """Those whose fixes this one's was validated with."""
    not_validated: str = ""
    fresh_trials: bool | None = None

    @property
    def symptom(self) -> Symptom:
        return self.symptoms[0]

    @property
    def keys(self) -> set[str]:
        return {symptom.key for symptom in self.symptoms}

    @property
    def entries(self) -> list[Documented]:
        return [symptom.entry for symptom in self.symptoms if symptom.entry]

    def absorb(self, other: "Finding") -> None:
        """Takes in another sighting of the same cause, and keeps its own identity."""
        if other.level < self.level:  # it is listed under the cases in which it blocked
            self.level, self.cases, self.cites, self.advice = other.level, [], [], other.advice
        elif other.level > self.level:
            other = replace(other, cases=[], cites=[])
        self.correction = self.correction or other.correction
        self.cures = self.cures + [cure for cure in other.cures if cure not in self.cures]
        self.worked |= other.worked
        self.cases = list(dict.fromkeys(self.cases + other.cases))
        self.cites = list(dict.fromkeys(self.cites + other.cites))


def promise_of(manual: Manual, entry: Documented | None) -> Quotation:
    """A rule reads no promise, so it quotes the documented command, or else what the skill says it is for."""
    files, manifest = manual.package.files, manual.package.skill.manifest
    if entry and entry.file in files:
        return Quotation(entry.file, entry.line, files[entry.file].text.split("\n")[entry.line - 1].strip())
    lines = files[manifest].text.split("\n") if manifest in files else [""]
    number = next((at for at, line in enumerate(lines, 1) if line.startswith("description:")), 1)
    return Quotation(manifest, number, lines[number - 1].strip())


def show(reproduction: Reproduction, seen: Observation, manual: Manual) -> Reproduction:
    """Fills in what people read: the commands as they ran, and the end of what those printed."""
    commands = [step.command for step in seen.steps]
    # After a `cd`, a path from the root has to say so.
    root = "$root/" * any(re.search(r"\b(cd|pushd) ", each) for each in commands)
    shown = [in_repository(each, manual, root) for each in commands]
    reproduction.commands = ["root=$PWD"] * bool(root and root in "".join(shown)) + shown
    reproduction.output = in_repository(seen.output[-MOST_OUTPUT:], manual).strip()
    return reproduction


def in_repository(text: str, manual: Manual, root: str = "") -> str:
    """With the trial's paths as they are in the repository. An absolute one starts with `root`."""
    skill = manual.package.skill
    return text.replace(skill.location, posixpath.normpath(skill.path)).replace(f"{WORKSPACE}/", root)


def places_of(quotation: str, files: Tree, name: str) -> list[Quotation]:
    """Spacing and Markdown's emphasis don't matter."""
    text = files[name].text if name in files else ""
    words = re.findall(r"[^\s`*]+", quotation[:2000])
    matches = re.finditer(r"[\s`*]*+".join(map(re.escape, words)), text) if words else ()
    return [
        Quotation(name, text.count("\n", 0, match.start()) + 1, " ".join(match[0].split()))
        for _, match in zip(range(100), matches, strict=False)
    ]
