"""Whatever goes wrong, a run ends in the right verdict, with no stray process and no half-written file."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, call, flaky, run
from tests.support.runs import (
    AGENT,
    COUNTED,
    READ,
    SCRIPT,
    Outcome,
    Started,
    add_skill,
    case,
    manifest,
    run_all,
)
from tests.support.trials import eventually, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")
slow = pytest.mark.slow


@pytest.fixture
def marker():
    return uuid.uuid4().hex


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch, marker):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    yield

    def left():
        ours = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                ours += [path] * (f"TMPDIR={scratch}".encode() in path.read_bytes())
        return [*ours, *running(marker), *running(str(scratch)), *scratch.iterdir()]

    eventually(lambda: not left())
    assert left() == []


def family(pid):
    """Each descendant's id, and its parent's."""
    table = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            table[int(path.parent.name)] = int(path.read_text().rpartition(")")[2].split()[1])
    found, level = {}, {pid}
    while level := {child for child, parent in table.items() if parent in level}:
        found |= {child: table[child] for child in level}
    return found


def transcript(repo, case):
    return (repo.root / ".aeval" / case["trials"][0]["folder"] / "transcript.json").read_text()


def hang(marker):
    return f"bash -c 'sleep 300; : {marker}'"


def seen(marker):
    eventually(lambda: running(marker), 60)
    assert running(marker)


@slow
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_three_in_ten_model_calls_failing_change_no_verdict(repo, provider):
    cases = [case(f"c{number}", [COUNTED, "It gives the count"]) for number in range(6)]
    add_skill(repo, *cases, case("mended"), case("lazy"))
    add_skill(
        repo,
        case("broken"),
        name="broken",
        files={"SKILL.md": manifest("python3 scripts/tally.py cuont in.txt", "broken")},
    )
    broken = [
        run(f"python3 .agents/skills/broken/scripts/tally.py {action} in.txt")
        for action in ("cuont", "count")
    ]
    with ModelServer({"(lazy)": ["No."], "(broken)": broken, "": AGENT}) as server:
        calm = run_all(repo, server=server, provider=provider)
        server.faults = flaky(0.3)
        stormy = run_all(repo, "--fresh", server=server, provider=provider)

    assert len(server.requests) > server.calls + 5
    assert (stormy.exit, stormy.verdicts, stormy.calls) == (1, calm.verdicts, calm.calls), stormy
    assert list(calm.verdicts.values()) == ["pass"] * 7 + ["fail"]
    assert stormy.skills["broken"]["suggestions"] == calm.skills["broken"]["suggestions"] != []


@slow
@pytest.mark.parametrize(
    "number", [signal.SIGINT, *(pytest.param(n, marks=slow) for n in (signal.SIGTERM, signal.SIGKILL))]
)
def test_after_a_signal_the_next_run_redoes_only_what_is_missing(repo, marker, number):
    add_skill(repo, case("done"), case("half", trials=2), case("waiting"))
    starts = iter([READ, READ, run(hang(marker))])
    with ModelServer([lambda chat: next(starts, READ), *AGENT[1:]]) as server:
        with Started(repo, "--jobs", 1, env=server.env()) as started:
            seen(marker)
            os.killpg(started.pid, number)
            if number != signal.SIGKILL:
                os.killpg(started.pid, number)  # an impatient user
                partial = started.outcome()
                assert (partial.exit, partial.result["interrupted"]) == (128 + number, True)
                assert (partial.skill["verdict"], partial.verdicts) == ("error", {"done": "pass"})
                assert "Next: aeval run --all" in partial.stdout
        rest = run_all(repo, server=server)

    assert (rest.exit, rest.calls, rest.result["usage"]["reused_calls"]) == (
        0,
        2 * (len(AGENT) + 1),  # and the review
        2 * (len(AGENT) + 1),
    )
    assert len(list((repo.root / ".aeval/trials").iterdir())) == 1


@slow
def test_ctrl_c_during_a_model_call_does_not_wait_for_it(repo):
    asked, released = threading.Event(), threading.Event()
    with ModelServer([lambda chat: asked.set() or (released.wait(200) and "Late.")]) as server:
        with Started(add_skill(repo), env=server.env()) as started:
            assert asked.wait(60)
            started.send_signal(signal.SIGINT)
            partial = started.outcome()
        released.set()

    assert (partial.exit, partial.skill["verdict"]) == (130, "error")


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_an_experiment_accuses_nobody(repo, marker, number):
    add_skill(repo)
    with (
        ModelServer(AGENT, grader=[call("try", commands=[hang(marker)])]) as server,
        Started(repo, env=server.env()) as started,
    ):
        seen(marker)
        os.killpg(started.pid, number)
        partial = started.outcome()

    assert (partial.exit, partial.skill["verdict"], partial.levels) == (128 + number, "error", [])


@pytest.mark.parametrize("number", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=slow)])
def test_a_signal_during_examine_replaces_the_last_result(repo, tmp_path, marker, number):
    add_skill(repo).commit()
    repo.aeval("run")
    stall = f'exec {sys.executable} -c "import time; time.sleep(100)" {marker}'
    git = f'#!/bin/sh\ncase "$*" in *status*) {stall};; esac\nexec {shutil.which("git")} "$@"\n'
    repo.write({"git*": git}, tmp_path / "bin")
    with Started(repo, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}) as started:
        seen(marker)
        os.killpg(started.pid, number)
        started.wait(60)  # less than the stall, which mustn't be waited for a second time
        partial = started.outcome()

    assert (partial.exit, partial.result["interrupted"], partial.skills) == (128 + number, True, {})


def test_a_killed_worker_costs_only_its_own_case(repo, marker):
    add_skill(repo, case("unlucky", setup=[hang(marker)]), case("next"))
    with Started(repo, "--jobs", 1) as started:
        seen(marker)
        parents = family(started.pid)
        line = [next(int(pid) for pid in running(marker) if int(pid) in parents)]
        while line[0] != started.pid:
            line.insert(0, parents[line[0]])
        os.kill(line[2], signal.SIGKILL)  # aeval, the fork server, the executor
        done = started.outcome()

    assert (done.exit, done.verdicts, done.case["cause"]) == (
        3,
        {"unlucky": "error", "next": "pass"},
        "harness",
    )


@slow
def test_two_runs_in_one_checkout_leave_each_other_alone(repo):
    add_skill(repo, case("slow"), case("quick"))
    asked, released = threading.Event(), threading.Event()
    waiting = [*AGENT[:2], lambda chat: asked.set() or (released.wait(100) and "Done.")]
    with (
        ModelServer({"(slow)": waiting, "": AGENT}) as server,
        Started(repo, "--jobs", 2, env=server.env()) as first,
    ):
        assert asked.wait(60)
        second = run_all(repo, "--case", "quick", server=server)
        released.set()
        last = first.outcome()

    assert (second.exit, last.exit, list(last.verdicts)) == (0, 0, ["slow", "quick"])
    kept = {path.parent for path in (repo.root / ".aeval/trials").glob("*/*/transcript.json")}
    assert kept == {repo.root / ".aeval" / each["trials"][0]["folder"] for each in last.cases.values()}


@slow
def test_a_budget_that_ends_between_trials_is_exit_3(repo):
    add_skill(repo)
    with ModelServer(AGENT) as server:
        short = run_all(repo, "--trials", 6, "--jobs", 1, "--budget", "12k", server=server)
        assert server.input_tokens + server.output_tokens <= 12_000
        rest = run_all(repo, "--trials", 6, server=server)

    assert (short.exit, set(short.trials), short.stdout.count("is spent")) == (3, {"pass", "error"}, 1), short
    assert (rest.exit, rest.calls) == (0, (len(AGENT) + 1) * short.trials.count("error"))


def on_small_disk(repo, folder, size, *arguments, fill=False):
    """Runs with a tmpfs over `folder` that nobody else sees, and copies out what is left on it."""
    filling = """
        echo "*" > "$0/.gitignore"; echo '{"schema": 1}' > "$0/result.json"; cat /dev/zero > "$0/filler"
    """
    script = f"""
        mount -t tmpfs -o size="$1" tmpfs "$0" || exit 99; shift
        {filling * fill}
        "$@"; code=$?; cp -r "$0" "$0.copy"; exit $code
    """
    if subprocess.run("unshare -rm mount -t tmpfs tmpfs /mnt", shell=True, capture_output=True).returncode:
        pytest.skip("can't mount a private tmpfs")
    folder.mkdir(exist_ok=True)
    with Started(repo, *arguments, prefix=["unshare", "-rm", "sh", "-c", script, folder, size]) as started:
        streams = started.communicate(timeout=120)
    return subprocess.CompletedProcess([], started.returncode, *streams), Path(f"{folder}.copy")


@slow
def test_outputs_that_do_not_fit_on_the_disk_change_no_verdict(repo, tmp_path):
    add_skill(repo, files={"scripts/tally.py": f"open('big', 'w').write('x' * 2_000_000)\n{SCRIPT}"})
    done = Outcome(*on_small_disk(repo, tmp_path / "out", "200k", "--out", tmp_path / "out"))

    assert (done.exit, done.case["trials"][0]["folder"]) == (0, None), done
    assert "No space left" in done.stderr
    assert not list((tmp_path / "out.copy").rglob("big"))


@slow
def test_a_result_that_cannot_be_stored_is_shown_and_is_exit_3(repo, tmp_path):
    add_skill(repo, *(case(f"c{number}") for number in range(8)))
    done, left = on_small_disk(repo, tmp_path / "out", "64k", "--out", tmp_path / "out", fill=True)

    assert (done.returncode, "8/8 cases passed" in done.stdout) == (3, True), done
    assert f"The result can't be stored in {tmp_path}/out: No space left" in done.stderr
    assert {path.name for path in left.rglob("*") if path.is_file()} == {".gitignore", "filler"}


@slow
@pytest.mark.parametrize(
    ("size", "script"),
    [("40k", SCRIPT), ("1m", f"open('big', 'w').write('x' * 2_000_000)\n{SCRIPT}")],
    ids=["at install", "in a command"],
)
def test_a_full_disk_under_the_workspace_is_the_environments_fault(repo, tmp_path, size, script):
    add_skill(repo, files={"scripts/tally.py": script, "data.txt": "x" * 100_000})
    done = Outcome(on_small_disk(repo, tmp_path / "scratch", size)[0], repo.root / ".aeval")

    assert (done.exit, done.case["cause"], done.levels) == (3, "environment", []), done


@slow
def test_a_skill_that_fills_its_workspace_does_not_stop_the_next(repo, tmp_path):
    filling = """
        import contextlib, time
        with open("big", "wb", 0) as big:
            while True:
                with contextlib.suppress(OSError):  # it may reach the end of the disk before it is seen
                    big.write(bytes(1 << 20))
                time.sleep(0.01)
    """
    add_skill(repo, case(timeout=90), name="greedy", files={"scripts/tally.py": filling})
    done = Outcome(
        on_small_disk(add_skill(repo), tmp_path / "scratch", "128m", "--jobs", 1)[0], repo.root / ".aeval"
    )

    assert (done.skills["greedy"]["verdict"] != "pass", done.verdicts) == (True, {"c": "pass"}), done
    assert "MB of disk" in transcript(repo, done.skills["greedy"]["cases"][0])


@slow
def test_a_skill_that_prints_gigabytes_is_ended_and_little_is_stored(repo):
    add_skill(repo, case(timeout=90), files={"SKILL.md": manifest("head -c 3000000000 /dev/zero")})
    done = run_all(repo, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)))

    assert (done.exit, done.verdicts) == (1, {"c": "fail"}), done
    assert sum(path.stat().st_size for path in (repo.root / ".aeval").rglob("*")) < 2_000_000
    assert len(done.stdout) < 5000


@slow
def test_a_skill_that_keeps_forking_is_ended(repo, marker):
    # Its own bounds, should ours fail: 1,100 idle processes, for 90 s.
    forking = f"bash -c 'for _ in $(seq 1100); do sleep 90 & done; wait; : {marker}'"
    add_skill(repo, case(timeout=90, replay=False), files={"SKILL.md": manifest(forking)})
    done = run_all(repo)

    assert (done.exit, done.verdicts) == (1, {"c": "fail"}), done
    assert "limit of 1,024 processes" in transcript(repo, done.case)


@slow
def test_a_daemon_a_fifo_and_a_link_to_outside_harm_nothing(repo, tmp_path, marker):
    (outside := tmp_path / "outside.txt").write_text("3 words, of which none may be read")
    leavings = {
        "daemon": f"setsid nohup {hang(marker)} > /dev/null 2>&1 &\necho 3 words | cat > total.txt",
        "fifo": "mkfifo total.txt",
        "link": f"ln -s {outside} total.txt",
    }
    text = manifest() + "".join(
        f"\n# {name}\n\n```bash\n{command}\n```\n" for name, command in leavings.items()
    )
    done = run_all(add_skill(repo, *(case(name, follow=name) for name in leavings), files={"SKILL.md": text}))

    assert [each["final_verdict"] for each in done.cases.values()] == ["pass", "fail", "fail"], done
    stored = [path for path in (repo.root / ".aeval").rglob("*") if not path.is_dir()]
    assert all(path.is_file() and b"none may be read" not in path.read_bytes() for path in stored)
