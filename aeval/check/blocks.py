"""The shell around a skill's scripts: where a block changes folder, and which variables outlast it."""

import re
from collections.abc import Iterator

from aeval.check.places import STAND_IN_USER
from aeval.check.sightings import fault_at, rewritten
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.manual import Documented
from aeval.grade.findings import Finding

_STARTS_A_PATH = re.compile(r"\$(?:\{(\w+)\}|(\w+))/")


def authors_folders(subject: Subject) -> Iterator[Finding]:
    """A `cd` to the place where the skill lies on its author's machine."""
    manual, folder = subject.manual, subject.skill.folder
    if not re.search(rf"cd \"?[~/]\S{{0,300}}/{re.escape(folder)}\b", manual.text):
        return
    for entry in manual.commands:
        if (
            entry.tool != "cd"
            or entry.discouraged
            or not entry.call.arguments
            or reading.is_not_for_users(entry)
        ):
            continue
        path = entry.call.arguments[0].value.rstrip("/")
        is_foreign = manual.locate(f"{path}/{subject.skill.manifest}").route == "foreign"
        if not is_foreign or not path.endswith(f"/{folder}") or not re.match(r"~/|/(home|Users)/", path):
            continue
        if STAND_IN_USER.match(path) or reading.is_made_by_reader(manual, path):
            continue
        runs_ours = any(it.block is entry.block and it.place and it.place.found for it in manual.tools)
        if "skill" not in path and not runs_ours:
            continue  # a checkout of the program that the skill is named after
        cure = rewritten(
            subject,
            rf"(?m)^[ \t]*{re.escape(entry.text)}[ \t]*\r?\n|{re.escape(entry.text)} && ",
            lambda _: "",
        )
        title = f"`{path}` is only on its author's machine"
        sure = path.endswith(f"skills/{folder}") and "git clone" not in manual.text
        advice = "The agent knows where the skill is installed."
        yield fault_at(
            (entry.file, entry.line), "path", title, advice, key=f"cd {path}", sure=sure, cure=cure
        )


def lost_variables(subject: Subject) -> Iterator[Finding]:
    """Hosts give each command a new shell, so an earlier block's variable is empty in a path.

    An agent sets it again when a command fails, so this is only for those that do harm without failing.
    """
    manual, name = subject.manual, subject.skill.manifest
    text = subject.files[name].text if name in subject.files else ""
    if not any(f"{''.join(use)}=" in text for use in set(_STARTS_A_PATH.findall(text))):
        return
    for entry in manual.commands:
        if entry.file != name or entry.block.inline or entry.discouraged or entry.tool not in {"mkdir", "rm"}:
            continue
        for word in entry.command.words:
            variable = "".join(use.groups("")) if (use := _STARTS_A_PATH.match(word.value)) else ""
            if variable and _is_only_set_earlier(subject, variable, entry):
                title = f"`${variable}` is set in an earlier block, and is empty in this one's shell"
                advice = f"So `{word.value}` starts at `/`. Set it again here, or join the blocks."
                yield fault_at(
                    (name, entry.line), "procedure", title, advice, key=f"lost {variable}", slip="lost"
                )
                return


def _is_only_set_earlier(subject: Subject, variable: str, entry: Documented) -> bool:
    setting = subject.manual.assigned.get(variable)
    if not setting or setting.file != entry.file or setting.line >= entry.line or setting.block.inline:
        return False
    if variable in {"HOME", "TMPDIR", "PWD", *subject.env} or f"${{{variable}:" in setting.text:
        return False
    set_here = re.search(rf"\b{variable}=|\b(for|read) {variable}\b|(?m:^(source|\.) )", entry.block.text)
    warned = re.search(r"(?i)\b(fresh|new|separate|same) (shell|bash)|persist", subject.manual.text)
    return not set_here and not warned
