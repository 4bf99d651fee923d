"""Why a fix with which a reproduction passes may still be the wrong one."""

import posixpath
from collections.abc import Callable

from aeval.documented.manual import Documented, Manual
from aeval.documented.shell import parse
from aeval.documented.snippets import MARK
from aeval.fixes import Fix, added_by, removed_by
from aeval.grade.findings import Finding
from aeval.suggest.history import History
from aeval.suggest.meaning import (
    is_contrary,
    is_slip,
    only_respells,
    replaced_files,
    replaced_words,
    share_kept,
)

_LEAST_KEPT, _LEAST_KEPT_BY_A_GRADER = 0.7, 0.3
"""Of the words of code that a fix takes out. A grader has read the code, and may well write it shorter."""
_LISTS = {"requirements.txt", "package.json"}
_CHECK_NOTHING = {"", ":", "true", "echo", "printf", "cat", "head", "tail", "tee", "ls", "exit", "cd", "rm"}


def contrary(manual: Manual, fix: Fix) -> str:
    changes = [*((old, new) for _, old, new in replaced_words(manual, fix)), *replaced_files(manual, fix)]
    pairs = ((old, new) for old, new in changes if new and is_contrary(old, new))
    return next((f"`{new}` means the opposite of `{old}`, or another unit." for old, new in pairs), "")


def unexplained_word(manual: Manual, history: History, finding: Finding, fix: Fix) -> str:
    """Replacing a word of a command takes evidence that the new one means the same."""
    if _checks_a_result(finding):
        return ""
    changes = list(replaced_words(manual, fix))
    worked = set(map(posixpath.basename, finding.worked))

    def has_evidence(entry: Documented, old: str, new: str) -> bool:
        if worked and (new in worked if new else old not in worked):
            return True
        renames = {was: now for each, was, now in changes if each.tool == entry.tool} | {old: new}
        return bool(new) and (is_slip(old, new) or history.explains(entry, old, renames))

    for entry, old, new in changes:
        if not has_evidence(entry, old, new):
            return (
                f"Nothing shows that `{new}` does what `{old}` was meant to." if new else f"It drops `{old}`."
            )
    return ""


def removes_too_much(manual: Manual, history: History, finding: Finding, fix: Fix) -> str:
    code = [part for part in fix if part.path not in manual.page_names]
    taken_back = [part for part in fix if history.changed_lines_of(part)]
    if share_kept(taken_back) < 1:
        return "It takes out lines that this change added, which may be what the change was for."
    if _undoes_an_intent(manual, history, finding, fix):
        return "It takes back this change, which may have been meant."
    least = _LEAST_KEPT_BY_A_GRADER if finding.by_grader else _LEAST_KEPT
    if finding.symptom.defect in {"crash", "dependency", "not_shipped"} and share_kept(code) < least:
        return "It takes out the code that fails, where that may need mending."
    return ""


def _undoes_an_intent(manual: Manual, history: History, finding: Finding, fix: Fix) -> bool:
    """Where `False` became `Ture`, the base's line works, and is just what the author was getting rid of."""
    code = [part for part in fix if part.path not in manual.page_names and history.is_revert(part)]
    if code and (finding.symptom.defect in {"wrong_result", "interface"} or not only_respells(code)):
        return True
    changes = list(replaced_words(manual, fix))
    renames = {old: new for _, old, new in changes}
    return any(
        not is_slip(old, new) and history.reworded_around(entry) and history.took_out(entry, renames)
        for entry, old, new in changes
    )


def removes_needlessly(manual: Manual, fix: Fix, works: Callable[[Fix], bool]) -> str:
    """A model may take out a check on its way to the defect."""
    cuts = (p for p in fix if manual.is_script(p.path) and share_kept([p]) < _LEAST_KEPT_BY_A_GRADER)
    if len(fix) > 1 and any(works([part for part in fix if part is not cut]) for cut in cuts):
        return "It also takes out code that has no part in the failure."
    return ""


def invents(history: History, fix: Fix) -> str:
    """A list of packages is no invention, and nor is a file that is moved, or that the skill used to have."""
    moved = {"", *(removed_by([part]).strip() for part in fix if part.deleted)}
    for part in (part for part in fix if part.created and added_by([part]).strip() not in moved):
        if posixpath.basename(part.path) not in _LISTS and not history.is_revert(part):
            return f"Nothing shows that its `{part.path}` holds what the skill's author meant."
    return ""


def _checks_a_result(finding: Finding) -> bool:
    """A grader's reproduction that goes on from the documented command to what that produced."""
    reproduction = finding.reproduction
    if not finding.by_grader or not reproduction or not reproduction.snippets:
        return False
    *before, after = MARK.split("\n".join(reproduction.steps))
    is_captured = before[-2].rstrip().endswith("$(")
    return is_captured or any(
        each.program not in _CHECK_NOTHING and not any("$?" in word.raw for word in each.words)
        for each in parse(f"true {after}")
    )
