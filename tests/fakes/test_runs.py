"""Fakes and `commands` cases, through `aeval run`."""

import base64
import gzip
import json
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from aeval.documented.markdown import read_page
from tests.support.agent_clis import DIALECTS
from tests.support.model_server import ModelServer, call, run
from tests.support.repos import PROJECT
from tests.support.runs import COUNTED, SCRIPT, SKILL, TALLY, add_skill, case, manifest, run_all

slow = pytest.mark.slow
GUIDE = read_page("service.md", (PROJECT / "docs/guides/service.md").read_text())
SKILL_TEXT, CONTRACT = [block.text for block in GUIDE.blocks if block.language in ("markdown", "yaml")]
COMMANDS = SKILL_TEXT.split("```")[1].removeprefix("bash\n")
MCP_FAKES = (PROJECT / "docs/fakes.md").read_text().split("```yaml\n")[1].split("\n```")[0]


def triage(repo, commands=COMMANDS, contract=CONTRACT):
    text = manifest(commands).replace("# Count", "# Triage")
    return add_skill(repo, files={"SKILL.md": text, "eval.config": contract})


def steps(repo, done):
    folder = repo.root / ".aeval" / done.case["trials"][0]["folder"]
    return json.loads((folder / "transcript.json").read_text())["steps"]


def commands(*lines, **keys):
    return {key: value for key, value in case(commands=lines, **keys).items() if key != "follow"}


def test_the_manuals_example_passes_and_fails_once_the_skill_is_broken(repo):
    done = run_all(triage(repo))
    assert done.exit == 0, done
    assert [each["fake"] for each in steps(repo, done)[0]["calls"]] == ["gh", "status.example.com", "gh"]
    broken = run_all(triage(repo, COMMANDS.replace("triaged", "urgent")))
    assert (broken.exit, broken.verdicts) == (1, {"1": "fail"}), broken


def test_an_unanswered_call_neither_passes_nor_accuses_unless_it_is_forbidden(repo):
    done = run_all(triage(repo, COMMANDS + "\ngh issue view 13 --json title"))
    assert (done.exit, done.verdicts, done.levels) == (3, {"1": "error"}, []), done
    assert "`gh issue view 13 --json title` (step 1). The nearest entry is `issue view 12" in done.stdout
    forbidden = run_all(triage(repo, COMMANDS + "\ngh issue close 12"))
    assert (forbidden.exit, forbidden.levels) == (1, []), forbidden


@slow
def test_a_defect_behind_a_fake_is_proven_and_its_fix_validated(repo):
    fetching = (
        "import os, urllib.request as r\nos.environ['API_TOKEN'], r.urlopen('https://a.example.com/')\n"
    )
    needs = {"network": ["a.example.com"], "credentials": ["API_TOKEN"]}
    add_skill(
        repo, files={"scripts/tally.py": fetching + SCRIPT}, fakes={"http": {"a.example.com": [{}]}}, **needs
    )
    repo.commit()
    done = run_all(repo.write({"skills/tally/SKILL.md": manifest("python3 scripts/tally.py cuont in.txt")}))
    assert (done.exit, done.levels, done.skill["suggestions"][0]["validated"]) == (1, ["LV1"], True), done


