"""Files that a text gives as the skill's own, outside its commands and links, and that aren't anywhere."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.paths import SHIP_IT, above, is_anchored, judge_path, lookalikes
from aeval.check.sightings import WrittenPath, fault_at, paths_in
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.manual import SHELL_LANGUAGES
from aeval.grade.findings import Finding
from aeval.hosts import PLUGIN_ROOT
from aeval.paths import is_within

_ONLY_SKILLS_HAVE = {"references", "reference"}
_FILE = re.compile(
    r"(?:(\S{0,200}PLUGIN_ROOT\}?|.{0,200}skills/[\w-]+|[$<{~][^/]*)/)?"
    r"((?:\.\.?/)*[\w-][\w./-]*\.[a-zA-Z]\w{0,7})"
)
_SHARED = re.compile(r"/(references?|_?shared|templates|scripts)/.*\.(md|py|sh)$|/SKILL\.md$")
_MAY_BE_ABSENT = re.compile(
    r"(?i)\b(e\.g|examples?:|for example|such as|like|if (it |they )?(exists?|present|available)|optional"
    r"|planned|todo|future|coming|your|user's|project's|creat(e|es|ed|ing)|writes?|generate[sd]?|sav(e|es|ed)|add"
    r"|formerly|previously|renamed|removed|moved|no longer|used to)\b"
)
_AS_ITS_OWN = re.compile(
    r"(?i)\b(bundled|included|provided|resources|references?|(helper|available) scripts)\b"
)


def missing_files(subject: Subject) -> Iterator[Finding]:
    for use in paths_in(subject, "/"):
        if not (parts := _FILE.fullmatch(use.path)) or not use.page.endswith(".md"):
            continue
        path = posixpath.normpath(parts[2])
        advice = _why_it_is_lost(subject, use, parts[1] or "", path)
        if advice is not None and _is_meant(subject, use, path):
            place, title = (use.page, use.line), f"`{use.path}` isn't shipped"
            yield fault_at(
                place, "not_shipped", title, advice, key=f"link {path}", slip=advice[:7] or "nowhere"
            )


def _why_it_is_lost(subject: Subject, use: WrittenPath, start: str, path: str) -> str | None:
    """None where it is there, or may be someone else's. Empty where there is no more to say."""
    manual, skill, exists = subject.manual, subject.skill, subject.revision.snapshot.exists
    if PLUGIN_ROOT in start:
        if not skill.plugin or exists(posixpath.normpath(f"{skill.plugin}/{path}")):
            return None
        return _lookalike(subject, path)
    if skill.is_plugin or path in manual.paths or (start and not is_anchored(subject, use.path)):
        return None
    places = [
        subject.in_repository(each) for each in (path, posixpath.join(posixpath.dirname(use.page), path))
    ]
    there, is_main = next(filter(exists, places), ""), use.page == skill.manifest
    if path.startswith("../"):
        if (
            not is_main
            or subject.is_used_in_place
            or subject.other_skill_at(there)
            or not _SHARED.search(path)
        ):
            return None
        return (None if subject.is_in_plugin(there) else f"It needs `{there}`. {SHIP_IT}") if there else ""
    # A file at the top of an installed skill, such as `config.json`, is often its user's to write.
    if there or ("/" not in path and not start) or ("skills/" in start and not (is_main and "/" in path)):
        return None
    is_a_skills = path.partition("/")[0] in _ONLY_SKILLS_HAVE
    if (there := above(subject, path)) and is_main and is_a_skills and not subject.is_used_in_place:
        return f"It is at `{there}`, and not in the skill's folder."
    namesakes = (*subject.named(posixpath.basename(path)), *subject.files)
    if not start and any(f"/{each}".endswith(f"/{path}") for each in namesakes):
        return None  # another skill's, as in "see that skill's `references/x.md`"
    if start or (is_a_skills and is_main) or _is_among_its_own(subject, use, path):
        return _lookalike(subject, path)
    return None


def _lookalike(subject: Subject, path: str) -> str:
    meant = [path] if path in subject.files else lookalikes(subject, path)
    return f"`{meant[0]}` is in the skill." if meant else ""


def _is_among_its_own(subject: Subject, use: WrittenPath, path: str) -> bool:
    """Projects have a `scripts/` and a `templates/` too, so it takes files like it there, or a heading."""
    (folder, name), top = posixpath.split(path), path.partition("/")[0]
    suffix = posixpath.splitext(name)[1]
    has_its_like = any(is_within(each, top) and each.endswith(suffix) for each in subject.files)
    lines = (line for line in subject.files[use.page].text.split("\n") if use.path in line)
    if top in subject.files or any(map(reading.speaks_of_another_project, lines)):
        return False
    if use.page != subject.skill.manifest:
        return has_its_like and folder in subject.manual.paths and top in {*_ONLY_SKILLS_HAVE, "assets"}
    if has_its_like and folder in subject.manual.paths:
        return True
    could_be = top in {"scripts", "assets", "templates"} or top in subject.manual.paths
    return could_be and any(map(_AS_ITS_OWN.search, use.surroundings(subject)[0][1:]))


def _is_meant(subject: Subject, use: WrittenPath, path: str) -> bool:
    manual, name = subject.manual, posixpath.basename(path)
    if reading.is_stand_in(name) or name.startswith(".") or use.before.endswith("]("):
        return False
    if re.search(rf"(?<!skill)['’]s\s+`?{re.escape(use.path)}", manual.text) or re.search(
        r"['’]s `", use.before
    ):
        return False
    if reading.is_about_skills(manual) and not subject.skill.is_plugin:
        return False
    # What follows a listed file describes it, in any words.
    is_listed = not re.search(r"[^\W\d]", use.before.rpartition("|")[2]) and "(" not in use.after[:6]
    if _MAY_BE_ABSENT.search(use.before if is_listed else f"{use.before} {use.after}"):
        return False
    if fence := use.surroundings(subject)[1]:
        is_used = use.path[0] in "$<{" or re.search(r"(?i)\b(cat|cp|read|load|see):? $", use.before)
        if not is_used or '":' in use.before or fence.language not in SHELL_LANGUAGES:
            return False
    runs = (each for each in manual.tools if each.call.script.value == use.path and reading.is_command(each))
    if any(
        (each.place and each.place.found)
        or reading.is_in_another_project(manual, each)
        or judge_path(subject, each)
        for each in runs
    ):
        return False  # the rules for commands have had their say
    return not reading.is_made_by_reader(manual, path)
