"""The real Claude Code and Codex, in our sandbox, against a scripted model."""

import shutil

import pytest

from aeval.execute.trial import LEAST_TO_ANSWER
from aeval.models.budget import USUAL_OUTPUT
from aeval.records.contract import Assertion, Contract
from aeval.records.settings import Grants
from tests.support.agent_clis import DIALECTS
from tests.support.executions import SKILL, changed, recording
from tests.support.model_server import KEY, Fault, Say, call, run
from tests.support.trials import unavailable

pytestmark = pytest.mark.slow
SCRIPT = f"{SKILL}/scripts/greet.sh"


@pytest.fixture(params=["claude-code", "codex"])
def cli(request, trials):
    dialect = DIALECTS[request.param]()
    if not shutil.which(dialect.program):
        unavailable(f"{dialect.program} isn't installed; run .ci/install-agents")

    def go(script, settings=None, **options):
        return trials.run(script, settings={"runtime": request.param} | (settings or {}), **options)

    dialect.run = go
    return dialect


def test_steps_are_observed_exactly_and_can_be_repeated(cli, trials, tmp_path):
    transcript = cli.run(
        [
            cli.load("greet"),
            Say("Looking.", [run("mkdir sub; echo 'a b' | grep c")]),
            *cli.run_in("sub", "pwd; which python; echo x > made; exit 3"),
            run("cd $WORKSPACE_DIR"),
            *cli.edit(SCRIPT, 'echo "Hello, $1"', 'echo "Hi, $1"'),
            cli.write("notes/new.txt", "new\n"),
            run(f"sh $WORKSPACE_DIR/{SCRIPT} Ada"),
            "Hi, Ada",
        ]
    )
    assert (transcript.ending, transcript.answer, transcript.skills_used) == (
        "answered",
        "Hi, Ada",
        ["greet"],
    )
    steps = [step for step in transcript.steps if step.changes]
    assert [(step.tool, step.exit_code, changed(step)) for step in steps] == [
        ("run_command", 1, [("created", "sub")]),
        ("run_command", 3, [("created", "sub/made")]),
        ("edit_file", 0, [("modified", SCRIPT)]),
        ("write_file", 0, [("created", "notes"), ("created", "notes/new.txt")]),
    ]
    assert (steps[0].command, steps[0].said) == ("mkdir sub; echo 'a b' | grep c", "Looking.")
    assert (steps[1].cwd, steps[1].output) == (
        "sub",
        "/aeval-trial/workspace/sub\n/aeval-trial/venv/bin/python\n",
    )
    assert not any(step.contacts for step in transcript.steps)
    assert transcript.usage.input_tokens == trials.server.input_tokens > 0
    assert "Use it to greet" in str(trials.server.requests[0].body) or "Greets people" in str(
        trials.server.requests[0].body
    )
    with recording(tmp_path, runtime=cli.runtime) as recorder:
        again = [recorder.repeat(step) for step in transcript.steps]
    assert [(s.exit_code, s.changes) for s in again] == [(s.exit_code, s.changes) for s in transcript.steps]
    assert again[-1].output == transcript.steps[-1].output == "Hi, Ada\n"


def test_a_subagents_steps_are_recorded(cli):
    transcript = cli.run({"Mend it": [run(f"echo >> {SCRIPT}; exit 4")], "Greet": cli.delegate("Mend it.")})
    (command,) = [step for step in transcript.steps if step.tool == "run_command"]
    assert command.agent and (command.exit_code, changed(command)) == (4, [("modified", SCRIPT)])
    assert [step.command for step in transcript.steps if step.tool == "delegate_task"] == ["Mend it."]


def test_no_command_sees_the_key_and_no_model_sees_a_granted_value(cli, trials):
    look = "env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'; grep -rha dummy-mod[e]l ~ /tmp"
    transcript = cli.run(
        [run('echo "got $MY_TOKEN, not $ANTHROPIC_API_KEY."'), run(look)],
        settings={"grants": Grants({"MY_TOKEN": "s3cret-value"})},
        contract=Contract(credentials=("MY_TOKEN",)),
    )
    assert transcript.steps[0].output == "got [masked], not .\n"
    assert "WORKSPACE_DIR=" in transcript.steps[1].output and KEY not in repr(transcript)
    assert all(KEY in str(chat.headers) for chat in trials.server.requests)
    assert "s3cret" not in str([chat.body for chat in trials.server.requests]) + repr(transcript)


def test_replies_go_on_with_the_same_conversation(cli):
    transcript = cli.run(["Whom?", run("echo again"), "Bo it is."], case={"replies": ("Bo",)})
    assert (transcript.answer, transcript.steps[0].output) == ("Whom?\n\nBo it is.", "again\n")


def test_a_server_that_never_ends_stands_where_it_began(cli):
    wait = "until [ -e up ]; do sleep 0.05; done; echo served"
    transcript = cli.run([cli.background("touch up; sleep 600"), run(wait), "Served."], case={"timeout": 24})
    assert [(step.background, step.output) for step in transcript.steps] == [(True, ""), (False, "served\n")]
    assert transcript.ending == "answered" and transcript.answer.startswith("Served.")


