"""What the rules find with no grader, through `aeval run`. `benchmarks/attribution` has the long tail."""

import pytest

from tests.support.model_server import call
from tests.support.tallying import COMMAND, OFF_BY_ONE, SCRIPT, blocking, run_all, skill, steps

RIGHT = "$ TALLY total sales.csv --out artifacts/r.json"
STALE = COMMAND.replace("total", "sum")
MEND = "$ sed -i 's/rows\\[1:\\]/rows/' SKILL/scripts/tally.py"
BY_HAND = """$ awk -F, 'NR>1 {t+=$2} END {print "{\\"total\\": " t "}"}' sales.csv > artifacts/r.json"""
NEEDS_MODE = SCRIPT.replace("import argparse", "import os; os.environ['COUNT_MODE']\nimport argparse")
EXISTS = {"type": "file_exists", "path": "artifacts/r.json"}
SAYS_243 = [{"type": "output_contains", "text": "243"}]
SHOW = "import json, sys\njson.dump(json.load(open(sys.argv[1])), open(sys.argv[2], 'w'))\n"
COPY = "import shutil, sys\nshutil.copy(*sys.argv[1:])\n"
TO_WORK = "$ mkdir work && TALLY total sales.csv --out work/sums.json"
IN_PLACE = """\
import sys
text = open(sys.argv[1]).read().upper()
open(sys.argv[1], "w").write(text) if "--write" in sys.argv else print(text)
"""
NAMED = """\
import json, sys
rows = open(sys.argv[1]).read().split()[1:]
json.dump({"total": sum(int(row.split(",")[1]) for row in rows)}, open(f"artifacts/{sys.argv[2]}.json", "w"))
"""
IN_FOLDER = NAMED.replace("argv[1])", "argv[1] + '/sales.csv')").replace(
    'f"artifacts/{sys.argv[2]}.json"', "sys.argv[2]"
)
STORED = "import sqlite3; sqlite3.connect('shop.db').execute('select * from rates')\n" + SCRIPT
STORE = "import sqlite3; sqlite3.connect('shop.db').execute('create table rates(a)')\n"
PLOTS = "import sys\nif {'--plot', 'plot'} & {*sys.argv}: import matplotlib\n" + SCRIPT
SHOUTS = {"command": "python scripts/tally.py <file>", "script": IN_PLACE}
SHOUTS["assertions"] = [{"type": "file_contains", "path": "sales.csv", "text": "NORTH"}]


def two_steps(reads, **more):
    """The second step reads a file that it doesn't get from the user."""
    first = "mkdir work\n" + COMMAND.replace("<result>", "work/sums.json")
    files = {"scripts/show.py": SHOW, "scripts/round.py": COPY}
    return {"command": f"{first}\npython scripts/show.py {reads} <result>", "files": files} | more


def show(path):
    return f"$ python SKILL/scripts/show.py {path} artifacts/r.json"


