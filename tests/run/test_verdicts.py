"""Verdicts, skipping and exit codes."""

import pytest

from tests.support.model_server import Fault, ModelServer
from tests.support.runs import AGENT, COUNTED, MISSPELT, add_skill, case, run_all

NEVER = {"type": "file_exists", "path": "never.txt"}
slow = pytest.mark.slow


def test_each_skill_gets_its_own_verdict_and_an_unreadable_contract_is_exit_2(repo):
    add_skill(repo)
    add_skill(repo, name="misspelt", files={"eval.config": "evals:\n- prompt: p\n  asertions: [x]\n"})
    add_skill(repo, name="empty", files={"eval.config": "evals: []\n"})
    add_skill(repo, case(assertions=[]), name="unasserted")
    add_skill(repo, case(follow=[]), name="unfollowed")
    add_skill(repo, case(), case("second"), name="needy", requires={"commands": ["no-such-program"]})
    add_skill(repo, name="ungranted", credentials=["SOME_TOKEN"])
    add_skill(repo, name="bare", contract=False)
    done = run_all(repo)

    verdicts = {name: skill["verdict"] for name, skill in done.skills.items()}
    assert verdicts == dict.fromkeys(done.skills, "error") | {"tally": "pass", "bare": "pass"}
    assert done.exit == 2
    assert done.skills["bare"]["checked"]
    assert done.skills["needy"]["cause"] == done.skills["ungranted"]["cause"] == "environment"
    for message in (
        "skills/misspelt/eval.config:3",
        "`assertions`",
        "`no-such-program`",
        "--allow SOME_TOKEN",
    ):
        assert done.stdout.count(message) == 1, done


@pytest.mark.parametrize(
    ("cases", "arguments", "code", "verdict"),
    [
        ([case(assertions=[COUNTED, "It is polite"])], [], 3, "pass"),
        ([case(assertions=[COUNTED, "It is polite"])], ["--grader", "none"], 0, "pass"),
        ([case(), case("other", follow=[])], ["--runtime", "literal"], 0, "pass"),
        ([case(tags=["gpu"])], ["--skip-tag", "gpu"], 0, "skipped"),
        pytest.param([case(), case("other", follow=[])], [], 3, "pass", marks=slow),
        pytest.param([case(), case("other", follow=[])], ["--case", "c"], 0, "pass", marks=slow),
        pytest.param([case(assertions=["It is polite"])], ["--grader", "none"], 3, "error", marks=slow),
        pytest.param([case(follow=[])], ["--runtime", "literal"], 3, "error", marks=slow),
        pytest.param([case(assertions=[NEVER]), case("other", follow=[])], [], 1, "fail", marks=slow),
        pytest.param([case(setup=["exit 7"])], [], 2, "error", marks=slow),
        pytest.param([case(follow="No such heading")], [], 2, "error", marks=slow),
    ],
)
def test_what_is_skipped_is_exit_3_unless_the_user_asked_for_it(repo, cases, arguments, code, verdict):
    done = run_all(add_skill(repo, *cases), *arguments)

    assert (done.exit, done.skill["verdict"]) == (code, verdict), done


@slow
def test_a_check_that_cannot_be_evaluated_is_never_passed(repo):
    evals = '[{"prompt": "p", "follow": "Count", "assertions": [{"type": "vibes", "value": 1}]}]'
    done = run_all(add_skill(repo, files={"evals/evals.json": evals}), "--runtime", "literal")

    assert done.exit == 3
    assert "vibes" in done.stdout


def test_a_known_failure_is_shown_and_does_not_block(repo):
    stale = case("stale", [{"type": "file_exists", "path": "in.txt"}], known_failure="It used to")
    stale = {key: value for key, value in stale.items() if key != "follow"} | {"commands": ["true"]}
    done = run_all(add_skill(repo, case(known_failure="The action is being renamed"), stale, files=MISSPELT))

    assert (done.exit, done.verdicts, done.levels) == (0, {"c": "fail", "stale": "pass"}, ["LV2"]), done
    assert "out of date" in done.cases["stale"]["note"]
    assert "Known failure: The action is being renamed" in done.stdout


@slow
def test_a_command_that_never_ends_is_stopped_with_one_message(repo):
    done = run_all(
        add_skill(repo, case(timeout=1), files={"scripts/tally.py": "import time\ntime.sleep(600)"})
    )

    assert (done.exit, done.verdicts) == (1, {"c": "fail"}), done
    assert done.stdout.count("didn't end within the case's 1 s") == 1


@slow
def test_a_negated_command_that_never_ends_does_not_pass(repo):
    endless = {"type": "command_succeeds", "command": "sleep 600", "negate": True}
    add_skill(repo, case(assertions=[endless], timeout=1, trials=1))
    with ModelServer(["Done."]) as server:  # an agent that answers at once can't run out of time itself
        done = run_all(repo, "--grader", "none", server=server)

    assert done.verdicts == {"c": "fail"}


@slow
def test_a_pytest_file_that_is_broken_or_runs_nothing_is_the_contracts_fault(repo):
    tests = {
        "broken": "def test_it(:\n",
        "empty": "",
        "skipping": "import pytest\ndef test_it(): pytest.skip()",
        "failing": "def test_it(): assert False",
    }
    cases = [
        case(f"{name} {negate}", [{"type": "pytest", "path": f"evals/test_{name}.py", "negate": negate}])
        for name in tests
        for negate in (True, False)
        if name != "failing" or negate
    ]
    done = run_all(
        add_skill(repo, *cases, files={f"evals/test_{name}.py": text for name, text in tests.items()})
    )

    assert done.verdicts == dict.fromkeys(done.cases, "error") | {"failing True": "pass"}, done
    assert {each["cause"] for each in done.cases.values()} == {"contract", None}
    assert (done.exit, done.levels) == (2, [])


@slow
def test_a_model_that_cannot_be_reached_is_an_error_and_never_a_switch_to_literal(repo):
    with ModelServer(AGENT, faults=lambda chat: Fault(401, "bad key")) as server:
        done = run_all(add_skill(repo, case(), case("other")), server=server)

    assert (done.exit, done.result["runtime"], set(done.verdicts.values())) == (3, "builtin", {"error"})
    assert done.stdout.count("OPENAI_API_KEY") == 1, done


@slow
def test_a_cost_is_unknown_if_any_call_was_unpriced(repo):
    add_skill(repo, case(assertions=["It counts"]))
    repo.write({"aeval.yaml": "prices:\n  openai/scripted: {input: 1, output: 2}\n"})
    with ModelServer(AGENT) as server:
        priced = run_all(repo, server=server)
        mixed = run_all(repo, "--fresh", "--grader", "openai/unlisted", server=server)

    assert priced.case["usage"]["cost"] == pytest.approx(priced.result["usage"]["cost"])
    assert not any("cost" in each["usage"] for each in (mixed.result, mixed.case, *mixed.case["trials"]))
    assert "price unknown" in mixed.stdout


def test_a_crash_under_a_command_that_no_page_has_fails_with_no_rewording(repo):
    own = {key: value for key, value in case().items() if key not in ("follow", "values")}
    own["commands"] = ["python3 .agents/skills/tally/scripts/other.py"]
    add_skill(repo, own, files={"scripts/other.py": "open('absent/' + 'x')"})

    done = run_all(repo)

    assert (done.exit, done.skill["verdict"]) == (1, "fail"), done
