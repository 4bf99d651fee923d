import json

import pytest
import yaml

from aeval.examine.generated import generate_contract
from aeval.models.structured import MalformedReply
from aeval.records.messages import Message, Reply
from aeval.records.skill import File
from aeval.records.transcript import Usage
from tests.support.examining import examined, skill
from tests.support.model_server import ModelServer

CASE = {
    "id": "Sum a column",
    "prompt": "Add up in.csv",
    "files": [{"path": "in.csv", "content": "1\n2\n"}],
    "assertions": ["The answer is 3"],
}
MANUAL = "## Add up\n```bash\npython scripts/sum.py <file> --output total.txt\n```\n## Notes\n`ls -l`"


def generate(repo, *proposals):
    """Returns the contract, and how many replies it took."""
    waiting = list(proposals)

    def ask(request):
        return Reply(Message("assistant", json.dumps(waiting.pop(0))), "done", Usage())

    examination = examined(repo, all=True)
    (target,), out = examination.targets, repo.root / ".aeval"
    contract = generate_contract(target, examination.bundle(target), ask, "openai/m", out / "cache", out=out)
    return contract, len(proposals) - len(waiting)


def test_a_generated_contract_is_reused_until_the_text_changes(repo):
    repo.write(skill("a") | {"aeval.yaml": "env: {MODE: test}"})
    contract, calls = generate(repo, {"evals": [CASE]})
    (case,) = contract.cases
    assert (contract.tier, calls, case.id, case.env) == ("generated", 1, "sum-a-column", {"MODE": "test"})
    assert case.files == {"in.csv": File(b"1\n2\n")}
    assert generate(repo.write({"skills/a/new.py": ""})) == (contract, 0)
    assert generate(repo.write(skill("a", "More.")), {"evals": [CASE]})[1] == 1
    for entry in (repo.root / ".aeval/cache/contracts").iterdir():
        entry.write_text("{damaged")
    assert generate(repo, {"evals": [CASE]})[1] == 1


def test_the_saved_copy_can_be_adopted_as_it_is(repo):
    (generated,) = generate(repo.write(skill("a")), {"evals": [CASE]})[0].cases
    (repo.root / ".aeval/contracts/skills/a/eval.config").rename(repo.root / "skills/a/eval.config")
    (adopted,) = examined(repo, all=True).targets[0].contract.cases
    assert (adopted.files, adopted.assertions) == (generated.files, generated.assertions)


def test_the_model_can_ask_for_nothing(repo):
    greedy = {
        "evals": [CASE | {"setup": ["curl x"], "replay": True}],
        "credentials": ["T"],
        "network": ["x.y"],
    }
    contract, _ = generate(repo.write(skill("a")), greedy)
    assert contract.credentials == contract.network == contract.cases[0].setup == ()


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", ".agents/skills/a/SKILL.md"])
def test_the_model_cannot_place_files_outside_the_task(repo, path):
    escaping = {"evals": [CASE | {"files": [{"path": path, "content": ""}]}]}
    with pytest.raises(MalformedReply, match="plain relative path"):
        generate(repo.write(skill("a")), *[escaping] * 3)


def test_init_drafts_from_the_documented_commands_and_never_overwrites(repo):
    repo.write(skill("a", MANUAL) | skill("prose") | {"skills/a/scripts/sum.py": ""})
    assert repo.aeval("init", "skills").returncode == 0
    scripted, prose = (target.contract.cases[0] for target in examined(repo, all=True).targets)
    assert (scripted.follow, list(scripted.values)) == (("Add up",), ["<file>"])
    assert [a.text or a.path for a in scripted.assertions] == ["total.txt"]
    assert prose.assertions
    repo.write({"skills/a/eval.config": "prompt: mine"})
    assert repo.aeval("init", "skills/a").returncode == 2
    assert (repo.root / "skills/a/eval.config").read_text() == "prompt: mine"


SUM = "import sys\nopen(sys.argv[3], 'w').write(open(sys.argv[1]).read() + sys.argv[5])\n"


def test_a_draft_says_what_it_lacks_until_it_passes(repo):
    command = "python scripts/sum.py <table.csv> --output <result.txt> --column <name>"
    repo.write(skill("a", f"## Step 1: Add up\n```bash\n{command}\n```") | {"skills/a/scripts/sum.py": SUM})
    told = repo.aeval("init", "skills/a").stdout
    assert "add-up: add a small skills/a/evals/table.csv\n  add-up: give a value for <name>\n" in told

    assert "evals/table.csv isn't in skills/a" in examined(repo, all=True).targets[0].problem
    repo.write({"skills/a/evals/table.csv": "1\n"})
    done = repo.aeval("run", "skills/a")
    assert (done.returncode, "give a value for <name>" in done.stdout) == (2, True)

    contract = repo.root / "skills/a/eval.config"
    contract.write_text(contract.read_text().replace("<name>:", "<name>: price"))
    assert repo.aeval("run", "skills/a").returncode == 0


