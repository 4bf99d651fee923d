"""What a sandbox sees of the processes that a command starts."""

import os
import signal

import pytest

from aeval.records.layout import WORKSPACE
from aeval.sandbox import endings, process_log
from aeval.sandbox.process_log import ProcessLog
from tests.support.trials import CONFINED, backend, eventually, on

SKILL = ".agents/skills/tool"
FILES = {
    "fail.py": "import sys\nsys.exit(3)\n",
    "fault.py": "import ctypes\nctypes.string_at(0)\n",
    "wrapper.sh": f"#!/usr/bin/env sh\nexec python {SKILL}/fail.py\n",
}


@pytest.fixture(params=[*CONFINED, "bubblewrap before 6.15", "landlock-alone before 6.15"])
def sandbox(request, trials, monkeypatch):
    mode, _, old = request.param.partition(" ")
    if old:
        monkeypatch.setattr(endings, "_GET_INFO", 0)  # which the kernel doesn't know
    return trials.open(mode, FILES, policy={"backend": backend.__wrapped__(mode)})


def ends(done):
    return [(os.path.basename(each.program), each.exit_code, each.signal) for each in done.processes]


def test_statuses_are_seen_through_whatever_hides_them(sandbox):
    spawn = f"import subprocess; subprocess.run(['python', '{SKILL}/fail.py', 'child'], timeout=60)"
    done = sandbox.sh(f"""
        f() {{ python {SKILL}/fail.py "$@"; }}
        f 'in a' pipe | cat; (cd {SKILL}; python fail.py || true); echo x | xargs python {SKILL}/fail.py
        python -c "{spawn}"
    """)
    assert done.observed and done.exit_code == 0
    failed = [each for each in done.processes if each.exit_code == 3]
    assert [each.arguments[2:] for each in failed] == [("in a", "pipe"), (), ("x",), ("child",)]
    assert {each.program for each in failed} == {"/aeval-trial/venv/bin/python"}
    assert [each.cwd for each in failed[:2]] == [WORKSPACE, f"{WORKSPACE}/{SKILL}"]
    parents = [None if each.parent is None else done.processes[each.parent].arguments[0] for each in failed]
    assert parents == [None, None, "xargs", "python"]
    assert len(done.processes) == 7 and all(each.started for each in done.processes)


def test_each_program_of_a_process_is_listed_with_its_last_status(sandbox):
    sandbox.sh(f"chmod +x {SKILL}/wrapper.sh")
    done = sandbox.sh(f"./{SKILL}/../tool/wrapper.sh")
    assert ends(done) == [("wrapper.sh", 3, None), ("sh", 3, None), ("python", 3, None)]
    assert done.processes[0].program == f"{WORKSPACE}/{SKILL}/wrapper.sh"
    assert [each.parent for each in done.processes] == [None, 0, 1]


def test_a_crash_is_told_from_a_closed_pipe_and_from_a_signal_that_was_sent(sandbox):
    assert ends(sandbox.sh(f"python {SKILL}/fault.py")) == [("python", None, signal.SIGSEGV)]
    assert ("python", None, signal.SIGSEGV) in ends(sandbox.sh(f"python {SKILL}/fault.py | cat"))
    assert ends(sandbox.sh("python -c 'import os; os.abort()' || true")) == [("python", None, signal.SIGABRT)]
    assert ends(sandbox.sh("sh -c 'kill -SEGV $$'; :")) == [("sh", None, signal.SIGSEGV)]
    assert ("yes", None, signal.SIGPIPE) in ends(sandbox.sh("yes | sleep 0.05"))
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV):
        sender = f"import subprocess; p = subprocess.Popen(['sleep', '60']); p.send_signal({number:d})"
        assert ends(sandbox.sh(f'python -c "{sender}; p.wait()"'))[1] == ("sleep", None, None)
    assert ends(sandbox.sh("sleep 60", timeout=0.3)) == [("sleep", None, None)]


@on(CONFINED)
def test_a_program_that_cannot_start_is_listed_once(trials, mode):
    sandbox = trials.open(mode, FILES)
    sandbox.sh(
        r"printf '#!/bin/sh\r\n' >crlf; printf '#!/no/such\n' >lost; echo 'exit 4' >plain; "
        "printf '\\177ELF\\0' >foreign; chmod +x crlf lost plain foreign; ln -s $PWD/plain link"
    )
    done = sandbox.sh(
        f"./crlf; ./lost; ./foreign; {SKILL}/fail.py; ./absent; env absent; ./link; env true; :"
    )
    assert [(os.path.basename(each.program), each.started) for each in done.processes] == [
        *[(name, False) for name in ("crlf", "lost", "foreign", "fail.py", "absent")],
        *[("env", True), ("absent", False), ("link", True), ("env", True), ("true", True)],
    ]


@on(CONFINED)
def test_a_background_job_stays_with_the_command_that_began_it(trials, mode):
    sandbox, log = trials.open(mode, FILES), ProcessLog()
    first = sandbox.sh(f"mkfifo go; (read < go; python {SKILL}/fail.py; :) &", log=log)
    assert ends(first) == [("mkfifo", 0, None)]
    assert ends(sandbox.sh("echo > go; sleep 0.1")) == [("sleep", 0, None)]
    assert eventually(lambda: [each.exit_code for each in sandbox.processes(log)] == [0, 3])


def test_arguments_are_masked_and_then_cut(trials):
    sandbox = trials.open(policy={"secrets": ("hunter2-hunter2", "two words")})
    long = "x" * (process_log.LONGEST_ARGUMENT - 8)
    done = sandbox.sh(rf"env true {long}hunter2-hunter2yyyy $'\xff'; env true two words; env true $(seq 999)")
    assert done.processes[0].arguments[2:] == (f"{long}[masked]…", "�")
    assert done.processes[2].arguments == ("env", "true", "[masked]")
    assert done.processes[-1].arguments[-2:] == ("255", "…")


def test_a_long_list_keeps_what_names_a_skill(trials, monkeypatch):
    monkeypatch.setattr(process_log, "MOST_PROCESSES", 10)
    script = f"for i in $(seq 50); do /bin/true; done; sh -c 'cat {SKILL}/fail.py; :'; /bin/false; :"
    done = trials.open(files=FILES).sh(script)
    assert len(done.processes) == 10
    assert ends(done)[-3:] == [("sh", 0, None), ("cat", 0, None), ("false", 1, None)]
    assert done.processes[-2].parent == 7


def test_with_no_sandbox_nothing_is_observed(trials):
    done = trials.open("none").sh("/bin/true")
    assert (done.observed, done.processes) == (False, [])
