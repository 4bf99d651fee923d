"""A run that stops early, or is killed, must not leave the last run's result to be taken for its own."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from aeval import store
from aeval.errors import AevalError
from aeval.records.result import Result
from aeval.runs.run import Command, new_result


def set_last_result_aside(command: Command, folder: Path) -> None:
    """With the reports that were written from it."""
    if (folder / store.RESULT).exists():
        _store(replace(new_result(command), interrupted=True), folder)
        for report in (folder / store.HTML, folder / store.JUNIT, folder / store.CODE_QUALITY):
            with suppress(OSError):
                if b"aeval" in report.read_bytes():
                    report.unlink()


def leave_unfinished(command: Command, folder: Path, base: str | None, problem: str = "") -> Result:
    """Stores a result with no skills. It names its commit, so that `aeval post` replaces the last summary."""
    from aeval.examine.base import find_base
    from aeval.examine.repository import open_repository

    result = replace(new_result(command), interrupted=True, problem=problem)
    with suppress(AevalError, OSError):
        repository = open_repository()
        # Not by `git status`, which may be the very thing that the user gave up waiting for.
        result.head = repository.head = repository.commit("HEAD")
        result.base, result.source_head = find_base(repository, base, False)
    if result.head or not problem or (folder / store.RESULT).exists():
        _store(result, folder)
    return result


def _store(result: Result, folder: Path) -> None:
    try:
        store.save(result, folder)
    except OSError:
        with suppress(OSError):
            (folder / store.RESULT).unlink()
