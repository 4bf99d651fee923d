"""Repeated trials, pre-existing failures and comparisons."""

import itertools
import threading

import pytest

from tests.support.model_server import Fault, ModelServer, judge, run
from tests.support.reviewing import blaming
from tests.support.runs import (
    AGENT,
    COUNTED,
    MISSPELT,
    READ,
    SCRIPT,
    TALLY,
    add_skill,
    case,
    manifest,
    run_all,
)

slow = pytest.mark.slow
LAZY = ["I would rather not."]
MENDING = [READ, run(f"{TALLY} cuont in.txt"), *AGENT[1:]]
POLITE = judge(lambda statement, chat: statement not in chat.evidence.partition("Fails:")[2])
"""Holds every statement but those that the skill lists after `Fails:`."""


def in_turn(*scripts):
    """Each trial follows the next script. They mustn't overlap."""
    upcoming, current = itertools.cycle(scripts), []

    def step(chat):
        if not chat.turn:
            current[:] = next(upcoming)
        return current[chat.turn](chat) if callable(current[chat.turn]) else current[chat.turn]

    return step


@slow
def test_the_majority_decides_a_failure_that_may_be_noise_and_a_flaky_case_is_never_reused(repo):
    add_skill(repo)
    with ModelServer(in_turn(LAZY, AGENT, AGENT)) as server:
        first, second = run_all(repo, server=server), run_all(repo, server=server)

    assert (first.exit, first.trials, first.case["reliability"]["flaky"]) == (
        0,
        ["fail", "pass", "pass"],
        True,
    )
    assert "Flaky: 2 of 3 trials passed" in first.stdout
    assert len({trial["folder"] for trial in first.case["trials"]}) == 3
    assert (second.trials, second.calls) == (first.trials, first.calls)


@slow
@pytest.mark.parametrize(
    ("scripts", "arguments", "trials", "code"),
    [
        ([AGENT], [], ["pass"], 0),
        ([LAZY], [], ["fail", "fail"], 1),
        ([LAZY, AGENT], [], ["fail", "pass", "fail"], 1),
        ([LAZY, [Fault(400)]], [], ["fail", "error"], 3),
        ([LAZY], ["--trials", 1], ["fail"], 1),
        ([AGENT, LAZY], ["--trials", 2], ["pass", "fail"], 1),
        ([AGENT, AGENT, [Fault(400)]], ["--trials", 3], ["pass", "pass", "error"], 3),
    ],
)
def test_how_many_trials_run_and_what_they_come_to(repo, scripts, arguments, trials, code):
    with ModelServer(in_turn(*scripts)) as server:
        done = run_all(add_skill(repo), "--jobs", 1, *arguments, server=server)

    assert (done.trials, done.exit, done.levels) == (trials, code, []), done
    assert done.case["cause"] == "agent" or code != 1


@slow
def test_trials_overlap_and_give_a_rate_with_its_interval(repo):
    together, started = threading.Barrier(3, timeout=60), itertools.count()

    def meet(chat):
        if next(started):
            together.wait()
        return READ

    with ModelServer([meet, *AGENT[1:]]) as server:
        done = run_all(add_skill(repo), "--trials", 4, "--jobs", 3, server=server)

    assert [trial["number"] for trial in done.case["trials"]] == [1, 2, 3, 4]
    assert "4 of 4 trials passed on the first attempt (95% interval 51%–100%, pass^4 100%)" in done.stdout


@slow
def test_an_outvoted_finding_is_lv2(repo):
    add_skill(
        repo, case(assertions=["It gives the count"]), files={"SKILL.md": manifest(prose="Answer in verse.")}
    )
    verdicts = iter([False, True, True])
    with ModelServer(AGENT, **blaming(judge(lambda *_: next(verdicts)), "Answer in verse.")) as server:
        done = run_all(repo, server=server)

    assert (done.exit, done.trials, done.levels) == (0, ["fail", "pass", "pass"], ["LV2"]), done


@slow
def test_a_repeat_reuses_the_grading_that_validated_a_fix(repo):
    add_skill(repo, case(assertions=["It gives the count"]), files=MISSPELT)
    grader = judge(lambda statement, chat: "3 words" in chat.evidence)
    with ModelServer(MENDING[:2], grader=grader) as server:
        first, repeat = (run_all(repo, server=server) for _ in range(2))

    assert [each["validated"] for each in first.skill["suggestions"]] == [True], first
    assert (repeat.calls, repeat.skill["suggestions"]) == (0, first.skill["suggestions"])


