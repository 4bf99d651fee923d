"""Files that a text gives as the skill's own, outside its commands and links, and that aren't anywhere."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from aeval.check.host_text import is_set_by_text
from aeval.check.links import counterparts, is_installed_with, sends_the_agent
from aeval.check.paths import SHIP_IT, above, is_anchored, judge_path
from aeval.check.sightings import WrittenPath, fault_at, paths_in, rewritten
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.documented.manual import SHELL_LANGUAGES
from aeval.fixes import Fix
from aeval.grade.findings import Finding
from aeval.hosts import PLUGIN_ROOT

_ONLY_SKILLS_HAVE = {"references", "reference"}
_FILE = re.compile(
    r"(?:(\S{0,200}PLUGIN_ROOT\}?|.{0,200}skills/[\w-]+|[$<{~][^/]*)/)?"
    r"((?:\.\.?/)*[\w-][\w./-]*\.[a-zA-Z]\w{0,7})"
)
_SHARED = re.compile(r"/(references?|_?shared|templates|scripts)/.{0,300}\.(md|py|sh)$|/SKILL\.md$")
_MAY_BE_ABSENT = re.compile(
    r"(?i)\b(e\.g|examples?:|for example|such as|like|if (it |they )?(exists?|present|available)|optional"
    r"|planned|todo|future|coming|your|user's|project's|creat(e|es|ed|ing)|writes?|generate[sd]?|sav(e|es|ed)|add"
    r"|formerly|previously|renamed|removed|moved|no longer|used to)\b"
)
_ANOTHERS = re.compile(
    r"(?:['’]s |\bits |`[a-z]\w*+[-:][\w:-]++`[^`|:→—-]{1,9})(?:`[^` ]{1,99}`(?:,|,? and|,? or) ){0,4}`?$"
)
"""What comes before a file of another skill's: that one's name, in any language, and more of its files."""
_SEE = re.compile(r"(?i)\b(see|refer to|consult)\W{1,5}$")
_NEARBY_LINES = 4


@lru_cache(maxsize=2)
def _lost_files(subject: Subject) -> list[tuple[WrittenPath, str, str, str]]:
    """Each with the folder that it starts at, its path from there, and what there is to say."""
    found = []
    for use in paths_in(subject, "/"):
        if (parts := _FILE.fullmatch(use.path)) and use.page.endswith(".md"):
            start, path = parts[1] or "", posixpath.normpath(parts[2])
            advice = _why_it_is_lost(subject, use, start, path)
            if advice is not None and _is_meant(subject, use, path):
                found.append((use, start, path, advice))
    return found


def missing_files(subject: Subject) -> Iterator[Finding]:
    for use, start, path, advice in _lost_files(subject):
        meant = [each for each in _counterparts(subject, path) if each != use.page]
        is_main = use.page == subject.skill.manifest or subject.skill.is_plugin
        cure = (
            _repointed(subject, use.page)
            if _is_whole(use) and not start and _moved_to(subject, path)
            else None
        )
        # A reader easily finds a file that is so near, so it takes words that send one there.
        matters = sends_the_agent(use.before) or bool(_SEE.search(use.before) if cure else is_main)
        yield fault_at(
            (use.page, use.line),
            "not_shipped",
            f"`{use.path}` isn't shipped",
            f"It may mean `{meant[0]}`." if meant else advice,
            key=f"link {path}",
            cure=cure,
            slip=use.page if cure else advice[:7] or "nowhere",
            minor=not matters,
        )


def _counterparts(subject: Subject, path: str) -> list[str]:
    if path.startswith("../"):
        return []
    return [path] if path in subject.files else counterparts(subject, path)


def _is_whole(use: WrittenPath) -> bool:
    """After a space in backticks, it may be only the end of a path."""
    return use.before.endswith("`") or use.before.count("`") % 2 == 0


def _moved_to(subject: Subject, path: str) -> str:
    """The one installed file that it plainly means, if that has the same name."""
    meant = _counterparts(subject, path)
    return meant[0] if len(meant) == 1 and posixpath.basename(meant[0]) == posixpath.basename(path) else ""


def _repointed(subject: Subject, page: str) -> Fix:
    """Only the paths that this rule finds lost are changed."""
    lost = {
        use.path: _moved_to(subject, path)
        for use, start, path, _ in _lost_files(subject)
        if use.page == page and _is_whole(use) and not start
    }
    return rewritten(subject, r"(?:[\w$<{}>/~-]|\.(?=[\w./]))++", lambda it: lost.get(it[0]) or it[0], [page])


def _why_it_is_lost(subject: Subject, use: WrittenPath, start: str, path: str) -> str | None:
    """None where it is there, or may be someone else's. Empty where there is no more to say."""
    manual, skill, exists = subject.manual, subject.skill, subject.revision.snapshot.exists
    if PLUGIN_ROOT in start:
        return "" if skill.plugin and not exists(posixpath.normpath(f"{skill.plugin}/{path}")) else None
    if skill.is_plugin or path in manual.paths or (start and not is_anchored(subject, use.path)):
        return None
    if start.startswith("$") and is_set_by_text(manual, re.sub(r"\W", "", start)):
        return None  # it may be set to any folder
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
        return (
            (None if is_installed_with(subject, there) else f"It needs `{there}`. {SHIP_IT}") if there else ""
        )
    # A file at the top of an installed skill, such as `config.json`, is often its user's to write.
    if there or ("/" not in path and not start) or ("skills/" in start and not (is_main and "/" in path)):
        return None
    is_a_skills = path.partition("/")[0] in _ONLY_SKILLS_HAVE
    is_ours = bool(start) or is_a_skills or _is_among_its_own(subject, use, path)
    if is_main and not subject.is_used_in_place and (there := above(subject, path)):
        has_the_folder = posixpath.dirname(path) in manual.paths and not path.endswith(SCRIPT_SUFFIXES)
        if is_ours or (has_the_folder and not is_installed_with(subject, there)):
            return f"It is at `{there}`, and not in the skill's folder."
    namesakes = (*subject.named(posixpath.basename(path)), *subject.files)
    if not start and any(f"/{each}".endswith(f"/{path}") for each in namesakes):
        return None  # another skill's, as in "see that skill's `references/x.md`"
    return "" if is_ours else None


