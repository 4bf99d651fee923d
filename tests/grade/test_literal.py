"""Whose failure it is when the text is followed with no agent."""

import pytest

from tests.support.tallying import COMMAND, OFF_BY_ONE, SCRIPT, blocking, changed_lines, run_all, skill

FOLLOW = {"follow": "Use", "values": {"<file>": "sales.csv", "<result>": "artifacts/r.json"}}
IMPORTS = "import a_module_that_nobody_has\n" + SCRIPT
ABSENT = FOLLOW["values"] | {"<file>": "absent.csv"}
CONVERTS = "import subprocess; subprocess.run(['soffice'], env={'PATH': '.'})\n" + SCRIPT
COPY = "cp step.json <result>"
PYTHON = "## In Python\n\n```python\nimport json\njson.dump({'total': 243}, opne('<result>', 'w'))\n```"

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
    "hangs": ({"script": SCRIPT + "import time; time.sleep(60)\n", "timeout": 3}, "fail", "skill", "crash"),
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
    assert 'Did you mean "Use"?' in results["no-heading"]["cases"][0]["reason"]
    assert "Give the case that file with `files`" in results["no-fixture"]["cases"][0]["reason"]
    assert "If that result is right, mend the assertion" in results["wrong"]["suggestions"][0]["evidence"]


def test_a_program_that_a_script_starts_is_named_as_one(results):
    assert "`soffice` isn't installed" in results["no-inner-program"]["cases"][0]["reason"]


def test_another_word_with_which_the_case_passes_is_only_shown(results):
    [suggestion] = blocking(results["piped"])
    assert changed_lines(suggestion)[1] == f"+{COMMAND} | tail" and not suggestion["validated"]
    assert suggestion["not_validated"] == "Nothing shows that `--out` does what `--to` was meant to."
