import threading
import time
import uuid

import pytest

from aeval.records.contract import Contract
from aeval.records.settings import Grants
from aeval.sandbox import processes
from tests.support.trials import EVERY, eventually, on, running


@on(EVERY)
def test_a_command_gets_its_folder_variables_and_input_under_the_fixed_paths(trials, mode):
    sandbox = trials.open(mode)
    done = sandbox.sh(
        'pwd; echo "$X" >&2; cat; ls -d /aeval-trial/home; exit 7',
        cwd="/aeval-trial/workspace/artifacts",
        env={"X": "it's /aeval-trial/tmp\né"},
        stdin=b"/aeval-trial/venv\n",
    )
    expected = (
        "/aeval-trial/workspace/artifacts\nit's /aeval-trial/tmp\né\n/aeval-trial/venv\n/aeval-trial/home\n"
    )
    assert (done.exit_code, done.output, done.contacts) == (7, expected, [])
    assert sandbox.sh('echo "$PWD [$X]"; cat').output == "/aeval-trial/workspace []\n"


@on(EVERY)
def test_odd_commands_fail_alone(trials, mode):
    sandbox = trials.open(mode)
    assert sandbox.sh("echo 'unclosed").exit_code == 2
    assert sandbox.sh("echo \0").exit_code == 2
    assert sandbox.sh("true", cwd="missing").output == "bash: cd: missing: No such directory\n"
    assert sandbox.sh("kill 0").exit_code == 143
    assert sandbox.sh("kill -INT $$").exit_code == 130
    assert sandbox.sh("yes | head -1").output == "y\n"
    assert sandbox.sh(f"wc -c <<END\n{'x' * 300_000}\nEND").output.strip() == "300001"
    assert sandbox.sh(r"printf '\xff\n' >/dev/stderr").output == "\ufffd\n"
    assert sandbox.sh("touch ../.command-{1..30}{,.out}").exit_code == 0
    assert sandbox.sh("exit 5").exit_code == 5
    sandbox.sh("kill -9 $PPID")
    assert sandbox.sh("echo $HOME").output == "/aeval-trial/home\n"


@on(EVERY)
def test_background_jobs_last_until_the_sandbox_closes(trials, mode):
    marker = uuid.uuid4().hex
    sandbox = trials.open(mode)
    daemon = f"import os, time; os.fork() and os._exit(0); os.setsid(); time.sleep(99) # {marker}"
    chatter = f"(while echo {marker}; do touch alive; sleep 0.01; done) &"
    assert sandbox.sh(f"python -Sc '{daemon}'; {chatter}").exit_code == 0
    done = sandbox.run("echo started; sleep 99", timeout=0.1)
    assert (done.timed_out, done.exit_code) == (True, 124)
    assert sandbox.sh("rm -f alive; until [ -e alive ]; do sleep 0.01; done; echo yes").output == "yes\n"
    assert len(running(marker)) >= 2
    sandbox.close()
    assert running(marker) == []


@pytest.mark.slow
@on(EVERY)
def test_a_command_that_runs_out_of_time_does_and_says_nothing_more(trials, mode, monkeypatch):
    sandbox = trials.open(mode)
    kill = processes.kill
    monkeypatch.setattr(processes, "kill", lambda pid: (kill(pid), time.sleep(0.1)))  # a busy machine
    done = sandbox.run("sleep 99; touch after", timeout=0.3)
    assert (done.timed_out, done.output) == (True, "")
    assert not (sandbox.policy.root / "workspace/after").exists()


@on(EVERY)
def test_closing_ends_a_command_that_another_thread_waits_for(trials, mode):
    sandbox = trials.open(mode)
    results = []
    thread = threading.Thread(target=lambda: results.append(sandbox.sh("touch started; sleep 99")))
    thread.start()
    assert eventually((sandbox.policy.root / "workspace/started").exists)
    sandbox.close()
    thread.join()
    assert (results[0].exit_code, results[0].timed_out) == (137, False)


def test_long_output_keeps_its_head_and_tail_and_no_part_of_a_secret(trials):
    grants = Grants(variables={"TOKEN": "hunter2-hunter2", "UNASKED": "another-secret"})
    sandbox = trials.open(contract=Contract(credentials=("TOKEN",)), grants=grants)
    assert sandbox.sh("echo $TOKEN ${#TOKEN} [$UNASKED]").output == "[masked] 15 []\n"
    assert "[masked]" in sandbox.sh("printf user:$TOKEN | base64").output
    done = sandbox.sh("echo first; yes $TOKEN | head -20000; echo last", output_limit=1000)
    assert done.output.startswith("first\n[masked]")
    assert done.output.endswith("[masked]\nlast\n")
    assert "320,011 bytes" in done.output
    assert "hunt" not in done.output
    assert len(done.output) < 1100
