"""What a CLI's hook event asks for, as a step. Both CLIs use the same event format."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from aeval.execute.file_tools import relative
from aeval.records.layout import WORKSPACE
from aeval.records.skill import Skill
from aeval.records.transcript import Step, Tool

_TOOLS: dict[str, Tool] = {
    "Bash": "run_command",
    "Monitor": "run_command",
    "Read": "read_file",
    "Skill": "read_file",
    "view_image": "read_file",
    "Write": "write_file",
    "Edit": "edit_file",
    "MultiEdit": "edit_file",
    "NotebookEdit": "edit_file",
    "apply_patch": "edit_file",
    "Glob": "search_files",
    "Grep": "search_files",
    "Agent": "delegate_task",
    "Task": "delegate_task",
    "spawn_agent": "delegate_task",
}


class Event(Struct):
    hook_event_name: str
    tool_name: str = ""
    tool_use_id: str = ""
    parent_tool_use_id: str | None = None
    tool_input: Any = None
    tool_response: Any = None
    error: Any = None
    cwd: str = WORKSPACE
    agent_id: str | None = None
    agent_type: str | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return self.tool_input if isinstance(self.tool_input, dict) else {}

    @property
    def output(self) -> str:
        return _text(self.error or self.tool_response)

    def argument(self, *names: str) -> str:
        return next((str(self.arguments[name]) for name in names if self.arguments.get(name)), "")


def asked_for(event: Event, skills: Sequence[Skill]) -> Step | None:
    """None for a tool that touches nothing outside the CLI, such as its list of things to do."""
    name = "spawn_agent" if event.tool_name.endswith("spawn_agent") else event.tool_name
    tool = "mcp_tool" if name.startswith("mcp__") else _TOOLS.get(name)
    if not tool:
        return None
    step = Step(number=0, tool=tool, agent=(event.agent_type or "subagent") if event.agent_id else "")
    if step.tool == "mcp_tool":
        step.path, step.command = event.tool_name, json.dumps(event.arguments, ensure_ascii=False)
    elif step.tool == "run_command":
        step.command, step.cwd = event.argument("command"), relative(event.cwd)
    elif step.tool == "delegate_task":
        step.command = event.argument("prompt", "message", "items")
        step.path = event.argument("subagent_type", "agent_type") or "subagent"
    elif name == "Skill":
        wanted = event.argument("skill").removeprefix("/").rpartition(":")[2]  # less its plugin
        found = [skill for skill in skills if wanted in (skill.folder, skill.name)]
        step.path = f"{found[0].location}/{found[0].manifest}" if found else wanted
    else:
        step.command = event.argument("pattern")
        step.path = event.argument("file_path", "notebook_path", "path")
        step.replaces = event.argument("old_string")
        step.content = event.argument("content", "new_string", "command")
    return step


def _text(response: Any) -> str:
    if isinstance(response, list):
        return "\n".join(map(_text, response))
    if isinstance(response, dict):
        shown = ("file", "content", "text", "stdout", "filenames")
        return next((_text(response[key]) for key in shown if response.get(key)), "")
    return "" if response is None else str(response)
