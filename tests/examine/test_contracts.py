import json
from types import SimpleNamespace

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from aeval.config.documents import load_document
from aeval.config.nodes import DocumentError
from aeval.examine.contracts import spellings
from aeval.examine.contracts.assertions import read_check
from aeval.examine.contracts.cases import Shared, read_case
from aeval.records.contract import Requires
from aeval.records.skill import File, Skill
from tests.support.examining import link, target_with
from tests.support.repos import PROJECT

SCHEMA = json.loads((PROJECT / "schemas/eval.config.schema.json").read_text())
FULL = """
credentials: [TOKEN, {name: OTHER, description: Why}]
network: [gpu.example.com:443]
requires: {commands: [convert], python: [pillow], gpu: true}
env: {LIB: "{root}/lib", LEVEL: 1}
environment: A small machine.
setup: mkdir top
teardown: rm -r top
type: plugin-workflow-eval
plugins: {claude: []}
evals:
  - id: café
    prompt: Save cells.pgm in {artifacts_dir}, not {{artifacts_dir}} or {a,b}.
    files: [evals/cells.pgm, {path: in/note.txt, content: hello}]
    follow: Segment an image
    values: {"<image>": cells.pgm, "<level>": 3.10}
    env: {LEVEL: 2}
    setup: [mkdir case]
    teardown: [rm -r case]
    replies: [yes]
    tags: [smoke]
    timeout: 5m
    max_steps: 9
    trials: 3
    replay: true
    should_trigger: true
    known_failure: Not yet
    expected_outcome: A mask.
    assertions:
      - It names the largest region
      - {type: file_contains, path: "{artifacts_dir}/regions.json", text: '"count": 3'}
"""
KNOWN = SimpleNamespace(ships=lambda skill, name: name == "run.py", has_skill=lambda name: name == "b")


def checks(text, strict=True):
    return read_check(load_document(text.encode(), "c"), strict=strict)


def case_of(**fields):
    node = load_document(json.dumps({"prompt": "p"} | fields).encode(), "evals.json")
    return read_case(node, "1", Skill("a", "a", "a", ""), Shared(), KNOWN, strict=False).case


def test_every_key_reaches_the_records(repo):
    repo.write({"aeval.yaml": "{env: {ALL: x}, requires: {python: [numpy]}, setup: [mkdir all]}"})
    contract = target_with(repo, FULL, **{"evals/cells.pgm": "P2"}).contract
    assert (contract.credentials, contract.network) == (("TOKEN", "OTHER"), ("gpu.example.com:443",))
    assert contract.requires == Requires(("convert",), ("numpy", "pillow"), gpu=True)
    (case,) = contract.cases
    assert (
        case.prompt == "Save cells.pgm in /aeval-trial/workspace/artifacts, not {{artifacts_dir}} or {a,b}."
    )
    assert case.files == {"cells.pgm": File(b"P2"), "in/note.txt": File(b"hello")}
    assert (case.follow, case.values["<level>"], case.replies) == (("Segment an image",), "3.10", ("yes",))
    assert (case.env, case.environment) == (
        {"ALL": "x", "LIB": "{root}/lib", "LEVEL": "2"},
        "A small machine.",
    )
    assert case.setup + case.teardown == ("mkdir all", "mkdir top", "mkdir case", "rm -r case", "rm -r top")
    assert (case.timeout, case.max_steps, case.trials, case.replay) == (300, 9, 3, True)
    assert (case.tags, case.should_trigger, case.known_failure) == (("eval.config", "smoke"), True, "Not yet")
    assert [(a.kind, a.path) for a in case.assertions] == [
        ("prose", None),
        ("prose", None),
        ("file_contains", "artifacts/regions.json"),
        ("skill_used", None),
    ]


def test_a_case_of_commands_needs_no_prompt_and_excludes_follow(repo):
    (case,) = target_with(repo, "evals: [{commands: [ls, 'touch {artifacts_dir}/x']}]").contract.cases
    assert case.commands == ("ls", "touch /aeval-trial/workspace/artifacts/x")
    assert "not both" in target_with(repo, "evals: [{commands: ls, follow: Use}]").problem


