"""Whether hosts load a skill as its author meant: its frontmatter, and the commands that loading runs."""

import re
import shlex
from collections.abc import Iterator
from functools import partial

from aeval.check.manuals import command_blocks
from aeval.check.probing import Probe, ProbeResult, Request
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.documented.rendering import skill_folder, text_variables
from aeval.examine.frontmatter import Frontmatter, read_frontmatter
from aeval.examine.plugins import text_of
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import complaint_in
from aeval.hosts import load_time_commands, with_variables
from aeval.records.layout import WORKSPACE
from aeval.suggest.evident import frontmatter_fix
from aeval.text import one_line

_NOT_FOUND = re.compile(r"""([^\s:'"]{1,300})['"]?: (?:\[Errno 2\] )?(?:No such file|Permission denied)""")


def frontmatter_of(subject: Subject) -> Frontmatter:
    file = subject.files.get(subject.skill.manifest)
    return read_frontmatter(file.data, subject.skill.audience) if file else Frontmatter()


def frontmatter_flaws(subject: Subject) -> Iterator[Finding]:
    """Those that leave the skill working on a host that it is for. The others are `Skill.problem`."""
    skill = subject.skill
    for flaw in () if skill.problem else frontmatter_of(subject).flaws:
        ours = [flaw.effects[host] for host in skill.audience.hosts]
        if set(ours) == {"loads"} and flaw.broken_on and flaw.kind != "not YAML":
            continue  # only a host that it isn't for minds
        cure = frontmatter_fix(skill.manifest, subject.files[skill.manifest])
        title = "Not every host loads" if flaw.broken_on else "Not every installer reads"
        title = f"{title} `{skill.manifest}` as it is meant"
        place, key = (skill.manifest, flaw.line), f"frontmatter: {flaw.kind}"
        # The slip makes one finding of them, since one fix mends them all.
        yield fault_at(place, "frontmatter", title, flaw.message, key=key, cure=cure, slip="frontmatter")


def irregular_name(subject: Subject) -> Iterator[Finding]:
    """The Agent Skills specification allows lower-case letters and digits, with single hyphens between."""
    node = None if subject.skill.problem else frontmatter_of(subject).fields.get("name")
    name = text_of(node).strip()
    if node and name and not all(part.isalnum() and part == part.lower() for part in name.split("-")):
        title = f"Stricter installers refuse the name `{one_line(name, 80)}`"
        advice = "The specification allows only lower-case letters, digits and single hyphens."
        place = subject.skill.manifest, node.key_line + 1
        yield fault_at(place, "frontmatter", title, advice, key="frontmatter: name")


def run_by_the_host(subject: Subject) -> Iterator[Probe]:
    """Claude Code runs !`…` spans and frontmatter hooks by itself, in the user's project."""
    skill = subject.skill
    if skill.manifest not in subject.files or "claude-code" not in skill.audience.hosts:
        return
    text = subject.files[skill.manifest].text
    commands = [
        ("as the skill loads", line_at(text, each.start), each.command) for each in load_time_commands(text)
    ]
    if "\nhooks:" in text and (hooks := frontmatter_of(subject).fields.get("hooks")):
        commands += [("as a hook", each.line, each.text) for each in command_blocks(hooks, skill.manifest, 1)]
    for when, line, command in commands:
        variables = text_variables(skill)
        exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in variables.items())
        ready = shlex.quote(exports * (when == "as a hook") + with_variables(command, variables))
        request = Request(shell=f"cd {WORKSPACE} && bash -c {ready}")
        yield Probe(request, partial(_judge_command, subject, when, line, command))


def _judge_command(
    subject: Subject, when: str, line: int, command: str, outcome: ProbeResult
) -> Iterator[Finding]:
    """Only what fails in any project: the empty one here lacks what most such commands look at."""
    skill, lost = subject.skill, _NOT_FOUND.search(outcome.output)
    path = lost[1].removeprefix(f"{WORKSPACE}/").removeprefix("./") if lost else ""
    if not outcome.status:
        return
    if re.search(r"-c: line \d+: syntax error", outcome.output):
        advice = "No shell can read it: nobody fills in a placeholder there."
    elif path in subject.files and not (subject.is_used_in_place and path in subject.repository):
        advice = "It runs in the user's project, and not in the skill's folder."
    elif when == "as a hook" and lost and lost[1].startswith(skill_folder(subject.manual)):
        advice = ""
    else:
        return
    title = f"`{one_line(command, 80)}` fails when Claude Code runs it {when}"
    advice = f"It exits {outcome.status}: {complaint_in(outcome.output)}. {advice}".strip()
    sure = skill.audience.is_let_down(["claude-code"])
    yield fault_at((skill.manifest, line), "host", title, advice, key=f"host runs {command}", sure=sure)
