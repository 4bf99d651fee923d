"""Options that no command of a script gives: those that only a sentence names, and other programs'."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from functools import partial

from aeval.check.probing import Probe, ProbeRequest, ProbeResult
from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.manual import Documented, contains_word
from aeval.examine.programs import built_programs, program_sources
from aeval.grade.findings import Finding

_LONE_OPTION = re.compile(r"(--[a-z][a-z\d-]+)(?:[ =]\S+)?")
_EVERYDAY = re.compile(r"cd|ls|cat|echo|mkdir|cp|mv|export|open|source|chmod|head|jq|pip3?")
_NOT_ON_OFFER = re.compile(r"(?i)\b(no|not|never|removed|deprecated|planned|future|instead|without)\b|n['’]t")
# Git's own commands that only read or change the repository at hand, and that list their options.
_GIT_ACTIONS = re.compile(
    r"add|branch|checkout|cherry-pick|clean|commit|describe|grep|ls-files|merge|merge-base|mv|rebase"
    r"|reset|restore|revert|rm|status|switch|tag|log|show|diff|blame|shortlog|for-each-ref"
)
_SCRATCH_REPOSITORY = (
    "cd $TMPDIR && { [ -d git ] || (git init -q git; git -C git commit -qm . --allow-empty); }"
)
_MOST_PROGRAM_CALLS = 40


def options_in_prose(subject: Subject) -> Iterator[Finding]:
    """Where a skill runs nothing but its own scripts, an option in a sentence near them is theirs."""
    manual, name = subject.manual, subject.skill.manifest
    text = subject.files[name].text if name in subject.files else ""
    if "`--" not in text or "$ARGUMENTS" in text or "argument-hint:" in text:
        return
    commands = [each for each in manual.commands if each.file == name]
    own = [each for each in commands if each.place and each.place.found]
    others = [each for each in commands if not each.place and not _EVERYDAY.fullmatch(each.tool)]
    if not own or re.search(r"parse_known_args|REMAINDER|\"\$@\"|\.\.\.(process\.argv|args)", manual.code):
        return
    code, given = manual.code.replace("-", "_"), " ".join(each.text for each in commands)
    # What the frontmatter or a `/name --option` has is the skill's own argument, which the agent reads.
    given += " ".join(
        ["", *re.findall(rf"(?s:\A[\s\ufeff]*+---.*?\n---)|/{re.escape(subject.skill.name)} .*", text)]
    )
    for block in manual.page(name).blocks:
        if not block.inline or not (option := _LONE_OPTION.fullmatch(block.text)) or option[1] == "--help":
            continue
        if option[1][2:].removeprefix("no-").replace("-", "_") in code or contains_word(given, option[1]):
            continue
        is_anothers = any(
            each.block.headings == block.headings or contains_word(block.lead, each.tool) for each in others
        )
        is_ours = any(
            each.block.headings == block.headings[: len(each.block.headings)]
            or posixpath.basename(each.tool) in block.lead
            for each in own
        )
        if is_ours and not is_anothers and not _NOT_ON_OFFER.search(block.lead):
            title, advice = (
                f"No script of the skill has `{option[1]}`",
                "Nothing in the skill's code has that name.",
            )
            yield fault_at(
                (name, block.line), "interface", title, advice, key=f"option {option[1]}", slip="prose"
            )


def of_built_programs(subject: Subject) -> Iterator[Finding]:
    """Building one would take a toolchain and the network, so its source stands in for its help."""
    for (program, *_, option), entry in _options_given(subject, built_programs(subject.revision)).items():
        if option.removeprefix("--no-").replace("-", "").encode() not in program_sources(subject.revision):
            title, advice = (
                f"`{program}` doesn't seem to have `{option}`",
                "Nothing in its source has that name.",
            )
            yield fault_at((entry.file, entry.line), "interface", title, advice, key=f"{program}: {option}")


def _options_given(subject: Subject, programs: Collection[str]) -> dict[tuple[str, ...], Documented]:
    """Each long option of these programs, after the program and its action, with its first command."""
    manual = subject.manual
    calls: dict[tuple[str, ...], Documented] = {}
    if not any(re.search(rf"\b{re.escape(each)} [^\n`]{{0,200}}--[a-z]", manual.text) for each in programs):
        return calls
    for entry in manual.commands:
        if entry.place or entry.tool not in programs or entry.discouraged or reading.is_not_for_users(entry):
            continue
        given = entry.required
        action = [each.value for each in given[:2] if each.is_name and given[0].is_name and not each.after]
        action = action[:1] if entry.tool == "git" else action
        for each in given:
            if each.value == "--":
                break
            if re.fullmatch(r"--[a-z][a-z\d-]+", each.value) and each.is_option and each.value != "--help":
                calls.setdefault((entry.tool, *action, each.value), entry)
    return calls


def of_outside_programs(subject: Subject) -> Iterator[Probe]:
    """Of git, which every trial has, and of those that the contract `requires`. Versions differ, so a
    finding here is advice."""
    calls = _options_given(subject, {"git", *subject.contract.requires.commands})
    for (*words, option), entry in list(calls.items())[:_MOST_PROGRAM_CALLS]:
        if words[0] != "git":
            shell = f"{shlex.join(words)} --help"
        elif _GIT_ACTIONS.fullmatch("".join(words[1:])):  # much of git's help is in manual pages alone
            value = "=1" if f"{option}=" in entry.text else " 1"
            shell = f"{_SCRATCH_REPOSITORY} && GIT_EDITOR=: git -C git {words[1]} {option}{value}"
        else:
            continue
        yield Probe(ProbeRequest(shell=shell), partial(_judge_option, entry, words, option))


def _judge_option(
    entry: Documented, words: list[str], option: str, outcome: ProbeResult
) -> Iterator[Finding]:
    said, name = outcome.output, option.removeprefix("--")
    if words[0] == "git":
        is_unknown = bool(
            re.search(rf"(unknown|unrecognized|invalid) (option|argument):? .?-{{0,2}}{name}[=']?", said)
        )
    else:  # a help that is cut off, or that is for another action, shows nothing
        is_whole = (
            outcome.status == 0 and len(said) < 7900 and all(contains_word(said, word) for word in words[:2])
        )
        is_unknown = (
            is_whole and len(set(re.findall(r"--[a-z]", said))) > 1 and name.removeprefix("no-") not in said
        )
    if is_unknown:
        program = " ".join(words)
        title, advice = f"`{program}` doesn't have `{option}`", "That is by the version on this machine."
        fault = fault_at((entry.file, entry.line), "interface", title, advice, key=f"{program}: {option}")
        fault.symptom.entry = entry
        yield fault
