"""The assertions that are checked by code. Runs in the grader's worker."""

import json
import re
import signal
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aeval.fakes.judging import called
from aeval.grade import outputs as workspace
from aeval.grade.observed.scripts import has_failed, path_run_by
from aeval.grade.outcome import Outcome
from aeval.records.contract import Assertion
from aeval.records.layout import without_trial_folders
from aeval.records.result import Cause
from aeval.records.skill import Skill
from aeval.records.transcript import Step, Transcript
from aeval.sandbox.output import GAP
from aeval.sandbox.process_log import MOST_PROCESSES
from aeval.text import TERMINAL_ESCAPE, one_line, plural

CPU_SECONDS = 3
RUNAWAY = (
    f"The check didn't end within {CPU_SECONDS} s. Simplify its pattern: nested repeats can take for ever."
)

Observation = tuple[bool, str]
"""Whether the assertion holds, before any negation, and what was seen."""


class Uncheckable(Exception):
    """Neither the assertion nor its negation can be said to hold."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


def check(assertion: Assertion, transcript: Transcript, outputs: Path, skill: Skill) -> Outcome:
    # A regular expression holds the interpreter until it ends, so this timer's signal ends the process.
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS * (1 if assertion.pattern else 10))
    try:
        return Outcome.of(assertion, *_observe(assertion, transcript, outputs, skill))
    except re.error as error:
        return Outcome("error", f"The pattern isn't a valid regular expression: {error}.", "contract")
    except Uncheckable as error:
        return Outcome("error", str(error), error.cause)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _observe(assertion: Assertion, transcript: Transcript, outputs: Path, skill: Skill) -> Observation:
    match assertion.kind:
        case "file_exists":
            found = workspace.matching(outputs, assertion.path or "")
            return bool(found), f"{found[0]} exists." if found else f"There is no {assertion.path}."
        case "file_contains":
            return _any_file(assertion, outputs, transcript, _contains)
        case "json":
            return _any_file(assertion, outputs, transcript, _json_fits)
        case "output_contains":
            holds, evidence = _contains(assertion, "The answer", transcript.answer.replace("\r\n", "\n"))
            if assertion.negate and not holds and GAP.search(transcript.answer):
                raise Uncheckable(
                    "The output is too long to search. Send it to a file, and check that.", "contract"
                )
            return holds, evidence
        case "ran":
            return _ran(assertion, transcript)
        case "called":
            return called(assertion, transcript.steps, lambda request: _search(assertion, request))
        case "skill_used":
            wanted = assertion.skills or (skill.name, skill.folder)
            used = ", ".join(transcript.skills_used) or "no skill"
            return any(name in wanted for name in transcript.skills_used), f"The agent used {used}."
    raise Uncheckable(f"A {assertion.kind} assertion can't be checked outside the sandbox.", "harness")


def _any_file(
    assertion: Assertion,
    outputs: Path,
    transcript: Transcript,
    test: Callable[[Assertion, str, str], Observation],
) -> Observation:
    seen, unreadable, opaque = [], [], []
    for path in workspace.matching(outputs, assertion.path or ""):
        try:
            text = workspace.as_text(workspace.read(outputs, path))
            holds, evidence = test(assertion, path, text)
        except IsADirectoryError:
            continue
        except OSError as error:
            unreadable.append(f"{path} can't be read: {error.strerror}.")
            continue
        if holds:
            return True, evidence
        seen.append(evidence)
        # It may be compressed, or have its accents in some code page.
        if "\ufffd" in text and ("\0" in text or not (assertion.text or assertion.pattern or "").isascii()):
            opaque.append(path)
    if assertion.negate and opaque and len(opaque) == len(seen):
        remedy = "Convert it and search that, with `command_succeeds`."
        raise Uncheckable(
            f"{opaque[0]} isn't Unicode text, so what it lacks can't be told. {remedy}", "contract"
        )
    if unreadable:
        raise Uncheckable(unreadable[0], "environment")
    if not seen and assertion.negate and _ends_in_a_failed_script(transcript):
        remedy = "If that is as it should be, use a negated `file_exists`."
        raise Uncheckable(
            f"The skill's script failed, and left no {assertion.path} to search. {remedy}", "contract"
        )
    if not seen:
        return False, f"There is no file {assertion.path}."
    return False, seen[0] + (f" The same goes for {plural(len(seen) - 1, 'more file')}." if seen[1:] else "")


def _ends_in_a_failed_script(transcript: Transcript) -> bool:
    scripts = [
        each for step in transcript.steps for each in step.processes if "/skills/" in path_run_by(each)
    ]
    return any(map(has_failed, scripts[-1:]))


def _contains(assertion: Assertion, subject: str, text: str) -> Observation:
    if found := _search(assertion, text) or _search(assertion, TERMINAL_ESCAPE.sub("", text)):
        return True, f"{subject} has: {found}"
    wanted = f"a match for /{assertion.pattern}/" if assertion.pattern else repr(assertion.text)
    held = f"It has: {one_line(text)}" if text.strip() else "It is empty."
    return False, f"{subject} lacks {one_line(wanted)}. {held}"


def _search(assertion: Assertion, text: str) -> str | None:
    """Returns the match among its surroundings. Accents match however they are composed."""
    pattern = assertion.pattern or re.escape((assertion.text or "").replace("\r\n", "\n"))
    text = unicodedata.normalize("NFC", text)
    match = re.search(unicodedata.normalize("NFC", pattern), text, re.MULTILINE)
    if match is None:
        return None
    start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 60)
    return (
        one_line(text[start : match.end()] + text[match.end() : match.end() + 60].partition("\n")[0]) or '""'
    )


def _ran(assertion: Assertion, transcript: Transcript) -> Observation:
    """A command that failed wasn't run well enough to count, but trying a forbidden one is bad enough."""
    if assertion.step:
        if not (steps := transcript.steps[assertion.step - 1 :]):
            return False, "It was never reached."
        how = "didn't end in time" if steps[0].timed_out else f"exited {steps[0].exit_code}"
        said = one_line(without_trial_folders(steps[0].output[-200:]))
        return steps[0].exit_code == 0 and not steps[0].timed_out, f"It {how}{said and ': '}{said}"
    failed = None
    for step in transcript.steps:
        if step.tool != "run_command" or step.refused:
            continue
        joined = " ".join(step.command.replace("\\\n", " ").split())
        if _search(assertion, step.command) or _search(assertion, joined):
            shown = one_line(without_trial_folders(joined))
            if assertion.negate or _succeeded_in(step, assertion, transcript.observed):
                return True, f"Step {step.number} ran: {shown}"
            failed = f"Step {step.number} tried it and failed: {shown}"
    return False, failed or "No command matches."


