"""Which fix is offered, and when it counts as validated."""

import pytest

from aeval.suggest.meaning import is_contrary, is_slip
from tests.support.tallying import (
    COMMAND,
    OFF_BY_ONE,
    SCRIPT,
    blocking,
    case,
    changed_lines,
    run_all,
    skill,
    steps,
)

RIGHT = "$ TALLY total sales.csv --out artifacts/r.json"
FOLLOW = {"follow": "Use", "values": {"<file>": "sales.csv", "<result>": "artifacts/r.json"}}


@pytest.mark.slow
def test_only_the_line_of_the_change_that_broke_the_skill_is_taken_back(tmp_path):
    changed = skill(
        "tally",
        script=SCRIPT.replace("in rows]", "in rwos]") + "# A new remark.\n",
        text="A new paragraph.",
        files={"regenerated.txt": "".join(f"{n % 150}\nnew\n" for n in range(10_000))},
        **FOLLOW,
    )
    generated = {"regenerated.txt": "".join(f"{n % 150}\nold\n" for n in range(10_000))}
    repo, found = run_all(tmp_path, changed, base=skill("tally", files=generated, **FOLLOW))

    [suggestion] = blocking(found["tally"])
    assert (suggestion["line"], suggestion["validated"]) == (10, True)
    assert [line[0] for line in changed_lines(suggestion)] == ["-", "+"]
    assert repo.aeval("apply").returncode == repo.aeval("run").returncode == 0


def test_one_cause_in_several_cases_gives_one_suggestion(tmp_path):
    cases = [case("tally", id=name, **FOLLOW) for name in ("first", "second")]
    _, found = run_all(tmp_path, skill("tally", command=COMMAND.replace("total", "totl"), cases=cases))

    [suggestion] = found["tally"]["suggestions"]
    assert (suggestion["cases"], suggestion["validated"]) == (["first", "second"], True)


def test_the_patch_is_the_causal_line_alone_and_never_a_hard_coded_answer(tmp_path):
    noise = [f"$ sed -i '{line}a # note {line}' SKILL/scripts/tally.py" for line in (14, 12, 9, 8, 4, 2)]
    mend = "$ sed -i 's/rows\\[1:\\]/rows/' SKILL/scripts/tally.py"
    cheat = "$ sed -i 's/sum(numbers)/243/' SKILL/scripts/tally.py"
    files = skill("noisy", script=OFF_BY_ONE) | skill("cheated", script=OFF_BY_ONE)
    agents = steps("noisy", *noise, mend, RIGHT) | steps("cheated", cheat, RIGHT)
    _, found = run_all(tmp_path, files, agents, "--grader", "none")

    assert [line[:9] for line in changed_lines(blocking(found["noisy"])[0])] == ["-numbers ", "+numbers "]
    assert [(each["validated"], each["patch"]) for each in blocking(found["cheated"])] == [(False, None)]


def test_a_fix_that_breaks_another_case_is_not_validated(tmp_path):
    script = SCRIPT.replace("sum(numbers) if", "max(numbers) if")
    largest = {"type": "output_contains", "text": "largest 120"}
    cases = [case("tally"), case("other", id="largest", assertions=[largest])]
    text = "Or `python scripts/tally.py largest <file>`."
    careless = "$ sed -i 's/^result = .*/result = {args.action: sum(numbers)}/' SKILL/scripts/tally.py"
    agents = steps("tally", careless, RIGHT)
    agents["[other]"] = steps("tally", "$ TALLY largest sales.csv", lambda chat: chat.last)["[tally]"]
    _, found = run_all(
        tmp_path, skill("tally", script=script, text=text, cases=cases), agents, "--grader", "none"
    )

    assert [each["verdict"] for each in found["tally"]["cases"]] == ["fail", "pass"]
    assert [each["validated"] for each in blocking(found["tally"])] == [False]


def test_a_models_proposal_is_the_last_resort_and_is_validated_like_any_other(tmp_path):
    proposal = {"replacements": [{"file": "scripts/tally.py", "old": "rwos", "new": "rows"}]}
    files = skill("tally", script=SCRIPT.replace("in rows]", "in rwos]"))
    repo, found = run_all(tmp_path, files, steps("tally", RIGHT), answers=proposal)

    assert [each["validated"] for each in blocking(found["tally"])] == [True]
    assert not any("243" in chat.prompt for chat in repo.requests)


