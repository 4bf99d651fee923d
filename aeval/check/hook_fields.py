"""Hooks that run without an error and do nothing, since they and Claude Code mean different fields."""

import re
from collections.abc import Iterator
from itertools import islice

from aeval.check.hooks import Hook, hooks_of
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.check.used import reached_from
from aeval.examine.plugins import mapping_of, text_of
from aeval.grade.findings import Finding
from aeval.hosts import TOOL_EVENTS
from aeval.text import one_line

MISTAKEN_FIELDS = {
    # A field of the input: the events that have it, and what authors look for in its place.
    "tool_name": (TOOL_EVENTS, "toolName|tool"),
    "tool_input": (TOOL_EVENTS, "toolInput|parameters|params|arguments|file_path|command"),
    "tool_response": (("PostToolUse",), "tool_result|tool_output|toolResult|toolOutput"),
    "prompt": (("UserPromptSubmit",), "user_prompt|userPrompt|user_message|user_input|message"),
}
NEST_IT = "Put it under `hookSpecificOutput`, beside `hookEventName`."
_BY_KEY = r"""(?:\bjq [^\n|]{0,40}?['"( ]\.|\.get\(["']|\b(?:input|data|payload|event|hook)\w{0,9}\??\.)"""
_RULE = re.compile(r"(?:[A-Z]|mcp__)[\w*-]*+(?:\((?!.*\)\W{1,5}[A-Z]\w*\().*\))?")
_NESTED_KEY = re.compile(r"""\b(permissionDecision|additionalContext|updatedInput)\\?["']? ?:""")
_PRINTS, _SOON = (
    r"(?:\becho |\bprint\(|console\.\w{3,5}\()",
    r"(?:.{0,300}+\n){1,8}?[ \t]{0,40}(?:\w{1,9}\.)?",
)
_REFUSAL = re.compile(rf"{_PRINTS}.{{0,40}}\b(?:BLOCKED|Blocked|DENIED)\b{_SOON}(exit[ (]1)\b")
_SAID_THEN_EXIT_2 = re.compile(rf"{_PRINTS}{_SOON}(exit[ (]2)\b")
_EXIT_2 = re.compile(r"\b(?:exit[ (]|return |exitCode = )2\b")
_COMMENT = re.compile(r'''(?m)^[ \t]*(?:#|//|/?\*).*|^[ \t]*"""[\s\S]*?"""''')


def unmatched_conditions(subject: Subject) -> Iterator[Finding]:
    """A hook's `if` is one permission rule, which is held against a tool's call."""
    for hook in hooks_of(subject):
        if not (rule := text_of(mapping_of(hook.node).get("if")).strip()):
            continue
        if hook.event not in TOOL_EVENTS:
            advice = f"{hook.event} has no tool's call to hold it against."
        elif not _RULE.fullmatch(rule) or re.search(r"\*\|\w", rule):
            advice = "It takes one rule, such as `Bash(git push *)`. Give each its own hook."
        else:
            continue
        title = f"The condition `{one_line(rule, 80)}` never holds, so its hook never runs"
        sure = subject.skill.audience.is_let_down(["claude-code"])
        yield fault_at(hook.place, "plugin", title, advice, key=f"if {rule}", sure=sure, slip="conditions")


def idle_hooks(subject: Subject) -> Iterator[Finding]:
    """Each is judged by what none of the hook's code has, since it may serve another host as well."""
    for hook in hooks_of(subject):
        texts = {"": hook.command} | {
            each.name: _COMMENT.sub(lambda it: "\n" * it[0].count("\n"), each.text)
            for each in reached_from(subject, hook.command)
        }
        for pattern, what, advice in _mistakes(hook, "\n".join(texts.values())):
            uses = ((name, use) for name, text in texts.items() for use in re.finditer(pattern, text))
            for name, use in islice(uses, 1):
                place = (name, line_at(use.string, use.start(1))) if name else hook.place
                title = f"The {hook.event} hook {what.format(use[1])}"
                # Starting the hook may prove this one, and the two findings are then one.
                key = hook.key if advice == NEST_IT else f"{place[0]}: {advice}"
                yield fault_at(place, "plugin", title, advice, key=key, slip=what)


def _mistakes(hook: Hook, code: str) -> Iterator[tuple[str | re.Pattern[str], str, str]]:
    """What would be a mistake in this code: its pattern, what it is, and the remedy."""
    for field, (events, others) in MISTAKEN_FIELDS.items():
        has_it = re.search(rf"""[."']{field}\b|[{{,]\s{{0,9}}{field}\s{{0,9}}[,}}:=]""", code)
        if hook.event in events and not has_it and "TOOL_INPUT" not in code:
            what = "reads `{}`, which isn't in its input"
            yield rf"{_BY_KEY}({others})\b(?!\()", what, f"It is under `{field}`."
    if "session_id" not in code and "CLAUDE_SESSION_ID=" not in code:
        what = "reads `{}`, which Claude Code doesn't set"
        yield r"(?:\$\{?|env\.|[(\[][\"'])(CLAUDE_SESSION_ID)", what, "Its input has the `session_id`."
    if "hookSpecificOutput" not in code:
        yield _NESTED_KEY, "prints `{}` where Claude Code ignores it", NEST_IT
    if hook.event == "PreToolUse" and not _EXIT_2.search(code) and not re.search("[dD]ecision", code):
        yield _REFUSAL, "says that it blocks, and the tool runs all the same", "Only exit 2 blocks."
    if not re.search(r">&2|stderr|console\.(error|warn)|[dD]ecision|logg", code):
        yield (
            _SAID_THEN_EXIT_2,
            "exits 2, and the agent isn't told why",
            "Print the reason to standard error.",
        )