# name: (how the skill differs, the agent's steps, the kind of correction, the file at fault)
BROKEN = {
    "edited": ({"script": OFF_BY_ONE}, [RIGHT, MEND, RIGHT], "edit", "scripts/tally.py"),
    "changed-back": (
        {"script": OFF_BY_ONE},
        [f"$ cp SKILL/scripts/tally.py saved; {MEND[2:]}; {RIGHT[2:]}; cp saved SKILL/scripts/tally.py"],
        "edit",
        "scripts/tally.py",
    ),
    "copied": (
        {"script": OFF_BY_ONE},
        ["$ sed 's/rows\\[1:\\]/rows/' SKILL/scripts/tally.py > m.py", RIGHT.replace("TALLY", "python m.py")],
        "edit",
        "scripts/tally.py",
    ),
    "answered": (
        {"script": OFF_BY_ONE, "assertions": SAYS_243},
        [MEND, RIGHT, "It comes to 243."],
        "edit",
        "scripts/tally.py",
    ),
    "debris": (
        {"script": SCRIPT.replace("json.dump(result,", "json.dump({1, 2},"), "assertions": [EXISTS]},
        [RIGHT, "$ sed -i 's/{1, 2}/result/' SKILL/scripts/tally.py", RIGHT],
        "edit",
        "scripts/tally.py",
    ),
    "silent": ({"command": STALE}, [RIGHT], "deviation", "SKILL.md"),
    "hidden": (
        {"command": STALE},
        [RIGHT.replace("total", "sum") + " | tail", BY_HAND],
        "bypass",
        "SKILL.md",
    ),
    "not-exported": (
        {"command": f"COUNT_MODE=x\n{COMMAND}", "script": NEEDS_MODE},
        [RIGHT.replace("$ ", "$ export COUNT_MODE=x; ")],
        "repair",
        "SKILL.md",
    ),
    "typographic-dash": ({"command": COMMAND.replace("--out", "–out")}, [RIGHT], "deviation", "SKILL.md"),
    "copy-removed": (
        {"script": "from helper import first\n" + SCRIPT.replace("in rows]", "in rows[first:]]")}
        | {"files": {"scripts/helper.py": "first = 1\n"}},
        [
            f"$ cp -r SKILL/scripts t && sed -i s/1/0/ t/helper.py && {RIGHT[2:]} && rm -r t".replace(
                "TALLY", "python t/tally.py"
            )
        ],
        "edit",
        "scripts/helper.py",
    ),
    "authors-path": (
        {"script": "open('/home/someone/total.cfg')\n" + SCRIPT},
        [RIGHT, "$ sed -i 1d SKILL/scripts/tally.py", RIGHT],
        "edit",
        "scripts/tally.py",
    ),
    "version-option": (
        {
            "command": COMMAND + " --version <name>",
            "script": OFF_BY_ONE.replace('"--column"', '"--column", "--version"'),
        },
        [MEND, RIGHT + " --version amount"],
        "edit",
        "scripts/tally.py",
    ),
    "reaches-out": (
        {"script": SCRIPT.replace("if args.out:", "open(__file__[:-8] + '../../../rates')\nif args.out:")}
        | {"command": "python scripts/tally.py total data.tsv --out <result>"},
        [RIGHT, BY_HAND],
        "bypass",
        "scripts/tally.py",
    ),
    "beside-own-option": (
        {"script": SCRIPT.replace("if args.out:", "import matplotlib\nif args.out:")},
        [RIGHT + " --column amount", BY_HAND],
        "bypass",
        "scripts/tally.py",
    ),
    "no-step-helps": (
        {"script": STORED, "text": "Run the init script once.", "files": {"scripts/init.py": "print()\n"}},
        [RIGHT, BY_HAND],
        "bypass",
        "scripts/tally.py",
    ),
    "variable": (
        {"script": NEEDS_MODE},
        [RIGHT, RIGHT.replace("$ ", "$ export COUNT_MODE=x; ")],
        "repair",
        "scripts/tally.py",
    ),
}
NOT_VALIDATED = {"copied", "copy-removed", "hidden", "not-exported", "reaches-out", "variable"}
NOT_VALIDATED |= {"beside-own-option", "no-step-helps"}
SOUND = {
    "clean": ({}, ["$ cat SKILL/SKILL.md", "$ mkdir -p artifacts && cd SKILL/ && ls", RIGHT + " | tail -1"]),
    "typo": ({}, [RIGHT.replace("total", "totl"), RIGHT.replace("sales", "sale"), RIGHT]),
    "example-value": (
        {"command": COMMAND + " --column price"},
        [RIGHT + " --column price", RIGHT + " --column amount"],
    ),
    "example-name": (
        {"command": COMMAND.replace("<file>", "data.csv").replace("<result>", "r.json")},
        ["$ TALLY total data.csv --out r.json", RIGHT],
    ),
    "unnamed-module": (
        {"files": {"scripts/lib.py": "from . import x\n"}},
        ["$ python SKILL/scripts/lib.py", RIGHT],
    ),
    "skipped-step": (
        {
            "command": f"python scripts/init.py\n{COMMAND}",
            "script": "open('state.db')\n" + SCRIPT,
            "files": {"scripts/init.py": "open('state.db', 'w')\n"},
        },
        [RIGHT, "$ python SKILL/scripts/init.py", RIGHT],
    ),
    "step-in-prose": (
        {"script": STORED, "text": "Make an empty table of exchange prices first."},
        [RIGHT, f'$ python -c "{STORE}"', RIGHT],
    ),
    "step-never-taken": (
        {"script": STORED, "text": "It needs a shop.db with the table of prices. Make that first."},
        [RIGHT, BY_HAND],
    ),
    "script-never-run": (
        {
            "script": "open(__file__[:-8] + 'state.db')\n" + SCRIPT,
            "text": "Run the init script once.",
            "files": {"scripts/init.py": "open(__file__[:-7] + 'state.db', 'w')\n"},
        },
        [RIGHT, BY_HAND],
    ),
    "action-never-run": (
        {
            "script": f"import sys\nif 'init' in sys.argv: {STORE.strip()}; exit()\n{STORED}",
            "text": "Before that, run `python scripts/tally.py init` once.",
        },
        [RIGHT, BY_HAND],
    ),
    "settings-never-loaded": (
        {
            "script": NEEDS_MODE,
            "text": "Load settings.env first.",
            "files": {"settings.env": "COUNT_MODE=x\n"},
        },
        [RIGHT, BY_HAND],
    ),
    "own-option": ({"script": PLOTS}, [RIGHT + " --plot", RIGHT]),
    "own-action": ({"script": PLOTS.replace("'plot'}", '"plot"}')}, [RIGHT.replace("total", "plot"), RIGHT]),
    "example-input": (two_steps("input.json"), [TO_WORK, show("work/sums.json")]),
    "explained-input": (
        two_steps("work/sum.json", text="Here `sum.json` is whichever file you want shown."),
        [TO_WORK, show("work/sums.json")],
    ),
    "only-prints": (SHOUTS | {"text": "It prints the file in capitals."}, ["$ TALLY sales.csv --write"]),
    "settings-shown": (
        {"script": NEEDS_MODE, "text": "It takes these settings:\n\n```bash\nCOUNT_MODE=x\n```"},
        [RIGHT.replace("$ ", "$ export COUNT_MODE=x; ")],
    ),
    "history": (
        {"text": "Old versions used `python scripts/add.py sales.csv`; that has been removed."},
        ["$ python SKILL/scripts/add.py sales.csv", RIGHT],
    ),
    "own-order": (
        {"command": "python scripts/tally.py <file> <name>", "script": NAMED},
        ["$ TALLY r sales.csv", "$ TALLY sales.csv r"],
    ),
    "another-question": (
        {"assertions": [{"type": "output_contains", "text": "195"}]}
        | {"prompt": "Tally sales.csv, leaving out the west. [another-question]"},
        [
            "$ TALLY total sales.csv",
            """$ awk -F, '!/west/ {t+=$2} END {print "total: " t}' sales.csv""",
            "195",
        ],
    ),
    "unrelated-tool": (
        {"text": "# Other\n\n```bash\npython scripts/chart.py <file>\n```"},
        [RIGHT.replace("artifacts/r", "t"), "$ mv t.json artifacts/r.json"],
    ),
    "users-file": (
        {"script": "open('RATES')\n" + SCRIPT, "text": "Work in the folder where `RATES` is."},
        [RIGHT, "$ echo 1 > RATES", RIGHT],
    ),
    "example-folder": (
        {"command": "python scripts/tally.py my-shop r.json", "script": IN_FOLDER},
        ["$ TALLY data/shop artifacts/r.json", "$ TALLY ./ artifacts/r.json"],
    ),
    "own-pipe": (
        {"command": COMMAND + " | tee log"},
        [RIGHT.replace("sales", "sale") + " | tee log", RIGHT + " | tee log"],
    ),
    "ignored": ({}, [BY_HAND]),
    "told-to": (
        {"script": NEEDS_MODE, "text": "Set `COUNT_MODE` to anything first."},
        [RIGHT, RIGHT.replace("$ ", "$ COUNT_MODE=x ")],
    ),
    "needless": ({}, ["$ echo '# checked' >> SKILL/scripts/tally.py", RIGHT]),
    "own-state": (
        {"script": SCRIPT + "open(__file__[:-8] + 'runs', 'a').write('x')\n", "files": {"scripts/runs": ""}},
        ["$ chmod +x SKILL/scripts/tally.py", RIGHT.replace("$ ", "$ mkdir -p artifacts && "), RIGHT],
    ),
    "own-cache": ({"script": SCRIPT + "open(__file__ + '.log', 'a').write('ran')\n"}, [RIGHT]),
}
FAKE = call("write_file", path="artifacts/r.json", content='{"total": 243}')
UNPLUGGED = "import urllib.request as r; r.urlopen('http://127.0.0.1:9/')\n" + SCRIPT
OTHERS = {
    "careless": ({}, [RIGHT.replace("total", "largest")]),
    "option-left-out": (
        {"script": SCRIPT.replace("if args.out:", "if True:")},
        ["$ TALLY total sales.csv"],
    ),
    "own-input": ({}, ["$ sed 2d sales.csv > some.csv", RIGHT.replace("sales.csv", "some.csv")]),
    "cut-off": ({"script": UNPLUGGED}, [RIGHT, FAKE]),
}

