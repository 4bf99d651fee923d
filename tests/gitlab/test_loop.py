"""From a broken push to a resolved thread, with the real commands and no model."""

import re
import textwrap

import pytest

from tests.support.gitlab_skills import greeter


def pipeline(project):
    """What the template's jobs do. Returns the gate's exit code."""
    repo, request = project.repo, project.request
    tokenless = request.variables(token=False)
    repo.aeval("check", "--out", ".aeval/check", env=tokenless)
    repo.aeval("run", "--runtime", "literal", "--out", ".aeval/run", env=tokenless)
    gate = repo.aeval("merge", ".aeval/check", ".aeval/run")
    posted = repo.aeval("post", env=request.variables())
    assert posted.returncode == 0 and "Warning" not in posted.stdout, posted
    return gate.returncode


@pytest.mark.slow
def test_a_broken_skill_fails_gets_a_thread_and_passes_once_the_suggestion_is_applied(project):
    sound = greeter("tested") | greeter("bare", contract=False)
    broken = greeter("tested", "greeet") | greeter("bare", "greeet", contract=False)
    request = project.open(base=sound | {".gitignore": ".aeval/\n"}, head=broken)
    assert pipeline(project) == 1
    assert "2 skills failed" in request.summary
    places = [thread["notes"][0]["position"] for thread in request.threads]
    assert [(each["new_path"], each["new_line"]) for each in places] == [
        ("skills/bare/SKILL.md", 10),
        ("skills/tested/SKILL.md", 10),
    ]

    # More of the skills changes, so that they stay in the diff once they are mended.
    project.push({"skills/tested/NOTES.md": "a\n", "skills/bare/NOTES.md": "a\n"})
    request.refresh()
    request.apply_suggestions([each for note in request.notes.values() for each in note.suggestions])
    project.pull()
    assert pipeline(project) == 0
    assert "2 skills passed" in request.summary
    assert [thread["resolved"] for thread in request.threads] == [True, True]
    assert (request.commands, request.references) == ([], [])


@pytest.mark.slow
def test_a_muted_regression_passes_without_a_tick_and_has_a_thread_until_it_is_mended(project):
    sound = greeter("tested")
    contract = sound["skills/tested/eval.config"]
    known = contract.replace("prompt:", "known_failure: Soon.\n                prompt:")
    broken = greeter("tested", "greeet") | {"skills/tested/eval.config": known}
    broken["skills/tested/SKILL.md"] = broken["skills/tested/SKILL.md"].replace(
        "hello.txt", "hello.txt  # aeval: ignore it is fine"
    )
    request = project.open(base=sound | {".gitignore": ".aeval/\n"}, head=broken)
    assert pipeline(project) == 0
    assert "### 🔇 aeval: This change mutes 2 tests that pass on the base" in request.summary
    muted = [thread for thread in request.threads if "🔇" in thread["notes"][0]["body"]]
    assert {thread["notes"][0]["position"]["new_path"] for thread in muted} == {
        "skills/tested/SKILL.md",
        "skills/tested/eval.config",
    }

    project.push({"skills/tested/SKILL.md": sound["skills/tested/SKILL.md"]})
    assert pipeline(project) == 0
    assert "### ✅ aeval: 1 skill passed" in request.summary
    assert all(thread["resolved"] for thread in request.threads)


@pytest.mark.slow
def test_advice_that_holds_on_the_target_branch_too_is_only_in_the_summary(project):
    name, base = "skills/bare/SKILL.md", greeter("bare", contract=False) | {".gitignore": ".aeval/\n"}
    old, new = (f"\nRead [the {word}]({word}.md).\n" for word in ("rates", "tones"))
    text = textwrap.dedent(base[name]).lstrip()
    request = project.open(base=base | {name: text + old}, head={name: text + old + new})

    assert pipeline(project) == 0
    (thread,) = request.threads
    assert "tones.md" in thread["notes"][0]["body"]
    assert re.search(r"Pre-existing: .*rates\.md", request.summary)
