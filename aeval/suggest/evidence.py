"""What shows that a fix's new word or path does the old one's job. With none, it isn't validated."""

import posixpath
import re
from urllib.parse import unquote

from aeval.documented.calls import RUNNERS, module_paths
from aeval.documented.manual import Documented, Manual
from aeval.documented.shell import VARIABLE
from aeval.suggest.history import History
from aeval.suggest.meaning import is_same_path, is_slip, names_something_else
from aeval.suggest.replacements import Replacement

_IN_A_SKILL = re.compile(r"(\.\./)*skills/[^/]+/|\.\./[^/.]+/")
_CHOOSES_CODE = (
    r"""(add_parser\(\s*|command\(\s*(name=)?|case |== ?)["']WORD["' ]|^[ \t]*["']?WORD["']?[):= \t]"""
    r"""|(def|function) (\w+_)?WORD\b"""
    r"""|["'](action|(sub)?command|cmd|op|operation|mode|verb)["'],[^)]{0,999}["']WORD["']"""
)


def is_plainly_meant(manual: Manual, change: Replacement) -> bool:
    """It is a slip of spelling, or another way to the one file that the old path could mean."""
    if not (change.old and change.new and change.is_a_path):
        return bool(change.old and change.new) and is_slip(change.old, change.new)
    (old, new), skill = files_of(manual, change), manual.package.skill
    if _starts_elsewhere(manual, change.old, old):
        return False
    if old == new:
        return True
    if change.entry and change.is_the_script and not _can_run(manual, change.entry, new):
        return False
    plain = skill.path.lower().split("/")
    if sum(is_same_path(old, file, plain) for file in manual.package.files) > 1:
        return False
    # A plugin's root is often taken for the folder of one of its skills.
    start = not _IN_A_SKILL.match(old) and _IN_A_SKILL.match(new)
    return is_same_path(old, new[start.end() :] if start else new, plain)


def _starts_elsewhere(manual: Manual, written: str, file: str) -> bool:
    """Another project's `scripts/deploy.sh` isn't this skill's, though the skill has one too."""
    start = re.sub(r"^(/home|/Users)/[^/]+", "", written.removesuffix(file)).rstrip("/")
    if not written.endswith(f"/{file}") or not written.startswith(("/", "~", "$")):
        return False
    skill, plugin = manual.package.skill, manual.bundle.plugin
    ours = f"{skill.name} {skill.path} {plugin.name if plugin else ''} {file}"
    return names_something_else(posixpath.basename(start), ours)


def names_a_job(manual: Manual, change: Replacement) -> bool:
    """It is a script, or an action by which a script chooses what to do.

    Any other word may be a value, such as `staging`, which is handed on and has its meaning elsewhere.
    """
    if not (change.entry and change.old and change.new) or change.old.startswith("-"):
        return False
    if any(each.value == change.old and each.after for each in change.entry.arguments):
        return False
    choice = _CHOOSES_CODE.replace("WORD", re.escape(change.new).replace(r"\-", "[-_]"))
    return change.is_the_script or bool(re.search(choice, manual.code, re.MULTILINE))


def is_a_name(manual: Manual, change: Replacement) -> bool:
    """Its meaning is in the skill's own code."""
    return (change.old.startswith("-") and change.new.startswith("-")) or names_a_job(manual, change)


def is_renamed(manual: Manual, history: History, change: Replacement, renames: dict[str, str]) -> bool:
    """The change gave it another name, and nothing else."""
    if change.is_a_path:
        return history.only_moved(*files_of(manual, change))
    entry = change.entry
    return bool(entry and is_a_name(manual, change) and history.only_renamed(entry, change.old, renames))


def files_of(manual: Manual, change: Replacement) -> tuple[str, str]:
    """Where its two paths lead, from the skill's folder."""

    def file(word: str) -> str:
        word = unquote(word).partition("#")[0].strip("*<>" if word.endswith(">") else "*").rstrip(":")
        word = re.sub(r"(?<=\w)\.$", "", word).replace("\\", "/")
        if change.entry and change.is_the_script and change.entry.call.module:
            paths = module_paths(word)
            word = next((each for each in paths if each in manual.package.files), paths[0])
        if change.file.endswith(".json"):  # a manifest names a skill by its folder
            word = word.removesuffix("/SKILL.md")
        if VARIABLE.fullmatch(word) or (
            "/" in word and posixpath.basename(word) == manual.package.skill.folder
        ):
            return "."
        return manual.locate(word, posixpath.dirname(change.file)).file

    return file(change.old), file(change.new)


def _can_run(manual: Manual, entry: Documented, file: str) -> bool:
    """Where the old path has no suffix, only the command's interpreter says what kind of file was meant."""
    if posixpath.splitext(entry.tool)[1]:
        return True
    usual = RUNNERS.get(posixpath.splitext(file)[1], "").rstrip("3").removeprefix("ba")
    runner = " ".join(word.value for word in entry.call.runner).replace("uv run", "python")
    return bool(usual) and usual in runner if runner else manual.is_script(file)
