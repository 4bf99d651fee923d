"""Claude Code."""

import shlex

import msgspec

from aeval.execute.clis.cli import HOOK, REPORTER, STATE, Cli, Launch, crashed, events, hooks
from aeval.execute.clis.reporter import IN_CLI, SAVED
from aeval.models.loop import TurnEnd
from aeval.text import one_line

# Claude Code starts hooks and MCP servers through this too.
_PREFIX = f"""#!/bin/sh
case $1 in {HOOK}*) exec {HOOK};; esac
unset {IN_CLI}
# A hook or an MCP server is no step. Only those get this variable, and they aren't wrapped as a command is.
case ${{CLAUDE_PROJECT_DIR:+hook}}:$1 in *"eval "*"pwd -P"*) ;; hook:*) exec bash -c "$1";; esac
exec {REPORTER} "$1"
"""
_MODEL_VARIABLES = [f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("HAIKU", "SONNET", "OPUS")]
# The relay answers only once it has the whole reply.
_PATIENCE = ("API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS")
_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS",  # So that even a `cat` has a shell to observe.
    "IS_SANDBOX",  # It is in ours. Root may skip its permission prompts only when told so.
)


def _files(launch: Launch) -> dict[str, str]:
    return {
        f"{STATE}/settings.json": hooks("PostToolUse", "PostToolUseFailure"),
        f"{STATE}/notes.md": launch.notes,
        f"{STATE}/prefix": _PREFIX,
        f"{STATE}/mcp.json": msgspec.json.encode({"mcpServers": launch.mcp_servers}).decode(),
    }


def _command(launch: Launch, resume: bool) -> str:
    relay = {"ANTHROPIC_API_KEY": "relayed", "ANTHROPIC_AUTH_TOKEN": "", "ANTHROPIC_BASE_URL": launch.url}
    variables = {
        **relay,
        **dict.fromkeys(_MODEL_VARIABLES, launch.model),
        **dict.fromkeys(_SWITCHES, "1"),
        "CLAUDE_CONFIG_DIR": f"{STATE}/claude",
        "CLAUDE_CODE_TMPDIR": STATE,
        "CLAUDE_CODE_SHELL_PREFIX": f"{STATE}/prefix",
        "CLAUDE_CODE_MAX_RETRIES": "0",  # The gateway retries.
        **({} if launch.at_maker else {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"}),
        **dict.fromkeys(_PATIENCE, "3600000"),
    }
    effort = {"off": [], "minimal": ["--effort", "low"]}.get(launch.thinking, ["--effort", launch.thinking])
    words = [
        *(f"{name}={value}" for name, value in variables.items()),
        *(launch.program, "--print", "--output-format", "stream-json", "--verbose"),
        *("--model", launch.model, *effort),
        *("--permission-mode", "bypassPermissions", "--settings", f"{STATE}/settings.json"),
        *(["--mcp-config", f"{STATE}/mcp.json"] if launch.mcp_servers else []),
        *(["--plugin-dir", launch.plugin] if launch.plugin else []),
        *("--append-system-prompt-file", f"{STATE}/notes.md", "--disallowedTools", "WebSearch,WebFetch"),
        *(["--continue"] if resume else []),
    ]
    saved = " ".join(f'{SAVED}{name}="${name}"' for name in relay)
    return f'exec env {saved} SHELL="$BASH" {shlex.join(words)}'


def _outcome(output: str) -> TurnEnd:
    results = [event for event in events(output) if event.get("type") == "result"]
    if not results:
        return crashed(CLI.runtime, output)
    result = results[-1]
    text = str(result.get("result") or "")
    if result.get("stop_reason") == "refusal":
        return TurnEnd("refusal", detail="The model refused the task.")
    if result.get("subtype") != "success":  # Its own limit of turns, for one, says nothing of the skill.
        return crashed(CLI.runtime, " ".join(map(str, result.get("errors") or [result.get("subtype")])))
    if result.get("is_error"):  # A failed model call still has the subtype `success`.
        return TurnEnd("outage", detail=f"Claude Code lost the model. {one_line(text, 400)}")
    # It speaks again each time that a background task ends.
    return TurnEnd("answered", "\n\n".join(filter(None, (str(each.get("result") or "") for each in results))))


CLI: Cli = Cli(
    runtime="claude-code",
    program="claude",
    package="@anthropic-ai/claude-code",
    provider="anthropic",
    route="/v1/messages",
    native=lambda found: (found, found),
    files=_files,
    command=_command,
    outcome=_outcome,
    mention=r"\A\s*/(?:[\w-]+:)?{name}(?![\w-])",
)
