"""Sees shipped code that another program loads, which no process's arguments show: imports and `source`."""

import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote

from aeval.documented.shell import parse
from aeval.grade.observed.scripts import within_skill
from aeval.install.installer import Installation
from aeval.install.machine import SITE_PACKAGES
from aeval.records.layout import TRIAL
from aeval.records.skill import Package
from aeval.records.transcript import Step
from aeval.sandbox import files

FOLDER = "tmp/.aeval-loaded"
_MOST_BYTES = 4 << 20
# Python raises this event for each module that it runs, and not for one that is only read or compiled.
_HOOK = f"""\
import os, sys
def note(event, given):
    if event == "exec" and "/skills/" in (path := os.path.abspath(getattr(given[0], "co_filename", ""))):
        with open(os.path.join(sys.prefix, "..", "{FOLDER}", "python"), "a") as log:
            print("file://" + path, file=log)
sys.addaudithook(note)
"""


def watch_loading(installation: Installation) -> None:
    """Before anything has run. Node lists what it ran in its coverage files."""
    (installation.root / FOLDER).mkdir()
    hook = f"import sys; exec({_HOOK!r}, {{}})\n"
    files.write_file(installation.root, f"venv/{SITE_PACKAGES}/loaded.pth", hook.encode())
    installation.policy.env["NODE_V8_COVERAGE"] = f"{TRIAL}/{FOLDER}"


def loaded_files(installation: Installation, steps: list[Step], package: Package) -> set[str]:
    """The files that these steps loaded, by their paths from the skill's folder."""
    paths: list[str] = []
    with suppress(OSError):
        for log, _ in files.walk(installation.root, FOLDER, limit=200):
            text = files.read_file(installation.root, log, _MOST_BYTES).decode(errors="replace")
            paths += map(unquote, re.findall(r'file://([^"\n]+)', text))
    for step in steps:
        sourced = (each for each in parse(step.command) if each.program in {"source", "."})
        names = {posixpath.basename(each.words[1].value) for each in sourced if len(each.words) > 1}
        paths += (f"/{package.skill.location}/{f}" for f in package.files if posixpath.basename(f) in names)
    return {name for path in paths if (name := within_skill(path, package)) in package.files}
