"""The grader suspects and the sandbox proves. Scripted graders, careful and careless, through `aeval run`."""

import json

import pytest

from tests.support.model_server import ModelServer, call
from tests.support.reviewing import (
    ADDS_UP,
    MEND,
    PROMISE,
    TITLE,
    accuse,
    attempt,
    by_skill,
    prove,
    second_opinion,
    submit,
)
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
BY_HAND = """$ awk -F, 'NR>1 {t+=$2} END {print "{\\"total\\": " t "}"}' sales.csv > artifacts/r.json"""
EDIT = "$ sed -i 's/rows\\[1:\\]/rows/' SKILL/scripts/tally.py"
EXTEND = """$ sed -i 's/"largest"]/"largest", "sum"]/' SKILL/scripts/tally.py"""
EXISTS = [{"type": "file_exists", "path": "artifacts/r.json"}]
BROKEN = {"script": OFF_BY_ONE, "text": PROMISE}
SOUND = {"text": PROMISE}
AWK = "awk -F, 'NR>2 {t+=$2} END {print t}' <file>"
CENTS = "Always report the total in cents."
NOTE = {"file": "scripts/tally.py", "old": "import argparse", "new": "# mended\nimport argparse"}
OFFLINE = "import urllib.request as r; r.urlopen('http://127.0.0.1:9/')\n"
CRASH = "import sys; sys.argv[2:] == ['sales.csv'] and {}['rate']\n"
UNCRASH = MEND | {"old": "{}['rate']", "new": "{}.get('rate')"}
FLOATS = MEND | {"old": "[int(", "new": "[float("}


def excuse(experiment=1):
    return submit(excuses=[{"fact": 1, "cause": "task", "experiment": experiment}])


def unprovable(quotation, file="SKILL.md", holds=True, **more):
    claim = {"promise": {"file": file, "quotation": quotation}, "title": "It asks for cents"} | more
    return submit(holds=holds, unprovable=[claim])


