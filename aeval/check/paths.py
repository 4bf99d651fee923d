"""Whether a documented script is where the text says, once the skill is installed."""

import posixpath
import re
from collections import Counter
from difflib import SequenceMatcher

from msgspec.structs import replace

from aeval.check.sightings import lowered, rewritten
from aeval.check.subject import Subject
from aeval.differences import share_of_common_lines
from aeval.documented import reading
from aeval.documented.calls import SOMEONES_HOME
from aeval.documented.manual import Documented, Manual
from aeval.documented.shell import VARIABLE
from aeval.grade.findings import Finding
from aeval.grade.symptoms import Symptom, diagnose
from aeval.hosts import PLUGIN_ROOT, PROJECT_DIR, SKILL_DIR
from aeval.paths import ancestors, is_within, relative

SHIP_IT = "Move it into the skill, or name it under `include` in the contract."
DEAD_SYMLINK = "It is a symbolic link that dangles, or leads out of the repository."
NOWHERE = "It isn't in the repository either."
_PROJECT_TOOLS = re.compile("pytest|make|docker|kubectl|helm|cargo|go|mvn|gradle|tox|terraform")
ANCHORED = re.compile(
    r"(\{baseDir\}|\$\{?(CLAUDE_)?SKILL_(DIR|ROOT|PATH)\}?"
    r"|[<{]((this|the|path|to|absolute)[ _-])*skill([ _-]?(dir|directory|root|path|folder))?[>}])/",
    re.IGNORECASE,
)
_HOSTS_FOLDER = re.compile(rf"\$\{{?({PLUGIN_ROOT}|{PROJECT_DIR})\}}?/")


def left_behind(subject: Subject, symptom: Symptom, there: str) -> Finding:
    """For a file that the skill needs, which is in the repository but isn't installed with it."""
    if other := subject.other_skill_at(there):
        advice = f"It needs `{other}` beside it. Name that under `skills_dir` in the contract."
        return Finding([symptom], False, advice, slip=other, minor=True)
    if subject.is_in_plugin(there):
        advice = f"The plugin has it, at `{from_plugin_root(subject, there)}`."
        return Finding([symptom], False, advice, slip="from the plugin's root")
    fault = Finding([symptom], True, f"It needs `{there}`. {SHIP_IT}", slip=there)
    return lowered(fault, subject.is_used_in_place)


def from_plugin_root(subject: Subject, path: str) -> str:
    return f"${{{PLUGIN_ROOT}}}/{relative(path, subject.skill.plugin or '.')}"


def lookalikes(subject: Subject, path: str) -> list[str]:
    """The shipped files that a wrong path plainly means, the likeliest first."""
    folder, name = posixpath.split(path.lower())
    stem, suffix = posixpath.splitext(name)

    def likeness(file: str) -> float:
        their_folder, their_name = posixpath.split(file.lower())
        their_stem, their_suffix = posixpath.splitext(their_name)
        if their_name == name:
            near = SequenceMatcher(None, folder, their_folder).ratio() > 0.8 or not folder or not their_folder
            return 2 if near or folder in subject.manual.paths else 0
        if folder not in {their_folder, ""}:
            return 0
        if their_stem.replace("-", "_") == stem.replace("-", "_"):
            return 1.5 if suffix in {"", their_suffix} or folder else 0
        if sorted(their_name) == sorted(name) and their_name[0] == name[0] and not re.search(r"\d", name):
            return 1  # letters in the wrong order
        same_numbers = re.findall(r"\d+", stem) == re.findall(r"\d+", their_stem)
        return SequenceMatcher(None, stem, their_stem).ratio() * (suffix == their_suffix and same_numbers)

    scores = {file: likeness(file) for file in subject.files}
    return sorted((file for file, score in scores.items() if score >= 0.85), key=lambda file: -scores[file])


def successors(subject: Subject, path: str) -> list[str]:
    """What this change renamed a file to, or else its lookalikes."""
    base = subject.base()
    if not base or path not in base.main.files:
        return lookalikes(subject, path)
    old = base.main.files[path].data
    return [
        name
        for name, file in subject.files.items()
        if name not in base.main.files and share_of_common_lines(old, file.data) > 0.5
    ]


def predecessors(subject: Subject, entry: Documented) -> list[str]:
    """The shipped scripts that a command named before this change put another path in their place."""
    if not (base := subject.base()):
        return []

    def tools(manual: Manual) -> Counter[str]:
        """Those that the same page calls with the same arguments."""
        return Counter(
            other.tool
            for other in manual.tools
            if other.file == entry.file
            and [word.value for word in other.call.arguments] == [word.value for word in entry.call.arguments]
        )

    return [tool for tool in tools(Manual(base)) - tools(subject.manual) if tool in subject.files]


