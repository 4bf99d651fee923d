"""One case, in any dialect."""

import json
import posixpath
import re
from collections.abc import Container
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from aeval.config.grants import VARIABLE
from aeval.config.nodes import Node
from aeval.examine.catalogue import fold
from aeval.examine.contracts.assertions import described, prose, read_check, unsupported
from aeval.examine.contracts.fakes import joined, read_fakes
from aeval.examine.contracts.snippets import read_snippets
from aeval.examine.contracts.spellings import (
    CASE,
    Fields,
    count_of,
    flag_of,
    items_of,
    mapping_of,
    read_fields,
    text_of,
    texts_of,
)
from aeval.examine.contracts.workspace import fill
from aeval.records.contract import Assertion, Case
from aeval.records.fakes import Fake
from aeval.records.skill import Skill

LONGEST_SECONDS = 7 * 86_400
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_DEFAULT = Case("", "")
_SOUNDS_LIKE_A_CHECK = re.compile(r"expect|assert|check|must|should|forbid|rubric|.*criteria")
_TEXT_FOR_US = ("setup", "teardown", "environment")


class Known(Protocol):
    """What a case's meaning can depend on in the repository."""

    def ships(self, skill: Skill, name: str) -> bool: ...
    def has_skill(self, name: str) -> bool: ...


class WrittenCase(NamedTuple):
    """A case whose fixtures haven't been read, since most cases that are parsed aren't run."""

    case: Case
    node: Node
    files: list[Node]
    unfilled: list[Node]
    """Its `values` that are still empty, as in a draft."""


class Shared(NamedTuple):
    """The keys that `aeval.yaml`, a contract and a case can each add to."""

    env: dict[str, str] = {}
    environment: str = ""
    setup: tuple[str, ...] = ()
    teardown: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    fakes: tuple[Fake, ...] = ()

    def plus(self, fields: Fields) -> "Shared":
        if fields.keys().isdisjoint(self._fields):
            return self
        environment = fill("\n".join(texts_of(fields, "environment")))
        return Shared(
            env=self.env | _variables(fields),
            environment=f"{self.environment}\n\n{environment}".strip(),
            setup=self.setup + tuple(map(fill, texts_of(fields, "setup"))),
            teardown=tuple(map(fill, texts_of(fields, "teardown"))) + self.teardown,
            tags=tuple(dict.fromkeys(self.tags + texts_of(fields, "tags"))),
            fakes=joined(read_fakes(fields.get("fakes")) + self.fakes),
        )


def read_case(
    node: Node, default_id: str, skill: Skill, shared: Shared, known: Known, *, strict: bool
) -> WrittenCase:
    fields = read_fields(node, CASE, strict=strict)
    follow = tuple(heading.strip() for heading in texts_of(fields, "follow"))
    commands = _commands(fields) if strict else ()  # another tool's `commands` may mean anything
    if "input" in fields and isinstance(fields["input"].value, str):
        fields.setdefault("prompt", fields["input"])  # beside a prompt, it is something else
    prompt = fill(text_of(fields, "prompt"))
    if commands:
        prompt = prompt or "Run these commands:\n" + "\n".join(commands)
    if not prompt and not follow:
        raise node.error("this case has no `prompt`. Add the task, as a user would type it.")
    assertions = _checks(fields, strict)
    should_trigger, routing = _routing(fields, skill, known)
    assertions += routing + _expectations(fields, skill, known) + ([] if strict else _take_foreign(fields))
    assertions = assertions or [Assertion("", "ran", "", step=step) for step, _ in enumerate(commands, 1)]
    assertions = [_naming_its_command(each, commands, node) if each.step else each for each in assertions]
    values = mapping_of(fields, "values")
    case = Case(
        id=text_of(fields, "id") or text_of(fields, "name") or default_id,
        prompt=prompt or f"Use the {skill.name} skill, following: {'; '.join(follow)}.",
        assertions=numbered(assertions),
        follow=follow,
        commands=commands,
        snippets=read_snippets(fields, commands) if strict else (),
        offline=strict and bool(flag_of(fields, "offline")),
        values={placeholder: fill(value.text()) for placeholder, value in values.items()},
        replies=tuple(map(fill, texts_of(fields, "replies"))),
        timeout=read_seconds(fields["timeout"]) if "timeout" in fields else _DEFAULT.timeout,
        max_steps=count_of(fields, "max_steps", 10_000) or _DEFAULT.max_steps,
        trials=count_of(fields, "trials", 1000),
        replay=flag_of(fields, "replay"),
        should_trigger=should_trigger,
        known_failure=_reason(text_of(fields, "known_failure")),
        **shared.plus(fields)._asdict(),
    )
    return WrittenCase(
        case, node, items_of(fields, "files"), [value for value in values.values() if value.null]
    )


