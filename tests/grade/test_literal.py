"""Whose failure it is when the text is followed with no agent."""

import shutil

import pytest

from tests.support.tallying import COMMAND, OFF_BY_ONE, SCRIPT, TOTAL, blocking, changed_lines, run_all, skill

FOLLOW = {"follow": "Use", "values": {"<file>": "sales.csv", "<result>": "artifacts/r.json"}}
IMPORTS = "import a_module_that_nobody_has\n" + SCRIPT
ABSENT = FOLLOW["values"] | {"<file>": "absent.csv"}
CONVERTS = "import subprocess; subprocess.run(['soffice'], env={'PATH': '.'})\n" + SCRIPT
COPY = "cp step.json <result>"
PYTHON = "## In Python\n\n```python\nimport json\njson.dump({'total': 243}, opne('<result>', 'w'))\n```"
THREAD = "import threading\nthreading.Thread(target=lambda: {}).start()\n"
CAUGHT = "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc(); exit(1)\n"
SLEEPS = SCRIPT + "import time; time.sleep(60)\n"
NO_PIP = f"python -m venv --without-pip v && v/bin/python -m pip --version && {COMMAND}"
WORKER = """import multiprocessing
worker = multiprocessing.get_context("fork").Process(target=lambda: 1 / 0)
worker.start(); worker.join()
"""
TASK = """import asyncio
async def save(): 1 / 0
async def main(): asyncio.create_task(save()); await asyncio.sleep(0)
asyncio.run(main())
"""
PEP_723 = "# /// script\n# dependencies = []\n# ///\n"
LINTS = """echo 'if "' > theirs.sh; bash -n theirs.sh
echo './deploy.sh: line 3: x: unbound variable'; : "${9:?Give it nine files}"
"""
CRASH = ("fail", "skill", "crash")
RAN = {"assertions": [{"type": "ran", "text": "end.py"}]}


def never_failed(path):
    return {
        "assertions": [{"type": "json", "path": path, "key": "status", "value": "failed", "negate": True}]
    }


def then(runner, file, code, redirection=""):
    """Another script runs once the assertions hold."""
    return {
        "command": f"{COMMAND}\n{runner} scripts/{file} <file> {redirection}",
        "files": {f"scripts/{file}": code},
    }


def beside(lead, code="1 / 0\n", language="bash"):
    """A second block under the followed heading, after these words."""
    return {"text": f"{lead}\n\n```{language}\npython scripts/end.py\n```", "files": {"scripts/end.py": code}}


def sourcing(library, script):
    return then("bash", "end.sh", script) | {"files": {"scripts/end.sh": script, "scripts/lib.sh": library}}


