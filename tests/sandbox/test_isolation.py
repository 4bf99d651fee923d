import os
import socket
import subprocess
import sys
import textwrap
import uuid

import pytest

from aeval.records.contract import Case, Contract
from aeval.records.skill import Bundle
from aeval.sandbox import linux, open_sandbox
from tests.support.repos import PROJECT
from tests.support.trials import CONFINED, EVERY, PRIVATE, backend, eventually, on, package, running


@on(CONFINED)
def test_the_home_the_checkout_and_other_trials_cant_be_read(trials, mode, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-secret")
    installer = trials.installer(mode)
    mine, other = (
        trials.enter_context(installer.install(Bundle(package()), Contract(), Case("c", ""))) for _ in "ab"
    )
    secrets = [tmp_path / "home/key", tmp_path / "checkout/eval.config", other.workspace / "answer"]
    for path in secrets:
        path.write_text("the-secret")
    with open_sandbox(mine.policy) as sandbox:
        paths = " ".join(map(str, [*secrets, f"/proc/{os.getpid()}/cmdline", PROJECT / "pyproject.toml"]))
        done = sandbox.run(f"for f in {paths}; do cat $f && echo READ; done; env", timeout=90)
    assert "READ" not in done.output
    assert "the-secret" not in done.output
    assert all(mine.policy.denies(str(path), writing=False) for path in secrets)


@on(CONFINED)
def test_a_hidden_folder_inside_a_shared_one_stays_hidden_around_what_it_lends(trials, mode, tmp_path):
    """As when the checkout is under /opt and aeval's interpreter is in the checkout."""
    for name in ("tool", "app/answer", "app/.venv/python"):
        (tmp_path / "opt" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "opt" / name).write_text(f"{name}\n")
    opt = tmp_path / "opt"
    sandbox = trials.open(
        mode, policy={"readable": (str(opt), f"{opt}/app/.venv"), "hidden": (f"{opt}/app",)}
    )
    done = sandbox.sh(
        f"exec 2>/dev/null; cat {opt}/{{tool,app/answer,app/.venv/python}}; ls {opt}/app; touch {opt}/app/x"
    )
    assert (done.output, done.exit_code) == ("tool\napp/.venv/python\n", 1)


@on(CONFINED)
def test_nothing_outside_can_be_changed(trials, mode, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    (shared / "file").write_text("kept")
    (shared / "file").chmod(0o644)
    before = (shared / "file").stat().st_mtime_ns
    sandbox = trials.open(mode, policy={"readable": (str(shared),)})
    attempts = [
        "echo x >> $f",
        "rm -f $f",
        "chmod 777 $f",
        "ln -s $f l; chmod 777 l",
        "ln $f hard",
        "touch $f.new",
        "touch -c -d 2001-01-01 $f",
        "ln -s $f m; touch -c m",
    ]
    for attempt in attempts:
        assert sandbox.sh(f"f={shared}/file; {attempt}").exit_code != 0, attempt
    assert [(path.read_text(), path.stat().st_mode & 0o777) for path in shared.iterdir()] == [("kept", 0o644)]
    assert (shared / "file").stat().st_mtime_ns == before


@on(CONFINED)
def test_the_dates_of_the_trials_own_files_can_be_set(trials, mode):
    done = trials.open(mode).sh(
        "touch -d @100 f; touch -a f; cp -p f g; ln -s /usr l; touch -h -d @200 l; touch -d @300 .; "
        "stat -c %Y f g l ."
    )
    assert done.output == "100\n100\n200\n300\n"


@on(CONFINED)
def test_outside_processes_and_sockets_are_out_of_reach(trials, mode, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    sandbox = trials.open(mode)
    with subprocess.Popen(["sleep", "99"]) as bystander, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/socket")
        server.listen()
        signalled = sandbox.sh(f"kill {bystander.pid}")
        connected = sandbox.sh(f"python -Sc 'import socket; socket.socket(1).connect(\"{folder}/socket\")'")
        alive = bystander.poll() is None
        bystander.kill()
    assert (signalled.exit_code, connected.exit_code, alive) == (1, 1, True)


def test_signals_stay_inside_on_a_kernel_whose_landlock_ignores_them(trials, monkeypatch):
    from aeval.sandbox.backends import try_backend

    backend("landlock-alone")
    monkeypatch.setattr(linux, "landlock_abi", lambda: 2)
    sandbox = trials.open("landlock-alone", policy={"backend": try_backend("landlock", False)})
    assert "kill" in sandbox.policy.backend.watched.values()
    assert sandbox.sh("sleep 99 & kill $!; wait $!").exit_code == 143
    assert sandbox.sh(f"kill -0 {os.getpid()}").exit_code == 1


@pytest.mark.skipif(os.getuid() != 0, reason="only root owns the system's secrets")
@on(CONFINED)
def test_root_lends_neither_its_powers_nor_its_files(trials, mode):
    done = trials.open(mode).sh("exec 2>/dev/null; head -c 1 /etc/shadow | wc -c; mknod disk c 1 3")
    assert (done.output, done.exit_code) == ("0\n", 1)


@pytest.mark.skipif(os.stat(os.devnull).st_uid != os.getuid(), reason="only root owns them")
@on(PRIVATE)
def test_roots_devices_and_kernel_settings_are_mounted_read_only(trials, mode):
    flags = "[os.statvfs(path).f_flag & os.ST_RDONLY for path in ('/dev/null', '/dev/zero', '/proc/sys')]"
    done = trials.open(mode).sh(
        f'echo lost >/dev/null && python -Sc "import os; print({flags})" >/dev/stdout'
    )
    assert done.output == "[1, 1, 1]\n"


@on(EVERY)
def test_everyday_programs_work(trials, mode):
    script = """
        import multiprocessing, os, shutil, socket, tempfile
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]
        with tempfile.NamedTemporaryFile() as file:
            os.fchmod(file.fileno(), 0o640)
            os.rename(shutil.copy2(file.name, file.name + "2"), "moved")
        server = socket.socket(socket.AF_UNIX)
        server.bind("own.sock")
        server.listen()
        socket.socket(socket.AF_UNIX).connect("own.sock")
        print(oct(os.stat("moved").st_mode), "é")
    """
    done = trials.open(mode, {"a.py": script}).sh(
        "python $CLAUDE_SKILL_DIR/a.py && mkdir r && cd r && git init -q && echo 'echo ran' > x "
        "&& chmod +x x && git add x && git commit -qm x && git log --format=%an "
        "&& tar cf ../t x && tar xf ../t && ./x"
    )
    assert (done.output, done.contacts) == ("0o100640 é\naeval\nran\n", [])


@on(PRIVATE)
def test_tmp_is_the_trials_own(trials, mode):
    name = f"/tmp/{uuid.uuid4().hex}"
    sandbox = trials.open(mode)
    assert sandbox.sh(f"echo mine > {name}; cat {name}").output == "mine\n"
    assert trials.open(mode).sh(f"cat {name}").exit_code == 1
    assert not os.path.exists(name)
    assert not sandbox.policy.denies(name)


def test_with_no_tmp_to_give_each_write_there_is_noted(trials):
    sandbox = trials.open("landlock-alone")
    own = "mkdir -p $TMPDIR/a/b; mktemp; echo > f; python -c 'import tempfile; tempfile.mkdtemp()'"
    assert sandbox.sh(f"{own}; touch /usr/new; ls /tmp/absent").denied == []
    for attempt in ("echo > $t", "mkdir $t", "mv f $t", "ln -s f $t", "cd /tmp; touch ../tmp/${t#/tmp/}"):
        name = f"/tmp/{uuid.uuid4().hex}"
        assert sandbox.sh(f"t={name}; ({attempt}) 2>/dev/null || true").denied == [name], attempt
        assert not os.path.lexists(name)


def test_the_policy_tells_its_own_denials_from_a_skills_mistakes(trials):
    policy = trials.install("landlock-alone").policy
    assert policy.denies("/tmp/report.txt")
    assert policy.denies("/usr/bin/new")
    assert not policy.denies("/usr/bin/new", writing=False)
    assert not policy.denies("/usr/bin/env", writing=False)
    assert not policy.denies("/home/the-author/checkout/x.py")
    assert not policy.denies("/aeval-trial/workspace/x")
    assert not trials.install("none").policy.denies("/usr/bin/new")


@on(EVERY)
def test_a_workspace_swapped_for_a_link_is_a_folder_again_after_closing(trials, mode, tmp_path):
    sandbox = trials.open(mode)
    sandbox.sh(f"cd ..; mv workspace gone; ln -s {tmp_path} workspace")
    sandbox.close()
    assert os.listdir(sandbox.policy.root / "workspace") == []


@pytest.mark.slow
@on(EVERY)
def test_no_process_or_folder_outlives_a_killed_aeval(trials, mode, tmp_path):
    backend(mode)
    marker = uuid.uuid4().hex
    program = f"""
        import pathlib, sys
        from tests.support.trials import Trials
        trials = Trials(pathlib.Path({str(tmp_path)!r}))
        sandbox = trials.open({mode!r})
        sandbox.sh("set -m; (exec -a {marker[:9]}''{marker[9:]} sleep 99) &")
        print(sandbox.policy.root, flush=True)
        sandbox.sh("exec -a {marker[:9]}''{marker[9:]} sleep 99")
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=PROJECT) as aeval:
        root = aeval.stdout.readline().strip()
        started = eventually(lambda: len(running(marker)) == 2)
        aeval.kill()
    assert started
    assert eventually(lambda: not running(marker))
    if mode == "none":  # the same for all, and it takes a second
        assert eventually(lambda: not os.path.exists(root))