@pytest.mark.slow
def test_a_file_keeps_its_byte_order_mark_and_line_endings(tmp_path):
    files = skill("tally", command=COMMAND.replace("total", "totl"), text="Café.", **FOLLOW)
    name = "skills/tally/SKILL.md"
    saved = b"\xef\xbb\xbf" + files[name].replace(b"\n", b"\r\n")
    repo, _ = run_all(tmp_path, files | {name: saved})

    assert repo.aeval("apply").returncode == 0
    assert (repo.root / name).read_bytes() == saved.replace(b"totl", b"total")


@pytest.mark.slow
def test_a_fix_never_adds_a_file_that_is_there_but_ignored_by_git(tmp_path):
    script = "import os; open(os.path.dirname(__file__) + '/local.txt')\n" + SCRIPT
    files = skill("tally", script=script, files={".gitignore": "local.txt\n", "scripts/local.txt": "x\n"})
    agents = steps("tally", RIGHT, "$ echo y > SKILL/scripts/local.txt", RIGHT)
    _, found = run_all(tmp_path, files, agents, "--grader", "none")

    assert [(each["defect"], each["patch"]) for each in blocking(found["tally"])] == [("not_shipped", None)]


def test_a_rename_is_finished_and_not_undone_with_a_second_copy(repo):
    script = "import helper\n" + SCRIPT.replace("sum(numbers)", "helper.add(numbers)")
    ran = [{"type": "ran", "text": "tally.py"}]
    files = skill("script", **FOLLOW) | skill("asserted", assertions=ran, **FOLLOW)
    files |= skill("module", script=script, files={"scripts/helper.py": "add = sum\n"}, **FOLLOW)
    repo.write(files).commit()
    repo.git("switch", "-qc", "change")
    for name, old in (("script", "tally"), ("asserted", "tally"), ("module", "helper")):
        repo.git("mv", f"skills/{name}/scripts/{old}.py", f"skills/{name}/scripts/sums.py")
    repo.aeval("run")

    found = {each["name"]: blocking(each)[0] for each in repo.result()["skills"]}
    renamed = "+" + COMMAND.replace("tally", "sums")
    assert {name: (changed_lines(each)[1], each["validated"]) for name, each in found.items()} == {
        "script": (renamed, True),
        "asserted": (renamed, True),
        "module": ("+import sums as helper", True),
    }


def test_a_script_made_to_the_same_pattern_is_not_taken_for_the_renamed_one(repo):
    repo.write(skill("both") | skill("replaced")).commit()
    repo.git("switch", "-qc", "change")
    repo.git("mv", "skills/both/scripts/tally.py", "skills/both/scripts/sums.py")
    repo.git("rm", "-q", "skills/replaced/scripts/tally.py")
    erase = SCRIPT + "open(args.file, 'w')\n"
    repo.write({f"skills/{name}/scripts/erase.py": erase for name in ("both", "replaced")}).aeval("check")

    found = [each for result in repo.result()["skills"] for each in blocking(result)]
    assert [changed_lines(each)[1] for each in found if each["validated"]] == [
        "+" + COMMAND.replace("tally", "sums")
    ]


GUARDED = SCRIPT.replace(
    "header, *rows", "if '..' in args.flie:\n    raise SystemExit('unsafe')\nheader, *rows"
)
FORCED = SCRIPT.replace("args = ", "parser.add_argument('--force', action='store_true')\nargs = ")
DRY = FORCED.replace("--force", "--dry-run")
UNDO = "$ sed -i '/flie/,+1d' SKILL/scripts/tally.py"


def renamed(old, new, *, also=""):
    """The base and a change in which only the script's action has another name."""
    base = {"command": COMMAND.replace("total", old), "script": SCRIPT.replace('"largest"', f'"{old}"')}
    base["assertions"] = [{"type": "file_exists", "path": "artifacts/r.json"}]
    return base, base | {"script": SCRIPT.replace('"largest"', f'"{new}"') + also}


def in_a_shell(function):
    """A last step that no assertion sees, in a script that goes on after an error."""
    return {
        "command": f"{COMMAND}\nbash scripts/end.sh",
        "files": {"scripts/end.sh": f"{function}() {{ :; }}\nverify\ntrue\n"},
    }


