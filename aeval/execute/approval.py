"""The terminal's side of `--approve ask` and of live output."""

import sys
import threading

from aeval.errors import UsageError
from aeval.records.transcript import Step
from aeval.text import printable

_terminal = threading.Lock()  # Trials overlap, and their questions mustn't.


def require_terminal() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("--approve ask needs a terminal to ask at. Use --approve allow or --approve deny.")


def ask_user(step: Step) -> bool:
    """Shows all of what would happen. Anything but yes, the end of input included, denies it."""
    action = {
        "run_command": f"run\n{step.command}",
        "write_file": f"write {step.path}\n{step.content}",
        "edit_file": f"edit {step.path}, replacing\n{step.replaces}\nby\n{step.content}",
        "delegate_task": f"delegate to {step.path}\n{step.command}",
        "mcp_tool": f"call {step.path}\n{step.command}",
    }[step.tool]
    question = printable(f"{step.agent or 'The agent'} wants to {action.rstrip()}").replace("\n", "\n    ")
    with _terminal:
        print(f"\n{question}\nAllow? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")
