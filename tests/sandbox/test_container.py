"""Machines with no sandbox of their own: a container if they have an engine, and `check` if not."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.checking import fenced, skill
from tests.support.machines import imitating, path_without
from tests.support.model_server import ModelServer, run
from tests.support.repos import PROJECT, Repo, clean_environment
from tests.support.trials import eventually, running, unavailable

AEVAL = (sys.executable, "-m", "aeval")
NO_SANDBOX = imitating("docker,no-landlock", *AEVAL)
STORE = (PROJECT / ".tools/container").resolve()

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates machines with seccomp")


def call(command, cwd, **env):
    options = {"capture_output": True, "text": True, "timeout": 900}
    return subprocess.run(command, cwd=cwd, env=clean_environment(**env), **options)


@pytest.fixture(scope="module")
def no_engine(tmp_path_factory):
    return path_without(tmp_path_factory.mktemp("bin"), "docker", "podman")


@pytest.mark.slow
def test_with_no_sandbox_check_reports_what_needs_nothing_run_and_claims_no_more(repo, no_engine, tmp_path):
    trace = {"scripts/convert.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n"}
    command = fenced("python scripts/convert.py in.txt")
    repo.write(skill("prose", "Be kind.", {}) | skill("scripted", command, trace))
    repo.write(skill("lost", fenced("python scripts/convrt.py in.txt")))
    repo.commit()

    done = call([*NO_SANDBOX, "check", "--all", "--json"], repo.root, PATH=no_engine)

    results = {each["name"]: each for each in json.loads(done.stdout)["skills"]}
    assert done.returncode == 3
    assert {name: (each["verdict"], each["checked"]) for name, each in results.items()} == {
        "lost": ("error", False),
        "prose": ("pass", True),
        "scripted": ("error", False),
    }
    assert [(each["level"], each["defect"]) for each in results["lost"]["suggestions"]] == [("LV2", "path")]
    assert "commands weren't run" in results["scripted"]["reason"]
    assert "neither Docker nor Podman is installed" in done.stderr

    repo.write({"skills/scripted/SKILL.md": f"---\nname: scripted\ndescription: Never closed.\n\n{command}"})
    assert call([*NO_SANDBOX, "check", "skills/scripted"], repo.root, PATH=no_engine).returncode == 1
    for refused in (["run"], ["check", "--sandbox", "container"], ["check", "--sandbox", "landlock"]):
        done = call([*NO_SANDBOX, *refused, "--all"], repo.root, PATH=no_engine)
        assert (done.returncode, "No sandbox works here" in done.stderr) == (3, True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("code", [0, 1, 125])
def test_an_engines_own_exit_code_is_no_verdict(repo, no_engine, tmp_path, code):
    repo.write(skill("prose", "Be kind.", {})).commit()
    repo.write({"podman*": f'#!/bin/sh\n[ "$1" = run ] && exit {code}; echo linux false\n'}, under=tmp_path)

    done = repo.aeval("check", "--all", "--sandbox", "container", env={"PATH": f"{tmp_path}:{no_engine}"})

    assert done.returncode == 3
    assert f"podman exited {code}" in done.stderr


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    """The variables for real Podman, and an aeval installed from its wheel, which builds the image."""
    if not (shutil.which("podman") and (STORE / "ready").exists()):
        unavailable("Podman isn't set up; run .ci/install-container")
    folder = tmp_path_factory.mktemp("podman")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--target",
        folder / "site",
        PROJECT,
    ]
    subprocess.run(install, check=True)
    with FileLock(STORE / "lock"):  # test workers would each build the image
        yield {
            "PATH": path_without(folder / "bin", "docker"),
            "PYTHONPATH": str(folder / "site"),
            "CONTAINERS_STORAGE_CONF": str(STORE / "storage.conf"),
            "CONTAINERS_CONF": str(STORE / "containers.conf"),
        }


@pytest.mark.slow
def test_the_demo_passes_in_a_container(podman, tmp_path):
    done = call([*AEVAL, "demo", "--sandbox", "container", "--keep", "kept"], tmp_path, **podman)

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stderr.count("aeval: Building") <= 1
    result = Repo(tmp_path / "kept").result()
    assert [each["verdict"] for each in result["skills"]] == ["pass"]
    assert result["sandbox"] in ("bubblewrap", "landlock", "namespaces")


@pytest.fixture
def remote(podman):
    """As on a Mac: the engine is a service, and the machine that asks it can make no sandbox itself."""
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        command = ["podman", "system", "service", "--time=0", f"unix://{folder}/socket"]
        with subprocess.Popen(command, env=clean_environment(**podman)) as service:
            try:
                assert eventually(Path(folder, "socket").exists)
                yield podman | {"CONTAINER_HOST": f"unix://{folder}/socket"}
            finally:
                service.terminate()


def with_case(repo, command, **contract):
    case = {"id": "go", "prompt": "Go.", "follow": ["Go"]}
    case["assertions"] = [{"type": "file_exists", "path": "artifacts/seen"}]
    files = {"eval.config": json.dumps({"evals": [case]} | contract)}
    return repo.write(skill("tool", f"## Go\n\n{fenced(command)}", files))


@pytest.mark.slow
def test_auto_uses_a_container_as_the_user_and_with_only_what_is_granted(remote, tmp_path):
    command = 'ls -A .agents/skills/tool >artifacts/seen; echo "${#TOKEN} $OPENAI_API_KEY" >>artifacts/seen'
    main = with_case(Repo(tmp_path / "main"), command, credentials=["TOKEN"])
    main.commit()
    main.git("worktree", "add", "-q", "--detach", tmp_path / 'a, "b": é')
    repo = Repo(tmp_path / 'a, "b": é').write({"skills/tool/.env": "private"})
    main.write({"ignored": ".env", "gitconfig": f"[core]\nexcludesFile={tmp_path}/ignored"}, under=tmp_path)
    for folder in (repo.root / ".aeval/cache", repo.root / ".aeval/trials"):
        folder.mkdir(parents=True)
    subprocess.run(["chown", "-R", "4321:4321", repo.root / ".aeval"], check=True)
    program = "import os; os.getuid = os.getgid = lambda: 4321; from aeval.cli import main; main()"
    inside = []

    def look_inside(chat):
        ask = "podman inspect --format '{{.Config.Env}} {{.Config.CreateCommand}}' $(podman ps -q)"
        inside.append(call(["sh", "-c", ask], tmp_path, **remote).stdout)
        return run(command)

    with ModelServer([look_inside]) as server:
        env = remote | server.env() | {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
        env |= {"MINE": "twelve chars", "UNRELATED": "x", "GITLAB_TOKEN": "x", "GITHUB_TOKEN": "x"}
        aeval = imitating("docker,no-landlock", sys.executable, "-c", program)
        done = call([*aeval, "run", ".", "--allow", "TOKEN=MINE"], repo.root / "skills/tool", **env)

    assert done.returncode == 0, done.stdout + done.stderr
    assert repo.result()["sandbox"] == "bubblewrap"
    (seen,) = repo.root.glob(".aeval/trials/*/*/outputs/artifacts/seen")
    assert seen.read_text() == "SKILL.md\n12 \n"
    assert {path.stat().st_uid for path in (seen, repo.root / ".aeval/result.json")} == {4321}
    assert inside[0].count("twelve chars") == 1
    assert not any(name in inside[0] for name in ("UNRELATED", "GITLAB_TOKEN", "GITHUB_TOKEN"))


@pytest.mark.slow
def test_a_signal_ends_the_container_and_leaves_a_result(podman, repo):
    marker = f"600.{uuid.uuid4().int}"
    with_case(repo, f"sleep {marker}").commit()
    command = [*AEVAL, "run", "--all", "--sandbox", "container"]
    with subprocess.Popen(command, cwd=repo.root, env=clean_environment(**podman)) as process:
        started = eventually(lambda: running(f"sleep\0{marker}") or process.poll() is not None, 900)
        process.send_signal(signal.SIGTERM)

    assert (started, process.returncode, repo.result()["interrupted"]) == (True, 143, True)
    assert eventually(lambda: not running(marker))
