"""Holds each documented command against the script that it names, by running it."""

import posixpath
import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from aeval.check import interface
from aeval.check.crashes import judge_failure, lost_argument
from aeval.check.declared import Declared
from aeval.check.imports import judge_import
from aeval.check.paths import is_anchored, judge_path
from aeval.check.probing import Absent, ProbeRequest, ProbeResult, as_written, is_python, probe, under_watch
from aeval.check.rules import experiments
from aeval.check.sightings import lowered
from aeval.check.subject import Subject
from aeval.check.used import is_shell_throughout
from aeval.documented import reading
from aeval.documented.calls import RUNNERS, SCRIPT_SUFFIXES, is_script_file
from aeval.documented.manual import Documented, contains_word
from aeval.documented.prescriptions import prescribes_mode
from aeval.documented.rendering import head
from aeval.documented.shell import Word
from aeval.errors import NoSandbox
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import NO_INPUT_CAUSES, missing_module
from aeval.grade.observed.obstacles import lack_in
from aeval.grade.symptoms import diagnose
from aeval.install.installer import Installer

_OTHER_RUNNERS = {"bash", "sh", "node"}
_TO_BE_COPIED = re.compile(r"(^|/)(assets|templates?|plans)/")
_SCRIPT_PATH = re.compile(
    rf"(?<![\w$<{{}}>./~-])[\w$<{{}}>./~-]+(?:{'|'.join(map(re.escape, SCRIPT_SUFFIXES))})\b"
)


def script_faults(
    subject: Subject,
    installer: Installer,
    only: Collection[str] | None = None,
    packages: tuple[str, ...] = (),
) -> list[Finding]:
    """`only` narrows it to these scripts. `packages` are installed first."""
    manual = subject.manual
    entries = manual.tools if _may_name_scripts(subject) else []
    entries = [entry for entry in entries if only is None or entry.tool in only]
    entries = [entry for entry in entries if not reading.is_not_for_users(entry)]
    # What a page holds for its reader to copy is run elsewhere, once it is filled in, and a plan never.
    entries = [entry for entry in entries if not _TO_BE_COPIED.search(entry.file)]
    faults = [fault for entry in entries if (fault := judge_path(subject, entry))]
    lost = [fault for fault in faults if fault.proven]
    shipped = [entry for entry in entries if _runs_shipped_script(subject, entry)]
    unstartable = [entry for entry in shipped if _may_not_start(subject, entry)]
    tries = dict(_tries(subject, shipped))

    to_start = [fault.entries[0] for fault in lost] + unstartable
    starts = {entry: ProbeRequest(shell=head(manual, entry)) for entry in to_start}
    others = list(experiments(subject, list(tries), everything=only is None))
    requests = [*starts.values(), *tries.values(), *(each.request for each in others)]
    try:
        outcomes = probe(subject, requests, installer, packages)
    except NoSandbox:
        subject.untried, subject.effort.scripts = {*starts, *tries}, set()
        return [replace(fault, proven=False) for fault in faults]
    subject.effort.scripts |= {entry.tool for entry in tries}

    for fault in lost:
        _settle_lost(subject, fault, outcomes[starts[fault.entries[0]]])
    for entry in unstartable:
        faults += _judge_start(subject, entry, outcomes[starts[entry]])
    faults += _judge_tries(subject, {entry: outcomes[request] for entry, request in tries.items()})
    return faults + [fault for each in others for fault in each.judge(outcomes[each.request])]


def _may_name_scripts(subject: Subject) -> bool:
    """Most skills are prose alone, and parsing it is most of a check's time."""
    if "PLUGIN_ROOT" in subject.manual.text:
        return True
    base = subject.base()
    files = (base.main.files if base else {}) | subject.files
    if any(is_script_file(name, file) for name, file in files.items()):
        return True
    words = (word for word in subject.manual.text.split() if "/" in word)
    return bool(subject.manual.bundle.companions) or any(
        is_anchored(subject, path) or path.startswith(("../", "$")) or subject.named(posixpath.basename(path))
        for word in words
        for path in _SCRIPT_PATH.findall(word)
    )


def _runs_shipped_script(subject: Subject, entry: Documented) -> bool:
    found = bool(entry.place and entry.place.found) and entry.tool in subject.files
    ours = found and not reading.is_a_namesake(subject.manual, entry) and not _is_a_neighbours(subject, entry)
    return ours and reading.is_command(entry)


def _is_a_neighbours(subject: Subject, entry: Documented) -> bool:
    """Its sentence names another skill, which has a script of the same name."""
    if not entry.block.inline or is_anchored(subject, entry.path):
        return False
    others = filter(None, map(subject.other_skill_at, subject.named(posixpath.basename(entry.tool))))
    sentence = entry.block.lead.replace(entry.block.text, "").replace("`", "")
    # A name of one word, such as `pdf`, is in many sentences that aren't about that skill.
    names = (name if "-" in name else f"{name} skill" for name in map(posixpath.basename, others))
    return any(contains_word(sentence, name) for name in names)


def _settle_lost(subject: Subject, fault: Finding, outcome: ProbeResult) -> None:
    """A script that we couldn't find is confirmed lost once the sandbox can't either."""
    entry = fault.entries[0]
    text, command = entry.block.text, entry.command
    fault.proven = outcome.status != 0 and not reading.may_fail(text[: command.start], text[command.end :])
    if posixpath.basename(entry.path) in outcome.output:  # else its runner is absent too
        seen = diagnose(subject.manual, entry, outcome.status, outcome.output)
        fault.symptoms = [replace(fault.symptom, happened=seen.happened)]


