"""A patch as a person reads it at the terminal: each place, and the lines that change there."""

from collections.abc import Iterator

from aeval.patches import Edit, FilePatch, parse_patch
from aeval.report.console import GREY, styled
from aeval.text import plural

_MAX_LINES = 60
_MAX_WIDTH = 400
_LONG_LINE = 160
_CONTEXT = 40


def diff_lines(patch: str, named_place: str) -> list[str]:
    """`named_place` is the `path:line` that the reader has just been given, and isn't told again."""
    try:
        lines = [line for file in parse_patch(patch) for line in _file(file)]
    except ValueError as error:
        return [styled(f"It can't be shown: {error}")]
    if lines[:1] == [styled(named_place, GREY)]:
        del lines[0]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"… and {len(lines) - _MAX_LINES} more lines"]
    return lines


def _file(file: FilePatch) -> Iterator[str]:
    if file.deleted:
        yield styled(f"rm {file.path}", "red")
        return
    if file.created:
        yield styled(f"{file.path} (new file)", GREY)
    worded = [edit for edit in file.edits if not _only_drops_carriage_returns(edit)]
    if converted := sum(len(edit.old) for edit in file.edits if _only_drops_carriage_returns(edit)):
        yield styled(f"{file.path}: CRLF becomes LF on {plural(converted, 'line')}", "green")
    for edit in worded:
        if not file.created:
            yield styled(f"{file.path}:{edit.start}", GREY)
        old, new = _shown(edit)
        yield from (styled(f"-{line}", "red") for line in old)
        yield from (styled(f"+{line}", "green") for line in new)
    if file.executable is not None:
        yield styled(f"chmod {'+' if file.executable else '-'}x {file.path}", "green")


def _only_drops_carriage_returns(edit: Edit) -> bool:
    return tuple(line.replace("\r\n", "\n") for line in edit.old) == edit.new


def _shown(edit: Edit) -> tuple[list[str], list[str]]:
    old, new = ([line.removesuffix("\n") for line in side] for side in (edit.old, edit.new))
    if len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            old[number], new[number] = _around_change(*pair)
    return [line[:_MAX_WIDTH] for line in old], [line[:_MAX_WIDTH] for line in new]


def _around_change(old: str, new: str) -> tuple[str, str]:
    """Trims two long lines to the part that differs. A changed word would be lost in a whole paragraph."""
    if len(old) <= _LONG_LINE:
        return old, new
    before = _shared_start(old, new)
    after = _shared_start(old[before:][::-1], new[before:][::-1])
    head, tail = max(before - _CONTEXT, 0), max(after - _CONTEXT, 0)

    def trimmed(line: str) -> str:
        return "…" * bool(head) + line[head : len(line) - tail] + "…" * bool(tail)

    return trimmed(old), trimmed(new)


def _shared_start(one: str, other: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
