"""Documented text made ready to run in a trial: shipped files found, and placeholders filled."""

import re
import shlex
from collections.abc import Iterable, Mapping

from aeval.documented.calls import HOST_VARIABLES, Place
from aeval.documented.manual import Documented, Manual, shell_text
from aeval.documented.markdown import Block
from aeval.documented.shell import VARIABLE, Word
from aeval.documented.slots import arguments_of
from aeval.hosts import PLUGIN_ROOT, PROJECT_DIR, SKILL_DIR, with_variables
from aeval.records.layout import WORKSPACE
from aeval.records.skill import Skill

Splice = tuple[int, int, str]
"""Replaces a span of text."""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Where two spans overlap, the one that starts first wins."""
    parts, done = [], 0
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join(parts) + text[done:]


def skill_folder(manual: Manual) -> str:
    return f"{WORKSPACE}/{manual.package.skill.location}"


def text_variables(skill: Skill) -> dict[str, str]:
    """What Claude Code would put for each `${NAME}` in the skill's text."""
    values = {SKILL_DIR: f"{WORKSPACE}/{skill.location}", PROJECT_DIR: WORKSPACE}
    return values | ({PLUGIN_ROOT: f"{WORKSPACE}/{skill.plugin_location}"} if skill.plugin else {})


def installed(manual: Manual, word: Word, place: Place | None) -> str:
    """The shell text for a documented path. One that leads nowhere must go on leading nowhere."""
    if place and (place.found or (place.route == "missing" and not word.value.startswith(("/", "~")))):
        return shlex.quote(f"{skill_folder(manual)}/{place.file}")
    if place and place.route == "unexplained":  # even if the agent has since set that variable
        return VARIABLE.sub(lambda use: use[0] if (use[1] or use[3]) in HOST_VARIABLES else "", word.raw)
    return word.raw


def head(manual: Manual, entry: Documented) -> str:
    """The runner and script of a documented command."""
    call = entry.call
    runner = [word.raw for word in call.runner]
    if entry.place and call.module:
        root = entry.place.file.removesuffix("/__main__.py").removesuffix(".py")
        root = root.removesuffix(call.script.value.replace(".", "/"))
        # As if run from the folder that holds the package.
        return " ".join(
            ["env", shlex.quote(f"PYTHONPATH={skill_folder(manual)}/{root}"), *runner, call.script.raw]
        )
    if entry.place and entry.place.route == "foreign" and re.fullmatch(r"[\w~/.-]+", entry.path):
        return " ".join([*runner, entry.path])  # it may stand in a variable that an earlier line sets
    return " ".join([*runner, installed(manual, call.script, entry.place)])


def runnable(manual: Manual, block: Block, values: Mapping[str, str], fixtures: Iterable[str] = ()) -> str:
    """A whole shell block, as written but for `values`, and for paths that lead into the skill."""
    text = shell_text(block).replace("\r", " ")
    splices = [
        splice
        for entry in manual.commands
        if entry.block is block
        for splice in _splices(manual, entry, values, set(fixtures))
    ]
    text = spliced(text, splices + _fillings(text, values))
    return with_variables(text, text_variables(manual.package.skill))


def _splices(
    manual: Manual, entry: Documented, values: Mapping[str, str], fixtures: set[str]
) -> list[Splice]:
    call = entry.call
    if entry.tool == "cd":
        return [
            (w.start, w.end, skill_folder(manual)) for w in call.arguments if manual.names_own_folder(w.value)
        ]
    splices = []
    if entry.place and not _is_filled(call.script, values):
        splices.append((call.start, call.script.end, head(manual, entry)))
    for argument in arguments_of(call.arguments):
        word = argument.word
        if _is_filled(word, values) or word.value in fixtures:
            continue
        if argument.is_optional:
            splices.append((word.start, word.end, ""))
        elif (place := manual.shipped_argument(word)) and place.found:
            splices.append((word.start, word.end, installed(manual, word, place)))
    return splices


def _is_filled(word: Word, values: Mapping[str, str]) -> bool:
    return bool(_fillings(word.raw, values))


def _fillings(text: str, values: Mapping[str, str]) -> list[Splice]:
    """A key that is a plain word, such as `FILE`, must not match inside `PROFILE`."""
    keys = [
        (r"(?<![\w$-])" if re.match(r"\w", key) else "")
        + re.escape(key)
        + (r"(?!\w)" if re.search(r"\w$", key) else "")
        for key in sorted(values, key=len, reverse=True)
        if key
    ]
    return [(*match.span(), values[match[0]]) for match in re.finditer("|".join(keys), text)] if keys else []


def filled(text: str, values: Mapping[str, str]) -> str:
    return spliced(text, _fillings(text, values))