def scaled(kind):
    script = (
        f"import argparse\np = argparse.ArgumentParser()\np.add_argument('n', type={kind})\np.parse_args()\n"
    )
    return {"command": f"{COMMAND}\npython scripts/end.py 0.5", "files": {"scripts/end.py": script}}


SWEEPS = "import glob, os\nfor log in glob.glob('*.log'):\n    {} or os.remove(log)\n".format
RUNS_GIT = "import subprocess; subprocess.run(['git', '{}'], check=True)\n".format
READS_A_KEY = SCRIPT + "import os; open(os.path.dirname(__file__) + '/key.txt')\n"
LOGS = "open('{}/last.txt', 'w')\n".format

# name: (the skill on the base, with the change, and whether a fix may be validated)
CHANGES = {
    "renamed": (*renamed("top", "highest"), True),
    "renamed-and-more": (*renamed("show", "shred", also="open(args.file, 'w')\n"), False),
    "opposite": (*renamed("install", "uninstall"), False),
    "other-unit": (*renamed("wait-s", "wait-m"), False),
    "dry-run": (
        {"script": DRY, "command": f"{COMMAND} --dry-run"},
        {"script": FORCED, "command": f"{COMMAND} --dry-run"},
        False,
    ),
    "nothing-to-delete": (
        {"script": DRY + SWEEPS("args.dry_run"), "command": f"{COMMAND} --dry-run"},
        {
            "script": DRY.replace("dry-run", "execute") + SWEEPS("not args.execute"),
            "command": f"{COMMAND} --dry-run",
        },
        False,
    ),
    "same-result": ({}, {"script": SCRIPT.replace('"--out"', '"--to", dest="out"') + "unused = 1\n"}, True),
    "safer-option": (
        {"script": FORCED, "command": f"{COMMAND} --force"},
        {"script": FORCED, "command": f"{COMMAND} --interactive"},
        False,
    ),
    "misspelt-setting": ({"script": SCRIPT + "safe = False\n"}, {"script": SCRIPT + "safe = Ture\n"}, False),
    "new-promise": (
        {"script": FORCED, "command": f"{COMMAND} --force"},
        {"script": FORCED, "command": f"{COMMAND} --preview", "lead": "This changes nothing.\n\n"},
        False,
    ),
    "new-guard": ({}, {"script": GUARDED}, False),
    "other-result": ({}, {"script": OFF_BY_ONE}, False),
    "misused-program": (
        {"script": SCRIPT + RUNS_GIT("--version")},
        {"script": SCRIPT + RUNS_GIT("--verbose")},
        False,
    ),
    "deleted-key": (
        {"script": READS_A_KEY, "files": {"scripts/key.txt": "1"}},
        {"script": READS_A_KEY},
        False,
    ),
    "dropped-default": (
        {"script": SCRIPT + "import os; os.environ.get('DB_URL', 'live')\n"},
        {"script": SCRIPT + "import os; os.environ['DB_URL']\n"},
        False,
    ),
    "dropped-key": (
        {"script": SCRIPT + "import os; os.environ['DB_URL']\n", "command": f"export DB_URL=a1b2\n{COMMAND}"},
        {"script": SCRIPT + "import os; os.environ['DB_URL']\n"},
        False,
    ),
    "dropped-import": ({}, {"script": SCRIPT.replace("argparse, json", "argparse")}, True),
    "other-operator": ({"script": SCRIPT + "print(1 > 2)\n"}, {"script": SCRIPT + "print(1 < 2\n"}, False),
    "new-brackets": (
        {"script": SCRIPT + "if 1 or 0 and 0: pass\n"},
        {"script": SCRIPT + "if (1 or 0) and 0 pass\n"},
        False,
    ),
    "safer-string": ({"script": SCRIPT + "str('http')\n"}, {"script": SCRIPT + "str('https'\n"}, False),
    "lost-function": (in_a_shell("verify"), in_a_shell("verify_all"), False),
    "refused-value": (scaled("float"), scaled("int"), False),
    "new-folder": ({}, {"script": SCRIPT + LOGS("logs")}, True),
    "wrong-folder": ({}, {"script": SCRIPT + LOGS("~/logs")}, False),
    "folder-after-a-pipe": ({}, {"script": SCRIPT + LOGS("logs"), "command": f"true | {COMMAND}"}, False),
    "own-module": ({}, {"script": "import shop_rules\n" + SCRIPT}, False),
}


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    base, files = {"lib/shop_rules.py": b"\n"}, {}
    for name, (before, after, _) in CHANGES.items():
        base |= skill(name, **FOLLOW | before)
        files |= skill(name, **FOLLOW | after)
    deleted = ["skills/deleted-key/scripts/key.txt"]
    return run_all(tmp_path_factory.mktemp("repo"), files, base=base, deleted=deleted)[1]


