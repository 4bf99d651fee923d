"""What must not end the reuse of replies, and what must."""

import pytest

from tests.support.model_server import ModelServer, run
from tests.support.runs import AT_NOON

MANUAL = "---\nname: look\ndescription: Looks round.\n---\nLook round.\n"


def contract(*prompts, top=""):
    case = "- {{prompt: {}, files: [{{path: in.txt, content: x}}], assertions: [file_exists: in.txt]}}\n"
    return {"SKILL.md": MANUAL, "eval.config": f"{top}\nevals:\n{''.join(map(case.format, prompts))}"}


def calls(repo, server):
    before = server.calls
    assert repo.aeval("run", "--all", "--grader", "none", env=server.env() | AT_NOON).returncode == 0
    return server.calls - before


@pytest.mark.slow
def test_a_listing_is_the_same_on_every_run_until_a_file_changes(repo):
    repo.write(contract("Look."), "skills/look")
    with ModelServer([run("ls -laR --full-time; find . -type f -mmin -1500")]) as server:
        assert [calls(repo, server), calls(repo, server)] == [2, 0]
        assert "\n./in.txt\n" in server.requests[-1].last
        repo.write({"SKILL.md": MANUAL + "More.\n"}, "skills/look")
        assert calls(repo, server) == 1


@pytest.mark.slow
def test_commits_made_by_setup_are_recent_and_the_same_on_every_run(repo):
    setup = "setup: sleep 1; git init -q; git add in.txt; git commit -qm First"
    repo.write(contract("Look.", top=setup), "skills/look")
    with ModelServer([run("git log --since='25 hours ago'")]) as server:
        assert [calls(repo, server), calls(repo, server)] == [2, 0]
        assert "First" in server.requests[-1].last


def test_a_case_added_above_the_others_costs_only_its_own_calls(repo):
    with ModelServer(["Seen."]) as server:
        assert calls(repo.write(contract("One.", "Two."), "skills/look"), server) == 2
        assert calls(repo.write(contract("New.", "One.", "Two."), "skills/look"), server) == 1


@pytest.mark.slow
def test_a_sound_review_stands_when_only_the_clock_differs_but_not_when_another_time_does(repo):
    repo.write(contract("Look.") | {"look.sh": "echo due 25:01\n"}, "skills/look")
    with ModelServer([run("sh .agents/skills/look/look.sh; date +%s.%N; date +%T.%N")]) as server:

        def reviews():
            server.requests.clear()
            assert repo.aeval("run", "--all", env=server.env() | AT_NOON).returncode == 0
            return [chat.role for chat in server.requests].count("grader")

        assert [reviews(), reviews()] == [1, 0]
        repo.write({"look.sh": "echo due 25:02\n"}, "skills/look")
        assert reviews() == 1
