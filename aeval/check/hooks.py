"""Hooks that load, and then never fire, or mistake what Claude Code gives and takes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aeval.check import shapes
from aeval.check.loading import frontmatter_of
from aeval.check.manuals import command_blocks, fields_of, settings_files
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.check.used import reached_from, without_comments
from aeval.config.nodes import Node, nearest
from aeval.examine.plugins import mapping_of, text_of
from aeval.grade.findings import Finding
from aeval.hosts import (
    HOOK_EVENTS,
    PLUGIN_MANIFEST,
    TOOL_EVENTS,
    TOOLS,
)
from aeval.text import one_line

_NOT_A_TOOLS_NAME = re.compile(rf"==|^({'|'.join(TOOLS)})\((?!\.\*\))\W?\w*[ :*./]")
_NEVER_SET = re.compile(
    r"\$\{?((?:CLAUDE_)?(?:TOOL_(?:INPUT|NAME|OUTPUT|RESULT)\w*|(?:FILE_PATH|CHANGED_FILE)S?|USER_PROMPT))\b"
)
_WRONG_DECISION = re.compile(r"""["']?\bdecision\\?["']?: ?\\?["'](allow|deny|continue|ask)\\?["']""")


class Hook(NamedTuple):
    event: str
    matcher: str
    node: Node
    place: tuple[str, int]
    command: str
    """With its `args`. Empty for a hook of another type."""

    @property
    def key(self) -> str:
        return f"host runs {self.command}"


def _tables(subject: Subject) -> Iterator[tuple[str, int, Node]]:
    """Each table of hooks by event, after its file and the number of lines that its own don't count."""
    skill = subject.skill
    if skill.is_plugin and skill.path in subject.revision.catalogue.plugins.by_root:
        for name, part in settings_files(subject.files).items():
            if (part == "hooks" or name == PLUGIN_MANIFEST) and (
                node := fields_of(subject.files, name).get("hooks")
            ):
                yield from ((name, 0, each) for each in node.items() if mapping_of(each))
    elif "\nhooks:" in subject.manual.text and "claude-code" in skill.audience.hosts:
        node = frontmatter_of(subject).fields.get("hooks")
        yield from [(skill.manifest, 1, node)] if node and not skill.is_plugin else []


def hooks_of(subject: Subject) -> Iterator[Hook]:
    for name, above, table in _tables(subject):
        for event, groups in mapping_of(table).items():
            for group in map(mapping_of, groups.items() if event in HOOK_EVENTS else ()):
                for node in group["hooks"].items() if "hooks" in group else ():
                    block = next(command_blocks(node, name, above), None)
                    place = name, block.line if block else above + node.line
                    yield Hook(event, text_of(group.get("matcher")), node, place, block.text if block else "")


def never_fired(subject: Subject) -> Iterator[Finding]:
    sure = subject.skill.audience.is_let_down(["claude-code"])
    for name, above, table in _tables(subject):
        for each in (
            shapes.misfits(table, shapes.HOOKS) if above else ()
        ):  # a plugin's are with its manifest's
            place, title = (name, above + each.node.key_line), f"In its `hooks`, {each.message}"
            yield fault_at(place, "host", title, "Claude Code doesn't run them.", key=each.route, sure=sure)
        for event, node in mapping_of(table).items():
            if event not in HOOK_EVENTS and (event == "hooks" or isinstance(node.value, list)):
                title = f"Claude Code has no event `{one_line(event, 60)}`, so its hooks never run"
                advice = "Leave that level out." if event == "hooks" else nearest(event, HOOK_EVENTS)
                place, key = (name, above + node.key_line), f"event {event}"
                # A later version may have it, and other hosts read the same file.
                yield fault_at(place, "plugin", title, advice, key=key, sure=event == "hooks", slip="events")
    for hook in hooks_of(subject):
        matcher, kind = hook.matcher, text_of(mapping_of(hook.node).get("type"))
        in_lower_case = set(matcher.split("|")) <= {each.lower() for each in TOOLS}
        if hook.event in TOOL_EVENTS and (_NOT_A_TOOLS_NAME.search(matcher) or in_lower_case):
            if not any(re.search(rf"(^|\|){each}($|\|)", matcher) for each in TOOLS):
                title = f"The matcher `{one_line(matcher, 80)}` matches no tool, so its hook never runs"
                advice = (
                    "It is held against the tool's name, such as `Bash`. A condition goes in the hook's `if`."
                )
                is_sure = sure and not in_lower_case  # those may be another host's
                yield fault_at(
                    hook.place,
                    "plugin",
                    title,
                    advice,
                    key=f"matcher {matcher}",
                    sure=is_sure,
                    slip="matchers",
                )
        elif hook.event == "SessionStart" and kind in {"prompt", "agent"}:
            title = f"A hook of type `{kind}` fails at `SessionStart`, before there is a conversation"
            yield fault_at(
                hook.place, "plugin", title, "Use a command that prints it.", key="prompt hook", sure=sure
            )


def _texts(subject: Subject, hook: Hook) -> dict[str, str]:
    """The hook's command under an empty name, and the scripts that it reaches."""
    return {"": hook.command} | {each.name: each.text for each in reached_from(subject, hook.command)}


def misread_protocol(subject: Subject) -> Iterator[Finding]:
    """What a plain input doesn't reach. It is only read, so it is advice."""
    for hook in hooks_of(subject):
        texts = _texts(subject, hook)
        for name, text in texts.items():
            code = without_comments(text)
            has_input = "--arg" in code or re.search(r"stdin|\bjq\b|\bcat\b ?(\)|-|2>)|\bread\b", code)
            if (
                (use := _NEVER_SET.search(code))
                and f"{use[1]}=" not in "".join(texts.values())
                and not has_input
            ):
                what, advice = (
                    f"reads `${use[1]}`, which Claude Code doesn't set",
                    "Read the JSON on its standard input.",
                )
            elif (use := _WRONG_DECISION.search(code)) and "permissionDecision" not in code:
                what, advice = (
                    f"gives the `decision` `{use[1]}`",
                    "Claude Code rejects all but `approve` and `block`.",
                )
            elif (use := re.search(r"hookSpecificOutput\\?[\"']?:", code)) and "hookEventName" not in "".join(
                texts.values()
            ):
                what, advice = (
                    "prints `hookSpecificOutput` with no `hookEventName`",
                    "Claude Code rejects that.",
                )
            else:
                continue
            place = (name, line_at(code, use.start())) if name else hook.place
            yield fault_at(place, "plugin", f"The {hook.event} hook {what}", advice, key=hook.key, slip=what)
