"""Cases as a contract spells them, from a reproduction or from a trial's steps."""

import hashlib
import posixpath
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from aeval.documented.manual import Manual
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
from aeval.records.transcript import Step

_RULES = ("file_exists", "file_contains", "json", "output_contains", "command_succeeds", "pytest", "called")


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


def commands_of_trial(steps: list[Step], manual: Manual) -> list[str]:
    """The steps that ran the skill's code, and those before them that wrote something."""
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
    return _as_an_agent_runs(as_commands(kept), manual)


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