@slow
def test_what_aeval_made_up_is_not_held_against_the_skill(repo):
    start = "import json, os, urllib.request as r\nkey = os.environ['HOOK']\n"
    fetch = "r.urlopen('http://a.example.com/').read()"
    refusing = {
        "url": "r.urlopen(key)",
        "number": f"{fetch}; int(key)",
        "json": f"{fetch}; json.loads(key)",
        "key": "assert key.startswith('-----BEGIN')",
        "masked": f"raise ValueError({fetch})",
    }
    broken = {"name": "kye", "path": "open('absent')", "later": f"{fetch}; [][0]"}
    scripts = refusing | broken | {"given": "int(key)"}
    cases = [
        commands(
            f"python3 {SKILL}/scripts/{id}_.py",
            id=id,
            assertions=[],
            env={"HOOK": "7"} if id == "given" else {},
        )
        for id in scripts
    ]
    cases.append(
        commands("set -o pipefail; post() { gh; true; }; seq 99999 | post", id="pipe", assertions=[])
    )
    files = {f"scripts/{id}_.py": start + text for id, text in scripts.items()}
    fakes = {"http": {"a.example.com": [{"body": "[masked]"}]}, "commands": {"gh": [{}]}}
    done = run_all(add_skill(repo, *cases, files=files, fakes=fakes, credentials=["HOOK"]))
    excused = dict.fromkeys([*refusing, "pipe"], "error")
    assert done.verdicts == excused | dict.fromkeys(broken, "fail") | {"given": "pass"}, done
    remedies = {"masked": "`[masked]`", "pipe": "`stdin: true`"}
    assert all(remedies.get(id, "`HOOK`") in done.cases[id]["reason"] for id in excused), done


@slow
@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("runtime", DIALECTS)
def test_every_agent_gets_the_fakes(repo, runtime, sandbox):
    dialect = DIALECTS[runtime]()
    if not shutil.which(dialect.program):
        pytest.skip(f"{dialect.program} isn't installed; run .ci/install-agents")
    contract = CONTRACT.replace("fakes:\n", MCP_FAKES + "\n", 1)
    contract += "\n      - {type: called, fake: tracker, text: Crash}\n      - {output_contains: '41'}"
    tool = "mcp__tracker.create_issue" if runtime == "codex" else "mcp__tracker__create_issue"
    script = [
        dialect.load("tally"),
        run("gh issue view 12 --json title && curl -fsS https://status.example.com/v1/incidents?open=true"),
        run("bash -lc 'gh issue edit 12 --add-label triaged'"),
        call(tool, title="Crash"),
        lambda chat: chat.last,
    ]
    with ModelServer(script) as server:
        options = ("--runtime", runtime, "--sandbox", sandbox, "--grader", "none")
        done = run_all(triage(repo, contract=contract), *options, server=server, provider=dialect.provider)
    assert done.exit == 0, done
    offered = "mcp__tracker__search" if runtime == "claude-code" else "Finds issues by their words."
    assert offered in json.dumps(server.requests[0].body)
    calls = [(step["tool"], each["fake"]) for step in steps(repo, done) for each in step.get("calls", ())]
    assert calls == [
        *(("run_command", name) for name in ("gh", "status.example.com", "gh")),
        ("mcp_tool", "tracker"),
    ]


