"""The names by which a text calls on skills, agents and commands, and what a change did away with."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from aeval.examine.changes import is_alike
from aeval.examine.examination import Examination
from aeval.examine.name_index import Name, NameIndex
from aeval.examine.revision import Revision
from aeval.paths import is_manifest, stem
from aeval.records.losses import Departure, Kind, Losses
from aeval.records.skill import Skill

_KINDS: dict[str, Kind] = {"agents": "agent", "commands": "command"}
_MOST_COMPARED = 20
_NAME_FIELD = re.compile(rb"""(?m)^ {0,4}name: *["']?([\w-]+(?::[\w-]+)?)""")
_BY_NAME_ONLY = re.compile(rb"(?m)^disable-model-invocation: *true")


class Callee(NamedTuple):
    kind: Kind
    path: str
    names: tuple[str, ...]
    """Its frontmatter's first, then its file's or folder's."""
    plugin: str
    """Its plugin's name, if it has one."""
    by_name_only: bool
    """Only the user can invoke it."""


@lru_cache(maxsize=2)
def callees(revision: Revision) -> list[Callee]:
    catalogue = revision.catalogue
    found = [_of_skill(revision, skill) for skill in catalogue.all()]
    for kind, path, plugin in _pages(revision):
        head = (revision.snapshot.follow(path) or b"")[:8000]
        names = (*([field[1].decode()] if (field := _NAME_FIELD.search(head)) else []), stem(path))
        found.append(
            Callee(kind, path, names, plugin, bool(_BY_NAME_ONLY.search(head.partition(b"\n---")[0])))
        )
    return found


def _of_skill(revision: Revision, skill: Skill) -> Callee:
    plugin = revision.catalogue.plugins.of(skill.path)
    return Callee(
        "skill", skill.path, (skill.name, skill.folder), plugin.name if plugin else "", skill.by_name_only
    )


def _pages(revision: Revision) -> Iterator[tuple[Kind, str, str]]:
    """Of agents and commands: the project's own and the plugins'."""
    plugins = [each for found in revision.catalogue.plugins.by_root.values() for each in found]
    for part, kind in _KINDS.items():
        # A marketplace may make several plugins of one folder.
        places = [(place, each.name) for each in plugins for place in each.places(part)]
        for written, plugin in (*places, (f".claude/{part}", "")):
            place = written if written.endswith(".md") else revision.snapshot.resolve(written) or written
            paths = [place] if place in revision.snapshot.entries else revision.snapshot.under(place)
            yield from ((kind, path, plugin) for path in paths if path.endswith(".md"))
    for each in plugins:  # a workflow is called as a command is
        paths = revision.snapshot.under(posixpath.normpath(f"{each.root}/workflows"))
        yield from (("command", path, each.name) for path in paths if path.endswith(".js"))


def find_losses(examination: Examination, gone: list[Skill]) -> Losses:
    """`gone` are the skills that were removed or moved, as they were."""
    return Losses(tuple(_departures(examination, gone)), _deleted_files(examination))


def _deleted_files(examination: Examination) -> dict[str, str]:
    now = examination.now.snapshot
    deleted = sorted(examination.changed - now.entries.keys())
    if not deleted or not examination.before:
        return {}
    before = examination.before.snapshot
    added = sorted(path for path in examination.changed if path in now.entries and path not in before.entries)
    near: dict[str, list[str]] = {}
    for path in added:
        for part in posixpath.split(path):
            near.setdefault(part, []).append(path)

    def successor(old: str) -> str:
        """A file keeps its name or its folder, and most of its text."""
        paths = [path for part in posixpath.split(old) for path in near.get(part, ())][:_MOST_COMPARED]
        text = before.follow(old) or b"" if paths else b""
        return next((path for path in paths if is_alike(text, now.follow(path) or b"")), "")

    return {path: successor(path) for path in deleted if path in before.entries}


def _departures(examination: Examination, gone: list[Skill]) -> list[Departure]:
    now, before, changed = examination.now, examination.before, examination.changed
    pages = [path for path in changed if path.endswith(".md") and re.search("(agents|commands)/", path)]
    edited = [posixpath.dirname(path) or "." for path in changed if is_manifest(path)]
    if not before or not (gone or pages or edited):
        return []
    kept = [path for path in edited if path in before.catalogue.paths and path in now.catalogue.paths]
    renamed = [
        old for path in kept if (old := before.catalogue.skill(path)).name != now.catalogue.skill(path).name
    ]
    was = [_of_skill(before, skill) for skill in (*gone, *renamed)]
    was += [each for each in callees(before) if each.path in pages] if pages else []
    if not was:
        return []
    remaining = {name for each in callees(now) for name in each.names}
    return [
        Departure(old.kind, name, old.plugin, *_successor(examination, old, name))
        for old in was
        for name in dict.fromkeys(old.names)
        if name not in remaining
    ]


def _successor(examination: Examination, old: Callee, name: str) -> tuple[str, str, str]:
    """Its new name, its old path and its new path."""
    now, before = examination.now, examination.before
    assert before
    for new in callees(now):
        if old.kind == "skill" or new.path == old.path:
            is_same = examination.renames.get(new.path, new.path) == old.path
        else:
            is_added = new.kind != "skill" and new.path not in before.snapshot.entries
            text = before.snapshot.follow(old.path) or b""
            is_same = is_added and is_alike(text, now.snapshot.follow(new.path) or b"")
        if is_same:
            return new.names[0] if name == old.names[0] else new.names[-1], old.path, new.path
    return "", old.path, ""


def calling(name: str, plugin: str) -> re.Pattern[str]:
    """Finds `name` in backticks, /name, $name and plugin:name. The name itself is its last group."""
    prefix = rf"(?:{re.escape(plugin)}:)" if plugin else "(?!)"
    return re.compile(
        rf"(`(?=[\w-]{{1,99}}`)|(?<![^\s`(\"'*])[/$@]{prefix}?|(?<![\w/-]){prefix}|[Ss]kill\([\"']?"
        rf"|subagent_type[\"']?[=:] ?[\"']?)({re.escape(name)})(?![\w/-]|[.:]\w)"
    )


def skills_naming(revision: Revision, departures: tuple[Departure, ...]) -> dict[str, str]:
    """The skills whose text has one of these lost names: the reason for each, by its path."""
    lines = NameIndex(revision).lines_with(Name(each.name) for each in departures)
    patterns = {each.name: calling(each.name, each.plugin) for each in departures}
    return {
        user: f"uses {name} (named)"
        for user, file, line in (lines if departures else ())
        for name, pattern in patterns.items()
        if file.endswith(".md") and name in line and pattern.search(line)
    }
