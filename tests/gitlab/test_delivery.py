"""Everything is posted once, whatever happens to the job or to GitLab."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from aeval.forges import client
from aeval.records.result import Shard
from tests.support.gitlab_server import Fault
from tests.support.results import MANIFEST, SKILL, invoke, skill, suggestion


def several(count):
    return skill(*(suggestion(f"defect {number}", line=number % 30 + 1) for number in range(count)))


def titles(threads):
    return sorted(int(re.search(r"defect (\d+)", thread["notes"][0]["body"])[1]) for thread in threads)


def test_a_rerun_writes_nothing(project):  # reviewdog#1150
    project.open()
    project.post(several(3))
    project.gitlab.log.clear()
    assert project.run_post()[0] == 0
    assert project.gitlab.writes == []


def test_a_reply_and_a_push_that_moves_the_line_add_no_thread(project):  # danger#835, danger-js#1380
    request = project.open()
    (thread,) = project.post(skill(suggestion(line=10, patch=project.patch("broken", "mended"))))
    request.reply(thread, "Looking at it.")
    notes, summary = list(request.notes), request.summary
    project.push({MANIFEST: "above\n" + project.text(_10="broken")})
    (thread,) = project.post(skill(suggestion(line=11, patch=project.patch("broken", "mended"))))
    assert list(request.notes) == notes
    assert request.summary != summary and request.head[:8] in request.summary
    assert thread["notes"][0]["suggestions"][0]["appliable"]


def test_a_job_that_stopped_halfway_is_finished_by_the_next(project):  # claude-code-gauntlet#132
    request = project.open(head={MANIFEST: project.text(_2="broken", _28="broken")})
    in_two_parts = suggestion("defect 0", patch=project.patch("broken", "mended"))
    project.save(skill(in_two_parts, suggestion("defect 1")))
    project.gitlab.faults.append(outage := Fault("POST .*/discussions", 503, skip=1, times=100))
    code, output = project.run_post()
    assert (code, len(request.threads)) == (3, 1)
    assert "Retry the job" in output
    outage.times = 0
    assert project.run_post()[0] == 0
    assert titles(request.threads) == [0, 0, 1]


@pytest.mark.parametrize("status", [500, None])
def test_an_error_after_a_write_creates_no_duplicate(project, status):
    request = project.open()
    project.gitlab.faults += [
        Fault("POST .*/notes", status, after_write=True, times=100),
        Fault("POST .*/discussions", status, after_write=True, times=2),
        Fault("GET .*/discussions", status, times=2),
    ]
    assert titles(project.post(several(3))) == [0, 1, 2]
    assert [len(thread["notes"]) for thread in project.post(skill())] == [2, 2, 2]
    assert "passed" in request.summary


@pytest.mark.slow
def test_two_jobs_that_post_at_once_leave_each_note_once(project):
    request = project.open()
    project.save(several(20))
    project.gitlab.note_limit = (10, 0.2)  # keeps both at it for long enough to overlap
    variables = request.variables()
    with ThreadPoolExecutor() as jobs:
        done = list(jobs.map(lambda _: project.repo.aeval("post", env=variables), range(2)))
    assert [each.returncode for each in done] == [0, 0]
    assert titles(request.threads) == list(range(20))
    assert "20 blocking defects" in request.summary


def test_a_gitlab_that_hangs_is_given_up_on(project, monkeypatch):
    project.open()
    project.save(several(1))
    monkeypatch.setattr(client, "TIMEOUT", 0.05)
    variables = project.request.variables()
    monkeypatch.setattr(project.gitlab._server, "handle_error", lambda *_: None)
    monkeypatch.setattr(project.gitlab, "lock", threading.Lock())
    with project.gitlab.lock:
        code, output = project.run_post(env=variables)
    assert code == 3 and "timed out" in output


@pytest.mark.parametrize("count", [110, pytest.param(500, marks=pytest.mark.slow)])
def test_many_findings_post_within_the_rate_limit_with_none_lost_or_repeated(project, count):
    project.open()
    project.gitlab.note_limit = (60, 0.5 if count < 500 else 2)
    project.gitlab.faults.append(Fault("POST .*/discussions", 429, skip=5))
    project.gitlab.faults.append(Fault("POST .*/discussions", after_write=True, skip=102))
    assert titles(project.post(several(count))) == list(range(count))
    refused = [line for line, status in project.gitlab.log if status == 429]
    assert 0 < len(refused) < count / 5
    project.gitlab.log.clear()
    assert project.run_post()[0] == 0
    assert project.gitlab.writes == []


def test_a_result_for_an_older_head_is_not_posted(project):
    project.open()
    project.save(several(1))
    project.push({f"{SKILL}/more.md": "more\n"})
    code, output = project.run_post()
    assert code == 0 and "Nothing is posted" in output
    assert project.gitlab.writes == []


def test_one_shard_is_not_posted_as_the_whole(project):
    project.open()
    project.save(several(1), shard=Shard(1, 3))
    code, output = project.run_post()
    assert code == 2 and "aeval merge" in output


def test_a_dry_run_prints_and_changes_nothing(project):
    request = project.open()
    project.save(
        skill(suggestion(line=10, patch=project.patch("broken", "mended"))),
        base=project.repo.git("rev-parse", "main"),
    )
    for env in (request.variables(), {"NO": "pipeline"}):
        code, output = project.run_post("--dry-run", "--apply", env=env)
        assert code == 0
        assert f"New thread on {MANIFEST}:10" in output and "```suggestion:-0+0\nmended" in output
    assert project.gitlab.writes == []
    assert project.gitlab.git.say("branch", "--format=%(refname:short)").split() == ["feature", "main"]


def test_no_token_is_no_error_and_a_bad_one_is_named(project):
    request = project.open()
    project.save(several(1))
    code, output = project.run_post(env=request.variables(token=False))
    assert (code, project.gitlab.log) == (0, []) and "GITLAB_TOKEN isn't set" in output
    code, output = project.run_post(env=request.variables() | {"GITLAB_TOKEN": "expired-secret"})
    assert code == 3 and "expired;" in output and "expired-secret" not in output
    assert invoke(project.repo.root, "post")[0] == 2