def test_a_contract_reads_the_same_however_it_was_saved(repo):
    clean = target_with(repo, FULL, **{"evals/cells.pgm": "P2"})
    saved = "\ufeff" + FULL.replace("prompt:", "Prompt:").replace("\n", "\r\n") + "\r\n\r\n"
    assert target_with(repo, saved.encode()) == clean
    as_json = json.dumps(yaml.load(FULL, yaml.BaseLoader), indent="\t")
    assert target_with(repo, as_json.encode()) == clean


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{type: file_exists, path: ./a.txt, not: true}", {"path": "a.txt", "negate": True}),
        ("file_exists: $WORKSPACE_DIR/a.txt", {"kind": "file_exists", "path": "a.txt"}),
        ("not: {file_contains: {file: a, regex: b+}}", {"path": "a", "pattern": "b+", "negate": True}),
        ("{type: file_matches_glob, glob: '*.png'}", {"kind": "file_exists", "path": "*.png"}),
        ("{type: json, path: a, key: 'r[0].n', equals: 3}", {"key": "r.0.n", "schema": {"const": 3}}),
        ("{type: json, path: a, pointer: /r/0, value: null}", {"key": "/r/0", "schema": {"const": None}}),
        ("{type: json, path: a, value: '3'}", {"key": None, "schema": {"const": "3"}}),
        ("{type: json, path: a, schema: {type: array}}", {"schema": {"type": "array"}}),
        ("{type: ran, command: x.py}", {"kind": "ran", "text": "x.py"}),
        ("{type: skill_used, name: b, negate: yes}", {"skills": ("b",), "negate": True}),
        ("{type: output_contains, value: 42}", {"text": "42", "statement": "The answer contains '42'"}),
        ("{type: output_contains, text: a.b, ignore_case: true}", {"pattern": r"(?i)a\.b"}),
        ("{type: contains_phrase, text: Says so, phrase: x}", {"text": "x", "statement": "Says so"}),
        ("{type: not_contains_pattern, text: No key, pattern: sk-}", {"text": None, "negate": True}),
        ("{type: command_succeeds, argv: [test, -f, a b]}", {"command": "test -f 'a b'"}),
        ("{type: pytest, file: t.py}", {"kind": "pytest", "path": "t.py"}),
        ("{name: tone, description: Is kind}", {"id": "tone", "kind": "prose", "statement": "Is kind"}),
        ("The answer says: three", {"kind": "prose", "statement": "The answer says: three"}),
    ],
)
def test_natural_spellings_of_a_check(text, expected):
    (assertion,) = checks(text)
    assert {key: getattr(assertion, key) for key in expected} == expected


@pytest.mark.parametrize("text", ["{type: vibes}", "{type: file_exists, path: a, min_count: 3}", "[1]"])
def test_another_tools_check_that_we_cannot_evaluate_is_kept_as_unsupported(text):
    assert [assertion.kind for assertion in checks(text, strict=False)] == ["unsupported"]
    with pytest.raises(DocumentError):
        checks(text)


@pytest.mark.parametrize(
    "document",
    [
        [{"question": "p", "expected_behavior": ["x"], "notes": 1}],
        {"skill_name": "a", "evals": [{"id": 1, "prompt": "p", "assertions": [{"name": "n", "text": "x"}]}]},
        {"skill": "a", "cases": [{"task": "p", "expectations": [{"type": "semantic", "description": "x"}]}]},
        {"query": "p", "assertions": "x", "ground_truth": "not judged beside other checks"},
    ],
)
def test_dialects_of_evals_json_give_the_same_case(repo, document):
    (case,) = target_with(repo, json.dumps(document), "evals/evals.json").contract.cases
    assert (case.id, case.prompt, [a.statement for a in case.assertions]) == ("1", "p", ["x"])


def test_references_prohibitions_and_scripts_become_assertions():
    (reference,) = case_of(ground_truth="Forty-two").assertions
    assert (reference.kind, reference.statement.endswith("Forty-two")) == ("prose", True)
    assert case_of(must_not=["Lie."]).assertions[0].statement == "The agent must not do this: Lie."
    assert case_of(expected_script="scripts/run.py").assertions[0].text == "run.py"
    assert case_of(expected_script="to_write.py").assertions[0].kind == "prose"


@pytest.mark.parametrize(
    "fields", [{"expected_workflow": "x"}, {"expected_skill": "absent"}, {"setup": {"a": 1}}]
)
def test_what_another_tool_would_check_is_reported_and_not_dropped(fields):
    assert [assertion.kind for assertion in case_of(**fields).assertions] == ["unsupported"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"should_trigger": True}, (True, False, ())),
        ({"expected_skill": "a"}, (True, False, ())),
        ({"expected_skill": None}, (False, True, ())),
        ({"expected_skill": "a", "should_trigger": False}, (False, True, ())),
        ({"should_trigger": True, "acceptable_skills": ["b"]}, (True, False, ("a", "b"))),
        ({"expected_skill": "b"}, (False, False, ("b",))),
        ({"expected_skill": "a", "acceptable_skills": ["b"]}, (True, False, ("a", "b"))),
    ],
)
def test_routing(fields, expected):
    case = case_of(**fields)
    assert [(case.should_trigger, a.negate, a.skills) for a in case.assertions] == [expected]


