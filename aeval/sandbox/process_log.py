"""The programs that one command started, its background jobs' included, for as long as those run."""

import os
import re
import signal
from collections.abc import Callable
from dataclasses import dataclass, field

from aeval.paths import is_within
from aeval.records.transcript import Process
from aeval.sandbox.programs import LONGEST_READ

MOST_PROCESSES = 2000
LONGEST_ARGUMENT = 2000
_IN_A_SKILL = re.compile(r"\.\w+/skills\b")

OWN_SIGNALS = frozenset(
    signal.Signals[f"SIG{name}"]
    for name in ("SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP", "SYS", "PIPE", "ALRM", "XCPU", "XFSZ")
)
"""Those that a process brings on itself. Any other, such as SIGTERM or SIGKILL, is someone's request."""


@dataclass(slots=True)
class Fate:
    """How a process ended. All the programs that it ran in turn share one."""

    status: int | None = None
    """As `wait` gives it."""
    sent: set[int] = field(default_factory=set)
    """The signals that other processes aimed at it."""


@dataclass(slots=True, eq=False)
class LoggedProcess:
    program: str
    arguments: list[bytes]
    cwd: str
    started: bool
    fate: Fate
    parent: "LoggedProcess | None"


class ProcessLog:
    """The `Watcher` writes it, and `Sandbox.processes` reads it."""

    def __init__(self, *unlisted: str) -> None:
        """Programs in the `unlisted` folders are left out, though not what they start."""
        self._unlisted = unlisted
        self._entries: dict[LoggedProcess, bool] = {}
        """In order, each with whether it names an installed skill."""
        self.before_start: Callable[[Process], None] | None = None

    def add(self, entry: LoggedProcess) -> None:
        if is_within(entry.program, *self._unlisted):
            return
        if self.before_start:
            self.before_start(Process(entry.program, tuple(map(os.fsdecode, entry.arguments)), entry.cwd))
        text = b" ".join(entry.arguments).decode("latin-1")
        self._entries[entry] = bool(_IN_A_SKILL.search(f"{entry.program} {entry.cwd} {text}"))
        if len(self._entries) > 2 * MOST_PROCESSES:
            self._thin()

    def remove(self, entry: LoggedProcess) -> None:
        self._entries.pop(entry, None)

    def records(self, clean: Callable[[str], str]) -> list[Process]:
        self._thin()
        positions: dict[LoggedProcess | None, int] = {
            entry: number for number, entry in enumerate(self._entries)
        }
        records = []
        for entry in self._entries:
            status, exit_code, ended_by = entry.fate.status, None, None
            if status is not None and not status & 0x7F:
                exit_code = status >> 8
            elif status is not None and status & 0x7F in OWN_SIGNALS - entry.fate.sent:
                ended_by = status & 0x7F
            program, cwd = (clean(_readable(path)) for path in (entry.program, entry.cwd))
            arguments = _shown(entry.arguments, clean)
            parent = positions.get(entry.parent)
            records.append(Process(program, arguments, cwd, exit_code, ended_by, parent, entry.started))
        return records

    def _thin(self) -> None:
        """Keeps first what names a skill, then what hasn't succeeded, then the earliest."""
        entries = self._entries
        if len(entries) > MOST_PROCESSES:
            ranked = sorted(entries, key=lambda entry: (not entries[entry], entry.fate.status == 0))
            kept = set(ranked[:MOST_PROCESSES])
            self._entries = {entry: in_skill for entry, in_skill in entries.items() if entry in kept}
        for entry in entries:
            while entry.parent and entry.parent not in self._entries:
                entry.parent = entry.parent.parent


def _readable(path: str) -> str:
    return path.encode(errors="surrogateescape").decode(errors="replace")


def _shown(arguments: list[bytes], clean: Callable[[str], str]) -> tuple[str, ...]:
    """Cut only once they are masked, so that no cut splits a secret."""
    texts = [argument.decode(errors="replace") for argument in arguments]
    for position, argument in enumerate(arguments):
        if len(argument) == LONGEST_READ:  # only its start was read, which may end in a part of a secret
            texts[position] = clean(texts[position])[: -LONGEST_READ // 5] + "…"
    line = " ".join(texts)
    if (cleaned := clean(line)) != line:
        texts = [clean(text) for text in texts]
        if " ".join(texts) != cleaned:  # the shell has split a secret into words
            texts = cleaned.split(" ")
    return tuple(text if len(text) <= LONGEST_ARGUMENT else f"{text[:LONGEST_ARGUMENT]}…" for text in texts)
