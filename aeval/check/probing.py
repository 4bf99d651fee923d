"""Tries documented commands on a fresh install: one sandbox and one interpreter for all of a skill's."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import click
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aeval.check import inside
from aeval.check.subject import Subject
from aeval.documented.manual import Documented, Manual
from aeval.documented.rendering import head, skill_folder
from aeval.errors import AevalError, HarnessError
from aeval.grade.findings import Finding
from aeval.hosts import SKILL_DIR
from aeval.install.installer import Installer
from aeval.records.contract import Case, Contract, Requires
from aeval.records.layout import SKILLS, WORKSPACE
from aeval.sandbox import open_sandbox

# A command that is still running by then has started, and has accepted its arguments. Python is watched, and
# is stopped as soon as it waits or connects, so it hardly ever needs its limit.
_SHELL_SECONDS, _PYTHON_SECONDS = 3, 10
_INSIDE, _CLICK = (os.path.dirname(os.path.realpath(str(module.__file__))) for module in (inside, click))
_START = (
    "import sys; package = sys.modules['_aeval'] = type(sys)('_aeval'); package.__path__ = sys.argv[1:];"
    "from _aeval.main import main; main()"
)


class ProbeRequest(Struct, frozen=True):
    """Shell text, or else a Python script to run under watch."""

    shell: str = ""
    script: str = ""
    module: str = ""
    path: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    go_on: bool = False
    """Let it run on once its parser has accepted the arguments."""
    encoding: str = ""
    """Of its standard output, where that isn't this machine's."""


class Probe(NamedTuple):
    request: ProbeRequest
    judge: Callable[["ProbeResult"], Iterable[Finding]]


class Absent(Struct):
    """An import that a script couldn't do without."""

    module: str
    output: str
    caught: bool
    """The script said so itself."""


class ProbeResult(Struct):
    status: int | None = None
    """None: it hadn't failed when it was stopped."""
    output: str = ""
    absent: list[Absent] = []
    guessed: bool = False
    """It computed with a stub or a placeholder, so a crash proves nothing."""
    opaque: bool = False
    """A stub may have had a hand in its parser, so a refusal proves nothing."""
    accepted: bool = False
    refusal: str = ""
    """Its parser's message."""
    options: list[str] = []
    unknown: list[str] = []
    """The long options given that aren't among `options`."""
    choices: list[str] = []
    choice: str = ""
    """The action or value given that isn't among `choices`."""


def is_python(manual: Manual, entry: Documented) -> bool:
    runner = " ".join(word.value for word in entry.call.runner)
    if runner:
        return bool(re.search(r"(^|[ /])(python[\d.]*|py)( |$)", runner)) or (
            " run" in runner and entry.tool.endswith(".py")
        )
    return bool(re.match(rb"#!.*\b(python|uv run)", manual.package.files[entry.tool].data))


def as_written(manual: Manual, entry: Documented) -> ProbeRequest:
    return ProbeRequest(shell=f"{head(manual, entry)} {shell_arguments(entry)}".strip())


def shell_arguments(entry: Documented) -> str:
    return shlex.join(_values(entry))


def under_watch(manual: Manual, entry: Documented, *, go_on: bool) -> ProbeRequest:
    folder = skill_folder(manual)
    script = posixpath.normpath(f"{folder}/{entry.tool}")
    module = entry.call.script.value if entry.call.module else ""
    path = [script.rpartition(f"/{module.replace('.', '/')}")[0] if module else posixpath.dirname(script)]
    if "PYTHONPATH" in manual.text:
        path += [folder, f"{folder}/scripts", f"{folder}/src", f"{folder}/lib"]
    placeholders = tuple(each.value for each in entry.required if each.is_placeholder)
    return ProbeRequest(
        script=script,
        module=module,
        path=tuple(path),
        arguments=_values(entry),
        placeholders=placeholders,
        go_on=go_on,
    )


def _values(entry: Documented) -> tuple[str, ...]:
    values: list[str] = []
    for each in entry.required:
        if each.joined:
            values[-1] += f"={each.value}"
        else:
            values.append(each.value)
    return tuple(values)


def probe(
    subject: Subject, requests: Sequence[ProbeRequest], installer: Installer, packages: tuple[str, ...] = ()
) -> dict[ProbeRequest, ProbeResult]:
    """Of the skill's dependencies, only the Python `packages` are installed."""
    distinct = list(dict.fromkeys(requests))
    try:
        return _probe(subject, distinct, installer, packages) if distinct else {}
    except AevalError:
        subject.effort.was_cut_short = True
        raise


def _probe(
    subject: Subject, distinct: list[ProbeRequest], installer: Installer, packages: tuple[str, ...]
) -> dict[ProbeRequest, ProbeResult]:
    job = {
        "requests": distinct,
        "shell_seconds": _SHELL_SECONDS,
        "python_seconds": _PYTHON_SECONDS,
        "skills": f"{WORKSPACE}/{posixpath.dirname(SKILLS)}/",
        "click": _CLICK,
    }
    contract, case = Contract(requires=Requires(python=packages)), Case("check", "", env=subject.env)
    with installer.install(subject.manual.bundle, contract, case, with_dependencies=False) as installation:
        # Not even the package indexes: a set-up script would spend its time downloading.
        policy = replace(installation.policy, index_hosts=(), mirrors=())
        policy.env = {
            name: value for name, value in policy.env.items() if name != SKILL_DIR
        } | subject.hook_env
        policy.readable += (_INSIDE, _CLICK)
        with open_sandbox(policy) as sandbox:
            done = sandbox.run(
                shlex.join(["exec", "python", "-P", "-c", _START, _INSIDE]),
                cwd=skill_folder(subject.manual),
                stdin=msgspec.json.encode(job),
                timeout=60 + _PYTHON_SECONDS * len(distinct),
                output_limit=50_000_000,
            )
    try:
        return dict(zip(distinct, msgspec.json.decode(done.output, type=list[ProbeResult]), strict=True))
    except (msgspec.DecodeError, ValueError):
        cause = done.output.strip()[-300:] or f"exit {done.exit_code}"
        raise HarnessError(f"Its scripts couldn't be tried in the sandbox: {cause}") from None
