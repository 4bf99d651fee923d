"""The manual that `check` reads: with a plugin's shared scripts, and the commands that hosts run."""

import posixpath
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from aeval.config.nodes import DocumentError, Node
from aeval.documented.manual import HOOK, Documented, Manual
from aeval.documented.markdown import Block, Page
from aeval.examine.plugins import Fields, mapping_of, read_json, text_of
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS, PLUGIN_ROOT
from aeval.paths import is_within
from aeval.records.skill import Bundle, Tree


def manual_of(bundle: Bundle, reading: type[Manual]) -> Manual:
    """A shared script that the text runs counts among the skill's files, by the route that leads to it."""
    if bundle.main.skill.is_plugin:
        return PartsManual(bundle)
    manual, skill, plugin = reading(bundle), bundle.main.skill, bundle.plugin
    if not plugin or not plugin.files:
        return manual
    folders = {posixpath.dirname(entry.tool) for entry in manual.tools if entry.tool in manual.in_plugin}
    routes = (
        {skill.route_to(f"{skill.plugin}/{path}"): file for path, file in plugin.files.items()}
        if folders
        else {}
    )
    shared = {
        route: file
        for route, file in routes.items()
        if not route.endswith(".md")
        if posixpath.dirname(route) in folders or is_within(route, *(at for at in folders if at.strip("./")))
    }
    if shared.keys() <= bundle.main.files.keys():
        return manual
    return reading(replace(bundle, main=replace(bundle.main, files=shared | bundle.main.files)))


class PartsManual(Manual):
    """A plugin's commands, agents, hooks and MCP servers. These run in the user's project, so only a path
    from the plugin's root is the plugin's."""

    def _page_names(self) -> list[str]:
        files = self.package.files
        pages = (*pages_of(files, "commands"), *pages_of(files, "agents"))
        return [*(name for name in settings_files(files) if name != MARKETPLACE), *dict.fromkeys(pages)]

    def page(self, name: str) -> Page:
        if name.endswith(".md"):
            return super().page(name) if PLUGIN_ROOT in self.package.files[name].text else Page()
        with suppress(DocumentError):
            return Page(list(command_blocks(read_json(self.package.files[name].data, name), name)))
        return Page()

    @cached_property
    def tools(self) -> list[Documented]:
        return [
            each for each in self.commands if each.place and PLUGIN_ROOT in each.path and not each.discouraged
        ]


def fields_of(files: Tree, name: str) -> Fields:
    """Of a JSON file. Empty if it isn't there or can't be read."""
    with suppress(DocumentError):
        return mapping_of(read_json(files[name].data, name)) if name in files else {}
    return {}


def _listed(files: Tree, part: str) -> list[str]:
    node = fields_of(files, PLUGIN_MANIFEST).get(part)
    return [posixpath.normpath(path) for path in map(text_of, node.items() if node else ()) if path]


def settings_files(files: Tree) -> dict[str, str]:
    """A plugin's JSON files, each with the part that it lists, if any."""
    found = {PLUGIN_MANIFEST: "", MARKETPLACE: ""}
    for part in ("hooks", "mcpServers"):
        found = found | dict.fromkeys((PLUGIN_PARTS[part], *_listed(files, part)), part) | found
    return {name: part for name, part in found.items() if name in files and name.endswith(".json")}


def pages_of(files: Tree, part: str) -> list[str]:
    """A plugin's commands or agents. A manifest's list takes the place of the usual folder."""
    places = [each for each in _listed(files, part) if each != "."] or [part]
    return [name for name in files if name.endswith(".md") and is_within(name, *places)]


def commands_in(node: Node) -> Iterator[Fields]:
    """Whatever has a `command`, at any depth of some settings."""
    fields = mapping_of(node)
    if text_of(fields.get("command")):
        yield fields
    for child in node.value if isinstance(node.value, list) else fields.values():
        yield from commands_in(child)


def command_blocks(node: Node, file: str, lines_above: int = 0) -> Iterator[Block]:
    """Each with its `args`."""
    for fields in commands_in(node):
        words = [text_of(each) for each in fields["args"].items()] if "args" in fields else []
        text = " ".join([text_of(fields["command"]), *map(shlex.quote, words)])
        yield Block(file=file, line=lines_above + fields["command"].line, text=text, language=HOOK)