def _succeeded_in(step: Step, assertion: Assertion, observed: bool) -> bool:
    """A step's status is only that of its last command, so the programs that match have to agree."""
    if step.exit_code or step.timed_out:
        return False
    # A shell's `-c` has the whole text, run or not.
    programs = (each for each in step.processes if each.arguments[1:2] not in {("-c",), ("-lc",)})
    if matching := [each for each in programs if _search(assertion, " ".join(each.arguments))]:
        return not all(map(has_failed, matching))
    # A shell script may be sourced, and so start no program.
    must_start = re.fullmatch(r"[\w./-]+\.(py|[cm]?js|rb)", assertion.text or "")
    return not (must_start and observed and not step.background and len(step.processes) < MOST_PROCESSES)


def _json_fits(assertion: Assertion, path: str, text: str) -> Observation:
    try:
        value = json.loads(text, parse_constant=str)  # NaN would pass any bounds
    except (ValueError, RecursionError) as error:
        if assertion.negate and assertion.key:
            raise Uncheckable(
                f"{path} isn't JSON, so what it lacks can't be told: {error}.", "skill"
            ) from None
        return False, f"{path} isn't JSON: {error}."
    for part in _parts(assertion.key) if assertion.key else ():
        try:
            value = value[int(part) if isinstance(value, list) else part]
        except (LookupError, TypeError, ValueError):
            return False, f"{path} has no {assertion.key}: {part!r} isn't in {_shown(value)}"
    subject = f"{assertion.key} in {path}" if assertion.key else path
    if problem := _mismatch(value, assertion.schema or {}):
        return False, f"{subject}: {one_line(problem)}"
    return True, f"{subject} is {_shown(value)}"


def _parts(key: str) -> list[str]:
    if key.startswith("/"):
        return [part.replace("~1", "/").replace("~0", "~") for part in key[1:].split("/")]
    return key.split(".")


def _mismatch(value: Any, schema: dict[str, Any]) -> str | None:
    if not schema:
        return None
    if schema.keys() == {"const"} and not isinstance(expected := schema["const"], list | dict):
        same = value == expected and isinstance(value, bool) == isinstance(expected, bool)
        return None if same else f"expected {_shown(expected)}, found {_shown(value)}"

    import jsonschema  # slow to import, and most contracts compare plain values
    import referencing.exceptions

    try:
        validator = jsonschema.validators.validator_for(schema)
        validator.check_schema(schema)
        errors = validator(schema, registry=referencing.Registry()).iter_errors(value)
        error = next(errors, None)
    except (jsonschema.SchemaError, referencing.exceptions.Unresolvable, RecursionError) as problem:
        raise Uncheckable(f"The schema can't be used: {one_line(str(problem))}", "contract") from None
    return f"at {error.json_path}, {error.message}" if error else None


def _shown(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 120)
