"""Generated contracts, trigger tests and the contract's other keys, at run time."""

import json

import pytest

from tests.support.model_server import Fault, ModelServer, run
from tests.support.runs import AGENT, COUNTED, READ, SCRIPT, TALLY, add_skill, case, manifest, run_all

slow = pytest.mark.slow
PROPOSAL = {
    "evals": [
        {key: case(assertions=["It gives the count"])[key] for key in ("id", "prompt", "files", "assertions")}
    ]
}


def proposing(chat):
    return PROPOSAL if "evals" in chat.fields else None


@slow
def test_a_generated_contract_blocks_only_on_a_proven_defect(repo):
    add_skill(repo, contract=False)
    with ModelServer(AGENT, grader=False, answers=proposing) as server:
        unmet = run_all(repo, server=server)
        assert (unmet.exit, unmet.skill["contract"], unmet.trials) == (0, "generated", ["fail"]), unmet
        assert (repo.root / ".aeval/contracts/skills/tally/eval.config").is_file()

        repo.write({"skills/tally/scripts/tally.py": SCRIPT.replace('["count"]', '["total"]')})
        server.script, server.grader = [*AGENT[:2], run(f"{TALLY} total in.txt"), AGENT[2]], True
        broken = run_all(repo, server=server)
        assert (broken.exit, broken.levels) == (1, ["LV1"]), broken
        assert sum("evals" in chat.fields for chat in server.requests) == 1


@slow
def test_a_contract_that_cannot_be_generated_is_an_error_and_rules_only_generates_none(repo):
    add_skill(repo, contract=False)
    with ModelServer(AGENT) as server:
        rules_only = run_all(repo, "--grader", "none", server=server)
        assert (rules_only.exit, rules_only.skill["checked"], server.calls) == (0, True, 0)
        malformed = run_all(repo, server=server)
        assert (malformed.exit, malformed.skill["verdict"]) == (3, "error")


def test_a_value_fills_its_placeholder_with_or_without_the_brackets(repo):
    cases = [case(key, values={key: "in.txt"}) for key in ("<file>", "file", "other")]
    done = run_all(
        add_skill(repo, *cases, files={"SKILL.md": manifest("python3 scripts/tally.py count <file>")})
    )

    assert done.verdicts == {"<file>": "pass", "file": "pass", "other": "error"}, done
    assert 'values: {"<file>": ...}' in done.stdout


def test_trigger_tests_run_among_neighbours_and_a_crashed_probe_is_an_error(repo):
    scripts = {
        "loads": [READ],
        "stays away": [],
        "takes the neighbour": [run("cat .agents/skills/other/SKILL.md")],
        "butts in": [READ],
        "crashes": [Fault(400)],
    }
    wanted = {"loads", "takes the neighbour"}
    queries = [{"id": query, "query": f"It {query}.", "should_trigger": query in wanted} for query in scripts]
    add_skill(repo, contract=False, files={"evals/eval_queries.json": json.dumps(queries)})
    add_skill(repo, name="other", contract=False)
    with ModelServer(scripts) as server:
        done = run_all(repo, "--trials", 1, server=server, select=["skills/tally"])

    assert list(done.verdicts.values()) == ["pass", "pass", "fail", "fail", "error"], done
    assert all(
        ".agents/skills/other" in chat.system + chat.prompt
        for chat in server.requests
        if chat.role == "agent"
    )
    assert done.exit == 1


@slow
def test_replies_are_sent_in_order_each_time_the_agent_ends_its_turn(repo):
    script = ["Which file?", "Words or lines?", lambda chat: run(f"{TALLY} count {chat.user[1]}")]
    with ModelServer(script) as server:
        done = run_all(add_skill(repo, case(replies=["in.txt", "Words"])), server=server)

    assert done.exit == 0, done
    assert server.requests[-2].user[1:] == ["in.txt", "Words"]


@slow
def test_companions_included_files_env_and_setup_come_with_the_skill(repo):
    uses = """\
        import os, pathlib, sys
        skill = pathlib.Path(__file__).resolve().parents[1]
        sys.path.append(str(skill.parent / "helper"))
        from words import count
        unit = pathlib.Path(os.environ["PLUGIN"], "shared/unit.txt").read_text()
        print(count("made.txt"), unit, file=open("total.txt", "w"))
    """
    hidden = {"type": "command_succeeds", "command": "ls .agents/skills/helper/eval.config", "negate": True}
    keys = {"skills_dir": ["skills/helper"], "include": ["shared"], "env": {"PLUGIN": "{root}"}}
    add_skill(
        repo,
        case(assertions=[COUNTED, hidden], setup=["cp in.txt made.txt"]),
        files={"scripts/tally.py": uses},
        **keys,
    )
    add_skill(
        repo, name="helper", files={"words.py": "def count(file): return len(open(file).read().split())"}
    )
    repo.write({"shared/unit.txt": "words"}).commit()
    repo.write({"shared/unit.txt": "words, all told"})
    done = run_all(repo, select=())

    assert (done.exit, list(done.skills), done.skill["suggestions"]) == (0, ["tally"], []), done
    assert "uses shared" in done.stdout


@slow
def test_required_packages_count_as_declared_and_a_missing_program_costs_no_model_call(repo):
    add_skill(repo, files={"scripts/tally.py": f"import six\n{SCRIPT}"}, requires={"python": ["six"]})
    add_skill(repo, name="needy", requires={"commands": ["no-such-program"]})
    with ModelServer(AGENT) as server:
        done = run_all(repo, server=server)

    assert (done.exit, done.verdicts, done.levels, server.calls) == (3, {"c": "pass"}, [], len(AGENT) + 1), (
        done
    )


def test_follow_runs_a_block_with_no_language_and_leaves_a_cd_to_another_folder_alone(repo):
    block = 'mkdir -p sub\ncd "$(echo sub)"\nwc -w ../in.txt > total.txt'
    text = manifest(block).replace("```bash", "```")
    counted = {"type": "file_contains", "path": "sub/total.txt", "text": "3 "}
    done = run_all(add_skill(repo, case(assertions=[counted]), files={"SKILL.md": text}))
    assert done.exit == 0, done


def test_a_placeholder_may_be_in_any_script(repo):
    files = {"SKILL.md": manifest("python3 scripts/tally.py count <文件>")}
    assert "has the placeholder <文件>" in run_all(add_skill(repo, files=files)).stdout