def _may_not_start(subject: Subject, entry: Documented) -> bool:
    """Its mode, line endings or first line stand in the way of this manner of calling it."""
    script = subject.files[entry.tool]
    if entry.call.runner:
        return b"\r\n" in script.data and entry.call.runner[0].value.endswith("sh")
    if script.link or reading.is_shorthand(subject.manual, entry):
        return False
    if not script.executable:
        return not prescribes_mode(subject.manual, entry.tool)
    first_line = script.data.partition(b"\n")[0]
    portable = re.match(rb"#! ?(/usr/bin/env|/bin/(ba)?sh|/usr/bin/(python3|bash|perl))\b", first_line)
    by_default = not first_line.startswith(b"#!") and not entry.tool.endswith((".py", ".js", ".mjs"))
    return first_line.endswith(b"\r") or not (portable or by_default)


def _judge_start(subject: Subject, entry: Documented, outcome: ProbeResult) -> Iterator[Finding]:
    symptom = diagnose(subject.manual, entry, outcome.status, outcome.output)
    if symptom.defect == "line_endings":
        yield Finding([symptom], bool(outcome.status) or "\\r" in outcome.output)
    elif outcome.status in {126, 127} or (outcome.status and NO_INPUT_CAUSES.search(outcome.output)):
        first_line = subject.files[entry.tool].text.partition("\n")[0]
        in_system = re.match(r"#! ?/(usr|bin|opt/homebrew)/", first_line)  # another machine may well have it
        sure = symptom.defect == "mode" or not in_system
        yield lowered(Finding([symptom], sure), reading.is_optional(subject.manual, entry.tool))


def _tries(subject: Subject, entries: list[Documented]) -> Iterator[tuple[Documented, ProbeRequest]]:
    manual, started = subject.manual, set()
    modules = {entry.tool for entry in entries if entry.call.module}
    for written in entries:
        if written.tool in modules and reading.is_shorthand(manual, written):
            continue  # it is meant to be run with `-m`
        entry = _with_runner(subject, written)
        if entry is None or (_may_not_start(subject, entry) and entry.call.runner):
            continue
        runner = entry.call.runner[0].value
        first = (entry.tool, runner) not in started
        started.add((entry.tool, runner))
        suspects = interface.suspects(manual, entry)
        if is_python(manual, entry):
            minor = any(not word.startswith("-") for word in suspects) or lost_argument(manual, entry)
            yield entry, under_watch(manual, entry, go_on=bool(first or minor))
        elif runner in _OTHER_RUNNERS and (first or suspects) and not entry.tool.endswith("ts"):
            yield entry, _parsed_first(subject, entry, as_written(manual, entry))


def _parsed_first(subject: Subject, entry: Documented, request: ProbeRequest) -> ProbeRequest:
    """A shell reads a script only as far as it runs it, and would miss a syntax error further down."""
    runner = entry.call.runner[0].value
    if runner == "node" or not is_shell_throughout(subject.files[entry.tool].text) or " " in entry.tool:
        return request
    script = head(subject.manual, entry).rpartition(" ")[2]
    return ProbeRequest(shell=f"{runner} -n {script} && {request.shell}")


def _with_runner(subject: Subject, entry: Documented) -> Documented | None:
    """A direct call is tried through its interpreter, so that a wrong mode doesn't hide other defects."""
    if entry.call.runner:
        return entry
    shebang = re.match(r"#!.*?\b(python|uv|bash|sh|node)[\d.]*\b", subject.files[entry.tool].text[:200])
    runner = shebang[1] if shebang else RUNNERS.get(posixpath.splitext(entry.tool)[1])
    if not runner or (not shebang and subject.files[entry.tool].text.startswith("#!")):  # as for zsh or bun
        return None
    runner = "python3" if runner in {"python", "uv"} else runner
    word = Word(runner, runner, entry.call.start, entry.call.start)
    return replace(entry, call=replace(entry.call, runner=(word,)))


def _judge_tries(subject: Subject, outcomes: dict[Documented, ProbeResult]) -> Iterator[Finding]:
    declared = Declared(subject)
    accepted = [entry for entry, outcome in outcomes.items() if outcome.accepted]
    for entry, outcome in outcomes.items():
        yield from filter(None, _judge(subject, declared, entry, outcome, accepted))


def _judge(
    subject: Subject, declared: Declared, entry: Documented, outcome: ProbeResult, accepted: list[Documented]
) -> Iterator[Finding | None]:
    for each in outcome.absent:
        yield judge_import(subject, declared, entry, each)
    if not outcome.status:
        yield interface.judge_by_output(subject, entry, outcome)
    elif entry.call.runner[0].value == "node" and (module := missing_module(outcome.output)):
        package = module if module[0] in "./" else "/".join(module.split("/")[: 1 + module.startswith("@")])
        yield judge_import(subject, declared, entry, Absent(package, outcome.output, caught=False))
    elif outcome.refusal:
        yield interface.judge_refusal(subject, entry, outcome, accepted)
    elif not lack_in(outcome.output, subject.manual):
        yield judge_failure(subject, entry, outcome) or interface.judge_by_output(subject, entry, outcome)
