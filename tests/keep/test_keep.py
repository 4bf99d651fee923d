"""`aeval keep`, from a scripted grader's findings to a run with no key."""

import json
import shlex

import jsonschema
import pytest
import yaml

from aeval.documented.markdown import read_page
from aeval.errors import UsageError
from aeval.keep.insertion import with_cases
from tests.support.repos import PROJECT
from tests.support.reviewing import ADDS_UP, PROMISE, accuse, by_skill, prove, second_opinion
from tests.support.tallying import OFF_BY_ONE, SALES, SCRIPT, TOTAL, run_all, skill, steps

BY_HAND = """$ echo '{"total": 243}' > artifacts/r.json"""
AWK = "awk -F, 'NR>2 {t+=$2} END {print t}' <file>"
COMMENTED = """\
# Ours.
setup: touch top
credentials: [UNIT]
evals:
- id: total   # the usual one
  prompt: Add up in/sales.csv. [script]
  files: [evals/files/in/sales.csv]
  env: {UNIT: 3.10}
  setup: touch own
  fakes: {commands: {gh: [{stdout: hello}]}}
  assertions: [{type: file_exists, path: artifacts/r.json}]

# The end.
tags: [x]
""".replace("\n", "\r\n")
NEEDS_ALL = 'test -e top -a -e own -a $UNIT = 3.10 -a "$(gh)" = hello && ' + ADDS_UP.replace(
    "sales", "in/sales"
)


def verdicts(repo):
    skills = repo.result()["skills"]
    return {
        s["name"]: (c["verdict"], c["cause"])
        for s in skills
        for c in s["cases"]
        if c["id"].startswith("kept-")
    }


def test_a_kept_finding_passes_once_mended_and_fails_once_reverted(tmp_path):
    own = {"eval.config": COMMENTED, "evals/files/in/sales.csv": SALES}
    files = skill("script", script=OFF_BY_ONE, text=PROMISE, files=own)
    files |= skill("block", command=AWK, text=PROMISE, contract={"network": ["api.example.com"]})
    files["eval_configs/block.yaml"] = files.pop("skills/block/eval.config")
    snippet = {"file": "SKILL.md", "line": 8, "values": {"<file>": "other.csv"}}
    in_text = prove(
        "block",
        "{{1}} | grep -x 243",
        snippets=[snippet],
        inputs=[{"path": "other.csv", "content": SALES}],
        patch=[{"file": "SKILL.md", "old": "NR>2", "new": "NR>1"}],
    )
    graders = {"script": [prove("script", "false", NEEDS_ALL), accuse()], "block": [in_text, accuse()]}
    agents = steps("script", BY_HAND) | steps("block", BY_HAND)
    repo, _ = run_all(
        tmp_path,
        files,
        agents,
        "--allow",
        "api.example.com",
        grader=by_skill(graders),
        answers=second_opinion(),
    )
    page = read_page("keep.md", (PROJECT / "docs/keep.md").read_text())
    [documented] = [block.text for block in page.blocks if block.language == "bash"]
    apply, keep, run = (shlex.split(line, comments=True)[1:] for line in documented.splitlines())

    assert "Next: aeval keep" in repo.aeval(*apply).stdout
    done = repo.aeval(*keep)
    assert (done.returncode, done.stdout.count("fails without your changes")) == (0, 2), done.stdout
    text = (repo.root / "skills/script/eval.config").read_bytes().decode()
    before, _, after = COMMENTED.partition("\r\n# The end")
    assert text.startswith(before) and text.endswith(after) and "\n" not in text.replace("\r\n", "")
    central = json.loads((repo.root / "eval_configs/block.yaml").read_text())
    for contract in (central, yaml.safe_load(text)):
        jsonschema.validate(contract, json.loads((PROJECT / "schemas/eval.config.schema.json").read_text()))

    changes = repo.git("diff")
    assert repo.aeval(*keep).stdout.count("Already kept") == 2
    assert repo.git("diff") == changes

    assert repo.aeval(*run).returncode == 0
    assert verdicts(repo) == dict.fromkeys(graders, ("pass", None))
    repo.git("checkout", "skills/script/scripts", "skills/block")
    assert repo.aeval(*run, "--fresh").returncode == 1
    assert verdicts(repo) == dict.fromkeys(graders, ("fail", "skill"))


