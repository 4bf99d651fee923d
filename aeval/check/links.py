"""Whether the links in a skill's text still lead somewhere once it is installed."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from aeval.check.paths import DEAD_SYMLINK, NOWHERE, SHIP_IT, successors
from aeval.check.sightings import line_at
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.markdown import Page, without_code
from aeval.examine.snapshots import LINK
from aeval.grade.findings import Finding
from aeval.grade.symptoms import Symptom
from aeval.paths import parent
from aeval.records.result import Defect

_LINK = re.compile(r"\[(?<![!\w\]]\[)[^\[\]\n]*\]\(<?([^\s()<>#?]++)[^()\n]*\)")
_NO_RELATIVE_PATH = re.compile(r"^([\w+.-]+:|[/~]|www\.)|[{$*]|\.\.\.")
_OWN_PAGE = re.compile(r"(?i)([^/]+/)?(?!readme|index)[^/]+")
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
        in_prose = _links_in_prose(manual.page(page)) if faults else set()  # parsing a page is slow
        yield from (fault for written, fault in faults.items() if written in in_prose)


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


def _links_in_prose(page: Page) -> set[str]:
    """Leaves out the links that are only shown, as code or in a quoted example."""
    return {
        link
        for each in page.paragraphs
        if "](" in each.text
        for link in _LINK.findall(_QUOTED.sub("", without_code(each.text)))
    }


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
    if meant := successors(subject, file):
        return _misses(subject, link, in_manifest, meant)
    is_ours = file.partition("/")[0] in subject.manual.paths or file.endswith(".md")
    if not in_manifest:  # other pages are often copies from elsewhere, with links that nobody follows
        is_ours = bool(_OWN_PAGE.fullmatch(link.page)) and file.endswith(".md")
        is_ours &= posixpath.dirname(file) in subject.manual.paths or file.startswith("references/")
    is_theirs = file.startswith(".") or reading.is_made_by_reader(subject.manual, file)
    return _misses(subject, link, False, []) if is_ours and not is_theirs else None


def _misses(subject: Subject, link: Link, confirmed: bool, meant: list[str], advice: str = "") -> Finding:
    """Links that miss their files by the same folder are one mistake."""
    folder, name = posixpath.split(link.file)
    slip = "" if meant or confirmed else f"{folder} for ?"
    if meant and posixpath.basename(meant[0]) == name:
        slip = f"{folder} for {posixpath.dirname(meant[0])}"
    renames = {link.file: meant} if meant else {}
    return Finding([_symptom(subject, link, "path", link.file)], confirmed, advice, renames, slip)


def _outward(subject: Subject, link: Link) -> Finding | None:
    def advise(cause: str, advice: str) -> Finding:
        symptom = _symptom(subject, link, "not_shipped", cause)
        return Finding([symptom], False, advice, slip=f"{posixpath.dirname(link.file)} for ?")

    there = subject.in_repository(link.file)
    if there in subject.losses.files:
        meant = [subject.skill.route_to(new) for new in filter(None, [subject.losses.files[there]])]
        return _misses(subject, link, True, meant, "This change removed it.")
    if _is_a_template(link.page) or link.page.lower().startswith(
        "readme."
    ):  # which is read in the repository
        return None
    if subject.is_in_plugin(there) and subject.revision.snapshot.exists(there):
        return None
    if there not in subject.repository and there not in subject.skills:
        if link.page != subject.skill.manifest or not _SUFFIX.search(link.file):
            return None
        name = posixpath.basename(there)
        if len(namesakes := subject.named(name)) == 1:
            return advise("out of the repository", f"The repository has `{namesakes[0]}`.")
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
