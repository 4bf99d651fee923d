"""What is in a trial's folder at one moment, read from outside without following a link or opening a FIFO."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from aeval.install.machine import SITE_PACKAGES
from aeval.records.layout import SKILLS
from aeval.sandbox import staging

BULK = frozenset({".git", "node_modules", "__pycache__", "site-packages", ".cache", ".npm"})
_STAGED = f"../{staging.PREFIX}"
_TO_SKILLS = SKILLS.split("/")
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

MAX_ENTRIES = 200_000
MAX_DEPTH = 64
MAX_READ = 256 << 20
"""Bytes that one snapshot reads. Past this, a file that was written to counts as modified."""
MAX_KEPT = 100_000
"""The skill's files up to this size are kept whole, to show what changed in them."""


class FileState(NamedTuple):
    mode: int
    stamp: tuple[int, ...] = ()
    """Size, inode, mtime and ctime. No program can set the last, so every write shows."""
    content: bytes | None = b""
    """The bytes, a digest of them, or None if they weren't read."""
    whole: bool = False
    links: int = 1


class TrialSnapshot:
    """`entries` holds paths relative to the workspace. A bulk folder, such as `.git`, is a single entry."""

    def __init__(
        self, root: Path, previous: "TrialSnapshot | None" = None, ignored: Collection[str] = ()
    ) -> None:
        self.entries: dict[str, FileState] = {}
        self._previous = previous.entries if previous else {}
        self._ignored = {*ignored, "../workspace", "../venv"}
        self._entries_left = MAX_ENTRIES
        self._bytes_left = MAX_READ
        self._newest = 0
        self._scan(None, f"{root}/workspace", "", 0)
        self._scan(None, str(root), "../", 0)
        if self._entries_left <= 0:  # What we didn't get to hasn't been deleted.
            self.entries = self._previous | self.entries
        self.entries["../venv"] = FileState(stat.S_IFDIR, content=_packages(f"{root}/venv"))
        self._previous = {}
        _let_the_clock_pass(self._newest, root)

    def _children(self, parent: int | None, name: str) -> Iterator[tuple[int, str, os.stat_result]]:
        try:
            folder = os.open(name, _FOLDER, dir_fd=parent)
        except OSError:
            return
        try:
            with os.scandir(folder) as listing:
                names = [entry.name for entry in islice(listing, max(self._entries_left, 0))]
            self._entries_left -= len(names)
            # The skills come first, in case there is too much to get through.
            for child in sorted(names, key=lambda each: (each not in _TO_SKILLS, each)):
                try:
                    status = os.lstat(child, dir_fd=folder)
                except OSError:
                    continue
                yield folder, child, status
        finally:
            os.close(folder)

    def _scan(self, parent: int | None, name: str, prefix: str, depth: int) -> None:
        for folder, child, status in self._children(parent, name):
            path = prefix + child
            if path in self._ignored or path.startswith(_STAGED):
                continue
            if not stat.S_ISDIR(status.st_mode):
                self.entries[path] = self._file(folder, child, path, status)
            elif child in BULK or depth == MAX_DEPTH or self._is_interpreter(folder, child, path):
                summary = self._summary(folder, child, 0)
                if self._entries_left > 0 or path not in self._previous:
                    self.entries[path] = FileState(status.st_mode, content=summary)
            else:
                self.entries[path] = FileState(status.st_mode)
                self._scan(folder, child, path + "/", depth + 1)

    def _is_interpreter(self, parent: int, name: str, path: str) -> bool:
        """A folder whose files we have been following stays in view, whatever is put in it."""
        followed = path in self._previous and not self._previous[path].content
        return not followed and os.access(f"{name}/pyvenv.cfg", os.F_OK, dir_fd=parent)

    def _summary(self, parent: int, name: str, depth: int) -> bytes:
        """Differs if anything inside was written to."""
        digest = hashlib.blake2b()
        for folder, child, status in self._children(parent, name):
            if not stat.S_ISDIR(status.st_mode):
                digest.update(ascii((child, self._stamp(status))).encode())
            elif child != "__pycache__" and depth < MAX_DEPTH:
                digest.update(os.fsencode(child) + self._summary(folder, child, depth + 1))
        return digest.digest()

    def _stamp(self, status: os.stat_result) -> tuple[int, ...]:
        self._newest = max(self._newest, status.st_ctime_ns)
        return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns

    def _file(self, folder: int, name: str, path: str, status: os.stat_result) -> FileState:
        mode = status.st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            return FileState(mode)
        stamp = self._stamp(status)
        if (known := self._previous.get(path)) and known.stamp == stamp:
            return known
        whole = status.st_size <= MAX_KEPT and path.startswith(SKILLS)
        content = None
        with suppress(OSError):
            if stat.S_ISLNK(mode):
                content = os.fsencode(os.readlink(name, dir_fd=folder))
            elif status.st_size <= self._bytes_left // 4:
                self._bytes_left -= status.st_size
                content = _read(folder, name, status.st_size, whole)
        return FileState(mode, stamp, content, whole, status.st_nlink)


def _read(folder: int, name: str, size: int, whole: bool) -> bytes:
    # A background job may have put a link or a FIFO there since we looked.
    file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        if whole:
            return os.read(file, size)
        digest = hashlib.sha256()
        for _ in range(0, size, 1 << 20):
            digest.update(os.read(file, min(size, 1 << 20)))
        return digest.digest()
    finally:
        os.close(file)


def _packages(venv: str) -> bytes:
    names: list[str] = []
    for folder in ("bin", SITE_PACKAGES):
        with suppress(OSError):
            names += sorted(os.listdir(f"{venv}/{folder}"))
    return ascii([name for name in names if name != "__pycache__"]).encode()


def _let_the_clock_pass(newest: int, root: Path) -> None:
    """Returns once the file system stamps files later than `newest`, so that the next write shows."""
    for _ in range(2000):
        os.utime(root)
        if root.stat().st_ctime_ns > newest:
            return
        time.sleep(0.001)
