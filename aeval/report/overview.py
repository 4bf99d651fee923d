"""The short part of a check: a count of passing skills, a line for each kind of advice, no repeats."""

from collections import Counter

from msgspec.structs import replace

from aeval.records.result import OTHER_MACHINES, SkillResult, Suggestion
from aeval.report.console import GREY, badge, styled
from aeval.text import one_line, plural

MOST_IN_FULL = 3
MOST_KINDS = 14
MOST_PLACES = 8
_KINDS = {
    "path": "wrong paths",
    "not_shipped": "not shipped",
    "interface": "unknown options",
    "dependency": "undeclared packages",
    "crash": "crashes",
    "interpreter": "wrong interpreter",
    "setup": "missing set-up",
    "procedure": "lost variables",
    "reference": "dead names",
    "host": "host's rules",
    "stripped_modes": "stripped modes",
    "symlinked": "linked folders",
    "es_module_project": "ES-module projects",
    "cp1252": "Windows output",
    "autocrlf": "Windows checkouts",
    "old_bash": "macOS bash",
    "spaced_path": "spaces in paths",
    "encoding": "Windows text files",
    "unix_only": "not on Windows",
    "not_on_macos": "not on macOS",
    "macos_only": "not on Linux",
    "old_python": "older Pythons",
    "zsh": "zsh",
    "checkout": "files' names",
}


def shortened(skills: list[SkillResult], *, in_full: bool) -> tuple[list[str], list[SkillResult]]:
    """The overview's lines, and the skills still to be shown in full, without the advice that it grouped."""
    advice = [each for skill in skills for each in skill.suggestions if each.level == "LV2"]
    pressing = [each for each in advice if each.defect not in OTHER_MACHINES and not each.pre_existing]
    if in_full:
        advice = []
    elif len(pressing) <= MOST_IN_FULL:
        advice = [each for each in advice if each not in pressing]
    grouped = set(map(id, advice))
    rest = [
        replace(skill, suggestions=[each for each in skill.suggestions if id(each) not in grouped])
        for skill in skills
    ]
    quiet = [skill for skill in rest if skill.verdict == "pass" and not skill.suggestions]
    passed = [each for each in quiet if not each.is_plugin]
    skipped = [each for each in rest if each.verdict == "skipped" and passed and not in_full]
    lines = [_passed(passed, len(skipped))] if passed else []
    shown = [each for each in rest if (each.verdict != "pass" or each.suggestions) and each not in skipped]
    return lines + _advice(advice), shown if in_full else _without_repeats(shown)


def _without_repeats(skills: list[SkillResult]) -> list[SkillResult]:
    """A mistake that blocks in many places is shown at the first, which names the others."""
    alike: dict[tuple[str, bool], list[Suggestion]] = {}
    for each in (each for skill in skills for each in skill.suggestions if each.level == "LV1"):
        alike.setdefault((each.pattern, each.validated), []).append(each)
    instead: dict[int, list[Suggestion]] = {}
    for first, *others in (group for group in alike.values() if len(group) > MOST_IN_FULL):
        places = [f"{one_line(each.path, 4096)}:{each.line}" for each in others[:MOST_PLACES]]
        more = f" and {len(others) - MOST_PLACES} more" * (len(others) > MOST_PLACES)
        mended = ", and `aeval apply` mends them all" * first.validated
        title = f"{first.title}. So too in {len(others)} other places: {', '.join(places)}{more}"
        instead[id(first)] = [replace(first, title=f"{title}. `--list` shows each{mended}")]
        instead |= {id(each): [] for each in others}
    return [
        replace(skill, suggestions=left)
        for skill in skills
        if (left := [it for each in skill.suggestions for it in instead.get(id(each), [each])])
        or not skill.suggestions
    ]


def _passed(skills: list[SkillResult], skipped: int) -> str:
    """One line for the skills that passed. It says how few had a script started, since most are prose."""
    started = [skill.scripts_tried for skill in skills if skill.scripts_tried]
    notes = [f"{plural(sum(started), 'script')} started in {len(started)}"] if started else []
    if prose := len(skills) - len(started):
        notes.append(f"frontmatter and references alone in {prose}")
    if suppressed := sum(len(skill.suppressed) for skill in skills):
        notes.append(f"{plural(suppressed, 'finding')} suppressed")
    if skipped:
        notes.append(f"{skipped} more skipped, as --list explains")
    names = one_line(skills[0].path) if len(skills) == 1 else plural(len(skills), "skill")
    return f"{badge('pass')} {styled(names, bold=True)}  {styled('; '.join(notes), GREY)}"


def _advice(advice: list[Suggestion]) -> list[str]:
    if not advice:
        return []
    kinds = Counter(each.defect for each in advice).most_common()
    kinds.sort(key=lambda kind: kind[0] in OTHER_MACHINES)
    heading = f"{styled('LV2  ', 'yellow', bold=True)} Advice, with one example of each kind"
    lines = [f"{heading}  {styled('--list shows it all', GREY)}"]
    for defect, count in kinds[:MOST_KINDS]:
        first = next(each for each in advice if each.defect == defect)
        count += sum(each.more_skills for each in advice if each.defect == defect)
        label = _KINDS.get(defect, defect.replace("_", " "))
        example = one_line(f"{one_line(first.path, 4096)}:{first.line}  {first.title}", 400)
        lines.append(f"{count:>9}  {label:<20} {styled(example, GREY)}")
    if more := sum(count for _, count in kinds[MOST_KINDS:]):
        lines.append(f"{more:>9}  of other kinds")
    return lines
