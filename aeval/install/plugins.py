"""What a skill's plugin adds to a trial: its files, commands and MCP servers."""

import json
import posixpath
from contextlib import suppress
from typing import Any

import msgspec

from aeval.documented.rendering import text_variables
from aeval.hosts import PLUGIN_MANIFEST, PLUGIN_PARTS, with_variables
from aeval.install.machine import link
from aeval.install.workspace import under
from aeval.paths import is_within, relative, stem
from aeval.records.fakes import McpServer
from aeval.records.skill import Bundle, File, Tree


def plugin_files(bundle: Bundle) -> Tree:
    """By path in the trial's folder. They lie around the skill as they do in the repository."""
    skill, plugin = bundle.main.skill, bundle.plugin
    if not plugin or not skill.plugin:
        return {}
    files = dict(plugin.files)
    top, _, below = relative(skill.path, skill.plugin).partition("/")
    if below and top != "skills":  # trials keep skills in a folder of that name
        files = {f"skills{at[len(top) :]}" if is_within(at, top) else at: file for at, file in files.items()}
        files[top] = link("skills")
    if PLUGIN_MANIFEST not in files and skill.path != skill.plugin:  # its marketplace entry stands for one
        manifest = json.loads(plugin.settings) | {"name": plugin.name}
        files[PLUGIN_MANIFEST] = File(json.dumps(manifest).encode())
    return under(f"workspace/{skill.plugin_location}", files)


def plugin_commands(bundle: Bundle) -> dict[str, str]:
    """Each one's file, relative to the workspace, by its name."""
    root = bundle.main.skill.plugin_location
    return {stem(path): f"{root}/{path}" for path in bundle.plugin_pages("commands")}


def plugin_servers(bundle: Bundle) -> dict[str, McpServer]:
    """Those that run as a program. One at an address needs the network, or a fake."""
    if not (plugin := bundle.plugin):
        return {}
    servers: dict[str, McpServer] = {}
    declared = json.loads(plugin.settings).get("mcpServers", [])
    for source in [PLUGIN_PARTS["mcpServers"], *(declared if isinstance(declared, list) else [declared])]:
        with suppress(
            ValueError, AttributeError, RecursionError
        ):  # `check` reports a file that is unreadable
            file = bundle.plugin_files.get(posixpath.normpath(source)) if isinstance(source, str) else None
            text = with_variables(
                file.text if file else json.dumps(source), text_variables(bundle.main.skill)
            )
            listed: Any = json.loads(text)
            for name, server in listed.get("mcpServers", listed).items():
                with suppress(msgspec.ValidationError):
                    servers[name] = msgspec.convert(server, McpServer)
    return servers
