"""Vally's and `claude plugin eval`'s cases, read as they are."""

import re

import pytest

from aeval.config.nodes import Node
from aeval.examine.contracts.foreign.case import javascript_pattern
from tests.support.examining import examined, reasons, skill
from tests.support.model_server import ModelServer, call, run
from tests.support.runs import AGENT, READ, SKILL, add_skill, run_all

VALLY = """
    name: tally
    tags: {tier: smoke}
    environment: small
    stimuli:
      - name: Counts
        prompt: Count the words of in.txt.
        environment: {commands: ["echo three >> in.txt"]}
        rubric: [It gives the count]
        graders:
          - {type: output-contains, config: {substring: 3 WORDS}}
          - {type: output-not-matches, config: {pattern: "(?i)error"}}
          - {type: file-matches, config: {path: "*.txt", pattern: '^\\d words'}}
          - {type: file-not-exists, config: {path: eval.yaml}}
          - {type: skill-invocation, config: {required: [tally]}}
          - {type: tool-calls, config: {required: [{name: bash, command: tally.py}]}}
          - type: run-command
            config: {command: cat total.txt; exit 2, expected_exit_code: 2, stdout_matches: ^3}
          - {type: completed}
"""
AROUND = {
    ".vally.yaml": "environments: {small: {files: [{src: words.txt, dest: in.txt}]}}",
    "evals/tally/words.txt": "one two ",
}


def cases_of(repo):
    return {each.skill.name: each.contract.cases for each in examined(repo, all=True).targets}


@pytest.mark.slow
def test_a_vally_file_runs_and_each_of_its_rules_can_fail(repo):
    add_skill(repo, contract=False).write(AROUND | {"evals/tally/eval.yaml": VALLY})
    with ModelServer(AGENT) as server:
        done = run_all(repo, "--tag", "tier=smoke", server=server)
        assert (done.exit, len(done.case["trials"][0]["assertions"])) == (0, 9), done
        server.script = [run("touch eval.yaml"), "Error."]
        failed = run_all(repo, "--trials", "1", "--fresh", "--grader", "none", server=server)
    assert [each["verdict"] for each in failed.case["trials"][0]["assertions"]][1:-1] == ["fail"] * 7


def test_what_cannot_be_evaluated_is_reported_and_costs_no_model_call(repo):
    stimuli = """
        stimuli:
          - {prompt: x, graders: [{type: their-own}, {type: file-exists, config: {path: a, new: 1}}]}
          - {name: clone, prompt: x, environment: {git: {type: clone}}, graders: [{type: completed}]}
    """
    add_skill(repo, contract=False, files={"eval.yaml": stimuli})
    assert [[each.kind for each in case.assertions] for case in cases_of(repo)["tally"]] == [
        ["unsupported", "unsupported"],
        ["unsupported"],
    ]
    with ModelServer() as server:
        done = run_all(repo, server=server)
    assert (done.exit, server.calls, set(done.verdicts.values())) == (3, 0, {"skipped"})
    assert "the case needs Vally's `git`" in done.stdout
    examination = examined(repo, all=True)
    assert "eval.yaml" not in examination.bundle(examination.targets[0]).main.files


def test_a_change_to_their_files_selects_the_skill(repo):
    add_skill(repo, contract=False).write(skill("other") | AROUND | {"evals/tally/eval.yaml": VALLY}).commit()
    assert list(reasons(repo.write({"evals/tally/words.txt": "more"}))) == ["skills/tally"]
    repo.write({"evals/tally/eval.yaml": VALLY.replace("          - {type: completed}\n", "")})
    assert [each.before for each in examined(repo).targets[0].assertion_changes] == [
        r"The answer matches /\S/"
    ]


def test_files_that_are_not_read_are_named(repo):
    repo.write(skill("a") | skill("b"))
    repo.write(
        {"evals/a/eval.yaml": "tasks: [x]", "promptfooconfig.yaml": "", "eval.yaml": "stimuli: [{prompt: x}]"}
    )
    notes = repo.aeval("list").stderr
    assert re.findall(r"aeval: (\S+) ", notes) == ["evals/a/eval.yaml", "eval.yaml", "promptfooconfig.yaml"]
    assert examined(repo, paths=("a",)).notes == [
        "evals/a/eval.yaml is for waza or skillgrade, whose files aeval doesn't read."
    ]
    repo.write({"evals/b/eval.yaml": "stimuli: ["})
    assert [each.problem and each.problem[:18] for each in examined(repo, all=True).targets] == [
        None,
        "evals/b/eval.yaml:",
    ]


def grader(body="", **keys):
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in keys.items()) + f"---\n{body}"


TOOL = "mcp__plugin_kit_tracker__get"
PLUGIN = {
    ".claude-plugin/plugin.json": '{"name": "kit"}',
    "evals/mocks/tracker/get.md": grader(
        "#{{input.id}}: {{file:fixtures/{input.id}.txt}}", expect="{id: number}"
    ),
    "evals/mocks/tracker/fixtures/7.txt": "Crash",
    "evals/group/count/prompt.md": b"\xef\xbb\xbf---\r\ntags: [quick]\r\n---\r\nCount the words.\r\n",
    "evals/group/count/case.yaml": """
        context: {scaffold_script: make.sh}
        graders: [{name: kind, type: llm, criteria: It is polite}]
    """,
    "evals/group/count/make.sh": 'cp "$(dirname "$0")/words" in.txt',
    "evals/group/count/words": "one two three",
    "evals/group/count/graders/fired.md": grader(type="tool_used", tool="Skill", input_match="kit:tally"),
    "evals/group/count/graders/asked.md": grader(type="tool_used", tool=TOOL, input_match="""'"id":7'"""),
    "evals/group/count/graders/said.md": grader("#7: crash", type="regex", flags="i"),
    "evals/group/count/graders/wrote.md": grader(
        "3 words", type="regex", target="{source: file, path: total.txt}"
    ),
}


def test_a_plugins_case_runs_with_its_mocks(repo):
    add_skill(repo, contract=False).write(skill("another") | PLUGIN)
    script = [
        READ,
        run(f"test ! -e .scaffold && test -e {SKILL}/../another"),
        AGENT[1],
        call(TOOL, id=7),
        lambda chat: chat.last,
    ]
    with ModelServer(script) as server:
        done = run_all(repo, "--tag", "quick", server=server, select=("tally",))
    results = {each["id"]: each["verdict"] for each in done.case["trials"][0]["assertions"]}
    assert (done.exit, done.case["id"]) == (0, "group/count"), done
    assert results == dict.fromkeys(["kind", "asked", "fired", "said", "wrote"], "pass")
    assert server.requests[-2].results[1] == "[exit status 0]"


@pytest.mark.parametrize(
    ("source", "flags", "text", "found"),
    [
        ("^b$", "", "a\nb", False),
        ("^b$", "m", "a\nb", True),
        ("(?is)A.B", "", "a\nb", True),
        ("(?<n>a)[^]b", "", "a\nb", True),
        (r"(?<!a)b|\(?<c", "", "ab", False),
    ],
)
def test_a_javascript_pattern_keeps_its_meaning(source, flags, text, found):
    assert bool(re.search(javascript_pattern(Node(source, "f", 1), flags), text, re.MULTILINE)) == found
