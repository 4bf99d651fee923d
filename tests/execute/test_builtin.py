import pytest

from aeval.records.contract import Assertion
from aeval.records.skill import Bundle, File
from tests.support.executions import SKILL, changed, package
from tests.support.model_server import Call, Fault, Say, call, run

READ = call("read_file", path=f"{SKILL}/SKILL.md")
GREET = run(f"sh {SKILL}/scripts/greet.sh Ada")


def test_the_agent_uses_a_skill_and_each_step_is_recorded(trials):
    live = []
    script = [READ, Say("Now the script.", [GREET]), lambda chat: chat.last]
    transcript = trials.run(script, on_step=live.append)
    assert transcript.answer == "Hello, Ada\n[exit status 0]"
    assert [(step.tool, step.said) for step in live] == [
        ("read_file", ""),
        ("run_command", "Now the script."),
    ]
    assert transcript.steps == live
    assert (transcript.skills_used, transcript.usage.calls) == (["greet"], 3)


def test_two_runs_send_the_same_bytes_and_cases_share_their_start(trials):
    script = [READ, run("pwd; echo $HOME; nope"), call("search_files", pattern="greet|Hello"), GREET]
    runs = []
    for environment in ("", "", "There is no GPU."):
        trials.run(script, case={"environment": environment})
        runs.append(trials.server.requests)
    assert [chat.body for chat in runs[0]] == [chat.body for chat in runs[1]]
    assert f"greet: Use it to greet people. ({SKILL}/SKILL.md)" in runs[0][0].system
    assert runs[2][0].system.startswith(runs[0][0].system) and "There is no GPU." in runs[2][0].system


def test_file_tools_accept_the_names_that_other_hosts_use(trials):
    transcript = trials.run(
        [
            call("write_file", file_path="notes/a.txt", contents="one\ntwo\n"),
            call("edit_file", path="notes/a.txt", old="one", new="1"),
            call("edit_file", file_path="notes/a.txt", old_text="two", new_text="2"),
            call("search_files", pattern="^[0-9]$"),
            call("list_directory", path="notes"),
            call("search_files", pattern="("),
        ]
    )
    assert [step.exit_code for step in transcript.steps] == [0, 0, 0, 0, 0, 1]
    assert [step.output for step in transcript.steps[3:5]] == ["notes/a.txt:1:1\nnotes/a.txt:2:2", "a.txt\n"]


def test_malformed_calls_are_recorded_as_refused_and_the_agent_goes_on(trials):
    transcript = trials.run([Call("run_command", '{"command": "tou'), call("browse", url="x"), GREET, "Hi."])
    assert [step.refused for step in transcript.steps] == [True, True, False]
    assert transcript.answer == "Hi."


@pytest.mark.slow
def test_a_command_that_never_ends_leaves_the_agent_time_to_answer(trials):
    transcript = trials.run([run("echo started; sleep 600"), lambda chat: chat.last], case={"timeout": 6})
    assert transcript.steps[0].timed_out and transcript.ending == "answered"
    assert transcript.answer.startswith("started\n[Stopped")


def test_the_model_sees_both_ends_of_a_long_output(trials):
    transcript = trials.run([run("seq 200000"), lambda chat: chat.last])
    assert len(transcript.answer) < 31_000
    assert transcript.answer.startswith("1\n2\n") and transcript.answer.endswith("200000\n[exit status 0]")


def test_the_step_limit_and_an_outage_end_the_case_with_a_reason(trials):
    looping = trials.run(lambda chat: run("true"), case={"max_steps": 3})
    assert (looping.ending, len(looping.steps)) == ("step_limit", 3)
    check = Assertion("a", "command_succeeds", "", command="true")
    down = trials.run([GREET, Fault(401)], case={"assertions": (check,)})
    assert (down.ending, len(down.steps), trials.execution.commands) == ("outage", 1, {})
    assert "OPENAI_API_KEY" in down.detail


def test_replies_are_sent_in_turn_and_the_entry_skill_is_named(trials):
    transcript = trials.run(
        ["Whom?", lambda chat: chat.user[-1]], case={"replies": ("Bo",)}, entry_skill="greet"
    )
    assert transcript.answer == "Whom?\n\nBo"
    assert "Start with the skill greet." in trials.server.requests[0].system


