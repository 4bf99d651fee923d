"""One skill's check: find its faults, set aside what isn't this change's, and mend the rest."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial

from msgspec.structs import replace

from aeval.check.faults import find_faults, has_same_cause, one_for_each_cause
from aeval.check.mending import mend
from aeval.check.subject import Effort, Fault, Subject
from aeval.check.suppression import NEEDS_REASON, written_reason
from aeval.errors import UsageError
from aeval.examine.selection import Examination
from aeval.grade.skill import outline
from aeval.grade.symptoms import fingerprint
from aeval.install.installer import Installer
from aeval.records.contract import Target
from aeval.records.result import OTHER_MACHINES, SkillResult, Suggestion, Suppressed
from aeval.suggest.description import describe, not_loading
from aeval.suggest.rewording import Fix
from aeval.text import one_line

_PRE_EXISTING = "It was there before this change, so it doesn't block."
_NO_SKILL = "If this isn't meant as a skill, name its folder under `exclude` in aeval.yaml."
_LEFT_OUT = (
    "With no sandbox, its documented commands weren't run. Its frontmatter, links and paths were checked, "
    "but not whether its scripts start, take those options or lack a dependency."
)
MOST_SHOWN = 4


def check_skill(
    examination: Examination, target: Target, installer: Installer, effort: Effort | None = None
) -> SkillResult:
    """Without `effort`, which it fills in, this is part of a run, and gives no advice on other machines."""
    subject = Subject(
        examination.bundle(target, whole=False),
        target.contract,
        examination.now,
        cache(partial(examination.base_bundle, target, whole=False)) if examination.changed else lambda: None,
        examination.losses,
    )
    subject.effort = effort or subject.effort
    found = find_faults(subject, installer)
    found = [each for each in found if effort or each.confirmed or each.symptom.defect not in OTHER_MACHINES]
    known = {key for fault in found for key in fault.keys}
    faults, suppressed = _unsuppressed(subject, found, examination.config.suppress)
    unloadable = []
    for suggestion in not_loading(subject.manual):
        if reason := examination.config.suppress.get(suggestion.fingerprint):
            suppressed.append(Suppressed(suggestion.fingerprint, suggestion.title, reason))
        elif _may_be_no_skill(subject):
            evidence = f"{suggestion.evidence} {_NO_SKILL}"
            unloadable.append(replace(suggestion, level="LV2", proof="judged", evidence=evidence))
        else:
            unloadable.append(suggestion)

    by_change = examination.answers_for_the_change(target.reason)
    old: set[str] = set()
    if by_change and (unloadable or any(fault.confirmed for fault in faults)):
        old = _keys_at_base(examination, target, installer)
    suggestions = [_as_pre_existing(each) if "frontmatter" in old else each for each in unloadable]
    suggestions += _with_fixes(subject, faults, old, partial(mend, subject, known=known, installer=installer))

    blocks = any(suggestion.level == "LV1" for suggestion in suggestions)
    result = outline(target, "fail" if blocks else "pass", "skill" if blocks else None)
    suggestions.sort(key=lambda suggestion: suggestion.level)
    result.suggestions = [replace(suggestion, source="check") for suggestion in suggestions]
    result.scripts_tried, result.is_plugin = len(subject.effort.scripts), subject.skill.is_plugin
    result.checked, result.suppressed = not subject.untried, suppressed
    result.suggestions += _muted(examination, target, installer, found, suppressed)
    if subject.untried:
        result.reason = _LEFT_OUT
        if not blocks:
            result.verdict, result.cause = "error", "environment"
    return result


def _may_be_no_skill(subject: Subject) -> bool:
    """An index or a template's fragment: it never had frontmatter, and isn't where the skills are kept."""
    skill, base = subject.skill, subject.base()
    if (
        "skills" in skill.path.split("/")
        or len(subject.skills) == 1
        or (base and not base.main.skill.problem)
    ):
        return False
    return not re.search(r"(?mi)^(name|description):", subject.manual.text.partition("\n#")[0])


def _with_fixes(
    subject: Subject, faults: list[Fault], old: set[str], fix_for: Callable[[Fault], tuple[Fix, bool]]
) -> Iterator[Suggestion]:
    """One suggestion for each cause. `old` holds the keys of what was wrong at the base too."""
    inherited = [fault for fault in faults if fault.confirmed and fault.symptom.key in old]
    causes = one_for_each_cause(fault for fault in faults if fault not in inherited)
    for fault in causes:
        yield _suggestion(subject, fault, *fix_for(fault))
    for fault in one_for_each_cause(inherited):
        clashes = any(has_same_cause(fault, new) for new in causes)  # both fixes would edit one list
        fix, validated = ([], False) if clashes else fix_for(fault)
        yield _as_pre_existing(_suggestion(subject, fault, fix, validated))


def _unsuppressed(
    subject: Subject, faults: list[Fault], configured: Mapping[str, str]
) -> tuple[list[Fault], list[Suppressed]]:
    kept, suppressed = [], {}
    for fault in faults:
        written = written_reason(subject, fault.symptom)
        if written:
            mark = fingerprint(subject.skill.path, fault.symptom.key)
            suppressed[mark] = Suppressed(mark, fault.symptom.title, written)
        else:
            kept.append(fault if written is None else replace(fault, advice=NEEDS_REASON))
    # A fingerprint stands for a whole cause, as it was reported.
    for cause in one_for_each_cause(replace(fault) for fault in kept) if configured else ():
        mark = fingerprint(subject.skill.path, cause.symptom.key)
        if mark in configured:
            suppressed[mark] = Suppressed(mark, cause.symptom.title, configured[mark])
            kept = [fault for fault in kept if fault.symptom.key not in cause.keys]
    return kept, list(suppressed.values())


def _muted(
    examination: Examination,
    target: Target,
    installer: Installer,
    found: list[Fault],
    suppressed: list[Suppressed],
) -> Iterator[Suggestion]:
    """The suppressed defects that would block, since the base doesn't have them."""
    path, reasons = target.skill.path, {each.fingerprint: each.reason for each in suppressed}
    marked = {fingerprint(path, fault.symptom.key): fault.symptom for fault in found if fault.confirmed}
    if reasons.keys().isdisjoint(marked) or not examination.changed or not examination.at_base(target.skill):
        return
    old = _keys_at_base(examination, target, installer, suppressed_too=True)
    for mark, symptom in marked.items():
        if mark in reasons and symptom.key not in old:
            yield Suggestion(
                level="LV2",
                path=target.skill.in_repository(symptom.file),
                line=symptom.line,
                title=f"A defect that the base doesn't have is suppressed: {symptom.title}",
                evidence=f"The author says: {reasons[mark]}",
                fingerprint=fingerprint(path, f"muted {mark}"),
                defect="muted",
                proof="proven",
                cause="contract",
                source="check",
            )


