"""Whether the links in a skill's text still lead somewhere once it is installed."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from aeval.check.copies import OTHER_MANIFESTS
from aeval.check.paths import DEAD_SYMLINK, NOWHERE, SHIP_IT, above, successors
from aeval.check.sightings import line_at
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.markdown import Page, without_code
from aeval.examine.snapshots import LINK
from aeval.grade.findings import Finding
from aeval.grade.symptoms import Symptom
from aeval.paths import ancestors, is_within, parent
from aeval.records.result import Defect

_LINK = re.compile(r"\[(?<![!\w\]]\[)[^\[\]\n]*\]\(<?([^\s()<>#?]++)[^()\n]*\)")
_NO_RELATIVE_PATH = re.compile(r"^([\w+.-]+:|[/~]|www\.)|[{$*]|\.\.\.")
_IN_ANY_FOLDER = re.compile(r"(?i)(skill|readme|index)\.\w+")
_SENDS_THE_AGENT = re.compile(r"(?i)\b(read|load|follow|open)\b[^.|]{0,80}$")
_QUOTED = re.compile(r'(?<!\S)"\S[^"\n]{0,200}"')
_SUFFIX = re.compile(r"\.\w+$")


class Link(NamedTuple):
    page: str
    written: str
    file: str
    """Where it leads, from the skill's folder."""


def link_faults(subject: Subject) -> Iterator[Finding]:
    manual = subject.manual
    for page in manual.page_names:
        faults = {
            link.written: fault
            for link in _dead_links(subject, page)
            if (fault := _outward(subject, link) if link.file.startswith("../") else _inward(subject, link))
        }
        leads = _links_in_prose(manual.page(page)) if faults else {}  # parsing a page is slow
        for written in (each for each in faults if each in leads):
            fault = faults[written]
            # Other pages are often copies from elsewhere, with links that nobody follows.
            is_aside = fault.minor or page != subject.skill.manifest
            fault.minor = is_aside and not fault.proven and not any(map(sends_the_agent, leads[written]))
            yield fault


def is_installed_with(subject: Subject, there: str) -> bool:
    """Whether a path outside the skill goes with it: in its plugin for any host, or in an outer skill."""
    exists = subject.revision.snapshot.exists
    return subject.is_in_plugin(there) or any(
        is_within(there, root)
        for root in ancestors(subject.skill.path)
        if root in subject.skills
        or any(exists(posixpath.normpath(f"{root}/{name}")) for name in OTHER_MANIFESTS)
    )


def sends_the_agent(before: str) -> bool:
    """Whether the words before a file's name are an instruction, and not a mere "see also"."""
    return bool(_SENDS_THE_AGENT.search(before[-100:]))


def counterparts(subject: Subject, file: str) -> list[str]:
    """The installed files that a wrong path plainly means. A name that any folder has says nothing."""
    found = successors(subject, file)
    if _IN_ANY_FOLDER.fullmatch(posixpath.basename(file)):
        return [each for each in found if each.lower() == file.lower()]
    there = above(subject, file)
    return [subject.skill.route_to(there)] if there and is_installed_with(subject, there) else found


def _dead_links(subject: Subject, page: str) -> Iterator[Link]:
    """Those to a relative path that isn't installed, read from the page or from the skill's folder."""
    manual = subject.manual
    for written in dict.fromkeys(_LINK.findall(subject.files[page].text)):
        if _NO_RELATIVE_PATH.search(written):
            continue
        file = posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(written)))
        installed = file == "." or not manual.paths.isdisjoint((file, posixpath.normpath(unquote(written))))
        if not installed and subject.in_repository(file) not in manual.bundle.include:
            yield Link(page, written, file)


def _links_in_prose(page: Page) -> dict[str, list[str]]:
    """With the words before each use. Leaves out those only shown, as code or in a quoted example."""
    leads: dict[str, list[str]] = {}
    for text in (_QUOTED.sub("", without_code(each.text)) for each in page.paragraphs if "](" in each.text):
        for link in _LINK.finditer(text):
            leads.setdefault(link[1], []).append(text[max(0, link.start() - 100) : link.start()])
    return leads


