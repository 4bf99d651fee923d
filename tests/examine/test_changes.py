import shutil
import subprocess
import sys

import pytest

from aeval.errors import UsageError
from aeval.examine.shards import parse_shard
from aeval.records.result import AssertionChange, Shard
from tests.support.examining import examined, reasons, settings_of, skill
from tests.support.repos import Repo, clean_environment

CONTRACT = """
evals:
  - {id: one, prompt: First, tags: [smoke], assertions: [It is polite, {type: ran, text: tool.py}]}
  - {id: two, prompt: Second, tags: [slow], assertions: [It is short]}
"""


@pytest.fixture
def branch(repo):
    repo.write(
        skill("a")
        | skill("b")
        | skill("café")
        | {"README.md": "x", "notes/n": "", "eval_configs/b.yaml": CONTRACT}
    )
    repo.write({"eval.config": CONTRACT, "tool.py": "print(1)"}, under="skills/a").commit()
    repo.git("checkout", "-qb", "work")
    return repo


def test_only_this_branch_counts_not_what_main_did_since(branch):
    fork = branch.git("rev-parse", "HEAD")
    branch.write({"skills/café/données é.txt": "x", "README.md": "y"}).commit()
    branch.git("checkout", "-q", "main")
    branch.write({"skills/a/new.txt": "x"}).commit()
    branch.git("checkout", "-q", "work")
    assert reasons(branch) == {"skills/café": "changed"}
    assert examined(branch).base == fork


@pytest.mark.parametrize(
    "change",
    [
        lambda root: (root / "skills/a/tool.py").write_text("print(2)"),
        lambda root: (root / "skills/a/untracked.txt").write_text("x"),
        lambda root: (root / "skills/a/tool.py").unlink(),
        lambda root: (root / "skills/a/tool.py").chmod(0o755),
        lambda root: (root / "skills/a/tool.py").rename(root / "tool.py"),
    ],
)
def test_uncommitted_work_selects_and_leaves_the_index_alone(branch, change):
    change(branch.root)
    (branch.root / "README.md").touch()
    index = (branch.root / ".git/index").read_bytes()
    assert reasons(branch) == {"skills/a": "changed"}
    assert (branch.root / ".git/index").read_bytes() == index


def test_ignored_files_and_undone_commits_select_nothing(branch):
    branch.write({".gitignore": "*.log", "skills/a/tool.py": "print(2)"}).commit()
    branch.write({"skills/a/tool.py": "print(1)", "skills/b/run.log": "x"})
    assert reasons(branch) == {}


def test_a_changed_central_contract_selects_its_skill(branch):
    branch.write({"eval_configs/b.yaml": CONTRACT + "# note"})
    examination = examined(branch)
    (target,) = examination.targets
    assert (target.skill.path, target.contract.tier) == ("skills/b", "central")
    assert examination.contract_changed(target)


def test_a_moved_skill_keeps_its_past_and_a_deleted_one_is_reported(branch):
    (branch.root / "skills/a").rename(branch.root / "skills/z")
    branch.write({"skills/z/tool.py": "print(2)"})
    shutil.rmtree(branch.root / "skills/b")
    examination = examined(branch)
    (target,) = examination.targets
    assert (target.reason, examination.removed) == ("moved from skills/a", ["skills/b"])
    assert examination.base_bundle(target).main.files["tool.py"].data == b"print(1)"
    assert target.assertion_changes == ()


def test_before_the_first_commit_everything_is_new(repo):
    examination = examined(repo.write(skill("a")))
    (target,) = examination.targets
    assert (examination.base, examination.base_bundle(target)) == (None, None)


def test_removed_and_altered_assertions_are_listed(branch):
    weaker = CONTRACT.replace("It is polite, ", "").replace("tool.py", "tool").replace("id: two", "id: other")
    branch.write({"skills/a/eval.config": weaker})
    assert examined(branch).targets[0].assertion_changes == (
        AssertionChange("one", "It is polite"),
        AssertionChange("one", "A command that ran contains 'tool.py'", "A command that ran contains 'tool'"),
    )


