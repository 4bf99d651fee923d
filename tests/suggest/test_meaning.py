"""`check` reports each of these, and validates a fix only with evidence that it means the same."""

import pytest

from aeval.suggest.meaning import is_same_path, is_slip
from aeval.suggest.renames import differs_only_in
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


def importing(module, host):
    main = "import lab\nprint('https://example.com/lab.py')\nopen('lab.py', 'w')\n"
    source = f"import os\nimport sys\nHOST = {host}\n"
    return fenced("python3 a.py"), {"a.py": main, f"{module}.py": source}


def cleaning(option, test):
    text, files = parsing("--dry-run", f"'{option}', dest='flag', action='store_true'")
    files["scripts/a.py"] += "import ops\n"
    return text, files | {"scripts/ops.py": f"def clean(flag):\n    {test} flag: print('deleting')\n"}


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
    "other-cloud": (
        linking("docs/gcp/b.md", "docs/aws/a.md", "docs/gcp/b.md"),
        linking("docs/gcp/a.md", "docs/aws/a.md", "docs/gcp/b.md"),
        None,
    ),
    "other-kind": (None, running("bash scripts/setup.sh", "scripts/setup.ps1", "scripts/b.sh"), None),
    "no-suffix": (None, running("bash scripts/setup", "scripts/setup.bat", "scripts/b.sh"), None),
    "installed": (
        None,
        running("bash ~/.claude/skills/installed/scripts/covnert.sh", "scripts/convert.sh"),
        "skills/installed/scripts/convert.sh",
    ),
    "other-project": (None, running("bash /Users/me/billing/scripts/a.sh", "scripts/a.sh"), None),
    "other-variable": (None, running("bash $BILLING_REPO/scripts/a.sh", "scripts/a.sh"), None),
    "own-checkout": (
        None,
        running("bash /Users/me/own-checkout/scripts/a.sh", "scripts/a.sh"),
        "scripts/a.sh",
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
    "renamed-beside": (cleaning("--dry-run", "if not"), cleaning("--execute", "if"), None),
    "shell-option": (None, (fenced("sh -eu a.sh"), {"a.sh": "#!/bin/bash\na=(1)\n"}), "bash -eu a.sh"),
    "handed-on": (branching("stop", "stop", "docker stop"), branching("stop", "kill", "docker kill"), None),
    "own-branch": (branching("stop", "stop", "true"), branching("stop", "halt", "true"), "a.sh halt"),
    "retitled": (
        ("See [this](gcp.md).", {"gcp.md": "# GCP\n" + STEPS}),
        ("See [this](gcp.md).", {"aws.md": "# AWS\n" + STEPS}),
        None,
    ),
    "other-page": (
        ("See [this](test.md).", {"test.md": f"# Deploy\n{STEPS}Use the test host.\n"}),
        ("See [this](test.md).", {"live.md": f"# Deploy\n{STEPS}Use the live host.\n"}),
        None,
    ),
    "other-module": (importing("lab", "'test.example.com'"), importing("live", "'example.com'"), None),
    "moved-module": (importing("lab", "1"), importing("live", "1"), "+import live as lab\n print("),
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
    before = b"if a.dry_run:\n    stop()\n"
    assert differs_only_in("a.py", before, now.encode(), {"--dry-run": "--no-op"}) == same


@pytest.mark.parametrize(
    ("file", "name", "text", "same"),
    [
        ("a.py", "--@", 'p.add_argument("--@", dest="@")\nprint(f"on: {a.@}", vars(a)["@"])', True),
        ("a.py", "--@", 'url = "https://@.example.com" if a.@ else ""', False),
        ("a.py", "--@", 'deploy("@" if a.@ else "local")', False),
        ("a.py", "--@", 'url = os.environ["@_url"]', False),
        ("a.py", "--@", "url = HOSTS['@'] if a.@ else ''", False),
        ("a.py", "--@", "from hosts import blue_url, green_url\nget(@_url if a.@ else '')", False),
        ("a.py", "@", 'sub.add_parser("@")\ndeploy("@")', False),
        ("a.js", "--@", "const url = process.env.@_url", False),
        ("a.sh", "--@", '--@) @=1;;\n[ "$@" ] || echo "Usage: a.sh [--@]"', True),
        ("a.sh", "--@", "--@) ENV=@;;", False),
        ("a.sh", "--@", "--@) ssh @ reboot;;", False),
        ("a.sh", "--@", '--@) curl "$@_url";;', False),
        ("a.py", "@", '@ = sub.add_parser("@")\n@.set_defaults(run=do_@)\nif a.action == "@": pass', True),
        ("a.py", "@", 'sub.add_parser("@")\nbucket = "@"', False),
        ("a.sh", "@.sh", 'echo "Try @.sh --help"', True),
        ("SKILL.md", "@", "---\nname: @\n---\n# @\nRun /@, which is the @ skill.", True),
        ("SKILL.md", "@", "---\nname: @\n---\nDeploy to @.", False),
        ("SKILL.md", "db-@", "---\nname: db-@\n---\nAsk DB @ for a report.", True),
        ("SKILL.md", "db-@", "---\nname: db-@\n---\n```\npsql -h db-@\n```", False),
    ],
)
def test_a_word_that_also_changes_as_a_value_is_not_only_renamed(file, name, text, same):
    (old, new), texts = ([each.replace("@", word) for word in ("blue", "green")] for each in (name, text))
    assert differs_only_in(file, *map(str.encode, texts), {old: new}) == same
