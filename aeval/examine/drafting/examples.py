"""A contract drafted with no model: a case for each of the skill's own examples.

Those are the sections that run its scripts; failing that, those that call a service, a program or a library;
and failing that, the requests that it quotes.

Nothing is made up. What only the author knows is left as a missing file or an empty value, and a run
names each of those before it blames the skill for anything.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from aeval.documented.manual import PYTHON_LANGUAGES, Documented, Manual
from aeval.documented.shell import PLACEHOLDER
from aeval.documented.slots import Argument
from aeval.examine.catalogue import EVALS
from aeval.examine.drafting.requests import example_requests, occasion
from aeval.examine.drafting.services import needs_of, service_of
from aeval.paths import is_within
from aeval.records.skill import Bundle

MOST_CASES = 3
UNWRITTEN = "main-task"
"""The id of the case for a skill that has no example."""
_Cases = dict[str, dict[str, Any]]
_Test = Callable[[Documented], object]
_ASKS_GIT = re.compile(r"""\bgit(?: |["'], ?["'])(rev-parse|status|diff|log|branch|ls-files)\b""")
_REPOSITORY = "git init -q && git commit -q --allow-empty -m start"
_PREPARES = re.compile(r"\b(install|login|clone|sudo)\b")
_EVERYDAY = re.compile(
    "cd|ls|cat|echo|printf|mkdir|cp|mv|rm|touch|chmod|export|set|source|test|which|command|type|exit|read|sleep"
    "|grep|rg|find|sed|awk|head|tail|sort|uniq|wc|cut|tr|tee|diff|open|git|make|curl|wget|python3?|node|npm|npx|uv|pip3?"
)
_OUTPUT = re.compile(r"(^|[\W_])(o|out|output|outfile|outdir)($|[\W_\d])", re.IGNORECASE)
_FILE_NAME = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*\.(?!(com|org|net|io|ai|dev)$)[A-Za-z]\w{0,5}")
_SOMEBODYS_PATH = re.compile(r"(.*/)?path/to/.*|([A-Z]+_)*(FILE|PATH|DIR|INPUT|OUTPUT)(_[A-Z]+){0,9}")


def draft_from_examples(bundle: Bundle) -> dict[str, Any]:
    manual = Manual(bundle)
    needs = needs_of(manual)
    fenced = [
        entry
        for entry in manual.commands
        if entry.block.headings and not (entry.block.inline or entry.discouraged)
    ]
    # A shell block with no language is as often a diagram or sample output, unless it runs a script.
    shown = [
        entry
        for entry in fenced
        if entry.file == bundle.main.skill.manifest and entry.block.language not in ("", "text")
    ]
    for is_example, among in ((_runs_ours, fenced), (service_of, shown), (_is_a_program, shown)):
        if cases := _command_cases(manual, fenced, among, is_example):
            programs = [
                each["text"] for case in cases.values() for each in case["assertions"] if "text" in each
            ]
            if is_example is _is_a_program:
                needs["requires"] = {"commands": list(dict.fromkeys(programs))}
            break
    else:
        cases, packages = _python_cases(manual)
        needs |= {"requires": {"python": packages}} if cases else {}
    return needs | {"evals": [{"id": id} | case for id, case in (cases or _agent_cases(manual)).items()]}


def _command_cases(
    manual: Manual, fenced: list[Documented], among: list[Documented], is_example: _Test
) -> _Cases:
    cases: _Cases = {}
    for file, title in dict.fromkeys(
        (entry.file, entry.block.heading) for entry in among if is_example(entry)
    ):
        first = next(block for block in manual.blocks if title in block.headings)
        followed = [entry for entry in fenced if entry.file == file and title in entry.block.headings]
        prepares = is_example is not _runs_ours and any(_PREPARES.search(entry.text) for entry in followed)
        if first.file == file and not prepares:  # `follow` takes the first page that has the heading
            cases.setdefault(_id_for(title), _case(manual, title, followed, is_example))
        if len(cases) == MOST_CASES:
            break
    return cases


def _python_cases(manual: Manual) -> tuple[_Cases, list[str]]:
    """Sections that import a package which the text says to install, and those packages."""
    installs = [entry for entry in manual.commands if re.search(r"\bpip3? install\b|\buv add\b", entry.text)]
    named = {
        re.split(r"[^\w.-]", word.value)[0]: word.value for entry in installs for word in entry.call.arguments
    }
    cases: _Cases = {}
    packages: dict[str, None] = {}
    for block in manual.blocks:
        if (
            block.file == manual.package.skill.manifest
            and block.language in PYTHON_LANGUAGES
            and block.heading
        ):
            modules = re.findall(r"(?m)^(?:from|import) (\w+)", block.text)
            used = [
                named[name] for name in named if name.lower().replace("-", "_") in map(str.lower, modules)
            ]
            if used and len(cases) < MOST_CASES:
                packages |= dict.fromkeys(used)
                case = {"prompt": _task(manual, block.heading), "follow": block.heading}
                cases.setdefault(
                    _id_for(block.heading), case | {"assertions": [{"type": "ran", "text": "python"}]}
                )
    return cases, list(packages)


def _agent_cases(manual: Manual) -> _Cases:
    skill = manual.package.skill
    checks = [{"type": "skill_used"}, "The agent does what the skill's instructions say."]
    requests = {_id_for(text): text for text in example_requests(manual)[:MOST_CASES]}
    requests = requests or {
        UNWRITTEN: f"Use the {skill.name} skill as it is meant to be used {occasion(manual)}."
    }
    return {id: {"prompt": text, "assertions": deepcopy(checks)} for id, text in requests.items()}


def _is_a_program(entry: Documented) -> bool:
    is_named = re.fullmatch(r"[a-z][\w.-]*", entry.call.script.raw) and not (entry.place or entry.call.runner)
    return bool(
        is_named
        and entry.call.arguments
        and not entry.command.captured
        and not _EVERYDAY.fullmatch(entry.tool)
    )


def _task(manual: Manual, title: str) -> str:
    return f"Use the {manual.package.skill.name} skill for this: {title.rstrip('.:')}."


def _runs_ours(entry: Documented) -> bool:
    return bool(entry.place and entry.place.found)


def _id_for(title: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"^\W*(step )?[\d.]+", "", title.lower()))
    return "-".join(words[:4])[:40] or "case"


def _case(manual: Manual, title: str, commands: list[Documented], is_example: _Test) -> dict[str, Any]:
    slots = _Slots()
    for argument in _tasks_own(manual, commands):
        slots.add(argument)
    examples = list(filter(is_example, commands))
    checks = [{"type": "file_exists", "path": name} for name in slots.outputs]
    if is_example is service_of:
        checks += [{"type": "called", "fake": str(name)} for name in dict.fromkeys(map(service_of, examples))]
    elif is_example is _is_a_program or not checks:  # a right fix may run the same job by another script
        names = (
            each.call.script.value if each.call.module else posixpath.basename(each.tool) for each in examples
        )
        checks += [{"type": "ran", "text": name} for name in dict.fromkeys(names)]
    prompt = _task(manual, title)
    if slots.inputs:
        prompt += f" Work on {' and '.join(slots.inputs)}."
    if slots.outputs:
        prompt += f" Save the result as {' and '.join(slots.outputs)}."
    case = {
        "prompt": prompt,
        "files": [f"{EVALS}/{name}" for name in slots.inputs],
        "setup": _REPOSITORY if _needs_a_repository(manual, commands) else "",
        "follow": title,
        "values": slots.values,
        "assertions": checks,
    }
    return {key: value for key, value in case.items() if value}


def _needs_a_repository(manual: Manual, commands: list[Documented]) -> bool:
    files = manual.package.files
    texts = (files[entry.tool].text if entry.tool in files else entry.text for entry in commands)
    return any(_ASKS_GIT.search(text) for text in texts)


def _tasks_own(manual: Manual, commands: list[Documented]) -> Iterator[Argument]:
    """The values that a reader supplies, with each redirection's file as if it were an option's."""
    for entry in commands:
        for argument in entry.arguments:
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