def test_a_case_with_no_id_is_known_by_what_it_asks_and_checks(branch):
    def contract(*cases):
        listed = "".join(f"- {{prompt: {prompt}, assertions: [{check}]}}\n" for prompt, check in cases)
        return {"skills/a/eval.config": f"evals:\n{listed}"}

    branch.git("switch", "-q", "main")
    branch.write(
        contract(("Go", "Polite"), ("Go", "Short"), ("Sort the rows", "Sorted"), ("Sum it", "Exact"))
    )
    branch.commit()
    branch.git("switch", "-qc", "later")
    branch.write(
        contract(("Go", "Short"), ("Sort all the rows", "Sorted"), ("Hi", "Kind"), ("Draw", "Exact"))
    )
    assert examined(branch).targets[0].assertion_changes == (
        AssertionChange("1", "Polite"),
        AssertionChange("4", "Exact"),
    )


def test_deleting_a_contract_removes_all_its_assertions(branch):
    (branch.root / "skills/a/eval.config").unlink()
    assert [change.after for change in examined(branch).targets[0].assertion_changes] == [None] * 3


def test_cases_are_selected_by_id_and_tag(branch):
    def chosen(**selection):
        target = examined(branch, paths=("skills/a",), **selection).targets[0]
        return [case.id for case in target.contract.cases], target.deselected

    assert chosen(cases=("two",)) == (["two"], 1)
    assert chosen(tags=("smoke",)) == (["one"], 1)
    assert chosen(tags=("eval.config",), skip_tags=("smoke", "slow")) == ([], 2)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"all": True, "cases": ("onne",)}, "Did you mean `one`"),
        ({"all": True, "tags": ("smok",)}, "Did you mean `smoke`"),
        ({"paths": ("skills/cafe",)}, "Did you mean `skills/café`"),
        ({"paths": ("notes",)}, "holds no SKILL.md"),
        ({"paths": ("/",)}, "outside the repository"),
        ({"base": "nowhere"}, "'nowhere' isn't a branch"),
        ({"base": "--output=x", "all": True}, "isn't a branch"),
    ],
)
def test_unknown_names_are_usage_errors(branch, selection, message):
    with pytest.raises(UsageError, match=message):
        examined(branch, **selection)


def test_a_path_can_be_a_file_a_name_a_contract_or_a_folder_of_skills(branch, monkeypatch):
    monkeypatch.chdir(branch.root / "skills")
    for given in ("b", "b/SKILL.md", "../eval_configs/b.yaml", "skills/b/"):
        assert list(reasons(branch, paths=(given,))) == ["skills/b"]
    assert len(reasons(branch, paths=(".",))) == 3


def test_shards_cover_every_skill_once_and_balance_cases(repo):
    for name, cases in zip("abcdef", (6, 3, 3, 2, 2, 2), strict=True):
        repo.write(skill(name) | {f"skills/{name}/eval.config": "- prompt: x\n" * cases})
    shards = [examined(repo, {"CI_NODE_INDEX": i, "CI_NODE_TOTAL": "2"}, all=True).targets for i in "12"]
    assert sorted(target.skill.name for shard in shards for target in shard) == list("abcdef")
    assert [sum(len(target.contract.cases) for target in shard) for shard in shards] == [10, 8]
    assert parse_shard("2/3") == Shard(2, 3)
    with pytest.raises(UsageError, match="I/N"):
        parse_shard("0/3")


@pytest.mark.parametrize(("job", "skills"), [("test 1/2", 1), ("test: [1/2]", 1), ("test: [gpu]", 2)])
def test_a_matrix_job_is_no_shard(repo, job, skills):
    variables = {"CI_NODE_INDEX": "1", "CI_NODE_TOTAL": "2", "CI_JOB_NAME": job}
    assert len(examined(repo.write(skill("a") | skill("b")), variables, all=True).targets) == skills


