"""A documented command that can't start, or is refused whatever its input, where the agent's own worked."""

import posixpath
import shlex

from msgspec.structs import replace

from aeval.documented.manual import Documented, Manual, contains_word
from aeval.documented.slots import arguments_of
from aeval.documented.snippets import NoSuchSnippet, take
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding, promise_of, show
from aeval.grade.observed.complaints import USAGE, complaint_in, missing_path
from aeval.grade.observed.scripts import ScriptRun
from aeval.grade.proving.proof import prove
from aeval.grade.proving.replays import as_command
from aeval.grade.rules.calls import deviation, documented_words, nearest_entry, used_words
from aeval.grade.symptoms import Symptom, diagnose, unknown_words, wrong_result
from aeval.records.reproduction import Reproduction


def refusals(attempt: Attempt) -> list[Finding]:
    """The control is the agent's next call of that script, which differs only in the text's own words."""
    manual, findings = attempt.manual, dict[str, Finding]()
    uses = [run for run in attempt.runs if run.is_a_use] if attempt.repeatable else []
    for at, run in enumerate(uses):
        entry = nearest_entry(manual, run)
        instead = next((each for each in uses[at + 1 :] if each.script == run.script and each.worked), None)
        if not entry or not _is_as_written(entry, run):
            continue
        is_suspect = (
            _departs(manual, entry, run, instead) if instead else _is_turned_away(attempt, entry, run)
        )
        if is_suspect and (found := _try(attempt, entry, run, instead)):
            findings.setdefault(found.symptom.key, found)
    for run in (run for run in uses if run.worked):
        for entry in (each for each in manual.commands if _means(manual, each, run)):
            if found := _lost(attempt, entry, run):
                findings.setdefault(found.symptom.key, found)
    return list(findings.values())


def _means(manual: Manual, entry: Documented, run: ScriptRun) -> bool:
    """It gives this script at a place where it isn't, and nothing else in the text names that place."""
    if (
        not entry.place
        or entry.place.route not in {"missing", "foreign"}
        or not documented_words(entry) <= used_words(run)
    ):
        return False
    if any(
        other.place and other.place.found and other.tool == run.script and _fits(other, run)
        for other in manual.commands
    ):
        return False
    if entry.call.module:
        return run.call.module and entry.call.script.value.startswith(f"{run.call.script.value}.")
    if entry.place.route == "foreign":
        checkout = entry.path.removesuffix(entry.tool).rstrip("/")
        is_named = contains_word(manual.text.replace(entry.path, ""), posixpath.basename(checkout))
        return entry.tool == run.script and checkout.startswith("~/") and not is_named
    folder, name = posixpath.split(entry.tool)
    elsewhere = contains_word(manual.text.replace(entry.tool, ""), folder) and folder not in manual.paths
    return name == posixpath.basename(run.script) and not folder.startswith((".", "/", "~")) and not elsewhere


def _lost(attempt: Attempt, entry: Documented, run: ScriptRun) -> Finding | None:
    reproduction = _from_the_text(attempt, attempt.replay(promise_of(attempt.manual, entry)), entry, run)
    if not reproduction:
        return None
    seen = attempt.prover.run(reproduction, attempt.bundle)
    symptom = diagnose(attempt.manual, entry, seen.steps[-1].exit_code if seen.steps else None, seen.output)
    finding = _proven(attempt, reproduction, symptom, run)
    if finding:
        finding.renames = {entry.tool: [run.script]}
    return finding


def _is_as_written(entry: Documented, run: ScriptRun) -> bool:
    options = {word for word in used_words(run) if word.startswith("-")}
    return len(run.arguments) >= len(_required(entry)) and options <= _options(entry)


def _required(entry: Documented) -> list[str]:
    return [word.value for word in entry.call.arguments if not word.raw.startswith("[")]


def _is_turned_away(attempt: Attempt, entry: Documented, run: ScriptRun) -> bool:
    """Its action is nowhere in the code, and the script gives the same usage as with no arguments at all."""
    action, manual = next(iter(run.arguments), ""), attempt.manual
    if not run.failed or unknown_words(manual, entry)[:1] != [action] or manual.may_know(action):
        return False
    bare = replace(run, call=replace(run.call, arguments=()))
    both = replace(attempt.replay(promise_of(manual, entry)), steps=[as_command(run), as_command(bare)])
    outputs = [step.output for step in attempt.prover.run(both, attempt.bundle).steps]
    return len(set(outputs)) == 1 and bool(USAGE.search(outputs[0]))


def _departs(manual: Manual, entry: Documented, run: ScriptRun, instead: ScriptRun) -> bool:
    """The second call differs in the text's own words, and is none that the text shows."""
    written = _required(entry)
    dropped, literal = [word for word in run.arguments if word not in instead.arguments], set(written)
    if any(
        other is not entry and other.tool == run.script and _fits(other, instead) for other in manual.commands
    ):
        return False
    takes_fewer = len(instead.arguments) < len(written) and len(dropped) == 1
    # An example's file or value is the reader's to replace; only options and actions are the script's.
    examples = set(dropped) - {word for word in dropped if word.startswith("-")} - used_words(run)
    if any(contains_word(run.step.output, word) for word in examples) and not takes_fewer:
        return False
    if run.failed:
        is_an_action = any(map(manual.may_know, used_words(instead) - used_words(run)))
        has_own_word = is_an_action or any(word.startswith("-") for word in dropped)
        return takes_fewer or (bool(dropped) and set(dropped) <= literal and has_own_word)
    return any(word.startswith("-") and word not in manual.code for word in set(dropped) & literal)