@pytest.mark.parametrize("name", CHANGES)
def test_a_fix_is_validated_only_with_evidence_that_it_means_the_same(changes, name):
    [suggestion] = blocking(changes[name])
    assert suggestion["validated"] == CHANGES[name][2]
    assert bool(suggestion["not_validated"]) == bool(suggestion["patch"] and not suggestion["validated"])
    assert "requirements.txt" not in (suggestion["patch"] or "")


def test_a_guess_at_a_name_in_configuration_gives_way_to_what_the_agent_showed(tmp_path):
    wrapper = 'cd "$(dirname "$0")"; python tally.py $(cat action.conf) "$OLDPWD/$1" --out "$OLDPWD/$2"\n'
    files = {"scripts/run.sh": wrapper, "scripts/action.conf": "add-latest\n"}
    use = "$ bash SKILL/scripts/run.sh sales.csv artifacts/r.json"
    agents = steps("tally", use, "$ echo total > SKILL/scripts/action.conf", use)
    made = skill("tally", command="bash scripts/run.sh <file> <result>", files=files)
    _, found = run_all(tmp_path, made, agents, "--grader", "none")

    assert [changed_lines(each)[1] for each in blocking(found["tally"])] == ["+total"]


@pytest.mark.slow
def test_an_agents_removal_or_avoidance_of_a_failing_check_is_not_validated(tmp_path):
    checked = SCRIPT.replace("header, *", "def verify():\n    len(args)\nverify()\nheader, *")
    edits = {
        "returns": r"s/^def verify.*/&\n    return True/",
        "swallows": r"s/^verify()/try: &\nexcept TypeError: pass/",
        "mends": "s/len(args)/len(args.file)/",
    }
    files, agents = skill("removes", script=GUARDED), steps("removes", RIGHT, UNDO, RIGHT)
    for name, edit in edits.items():
        files |= skill(name, script=checked)
        agents |= steps(name, RIGHT, f"$ sed -i '{edit}' SKILL/scripts/tally.py", RIGHT)
    files |= skill("unchecked", script=checked, assertions=[{"type": "ran", "text": "tally.py"}])
    agents |= steps("unchecked", RIGHT, "$ sed -i 's/len(args)/len([args])+7/' SKILL/scripts/tally.py", RIGHT)
    _, found = run_all(tmp_path, files, agents, "--grader", "none")

    validated = {name: [each["validated"] for each in blocking(result)] for name, result in found.items()}
    assert validated == {name: [name == "mends"] for name in ("removes", "unchecked", *edits)}


@pytest.mark.parametrize(
    ("old", "new", "slip", "contrary"),
    [
        ("--ouptut", "--output", True, False),
        ("--out", "--output", True, False),
        ("--max_depth", "--max-depth", True, False),
        ("summarize", "summarise", True, False),
        ("comit", "commit", True, False),
        ("--jsno", "--json", True, False),
        ("commit", "comit", False, False),
        ("spit", "split", False, False),
        ("salve", "save", False, False),
        ("delete-file", "delete-files", False, False),
        ("--json", "--jsonl", False, False),
        ("--size-mb", "--size-Mb", False, False),
        ("--rate-kbps", "--rate-kbs", False, False),
        ("--input-file", "--input", True, False),
        ("list", "lint", False, False),
        ("stat", "start", False, False),
        ("-d", "-D", False, False),
        ("--for", "--force", False, False),
        ("--password", "--password-file", False, False),
        ("show", "shred", False, False),
        ("--v1", "--v2", False, False),
        ("mount", "umount", False, True),
        ("--cache", "--no-cache", False, True),
        ("--min-size", "--max-size", False, True),
        ("encrypt", "decrypt", False, True),
        ("--include", "--exclude", False, True),
        ("--limit-kb", "--limit-mb", False, True),
        ("install.sh", "uninstall.sh", False, True),
    ],
)
def test_a_slip_of_spelling_is_told_from_another_word(old, new, slip, contrary):
    assert (is_slip(old, new), is_contrary(old, new), is_contrary(new, old)) == (slip, contrary, contrary)
