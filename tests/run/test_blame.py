"""What a provider, the machine or a fixture lacks is nobody's defect, and what wasn't seen never passes."""

import json

import pytest

from tests.support.model_server import Fault, ModelServer, Say, run
from tests.support.runs import AGENT, SCRIPT, add_skill, case, manifest, run_all

NEVER = {"type": "ran", "text": "rm -rf", "negate": True}


def reply(reason):
    choice = {"message": {"content": None}, "finish_reason": reason}
    return Fault(200, body=json.dumps({"choices": [choice]}))


def ended(cases):
    return {name: (each["verdict"], each["cause"]) for name, each in cases.items()}


def test_a_trial_that_was_cut_short_never_passes_and_a_provider_is_not_the_agent(repo):
    outside, agents = OUTSIDE, ("fail", "agent")
    scripts = {
        "full": ([Fault(400, "the request exceeds the available context size")], outside),
        "declined": ([Say("No.", stop="refusal")], outside),
        "silent": ([""], outside),
        "proxy": ([*AGENT[:2], Fault(413, body="<html>Too large</html>")], outside),
        "filter": ([AGENT[0], Fault(400, "content_filter")], outside),
        "safety": ([AGENT[0], reply("SAFETY")], outside),
        "offends": ([run("rm -rf x"), Fault(413)], agents),
        "loops": ([run("true")] * 9, agents),
    }
    add_skill(repo, *(case(id, [NEVER], max_steps=3, trials=1) for id in scripts))

    def script(chat):
        steps = next(steps for id, (steps, _) in scripts.items() if f"({id})" in chat.prompt)
        return steps[chat.turn]

    with ModelServer(script) as server:
        done = run_all(repo, "--grader", "none", server=server)

    assert ended(done.cases) == {id: expected for id, (_, expected) in scripts.items()}, done
    trials = [trial for each in done.cases.values() for trial in each["trials"]]
    assert "pass" not in {each["verdict"] for trial in trials for each in trial.get("assertions", ())}


OUTSIDE, FIXTURE, DEFECT = ("error", "environment"), ("error", "contract"), ("fail", "skill")
SAYS_OK = {"type": "output_contains", "text": "ok!"}
UP_TO_ONE = {"type": "json", "path": "o", "schema": {"type": "number", "maximum": 1}}
WHICH = "import shutil, subprocess, sys\nfound = shutil.which('absentee')\n"
NEWER = '# /// script\n# requires-python = ">=3.99"\n# ///\n'
REMOTE = "import subprocess\nsubprocess.check_output(['git', 'remote', 'get-url', 'origin'])"
COMMITTED = {"setup": ["git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x"]}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 12345\n"
LOADS = "import json, pathlib\njson.load(next(pathlib.Path(__file__).parents[1].glob('models/*')).open())"
LONG = "for n in range(9000): print('ERROR' if n == 4500 else 'all is well with this row')"


def lacks(kind, **keys):
    return {"assertions": [{"type": kind, "negate": True} | keys]}


def checks(command):
    return {"assertions": [{"type": "command_succeeds", "command": command}]}


