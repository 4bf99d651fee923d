"""aeval in GitHub's jobs: the base, forks, and what a job shows with no token."""

import json
import re
from pathlib import Path

import pytest

from aeval import store
from aeval.forges import post
from tests.support.gitlab_skills import greeter
from tests.support.repos import Repo
from tests.support.results import MANIFEST, invoke, result, skill, suggestion

slow = pytest.mark.slow


def commands(log):
    """The lines that GitHub's runner would obey."""
    return [line for line in re.split(r"\r\n?|\n", log) if line.lstrip().startswith("::") or "##[" in line]


def pipeline(project):
    """What the two workflows do. Returns the gate's exit code."""
    repo, request = project.repo, project.request
    tokenless = request.variables(token=False) | {"AEVAL_FALLBACK": "literal"}
    repo.aeval("check", "--out", ".aeval/check", env=tokenless)
    repo.aeval("run", "--out", ".aeval/run", env=tokenless)
    gate = repo.aeval("merge", ".aeval/check", ".aeval/run")
    code, output = project.run_post(env=request.relayed_variables())
    assert code == 0 and "Warning" not in output, output
    return gate.returncode


@slow
def test_a_broken_skill_fails_gets_a_thread_and_passes_once_the_suggestion_is_applied(project):
    sound = greeter("tested") | greeter("bare", contract=False)
    broken = greeter("tested", "greeet") | greeter("bare", "greeet", contract=False)
    request = project.open(base=sound, head=broken | {"skills/tested/NOTES.md": "a\n"})
    assert pipeline(project) == 1
    assert "2 skills failed" in request.summary and len(request.reviews) == 1
    assert [thread["lines"] for thread in request.threads] == [(10, 10), (10, 10)]

    request.apply(*request.threads, resolve=False)
    project.pull()
    assert pipeline(project) == 0
    assert "1 skill passed" in request.summary
    assert [thread["resolved"] for thread in request.threads] == [True, True]
    assert request.references == []


@pytest.mark.parametrize(
    "checkout", ["merge", pytest.param("head", marks=slow), pytest.param("queue", marks=slow)]
)
def test_only_the_change_is_selected_and_it_is_held_to_its_bases_settings(project, tmp_path, checkout):
    repo, github = project.repo, project.forge
    request = project.open(
        greeter("a") | greeter("b") | {"aeval.yaml": "jobs: 2"},
        greeter("a", "greeet") | {"aeval.yaml": "exclude: [skills]"},
    )
    repo.git("checkout", "-q", "main")
    target = repo.write(greeter("b", "other")).commit()
    repo.git("push", "-q", "origin", "main")
    request.start_sha = target
    variables = request.variables(merged_result=True, token=False)
    if checkout == "queue":
        group = {"merge_group": {"base_sha": target, "head_sha": variables["GITHUB_SHA"]}}
        variables = github.variables(True, "merge_group", group, "refs/heads/gh-readonly-queue/main/pr-1")
    job = Repo(tmp_path / "job")
    job.git("remote", "add", "origin", github.bare.as_uri())
    job.git("fetch", "-q", "--depth=1", "origin", f"refs/pull/1/{'head' if checkout == 'head' else 'merge'}")
    job.git("checkout", "-q", "FETCH_HEAD")
    assert job.aeval("check", env=variables).returncode == 1
    assert [each["path"] for each in job.result()["skills"]] == ["skills/a"]
    if checkout == "queue":
        assert "merge queue" in job.aeval("post", env=variables).stdout and github.log == []
    else:
        assert invoke(job.root, "post", env=request.variables())[0] == 0
        assert len(request.threads) == 1


@slow
def test_a_checkout_of_the_target_never_passes_for_the_pull_request(project):
    request = project.open(greeter("a"), greeter("a", "greeet"))
    project.repo.git("checkout", "-q", "main")
    done = project.repo.aeval("check", env=request.variables() | {"GITHUB_EVENT_NAME": "pull_request_target"})
    assert done.returncode == 2 and "test nothing" in done.stderr
    done = project.repo.aeval("check", env=request.variables() | {"GITHUB_EVENT_PATH": "missing.json"})
    assert done.returncode == 2 and "missing.json" in done.stderr


