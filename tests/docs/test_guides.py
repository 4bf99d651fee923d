"""Each guide, followed from top to bottom in a new repository.

A code block is a file if the text before it ends with "`path`:". In a `console` block, each `$` line is run
and must print the lines below it, in which `…` stands for anything.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, run
from tests.support.repos import PROJECT, clean_environment

slow = pytest.mark.slow
GUIDES = PROJECT / "docs" / "guides"
BLOCK = re.compile(r"(?ms)(?:`([^`\n]+)`:\n\n)?^(`{3,})(\w+)\n(.*?)^\2$")
CONVERSATION = "3fa2c1"


def blocks(guide):
    return BLOCK.findall((GUIDES / f"{guide}.md").read_text())


def files_of(guide):
    return {path: text for path, _, language, text in blocks(guide) if path and language != "console"}


def follow(guide, repo, env=None):
    """Returns the exit code of each aeval command."""
    variables = clean_environment(**env or {})
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    exits, conversation = [], CONVERSATION
    repo.commit()
    for path, _, language, text in blocks(guide):
        if language != "console":
            assert path, f"Nothing would test this block:\n{text}"
            repo.write({path: text})
            continue
        for typed, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", text):
            command = ["bash", "-c", typed.replace(CONVERSATION, conversation)]
            done = subprocess.run(command, cwd=repo.root, env=variables, capture_output=True, text=True)
            if "--detach" in typed:
                [conversation] = re.findall(r"(?m)^([0-9a-f]{6})  ", done.stdout)
            pieces = re.split(r" *…\n?", shown.replace(CONVERSATION, conversation))
            said = f"$ {typed}\n{done.stdout}{done.stderr}"
            assert re.fullmatch("(?s:.*)".join(map(re.escape, pieces)), done.stdout), said
            exits += [done.returncode] if typed.startswith("aeval ") else []
    return exits


WITH_NO_MODEL = [
    pytest.param("find-bugs", None, [1, 0, 0]),
    pytest.param("script", None, [0, 0, 1]),
    pytest.param("service", None, [0], marks=slow),
    pytest.param("plugin", None, [1, 0], marks=slow),
    pytest.param("gitlab", "find-bugs", [0, 1, 0], marks=slow),
    pytest.param("github", "find-bugs", [0, 1, 0], marks=slow),
    pytest.param("disagree", "find-bugs", [0], marks=slow),
]


@pytest.mark.parametrize(("guide", "builds_on", "exits"), WITH_NO_MODEL)
def test_a_guide_that_needs_no_model(repo, guide, builds_on, exits):
    repo.write(files_of(builds_on) if builds_on else {})
    assert follow(guide, repo) == exits


@slow
def test_the_guide_to_a_prose_skill(repo):
    def agent(chat):
        if "PAY-12" not in chat.prompt:
            return "Lima."
        if not chat.turn:
            return run("cat .agents/skills/commits/SKILL.md")
        ticket = "[PAY-12] " if "in brackets" in chat.last else ""
        return f"{ticket}Double the timeout\n\nThe bank is slow at night."

    with ModelServer(agent) as server:
        assert follow("prose", repo, server.env("anthropic")) == [0, 0, 0]
    assert repo.result()["skills"][0]["cases"][0]["comparison"]["passing_anyway"] == ["a2"]


@slow
def test_the_guide_to_working_with_no_key(repo):
    try:
        assert follow("no-key", repo.write(files_of("script"))) == [0, 0, 0, 0, 0]
    finally:
        repo.aeval("next", "--stop")


def test_no_guide_goes_untested():
    tested = {each.values[0] for each in WITH_NO_MODEL} | {"prose", "no-key"}
    assert {page.stem for page in GUIDES.glob("*.md")} == tested
