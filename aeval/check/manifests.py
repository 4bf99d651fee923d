"""Whether Claude Code can load a plugin: its manifest, marketplace entry, hooks and MCP servers."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.manuals import PLUGIN_SETTINGS
from aeval.check.sightings import fault_at, rewritten
from aeval.check.subject import Subject
from aeval.config.nodes import DocumentError, Node
from aeval.examine.plugins import Fields, mapping_of, read_json, text_of
from aeval.grade.findings import Finding
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS
from aeval.paths import is_manifest

_NOTHING_LOADS = "Claude Code loads nothing of the plugin."


def manifest_faults(subject: Subject) -> Iterator[Finding]:
    read: dict[str, Fields] = {}
    for name in PLUGIN_SETTINGS:
        is_ours = name == MARKETPLACE or subject.skill.path in subject.revision.catalogue.plugins.by_root
        try:
            if name in subject.files and is_ours:
                read[name] = read_json(subject.files[name].data, name).mapping()
        except DocumentError as error:
            title, cause = f"Claude Code can't read `{name}`", error.cause[0].upper() + error.cause[1:]
            yield fault_at((name, error.line), "plugin", title, cause, key=name, sure=True)
    if (manifest := read.get(PLUGIN_MANIFEST)) is not None:
        if not re.fullmatch(r"\S+", text_of(manifest.get("name"))):
            place = PLUGIN_MANIFEST, manifest["name"].line if "name" in manifest else 1
            title = "The plugin needs a `name`, with no spaces in it"
            yield fault_at(place, "plugin", title, _NOTHING_LOADS, key="plugin name", sure=True)
        yield from _listed_paths(subject, manifest, subject.skill.path)
    if (marketplace := read.get(MARKETPLACE)) and "plugins" in marketplace:
        start = text_of(mapping_of(marketplace.get("metadata")).get("pluginRoot"))
        for entry in marketplace["plugins"].items():
            yield from _entry_faults(subject, mapping_of(entry), start)


def _entry_faults(subject: Subject, entry: Fields, start: str) -> Iterator[Finding]:
    """`start` is the folder that a bare source is under."""
    if not (source := text_of(entry.get("source"))):
        return  # it is in another repository
    snapshot = subject.revision.snapshot
    root = subject.in_repository(source if source.startswith(".") else posixpath.join(start, source))
    if not source.startswith(".") and not start:
        meant = f"./{source}" if snapshot.exists(root) else ""
        yield _wrong(subject, entry["source"], "must start with `./`", _NOTHING_LOADS, meant)
    elif not _exists(subject, root):
        if not any(f"{root}/".startswith(f"{each}/") for each in snapshot.absent):
            yield _wrong(
                subject, entry["source"], "isn't in the repository", "The plugin can't be installed."
            )
    else:
        yield from _listed_paths(subject, entry, root)


def _listed_paths(subject: Subject, fields: Fields, root: str) -> Iterator[Finding]:
    for part in PLUGIN_PARTS:
        for node in fields[part].items() if part in fields else ():
            if (path := text_of(node)) and "://" not in path:
                yield from _path_faults(subject, part, node, path, posixpath.normpath(f"{root}/{path}"))


def _path_faults(subject: Subject, part: str, node: Node, path: str, there: str) -> Iterator[Finding]:
    exists = _exists(subject, there)
    if not path.startswith("./") and path != ".":
        meant = f"./{path}" if exists and not path.startswith(("..", "/")) else ""
        yield _wrong(subject, node, "must start with `./`", _NOTHING_LOADS, meant)
    elif part == "agents" and not path.endswith(".md"):
        yield _wrong(subject, node, "must be an agent's `.md` file, and not a folder", _NOTHING_LOADS)
    elif part == "skills" and is_manifest(path) and exists:
        advice = "Claude Code loads no skill from such an entry."
        yield _wrong(
            subject, node, "must be the skill's folder, and not its file", advice, posixpath.dirname(path)
        )
    elif not exists:
        moved = subject.losses.files.get(there) or posixpath.dirname(
            subject.losses.files.get(f"{there}/SKILL.md", "")
        )
        meant = moved and "./" + posixpath.normpath(f"{path}/{posixpath.relpath(moved, there)}")
        yield _wrong(subject, node, "isn't there", f"Claude Code can't load those {part}.", meant)


def _exists(subject: Subject, path: str) -> bool:
    snapshot = subject.revision.snapshot
    return bool((real := snapshot.resolve(path)) and snapshot.exists(real))


def _wrong(subject: Subject, node: Node, what: str, advice: str, meant: str = "") -> Finding:
    path = text_of(node)
    # Not where the same word is the plugin's name.
    value = rf'(?<!"name": )(?<!"name":)"{re.escape(path)}"(?!:)'
    cure = rewritten(subject, value, lambda _: f'"{meant}"', [node.file]) if meant else None
    title, key = f"`{path}` in `{node.file}` {what}", f"{node.file}: {path}"
    return fault_at(
        (node.file, node.line),
        "plugin",
        title,
        advice,
        key=key,
        sure=True,
        cure=cure,
        slip="" if meant else what,
    )
