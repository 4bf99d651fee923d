"""What a text names outside its commands and links: files in backticks, and skills, agents and commands."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.paths import successors
from aeval.check.sightings import fault_at, line_around, line_at, rewritten
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.examine.names import callees, calling
from aeval.grade.findings import Finding
from aeval.hosts import PLUGIN_ROOT, SKILL_DIR
from aeval.paths import is_within, relative
from aeval.records.losses import Departure

_FILE = re.compile(
    rf"`(?:(\{{baseDir\}}|\$\{{(?:{SKILL_DIR}|{PLUGIN_ROOT})\}})/)?"
    r"([\w./-]{1,300}\.[a-zA-Z]\w{0,7})`(?!\]\()"
)
_IN_ANY_PROJECT = re.compile(
    r"(?i)(readme|changelog|license|agents|claude|skill|requirements|package|pyproject|config|index|main)\.\w+"
)
ABOUT_THE_PAST = re.compile(
    r"(?i)\b(formerly|previously|renamed|replace[sd]|removed|retired|deprecated|legacy"
    r"|no longer|used to|old)\b"
)
_ANOTHER_THING = re.compile(
    r"(?i:\b(?:the|an?|your) (?:(?!(?:and|or|to|in|of|from|with|via|by|for|workflow)\b)\w+ `\0`"
    r"|`\0` (?!(?:and|or|to|in|of|from|with|for|is|workflow)\b)\w)"
    r"|\b(?:label\w*|tag(?:s|ged)?|branch|install):? (?:it |with |as ){0,2}`\0`)"
    r"|`\0`[^.`]{0,30}\b(?:PATH|installed)\b|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)\W{1,4}\0"
)
"""Searched for in a line that has `\\0` for a name: it is said to be a label, a program or such."""
_OF_THE_WEB = re.compile(
    r"(?i)\b(endpoints?|routes?|urls?|browser|curl|https?|servers?|services?|returns|GET)\b"
)
_CODE = (*SCRIPT_SUFFIXES, ".yaml", ".yml", ".toml")
_NO_CUE = "Nothing shows that the word stands for the {} there, so read the sentence before you apply it."
_INVOKED = re.compile(r"(?i)\b(run|invoke|type)\W{1,4}\0")


def removed_files(subject: Subject) -> Iterator[Finding]:
    manual = subject.manual
    for page in manual.page_names:
        text, seen = subject.files[page].text, set()
        for found in _FILE.finditer(text):
            start, path = found[1] or "", posixpath.normpath(found[2])
            if (start, path) in seen or (path in manual.paths and PLUGIN_ROOT not in start):
                continue
            seen.add((start, path))
            places = _readings(subject, page, start, path)
            if places and not any(map(subject.revision.snapshot.exists, places)):
                fault = _removed(subject, page, found, places)
                if fault and _is_in_a_sentence(subject, page, found):
                    yield fault


def _readings(subject: Subject, page: str, start: str, path: str) -> list[str]:
    """The places in the repository that it may stand for."""
    skill = subject.skill
    if PLUGIN_ROOT in start:
        return [posixpath.normpath(f"{skill.plugin}/{path}")] if skill.plugin else []
    if skill.is_plugin or path.startswith("/"):
        return []
    places = [
        subject.in_repository(path),
        subject.in_repository(posixpath.join(posixpath.dirname(page), path)),
    ]
    if not start and "/" in path and not path.startswith("."):  # `other-skill/x.md`, or from the root
        others = (subject.in_repository(f"../{path}"), path)
        places += [
            at for at in others if subject.other_skill_at(at) not in ("", ".") or at in subject.repository
        ]
    return places


def _is_in_a_sentence(subject: Subject, page: str, found: re.Match[str]) -> bool:
    """As opposed to a fence, or a command, which has its own rules."""
    manual, written = subject.manual, found[0].strip("`")
    if not any(found[0] in each.text for each in manual.page(page).paragraphs):
        return False
    return not any(each.call.script.value == written and reading.is_command(each) for each in manual.tools)


def _removed(subject: Subject, page: str, found: re.Match[str], places: list[str]) -> Finding | None:
    skill, lost, path = subject.skill, subject.losses.files, posixpath.normpath(found[2])
    if "/" not in path and not found[1]:  # a bare name, for a file anywhere in the skill
        if _IN_ANY_PROJECT.fullmatch(path) or any(posixpath.basename(each) == path for each in subject.files):
            return None
        places = [at for at in lost if is_within(at, skill.path) and posixpath.basename(at) == path] + places
    if old := next((at for at in places if at in lost), ""):
        new = lost[old] and _written_as(found[2], old, lost[old], subject)
    elif PLUGIN_ROOT not in found[0] and subject.had(path):  # the skill has moved as well
        new = next(iter(successors(subject, path)), "")
    else:
        return None
    around = line_around(found.string, found.start())
    if ABOUT_THE_PAST.search(around) or re.search(r"(?i)change ?log|history", page):
        return None
    cure = rewritten(subject, re.escape(found[0]), lambda use: use[0].replace(found[2], new)) if new else None
    title = f"`{found[2]}` is still named, though this change {'moved' if new else 'removed'} it"
    sure = bool(new) or not reading.is_made_by_reader(subject.manual, path)
    place = page, line_at(found.string, found.start())
    return fault_at(place, "reference", title, key=f"link {path}", sure=sure, cure=cure)


def _written_as(written: str, old: str, new: str, subject: Subject) -> str:
    """The new path of a file, from wherever its old one was written."""
    if "/" not in written:
        return posixpath.basename(new)
    start = old.removesuffix(posixpath.normpath(written)).rstrip("/") or "."
    return relative(new, start) if start != old and is_within(new, start) else subject.skill.route_to(new)


def missing_names(subject: Subject) -> Iterator[Finding]:
    for departure in subject.losses.names:
        if departure.name in subject.manual.text:
            yield from _still_called(subject, departure)


def _still_called(subject: Subject, gone: Departure) -> Iterator[Finding]:
    pattern, name = calling(gone.name, gone.plugin), re.escape(gone.name)
    # A skill is often named after the program that it teaches, which hasn't gone anywhere.
    taught = subject.revision.snapshot.follow(f"{gone.new_path}/SKILL.md") if gone.new_path else None
    is_a_program = re.search(
        rf"(?m)(`|^|install |npx ){name} [\w<-]",
        subject.manual.text + (taught or b"").decode(errors="replace"),
    )
    # The skill's own scripts or settings have the word by itself, so it is a mode, a key or the like.
    is_in_its_code = re.search(
        rf"(?<![\w/:@$.-]){name}(?![\w/-]|\.\w)",
        "\n".join(
            file.text
            for path, file in subject.files.items()
            if path.endswith(_CODE) and gone.name.encode() in file.data
        ),
    )

    def is_meant(use: re.Match[str]) -> bool | None:
        """None where the text suggests that it only shares the name."""
        around = line_around(use.string, use.start())
        if ABOUT_THE_PAST.search(around):
            return False
        if use[1] not in {"`", "$", "@", "/"}:
            return True
        marked = _marked(use)
        if re.search(r"(?i)built-?in\b[^.`]{0,20}`?\0", marked):
            return None
        if _is_called_so(use, gone):
            return True
        # One plain word in backticks, such as `review`, is as likely to be an action or a value.
        if ("-" not in gone.name or is_a_program) and not re.search(rf"`/{name}[` ]", around):
            return False
        is_a_route = use[1] == "/" and _OF_THE_WEB.search(around) and not _INVOKED.search(marked)
        is_a_value = use[1] == "`" and is_in_its_code
        return None if is_a_route or is_a_value or _ANOTHER_THING.search(marked) else True

    pages = [
        page for page in subject.manual.page_names if not re.search(r"(?i)change ?log|history|\.json$", page)
    ]
    done = f"renamed to `{gone.successor}`" if gone.successor else "removed"
    for page in pages:
        uses = {is_meant(use): use for use in reversed([*pattern.finditer(subject.files[page].text)])}
        if use := uses.get(True):
            title = f"The {gone.kind} `{gone.name}` is still named, though it was {done}"
            cure = rewritten(
                subject, pattern, lambda it: it[1] + gone.successor if is_meant(it) else it[0], pages
            )
            place, cure = (page, line_at(use.string, use.start())), cure if gone.successor else []
            fault = fault_at(place, "reference", title, key=f"name {gone.name}", sure=True, cure=cure)
            fault.doubt = "" if _is_surely_meant(subject, gone, pages) else _NO_CUE.format(gone.kind)
            yield fault
        elif use := uses.get(None):
            title = f"`{gone.name}` may mean the {gone.kind} that was {done}"
            place = page, line_at(use.string, use.start())
            yield fault_at(place, "reference", title, key=f"namesake {gone.name}", sure=False)


def _marked(use: re.Match[str]) -> str:
    """Its line, with `\\0` for the name."""
    return line_around(use.string, use.start()).replace(use[0], "`\0" if use[1] == "`" else "\0")


def _is_called_so(use: re.Match[str], gone: Departure) -> bool:
    return bool(
        re.search(rf"(?i){gone.kind}s?\W{{1,4}}\0|\0\W{{1,4}}(sub-?|slash )?{gone.kind}", _marked(use))
    )


def _is_surely_meant(subject: Subject, gone: Departure, pages: list[str]) -> bool:
    """Each page with the name also invokes it, says what it is, or lists it among others of its kind."""
    others = {
        name for each in callees(subject.revision) if each.path != subject.skill.path for name in each.names
    }

    def is_plain(use: re.Match[str]) -> bool:
        nearby = re.findall(r"`([\w-]++)`", use.string[max(0, use.start() - 200) : use.end() + 200])
        return (
            use[1] != "`"
            or _is_called_so(use, gone)
            or any("-" in each and each in others for each in nearby)
        )

    uses = ([*calling(gone.name, gone.plugin).finditer(subject.files[page].text)] for page in pages)
    return all(any(map(is_plain, each)) for each in uses if each)