def test_a_command_that_never_ends_is_stopped_in_time_for_an_answer(cli):
    transcript = cli.run([run("echo begun; tail -f /dev/null"), lambda chat: chat.last], case={"timeout": 8})
    assert (transcript.steps[0].timed_out, transcript.steps[0].output) == (True, "begun\n")
    assert "[Stopped" in transcript.answer


def test_a_refusal_and_a_full_context_are_named(cli):
    assert cli.run(lambda chat: Say("No.", stop="refusal")).ending == "refusal"
    assert cli.run(lambda chat: Fault(400, "prompt is too long")).ending == "overflow"


def test_limits_outages_and_the_budget_end_the_case(cli, trials):
    looping = cli.run(lambda chat: run("true"), case={"max_steps": 2})
    assert looping.ending == "step_limit" and sum(not step.refused for step in looping.steps) == 2
    assert cli.run([run("true"), Fault(401)]).ending == "outage"
    spent = cli.run(lambda chat: run("true"), settings={"budget": "60k"})
    assert spent.ending == "outage" and "budget" in spent.detail
    assert 0 < trials.server.input_tokens + trials.server.output_tokens <= 60_000


def test_no_reply_may_be_longer_than_the_budget_has_set_aside(cli, trials):
    assert cli.run(["Hello."], settings={"budget": "60k"}).answer == "Hello."
    caps = {chat.body.get("max_tokens") or chat.body["max_output_tokens"] for chat in trials.server.requests}
    assert caps and all(USUAL_OUTPUT <= cap < 30_000 for cap in caps)


def test_a_request_that_the_provider_refuses_for_good_is_an_outage_in_its_words(cli):
    transcript = cli.run([run("true"), Fault(400, "Unknown parameter: frobnicate")])
    assert transcript.ending == "outage" and "frobnicate" in transcript.detail
    assert cli.run(lambda chat: Fault(403, "Your input was flagged by moderation")).ending == "refusal"


@pytest.mark.parametrize("cli", ["claude-code"], indirect=True)
def test_claude_code_reads_a_400_and_asks_in_another_way(cli, trials):
    def signed_elsewhere(chat):
        if "signed" in str([message for message in chat.body["messages"] if message["role"] == "assistant"]):
            return Fault(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
        return None

    transcript = cli.run([Say("", [run("true")], thinking="Hm."), "Fine."], faults=signed_elsewhere)
    assert (transcript.ending, transcript.answer) == ("answered", "Fine.")
    assert any(map(signed_elsewhere, trials.server.requests))


@pytest.mark.parametrize("cli", ["codex"], indirect=True)
def test_codex_keeps_the_header_that_says_where_its_tools_are(cli, trials):
    assert cli.run(["Hello."], settings={"model": "openai/gpt-6.2-sol"}).answer == "Hello."
    (chat,) = trials.server.requests
    assert chat.body["input"][0]["type"] == "additional_tools" and chat.tools
    assert chat.headers["x-openai-internal-codex-responses-lite"] == "true"


def test_a_rate_limit_longer_than_the_case_is_not_the_agents_time(cli):
    faults = iter([Fault(429, headers={"retry-after": str(8 + LEAST_TO_ANSWER + 2)})])
    transcript = cli.run(["Hello."], case={"timeout": 8}, faults=lambda chat: next(faults, None))
    assert (transcript.ending, transcript.answer) == ("answered", "Hello.")


def test_a_cut_stream_is_retried_without_the_cli_noticing(cli):
    faults = iter([Fault("cut"), None, Fault(500), Fault("drop")])
    transcript = cli.run([run("echo once"), "Fine."], faults=lambda chat: next(faults, None))
    assert (transcript.answer, len(transcript.steps)) == ("Fine.", 1)


def test_a_trigger_case_stops_once_the_skill_is_chosen(cli, trials):
    transcript = cli.run(
        [cli.load("greet"), run("true")], case={"assertions": (Assertion("a", "skill_used", ""),)}
    )
    assert (transcript.ending, transcript.skills_used, trials.server.calls) == ("answered", ["greet"], 1)


def test_a_denied_command_doesnt_run(cli, monkeypatch):
    monkeypatch.setattr("aeval.execute.executor.require_terminal", lambda: None)
    script = [run("touch no"), run("ls")]
    transcript = cli.run(script, settings={"approve": "ask"}, approve=lambda step: step.command == "ls")
    assert [(step.refused, step.output) for step in transcript.steps][1:] == [(False, "artifacts\n")]
    assert transcript.steps[0].refused


@pytest.mark.parametrize("cli", ["codex"], indirect=True)
def test_codex_is_observed_in_any_shell_and_keeps_its_own_rules(cli):
    named = [call("exec_command", cmd=f"sh {SCRIPT} 'A B'; exit 3", shell=name) for name in ("sh", "fish")]
    *steps, removal = cli.run([*named, run("rm -rf artifacts"), "Done."]).steps
    seen = [(step.exit_code, step.output, step.processes[0].arguments) for step in steps]
    assert seen == [(3, "Hello, A B\n", ("sh", SCRIPT, "A B"))] * 2
    assert (removal.command, removal.refused) == ("rm -rf artifacts", True)
