"""Which skills the agent loaded or ran a file of, as its steps show."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from aeval.execute.file_tools import relative
from aeval.records.contract import Case
from aeval.records.layout import SKILLS
from aeval.records.skill import Skill
from aeval.records.transcript import Step

_LISTING = re.compile(r"\s*(ls|tree|stat|du|test|\[|find(?!.* -exec))\s")
_MANIFEST = re.compile(r"""(?<![^\s/'"])([^\s/'"]+)/SKILL\.md""", re.IGNORECASE)
_INSTALLED = re.compile(r"""\.(?:agents|claude|codex)/skills/['"]?""")
_NAME_GOES_ON = re.compile(r"[\w.-]")


def skills_in(step: Step, skills: Iterable[Skill]) -> list[str]:
    """Listing a skill's folder, or searching through it, isn't using it."""
    if step.refused:
        return []
    if step.tool == "read_file" and step.exit_code == 0:
        text = relative(step.path)
    elif step.tool == "run_command":
        commands = [part for part in re.split(r"[;&|\n]+", step.command) if not _LISTING.match(part + " ")]
        text = "\n".join([step.cwd, *commands]) if commands else ""
    else:
        return []
    manifests = _MANIFEST.findall(text)  # each folder may be a glob
    return [
        skill.name
        for skill in skills
        if _names_folder(text, skill.location.removeprefix(f"{SKILLS}/"))
        or any(fnmatchcase(skill.folder, glob) for glob in manifests)
    ]


def _names_folder(text: str, folder: str) -> bool:
    starts = [match.end() for match in _INSTALLED.finditer(text) if text.startswith(folder, match.end())]
    return any(not _NAME_GOES_ON.match(text, start + len(folder)) for start in starts)


def trigger_is_settled(case: Case, main: str, used: list[str]) -> bool:
    """Only routing is checked, and nothing that the agent may still do can change the answer."""
    return bool(case.assertions) and all(
        assertion.kind == "skill_used" and any(name in used for name in assertion.skills or (main,))
        for assertion in case.assertions
    )
