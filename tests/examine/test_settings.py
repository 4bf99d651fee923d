import pytest

from aeval.config.models import check_option
from aeval.errors import UsageError
from aeval.records.settings import Grants
from tests.support.examining import settings_of


def test_flags_beat_variables_which_beat_the_file(repo):
    repo.write(
        {"aeval.yaml": "{model: openai/file, jobs: 3, trials: 3, prices: {m: {input: 1.5, output: 2}}}"}
    )
    settings = settings_of(repo, {"AEVAL_JOBS": "5", "AEVAL_TRIALS": "5", "AEVAL_MODEL": ""}, trials=7)
    assert (settings.model, settings.jobs, settings.trials) == ("openai/file", 5, 7)
    assert (settings.prices, settings.cache) == (
        {"m": {"input": 1.5, "output": 2}},
        repo.root / ".aeval/cache",
    )


@pytest.mark.parametrize(
    ("variables", "flags", "expected"),
    [
        ({}, {}, ("literal", False, None, None, False)),
        ({}, {"model": "m"}, ("builtin", False, "m", "m", False)),
        ({"AEVAL_GRADER": "none"}, {"model": "m"}, ("builtin", False, "m", None, True)),
        ({"CI": "true"}, {"runtime": "literal"}, ("literal", True, None, None, False)),
        ({"CI": "true"}, {"needs_runtime": False}, ("literal", False, None, None, False)),
        ({"AEVAL_MODEL": "m"}, {"runtime": "literal"}, ("literal", True, None, None, False)),
        ({}, {"runtime": "literal", "model": "m"}, ("literal", True, None, "m", False)),
        ({"AEVAL_RUNTIME": "literal"}, {"model": "m"}, ("builtin", False, "m", "m", False)),
        ({"AEVAL_RUNTIME": "codex"}, {"model": "m", "grader": "g"}, ("codex", True, "m", "g", False)),
    ],
)
def test_the_runtime_model_and_grader_follow_from_one_another(repo, variables, flags, expected):
    found = settings_of(repo, variables, **flags)
    assert (found.runtime, found.runtime_chosen, found.model, found.grader, found.rules_only) == expected


@pytest.mark.parametrize(
    ("file", "variables", "message"),
    [
        ("", {"CI": "true"}, "--runtime literal"),
        ("runtime: builtin", {}, "needs a model"),
        ("", {"AEVAL_SANDBOX": "buble"}, "AEVAL_SANDBOX can't be 'buble'. Did you mean `bubblewrap`"),
        ("\njobs: 0", {}, "aeval.yaml:1: `jobs` must be a whole number"),
        ("modle: x", {}, "aeval.yaml:1: unknown key `modle`. Did you mean `model`"),
        ("allow: [TOKEN]", {}, "no file can grant"),
        ("sandbox: none", {}, "can't turn the sandbox off"),
        ("", {"AEVAL_ALLOW": "GITLAB_TOKEN"}, "never enters the sandbox"),
        ("", {"AEVAL_ALLOW": "KEY=OPENAI_API_KEY"}, "never enters the sandbox"),
        ("", {"AEVAL_ALLOW": "*"}, "Can't grant"),
    ],
)
def test_bad_settings_name_their_source_and_remedy(repo, file, variables, message):
    with pytest.raises(UsageError, match=message):
        settings_of(repo.write({"aeval.yaml": file}), variables)


def test_grants_come_from_flags_and_the_variable_but_never_from_what_a_file_asks(repo):
    repo.write({"aeval.yaml": "{credentials: [ASKED], network: [asked.example.com]}"})
    variables = {"AEVAL_ALLOW": "TOKEN, gpu Example.com:443", "TOKEN": "1", "MINE": "2", "ASKED": "3"}
    grants = settings_of(repo, variables, allow=["OPENAI_API_KEY=MINE", "localhost"]).grants
    variables, hosts = {"TOKEN": "1", "OPENAI_API_KEY": "2"}, ("example.com:443", "localhost")
    assert grants == Grants(variables, hosts, gpu=True, sources=("TOKEN", "MINE"))


@pytest.mark.parametrize(
    "value",
    [
        "postgres://app:Canary9@db.example/orders",
        "Server=db;Pwd=Canary9",
        "key_Canary9Lm2Zp4Rt8Vw1",
        "CANARY9LM2ZP4RT8VW1K",
        "Canary9Lm2Zp4Rt8Vw1K==",
    ],
)
def test_a_secret_given_in_a_settings_place_is_never_shown(repo, capsys, value):
    for name in ("ALLOW", "SANDBOX", "JOBS", "THINKING"):
        try:
            settings_of(repo, {f"AEVAL_{name}": value})
        except UsageError as error:
            print(error)
        said = "".join(capsys.readouterr())
        assert f"AEVAL_{name}" in said and "canary" not in said.lower()
    for name in ("model", "budget"):
        with pytest.raises(UsageError, match="may be a secret") as raised:
            check_option(name, value)
        assert "canary" not in str(raised.value).lower()


def test_an_unset_variable_is_named_and_a_value_given_by_mistake_is_not(repo, capsys):
    assert settings_of(repo, allow=["ABSENT", "TOKEN=hunter2"]).grants == Grants()
    with pytest.raises(UsageError) as raised:
        settings_of(repo, allow=["TOKEN=hunter-2"])
    said = capsys.readouterr().err + str(raised.value)
    assert "ABSENT is allowed but isn't set" in said and "hunter" not in said


@pytest.mark.parametrize(
    "words", [["--allow=TOKEN=canary1"], ["--allow", "A,ghp_canary1"], ["--allow", "A", "db://u:canary1@h/x"]]
)
def test_a_secret_given_to_allow_is_not_in_the_next_step_or_an_error(repo, words):
    repo.write({"skills/a/SKILL.md": "---\ndescription: [\n"}).commit()

    done = repo.aeval("run", "--all", *words)

    assert "Next: aeval run" in done.stdout or "doesn't exist" in done.stderr
    assert "canary" not in done.stdout + done.stderr
