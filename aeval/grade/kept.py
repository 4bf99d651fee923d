"""Reproductions from earlier runs. Each is tried again with no model, so that a finding doesn't depend on
what an agent does, or a grader notices, this time."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aeval.alignment import Alignment
from aeval.documented.manual import Manual
from aeval.fixes import Fix, added_by, mended
from aeval.grade.findings import Finding, places_of, show
from aeval.grade.observed.scripts import script_runs
from aeval.grade.proving.proof import Experiment, digest_of
from aeval.grade.proving.prover import Prover
from aeval.grade.symptoms import Symptom, fingerprint
from aeval.records.contract import Case, Target
from aeval.records.reproduction import Input, Reproduction
from aeval.records.result import Level
from aeval.sandbox.masking import cleaned_record, mask
from aeval.store import make_ignored, write_atomically
from aeval.unified import split_lines

_OUR_WORDS = {"defect", "level", "origin", "fails_if", "case", "version", "circumstances"}
MOST_KEPT = 30
PASSES_KEPT = 5
"""A mended one is tried on this many more runs, so its thread resolves even if a pipeline is cancelled."""


class Kept(Struct, kw_only=True):
    symptom: Symptom
    reproduction: Reproduction
    signature: str
    level: Level
    by_grader: bool
    excusable: bool
    may_be_the_tasks: bool
    cure: Fix
    worked: frozenset[str]
    texts: dict[str, str]
    """The files that its line numbers refer to."""
    version: str
    """Of the skill in which it was first found."""
    circumstances: str = ""
    """A digest of the skill and the case with which it was last shown to be the skill's fault."""
    passes: int = 0


