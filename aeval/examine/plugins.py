"""Finds the Claude plugins in a snapshot: by their own manifests, and by a marketplace's entries."""

import json
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from aeval.config.documents import load_document
from aeval.config.nodes import DocumentError, Node
from aeval.errors import UsageError
from aeval.examine.snapshots import Snapshot
from aeval.hosts import CODEX_MARKETPLACE, MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS, Audience
from aeval.paths import ancestors, is_within, parent, relative
from aeval.records.skill import Skill

Fields = dict[str, Node]
README = "README.md"
_SAMPLES = {"test", "tests", "templates", "examples", "assets", "fixtures", "__fixtures__", "testdata"}
_OFFER = re.compile(
    rb"plugin (marketplace )?add|skills(@\w+)? add |\.claude/skills|claude (plugin|skill|inst)"
)


class Plugin(Struct, frozen=True, eq=False):
    root: str
    """Its folder, relative to the repository."""
    name: str
    manifest: Fields
    """Of its `plugin.json`. Empty if it has none, or that is unreadable."""
    entry: Fields
    """In a marketplace."""

    def declared(self, part: str) -> list[Node]:
        """What its manifests give for one of `PLUGIN_PARTS`: paths, or the part itself."""
        return [node for each in (self.manifest, self.entry) if part in each for node in each[part].items()]

    def places(self, part: str) -> list[str]:
        """The files and folders of the repository in which a host looks for that part."""
        listed = [node.value for node in self.declared(part) if isinstance(node.value, str)]
        paths = [*listed, PLUGIN_PARTS[part]]
        return list(dict.fromkeys(posixpath.normpath(f"{self.root}/{path}") for path in paths))

    def loads(self, skill: str) -> bool:
        """The host looks in the plugin's own folder, in a listed one, and one folder below that."""
        return skill == self.root or bool({skill, parent(skill)} & set(self.places("skills")))

    @property
    def settings(self) -> dict[str, object]:
        """What its manifests say about its parts."""
        fields = self.entry | self.manifest
        return {key: fields[key].data() for key in PLUGIN_PARTS if key in fields}


class Plugins:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.manifests = sorted(
            path
            for path in snapshot.entries
            if path.endswith((PLUGIN_MANIFEST, MARKETPLACE)) and "node_modules/" not in path
        )

    @cached_property
    def by_root(self) -> dict[str, list[Plugin]]:
        """A marketplace may make several plugins of one folder, each with its own list of skills."""
        entries: dict[str, list[Fields]] = {}
        for path in self.manifests:
            if path.endswith(PLUGIN_MANIFEST):
                entries.setdefault(folder_of(path), [])
            else:
                for root, entry in self.entries_of(path):
                    if self.snapshot.exists(root):
                        entries.setdefault(root, []).append(entry)
        return {root: [self._plugin(root, each) for each in found or [{}]] for root, found in entries.items()}

    def of(self, skill: str) -> Plugin | None:
        """The plugin that ships this skill. One in a folder like `.claude/skills` is the project's own."""
        for root in (skill, *ancestors(skill)) if self.manifests else ():
            plugins = self.by_root.get(root, [])
            for plugin in plugins:
                if any(is_within(f"{skill}/SKILL.md", place) for place in plugin.places("skills")[:-1]):
                    return plugin
            if plugins:
                hidden = root != skill and "/." in f"/{relative(skill, root)}"
                return None if hidden else plugins[0]
        return None

    def unit(self, folder: str) -> Skill | None:
        """What stands for the own parts of the plugin or marketplace in this folder."""
        if folder not in self.folders:
            return None
        name = self.by_root[folder][0].name if folder in self.by_root else "marketplace"
        installed = re.sub(r"[^\w-]", "-", name)[:64]
        return Skill(folder, installed, name, "", PLUGIN_MANIFEST, None, Audience(("claude-code",)), folder)

    @cached_property
    def folders(self) -> set[str]:
        """With the repository's root, if it has Codex's marketplace or a README that tells how to install."""
        found = {*self.by_root, *map(folder_of, self.manifests)}
        is_offered = "." not in found and _OFFER.search(self.snapshot.follow(README) or b"")
        return found | {"."} if is_offered or CODEX_MARKETPLACE in self.snapshot.entries else found

    @cached_property
    def offered(self) -> set[str]:
        """The roots of the plugins that a marketplace lists, unless that is itself a sample."""
        markets = (it for it in self.manifests if it.endswith(MARKETPLACE) and not is_sample(folder_of(it)))
        return {root for market in markets for root, _ in self.entries_of(market)}

    def entries_of(self, marketplace: str) -> Iterator[tuple[str, Fields]]:
        """Those whose source is a folder of this repository, after that folder."""
        fields = self.fields(marketplace)
        start = text_of(mapping_of(fields.get("metadata")).get("pluginRoot"))
        for entry in map(mapping_of, fields["plugins"].items() if "plugins" in fields else ()):
            if source := text_of(entry.get("source")):
                near = "" if source.startswith(".") else start
                yield posixpath.normpath(f"{folder_of(marketplace)}/{near}/{source}"), entry

    def fields(self, path: str) -> Fields:
        try:
            return mapping_of(read_json(self.snapshot.follow(path) or b"", path))
        except UsageError:
            return {}

    def _plugin(self, root: str, entry: Fields) -> Plugin:
        manifest = self.fields(posixpath.normpath(f"{root}/{PLUGIN_MANIFEST}"))
        name = text_of(manifest.get("name")) or text_of(entry.get("name")) or posixpath.basename(root)
        return Plugin(root, "plugin" if name == "." else name, manifest, entry)


def is_sample(folder: str) -> bool:
    return not _SAMPLES.isdisjoint(folder.split("/"))


def folder_of(manifest: str) -> str:
    """The folder that holds a manifest's `.claude-plugin`."""
    return posixpath.dirname(posixpath.dirname(manifest)) or "."


def read_json(data: bytes, path: str) -> Node:
    """Raises DocumentError. As for a host, a key may be given twice."""
    try:
        return load_document(data, path)
    except DocumentError as error:
        if "given twice" not in error.cause:
            raise
        return load_document(json.dumps(json.loads(data)).encode(), path)


def mapping_of(node: Node | None) -> Fields:
    return node.value if node and isinstance(node.value, dict) else {}


def text_of(node: Node | None) -> str:
    return node.value if node and isinstance(node.value, str) and not node.null else ""
