"""The hook, installed by pre-commit from this project's files and run by real commits."""

import shutil
import subprocess

import pytest

from tests.support.github_schemas import TOOLS
from tests.support.gitlab_skills import greeter
from tests.support.repos import PROJECT, Repo, clean_environment

PRE_COMMIT = TOOLS / "venv/bin/pre-commit"


@pytest.mark.slow
@pytest.mark.skipif(not PRE_COMMIT.exists(), reason="run .ci/install-github")
def test_a_commit_that_breaks_a_skill_is_refused(repo, tmp_path):
    hooks = Repo(tmp_path / "hooks")
    for name in Repo(PROJECT).git("ls-files", "-z").strip("\0").split("\0"):
        if (PROJECT / name).is_file() and not name.startswith("tests/"):
            (hooks.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, hooks.root / name, follow_symlinks=False)
    config = f"repos: [{{repo: {hooks.root}, rev: {hooks.commit()}, hooks: [{{id: aeval-check}}]}}]\n"
    repo.write(greeter("a") | greeter("old", "greeet") | {".pre-commit-config.yaml": config}).commit()

    def run(*command, at=repo):
        env = clean_environment(PRE_COMMIT_HOME=str(tmp_path / "home"))
        done = subprocess.run(command, cwd=at.root, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert run(PRE_COMMIT, "install")[0] == 0
    repo.write({"-notes é.md": "a\n", "skills/a/NOTES.md": "a\n"}).git("add", "-A")
    code, output = run("git", "commit", "-m", "Leave the broken skill alone")
    assert code == 0 and "Passed" in output, output

    # In a linked worktree, git gives its hooks a GIT_DIR, and with -a an index of their own.
    repo.git("worktree", "add", "-q", str(tmp_path / "linked"))
    linked = Repo(tmp_path / "linked").write(greeter("a", "greeet"))
    code, output = run("git", "commit", "-am", "Break it", at=linked)
    assert code == 1 and "skills/a/SKILL.md:10" in output and "skills/old" not in output
    assert linked.git("status", "--porcelain") == "M skills/a/SKILL.md"
    assert linked.aeval("apply").returncode == 0 and linked.git("status", "--porcelain") == ""

    repo.git("rm", "-q", "skills/a/scripts/hello.py")
    code, output = run("git", "commit", "-m", "Delete its script")
    assert code == 1 and "hello.py" in output
    repo.git("reset", "-q", "--hard")
    code, output = run("env", "CI=true", PRE_COMMIT, "run", "--all-files")
    assert code == 1 and "skills/old/SKILL.md:10" in output


def test_a_hooks_files_select_their_skills_but_none_that_is_excluded(repo):
    files = greeter("a") | greeter("b") | greeter("c", "greeet") | {"aeval.yaml": "exclude: [skills/c]\n"}
    repo.write(files).commit()
    done = repo.aeval("check", "--files", "--", "aeval.yaml", "skills/a/SKILL.md", "skills/c/SKILL.md")
    assert done.returncode == 0 and [each["path"] for each in repo.result()["skills"]] == ["skills/a"]