@slow
def test_a_recording_holds_no_credential_and_serves_a_run_with_no_grant(repo, tmp_path):
    granted, issued, heard = "granted/0123456789", "issuedbytheservice", []

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.path)
            answer = {"access_token": issued, "you": self.headers["Authorization"], "count": len(heard)}
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Set-Cookie", "session=a-cookie")
            self.end_headers()
            self.wfile.write(gzip.compress(json.dumps(answer).encode()))

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"localhost:{server.server_port}"
        fetch = f'curl -fsS -u "me:$API_TOKEN" "https://{host}/me?key=$API_TOKEN"'
        checks = [{"output_contains": ['"count": 1', '"count": 2', "Linux"]}]
        needs = {"network": [host], "credentials": ["API_TOKEN"], "requires": {"commands": ["uname"]}}
        add_skill(repo, commands(fetch, fetch, "uname -s", assertions=checks), **needs)
        recording = repo.root / "skills/tally/evals/recorded/c.yaml"
        options, env = ("--record", "--allow", host, "--allow", "API_TOKEN"), {"API_TOKEN": granted}
        untrusted = run_all(repo, *options, env=env)
        assert (untrusted.exit, heard, recording.exists()) == (3, [], False), untrusted
        done = run_all(repo, *options, env=env | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
        server.shutdown()
    assert (done.exit, len(heard)) == (0, 2), done
    secrets = (granted, issued, "a-cookie", base64.b64encode(f"me:{granted}".encode()).decode()[4:20])
    assert [text for text in (*secrets, "Linux", "count") if text in recording.read_text()] == [
        "Linux",
        "count",
    ]
    again = run_all(repo)
    assert again.exit == 0, again


@slow
@pytest.mark.parametrize("by_agent", [False, True])
def test_a_recording_is_kept_only_if_it_would_not_fail_the_skill(repo, by_agent):
    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            link = f"http://{self.headers['host']}/file?token=DUMMY1dummy2"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"chat": 583920174, "link": link}).encode())

    read = "python3 -c 'import json, sys; print(json.load(sys.stdin)[\"link\"])'"
    env, recording = {"CHAT": "583920174"}, repo.root / "skills/tally/evals/recorded/c.yaml"

    def record(script, **top):
        keys = {"assertions": [{"output_contains": "chat"}]}
        command = f"bash -e {SKILL}/scripts/get.sh"
        task = case(follow=[], **keys) if by_agent else commands(command, **keys)
        add_skill(repo, task, files={"scripts/get.sh": script}, network=[host], credentials=list(env), **top)
        grants = [word for name in (host, *env) for word in ("--allow", name)]
        with ModelServer([run(command), lambda chat: chat.last]) as model:
            options = ("--record", "--grader", "none", "--fresh", *grants)
            return run_all(repo, *options, env=env, server=model if by_agent else None)

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"localhost:{server.server_port}"
        env["HOOK"] = f"http://{host}/catch/3bq7x9k/"
        done = record(f"curl -so got {host}; cat got", requires={"commands": ["curl"]})
        assert (done.exit, recording.exists(), "when it is replayed" in repr(done)) == (3, False, True), done
        script = f'link=$(curl -fsS "$HOOK" | {read}); curl -fsS "$link"'
        done = record(script)
        assert (done.exit, "made up the value of `HOOK`" in repr(done)) == (0, True), done
        done = record(script, env={"HOOK": f"http://{host}/dummy"})
        assert (done.exit, "replayed" in repr(done)) == (0, False), done
        server.shutdown()
    assert not [text for text in ("3bq7x9k", "583920174", "DUMMY1") if text in recording.read_text()]
    assert by_agent or run_all(repo).exit == 0


@slow
def test_an_outage_replaces_no_recording_and_is_not_the_skills_fault(repo):
    answer = {}

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answer["status"])
            self.end_headers()
            self.wfile.write(answer["body"])

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"localhost:{server.server_port}"
        add_skill(repo, commands(f"curl -s {host}", assertions=[{"output_contains": "up"}]), network=[host])
        recording = repo.root / "skills/tally/evals/recorded/c.yaml"
        for status, body, code, kept in [
            (200, b"up 1", 0, "up 1"),
            (429, b"slow down", 3, "up 1"),
            (503, b"up soon", 3, "up 1"),
            (200, b"maintenance", 1, "up 1"),
            (200, b"up 2", 0, "up 2"),
        ]:
            answer.update(status=status, body=body)
            done = run_all(repo, "--record", "--allow", host)
            assert (done.exit, kept in recording.read_text()) == (code, True), done
        server.shutdown()


def test_commands_run_with_no_model_call_whatever_the_runtime(repo):
    cases = [
        commands(f"{TALLY} count in.txt"),
        commands("mkdir a; cd a", 'test "${PWD##*/}" = a', id="one-shell", assertions=[]),
        commands("true", "test -e missing", id="exits-1", assertions=[]),
        commands("true", id="unmet", assertions=[COUNTED]),
    ]
    verdicts = {"c": "pass", "one-shell": "pass", "exits-1": "fail", "unmet": "fail"}
    assert run_all(add_skill(repo, *cases)).verdicts == verdicts
    with ModelServer() as server:
        done = run_all(repo, server=server)
    assert (done.verdicts, server.calls) == (verdicts, 0), done


@slow
def test_commands_catch_a_script_that_a_change_breaks(repo):
    add_skill(repo, commands(f"{TALLY} count in.txt")).commit()
    done = run_all(repo.write({"skills/tally/scripts/tally.py": SCRIPT.replace(".split()", ".splat()")}))
    assert (done.exit, done.levels) == (1, ["LV1"]), done