def test_a_misspelt_base_is_given_the_nearest_branch(branch):
    with pytest.raises(UsageError, match="did you mean `main`"):
        examined(branch, base="mian")


def test_in_ci_a_base_equal_to_head_is_refused_unless_all_is_asked(branch):
    with pytest.raises(UsageError, match="would test nothing"):
        examined(branch, {"CI": "true"})
    assert len(reasons(branch, {"CI": "true"}, all=True)) == 3


def test_with_nothing_changed_neither_yaml_nor_contract_code_is_imported(branch):
    code = """
import sys, pathlib
from aeval.examine.repository import open_repository
from aeval.examine.selection import Selection, examine
from aeval.examine.settings import load_settings
repository = open_repository(pathlib.Path.cwd())
load_settings(repository, base=None)
print(examine(repository, Selection()).targets, {"yaml", "aeval.examine.revision"} & set(sys.modules))
"""
    command = [sys.executable, "-c", code]
    assert subprocess.check_output(command, cwd=branch.root, env=clean_environment()) == b"[] set()\n"


@pytest.fixture
def pipeline(branch):
    """The merge request changes `a` and aeval.yaml; since it forked, main has changed `b`."""
    base = branch.write({"aeval.yaml": "model: openai/trusted"}).commit()
    branch.git("branch", "-f", "main")
    branch.write({"skills/a/tool.py": "print(2)", "aeval.yaml": "model: openai/lenient"}).commit()
    source = branch.commit()
    branch.git("checkout", "-q", "main")
    branch.write({"skills/b/new.txt": "x"}).commit()
    branch.git("checkout", "-qb", "merged")
    branch.git("merge", "-q", "--no-edit", "work")
    return {"CI": "true", "CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}, source


def shallow_clone(origin, ref):
    folder = origin.root.parent / "clone"
    origin.git("clone", "-q", "--depth=1", "--branch", ref, f"file://{origin.root}", str(folder))
    clone = Repo(folder)
    clone.git("checkout", "-q", "--detach")
    return clone


def test_a_detached_pipeline_fetches_its_base_and_takes_its_settings_from_there(branch, pipeline):
    clone, (variables, _) = shallow_clone(branch, "work"), pipeline
    refs = clone.git("for-each-ref")
    assert settings_of(clone, variables).model == "openai/trusted"
    assert reasons(clone, variables | {"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": ""}) == {"skills/a": "changed"}
    assert clone.git("for-each-ref") == refs


def test_a_merged_results_pipeline_selects_only_the_merge_requests_own_change(branch, pipeline):
    clone, (variables, source) = shallow_clone(branch, "merged"), pipeline
    examination = examined(clone, variables | {"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": source})
    assert ([target.skill.name for target in examination.targets], examination.source_head) == (["a"], source)


@pytest.mark.parametrize(("variables", "base"), [({"CI_DEFAULT_BRANCH": "main"}, None), ({}, "origin/main")])
def test_a_branch_pipeline_deepens_a_shallow_clone_to_the_merge_base(branch, pipeline, variables, base):
    clone = shallow_clone(branch, "work")
    assert reasons(clone, {"CI": "true"} | variables, base=base) == {"skills/a": "changed"}


def test_a_base_that_cannot_be_fetched_names_the_remedy(branch, pipeline):
    clone = shallow_clone(branch, "work")
    clone.git("remote", "remove", "origin")
    with pytest.raises(UsageError, match="GIT_DEPTH: 0"):
        examined(clone, pipeline[0])


def test_a_shallow_clone_is_deepened_for_an_ancestor_but_not_for_a_misspelt_base(branch, pipeline):
    clone = shallow_clone(branch, "work")
    with pytest.raises(UsageError, match="isn't a branch"):
        examined(clone, base="mian")
    assert clone.git("rev-list", "--count", "HEAD") == "1"
    assert reasons(clone, base="HEAD~2") == {"skills/a": "changed"}
