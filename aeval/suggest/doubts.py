"""Why a fix with which a reproduction passes may still be the wrong one."""

import posixpath
import re

from aeval.documented.manual import Documented, Manual
from aeval.documented.snippets import MARK
from aeval.fixes import Fix, added_by, removed_by
from aeval.grade.findings import Finding
from aeval.suggest.history import History
from aeval.suggest.meaning import is_contrary, is_slip, replaced_words, share_kept

_LISTS = {"requirements.txt", "package.json"}


def contrary(manual: Manual, fix: Fix) -> str:
    pairs = ((old, new) for _, old, new in replaced_words(manual, fix) if new and is_contrary(old, new))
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
    if finding.symptom.defect in {"wrong_result", "interface"} and any(map(history.is_revert, code)):
        return "It takes back this change, which may have been meant."
    if (
        finding.symptom.defect in {"crash", "dependency", "not_shipped"}
        and share_kept(code) < 0.7
        and not finding.by_grader
    ):
        return "It takes out the code that fails, where that may need mending."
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
    if not finding.by_grader or not reproduction:
        return False
    return bool(re.search(r"\w", MARK.split(reproduction.steps[-1])[-1]))
