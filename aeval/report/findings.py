"""A result's suggestions, each once, however many runs or commands found it."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct, structs

from aeval.records.result import Result, SkillResult, Suggestion


class ReportedFinding(Struct):
    skill: SkillResult
    suggestion: Suggestion


def distinct(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    """One per fingerprint or identical patch: the gravest, then the validated one, then a run's."""
    kept: list[Suggestion] = []
    by_fingerprint: dict[str, str] = {}
    by_patch: dict[str, str] = {}
    for each in sorted(suggestions, key=lambda each: (each.level, not each.validated, each.source != "run")):
        same = by_fingerprint.get(each.fingerprint) or by_patch.get(each.patch or "")
        by_fingerprint[each.fingerprint] = same or each.fingerprint
        if not same:
            kept.append(each)
            if each.patch:
                by_patch[each.patch] = each.fingerprint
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
