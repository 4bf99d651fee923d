"""Questions about normalised POSIX paths that are only text: nothing here looks at a disk."""

import posixpath
from collections.abc import Iterator


def is_within(path: str, *folders: str) -> bool:
    """Whether `path` is one of the folders or lies inside one. `.` holds every path."""
    return any(folder in (".", path) or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def parent(path: str) -> str:
    """The folder that holds a relative path. For one at the top, that is `.`."""
    return posixpath.dirname(path) or "."


def ancestors(path: str) -> Iterator[str]:
    """The folders that hold a relative path, nearest first, ending with `.`."""
    while path != ".":
        path = path.rpartition("/")[0] or "."
        yield path


def relative(path: str, folder: str) -> str:
    """`path` as seen from a folder that holds it. Empty for the folder itself."""
    return path if folder == "." else path[len(folder) + 1 :]


def stem(path: str) -> str:
    """A path's last name, less its suffix."""
    return posixpath.splitext(posixpath.basename(path))[0]


def is_manifest(path: str) -> bool:
    """A `SKILL.md`, in any letter case."""
    return posixpath.basename(path).lower() == "skill.md"
