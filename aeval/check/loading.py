"""Whether hosts load a skill as its author meant: its frontmatter, and the commands that loading runs."""

import re
import shlex
from collections.abc import Iterator
from functools import partial

from aeval.check.manuals import command_blocks, pages_of
from aeval.check.probing import Probe, ProbeRequest, ProbeResult
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.documented.rendering import skill_folder, text_variables
from aeval.examine.frontmatter import Frontmatter, read_frontmatter
from aeval.examine.plugins import text_of
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import complaint_in
from aeval.hosts import PLUGIN_ROOT, SKILL_DIR, load_time_commands, with_variables
from aeval.paths import ancestors
from aeval.records.layout import WORKSPACE
from aeval.records.skill import Skill
from aeval.suggest.evident import frontmatter_fix
from aeval.text import one_line

_NOT_FOUND = re.compile(r"""([^\s:'"]{1,300})['"]?: (?:\[Errno 2\] )?(?:No such file|Permission denied)""")
_AT_LOADING, _AS_A_HOOK = "at loading", "as a hook"
_OTHER_HOSTS = re.compile(r"(?i)skills add|agentskills|\b(codex|copilot|cursor|opencode|gemini cli)\b")
_EXPECTS_TO_FAIL = re.compile(
    r"(?:^|&& |; )(?:(?:command -v|which) [^|;&]{1,300}|(?:cat|ls|head) [^|;&]{1,300}2> ?/dev/null)$"
)


def frontmatter_of(subject: Subject) -> Frontmatter:
    file = subject.files.get(subject.skill.manifest)
    return read_frontmatter(file.data, subject.skill.audience) if file else Frontmatter()


def frontmatter_flaws(subject: Subject) -> Iterator[Finding]:
    """Those that leave the skill working on a host that it is for. The others are `Skill.problem`."""
    skill = subject.skill
    for flaw in () if skill.problem or _is_a_template(skill) else frontmatter_of(subject).flaws:
        ours = [flaw.effects[host] for host in skill.audience.hosts]
        if set(ours) == {"loads"} and flaw.broken_on and flaw.kind != "not YAML":
            continue  # only a host that it isn't for minds
        if flaw.kind == "tag in description" and (skill.plugin or subject.is_used_in_place):
            continue  # nobody uploads it
        minor = flaw.kind == "tag in description" or (flaw.kind == "hint not text" and _has_one_host(subject))
        # Inside another skill, a file with no frontmatter is most likely a page of that one's.
        minor |= flaw.kind == "no frontmatter" and any(
            at in subject.skills for at in ancestors(skill.path) if at != "."
        )
        cure = frontmatter_fix(skill.manifest, subject.files[skill.manifest])
        title = "Not every host loads" if flaw.broken_on else "Not every installer reads"
        title = f"{title} `{skill.manifest}` as it is meant"
        place, key = (skill.manifest, flaw.line), f"frontmatter: {flaw.kind}"
        # The slip makes one finding of them, since one fix mends them all.
        yield fault_at(
            place, "frontmatter", title, flaw.message, key=key, cure=cure, slip="frontmatter", minor=minor
        )


def _has_one_host(subject: Subject) -> bool:
    """It is a project's own, or in a plugin that no README offers to other hosts."""
    return subject.is_used_in_place or bool(subject.skill.plugin and not _OTHER_HOSTS.search(subject.readmes))


def irregular_name(subject: Subject) -> Iterator[Finding]:
    """The Agent Skills specification allows lower-case letters and digits, with single hyphens between."""
    if _is_a_template(subject.skill) or "{{" in subject.skill.name:
        return
    node = None if subject.skill.problem else frontmatter_of(subject).fields.get("name")
    name, skill = text_of(node).strip(), subject.skill
    place = skill.manifest, node.key_line + 1 if node else 1
    if name and not all(part.isalnum() and part == part.lower() for part in name.split("-")):
        title = f"Stricter installers refuse the name `{one_line(name, 80)}`"
        advice = "The specification allows only lower-case letters, digits and single hyphens."
    elif name or subject.is_used_in_place or not skill.description or skill.problem:
        return  # hosts take a name that isn't the folder's
    else:
        title, advice = "Stricter installers drop a skill with no `name`", f"Add `name: {skill.folder}`."
    yield fault_at(place, "frontmatter", title, advice, key="frontmatter: name", minor=_has_one_host(subject))