def merge_request(repo, before, after, assertions):
    base = add_skill(repo, case(assertions=assertions), files=before).commit()
    repo.git("switch", "-qc", "change")
    repo.write(after, "skills/tally").commit()
    return {"CI": "true", "CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}


@slow
@pytest.mark.parametrize(
    ("before", "after", "assertions", "code"),
    [
        ("Fails: brief. A tpyo.", "Fails: brief. A typo.", ["brief", COUNTED], 0),
        ("Sound.", "Fails: brief.", ["brief"], 1),
        ("Fails: brief.", "Fails: brief, kind.", ["brief", "kind"], 1),
        ("A tpyo.", "A typo.", [COUNTED | {"text": "4 words"}], 1),
    ],
)
def test_on_a_merge_request_only_old_failures_of_prose_do_not_block(repo, before, after, assertions, code):
    ci = merge_request(repo, *({"SKILL.md": manifest(prose=text)} for text in (before, after)), assertions)
    with ModelServer(AGENT, **blaming(POLITE, "Counts the words of a file.")) as server:
        done = run_all(repo, server=server, env=ci, select=())

    assert (done.exit, done.verdicts) == (code, {"c": "fail"}), done
    assert ("Pre-existing" in done.stdout) == (code == 0)
    assert code or done.levels == ["LV2"]


@slow
def test_a_proven_defect_blocks_at_once_however_old_it_is(repo):
    ci = merge_request(repo, MISSPELT, {"notes.txt": "A typo."}, ["It gives the count"])
    with ModelServer(MENDING) as server:
        done = run_all(repo, server=server, env=ci, select=())

    assert (done.exit, done.trials, done.levels) == (1, ["fail"], ["LV1"]), done


@pytest.mark.parametrize(
    ("before", "after", "outcome", "lift"),
    [
        ({}, MISSPELT, "regressed", -1),
        pytest.param(MISSPELT, {"SKILL.md": manifest()}, "fixed", 1, marks=slow),
        pytest.param({}, {"scripts/tally.py": f"# Refactored.\n{SCRIPT}"}, "unchanged", 0, marks=slow),
    ],
)
def test_compare_base_says_what_the_change_did(repo, before, after, outcome, lift):
    merge_request(repo, before, after, [COUNTED])
    add_skill(repo, name="new")
    done = run_all(repo, "--compare", "base", select=())

    assert (done.case["comparison"]["outcome"], done.case["comparison"]["lift"]) == (outcome, lift), done
    assert "no earlier version" in done.stdout


@slow
@pytest.mark.parametrize(("trials", "outcome"), [([], "fixed"), (["--trials", 2], "inconclusive")])
def test_compare_none_gives_the_lift_and_the_assertions_that_pass_anyway(repo, trials, outcome):
    assertions = [COUNTED, {"type": "file_exists", "path": "in.txt", "id": "vacuous"}, {"type": "skill_used"}]

    def agent(chat):
        return [*AGENT[:2], "Done."][chat.turn] if "tally" in chat.system + chat.prompt else LAZY[0]

    with ModelServer(agent) as server:
        done = run_all(
            add_skill(repo, case(assertions=assertions)), "--compare", "none", *trials, server=server
        )

    compared = done.case["comparison"]
    assert (done.exit, compared["outcome"], compared["lift"]) == (0, outcome, 1), done
    assert (compared["passing_anyway"], compared["token_change"] > 0) == (["vacuous"], True)
    assert done.case["usage"] == done.result["usage"]


@slow
def test_a_case_that_reached_a_granted_host_runs_once_and_is_never_reused(repo):
    with ModelServer(AGENT) as server, ModelServer() as service:
        address = f"localhost:{service.port}"
        script = f"import socket\nsocket.create_connection(('localhost', {service.port}))\n{SCRIPT}"
        add_skill(repo, files={"scripts/tally.py": script}, network=[address])
        first, second = (run_all(repo, "--allow", address, "--trials", 3, server=server) for _ in range(2))

    assert (first.trials, second.calls) == (["pass"], first.calls), first
    assert "`replay: true`" in first.stdout
