"""Files that git can't check out as they are on Windows or macOS."""

import re
from collections.abc import Iterator

from aeval.check.platforms import is_far_fetched
from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.examine.snapshots import LINK
from aeval.grade.findings import Finding

_NOT_ON_WINDOWS = re.compile(r'(?i)[<>:"|?*\\]|[. ](/|$)|(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])([./]|$)')


def unfit_names(subject: Subject) -> Iterator[Finding]:
    skill, seen = subject.skill, dict[str, str]()
    on_windows = "windows" in subject.revision.platforms
    for path in subject.revision.snapshot.under(skill.path):
        if skill.is_plugin and subject.other_skill_at(path):
            continue
        name, sure, minor = skill.route_to(path), on_windows, False
        if _NOT_ON_WINDOWS.search(path):
            title, advice = f"Windows can't have a file named `{path}`", "Cloning the repository fails there."
        elif (other := seen.setdefault(path.lower(), name)) != name:
            title = f"`{name}` and `{other}` are one file on Windows and macOS"
            advice, sure = "Rename or remove one.", on_windows or "macos" in subject.revision.platforms
        elif subject.repository[path].mode == LINK and _is_needed(subject, name):
            title = f"`{name}` is a symbolic link, which Git for Windows checks out as a line of text"
            advice, minor = "Commit a copy in its place.", is_far_fetched(subject, "windows")
        else:
            continue
        place = (name if name in subject.files else skill.manifest), 1
        yield fault_at(
            place, "checkout", title, advice, key=f"{name}: checkout", sure=sure, slip=advice, minor=minor
        )


def _is_needed(subject: Subject, name: str) -> bool:
    if subject.skill.is_plugin:
        return bool(re.match(r"(skills|commands|agents|hooks)(/|$)", name))
    is_named = re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", subject.manual.text)
    return name == subject.skill.manifest or bool(is_named and name not in {"AGENTS.md", "CLAUDE.md"})
