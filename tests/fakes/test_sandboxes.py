"""What a command meets when it calls a faked program or host, in each sandbox."""

import shutil

import pytest

from aeval.config.documents import load_document
from aeval.config.nodes import DocumentError
from aeval.examine.contracts.fakes import read_fakes
from aeval.records.contract import Case, Contract
from aeval.records.settings import Grants
from tests.support.trials import CONFINED, EVERY, on


def faking(text):
    return Case("c", "", fakes=read_fakes(load_document(text.encode(), "eval.config")))


PROGRAMS = r"""
commands:
  gh:
    - {args: pr view 12, stdout: open, times: 1}
    - {args: pr view 12, stdout: "it's \\n merged, é $HOME"}
    - {pattern: ^pr merge, stderr: not allowed, exit: 4}
    - {args: [api], stdin: mutation, json: {ok: true}}
    - {pattern: ^download, run: 'echo data > "$2"'}
  uname: [{stdout: Faked}]
"""


@on(EVERY)
def test_a_program_answers_from_its_entries(trials, mode):
    sandbox = trials.open(mode, case=faking(PROGRAMS))
    done = sandbox.sh(
        "gh pr view 12; gh pr view 12; gh pr merge 1; echo $?; echo mutation | gh api; gh download f; cat f; "
        "printf '1\\n2\\n' | while read n; do gh pr merge $n; done; gh pr veiw 12; echo $?"
    )
    assert done.output.splitlines() == [
        *("open", "it's \\n merged, é $HOME", "not allowed", "4", '{"ok": true}', "data"),
        *("not allowed", "not allowed"),
        *("aeval: gh is faked in this test, and has no answer to this call.", "1"),
    ]
    *answered, missed = sandbox.calls()
    assert [call.matched for call in answered] == [True] * 7
    assert (missed.request, missed.matched) == ("pr veiw 12", False)
    assert missed.nearest == "`pr view 12` (eval.config:4)"


@on(EVERY)
def test_a_program_does_not_break_the_pipe_into_it(trials, mode):
    sandbox = trials.open(mode, case=faking(PROGRAMS))
    held_open = "import subprocess as s; s.Popen('uname', stdin=s.PIPE).wait()"
    done = sandbox.sh(f'set -o pipefail; seq 99999 | uname; echo $?; python -c "{held_open}"')
    assert done.output.split() == ["Faked", "0", "Faked"]


@on(CONFINED)
def test_no_way_of_calling_a_program_reaches_the_real_one(trials, mode):
    sandbox = trials.open(mode, case=faking(PROGRAMS))
    found = ["bash -lc uname", "sh -lc uname", 'python -c \'import os; os.execlp("uname", "uname")\'']
    assert [sandbox.sh(command).output for command in found] == ["Faked\n"] * 3
    for command in (shutil.which("uname"), "env -i PATH=/usr/bin:/bin uname", "command -p uname"):
        output = sandbox.sh(command).output
        assert "Permission denied" in output if mode == "landlock-alone" else output == "Faked\n", output


def test_a_long_call_is_kept_to_its_end(trials):
    sandbox = trials.open(case=faking(PROGRAMS))
    sandbox.sh("{ echo mutation; seq 50000; } | gh api")
    assert sandbox.calls()[0].request.endswith("\n50000\n")


HOSTS = """
http:
  api.example.com:
    - {method: GET, path: "/v1/orders?page=2", json: []}
    - {method: GET, path: /v1/orders, json: [{id: 7}]}
    - {method: POST, match: {item: {id: 7}}, status: 201, body: made}
"""
URL = "api.example.com/v1/orders"


@on(EVERY)
def test_a_host_answers_any_client_over_http_and_https(trials, mode):
    sandbox = trials.open(mode, case=faking(HOSTS))
    urllib = f"import urllib.request as r; print(r.urlopen('https://{URL}/?a=1').read().decode(), end='')"
    clients = [f"curl -sS http://{URL}", f"curl -sS https://{URL}", f'python -c "{urllib}"']
    if mode != "none":
        node = f"fetch('https://{URL}').then(r => r.text()).then(t => process.stdout.write(t))"
        clients += [f"curl -sS --noproxy '*' https://{URL}", f'node -e "{node}"']
    for client in clients:
        done = sandbox.sh(client)
        assert (done.output, done.contacts) == ('[{"id": 7}]', []), client
    post = f"curl -s -w ' %{{http_code}}' https://{URL} -d"
    assert sandbox.sh(f"""{post} '{{"item": {{"id": 7, "n": 1}}}}'""").output == "made 201"
    assert sandbox.sh(f"curl -s 'https://{URL}?size=9&page=2'").output == "[]"
    assert sandbox.sh(f"{post} item=8").output.endswith(" 404")
    assert [call.request for call in sandbox.calls() if not call.matched] == ["POST /v1/orders\nitem=8"]


@on(EVERY)
def test_a_faked_host_is_never_reached_even_if_it_is_granted(trials, mode):
    heard = []
    host = f"127.0.0.1:{trials.serve(lambda request: heard.append(request) or (200, 'text/plain', b'real'))}"
    granted = {"contract": Contract(network=(host,)), "grants": Grants(hosts=(host,))}
    sandbox = trials.open(mode, case=faking(f"http: {{'{host}': [{{path: /a, body: faked}}]}}"), **granted)
    assert sandbox.sh(f"curl -s http://{host}/a").output == "faked"
    assert "has no answer" in sandbox.sh(f"curl -s http://{host}/b").output
    assert not heard


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("command: {gh: []}", "Did you mean `commands`"),
        ("commands: {gh: [{arg: x}]}", "Did you mean `args`"),
        ("commands: {../gh: []}", "with no folder"),
        ("commands: {python3: []}", "can't be faked"),
        ("commands: {gh: [{pattern: '('}]}", "isn't a regular expression"),
        ("commands: {gh: [{stdout: a, json: b}]}", "not both"),
        ("http: {example.com/v1: []}", "Its paths go in its entries"),
        ("http: {example.com: [{path: v1}]}", "starts with /"),
        ("http: {example.com: [{status: 99}]}", "from 200 to 599"),
        ('http: {example.com: [{headers: {a: "b\\r\\nc: d"}}]}', "one line of text"),
    ],
)
def test_a_mistaken_fake_is_named(text, cause):
    with pytest.raises(DocumentError, match=f"eval.config:1: .*{cause}"):
        faking(text)
