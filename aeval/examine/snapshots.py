"""The repository's files at one moment: a commit, or what `git add -A` would commit now.

Every read goes through git's own list of files, and links are followed within that list. So no path,
however it is written, reaches an ignored file or anything outside the repository. The files of submodules
are listed under their folders, as a recursive clone has them.
"""

import hashlib
import os
import stat
from abc import ABC, abstractmethod
from bisect import bisect_left
from functools import cached_property

from msgspec import Struct

from aeval.config.ci import in_ci
from aeval.config.documents import load_document
from aeval.config.nodes import Node
from aeval.errors import UsageError
from aeval.examine.line_endings import ATTRIBUTES, crlf_paths, with_crlf
from aeval.examine.repository import DELETED, UNTRACKED, Repository
from aeval.records.skill import File

PLAIN, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
MOST_LINKS = 40
LARGEST_FILE = 500 * 2**20


class TreeEntry(Struct, frozen=True, gc=False):
    mode: str
    blob: str = ""
    """Empty for uncommitted work."""


class Snapshot(ABC):
    def __init__(
        self, repository: Repository, entries: dict[str, TreeEntry], commit: str | None = None
    ) -> None:
        self.repository, self.entries, self._commit = repository, entries, commit
        self.submodules: list[str] = []
        self.absent: list[str] = []
        """The submodules whose files aren't at hand."""
        self.unfetchable: list[str] = []
        """Repositories that were committed as submodules with no `.gitmodules`, so no clone has them."""
        self.inner: dict[str, tuple[Snapshot, str]] = {}
        """Each file of a submodule: that one's snapshot, and the path there."""
        for folder in [path for path, entry in entries.items() if entry.mode == SUBMODULE]:
            self._enter(folder, entries.pop(folder).blob)

    def _enter(self, folder: str, commit: str) -> None:
        if ".gitmodules" not in self.entries:
            self.unfetchable.append(folder)
            return
        repository = self.repository.submodule(folder)
        if not repository or not (inner := self._submodule(repository, commit)):
            self.absent.append(folder)
            return
        self.submodules += [folder, *(f"{folder}/{path}" for path in inner.submodules)]
        self.absent += [f"{folder}/{path}" for path in inner.absent]
        for path, entry in inner.entries.items():
            self.entries[f"{folder}/{path}"], self.inner[f"{folder}/{path}"] = entry, (inner, path)

    @abstractmethod
    def _submodule(self, repository: Repository, commit: str) -> "Snapshot | None": ...

    @abstractmethod
    def _read(self, path: str) -> bytes: ...

    def read(self, path: str) -> bytes:
        """The content of one of `entries`; for a link, its target."""
        inner = self.inner.get(path)
        return inner[0].read(inner[1]) if inner else self._read(path)

    def file(self, path: str) -> File:
        """As a fresh clone would check it out."""
        if inner := self.inner.get(path):
            return inner[0].file(inner[1])
        mode, data = self.entries[path].mode, self._stored(path)
        if mode != LINK and path in self.crlf:
            data = with_crlf(data, if_text=self.crlf[path])
        return File(data, mode == EXECUTABLE, mode == LINK)

    def _stored(self, path: str) -> bytes:
        return self._read(path)

    @cached_property
    def crlf(self) -> dict[str, bool]:
        """The files that `.gitattributes` gives CRLF, each with whether that is only if it is text."""
        found = {path: inner.crlf[at] for path, (inner, at) in self.inner.items() if at in inner.crlf}
        own = [path for path in self.entries if path not in self.inner]
        if any(b"crlf" in self._read(path) for path in own if path.endswith(ATTRIBUTES)):
            found |= crlf_paths(self.repository, self._commit, own)
        return found

    def follow(self, path: str) -> bytes | None:
        """The content of the file that a path leads to, if there is one."""
        real = self.resolve(path)
        return self.read(real) if real in self.entries else None

    def content(self, path: str) -> bytes:
        """As `follow`, but empty where there is no such file."""
        return self.follow(path) or b""

    def document(self, path: str) -> Node:
        """A YAML or JSON file. Raises DocumentError."""
        return load_document(self.content(path), path)

    @cached_property
    def links(self) -> set[str]:
        """The paths of the symbolic links."""
        return {path for path, entry in self.entries.items() if entry.mode == LINK}

    def under(self, folder: str) -> list[str]:
        if folder == ".":
            return self._sorted
        # "0" is the character after "/".
        return self._sorted[bisect_left(self._sorted, f"{folder}/") : bisect_left(self._sorted, f"{folder}0")]

    def exists(self, path: str) -> bool:
        return path in self.entries or bool(self.under(path))

    def resolve(self, path: str) -> str | None:
        """A path with no link or `..` in it, which may not exist. None if it leads outside, or loops."""
        if (entry := self.entries.get(path)) and entry.mode != LINK:
            return path
        if path.startswith("/"):
            return None
        done: list[str] = []
        ahead, links = path.split("/")[::-1], 0
        while ahead:
            part = ahead.pop()
            if part == "..":
                if not done:
                    return None
                done.pop()
            elif part not in ("", "."):
                here = "/".join([*done, part])
                if (entry := self.entries.get(here)) and entry.mode == LINK:
                    target, links = os.fsdecode(self.read(here)), links + 1
                    if target.startswith("/") or links > MOST_LINKS:
                        return None
                    ahead += target.split("/")[::-1]
                else:
                    done.append(part)
        return "/".join(done) or "."

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.entries)


