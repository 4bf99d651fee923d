"""Trials' saved files. Both the folder that a result names and what is in it are untrusted."""

import posixpath
import stat
from collections.abc import Iterator
from pathlib import Path

from aeval.errors import UsageError
from aeval.paths import is_within, relative
from aeval.records.result import Result, TrialResult
from aeval.sandbox.files import copy_out, remove_tree, walk
from aeval.store import TRIALS

MOST_FILES = 5000


def saved_files(root: Path, folder: str) -> dict[str, int]:
    """Each regular file's size, by its path from `root`. Empty if the folder is missing or leads outside."""
    try:
        entries = walk(root, folder, limit=MOST_FILES)
        return {path: status.st_size for path, status in entries if stat.S_ISREG(status.st_mode)}
    except (OSError, ValueError):
        return {}


def gather_trials(results: list[tuple[Path, Result]], out: Path) -> None:
    """Copies each result's trials into `out`, unless they are inside it already, and updates their paths."""
    out, taken = out.resolve(), set[str]()
    roots = [(root.resolve(), result) for root, result in results]
    # Those that stay take their names first.
    for root, result in sorted(roots, key=lambda each: not each[0].is_relative_to(out)):
        stays = root.relative_to(out) if root.is_relative_to(out) else None
        for trial, folder in _take_folders(result):
            trial.folder = (stays / folder).as_posix() if stays else _copy(root, folder, out, taken)
            taken.add(trial.folder or "")


def _take_folders(result: Result) -> Iterator[tuple[TrialResult, str]]:
    """Clears each trial's folder, and yields those that lie under some `trials/`."""
    for trial in (trial for skill in result.skills for case in skill.cases for trial in case.trials):
        folder, trial.folder = trial.folder or "", None
        parts = folder.split("/")
        if TRIALS in parts[:-1] and not {"", ".", ".."} & set(parts):
            yield trial, folder


def _copy(root: Path, folder: str, out: Path, taken: set[str]) -> str | None:
    """Returns the copy's folder, from `out`; None if there is nothing to copy."""
    saved = saved_files(root, folder)  # They are listed elsewhere if the folder is a link.
    files = {relative(path, folder): size for path, size in saved.items() if is_within(path, folder)}
    if not files:
        return None
    name = posixpath.join(TRIALS, folder.partition(f"{TRIALS}/")[2])
    if name in taken:
        name += f"-{len(taken)}"
    target = out / name
    if not target.parent.resolve().is_relative_to(out):
        raise UsageError(f"{target.parent} is a link that leaves {out}. Remove it, or choose another --out.")
    remove_tree(target)
    copy_out(root / folder, files, target, limit=sum(files.values()))
    return name