def test_a_skills_files_add_up_with_distinct_ids(repo):
    files = {"evals/evals.json": '[{"prompt": "b"}]', "evals/eval_queries.json": '[{"query": "c"}]'}
    cases = target_with(repo, "prompt: a", **files).contract.cases
    assert [(case.id, case.prompt, case.tags) for case in cases] == [
        ("1", "a", ("eval.config",)),
        ("1-evals.json", "b", ("evals.json",)),
        ("trigger-1", "c", ("eval_queries.json",)),
    ]


@pytest.mark.parametrize(
    ("prompt", "files", "placed"),
    [
        ("Read x.csv", "files/in/x.csv", ["x.csv"]),
        ("Read `evals/files/in/x.csv`.", "[evals/files/in/x.csv]", ["evals/files/in/x.csv"]),
        ("Read x.csv", "[evals/files/in/x.csv, evals/files/in/y.csv]", ["x.csv", "y.csv"]),
        ("Read the files", "[evals/files]", ["in/x.csv", "in/y.csv"]),
    ],
)
def test_fixtures_go_where_the_prompt_expects_them(repo, prompt, files, placed):
    fixtures = {"evals/files/in/x.csv": "", "evals/files/in/y.csv": ""}
    (case,) = target_with(repo, f"prompt: {prompt}\nfiles: {files}", **fixtures).contract.cases
    assert list(case.files) == placed


def test_a_pytest_assertion_brings_its_helpers_but_not_the_contract(repo):
    contract = '[{"prompt": "p", "assertions": [{"type": "pytest", "path": "test_it.py::test_a"}]}]'
    helpers = {"evals/test_it.py": "", "evals/expected.txt": "", "conftest.py": ""}
    (case,) = target_with(repo, contract, "evals/evals.json", **helpers).contract.cases
    assert case.assertions[0].path == "evals/test_it.py::test_a"
    assert (sorted(case.check_files), case.files) == (sorted(helpers), {})


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ("evals:\n- prompt: p\n  asertions: [x]", ":3: unknown key `asertions`. Did you mean `assertions`?"),
        ('{"evals": [\n{"prompt": "p",\n"timout": 1}]}', ":3: unknown key `timout`. Did you mean `timeout`?"),
        (
            "prompt: p\nassertions:\n- {type: file_exist, path: a}",
            ":3: unknown type of check `file_exist`. Did",
        ),
        ("prompt: p\nassertions:\n- {type: file_contains, path: a}", ":3: this check needs a `text`"),
        ("prompt: p\nassertions: [{type: ran, pattern: (}]", ":2: this isn't a regular expression"),
        (
            "prompt: p\nassertions: [{type: json, path: a, schema: {type: lst}}]",
            ":2: this isn't a JSON Schema",
        ),
        ("prompt: p\nassertions: [a]\nassertions: [b]", ":3: `assertions` is given twice"),
        ("evals:\n- id: x", ":2: this case has no `prompt`"),
        ("- {id: x, prompt: p}\n- {id: x, prompt: q}", ":2: two cases have the id `x`"),
        ("evals:\n\t- prompt: p", "not tabs"),
        ("evals:\n- id:\xa0x\n  prompt: p", "non-breaking space"),
        ("prompt: p\ntrials: 0", ":2: `trials` must be a whole number"),
        ("id: x\nprompt: a: b", ":2: this isn't valid YAML"),
        ("prompt: p\nfiles: [missing.csv]", ":2: missing.csv isn't in skills/a"),
        ("prompt: p\nfiles: [../../../outside]", "outside the repository"),
        ("prompt: p\nfiles: [leak]", "outside the repository"),
        ("prompt: p\nfiles: [eval.config]", "is the contract itself"),
        ("prompt: p\nfiles: [{path: ../x, content: y}]", "inside the workspace"),
        ("prompt: p\nassertions: [{type: file_exists, path: /etc/passwd}]", "inside the workspace"),
        ("include: [../../../outside]", "outside the repository"),
        ("prompt: caf\xe9".encode("latin-1"), ":1: this isn't UTF-8"),
    ],
)
def test_a_bad_contract_names_its_file_line_and_cause(repo, tmp_path, contract, message):
    (tmp_path / "outside").write_text("secret")
    link(repo, "skills/a/leak", tmp_path / "outside")
    problem = target_with(repo, contract).problem
    assert problem.startswith("skills/a/eval.config:") and message in problem


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (BOMB, "100,000 values"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "8 MB"),
        (TOWER, "50 levels"),
        ("[" * 100_000 + "]" * 100_000, "50 levels"),
        ("a: " + "[" * 100_000, "50 levels"),
        ("- " * 100_000, "50 levels"),
        ("#" * 3_000_000, "2 MB"),
    ],
    ids=range(7),
)
def test_documents_past_a_limit_are_refused_with_that_limit(text, limit):
    with pytest.raises(DocumentError, match=limit):
        load_document(text.encode(), "eval.config")


