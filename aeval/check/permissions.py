"""Commands that Claude Code refuses to run as a skill or command loads, which then doesn't load."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from aeval.check.loading import loaded_pages
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.documented.shell import Command, parse
from aeval.examine.frontmatter import read_frontmatter
from aeval.examine.plugins import text_of
from aeval.grade.findings import Finding
from aeval.hosts import (
    GIT_NEEDS_APPROVAL,
    NEEDS_NO_APPROVAL,
    PLUGIN_ROOT,
    READS_ONLY_THE_PROJECT,
    SKILL_DIR,
    load_time_commands,
)
from aeval.text import one_line

_UNCHECKABLE = re.compile(r"\$\((?!\()|\$\{\w+:?[-+=#%]|\bcase .{1,200} in\b")
_AS_TEXT = re.compile(r"""'[^']*+'|(?<!\S)#.*|"(?:\\.|[^"\\])*+\"""")
_ELSEWHERE = (f"${{{PLUGIN_ROOT}}}/", f"${{{SKILL_DIR}}}/", "~/")


def refused_at_loading(subject: Subject) -> Iterator[Finding]:
    if subject.is_used_in_place and ".claude/settings.json" in subject.repository:
        return  # the project may allow them
    for page in loaded_pages(subject):
        file = subject.files[page]
        if not (commands := list(load_time_commands(file.text))):
            continue
        field = read_frontmatter(file.data).fields.get("allowed-tools")
        tools = " ".join(map(text_of, field.items())) if field else ""
        if re.search(r"\bBash(?!\()|Bash\(\*\)", tools):
            continue
        patterns = re.findall(r"Bash\((.{1,300}?)\)(?=[ ,]|$)", tools)
        for each in commands:
            cause = next(filter(None, (_refusal(subject, it, patterns) for it in parse(each.command))), "")
            sure = subject.skill.audience.is_let_down(["claude-code"])
            if _UNCHECKABLE.search(_AS_TEXT.sub(_expansions, each.command)):
                sure &= bool(cause) or ("<<" not in each.command and each.command not in patterns)
                cause = "It can't check such an expansion, whatever `allowed-tools` has. Move it to a script."
            if cause:
                title = (
                    f"`{one_line(each.command, 80)}` fails Claude Code's permission check as `{page}` loads"
                )
                place, key = (page, line_at(file.text, each.start)), f"host runs {each.command}"
                yield fault_at(place, "host", title, cause, key=key, sure=sure, slip=f"{page}: permission")


def _expansions(text: re.Match[str]) -> str:
    """What the host minds in it. It takes a `$(…)` in quotes only among other words."""
    if not text[0].startswith('"'):
        return ""
    return text[0] if re.fullmatch(r'"\$\([^()]*\)"', text[0]) else text[0].replace("$(", "")


def _refusal(subject: Subject, command: Command, patterns: list[str]) -> str:
    words = [word.value for word in command.words]
    if not words or words[1:] in (["--version"], ["-v"], ["--help"], ["-h"]):
        return ""
    text, paths = " ".join(words), _ELSEWHERE[2 * subject.is_used_in_place :]
    if words[0] in READS_ONLY_THE_PROJECT and any(word.startswith(paths) for word in words):
        return f"`{words[0]}` may read only in the user's project. Have the agent read the file."
    if NEEDS_NO_APPROVAL.fullmatch(words[0]) and not GIT_NEEDS_APPROVAL.match(text):
        return ""
    if any(_covers(each, text) for each in patterns):
        return ""
    allow = one_line(" ".join(word.raw for word in command.words[: 1 + (words[0] == "git")]), 80)
    return (
        f"Nobody is asked then. Add `Bash({allow} *)` to `allowed-tools`, or reword it if it is an example."
    )


def _covers(pattern: str, command: str) -> bool:
    """With the benefit of the doubt as to quotes, which the host wants to be the same in both."""
    plain = re.sub("[\"']", "", pattern).replace("[", "[[]")
    start = re.sub(r"[: ]\*$", "", plain)
    rest = "[!a-zA-Z0-9]*" if start[-1:].isalnum() else "*"
    return fnmatchcase(command, start) or (start != plain and fnmatchcase(command, start + rest))
