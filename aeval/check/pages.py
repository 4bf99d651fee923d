"""The frontmatter of a plugin's commands and agents, and what they share with skills."""

import re
from collections.abc import Iterator

from aeval.check.loading import loaded_pages
from aeval.check.manuals import fields_of, pages_of
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.config.nodes import Node
from aeval.examine.frontmatter import Flaw, read_frontmatter
from aeval.examine.plugins import mapping_of, text_of
from aeval.grade.findings import Finding
from aeval.hosts import LARGEST_PAGE, PLUGIN_PARTS, TOOLS
from aeval.paths import stem
from aeval.suggest.evident import frontmatter_fix
from aeval.text import one_line

_KEYS = {
    key.replace("-", ""): key
    for key in ("allowed-tools", "argument-hint", "disable-model-invocation", "user-invocable")
}
_DEFAULTS = {"user-invocable": "true", "disable-model-invocation": "false"}
_TOLD_TO_USE = re.compile(r"(?m)(?:^[\s*\d.-]{0,12}|[.:] )(?:Use|Call) the [*`]{0,2}(\w+)[*`]{0,2} tool\b")
_MODEL = re.compile(r"(?i)inherit|default|best|sonnet|opus|haiku|fable|claude|\$")


def _pages(subject: Subject) -> dict[str, str]:
    if not subject.skill.is_plugin:
        return (
            {subject.skill.manifest: "skill"}
            if subject.skill.plugin and subject.skill.manifest in subject.files
            else {}
        )
    if subject.skill.path not in subject.revision.catalogue.plugins.by_root:
        return {}
    return {name: kind for kind in ("command", "agent") for name in pages_of(subject.files, f"{kind}s")}


def unloadable_pages(subject: Subject) -> Iterator[Finding]:
    unread: dict[str, dict[str, Flaw]] = {"command": {}, "agent": {}}
    for name, kind in _pages(subject).items():
        file = subject.files[name]
        if len(file.data) > LARGEST_PAGE:
            title = f"Claude Code leaves out the {kind} `{name}`, which is over {LARGEST_PAGE >> 20} MB"
            yield fault_at(
                (name, 1), "host", title, "Move most of it to other files.", key=f"{name}: size", sure=True
            )
        if kind == "skill":
            continue
        front = read_frontmatter(file.data)
        for flaw in (each for each in front.flaws if each.kind in {"not YAML", "late start", "no end"}):
            if "claude-code" in flaw.broken_on:  # nothing else reads it
                unread[kind].setdefault(name, flaw)
        if kind == "agent":
            yield from _unusable_agent(name, file.text, front.fields)
    for kind, flaws in unread.items():
        yield from _unread(subject, kind, flaws)


def _unread(subject: Subject, kind: str, flaws: dict[str, Flaw]) -> Iterator[Finding]:
    """Those of a kind become one finding, so each has the fix for all."""
    cure = [part for name in flaws for part in frontmatter_fix(name, subject.files[name])]
    for name, flaw in flaws.items():
        yield fault_at(
            (name, flaw.line),
            "frontmatter",
            f"Claude Code ignores the frontmatter of `{name}`",
            flaw.cause,
            key=f"{name}: frontmatter",
            sure=kind == "agent",  # a command still runs
            cure=cure,
            slip=f"unread {kind}",
        )


def ignored_keys(subject: Subject) -> Iterator[Finding]:
    """One of the host's keys in another spelling, or that of a skill in an agent."""
    skill = subject.skill
    for name, kind in (
        _pages(subject) if skill.is_plugin else dict.fromkeys(loaded_pages(subject), "")
    ).items():
        fields = read_frontmatter(subject.files[name].data).fields
        for node in fields.values():
            meant = _KEYS.get(re.sub("[-_]", "", node.key.lower()).replace("invok", "invoc"), node.key)
            if kind == "agent":
                meant = "tools" if meant == "allowed-tools" else node.key
            if meant != node.key and meant not in fields and _DEFAULTS.get(meant) != text_of(node):
                title = f"Claude Code ignores `{node.key}` in `{name}`, where the key is `{meant}`"
                place, key = (name, node.key_line + 1), f"{name}: {node.key}"
                yield fault_at(place, "frontmatter", title, key=key, slip=f"key {meant}")


