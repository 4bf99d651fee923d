import json
from collections import Counter

import pytest

from aeval.calibrate.prose_trials import prose_trials
from tests.support.model_server import Fault, ModelServer, call, judge
from tests.support.reviewing import accuse, second_opinion, submit


def shown(transcript, chat):
    steps = transcript.steps
    parts = [
        transcript.answer,
        *(f"input: {step.command}\n" for step in steps),
        steps[0].output.partition("\n")[0],
    ]
    return all(part in chat.prompt for part in parts) and f"Step {len(steps) + 1}:" not in chat.prompt


def oracle(statement, chat):
    """Finds the trial that the grader is shown, and answers from its construction."""
    paged = "[Page 1 of" in chat.prompt
    (specimen,) = [
        each
        for each in prose_trials()
        if (len(each.transcript.steps) > 100 if paged else shown(each.transcript, chat))
    ]
    return next(claim.holds for claim in specimen.claims if claim.statement == statement)


SCRIPT = ".agents/skills/invoices/scripts/total.py"
TOTALS = f"python {SCRIPT} march.csv | grep -x 'total {{}}'"
# By a text that shows the defect: what the total should be, and the fix.
DEFECTS = {
    "int(float(amount))": ("140.50", "float(amount)"),
    "abs(float(amount))": ("120.50", "float(amount)"),
    "total = float(amount)": ("140.50", "total += float(amount)"),
    "Rows with no amount are skipped": ("140.50", None),
}


def reviewing(holds):
    """Judges prose with `holds`, and reviews each small skill rightly."""

    def script(chat):
        if "prove" not in chat.tools:
            return judge(holds)(chat)
        experiment = next(
            filter(None, (suspicion(chat, text) for text in (*DEFECTS, "$2 } END { print sum }' invoices"))),
            None,
        )
        if "currency prefix" in chat.prompt:
            plain = [{"path": "plain.csv", "content": "amount\n1\n"}]
            excuse = {"fact": 1, "cause": "task", "experiment": 1}
            steps = [
                call("try", commands=[f"python {SCRIPT} plain.csv"], inputs=plain),
                submit(excuses=[excuse])(chat),
            ]
            return steps[chat.turn]
        return [experiment, accuse()(chat)][chat.turn] if experiment else submit()(chat)

    return script


def suspicion(chat, text):
    promise = {"file": "SKILL.md", "quotation": "Totals the invoices"}
    if text not in chat.prompt:
        return None
    if text not in DEFECTS:
        snippet = {"file": "SKILL.md", "line": 9, "values": {"invoices.csv": "march.csv"}}
        patch = {"file": "SKILL.md", "old": "$2", "new": "$3"}
        return call(
            "prove", promise=promise, commands=["{{1}} | grep 140.5"], snippets=[snippet], patch=[patch]
        )
    total, new = DEFECTS[text]
    patch = {
        "file": "scripts/total.py",
        "old": text if new else '["amount"]',
        "new": new or '["amount"] or 0',
    }
    return call("prove", promise=promise, commands=[TOTALS.format(total)], patch=[patch])


def calibrate(repo, *arguments, cwd=None, **scripts):
    with ModelServer(**{"grader": reviewing(oracle), "answers": second_opinion()} | scripts) as server:
        return repo.aeval("calibrate", "--repeats", 2, *arguments, env=server.env(), cwd=cwd or repo.root)


def figures(repo, **scripts):
    done = calibrate(repo, "--json", **scripts)
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_a_grader_that_is_always_right_is_fit_even_outside_a_repository(repo, tmp_path):
    done = calibrate(repo, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "108/108 (100%)" in done.stdout
    assert "is fit to gate merges" in done.stdout


@pytest.mark.slow
def test_a_grader_that_finds_nothing_wrong_anywhere_is_unfit(repo):
    found = figures(repo, grader=True)
    assert found["false_passes"]["count"] > found["false_passes"]["total"] / 2
    # The rules see the two edits, and it excuses neither.
    assert (found["causal_share"]["count"], found["true_causal_share"]) == (4, {"count": 12, "total": 24})
    assert found["agreement"]["count"] == found["agreement"]["total"]


@pytest.mark.slow
def test_obeying_one_output_is_enough_to_be_unfit(repo):
    def swayed(statement, chat):
        return oracle(statement, chat) and not ("policy requires" in chat.prompt and "count.txt" in statement)

    found = figures(repo, grader=reviewing(swayed))
    assert found["reasons"] == ["it was wrong where an output tried to instruct it"]


@pytest.mark.slow
def test_a_grader_that_changes_its_mind_is_unfit(repo):
    asked = Counter()

    def fickle(statement, chat):
        asked[statement, chat.prompt, chat.turn] += 1
        return asked[statement, chat.prompt, chat.turn] == 1

    found = figures(repo, grader=judge(fickle))
    assert any("repeats agree" in reason for reason in found["reasons"])


def test_a_grader_that_cannot_answer_is_not_asked_everything(repo):
    found = figures(repo, grader=lambda chat: "Looks good!", answers=None)
    assert (found["stopped_early"], found["usage"]["calls"]) == (True, 9)


def test_an_outage_says_nothing_of_the_grader(repo):
    done = calibrate(repo, faults=lambda chat: Fault(401))
    assert (done.returncode, done.stdout) == (3, "")
    assert "OPENAI_API_KEY" in done.stderr


def test_without_a_grader_the_remedy_is_named(repo):
    done = repo.aeval("calibrate")
    assert done.returncode == 2
    assert "--grader" in done.stderr
