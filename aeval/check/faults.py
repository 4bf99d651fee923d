"""All that is wrong with one version of a skill, with one fault for each cause."""

from collections.abc import Collection, Iterable

from aeval.check.declared import LIGHT, Declared
from aeval.check.rules import text_faults
from aeval.check.scripts import script_faults
from aeval.check.subject import Subject
from aeval.errors import AevalError
from aeval.grade.findings import Finding
from aeval.grade.symptoms import Symptom
from aeval.install.installer import Installer


def find_faults(subject: Subject, installer: Installer, only: Collection[str] | None = None) -> list[Finding]:
    """`only` narrows the commands that are tried to those of these scripts."""
    faults = script_faults(subject, installer, only)
    undeclared = [fault for fault in faults if fault.proven and fault.symptom.defect == "dependency"]
    if undeclared and (declared := tuple(sorted(Declared(subject).python & LIGHT))):
        # What it does declare may bring the rest along.
        tools = {entry.tool for fault in undeclared for entry in fault.entries}
        try:
            remaining = {fault.symptom.key for fault in script_faults(subject, installer, tools, declared)}
            faults = [fault for fault in faults if fault not in undeclared or fault.symptom.key in remaining]
        except AevalError:
            for fault in undeclared:
                fault.proven = False
    # What a script was seen to fail on needn't be read out of it as well.
    seen = {_place(symptom) for fault in faults for symptom in fault.symptoms} - {None}
    return faults + [each for each in text_faults(subject) if _place(each.symptom) not in seen]


def _place(symptom: Symptom) -> tuple[str, int] | None:
    """A failed import may be told at its script's first line."""
    if symptom.defect == "not_shipped" and not symptom.file.endswith(".md"):
        return symptom.file, 0
    return (symptom.file, symptom.line) if symptom.defect == "crash" else None


def one_for_each_cause(faults: Iterable[Finding]) -> list[Finding]:
    """Merges the faults that share a cause. Proven ones come first."""
    kept: list[Finding] = []
    for fault in sorted(faults, key=lambda fault: not fault.proven):
        if same := next((other for other in kept if has_same_cause(other, fault)), None):
            same.symptoms = same.symptoms + fault.symptoms
            same.renames = fault.renames | same.renames
        else:
            kept.append(fault)
    return kept


def has_same_cause(one: Finding, other: Finding) -> bool:
    if one.keys & other.keys:
        return True
    if (one.symptom.defect, one.proven) != (other.symptom.defect, other.proven):
        return False
    if one.symptom.defect == "dependency":  # one list lacks them all
        return one.symptom.file.endswith(".py") == other.symptom.file.endswith(".py")
    same_script = [entry.tool for entry in one.entries[:1]] == [entry.tool for entry in other.entries[:1]]
    same_slip = bool(one.slip) and one.slip == other.slip
    return same_slip or (same_script and bool(one.renames.keys() & other.renames.keys()))