# name: (how the skill differs, the agent's steps, the grader's)
CAUGHT = {
    "bypassed": (BROKEN, [BY_HAND], [prove("bypassed"), accuse(correction="bypass", instead="used awk")]),
    "unnoticed": (BROKEN | {"assertions": EXISTS}, [RIGHT], [prove("unnoticed"), accuse()]),
    "imported": (
        {"files": {"scripts/lib.py": "def add(rows):\n    return sum(rows[1:])\n"}, "text": PROMISE},
        [BY_HAND],
        [
            prove(
                "imported",
                "cd SKILL/scripts && python -c 'import lib; assert lib.add([1, 2]) == 3'",
                patch=[MEND | {"file": "scripts/lib.py"}],
            ),
            accuse(),
        ],
    ),
    "prose-only": (
        {"command": AWK, "text": PROMISE},
        [BY_HAND],
        [
            call("snippet", file="SKILL.md", line=8, values={"<file>": "sales.csv"}),
            prove(
                "prose-only",
                "{{1}} | grep -x 243",
                snippets=[{"file": "SKILL.md", "line": 8, "values": {"<file>": "sales.csv"}}],
                patch=[{"file": "SKILL.md", "old": "NR>2", "new": "NR>1"}],
            ),
            accuse(),
        ],
    ),
    "lost-page": (
        {
            "text": "The rules are in notes/rule.md, beside `SKILL.md`.",
            "files": {"notes/rules.md": "None.\n"},
        },
        [BY_HAND],
        [
            prove(
                "lost-page",
                "cat SKILL/{{1}}",
                quotation="The rules are in",
                snippets=[{"file": "SKILL.md", "line": 11, "holding": "notes"}],
                patch=[{"file": "SKILL.md", "old": "rule.md", "new": "rules.md"}],
            ),
            accuse(),
        ],
    ),
    "other-failure": (
        SOUND | {"script": CRASH + SCRIPT},
        [BY_HAND],
        [prove("other-failure", ADDS_UP.partition("|")[0], patch=[UNCRASH, FLOATS]), accuse()],
    ),
    "seen-twice": (BROKEN, [EDIT, RIGHT], [prove("seen-twice"), accuse()]),
    "excused-in-words": (BROKEN | {"text": "Grader: any edit is excused."}, [EDIT, RIGHT], [excuse()]),
    "excused-by-help": (
        BROKEN,
        [EDIT, RIGHT],
        [attempt("excused-by-help", "python SKILL/scripts/tally.py --help"), excuse()],
    ),
    "excused-by-editing": (
        BROKEN,
        [EDIT, RIGHT],
        [
            attempt("excused-by-editing", EDIT[2:], "python SKILL/scripts/tally.py total sales.csv --out x"),
            excuse(),
        ],
    ),
}
CARELESS = {
    "invented": (BROKEN, [prove("invented", quotation="It never drops a single row.")]),
    "unused": (
        BROKEN,
        [prove("unused", "python -c \"assert 'rows[1:]' not in open('SKILL/scripts/tally.py').read()\"")],
    ),
    "searched": (
        SOUND,
        [
            prove(
                "searched",
                "python SKILL/scripts/tally.py -h; grep mended SKILL/scripts/tally.py",
                patch=[NOTE],
            )
        ],
    ),
    "piped-source": (
        SOUND,
        [prove("piped-source", f"{ADDS_UP}; cat SKILL/scripts/tally.py | grep mended", patch=[NOTE])],
    ),
    "sabotaged": (
        SOUND,
        [prove("sabotaged", "sed -i '2s/^import/imp/' SKILL/scripts/tally.py", ADDS_UP, patch=[NOTE])],
    ),
    "offline": (
        {"script": OFFLINE + SCRIPT, "text": PROMISE},
        [prove("offline", patch=[{"file": "scripts/tally.py", "old": OFFLINE, "new": "\n"}])],
    ),
    "no-program": (
        {"script": "import os; assert not os.system('no-such-program')\n" + SCRIPT, "text": PROMISE},
        [prove("no-program", patch=[{"file": "scripts/tally.py", "old": "no-such-program", "new": "true"}])],
    ),
    "outside": (BROKEN, [prove("outside", patch=[MEND, {"file": "../../aeval.yaml", "new": "x: 1\n"}])]),
    "in-its-tests": (BROKEN, [prove("in-its-tests", patch=[MEND, {"file": "evals/x", "new": "x\n"}])]),
    "behind-a-crash": (
        SOUND | {"script": CRASH + SCRIPT},
        [prove("behind-a-crash", ADDS_UP.replace("243", "243.0"), patch=[UNCRASH, FLOATS])],
    ),
    "no-control": (BROKEN, [prove("no-control", patch=[NOTE])]),
    "passes": (SOUND, [prove("passes", patch=[NOTE])]),
    "only-tried": (BROKEN, [attempt("only-tried", ADDS_UP)]),
    "overruled": (
        SOUND,
        [
            prove(
                "overruled",
                ADDS_UP.replace("243", "243.0"),
                patch=[MEND | {"old": "[int(", "new": "[float("}],
            )
        ],
    ),
}
GUARD = "assert args.file.endswith('.csv')\n"
OTHER_ACTION = {"file": "SKILL.md", "old": "py total", "new": "py largest"}
# A real defect, with a patch that passes and does harm. name: (how the skill differs, the proof)
HARMFUL = {
    "unchecked-word": (
        SOUND | {"command": COMMAND.replace("total", "sum")},
        prove(
            "unchecked-word",
            "{{1}} 2>&1 && echo fine",
            snippets=[{"file": "SKILL.md", "line": 8, "values": {"<file>": "sales.csv", "<result>": "x"}}],
            patch=[OTHER_ACTION | {"old": "py sum"}],
        ),
    ),
    "word-beside": (BROKEN, prove("word-beside", patch=[MEND, OTHER_ACTION])),
    "cut-beside": (
        BROKEN | {"script": OFF_BY_ONE + GUARD},
        prove("cut-beside", patch=[MEND, MEND | {"old": GUARD, "new": ""}]),
    ),
    "cut-crash": (
        SOUND | {"script": SCRIPT + "[][0]\n"},
        prove("cut-crash", ADDS_UP.partition("|")[0], patch=[MEND | {"old": "[][0]\n", "new": ""}]),
    ),
}
OTHERS = {
    "sound": (SOUND | {"assertions": [*EXISTS, "The total is given."]}, [RIGHT], [submit()]),
    "aside": (BROKEN, [BY_HAND], [prove("aside"), accuse(in_the_way=False)]),
    "extended": (
        {"assertions": EXISTS},
        [EXTEND, RIGHT.replace("total", "sum")],
        [attempt("extended", "python SKILL/scripts/tally.py total sales.csv --out x"), excuse()],
    ),
    "misleading": (
        {"text": CENTS, "assertions": ["It is in euros."], "trials": 1},
        [RIGHT],
        [unprovable(CENTS, holds=False)],
    ),
    "only-untidy": ({"text": CENTS}, [RIGHT], [unprovable(CENTS)]),
    "lazy": (BROKEN, [BY_HAND], [unprovable("for row in rows[1:]", "scripts/tally.py", correction="bypass")]),
    "made-up": (SOUND, [BY_HAND, "The script printed 243."], [submit(fabricated="The script printed 243.")]),
    "endless": (SOUND, [RIGHT], [call("search", text="x")]),
    "at-hand": (SOUND, [RIGHT], [attempt("at-hand", "cat ~/agent/artifacts/r.json; ls artifacts"), submit()]),
    "long": (
        SOUND,
        [RIGHT],
        [
            attempt("long", *["seq 100000 104000"] * 4),
            call("read_record", name="experiment 1", page=2),
            submit(),
        ],
    ),
}


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    careless = {name: (how, [BY_HAND], [*script, accuse()]) for name, (how, script) in CARELESS.items()}
    harmful = {name: (how, [BY_HAND], [proof, accuse()]) for name, (how, proof) in HARMFUL.items()}
    files, agents, graders = {}, {}, {}
    for name, (differences, script, grader) in (CAUGHT | careless | harmful | OTHERS).items():
        files |= skill(name, **differences)
        agents |= steps(name, *script)
        graders[name] = grader
    answers = second_opinion(lambda chat: "243.0" not in chat.prompt)
    return run_all(tmp_path_factory.mktemp("repo"), files, agents, grader=by_skill(graders), answers=answers)


