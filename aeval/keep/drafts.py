"""Cases as a contract spells them, from a reproduction or from a trial's steps."""

import hashlib
import posixpath
import re
from collections.abc import Iterable
from itertools import dropwhile, pairwise
from typing import Any, NamedTuple

import msgspec

from aeval.documented.manual import Manual
from aeval.documented.shell import parse
from aeval.examine.contracts.snippets import as_written
from aeval.execute.skills_used import skills_in
from aeval.grade.observed.scripts import script_runs, within_skill
from aeval.grade.proving.replays import as_commands
from aeval.hosts import TEXT_VARIABLES
from aeval.keep.insertion import Document
from aeval.paths import stem
from aeval.records.contract import Assertion
from aeval.records.reproduction import Reproduction
from aeval.records.result import Suggestion
from aeval.records.transcript import Process, Step
from aeval.text import one_line

_RULES = ("file_exists", "file_contains", "json", "output_contains", "command_succeeds", "pytest", "called")
_MOST_WORDS = 8
_NO_MORE_WORDS = r"""[/'"]* *(?:$|\d?[<>]|[|;&)])"""


class _Use(NamedTuple):
    """A process that ran the skill's code."""

    step: Step
    process: Process
    words: list[str]
    """The name of its script, or of the interpreter that imported one, and then its arguments."""


class NotKept(Exception):
    """Says why, in a sentence."""


class NoNeed(NotKept):
    """It needs no keeping: it isn't proven, or is found with no model already."""


def reproduction_of(finding: Suggestion) -> Reproduction:
    reproduction = finding.reproduction
    if not reproduction:
        raise NoNeed("It isn't proven, so there are no commands that show it.")
    if reproduction.origin == "check":
        raise NoNeed("`aeval check` finds it with no model.")
    if reproduction.origin == "follow":
        raise NoNeed(f"The case {reproduction.case} finds it with no model.")
    if reproduction.restores:
        raise NotKept(
            "Its steps edit the skill, so they can't be a test of it. "
            f"Once it is mended, run again and keep the trial: aeval keep --case {reproduction.case}"
        )
    return reproduction


def id_of(finding: Suggestion, reproduction: Reproduction) -> str:
    """An id from the reproduction's content. A fingerprint won't do: a later defect may have the same."""
    digest = hashlib.sha256(msgspec.json.encode((reproduction.steps, reproduction.inputs)))
    digest.update(ascii([(each.block, each.first, each.values) for each in reproduction.snippets]).encode())
    return "-".join(["kept", *re.findall(r"\w+", stem(finding.path).lower()), digest.hexdigest()[:6]])


def from_reproduction(
    reproduction: Reproduction, assertions: Iterable[Assertion], manual: Manual
) -> Document:
    """`assertions` are those of the case that it came from."""
    commands = _as_an_agent_runs(reproduction.steps, manual)
    script = posixpath.basename(reproduction.script)
    deciding = {
        "status": [len(commands)],
        "script": [step for step, command in enumerate(commands, 1) if script in command][-1:],
    }.get(reproduction.fails_if, [])
    checks = [{"type": "ran", "step": step} for step in deciding]
    checks += [as_check(each) for each in assertions if each.id in reproduction.assertions]
    return {
        "commands": commands,
        "snippets": list(map(as_written, reproduction.snippets)),
        "assertions": [] if deciding == [len(commands)] == [1] == [len(checks)] else checks,
    }


