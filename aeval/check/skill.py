"""One skill's check: find its faults, set aside what isn't this change's, and mend the rest."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from aeval.check.declared import LIGHT
from aeval.check.faults import find_faults, has_same_cause, one_for_each_cause
from aeval.check.mending import put_to_proof
from aeval.check.subject import Effort, Subject
from aeval.documented.manual import CommandsOnly, Manual
from aeval.errors import UsageError
from aeval.examine.examination import Examination
from aeval.grade.findings import Finding
from aeval.grade.skill import outline
from aeval.grade.suppression import NEEDS_REASON, as_muted, written_reason
from aeval.grade.symptoms import fingerprint
from aeval.install.installer import Installer
from aeval.records.contract import Target
from aeval.records.result import OTHER_MACHINES, SkillResult, Suggestion, Suppressed
from aeval.records.skill import Bundle
from aeval.suggest.description import describe, not_loading
from aeval.suggest.fixes import Mender

_NO_SKILL = "If this isn't meant as a skill, name its folder under `exclude` in aeval.yaml."
_SERVED = re.compile(r"(^|/)(public|static|www|(web)?site|docs|\.well-known)(/|$)")
_BY_ITS_URL = re.compile(r"https?://\S{1,300}/skill\.md")
_LEFT_OUT = (
    "With no sandbox, its documented commands weren't run. Its frontmatter, links and paths were checked, "
    "but not whether its scripts start, take those options or lack a dependency."
)


class _AtBase(NamedTuple):
    """The keys of what is found before the change."""

    all: frozenset[str] = frozenset()
    defects: frozenset[str] = frozenset()
    """Those that keep the same defect from blocking."""
    sound_commands: frozenset[str] = frozenset()

    def has(self, faults: list[Finding]) -> list[Finding]:
        """A word that one command was refused for doesn't excuse its being refused in one that worked."""
        spread = {
            each.symptom.key
            for each in faults
            if each.proven and each.symptom.defect == "interface"
            if any(entry.text in self.sound_commands for entry in each.entries)
        }
        defects = self.defects - spread
        return [each for each in faults if each.symptom.key in (defects if each.proven else self.all)]


def check_skill(
    examination: Examination, target: Target, installer: Installer, effort: Effort | None = None
) -> SkillResult:
    """Without `effort`, which it fills in, this is part of a run, and gives no advice on other machines."""
    subject = _subject(examination, target, examination.bundle(target, whole=False), Manual)
    subject.effort = effort or subject.effort
    found = find_faults(subject, installer)
    found = [each for each in found if effort or each.proven or each.symptom.defect not in OTHER_MACHINES]
    known = {key for fault in found for key in fault.keys}
    faults, suppressed = _unsuppressed(subject, found, examination.config.suppress)
    unloadable = []
    for fault in not_loading(subject.manual):
        mark = fingerprint(subject.skill.path, fault.symptom.key)
        if reason := examination.config.suppress.get(mark):
            suppressed.append(Suppressed(mark, fault.symptom.title, reason))
        elif _may_be_no_skill(subject):
            unloadable.append(replace(fault, level="LV2", proven=False, advice=_NO_SKILL))
        else:
            unloadable.append(fault)

    old, is_a_change = _AtBase(), examination.answers_for_the_change(target.reason)
    if is_a_change and (unloadable or faults):
        old = _keys_at_base(examination, target, installer)
    inherited = old.has(faults)
    new, inherited = (
        one_for_each_cause(f for f in faults if f not in inherited and (is_a_change or not f.minor)),
        one_for_each_cause(f for f in inherited if not f.minor),
    )
    # Where both would edit one list, only the new one gets a fix.
    to_mend = new + [fault for fault in inherited if not any(has_same_cause(fault, each) for each in new)]
    if to_mend := [it for it in to_mend if it.proven or it.cures or (it.renames and not it.entries)]:
        put_to_proof(subject, to_mend, known, installer)
        mender_for(examination, subject.manual, subject.base).mend(to_mend)
    causes = [*unloadable, *new, *inherited]
    for fault in causes:
        fault.pre_existing = fault in inherited or (fault in unloadable and "frontmatter" in old.defects)
        fault.level = "LV1" if fault.proven and not fault.pre_existing else "LV2"

    blocks = any(fault.level == "LV1" for fault in causes)
    result = outline(target, "fail" if blocks else "pass", "skill" if blocks else None)
    causes.sort(key=lambda fault: fault.level)
    result.suggestions = [replace(describe(subject.manual, fault), source="check") for fault in causes]
    result.scripts_tried, result.is_plugin = len(subject.effort.scripts), subject.skill.is_plugin
    result.checked, result.suppressed = not subject.untried, suppressed
    result.suggestions += _muted(examination, target, installer, found, suppressed)
    if subject.untried:
        result.reason = _LEFT_OUT
        if not blocks:
            result.verdict, result.cause = "error", "environment"
    return result