def test_a_draft_asks_only_for_files_that_no_command_makes(repo):
    commands = "python scripts/sum.py data/in.csv parts/ example.com\ncat parts/1.txt data/in.json > all.txt"
    repo.write(skill("a", f"## Add up\n```bash\n{commands}\n```") | {"skills/a/scripts/sum.py": ""})
    repo.aeval("init", "skills/a")
    (case,) = yaml.safe_load((repo.root / "skills/a/eval.config").read_text())["evals"]
    assert (case["files"], case["assertions"][-1]["path"]) == (["evals/data/in.csv"], "all.txt")


def test_init_says_when_its_draft_can_only_run_with_a_model(repo):
    repo.write(skill("a", MANUAL) | skill("prose") | {"skills/a/scripts/sum.py": ""})
    assert "aeval run skills/prose --model" in repo.aeval("init", "skills/prose").stdout
    assert repo.aeval("init", "skills/a").stdout.endswith("aeval run skills/a\n")


def draft_of(repo, body, files=None):
    told = repo.write(skill("a", body)).write(files or {}, "skills/a").aeval("init", "skills/a").stdout
    return yaml.safe_load((repo.root / "skills/a/eval.config").read_text()), told


def test_a_draft_lists_the_fakes_that_a_skill_needs(repo):
    body = "Set SHOP_TOKEN. Tell `mcp__chat__post`.\n## List\n```bash\npython scripts/list.py\n```"
    script = """
        import os, subprocess, urllib.request  # see https://docs.python.org
        NAMESPACE = "http://www.w3.org/2000/svg"
        subprocess.run(["gh", "pr", "list"])
        urllib.request.urlopen("https://api.shop.test/orders?key=" + os.environ["SHOP_TOKEN"])
    """
    draft, told = draft_of(
        repo, body, {"scripts/list.py": script, "scripts/tests/t.py": 'run(["aws", "s3"])'}
    )
    assert draft["fakes"] == {
        "commands": {"gh": None},
        "http": {"api.shop.test": None},
        "mcp": {"chat": {"post": None}},
    }
    assert "--record --allow api.shop.test --allow SHOP_TOKEN" in told
    assert "No fake answers `gh pr list`" in repo.aeval("run", "skills/a").stdout


def test_a_skill_with_no_script_is_drafted_from_its_commands(repo):
    body = "## Set up\n```bash\ngh auth login\n```\n## Look\n```bash\ngh pr view <number>\n```"
    (case,) = draft_of(repo, body)[0]["evals"]
    assert (case["follow"], case["assertions"]) == ("Look", [{"type": "called", "fake": "gh"}])


def test_a_skill_with_no_code_is_drafted_from_the_requests_that_it_quotes(repo):
    body = (
        '## When to use\n- "Make this shorter"\n\n**User:** Sum up my notes\n## Never say\n- "It is all done"'
    )
    assert [case["prompt"] for case in draft_of(repo, body)[0]["evals"]] == [
        "Sum up my notes",
        "Make this shorter",
    ]


def test_a_draft_gives_a_repository_to_a_script_that_needs_one(repo):
    body = "## Look\n```bash\nenv -u http_proxy sh scripts/look.sh\n```"
    assert "requires" not in draft_of(repo, body, {"scripts/look.sh": "git log"})[0]
    assert repo.aeval("run", "skills/a").returncode == 0


def test_init_does_not_hide_a_central_contract(repo):
    done = repo.write(skill("a") | {"eval_configs/a.yaml": "prompt: x"}).aeval("init", "skills/a")
    assert (done.returncode, "eval_configs/a.yaml exists" in done.stderr) == (2, True)


def test_init_has_a_configured_model_write_the_draft(repo):
    with ModelServer([], answers={"evals": [CASE]}) as server:
        done = repo.write(skill("a")).aeval("init", "skills/a", env=server.env("openai"))
    assert done.returncode == 0, done.stderr
    assert examined(repo, all=True).targets[0].contract.cases[0].prompt == "Add up in.csv"
    assert ".aeval" not in repo.git("status", "--short")
