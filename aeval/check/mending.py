"""Makes each of `check`'s findings an experiment, which proves it and tells whether a fix works."""

import itertools
import posixpath
from functools import cache, partial

from aeval.check.declared import LIGHT, Declared
from aeval.check.faults import find_faults
from aeval.check.probing import probe, under_watch
from aeval.check.subject import Subject
from aeval.errors import AevalError
from aeval.fixes import Fix, with_texts
from aeval.grade.findings import Finding
from aeval.grade.proving.proof import Experiment, Observation, prove
from aeval.install.installer import Installer
from aeval.records.skill import Bundle
from aeval.suggest import rewording
from aeval.suggest.rewording import reworded


def put_to_proof(subject: Subject, faults: list[Finding], known: set[str], installer: Installer) -> None:
    """Each that failed once must fail again. `known` holds the keys of all the skill's faults."""
    shipped = subject.manual.bundle
    tools = {entry.tool for fault in faults if fault.proven for entry in fault.entries}
    documented = {entry.tool for entry in subject.manual.tools}

    @cache
    def failing_again() -> set[str]:
        return {
            key
            for fault in find_faults(subject, installer, tools if tools <= documented else None)
            for key in fault.keys
        }

    def run(fault: Finding, bundle: Bundle) -> Observation:
        try:
            if bundle is shipped:
                return Observation(failed=not fault.entries or bool(fault.keys & failing_again()))
            return Observation(failed=not _is_gone(subject.with_bundle(bundle), fault, known, installer))
        except AevalError as error:  # such as an index that doesn't answer
            return Observation(failed=True, obstacle=str(error))

    for fault in faults:
        # The command is the text's own, and was given no input that could be to blame.
        first = Observation(failed=True, needs_control=False)
        fault.experiment = Experiment(partial(run, fault)).know(shipped, first)
        fault.proven = fault.proven and prove(fault.experiment, shipped).holds
        if (
            fault.symptom.defect != "interface"
            and not fault.cures
            and fault.renames
            and all(len(meant) == 1 for meant in fault.renames.values())
        ):
            repointed = (
                _repointed_commands(subject, fault) if fault.entries else _repointed_links(subject, fault)
            )
            fault.cures = [repointed]


def _repointed_commands(subject: Subject, fault: Finding) -> Fix:
    manual = subject.manual
    argument, (meant, *_) = next(iter(fault.renames.items()))
    changes = [
        rewording.renamed_script(manual, entry, fault.renames[entry.tool][0])
        if entry.tool in fault.renames
        else rewording.renamed_word(manual, entry, argument, meant)
        for entry in fault.entries
    ]
    return reworded(manual, itertools.chain(*changes))


def _repointed_links(subject: Subject, fault: Finding) -> Fix:
    texts = {link.file: subject.files[link.file].text for link in fault.symptoms}
    for link in fault.symptoms:
        (new,) = fault.renames[link.key.removeprefix("link ")]
        there, here = (f"/{subject.in_repository(each)}" for each in (new, link.file))
        route = posixpath.relpath(there, posixpath.dirname(here)).replace(" ", "%20")
        for form in ("]({})", "]({}#", "[{}]", "[`{}`]"):
            texts[link.file] = texts[link.file].replace(form.format(link.subject), form.format(route))
    return with_texts(subject.files, texts)


def _is_gone(after: Subject, fault: Finding, known: set[str], installer: Installer) -> bool:
    if fault.symptom.defect == "dependency" and not fault.cures:
        if not fault.symptom.file.endswith(".py"):
            return False
        requests = [under_watch(after.manual, entry, go_on=True) for entry in fault.entries]
        outcomes = probe(after, requests, installer, tuple(sorted(Declared(after).python & LIGHT)))
        lacking = {each.module for outcome in outcomes.values() for each in outcome.absent}
        return not lacking & {symptom.subject for symptom in fault.symptoms}
    lines = {(entry.file, entry.line) for entry in fault.entries}
    tools = {entry.tool for entry in after.manual.tools if (entry.file, entry.line) in lines}
    for other in find_faults(after, installer, tools):
        unmasked = other.symptom.defect == "dependency"  # a defect of its own, which this one hid
        if other.keys & fault.keys or (other.proven and not other.keys <= known and not unmasked):
            return False
    return True
