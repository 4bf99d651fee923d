"""Changes after which something is no longer tested, or is tested as no user would have it."""

import json

import pytest

from aeval.check.copies import is_unused
from aeval.errors import UsageError
from tests.support.examining import examined, link, reasons, settings_of, skill
from tests.support.repos import Repo
from tests.support.runs import add_skill, case, manifest, run_all

CONTRACT = "evals:\n  - id: one\n    prompt: First\n    assertions: [It is polite]\n"


def branched(repo):
    base = repo.commit()
    repo.git("checkout", "-qb", "work")
    return {"CI": "true", "CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}


def dropouts(repo, **selection):
    return {each.path: each.reason for each in examined(repo, **selection).dropouts}


@pytest.fixture
def skills(repo):
    repo.write(skill("own") | skill("central") | skill("bare") | skill("linked", folder="docs/text"))
    repo.write({"skills/own/eval.config": CONTRACT, "eval_configs/central.yaml": CONTRACT})
    repo.write({"skills/bare/scripts/run.sh": "true\n", "skills/linked/notes.txt": "x"})
    (repo.root / "docs/text/SKILL.md").rename(repo.root / "docs/linked.md")
    link(repo, "skills/linked/SKILL.md", "../../docs/linked.md")
    branched(repo)
    return repo


@pytest.mark.parametrize(
    ("change", "path", "said"),
    [
        ("mv docs/linked.md docs/other.md", "skills/linked", "leads to no file"),
        ("mv skills/own/SKILL.md skills/own/SKILLS.md", "skills/own", "No host loads skills/own/SKILLS.md"),
        ("rm skills/own/SKILL.md", "skills/own", "no SKILL.md beside it"),
        ("mv skills/own/SKILL.md docs/SKILL.md", "skills/own", "no SKILL.md beside it"),
        ("rm skills/bare/SKILL.md", "skills/bare", "scripts remain"),
        ("rm -r skills/central", "eval_configs/central.yaml", "No skill is called `central`"),
        ("mv eval_configs/central.yaml eval_configs/centre.yaml", "eval_configs/centre.yaml", "No skill is"),
        ("mv eval_configs/central.yaml eval_configs/central.off", "eval_configs/central.off", "Move it back"),
        ("mv skills/own/eval.config skills/own/eval.confg", "skills/own/eval.confg", "Move it back"),
        ("rm -r skills/own", None, ""),
        ("mv skills/own skills/moved", None, ""),
        ("mv skills/own/eval.config eval_configs/own.yaml", None, ""),
    ],
)
def test_a_skill_or_contract_that_drops_out_is_an_error(skills, change, path, said):
    skills.git(*change.split())
    found = dropouts(skills)

    assert list(found) == ([path] if path else [])
    assert said in found.get(path, "")


def test_what_dropped_out_earlier_is_found_by_all_unless_it_is_excluded(repo):
    repo.write(skill("a") | {"skills/b/eval.config": CONTRACT, "eval_configs/c.yaml": CONTRACT}).commit()
    repo.write({"skills/a/new.txt": "x"})
    assert (list(dropouts(repo)), list(dropouts(repo, all=True))) == ([], ["skills/b", "eval_configs/c.yaml"])
    repo.write({"aeval.yaml": "exclude: [skills/b, eval_configs/c.yaml]"})
    assert dropouts(repo, all=True) == {}


def test_a_renamed_skill_is_still_held_to_its_central_contract(skills):
    skills.git("mv", "skills/central", "skills/middle")
    skills.write(
        {
            "skills/middle/SKILL.md": skill("central")["skills/central/SKILL.md"].replace(
                b": central", b": middle"
            )
        }
    )
    examination = examined(skills)

    assert [case.id for case in examination.targets[0].contract.cases] == ["one"]
    assert "Rename this contract to middle.yaml" in examination.dropouts[0].reason
    assert skills.aeval("check").returncode == 2


def test_a_manifest_in_another_letter_case_does_not_load(skills):
    skills.git("mv", "skills/own/SKILL.md", "skills/own/Skill.md")
    assert "don't find Skill.md" in examined(skills).targets[0].skill.problem.message


@pytest.mark.parametrize(("follow", "exit"), [({}, 3), ({"follow": []}, 0)])
def test_a_case_may_lose_its_follow_only_on_purpose(repo, follow, exit):
    branched(add_skill(repo, case("kept"), case("lost")))
    add_skill(
        repo, case("kept"), {key: value for key, value in case("lost").items() if key != "follow"} | follow
    )

    assert run_all(repo, "--runtime", "literal").exit == exit


def test_a_change_to_what_aeval_yaml_gives_selects_the_skills_with_the_new_values(repo):
    repo.write(skill("a") | skill("b") | {"skills/a/eval.config": CONTRACT})
    merge_request = branched(repo.write({"aeval.yaml": "env: {MODE: old}\ntrials: 3\nexclude: [skills/b]"}))

    repo.write({"aeval.yaml": "# Why\nenv:\n  MODE: old\ntrials: 1\nexclude: [skills/b]"}).commit()
    assert reasons(repo, merge_request) == {}
    repo.write({"aeval.yaml": "env: {MODE: old}"}).commit()
    assert reasons(repo, merge_request) == {"skills/b": "aeval.yaml no longer excludes it"}
    repo.write({"aeval.yaml": "env: {MODE: new}\ntrials: 1\nexclude: [skills/b]"}).commit()
    first = examined(repo, merge_request).targets[0]
    assert (first.reason, first.contract.cases[0].env) == ("aeval.yaml changed its env", {"MODE": "new"})
    assert settings_of(repo, merge_request, runtime="literal").trials == 3


def test_the_change_that_adds_aeval_yaml_excuses_nothing_that_it_touches(repo):
    merge_request = branched(repo.write(skill("a") | skill("sample")))
    config = "trials: 2\nenv: {A: b}\nexclude: [skills/*]\nsuppress: {0123456789abcdef: meant}"
    repo.write({"aeval.yaml": config, "skills/a/notes.md": "New."}).commit()

    assert list(reasons(repo, merge_request)) == ["skills/a"]
    assert examined(repo, merge_request).config.suppress == {}
    assert settings_of(repo, merge_request, runtime="literal").trials == 2


@pytest.mark.parametrize(
    "broken",
    [
        *(
            "evn: {}",
            "env: [",
            "env: [a]",
            "include: [nothing]",
            "jobs: lots",
            "runtime: claud",
            "sandbox: none",
        ),
        *("model: sonnet", "budget: some", "prices: {m: free}", "autonomy: {enabled: 7}"),
    ],
)
def test_a_broken_aeval_yaml_is_refused_and_does_not_block_its_repair(repo, broken):
    merge_request = branched(repo.write(skill("a") | {"aeval.yaml": "trials: 3"}))
    merged = repo.write({"aeval.yaml": broken}).commit()
    with pytest.raises(UsageError, match=r"aeval\.yaml"):
        examined(repo, merge_request)

    repo.write({"aeval.yaml": "trials: 3"}).commit()
    repair = merge_request | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": merged}
    assert list(reasons(repo, repair)) == ["skills/a"]
    assert settings_of(repo, repair, runtime="literal").trials is None


@pytest.mark.parametrize("rule", ["* text eol=crlf", "* text=auto eol=crlf\n*.md -text", "*.sh eol=crlf"])
def test_files_are_installed_as_a_fresh_clone_has_them(repo, tmp_path, rule):
    files = {
        "run.sh": b"a\nb\n",
        "mixed.txt": b"a\r\nb\n",
        "data.bin": b"\0\n",
        "sub/.gitattributes": "* eol=lf",
        "sub/lf.sh": b"a\n",
    }
    branched(repo.write(skill("a")).write(files, "skills/a"))
    repo.write({".gitattributes": rule}).commit()
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    examination = examined(repo)
    target = examination.targets[0]

    installed = {path: file.data for path, file in examination.bundle(target).main.files.items()}
    assert installed == {path: (tmp_path / "clone/skills/a" / path).read_bytes() for path in installed}
    assert (installed["run.sh"], examination.base_bundle(target).main.files["run.sh"].data) == (
        b"a\r\nb\r\n",
        b"a\nb\n",
    )


def test_no_patch_claims_to_undo_eol_crlf_and_others_are_for_the_stored_file(repo):
    script = {
        "SKILL.md": manifest("scripts/go.sh"),
        "scripts/go.sh*": "#!/bin/sh\necho 3 words > total.txt\n",
    }
    add_skill(repo, files=script)
    add_skill(
        repo, name="typo", files={"SKILL.md": manifest("python3 scripts/tally.py cuont in.txt", "typo")}
    )
    repo.write({".gitattributes": "* text eol=crlf\n"}).commit()
    outcome = run_all(repo)
    futile, fix = (outcome.skills[name]["suggestions"][0] for name in ("tally", "typo"))

    assert (outcome.exit, futile["validated"], ".gitattributes" in futile["evidence"]) == (1, False, True)
    assert fix["validated"] and "\r" not in fix["patch"]


def test_skills_in_a_submodule_are_selected_and_compared_like_others(repo, tmp_path):
    shared = Repo(tmp_path / "shared")
    shared.write(
        skill("a") | skill("b") | {"eval_configs/a.yaml": CONTRACT, "skills/a/x.txt": "old"}
    ).commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(shared.root), "vendor")
    branched(repo)
    assert reasons(repo) == {}

    inner = Repo(repo.root / "vendor").write({"skills/a/x.txt": "new"})
    for step in (lambda: None, inner.commit, repo.commit):
        step()
        examination = examined(repo)
        (target,) = examination.targets
        assert (target.skill.path, target.contract.paths) == (
            "vendor/skills/a",
            ("vendor/eval_configs/a.yaml",),
        )
        texts = [
            bundle(target).main.files["x.txt"].data
            for bundle in (examination.base_bundle, examination.bundle)
        ]
        assert texts == [b"old", b"new"]

    repo.git("submodule", "deinit", "-q", "-f", "vendor")
    assert "isn't checked out" in dropouts(repo)["vendor"]


