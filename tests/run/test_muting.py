"""An author may mute a test. Reviewers hear of it where that hides what the change broke."""

import json

import pytest

from tests.support.model_server import ModelServer
from tests.support.runs import AGENT, COUNTED, SCRIPT, Outcome, add_skill, case, manifest, run_all

STARTS = case("starts", [{"type": "file_exists", "path": "total.txt"}])
MISCOUNTS = {"scripts/tally.py": SCRIPT.replace(".split()", ".split()[1:]")}
REWORDED = {"scripts/tally.py": f"{SCRIPT}# The same.\n"}


def on_a_branch(repo, *cases, **options):
    add_skill(repo, *cases, **options).commit()
    repo.git("checkout", "-qb", "work")


def muted(outcome):
    return [each["title"] for each in outcome.skill["suggestions"] if each["defect"] == "muted"]


@pytest.mark.slow
def test_each_way_of_muting_a_regression_is_allowed_and_named(repo):
    cases = [case(name) for name in ("known", "deleted", "tagged", "unfollowed", "weakened", "updated")]
    on_a_branch(repo, STARTS, *cases, case("never", [COUNTED | {"text": "9 words"}]))
    add_skill(
        repo,
        STARTS,
        case("known", known_failure="Next week."),
        case("tagged", tags=["gpu"]),
        case("unfollowed", follow=[]),
        case("weakened", [COUNTED | {"text": "words"}]),
        case("updated", [COUNTED | {"text": "2 words"}]),
        case("new", [COUNTED | {"text": "9 words"}], known_failure="Not built yet."),
        files=MISCOUNTS,
    )
    outcome = run_all(repo, "--runtime", "literal", "--skip-tag", "gpu", select=())

    assert outcome.exit == 0, outcome
    assert [title.split("`")[1] for title in muted(outcome)] == [
        "known",
        "deleted",
        "tagged",
        "unfollowed",
        "weakened",
    ]
    assert "This change mutes 5 tests that pass on the base" in outcome.stdout


def test_a_new_case_in_a_deleted_ones_position_and_a_loosened_fake_hide_nothing(repo):
    def write(name, *cases, script):
        add_skill(repo, *cases, name=name, files={"scripts/tally.py": script})

    def faked(**entry):
        return case(fakes={"commands": {"gh": [entry]}})

    asks = f"import subprocess; subprocess.run(['gh', 'ACTION'], check=True)\n{SCRIPT}"
    write("tally", case(""), script=SCRIPT)
    for name in ("loosened", "updated"):
        write(name, faked(args="list"), script=asks.replace("ACTION", "list"))
    repo.commit()
    repo.git("checkout", "-qb", "work")
    logs = case("", [{"type": "file_exists", "path": "log"}], prompt="Leave a log behind.")
    write("tally", logs, script=MISCOUNTS["scripts/tally.py"] + "open('log', 'w')\n")
    write("loosened", faked(pattern="."), script=asks.replace("ACTION", "lsit"))
    write("updated", faked(args="ls"), script=asks.replace("ACTION", "ls"))
    outcome = run_all(repo, select=())

    assert outcome.exit == 0, outcome
    assert {
        name: [each["title"].partition(".")[0] for each in result["suggestions"]]
        for name, result in outcome.skills.items()
    } == {
        "tally": ["Case `1` is deleted"],
        "loosened": ["Case `c` no longer checks all that it did"],
        "updated": [],
    }
    assert "This change mutes 2 tests" in outcome.stdout


def test_leaving_agents_cases_out_does_not_hide_a_case_that_lost_its_follow(repo):
    on_a_branch(repo, case("unfollowed"))
    add_skill(repo, case("unfollowed", follow=[]), files=MISCOUNTS)
    outcome = run_all(repo, "--runtime", "literal", "--skip-tag", "needs-agent", select=())
    assert "This change mutes 1 test" in outcome.stdout, outcome


@pytest.mark.slow
def test_an_easier_input_or_a_skipped_pytest_is_muting_too(repo):
    test = "import pytest\n{}\ndef test_it(): assert '3' in open('total.txt').read()\ndef test_more(): pass\n"
    by_pytest = case("pytest", [{"type": "pytest", "path": "tests/test_it.py"}])
    loose = [COUNTED | {"text": "words"}]
    on_a_branch(repo, by_pytest, case("input", loose), files={"tests/test_it.py": test.format("")})
    breaks_on_two = {"scripts/tally.py": SCRIPT.replace(".split()", ".split()[1:]\nassert len(words) != 2")}
    easier = case("input", loose, files=[{"path": "in.txt", "content": "one"}])
    add_skill(repo, by_pytest, easier, files=breaks_on_two)
    assert [title.split("`")[1] for title in muted(run_all(repo, select=()))] == ["input"]

    add_skill(
        repo, by_pytest, easier, files=MISCOUNTS | {"tests/test_it.py": test.format("@pytest.mark.skip")}
    )
    assert [title.split("`")[1] for title in muted(run_all(repo, select=()))] == ["pytest"]


def test_muting_what_still_passes_keeps_the_tick(repo):
    on_a_branch(repo, STARTS, case("known"), case("deleted"))
    add_skill(repo, STARTS, case("known", known_failure="Flaky."), files=REWORDED)
    outcome = run_all(repo, select=())
    assert (outcome.exit, muted(outcome)) == (0, []) and "1 skill passed" in outcome.stdout


@pytest.mark.slow
def test_a_deleted_contract_is_tried_with_an_agent_but_not_where_the_skill_is_the_same(repo):
    on_a_branch(repo, case(follow=[]), STARTS)
    with ModelServer(AGENT) as server:
        add_skill(repo, STARTS)
        assert run_all(repo, "--grader", "none", server=server, select=()).calls == 3
        (repo.root / "skills/tally/eval.config").unlink()
        repo.write(MISCOUNTS, "skills/tally")
        assert len(muted(run_all(repo, "--grader", "none", server=server, select=()))) == 1


@pytest.mark.parametrize(("was", "count"), [("count", 1), ("cuont", 0)])
def test_an_ignore_comment_is_named_if_the_base_lacks_that_defect(repo, was, count):
    command = "python3 scripts/tally.py {} in.txt".format
    on_a_branch(repo, contract=False, files={"SKILL.md": manifest(command(was))})
    repo.write({"skills/tally/SKILL.md": manifest(command("cuont") + "  # aeval: ignore it is fine")})
    outcome = Outcome(repo.aeval("check"), repo.root / ".aeval")
    assert (outcome.exit, len(muted(outcome))) == (0, count), json.dumps(outcome.skill)
