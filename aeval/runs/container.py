"""Where the machine has no sandbox, the same command runs again in a Linux container, which has one."""

import csv
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from aeval import __version__, store
from aeval.errors import NoSandbox, Unavailable
from aeval.examine.repository import Repository
from aeval.install.indexes import Indexes
from aeval.models.providers import provider_of
from aeval.paths import is_within
from aeval.records.messages import CALLER
from aeval.records.settings import Settings
from aeval.runs import stopping
from aeval.runs.run import Run
from aeval.sandbox.backends import IN_CONTAINER
from aeval.text import one_line

_PACKAGE = Path(__file__).parents[1]
_SETTINGS = re.compile(
    r"AEVAL_\w+|TERM|NO_COLOR|COLUMNS|TZ"
    r"|(PIP|UV)_\w+|(?i:npm_config_\w+|(https?|no)_proxy)|XDG_CONFIG_(HOME|DIRS)|NETRC"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO"
    r"|CI|GITLAB_CI|(CI|GITHUB)_(?!\w*(TOKEN|PASSWORD|JWT|KEY|SECRET|PAT\b|REPOSITORY_URL))\w+"
)
"""aeval's own, the package indexes', and those that say which change a CI job is for."""
# The engines' default profiles forbid namespaces and mounts, of which the sandbox inside is made.
_ALLOW_A_SANDBOX = {
    "docker": ("seccomp=unconfined", "apparmor=unconfined", "label=disable", "systempaths=unconfined"),
    "podman": ("seccomp=unconfined", "apparmor=unconfined", "label=disable", "unmask=ALL"),
}
# So that `localhost` means the same inside. Elsewhere the engine's host is a virtual machine.
_NETWORK = ["--network=host"] if sys.platform == "linux" else []


class Engine(NamedTuple):
    name: str
    rootless: bool
    """Its root is our own user."""


def fall_back(run: Run, work: Callable[[Run], None], lack: NoSandbox) -> None:
    """Exits with the container's exit code. With no container either, only `check` goes on."""
    try:
        engine = find_engine(run.settings, lack)
    except Unavailable as error:
        if run.result.command != "check" or run.settings.sandbox != "auto":
            raise
        run.settings = replace(run.settings, sandbox="absent")
        work(run)
        if not all(skill.checked for skill in run.result.skills):
            run.warnings.append(str(error))
    else:
        sys.exit(_run_again(engine, run.examination.repository, run.settings))


def find_engine(settings: Settings, lack: NoSandbox) -> Engine:
    """Docker or Podman, if the settings allow one and it answers. Otherwise raises Unavailable."""
    allowed = settings.sandbox in ("auto", "container") and not os.environ.get(IN_CONTAINER)
    questions = {"docker": "{{.OSType}} {{.SecurityOptions}}", "podman": "linux {{.Host.Security.Rootless}}"}
    installed = list(filter(shutil.which, questions)) if allowed else []
    problems = [str(lack), "neither Docker nor Podman is installed" * (allowed and not installed)]
    for name in installed:
        try:
            command = [name, "info", "--format", questions[name]]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            problems.append(f"{name} doesn't answer ({error})")
            continue
        if not done.returncode and done.stdout.startswith(b"linux"):
            return Engine(name, rootless=bool(re.search(rb"rootless|true", done.stdout)))
        problems.append(f"{name} isn't running ({one_line(done.stderr.decode(errors='replace'), 200)})")
    raise Unavailable(
        f"No sandbox works here ({'; '.join(filter(None, problems))}). `aeval doctor` says how to mend that. "
        "To run skills that you trust with no sandbox, pass --sandbox none."
    )