def _options(entry: Documented) -> set[str]:
    return {each.value for each in entry.arguments if each.is_option}


def _fits(entry: Documented, run: ScriptRun) -> bool:
    given = entry.arguments
    return {each.value for each in given if each.is_option or (each.is_name and not each.after)} == {
        each.value
        for each in arguments_of(run.call.arguments)
        if each.is_option or (each.is_name and not each.after)
    } and len(entry.call.arguments) == len(run.arguments)


def _try(attempt: Attempt, entry: Documented, run: ScriptRun, instead: ScriptRun | None) -> Finding | None:
    manual, bundle, prover = attempt.manual, attempt.bundle, attempt.prover
    alone = replace(attempt.replay(promise_of(manual, entry)), steps=[as_command(run)], fails_if="status")
    if not run.failed:  # it ignores the word, which only the case's assertions can show
        alone = replace(alone, fails_if="assertion", assertions=attempt.replayable("pass"))
    if not (typed := attempt.experiment(alone)(bundle)).failed:
        return None
    kept = instead.arguments if instead else []
    stale = [word for word in unknown_words(manual, entry) if word in run.arguments and word not in kept]
    names_an_option = any(word.startswith("-") and contains_word(typed.output, word) for word in stale)
    if instead and not names_an_option and _lacked_its_input(attempt, run, instead, typed.output):
        return None
    if (
        run.failed
        and not names_an_option
        and prover.without_fixtures().run(alone, bundle).signature != typed.signature
    ):
        return None
    # Its whole step has what else the agent wrote on that line, such as a redirection.
    controls = [as_command(instead), instead.step.command] if instead else []
    if controls and not any(
        attempt.experiment(replace(alone, steps=[each]))(bundle).passed for each in controls
    ):
        return None
    taken = _from_the_text(attempt, alone, entry, run)
    is_the_same = taken and prover.run(taken, bundle).signature == typed.signature
    if run.failed:
        symptom = diagnose(manual, entry, run.process.exit_code, typed.output, run.arguments, stale)
    else:
        symptom = wrong_result(manual, entry, "exit 0", next(iter(stale), ""))
        symptom = replace(symptom, file=entry.file, line=entry.line)
    finding = _proven(attempt, taken if taken and is_the_same else alone, symptom, instead, run.step.number)
    if finding and instead:
        finding.renames = {word: sorted(used_words(instead) - set(run.arguments)) for word in stale}
    return finding


def _lacked_its_input(attempt: Attempt, run: ScriptRun, instead: ScriptRun, output: str) -> bool:
    """The agent copied an example's file name, which stands for the task's own file."""
    dropped, added = (set(a.arguments) - set(b.arguments) for a, b in ((run, instead), (instead, run)))
    fixtures = set(map(posixpath.basename, attempt.prover.case.files))
    examples = {word for word in dropped if "/" not in word}
    is_named = any(contains_word(complaint_in(output), word) for word in dropped if "." in word)
    return missing_path(output) in examples or (
        is_named and not fixtures.isdisjoint(map(posixpath.basename, added))
    )


def _proven(
    attempt: Attempt,
    reproduction: Reproduction,
    symptom: Symptom,
    instead: ScriptRun | None,
    failed_step: int | None = None,
) -> Finding | None:
    experiment = attempt.experiment(reproduction)
    seen = experiment(attempt.bundle)
    seen.needs_control, seen.used_skill = False, True
    if not prove(experiment, attempt.bundle).holds:
        return None
    shown = show(reproduction, seen, attempt.manual)
    finding = Finding([symptom], True, level="LV1", reproduction=shown, experiment=experiment, excusable=True)
    if instead:
        finding.correction = deviation(instead, failed_step)
        finding.worked = frozenset({instead.script, *used_words(instead)} if attempt.succeeded else ())
    return finding


def _from_the_text(
    attempt: Attempt, typed: Reproduction, entry: Documented, run: ScriptRun
) -> Reproduction | None:
    """The documented command with the agent's values, so that a patch to it changes what runs."""
    written = entry.call.arguments
    values = {
        word.raw: shlex.quote(value)
        for word, value in zip(written, run.arguments, strict=False)
        if word.value != value
    }
    values |= {each.target.raw: "/dev/null" for each in entry.command.redirects if each.writes}
    try:
        last = None if entry.block.inline else entry.block.line_of(entry.command.end)
        snippet = take(attempt.manual, entry.file, entry.line, last, values)
    except NoSuchSnippet:
        return None
    return replace(
        typed, steps=["{{1}}"], snippets=[snippet], fails_if="assertion" if typed.assertions else "status"
    )
