"""The way to change a user's files: all of them or none, and each keeps its mode, owner and links."""

import os
import shutil
import signal
import stat
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from aeval.errors import Unavailable
from aeval.records.skill import File

_DONE = "done"


def read_file(path: Path) -> File | None:
    return File(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR)) if path.is_file() else None


def write_files(root: Path, contents: Mapping[str, bytes]) -> None:
    """By path from `root`. A link is followed only within it, since a stranger may have committed it."""
    root, changes = root.resolve(), {}
    for name, data in contents.items():
        path = Path(os.path.realpath(root / name))
        if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts:
            raise Unavailable(f"{root / name} leads to {path}. No file was changed. Remove that link.")
        old = read_file(path)
        if (new := File(data, bool(old and old.executable))) != old:
            changes[path] = Change(path, old, new)
    if changes:
        change_together(list(changes.values()))


class Change:
    """Of one file. None stands for its absence."""

    def __init__(self, path: Path, old: File | None, new: File | None) -> None:
        self.path, self._old, self._new = path, old, new
        name = f".aeval-{uuid.uuid4().hex}"
        self._draft, self.backup = path.with_name(f"{name}.new"), path.with_name(f"{name}.old")
        self._new_folders = [folder for folder in path.parents if not folder.exists()]
        self._was = (path if old else path.parents[len(self._new_folders)]).stat()

    def prepare(self) -> None:
        """Takes all the room and rights that `make` and `undo` need, and leaves the file as it is."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for copy, file in ((self.backup, self._old), (self._draft, self._new)):
            if file:
                _write(copy, file.data, 0o600 if self._old else 0o777 if file.executable else 0o666)
                for made in (copy, *self._new_folders):
                    with suppress(OSError):  # only root can give a file away
                        os.chown(made, self._was.st_uid, self._was.st_gid)
                if self._old:
                    shutil.copystat(self.path, copy)  # with its access lists
        if self._old and self._new:
            self._draft.chmod(self._mode_for(self._new))
            os.utime(self._draft)

    def make(self) -> None:
        if read_file(self.path) != self._old:
            self._draft.unlink(missing_ok=True)  # or `undo` could take that change for half of ours
            raise OSError(0, "it was changed meanwhile")
        self._put(self._new, self._draft)

    def undo(self) -> None:
        half_written = self._draft.exists() and self._only_in_place(self._draft)
        if (now := read_file(self.path)) != self._old and (now == self._new or half_written):
            self._put(self._old, self.backup)

    def tidy(self) -> None:
        for remove in (self._draft.unlink, self.backup.unlink, *(each.rmdir for each in self._new_folders)):
            with suppress(OSError):
                remove()

    def _put(self, file: File | None, copy: Path) -> None:
        if file is None:
            self.path.unlink()
        elif self._only_in_place(copy):
            _write(self.path, file.data)
            if stat.S_IMODE(self.path.stat().st_mode) != self._mode_for(file):
                self.path.chmod(self._mode_for(file))
        else:
            copy.replace(self.path)

    def _only_in_place(self, copy: Path) -> bool:
        """Whether moving the copy over the file would cost it its owner or its hard links."""
        was, ours = self._was, copy.stat()
        same = (ours.st_uid, ours.st_gid, 1) == (was.st_uid, was.st_gid, was.st_nlink)
        return bool(self._old and self._new) and not same

    def _mode_for(self, file: File) -> int:
        mode = stat.S_IMODE(self._was.st_mode)
        if file.executable == bool(mode & stat.S_IXUSR):
            return mode
        return mode | (mode & 0o444) >> 2 if file.executable else mode & ~0o111


def change_together(changes: list[Change]) -> None:
    """SIGKILL can't be held off, so two processes see to it: a child in a session of its own, which finishes
    if we are killed, and we, who undo its work if it is."""
    held = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            _in_child(changes, writing)
        os.close(writing)
        with open(reading, "rb") as pipe:
            said = os.fsdecode(pipe.read())
        os.waitpid(child, 0)
        if said != _DONE:
            raise Unavailable(said or _undo(changes, "Writing was cut short"))
        _tidy(changes)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


def _in_child(changes: list[Change], pipe: int) -> NoReturn:
    try:
        os.setsid()
        problem = _carry_out(changes)
        with suppress(BrokenPipeError):
            os.write(pipe, os.fsencode(problem or _DONE))  # while there are still backups
        if not problem:
            _tidy(changes)
    finally:
        os._exit(0)


def _carry_out(changes: list[Change]) -> str | None:
    """Returns what went wrong."""
    for step in (Change.prepare, Change.make):
        for change in changes:
            try:
                step(change)
            except OSError as error:
                return _undo(changes, f"{change.path} can't be written: {error.strerror or error}")
    return None


def _undo(changes: list[Change], cause: str) -> str:
    """Returns the message for the user."""
    stuck = []
    for change in reversed(changes):
        try:
            change.undo()
            change.tidy()
        except OSError:
            stuck.append(f"{change.path} can't be put back; what it held is in {change.backup}.")
    return f"{cause}. {' '.join(stuck) or 'No file was changed.'} Mend that, and run the command again."


def _tidy(changes: list[Change]) -> None:
    for change in changes:
        change.tidy()


def _write(path: Path, data: bytes, new_with_mode: int | None = None) -> None:
    """An existing file is cut to length last, so it keeps the blocks that its old text would need again."""
    flags = os.O_WRONLY if new_with_mode is None else os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with open(os.open(path, flags, new_with_mode or 0), "wb") as stream:
        stream.write(data)
        stream.truncate()
        os.fsync(stream.fileno())
