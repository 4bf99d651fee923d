"""The whole suite again as an ordinary user, whose interpreter lives in a checkout in their home."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
import uv

from tests.support.repos import PROJECT
from tests.support.trials import backend

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        sys.platform != "linux" or os.getuid() != 0, reason="needs root, to become another user"
    ),
]
# Processes are counted for each user, so test workers that run side by side mustn't share one.
UID = 61234 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
USER = {"user": UID, "group": UID, "extra_groups": []}


@pytest.fixture(scope="module")
def as_user():
    with tempfile.TemporaryDirectory() as home:
        checkout = Path(home, "checkout")
        options = {"cwd": checkout, "env": {"HOME": home, "PATH": os.defpath, "LANG": "C.UTF-8"}, **USER}
        for folder in ("aeval", "schemas", "tests"):
            shutil.copytree(PROJECT / folder, checkout / folder)
        shutil.copy(PROJECT / "pyproject.toml", checkout)
        subprocess.run(["chown", "-R", f"{UID}:{UID}", home], check=True)
        version = sysconfig.get_python_version()
        for python in (os.path.realpath(sys.executable), f"/usr/bin/python{version}"):
            make = ["sh", "-c", f"{python} -m venv --without-pip .venv"]
            if subprocess.run(make, capture_output=True, **options).returncode == 0:
                break
        else:
            pytest.skip(f"there is no Python {version} that an ordinary user can run")
        packages = checkout / f".venv/lib/python{version}/site-packages"
        ours = shutil.ignore_patterns("*aeval*", "*.pth", "mypy*", "numpy*", "scipy*", "__pycache__")
        shutil.copytree(sysconfig.get_path("purelib"), packages, ignore=ours, dirs_exist_ok=True)
        (packages / "aeval.pth").write_text(str(checkout))
        shutil.copy(uv.find_uv_bin(), checkout / ".venv/bin")

        def run(*arguments, **variables):
            # The cap on processes is the test's own, in case the sandbox's fails.
            command = ["env", *(f"{name}={value}" for name, value in variables.items())]
            command += ["bash", "-c", 'ulimit -u 300; exec .venv/bin/python "$@"', "-", *arguments]
            done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run.pytest = ["-m", "pytest", "-q", f"--basetemp={home}/t", "tests/sandbox", "tests/install"]
        run.pytest += [
            f"--ignore=tests/sandbox/test_{name}.py" for name in ("container", "doctor", "machines")
        ]
        yield run


def test_every_backend_holds(as_user):
    assert " passed" in as_user(*as_user.pytest, CI=os.environ.get("CI", ""))  # where none may skip


def test_an_unprivileged_container_gets_landlock_and_it_holds(as_user):
    docker = ["tests/support/machines.py", "docker", ".venv/bin/python"]
    assert " passed" in as_user(*docker, *as_user.pytest, "-k", "not none")


@pytest.mark.parametrize("mode", ["bubblewrap", "landlock", "landlock-alone"])
def test_forking_without_end_ends(as_user, mode):
    program = f"""
import pathlib
from aeval.sandbox.policy import Limits
from tests.support.trials import Trials, running
with Trials(pathlib.Path.home()) as trials:
    sandbox = trials.open({mode!r}, policy={{"limits": Limits(processes=60)}})
    print(sandbox.sh("bomb" + "shell() {{ bombs''hell | bombs''hell & }}; bombs''hell; sleep 99").limit)
    print(sandbox.sh("echo next").output, running("bomb" + "shell"))
"""
    backend(mode)
    assert as_user("-c", program) == "60 processes\nnext\n []\n"