def _is_a_template(skill: Skill) -> bool:
    """Whoever copies it fills in its frontmatter."""
    return bool(re.search(r"(^|/)([\w]*[_-])?templates?(/|$)", skill.path))


def hook_variables(skill: Skill) -> dict[str, str]:
    """Outside a plugin, the skill's own folder stands for the root."""
    values = text_variables(skill)
    return {PLUGIN_ROOT: values.pop(SKILL_DIR), "CLAUDE_PLUGIN_DATA": f"{WORKSPACE}/.data"} | values


def loaded_pages(subject: Subject) -> list[str]:
    """Those whose text Claude Code fills in: a skill's own, or a plugin's commands."""
    skill = subject.skill
    if skill.is_plugin:
        return (
            pages_of(subject.files, "commands")
            if skill.path in subject.revision.catalogue.plugins.by_root
            else []
        )
    return (
        [skill.manifest] if skill.manifest in subject.files and "claude-code" in skill.audience.hosts else []
    )


def run_by_the_host(subject: Subject) -> Iterator[Probe]:
    """Claude Code runs !`…` spans and frontmatter hooks by itself, in the user's project."""
    skill = subject.skill
    for page in loaded_pages(subject):
        text = subject.files[page].text
        commands = [
            (_AT_LOADING, line_at(text, each.start), each.command) for each in load_time_commands(text)
        ]
        if (
            "\nhooks:" in text
            and (hooks := frontmatter_of(subject).fields.get("hooks"))
            and not skill.is_plugin
        ):
            commands += [(_AS_A_HOOK, each.line, each.text) for each in command_blocks(hooks, page, 1)]
        for when, line, command in commands:
            if when == _AS_A_HOOK:
                start = shlex.join(
                    ["env", *map("=".join, hook_variables(skill).items()), "bash", "-c", command]
                )
            else:
                start = shlex.join(["bash", "-c", with_variables(command, text_variables(skill))])
            request = ProbeRequest(shell=f"cd {WORKSPACE} && {start}")
            yield Probe(request, partial(_judge_command, subject, when, (page, line), command))


def _judge_command(
    subject: Subject, when: str, place: tuple[str, int], command: str, outcome: ProbeResult
) -> Iterator[Finding]:
    """Only what fails in any project: the empty one here lacks what most such commands look at."""
    skill, lost = subject.skill, _NOT_FOUND.search(outcome.output)
    path = lost[1].removeprefix(f"{WORKSPACE}/").removeprefix("./") if lost else ""
    if not outcome.status:
        return
    sure = skill.audience.is_let_down(["claude-code"])
    if re.search(r"-c: line \d+: syntax error", outcome.output):
        advice = "No shell can read it: nobody fills in a placeholder there."
    elif path in subject.files and not (subject.is_used_in_place and path in subject.repository):
        advice = "It runs in the user's project, and not in the skill's folder."
    elif when == _AS_A_HOOK and lost and SKILL_DIR in command and lost[1][1:] in subject.files:
        advice = (
            f"A hook gets no `{SKILL_DIR}`. Its `{PLUGIN_ROOT}` is the plugin's folder, or else the skill's."
        )
    elif when == _AS_A_HOOK and lost and lost[1].startswith(skill_folder(subject.manual)):
        advice = ""
    elif when == _AT_LOADING and _EXPECTS_TO_FAIL.search(command) and "|" not in command:
        advice, sure = "Where that happens, nothing of the page loads. End it with `|| true`.", False
    else:
        return
    title = f"`{one_line(command, 80)}` fails when Claude Code runs it {when}"
    advice = f"It exits {outcome.status}: {complaint_in(outcome.output) or 'no output'}. {advice}".strip()
    yield fault_at(place, "host", title, advice, key=f"host runs {command}", sure=sure)
