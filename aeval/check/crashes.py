"""Whether a script's failure is its own, given that it had none of the inputs that the text describes."""

import posixpath
import re
import sys

from aeval.check.host_text import NOT_IN_ENVIRONMENT, is_set_by_text
from aeval.check.paths import left_behind, successors
from aeval.check.probing import ProbeResult, is_python
from aeval.check.sightings import lowered, rewritten
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.manual import Documented, Manual
from aeval.documented.rendering import skill_folder
from aeval.examine.mentions import is_script
from aeval.fixes import Fix
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import NO_INPUT_CAUSES, complaint_in
from aeval.grade.observed.obstacles import lack_in
from aeval.grade.rules.set_up import may_await_a_step
from aeval.grade.symptoms import Symptom, diagnose
from aeval.hosts import TEXT_VARIABLES
from aeval.paths import stem

_PYTHON_WANTED = re.compile(r"python(?:-version|_requires)?\W{0,12}3\.(\d+)", re.IGNORECASE)
_MISSING_FILE = re.compile(
    r"No such file or directory: '([^']+)'|ENOENT[^'\n]{0,200}'([^']+)'|(/\S{1,300}): No such file"
)
_SHELL_ERROR = r": (line )?\d+: ([Ss]yntax error(?!.*error token)|Bad subst|set: Illegal)"
_OLDER_NODE = re.compile(
    r"outside a module|token 'export'|: (?!Bun |Deno )[A-Z]\w+ is not defined|is not a function"
)
_BAD_PARSER = re.compile(r"(argparse\.)?ArgumentError: .{0,200}conflicting|ValueError: badly formed help")
_HELP_TEXT = re.compile(r"""\bhelp=\(?(?:\s*+f?(?:"[^"\n]*+"|'[^'\n]*+'))+""")
_BARE_PERCENT = re.compile(r"%%|%\(|(%)")
_HOSTS_VARIABLE = re.compile(r"(CI|GITHUB|GITLAB|CLAUDE|CODEX|XDG|SLURM|CUDA|CONDA)(_|$)|[A-Z]*$")


def judge_failure(subject: Subject, entry: Documented, outcome: ProbeResult) -> Finding | None:
    """What may be down to our machine or our lack of input says little by itself."""
    fault = _failure(subject, entry, outcome)
    return fault and lowered(fault, not fault.proven)


def _failure(subject: Subject, entry: Documented, outcome: ProbeResult) -> Finding | None:
    symptom = diagnose(subject.manual, entry, outcome.status, outcome.output)
    if symptom.key.removeprefix("variable ") in TEXT_VARIABLES and "KeyError" in outcome.output:
        return Finding([symptom], not is_set_by_text(subject.manual, symptom.subject), NOT_IN_ENVIRONMENT)
    if entry.call.runner[0].value.endswith("sh"):
        ours = re.search(re.escape(entry.tool) + _SHELL_ERROR, outcome.output)
        fault = Finding([symptom], True) if ours else None
    else:
        fault = _crash(subject, entry, outcome, symptom)
    return fault or _missing_file(subject, entry, outcome, symptom)


def lost_argument(manual: Manual, entry: Documented) -> str:
    """An input in one of the skill's own folders that isn't there."""
    for each in entry.required:
        place = manual.shipped_argument(each.word) if each.is_path and each.role != "output" else None
        if place and place.route == "missing" and not re.search(r"[<{$*]", place.file):
            return place.file
    return ""