def from_trial(steps: list[Step], manual: Manual) -> tuple[list[str], list[Document]]:
    """The steps that ran the skill's code, and those before them that wrote something.

    With them come the checks that this code works, where a step's own status wouldn't tell.
    """
    runs = script_runs(steps, manual.package)
    failed = {run.step.number for run in runs if run.failed}
    sound = [
        step for step in steps if not step.exit_code and not step.timed_out and step.number not in failed
    ]
    ran = {run.step.number for run in runs if run.worked and not run.asks_for_help}
    using = {step.number for step in sound if step.number in ran or _imports(step, manual)}
    if not using:
        raise NotKept("No step ran the skill's code. To test its code blocks, give the case a `follow`.")
    kept = [step for step in sound if step.number in using or (step.number < max(using) and step.changes)]
    edited = (within_skill(f"/{change.path}", manual.package) for step in kept for change in step.changes)
    if name := next((name for name in edited if name in manual.package.files), None):
        raise NotKept(f"Its steps change the skill's {name}, so they can't be a test of it.")
    uses = [
        _Use(run.step, run.process, [posixpath.basename(run.call.script.value), *run.arguments])
        for run in runs
        if run.is_a_use and run.worked and run.step.number in using
    ]
    uses += [
        _Use(step, process, [name, *process.arguments[1:]])
        for step in kept
        if _imports(step, manual) and step.number not in ran
        for process in step.processes
        if process.parent is None and process.exit_code == 0
        if (name := posixpath.basename(process.program)).startswith(("python", "node"))
    ]
    hidden = dict.fromkeys(_sought(use, kept) for use in uses if not _decides_its_step(use))
    return _as_an_agent_runs(as_commands(kept), manual), [
        {"type": "ran", key: value} for key, value in hidden
    ]


def _decides_its_step(use: _Use) -> bool:
    """Only `&&` may follow it: a step has its last command's status, as with `| head` or `; echo $?`."""
    text, commands = use.step.command, parse(use.step.command)
    onward = list(dropwhile(lambda each: use.words[0] not in text[each.start : each.end], commands))
    gaps = (text[before.end : after.start].strip() for before, after in pairwise(onward))
    chained = all(gap.endswith("&&") and not re.search(r"[|;\n]", gap) for gap in gaps)
    return use.process.parent is None and bool(onward) and chained


def _sought(use: _Use, kept: list[Step]) -> tuple[str, str]:
    """A `ran` holds if any program that matches worked, so it must fit this use and no different one.

    It passes over a program that is given `-c`.
    """
    line = " ".join(use.words)
    loosely = r"\W+".join(re.findall(r"\w+", line))  # past quotes and line breaks
    starts = [" ".join(use.words[:count]) for count in range(min(len(use.words) - 1, _MOST_WORDS), 0, -1)]
    for key, sought in (
        ("text", line),
        ("pattern", loosely + _NO_MORE_WORDS),
        *(("text", s) for s in starts),
    ):
        fits = re.compile(sought if key == "pattern" else re.escape(sought), re.MULTILINE).search
        seen = (each for step in kept if fits(step.command) for each in step.processes)
        matching = [each for each in seen if fits(_line(each)) and each.arguments[1:2] != ("-c",)]
        # A wrapper's line, such as `timeout`'s, ends as that of what it runs.
        alike = all(_line(each).endswith(line) for each in matching)
        if fits(use.step.command) and use.process in matching and alike:
            return key, sought
    raise NotKept(
        f"Step {use.step.number} would exit 0 even if `{one_line(line)}` failed. "
        "Write a case whose `commands` run that by itself."
    )


def _line(process: Process) -> str:
    return " ".join(process.arguments)


def rules_among(assertions: Iterable[Assertion]) -> list[Assertion]:
    """The assertions that still say something with fixed commands: not `ran`, `skill_used` or prose."""
    return [each for each in assertions if each.kind in _RULES]


def as_check(assertion: Assertion) -> Document:
    keys = ("path", "text", "pattern", "key", "command", "fake", "times")
    check: dict[str, Any] = {"type": assertion.kind}
    check |= {key: value for key in keys if (value := getattr(assertion, key)) is not None}
    if schema := assertion.schema:
        check |= {"value": schema["const"]} if schema.keys() == {"const"} else {"schema": schema}
    return check | ({"negate": True} if assertion.negate else {})


def _imports(step: Step, manual: Manual) -> bool:
    """Whether the agent's own code loads a module of the skill, which no process's arguments would show."""
    words = set(re.findall(r"[\w-]+", step.command))
    return (
        bool(skills_in(step, [manual.package.skill]))
        and not words.isdisjoint(("import", "require", "source"))
        and any(manual.is_script(name) and stem(name) in words for name in manual.package.files)
    )


def _as_an_agent_runs(commands: list[str], manual: Manual) -> list[str]:
    """The commands, after unsetting the variables that a case's commands get and an agent's don't."""
    wanted = [name for name in TEXT_VARIABLES if name in manual.code]
    return [f"unset {' '.join(wanted)}"] * bool(wanted) + [each for each in commands if each.strip()]
