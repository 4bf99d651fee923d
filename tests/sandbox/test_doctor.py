import subprocess
import sys

import pytest

from tests.support.machines import path_without
from tests.support.repos import clean_environment


def test_doctor_names_what_works_and_the_remedy_for_a_missing_key(repo):
    done = repo.aeval("doctor", env={"AEVAL_MODEL": "openai/some-model", "AEVAL_SANDBOX": "none"})
    assert done.returncode == 3
    for line in ("ok    git 2", "ok    Trials have pip", "ok    Trials have uv", "note  Skills run with all"):
        assert line in done.stdout
    assert (
        "FAIL  openai/some-model can't be used\n      openai/some-model needs OPENAI_API_KEY" in done.stdout
    )


@pytest.mark.slow
def test_doctor_passes_outside_a_repository_and_shows_no_key(repo, tmp_path):
    done = repo.aeval("doctor", cwd=tmp_path, env={"AEVAL_MODEL": "openai/m", "OPENAI_API_KEY": "sk-dummy"})
    assert done.returncode == 0, done.stdout
    assert "isn't in a git repository" in done.stdout
    assert "sk-dummy" not in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="takes the sandboxes away with seccomp")
def test_with_no_sandbox_to_be_had_aeval_refuses_and_names_the_way_round(repo, tmp_path):
    program = (
        "import seccompy; rules = seccompy.Filter(); rules.errno('seccomp', 38); rules.load();"
        "from aeval.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "doctor"]
    env = clean_environment(PATH=path_without(tmp_path / "bin", "docker", "podman"))
    done = subprocess.run(command, cwd=repo.root, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (3, "")
    assert "No sandbox works here" in done.stdout
    assert "--sandbox none" in done.stdout


def test_doctor_reads_the_variables_outside_a_repository_as_a_run_would(repo, tmp_path):
    done = repo.aeval("doctor", cwd=tmp_path, env={"AEVAL_SANDBOX": "landlok"})
    assert done.returncode == 3
    assert "Did you mean `landlock`?" in done.stdout