class KeptReproductions:
    """For one skill. A damaged or unwritable cache only costs a review."""

    def __init__(self, cache: Path, target: Target, *, fresh: bool) -> None:
        self._cache, self._target = cache, target
        self._file = cache / "reproductions" / f"{fingerprint(target.skill.path, '')}.json"
        self._kept: dict[str, Kept] = {}
        if not fresh:
            with suppress(OSError, ValueError):
                self._kept = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Kept])
        self._standing: dict[str, list[Finding]] = {}
        self._lock = threading.Lock()
        self.mended: list[str] = []
        """Fingerprints of those that now pass, or whose promise was withdrawn."""

    def standing(self, manual: Manual, prover: Prover) -> list[Finding]:
        """Those of this case that still fail in the same way."""
        with self._lock:
            if (id := prover.case.id) not in self._standing:
                ours = [each for each in self._kept.values() if self._case_for(each) == id]
                self._standing[id] = list(filter(None, (self._try(each, manual, prover) for each in ours)))
        return list(map(replace, self._standing[id]))

    def is_from_an_earlier_version(self, finding: Finding, manual: Manual) -> bool:
        return self._kept[finding.symptom.key].version != digest_of(manual.bundle)

    def save(self, manual: Manual, findings: list[Finding], secrets: tuple[str, ...]) -> None:
        kept = {key: each for key, each in self._kept.items() if each.passes <= PASSES_KEPT}
        for finding in findings:
            if entry := self._entry(manual, finding, secrets):
                entry = cleaned_record(entry, secrets, _OUR_WORDS)
                kept.pop(entry.symptom.key, None)
                kept[entry.symptom.key] = entry
        if kept or self._kept:
            with suppress(OSError, ValueError):
                make_ignored(self._cache)
                write_atomically(self._file, msgspec.json.encode(dict(list(kept.items())[-MOST_KEPT:])))

    def _case_for(self, kept: Kept) -> str:
        """A generated contract's cases come and go, so its reproductions carry their own fixtures."""
        contract = self._target.contract
        is_there = any(case.id == kept.reproduction.case for case in contract.cases)
        return (
            contract.cases[0].id if not is_there and not self._target.deselected else kept.reproduction.case
        )

    def _try(self, kept: Kept, manual: Manual, prover: Prover) -> Finding | None:
        files, promise = manual.package.files, kept.reproduction.promise
        if not set(kept.reproduction.assertions) <= {each.id for each in prover.case.assertions}:
            return None
        places = places_of(promise.text, files, promise.file)
        reproduction = replace(kept.reproduction, case=prover.case.id)
        experiment = prover.experiment(reproduction)
        seen = experiment(manual.bundle)
        if seen.passed or not places:
            kept.passes += 1
            self.mended.append(fingerprint(self._target.skill.path, kept.symptom.key))
        if not places or not seen.failed or seen.obstacle or seen.signature != kept.signature:
            return None
        reproduction.promise = min(places, key=lambda place: abs(place.line - promise.line))
        lines = {
            name: _lines_now(text, files[name].text) for name, text in kept.texts.items() if name in files
        }
        line = lines.get(kept.symptom.file, {}).get(kept.symptom.line, kept.symptom.line)
        cure = [
            replace(
                part,
                edits=[replace(e, start=lines.get(part.path, {}).get(e.start, e.start)) for e in part.edits],
            )
            for part in kept.cure
        ]
        # A check of a result also fails, in just the same way, once the fixture or the format has moved on.
        is_unchanged = kept.circumstances == _circumstances(manual, prover.case)
        own_failure = any(run.failed for run in script_runs(seen.steps[-1:], manual.package))
        if not (is_unchanged or own_failure or _is_cured(experiment, manual, cure)):
            kept.passes += 1
            return None
        return Finding(
            [replace(kept.symptom, line=line)],
            True,
            level=kept.level,
            reproduction=show(reproduction, seen, manual),
            experiment=experiment,
            by_grader=kept.by_grader,
            excusable=kept.excusable,
            may_be_the_tasks=kept.may_be_the_tasks,
            cures=[cure] if cure else [],
            worked=kept.worked,
        )

    def _entry(self, manual: Manual, finding: Finding, secrets: tuple[str, ...]) -> Kept | None:
        """What `check` and `follow` find, they find again by themselves."""
        reproduction, files = finding.reproduction, manual.package.files
        if not (reproduction and finding.experiment and reproduction.origin in {"agent", "grader"}):
            return None
        cure = finding.fix or next(iter(finding.cures), [])
        if mask(added := added_by(cure), secrets) != added:  # an agent wrote a granted value into the skill
            cure = []
        earlier = self._kept.get(finding.symptom.key)
        case = next(case for case in self._target.contract.cases if case.id == reproduction.case)
        return Kept(
            symptom=replace(finding.symptom, entry=None),
            reproduction=_with_fixtures(reproduction, case)
            if self._target.contract.tier == "generated"
            else reproduction,
            signature=finding.experiment(manual.bundle).signature,
            level="LV1" if finding.pre_existing else finding.level,
            by_grader=finding.by_grader,
            excusable=finding.excusable,
            may_be_the_tasks=finding.may_be_the_tasks,
            cure=cure,
            worked=finding.worked,
            texts={
                name: files[name].text
                for name in {finding.symptom.file, *(p.path for p in cure)} & files.keys()
            },
            version=earlier.version if earlier else digest_of(manual.bundle),
            circumstances=_circumstances(manual, case),
        )


def _circumstances(manual: Manual, case: Case) -> str:
    given = msgspec.msgpack.encode((digest_of(manual.bundle), case.files, case.setup, case.env))
    return hashlib.sha256(given).hexdigest()[:32]


def _is_cured(experiment: Experiment, manual: Manual, cure: Fix) -> bool:
    try:
        return bool(cure) and experiment(mended(manual.bundle, cure)).passed
    except ValueError:  # the lines that it mended are gone
        return False


def _with_fixtures(reproduction: Reproduction, case: Case) -> Reproduction:
    inputs = {name: file.text for name, file in case.files.items()}
    inputs |= {each.path: each.content for each in reproduction.inputs}
    return replace(reproduction, inputs=[Input(*each) for each in inputs.items()])


def _lines_now(then: str, now: str) -> dict[int, int]:
    """The new number of each line that is still there."""
    blocks = Alignment(split_lines(then), split_lines(now)).get_matching_blocks()
    return {old + step + 1: new + step + 1 for old, new, size in blocks for step in range(size)}