def _run_again(engine: Engine, repository: Repository, settings: Settings) -> int:
    """Runs this process's own command line in the container, and returns its exit code."""
    image = os.environ.get("AEVAL_CONTAINER_IMAGE", "").strip() or _build_image(engine)
    command = [engine.name, "run", "--rm", "--interactive", "--pids-limit=-1", *_NETWORK]
    command += ["--tty"] * all(map(os.isatty, (0, 1, 2)))
    command += [f"--security-opt={each}" for each in ("no-new-privileges", *_ALLOW_A_SANDBOX[engine.name])]
    command += ["--user=0:0" if engine.rootless else f"--user={os.getuid()}:{os.getgid()}"]
    command += [f"--workdir={Path.cwd()}", f"--env=HOME={Path.home()}", f"--env={IN_CONTAINER}=1"]
    # By name alone: any user of the machine can read a command line.
    command += [f"--env={name}" for name in _variables(settings)]
    command += [*_lend_files(repository, settings), "--entrypoint=aeval", image, *sys.argv[1:]]

    result = settings.out / store.RESULT
    before = _stamp(result)
    with subprocess.Popen(command) as process:
        try:
            code = process.wait()
        except KeyboardInterrupt:
            process.send_signal(stopping.exit_code() - 128)
            code = process.wait()
            if _stamp(result) == before:
                raise
    # The engine has exit codes of its own, and none may be taken for a verdict.
    if code in (2, 3) or (code in (0, 1, 130, 143) and _stamp(result) != before):
        return code
    raise Unavailable(f"aeval didn't finish in its container: {engine.name} exited {code}. See above.")


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _variables(settings: Settings) -> list[str]:
    models = [model for model in (settings.model, settings.grader) if model and model != CALLER]
    prefixes = tuple(prefix for model in models for prefix in provider_of(model).variables)
    return [
        name
        for name in os.environ
        if _SETTINGS.fullmatch(name) or name.startswith(prefixes) or name in settings.grants.sources
    ]


def _lend_files(repository: Repository, settings: Settings) -> Iterator[str]:
    """The container's mounts. Each is at the same path inside, so arguments and messages need no change."""
    git_folder = repository.git("rev-parse", "--path-format=absolute", "--git-common-dir")
    store.make_ignored(settings.cache)
    writable = [git_folder, *map(str, (repository.root, settings.out, settings.cache))]
    writable.append(os.getenv("GITHUB_STEP_SUMMARY", ""))
    readable = [*Indexes().sources, os.getenv("GITHUB_EVENT_PATH", "")]
    # What the user's git ignores everywhere must stay out of trials, as a `.env` might be among it.
    usual = f"{os.getenv('XDG_CONFIG_HOME') or Path.home() / '.config'}/git/ignore"
    if ignored := repository.ask("config", "--path", f"--default={usual}", "core.excludesFile"):
        readable.append(ignored)
        setting = {"COUNT": "1", "KEY_0": "core.excludesFile", "VALUE_0": ignored}
        yield from (f"--env=GIT_CONFIG_{name}={value}" for name, value in setting.items())
    lent: list[str] = []
    for paths, options in ((writable, []), (readable, ["readonly"])):
        for path in sorted(os.path.abspath(path) for path in paths if os.path.exists(path)):
            if not is_within(path, *lent, "/dev"):
                lent.append(path)
                fields = ["type=bind", f"source={os.path.realpath(path)}", f"target={path}", *options]
                csv.writer(row := io.StringIO(), lineterminator="").writerow(fields)
                yield f"--mount={row.getvalue()}"


def _build_image(engine: Engine) -> str:
    """Builds an image from this copy of aeval, unless that was done before. Returns its name."""
    sources = _project_files()
    digest = hashlib.sha256()
    for name, path in sorted(sources.items()):
        digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    image = f"localhost/aeval:{__version__}-{digest.hexdigest()[:12]}"
    if not subprocess.run([engine.name, "image", "inspect", image], capture_output=True).returncode:
        return image
    print(f"aeval: Building {image} with {engine.name}. That takes a few minutes, once.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="aeval-") as folder:
        for name, path in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path(folder, name))
        command = [engine.name, "build", *_NETWORK, "--tag", image, "--file", f"{folder}/Containerfile"]
        if subprocess.run([*command, folder], stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
            raise Unavailable(
                f"{engine.name} couldn't build aeval's image; the cause is above. Mend that, or name an "
                "image that has aeval in AEVAL_CONTAINER_IMAGE."
            )
    return image


def _project_files() -> dict[str, Path]:
    """The files that aeval's wheel is built from: where each is now, by its path in the project."""
    installed = (_PACKAGE / "project").is_dir()
    project = _PACKAGE / "project" if installed else _PACKAGE.parent
    build = tomllib.loads((project / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]
    moved: dict[str, str] = build["targets"]["wheel"]["force-include"]
    tops = {"aeval": "aeval"} | {source: place if installed else source for source, place in moved.items()}
    found = {}
    for source, place in tops.items():
        top = _PACKAGE.parent / place
        for path in (top, *top.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                found[path] = str(source / path.relative_to(top))  # a moved file's entry comes last, and wins
    return {name: path for path, name in found.items()}