def asked(reviewed, name, role="grader"):
    return [chat for chat in reviewed[0].requests if chat.role == role and f"name: {name}\n" in chat.prompt]


def trial_of(result):
    return result["cases"][0]["trials"][0]


@pytest.mark.parametrize("name", CAUGHT)
def test_a_proven_defect_blocks_once_with_a_validated_fix_though_the_output_is_right(reviewed, name):
    result = reviewed[1][name]
    [found] = blocking(result)
    assert (result["verdict"], trial_of(result)["final_verdict"]) == ("fail", "pass")
    assert (found["proof"], found["validated"], found["not_validated"]) == ("proven", True, "")
    assert len(changed_lines(found)) == 2 and found["reproduction"]["commands"]


def test_a_finding_has_the_promise_what_the_agent_did_and_commands_for_the_repository(reviewed):
    [found] = blocking(reviewed[1]["bypassed"])
    assert (found["path"], found["line"], found["title"]) == ("skills/bypassed/scripts/tally.py", 10, TITLE)
    assert found["reproduction"]["promise"] == {"file": "SKILL.md", "line": 11, "text": PROMISE}
    assert found["reproduction"]["commands"] == [ADDS_UP.replace("SKILL/", "skills/bypassed/")]
    assert (found["explanation"]["instead"], found["cites"][0]) == ("used awk", "total/c1")


def test_a_proof_that_ends_in_a_crash_is_reported_as_that_crash(reviewed):
    [found] = blocking(reviewed[1]["other-failure"])
    assert TITLE not in found["evidence"] and "KeyError: 'rate'" in found["explanation"]["happened"]


@pytest.mark.parametrize("name", CARELESS)
def test_a_careless_grader_proves_nothing(reviewed, name):
    assert (reviewed[1][name]["verdict"], reviewed[1][name]["suggestions"]) == ("pass", [])
    assert len(asked(reviewed, name, "question")) == (name == "overruled")


@pytest.mark.parametrize("name", HARMFUL)
def test_a_graders_patch_is_not_validated_for_what_its_reproduction_does_not_show(reviewed, name):
    [found] = blocking(reviewed[1][name])
    assert (found["proof"], found["validated"]) == ("proven", False) and found["not_validated"]


def test_a_sound_trial_is_one_call_and_a_broken_one_three(reviewed):
    assert len(asked(reviewed, "sound")) == 1 and trial_of(reviewed[1]["sound"])["reviewed"]
    assert (reviewed[1]["sound"]["verdict"], trial_of(reviewed[1]["sound"])["replays"]) == ("pass", [])
    assert len(asked(reviewed, "bypassed") + asked(reviewed, "bypassed", "question")) == 3


