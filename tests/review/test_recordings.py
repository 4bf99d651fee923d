"""`aeval review`: recordings in each format, and scripted graders."""

import json
import re
import shlex

import pytest

from aeval.documented.markdown import read_page
from aeval.review.credentials import without_credentials
from tests.support.model_server import ModelServer
from tests.support.repos import PROJECT, Repo
from tests.support.results import invoke
from tests.support.reviewing import ADDS_UP, PROMISE, accuse, by_skill, prove, second_opinion
from tests.support.runs import Outcome
from tests.support.tallying import OFF_BY_ONE, SALES, skill

FILES = skill("tally", script=OFF_BY_ONE, text=PROMISE)
del FILES["skills/tally/eval.config"]
BODY = FILES["skills/tally/SKILL.md"].decode().split("---\n")[2]
THERE, TOKEN = "/home/u/.claude/skills/tally", "ghp_" + "a1" * 18
COMMAND = f"GH={TOKEN} python {THERE}/scripts/tally.py total q3.csv"


def row(role, *blocks, **more):
    return {"type": role, "message": {"content": list(blocks)}} | more


def text(words):
    return {"type": "text", "text": words}


def claude_code(task="Add up q3.", body=BODY):
    return [
        {"type": "user", "message": {"content": "An earlier, private matter."}},
        {"type": "user", "message": {"content": task}},
        {"type": "unheard-of", "message": 7},
        row("assistant", {"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "tally"}}),
        row("user", text(f"Base directory for this skill: {THERE}\n\n{body}"), isMeta=True),
        row("assistant", {"type": "tool_use", "id": "2", "name": "Bash", "input": {"command": COMMAND}}),
        row(
            "user",
            {"type": "tool_result", "tool_use_id": "2", "content": "Exit code 3\nOh.", "is_error": True},
        ),
        row("assistant", text("Done by hand.")),
    ]


def codex(*payloads):
    def message(role, words):
        return {"type": "message", "role": role, "content": [text(words)]}

    load = f"<skill>\n<name>tally</name>\n<path>{THERE}/SKILL.md</path>\n{BODY}</skill>"
    told = [message("user", each) for each in ("Add up q3.", "<environment_context>", load)]
    payloads = [*told, *payloads, message("assistant", "Done by hand.")]
    return [{"type": "session_meta", "payload": {}}, *({"type": "x", "payload": each} for each in payloads)]


CALL = {
    "type": "function_call",
    "name": "exec_command",
    "call_id": "1",
    "arguments": json.dumps({"cmd": COMMAND}),
}
ITEM = {
    "type": "CommandExecution",
    "command": ["bash", "-lc", COMMAND],
    "exit_code": 3,
    "aggregated_output": "Oh.",
}
ATIF = {
    "schema_version": "ATIF-v1.6",
    "steps": [
        {"source": "user", "message": [text("Add up q3.")]},
        {"source": "user", "message": "An earlier, private matter.", "is_copied_context": True},
        {
            "source": "agent",
            "tool_calls": [{"tool_call_id": "1", "function_name": "Bash", "arguments": {"command": COMMAND}}],
            "observation": {"results": [{"source_call_id": "1", "content": "Exit code 3\nOh."}]},
        },
        {"source": "agent", "message": "Done by hand."},
    ],
}


def lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "repo").write(FILES)
    repo.commit()
    return repo


def test_every_format_is_read_alike(repo):
    said = {"type": "function_call_output", "call_id": "1", "output": "Process exited with code 3\nOh."}
    delegating = {"type": "tool_use", "id": "9", "name": "Agent", "input": {"prompt": "Go."}}
    recordings = {
        "claude.jsonl": b"\xef\xbb\xbf" + lines(claude_code()).replace(b"\n", b"\r\n") + b'\n{"type": "us',
        "calls.jsonl": lines(codex(CALL, said)),
        "items.jsonl": lines(codex(CALL, {"type": "item_completed", "item": ITEM}, said)),
        "trajectory.json": json.dumps(ATIF, indent=1),
        "parent.jsonl": lines([*claude_code()[:2], row("assistant", delegating)]),
        "parent/subagents/agent-1.jsonl": lines(each | {"isSidechain": True} for each in claude_code("Go.")),
        "parent/subagents/agent-1.meta.json": '{"toolUseId": "9"}',
        "namesake.jsonl": lines(claude_code(body="Another skill altogether.")),
        "notes.txt": b"\xff no recording",
    }
    done = repo.write(recordings, "../sessions").aeval("review", "../sessions", "--dry-run")

    assert "Read 6 recordings; 5 used 1 skill" in done.stderr and "namesake.jsonl used another" in done.stderr
    uses = done.stdout.split("=== skills/tally")[1:]
    assert len(uses) == 5 and "private matter" not in done.stdout
    for use in uses:
        assert use.count("run_command (exit 3)") == use.count("run_command") == 1
        for part in ("Task: Add up q3.", "GH=[masked] python /aeval-trial/", "Oh.", "Answer: Done by hand."):
            assert part in use
    for path, code, message in (("notes.txt", 2, "no agent's work"), ("namesake.jsonl", 3, "found no use")):
        done = repo.aeval("review", f"../sessions/{path}", "--dry-run")
        assert done.returncode == code and message in done.stderr
    assert "needs a grader" in repo.aeval("review", "../sessions").stderr


@pytest.mark.slow
def test_a_review_proves_a_defect_that_is_then_mended_and_kept(repo):
    recordings = {"a/log.jsonl": claude_code("Add up q3. [broken]"), "b/log.jsonl": claude_code()}
    repo.write({name: lines(rows) for name, rows in recordings.items()}, "../sessions")
    proof = prove("tally", ADDS_UP, inputs=[{"path": "sales.csv", "content": SALES}])
    grader = by_skill({"broken": [proof, accuse(correction="bypass", instead="added by hand")]})
    [block] = [
        each for each in read_page("", (PROJECT / "docs/review.md").read_text()).blocks if not each.inline
    ]
    _, review, *after = (shlex.split(line, comments=True)[1:] for line in block.text.splitlines())

    with ModelServer({}, grader=grader, answers=second_opinion()) as model:
        first, again = (
            Outcome(repo.aeval(*review, env=model.env("anthropic")), repo.root / ".aeval") for _ in "12"
        )

    assert (first.exit, first.verdicts, first.levels) == (1, {"a-log": "fail", "b-log": "pass"}, ["LV1"]), (
        first
    )
    assert (again.verdicts, again.calls) == (first.verdicts, 0)
    assert TOKEN not in str(model.requests) and "q3.csv" in str(model.requests)
    assert not any(b"q3.csv" in file.read_bytes() for file in repo.root.rglob("*.json*"))
    shown = invoke(repo.root, "show")[1]
    for part in (
        "A grader reviewed",
        "added by hand",
        "grep -x 'total 243'",
        f"reproduction tests: “{PROMISE}”",
    ):
        assert part in shown
    for command in (["report"], *after, ["run", "--all"]):
        assert repo.aeval(*command).returncode == 0, command
    repo.git("checkout", "skills/tally/scripts")
    assert repo.aeval("run", "--all").returncode == 1


@pytest.mark.slow
def test_the_caller_can_be_the_grader(repo):
    repo.write({"../log.jsonl": lines(claude_code()), "aeval.yaml": "model: anthropic/keyless\n"})
    try:
        [id] = re.findall(
            r"(?m)^([0-9a-f]{6})  ",
            repo.aeval("review", "../log.jsonl", "--grader", "caller", "--detach").stdout,
        )
        assert "a recording of Claude Code" in repo.aeval("next", id).stdout
        repo.aeval("reply", id, "submit", '{"verdicts": []}')
    finally:
        ended = repo.aeval("next", "--stop")
    assert ended.returncode == 0 and repo.result()["by_caller"], ended.stdout


@pytest.mark.parametrize(
    "written",
    [
        "export API_KEY=@",
        '{"password": "@"}',
        '{\\"access_token\\":\\"@\\"}',
        "curl -H 'Authorization: Basic @' x",
        "curl -s -u me:@ x",
        "psql postgres://me:@@db/x",
        "tool --token @",
        *(f"{name}=@" for name in ("AZURE_OPENAI_KEY", "SECRET_KEY_BASE", "GITHUB_TOKEN_CI", "DB_PASS")),
        *("api_token   = @", "encryption_key: @", '"signingKey": "@"', "'db_pwd' => '@'", "token2 := @"),
        *("MYSQL_PWD='two words @'", "APP_KEY=Zq8x"),
        "-----BEGIN RSA PRIVATE KEY-----\n@\n-----END RSA PRIVATE KEY-----",
        "use sk-ant-@@ here",
    ],
)
def test_what_looks_like_a_credential_is_masked(written):
    assert "Zq8x" not in without_credentials(written.replace("@", "Zq8xLm2wPv7kRt4nYb9c", 1))


def test_code_that_only_names_a_credential_stays():
    code = "token = os.environ['T1']; def add(token: Token)\npip install tiktoken==0.5.1; PASSWORD=$OURS"
    code += "\nPWD=/work bypass=True sorted(key=by_size2) sort_key = name KEY_FILE=id.pem MAX_TOKENS=4096"
    assert without_credentials(code) == code
