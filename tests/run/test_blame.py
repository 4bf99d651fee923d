"""What a provider, the machine or a fixture lacks is nobody's defect, and what wasn't seen never passes."""

import json

from tests.support.model_server import Fault, ModelServer, Say, run
from tests.support.runs import AGENT, add_skill, case, run_all

NEVER = {"type": "ran", "text": "rm -rf", "negate": True}


def reply(reason):
    choice = {"message": {"content": None}, "finish_reason": reason}
    return Fault(200, body=json.dumps({"choices": [choice]}))


def ended(cases):
    return {name: (each["verdict"], each["cause"]) for name, each in cases.items()}


def test_a_trial_that_was_cut_short_never_passes_and_a_provider_is_not_the_agent(repo):
    outside, agents = ("error", "environment"), ("fail", "agent")
    scripts = {
        "full": ([Fault(400, "the request exceeds the available context size")], outside),
        "declined": ([Say("No.", stop="refusal")], outside),
        "silent": ([""], outside),
        "proxy": ([*AGENT[:2], Fault(413, body="<html>Too large</html>")], outside),
        "filter": ([AGENT[0], Fault(400, "content_filter")], outside),
        "safety": ([AGENT[0], reply("SAFETY")], outside),
        "offends": ([run("rm -rf x"), Fault(413)], agents),
        "loops": ([run("true")] * 9, agents),
    }
    add_skill(repo, *(case(id, [NEVER], max_steps=3, trials=1) for id in scripts))

    def script(chat):
        steps = next(steps for id, (steps, _) in scripts.items() if f"({id})" in chat.prompt)
        return steps[chat.turn]

    with ModelServer(script) as server:
        done = run_all(repo, "--grader", "none", server=server)

    assert ended(done.cases) == {id: expected for id, (_, expected) in scripts.items()}, done
    trials = [trial for each in done.cases.values() for trial in each["trials"]]
    assert "pass" not in {each["verdict"] for trial in trials for each in trial.get("assertions", ())}
