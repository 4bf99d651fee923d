"""The shipped workflows and action: linted by actionlint and zizmor, and really run by act."""

import shutil
import subprocess

import pytest

from tests.support.github_actions import Actions
from tests.support.github_schemas import TOOLS
from tests.support.gitlab_skills import greeter
from tests.support.model_server import ModelServer, run
from tests.support.repos import PROJECT, clean_environment

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (TOOLS / "conda").is_dir(), reason="run .ci/install-github, with micromamba"),
]
GREEN = {"test": True, "verdict": True}


def open_with_workflows(project, head, base=None, edits=()):
    project.repo.aeval("init", "--forge", "github")
    workflow = project.repo.root / ".github/workflows/aeval.yml"
    for old, new in edits:
        assert old in workflow.read_text()
        workflow.write_text(workflow.read_text().replace(old, new))
    return project.open(base=base, head=head)


def run_both(actions, request):
    """The pull request's run, then the one that posts its result."""
    variables = request.variables(merged_result=True)
    passed, log = actions.run(variables)
    assert actions.run(request.relayed_variables(id=int(variables["GITHUB_RUN_ID"])))[0] == {"post": True}
    return passed, log


def test_the_shipped_files_pass_actionlint_and_zizmor(repo):
    repo.aeval("init", "--forge", "github")
    env = clean_environment(PATH=f"{TOOLS}/conda/bin:{TOOLS}/venv/bin:/usr/bin:/bin")
    subprocess.run(["actionlint"], cwd=repo.root, env=env, check=True)
    audit = ["zizmor", "--offline", "--strict-collection", ".", PROJECT / "action.yml"]
    subprocess.run(audit, cwd=repo.root, env=env, check=True)


def test_a_broken_skill_is_red_gets_a_thread_and_is_green_once_that_is_applied(project):
    sound = greeter("a") | greeter("b")
    head = greeter("a", "greeet") | {"skills/a/NOTES.md": "a\n", "skills/b/NOTES.md": "b\n"}
    request = open_with_workflows(project, head, sound, [("shard: [1/1]", "shard: [1/2, 2/2]")])
    actions = Actions(project)
    passed, log = run_both(actions, request)
    assert passed == {"test": True, "verdict": False}
    assert "::error file=skills/a/SKILL.md,line=10" in log
    assert "1 of 2 skills failed" in request.summary and len(request.threads) == 1
    assert [line for line in actions.calls.read_text().splitlines() if "token" in line] == ["post token"]

    request.apply(*request.threads, resolve=False)
    project.pull()
    assert run_both(actions, request)[0] == GREEN
    assert "2 skills passed" in request.summary and request.threads[0]["resolved"]

    request.merge()
    passed, log = actions.run(project.forge.default_branch_variables())
    assert passed == {"post": True} and "reactions to 1 earlier thread" in log


def test_a_missing_key_is_red_except_in_a_fork_whose_code_the_posting_job_never_runs(project):
    head = greeter("a")
    request = open_with_workflows(project, head, {"aeval.yaml": "model: openai/some-model\n"})
    actions = Actions(project)
    passed, log = actions.run(request.variables(merged_result=True))
    assert passed == {"test": False, "verdict": False} and "OPENAI_API_KEY" in log

    request.fork = True
    action = project.repo.root / ".github/actions/aeval/action.yml"
    project.push(
        {str(action): action.read_text().replace('  set -f\n        "$AEVAL" post', "  exit 9 #").encode()}
    )
    assert "exit 9" in action.read_text()
    assert run_both(actions, request)[0] == GREEN
    assert "1 skill passed" in request.summary and "fork's own run" in request.summary


def test_a_branch_from_before_the_workflows_is_tested_and_gets_its_thread_on_its_own_lines(project):
    repo, request = project.repo, project.open(greeter("a"), greeter("a", "greeet"))
    repo.git("checkout", "-q", "main")
    repo.aeval("init", "--forge", "github")
    manifest = repo.root / "skills/a/SKILL.md"
    manifest.write_text(manifest.read_text().replace("# a\n", "# a\n\nIt greets.\n"))
    request.start_sha = repo.commit()
    repo.git("push", "-q", "origin", "main")
    assert run_both(Actions(project), request)[0] == {"test": True, "verdict": False}
    (thread,) = request.threads
    assert thread["lines"] == (10, 10) and thread["notes"][0]["suggestions"]


def test_the_next_run_reuses_the_models_replies_even_in_a_merge_queue(project):
    request = open_with_workflows(project, greeter("a"), edits=[("secrets.OPENAI_API_KEY", "'a-key'")])
    actions, variables = Actions(project), request.variables(merged_result=True)
    group = {"merge_group": {"base_sha": request.start_sha, "head_sha": variables["GITHUB_SHA"]}}
    queue = project.forge.variables(
        True, "merge_group", group, "refs/heads/gh-readonly-queue/main/pr-1", variables["GITHUB_SHA"]
    )
    script = [run("python .agents/skills/a/scripts/hello.py greet --out hello.txt"), "Done."]
    with ModelServer(script) as model:
        for each in (variables, queue):
            passed, log = actions.run(each, model.env("openai"))
            assert (passed, len(model.requests)) == (GREEN, 3)  # with the review
    assert "3 reused" in log


def test_the_action_alone_installs_aeval_from_its_own_repository_and_gates(project):
    workflow = """
        on: pull_request
        jobs:
          skills:
            runs-on: ubuntu-24.04
            steps:
              - uses: actions/checkout@v7
                with: {fetch-depth: 0, persist-credentials: false}
              - uses: ./.github/aeval
        """
    own = project.repo.root / ".github/aeval"
    for name in ("aeval", "skills/segmentation"):
        shutil.copytree(PROJECT / name, own / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("action.yml", "pyproject.toml", "README.md", "Containerfile"):
        if (PROJECT / name).exists():
            shutil.copy(PROJECT / name, own)
    request = project.open({".github/workflows/own.yml": workflow}, greeter("a", "greeet"))
    passed, log = Actions(project, installed=False).run(request.variables(merged_result=True))
    assert passed == {"skills": False} and "::error file=skills/a/SKILL.md,line=10" in log
