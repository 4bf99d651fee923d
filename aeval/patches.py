"""Patches: the difference between two trees, as text that `git apply` accepts and as line edits."""

import posixpath
import re
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from aeval.alignment import Alignment
from aeval.records.skill import File, Tree
from aeval.unified import Hunk, ended, read_hunks, sections, split_header, split_lines

_HEADER = re.compile(r"diff --git a/(.+) b/\1\n")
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
    if hunks := list(_hunks(lines_of(old), lines_of(new))):
        yield from ("--- {}\n+++ {}\n".format(*names), *hunks)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    def span(start: int, end: int) -> str:
        return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"

    for group in Alignment(old, new).get_grouped_opcodes():
        yield f"@@ -{span(group[0][1], group[-1][2])} +{span(group[0][3], group[-1][4])} @@\n"
        for tag, i, j, k, m in group:
            sides = [(" ", old[i:j])] if tag == "equal" else [("-", old[i:j]), ("+", new[k:m])]
            yield from (ended(sign + line) for sign, lines in sides for line in lines)


def parse_patch(patch: str) -> list[FilePatch]:
    """Reads what `make_patch` writes. Raises ValueError for anything else, such as a rename."""
    return [_read_section(section) for section in sections(patch)]


def _read_section(section: str) -> FilePatch:
    first, *lines = split_lines(split_header(section)[0]) or [""]
    if not (header := _HEADER.fullmatch(first)):
        raise ValueError("a patch must start with `diff --git` and name one path twice")
    file = FilePatch(header[1])
    if _UNQUOTABLE.search(file.path) or {"", ".", "..", ".git"} & set(file.path.lower().split("/")):
        raise ValueError(f"unsafe path in patch: {file.path!r}")
    for line in lines:
        if mode := _MODE.fullmatch(line):
            file.created |= mode[1] == "new file mode"
            file.deleted |= mode[1] == "deleted file mode"
            file.link |= mode[2] == "120000"
            if mode[1] == "new mode" or (file.created and mode[2] == "100755"):
                file.executable = mode[2] == "100755"
        elif not _names(line, file.path) and not line.startswith("index "):
            raise ValueError(f"unexpected line in patch: {line!r}")
    file.edits = [edit for hunk in read_hunks(section) for edit in _edits(hunk)]
    return file


def _names(line: str, path: str) -> bool:
    return line.rstrip("\t\n") in {f"--- a/{path}", f"+++ b/{path}", "--- /dev/null", "+++ /dev/null"}


def _edits(hunk: Hunk) -> Iterator[Edit]:
    """One for each unbroken run of changed lines."""
    for changed, run in groupby(hunk.numbered(), lambda numbered: numbered[2][0] != " "):
        if changed:
            numbers, _, lines = zip(*run, strict=True)
            old, new = (tuple(line[1:] for line in lines if line[0] == sign) for sign in "-+")
            yield Edit(numbers[0], old, new)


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
    """Whether a patch touches only that skill, and neither its contract nor its fixtures."""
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