class Committed(Snapshot):
    def __init__(self, repository: Repository, commit: str) -> None:
        super().__init__(repository, _entries(repository.git("ls-tree", "-rz", commit), blob_field=2), commit)

    def _submodule(self, repository: Repository, commit: str) -> Snapshot | None:
        if not repository.git.has_commit(commit) and in_ci():  # which clones only the newest commits
            repository.fetch(*["--depth=1"] * repository.shallow, "--", "origin", commit)
        return Committed(repository, commit) if repository.git.has_commit(commit) else None

    def _read(self, path: str) -> bytes:
        return self.repository.blob(self.entries[path].blob) or b""


class WorkingTree(Snapshot):
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        entries = _entries(repository.git("ls-files", "-z", "--stage"), blob_field=1)
        for path, listed in repository.status.uncommitted.items():
            mode = self._mode_if_added(path) if listed == UNTRACKED else listed
            if mode in (PLAIN, EXECUTABLE, LINK, SUBMODULE):
                entries[path] = TreeEntry(mode)
            else:
                entries.pop(path, None)
        super().__init__(repository, entries)

    def _submodule(self, repository: Repository, commit: str) -> Snapshot:
        return WorkingTree(repository)

    def _read(self, path: str) -> bytes:
        full = f"{self.repository.root}/{path}"
        try:
            found = os.lstat(full)
            if stat.S_ISLNK(found.st_mode):
                return os.fsencode(os.readlink(full))
            if found.st_size > LARGEST_FILE:
                raise UsageError(
                    f"{path} is over {LARGEST_FILE >> 20} MB. Move it away, or have git ignore it."
                )
            if not stat.S_ISREG(found.st_mode):
                raise UsageError(f"{path} is no longer an ordinary file. Restore it or delete it.")
            # Cheaper than open(), and finding dependents reads every file.
            descriptor = os.open(full, os.O_RDONLY)
            try:
                return os.read(descriptor, found.st_size)
            finally:
                os.close(descriptor)
        except OSError as error:
            if blob := self.entries[path].blob:  # left out of a sparse checkout
                return self.repository.blob(blob) or b""
            raise UsageError(f"{path} can't be read: {error.strerror}.") from None

    def _stored(self, path: str) -> bytes:
        data = self._read(path)
        if b"\r\n" in data and b"\0" not in data and self.entries[path].mode != LINK:
            # Attributes or core.autocrlf may have git commit it with other line endings.
            blob = self.entries[path].blob or self.repository.git("hash-object", "--", path)
            if hashes_to(converted := data.replace(b"\r\n", b"\n"), blob):
                return converted
        return data

    def _mode_if_added(self, path: str) -> str:
        try:
            mode = os.lstat(f"{self.repository.root}/{path}").st_mode
        except OSError:
            return DELETED
        if stat.S_ISLNK(mode):
            return LINK
        return EXECUTABLE if mode & stat.S_IXUSR and self._trusts_modes else PLAIN

    @cached_property
    def _trusts_modes(self) -> bool:
        return self.repository.ask("config", "--type=bool", "core.fileMode") != "false"


def hashes_to(data: bytes, blob: str) -> bool:
    digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(data))
    digest.update(data)
    return digest.hexdigest() == blob


def _entries(listing: str, blob_field: int) -> dict[str, TreeEntry]:
    entries = {}
    for line in listing.split("\0")[:-1]:
        about, _, path = line.partition("\t")
        fields = about.split(" ")
        entries[path] = TreeEntry(fields[0], fields[blob_field])
    return entries
