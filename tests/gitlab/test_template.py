"""The shipped YAML, held to GitLab's schema and really run by gitlab-ci-local."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.gitlab_skills import greeter
from tests.support.model_server import ModelServer, run
from tests.support.repos import PROJECT, clean_environment

TOOLS = PROJECT / ".tools" / "gitlab"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not TOOLS.is_dir(), reason="run .ci/install-gitlab")]


def open_with_pipeline(project, head, extra="", base=None):
    project.repo.aeval("init")
    pipeline = (project.repo.root / ".gitlab-ci.yml").read_text() + extra
    files = {".gitlab-ci.yml": pipeline, ".gitignore": ".gitlab-ci-local*\n"}
    return project.open(base=files | (base or {}), head=head)


def run_pipeline(project, variables, *jobs, installed=True):
    """Returns the jobs that failed, and the log. A stand-in on PATH notes which commands get the token."""
    root, tools = project.repo.root, project.repo.root.parent / "bin"
    tools.mkdir(exist_ok=True)
    if installed:
        script = f'echo "$1 ${{GITLAB_TOKEN:+token}}" >> {tools}/calls\nexec {sys.executable} -m aeval "$@"\n'
        (tools / "aeval").write_text(f"#!/bin/sh\n{script}")
        (tools / "aeval").chmod(0o755)
    path = [folder for folder in os.environ["PATH"].split(":") if not (Path(folder) / "aeval").exists()]
    (root / ".gitlab-ci-local-variables.yml").write_text(json.dumps(variables))
    shutil.rmtree(root / ".gitlab-ci-local" / "artifacts", ignore_errors=True)
    done = subprocess.run(
        [
            TOOLS / "node_modules/.bin/gitlab-ci-local",
            "--shell-isolation",
            "--force-shell-executor",
            "--no-color",
            *jobs,
        ],
        cwd=root,
        env=clean_environment(PATH=":".join([str(tools), *path])),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    print(done.stdout)
    assert re.search(r"(?m)^ PASS ", done.stdout)
    # Its exit code can't be relied on where a job has allow_failure:exit_codes.
    return set(re.findall(r"(?m)^ (?:FAIL|WARN) +(aeval:\w+)", done.stdout)), done.stdout


def comparable(value):
    """A result, less what differs between any two runs."""
    if isinstance(value, dict):
        dropped = {"seconds", "started", "folder"} | ({"id"} if "schema" in value else set())
        return {key: comparable(each) for key, each in value.items() if key not in dropped}
    return list(map(comparable, value)) if isinstance(value, list) else value


def test_the_shipped_files_pass_gitlabs_schema(repo):
    repo.aeval("init")
    files = [
        PROJECT / ".gitlab-ci.yml",
        repo.root / ".gitlab-ci.yml",
        repo.root / ".gitlab/aeval.gitlab-ci.yml",
    ]
    check = [TOOLS / "venv/bin/check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", *files]
    subprocess.run(check, check=True)


def test_three_shards_give_the_unsharded_result_and_only_post_gets_the_token(project):
    head = greeter("a") | greeter("b", "greeet") | greeter("c") | greeter("d", "greeet", contract=False)
    request = open_with_pipeline(project, head, "\naeval:run:\n  parallel: 3\n")
    failed, log = run_pipeline(project, request.variables())
    assert failed == {"aeval:verdict"}
    assert sorted(re.findall(r"aeval:verdict .*LV1 +(\S+)", log)) == [
        f"skills/{name}/SKILL.md:10" for name in "bd"
    ]
    assert len(request.threads) == 2 and "2 of 4 skills failed" in request.summary
    calls = sorted((project.repo.root.parent / "bin" / "calls").read_text().splitlines())
    assert calls == ["check ", "merge ", "merge token", "post token", "run ", "run ", "run "]

    repo, variables = project.repo, request.variables(token=False)
    sharded = json.loads(
        (repo.root / ".gitlab-ci-local/artifacts/aevalOgpost/.aeval/result.json").read_text()
    )
    shutil.rmtree(repo.root / ".aeval")
    repo.aeval("run", "--runtime", "literal", "--grader", "none", "--out", ".aeval/run", env=variables)
    repo.aeval("check", "--out", ".aeval/check", env=variables)
    repo.aeval("merge", ".aeval/run", ".aeval/check")
    assert comparable(sharded) == comparable(repo.result())


def test_an_environment_error_fails_another_job_than_a_defect_does(project):
    head = greeter("a")
    head["skills/a/eval.config"] += "requires: {commands: [no-such-program]}\n"
    request = open_with_pipeline(project, head)
    assert run_pipeline(project, request.variables())[0] == {"aeval:run"}
    assert "not all could be judged" in request.summary and not request.threads


def test_a_defect_fails_the_verdict_beside_another_skills_unreadable_contract(project):
    head = greeter("a") | greeter("b")
    head["skills/a/eval.config"] = head["skills/a/eval.config"].replace("path: hello", "path: bye")
    head["skills/b/eval.config"] = head["skills/b/eval.config"].replace("follow", "folow")
    request = open_with_pipeline(project, head)
    assert {"aeval:run", "aeval:verdict"} <= run_pipeline(project, request.variables())[0]
    assert "1 of 2 skills failed, and a contract needs mending" in request.summary


def test_a_price_or_a_variable_is_not_taken_for_a_model(project):
    settings = "env:\n  MODEL: small\nprices:\n  openai/my-model: {input: 1, output: 2}\n"
    request = open_with_pipeline(project, greeter("a"), base={"aeval.yaml": settings})
    failed, log = run_pipeline(project, request.variables(token=False))
    assert not failed and "There is no model key here" in log


def test_a_missing_key_is_an_error_except_in_a_fork_which_passes_with_no_token(project):
    request = open_with_pipeline(project, greeter("a"))
    variables = request.variables(token=False) | {"AEVAL_MODEL": "openai/some-model"}
    assert "aeval:run" in run_pipeline(project, variables)[0]
    assert run_pipeline(project, variables | {"CI_PROJECT_ID": "8"})[0] == set()
    assert not project.gitlab.log
    assert (project.repo.root / ".aeval" / "report.html").exists()


def test_a_model_that_the_target_branch_names_is_never_quietly_dropped(project):
    named = {"aeval.yaml": '\ufeff"model": openai/some-model\r\n'}
    request = open_with_pipeline(project, greeter("a") | {"aeval.yaml": "jobs: 2\n"}, base=named)
    failed, log = run_pipeline(project, request.variables(token=False))
    assert "aeval:run" in failed and "OPENAI_API_KEY" in log


def test_each_job_installs_all_that_it_needs_from_the_source(project):
    own_step = "\naeval:run:\n  before_script: [echo mine]\n"
    request = open_with_pipeline(project, greeter("a", "greeet"), own_step)
    variables = request.variables() | {"AEVAL_SOURCE": PROJECT.as_uri()}
    failed, log = run_pipeline(project, variables, installed=False)
    assert failed == {"aeval:verdict"} and re.search(r"aeval:verdict .*LV1 +skills/a/SKILL.md", log)
    assert len(request.threads) == 1 and "Traceback" not in log


def test_the_verdict_does_not_pass_without_the_runs_artifacts(project):
    overridden = "\naeval:run:\n  artifacts: {paths: [README.md]}\n"
    request = open_with_pipeline(project, greeter("a"), overridden)
    assert "aeval:verdict" in run_pipeline(project, request.variables(token=False))[0]


def test_the_default_branch_only_reads_reactions(project):
    request = open_with_pipeline(project, greeter("a"))
    request.merge()
    failed, log = run_pipeline(project, project.gitlab.default_branch_variables())
    assert failed == set() and "aeval:run" not in log
    assert "Read the reactions" in log


def test_the_default_branch_has_a_code_quality_report_to_compare_with_even_with_no_token(project):
    # gitlab-ci-local keeps no report unless it is among the paths.
    open_with_pipeline(
        project, greeter("a"), "\naeval:post:\n  artifacts: {paths: [.aeval/codequality.json]}\n"
    )
    assert run_pipeline(project, project.gitlab.default_branch_variables() | {"GITLAB_TOKEN": ""})[0] == set()
    (report,) = (project.repo.root / ".gitlab-ci-local/artifacts").rglob("codequality.json")
    assert json.loads(report.read_text()) == []


def test_the_next_pipeline_reuses_the_models_replies(project):
    request = open_with_pipeline(project, greeter("a"))
    script = [run("python .agents/skills/a/scripts/hello.py greet --out hello.txt"), "Done."]
    with ModelServer(script) as model:
        for _ in range(2):
            assert run_pipeline(project, request.variables() | model.env("openai"))[0] == set()
            assert len(model.requests) == 3  # with the review
    assert "3 reused" in request.summary