@pytest.mark.parametrize(
    "file",
    ["eval.yaml", "Eval.yaml", "eval_config.yml", "eval.config.yml", "evals/eval.config", "evals.json"],
)
def test_a_contract_under_another_name_is_not_passed_over(repo, file):
    problem = target_with(repo, '{"evals": [{"prompt": "Go."}]}', file).problem
    assert problem.startswith(
        f"skills/a/{file}:1: no contract is read from here. Move its cases to skills/a/"
    )

    repo.write({"skills/a/eval.config": "prompt: Go."})
    assert "no contract is read from here" in repo.aeval("run", "--all").stdout


def test_a_non_breaking_space_after_a_key_is_named(repo):
    assert "non-breaking space" in target_with(repo, "prompt: Go.\nenv:\n  MODE:\xa0test".encode()).problem


def test_another_tools_eval_yaml_is_left_alone(repo):
    assert target_with(repo, "tasks: [{name: one}]", "eval.yaml").problem is None


@pytest.mark.parametrize("case", [{"input": "Go."}, {"input": "1, 2", "prompt": "Go."}])
def test_input_is_the_prompt_only_where_there_is_no_other(repo, case):
    (read,) = target_with(repo, json.dumps([case]), "evals/evals.json").contract.cases
    assert read.prompt == "Go."


def test_anchors_and_merges_work():
    merged = load_document(b"a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "c").data()
    assert merged["b"] == {"x": 1, "y": 3}


WORDS = sorted({*spellings.CASE, *spellings.ANY_CHECK, *spellings.CHECK_TYPES, "path", "text", "schema"})
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 999)
    | st.floats(-1e6, 1e6)
    | st.sampled_from(WORDS)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(VALUES, st.sampled_from(sorted(spellings.CASE)))
def test_any_json_is_read_exactly_and_gives_a_case_or_a_message(value, key):
    node = load_document(json.dumps({"follow": "x", key: value}).encode(), "c.json")
    assert node.data()[key] == value
    try:
        written = read_case(node, "1", Skill("a", "a", "a", ""), Shared(), KNOWN, strict=True)
    except DocumentError as error:
        assert str(error).startswith("c.json:1: ")
    else:
        assert written.case.prompt


def test_the_schema_has_exactly_the_keys_and_types_that_are_read():
    definitions = SCHEMA["$defs"]
    check_keys = {*spellings.ANY_CHECK, *(key for keys in spellings.CHECKS.values() for key in keys)}
    assert set(definitions["contract"]["properties"]) == set(spellings.TOP)
    assert set(definitions["case"]["properties"]) == set(spellings.CASE)
    assert set(definitions["check"]["properties"]) == check_keys
    assert set(definitions["contract"]["properties"]["requires"]["properties"]) == set(spellings.REQUIRES)
    assert set(definitions["check"]["properties"]["type"]["anyOf"][0]["enum"]) >= set(spellings.CHECK_TYPES)


def test_the_schema_accepts_our_contracts_and_refuses_a_misspelling():
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for path in [*PROJECT.glob("skills/*/eval.config"), *PROJECT.glob("eval_configs/*.yaml")]:
        validator.validate(yaml.safe_load(path.read_text()))
    validator.validate(yaml.safe_load(FULL))
    assert not validator.is_valid(yaml.safe_load(FULL.replace("assertions", "asertions")))


def test_the_documented_example_loads(repo):
    example = (PROJECT / "docs/contracts.md").read_text().split("```yaml\n")[1].split("```")[0]
    target = target_with(repo, example, **{"evals/cells.pgm": "P2"})
    assert [assertion.kind for assertion in target.contract.cases[0].assertions] == ["prose", "json", "ran"]
