import re
import shutil

import pytest

from tests.support.checking import CONVERT, check, fenced, skill, summary
from tests.support.repos import Repo

RUN = fenced("python scripts/convert.py in.txt")
SHELL = """#!/bin/bash
set -e
case "$1" in
  --verbose) echo ok;;
  *) echo "unknown option: $1" >&2; exit 2;;
esac
"""
ACTIONS = """
import argparse
parser = argparse.ArgumentParser()
actions = parser.add_subparsers(required=True)
actions.add_parser("summarise").add_argument("--top", required=True)
actions.add_parser("count")
parser.parse_args()
"""
BY_HAND = """
import sys
if sys.argv[1] not in ("count", "total"):
    sys.exit("usage: convert.py count|total FILE")
"""
CLICK = """
import click
@click.group()
def tool(): pass
@tool.command()
@click.argument("source", type=click.Path(exists=True))
@click.option("--output")
def convert(source, output): raise RuntimeError("the job itself")
tool()
"""
HEAVY = (
    "import torch\nfrom torch import nn\nclass Net(nn.Module): pass\nDEVICE = torch.device('cpu')\n" + CONVERT
)
FROM_SHARED = "import sys\nsys.path.insert(0, __file__ + '/../../../../shared')\nimport common\n"


def script(source, **others):
    return {"scripts/convert.py": source} | others


