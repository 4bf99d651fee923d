import json

import pytest

from aeval import store
from aeval.records.result import HarmfulPatch, Shard, Suppressed
from aeval.records.transcript import Usage
from aeval.report.findings import findings
from tests.support.repos import Repo
from tests.support.results import (
    PIXEL,
    case,
    corrected_skill,
    invoke,
    load_transcript,
    result,
    skill,
    suggestion,
)
from tests.support.runs import COUNTED, add_skill, manifest
from tests.support.runs import case as followed


@pytest.fixture
def merge(tmp_path):
    def merge(*results):
        for number, each in enumerate(results):
            store.save(each, tmp_path / str(number))
        code, output = invoke(tmp_path, "merge", *range(len(results)))
        saved = tmp_path / ".aeval" / store.RESULT
        return code, store.load(saved) if saved.exists() else output

    return merge


def test_shards_join_with_their_costs_trials_and_reports(merge, tmp_path):
    usage = Usage(calls=1, cost=0.5)
    code, joined = merge(
        result(skill(path="skills/z"), shard=Shard(3, 3), usage=usage),
        result(corrected_skill(tmp_path / "1"), shard=Shard(1, 3), usage=usage),
        result(shard=Shard(2, 3), removed=["skills/old"]),
    )
    assert (code, [each.path for each in joined.skills]) == (1, ["skills/tool", "skills/z"])
    assert (joined.shard, joined.usage, joined.removed) == (None, Usage(calls=2, cost=1), ["skills/old"])
    trial = tmp_path / ".aeval" / joined.skills[0].cases[0].trials[0].folder
    assert (trial / "outputs" / "mask.png").read_bytes() == PIXEL
    assert "data:image/png" in (tmp_path / ".aeval" / "report.html").read_text()


def test_trials_under_the_output_folder_stay_where_they_are_and_can_be_merged_again(tmp_path):
    part = tmp_path / ".aeval" / "parts" / "run"
    store.save(result(corrected_skill(part, "in place")), part)
    assert invoke(tmp_path, "merge", part)[0] == 1
    assert not (tmp_path / ".aeval" / "trials").exists()
    assert invoke(tmp_path, "merge", ".aeval", "--out", "elsewhere")[0] == 1
    for out in (tmp_path / ".aeval", tmp_path / "elsewhere"):
        assert load_transcript(out / store.load(out).skills[0].cases[0].trials[0].folder).prompt == "in place"
        assert "data:image/png" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("parts", "code", "message"),
    [
        ([{"shard": Shard(1, 3)}, {"shard": Shard(3, 3)}, {"command": "check"}], 3, "Shard 2 of 3"),
        ([{"shard": Shard(1, 2)}, {"shard": Shard(1, 2)}], 3, "Shard 2 of 2"),
        ([{"shard": Shard(1, 2)}, {"shard": Shard(2, 2), "model": "openai/other"}], 3, "is missing"),
        (
            [{"shard": Shard(1, 2)}, {"shard": Shard(2, 2)}, {"shard": Shard(2, 2)}],
            2,
            "2 results for shard 2",
        ),
        ([{"head": "a" * 40}, {"head": "b" * 40}], 2, "different commits"),
        ([{"skills": [skill()]}, {"skills": [skill()]}], 2, "Case basic"),
    ],
)
def test_parts_that_do_not_make_a_whole_are_refused(merge, parts, code, message):
    seen, output = merge(*(result(**part) for part in parts))
    assert seen == code and message in output


def test_a_check_joins_a_run_with_one_suggestion_for_each_defect(merge):
    def checked(name, **fields):
        return suggestion(name, source="check", cases=[], **fields)

    same_patch = checked("other name", patch="P")
    check = skill(
        checked("both"), same_patch, checked("own", needs=[same_patch.fingerprint]), cases=[], checked=True
    )
    run = skill(suggestion("both", level="LV2"), suggestion("patched", patch="P"))
    _, joined = merge(
        result(check, skill(path="skills/bare", cases=[], checked=True), command="check"),
        result(run, runtime="builtin", model="openai/a"),
    )
    bare, tool = joined.skills
    assert (joined.command, joined.model, bare.verdict, tool.checked, tool.pool) == (
        "run",
        "openai/a",
        "pass",
        True,
        "",
    )
    by_title = {each.title: each for each in tool.suggestions}
    assert sorted(each.title for each in tool.suggestions) == ["both", "own", "patched"]
    assert by_title["both"].level == "LV1"
    assert by_title["own"].needs == [by_title["patched"].fingerprint]


@pytest.mark.parametrize(
    ("run", "check", "code"),
    [
        ("pass", "fail", 1),
        ("error", "pass", 3),
        ("pass", "error", 3),
        ("error", "fail", 1),
        ("pass", "pass", 0),
    ],
)
def test_neither_a_check_nor_a_run_hides_the_others_verdict(merge, run, check, code):
    checked = skill(verdict=check, cases=[], checked=True)
    seen, joined = merge(result(skill(verdict=run)), result(checked, command="check"))
    assert (seen, joined.skills[0].checked) == (code, check != "error")


def test_what_check_suppressed_outlives_the_merge_with_a_run(merge):
    waived = Suppressed("0" * 16, "A wrong option", "It is made at install")
    _, joined = merge(
        result(skill()), result(skill(cases=[], checked=True, suppressed=[waived]), command="check")
    )
    assert joined.skills[0].suppressed == [waived]


