"""A recorded tool call as a step. ATIF keeps each host's own names for its tools, so one table serves all."""

import json
import re
import shlex
from typing import Any

from aeval.records.transcript import Step, Tool
from aeval.review.recording import as_object

_TOOLS: dict[Tool, str] = {
    "run_command": "bash bash_command exec_command shell shell_command run_shell_command execute_bash",
    "read_file": "read read_file",
    "write_file": "write write_file",
    "edit_file": "edit apply_patch replace",
    "list_directory": "ls list_directory",
    "search_files": "glob grep",
    "delegate_task": "agent task",
}
_OURS = {name: tool for tool, names in _TOOLS.items() for name in names.split()}
_BOOKKEEPING = {"todowrite", "toolsearch", "update_plan", "skill"}
_EXIT = re.compile(r"(?m)^(?:Exit code:?|Process exited with code|\[exit_code\]) (-?\d{1,4})$")


def step_of(name: str, given: dict[str, Any], agent: str = "") -> Step | None:
    """A tool call as a step, with no result yet. None for a host's bookkeeping, such as a to-do list."""

    def first(*keys: str) -> str:
        value = next((given[key] for key in keys if given.get(key)), "")
        return shell_text(value) if isinstance(value, list) else str(value)

    if name.lower() in _BOOKKEEPING:
        return None
    if not (tool := _OURS.get(name.lower())):
        command = first("input") or json.dumps(given, ensure_ascii=False)
        return Step(number=0, tool="mcp_tool", path=name, command=command, exit_code=None, agent=agent)
    return Step(
        number=0,
        tool=tool,
        command=first("command", "cmd", "keystrokes", "pattern", "prompt"),
        cwd=first("workdir") or ".",
        path=first("file_path", "path"),
        content=first("content", "new_string", "input"),
        replaces=first("old_string"),
        exit_code=None,
        agent=agent,
    )


def add_result(step: Step, output: str, failed: bool | None = None) -> None:
    """`failed` is None where the recording doesn't say. Most have the exit status only in the output."""
    wrapped = as_object(output) if output.startswith('{"output"') else {}
    code = wrapped["metadata"].get("exit_code") if isinstance(wrapped.get("metadata"), dict) else None
    stated = _EXIT.search(output[:500]) or _EXIT.search(output[-500:])
    step.output = str(wrapped["output"]) if isinstance(code, int) else output
    if failed is False:
        step.exit_code = 0
    else:
        step.exit_code = (
            code if isinstance(code, int) else int(stated[1]) if stated else 1 if failed else None
        )


def shell_text(words: list[Any]) -> str:
    is_wrapped = len(words) == 3 and words[1] in ("-c", "-lc")
    return str(words[2]) if is_wrapped else shlex.join(map(str, words))
