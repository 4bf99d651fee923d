"""Finds and reads what a trial left in its workspace, as assertions and the grader see it."""

import errno
import json
import os
import re
import stat
from fnmatch import fnmatchcase
from pathlib import Path

from aeval.records.layout import SKILLS, WORKSPACE
from aeval.sandbox import files

MAX_BYTES = 32 << 20
INSTALLED = (SKILLS.partition("/")[0], ".claude", ".codex", ".git", ".venv", "node_modules", "__pycache__")
"""Folders that aren't the agent's work. A listing or a glob enters one only if it is named."""


def matching(outputs: Path, pattern: str) -> list[str]:
    """The paths that a path or glob names. A link counts if it leads to something in the workspace."""
    pattern = pattern.removeprefix(f"{WORKSPACE}/")
    if _exists(outputs, pattern):
        return [pattern]
    if not re.search(r"[*?\[]", pattern):
        return []
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return [
        path
        for path, _ in listing(outputs, entering=parts)
        if _fits(path.split("/"), parts) and _exists(outputs, path)
    ]


def listing(outputs: Path, entering: list[str]) -> list[tuple[str, os.stat_result]]:
    def installed(path: str) -> bool:
        name = path.rpartition("/")[2]
        return name in INSTALLED and name not in entering

    entries = files.walk(outputs, skip=installed) if outputs.is_dir() else ()
    return [(path, status) for path, status in entries if not installed(path)]


def read(outputs: Path, path: str) -> bytes:
    data = files.read_file(outputs, path.removeprefix(f"{WORKSPACE}/"), MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise OSError(errno.EFBIG, f"It is over the limit of {MAX_BYTES >> 20} MB", path)
    return data


def as_text(data: bytes) -> str:
    """UTF-8, or UTF-16 or -32 as Windows programs write it."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        text = data.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n")


def _exists(outputs: Path, path: str) -> bool:
    try:
        mode = os.lstat(os.path.join(outputs, *files.resolve(outputs, path))).st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISREG(mode) or stat.S_ISDIR(mode)


def _fits(names: list[str], pattern: list[str]) -> bool:
    """`*` stays within one name, and `**` spans any number of them."""
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
    return len(names) in reached