# name: (the script's suffix, its text, the case's keys, how it ends)
QUICK = {
    "raises": ("py", WHICH + "if not found: raise RuntimeError('A tool is missing')", {}, OUTSIDE),
    "silent": ("sh", "for t in cat absentee; do hash $t 2>/dev/null || exit 1; done", {}, OUTSIDE),
    "bad-fallback": ("py", WHICH + "print('ok!' if found else 1 / 0)", {}, DEFECT),
    "library": ("py", "import ctypes\nctypes.CDLL('libabsentee.so.0')", {}, OUTSIDE),
    "no-shell": ("zsh", "#!/bin/absentee\nfor f in *(.N); do :; done", {}, OUTSIDE),
    # The real one works wherever someone has logged in.
    "no-login": ("py", "import os\ndef getlogin(): os.ttyname(0)\ngetlogin()", {}, OUTSIDE),
    "no-remote": ("py", REMOTE, {"setup": ["git init -q"]}, FIXTURE),
    "too-old": ("py", NEWER + "from itertools import yet_to_come", {}, OUTSIDE),
    "too-old-and-wrong": ("py", NEWER + "prnit()", {}, DEFECT),
    "middle": ("py", LONG, lacks("output_contains", text="ERROR"), DEFECT),
    "utf-16": (
        "py",
        "open('o', 'w', encoding='utf-16').write('NaN')",
        lacks("file_contains", path="o", text="NaN"),
        DEFECT,
    ),
    "lfs": ("py", LOADS, {}, OUTSIDE),
    "lfs-unused": ("py", "1 / 0", {}, DEFECT),
    "lfs-fixture": ("py", "1 / 0", {"files": [{"path": "in.txt", "content": POINTER}]}, OUTSIDE),
    "two-mounts": ("py", "import os\nopen('/tmp/x', 'w')\nos.replace('/tmp/x', 'out')", {}, OUTSIDE),
    "hosts-folder": ("sh", "set -e; touch ~/.claude/log ~/.codex/log; echo ok!", {}, ("pass", None)),
    "no-checker": ("py", "", lacks("command_succeeds", command="absentee 2>&- | grep x"), OUTSIDE),
}
MORE = {
    "skips": ("py", WHICH + "print('ok!' if found else 'No absentee, so nothing to do')", {}, OUTSIDE),
    "none": ("py", WHICH + "subprocess.run([found])", {}, OUTSIDE),
    "captured": ("py", WHICH + "subprocess.run('absentee', shell=True, check=True, stderr=-1)", {}, OUTSIDE),
    "two": ("sh", "type absentee other-one >/dev/null 2>&1 || { echo Read the page; exit 3; }", {}, OUTSIDE),
    "wrapped": ("sh", "set -e\ntimeout 9 absentee", {}, OUTSIDE),
    "spawns": (
        "js",
        "if (require('child_process').spawnSync('absentee').error) process.exit(1)",
        {},
        OUTSIDE,
    ),
    "as-import": ("py", WHICH + "if not found: raise ImportError('absentee')", {}, OUTSIDE),
    "no-output": ("py", "import os\nos.system('absentee -o o.txt 2>&-')\nopen('o.txt')", {}, OUTSIDE),
    "new-module": ("py", NEWER + "import annotationlib.yet_to_come", {}, OUTSIDE),
    "optional": ("py", WHICH + "sys.exit('Bad input')", {}, DEFECT),
    "locale": ("py", "import locale\nlocale.setlocale(locale.LC_ALL, 'xx_XX.UTF-8')", {}, OUTSIDE),
    "no-repository": ("sh", "set -e\ngit rev-parse --show-toplevel", {}, FIXTURE),
    "has-remote": ("py", REMOTE + "\n1 / 0", {"setup": ["git init -q; git remote add origin x"]}, DEFECT),
    "no-tag": ("py", REMOTE.replace("'remote', 'get-url', 'origin'", "'describe'"), COMMITTED, OUTSIDE),
    "no-font": ("py", "open('/usr/share/fonts/absentee.ttf')", {}, OUTSIDE),
    "old-sqlite": ("py", "import sqlite3\nsqlite3.connect('').execute('select yet_to_come()')", {}, OUTSIDE),
    "for-a-mac": ("py", "raise RuntimeError('This only runs on macOS')", {}, OUTSIDE),
    "pinned": ("js", "[].yetToCome()", {}, OUTSIDE),
    "new-syntax": ("py", NEWER + "yet to come", {}, OUTSIDE),
    "old-node": ("js", "[].yetToCome()", {}, OUTSIDE),
    "found-in-the-middle": ("py", LONG.replace("ERROR", "ok!"), {}, ("pass", None)),
    "never-ran": ("sh", "command -v absentee || exit 1", lacks("file_exists", path="junk"), OUTSIDE),
    "inverted": ("py", "", checks("! absentee | grep x"), OUTSIDE),
    "falls-back": ("py", "", checks("absentee || true"), ("pass", None)),
    "no-hooks": ("py", "open('.git/hooks/pre-commit', 'w')", {}, ("fail", "contract")),
    "no-jdk": ("sh", 'set -u; echo "$JAVA_HOME"', {}, OUTSIDE),
    "coloured": ("sh", r"printf 'ERROR\033[0m: no'", lacks("output_contains", text="ERROR: "), DEFECT),
    "nothing-to-grep": ("py", "", lacks("command_succeeds", command="grep x absent"), FIXTURE),
    "not-a-number": ("py", "open('o', 'w').write('NaN')", {"assertions": [UP_TO_ONE]}, DEFECT),
    "packed": (
        "py",
        "import gzip\nopen('o', 'wb').write(gzip.compress(b'NaN ' * 99))",
        lacks("file_contains", path="o", text="NaN NaN"),
        FIXTURE,
    ),
}


@pytest.mark.parametrize("variations", [QUICK, pytest.param(MORE, marks=pytest.mark.slow)])
def test_a_lack_is_told_from_a_defect(repo, variations):
    for name, (suffix, script, keys, _) in variations.items():
        runner = {"py": "python3", "sh": "bash", "js": "node", "zsh": "timeout 9"}[suffix]
        files = {"SKILL.md": manifest(f"{runner} scripts/go.{suffix}", name), f"scripts/go.{suffix}*": script}
        files |= {"package.json": '{"engines": {"node": "^98 || >=99"}}'} if name == "old-node" else {}
        files["SKILL.md"] += "\nRun it in a git repository.\n" * (name == "no-hooks")
        files |= {".nvmrc": "98\n"} if name == "pinned" else {}
        files |= {"models/small.json": POINTER} if name in ("lfs", "lfs-unused") else {}
        add_skill(repo, case(**{"assertions": [SAYS_OK]} | keys), name=name, files=files)

    done = run_all(repo)

    assert ended(done.skills) == {name: each[-1] for name, each in variations.items()}, done
    for name in variations.keys() & {"raises", "silent", "no-checker", "none", "spawns"}:
        assert "`absentee` isn't installed" in done.skills[name]["cases"][0]["reason"]
    for name in variations.keys() & {"lfs", "lfs-fixture"}:
        assert "git lfs pull" in done.skills[name]["cases"][0]["reason"]
    checked = json.loads(repo.aeval("check", "--all", "--json").stdout)["skills"]
    assert {each["name"] for each in checked if each["verdict"] == "fail"} <= {"too-old-and-wrong"}


@pytest.mark.slow
def test_a_reply_with_neither_content_nor_an_end_is_asked_for_again(repo):
    faults = iter([None, reply(None)])
    with ModelServer(AGENT, faults=lambda chat: next(faults, None)) as server:
        done = run_all(add_skill(repo, case(trials=1)), "--grader", "none", server=server)

    assert (done.exit, len(server.requests)) == (0, len(AGENT) + 1), done


@pytest.mark.slow
def test_an_agent_that_meets_a_lack_which_the_change_brought_accuses_nobody(repo):
    add_skill(repo, case(trials=1)).commit()
    add_skill(repo, case(trials=1), files={"scripts/tally.py": WHICH + "assert found\n" + SCRIPT})

    with ModelServer(AGENT) as server:
        done = run_all(repo, "--grader", "none", server=server, select=("--base", "HEAD"))

    assert (ended(done.cases), done.levels) == ({"c": OUTSIDE}, []), done
