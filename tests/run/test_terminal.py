"""What an author sees of a run, and whether the advice at its end works."""

import json
import shlex
from pathlib import Path

import pytest

from aeval.patches import make_patch
from aeval.records.skill import File
from aeval.report.terminal import render, render_applied
from tests.support import results
from tests.support.gitlab_skills import greeter
from tests.support.runs import COUNTED, MISSPELT, add_skill, case, manifest


def needing_an_agent(name):
    evals = {"evals": [{"id": f"ask-{name}", "prompt": "Greet me.", "assertions": ["It greets."]}]}
    return greeter(name, contract=False) | {f"skills/{name}/evals/evals.json": json.dumps(evals)}


def next_command(output):
    return shlex.split(output.rpartition("Next: aeval ")[2].splitlines()[0], comments=True)


@pytest.fixture
def plain(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")


def shown_fix(before, after):
    """The lines under the heading of a fix for a finding at SKILL.md:2."""
    found = results.suggestion(line=2, patch=make_patch(before, after, results.SKILL))
    text = render(results.result(results.skill(found)), None)
    return [line.strip() for line in text.partition("fresh install:\n")[2].partition("\n\n")[0].splitlines()]


def test_skills_that_need_a_model_share_one_message_and_the_defect_comes_last(repo):
    repo.write(greeter("a", "greeet"))
    for name in "bcdefgh":
        repo.write(needing_an_agent(name))
    done = repo.aeval("run", "--all")
    assert done.returncode == 1
    assert done.stdout.startswith("ERROR skills/b, skills/c, skills/d, skills/e, skills/f and 2 more")
    assert done.stdout.count("--model") == 1
    assert "FAIL  skills/a" in done.stdout
    assert "7 skills couldn't be judged" in done.stdout
    assert "skipped" not in done.stderr


def test_untested_skills_share_their_message_and_keep_their_findings(plain):
    def untested(name):
        found = results.suggestion(level="LV2", path=f"{name}/SKILL.md")
        cases = [results.case(verdict="skipped", reason="It takes a model.")]
        return results.skill(found, path=name, verdict="error", cases=cases)

    text = render(results.result(untested("a"), untested("b")), None)

    assert text.count("It takes a model.") == 1
    assert "LV2   a/SKILL.md:1" in text and "LV2   b/SKILL.md:1" in text


def test_with_no_key_the_advice_gets_a_marketplace_to_green(repo):
    repo.write(greeter("a") | needing_an_agent("b"))
    stuck = repo.aeval("run", "--all")

    assert stuck.returncode == 3
    assert next_command(stuck.stdout) == ["run", "--all", "--model", "anthropic/NAME"]
    assert "`--skip-tag needs-agent`" in stuck.stdout
    left_out = repo.aeval("run", "--all", "--skip-tag", "needs-agent")
    assert left_out.returncode == 0 and "1/1 case passed" in left_out.stdout


def test_a_jobs_log_names_the_variable_and_no_command_to_type(repo):
    done = repo.write(needing_an_agent("b")).aeval("run", "--all", "--runtime", "literal", env={"CI": "true"})

    assert "`--skip-tag needs-agent` in AEVAL_ARGS" in done.stdout
    assert (
        "`--skip-tag needs-agent` in AEVAL_ARGS" in repo.aeval("post", "--dry-run", env={"CI": "true"}).stdout
    )
    assert "Next:" not in done.stdout


def test_following_each_next_command_ends_in_a_pass(repo):
    add_skill(repo, files=MISSPELT)
    failed = repo.aeval("run", "skills/tally")
    applied = repo.aeval(*next_command(failed.stdout))
    mended = repo.aeval(*next_command(applied.stdout))

    assert (failed.returncode, applied.returncode, mended.returncode) == (1, 0, 0)
    assert "Changed skills/tally/SKILL.md." in applied.stdout
    assert "PASS  skills/tally" in mended.stdout


def test_a_fix_that_an_agents_run_found_is_tested_again_with_that_agent(plain):
    found = results.suggestion(patch=make_patch({}, {"requirements.txt": File(b"lxml\n")}, results.SKILL))
    result = results.result(results.skill(found), runtime="codex", model="openai/some", everything=True)

    text = render_applied(result, Path(".aeval"), [(found, "applied")])

    assert "Changed skills/tool/requirements.txt (new)." in text
    assert next_command(text) == ["run", "--all", "--model", "openai/some", "--runtime", "codex"]


def test_every_assertion_that_needs_mending_is_named_in_one_run(repo):
    absent = [{"type": "file_exists", "path": name} for name in ("first.txt", "second.txt")]
    done = add_skill(repo, case(assertions=[COUNTED, *absent])).aeval("run", "--all")

    assert "first.txt" in done.stdout and "second.txt" in done.stdout


def test_a_fix_names_each_place_but_the_findings_own(plain):
    before = {"SKILL.md": File(b"a\nb\nc\nd\n"), "run.sh": File(b"echo\n")}
    after = {"SKILL.md": File(b"a\nB\nc\nD\n"), "new.txt": File(b"x\n"), "run.sh": File(b"echo\n", True)}

    assert shown_fix(before, after) == [
        *("-b", "+B"),
        *("skills/tool/SKILL.md:4", "-d", "+D"),
        *("skills/tool/new.txt (new file)", "+x"),
        "chmod +x skills/tool/run.sh",
    ]


def test_a_word_changed_deep_in_a_paragraph_can_be_seen(plain):
    before, after = (
        {"SKILL.md": File(b"\n" + b"Before. " * 80 + word + b" After." * 80)} for word in (b"old", b"new")
    )

    removed, added = shown_fix(before, after)

    assert "Before. old After." in removed and "Before. new After." in added
    assert len(added) < 100


def test_a_merged_result_says_which_model_each_verdict_is_for(plain):
    skills = [results.skill(pool=f"builtin openai/{name}") for name in ("small", "large")]

    text = render(results.result(*skills), None)

    assert "skills/tool  builtin openai/small" in text and "skills/tool  builtin openai/large" in text


def test_a_skill_that_is_its_whole_repository_goes_by_its_name(plain):
    assert render(results.result(results.skill(path=".", name="slugify")), None).startswith("PASS  slugify")


def test_a_change_of_line_endings_takes_one_line(plain):
    before, after = ({"run.sh": File(line * 41)} for line in (b"echo\r\n", b"echo\n"))

    assert shown_fix(before, after) == ["skills/tool/run.sh: CRLF becomes LF on 41 lines"]


def test_an_error_comes_after_a_skill_that_only_has_advice(plain):
    broken = results.skill(path="a", verdict="error", cause="contract", cases=[], reason="Unreadable.")

    text = render(results.result(broken, results.skill(results.suggestion(level="LV2"), path="b")), None)

    assert text.index("PASS  b") < text.index("ERROR a")


def test_a_case_that_lacked_a_program_lists_no_unmet_assertions(repo):
    absent = [{"type": "file_exists", "path": name} for name in ("first.txt", "second.txt")]
    files = {"SKILL.md": manifest("pandoc-absent in.txt", prose="Install `pandoc-absent` first.")}
    done = add_skill(repo, case(assertions=absent), files=files).aeval("run", "--all")

    assert done.returncode == 3, done.stdout
    assert "second.txt" not in done.stdout