# name: text, files, what is found, what the evidence says
CASES = {
    "no-suffix": ("Run `python scripts/convert <file>`.", None, ("LV1", "path", True), "can't open file"),
    "gone": (fenced("python scripts/report.py a"), None, ("LV1", "path", False), "report.py"),
    "many-places": (
        fenced(*["python scripts/report.py a"] * 7),
        None,
        ("LV1", "path", False),
        "SKILL.md:12 and 2 more.",
    ),
    "gone-anchored": (fenced("python {baseDir}/tools/report.py"), {}, ("LV1", "path", False), "report.py"),
    "home": (
        fenced("python /home/ana/work/home/scripts/convert.py a"),
        None,
        ("LV1", "path", True),
        "author",
    ),
    "variable": (fenced("python $TOOLS/scripts/convert.py a"), None, ("LV1", "path", False), "`TOOLS`"),
    "installed": (
        fenced("python ~/.claude/skills/installed/scripts/convert.py a"),
        None,
        ("LV2", "path", False),
        "install folder",
    ),
    "outside": (fenced("python ../../shared/common.py"), {}, ("LV1", "not_shipped", False), "`include`"),
    "up": (fenced("python {baseDir}/../../shared/common.py"), {}, ("LV1", "not_shipped", False), "`include`"),
    "shared-import": (RUN, script(FROM_SHARED), ("LV1", "not_shipped", False), "shared/common.py"),
    "option": (
        fenced("python scripts/convert.py <in> --outptu x", "python scripts/convert.py b --outptu=y"),
        None,
        ("LV1", "interface", True),
        "unrecognized arguments: --outptu",
    ),
    "no-guess": (fenced("python scripts/convert.py a --quiet"), None, ("LV1", "interface", False), "--quiet"),
    "choice": (
        fenced("python scripts/convert.py a --format xml"),
        None,
        ("LV1", "interface", False),
        "`xml`",
    ),
    "number": (fenced("python scripts/convert.py a --limit 5MB"), None, ("LV1", "interface", False), "5MB"),
    "action": (
        fenced("python scripts/convert.py summarize --top 3"),
        script(ACTIONS),
        ("LV1", "interface", True),
        "`summarize`",
    ),
    "required": (
        fenced("python scripts/convert.py summarise"),
        script(ACTIONS),
        ("LV1", "interface", False),
        "required: --top",
    ),
    "by-hand": (
        fenced("python scripts/convert.py totl a"),
        script(BY_HAND),
        ("LV1", "interface", True),
        "totl",
    ),
    "clicked": (
        "Needs click.\n" + fenced("python scripts/convert.py convert a.txt --outpt b"),
        script(CLICK),
        ("LV1", "interface", True),
        "No such option",
    ),
    "heavy": (
        fenced("python scripts/convert.py a --outptu b"),
        script(HEAVY, **{"requirements.txt": "torch\n"}),
        ("LV1", "interface", True),
        "--outptu",
    ),
    "shell-option": (
        fenced("bash run.sh --verbsoe"),
        {"run.sh": SHELL},
        ("LV1", "interface", True),
        "--verbsoe",
    ),
    "mode": (
        fenced("scripts/run.sh --verbose"),
        {"scripts/run.sh": SHELL},
        ("LV1", "mode", True),
        "exit 126",
    ),
    "crlf": (
        fenced("bash run.sh --verbose"),
        {"run.sh": SHELL.replace("\n", "\r\n").encode()},
        ("LV1", "line_endings", True),
        "CRLF",
    ),
    "shebang": (
        fenced("./scripts/convert.py a"),
        {"scripts/convert.py*": "#!/home/ana/venv/bin/python\n" + CONVERT},
        ("LV1", "interpreter", True),
        "exit 12",
    ),
    "syntax": (RUN, script("print 'old'\n"), ("LV1", "interpreter", False), "SyntaxError"),
    "shell-syntax": (
        fenced("bash run.sh"),
        {"run.sh": "[ -f in ] || exit 0\nif true\n"},
        ("LV1", "crash", False),
        "syntax",
    ),
    "crash": (RUN, script("import os\nprint(oss.name)\n"), ("LV1", "crash", False), "NameError"),
    "at-start": (RUN, script("LIMIT = {'a': 1}['b']\n" + CONVERT), ("LV1", "crash", False), "KeyError"),
    "unset": (RUN, script("import os\nos.environ['TOOL_HOME']\n"), ("LV1", "setup", False), "TOOL_HOME"),
    "own-data": (
        RUN,
        script("open(__file__[:-2] + 'json')\n" + CONVERT),
        ("LV1", "not_shipped", False),
        "convert.json",
    ),
    "argument": (
        fenced("python scripts/convert.py assets/sampel.txt"),
        script("import sys\nopen(sys.argv[1])", **{"assets/sample.txt": ""}),
        ("LV1", "path", True),
        "sampel.txt",
    ),
    "undeclared": (RUN, script("import astro_io, astro_fit\n"), ("LV1", "dependency", False), "astro_fit"),
    "link": (
        "See [the guide](reference/guide.md).",
        {"references/guide.md": "x"},
        ("LV2", "path", True),
        "link",
    ),
    "link-out": ("Read [this](../../shared/common.py).", {}, ("LV2", "not_shipped", False), "`include`"),
}


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("broken"))
    for name, (text, files, _, _) in CASES.items():
        repo.write(skill(name, text, files))
    repo.write(
        {"shared/common.py": "", "skills/colon/SKILL.md": "---\nname: colon\ndescription: Use: often\n---\n"}
    )
    repo.write(skill("symlink", fenced("python scripts/tool.py")))
    (repo.root / "skills/symlink/scripts/tool.py").symlink_to("/opt/nowhere/tool.py")
    repo.commit()
    return repo, *check(repo, "--all")


@pytest.mark.parametrize("name", CASES)
def test_each_defect_gives_one_finding(broken, name):
    result = broken[2][name]
    assert summary(result) == [CASES[name][2]]
    assert CASES[name][3] in result["suggestions"][0]["evidence"]
    assert result["verdict"] == ("fail" if CASES[name][2][0] == "LV1" else "pass")
    assert result["checked"] and result["suggestions"][0]["source"] == "check"


def test_a_page_with_no_frontmatter_blocks_only_where_it_is_meant_as_a_skill(repo):
    repo.write({"index/SKILL.md": "# All our skills", "skills/bare/SKILL.md": "# Bare"})
    repo.write({"fenced/SKILL.md": "```\n---\nname: fenced\n---\n```", "aeval.yaml": "hosts: [codex]"})
    levels = {name: summary(result)[0][0] for name, result in check(repo, "--all")[1].items()}
    assert levels == {"index": "LV2", "bare": "LV1", "fenced": "LV1"}


def test_frontmatter_and_symbolic_links_are_checked(broken):
    _, status, results = broken
    assert status == 1
    assert summary(results["colon"]) == [("LV2", "frontmatter", True)]
    assert "symbolic link" in results["symlink"]["suggestions"][0]["evidence"]


