"""`check` reports each of these, and validates a fix only with evidence that it means the same."""

import pytest

from aeval.suggest.meaning import differs_only_in, is_same_path, is_slip
from tests.support.checking import check, fenced, skill
from tests.support.repos import Repo

STEPS = "\nSign in.\nMake a bucket.\nUpload.\nSign out.\n"
HASHED = "six==1.17.0 --hash=sha256:" + "0" * 64 + "\n"


def parsing(arguments, parameters, text=None):
    source = f"import argparse\np = argparse.ArgumentParser()\np.add_argument({parameters})\np.parse_args()\n"
    command = f"python3 scripts/a.py {arguments}"
    return text.format(command) if text else fenced(command), {"scripts/a.py": source}


def running(command, *files):
    return fenced(command), dict.fromkeys(files, "true\n")


def branching(documented, action, command):
    source = f'case "$1" in\n  {action}) {command};;\n  *) echo "unknown action: $1" >&2; exit 2;;\nesac\n'
    return fenced(f"bash a.sh {documented}"), {"a.sh": source}


def linking(target, *files):
    return f"See [this]({target}).", dict.fromkeys(files, "# A page\n")


FORCE, ENV = "'--force', action='store_true'", "'--env', choices=['{}', 'dev']".format
TARGET, ACTION = "'target', choices=['{}']".format, "'action', choices=['{}']".format
IN_PROSE = "Try it on staging with `{}`."

# name: (the skill on the base, if any, the skill with the change, and the fix's new text if it is validated)
CASES = {
    "other-version": (None, parsing("--model gpt-4.1", "'--model', choices=['gpt-4.5']"), None),
    "in-capitals": (None, parsing("--region=eu-west-1", "'--region', choices=['eu-west-2']"), None),
    "misspelt-value": (None, parsing("--env stagign", ENV("staging")), "--env staging"),
    "other-folder": (None, running("bash scripts/dev/a.sh", "scripts/prod/a.sh", "scripts/dev/b.sh"), None),
    "plain-folder": (None, running("bash scripts/a.sh", "bin/a.sh", "scripts/b.sh"), "bash bin/a.sh"),
    "other-cloud": (None, linking("docs/gcp/a.md", "docs/aws/a.md", "docs/gcp/b.md"), None),
    "other-kind": (None, running("bash scripts/setup.sh", "scripts/setup.ps1", "scripts/b.sh"), None),
    "no-suffix": (None, running("bash scripts/setup", "scripts/setup.bat", "scripts/b.sh"), None),
    "installed": (
        None,
        running("bash ~/.claude/skills/installed/scripts/covnert.sh", "scripts/convert.sh"),
        "skills/installed/scripts/convert.sh",
    ),
    "safer-option": (parsing("--force", FORCE), parsing("--interactive", FORCE), None),
    "safer-target": (parsing("live", TARGET("live")), parsing("test", TARGET("live")), None),
    "renamed-value": (
        parsing("--env staging", ENV("staging"), IN_PROSE),
        parsing("--env staging", ENV("production"), IN_PROSE),
        None,
    ),
    "renamed-target": (parsing("test", TARGET("test")), parsing("test", TARGET("live")), None),
    "renamed-action": (parsing("top", ACTION("top")), parsing("top", ACTION("highest")), "a.py highest"),
    "handed-on": (branching("stop", "stop", "docker stop"), branching("stop", "kill", "docker kill"), None),
    "own-branch": (branching("stop", "stop", "true"), branching("stop", "halt", "true"), "a.sh halt"),
    "retitled": (
        ("See [this](gcp.md).", {"gcp.md": "# GCP\n" + STEPS}),
        ("See [this](gcp.md).", {"aws.md": "# AWS\n" + STEPS}),
        None,
    ),
    "anchored": (None, running('sh "${CLAUDE_SKILL_DIR}/x/dev/a.sh"', "x/prod/a.sh", "x/dev/b.sh"), None),
    "moved": (running("bash x/a.sh", "x/a.sh"), running("bash x/a.sh", "y/b.sh"), "bash y/b.sh"),
    "hashed": (
        None,
        (fenced("python3 a.py"), {"a.py": "import astro_io", "requirements.txt": HASHED}),
        None,
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("meaning"))
    for name, (before, _, _) in CASES.items():
        repo.write(skill(name, *before) if before else {})
    repo.commit()
    repo.git("switch", "-qc", "change")
    repo.git("rm", "-rq", "skills")
    for name, (_, after, _) in CASES.items():
        repo.write(skill(name, *after))
    repo.commit()
    return check(repo)[1]


@pytest.mark.parametrize("name", CASES)
def test_the_defect_blocks_and_only_a_fix_with_evidence_is_validated(results, name):
    [found] = [each for each in results[name]["suggestions"] if each["level"] == "LV1"]
    new = CASES[name][2]
    assert found["validated"] == bool(new) and (new or "") in (found["patch"] or "")


@pytest.mark.parametrize("name", ["other-folder", "other-cloud", "safer-option", "renamed-value", "hashed"])
def test_a_fix_that_may_be_right_is_offered_with_the_doubt(results, name):
    found = results[name]["suggestions"][0]
    assert found["patch"] and found["not_validated"]


def test_an_install_folder_is_replaced_only_where_the_host_fills_in_its_variable(repo):
    run = fenced("sh ~/.claude/skills/paint/a.sh")
    repo.write(skill("paint", f"{run}See more.md.", {"a.sh": "true\n", "more.md": run}))
    repo.write({".claude-plugin/plugin.json": '{"name": "art"}'})
    [found] = [each for each in check(repo, "--all")[1]["paint"]["suggestions"] if each["level"] == "LV1"]
    assert found["validated"] and "+sh ${CLAUDE_SKILL_DIR}/a.sh" in found["patch"]
    assert "more.md\n" not in found["patch"]


@pytest.mark.parametrize(
    "pair",
    [
        *("gpt-4.1 gpt-4.5", "gpt-4.1 gpt-41", "16:9 1:1", "1-5 15", "-1 1", "example.org example.com"),
        *("c++ c", "c# c", "tar.gz tar.xz", "docx doc", "webp web", "scala scalar", "-rf -Rf", "50% 50"),
        *("--desc --description", "--temp --temporary", "--log --log-file", "a/b ab", "10m 10M"),
    ],
)
def test_another_value_is_no_slip(pair):
    assert not is_slip(*pair.split())


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("reference/guide.md", "references/guide.md", True),
        ("scripts/Make_Chart", "tools/make-chart.py", True),
        ("scripts/upolad/run.js", "scripts/upload/run.mjs", True),
        ("scripts/upload/run.py", "scripts/download/run.py", False),
        ("scripts/reset.sh", "scripts/prod/reset.sh", False),
        ("scripts/dev/reset.sh", "scripts/reset.sh", False),
        ("docs/v1/api.md", "docs/v2/api.md", False),
        ("scripts/config.py", "scripts/config.json", False),
    ],
)
def test_a_path_is_compared_whole(old, new, same):
    assert is_same_path(old, new) == same


@pytest.mark.parametrize(
    ("now", "same"),
    [
        ("if a.no_op:  # new\n    stop()\n", True),
        ("if not a.no_op:\n    stop()\n", False),
        ("if a.no_op:\n    stop(-no)\n", False),
        ("if a.no_op:\nstop()\n", False),
    ],
)
def test_a_rename_changes_nothing_else(now, same):
    assert differs_only_in("if a.dry_run:\n    stop()\n", now, {"--dry-run": "--no-op"}) == same
