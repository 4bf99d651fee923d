"""Shipped code that crashes whatever the task gives it, or for lack of what the text never names."""

import posixpath
import re

from msgspec.structs import replace

from aeval.documented.manual import Manual, contains_word
from aeval.documented.slots import arguments_of
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, promise_of, show
from aeval.grade.observed import complaints
from aeval.grade.observed.crashes import has_crashed
from aeval.grade.observed.obstacles import is_shipped_module, names_package, obstacle_in
from aeval.grade.observed.scripts import ScriptRun, script_runs, within_skill
from aeval.grade.proving.proof import Observation, prove
from aeval.grade.proving.replays import as_command
from aeval.grade.rules import set_up
from aeval.grade.rules.calls import as_documented, nearest_entry
from aeval.grade.rules.diagnosis import diagnose_run
from aeval.grade.rules.edited import edits
from aeval.records.reproduction import Reproduction
from aeval.records.result import Correction

MOST_TRIED = 4
_INSTALLER = re.compile(r"(^|[ /])(pip3?|npm(-cli\.js)?|uv|pnpm|yarn) (.{0,200} )?(install|add|i|--with)\b")


def crashes(attempt: Attempt) -> list[Finding]:
    """Tries by itself each run that failed, or that the agent may have quietly prepared the way for."""
    if not attempt.repeatable:
        return []
    files, supplied = attempt.manual.package.files, _supplied(attempt)
    uses = [run for run in attempt.runs if not run.inner and run.script in files and not run.hung]
    # A failure may have been silenced, or come from a script that this one started.
    suspects = [
        run
        for run in uses
        if _may_have_crashed(run) or ((supplied or run.failed) and not run.asks_for_help)
        if set_up.is_offered(attempt.manual, run.script)
    ]
    findings: dict[str, Finding] = {}
    for run in list({(run.script, *run.arguments): run for run in suspects}.values())[:MOST_TRIED]:
        earlier = [each for each in uses[: uses.index(run)] if each.worked and not each.asks_for_help]
        later = set_up.taken_later(attempt.manual, run, uses[uses.index(run) + 1 :])
        if finding := _try_alone(attempt, [*earlier, *later, run], supplied):
            findings.setdefault(finding.symptom.key, finding)
    return list(findings.values())


def unexplained_crashes(attempt: Attempt) -> list[Finding]:
    """Advice, where nobody can say whether the input was one that the text describes."""
    last = {run.script: run for run in attempt.runs if not run.inner}
    crashed = [run for run in last.values() if has_crashed(run.process, run.step)]
    advice = "That may be the fault of its input. A grader would tell."
    return [
        Finding([diagnose_run(attempt.manual, run)], False, advice)
        for run in crashed
        if as_documented(attempt.manual, run) and not _is_about_an_argument(run, run.step.output)
        if not obstacle_in(run.step, attempt.manual, attempt.installation.policy)
    ]


def _may_have_crashed(run: ScriptRun) -> bool:
    """A shell script has no exceptions: its own trouble shows as a failure with the shell's message."""
    if has_crashed(run.process, run.step):
        return True
    return run.failed and bool(re.search(r"/skills/\S{1,300}: (line )?\d+: ", run.step.output))


def _supplied(attempt: Attempt) -> dict[str, int]:
    """The packages that the agent installed, and the variables and folders that it made and only the
    skill's code names. Each is given with its step."""
    manual, names = attempt.manual, dict[str, int]()
    for step in attempt.transcript.steps if not attempt.literal else ():
        own = re.findall(r"(?<![\w-])([A-Z][A-Z\d_]{2,})=", step.command)
        for process in step.processes:
            words = [word for word in process.arguments[1:] if not word.startswith("-")]
            if posixpath.basename(process.program) == "mkdir":
                own += [part for word in words for part in word.split("/") if len(part) > 2]
            elif _INSTALLER.search(" ".join(process.arguments)[:500]):
                packages = (re.split(r"(?<=\w)[<>=@\[]", word)[0] for word in words)
                names |= {name: step.number for name in packages if "/" not in name.removeprefix("@")[-1:]}
        names |= {
            name: step.number
            for name in own
            if name in manual.code and (name in manual.assigned or not manual.mentions(name))
        }
    return names


def _try_alone(attempt: Attempt, runs: list[ScriptRun], supplied: dict[str, int]) -> Finding | None:
    """The last of `runs`, after the others and with nothing else that the agent did."""
    manual, run = attempt.manual, runs[-1]
    promise = promise_of(manual, nearest_entry(manual, run))
    reproduction = replace(
        attempt.replay(promise),
        origin="agent",
        steps=[*dict.fromkeys(map(as_command, runs[:-1])), as_command(run)],
        fails_if="status",
    )
    experiment = attempt.experiment(reproduction)
    seen = experiment(attempt.bundle)
    alone = next((each for each in script_runs(seen.steps[-1:], manual.package) if not each.inner), None)
    if (
        not seen.failed
        or seen.obstacle
        or not alone
        or not _is_its_own_fault(attempt, alone, reproduction, seen)
        or _takes_an_undocumented_word(attempt, run, reproduction, seen)
    ):
        return None
    seen.needs_control = False
    if not prove(experiment, attempt.bundle).holds:
        return None
    symptom = diagnose_run(manual, alone)
    finding = Finding(
        [symptom], True, level="LV1", reproduction=show(reproduction, seen, manual), experiment=experiment
    )
    finding.excusable = True
    if supplied and attempt.succeeded and symptom.defect in {"dependency", "setup"}:
        finding.worked = frozenset(supplied)
        finding.correction = Correction(
            id="",
            kind="repair",
            summary=f"supplied `{symptom.subject or next(iter(supplied))}`",
            steps=sorted(set(supplied.values())),
            failed_step=run.step.number if run.failed else None,
            necessary=True,
            proof="proven",
        )
    return finding


