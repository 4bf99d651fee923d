"""A whole `aeval check`: each selected skill and plugin, or its last result if that still holds."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from aeval.check.copies import is_unused
from aeval.check.memory import Memory
from aeval.examine.examination import Examination
from aeval.grade.skill import outline, unjudged
from aeval.paths import is_within
from aeval.records.contract import Target
from aeval.records.result import OTHER_MACHINES, SkillResult, Suggestion
from aeval.runs.batch import Batch
from aeval.runs.run import Run
from aeval.text import plural

if TYPE_CHECKING:
    from aeval.install.installer import Installer

_UNUSED = "No host installs it: it is a spare copy, a template or archived. Give its path to check it."
_MOST_ALIKE = 3


def check_skills(run: Run, *, in_full: bool = False) -> None:
    """Fills in the run's result."""
    examination, memory, batch = run.examination, Memory(run), Batch(run, run.examination.plugins)
    # Threads would only slow the look-ups down, and with nothing to check no sandbox is tried.
    known = {
        target.skill: _left_out(examination, target) or memory.recall(target)
        for target in (*examination.targets, *examination.plugins)
    }
    with ExitStack() as stack:
        if not all(known.values()):
            from aeval.install.installer import Installer

            installer = stack.enter_context(Installer(run.settings))
            memory.sandbox = installer.backend.name

        def check(target: Target) -> SkillResult:
            return known[target.skill] or batch.scheduler.one(partial(_check, run, target, installer, memory))

        batch.judge_all(check)
    memory.save()
    run.result.sandbox = memory.sandbox
    skills = run.result.skills
    if not in_full:
        _once_for_each_kind(examination, skills)
    run.result.skills = _with_plugins(skills[: len(examination.targets)], skills[len(examination.targets) :])


def check_plugins(run: Run, installer: "Installer") -> None:
    """For `aeval run`: a plugin that can't load fails there too."""
    from aeval.check.skill import check_skill

    results = []
    for target in () if run.result.interrupted else run.examination.plugins:
        try:
            results.append(check_skill(run.examination, target, installer))
        except Exception as error:  # as with a skill, one bad plugin doesn't stop the others
            results.append(unjudged(target, error, []))
    run.result.skills = _with_plugins(run.result.skills, results)


def _left_out(examination: Examination, target: Target) -> SkillResult | None:
    """Nobody is hurt by the faults of a skill that nobody gets. One that is named or changed is checked."""
    skill = target.skill
    if target.reason != "all" or skill.is_plugin or not is_unused(examination.now.catalogue, skill.path):
        return None
    is_changed = any(is_within(path, skill.path) for path in examination.changed)
    if is_changed and examination.answers_for_the_change(target.reason):
        return None
    return outline(target, "skipped", reason=_UNUSED)


def _check(run: Run, target: Target, installer: "Installer", memory: Memory) -> SkillResult:
    from aeval.check.skill import check_skill
    from aeval.check.subject import Effort

    result = check_skill(run.examination, target, installer, effort := Effort())
    if not effort.was_cut_short:
        memory.keep(target, result)
    return result


def _with_plugins(skills: list[SkillResult], plugins: list[SkillResult]) -> list[SkillResult]:
    """A plugin is listed only where there is something to say. A skill at its root speaks for it."""
    by_path = {skill.path: skill for skill in skills}
    for plugin in plugins:
        plugin.is_plugin = True
        if not (plugin.suggestions or plugin.suppressed or plugin.verdict != "pass"):
            continue
        if (skill := by_path.setdefault(plugin.path, plugin)) is not plugin:
            skill.suggestions = _told_once(skill.suggestions, plugin.suggestions)
            skill.suppressed = list(
                {it.fingerprint: it for it in skill.suppressed + plugin.suppressed}.values()
            )
            if plugin.verdict != "pass" and skill.verdict != "fail":
                skill.verdict, skill.cause, skill.reason = plugin.verdict, plugin.cause, plugin.reason
    return list(by_path.values())


def _told_once(skills: list[Suggestion], plugins: list[Suggestion]) -> list[Suggestion]:
    """A skill and its plugin may run the same script, or one run what the other only ships."""
    blocked = {(each.path, each.line, each.defect) for each in plugins if each.level == "LV1"}
    own = [
        each for each in skills if each.level == "LV1" or (each.path, each.line, each.defect) not in blocked
    ]
    once: dict[str, Suggestion] = {}
    for each in sorted(own + plugins, key=lambda each: each.level):
        once.setdefault(each.fingerprint, each)
    return list(once.values())


def _once_for_each_kind(examination: Examination, skills: list[SkillResult]) -> None:
    """Some advice holds for many skills alike. A change gets that on other machines only for its files."""
    habits = Counter(_habit(each) for skill in skills for each in skill.suggestions)
    first: dict[str, Suggestion] = {}
    for skill in skills:
        kept, is_a_change = [], examination.answers_for_the_change(skill.selected)
        for each in skill.suggestions:
            if each.defect in OTHER_MACHINES:
                kind: str = each.defect
            elif is_a_change and not each.pre_existing:
                kind = ""  # it is the author's to mend now, each with its own fix
            elif _habit(each) and habits[_habit(each)] > _MOST_ALIKE:
                kind = _habit(each)
            elif "has no skill" in each.title:
                kind = each.title  # one name is lost, however many texts have it
            else:  # the same skill may be in several plugins
                kind = "" if each.patch else f"{skill.name} {each.evidence}"
            if each.level == "LV1" or not kind:
                kept.append(each)
            elif is_a_change and kind == each.defect and each.path not in examination.changed:
                continue
            elif kind in first:
                first[kind].more_skills += 1
            else:
                kept.append(first.setdefault(kind, replace(each)))
        skill.suggestions = kept
    for each in first.values():
        if each.more_skills:
            note = f" So too in {plural(each.more_skills, 'other skill')}; `aeval check --list` names them."
            each.evidence += note
            each.explanation = each.explanation and replace(
                each.explanation, happened=each.explanation.happened + note
            )


def _habit(advice: Suggestion) -> str:
    """An author writes every frontmatter and manifest, and every way to a skill's files, in one manner."""
    if advice.level == "LV2" and advice.defect == "dependency" and not advice.patch:
        return advice.title.partition(" imports ")[2]  # as from a module that they share
    is_habit = advice.defect == "frontmatter" or "holds only in" in advice.title
    is_habit |= "earlier versions refuse" in advice.evidence or "hides the skill" in advice.title
    return advice.pattern if is_habit and advice.level == "LV2" else ""