@pytest.mark.slow
def test_a_passing_trial_is_kept_with_the_assertions_that_its_steps_meet(tmp_path):
    note = {"type": "file_exists", "path": "note.txt"}
    script = ["$ ls", "$ TALLY --help", "$ TALLY sum x", "$ cp sales.csv mine.csv"]
    script += ["$ TALLY total mine.csv --out artifacts/r.json", "$ touch note.txt"]
    files = skill("used", assertions=[note, TOTAL]) | skill("unused")
    files["skills/used/evals/evals.json"] = files.pop("skills/used/eval.config")
    repo, _ = run_all(tmp_path, files, steps("used", *script) | steps("unused", BY_HAND), "--grader", "none")

    assert "Did you mean `total`" in repo.aeval("keep", "--case", "totl").stderr
    done = repo.aeval("keep", "--case", "total")
    assert done.returncode == 1 and "No step ran the skill's code" in done.stdout
    assert repo.git("status", "--short") == "?? skills/used/eval.config"
    [kept] = yaml.safe_load((repo.root / "skills/used/eval.config").read_text())["evals"]
    assert [command.split()[0] for command in kept["commands"]] == ["cp", "python"]
    assert TOTAL in kept["assertions"] and note not in kept["assertions"]

    for text, code in ((SCRIPT, 0), (OFF_BY_ONE, 1)):
        repo.write({"skills/used/scripts/tally.py": text})
        assert repo.aeval("run", "used", "--runtime", "literal").returncode == code


@pytest.mark.slow
def test_a_kept_trial_fails_with_its_script_however_the_agent_hid_the_status(tmp_path):
    broken = "total sales.csv"
    imports = """python -c 'import sys; sys.path[0] = ".agents/skills/imported/scripts"; import more'"""
    ways = {
        "piped": [f"TALLY {broken} 2>&1 | head -20"],
        "echoed": [f'TALLY {broken}; echo "exit: $?"'],
        "excused": ['F=sales.csv; timeout 9 TALLY total "$F" || true'],
        "nested": [f"bash -c 'TALLY {broken} | cat'"],
        "twice": ['TALLY total "sales.csv" | head', f"TALLY {broken} --out r.json | cat"],
        "imported": [f"{imports} 2>/dev/null && echo done"],
        "inline": [f"{imports.replace('imported', 'inline')} | cat"],
        "looped": ["cp sales.csv b.csv; for f in *.csv; do TALLY total $f; done | cat"],
    }
    files, script = {}, {}
    for name, commands in ways.items():
        files |= skill(name, assertions=[{"type": "file_exists", "path": "sales.csv"}])
        files[f"skills/{name}/scripts/more.py"] = ""
        script |= steps(name, *(f"$ {command}" for command in commands))
    repo, _ = run_all(tmp_path, files, script, "--grader", "none")
    done = repo.aeval("keep", "--case", "total")
    assert done.stdout.count("would exit 0 even if") == 2, done.stdout
    del ways["looped"], ways["inline"]

    for name in ways:
        stop = f"import sys\nif sys.argv[1:] in ([], {broken.split()}): sys.exit('error: unsupported')\n"
        repo.write({"tally.py": stop + SCRIPT, "more.py": stop}, f"skills/{name}/scripts")
    repo.aeval("run", *ways, "--runtime", "literal")
    cases = {each["name"]: each["cases"][-1] for each in repo.result()["skills"]}
    seen = {name: (case["id"], case["verdict"]) for name, case in cases.items()}
    assert seen == dict.fromkeys(ways, ("kept-total", "fail"))


NEW = {"id": "new", "commands": ["cat <<EOF\n é\n\nEOF\n\n", "true"]}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "---\ntags: [a]\n...\n",
        "evals:  # none yet\ntags: [a]\n",
        "evals: []\ntags: [a]\n",
        "evals: [{prompt: a}, {prompt: b},]  # two\n",
        "\ufeffcases:\r\n    -   prompt: é\r\n        # its note\r\n\r\n# next\r\ntags: [a]",
        "- prompt: |\n    a\n    # b\n\n",
        "evals:\n  -\n    prompt: >\n      a",
        "evals:\n- &one {prompt: a, files: &f [x]}\n- prompt: b\n  files: *f\nenv: {}\n",
        '{\n\t"evals": [\n\t\t{"prompt": "a\\/b"}\n\t],\n\t"tags": []\n}',
        '[{"prompt":"a"}]',
        '{"tags": ["a"]}\n',
    ],
)
def test_every_byte_of_a_contract_stays(text):
    new = with_cases(text.encode(), "eval.config", [NEW]).decode()

    rest = iter(new.splitlines(keepends=True) if "{" not in text and "[]" not in text else new)
    parts = text.splitlines(keepends=True)[:-1] if "{" not in text and "[]" not in text else text
    assert all(part in rest for part in parts)
    loaded = json.loads(new) if '"' in text else yaml.safe_load(new)
    assert (loaded if isinstance(loaded, list) else loaded.get("evals") or loaded["cases"])[-1] == NEW


@pytest.mark.parametrize(
    "text", ["prompt: a\n", "evals: {prompt: a}\n", "note: &x [{prompt: a}]\nevals: *x\n"]
)
def test_a_layout_that_takes_no_case_is_refused(text):
    with pytest.raises(UsageError, match="List its cases under `evals:`"):
        with_cases(text.encode(), "eval.config", [NEW])
