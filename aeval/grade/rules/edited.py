"""Which of the skill's files the agent changed, and what they held when its commands ran."""

import os
import posixpath
import re
import tempfile
from contextlib import suppress

from aeval.differences import share_of_common_lines
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.documented.manual import contains_word
from aeval.grade.attempt import Attempt
from aeval.grade.observed.scripts import call_of, path_run_by, within_skill
from aeval.install.installer import Installation
from aeval.paths import is_within, relative
from aeval.records.layout import TRIAL
from aeval.records.skill import File, Package, Tree
from aeval.records.transcript import Process, Step
from aeval.sandbox import files

_ALIKE = 0.6
_MOST_BYTES = 2_000_000
_READERS = {"cat", "head", "tail", "ls", "wc", "grep", "jq", "diff", "stat"}
_COPIERS = {"cp", "rsync", "sed", "awk", "patch", "perl"}
_INSTALLED_BY_TOOLS = re.compile(
    r"(^|/)(node_modules|__pycache__|\.venv|\.git)/|package-lock\.json$|uv\.lock$"
)


def edits(attempt: Attempt) -> dict[str, list[Step]]:
    """By file, relative to the skill. What the skill's own scripts write in its folder is no edit."""
    package, found = attempt.manual.package, dict[str, list[Step]]()
    for step in attempt.transcript.steps:
        ours = [run for run in attempt.runs if run.step is step]
        given = " ".join(word for run in ours for word in run.arguments)
        for change in step.changes:
            name = within_skill(f"/{change.path}", package)
            if not name or change.folder or _INSTALLED_BY_TOOLS.search(name):
                continue
            last = posixpath.basename(name)
            is_code = name in package.files and (
                name.endswith(SCRIPT_SUFFIXES) or package.files[name].executable
            )
            is_named = _names_to_write(step, last) and not contains_word(given, last)
            if is_code or is_named or not (ours or _imports_the_skill(step, package)):
                found.setdefault(name, []).append(step)
    return found


def copying_steps(attempt: Attempt) -> list[Step]:
    """Those that may have copied the skill's code, if the agent went on to run a script from elsewhere."""
    package, steps = attempt.manual.package, attempt.transcript.steps
    if not any(_is_outside(process, package) for step in steps for process in step.processes):
        return []

    def copies(step: Step) -> bool:
        if step.tool == "write_file":
            return bool(_original_of(step.path, step.content.encode(errors="replace"), package))
        copiers = [each for each in step.processes if posixpath.basename(each.program) in _COPIERS]
        words = (posixpath.join(each.cwd, word) for each in copiers for word in each.arguments[1:])
        return any(within_skill(f"{posixpath.normpath(word)}/.", package) for word in words)

    return list(filter(copies, steps))


class Versions:
    """Listens to a replay, and keeps each edited file as the last program to start found it."""

    def __init__(self, package: Package, edited: list[str]) -> None:
        self._package = package
        self.places = {f"workspace/{package.skill.location}/{name}": name for name in edited}
        """The skill's files, by each path in the trial at which they, or copies of them, are."""
        self._found: dict[str, File | None] = {}

    def __call__(self, installation: Installation, process: Process) -> None:
        if _is_outside(process, self._package):
            self._note_copy(installation, _in_trial(path_run_by(process), installation))
        elif not (
            call_of(process).runner or within_skill(process.program, self._package) or _is_inline(process)
        ):
            return
        for path, name in self.places.items():
            file = _read(installation, path)
            is_gone = file is None and path.startswith(f"workspace/{self._package.skill.location}/")
            if (file or is_gone) and file != self._package.files.get(name):
                self._found[name] = file

    def tree(self) -> Tree:
        return {name: file for name, file in (self._package.files | self._found).items() if file}

    def _note_copy(self, installation: Installation, path: str) -> None:
        """A copy of a script brings with it the copies of the files that lie beside the original."""
        file = _read(installation, path)
        if not file or not (name := _original_of(path, file.data, self._package)):
            return
        self.places[path] = name
        if posixpath.basename(path) == posixpath.basename(name):
            whole = path.endswith(f"/{name}")
            there, here = (
                (path.removesuffix(f"/{name}"), ".") if whole else map(posixpath.dirname, (path, name))
            )
            for other, shipped in self._package.files.items():
                copy = f"{there}/{relative(other, here or '.')}"
                if (
                    is_within(other, here or ".")
                    and (found := _read(installation, copy))
                    and found.data != shipped.data
                ):
                    self.places[copy] = other


def _names_to_write(step: Step, name: str) -> bool:
    """It has the file's name more often than as an argument of a program that only reads."""
    readers = (each for each in step.processes if posixpath.basename(each.program) in _READERS)
    read = sum(word.endswith(name) for each in readers for word in each.arguments)
    text = f"{step.command} {step.path}"
    return contains_word(text, name) and text.count(name) > read


def _imports_the_skill(step: Step, package: Package) -> bool:
    """A program of the agent's own that may have had the skill's code write the file."""
    return step.tool == "run_command" and package.skill.folder in step.command and "import " in step.command


def _is_inline(process: Process) -> bool:
    return bool(re.fullmatch(r"python[\d.]*|node|(ba)?sh|ruby|perl", posixpath.basename(process.program)))


def _is_outside(process: Process, package: Package) -> bool:
    """It runs a script that is in the trial, and not in the skill."""
    path = path_run_by(process)
    if within_skill(path, package) or "/venv/" in path or call_of(process).module:
        return False
    return is_within(path, TRIAL, "/tmp", tempfile.gettempdir())


def _in_trial(path: str, installation: Installation) -> str:
    """Relative to the trial's folder, whose `tmp` is the trial's /tmp."""
    return path.removeprefix(str(installation.root)).removeprefix(TRIAL).lstrip("/")


def _original_of(path: str, data: bytes, package: Package) -> str:
    suffix = posixpath.splitext(path)[1]
    likeness = {
        name: share_of_common_lines(file.data, data)
        for name, file in package.files.items()
        if posixpath.splitext(name)[1] == suffix and (name.endswith(SCRIPT_SUFFIXES) or file.executable)
    }
    return max((name for name in likeness if likeness[name] >= _ALIKE), key=likeness.__getitem__, default="")


def _read(installation: Installation, path: str) -> File | None:
    with suppress(OSError):
        mode = os.lstat(os.path.join(installation.root, *files.resolve(installation.root, path))).st_mode
        return File(files.read_file(installation.root, path, _MOST_BYTES), executable=bool(mode & 0o100))
    return None
