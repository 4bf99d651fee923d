"""Starts each hook in the sandbox as Claude Code would, and reads its answer as Claude Code would."""

import json
import re
import shlex
from collections.abc import Iterator
from functools import partial

from aeval.check import shapes
from aeval.check.hook_fields import NEST_IT
from aeval.check.hooks import Hook, hooks_of
from aeval.check.loading import hook_variables
from aeval.check.probing import Probe, ProbeRequest, ProbeResult
from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.config.nodes import DocumentError, Node
from aeval.examine.plugins import mapping_of, read_json, text_of
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import complaint_in
from aeval.hosts import (
    PLUGIN_ROOT,
    TOOL_EVENTS,
    WITHOUT_OWN_OUTPUT,
    with_variables,
)
from aeval.records.layout import TMP, WORKSPACE
from aeval.text import one_line

_SHELLS_COMPLAINT = re.compile(
    r"(?m)^(?:/bin/)?sh: (?:-c: )?(?:line )?\d+: (\[\[: not|source: not|Bad subst|[Ss]yntax err)"
)
_OUR_LACK = re.compile(
    r"(?i)no such file|not found|no module|cannot find|install|denied|connect|resolve|network"
    r"|forbidden|proxy|\bE?403\b"
)
"""The sandbox has no packages, a proxy that refuses every host, and only some of the plugin's files."""
_NEW_HOME = f"{TMP}/new-user"
"""Hooks fire from the first session, so their home has nothing that the plugin's commands set up."""
_PREPARE = f"cd {WORKSPACE}; HOME={_NEW_HOME}; mkdir -p .data ~/.claude; touch .transcript.jsonl notes.txt"
_OWN_FILE = rf"{_NEW_HOME}/(?!\.claude/)([\w./-]{{1,200}})"
_IN_THE_HOME = re.compile(
    rf"{_OWN_FILE}'?: (?:not found|.{{0,12}}No such|Directory non)|No such file.{{0,20}}{_OWN_FILE}"
)
_STDOUT = "<<stdout>>"
_INPUT = {
    "session_id": "00000000-0000-4000-8000-000000000000",
    "transcript_path": f"{WORKSPACE}/.transcript.jsonl",
    "cwd": WORKSPACE,
    "permission_mode": "default",
}
_TOOL_INPUTS = {
    "Bash": {"command": "ls", "description": "List files"},
    "Write": {"file_path": f"{WORKSPACE}/notes.txt", "content": "a"},
    "Edit": {"file_path": f"{WORKSPACE}/notes.txt", "old_string": "b", "new_string": "a"},
    "Read": {"file_path": f"{WORKSPACE}/notes.txt"},
}
_EVENT_INPUTS: dict[str, dict[str, object]] = {
    "SessionStart": {"source": "startup"},
    "UserPromptSubmit": {"prompt": "Hello"},
    "PreToolUse": {"tool_use_id": "1"},
    "PostToolUse": {"tool_use_id": "1", "tool_response": {}},
    "Stop": {"stop_hook_active": False, "last_assistant_message": "Done."},
    "PreCompact": {"trigger": "manual", "custom_instructions": ""},
    "SessionEnd": {"reason": "other"},
}


def started(subject: Subject) -> Iterator[Probe]:
    """As the host starts them: by `sh` in the user's project, with an everyday event on standard input."""
    variables = hook_variables(subject.skill)
    for hook in sorted(hooks_of(subject), key=lambda hook: hook.event != "SessionStart"):
        fields, given = mapping_of(hook.node), _INPUT | _EVENT_INPUTS.get(hook.event, {})
        if hook.event in TOOL_EVENTS:
            tools = [each for each in _TOOL_INPUTS if each in hook.matcher or hook.matcher in {"", "*", ".*"}]
            if not tools:
                continue
            given = given | {"tool_name": tools[0], "tool_input": _TOOL_INPUTS[tools[0]]}
        if hook.command and hook.event in _EVENT_INPUTS and "shell" not in fields:
            command = with_variables(hook.command, variables) if "args" in fields else hook.command
            run = shlex.join(["env", *map("=".join, variables.items()), "sh", "-c", command])
            event = shlex.quote(json.dumps(given | {"hook_event_name": hook.event}))
            shell = f'{_PREPARE}; out=$({run} <<<{event}); status=$?; printf %s "{_STDOUT}$out"; exit $status'
            yield Probe(ProbeRequest(shell=shell), partial(_judge, subject, hook))


def _judge(subject: Subject, hook: Hook, outcome: ProbeResult) -> Iterator[Finding]:
    errors, is_whole, printed = outcome.output.rpartition(_STDOUT)
    complaint, sure = complaint_in(errors), False
    said = f"It exits {outcome.status}: {complaint.replace(_NEW_HOME, '~') or 'no message'}."
    if not is_whole:
        return
    if outcome.status and f"${{{PLUGIN_ROOT}}}/" in errors and f"'${{{PLUGIN_ROOT}" in hook.command:
        what, advice, sure = (
            "fails",
            "The shell fills in nothing between single quotes. Use double ones.",
            True,
        )
    elif _SHELLS_COMPLAINT.search(errors):
        what, advice = "fails where `sh` isn't bash", f"{said} Move it to a script."
    elif outcome.status and (absent := _IN_THE_HOME.search(complaint)):
        what = f"needs `~/{absent[1] or absent[2]}`, which a new user doesn't have"
        advice = f"It exits {outcome.status} from the first session, before any set-up."
    elif (
        outcome.status == 1
        and not _OUR_LACK.search(errors + printed)
        and "/dev/null 2>&1" not in hook.command
    ):
        what, advice = "fails on an everyday event", f"{said} Claude Code shows that as an error each time."
    elif outcome.status == 0 and not errors.strip() and (cause := rejection(printed, hook.event)):
        what, advice, sure = (
            "prints what Claude Code rejects",
            f"In `{one_line(printed, 120)}`, {cause}.",
            True,
        )
    elif outcome.status == 0 and not errors.strip() and (field := _unheard(printed)):
        what, advice, sure = f"prints `{field}` where Claude Code ignores it", NEST_IT, True
    else:
        return
    title = f"The {hook.event} hook `{one_line(hook.command, 80)}` {what}"
    sure = sure and subject.skill.audience.is_let_down(["claude-code"])
    yield fault_at(hook.place, "plugin", title, advice, key=hook.key, sure=sure, slip=what)


def _answer(printed: str) -> Node | None:
    """What isn't a JSON object is plain text to the host."""
    try:
        return read_json(printed.encode(), "output.json") if printed.lstrip().startswith("{") else None
    except DocumentError:
        return None


def _unheard(printed: str) -> str:
    """The field, if it is all that the hook says and is where the host doesn't look."""
    fields = mapping_of(_answer(printed))
    is_alone = fields.keys() - {"continue", "suppressOutput"} == {"additionalContext"}
    return "additionalContext" if is_alone and text_of(fields["additionalContext"]).strip() else ""


def rejection(printed: str, event: str) -> str:
    """Why the host rejects this output, if it does."""
    root = _answer(printed)
    if root and (wrong := next(shapes.misfits(root, shapes.HOOK_OUTPUT), None)):
        return wrong.message
    if own := mapping_of(mapping_of(root).get("hookSpecificOutput")):
        if event in WITHOUT_OWN_OUTPUT:
            return f"there can be no `hookSpecificOutput` for {event}"
        if text_of(own["hookEventName"]) != event:
            return f"`hookEventName` must be `{event}`"
    return ""
