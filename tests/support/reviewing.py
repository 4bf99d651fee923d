"""Scripted graders, each a list of calls, and the second conversation that hears their claims."""

import re

from tests.support.model_server import call

PROMISE = "It adds up every row."
ADDS_UP = "python SKILL/scripts/tally.py total sales.csv | grep -x 'total 243'"
MEND = {"file": "scripts/tally.py", "old": "rows[1:]", "new": "rows"}
TITLE = "The first row is left out"


def prove(name, *commands, quotation=PROMISE, file="SKILL.md", patch=(MEND,), **more):
    commands = [each.replace("SKILL/", f".agents/skills/{name}/") for each in commands or [ADDS_UP]]
    return call(
        "prove", promise={"file": file, "quotation": quotation}, commands=commands, patch=patch, **more
    )


def attempt(name, *commands, **more):
    return call(
        "try", commands=[each.replace("SKILL/", f".agents/skills/{name}/") for each in commands], **more
    )


def submit(*, holds=True, **fields):
    def step(chat):
        verdicts = [{"id": id, "quotation": chat.quotation, "holds": holds} for id in chat.assertions]
        return call("submit", verdicts=verdicts, **fields)

    return step


def accuse(experiment=1, **more):
    return submit(proven=[{"experiment": experiment, "title": TITLE, "in_the_way": True} | more])


def by_skill(scripts):
    """A script that has run out repeats its last step. A skill without one is found sound."""

    def grader(chat):
        script = next((steps for name, steps in scripts.items() if f"[{name}]" in chat.prompt), [submit()])
        step = script[min(chat.turn, len(script) - 1)]
        return step(chat) if callable(step) else step

    return grader


def second_opinion(agrees=lambda chat: True):
    def answer(chat):
        if "opinions" not in chat.fields:
            return {"replacements": []}
        claims = re.findall(r"(?m)^Claim (\d+)$", chat.prompt)
        return {"opinions": [{"claim": int(n), "reason": "So.", "broken": agrees(chat)} for n in claims]}

    return answer


def blaming(grader, quotation):
    """For `ModelServer(**...)`: `grader` judges the prose, and blames any failure on the quotation."""

    def script(chat):
        verdicts = grader(chat).arguments["verdicts"]
        claim = {"promise": {"file": "SKILL.md", "quotation": quotation}, "title": "It misleads"}
        failed = not all(verdict["holds"] for verdict in verdicts)
        return call("submit", verdicts=verdicts, unprovable=[claim] * failed)

    return {"grader": script, "answers": second_opinion()}
