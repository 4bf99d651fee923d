import json
import shutil

import pytest

from aeval.examine.frontmatter import read_frontmatter
from aeval.hosts import Audience
from tests.support.examining import examined, link, reasons, skill
from tests.support.repos import SHARED_DATA, needs_shared_data


def listed(repo):
    return json.loads(repo.aeval("list", "--json").stdout)["skills"]


def test_every_layout_is_listed_once_and_fixtures_are_not(repo):
    skills = [".claude/skills/a", "deep/er/still/a", "skills/a", "skills/a/skills/inner", "skills/test"]
    others = ["skills/a/evals/files/x", "skills/a/tests/y", "tests/fixtures/z", "ignored/a", "samples/bad"]
    for folder in skills + others:
        repo.write(skill("a", folder=folder))
    front = "---\nname: lower\ndescription: d\n---"
    repo.write({"lower/skill.md": front, "docs/skill.md": "# About skills", "docs/my-skill.md": front})
    repo.write({".gitignore": "ignored/", "aeval.yaml": "exclude: [samples]"})
    link(repo, ".gemini/skills/a/SKILL.md", "../../../skills/a/SKILL.md")
    link(repo, ".agents/skills/a", "../../skills/a")
    link(repo, "dangling/SKILL.md", "nowhere")
    link(repo, "looping/SKILL.md", "SKILL.md")
    link(repo, "linked/SKILL.md", "../docs/my-skill.md")
    assert [entry["path"] for entry in listed(repo)] == sorted([*skills, "lower", "linked"])
    assert list(reasons(repo, paths=("samples/bad",))) == ["samples/bad"]


def test_list_shows_tiers_and_counts_and_goes_on_past_a_bad_contract(repo):
    repo.write(skill("a") | skill("b") | skill("c") | skill("d"))
    repo.write({"skills/a/eval.config": "[{prompt: x}, {prompt: y}]", "eval_configs/b.yaml": "prompt: x"})
    repo.write({"eval_configs/a.yaml": "prompt: x", "skills/d/eval.config": "evalz: []"})
    assert listed(repo)[:3] == [
        {"name": "a", "path": "skills/a", "contract": "skill", "cases": 2},
        {"name": "b", "path": "skills/b", "contract": "central", "cases": 1},
        {"name": "c", "path": "skills/c", "contract": None, "cases": 0},
    ]
    done = repo.aeval("list")
    assert (done.returncode, len(done.stdout.splitlines())) == (2, 5)
    assert "skills/d/eval.config:1: unknown key `evalz`. Did you mean `evals`?" in done.stderr


def test_outside_a_repository_is_a_usage_error(repo, tmp_path):
    done = repo.aeval("list", cwd=tmp_path, env={"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)})
    assert (done.returncode, "isn't in a git repository" in done.stderr) == (2, True)


def test_a_skill_at_the_root_is_installed_under_its_name(repo):
    repo.write(skill("solo", folder=".") | {"eval.config": "prompt: x", "evals/key.txt": "x", "run.sh*": "x"})
    examination = examined(repo)
    (target,) = examination.targets
    assert (target.skill.path, target.skill.folder, target.contract.tier) == (".", "solo", "skill")
    assert list(examination.bundle(target).main.files) == ["SKILL.md", "run.sh"]


def test_a_change_selects_the_innermost_skill(repo):
    repo.write(skill("a") | skill("inner", folder="skills/a/inner")).commit()
    assert list(reasons(repo.write({"skills/a/inner/x.txt": "x"}))) == ["skills/a/inner"]


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: café\ndescription: Brews.\n---\n",
        "\ufeff---\r\nname: café\r\ndescription: Brews.\r\n---\r\n\r\n\r\n",
        "\n--- \nName: 'café'\ndescription: >\n  Brews.\nmetadata: {version: 1.0}\nhint: {{x}}\n---",
    ],
)
def test_frontmatter_is_read_however_it_was_saved(text):
    assert read_frontmatter(text.encode())[:2] == ("café", "Brews.")


@pytest.mark.parametrize(
    ("text", "line", "cause", "read"),
    [
        ("---\nname: a\ndescription: Use when:\n---\n", 3, "valid YAML", ("a", "Use when:")),
        ("---\nname: a\ndescription: d\n", 1, "never ends", ("a", "d")),
        ("---\nname: a\n---\n", 1, "no `description`", ("a", "")),
        ("# Title\n", 1, "no frontmatter", ("", "")),
    ],
)
def test_what_hosts_refuse_is_a_problem_with_its_line(text, line, cause, read):
    name, description, problem, *_ = read_frontmatter(text.encode(), Audience(("codex",)))
    assert ((name, description), problem.line, cause in problem.message) == (read, line, True)


@needs_shared_data
def test_public_skills_load_with_their_names_cases_and_assertions(repo):
    shutil.copytree(SHARED_DATA / "skills", repo.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    targets = {f"{target.skill.path}/SKILL.md": target for target in examined(repo, all=True).targets}
    manifest = json.loads((repo.root / "manifest.json").read_text())
    assert len(targets) == len(manifest)
    for entry in manifest:
        target = targets[entry["path"]]
        derived = ("trigger", "script", "references", "reference")
        written = [a for case in target.contract.cases for a in case.assertions if a.id not in derived]
        written = [a for a in written if not a.statement.startswith(("expected_", "The agent must not do"))]
        found = target.skill.name, len(target.contract.cases), len(written), target.skill.problem
        assert found == (entry["name"], entry["eval_cases"], entry["assertions"], None)
