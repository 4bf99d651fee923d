"""On each kind of machine that runners really are, a sound skill passes and a broken one doesn't."""

import json
import os
import platform
import subprocess
import sys

import pytest

from tests.support.machines import imitating, path_without
from tests.support.repos import PROJECT, clean_environment
from tests.support.trials import backend, wheel

MACHINES = {
    "no-landlock": ("namespaces", True),
    "landlock-1": ("namespaces", True),
    "docker": ("landlock", False),
    "docker,landlock-1": ("landlock", False),
    "no-mount": ("landlock", False),
}
"""With the sandbox that each should get, though it has no bubblewrap, and whether that has namespaces."""

MOVES = """
import os, sys
os.makedirs("a/b"); os.mkdir("c")
open("a/file", "w").write("moved, then cut")
os.replace("a/file", "c/file"); os.link("c/file", "a/b/link"); os.rename("a/b/", "c/b")
os.symlink("nowhere", "a/dangling"); os.rename("a/dangling", "c/dangling")
os.truncate("c/b/link", 5)
try:
    os.rename("a/absent", "c/absent")
except FileNotFoundError:
    print(open("c/file").read(), sorted(os.listdir("c")), os.listdir("a"))
"""
TRIAL = """
import json, pathlib, sys
from tests.support.trials import Trials

folder, moves = pathlib.Path(sys.argv[1]), sys.argv[2]
with Trials(folder) as trials:
    sandbox = trials.open(files={"moves.py": moves}, policy={"readable": (f"{folder}/lent", sys.base_prefix)})
    moved = sandbox.sh("python $CLAUDE_SKILL_DIR/moves.py")
    emptying = f"import os; os.open('{folder}/lent/file', os.O_RDONLY | os.O_TRUNC)"
    for attempt in ("mv $f .", "ln $f hard", ">x; mv x $f", "truncate -s0 $f", f'python -c "{emptying}"'):
        assert sandbox.sh(f"f={folder}/lent/file; {attempt}").exit_code, attempt
    assert sandbox.sh(f"cat {folder}/hidden").exit_code
    crash = sandbox.sh("sh -c 'kill -SEGV $$' || sh -c 'exit 3' || true").processes
    chosen = sandbox.policy.backend
    endings = [[each.exit_code, each.signal] for each in crash]
    print(json.dumps([chosen.name, chosen.namespaces, moved.output, endings]))
"""


@pytest.fixture(scope="module")
def bare_path(tmp_path_factory):
    return path_without(tmp_path_factory.mktemp("bin"), "bwrap", "docker", "podman")


@pytest.fixture
def on_machine(bare_path):
    def run(traits, *arguments, cwd=PROJECT, **env):
        backend("landlock")  # only a machine with everything can imitate one that lacks something
        if "landlock-1" in traits and platform.machine() != "x86_64":
            pytest.skip("the tracer knows only the registers of x86-64")
        command = imitating(traits, sys.executable, *arguments)
        env = clean_environment(**{"PATH": bare_path} | env)
        return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)

    return run


@pytest.mark.parametrize("machine", MACHINES)
def test_a_trial_is_confined_and_observed_and_can_move_its_files(on_machine, machine, tmp_path):
    (tmp_path / "lent").mkdir()
    for name in ("lent/file", "hidden"):
        (tmp_path / name).write_text("kept")
    done = on_machine(machine, "-c", TRIAL, tmp_path, MOVES)
    assert done.returncode == 0, done.stderr
    moved = "moved ['b', 'dangling', 'file'] []\n"
    assert json.loads(done.stdout) == [*MACHINES[machine], moved, [[None, 11], [3, None]]]
    assert (tmp_path / "lent/file").read_text() == "kept"


@pytest.mark.parametrize(
    ("machine", "chosen"),
    [("no-landlock", "bubblewrap"), ("docker", "landlock"), ("no-mount", "landlock")],
)
def test_bubblewrap_is_chosen_only_where_it_works(on_machine, machine, chosen):
    backend("bubblewrap")
    program = "from aeval.sandbox.backends import choose_backend; print(choose_backend('auto').name)"
    done = on_machine(machine, "-c", program, PATH=os.environ["PATH"])
    assert done.stdout == f"{chosen}\n", done.stderr


@pytest.mark.slow
def test_without_landlock_the_grader_still_reads_only_what_it_is_given(on_machine):
    test = "tests/sandbox/test_files.py::test_a_reading_process_can_do_nothing_else"
    done = on_machine("no-landlock", "-m", "pytest", "-q", "-p", "no:cacheprovider", test)
    assert "1 passed" in done.stdout, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("machine", MACHINES)
def test_a_run_blames_only_the_broken_skill(on_machine, machine, repo, tmp_path):
    name, content = wheel("helper")
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / name).write_bytes(content)
    for skill, script in (("sound", f"import helper\n{MOVES}"), ("broken", "import undeclared\n")):
        manifest = f"---\nname: {skill}\ndescription: Moves files.\n---\n## Move\n\n"
        case = {"id": "move", "prompt": "Move it.", "follow": ["Move"]}
        case["assertions"] = [{"type": "file_contains", "path": "c/file", "text": "moved"}]
        files = {
            "SKILL.md": f"{manifest}```bash\npython scripts/move.py\n```\n",
            "scripts/move.py": script,
            "requirements.txt": "helper\n",
            "eval.config": json.dumps({"evals": [case]}),
        }
        repo.write(files, under=f"skills/{skill}")
    repo.commit()
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "wheels")}
    done = on_machine(machine, "-m", "aeval", "run", "--all", cwd=repo.root, **index)
    assert done.returncode == 1, done.stdout + done.stderr
    result = repo.result()
    verdicts = {skill["name"]: skill["cases"][0]["verdict"] for skill in result["skills"]}
    assert (result["sandbox"], verdicts) == (MACHINES[machine][0], {"broken": "fail", "sound": "pass"})
