"""Every runtime's steps list the processes that their commands started, and none of aeval's or the CLI's."""

import os
import shutil
import signal
import uuid
from unittest import mock

import msgspec
import pytest

from aeval.install import installer
from aeval.records.transcript import Step, Transcript
from tests.support.agent_clis import DIALECTS
from tests.support.executions import SKILL, recording
from tests.support.model_server import run
from tests.support.trials import backend, unavailable

COMMANDS = [
    f"sh {SKILL}/scripts/greet.sh Ada | tr a-z A-Z; sh -c 'mkdir made; exit 5'",
    "sh -c 'kill -ABRT $$' || true",
    "rm -r made",
]
CLIS = [pytest.param(name, marks=pytest.mark.slow) for name in ("claude-code", "codex")]


@pytest.mark.parametrize("sandbox", ["auto", pytest.param("landlock", marks=pytest.mark.slow)])
@pytest.mark.parametrize("runtime", ["literal", "builtin", *CLIS])
def test_steps_list_their_processes(trials, runtime, sandbox):
    backend(sandbox)
    if runtime in ("claude-code", "codex") and not shutil.which(DIALECTS[runtime].program):
        unavailable(f"{runtime} isn't installed; run .ci/install-agents")
    transcript = trials.run(
        [run(command) for command in COMMANDS],
        blocks=COMMANDS,
        settings={"runtime": runtime, "sandbox": sandbox},
    )
    assert transcript.observed
    first, second, third = (
        sorted((os.path.basename(each.program), each.exit_code, each.signal) for each in step.processes)
        for step in transcript.steps
    )
    assert first == [("mkdir", 0, None), ("sh", 0, None), ("sh", 5, None), ("tr", 0, None)]
    assert (second, third) == ([("sh", None, signal.SIGABRT)], [("rm", 0, None)])


def test_a_step_learns_what_its_background_job_came_to(trials):
    blocks = ["mkfifo go; (sh -c 'cat go; exit 5' &)", "echo > go; sleep 0.3"]
    first, _ = trials.run(blocks=blocks, settings={"runtime": "literal"}).steps
    assert [(each.arguments[0], each.exit_code) for each in first.processes[1:]] == [("sh", 5), ("cat", 0)]


def test_file_tools_and_the_pause_after_a_background_job_are_not_listed(recorder):
    assert recorder.write_file("a/b", "text").processes == recorder.read_file("a/b").processes == []
    step = recorder.repeat(Step(number=1, tool="run_command", command="sleep 60", background=True))
    assert [(each.arguments, each.exit_code) for each in step.processes] == [(("sleep", "60"), None)]


def test_a_step_names_the_paths_that_the_sandbox_had_to_deny(tmp_path):
    with (
        mock.patch.object(installer, "choose_backend", return_value=backend("landlock-alone")),
        recording(tmp_path) as recorder,
    ):
        path = f"/tmp/{uuid.uuid4().hex}"
        steps = [
            recorder.run_command(f"echo > {path}"),
            recorder.write_file(path, ""),
            recorder.run_command(":"),
        ]
    assert [step.denied for step in steps] == [[path], [path], []]


def test_a_transcript_that_lists_no_processes_says_that_none_were_observed(trials):
    stored = b'{"prompt": "Go.", "steps": [{"number": 1, "tool": "run_command", "command": "ls"}]}'
    unconfined = trials.run(blocks=["ls"], settings={"runtime": "literal", "sandbox": "none"})
    for transcript in (msgspec.json.decode(stored, type=Transcript), unconfined):
        assert (transcript.observed, transcript.steps[0].processes) == (False, [])
