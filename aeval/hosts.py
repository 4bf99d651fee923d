"""How Claude Code and Codex load and run a skill. tests/hosts holds all of this against the real programs."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

Host = Literal["claude-code", "codex"]
Platform = Literal["windows", "macos"]
HOSTS: dict[Host, str] = {"claude-code": "Claude Code", "codex": "Codex"}


class Audience(Struct, frozen=True):
    """The hosts that a skill is for."""

    hosts: tuple[Host, ...] = tuple(HOSTS)
    chosen: bool = False
    """`aeval.yaml` lists them, so the skill has to work on each."""

    def is_let_down(self, broken_on: Collection[Host]) -> bool:
        """Whether a fault that breaks the skill on these hosts blocks."""
        return (any if self.chosen else all)(host in broken_on for host in self.hosts)


EVERY_HOST = Audience()


# Loading

Effect = Literal["loads", "guesses", "loses", "refuses"]
EFFECTS: dict[Effect, str] = {
    "loads": "loads it",
    "guesses": "takes its first paragraph for a description",
    "loses": "loses its description",
    "refuses": "doesn't load it",
}
BREAKING: tuple[Effect, ...] = ("loses", "refuses")
LONGEST_NAME, LONGEST_DESCRIPTION = 64, 1024

LOADING: dict[str, tuple[Effect, Effect]] = {
    # What is wrong with SKILL.md: (Claude Code, Codex)
    "no frontmatter": ("guesses", "refuses"),
    "no description": ("guesses", "refuses"),
    "late start": ("loses", "refuses"),
    "no end": ("loses", "refuses"),
    "capital key": ("loses", "refuses"),
    "description not text": ("loses", "refuses"),
    "not UTF-8": ("loses", "refuses"),
    "not YAML": ("loses", "refuses"),  # unless the host's entry in QUOTED_ON_RETRY mends it
    "byte order mark": ("loads", "refuses"),
    "repeated key": ("loads", "refuses"),
    "long name": ("loads", "refuses"),
    "wrong type": ("loads", "refuses"),
    "long description": ("loads", "loads"),
    "hint not text": ("loads", "loads"),
    "cut description": ("loads", "loads"),
    "tag in description": ("loads", "loads"),
}

QUOTED_ON_RETRY: dict[Host, re.Pattern[str]] = {
    "claude-code": re.compile(r"""^([A-Za-z_-]++: ++)(?!".*"$|'.*'$)((?=.*(?:[][{}*&#!|>%@`]|: )).+)"""),
    "codex": re.compile(r"""^( *+(?:- )?[\w-]+: ++)(?!["'|>])((?=[\[{@`]|.*:\s).+)"""),
}
"""Where frontmatter isn't YAML, a host puts the values of lines like these in quotes, and tries again."""
UNTABS_ON_RETRY: tuple[Host, ...] = ("claude-code",)


# Running. All of this is Claude Code's; Codex hands its agent the text as it is.

SKILL_DIR, PLUGIN_ROOT, PROJECT_DIR = "CLAUDE_SKILL_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"
TEXT_VARIABLES = (SKILL_DIR, PLUGIN_ROOT, PROJECT_DIR)
"""Replaced in the text, in the form `${NAME}` alone. None is in the environment of the agent's commands."""

ARGUMENT = re.compile(r"(\\?)\$(?:ARGUMENTS\[(\d{1,9})\]|(\d{1,9})(?!\w)|ARGUMENTS)")
_AT_LOADING = re.compile(r"(?<!\S)!`([^`\n]{1,4000})`|```![ \t]*\r?\n([^`]{1,20000})```|`[^`\n]{1,4000}`")


class LoadTimeCommand(NamedTuple):
    start: int
    end: int
    command: str


def with_variables(text: str, values: Mapping[str, str]) -> str:
    for name, value in values.items():
        text = text.replace(f"${{{name}}}", value)
    return text


def with_arguments(text: str, given: str, words: Sequence[str]) -> str:
    """For `/name given`. `$0` is the first of its words; a number with no word stays as it is."""

    def value(use: re.Match[str]) -> str:
        if use[1]:
            return use[0][1:]
        if not (number := use[2] or use[3]):
            return given
        return words[int(number)] if int(number) < len(words) else use[0]

    return ARGUMENT.sub(value, text)


def load_time_commands(text: str) -> Iterator[LoadTimeCommand]:
    """Each is run as the skill loads, and replaced by its output. If one fails, the skill doesn't load."""
    for found in _AT_LOADING.finditer(text) if "!`" in text or "```!" in text else ():
        if command := found[1] or found[2]:
            yield LoadTimeCommand(*found.span(), command.strip())


# Plugins

PLUGIN_MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
CODEX_MANIFEST, CODEX_MARKETPLACE = ".codex-plugin/plugin.json", ".agents/plugins/marketplace.json"
PLUGIN_PARTS = {
    # A manifest's key, and where the part is looked for without it.
    "skills": "skills",
    "commands": "commands",
    "agents": "agents",
    "hooks": "hooks/hooks.json",
    "mcpServers": ".mcp.json",
}
LARGEST_PAGE = 2**20
"""In bytes. A plugin's skill, command or agent that is larger is left out, without a word."""
RESERVED_MARKETPLACE = re.compile(
    r"(?i)(agent-skills|claude-code-(plugins|marketplace)|claude-community|anthropic-agent-skills|life-sciences"
    r"|(knowledge-work|first-party|financial-services)-plugins|claude-for-(legal|financial-services)|healthcare"
    r"|inline|builtin)$|(claude|anthropic)[-_.]?(marketplace|plugins|official)|.{0,99}official[-_.]?(claude|anthropic)"
)
"""Matches the names that only Anthropic's own marketplaces may have."""


# Hooks

HOOK_EVENTS = (
    "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "PermissionRequest",
    "PermissionDenied", "UserPromptSubmit", "UserPromptExpansion", "SessionStart", "SessionEnd", "Setup",
    "Stop", "StopFailure", "Interrupt", "SubagentStart", "SubagentStop", "PreCompact", "PostCompact",
    "PreModelSwitch", "PostModelSwitch", "Notification", "TeammateIdle", "TaskCreated", "TaskCompleted",
    "Elicitation", "ElicitationResult", "ConfigChange", "WorktreeCreate", "WorktreeRemove",
    "InstructionsLoaded", "CwdChanged", "FileChanged", "DirectoryAdded", "MessageDisplay",
    "PreSkillShellCommand",
)  # fmt: skip
TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest", "PermissionDenied")
"""Their `matcher` is held against the tool's name, and nothing else."""
WITHOUT_OWN_OUTPUT = ("SessionEnd", "PreCompact", "PostCompact")
"""These events take no `hookSpecificOutput`."""
TOOLS = ("Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Task", "WebFetch", "WebSearch", "Write")
"""The everyday ones. Letter case counts."""
BUILT_IN = ("Explore", "Plan", "general-purpose", "claude-api", "code-review", "security-review", "simplify")
"""Agents and skills that need no plugin."""


# Permissions. Nobody is asked while a skill loads, so there a command that needs approval fails.

NEEDS_NO_APPROVAL = re.compile(
    r"\[+|base64|basename|cal|cat|cd|cmp|column|comm|cut|date|df|diff|dirname|docker|du|echo|[ef]?grep|expand|expr"
    r"|false|fd|file|find|fmt|fold|free|git|groups|head|hexdump|hostname|id|jq|locale|ls|lsof|md5sum|netstat|nl"
    r"|nproc|od|paste|pgrep|printf|ps|pwd|readlink|realpath|rev|rg|sed|seq|sha\d+sum|sleep|sort|stat|strings|tac"
    r"|tail|test|time|timeout|tput|tr|tree|true|type|uname|uniq|uptime|wc|which|whoami|xargs"
)
"""These programs, at least with some arguments."""
GIT_NEEDS_APPROVAL = re.compile(r"git (add|commit|fetch|pull|push|symbolic-ref|remote get-url|config user\.)")
READS_ONLY_THE_PROJECT = ("cat", "head", "ls", "tail")
"""No pattern lets these read elsewhere, even in the skill's own folder."""
