import pytest
from msgspec import Struct

from aeval.models.loop import Agent, AgentLimits, Tool, ToolError
from tests.support.grading import MODELS, gateway_for
from tests.support.model_server import Call, Fault, ModelServer, Say, call


class Echo(Struct):
    text: str


@pytest.fixture(params=MODELS)
def work(request, tmp_path):
    """Runs an agent with one tool through each API. Returns its outcome, what ran and the requests."""

    def work(script, limits=None, replies=(), thinking="off", **hooks):
        ran = []

        def echo(arguments):
            ran.append(arguments.text)
            if arguments.text == "fail":
                raise ToolError("It failed.")
            return arguments.text.upper()

        with (
            ModelServer(script) as server,
            gateway_for(server, tmp_path, request.param, thinking=thinking) as gateway,
        ):
            tools = [Tool("echo", "Shouts.", Echo, echo)]
            agent = Agent(
                gateway.conversation("c").ask, gateway.settings.model, "Be brief.", tools, limits, **hooks
            )
            outcome = agent.run("Go.", replies)
        assert {chat.api for chat in server.requests} <= {request.param}
        return outcome, ran, server.requests

    return work


def test_parallel_calls_run_in_order_and_each_gets_its_result(work):
    outcome, ran, requests = work([[call("echo", text=text) for text in ("a", "fail", "é")], "Finished."])
    assert (outcome.ending, outcome.answer, ran) == ("answered", "Finished.", ["a", "fail", "é"])
    assert requests[1].results == ["A", "It failed.", "É"]


def test_malformed_calls_are_refused_and_the_model_is_told_why(work):
    refused = []
    script = [[Call("echo", '{"text": '), call("echo"), call("shout", text="a")], call("echo", text="b")]
    outcome, ran, requests = work(script, on_refused=lambda call, problem: refused.append(problem))
    assert (outcome.ending, ran) == ("answered", ["b"])
    assert requests[1].results == refused
    assert "`text`" in refused[1]
    assert "You have: echo" in refused[2]


def test_the_users_replies_follow_each_turn(work):
    outcome, _, requests = work(["Which file?", "", "Done with b."], replies=["b", "Well?"])
    assert requests[-1].user == ["Go.", "b", "Well?"]
    assert outcome.answer.startswith("Which file?")


def test_a_truncated_call_never_runs_and_a_truncated_answer_goes_on(work):
    outcome, ran, _ = work([Say("Half ", [call("echo", text="a")], stop="truncated"), "and half."])
    assert (outcome.answer, ran) == ("Half and half.", [])


@pytest.mark.parametrize(
    ("step", "limits", "ending"),
    [
        (Say("No.", stop="refusal"), {}, "refusal"),
        (Say("More", stop="truncated"), {}, "token_limit"),
        (Fault(400, "prompt is too long: 201000 tokens > 200000 maximum"), {}, "overflow"),
        (Fault(400, "This model's maximum context length is 4096 tokens"), {}, "overflow"),
        (Fault(401), {}, "outage"),
        (call("echo", text="a"), {"steps": 3}, "step_limit"),
        (call("nothing"), {"steps": 3}, "step_limit"),
        (call("echo", text="a"), {"tokens": 300}, "token_limit"),
        (call("echo", text="a"), {"seconds": 0}, "time_limit"),
    ],
)
def test_work_that_cannot_end_well_says_how_it_ended(work, step, limits, ending):
    outcome, ran, _ = work(lambda chat: step, AgentLimits(**limits))
    assert outcome.ending == ending
    assert outcome.detail
    assert len(ran) <= limits.get("steps", 10)


def test_limits_are_shared_between_agents(work):
    limits, script = AgentLimits(steps=3), [call("echo", text="a"), call("echo", text="b"), "Finished."]
    assert [work(script, limits)[0].ending for _ in range(2)] == ["answered", "step_limit"]


def test_thinking_is_asked_for_and_sent_back(work):
    _, _, requests = work([Say("First.", [call("echo", text="a")], thinking="my thoughts")], thinking="high")
    assert "'high'" in str(requests[0].body)
    assert "my thoughts" in str(requests[1].body)
    assert (requests[1].turn, requests[1].results) == (1, ["A"])
