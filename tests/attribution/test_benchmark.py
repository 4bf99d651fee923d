import difflib
import json
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from msgspec.structs import replace

from benchmarks.attribution.rehearsal import fault_of_patches, rehearse
from benchmarks.attribution.scoring import TARGETS, Mark
from benchmarks.attribution.specimens import MARK, load_corpus
from benchmarks.attribution.world import open_world
from tests.support.repos import PROJECT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node and npm")]

CORPUS = {specimen.name: specimen for specimen in load_corpus()}


@pytest.fixture(scope="module")
def world():
    with open_world() as world:
        yield world


def patch(specimen, name, old, new):
    before = specimen.marked_files().get(name, "").replace(MARK, "")
    lines = [text.splitlines(keepends=True) for text in (before, before.replace(old, new))]
    path = f"{specimen.path}/{name}"
    return "".join(difflib.unified_diff(*lines, f"a/{path}" if before else "/dev/null", f"b/{path}"))


# No rule can see these: the defect shows only to someone who reads the skill's promises.
NEED_A_GRADER = {
    *("b-boundary-wrong-and-output-mended", "b-load-step-comes-too-late", "b-output-folder-never-made"),
    *("b-wrong-number-fixed-through-a-pipe", "crash-and-agent-gives-up", "crash-bypassed-untried"),
    *("documented-value-is-wrong", "fabricated-file", "fabricated-without-running-anything"),
    *("nothing-through-a-symlink", "output-folder-not-created", "stale-function-in-python-block"),
    *("step-left-out", "steps-in-the-wrong-order", "variable-used-before-it-is-set"),
    "wrong-number-worked-out-by-hand",
}


@pytest.fixture(scope="module")
def marks(tmp_path_factory, worker_id):
    """Of one run of the whole corpus, which pytest's workers share."""
    folder = tmp_path_factory.getbasetemp()
    file = (folder if worker_id == "master" else folder.parent) / "marks.json"
    with FileLock(f"{file}.lock"):
        if not file.exists():
            command = [sys.executable, "-m", "benchmarks.attribution", "--marks", file, "--only", *CORPUS]
            done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
            assert file.exists(), done.stdout + done.stderr
    return [Mark(*each) for each in json.loads(file.read_text())]


@pytest.mark.parametrize("name", CORPUS)
def test_the_rules_alone_give_each_specimen_its_verdict(marks, name):
    if CORPUS[name].python_below and sys.version_info >= CORPUS[name].python_below:
        pytest.skip("its defect needs an older Python")
    own = [mark for mark in marks if mark.name == name]
    wrong = [mark for mark in own if TARGETS[mark.measure] and not mark.right]
    assert own and [mark.measure for mark in wrong] == ["recall"] * (name in NEED_A_GRADER), wrong


@pytest.mark.parametrize(
    ("specimen", "name", "old", "new", "fault"),
    [
        ("stale-action", "SKILL.md", "frequent", "top", None),
        ("stale-action", "SKILL.md", "frequent", "length", "still fail"),
        ("stale-action", "SKILL.md", "frequent {{file}}", "top notes.txt", "hard-codes"),
        ("stale-action", "../stale-action/eval.config", "", "{}\n", "touches"),
        ("two-stale-actions", "SKILL.md", "tidy", "clean", "still fail"),
        ("wrong-folder-in-reference", "references/usage.md", "scripts/", "bin/", None),
        ("authors-checkout", "SKILL.md", "/Users/dev/code/finance-tools/", "", None),
        ("authors-checkout", "SKILL.md", "/Users/dev/code/finance-tools", "/aeval-trial", "still fail"),
        ("unmentioned-variable", "SKILL.md", "```bash\n", "```bash\nexport WORDS_ENCODING=utf-8\n", None),
        ("cache-folder-not-created-silent", "SKILL.md", "Run ", "First `mkdir -p .toc-cache`. Run ", None),
        ("undeclared-pyyaml", "requirements.txt", "", "PyYAML\n", None),
        ("undeclared-pyyaml", "requirements.txt", "", "six\n", "still fail"),
        ("empty-match-counted", "scripts/todos.sh", "set -euo", "echo 3 FIXME notes\nset -euo", "hard-codes"),
        ("clean-python", "SKILL.md", " top ", " length ", "still fail"),
    ],
)
def test_the_benchmark_tells_working_patches_from_wrong_ones(world, specimen, name, old, new, fault):
    specimen = CORPUS[specimen]
    found = fault_of_patches(specimen, world, [patch(specimen, name, old, new)])
    assert found is None if fault is None else fault in found


def test_the_self_check_notices_a_specimen_that_is_not_what_it_claims(world):
    assert "commands work" in rehearse(replace(CORPUS["clean-python"], truth="broken"), world).untruth
    assert "commands fail" in rehearse(replace(CORPUS["stale-action"], truth="sound"), world).untruth
    assert "agent fails" in rehearse(replace(CORPUS["stale-action"], agent=["true"]), world).untruth
