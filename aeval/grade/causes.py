"""One finding for each cause, however many rules, reviews and cases saw it."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from aeval.fixes import mended
from aeval.grade.findings import Finding
from aeval.records.skill import Bundle
from aeval.shrink import shrink


def by_cause(
    bundle: Bundle,
    earlier: list[Finding],
    later: Iterable[Finding],
    may_match: Callable[[Finding, Finding], bool] = lambda first, second: True,
) -> list[Finding]:
    """Each keeps the identity of its first sighting. `may_match` spares the experiments on other pairs."""
    joined = list(earlier)
    for finding in later:
        candidates = (each for each in joined if may_match(each, finding))
        same = next((each for each in candidates if _has_same_cause(bundle, each, finding)), None)
        if same and (same.proven or not finding.proven):
            same.absorb(finding)
            continue
        if same:  # a guess gives way to a proof
            joined.remove(same)
            finding.absorb(same)
        while any(each.symptom.key == finding.symptom.key for each in joined):
            _name_by_its_line(bundle, finding)
        joined.append(finding)
    return joined


def _has_same_cause(bundle: Bundle, first: Finding, second: Finding) -> bool:
    """Where both can be tried: the part of the second's cure that mends the first mends the second too."""
    cure, one, other = next(iter(second.cures), []), first.experiment, second.experiment
    is_vague = second.by_grader and second.symptom.defect in {"wrong_result", "instructions"}
    if first.keys & second.keys and not (is_vague and cure and one and other):
        return True
    if not (cure and one and other and one(mended(bundle, cure)).passed):
        return False
    needed = shrink(cure, lambda parts: one(mended(bundle, parts)).passed) or cure
    return other(mended(bundle, needed)).passed


def _name_by_its_line(bundle: Bundle, finding: Finding) -> None:
    """A wrong result is known by its file, until a second one turns up there."""
    symptom, file = finding.symptom, bundle.main.files.get(finding.symptom.file)
    line = "".join(file.text.split("\n")[symptom.line - 1 : symptom.line]) if file else ""
    finding.symptoms = [replace(symptom, key=f"{symptom.key} at {line.strip()}")]
