import pytest
import yaml

from aeval.forges import setup
from tests.gitlab.test_setup import pretend_installed_from
from tests.support.results import invoke


@pytest.mark.parametrize(
    ("remote", "files", "expected"),
    [
        ("git@GitHub.com:team/gitlab-skills.git", {".gitlab-ci.yml": ""}, setup.ACTION),
        ("https://github@gitlab.example.com/github/skills", {".github/workflows/a.yml": ""}, setup.TEMPLATE),
        ("ssh://git@code.example.com:22/skills", {".github/workflows/a.yml": ""}, setup.ACTION),
        ("https://code.example.com/skills", {}, setup.TEMPLATE),
    ],
)
def test_the_remotes_host_chooses_the_forge_and_else_its_ci_files(repo, remote, files, expected):
    repo.write(files).git("remote", "add", "upstream", remote)
    assert invoke(repo.root, "init")[0] == 0
    assert [name for name in (setup.ACTION, setup.TEMPLATE) if (repo.root / name).exists()] == [expected]


def test_the_workflows_know_the_source_and_the_default_branch_and_overwrite_nothing(repo, monkeypatch):
    pretend_installed_from(monkeypatch, {"url": "https://example.com/aeval.whl"})
    repo.write({".github/workflows/aeval.yml": "# edited\n"})
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/2")
    assert "Kept your .github/workflows/aeval.yml" in invoke(repo.root, "init", "--forge", "github")[1]
    assert (repo.root / ".github/workflows/aeval.yml").read_text() == "# edited\n"
    inputs = yaml.safe_load((repo.root / setup.ACTION).read_text())["inputs"]
    assert (inputs["source"]["default"], inputs["args"]["default"]) == ("https://example.com/aeval.whl", "")
    assert 'branches: ["release/2"]' in (repo.root / ".github/workflows/aeval-post.yml").read_text()


def test_the_job_that_tests_skills_fetches_their_large_files(repo):
    invoke(repo.root, "init", "--forge", "github")
    jobs = yaml.safe_load((repo.root / ".github/workflows/aeval.yml").read_text())["jobs"]
    assert jobs["test"]["steps"][0]["with"]["lfs"] is True


def test_init_says_what_it_guessed_and_which_skills_would_be_red_from_the_start(repo):
    def skill(name, contract):
        manifest = f"---\nname: {name}\ndescription: Greets.\n---\n"
        return {f"{name}/SKILL.md": manifest, f"{name}/eval.config": contract}

    repo.write(skill("keyless", "evals: [{commands: ['true']}]"))
    said = invoke(repo.root, "init")[1]
    assert "--forge github" in said and "will be red" not in said

    repo.write(
        skill("agent", "evals: [{prompt: Greet., assertions: [It greets.]}]") | skill("broken", "evals: 3")
    )
    said = invoke(repo.root, "init", "--forge", "github")[1]
    assert "1 skill will be red, for a contract" in said and "1 skill will be red, since every case" in said
    assert "`--skip-tag needs-agent` in the workflow's `args`" in said and "names no forge" not in said