def check_scripts(
    examination: Examination, target: Target, installer: Installer, bundle: Bundle, scripts: frozenset[str]
) -> list[Finding]:
    """For a run: what is proven of the documented calls of these scripts, whatever the sentences say."""
    subject = _subject(examination, target, bundle, CommandsOnly)
    found = [fault for fault in find_faults(subject, installer, scripts) if fault.entries]
    causes = one_for_each_cause(fault for fault in found if fault.proven)
    put_to_proof(subject, causes, {key for fault in found for key in fault.keys}, installer)
    return [fault for fault in causes if fault.proven]


def mender_for(examination: Examination, manual: Manual, base: Callable[[], Bundle | None]) -> Mender:
    return Mender(manual=manual, base=base, known_packages=LIGHT, examination=examination)


def _subject(examination: Examination, target: Target, bundle: Bundle, reading: type[Manual]) -> Subject:
    base = (
        cache(partial(examination.base_bundle, target, whole=False)) if examination.changed else lambda: None
    )
    return Subject(bundle, target.contract, examination.now, base, examination.losses, reading)


def _may_be_no_skill(subject: Subject) -> bool:
    """An index, a template's fragment or a site's `skill.md`: it never loaded, and isn't among the skills."""
    skill, base = subject.skill, subject.base()
    if "skills" in skill.path.split("/") or (base and not base.main.skill.problem):
        return False
    if skill.manifest == "skill.md" and (_SERVED.search(skill.path) or _BY_ITS_URL.search(subject.readmes)):
        return True
    if len(subject.skills) == 1:
        return False
    return not re.search(r"(?mi)^(name|description):", subject.manual.text.partition("\n#")[0])


def _unsuppressed(
    subject: Subject, faults: list[Finding], configured: Mapping[str, str]
) -> tuple[list[Finding], list[Suppressed]]:
    kept, suppressed = [], {}
    for fault in faults:
        written = written_reason(subject.files, fault.symptom)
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
    found: list[Finding],
    suppressed: list[Suppressed],
) -> Iterator[Suggestion]:
    """The suppressed defects that would block, since the base doesn't have them."""
    path, reasons = target.skill.path, {each.fingerprint: each.reason for each in suppressed}
    marked = {fingerprint(path, fault.symptom.key): fault.symptom for fault in found if fault.proven}
    if reasons.keys().isdisjoint(marked) or not examination.changed or not examination.at_base(target.skill):
        return
    old = _keys_at_base(examination, target, installer, suppressed_too=True)
    for mark, symptom in marked.items():
        if mark in reasons and symptom.key not in old.defects:
            yield replace(as_muted(target.skill, symptom, reasons[mark]), source="check")


def _keys_at_base(
    examination: Examination, target: Target, installer: Installer, *, suppressed_too: bool = False
) -> _AtBase:
    """Keys, unlike fingerprints, stay the same when a skill is moved."""
    before, skill, contract = examination.before, examination.at_base(target.skill), target.contract
    if not before or not skill:
        return _AtBase()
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
    failing = {entry.text for fault in faults if _was_broken(fault) for entry in fault.entries}
    if not suppressed_too:
        faults, _ = _unsuppressed(subject, faults, {})
    defects = filter(_was_broken, faults)
    return _AtBase(
        all=frozenset(key for fault in faults for key in fault.keys),
        defects=frozenset([each.symptom.key for each in defects] + ["frontmatter"] * bool(skill.problem)),
        sound_commands=frozenset(entry.text for entry in subject.manual.tools) - failing,
    )


def _was_broken(fault: Finding) -> bool:
    """Advice on what still worked, such as an import that no command reached, doesn't excuse breaking it."""
    if fault.proven or fault.symptom.key.startswith("link "):
        return True
    was_only_read = fault.symptom.defect in {"dependency", "interface"} and not fault.symptom.happened
    return bool(fault.entries) and not was_only_read