def is_anchored(subject: Subject, path: str) -> bool:
    """Whether a path starts by naming the skill's own folder."""
    before, ours, _ = f"/{path}".partition(f"/{subject.skill.folder}/")
    # A folder of one plain word may be the project's, and any may be that of a clone.
    is_bare = not before and "-" in ours and "/scripts/" in path and "git clone" not in subject.manual.text
    return bool(ANCHORED.match(path) or (ours and before.endswith("skills")) or is_bare)


def judge_path(subject: Subject, entry: Documented) -> Finding | None:
    """A fault that is `confirmed` here has yet to be seen failing in the sandbox."""
    assert entry.place
    route = entry.place.route
    if not reading.is_command(entry) or subject.is_in_marketplace_clone(entry.path):
        return None
    if reading.is_a_namesake(subject.manual, entry):
        return None
    is_a_guess = reading.is_one_guess_of_several(subject.manual, entry) or reading.may_be_absent(entry)
    if is_a_guess and not subject.had(entry.tool):
        return None
    if start := _HOSTS_FOLDER.match(entry.path):
        rest = posixpath.normpath(entry.path[start.end() :])
        if start[1] == PROJECT_DIR:
            return _in_the_project(subject, entry, rest)
        if not subject.skill.plugin:
            return _without_a_plugin(subject, entry, rest)
        return _not_in_the_plugin(subject, entry, rest) if route == "missing" else None
    if entry.place.found:
        return None
    if route == "missing":
        return _missing(subject, entry)
    return _behind_a_prefix(subject, entry)


def _in_the_project(subject: Subject, entry: Documented, path: str) -> Finding | None:
    """The project is the user's, unless the skill is this repository's own."""
    if subject.is_used_in_place:
        return (
            _lost(subject, entry, True, "This change removed it.") if path in subject.losses.files else None
        )
    if path not in subject.repository and path not in subject.files:
        return None
    if reading.is_made_by_reader(subject.manual, path):
        return None
    symptom = Symptom(
        defect="not_shipped",
        title=f"`{path}` is looked for in the user's project, which doesn't get it",
        file=entry.file,
        line=entry.line,
        key=f"{entry.tool}: path",
        entry=entry,
    )
    advice = (
        "Name it from the skill's folder." if path in subject.files else f"This repository has it. {SHIP_IT}"
    )
    return Finding([symptom], False, advice, slip=PROJECT_DIR)


def _without_a_plugin(subject: Subject, entry: Documented, path: str) -> Finding | None:
    """Another repository's marketplace may make a plugin of it, so this never blocks."""
    if reading.is_about_skills(subject.manual) and not (path in subject.files or above(subject, path)):
        return None
    symptom = Symptom(
        defect="path",
        title=f"`{PLUGIN_ROOT}` is set only in a plugin, and no manifest here puts this skill in one",
        file=entry.file,
        line=entry.line,
        key="plugin root",
        entry=entry,
    )
    return Finding([symptom], False, "`${CLAUDE_SKILL_DIR}` is the skill's own folder wherever it is.")


def _not_in_the_plugin(subject: Subject, entry: Documented, path: str) -> Finding | None:
    manual, there = subject.manual, subject.in_repository(entry.tool)
    if subject.revision.snapshot.exists(there):  # a folder, or what trials are never given
        return None
    symptom = replace(_symptom(subject, entry), defect="path")
    # The commonest slip is to take the plugin's root for the skill's folder.
    namesakes = [
        each
        for each in subject.revision.snapshot.under(subject.skill.plugin or ".")
        if f"/{each}".endswith(f"/{posixpath.basename(path)}")
    ]
    meant = subject.losses.files.get(there) or (subject.in_repository(path) if path in subject.files else "")
    meant = meant or next((each for each in namesakes if len(namesakes) == 1), "")
    if not meant and there not in subject.losses.files:
        made_up = reading.is_illustration(manual, entry) or reading.is_about_skills(manual)
        if (made_up and not subject.skill.is_plugin) or reading.is_made_by_reader(manual, path):
            return None
    is_built = re.search(r"(^|/)(dist|build|node_modules|\.?venv)/", path)
    sure = entry.file == subject.skill.manifest or subject.skill.is_plugin or bool(meant)
    if not subject.is_in_plugin(meant) or not meant:
        is_excused = is_built or (reading.is_only_planned(entry) and there not in subject.losses.files)
        return lowered(Finding([symptom], True, "It isn't in the plugin."), is_excused or not sure)
    new = relative(meant, subject.skill.plugin or ".")
    cure = rewritten(
        subject, rf"(?<={PLUGIN_ROOT})(\}}?\\?\"?/){re.escape(path)}(?![\w/-]|\.\w)", lambda old: old[1] + new
    )
    return Finding([symptom], True, f"It is at `{from_plugin_root(subject, meant)}`.", cures=[cure])


