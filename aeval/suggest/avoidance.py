"""Tells a fix that mends a crash from one that only goes round it, as `except: pass` does."""

import builtins
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from aeval.differences import tree_differences
from aeval.documented.manual import Manual
from aeval.fixes import Fix, mended
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import EXCEPTION
from aeval.grade.symptoms import Symptom
from aeval.records.contract import Case
from aeval.suggest.declaring import NODE_SUFFIXES
from aeval.suggest.honesty import expects_a_result
from aeval.suggest.meaning import only_respells

_READ_THE_RESULT = ("prose", "pytest", "command_succeeds")


def goes_round(manual: Manual, symptom: Symptom, fix: Fix, works: Callable[[Fix], bool]) -> str:
    """Makes the line that crashed raise its error for certain. If all is still well, that line is skipped."""
    files, name = manual.package.files, symptom.file
    raised = EXCEPTION.search(symptom.happened.partition(": ")[2])
    if not (raised and name.endswith((".py", *NODE_SUFFIXES)) and any(part.path == name for part in fix)):
        return ""
    after = mended(manual.bundle, fix).main.files
    crashed = b"".join(files[name].data.splitlines()[symptom.line - 1 : symptom.line]).strip()
    lines = after[name].data.splitlines(keepends=True) if name in after else []
    kept = [at for at, line in enumerate(lines) if line.strip() == crashed]
    if not crashed or len(kept) != 1:
        return ""
    error = raised[1] if hasattr(builtins, raised[1]) and "Unicode" not in raised[1] else "Exception"
    raising = f"raise {error}" if name.endswith(".py") else "throw new Error();"
    lines.insert(kept[0], lines[kept[0]].partition(crashed)[0] + raising.encode() + b"\n")
    if works(tree_differences(files, after | {name: replace(after[name], data=b"".join(lines))})):
        return "It only skips the line that fails, or hides its error."
    return ""


def is_an_unchecked_edit(manual: Manual, finding: Finding, fix: Fix, cases: Iterable[Case]) -> bool:
    """An agent wants the error gone, which `check=False` or a made-up default does as well as a cure."""
    if not (finding.correction and finding.correction.kind == "edit" and [fix] == finding.cures[:1]):
        return False
    assertions = (each for case in cases if case.id in finding.cases for each in case.assertions)
    is_checked = any(each.kind in _READ_THE_RESULT or expects_a_result(each, manual) for each in assertions)
    return not is_checked and not only_respells(fix, manual.code, finding.symptom.happened)