def _unusable_agent(name: str, text: str, fields: dict[str, Node]) -> Iterator[Finding]:
    if node := fields.get("tools"):
        tools = set(re.findall(r"[^\s,]+", " ".join(map(text_of, node.items()))))
        # Every tool's name has a capital, but for those of MCP servers.
        if mapping_of(node) or (
            tools & {each.lower() for each in TOOLS}
            and all(re.fullmatch(r"(?!mcp__)[a-z_/]+", each) for each in tools)
        ):
            title, advice = f"The agent `{name}` gets none of its `tools`", "List them as in `Read, Bash`."
            yield fault_at(
                (name, node.key_line + 1),
                "frontmatter",
                title,
                advice,
                key=f"{name}: tools",
                sure=True,
                slip="tools",
            )
        lacking = {"Bash", "Edit", "Write", "WebFetch", "WebSearch", "Skill"} - {
            it.partition("(")[0] for it in tools
        }
        for use in _TOLD_TO_USE.finditer(text) if tools & set(TOOLS) else ():
            if use[1] in lacking:
                title = f"The agent `{name}` is told to use `{use[1]}`, which isn't among its `tools`"
                yield fault_at(
                    (name, line_at(text, use.end())), "frontmatter", title, key=f"{name}: {use[1]}"
                )
    if (model := text_of(fields.get("model"))) and not _MODEL.search(model):
        title = f"The agent `{name}` asks for the model `{one_line(model, 60)}`"
        advice = "Claude Code sends that name as it is. Use `inherit`, `sonnet`, `opus` or `haiku`."
        yield fault_at(
            (name, fields["model"].key_line + 1),
            "frontmatter",
            title,
            advice,
            key=f"{name}: model",
            slip="model",
        )


def hidden_skills(subject: Subject) -> Iterator[Finding]:
    """Commands and skills share one set of names, and a command that the agent may invoke comes first."""
    for name in (
        name for name, kind in _pages(subject).items() if kind == "command" and name.count("/") == 1
    ):
        skill, command = subject.in_repository(f"skills/{stem(name)}"), subject.files[name]
        is_open = read_frontmatter(command.data).text("disable-model-invocation") != "true"
        if skill in subject.skills and is_open and "SKILL.md" not in command.text and not command.link:
            # Where the command says more than the skill, little is lost.
            minor = len(subject.revision.snapshot.follow(f"{skill}/SKILL.md") or b"") < len(command.data)
            title = f"The command `{name}` hides the skill of the same name"
            advice = (
                "The agent never gets the skill's text. Give the command `disable-model-invocation: true`."
            )
            yield fault_at(
                (name, 1), "plugin", title, advice, key=f"{name}: hides", slip="hidden skills", minor=minor
            )


def unprefixed_tools(subject: Subject) -> Iterator[Finding]:
    """The tools of a plugin's own MCP server are `mcp__plugin_PLUGIN_SERVER__TOOL`."""
    plugins = subject.revision.catalogue.plugins.by_root.get(subject.skill.path)
    if not plugins:
        return
    listed = fields_of(subject.files, PLUGIN_PARTS["mcpServers"])
    tables = [
        mapping_of(listed.get("mcpServers")) or listed,
        *map(mapping_of, plugins[0].declared("mcpServers")),
    ]
    for name in subject.manual.page_names if any(tables) else ():
        text = subject.files[name].text
        head = text.partition("\n---")[0] if text.startswith("---") or name.endswith(".json") else ""
        for server in (server for table in tables for server in table):
            short, full = f"mcp__{server}__", f"mcp__plugin_{plugins[0].name}_{server}__"
            if short in head and "mcp__plugin_" not in head:
                title = f"`{name}` has `{short}…`, but the plugin's tools are `{full}…`"
                place = name, line_at(text, text.index(short))
                yield fault_at(place, "reference", title, key=f"{name}: {short}", slip="tool prefix")