def _is_among_its_own(subject: Subject, use: WrittenPath, path: str) -> bool:
    """Projects have a `scripts/` and a `docs/` too, so it takes a shipped file from there named nearby."""
    folder = posixpath.dirname(path)
    if folder not in subject.manual.paths or reading.speaks_of_another_project(use.before + use.after):
        return False
    lines = subject.files[use.page].text.split("\n")
    nearby = "\n".join(lines[max(0, use.line - 1 - _NEARBY_LINES) : use.line + _NEARBY_LINES])
    return any(each in nearby for each in subject.files if posixpath.dirname(each) == folder)


def _is_meant(subject: Subject, use: WrittenPath, path: str) -> bool:
    manual, name = subject.manual, posixpath.basename(path)
    if reading.is_stand_in(name) or name.startswith(".") or use.before.endswith("]("):
        return False
    if re.search(rf"(?<!skill)['’]s\s+`?{re.escape(use.path)}", manual.text) or _ANOTHERS.search(use.before):
        return False
    if reading.is_about_skills(manual) and not subject.skill.is_plugin:
        return False
    # What follows a listed file describes it, in any words.
    is_listed = not re.search(r"[^\W\d]", use.before.rpartition("|")[2]) and "(" not in use.after[:6]
    if _MAY_BE_ABSENT.search(use.before if is_listed else f"{use.before} {use.after}"):
        return False
    if fence := use.surroundings(subject)[1]:
        is_anchored_code = use.path[0] in "$<{" and fence.language != "text"
        is_used = is_anchored_code or re.search(r"(?i)\b(cat|cp|read|load|see):? $", use.before)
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