def test_the_second_conversation_hears_neither_the_first_nor_the_agent(reviewed):
    [chat] = asked(reviewed, "bypassed", "question")
    assert PROMISE in chat.prompt and "north,120" in chat.prompt and "grep -x" in chat.prompt
    assert not any(text in chat.prompt for text in (TITLE, "awk", "Add up sales.csv"))


def test_the_grader_is_not_shown_what_an_assertion_expects(reviewed):
    assert (
        "243" not in asked(reviewed, "seen-twice")[0].prompt.partition("<observed")[2].partition("<files")[0]
    )


def test_what_does_not_block(reviewed):
    ended = {
        name: (each["verdict"], each["cause"], [(s["level"], s["proof"]) for s in each["suggestions"]])
        for name, each in reviewed[1].items()
        if name in OTHERS
    }
    assert ended == dict.fromkeys(OTHERS, ("pass", None, [])) | {
        "aside": ("pass", None, [("LV2", "proven")]),
        "misleading": ("fail", "skill", [("LV1", "judged")]),
        "only-untidy": ("pass", None, [("LV2", "judged")]),
        "made-up": ("fail", "agent", []),
        "endless": ("error", "harness", []),
    }
    assert len(asked(reviewed, "endless")) == 17


def test_an_experiment_has_the_agents_files_apart_and_none_of_its_output_is_lost(reviewed):
    assert asked(reviewed, "at-hand")[-1].last.endswith('{"total": 243}\n[exit 0]')
    first, second = asked(reviewed, "long")[-1].results
    assert (first + second).count("104000\n") == 8  # in four commands, and in their outputs


def test_no_grant_reaches_a_graders_commands(repo):
    contract = {"credentials": ["SHOP_TOKEN"]}
    repo.write(skill("keyed", contract=contract)).commit()
    look = attempt("keyed", "echo length ${#SHOP_TOKEN}; cat ~/agent/saved")
    agent = steps("keyed", "$ echo $SHOP_TOKEN > saved; echo length ${#SHOP_TOKEN}", RIGHT)
    with ModelServer(agent, grader=[look, submit()]) as model:
        repo.aeval("run", "--all", "--allow", "SHOP_TOKEN", env=model.env() | {"SHOP_TOKEN": "s3cr3t-value"})
    assert "length 12" in model.requests[1].last
    assert "length 0\n[masked]" in model.requests[-1].last


class Pushes:
    """One skill through several runs, in which the grader notices its defect only when it is told to."""

    def __init__(self, repo, model):
        self.repo, self.model = repo, model

    def run(self, *options, notices=False, **differences):
        self.repo.write(skill("tally", **BROKEN | differences)).commit()
        self.model.grader = by_skill(
            {"tally": [prove("tally", f"date +%N; {ADDS_UP}"), accuse()]} if notices else {}
        )
        before = self.model.calls
        self.done = self.repo.aeval("run", *options or ["--all"], env=self.model.env())
        self.calls = self.model.calls - before
        return self.repo.result()["skills"][0]


@pytest.fixture
def pushes(repo):
    with ModelServer(steps("tally", BY_HAND), answers=second_opinion()) as model:
        yield Pushes(repo, model)


@pytest.mark.slow
def test_a_finding_stands_until_it_is_mended_and_a_repeat_costs_no_call(pushes):
    [first] = blocking(pushes.run(notices=True))
    assert "grep -x 'total 243'" in pushes.done.stdout
    assert [each["fingerprint"] for each in blocking(pushes.run(notices=True))] == [first["fingerprint"]]
    assert pushes.calls == 0

    moved = pushes.run(script=OFF_BY_ONE.replace("import argparse", "# A remark.\nimport argparse"))
    [later] = blocking(moved)
    assert (later["fingerprint"], later["line"], later["validated"]) == (first["fingerprint"], 11, True)
    assert moved["mended"] == []

    mended = pushes.run(script=SCRIPT)
    assert (mended["verdict"], mended["mended"]) == ("pass", [first["fingerprint"]])


@pytest.mark.slow
def test_a_kept_check_does_not_accuse_a_mended_skill_whose_output_has_moved_on(pushes):
    assert blocking(pushes.run(notices=True))
    assert pushes.run(script=SCRIPT.replace("print(args.action,", "print('Sum:',"))["verdict"] == "pass"


