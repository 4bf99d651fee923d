"""`aeval doctor`: what works on this machine, and how to mend what doesn't."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from aeval.errors import AevalError, NoSandbox
from aeval.examine.repository import open_repository
from aeval.examine.settings import load_settings
from aeval.execute.clis.runtime import CLIS
from aeval.forges.choice import diagnose
from aeval.install.installer import Installer
from aeval.models.endpoint import Endpoint
from aeval.records.contract import Case, Contract
from aeval.records.doctor import Check
from aeval.records.messages import CALLER
from aeval.records.settings import Settings
from aeval.records.skill import Bundle, Package, Skill
from aeval.runs.container import find_engine
from aeval.sandbox import linux
from aeval.sandbox.backends import CANDIDATES, try_backend
from aeval.sandbox.commands import open_sandbox
from aeval.sandbox.policy import Backend
from aeval.text import one_line

_USER_NAMESPACES = "Allow unprivileged user namespaces; in a container, that is the runner's setting."


def examine_machine() -> Iterator[Check]:
    git = _program("git", needed=True, remedy="Install git.")
    yield git
    try:
        repository = open_repository() if git.ok else None
    except AevalError as error:
        repository = None
        yield Check(None, "aeval can't test skills in this folder", str(error))
    with tempfile.TemporaryDirectory(prefix="aeval-") as folder:
        try:
            settings = load_settings(repository, needs_runtime=False, out=folder)
        except AevalError as error:
            settings = Settings(out=Path(folder), cache=Path(folder))
            yield Check(False, "The settings can't be read", str(error))
        yield from _sandboxes()
        yield from _trial(settings)
    yield from _models(settings)
    for runtime, cli in CLIS.items():
        remedy = f"For --runtime {runtime}: npm install -g {cli.package}"
        yield _program(cli.program, needed=settings.runtime == runtime, remedy=remedy)
    yield from diagnose(repository.root if repository else None)


def _program(name: str, *, needed: bool, remedy: str) -> Check:
    if not (path := shutil.which(name)):
        return Check(False if needed else None, f"{name} isn't on the PATH", remedy)
    with suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": home}
        printed = subprocess.check_output(
            [path, "--version"], env=env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=20
        )
        return Check(True, f"{name} {_version(printed.decode(errors='replace'))}")
    return Check(False if needed else None, f"{path} doesn't run", remedy)


def _version(text: str) -> str:
    return match[0] if (match := re.search(r"(?<!\d)\d+(\.\d+)+", text)) else ""


def _sandboxes() -> Iterator[Check]:
    remedies = {
        "bubblewrap": _USER_NAMESPACES if shutil.which("bwrap") else "Install the `bubblewrap` package.",
        "landlock": "It needs Linux 5.13 or later with `landlock` in the kernel's `lsm=` list.",
        "namespaces": _USER_NAMESPACES,
    }
    if sys.platform != "linux":
        remedies = dict.fromkeys(remedies, "aeval uses a container instead, if Docker or Podman is running.")
    problems: dict[str, str | None] = {}
    for name, namespaces in CANDIDATES:
        if problems.get(name, "untried") is not None:
            try:
                try_backend(name, namespaces)
            except OSError as error:
                problems[name] = str(error)
            else:
                problems[name] = None
                yield Check(True, f"The {name} sandbox works" + " without namespaces" * (not namespaces))
    for failed, problem in problems.items():
        if problem:
            yield Check(None, f"The {failed} sandbox doesn't work: {problem}", remedies[failed])


def _trial(settings: Settings) -> Iterator[Check]:
    """Starts a real trial, to see which tools and indexes it has."""
    bundle = Bundle(Package(Skill("doctor", "doctor", "doctor", ""), {}))
    try:
        with (
            Installer(settings) as installer,
            installer.install(bundle, Contract(), Case("doctor", "")) as installation,
            open_sandbox(installation.policy) as sandbox,
        ):
            yield Check(True, f"Runs use --sandbox {installer.backend.name}")
            yield from _holes(installer.backend)
            for name in ("python", "pip", "uv", "node", "npm"):
                done = sandbox.run(f"{name} --version", timeout=30)
                if done.exit_code == 0:
                    yield Check(True, f"Trials have {name} {_version(done.output)}")
                elif name in ("node", "npm"):
                    yield Check(None, f"Trials have no {name}", "Install Node.js for skills that use it.")
                else:
                    problem = f"{name} doesn't run in a trial: {one_line(done.output)}"
                    yield Check(
                        False, problem, "Install aeval again, with a Python that needs no variables set."
                    )
            hosts = dict.fromkeys(
                re.sub(r"^\w+://|:443$", "", host) for host in installation.policy.index_hosts
            )
            yield Check(True, f"Trials may reach these package indexes: {', '.join(hosts) or 'none'}")
    except NoSandbox as lack:
        try:
            yield Check(True, f"Runs use --sandbox container, through {find_engine(settings, lack).name}")
        except AevalError as error:
            yield Check(False, "A trial can't start", str(error))
    except (AevalError, OSError) as error:
        yield Check(False, "A trial can't start", str(error))


def _holes(backend: Backend) -> Iterator[Check]:
    """What this sandbox leaves open on this machine."""
    if backend.name == "none":
        yield Check(
            None, "Skills run with all of your access", "Use --sandbox none only on skills that you trust."
        )
    elif not backend.namespaces:
        yield Check(
            None,
            "Without namespaces, a skill can see which files exist, and shares "
            "/dev/shm and its listening ports with the machine. It has no /tmp, UDP or `ps`.",
            _USER_NAMESPACES,
        )
    if sys.platform != "linux":
        yield Check(None, "Only Linux can keep the grader's process from deleting files or using the network")
    elif not (linux.landlock_abi() or backend.namespaces):
        yield Check(None, "The grader's process can read your files here, though it can't write")


def _models(settings: Settings) -> Iterator[Check]:
    if not settings.model:
        remedy = "For an agent and a grader, set AEVAL_MODEL to anthropic/NAME or openai/NAME, and its key."
        yield Check(None, "No model is configured; `aeval check` and the literal runtime need none", remedy)
    for model in dict.fromkeys(filter(None, (settings.model, settings.grader))):
        if model.lower() not in ("none", CALLER):
            try:
                Endpoint(model, settings.thinking)
            except AevalError as error:
                yield Check(False, f"{model} can't be used", str(error))
            else:
                yield Check(True, f"{model} has its key or server set (no call was made)")
