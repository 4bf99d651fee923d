"""The evident fix for a fault, and whether the fault is gone on a fresh install with it applied.

All that a check can see is that the command is then accepted, not that it does the right job. So a word is
only ever replaced by one that it plainly stands for.
"""

import itertools
import posixpath
from collections.abc import Iterator
from difflib import SequenceMatcher

from msgspec.structs import replace

from aeval.check.declared import LIGHT, Declared
from aeval.check.faults import find_faults
from aeval.check.probing import probe, under_watch
from aeval.check.subject import Fault, Subject
from aeval.documented.manual import contains_word
from aeval.errors import AevalError
from aeval.grade.complaints import package_for
from aeval.install.installer import Installer
from aeval.suggest import evident, rewording
from aeval.suggest.declaring import declaring
from aeval.suggest.fixes import mended, patch_text
from aeval.suggest.rewording import Fix, reworded

ALIKE = 0.8


def mend(subject: Subject, fault: Fault, known: set[str], installer: Installer) -> tuple[Fix, bool]:
    """A fix, and whether it was seen to work. `known` holds the keys of all the skill's faults."""
    if not fault.confirmed and not fault.cures:
        return [], False
    fixes = [
        fix for fix in fault.cures or _candidates(subject, fault) if fix and patch_text(subject.manual, fix)
    ]
    for fix in fixes:
        try:
            if _works(subject, fault, fix, known, installer):
                return fix, True
        except AevalError:  # such as an index that doesn't answer
            break
    # Most packages are never downloaded, so declaring one is worth offering unseen.
    return (fixes[0] if fixes and fault.symptom.defect == "dependency" else []), False


def _candidates(subject: Subject, fault: Fault) -> Iterator[Fix]:
    manual, symptom = subject.manual, fault.symptom
    if symptom.defect == "dependency":
        yield declaring(manual, symptom.file, _packages(fault))
    elif symptom.defect == "interface":
        chosen = {old: _plainly_meant(subject, fault, old) for old in fault.renames}
        if all(chosen.values()):
            changes = (
                rewording.renamed_word(manual, e, *pair) for e in fault.entries for pair in chosen.items()
            )
            yield reworded(manual, itertools.chain(*changes))
    elif fault.renames and all(len(meant) == 1 for meant in fault.renames.values()):
        yield _repointed_commands(subject, fault) if fault.entries else _repointed_links(subject, fault)
    elif symptom.defect in {"mode", "line_endings", "interpreter"} and symptom.entry:
        yield evident.certain(manual, symptom)
        if symptom.defect != "line_endings":
            yield from evident.nearest(manual, replace(symptom, defect="interpreter"), fault.entries)


def _packages(fault: Fault) -> list[str]:
    return list(dict.fromkeys(package_for(symptom.subject) for symptom in fault.symptoms))


def _repointed_commands(subject: Subject, fault: Fault) -> Fix:
    manual = subject.manual
    argument, (meant, *_) = next(iter(fault.renames.items()))
    changes = [
        rewording.renamed_script(manual, entry, fault.renames[entry.tool][0])
        if entry.tool in fault.renames
        else rewording.renamed_word(manual, entry, argument, meant)
        for entry in fault.entries
    ]
    return reworded(manual, itertools.chain(*changes))


def _repointed_links(subject: Subject, fault: Fault) -> Fix:
    texts = {link.file: subject.files[link.file].text for link in fault.symptoms}
    for link in fault.symptoms:
        (new,) = fault.renames[link.key.removeprefix("link ")]
        route = posixpath.relpath(f"/{new}", f"/{posixpath.dirname(link.file)}").replace(" ", "%20")
        for form in ("]({})", "]({}#", "[{}]", "[`{}`]"):
            texts[link.file] = texts[link.file].replace(form.format(link.subject), form.format(route))
    return rewording.with_texts(subject.files, texts)


def _plainly_meant(subject: Subject, fault: Fault, old: str) -> str:
    tool = fault.entries[0].tool
    beside = {word.value for entry in fault.entries for word in entry.call.arguments}
    valid = [word for word in fault.renames[old] if word not in {*beside, "--help", "-h"}]
    base = subject.base()
    before = base.main.files[tool].text if base and tool in base.main.files else ""
    added = [
        word
        for word in valid
        if not contains_word(before, word) and word[:2].count("-") == old[:2].count("-")
    ]
    if contains_word(before, old) and len(added) == 1:
        return added[0]  # this change renamed it
    scores = {word: _likeness(old, word) for word in valid}
    best = [word for word, score in scores.items() if score == max(scores.values()) and score >= ALIKE]
    return best[0] if len(best) == 1 else ""


def _likeness(written: str, offered: str) -> float:
    ours, theirs = (word.lstrip("-").lower().replace("_", "-") for word in (written, offered))
    if (ours.startswith(theirs) or theirs.startswith(ours)) and min(len(ours), len(theirs)) > 2:
        # `--out` is `--output`, and `--log-file` is `--log`; but `--log-level` isn't.
        same_thing = ours.count("-") == theirs.count("-") or ours.endswith(("-file", "-path"))
        return ALIKE if same_thing else 0
    # `--min-size` and `--max-size` are spelt alike, and so are `--cache` and `--no-cache`.
    differing = {"no", "min", "max", "in", "ex"} & ({ours[:2], ours[:3]} ^ {theirs[:2], theirs[:3]})
    return 0 if "no" in differing or len(differing) > 1 else SequenceMatcher(None, ours, theirs).ratio()


def _works(subject: Subject, fault: Fault, fix: Fix, known: set[str], installer: Installer) -> bool:
    after = subject.with_bundle(mended(subject.manual, fix))
    if fault.symptom.defect == "dependency":
        packages = {package.lower().replace("_", "-") for package in _packages(fault)}
        if not packages <= LIGHT or not fault.symptom.file.endswith(".py"):
            return False
        requests = [under_watch(after.manual, entry, go_on=True) for entry in fault.entries]
        outcomes = probe(after, requests, installer, tuple(sorted(Declared(after).python & LIGHT)))
        lacking = {each.module for outcome in outcomes.values() for each in outcome.absent}
        return not lacking & {symptom.subject for symptom in fault.symptoms}
    lines = {(entry.file, entry.line) for entry in fault.entries}
    tools = {entry.tool for entry in after.manual.tools if (entry.file, entry.line) in lines}
    for other in find_faults(after, installer, tools):
        unmasked = other.symptom.defect == "dependency"  # a defect of its own, which this one hid
        if other.keys & fault.keys or (other.confirmed and not other.keys <= known and not unmasked):
            return False
    return True