def _commands(fields: Fields) -> tuple[str, ...]:
    commands = tuple(fill(command) for command in texts_of(fields, "commands") if command.strip())
    if commands and "follow" in fields:
        raise fields["commands"].error("a case has `commands` or `follow`, not both. Keep one.")
    return commands


def _naming_its_command(assertion: Assertion, commands: tuple[str, ...], case: Node) -> Assertion:
    if not (named := commands[(assertion.step or 0) - 1 :]):
        raise case.error(f"`step: {assertion.step}` is none of this case's `commands`. Count them from 1.")
    return described(replace(assertion, text=named[0]))


def _checks(fields: Fields, strict: bool) -> list[Assertion]:
    found = [prose(text, id="outcome") for text in texts_of(fields, "expected_outcome") if text.strip()]
    for key in ("assertions", "must_not"):
        for check in items_of(fields, key):
            found += read_check(check, strict=strict, negate=key == "must_not")
    if not found and (reference := fields.get("expected_output")):
        answer = reference.value if isinstance(reference.value, str) else _as_json(reference)
        if answer.strip():
            found.append(prose(f"What the agent did and said agrees with this: {answer}", id="reference"))
    return found


def _routing(fields: Fields, skill: Skill, known: Known) -> tuple[bool | None, list[Assertion]]:
    """Whether this skill should be loaded, and the assertion on which skill is."""
    should_trigger, expected = flag_of(fields, "should_trigger"), texts_of(fields, "expected_skill")
    if should_trigger is None and "expected_skill" not in fields:
        return None, []
    # Beside `should_trigger: false`, `expected_skill` names the skill that must stay out.
    if should_trigger is False or (should_trigger is None and not expected):
        return False, [described(Assertion("trigger", "skill_used", "", negate=True))]
    ours = (fold(skill.name), fold(skill.folder))
    named = [*(expected or [skill.name]), *texts_of(fields, "acceptable_skills")]
    skills = tuple(dict.fromkeys(skill.name if fold(name) in ours else name for name in named))
    assertion = described(
        Assertion("trigger", "skill_used", "", skills=() if skills == (skill.name,) else skills)
    )
    if skill.name not in skills and not any(map(known.has_skill, skills)):
        return False, [unsupported(assertion.statement, "no such skill is in this repository", id="trigger")]
    return skill.name in skills, [assertion]


def _expectations(fields: Fields, skill: Skill, known: Known) -> list[Assertion]:
    found = []
    for script in texts_of(fields, "expected_script"):
        name = posixpath.basename(script.strip())
        if name and known.ships(skill, name):
            found.append(Assertion("script", "ran", f"The agent runs {name}", text=name))
        elif name.lower() not in ("", "none"):
            found.append(prose(f"The agent writes or runs {name}", id="script"))
    if references := texts_of(fields, "expected_references"):
        found.append(prose(f"The agent consults {', '.join(references)}", id="references"))
    return found


def _take_foreign(fields: Fields) -> list[Assertion]:
    """Takes out the keys that only another tool can check or prepare, each as an `unsupported` assertion."""
    keys = [key for key in fields if key not in CASE and _SOUNDS_LIKE_A_CHECK.match(key)]
    keys += [key for key in _TEXT_FOR_US if key in fields and isinstance(fields[key].value, dict)]
    taken = {key: fields.pop(key) for key in keys}
    return [
        unsupported(f"{key}: {_as_json(node)}", "aeval can't read this")
        for key, node in taken.items()
        if node.value
    ]


def unused_id(id: str, taken: Container[str], number: int) -> str:
    while id in taken:
        id = f"{id}-{number}"
    return id


def numbered(assertions: list[Assertion]) -> tuple[Assertion, ...]:
    """The assertions, each with an id that no other has."""
    unique: dict[str, Assertion] = {}
    for number, assertion in enumerate(assertions, 1):
        id = unused_id(assertion.id or f"a{number}", unique, number)
        unique[id] = replace(assertion, id=id)
    return tuple(unique.values())


def _variables(fields: Fields) -> dict[str, str]:
    given = mapping_of(fields, "env")
    for name, value in given.items():
        if not VARIABLE.fullmatch(name):
            raise value.error("a variable's name can have only letters, digits and underscores.")
    return {name: fill(value.text()) for name, value in given.items()}


def read_seconds(node: Node) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(s|m|min|h|)", node.text().strip().lower())
    seconds = float(match[1]) * _UNITS[match[2]] if match else 0
    if not 0 < seconds <= LONGEST_SECONDS:
        raise node.must_be("a number of seconds, or a time like 90s, 5m or 2h, up to a week")
    return seconds


def _reason(text: str) -> str | None:
    return None if text.lower() in ("", "false", "no") else text


def _as_json(node: Node) -> str:
    return json.dumps(node.data(), ensure_ascii=False)