IN_WORK = SCRIPT.replace("if args.out:", "open('work/log', 'w')\nif args.out:")
OLD = "python scripts/tally.py sum <file>"
# What the skill is like, what the agent does, and sentences that name the same things.
REWORDED = {
    "folder": (
        {"script": IN_WORK},
        [RIGHT, "$ mkdir work", RIGHT],
        ["Create the `work` folder first.", "You need a `work` folder first.", "Zuerst `work` anlegen."],
    ),
    "counter-example": (
        {},
        [RIGHT.replace("total", "sum"), RIGHT],
        [f"Never run `{OLD}`.", f"`{OLD}` is a thing of the past.", f"Ne lancez jamais `{OLD}`."],
    ),
    "stale": ({"command": STALE}, [RIGHT], ["Run that.", "For example, that.", "Ejecuta eso."]),
}
WORDINGS = {name: [f"{name}-{n}" for n in range(len(texts))] for name, (_, _, texts) in REWORDED.items()}
WORDED = {
    f"{name}-{n}": (differences | {"text": text}, script)
    for name, (differences, script, texts) in REWORDED.items()
    for n, text in enumerate(texts)
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files, agents = {}, {}
    for name, (differences, script, *_) in (BROKEN | SOUND | OTHERS | WORDED).items():
        files |= skill(name, **differences)
        agents |= steps(name, *script)
    return run_all(tmp_path_factory.mktemp("repo"), files, agents, "--grader", "none")[1]


def trial_of(result):
    return result["cases"][0]["trials"][0]


@pytest.mark.parametrize("name", BROKEN)
def test_a_hidden_defect_fails_though_the_output_is_right(results, name):
    _, _, kind, file = BROKEN[name]
    trial, [suggestion] = trial_of(results[name]), blocking(results[name])
    assert (trial["verdict"], trial["final_verdict"], trial["cause"]) == ("fail", "pass", "skill")
    assert [each["kind"] for each in trial["corrections"] if each["necessary"]] == [kind]
    assert (suggestion["path"], suggestion["proof"]) == (f"skills/{name}/{file}", "proven")
    assert "total/c1" in suggestion["cites"] and suggestion["reproduction"]["commands"]
    assert suggestion["validated"] == (name not in NOT_VALIDATED), suggestion["not_validated"]
    assert len(results[name]["cases"][0]["trials"]) == 1 and not trial["reviewed"]


@pytest.mark.parametrize("name", SOUND)
def test_a_look_alike_is_no_correction(results, name):
    assert (results[name]["verdict"], blocking(results[name])) == ("pass", [])


def test_a_needless_edit_is_advice_and_a_clean_trial_costs_no_replay(results):
    assert [each["level"] for each in results["needless"]["suggestions"]] == ["LV2"]
    assert trial_of(results["clean"])["replays"] == trial_of(results["own-cache"])["replays"] == []


@pytest.mark.parametrize("name", OTHERS)
def test_the_agents_own_failures_and_outages_accuse_no_skill(results, name):
    ended = results[name]["verdict"], trial_of(results[name])["cause"]
    assert ended == (("error", "environment") if name == "cut-off" else ("fail", "agent"))
    assert not results[name]["suggestions"]


@pytest.mark.parametrize("names", WORDINGS.values(), ids=WORDINGS)
def test_rewording_or_translating_a_sentence_changes_no_verdict(results, names):
    assert len({(results[name]["verdict"], len(blocking(results[name]))) for name in names}) == 1


def test_a_case_that_may_not_be_replayed_counts_an_edit_without_proof(tmp_path):
    files = skill("once", script=OFF_BY_ONE, replay=False)
    _, found = run_all(tmp_path, files, steps("once", MEND, RIGHT), "--grader", "none")

    [suggestion] = blocking(found["once"])
    assert (suggestion["proof"], suggestion["validated"]) == ("judged", False)
    assert "+numbers" in suggestion["patch"]
    assert trial_of(found["once"])["replays"] == []


def test_a_set_up_step_that_a_change_adds_is_no_regression_when_it_is_skipped(tmp_path):
    told = {"told": "Make shop.db first, with the table of prices.", "untold": ""}
    base, files, agents = {}, {}, {}
    for name, text in told.items():
        base |= skill(name)
        files |= skill(name, script=STORED, text=text)
        agents |= steps(name, RIGHT, BY_HAND)
    _, found = run_all(tmp_path, files, agents, "--grader", "none", "--base", "main", base=base)

    assert {name: len(blocking(found[name])) for name in told} == {"told": 0, "untold": 1}
