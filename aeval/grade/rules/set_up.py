"""Whether a script may have failed only for want of a step that the text gives, and the agent left out.

Only a reader can say what the prose asks for. So where a step of the text's might help, a rule doesn't block.
"""

import posixpath
import re

from msgspec.structs import replace

from aeval.documented.calls import RUNNERS, Call
from aeval.documented.manual import Documented, Manual, contains_word
from aeval.documented.shell import Word
from aeval.grade.attempt import Attempt
from aeval.grade.findings import promise_of
from aeval.grade.observed.complaints import complaint_in, missing_path
from aeval.grade.observed.scripts import ScriptRun
from aeval.grade.proving.replays import as_command
from aeval.grade.rules.calls import nearest_entry
from aeval.paths import stem
from aeval.records.layout import WORKSPACE

_MOST_STEPS, _MOST_SECONDS = 6, 15
_FILE_OR_VARIABLE = re.compile(r"""["'/]([\w-]{0,99}\.[a-z]\w{0,7})["']|\b([A-Z][A-Z\d]*+_[A-Z\d_]++)\b""")
_SLIP_IN_CODE = re.compile(r"(Type|Attribute|Index|Value|ZeroDivision|Name|Reference|Syntax|Import)Error\b")


def is_offered(manual: Manual, script: str) -> bool:
    """A module or a developer's tool that the text never names needn't work by itself."""
    return any(entry.tool == script for entry in manual.commands) or manual.mentions(stem(script))


def taken_later(manual: Manual, run: ScriptRun, later: list[ScriptRun]) -> list[ScriptRun]:
    """The text's other scripts that the agent ran before it tried again."""
    retry = next((at for at, each in enumerate(later) if each.script == run.script and each.worked), 0)
    ours = nearest_entry(manual, run)
    return [
        each
        for each in later[: retry if run.failed else 0]
        if each.worked and not each.asks_for_help and is_offered(manual, each.script)
        if not _comes_after(ours, nearest_entry(manual, each))
    ]


def works_after_other_steps(attempt: Attempt, run: ScriptRun) -> bool:
    """Runs first the text's other commands that need no values, and the scripts that it only names."""
    manual, ours = attempt.manual, nearest_entry(attempt.manual, run)
    entries = [entry for entry in manual.commands if entry.place and entry.place.found]
    steps = [
        (entry.tool, tuple(each.word for each in entry.required))
        for entry in entries
        if not (entry is ours or entry.asks_for_help or _comes_after(ours, entry))
        if not any(each.is_placeholder for each in entry.required)
    ]
    named = manual.package.files.keys() - {run.script, *(entry.tool for entry in entries)}
    steps += [(name, ()) for name in sorted(named) if manual.is_script(name) and is_offered(manual, name)]
    commands = []
    for script, arguments in sorted(steps, key=lambda step: len(step[1])):
        path = f"{WORKSPACE}/{manual.package.skill.location}/{script}"
        runner = f"timeout {_MOST_SECONDS} {RUNNERS.get(posixpath.splitext(script)[1], '')}".split()
        call = Call(tuple(Word(each, each) for each in runner), Word(path, path), arguments)
        commands.append(as_command(replace(run, call=call)))
    if not commands:
        return False
    replay = replace(
        attempt.replay(promise_of(manual, ours)),
        origin="grader",  # nobody chose to run these, so they get no grant
        steps=[*[*dict.fromkeys(commands)][:_MOST_STEPS], as_command(run)],
        fails_if="status",
    )
    return attempt.prover.run(replay, attempt.bundle).passed


def left_to_the_reader(attempt: Attempt, run: ScriptRun) -> set[str]:
    """The files and variables that both the script and the text name, and that the case doesn't provide."""
    manual, case = attempt.manual, attempt.prover.case
    provided = {*map(posixpath.basename, (*case.files, *run.arguments)), *case.env}
    return set(filter(manual.mentions, _wanted(manual, run.script, run.step.output) - provided))


def may_await_a_step(manual: Manual, script: str, output: str) -> bool:
    """With no case to try that in: the text, or another script that it offers, names what this one wants."""
    files = manual.package.files
    others = (
        name for name in files if name != script and manual.is_script(name) and is_offered(manual, name)
    )
    texts = [manual.text, *(files[name].text for name in others)]
    return any(contains_word(text, name) for name in _wanted(manual, script, output) for text in texts)


def is_set_in_a_named_file(manual: Manual, variable: str) -> bool:
    """Such as one that the reader is told to `source`, or to copy to `.env`."""
    setting = re.compile(rf"(?m)^(export )?{re.escape(variable)}=")
    return any(
        contains_word(manual.text, posixpath.basename(name)) and setting.search(file.text)
        for name, file in manual.package.files.items()
    )


def _wanted(manual: Manual, script: str, output: str) -> set[str]:
    """The variables and unshipped files in its source for want of which it could have failed so."""
    files, complaint = manual.package.files, complaint_in(output)
    source = files[script].text if script in files else ""
    names = {*map("".join, _FILE_OR_VARIABLE.findall(source))} - {*map(posixpath.basename, files)}
    is_a_slip = _SLIP_IN_CODE.match(complaint) and not re.search("None|undefined", complaint)
    lost = missing_path(output)
    return {name for name in names if name in complaint or not (is_a_slip or lost)}


def _comes_after(ours: Documented | None, theirs: Documented | None) -> bool:
    """Only a block that has both commands says in what order they go."""
    return bool(ours and theirs and ours.block is theirs.block and ours.line < theirs.line)
