"""A skill's own folder as its text shows it: by a name that it no longer has, or drawn as a tree."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.sightings import fault_at, paths_in, rewritten
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.markdown import Block
from aeval.grade.findings import Finding

_INSTALLED = re.compile(r"(.{0,200}\.\w+/skills/)([a-z0-9-]+)/((?:scripts|references|assets|templates)\b.*)")
_BRANCH = re.compile(r"([│| ]*+)[├└]─++ ?([\w.-]++/?)(?!\S)(.*)")
_PART = re.compile(r"(scripts|references|assets|templates)/")
_NOT_YET = re.compile(r"(?i)optional|generated|created|ignore|planned|future|todo|runtime|cache|empty|\bif\b")


def by_another_name(subject: Subject) -> Iterator[Finding]:
    """The path goes through a skill that the repository lacks, to a file that this one has."""
    skill = subject.skill
    for use in paths_in(subject, "/skills/") if skill.path != "." else ():
        if not (parts := _INSTALLED.fullmatch(use.path)) or parts[2] in {skill.folder, skill.name}:
            continue
        name, rest = parts[2], parts[3]
        is_alike = set(name.split("-")) & set(skill.folder.split("-"))
        is_ours = rest in subject.files or (is_alike and rest in subject.manual.paths)
        if not is_ours or any(posixpath.basename(at) == name for at in subject.skills):
            continue
        if not reading.is_stand_in(name) and not reading.is_about_skills(subject.manual):
            title = f"`{use.path}` goes through `{name}`, but the skill's folder is `{skill.folder}`"
            cure = rewritten(subject, rf"/skills/{name}/", lambda _: f"/skills/{skill.folder}/")
            yield fault_at((use.page, use.line), "path", title, key=f"folder {name}", cure=cure)


def drawn_and_absent(subject: Subject) -> Iterator[Finding]:
    """A tree that starts at the skill's folder and has its `SKILL.md` tells the agent what it can open."""
    manual, skill = subject.manual, subject.skill
    text = subject.files[skill.manifest].text if skill.manifest in subject.files else ""
    for block in manual.page(skill.manifest).blocks if re.search(r"─ SKILL\.md", text) else ():
        top, drawn = block.text.split()[:1], list(_drawn(block))
        if not top or posixpath.basename(top[0].rstrip("/")) not in {skill.folder, skill.name}:
            continue
        lost = [
            (line, path)
            for line, path in drawn
            if _PART.match(path) and not subject.revision.snapshot.exists(subject.in_repository(path))
            if path.rstrip("/") not in manual.paths and not reading.is_stand_in(posixpath.basename(path))
        ]
        if lost and any(path == skill.manifest for _, path in drawn):
            more = f", nor {len(lost) - 1} more" if lost[1:] else ""
            title = f"`{lost[0][1]}` is drawn in the skill's folder and isn't shipped{more}"
            yield fault_at((skill.manifest, lost[0][0]), "not_shipped", title, key=f"link {lost[0][1]}")


def _drawn(block: Block) -> Iterator[tuple[int, str]]:
    """Each branch's line and path, but for those that it says may be absent."""
    above: dict[int, str] = {}
    for number, line in enumerate(block.text.split("\n"), block.line):
        if "──" in line:
            branch, depth = _BRANCH.match(line), line.index("──")
            name = branch[2] if branch and not _NOT_YET.search(branch[3]) and ".." not in branch[2] else ""
            above = {at: each for at, each in above.items() if at < depth} | {depth: name}
            if all(above.values()):
                yield number, posixpath.join(*above.values())