def _crash(subject: Subject, entry: Documented, outcome: ProbeResult, symptom: Symptom) -> Finding | None:
    manual, complaint = subject.manual, complaint_in(outcome.output)
    python, source = is_python(manual, entry), subject.files[entry.tool].text
    raised = "Traceback" in outcome.output if python else re.search(r"(?m)^[ \t]+at ", outcome.output)
    wanted = _PYTHON_WANTED.findall(f"{manual.text}\n{source}") if python else []
    is_for_newer = any(int(minor) > sys.version_info.minor for minor in wanted)
    if not raised or is_for_newer or lack_in(outcome.output, manual):
        return None
    if not python and _OLDER_NODE.search(complaint):
        return Finding([symptom], False, "A newer Node may run it. If so, say which.")
    if re.match(r"(Syntax|Indentation|Tab)Error(?!.*JSON)", complaint):
        version = f"This is Python 3.{sys.version_info.minor}; if it needs a newer one, say which."
        return Finding([symptom], True, version if python else "") if symptom.file in subject.files else None
    # What is unbound, or raised on purpose, may be so only for want of real input.
    if outcome.guessed or re.search(
        r"(?m)^[ \t]+(if .{0,200}: )?(raise|throw|assert)\b|^UnboundLocal", outcome.output
    ):
        return None
    if "partially initialized" in complaint and "sys.path" in source:
        return Finding([symptom], False, "It seems to want a module of that name from outside the skill.")
    if NO_INPUT_CAUSES.search(complaint) or (_BAD_PARSER.match(complaint) and not outcome.accepted):
        is_a_percent = "badly formed help" in complaint and bare_percent(source)
        return Finding([symptom], True, cures=[doubled_percents(subject, entry.tool)] if is_a_percent else [])
    if symptom.key.startswith("variable ") and complaint.startswith("KeyError"):
        told = _is_accounted_for(subject, symptom.subject)
        return None if told else Finding([symptom], True, "Say in the text what to set it to.")
    asked_for_help = [each.value for each in entry.required][-1:] in (["--help"], ["-h"])
    if symptom.defect == "crash" and (asked_for_help or _before_parsing(subject, entry, outcome)):
        # With a variable that we didn't set, or a program that we lack, it may well start.
        ran = (
            file.text
            for name, file in subject.files.items()
            if stem(name) in f"{entry.tool} {source}" and is_script(name)
        )
        is_unset = re.search(r"environ|getenv|process\.env|which\(", "\n".join(ran))
        return Finding([symptom], not is_unset and not may_await_a_step(manual, entry.tool, outcome.output))
    return None


def bare_percent(source: str) -> re.Match[str] | None:
    """An option's help with a `%` that argparse takes for the start of a format."""
    return next((each for each in _HELP_TEXT.finditer(source) if any(_BARE_PERCENT.findall(each[0]))), None)


def doubled_percents(subject: Subject, script: str) -> Fix:
    def doubled(help_text: re.Match[str]) -> str:
        return _BARE_PERCENT.sub(lambda use: "%%" if use[1] else use[0], help_text[0])

    return rewritten(subject, _HELP_TEXT, doubled, [script])


def _is_accounted_for(subject: Subject, variable: str) -> bool:
    if variable in subject.contract.credentials or _HOSTS_VARIABLE.match(variable):
        return True
    notes = (file.text for path, file in subject.files.items() if path.endswith(".md") or ".env" in path)
    return any(variable in text for text in notes)


def _before_parsing(subject: Subject, entry: Documented, outcome: ProbeResult) -> bool:
    """It failed before it had looked at its arguments, so it fails on any."""
    source = subject.files[entry.tool].text
    return not outcome.accepted and "parse_args(" in source and not re.search(r"argv|stdin|input\(", source)


def _missing_file(
    subject: Subject, entry: Documented, outcome: ProbeResult, symptom: Symptom
) -> Finding | None:
    manual = subject.manual
    lost = lost_argument(manual, entry)
    if lost and posixpath.basename(lost) in complaint_in(outcome.output):
        meant = successors(subject, lost)
        plain = (meant or subject.had(lost)) and not reading.is_made_by_reader(manual, lost)
        return Finding([symptom], True, renames={lost: meant}) if plain and symptom.defect == "path" else None
    found = _MISSING_FILE.search(outcome.output)
    path = next(filter(None, found.groups())) if found else ""
    given = [posixpath.basename(each.value.rstrip("/")) for each in entry.required]
    if not path.startswith("/") or any(name and name in path.split("/") for name in given):
        return None
    file = posixpath.relpath(path, skill_folder(manual))
    if subject.had(file):
        return Finding([symptom], True, "This change removed it.")
    if (there := subject.in_repository(file)) in subject.repository and file not in subject.files:
        return None if subject.is_in_plugin(there) else left_behind(subject, symptom, there)
    # A file that the text speaks of may be its reader's to make; one that isn't read at once may be state.
    unmentioned = not file.startswith("../") and posixpath.basename(file) not in manual.text
    if unmentioned and not outcome.guessed and "Traceback" in outcome.output:
        is_made = may_await_a_step(manual, entry.tool, outcome.output)
        return Finding([symptom], _before_parsing(subject, entry, outcome) and not is_made, slip=file)
    return None