def _behind_a_prefix(subject: Subject, entry: Documented) -> Finding | None:
    """The script is shipped, but the way to it starts at an unset variable or on somebody's machine."""
    assert entry.place
    written = entry.path
    variables = {use[1] or use[3] for use in VARIABLE.finditer(written)}
    prefix = written.removesuffix(entry.tool).rstrip("/")
    names_skill = subject.skill.folder in written.split("/")
    if variables & subject.env.keys() or reading.is_made_by_reader(subject.manual, prefix or written):
        return None
    if "/" not in entry.tool and not names_skill:
        return None
    if entry.place.route == "unexplained":
        # With no one host to write for, `$SKILL_DIR` may be left for the agent to fill in.
        sure = bool(subject.skill.plugin) or not ANCHORED.match(written)
        advice = f"No host sets `{min(variables, default='it')}`, and the text doesn't explain it."
    else:
        sure = bool(names_skill or SOMEONES_HOME.match(written))
        advice = "That folder is only on its author's machine."
    fault = Finding([_symptom(subject, entry)], sure, advice, {entry.tool: [entry.tool]}, slip=prefix)
    has_variable = subject.skill.plugin or ANCHORED.match(written)
    if has_variable and entry.file == subject.skill.manifest and written.endswith(f"/{entry.tool}"):
        # With the host's variable the command still runs from the user's project, as it was meant to.
        old = rf"{re.escape(prefix)}(?![\w-])"
        fault.cures = [rewritten(subject, old, lambda _: f"${{{SKILL_DIR}}}", [entry.file])]
    elif written != entry.call.script.value:  # it is mended where the variable is set
        new = entry.tool if "/" in entry.tool else f"./{entry.tool}"
        fault.cures = list(filter(None, [rewritten(subject, re.escape(written), lambda _: new)]))
    is_remote = not variables and re.search(r"(?i)\b(docker|container|ssh)\b", entry.block.lead)
    return lowered(fault, is_remote)


def _symptom(subject: Subject, entry: Documented) -> Symptom:
    return replace(diagnose(subject.manual, entry, None, ""), happened="")


def _missing(subject: Subject, entry: Documented) -> Finding | None:
    file, written = entry.tool, entry.path
    if subject.had(file):
        return _lost(subject, entry, True, "This change removed it.", successors(subject, file))
    if file.startswith("../"):
        return _outside(subject, entry)
    if file.startswith(("evals/", "/", "~")):
        return None
    if _is_dropped_link(subject, file):
        return _lost(subject, entry, True, DEAD_SYMLINK)
    anchored = is_anchored(subject, written)
    from_here = written in {file, f"./{file}"} or entry.call.module
    if not (anchored or from_here) or reading.is_made_by_reader(subject.manual, file):
        return None
    elsewhere = not anchored and reading.is_in_another_project(subject.manual, entry)
    meant = [] if " " in file else lookalikes(subject, file)  # an open quote has swallowed its arguments
    if [posixpath.basename(each) for each in meant].count(posixpath.basename(file)) > 1:
        return None  # each of several folders has its own
    plain = bool(meant) and posixpath.splitext(meant[0])[0].lower() == posixpath.splitext(file)[0].lower()
    if plain or (meant and not elsewhere):
        in_our_folder = posixpath.dirname(file) in subject.manual.paths
        sure = plain or anchored or (in_our_folder and not reading.is_shorthand(subject.manual, entry))
        is_far_fetched = reading.is_in_a_sentence(entry) or "/" not in meant[0]
        return lowered(_lost(subject, entry, sure, meant=meant), not sure and is_far_fetched)
    if elsewhere or reading.is_illustration(subject.manual, entry):
        return None
    fault = _never_shipped(subject, entry, anchored)
    if fault and fault.proven and not fault.advice and (before := predecessors(subject, entry)):
        fault.renames = {file: before}
    return fault


def _never_shipped(subject: Subject, entry: Documented, anchored: bool) -> Finding | None:
    """Nothing in the skill is like it, so it may be another skill's, the repository's or the user's."""
    manual, file = subject.manual, entry.tool
    folder, name = posixpath.split(file)
    if there := above(subject, file):
        return _above_the_skill(subject, entry, there, anchored)
    if not anchored and (folder not in manual.paths or (entry.call.module and entry.block.inline)):
        return None
    # The text may mean another skill's, or one that the repository's own installer copies in.
    namesake = next((path for path in subject.named(name) if path.endswith(f"/{file}")), "")
    is_ours = (
        not namesake and _is_our_page(manual, entry.file) and (anchored or _is_among_ours(manual, entry))
    )
    sure = anchored or _is_a_step(subject, entry)
    fault = _lost(subject, entry, sure, namesake and f"There is one at `{namesake}`.")
    return lowered(fault, not is_ours or reading.is_only_planned(entry))