def _is_a_template(page: str) -> bool:
    """Its links hold where it is copied to."""
    return bool(re.search(r"(?i)(^|/)(assets|templates?)/|\btemplates?\.|_template\.", page))


def _inward(subject: Subject, link: Link) -> Finding | None:
    file, in_manifest = link.file, link.page == subject.skill.manifest
    if entry := subject.repository.get(subject.in_repository(file)):
        symptom = _symptom(subject, link, "not_shipped", file)
        return Finding([symptom], True, DEAD_SYMLINK) if entry.mode == LINK else None
    if subject.had(file):
        return _misses(subject, link, True, successors(subject, file), "This change removed it.")
    if _is_a_template(link.page):
        return None
    if not _SUFFIX.search(file) or posixpath.normpath(link.written) in subject.repository:
        return None
    if meant := [each for each in counterparts(subject, file) if each != link.page]:
        # An agent finds a file that is so near, but a change has no reason to send it searching.
        base = subject.base() if in_manifest else None
        is_new = base and link.page in base.main.files and link.written not in base.main.files[link.page].text
        return _misses(subject, link, bool(is_new), meant)
    is_ours = file.partition("/")[0] in subject.manual.paths or file.endswith(".md")
    is_theirs = file.startswith(".") or reading.is_made_by_reader(subject.manual, file)
    return _misses(subject, link, False, []) if is_ours and not is_theirs else None


def _misses(subject: Subject, link: Link, confirmed: bool, meant: list[str], advice: str = "") -> Finding:
    """Links that miss their files only by the folder are one mistake, and so are all that mean no file."""
    folder, name = posixpath.split(link.file)
    slip = "" if meant or confirmed else "dead links"
    if meant and posixpath.basename(meant[0]) == name:
        slip = f"{folder} for {posixpath.dirname(meant[0])}" if confirmed else "misplaced"
    renames = {link.file: meant} if meant else {}
    return Finding([_symptom(subject, link, "path", link.file)], confirmed, advice, renames, slip)


def _outward(subject: Subject, link: Link) -> Finding | None:
    def advise(cause: str, advice: str, *, is_a_slip: bool = False) -> Finding:
        symptom = _symptom(subject, link, "not_shipped", cause)
        return Finding([symptom], False, advice, slip="links out", minor=not is_a_slip)

    there = subject.in_repository(link.file)
    if there in subject.losses.files:
        meant = [subject.skill.route_to(new) for new in filter(None, [subject.losses.files[there]])]
        return _misses(subject, link, True, meant, "This change removed it.")
    # A README is read in the repository.
    if _is_a_template(link.page) or link.page.lower().startswith("readme."):
        return None
    if subject.revision.snapshot.exists(there) and is_installed_with(subject, there):
        return None
    if there not in subject.repository and there not in subject.skills:
        if link.page != subject.skill.manifest or not _SUFFIX.search(link.file):
            return None
        name = posixpath.basename(there)
        if len(namesakes := subject.named(name)) == 1:
            return advise("out of the repository", f"The repository has `{namesakes[0]}`.", is_a_slip=True)
        # Where neither its name nor its folder is known, it is an example, or a file of the user's.
        is_ours = namesakes or subject.revision.snapshot.exists(parent(there))
        return advise("out of the repository", NOWHERE) if is_ours else None
    if other := subject.other_skill_at(there):
        # Hosts install skills side by side, whatever folders the repository sorts them into.
        beside = f"../{posixpath.basename(other)}"
        advice = f"Installed skills lie side by side, so it is at `{beside}`."
        return None if link.file.startswith(beside) else advise(other, advice)
    return None if subject.is_used_in_place else advise("out of the skill", SHIP_IT)


def _symptom(subject: Subject, link: Link, defect: Defect, cause: str) -> Symptom:
    text = subject.files[link.page].text
    return Symptom(
        defect=defect,
        title=f"The link to `{link.written}` leads nowhere once the skill is installed",
        file=link.page,
        line=line_at(text, max(0, text.find(f"]({link.written}"))),
        key=f"link {cause}",
        subject=link.written,
    )