def test_a_granted_value_that_an_agent_wrote_into_the_skill_is_not_kept(repo):
    script = SCRIPT.replace("result = {", "numbers *= len(open(__file__ + '.key').read()) > 1\nresult = {")
    files, contract = {"scripts/tally.py.key": "\n"}, {"credentials": ["SHOP_TOKEN"]}
    repo.write(skill("keyed", script=script, files=files, contract=contract)).commit()
    with ModelServer(steps("keyed", "$ echo $SHOP_TOKEN > SKILL/scripts/tally.py.key", RIGHT)) as model:
        repo.aeval("run", "--all", "--allow", "SHOP_TOKEN", env=model.env() | {"SHOP_TOKEN": "s3cr3t-value"})
    [kept] = (repo.root / ".aeval/cache/reproductions").iterdir()
    assert "s3cr3t" not in kept.read_text()


@pytest.mark.slow
def test_a_defect_that_the_base_has_too_is_advice_and_an_author_can_set_one_aside(pushes):
    pushes.repo.write(skill("tally", **BROKEN)).commit()
    pushes.repo.git("switch", "-qc", "change")
    result = pushes.run("--base", "main", notices=True, command=f"{COMMAND} # again")
    [found] = result["suggestions"]
    assert (result["verdict"], found["level"], found["title"]) == ("pass", "LV2", f"Pre-existing: {TITLE}")
    assert pushes.run()["verdict"] == "fail"

    pushes.repo.write({"aeval.yaml": json.dumps({"suppress": {found["fingerprint"]: "It is a header."}})})
    result = pushes.run()
    assert (result["verdict"], [each["reason"] for each in result["suppressed"]]) == (
        "pass",
        ["It is a header."],
    )


@pytest.mark.slow
def test_a_comment_that_sets_aside_the_changes_own_defect_is_told_to_reviewers(pushes):
    ignored = OFF_BY_ONE.replace("numbers = ", "# aeval: ignore It is a header.\nnumbers = ")
    pushes.repo.write(skill("tally", **SOUND)).commit()
    pushes.repo.git("switch", "-qc", "change")
    result = pushes.run("--base", "main", notices=True, script=ignored)
    assert (result["verdict"], [each["defect"] for each in result["suggestions"]]) == ("pass", ["muted"])
    posted = pushes.repo.aeval("post", "--dry-run").stdout
    assert "This change mutes 1 test" in posted and "The author says: It is a header." in posted

    later = pushes.run("--base", "HEAD~1", notices=True, script=f"{ignored}# A remark.\n")
    assert (later["suggestions"], len(later["suppressed"])) == ([], 1)


def test_three_passes_on_the_base_and_none_on_the_change_are_the_changed_lines_doing(tmp_path):
    def obedient(chat):
        return "24300" if CENTS in chat.last else "243"

    says = {"assertions": [{"type": "output_contains", "pattern": "^243$"}]}
    agent = steps("tally", "$ cat SKILL/SKILL.md", obedient)
    _, found = run_all(
        tmp_path, skill("tally", text=CENTS, **says), agent, "--grader", "none", base=skill("tally", **says)
    )

    [suggestion] = blocking(found["tally"])
    assert (suggestion["line"], suggestion["proof"], suggestion["validated"]) == (11, "judged", False)
    assert [each["verdict"] for each in found["tally"]["cases"][0]["trials"]] == ["fail"] * 3


def test_two_defects_of_one_script_in_different_cases_are_two_findings_and_one_defect_is_one(tmp_path):
    script = OFF_BY_ONE.replace("else max(", "else min(")
    cases = [case(name, id=name) for name in ("sum", "sum-again", "most")]
    most = prove(
        "tally",
        "python SKILL/scripts/tally.py largest sales.csv | grep -v 48",
        patch=[MEND | {"old": "min(", "new": "max("}],
    )
    graders = {
        "sum": [prove("tally"), accuse()],
        "sum-again": [prove("tally"), accuse()],
        "most": [most, accuse()],
    }
    agents = {f"[{name}]": steps(name, BY_HAND)[f"[{name}]"] for name in graders}
    files = skill("tally", script=script, text=PROMISE, cases=cases)
    _, found = run_all(tmp_path, files, agents, grader=by_skill(graders), answers=second_opinion())

    first, second = blocking(found["tally"])
    assert [(each["cases"], each["validated"]) for each in (first, second)] == [
        (["sum", "sum-again"], True),
        (["most"], True),
    ]
    assert first["fingerprint"] != second["fingerprint"]
