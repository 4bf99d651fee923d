"""What the CLI runtimes do that needs no real CLI."""

import io
import json
import os
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aeval.errors import Unavailable, UsageError
from aeval.execute.clis import relay
from aeval.execute.clis.edits import edit_step
from aeval.records.transcript import Step
from tests.support.repos import SHARED_DATA, needs_shared_data


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """Puts a script on PATH under a CLI's name."""

    def install(name, script):
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    return install


def test_a_missing_cli_gets_its_install_command(trials, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="npm install -g @openai/codex"):
        trials.run(settings={"runtime": "codex"})
    with pytest.raises(UsageError, match="--model anthropic/NAME"):
        trials.run(settings={"runtime": "claude-code", "model": "openai/scripted"})


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("claude-result-api-error.json", "outage"),
        ("claude-result-max-turns.json", "crash"),
        ("claude-stream-skill-load.jsonl", "answered"),
    ],
)
def test_claude_codes_real_failures_leave_nothing_to_judge(trials, pretend, name, ending):
    pretend("claude", f"printf %s {shlex.quote((SHARED_DATA / 'claude-code' / name).read_text())}")
    transcript = trials.run(settings={"runtime": "claude-code"})
    assert (transcript.ending, bool(transcript.answer)) == (ending, ending == "answered")


def test_a_cli_that_dies_is_a_crash(trials, pretend):
    pretend("codex", "echo unknown option >&2; exit 2")
    transcript = trials.run(settings={"runtime": "codex"})
    assert transcript.ending == "crash" and "unknown option" in transcript.detail


@pytest.mark.slow
def test_a_cli_that_hangs_is_ended(trials, pretend):
    pretend("codex", "sleep 600")
    assert trials.run(settings={"runtime": "codex"}, case={"timeout": 0.1}).ending == "time_limit"


def test_a_cli_that_skips_our_hooks_never_reaches_the_model(trials, pretend):
    post = (
        "import os, urllib.request as r; r.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', b'{}')"
    )
    result = json.dumps({"type": "result", "subtype": "success", "result": "Done."})
    pretend("claude", f"python -c {shlex.quote(post)}; echo {shlex.quote(result)}")
    transcript = trials.run(settings={"runtime": "claude-code"})
    assert (transcript.ending, trials.server.calls) == ("crash", 0) and "hooks" in transcript.detail


def relayed(path, body):
    sent, answer = [], io.BytesIO()
    data = json.dumps(body)
    headers = "x-api-key: theirs\r\nopenai-project: other\r\nX-Codex-Beta-Features: new\r\n"
    request = f"POST {path} HTTP/1.1\r\ncontent-length: {len(data)}\r\n{headers}\r\n{data}"

    def send(*what):
        sent.append(what)
        return b"{}"

    relay.serve("/v1/messages", send, str.upper, io.BytesIO(request.encode()), answer)
    return int(answer.getvalue().split()[1]), sent


def test_the_relay_passes_on_only_a_conversation():
    assert relayed("/v1/files", {}) == (404, [])
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/leak"}}
    body = {
        "messages": [{"content": [{"text": "masked"}, image]}],
        "tools": [{"name": "mine"}, {"type": "web_search_20250305"}],
        "input": [{"tools": [{"type": "web_search"}]}],
        "mcp_servers": [{}],
    }
    cleaned = {"messages": [{"content": [{"text": "MASKED"}]}], "tools": [{"name": "MINE"}]}
    cleaned["input"] = [{"tools": []}]
    assert relayed("/v1/messages?beta=true", body) == (200, [(cleaned, {"x-codex-beta-features": "NEW"})])


TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "a\r\n", "a", "\n"]), max_size=12).map("".join)


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(TEXTS.filter(bool), TEXTS)
def test_any_edit_becomes_one_unambiguous_replacement(before, after):
    step = edit_step(Step(number=0, tool="edit_file", path="f", content="*** a patch"), before, after)
    assert before.count(step.replaces) == 1 and before.replace(step.replaces, step.content) == after