# name: (how the skill differs, verdict, cause, the defect found)
VARIATIONS = {
    "piped": ({"command": COMMAND.replace("--out", "--to") + " | tail"}, "fail", "skill", "interface"),
    "direct": ({"command": COMMAND.removeprefix("python ")}, "fail", "skill", "mode"),
    "no-suffix": ({"command": COMMAND.replace(".py", "")}, "fail", "skill", "path"),
    "someones": ({"command": COMMAND.replace("scripts", "/home/me/work/scripts")}, "fail", "skill", "path"),
    "unset": ({"command": COMMAND.replace("scripts", "$TALLY_HOME/scripts")}, "fail", "skill", "path"),
    "wrong": ({"script": OFF_BY_ONE}, "fail", "skill", None),
    "reversed": (
        {"command": f"{COPY}\n{COMMAND.replace('<result>', 'step.json')}", "text": ""},
        "fail",
        "skill",
        None,
    ),
    "snippet": ({"text": PYTHON, "follow": "In Python"}, "fail", "skill", "crash"),
    "on-a-traceback": (
        {"script": SCRIPT + "1 / 0\n", "command": f"{COMMAND} 2>&1 | cat"},
        "fail",
        "skill",
        "crash",
    ),
    "silenced": (
        {"script": SCRIPT + "1 / 0\n", "command": f"{COMMAND} 2>/dev/null"},
        "fail",
        "skill",
        "crash",
    ),
    "grouped": ({"script": SCRIPT + "raise ExceptionGroup('a', [OSError()])\n"}, "fail", "skill", "crash"),
    "in-a-shell": (
        {"command": f"{COMMAND}; bash scripts/end.sh", "files": {"scripts/end.sh": "echo $((1 / 0))\n"}},
        "fail",
        "skill",
        "crash",
    ),
    "in-a-quiet-shell": (
        then("bash", "end.sh", '[ -f "$1" ] || exit\nset -e; echo $((1 / 0))\n', "&>/dev/null"),
        *("fail", "skill", "crash"),
    ),
    "quiet-checker": (
        then("bash", "end.sh", "echo warning >&2; exit 1\n", "2>/dev/null")
        | {"assertions": [{"type": "output_contains", "text": "warning", "negate": True}, TOTAL]},
        *("pass", None, None),
    ),
    "in-a-thread": ({"script": SCRIPT + THREAD.format("1 / 0")}, "fail", "skill", "crash"),
    "in-a-task": ({"script": SCRIPT + TASK}, *CRASH),
    "at-exit": ({"script": SCRIPT + "import atexit; atexit.register(lambda: 1 / 0)\n"}, *CRASH),
    "in-awk": (then("bash", "end.sh", "echo 1 | awk '{ print $1 + }'; true\n"), "error", "environment", None),
    "ran-and-failed": (then("python", "end.py", "exit(1)", "| cat") | RAN, "fail", "skill", None),
    "never-ran": (then("false && python", "end.py", "", "; true") | RAN, "fail", "skill", None),
    "ran": (then("python", "end.py", "", "| cat") | RAN, "pass", None, None),
    "nothing-to-search": (
        then("python", "end.py", "exit(1)") | never_failed("absent"),
        "error",
        "contract",
        None,
    ),
    "not-json": (never_failed("sales.csv"), "error", "skill", None),
    "thread-exits": ({"script": SCRIPT + THREAD.format("exit(1)")}, "pass", None, None),
    "caught": ({"script": SCRIPT + CAUGHT}, "pass", None, None),
    "time-boxed": ({"script": SLEEPS, "command": f"timeout 2 {COMMAND}"}, "pass", None, None),
    "own-interpreter": ({"command": NO_PIP}, "fail", "skill", None),
    "tries-code": ({"script": SCRIPT + "import os; os.system('python -c 1/0')\n"}, "pass", None, None),
    "quiet-fallback": (
        {
            "command": f"python scripts/fast.py 2>/dev/null || {COMMAND}",
            "files": {"scripts/fast.py": IMPORTS},
            "text": "It is faster with a_module_that_nobody_has.",
        },
        "pass",
        None,
        None,
    ),
    "sourced": (sourcing('save() { echo "$2"; }', "set -u; cd ${0%/*}; . ./lib.sh; save x"), *CRASH),
    "in-a-subshell": (then("bash", "end.sh", 'set -u; a=(1); echo "${a[3]}" | cat\n'), *CRASH),
    "shell-checker": (then("bash", "end.sh", LINTS), "pass", None, None),
    "in-a-worker": ({"script": SCRIPT + WORKER}, *CRASH),
    "minded-worker": ({"script": SCRIPT + WORKER + "print(worker.exitcode)\n"}, "pass", None, None),
    "beside-head": (
        then("python", "rows.py", "while True: print(1)\n", "| head -1") | {"script": SCRIPT + "1 / 0\n"},
        *CRASH,
    ),
    "under-uv": (then("uv run", "end.py", PEP_723 + THREAD.format("1 / 0"), "2>/dev/null"), *CRASH),
    "hangs": ({"script": SLEEPS, "timeout": 3}, "fail", "skill", "crash"),
    "checker": ({"script": SCRIPT + "raise SystemExit(1)\n"}, "pass", None, None),
    "no-remote": ({"command": "git init -q\ngit pull\ngit status"}, "fail", "contract", None),
    "base-dir": ({"command": COMMAND.replace("scripts", "{baseDir}/scripts")}, "pass", None, None),
    "prompted": ({"command": f"$ {COMMAND} [--column NAME]\ntotal 17"}, "pass", None, None),
    "fallback": ({"command": f"{COMMAND} --fast || {COMMAND}"}, "pass", None, None),
    "in-prose": (
        {"script": IMPORTS, "text": "Install a_module_that_nobody_has first."},
        "error",
        "environment",
        None,
    ),
    "no-program": ({"command": "no-such-program <file> <result>"}, "error", "environment", None),
    "no-inner-program": (
        {"script": CONVERTS, "text": "It requires LibreOffice."},
        "error",
        "environment",
        None,
    ),
    "unmentioned-program": ({"script": CONVERTS}, "error", "environment", None),
    "stale-and-no-fixture": (
        {"command": COMMAND.replace("--out", "--output"), "values": ABSENT},
        "fail",
        "skill",
        "interface",
    ),
    "no-fixture": ({"values": ABSENT}, "fail", "contract", None),
    "no-value": ({"values": {"<file>": "sales.csv"}}, "error", "contract", None),
    "cautioned": (beside("Do not run this on production data:"), *CRASH),
    "cautioned-and-sound": (beside("Never run this against a live server:", "", ""), "pass", None, None),
    "warned-against": (
        beside("🚫 Don't use it during office hours:", language=""),
        "error",
        "contract",
        None,
    ),
    "like-a-label": (beside("Old-format files:"), "error", "contract", None),
    "counterexample": (beside("**Wrong:**"), "pass", None, None),
    "no-heading": ({"follow": "Usage"}, "error", "contract", None),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files = {}
    for name, (differences, *_) in VARIATIONS.items():
        files |= skill(name, **FOLLOW | differences)
    return run_all(tmp_path_factory.mktemp("repo"), files)[1]


def test_each_failure_is_put_down_to_its_cause(results):
    ended = {name: (each["verdict"], each["cases"][0]["cause"]) for name, each in results.items()}
    assert ended == {name: (verdict, cause) for name, (_, verdict, cause, _) in VARIATIONS.items()}
    for name, (_, _, _, defect) in VARIATIONS.items():
        assert [each["defect"] for each in blocking(results[name])] == [defect] * bool(defect), name


def test_an_evident_fix_is_validated_with_no_model(results):
    fixed = {name for name, each in results.items() if any(s["validated"] for s in each["suggestions"])}
    assert fixed == {"direct", "no-suffix", "someones", "unset", "stale-and-no-fixture"}


def test_a_fallback_that_is_always_taken_is_advice(results):
    [suggestion] = results["fallback"]["suggestions"]
    assert suggestion["level"] == "LV2" and "always taken" in suggestion["evidence"]


def test_a_contracts_mistake_says_how_to_mend_it(results):
    assert 'values: {"<result>": ...}' in results["no-value"]["cases"][0]["reason"]
    assert 'label it "Wrong:"' in results["warned-against"]["cases"][0]["reason"]
    assert 'Did you mean "Use"?' in results["no-heading"]["cases"][0]["reason"]
    assert "Give the case that file with `files`" in results["no-fixture"]["cases"][0]["reason"]
    assert "If that result is right, mend the assertion" in results["wrong"]["suggestions"][0]["evidence"]


def test_a_program_that_a_script_starts_is_named_as_one(results):
    assert "`soffice` isn't installed" in results["no-inner-program"]["cases"][0]["reason"]


def test_another_word_with_which_the_case_passes_is_only_shown(results):
    [suggestion] = blocking(results["piped"])
    assert changed_lines(suggestion)[1] == f"+{COMMAND} | tail" and not suggestion["validated"]
    assert suggestion["not_validated"] == "Nothing shows that `--out` does what `--to` was meant to."


@pytest.mark.slow
def test_a_script_that_timeout_has_to_end_only_since_the_change_hangs(tmp_path):
    boxed = FOLLOW | {"command": f"timeout 2 {COMMAND}"}
    base = skill("hangs", **boxed) | skill("now-watches", **FOLLOW)
    files = skill("hangs", script=SLEEPS, **boxed) | skill("now-watches", script=SLEEPS, **boxed)
    _, found = run_all(tmp_path, files, None, "--base", "main", base=base)

    assert [each["title"] for each in blocking(found["hangs"])] == [
        "`scripts/tally.py` doesn't end when it is run as documented"
    ]
    assert found["now-watches"]["verdict"] == "pass"


# A runner: its file, code that crashes, and code that fails on purpose. Both wait for a real input.
LANGUAGES = {
    "perl": ("s.pl", "nope() if -s $ARGV[0];", 'die "Can\'t use this file" if -s $ARGV[0];'),
    "ruby": ("s.rb", "nil.nope if File.size?(ARGV[0])", "abort 'No.' if File.size?(ARGV[0])"),
    "node": (
        "s.js",
        "require('fs').readFile(process.argv[2], (_, data) => data?.length && null.nope)",
        "console.error(new Error('No.')); process.exit(1)",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", LANGUAGES)
def test_a_crash_is_told_from_a_deliberate_exit_wherever_errors_go(tmp_path, runner):
    if not shutil.which(runner):
        pytest.skip(f"needs {runner}")
    file, crash, deliberate = LANGUAGES[runner]
    ways = ["", "2>/dev/null", ">/dev/null 2>&1", "2>errors.log", "2>&1 | grep total"]
    files, expected = {}, {}
    for number, way in enumerate(ways):
        for verdict, code in (("fail", crash), ("pass", deliberate)):
            files |= skill(f"{verdict}-{number}", **FOLLOW | then(runner, file, code, way))
            expected[f"{verdict}-{number}"] = verdict

    assert {name: each["verdict"] for name, each in run_all(tmp_path, files)[1].items()} == expected
