"""Reads and writes a trial's folder from outside, whatever links, FIFOs or huge files a skill left in it.

Every function takes a `root` that we trust and a path relative to it. No link is ever followed by the
operating system: links are resolved here, and only while they stay under the root.
"""

import errno
import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aeval.paths import is_within
from aeval.records.layout import TRIAL
from aeval.records.skill import Tree
from aeval.sandbox.masking import mask_bytes

MAX_FILE = 64 << 20
MAX_ENTRIES = 200_000
MAX_DEPTH = 100
_UNSEARCHED = "it is packed, and couldn't be searched for granted values"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def resolve(root: Path, path: str) -> list[str]:
    """The parts of `path` under `root`, with links followed. PermissionError if it leads outside.

    The root may be a trial's folder or its workspace: absolute paths are read as the sandbox reads them.
    """
    aliases = [str(root), f"{TRIAL}/workspace" if root.name == "workspace" else TRIAL]
    outside = PermissionError(errno.EACCES, "It leads outside the trial", path)
    parts: list[str] = []
    pending: list[str] = []

    def follow(target: str) -> None:
        if target.startswith("/"):
            alias = next((alias for alias in aliases if is_within(target, alias)), None)
            if alias is None:
                raise outside
            target = target[len(alias) :]
            parts.clear()
        pending.extend(part for part in reversed(target.split("/")) if part not in ("", "."))

    follow(path)
    links = 0
    while pending:
        part = pending.pop()
        if part == "..":
            if not parts:
                raise outside
            parts.pop()
        elif os.path.islink(candidate := os.path.join(root, *parts, part)):
            if (links := links + 1) > 40:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            follow(os.readlink(candidate))
        else:
            parts.append(part)
    return parts


@contextmanager
def open_folder(root: Path, parts: Iterable[str] = (), *, create: bool = False) -> Iterator[int]:
    """A descriptor for the folder. It fails rather than pass through a link that has just appeared."""
    folder = os.open(root, _FOLDER)
    try:
        for part in parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            folder, parent = os.open(part, _FOLDER, dir_fd=folder), folder
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def _open_regular(root: Path, path: str, flags: int) -> int:
    *folders, name = resolve(root, path) or ["."]
    with open_folder(root, folders, create=bool(flags & os.O_CREAT)) as folder:
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        return descriptor
    os.close(descriptor)
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    raise OSError(errno.EINVAL, "Not a regular file", path)


def read_file(root: Path, path: str, limit: int = MAX_FILE) -> bytes:
    """At most the first `limit` bytes. OSError for anything but a regular file under the root."""
    with open(_open_regular(root, path, os.O_RDONLY), "rb") as file:
        return file.read(min(limit, os.fstat(file.fileno()).st_size))


def write_file(root: Path, path: str, data: bytes) -> None:
    """Creates its folders too, and keeps an existing file's mode."""
    with open(_open_regular(root, path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as file:
        file.write(data)


def walk(
    root: Path, path: str = "", *, skip: Callable[[str], bool] | None = None, limit: int = MAX_ENTRIES
) -> Iterator[tuple[str, os.stat_result]]:
    """Each entry under `path`, as its path from the root and its `lstat`, sorted, parents first.

    A folder for which `skip` is true is listed but not entered, and so is one that can't be read.
    """
    remaining = limit

    def visit(folder: int, prefix: str, depth: int) -> Iterator[tuple[str, os.stat_result]]:
        nonlocal remaining
        for name in sorted(os.listdir(folder)):
            if (remaining := remaining - 1) < 0:
                return
            with suppress(FileNotFoundError, PermissionError, NotADirectoryError):
                status = os.lstat(name, dir_fd=folder)
                yield prefix + name, status
                if stat.S_ISDIR(status.st_mode) and depth < MAX_DEPTH and not (skip and skip(prefix + name)):
                    child = os.open(name, _FOLDER, dir_fd=folder)
                    try:
                        yield from visit(child, f"{prefix}{name}/", depth + 1)
                    finally:
                        os.close(child)

    parts = resolve(root, path)
    with open_folder(root, parts) as top:
        yield from visit(top, "".join(f"{part}/" for part in parts), 0)


def copy_out(
    root: Path, paths: Iterable[str], destination: Path, *, secrets: Iterable[str] = (), limit: int = MAX_FILE
) -> None:
    """Copies the regular files among them, masked, as far as they fit into `limit` bytes in all.

    A file that may hide a secret from masking leaves a note in its place.
    """
    from aeval.sandbox.packed import Unpacker

    unpacker = Unpacker(secrets := tuple(secrets))
    destination.mkdir(parents=True, exist_ok=True)
    for path in paths:
        try:
            with open(_open_regular(root, path, os.O_RDONLY), "rb") as file:
                size = os.fstat(file.fileno()).st_size
                data = file.read(size) if size <= limit else None
        except OSError:
            continue
        if data is not None:
            limit -= len(data)
            if secrets and (hidden := unpacker.hidden_in(data)):
                why = "a granted value is packed inside it" if hidden == "a secret" else _UNSEARCHED
                folder, slash, name = path.rpartition("/")
                path, data = f"{folder}{slash}{name[-60:]}.withheld.txt", f"Not kept, since {why}.\n".encode()
            write_file(destination, path, mask_bytes(data, secrets) if secrets else data)


def write_tree(root: Path, tree: Tree) -> None:
    """Fills a folder in which nothing has run yet. Links come last, so nothing is written through one."""
    made = {""}
    links: set[str] = set()
    for path, file in sorted(tree.items(), key=lambda item: (item[1].link, item[0])):
        parts = path.split("/")
        if ".." in parts or "" in parts:
            raise PermissionError(errno.EACCES, "It leads outside the trial", path)
        for end in range(1, len(parts)):
            if (folder := "/".join(parts[:end])) in links:
                raise NotADirectoryError(errno.ENOTDIR, "Its folder is a link", path)
            if folder not in made:
                made.add(folder)
                os.mkdir(f"{root}/{folder}")
        if file.link:
            os.symlink(file.data, f"{root}/{path}")
            links.add(path)
        elif parts[-1] == ".":  # stands for an empty folder
            continue
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(f"{root}/{path}", flags, 0o755 if file.executable else 0o644), "wb") as out:
                out.write(file.data)


def remove_tree(root: Path) -> None:
    """Removes a folder, however deep it is and whatever modes were left in it."""
    try:
        shutil.rmtree(root)
    except (OSError, RecursionError):
        if os.path.lexists(root):
            script = '[ -L "$0" ] || chmod -R u+rwX "$0"; rm -rf "$0"'
            subprocess.run(["/bin/sh", "-c", script, root], stderr=subprocess.DEVNULL, check=False)
