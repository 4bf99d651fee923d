"""Why a fix with which a reproduction passes may still be the wrong one."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator

from aeval.documented.manual import Manual
from aeval.documented.shell import parse
from aeval.documented.snippets import MARK
from aeval.fixes import Fix, added_by, removed_by
from aeval.grade.findings import Finding
from aeval.suggest.evidence import files_of, is_a_name, is_plainly_meant, is_renamed, names_a_job
from aeval.suggest.history import History
from aeval.suggest.meaning import is_contrary, is_slip, only_respells, share_kept
from aeval.suggest.replacements import Replacement, replacements, without

_LEAST_KEPT, _LEAST_KEPT_BY_A_GRADER = 0.7, 0.3
"""Of the words of code that a fix takes out. A grader has read the code, and may well write it shorter."""
_LISTS = {"requirements.txt", "package.json"}
_LOCKS = {
    "requirements.txt": ("requirements.in",),
    "package.json": ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"),
    "pyproject.toml": ("uv.lock", "poetry.lock"),
}
"""The files that have to change with each list."""
_FILE = r"[`*]{0,3}([\w./-]{1,200}\.[a-z]{1,5})\b[`*]{0,3}"
_THE_USERS = re.compile(
    rf"(?i)\b(?:your|their|(?:user|project|repo|repository)(?:['’]s|s['’])) (?:[\w-]{{1,20}} )?{_FILE}"
    rf"|(?<![\w./-]){_FILE} (?:in|of|at) (?:the|your|their) (?:user|project|repo|current|working|home)"
)
_CHECK_NOTHING = {"", ":", "true", "echo", "printf", "cat", "head", "tail", "tee", "ls", "exit", "cd", "rm"}


def contrary(manual: Manual, fix: Fix) -> str:
    changes = (each for each in replacements(manual, fix) if each.file in manual.page_names)
    names = (
        [*map(posixpath.basename, (each.old, each.new))] for each in changes if each.entry or each.is_a_path
    )
    pairs = ((old, new) for old, new in names if old and new and is_contrary(old, new))
    return next((f"`{new}` means the opposite of `{old}`, or another unit." for old, new in pairs), "")


def renames_a_namesake(manual: Manual, fix: Fix) -> str:
    """No reproduction reads a sentence, so none shows whose file it speaks of."""
    pages = [part for part in fix if part.path in manual.page_names]
    before, after = (
        Counter(map("".join, _THE_USERS.findall(side(pages)))) for side in (removed_by, added_by)
    )
    return next(
        (f"It also renames `{name}` where the text may mean the user's." for name in before - after), ""
    )


def unexplained_word(
    manual: Manual,
    history: History,
    finding: Finding,
    fix: Fix,
    whole: Fix,
    *,
    is_a_guess: bool,
    restores_a_result: Callable[[Fix], bool],
) -> str:
    """Replacing a word takes evidence that the new one means the same. `whole` has the other fixes too."""
    if _checks_a_result(finding):
        return ""
    symptom, worked = finding.symptom, finding.worked

    def needing_evidence(fix: Fix) -> Iterator[Replacement]:
        for each in replacements(manual, fix):
            is_a_guess_in_code = is_a_guess and symptom.defect == "interface" and each.old == symptom.subject
            is_a_reference = each.is_a_path and (each.file in manual.page_names or history.removed(each.old))
            # A rule of `check` that rewrites another program's arguments knows what they mean.
            is_unknown = each.entry and (finding.cases or each.entry.place or each.entry.tool == "cd")
            if is_unknown or is_a_guess_in_code or (is_a_reference and not finding.by_grader):
                yield each._replace(entry=each.entry or (symptom.entry if is_a_guess_in_code else None))

    def was_used(change: Replacement) -> bool:
        if change.is_a_path and files_of(manual, change)[1] in worked:
            return True
        return bool(worked) and (change.new in worked if change.new else change.old not in worked)

    def acts_as_on_base(change: Replacement) -> bool:
        """A case with nothing to delete can't tell `--dry-run` from `--execute`, nor from neither."""
        return (
            is_a_name(manual, change)
            and restores_a_result(whole)
            and not restores_a_result(without(whole, change.new))
        )

    renames = {each.old: each.new for each in needing_evidence(whole) if each.old and each.new}
    for change in needing_evidence(fix):
        old, new = change.old, change.new
        if not (
            was_used(change)
            or is_plainly_meant(manual, change)
            or is_renamed(manual, history, change, renames | {old: new})
            or _is_a_needless_cd(manual, change)
            or acts_as_on_base(change)
        ):
            if not (old and new):
                return f"It adds `{new}`." if new else f"It drops `{old}`."
            return f"Nothing shows that `{new}` does what `{old}` was meant to."
    for old, new in history.lookalikes_in(fix):
        if not (new in worked or is_slip(old, new) or restores_a_result(whole)):
            return f"`{new}` differs from `{old}` in more than its name, so it may have another job."
    return ""