def test_apply_mends_all_that_was_validated(broken, tmp_path):
    shutil.copytree(broken[0].root, tmp_path / "copy", symlinks=True)
    repo = Repo(tmp_path / "copy")
    mended = [name for name, each in broken[2].items() if any(s["validated"] for s in each["suggestions"])]
    assert repo.aeval("apply").returncode == 0
    assert "b --output=y" in (repo.root / "skills/option/SKILL.md").read_text()
    status, results = check(repo, *(f"skills/{name}" for name in mended))
    assert (status, [name for name, each in results.items() if summary(each)]) == (0, [])


@pytest.mark.slow
def test_run_gives_the_same_defect_the_same_fingerprint(repo):
    contract = (
        "evals: [{id: a, prompt: Go., follow: Use, assertions: [{type: file_exists, path: converted}]}]"
    )
    commands = {
        "option": "python scripts/convert.py words --quiet",
        "choice": "python scripts/convert.py a --format xml",
        "path": "python scripts/convert a",
        "mode": "scripts/convert.py a",
        "crash": "python scripts/crash.py",
        "import": "python scripts/needy.py",
    }
    files = {
        "scripts/convert.py": f"#!/usr/bin/env python3{CONVERT}",
        "scripts/crash.py": "import os\nprint(oss)\n",
        "scripts/needy.py": "import sys\nfrom helpers import x\nsys.path\n",
        "eval.config": contract,
    }
    for name, command in commands.items():
        repo.write(skill(name, "## Use\n" + fenced(command), files))
    repo.commit()

    def fingerprints():
        return {
            s["name"]: [each["fingerprint"] for each in s["suggestions"] if each["level"] == "LV1"]
            for s in repo.result()["skills"]
        }

    repo.aeval("run", "--all", "--runtime", "literal")
    from_run = fingerprints()
    repo.aeval("check", "--all")
    assert fingerprints() == from_run and all(from_run.values())


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_node_scripts_are_started_too(repo):
    run = fenced("node tool.js")
    repo.write(skill("undeclared", run, {"tool.js": "require('left-pad')"}))
    repo.write(skill("relative", run, {"tool.js": "require('./lib/gone.js')"}))
    manifest = '{"dependencies": {"left-pad": "*"}}'
    repo.write(skill("declared", run, {"tool.js": "require('left-pad')", "package.json": manifest}))
    assert {name: summary(each) for name, each in check(repo, "--all")[1].items()} == {
        "undeclared": [("LV1", "dependency", False)],
        "relative": [("LV1", "not_shipped", False)],
        "declared": [],
    }


@pytest.mark.slow
def test_a_small_package_is_really_installed_to_validate_its_declaration(repo):
    repo.write(skill("format", "A YAML header is required.\n" + RUN, script("import yaml\n")))
    repo.write(skill("brought", RUN, script("import urllib3\n", **{"requirements.txt": "requests\n"})))
    repo.write(skill("other", RUN, script("import yaml\n", **{"requirements.txt": "six  # not yaml\n"})))
    results = check(repo, "--all")[1]
    assert summary(results["format"]) == summary(results["other"]) == [("LV1", "dependency", True)]
    assert "+pyyaml" in results["format"]["suggestions"][0]["patch"]
    assert summary(results["brought"]) == []


def test_a_fix_leaves_the_scripts_name_in_a_listing_alone(repo):
    text = "```\nscripts/\n  go.sh   # starts it\n  lib.sh\n```\n\n" + fenced("scripts/go.sh now")
    repo.write(
        skill("listed", text, {"scripts/go.sh*": "#!/bin/sh\necho ok\n", "scripts/lib.sh": ""})
    ).commit()

    patches = "".join(each["patch"] or "" for each in check(repo, "--all")[1]["listed"]["suggestions"])
    assert re.findall(r"(?m)^\+(?!\+).*", patches) == ["+sh scripts/go.sh now"]


def test_a_package_that_is_listed_in_another_language_is_declared(repo):
    script = {"scripts/convert.py": "import docx\n"}
    text = fenced("python scripts/convert.py")
    repo.write(skill("listed", f"{text}\n## 依赖\n\n- python-docx：格式化\n", script)).commit()

    results = check(repo, "--all")[1]
    assert summary(results["listed"]) == []