def test_a_skill_that_was_added_with_its_own_git_folder_is_an_error(repo):
    branched(repo.write(skill("a")))
    for folder in ("skills/cloned", "vendor/library"):
        Repo(repo.root / folder).write({"notes.md": "x"}).commit()
    repo.commit()
    ((path, reason),) = dropouts(repo).items()
    assert path == "skills/cloned" and "a clone gets an empty folder" in reason


@pytest.mark.parametrize("arguments", [["--all", "--jobs", "0"], ["no/such/skill"], ["--bogus"]])
def test_a_run_that_stops_early_leaves_no_green_result(repo, arguments):
    repo.write(skill("a")).commit()
    assert repo.aeval("check", "--all").returncode == 0

    assert repo.aeval("run", *arguments).returncode == 2
    note = repo.aeval("post", "--dry-run").stdout
    assert "⚠️ aeval: The run" in note and "passed" not in note


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (["skills/a/eval.yaml"], "skills/a/eval.yaml:1: no contract is read from here"),
        (["eval_configs/a.yaml", "eval_configs/a.yml"], "only eval_configs/a.yml is read"),
    ],
)
def test_cases_that_would_go_unread_are_an_error(repo, files, said):
    repo.write(skill("a") | dict.fromkeys(files, "cases:\n  - follow: a\n    assertions: []\n"))
    done = repo.aeval("run", "--all")
    assert done.returncode == 2 and said in done.stdout


