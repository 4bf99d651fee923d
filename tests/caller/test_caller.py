"""`--model caller`, played through `aeval next` and `aeval reply`."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import Struct

from aeval.caller.view import PAGE
from aeval.models.gateway import Gateway
from aeval.models.loop import Agent, Tool
from aeval.records.settings import Grants, Settings
from tests.support.repos import PROJECT
from tests.support.results import invoke
from tests.support.runs import MISSPELT, TALLY, Started, add_skill, case

START = ("run", "--all", "--model", "caller", "--grader", "none")


def ids(listing):
    return re.findall(r"(?m)^([0-9a-f]{6})  ", listing)


def call(repo, id, tool, **arguments):
    return invoke(repo.root, "reply", id, tool, json.dumps(arguments))[1]


def test_the_caller_plays_an_agent_and_gets_a_proven_finding_that_cannot_gate(repo):
    add_skill(repo, files=MISSPELT).commit()
    try:
        (id,) = ids(repo.aeval(*START, "--detach").stdout)
        assert repo.aeval(*START, "--detach").returncode == 2
        assert "Count the words of in.txt" in invoke(repo.root, "next", id)[1]
        call(repo, id, "read_file", path=".agents/skills/tally/SKILL.md")
        failed = call(repo, id, "run_command", command=f"{TALLY} cuont in.txt")
        assert "invalid choice" in failed and "Count the words" not in failed
        assert "3 words" in call(repo, id, "run_command", command=f"{TALLY} count in.txt")
        assert "nothing more for you" in invoke(repo.root, "reply", id, "--answer", "3 words.")[1]
    finally:
        ended = repo.aeval("next", "--stop")
    (found,) = repo.result()["skills"][0]["suggestions"]
    assert (ended.returncode, found["level"], found["proof"], found["validated"]) == (
        1,
        "LV1",
        "proven",
        True,
    )
    assert "can't gate CI" in ended.stdout and repo.result()["by_caller"]
    for command in (("merge", ".aeval", "--out", ".aeval/joined"), ("post", "--dry-run"), START):
        refused = repo.aeval(*command, env={"CI": "true"})
        assert refused.returncode == 2 and "can't gate CI" in refused.stderr


def test_a_run_in_the_foreground_asks_side_by_side_and_can_be_stopped(repo):
    add_skill(repo, case("a", timeout=1), case("b", timeout=1)).commit()
    with Started(repo, *START[2:]) as run:
        while len(waiting := json.loads(repo.aeval("next", "--json").stdout)["questions"]) < 2:
            pass
        prompts = {each["request"]["messages"][0]["text"] for each in waiting}
        assert prompts == {case("a")["prompt"], case("b")["prompt"]}
        assert "The caller stopped the run" in repo.aeval("next", "--stop").stdout
        assert run.outcome().exit == 3


class Claim(Struct):
    text: str


@pytest.fixture
def gateway(repo, monkeypatch):
    monkeypatch.setenv("AEVAL_OUT", str(repo.root / ".aeval"))
    monkeypatch.setattr("aeval.caller.asker.in_ci", lambda: False)
    settings = Settings(
        out=repo.root, cache=repo.root / "c", grader="caller", grants=Grants({"T": "hunter22"})
    )
    with ThreadPoolExecutor() as threads, Gateway(settings) as gateway:
        gateway.threads = threads
        yield gateway


def test_a_second_conversation_in_the_middle_of_one_is_kept_apart(repo, gateway):
    ask = gateway.conversation("skill|grade").ask

    def second_opinion(claim):
        return Agent(ask, "caller", "Be fair.").turn(claim.text).answer

    tools = [Tool("doubt", "Asks another.", Claim, second_opinion), Tool("end", "", Claim, str, final=True)]
    review = gateway.threads.submit(Agent(ask, "caller", "Be strict.", tools).turn, "It is hunter22.")
    (first,) = ids(invoke(repo.root, "next", "--list")[1])
    for slip in (["dobut", "{}"], ["doubt"], ["doubt", "{"], ["doubt", "{}", "--answer", "No."]):
        assert invoke(repo.root, "reply", first, *slip)[0] == 2
    assert "nothing more for you" in call(repo, first, "doubt", text="Is it so?")

    (second,) = ids(invoke(repo.root, "next", "--list")[1])
    shown = invoke(repo.root, "next", second)[1]
    assert second != first and "Is it so?" in shown and "strict" not in shown
    invoke(repo.root, "reply", second, "--answer", "x" * PAGE + " So it is.")
    assert invoke(repo.root, "reply", second, "--answer", "Again.")[0] == 2

    shown = invoke(repo.root, "next", first)[1]
    assert "Be strict." in shown and "hunter22" not in shown and "your turn" not in shown
    assert "So it is." in invoke(repo.root, *re.search(r"aeval (next .*)", shown)[1].split())[1]
    review.add_done_callback(lambda _: gateway.close())
    call(repo, first, "end", text="")
    assert review.result().ending == "answered"


def test_the_skill_is_a_plugin_and_shows_only_options_that_exist():
    (entry,) = json.loads((PROJECT / ".claude-plugin/marketplace.json").read_text())["plugins"]
    plugin = PROJECT / entry["source"]
    # Codex ignores a plain "./".
    assert json.loads((plugin / ".claude-plugin/plugin.json").read_text())["skills"] == ["./."]
    shown = re.findall(r"(?:\n(?<!\n\n)|`)aeval (\w+)([^#`\n]*)", (plugin / "SKILL.md").read_text())
    assert len(shown) > 8
    for name, rest in shown:
        code, usage = invoke(PROJECT, name, "--help")
        assert code == 0 and all(option in usage for option in re.findall(r"--[\w-]+", rest)), name