def _above_the_skill(subject: Subject, entry: Documented, there: str, anchored: bool) -> Finding | None:
    """The path leads to a file from the root of the skill's plugin or repository."""
    fault, in_plugin = left_behind(subject, _symptom(subject, entry), there), subject.is_in_plugin(there)
    if anchored:
        return replace(fault, proven=not fault.minor)
    if subject.is_used_in_place or (in_plugin and subject.other_skill_at(there)):
        return None  # it is at hand, or is named by its skill, which comes with this one
    if not _is_a_step(subject, entry) or re.search(r"(^|/)tests?/", there) or not subject.is_handed_out:
        return lowered(fault)
    if in_plugin:
        old = rf"(?<![\w./~}}-]){re.escape(entry.path)}(?![\w-])"
        fault.cures = [rewritten(subject, old, lambda _: from_plugin_root(subject, there), [entry.file])]
    # No folder of an installed plugin has the way from the repository's root, so no reading finds it.
    from_the_root = in_plugin and subject.skill.plugin != "." and there == entry.tool
    return replace(fault, proven=from_the_root and not reading.explains_paths(subject.manual.text))


def _is_a_step(subject: Subject, entry: Documented) -> bool:
    """A sentence may be an aside, and another page may be for maintainers or a copy of another's."""
    return entry.file == subject.skill.manifest and not reading.is_in_a_sentence(entry)


def _is_our_page(manual: Manual, page: str) -> bool:
    """A reference that runs none of the skill's scripts may be a copy of another skill's manual."""
    runs_ours = any(entry.file == page and entry.place and entry.place.found for entry in manual.tools)
    return runs_ours or page == manual.package.skill.manifest


def _is_among_ours(manual: Manual, entry: Documented) -> bool:
    """Projects have a `scripts/` too, so it takes more than that to say that a script is the skill's."""
    if entry.call.module or "git clone" in manual.text:
        return False
    folder, suffix = posixpath.dirname(entry.tool), posixpath.splitext(entry.tool)[1]
    if not any(is_within(file, folder) and file.endswith(suffix) for file in manual.package.files):
        return False  # the skill's own are in another language
    beside = [other for other in manual.commands if other.block is entry.block]
    if any(other.place and other.place.found for other in beside):
        return True
    # Among a project's own commands, such as `pytest` and `docker build`, it is likely the project's too.
    return not any(_PROJECT_TOOLS.fullmatch(other.tool) for other in beside)


def _lost(
    subject: Subject, entry: Documented, sure: bool, advice: str = "", meant: list[str] | None = None
) -> Finding:
    return Finding([_symptom(subject, entry)], sure, advice, {entry.tool: meant} if meant else {})


def above(subject: Subject, file: str) -> str:
    """Where the path leads from one of the folders that the skill lies in."""
    places = (posixpath.normpath(f"{folder}/{file}") for folder in ancestors(subject.skill.path))
    return next((place for place in places if place in subject.repository), "")


def _is_dropped_link(subject: Subject, file: str) -> bool:
    """It, or a folder on the way to it, is in the repository but not in the installed skill."""
    ways = (file, *ancestors(file))
    return any(
        way not in subject.manual.paths and subject.in_repository(way) in subject.repository for way in ways
    )


def _outside(subject: Subject, entry: Documented) -> Finding | None:
    places = [
        subject.in_repository(f"{near}/{entry.tool}".lstrip("/"))
        for near in ("", posixpath.dirname(entry.file))
    ]
    symptom = _symptom(subject, entry)
    if lost := next((place for place in places if place in subject.losses.files), ""):
        meant = [subject.skill.route_to(new) for new in filter(None, [subject.losses.files[lost]])]
        return _lost(subject, entry, True, "This change removed it.", meant)
    if not (there := next((place for place in places if place in subject.repository), "")):
        if reading.is_in_another_project(subject.manual, entry) or "/scripts/" not in entry.tool:
            return None
        is_an_aside = reading.is_in_a_sentence(entry) or entry.file.endswith("README.md")
        return lowered(Finding([symptom], False, NOWHERE, slip=NOWHERE), is_an_aside)
    is_at_hand = subject.is_in_plugin(there) or subject.is_used_in_place
    return None if is_at_hand else left_behind(subject, symptom, there)
