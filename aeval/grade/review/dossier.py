"""What the grader is shown of the skill, and of what aeval saw."""

import posixpath
import re
from collections.abc import Iterable

from msgspec.structs import replace

from aeval.documented.manual import PAGE_SUFFIXES, Manual, contains_word
from aeval.grade.attempt import Attempt
from aeval.grade.findings import Finding
from aeval.grade.observed.obstacles import obstacle_in
from aeval.grade.observed.scripts import ScriptRun, within_skill
from aeval.grade.review.evidence import Dossier
from aeval.paths import stem
from aeval.records.transcript import Step
from aeval.text import one_line

MOST_SHOWN = 80_000
"""Characters of the skill's files, besides its SKILL.md."""
_LOADS = re.compile(r"\b(import|require|source)\b")
_MOST_LISTED = 200
_SHORTEST_REPEAT = 300


def assemble(attempt: Attempt, facts: list[Finding]) -> Dossier:
    manual, steps = attempt.manual, attempt.transcript.steps
    typed = "\n".join(f"{step.command} {step.path}" for step in steps)
    named = (name for name in manual.package.files if contains_word(typed, posixpath.basename(name)))
    used = [*(run.script for run in attempt.runs), *named]
    skill = skill_records(manual, [*used, *_loaded_by(manual, used, typed)])
    texts = {name: manual.package.files[name].text.strip() for name in skill if name in manual.package.files}
    runs: dict[int, list[str]] = {}
    for run in attempt.runs:
        runs.setdefault(run.step.number, []).append(_ending(run))
    worked = [run.script for run in attempt.runs if run.worked and not run.asks_for_help]
    read = {name for name, text in texts.items() if any(text in step.output for step in steps)}
    return Dossier(
        transcript=replace(attempt.transcript, steps=[_without_repeats(step, texts) for step in steps]),
        skill=skill,
        ran=[
            name
            for name in dict.fromkeys([*worked, *_loaded_by(manual, worked, "")])
            if name in skill and name not in read
        ],
        runs={number: one_line(", ".join(sorted(set(each))), 400) for number, each in runs.items()},
        observed="\n".join(dict.fromkeys(_observed(attempt, facts))) or "Nothing of note.",
    )


def skill_records(manual: Manual, wanted: Iterable[str]) -> dict[str, str]:
    """The list of its files, its SKILL.md, and those of the `wanted` files that there is room for."""
    files, skill = manual.package.files, manual.package.skill
    listed = [f"{name}{' (executable)' * file.executable}" for name, file in files.items()]
    more = [f"and {len(listed) - _MOST_LISTED} more"] if len(listed) > _MOST_LISTED else []
    records = {".": "\n".join([f"Installed in {skill.location}/:", *listed[:_MOST_LISTED], *more])}
    records[skill.manifest] = shipped_text(manual, skill.manifest) or ""
    room = MOST_SHOWN
    for name in wanted:
        if name not in records and (text := shipped_text(manual, name)) and len(text) <= room:
            records[name], room = text, room - len(text)
    return records


def _loaded_by(manual: Manual, used: list[str], typed: str) -> list[str]:
    """The scripts that the used ones, or the agent's own commands, import or source."""
    sources = (manual.package.files[name].text for name in dict.fromkeys(used) if manual.is_script(name))
    lines = [line for text in (typed, *sources) for line in text.split("\n") if _LOADS.search(line)]
    words = set(re.findall(r"[\w-]+", " ".join(lines)))
    return [name for name in manual.package.files if manual.is_script(name) and stem(name) in words]


def skill_file(manual: Manual, path: str) -> str:
    """A model may give a path from the skill, from the workspace or from the root."""
    return within_skill(f"/{path}", manual.package) or posixpath.normpath(path)


def shipped_text(manual: Manual, path: str) -> str | None:
    """A page has its lines numbered, since that is how a snippet is asked for."""
    name = skill_file(manual, path)
    if not (file := manual.package.files.get(name)) or b"\0" in file.data:
        return None
    lines = file.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    is_page = name.lower().endswith(PAGE_SUFFIXES)
    return "\n".join(f"{number}|{line}" if is_page else line for number, line in enumerate(lines, 1))


def _without_repeats(step: Step, texts: dict[str, str]) -> Step:
    output = step.output
    for name, text in texts.items():
        if len(text) >= _SHORTEST_REPEAT:
            output = output.replace(text, f"[the whole of {name}, as above]")
    return replace(step, output=output)


def _ending(run: ScriptRun) -> str:
    """A pipe or a later command hides this from the step's own status."""
    process = run.process
    how = f"signal {process.signal}" if process.signal else f"exit {process.exit_code}"
    ended = process.signal or process.exit_code is not None
    return f"""{run.script} ({how if ended else "didn't end" if process.started else "couldn't start"})"""


def _observed(attempt: Attempt, facts: list[Finding]) -> Iterable[str]:
    """Which assertion failed, but not what it expected: a patch has nothing to copy."""
    if attempt.recorded:
        yield attempt.recorded
        return
    for number, fact in enumerate(facts, 1):
        symptom, correction = fact.symptom, fact.correction
        said = [symptom.title, symptom.happened, f"The agent {correction.summary}" if correction else ""]
        standing = "excusable" if fact.excusable else "proven already, so it needs nothing from you"
        yield f"Fact {number} ({standing}), at {symptom.file}:{symptom.line}: " + ". ".join(
            filter(None, said)
        )
    failed = {result.id for result in attempt.results if result.verdict == "fail"}
    for each in attempt.prover.case.assertions:
        if each.id in failed:
            yield f"The case's check `{each.kind}`{f' on {each.path}' if each.path else ''} failed."
    policy = attempt.installation.policy
    for step in attempt.transcript.steps:
        if step.tool == "run_command" and (obstacle := obstacle_in(step, attempt.manual, policy)):
            yield f"Step {step.number} may have met a limit of this machine. {obstacle.partition('. ')[0]}"
