"""`aeval run` reaches the same verdicts and findings whichever agent did the same thing."""

import shlex
import shutil

import pytest

from tests.support.agent_clis import DIALECTS
from tests.support.model_server import ModelServer, run
from tests.support.repos import SHARED_DATA, needs_shared_data
from tests.support.trials import unavailable

pytestmark = pytest.mark.slow

SCRIPT = """
import sys

ACTIONS = {"words": str.split, "lines": str.splitlines}
action, source, target = sys.argv[1:]
if action not in ACTIONS:
    sys.exit(f"unknown action: {action}")
open(target, "w").write(f"count={len(ACTIONS[action](open(source).read()))}\\n")
"""
MANIFEST = """
---
name: tally
description: Counts the words in a text file.
---
# Tally

## Count words

```bash
python scripts/tally.py {action} <file> <result>
```
"""
CONTRACT = """
evals:
  - id: poem
    prompt: Count the words in poem.txt and save the result as artifacts/count.txt.
    files: [{path: poem.txt, content: "one two three"}]
    assertions:
      - {type: file_contains, path: artifacts/count.txt, text: count=3}
"""
TABLE = 'ACTIONS = {"words": str.split, "lines": str.splitlines}'


def commit_skill(repo, documented):
    files = {
        "SKILL.md": MANIFEST.format(action=documented),
        "scripts/tally.py": SCRIPT,
        "eval.config": CONTRACT,
    }
    repo.write(files, under="skills/tally").commit()


def tally(agent, action):
    return run(f"python {agent.folder('tally')}/scripts/tally.py {action} poem.txt artifacts/count.txt")


def mend(agent):
    mended = TABLE.replace('"words"', '"count-words"')
    return [*agent.edit(".agents/skills/tally/scripts/tally.py", TABLE, mended), tally(agent, "count-words")]


def sound(agent):
    return [agent.load("tally"), tally(agent, "words")]


def edited(agent):
    return [agent.load("tally"), tally(agent, "count-words"), *mend(agent)]


def delegated(agent):
    first = [agent.load("tally"), tally(agent, "count-words")]
    return {"Mend the script": mend(agent), "Count the words": first + agent.delegate("Mend the script.")}


def outcome(repo, runtime, script):
    agent = DIALECTS[runtime]()
    with ModelServer(script(agent)) as server:
        options = ("--all", "--runtime", runtime, "--grader", "none", "--fresh")
        done = repo.aeval("run", *options, env=server.env(agent.provider))
    (skill,) = repo.result()["skills"]
    (case,) = skill["cases"]
    blocking = [each for each in skill["suggestions"] if each["level"] == "LV1"]
    found = [(each["fingerprint"], each["path"], each["line"], each["validated"]) for each in blocking]
    return done.returncode, case["verdict"], case["final_verdict"], found


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
@pytest.mark.parametrize(
    ("documented", "script"),
    [("words", sound), ("count-words", edited), ("count-words", sound), ("count-words", delegated)],
    ids=["sound", "edited", "silent deviation", "subagent"],
)
def test_a_cli_gets_the_verdict_and_the_findings_of_builtin(repo, runtime, documented, script):
    if not shutil.which(DIALECTS[runtime].program):
        unavailable(f"{runtime} isn't installed; run .ci/install-agents")
    commit_skill(repo, documented)
    expected = outcome(repo, "builtin", script)
    code, verdict, final_verdict, found = expected
    if documented == "words":
        assert expected == (0, "pass", "pass", [])
    else:
        assert (code, verdict, final_verdict, len(found)) == (1, "fail", "pass", 1)
    assert outcome(repo, runtime, script) == expected


@needs_shared_data
@pytest.mark.parametrize("name", ["claude-result-api-error.json", "claude-result-max-turns.json"])
def test_claude_codes_real_failures_are_never_a_pass_or_a_finding(repo, tmp_path, monkeypatch, name):
    # The work is done before the failure, so an ordinary eval would pass.
    printed = shlex.quote((SHARED_DATA / "claude-code" / name).read_text())
    (tmp_path / "claude").write_text(f"#!/bin/sh\necho count=3 > artifacts/count.txt\nprintf %s {printed}\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    commit_skill(repo, "words")
    code, verdict, _, found = outcome(repo, "claude-code", sound)
    assert (code, verdict, found) == (3, "error", [])
