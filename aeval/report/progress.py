"""What a run shows on standard error while it works: a live line at a terminal, plain lines elsewhere."""

import sys
import threading
import time
from typing import Any

from aeval.records.contract import Case
from aeval.records.layout import WORKSPACE
from aeval.records.result import CaseResult
from aeval.records.settings import Settings
from aeval.records.skill import Skill
from aeval.records.transcript import Step
from aeval.report.console import echo, is_terminal
from aeval.sandbox.masking import mask
from aeval.text import one_line, plural, printable

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_CLEAR, _NO_WRAP, _WRAP = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"


class Progress:
    def __init__(self, skills: int, settings: Settings) -> None:
        self._verbose = settings.verbose
        self._secrets = tuple(settings.grants.variables.values())
        self._live = is_terminal(sys.stderr) and settings.approve != "ask"
        self._skills, self._skills_done, self._cases, self._cases_done = skills, 0, 0, 0
        self._activity = ""
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> "Progress":
        if self._live:
            threading.Thread(target=self._animate, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed.set()
            echo(_CLEAR * self._live, err=True)

    def expect(self, cases: int) -> None:
        with self._lock:
            self._cases += cases

    def listeners(self, skill: Skill, case: Case) -> dict[str, Any]:
        """The executor's callbacks, or None for one that would show nothing: each call crosses processes."""

        def on_step(step: Step) -> None:
            what = step.command if step.tool == "run_command" else f"{step.tool} {step.path}"
            what = one_line(mask(what, self._secrets))
            short = what.replace(f"{WORKSPACE}/", "").replace(f"{skill.location}/", "")
            self._activity = f"{skill.name}: {short}"
            if self._verbose:
                status = f"  (exit {step.exit_code})" if step.exit_code else ""
                self._tagged(skill, case, step.agent, f"$ {what}{status}")

        def on_text(agent: str, text: str) -> None:
            self._tagged(skill, case, agent, mask(text, self._secrets).strip())

        return {
            "on_step": on_step if self._live or self._verbose else None,
            "on_text": on_text if self._verbose else None,
        }

    def case_done(self, skill: Skill, case: CaseResult) -> None:
        with self._lock:
            self._cases_done += 1
        if not self._live and case.verdict != "skipped":  # a skip is no progress, and the summary has it
            name = one_line(printable(f"{skill.name}: {case.id}"))
            self._print(f"[{self._seconds:.1f} s] {name} ({case.verdict})")

    def skill_done(self) -> None:
        with self._lock:
            self._skills_done += 1

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _tagged(self, skill: Skill, case: Case, agent: str, text: str) -> None:
        tag = one_line(f"[{skill.name}: {case.id}]" + (f" [{agent}]" if agent else ""))
        self._print("\n".join(printable(f"{tag} {line}") for line in text.splitlines()))

    def _print(self, line: str, end: str = "\n") -> None:
        with self._lock:
            if line and not self._closed.is_set():
                echo(_CLEAR * self._live + line + end, err=True)

    def _animate(self) -> None:
        while not self._closed.wait(0.1):
            seconds = self._seconds
            counts = f"{self._skills_done}/{plural(self._skills, 'skill')}"
            if self._cases:
                counts += f", {self._cases_done}/{plural(self._cases, 'case')}"
            spinner = _SPINNER[int(seconds * 10) % len(_SPINNER)]
            line = f"{spinner} {counts}, {seconds:.0f} s  {one_line(printable(self._activity))}"
            self._print(f"{_NO_WRAP}{line}{_WRAP}", end="")
