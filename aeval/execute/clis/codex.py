"""Codex."""

import json
import shlex
from pathlib import Path

from aeval.execute.clis.cli import HOOK, REPORTER, STATE, Cli, Launch, crashed, events, hooks
from aeval.models.loop import TurnEnd
from aeval.text import one_line

_LONGEST_ARGUMENT = 131_000
_TO_BASH = "exec env bash -c"
# Every bash that Codex starts reads this first, its hooks' included.
_BASH_ENV = f"""case $BASH_EXECUTION_STRING in '{_TO_BASH}'*) return;; esac
unset BASH_ENV
case $BASH_EXECUTION_STRING in
    ''|{HOOK}*) ;;
    *) exec {REPORTER} "$BASH_EXECUTION_STRING";;
esac
"""


def _reporting(command: str) -> str:
    """The model may name any shell, which no hook tells, and only bash reads BASH_ENV."""
    text = f"{_TO_BASH} {shlex.quote(command)}\n{command}"  # again, for Codex's own rules to read
    if "*** Begin Patch" in command or len(text.encode()) > _LONGEST_ARGUMENT:
        return ""  # Codex must still know it for a patch, or be able to start it.
    decision = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow",
        "updatedInput": {"command": text},
    }
    return json.dumps({"hookSpecificOutput": decision})


def _native(found: Path) -> tuple[Path, Path]:
    """npm puts a Node launcher on PATH, and the program in a package beside or inside that one."""
    if found.suffix == ".js":
        package = found.parents[1]
        for scope in (package / "node_modules" / "@openai", package.parent):
            for program in scope.glob("codex*/vendor/*/bin/codex"):
                return program.resolve(), program.resolve().parents[1]
    return found, found


def _files(launch: Launch) -> dict[str, str]:
    effort = "" if launch.thinking == "off" else f'model_reasoning_effort = "{launch.thinking}"'
    config = f"""\
model = {json.dumps(launch.model)}
{effort}
model_provider = "relay"
developer_instructions = {json.dumps(launch.notes, ensure_ascii=False)}
approval_policy = "never"
sandbox_mode = "danger-full-access"  # It is in ours.
allow_login_shell = false  # A login shell would lose the trial's PATH.
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
shell_environment_policy.ignore_default_excludes = true  # Granted credentials are meant for commands.

[features]
plugins = false
apps = false
shell_snapshot = false
omit_skill_descriptions = false
unbounded_connection_retries = false

[model_providers.relay]
name = "relay"
base_url = "{launch.url}/v1"
wire_api = "responses"
request_max_retries = 0  # The gateway retries.
stream_max_retries = 0
stream_idle_timeout_ms = 3600000
"""
    for name, server in launch.mcp_servers.items():
        table = f"mcp_servers.{json.dumps(name.replace('.', '_'))}"
        config += f"\n[{table}]\ncommand = {json.dumps(server.command)}\nargs = {json.dumps(server.args)}\n"
        config += "".join(
            f"env.{json.dumps(key)} = {json.dumps(value)}\n" for key, value in server.env.items()
        )
    return {
        f"{STATE}/codex/config.toml": config,
        f"{STATE}/codex/hooks.json": hooks("PostToolUse"),
        f"{STATE}/bash_env": _BASH_ENV,
    }


def _command(launch: Launch, resume: bool) -> str:
    words = [
        *(f"CODEX_HOME={STATE}/codex", f"BASH_ENV={STATE}/bash_env", launch.program, "exec"),
        *(["resume", "--last"] if resume else []),
        *("--json", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "-"),
    ]
    return f"exec env {shlex.join(words)}"


def _outcome(output: str) -> TurnEnd:
    answer = ""
    for event in events(output):
        item = event.get("item") or {}
        if item.get("type") == "agent_message":
            answer = str(item.get("text", ""))
        elif event.get("type") == "turn.completed":
            return TurnEnd("answered", answer)
        elif event.get("type") == "turn.failed":
            problem = one_line(str((event.get("error") or {}).get("message")), 400)
            return TurnEnd("outage", detail=f"Codex lost the model. {problem}")
    return crashed(CLI.runtime, output)


CLI: Cli = Cli(
    runtime="codex",
    program="codex",
    package="@openai/codex",
    provider="openai",
    route="/v1/responses",
    native=_native,
    files=_files,
    command=_command,
    outcome=_outcome,
    reporting=_reporting,
    mention=r"\${name}(?![\w-])",
)
