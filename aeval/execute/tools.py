"""The `builtin` agent's tools as a model sees them, and the step that each call asks for."""

import json
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aeval.records.messages import Reply, ToolCall
from aeval.records.transcript import Step
from aeval.text import without_middle

MAX_SHOWN = 30_000
"""Characters of a command's output that the model sees."""


class RunCommand(Struct):
    command: str

    def step(self) -> Step:
        return Step(number=0, tool="run_command", command=self.command)


class ReadFile(Struct):
    path: str

    def step(self) -> Step:
        return Step(number=0, tool="read_file", path=self.path)


class WriteFile(Struct):
    path: str
    content: str

    def step(self) -> Step:
        return Step(number=0, tool="write_file", path=self.path, content=self.content)


class EditFile(Struct):
    path: str
    old_string: str
    new_string: str

    def step(self) -> Step:
        return Step(
            number=0, tool="edit_file", path=self.path, replaces=self.old_string, content=self.new_string
        )


class ListDirectory(Struct):
    path: str = "."

    def step(self) -> Step:
        return Step(number=0, tool="list_directory", path=self.path)


class SearchFiles(Struct):
    pattern: str
    path: str = "."

    def step(self) -> Step:
        return Step(number=0, tool="search_files", command=self.pattern, path=self.path)


class DelegateTask(Struct):
    agent: str
    task: str

    def step(self) -> Step:
        return Step(number=0, tool="delegate_task", path=self.agent, command=self.task)


TOOLS: dict[str, tuple[type[Any], str]] = {
    "run_command": (RunCommand, "Run a bash command in the workspace, and get its output and exit status."),
    "read_file": (ReadFile, "Read a text file."),
    "write_file": (WriteFile, "Create or replace a file. Missing folders are created."),
    "edit_file": (EditFile, "Replace old_string, which must occur exactly once in the file, by new_string."),
    "list_directory": (ListDirectory, "List a folder. The names of folders end in a slash."),
    "search_files": (SearchFiles, "Find lines that match a pattern (as in grep -E) in a file or folder."),
    "delegate_task": (
        DelegateTask,
        "Hand a task to a specialist, named by `agent`, and get its answer. It shares your workspace but "
        "sees only the task, so include all that it needs. Any other name gets a temporary agent.",
    ),
}

_ALIASES = {
    "command": ("cmd",),
    "path": ("file_path", "filepath", "filename", "file", "directory", "dir"),
    "content": ("contents", "text", "file_text"),
    "old_string": ("old", "old_text", "old_str", "oldText", "oldString"),
    "new_string": ("new", "new_text", "new_str", "newText", "newString"),
    "pattern": ("query", "regex"),
    "agent": ("role", "name", "subagent_type"),
    "task": ("prompt",),
}


def with_our_names(reply: Reply) -> Reply:
    """Renames arguments that a model spelt as another host's tools do."""
    return replace(reply, message=replace(reply.message, calls=tuple(map(_renamed, reply.message.calls))))


def _renamed(call: ToolCall) -> ToolCall:
    try:
        given = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return call
    if call.name not in TOOLS or not isinstance(given, dict):
        return call
    missing = [name for name in TOOLS[call.name][0].__struct_fields__ if name not in given]
    names = {alias: name for name in missing for alias in _ALIASES[name] if alias in given}
    if not names:
        return call
    return replace(call, arguments=json.dumps({names.get(key, key): value for key, value in given.items()}))


def result_of(step: Step) -> str:
    """What the model is told. It holds no timing, so that identical runs have identical requests."""
    if step.tool != "run_command" or step.refused:
        return step.output or "(empty)"
    output = without_middle(step.output, MAX_SHOWN, "\n[The middle is left out.]\n")
    if step.timed_out:
        status = (
            "[Stopped: the command was still running when its share of the time ran out. "
            "Start anything that isn't meant to end in the background.]"
        )
    else:
        status = f"[exit status {step.exit_code}]"
    return output.removesuffix("\n") + "\n" + status if output else status