def _is_a_needless_cd(manual: Manual, change: Replacement) -> bool:
    """The agent finds the skill's own scripts. Any other command would then run in the user's project."""
    if not (entry := change.entry) or entry.tool != "cd" or change.new:
        return False
    others = [each for each in manual.commands if each.block is entry.block and each is not entry]
    return bool(others) and all(each.place and each.place.found for each in others)


def breaks_a_lock(manual: Manual, history: History, fix: Fix) -> str:
    """pip refuses all of a list in which one package has no hash, and `npm ci` one that its lock lacks."""
    files = manual.package.files
    for part in (part for part in fix if part.path in files and not history.is_revert(part)):
        folder, name = posixpath.split(part.path)
        locks = {posixpath.join(folder, lock) for lock in _LOCKS.get(name, ())}
        if "dependencies" in added_by([part]):
            locks.add(f"{part.path}.lock")
        has_hashes = name in _LOCKS and re.search(r"--(require-)?hash", files[part.path].text)
        if has_hashes or not locks.isdisjoint(files):
            return f"The packages of `{part.path}` are locked, so the tool that locked them has to add this."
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
    is_a_crash = finding.symptom.defect not in {"wrong_result", "interface"}
    if code and not (is_a_crash and only_respells(code, manual.code, finding.symptom.happened)):
        return True
    pages = [part for part in fix if part.path in manual.page_names and history.is_revert(part)]
    if any(value not in manual.text for value in re.findall(r"\w=[\"']?([\w-]+)", added_by(pages))):
        return True  # a value that was taken out may be a key
    if any(removed_by(pages).count(quote) > added_by(pages).count(quote) for quote in "'\""):
        return True
    changes = list(replacements(manual, fix))
    renames = {each.old: each.new for each in changes}
    # A case can show that the old action does the job. How it is to be done, only the author knows.
    return any(
        history.takes_back(each, renames)
        and (not names_a_job(manual, each) or history.reworded_around(each.entry))
        for each in changes
        if each.entry and not is_plainly_meant(manual, each)
    )


def removes_needlessly(manual: Manual, fix: Fix, works: Callable[[Fix], bool]) -> str:
    """A model may take out a check on its way to the defect."""
    cuts = (p for p in fix if manual.is_script(p.path) and share_kept([p]) < _LEAST_KEPT_BY_A_GRADER)
    if len(fix) > 1 and any(works([part for part in fix if part is not cut]) for cut in cuts):
        return "It also takes out code that has no part in the failure."
    return ""


def invents(history: History, fix: Fix) -> str:
    """A list of packages is no invention, and nor is a file that is moved."""
    moved = {"", *(removed_by([part]).strip() for part in fix if part.deleted)}
    for part in (part for part in fix if part.created and added_by([part]).strip() not in moved):
        if posixpath.basename(part.path) in _LISTS:
            continue
        if history.is_revert(part):  # it may hold a key, or do harm
            return f"It brings back `{part.path}`, which this change may have deleted on purpose."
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
