"""Nothing is lost or repeated: not under races, retries or kills, in a folder or on the branch."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from aeval.aice.branch import BRANCH, open_branch
from aeval.aice.ledger import open_ledger
from aeval.aice.records import Rating
from aeval.aice.remote import origin_of
from aeval.git import Remote
from tests.support.scores import agents, identity, lines

RATE = ("rate", "a", "--domain", "TECH", "--result", "correct")

# Rates two agents, and is killed just before its Nth write or rename.
KILLED = """
import os, signal, sys
from pathlib import Path
from aeval.aice.ledger import open_ledger
from aeval.aice.records import Identity, Rating, ModelSetting

left = int(sys.argv[2])
def count_down(event, arguments):
    global left
    if event in ("os.rename", "os.mkdir") or (event == "open" and "w" in (arguments[1] or "")):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count_down)
with open_ledger(Path(sys.argv[1])) as ledger:
    for name in "ab":
        agent = ledger.register(name, Identity(runtime=ModelSetting("m"), evaluated_by="owner", role=name))
        agent.rate(Rating(id="second", domain="TECH", severity="leve"))
"""


def assert_one_unbroken_chain(log, count):
    assert len({entry["id"] for entry in log}) == len(log) == count
    assert [entry["scoreBefore"] for entry in log[1:]] == [entry["scoreAfter"] for entry in log[:-1]]
    assert [entry["streakAfter"] for entry in log] == [number % 10 + 1 for number in range(count)]


@pytest.fixture
def origin(repo, tmp_path):
    bare = tmp_path / "origin.git"
    repo.git("init", "-q", "--bare", bare)
    repo.git("-C", bare, "config", "receive.denyNonFastForwards", "true")
    repo.git("remote", "add", "origin", "../origin.git")
    with open_branch(Remote(str(bare))) as branch:
        branch.update(lambda ledger: ledger.register("a", identity()), "Register")
    return bare


def test_twenty_processes_rating_at_once_lose_and_repeat_nothing(repo, tmp_path):
    folder = tmp_path / "ledger"
    with open_ledger(folder) as ledger:
        ledger.register("a", identity())
    with ThreadPoolExecutor(20) as threads:
        events = [*range(16), 0, 1, 2, 3]
        done = threads.map(lambda event: repo.aeval("aice", "--ledger", folder, *RATE, "--id", event), events)
        assert [each.returncode for each in done] == [0] * 20
    assert_one_unbroken_chain(agents(folder)["agent"]["log"], 16)
    (pool,) = json.loads((folder / "pool-index.json").read_text())["pools"].values()
    assert pool["maturity"]["totalEvaluations"] == 16


@pytest.mark.slow
def test_a_kill_at_any_moment_then_a_retry_counts_each_event_once(tmp_path):
    start = tmp_path / "start"
    with open_ledger(start) as ledger:
        agent = ledger.register("a", identity("m", "off", role="a"))
        agent.rate(Rating(id="first", domain="TECH", severity="grave"))

    def attempt(folder, moment):
        return subprocess.run([sys.executable, "-B", "-c", KILLED, folder, str(moment)]).returncode

    for moment in range(1, 100):
        folder = shutil.copytree(start, tmp_path / str(moment))
        if attempt(folder, moment) == 0:
            break
        with open_ledger(folder) as ledger:
            assert ledger.damage == []
        for state in agents(folder).values():
            assert state["domains"]["TECH"]["evaluations"] == len(state["log"])
        assert attempt(folder, 0) == 0
        logs = {role: [entry["id"] for entry in state["log"]] for role, state in agents(folder).items()}
        assert logs == {"a": ["first", "second"], "b": ["second"]}
        pool = json.loads((folder / "pool-index.json").read_text())["pools"]["m|off"]
        assert (pool["poolScore"], pool["maturity"]["totalEvaluations"]) == (49.1, 3)
    assert 15 < moment < 99


def test_a_writer_that_loses_the_race_starts_again_from_the_winner(repo, origin):
    attempts = []

    def rate(ledger):
        attempts.append(ledger.agent("a").rate(Rating(id="loser", domain="TECH")))
        if len(attempts) == 1:
            assert repo.aeval("aice", "--branch", *RATE).returncode == 0

    with open_branch(Remote(str(origin))) as branch:
        branch.update(rate, "Rate")
        assert_one_unbroken_chain(agents(branch.folder)["agent"]["log"], 2)
    assert [entry.streak_after for entry in attempts] == [1, 2]
    assert "±17.7" in repo.aeval("aice", "--branch", "pool").stdout
    assert ".standings" not in repo.git("-C", origin, "ls-tree", "-r", BRANCH)
    assert repo.git("for-each-ref") == ""


def test_inside_a_git_hook_the_users_repository_is_left_alone(repo, origin):
    head = repo.write({"kept.txt": "mine\n"}).commit()
    hook = {"GIT_DIR": ".git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": ".git/index"}
    env = {name: str(repo.root / path) for name, path in hook.items()}
    assert repo.aeval("aice", "--branch", *RATE, env=env).returncode == 0
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (head, "")
    assert repo.git("-C", origin, "rev-list", "--count", BRANCH) == "2"


def test_a_link_on_the_branch_does_not_lead_writes_outside(repo, origin, tmp_path):
    outside, clone = tmp_path / "outside", tmp_path / "clone"
    outside.mkdir()
    repo.git("clone", "-q", "-b", BRANCH, origin, clone)
    os.symlink(outside, clone / "agents" / "b")
    for command in (["add", "-A"], ["commit", "-qm", "link"], ["push", "-q"]):
        repo.git("-C", clone, *command)
    done = repo.aeval("aice", "--branch", "register", "b", "--model", "m", "--evaluated-by", "owner")
    assert done.returncode == 3
    assert list(outside.iterdir()) == []
    assert len(lines(clone / "agents/a/lifecycle-log.jsonl")) == 1


def test_the_token_goes_only_to_the_servers_host_and_never_in_the_url(repo, monkeypatch):
    monkeypatch.delenv("CI_PROJECT_PATH", raising=False)
    repo.git("remote", "add", "origin", "https://gitlab-ci-token:job@gitlab.example.com/team/skills.git")
    ours = origin_of(repo.root, "secret", "https://gitlab.example.com")
    assert ours.url == "https://gitlab.example.com/team/skills.git"
    assert any(value.startswith("Authorization: Basic") for value in ours.env.values())
    assert origin_of(repo.root, "secret", "https://other.example.com").env == {}
    monkeypatch.setenv("CI_PROJECT_PATH", "a/b")
    assert (
        origin_of(repo.root, "secret", "https://other.example.com").url == "https://other.example.com/a/b.git"
    )
