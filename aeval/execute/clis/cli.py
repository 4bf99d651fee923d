"""What differs between agent CLIs, and how one is found on this machine."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from aeval.errors import Unavailable, UsageError
from aeval.hosts import HOSTS, Host
from aeval.models.loop import TurnEnd
from aeval.models.providers import provider_of
from aeval.records.fakes import McpServer
from aeval.records.layout import HOME
from aeval.records.messages import CALLER
from aeval.text import one_line

STATE = f"{HOME}/.aeval"
"""Our helpers and the CLI's own files, which snapshots leave out."""
REPORTER, HOOK = f"{STATE}/report", f"{STATE}/hook"


class Launch(Struct, frozen=True, kw_only=True):
    program: str
    model: str
    """Without its provider."""
    at_maker: bool = True
    """Otherwise a cloud serves the model, and may lack the newest features of its API."""
    thinking: str
    url: str
    """Of the relay."""
    notes: str
    """To add to the CLI's own instructions."""
    mcp_servers: dict[str, McpServer] = {}
    plugin: str = ""
    """The root of the skill's plugin, if it has one."""


class Cli(Struct, frozen=True, kw_only=True):
    runtime: Host
    program: str
    package: str
    provider: str
    route: str
    """The one path that the relay serves."""
    native: Callable[[Path], tuple[Path, Path]]
    """From what is on PATH to the program itself, and what the sandbox must be able to read."""
    files: Callable[[Launch], dict[str, str]]
    command: Callable[[Launch, bool], str]
    """Takes the user's message on stdin. The flag says to go on with the same conversation."""
    outcome: Callable[[str], TurnEnd]
    """Reads what the command printed."""
    mention: str
    """A pattern for a skill's `{name}` in a prompt, which loads it with no tool call."""
    reporting: Callable[[str], str] = lambda command: ""
    """The JSON, if any, with which the hook makes a command go through the reporter."""

    def locate(self, model: str | None) -> tuple[Path, Path]:
        if not model or model == CALLER or provider_of(model).sdk != self.provider:
            raise UsageError(
                f"--runtime {self.runtime} needs a model of its maker's: --model {self.provider}/NAME."
            )
        if not (found := shutil.which(self.program)):
            raise Unavailable(
                f"--runtime {self.runtime} needs `{self.program}`, which isn't on PATH. "
                f"Install it with: npm install -g {self.package}"
            )
        return self.native(Path(found).resolve())


def hooks(*events: str) -> str:
    # A hook waits while the user is asked for approval, and one that timed out would let the step through.
    entry = [{"hooks": [{"type": "command", "command": HOOK, "timeout": 86_400}]}]
    return json.dumps({"hooks": dict.fromkeys(("UserPromptSubmit", "PreToolUse", *events), entry)})


def events(output: str) -> Iterator[dict[str, Any]]:
    """The JSON lines among whatever else was printed."""
    for line in output.split("\n"):
        with suppress(ValueError, RecursionError):
            if line.startswith("{"):
                yield json.loads(line)


def crashed(host: Host, output: str) -> TurnEnd:
    said = one_line(output[-400:], 400) or "It printed nothing."
    return TurnEnd("crash", detail=f"{HOSTS[host]} ended without a result. {said}")