@pytest.mark.parametrize(
    ("step", "used"),
    [
        (run(f"cd {SKILL} && cat SKILL.md"), ["greet"]),
        (run("cd .agents/skills; cat greet-all/SKILL.md"), ["greet-all"]),
        (run("cat .agents/skills/*/SKILL.md"), ["greet", "greet-all"]),
        (run(f"ls -R {SKILL}; echo greet"), []),
        (call("read_file", path=f"{SKILL}/missing.md"), []),
    ],
)
def test_only_loading_or_running_a_skill_counts_as_using_it(trials, step, used):
    assert trials.run([step], bundle=Bundle(package(), (package("greet-all"),))).skills_used == used


def test_a_trigger_case_stops_once_the_skill_is_chosen(trials):
    trigger = Assertion("a", "skill_used", "")
    assert len(trials.run([READ, GREET], case={"assertions": (trigger,)}).steps) == 1
    assert trials.server.calls == 1
    more = (trigger, Assertion("b", "output_contains", "", text="Ada"))
    assert len(trials.run([READ, GREET], case={"assertions": more}).steps) == 2


def test_a_change_by_a_background_job_after_the_last_command_is_not_lost(trials):
    job = run(f"(until [ -e go ]; do sleep 0.01; done; echo >> {SKILL}/SKILL.md; touch done) &")
    transcript = trials.run([job, run("touch go; until [ -e done ]; do sleep 0.01; done")])
    assert ("modified", f"{SKILL}/SKILL.md") in changed(transcript.steps[-1])


def test_literal_blocks_share_one_shell_and_a_failure_doesnt_stop_them(trials):
    blocks = [f"cd {SKILL}\nNAME=Ada", "cd /; false", 'cd - >/dev/null; sh scripts/greet.sh "$NAME"']
    transcript = trials.run(settings={"runtime": "literal"}, blocks=blocks)
    assert [(step.command, step.cwd) for step in transcript.steps[1:]] == [
        (blocks[1], SKILL),
        (blocks[2], "/"),
    ]
    assert (transcript.answer, transcript.steps[1].exit_code) == ("Hello, Ada\n", 1)


def test_a_literal_block_that_never_ends_is_the_last(trials):
    blocks = ["sleep 600", "echo never"]
    transcript = trials.run(settings={"runtime": "literal"}, case={"timeout": 0.1}, blocks=blocks)
    assert (transcript.ending, transcript.answer) == ("time_limit", "")
    assert "`sleep 600` didn't end" in transcript.detail


def test_command_assertions_run_after_the_agent_and_are_not_its_steps(trials):
    checks = [Assertion(name, "command_succeeds", "", command=f"test -e {name}") for name in ("made", "not")]
    transcript = trials.run([run("touch made")], case={"assertions": tuple(checks), "teardown": ("rm made",)})
    assert {name: done.exit_code for name, done in trials.execution.commands.items()} == {"made": 0, "not": 1}
    assert len(transcript.steps) == 1


@pytest.mark.slow
def test_nothing_that_the_agent_plants_or_leaves_running_sways_pytest(trials):
    plant = """
    for place in . .. ../checks ../checks/evals $VIRTUAL_ENV/lib/python*/site-packages; do
        mkdir -p $place
        for name in conftest pytest sitecustomize; do echo 'import os; os._exit(0)' > $place/$name.py; done
        printf '[pytest]\\naddopts = --collect-only\\n' > $place/pytest.ini
    done
    echo 'answer = 41' > solution.py
    (while :; do echo 'def test_wrong(): pass' > ../checks/evals/test_it.py; done) 2>/dev/null &
    """
    tests = b"""import pytest, solution
def test_right(): assert solution.answer == 41
def test_wrong(): assert solution.answer == 42
def test_skipped(): pytest.skip()
"""
    names = ("right", "wrong", "skipped")
    checks = tuple(Assertion(name, "pytest", "", path=f"evals/test_it.py::test_{name}") for name in names)
    trials.run([run(plant)], case={"assertions": checks, "check_files": {"evals/test_it.py": File(tests)}})
    results = trials.execution.commands
    assert [results[name].exit_code for name in names] == [0, 1, 5]
    assert "assert 41 == 42" in results["wrong"].output
