"""A contract drafted with no model: a case for each section of SKILL.md that runs the skill's scripts.

Nothing is made up. What only the author knows is left as a missing file or an empty value, and a run
names each of those before it blames the skill for anything.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from aeval.documented.manual import Documented, Manual
from aeval.documented.shell import PLACEHOLDER
from aeval.documented.slots import Argument, arguments_of
from aeval.examine.catalogue import EVALS
from aeval.paths import is_within
from aeval.records.skill import Bundle, Skill
from aeval.text import one_line

MOST_CASES = 3
_OUTPUT = re.compile(r"(^|[\W_])(o|out|output|outfile|outdir)($|[\W_\d])", re.IGNORECASE)
_FILE_NAME = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*\.(?!(com|org|net|io|ai|dev)$)[A-Za-z]\w{0,5}")
_SOMEBODYS_PATH = re.compile(r"(.*/)?path/to/.*|([A-Z]+_)*(FILE|PATH|DIR|INPUT|OUTPUT)(_[A-Z]+){0,9}")


def sketch_contract(bundle: Bundle) -> dict[str, Any]:
    skill, manual = bundle.main.skill, Manual(bundle)
    fenced = [
        entry
        for entry in manual.commands
        if entry.file == skill.manifest
        and entry.block.headings
        and not (entry.block.inline or entry.discouraged)
    ]
    cases: dict[str, dict[str, Any]] = {}
    for title in dict.fromkeys(entry.block.headings[-1] for entry in fenced if _runs_ours(entry)):
        followed = [entry for entry in fenced if title in entry.block.headings]
        cases.setdefault(_id_for(title), _case(manual, title, followed))
    cases = cases or {"main-task": _case_for_an_agent(skill)}
    return {"evals": [{"id": id} | case for id, case in cases.items()][:MOST_CASES]}


def _runs_ours(entry: Documented) -> bool:
    return bool(entry.place and entry.place.found)


def _id_for(title: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"^\W*(step )?[\d.]+", "", title.lower()))
    return "-".join(words[:4])[:40] or "case"


def _case_for_an_agent(skill: Skill) -> dict[str, Any]:
    purpose = one_line(re.split(r"(?<=[.!?])\s", skill.description)[0], 300)
    return {
        "prompt": f"Show me a small worked example of this: {purpose or skill.name}",
        "assertions": [{"type": "skill_used"}, "The agent does what the skill's instructions say."],
    }


def _case(manual: Manual, title: str, commands: list[Documented]) -> dict[str, Any]:
    slots = _Slots()
    for argument in _tasks_own(manual, commands):
        slots.add(argument)
    scripts = dict.fromkeys(
        entry.call.script.value if entry.call.module else posixpath.basename(entry.tool)
        for entry in filter(_runs_ours, commands)
    )
    prompt = f"Use the {manual.package.skill.name} skill for this: {title.rstrip('.:')}."
    if slots.inputs:
        prompt += f" Work on {' and '.join(slots.inputs)}."
    if slots.outputs:
        prompt += f" Save the result as {' and '.join(slots.outputs)}."
    case = {
        "prompt": prompt,
        "files": [f"{EVALS}/{name}" for name in slots.inputs],
        "follow": title,
        "values": slots.values,
        "assertions": [{"type": "ran", "text": script} for script in scripts]
        + [{"type": "file_exists", "path": name} for name in slots.outputs],
    }
    return {key: value for key, value in case.items() if value}


def _tasks_own(manual: Manual, commands: list[Documented]) -> Iterator[Argument]:
    """The values that a reader supplies, with each redirection's file as if it were an option's."""
    for entry in commands:
        for argument in arguments_of(entry.call.arguments):
            shipped = manual.shipped_argument(argument.word)
            if not (argument.is_option or argument.is_optional or (shipped and shipped.found)):
                yield argument
        for redirect in entry.command.redirects:
            yield Argument(redirect.target, "--output" if redirect.writes else "")


class _Slots:
    """What a case must supply, and what it should then find."""

    def __init__(self) -> None:
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.values: dict[str, str | None] = {}
        self._earlier: set[str] = set()

    def add(self, argument: Argument) -> None:
        written = argument.value
        placeholders = [found for found in PLACEHOLDER.findall(written) if not found.startswith("[")]
        stands_in = placeholders == [written] or bool(_SOMEBODYS_PATH.fullmatch(written))
        name = posixpath.basename(written.strip("<>{} /")) if stands_in else written.removeprefix("./")
        is_file = bool(_FILE_NAME.fullmatch(name))
        is_output = bool(_OUTPUT.search(argument.after) or _OUTPUT.search(name))
        if stands_in:
            usable = is_file or (is_output and re.fullmatch(r"[\w-]+", name))
            self.values.setdefault(written, name if usable else None)
        else:
            for placeholder in placeholders:
                self.values.setdefault(placeholder, None)
        # After `report.docx` or `unpacked/`, a `report.pdf` or `unpacked/a.xml` was made on the way.
        stem = posixpath.splitext(name)[0].rstrip("/")
        if is_file and is_output and name not in (*self.inputs, *self.outputs):
            self.outputs.append(name)
        elif is_file and not is_within(stem, *self._earlier):
            self.inputs.append(name)
        if (argument.is_path or is_output) and re.match(r"\w", stem):
            self._earlier.add(stem)
