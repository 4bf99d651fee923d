"""Patches: the difference between two trees, as text that `git apply` accepts and as line edits."""

import difflib
import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

from aeval.records.skill import File, Tree

_NO_NEWLINE = "\\ No newline at end of file\n"
_HEADER = re.compile(r"diff --git a/(.+) b/\1\n")
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_MODE = re.compile(r"(old mode|new mode|new file mode|deleted file mode) (100644|100755|120000)\n")
_UNQUOTABLE = re.compile(r'[\x00-\x1f"\\]')


class Edit(Struct, frozen=True):
    """Replaces `old`, from line `start`, with `new`. Lines keep their endings."""

    start: int
    old: tuple[str, ...]
    new: tuple[str, ...]


class FilePatch(Struct):
    path: str
    edits: list[Edit] = []
    created: bool = False
    deleted: bool = False
    executable: bool | None = None
    """The new mode, if it changes."""
    link: bool = False


def split_lines(text: str) -> list[str]:
    """As git does: at LF alone."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def lines_of(file: File | None) -> list[str]:
    """Raises ValueError for a file that a textual patch can't carry."""
    if file and (file.link or b"\0" in file.data):
        raise ValueError("not a text file")
    return split_lines(file.data.decode()) if file else []


def make_patch(before: Tree, after: Tree, prefix: str) -> str:
    """`prefix` is the trees' folder in the repository. Raises ValueError for binary changes."""
    changed = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    return "".join(
        line
        for path in changed
        for line in _file_diff(posixpath.normpath(f"{prefix}/{path}"), before.get(path), after.get(path))
    )


def _file_diff(path: str, old: File | None, new: File | None) -> Iterator[str]:
    if _UNQUOTABLE.search(path):
        raise ValueError(f"{path!r} can't be named in a patch")
    old_mode, new_mode = ("100755" if file and file.executable else "100644" for file in (old, new))
    yield f"diff --git a/{path} b/{path}\n"
    if old is None:
        yield f"new file mode {new_mode}\n"
    elif new is None:
        yield f"deleted file mode {old_mode}\n"
    elif old_mode != new_mode:
        yield f"old mode {old_mode}\nnew mode {new_mode}\n"
    if old and new and old.data == new.data:
        return
    tab = "\t" if " " in path else ""
    names = (f"a/{path}{tab}" if old else "/dev/null", f"b/{path}{tab}" if new else "/dev/null")
    for line in difflib.unified_diff(lines_of(old), lines_of(new), *names):
        yield line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}"


def parse_patch(patch: str) -> list[FilePatch]:
    """Reads what `make_patch` writes. Raises ValueError for anything else, such as a rename."""
    files: list[FilePatch] = []
    lines = split_lines(patch)[::-1]
    while lines:
        line = lines.pop()
        if header := _HEADER.fullmatch(line):
            path = header[1]
            if _UNQUOTABLE.search(path) or {"", ".", "..", ".git"} & set(path.lower().split("/")):
                raise ValueError(f"unsafe path in patch: {path!r}")
            files.append(FilePatch(path))
        elif not files:
            raise ValueError("a patch must start with `diff --git`")
        elif mode := _MODE.fullmatch(line):
            file = files[-1]
            file.created |= mode[1] == "new file mode"
            file.deleted |= mode[1] == "deleted file mode"
            file.link |= mode[2] == "120000"
            if mode[1] == "new mode" or (file.created and mode[2] == "100755"):
                file.executable = mode[2] == "100755"
        elif hunk := _HUNK.match(line):
            files[-1].edits += _read_hunk(hunk, lines)
        elif not _names(line, files[-1].path) and not line.startswith("index "):
            raise ValueError(f"unexpected line in patch: {line!r}")
    return files


def _names(line: str, path: str) -> bool:
    return line.rstrip("\t\n") in {f"--- a/{path}", f"+++ b/{path}", "--- /dev/null", "+++ /dev/null"}


def _read_hunk(header: re.Match[str], lines: list[str]) -> list[Edit]:
    """Consumes the hunk's lines from the end of the reversed `lines`."""
    old_left, new_left = int(header[2] or 1), int(header[3] or 1)
    number = int(header[1]) + (old_left == 0)
    edits: list[Edit] = []
    old: list[str] = []
    new: list[str] = []
    while old_left or new_left:
        line = lines.pop() if lines else "?"
        if lines and lines[-1] == _NO_NEWLINE:
            lines.pop()
            line = line.removesuffix("\n")
        sign, text = line[0], line[1:]
        old_left, new_left = old_left - (sign != "+"), new_left - (sign != "-")
        if sign not in " +-" or min(old_left, new_left) < 0:
            raise ValueError("a hunk doesn't match its header")
        if sign != " ":
            (old if sign == "-" else new).append(text)
        if sign == " " or not (old_left or new_left):
            if old or new:
                edits.append(Edit(number, tuple(old), tuple(new)))
            number, old, new = number + len(old) + 1, [], []
    return edits


def apply_patch(tree: Tree, patch: list[FilePatch]) -> Tree:
    """Applies edits exactly where they say; several entries for one file all refer to its old lines."""
    result = dict(tree)
    for path in dict.fromkeys(part.path for part in patch):
        parts = [part for part in patch if part.path == path]
        old = tree.get(path)
        if (old is None) != any(part.created for part in parts):
            raise ValueError(f"{path} {'is missing' if old is None else 'already exists'}")
        edits = list(dict.fromkeys(edit for part in parts for edit in part.edits))
        data = _edited(path, lines_of(old), edits) if edits or old is None else old.data
        modes = [part.executable for part in parts if part.executable is not None]
        result[path] = File(data, modes[-1] if modes else bool(old and old.executable))
        if any(part.deleted for part in parts):
            del result[path]
    return result


def _edited(path: str, lines: list[str], edits: list[Edit]) -> bytes:
    result: list[str] = []
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, len(edit.old))):
        first = edit.start - 1
        if not done <= first <= len(lines) or tuple(lines[first : first + len(edit.old)]) != edit.old:
            raise ValueError(f"the patch doesn't fit {path} at line {edit.start}")
        result += [*lines[done:first], *edit.new]
        done = first + len(edit.old)
    return "".join(result + lines[done:]).encode()


def stays_inside(patch: str, skill_path: str) -> bool:
    """Whether it touches only that skill, and neither its contract nor its fixtures."""
    try:
        files = parse_patch(patch)
    except ValueError:
        return False
    prefix = "" if skill_path == "." else f"{skill_path}/"
    off_limits = {"eval.config", "evals"}
    if not prefix:
        off_limits |= {"aeval.yaml", "eval_configs", ".gitlab-ci.yml", ".gitlab", ".github"}
    return bool(files) and all(
        file.path.startswith(prefix)
        and not file.link
        and file.path.removeprefix(prefix).split("/")[0].lower() not in off_limits
        for file in files
    )