@slow
def test_a_missing_key_is_an_error_except_in_a_fork(project):
    request = project.open({"aeval.yaml": "model: openai/some-model\n"}, greeter("a"))
    for request.fork, expected in ((False, 3), (True, 0)):
        done = project.repo.aeval("run", env=request.variables(token=False) | {"AEVAL_FALLBACK": "literal"})
        assert done.returncode == expected, done


def test_with_no_token_there_are_annotations_and_a_summary_and_no_text_is_a_command(project):
    request = project.open()
    text = "50%\n::error::a\r \u2003::add-mask::b\n x ##[error]c @all GH-1"
    found = [
        suggestion(f"{text} {number}", evidence=text, path=f"{MANIFEST},\n::x::") for number in range(11)
    ]
    found.insert(0, suggestion("fixable", line=10, patch=project.patch("broken", "mended")))
    project.save(skill(*found, suggestion("advice", level="LV2"), reason=text, name=f"::{text}"))
    variables = request.variables(token=False)
    done = project.repo.aeval("post", env=variables)
    assert (done.returncode, project.forge.log) == (0, [])
    annotations = commands(done.stdout)
    assert (
        annotations[0] == f"::error file={MANIFEST},line=10,title=aeval LV1::fixable%0Aexit 2: no such action"
    )
    assert annotations[1].startswith(
        f"::error file={MANIFEST}%2C%0A%3A%3Ax%3A%3A,line=1,title=aeval LV1::50%25"
    )
    assert [line.split()[0] for line in annotations] == ["::error"] * 10 + ["::warning"]
    page = Path(variables["GITHUB_STEP_SUMMARY"]).read_text()
    assert "1 skill failed" in page and "+mended" in page and "git apply" in page and "`GH-1`" in page

    for arguments in (["merge", ".aeval"], ["post", "--dry-run"], ["merge", ".aeval", "--json"]):
        done = project.repo.aeval(*arguments, env=variables)
        assert "add-mask" in done.stdout and commands(done.stdout + done.stderr) == []
    assert json.loads(done.stdout)["skills"][0]["reason"] == text


def test_a_forks_result_is_posted_to_its_own_pull_request_and_counts_for_nothing(
    project, tmp_path, monkeypatch
):
    github, trusting = project.forge, "autonomy: {default_level: full, always_autonomous: [skills]}\n"
    victim = project.open({"aeval.yaml": trusting})
    project.repo.git("checkout", "-q", "-b", "theirs", "main")
    project.repo.write({MANIFEST: project.text(_5="broken")}).commit()
    project.repo.git("push", "-q", "origin", "theirs")
    fork = github.open("theirs")
    fork.fork, head = True, fork.head
    found = skill(suggestion(line=5, patch=project.patch("broken", "mended")))
    project.repo.git(
        "clone", "-q", "--single-branch", "-b", "main", github.bare.as_uri(), str(tmp_path / "job")
    )
    Repo(tmp_path / "job").git("remote", "set-url", "origin", f"{github.url}/{github.path}.git")

    def relay(claimed, **run):
        store.save(result(found, head=claimed), tmp_path / "artifact")
        return invoke(
            tmp_path / "job", "post", tmp_path / "artifact", "--apply", env=fork.relayed_variables(**run)
        )

    assert "Nothing is posted" in relay(victim.head)[1]
    assert "Nothing is posted" in relay(victim.head, head_sha=victim.head, head_branch="feature")[1]
    assert github.writes == []
    assert relay(head)[0] == 0
    assert (len(fork.threads), fork.head, victim.notes) == (1, head, {})
    assert "fork's own run" in fork.summary
    assert "aeval-ledger" not in github.git.say("branch")

    fork.react(fork.threads[0], "thumbsup")
    fork.state = "closed"
    assert "0 earlier threads" in invoke(tmp_path / "job", "post", env=github.variables())[1]
    monkeypatch.setattr(post, "MOST_BYTES", 100)
    assert relay(head)[0] == 2


@slow
def test_a_branch_that_is_proposed_twice_gets_each_result_in_its_own_pull_request(project):
    to_main = project.open()
    project.repo.git("push", "-q", "origin", "HEAD:refs/heads/release")
    project.push({MANIFEST: project.text(_10="worse")})
    to_release = project.forge.open("feature", "release")
    project.save(skill(suggestion()), base=to_release.base)
    assert project.run_post(env=to_main.relayed_variables())[0] == 0
    assert (len(to_main.threads), len(to_release.threads)) == (0, 1)