def test_a_finding_of_a_check_and_of_two_models_is_shown_once(tmp_path):
    title = "No action frobnicate"
    checked = skill(suggestion(title, source="check", cases=[]), cases=[], checked=True)
    store.save(result(checked, command="check"), tmp_path / "check")
    for model in "ab":
        store.save(
            result(skill(suggestion(title)), runtime="builtin", model=f"openai/{model}"), tmp_path / model
        )
    code, output = invoke(tmp_path, "merge", "check", "a", "b")
    assert (code, output.count(title)) == (1, 1)
    for name in ("report.html", "codequality.json"):
        assert (tmp_path / ".aeval" / name).read_text().count(title) == 1


def test_runs_of_different_models_are_kept_apart_and_compared(merge, tmp_path):
    _, joined = merge(
        result(corrected_skill(tmp_path / "0", "first"), runtime="builtin", model="openai/a"),
        result(corrected_skill(tmp_path / "1", "second"), runtime="codex", model="openai/b"),
    )
    store.save(result(skill(cases=[case(), case("more")])), tmp_path / "third")
    code, output = invoke(tmp_path, "merge", ".aeval", "third", "third")
    assert code == 1
    assert "builtin openai/a: first attempt 0/1 (0%), final 1/1 (100%), causal share 1/1 (100%)" in output
    assert "literal: first attempt 2/2 (100%)" in output
    joined = store.load(tmp_path / ".aeval")
    folders = [tmp_path / ".aeval" / each.cases[0].trials[0].folder for each in joined.skills[:2]]
    assert [load_transcript(folder).prompt for folder in folders] == ["first", "second"]
    assert 'id="runtimes"' in (tmp_path / ".aeval" / "report.html").read_text()
    labels = [json.loads(line) for line in invoke(tmp_path, "report", "--labels")[1].splitlines()]
    assert [(each["runtime"], each["model"], each["label"]) for each in labels[:2]] == [
        ("builtin", "openai/a", 0),
        ("codex", "openai/b", 0),
    ]


def test_a_result_cannot_make_merge_copy_or_replace_anything_outside_its_trials(merge, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "key").write_text("secret")
    (tmp_path / "0" / "trials" / "real").mkdir(parents=True)
    (tmp_path / "0" / "trials" / "real" / "link").symlink_to(tmp_path / "private" / "key")
    (tmp_path / "0" / "trials" / "linked").symlink_to(tmp_path / "private")
    folders = [
        "../private",
        str(tmp_path / "private"),
        "trials/../../private",
        "trials/linked",
        "trials/real",
        ".",
    ]
    _, joined = merge(result(skill(cases=[case(folder, folder=folder) for folder in folders])))
    assert [each.trials[0].folder for each in joined.skills[0].cases] == [None] * len(folders)
    assert not (tmp_path / ".aeval" / "trials").exists()
    assert (tmp_path / "private" / "key").read_text() == "secret"


def test_what_one_result_saw_go_wrong_with_a_patch_holds_for_every_copy(merge):
    harm = HarmfulPatch("-a\n+b\n", "The case `basic` gets worse with it.")
    wider = suggestion("wider", source="check", patch="-a\n+b\n-c\n+d\n")
    needing = suggestion("needing", source="check", patch="-e\n", needs=[wider.fingerprint])
    first = [suggestion("typo", patch=harm.patch), suggestion("tried", patch="-f\n", fresh_trials=True)]
    second = [suggestion("typo", harmful=[harm]), suggestion("tried", patch="-f\n", fresh_trials=False)]
    runs = [result(skill(*first), model="openai/a"), result(skill(*second), model="openai/b")]
    _, joined = merge(result(skill(wider, needing, cases=[]), command="check"), *runs)
    offered = [each for entry in joined.skills for each in entry.suggestions if each.validated]
    assert [(each.title, each.fresh_trials) for each in offered] == [("tried", False)] * 2
    # As an earlier release merged them.
    read = {
        each.suggestion.title: each.suggestion for each in findings(result(skill(*first), skill(*second)))
    }
    assert (read["tried"].fresh_trials, read["typo"].not_validated) == (False, harm.reason)


@pytest.mark.slow
@pytest.mark.parametrize("then", ["", "; raise SystemExit(1)"])
def test_checks_fix_is_not_offered_once_a_run_has_seen_it_do_harm(tmp_path, then):
    repo = add_skill(Repo(tmp_path), followed(assertions=[COUNTED, {"file_exists": "in.txt"}]))
    tidy = f"""
        import argparse, os
        parser = argparse.ArgumentParser()
        parser.add_argument("--remove-temp", action="store_true")
        if parser.parse_args().remove_temp and os.path.exists("in.txt"):
            os.remove("in.txt"){then}
    """
    text = manifest("python3 scripts/tally.py count in.txt\npython3 scripts/tidy.py --remove_temp")
    repo.write({"SKILL.md": text, "scripts/tidy.py": tidy}, "skills/tally").commit()
    assert "Fix, validated" in repo.aeval("check", "--all", "--out", ".aeval/check").stdout
    repo.aeval("run", "--all", "--runtime", "literal", "--out", ".aeval/run")
    assert repo.aeval("merge", ".aeval/check", ".aeval/run").returncode == 1
    repo.aeval("apply")
    assert repo.git("status", "--short") == ""
