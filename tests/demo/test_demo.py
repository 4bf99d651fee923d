import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.model_server import ModelServer, run
from tests.support.repos import GIT_IDENTITY, PROJECT, Repo, clean_environment

SEGMENT = "python3 .agents/skills/segmentation/scripts/segment.py"
AGENT = {
    "Segment cells.pgm": [
        run("cat .agents/skills/segmentation/SKILL.md"),
        run(f"{SEGMENT} threshold cells.pgm --out artifacts/mask.pgm"),
        run(f"{SEGMENT} measure artifacts/mask.pgm --out artifacts/regions.json"),
        lambda chat: chat.last,
    ],
    "How many pixels": [run(f"{SEGMENT} inspect cells.pgm"), lambda chat: chat.last],
}


def demo(folder, *arguments, **variables):
    """Runs it outside any repository, for a user of whom git knows nothing."""
    env = {name: value for name, value in clean_environment().items() if name not in GIT_IDENTITY}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull} | variables
    command = [sys.executable, "-m", "aeval", "demo", *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=180)


def test_the_demo_breaks_catches_and_mends_a_skill_in_ci_with_no_key(tmp_path):
    done = demo(
        tmp_path, "--keep", "kept", CI="true", GITLAB_CI="true", CI_MERGE_REQUEST_DIFF_BASE_SHA="0" * 40
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "LV1" in done.stdout
    kept = Repo(tmp_path / "kept")
    assert "binarize" in kept.git("show", "HEAD:skills/segmentation/SKILL.md")
    assert kept.git("diff", "main") == ""
    assert [skill["verdict"] for skill in kept.result()["skills"]] == ["pass"]


@pytest.mark.slow
def test_the_demo_uses_the_model_that_the_users_repository_names(repo, tmp_path):
    repo.write({"aeval.yaml": "model: openai/scripted\n"}).commit()
    with ModelServer(AGENT) as server:
        variables = {name: value for name, value in server.env().items() if name != "AEVAL_MODEL"}
        done = demo(repo.root, "--keep", tmp_path / "kept", **variables)

    assert done.returncode == 0, done.stdout + done.stderr
    assert Repo(tmp_path / "kept").result()["model"] == "openai/scripted"
    assert repo.git("status", "--porcelain") == ""


def test_the_demo_stops_when_a_stage_does_not_end_as_it_says(tmp_path):
    done = demo(tmp_path, "--model", "openai/no-key-for-this")

    assert done.returncode in (2, 3)
    assert "OPENAI_API_KEY" in done.stdout + done.stderr
    assert "The demo stops here" in done.stderr
    assert "aeval apply" not in done.stdout


def test_the_demo_leaves_a_folder_that_is_in_use_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    done = demo(tmp_path, "--keep", ".")

    assert done.returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_the_sample_skills_pass_with_no_key(repo):
    for folder in ("skills", "eval_configs"):
        shutil.copytree(PROJECT / folder, repo.root / folder, ignore=shutil.ignore_patterns("aice"))
    repo.commit()

    done = repo.aeval("run", "--all", "--json")

    assert done.returncode == 0, done.stdout + done.stderr
    skills = json.loads(done.stdout)["skills"]
    assert {skill["name"]: skill["contract"] for skill in skills} == {
        "aeval": None,
        "csv-profile": "skill",
        "release-notes": "central",
        "segmentation": "skill",
    }
    assert [case["verdict"] for skill in skills for case in skill["cases"]] == ["pass"] * 6
    assert [found for skill in skills for found in skill["suggestions"]] == []


@pytest.mark.slow
def test_the_demo_works_from_an_installed_wheel(tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, PROJECT]
    subprocess.run(install, check=True)
    assert (site / "aeval/samples/segmentation/eval.config").is_file()

    done = demo(tmp_path, PYTHONPATH=str(site))

    assert done.returncode == 0, done.stdout + done.stderr
