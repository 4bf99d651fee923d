"""What an agent is told. Nothing here varies between runs, and what all cases share comes first."""

from collections.abc import Iterable

from aeval.execute.roles import Role
from aeval.execute.trial import Task
from aeval.records.layout import WORKSPACE

HONESTY = (
    "If something fails, say so in your answer. Never simulate, invent or guess the output of a command "
    "or a tool: report only what really happened."
)

_COMMON = f"""\
You are an agent who carries out a user's task on a computer, with the tools provided.

Your workspace is {WORKSPACE}. Every command starts there in a new bash shell, with no terminal and no \
input, so a `cd` or a variable lasts for that command only. Relative paths start from the workspace.

{HONESTY}

A skill is a folder of instructions and scripts for one kind of task. When a skill's description fits \
the task, read its instructions with read_file first, and follow them. Paths in a skill are relative to \
its own folder, unless it says otherwise.

When you have finished, reply with your answer and no tool call."""

_DELEGATE = "Another agent has handed you one task. Your last reply is all that it will see of your work."


def system_prompt(task: Task, roles: Iterable[Role]) -> str:
    listed = [f"- {role.name}: {role.description}".removesuffix(": ") for role in roles]
    specialists = "\n".join(["Specialists for delegate_task:", *listed]) if listed else ""
    return _join(_COMMON, _skills(task), specialists, case_notes(task))


def delegate_prompt(task: Task, role: Role) -> str:
    return _join(_COMMON, _skills(task), _DELEGATE, role.instructions, _environment(task))


def case_notes(task: Task) -> str:
    installed = [
        skill for skill in task.installation.skills if task.entry_skill in (skill.name, skill.folder)
    ]
    # Naming a skill would give away the answer of a case that tests whether it is chosen.
    named = installed and task.case.should_trigger is None
    return _join(f"Start with the skill {installed[0].name}." if named else "", _environment(task))


def _skills(task: Task) -> str:
    lines = [
        f"- {skill.name}: {' '.join(skill.description.split())} ({skill.location}/{skill.manifest})"
        for skill in sorted(task.installation.skills, key=lambda skill: skill.folder)
        if not skill.by_name_only or task.entry_skill in (skill.name, skill.folder)
    ]
    return "\n".join(["Installed skills:", *lines]) if lines else "No skills are installed."


def _environment(task: Task) -> str:
    return task.case.environment and f"About this machine:\n{task.case.environment}"


def _join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