@pytest.mark.slow
def test_a_refused_merge_leaves_no_green_result_or_report(repo):
    repo.write(skill("a")).commit()
    repo.aeval("check", "--all", "--shard", "1/2", "--out", ".aeval/half")
    assert repo.aeval("check", "--all").returncode == repo.aeval("report").returncode == 0

    assert repo.aeval("merge", ".aeval/half").returncode == 3
    assert "passed" not in repo.aeval("post", "--dry-run").stdout
    assert not (repo.root / ".aeval/junit.xml").exists()


def test_another_programs_result_is_not_replaced(repo):
    done = repo.write(skill("a") | {"out/result.json": "{}"}).aeval("check", "--all", "--out", "out")
    assert done.returncode == 2 and (repo.root / "out/result.json").read_text() == "{}"


def test_a_plugin_among_samples_is_checked_if_it_is_offered_or_named(repo):
    offered = ["fixtures/c", "plugins/examples/a", "test/b"]
    for market, roots in {".": offered, "examples/market": ["inner"]}.items():
        entries = [{"name": root[-1], "source": f"./{root}"} for root in roots]
        repo.write({".claude-plugin/marketplace.json": json.dumps({"plugins": entries})}, under=market)
    for root in [*offered, "examples/market/inner", "templates/d"]:
        repo.write(skill("s") | skill("x", folder="fixtures/x") | {".claude-plugin/plugin.json": "{}"}, root)
    repo.commit()

    def plugins(**selection):
        return [each.skill.path for each in examined(repo, **selection).plugins]

    assert plugins(all=True) == plugins(paths=(str(repo.root),)) == [".", *offered]
    for given in ("templates", "templates/d", "templates/d/skills/s"):
        assert plugins(paths=(str(repo.root / given),)) == [".", "templates/d"]
    assert [path for path in reasons(repo, all=True) if "fixtures" in path] == ["fixtures/c/skills/s"]


def test_a_copy_that_a_host_loads_is_not_spare(repo):
    hosts = ["web/.claude/skills", ".github/skills", ".cursor/skills", ".opencode/skill", "gemini/skills"]
    live = [f"{folder}/pdf" for folder in ("skills", *hosts, "kept", "archived")]
    spare = ["docs/pdf", "site/skills/pdf", "deprecated/pdf", "skills/pdf/templates/.claude/skills/pdf"]
    for folder in live + spare:
        repo.write(skill("pdf", folder=folder))
    link(repo, "api/.agents/skills", "../../kept")
    link(repo, ".claude/skills/pdf", "../../archived/pdf")
    catalogue = examined(repo.write({"gemini/gemini-extension.json": "{}"}), all=True).now.catalogue
    assert {path for path in catalogue.paths if is_unused(catalogue, path)} == set(spare)
