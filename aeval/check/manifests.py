"""Whether Claude Code can load a plugin: its manifest, marketplace entry, and lists of hooks and servers."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check import shapes
from aeval.check.manuals import settings_files
from aeval.check.sightings import fault_at, rewritten
from aeval.check.subject import Subject
from aeval.config.nodes import DocumentError, Node
from aeval.examine.plugins import Fields, mapping_of, read_json, text_of
from aeval.fixes import Fix
from aeval.grade.findings import Finding
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS, RESERVED_MARKETPLACE
from aeval.paths import is_manifest, is_within
from aeval.text import one_line

_NOTHING_LOADS = "Claude Code loads nothing of the plugin."
_NOT_INSTALLED = "The plugin can't be installed."
_OLDER_REFUSE = "Today's Claude Code puts up with that, but earlier versions refuse the plugin."
_KNOWN_KEYS = {
    *shapes.MANIFEST["properties"], *shapes.DETAILS["properties"], "$schema", "channels", "defaultEnabled",
    "experimental", "icon", "metadata", "monitors", "settings", "themes", "types", "workflows",
}  # fmt: skip


def manifest_faults(subject: Subject) -> list[Finding]:
    """A file is refused for any one wrong path, so one fix respells all that it can."""
    faults = list(_faults(subject))
    for slip in {fault.slip for fault in faults if fault.renames}:
        alike = [fault for fault in faults if fault.slip == slip]
        cure = _respelt(subject, alike)
        for fault in alike:
            fault.cures, fault.renames = [cure], {}
    return faults


def _respelt(subject: Subject, faults: list[Finding]) -> Fix:
    meant = {path: new for fault in faults for path, (new,) in fault.renames.items()}
    # Not where the same word is the plugin's name.
    value = rf'(?<!"name": )(?<!"name":)"({"|".join(map(re.escape, meant))})"(?!:)'
    return rewritten(subject, value, lambda old: f'"{meant[old[1]]}"', [faults[0].symptom.file])


def _faults(subject: Subject) -> Iterator[Finding]:
    is_plugin = subject.skill.path in subject.revision.catalogue.plugins.by_root
    for name, part in settings_files(subject.files).items():
        if not is_plugin and name != MARKETPLACE:
            continue
        try:
            root = read_json(subject.files[name].data, name)
            fields = root.mapping()
        except DocumentError as error:
            title, cause = f"Claude Code can't read `{name}`", error.cause[0].upper() + error.cause[1:]
            yield fault_at((name, error.line), "plugin", title, cause, key=name, sure=True)
            continue
        if name == PLUGIN_MANIFEST:
            yield from _plugin_faults(subject, root)
        elif name == MARKETPLACE:
            yield from _marketplace_faults(subject, root)
        elif part == "hooks":
            yield from misshapen(root, shapes.HOOKS_FILE, "Claude Code doesn't run such hooks.")
        else:
            yield from misshapen(fields.get("mcpServers", root), shapes.SERVERS, "The server isn't started.")


def misshapen(root: Node, shape: shapes.Shape, advice: str, *, sure: bool = True) -> Iterator[Finding]:
    for each in shapes.misfits(root, shape):
        name, title = root.file, f"In `{root.file}`, {each.message}"
        place, key = (name, each.node.key_line), f"{name}: {each.route} {each.wanted}"
        yield fault_at(place, "plugin", title, advice, key=key, sure=sure, slip=f"{name}: {each.wanted}")


def _plugin_faults(subject: Subject, root: Node) -> Iterator[Finding]:
    manifest = root.mapping()
    yield from misshapen(root, shapes.MANIFEST, "Claude Code doesn't load that, or refuses the plugin.")
    yield from misshapen(root, shapes.DETAILS, _OLDER_REFUSE, sure=False)
    yield from _listed_paths(subject, manifest, subject.skill.path)
    if unknown := [key for key in manifest if key not in _KNOWN_KEYS and not key.endswith("Url")]:
        title = f"`{PLUGIN_MANIFEST}` has keys that aren't a plugin's: `{one_line(', '.join(unknown), 100)}`"
        place = PLUGIN_MANIFEST, manifest[unknown[0]].key_line
        yield fault_at(place, "plugin", title, _OLDER_REFUSE, key="unknown keys")
    for node in manifest["hooks"].items() if "hooks" in manifest else ():
        if text_of(node) == f"./{PLUGIN_PARTS['hooks']}" and PLUGIN_PARTS["hooks"] in subject.files:
            member = rf'"hooks": ?"{re.escape(text_of(node))}"'
            cure = rewritten(subject, rf"{member},\s*|,\s*{member}", lambda _: "", [node.file])
            title = f"`{PLUGIN_MANIFEST}` lists `{text_of(node)}`, which is loaded anyway"
            yield fault_at(
                (node.file, node.line), "plugin", title, _OLDER_REFUSE, key="hooks twice", cure=cure
            )


def _marketplace_faults(subject: Subject, root: Node) -> Iterator[Finding]:
    fields = root.mapping()
    yield from misshapen(root, shapes.MARKET, "Claude Code can't install from it.")
    name, owner = (
        text_of(fields.get("name")),
        " ".join(map(text_of, mapping_of(fields.get("owner")).values())),
    )
    if RESERVED_MARKETPLACE.match(name) and "anthropic" not in owner.lower():
        title, place = f"The name `{one_line(name, 80)}` is reserved", (MARKETPLACE, fields["name"].line)
        yield fault_at(
            place, "plugin", title, "Claude Code won't add the marketplace.", key="reserved", sure=True
        )
    start = text_of(mapping_of(fields.get("metadata")).get("pluginRoot"))
    for entry in fields["plugins"].items() if "plugins" in fields else ():
        yield from _entry_faults(subject, mapping_of(entry), start)


def _entry_faults(subject: Subject, entry: Fields, start: str) -> Iterator[Finding]:
    """`start` is the folder that a bare source is under."""
    if not (source := text_of(entry.get("source"))):
        return  # it is in another repository
    snapshot = subject.revision.snapshot
    root = subject.in_repository(source if source.startswith(".") else posixpath.join(start, source))
    if not source.startswith("./") and source != "." and (source.startswith(".") or not start):
        meant = f"./{source}" if snapshot.exists(root) and not source.startswith("..") else ""
        yield wrong_path(subject, entry["source"], "must start with `./`", _NOTHING_LOADS, meant)
    elif ".." in source.split("/"):
        yield wrong_path(subject, entry["source"], "leaves the marketplace's folder", _NOT_INSTALLED)
    elif not is_there(subject, root):
        if not any(f"{root}/".startswith(f"{each}/") for each in snapshot.absent):
            yield wrong_path(subject, entry["source"], "isn't in the repository", _NOT_INSTALLED)
    else:
        if not source.startswith("./"):
            meant = "./" * (source == ".")
            yield wrong_path(
                subject, entry["source"], "should start with `./`", _OLDER_REFUSE, meant, sure=False
            )
        yield from _listed_paths(subject, entry, root)
        for node in filter(text_of, entry["hooks"].items() if "hooks" in entry else ()):
            is_lost = posixpath.normpath(text_of(node)) != PLUGIN_PARTS["hooks"]
            advice = "Claude Code shows an error. Use `hooks/hooks.json`, or give the path in `plugin.json`."
            yield wrong_path(subject, node, "can't be given as `hooks` in an entry", advice, sure=is_lost)
        yield from _disagreements(subject, entry, root)


def _disagreements(subject: Subject, entry: Fields, root: str) -> Iterator[Finding]:
    """Between a marketplace's entry and the plugin's own manifest."""
    manifest = subject.revision.catalogue.plugins.fields(posixpath.normpath(f"{root}/{PLUGIN_MANIFEST}"))
    name, parts = one_line(text_of(entry.get("name")), 80), {"skills", "commands", "agents", "hooks"}
    if manifest and text_of(entry.get("strict")) == "false" and parts & entry.keys():
        title = f"`{name}` has a `plugin.json`, though its entry lists parts with `strict` off"
        advice = f"{_NOTHING_LOADS} Remove `strict`, or that file."
        place = MARKETPLACE, entry["strict"].line
        yield fault_at(place, "plugin", title, advice, key=f"conflict {name}", sure=True, slip="conflict")
    listed, own = text_of(entry.get("version")), text_of(manifest.get("version"))
    if listed and own and listed != own:
        title = one_line(f"The marketplace gives `{name}` version {listed}, and its manifest {own}", 200)
        advice = "Claude Code installs and updates by the manifest's. Keep the version there alone."
        place = MARKETPLACE, entry["version"].line
        # An entry that lags behind costs nobody an update.
        lags = [*map(int, re.findall(r"\d{1,9}", listed))] < [*map(int, re.findall(r"\d{1,9}", own))]
        yield fault_at(place, "plugin", title, advice, key=f"version {name}", slip="versions", minor=lags)


def _listed_paths(subject: Subject, fields: Fields, root: str) -> Iterator[Finding]:
    for part in (*PLUGIN_PARTS, "outputStyles", "lspServers"):
        for node in fields[part].items() if part in fields else ():
            if (path := text_of(node)) and "://" not in path:
                yield from _path_faults(subject, part, node, root, posixpath.normpath(f"{root}/{path}"))


def _path_faults(subject: Subject, part: str, node: Node, root: str, there: str) -> Iterator[Finding]:
    exists, path = is_there(subject, there), text_of(node)
    if not path.startswith("./") and path != ".":
        meant = f"./{path}" if exists and not path.startswith(("..", "/")) else ""
        yield wrong_path(subject, node, "must start with `./`", _NOTHING_LOADS, meant)
    elif part == "agents" and not path.endswith(".md"):
        yield wrong_path(subject, node, "must be an agent's `.md` file, and not a folder", _NOTHING_LOADS)
    elif part == "hooks" and not path.endswith(".json"):
        yield wrong_path(subject, node, "must be a `.json` file", _NOTHING_LOADS)
    elif not is_within(there, root):
        yield wrong_path(subject, node, "is outside the plugin", f"Claude Code won't load those {part}.")
    elif part == "skills" and is_manifest(path) and exists:
        advice = "Claude Code shows an error, and loads no skill from such an entry."
        yield wrong_path(
            subject, node, "must be the skill's folder, and not its file", advice, posixpath.dirname(path)
        )
    elif not exists:
        moved = subject.losses.files.get(there) or posixpath.dirname(
            subject.losses.files.get(f"{there}/SKILL.md", "")
        )
        meant = moved and "./" + posixpath.normpath(f"{path}/{posixpath.relpath(moved, there)}")
        # The usual folder, listed by habit in a plugin that has no such parts, loses nothing.
        files = (f"/{each}" for each in (*subject.revision.snapshot.under(root), *subject.losses.files))
        is_a_habit = posixpath.normpath(path) == part and not any(f"/{part}/" in each for each in files)
        advice = (
            "Claude Code shows that as an error." if is_a_habit else f"Claude Code can't load those {part}."
        )
        yield wrong_path(subject, node, "isn't there", advice, meant, sure=not is_a_habit)


def is_there(subject: Subject, path: str) -> bool:
    snapshot = subject.revision.snapshot
    return bool((real := snapshot.resolve(path)) and snapshot.exists(real))


def wrong_path(
    subject: Subject, node: Node, what: str, advice: str, meant: str = "", *, sure: bool = True
) -> Finding:
    path = text_of(node)
    title, key = f"`{path}` in `{node.file}` {what}", f"{node.file}: {path}"
    slip = f"{node.file}: respelt {sure}" if meant else what
    fault = fault_at((node.file, node.line), "plugin", title, advice, key=key, sure=sure, slip=slip)
    fault.renames = {path: [meant]} if meant else {}
    return fault
