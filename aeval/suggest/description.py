"""A finding and its fix as the record that people read."""

import re
from collections.abc import Iterator

from aeval.documented.manual import Manual
from aeval.documented.rendering import head
from aeval.examine.frontmatter import read_frontmatter
from aeval.fixes import Fix, mended, patch_text
from aeval.grade.findings import Finding, in_repository, promise_of
from aeval.grade.symptoms import Line, Symptom, fingerprint
from aeval.records.reproduction import Quotation, Reproduction
from aeval.records.result import Explanation, Suggestion
from aeval.suggest.evident import frontmatter_fix
from aeval.text import one_line, sentences

MOST_SHOWN = 4
_PRE_EXISTING = "It was there before this change, so it doesn't block."
_PREFIX = re.compile(r"&& |(?<![\w-])\w+=")


def describe(manual: Manual, finding: Finding) -> Suggestion:
    skill, symptom, reproduction = manual.package.skill, finding.symptom, _reproduction(manual, finding)
    patch = patch_text(manual.bundle, finding.fix)
    file, line = _anchor(manual, symptom, finding.fix if patch and not finding.by_grader else [])
    says = (
        f"`{one_line(symptom.entry.shown)}` ({symptom.entry.file}:{symptom.entry.line})"
        if symptom.entry
        else ""
    )
    if reproduction and reproduction.origin == "grader":
        promise = reproduction.promise
        says = f"“{one_line(promise.text, 300)}” ({promise.file}:{promise.line})"
    happened = sentences(_sentence(symptom.happened), symptom.expected, finding.advice, *_the_rest(finding))
    instead = finding.correction.summary if finding.correction else ""
    cited = f"({', '.join(finding.cites[:6])})" if finding.cites else ""
    evidence = [
        _sentence(symptom.title),
        says and f"The skill says {says}.",
        happened,
        instead and f"The agent {instead}.",
    ]
    return Suggestion(
        level=finding.level,
        path=skill.in_repository(file),
        line=line,
        evidence=sentences(*evidence, cited, _PRE_EXISTING * finding.pre_existing),
        validated=finding.validated and patch is not None,
        patch=patch,
        fingerprint=fingerprint(skill.path, symptom.key),
        title="Pre-existing: " * finding.pre_existing + symptom.title,
        defect=symptom.defect,
        proof="proven" if finding.proven else "judged",
        by_grader=finding.by_grader,
        reproduction=reproduction,
        explanation=Explanation(says=says, happened=happened, instead=instead),
        pre_existing=finding.pre_existing,
        cases=finding.cases,
        cites=finding.cites,
        needs=[fingerprint(skill.path, each.symptom.key) for each in finding.needs],
        fresh_trials=finding.fresh_trials,
        not_validated=finding.not_validated if patch else "",
    )


def not_loading(manual: Manual) -> list[Finding]:
    """We install a skill whose frontmatter is broken so as to test the rest, but its users' hosts won't."""
    skill = manual.package.skill
    if not (problem := skill.problem):
        return []
    symptom = Symptom(
        defect="frontmatter",
        title=f"Agents can't load `{skill.manifest}`",
        file=skill.manifest,
        line=problem.line,
        key="frontmatter",
        happened=problem.message,
    )
    old = manual.package.files[skill.manifest]
    fix = frontmatter_fix(skill.manifest, old)
    after = read_frontmatter(mended(manual.bundle, fix).main.files[skill.manifest].data, skill.audience)
    works = bool(fix) and not after.problem and after.description == skill.description
    works &= skill.manifest == "SKILL.md"  # or else its name is what is wrong
    return [Finding([symptom], True, level="LV1", fix=fix if works else [], validated=works)]


def _reproduction(manual: Manual, finding: Finding) -> Reproduction | None:
    """What `check` proves, its documented command shows, or else its faulty line."""
    symptom, entry = finding.symptom, finding.symptom.entry
    if finding.reproduction or not finding.proven:
        return finding.reproduction
    if entry:
        command = in_repository(
            " ".join([head(manual, entry), *(word.raw for word in entry.call.arguments)]), manual
        )
        promise = promise_of(manual, entry)
        return Reproduction(promise=promise, commands=[command], output=symptom.happened, origin="check")
    file = manual.package.files.get(symptom.file)
    text = "".join(file.text.split("\n")[symptom.line - 1 : symptom.line]) if file else ""
    return Reproduction(
        promise=Quotation(symptom.file, symptom.line, one_line(text)), output=symptom.happened, origin="check"
    )


def _sentence(text: str) -> str:
    return text if text.endswith(("?", "!")) or not text else f"{text.rstrip('.')}."


def _the_rest(finding: Finding) -> Iterator[str]:
    """Sentences on the other sightings, which are mended with the first."""
    first = finding.symptom
    words = dict.fromkeys([*(symptom.subject for symptom in finding.symptoms), *finding.renames])
    others = [f"`{word}`" for word in words if word and word != first.subject]
    if others and first.defect in {"interface", "dependency"}:
        yield f"So too {_some_of(others)}."
    spots = (symptom.entry or symptom for symptom in finding.symptoms)
    _, *places = dict.fromkeys(f"{spot.file}:{spot.line}" for spot in spots)
    if places and first.defect != "dependency":
        yield f"Also at {_some_of(places)}."


def _some_of(items: list[str]) -> str:
    shown, more = one_line(", ".join(items[:MOST_SHOWN]), 400), len(items) - MOST_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown


def _anchor(manual: Manual, symptom: Symptom, fix: Fix) -> Line:
    """Where the fix is, unless that only provides what the faulty line lacks."""
    files, entry = manual.package.files, symptom.entry
    if symptom.file not in files:
        return (entry.file, entry.line) if entry else (manual.package.skill.manifest, 1)
    parts = [part for part in fix if not part.created]
    in_place = [part for part in parts if part.path == symptom.file]
    on_its_line = any(edit.start == symptom.line for part in in_place for edit in part.edits)
    provides = symptom.defect == "setup" and not in_place and _only_prefixes(parts)
    if not parts or on_its_line or provides or symptom.defect == "line_endings":
        return symptom.file, symptom.line
    part = (in_place or parts)[0]
    last_line = files[part.path].data.rstrip(b"\n").count(b"\n") + 1
    return part.path, min(part.edits[0].start, last_line) if part.edits else 1


def _only_prefixes(fix: Fix) -> bool:
    """Each line that it changes gets another command, or a variable, in front of its own."""
    return all(
        len(_PREFIX.findall("".join(edit.new))) > len(_PREFIX.findall("".join(edit.old)))
        for part in fix
        for edit in part.edits
    )
