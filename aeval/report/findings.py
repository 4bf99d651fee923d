"""A result's suggestions, each once, however many runs or commands found it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from aeval.records.result import HarmfulPatch, Result, SkillResult, Suggestion


class ReportedFinding(Struct):
    skill: SkillResult
    suggestion: Suggestion


def weighed(suggestions: Sequence[Suggestion], everyones: Sequence[Suggestion]) -> list[Suggestion]:
    """With what any result saw go wrong with their patches, which outweighs all that went well."""
    harmful = [harm for each in everyones for harm in each.harmful]
    failed = {each.patch for each in everyones if each.patch and each.fresh_trials is False}
    copies = [structs.replace(each) for each in suggestions]
    doubted = []
    for each in copies:
        if each.patch in failed:
            each.fresh_trials = False
        if each.validated and (harm := next((harm for harm in harmful if _does(each, harm)), None)):
            each.validated, each.not_validated = False, harm.reason
            doubted.append(each)
    for needed in doubted:  # which grows
        for each in copies:
            if each.validated and each.source == needed.source and needed.fingerprint in each.needs:
                each.validated = False
                each.not_validated = "It works only with another fix, which isn't validated."
                doubted.append(each)
    return copies


def _does(suggestion: Suggestion, harm: HarmfulPatch) -> bool:
    """A run has tried what more its own patch does on the cases, and `check` hasn't."""
    own, harmful = _changes(suggestion.patch or ""), _changes(harm.patch)
    return harmful <= own if suggestion.source == "check" else harmful == own


def _changes(patch: str) -> set[str]:
    return {line for line in patch.splitlines() if not line.startswith((" ", "@@"))}


def distinct(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    """One per fingerprint or identical patch: the gravest, then the validated one, then a run's."""
    kept: list[Suggestion] = []
    by_fingerprint: dict[str, str] = {}
    by_patch: dict[str, str] = {}
    found = list(suggestions)
    found = weighed(found, found)
    for each in sorted(found, key=lambda each: (each.level, not each.validated, each.source != "run")):
        same = by_fingerprint.get(each.fingerprint) or by_patch.get(each.patch or "")
        by_fingerprint[each.fingerprint] = same or each.fingerprint
        if not same:
            kept.append(each)
            if each.patch:
                by_patch[each.patch] = each.fingerprint
        else:  # a merged result may be merged again
            first = next(other for other in kept if other.fingerprint == same)
            first.harmful = list(dict.fromkeys(first.harmful + each.harmful))
    return [renamed(each, by_fingerprint) for each in kept]


def renamed(suggestion: Suggestion, fingerprints: dict[str, str]) -> Suggestion:
    own = fingerprints.get(suggestion.fingerprint, suggestion.fingerprint)
    needs = dict.fromkeys(fingerprints.get(other, other) for other in suggestion.needs)
    return structs.replace(suggestion, fingerprint=own, needs=[other for other in needs if other != own])


def skills_by_path(result: Result) -> dict[str, list[SkillResult]]:
    """A skill has several entries where runs of different runtimes or models were merged."""
    skills: dict[str, list[SkillResult]] = {}
    for skill in result.skills:
        skills.setdefault(skill.path, []).append(skill)
    return skills


def findings(result: Result) -> list[ReportedFinding]:
    """Each distinct finding of a result, LV1 first."""
    found = []
    for entries in skills_by_path(result).values():
        reported = [(skill, each) for skill in entries for each in skill.suggestions]
        first_in = {(each.fingerprint, each.level): skill for skill, each in reversed(reported)}
        for each in distinct(each for _, each in reported):
            found.append(ReportedFinding(first_in[each.fingerprint, each.level], each))
    return sorted(found, key=lambda finding: finding.suggestion.level)


def without_repeats(result: Result) -> Result:
    """For showing: what several runtimes or models found stays only with the first of them."""
    kept = defaultdict(list)
    for finding in findings(result):
        kept[finding.skill.path, finding.skill.pool].append(finding.suggestion)
    skills = [structs.replace(skill, suggestions=kept[skill.path, skill.pool]) for skill in result.skills]
    return structs.replace(result, skills=skills)