def _is_its_own_fault(
    attempt: Attempt, run: ScriptRun, reproduction: Reproduction, seen: Observation
) -> bool:
    manual, output = attempt.manual, run.step.output
    if not run.process.started:  # its first line names an interpreter where only its author has it
        shebang = re.match(r"#! ?/\S{1,99}/(python3?|node|bash)\s", manual.package.files[run.script].text)
        return bool(shebang) and manual.package.files[run.script].executable and as_documented(manual, run)
    # It passes on, from a wrapper or its configuration, a word that its own code refuses.
    symptom = diagnose_run(manual, run)
    if symptom.defect == "interface" and symptom.file not in manual.page_names:
        return as_documented(manual, run)
    inner = (each for each in script_runs([run.step], manual.package) if each.inner)
    if not (_may_have_crashed(run) or any(map(_may_have_crashed, inner))):
        return False
    if (lacks := _lacks_the_unnamed(manual, run, output)) is not None:
        return lacks and not set_up.works_after_other_steps(attempt, run)
    complaint = complaints.complaint_in(output)
    if complaints.NO_INPUT_CAUSES.search(complaint) or complaints.calls_no_method(complaint, manual.code):
        return True
    if not as_documented(manual, run) or _is_about_an_argument(run, output):
        return False
    # It may lack some state. The agent may have had that from the prose, unless only the code has its name.
    got_to_work = any(each.worked and as_command(each) == as_command(run) for each in attempt.runs)
    from_the_code = edits(attempt) or not all(map(manual.mentions, _supplied(attempt)))
    if (got_to_work and not from_the_code) or set_up.left_to_the_reader(attempt, run):
        return False
    case = attempt.prover.case
    if not (case.files or case.setup) and run.arguments:
        return False  # its arguments are all its input
    alone = replace(reproduction, steps=reproduction.steps[-1:])
    starved = attempt.prover.without_fixtures().run(alone, attempt.bundle)
    reads_a_file = any(
        posixpath.basename(each) in map(posixpath.basename, case.files) for each in run.arguments
    )
    whatever_its_input = reads_a_file and starved.signature == seen.signature and "stdin" not in manual.code
    return whatever_its_input and not set_up.works_after_other_steps(attempt, run)


def _takes_an_undocumented_word(
    attempt: Attempt, run: ScriptRun, reproduction: Reproduction, seen: Observation
) -> bool:
    """It fails so only with an option or action that the text never names, and so never promised."""
    manual, given = attempt.manual, arguments_of(run.call.arguments)
    own = {
        each.value
        for each in given
        if each.is_option or (each is given[0] and each.is_name and manual.knows(each.value))
        if not manual.mentions(each.value)
    }
    if not own:
        return False
    # The word after an option may or may not be its value.
    values = {each.value for each in given if each.after in own and not each.is_option}
    for dropped in dict.fromkeys(map(frozenset, (own | values, own))):
        words = tuple(word for word in run.call.arguments if word.value.partition("=")[0] not in dropped)
        plain = as_command(replace(run, call=replace(run.call, arguments=words)))
        without = replace(reproduction, steps=[*reproduction.steps[:-1], plain])
        if attempt.prover.run(without, attempt.bundle).signature == seen.signature:
            return False
    return True


def _lacks_the_unnamed(manual: Manual, run: ScriptRun, output: str) -> bool | None:
    """None if the failure isn't for lack of a package, a variable or a path."""
    complaint = complaints.complaint_in(output)
    if module := complaints.missing_module(output):
        is_imported_by_path = run.call.module or "PYTHONPATH" in manual.text
        if is_shipped_module(module, manual):
            return (
                not is_imported_by_path and "pyproject.toml" not in manual.package.files and module[0] in "./"
            )
        return not names_package(manual, module) and not re.search(r"\binstall +(-[re]|\.)", manual.text)
    if path := complaints.missing_path(output):
        inside = within_skill(posixpath.normpath(posixpath.join(run.process.cwd, path)), manual.package)
        names = [name for name in (inside or path).split("/")[-2:] if name.strip(".")]
        is_shipped = posixpath.normpath(path) in manual.package.files  # it works from the skill's own folder
        unnamed = [name for name in names if name in manual.code and name not in manual.text]
        return (
            bool(unnamed)
            and not is_shipped
            and not any(map(manual.mentions, names[-1:] if inside else names))
            and not _is_about_an_argument(run, output)
        )
    if variables := [name for name in complaints.variables_named(complaint) if name in manual.code]:
        if (entry := nearest_entry(manual, run)) and manual.unexported(variables[0], entry):
            return True
        is_named = any(
            manual.mentions(name) or name in run.arguments or set_up.is_set_in_a_named_file(manual, name)
            for name in variables
        )
        return not is_named and bool(
            re.search(r"environ|getenv|process\.env|unbound variable|parameter (null or )?not set", output)
        )
    return None


def _is_about_an_argument(run: ScriptRun, output: str) -> bool:
    complaint = complaints.complaint_in(output)
    values = (
        word.rpartition("=")[2].rstrip("/") for word in run.arguments if not re.fullmatch(r"-[\w-]+", word)
    )
    return any(contains_word(complaint, posixpath.basename(value)) for value in values)