def _keys_at_base(
    examination: Examination, target: Target, installer: Installer, *, suppressed_too: bool = False
) -> set[str]:
    """Keys, unlike fingerprints, stay the same when a skill is moved."""
    before, skill, contract = examination.before, examination.at_base(target.skill), target.contract
    if not before or not skill:
        return set()
    with suppress(UsageError):  # what the change took out of the contract is its own doing
        then = before.contracts.read(skill).contract
        contract = replace(
            contract,
            requires=replace(
                contract.requires,
                python=contract.requires.python + then.requires.python,
                node=contract.requires.node + then.requires.node,
            ),
            include=contract.include + then.include,
            companions=contract.companions + then.companions,
        )
    bundle = before.bundler.bundle(skill, contract, whole=False)
    subject = Subject(bundle, contract, before)
    faults = find_faults(subject, installer)
    if not suppressed_too:
        faults, _ = _unsuppressed(subject, faults, {})
    return {fault.symptom.key for fault in faults} | ({"frontmatter"} if skill.problem else set())


def _suggestion(subject: Subject, fault: Fault, fix: Fix, validated: bool) -> Suggestion:
    happened = fault.symptom.happened
    notes = [happened and f"{happened.rstrip('.')}.", fault.advice, *_the_rest(fault)]
    symptom = replace(fault.symptom, happened=" ".join(filter(None, notes)))
    if fault.confirmed:
        return describe(subject.manual, symptom, "LV1", "proven", fix, validated=validated)
    return describe(subject.manual, symptom, "LV2", "judged", fix, validated=validated)


def _the_rest(fault: Fault) -> Iterator[str]:
    """Sentences on the other sightings, which are mended with the first."""
    first = fault.symptom
    words = dict.fromkeys([*(symptom.subject for symptom in fault.symptoms), *fault.renames])
    others = [f"`{word}`" for word in words if word and word != first.subject]
    if others and first.defect in {"interface", "dependency"}:
        yield f"So too {_some_of(others)}."
    spots = (symptom.entry or symptom for symptom in fault.symptoms)
    _, *places = dict.fromkeys(f"{spot.file}:{spot.line}" for spot in spots)
    if places and first.defect != "dependency":
        yield f"Also at {_some_of(places)}."


def _some_of(items: list[str]) -> str:
    shown, more = one_line(", ".join(items[:MOST_SHOWN]), 400), len(items) - MOST_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown


def _as_pre_existing(suggestion: Suggestion) -> Suggestion:
    return replace(
        suggestion,
        level="LV2",
        title=f"Pre-existing: {suggestion.title}",
        evidence=f"{suggestion.evidence} {_PRE_EXISTING}",
    )
