"""What is particular to GitHub's reviews. Names such as pr-agent#592 are other bots' bugs."""

import random
import time

import pytest

from aeval.config.ci import read_variables
from aeval.forges import reactions
from aeval.forges.choice import connect, diagnose
from aeval.forges.github import api
from aeval.patches import make_patch
from aeval.records.skill import File
from tests.gitlab.test_delivery import several, titles
from tests.gitlab.test_threads import first, run_its_command
from tests.support.loopback_forge import Fault
from tests.support.results import MANIFEST, SKILL, case, skill, suggestion

slow = pytest.mark.slow


def all_new(project):
    """So that every line is in one hunk."""
    return project.open(base={MANIFEST: "old\n"}, head={MANIFEST: project.text()})


def test_suggestions_go_in_one_review_and_what_the_hunks_lack_gets_a_command(project):  # pr-agent#592
    script = f"{SKILL}/tool.py"
    request = project.open({script: "old\n"}, {MANIFEST: project.text(_10="broken", _20="wrong")})
    edits = {
        "one line": ("broken", "mended"),
        "a range": ("line 19\nwrong\n", "right\n"),
        "outside the hunks": ("line 2\n", "two\n"),
        "across hunks": ("line 13\nline 14\nline 15\nline 16\nline 17\n", "all\n"),
        "another file": ("old", "new", script),
    }
    found = [suggestion(name, line=2, patch=project.patch(*edit)) for name, edit in edits.items()]
    found[-1].path = script
    one, several_lines, *others = threads = project.post(skill(*found))
    assert [each["lines"] for each in threads] == [(10, 10), (19, 20), None, None, None]
    assert request.reviews[0][1] == 2 and not any(status == 422 for _, status in project.forge.log)
    assert [len(first(each)["suggestions"]) for each in threads] == [1, 1, 0, 0, 0]
    for thread in others:
        assert "GitHub can't apply it" in first(thread)["body"]
        run_its_command(thread, project.repo.root)
        assert project.repo.git("diff", "--name-only") in (MANIFEST, script)
        project.repo.git("checkout", ".")
    request.apply(one, several_lines)
    mended = project.text(_10="mended", _20="right").replace("line 19\n", "")
    assert project.forge.git.read("feature", MANIFEST).decode() == mended


@slow
def test_githubs_hunks_count_and_not_gits(project):  # github-mcp-server#2495, jp#857
    request = project.open()
    request.too_large.add(MANIFEST)
    (thread,) = project.post(skill(suggestion(line=10, patch=project.patch("broken", "mended"))))
    assert thread["lines"] is None and not any(status == 422 for _, status in project.forge.log)
    run_its_command(thread, project.repo.root)
    assert "mended" in (project.repo.root / MANIFEST).read_text()


@slow
def test_one_refused_line_costs_no_finding(project):  # qwen-code#6711
    all_new(project)
    project.forge.faults += [Fault("POST .*/reviews", 422), Fault("POST .*/pulls/1/comments", 422, skip=1)]
    threads = project.post(several(3))
    assert titles(threads) == [0, 1, 2]
    assert [each["lines"] for each in threads] == [(1, 1), None, (3, 3)]


@pytest.mark.parametrize("status", [422, pytest.param(502, marks=slow), pytest.param(None, marks=slow)])
def test_an_error_after_a_write_creates_no_duplicate(project, status):  # tend#123
    request = all_new(project)
    project.forge.faults.append(Fault("POST .*/reviews", status, after_write=True, times=9))
    if status != 422:
        project.forge.faults.append(Fault("POST .*/(comments|replies)", status, after_write=True, times=99))
        project.forge.faults.append(Fault("POST .*/graphql", status, times=2))
    assert titles(project.post(several(3))) == [0, 1, 2]
    assert len(request.reviews) == 1 and not any("DELETE" in line for line, _ in project.forge.log)
    assert [len(thread["notes"]) for thread in project.post(skill())] == [2, 2, 2]
    assert "passed" in request.summary


@slow
def test_a_job_that_stopped_halfway_is_finished_by_the_next(project):
    request = all_new(project)
    project.save(several(40))
    project.forge.faults.append(outage := Fault("POST .*/pulls/", 502, skip=1, times=100))
    code, output = project.run_post()
    assert (code, len(request.threads)) == (3, 30) and "Retry the job" in output
    outage.times = 0
    assert project.run_post()[0] == 0
    assert titles(request.threads) == list(range(40))


def test_a_refused_resolution_is_said_in_a_reply_and_not_counted_as_done(project):  # bun#40468
    request = project.open()
    project.post(skill(suggestion(line=10)))
    project.forge.bot.permissions = ("pull-requests",)
    project.push()
    project.save(skill())
    code, output = project.run_post()
    assert code == 3 and "`contents: write`" in output and "by hand" in output
    (thread,) = request.threads
    assert not thread["resolved"] and "✅" in thread["notes"][-1]["body"]


@slow
def test_an_outdated_thread_is_resolved_only_once_its_defect_is_gone(project):  # gemini-review-action#40
    project.open()
    project.post(skill(suggestion(line=10, patch=project.patch("broken", "mended"))))
    project.push({MANIFEST: project.text(_10="still broken")})
    (thread,) = project.post(skill(suggestion(line=10, patch=project.patch("still broken", "mended"))))
    assert not thread["resolved"] and "git apply" in thread["notes"][-1]["body"]
    project.push({MANIFEST: project.text(_10="mended by hand")})
    assert project.post(skill())[0]["resolved"]


@slow
def test_rate_limits_are_waited_out_and_every_page_is_read(project, monkeypatch):
    request, github = all_new(project), project.forge
    monkeypatch.setattr(api, "UNSTATED_WAIT", 0.01)
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(time.time())}
    github.write_limit = (3, 1)
    github.faults += [
        Fault("GET .*/files", 403, body={"message": "API rate limit exceeded"}, headers=spent),
        Fault("POST .*/graphql", 200, body={"errors": [{"message": "API rate limit exceeded"}]}, skip=1),
        Fault("POST .*/reviews", 429),
        Fault("POST .*/reviews", 422, body={"errors": [{"message": "was submitted too quickly"}]}),
    ]
    assert titles(project.post(several(160))) == list(range(150))
    assert [count for _, count in request.reviews] == [30] * 5
    assert "Only the first 150 findings" in request.summary
    assert not any(fault.times for fault in github.faults)
    github.log.clear()
    github.write_limit = None
    assert project.run_post()[0] == 0 and github.writes == []
    assert all(thread["resolved"] for thread in project.post(skill()))

    github.faults.append(Fault("GET", 429, headers={"Retry-After": 3000}))
    code, output = project.run_post()
    assert code == 3 and "50 minutes" in output


@slow
def test_no_comment_is_too_long(project):
    big = f"{SKILL}/big.md"
    request = project.open(base={big: "a\r\n" * 3000})
    patches = [
        make_patch({big: File(b"a\r\n" * 3000)}, {big: File(b"a\n" * count)}, ".") for count in (1, 3000)
    ]
    found = [suggestion(str(len(each)), path=big, patch=each, evidence="é\n" * 9000) for each in patches]
    cases = [
        case(f"{number}" + "a." * 200, "fail", reason="@a " * 500, note="@b " * 500) for number in range(60)
    ]
    short, long = project.post(skill(*found, cases=cases))
    assert "base64 -d" in first(short)["body"] and "too long for a note" in first(long)["body"]
    assert "The report has the rest" in request.summary and request.head[:8] in request.summary
    assert request.references == []


@slow
def test_reactions_count_if_their_author_may_push_and_applying_is_seen_in_the_file(project, monkeypatch):
    request, github = all_new(project), project.forge
    edits = {
        "applied": ("line 3\n", "line 30\n"),
        "deleted": ("line 6\n", ""),
        "changed otherwise": ("line 9\n", "line 29\n"),
        "deleted otherwise": ("line 12\n", ""),
        "dismissed": ("line 15\n", "x\n"),
    }
    found = [suggestion(name, level="LV2", patch=project.patch(*edit)) for name, edit in edits.items()]
    applied, deleted, liked, strangers, dismissed = project.post(skill(*found))
    request.apply(applied, deleted, resolve=False)
    project.pull()
    text = (project.repo.root / MANIFEST).read_text()
    project.push({MANIFEST: text.replace("line 9\n", "nine\n").replace("line 12\n", "twelve\n")})
    project.post(skill(found[-1]))
    request.react(liked, "thumbsup")
    request.react(strangers, "thumbsdown", github.reporter)
    request.react(strangers, "thumbsup", github.bot)
    request.resolve(dismissed)
    request.merge()
    for name, value in github.default_branch_variables().items():
        monkeypatch.setenv(name, value)
    seen = reactions.read_late_reactions(connect(read_variables()))
    assert [(each.applied, each.thumbs_up, each.thumbs_down, each.dismissed) for each in seen] == [
        (True, False, False, False),
        (True, False, False, False),
        (False, True, False, False),
        (False, False, False, False),
        (False, False, False, True),
    ]
    assert {each.merged_as for each in seen} == {request.merge_commit}


@slow
def test_any_fix_gives_the_validated_file_by_its_suggestion_or_by_its_command(project):
    chance = random.Random(5)
    words = ["", "", "  ", "```", "````sh", "~~~", "@@ -1 +1 @@", "\tindented", "é @all", *"abcdefghijklmnop"]

    def edited(lines):
        lines, at = list(lines), chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 2)] = chance.choices(words, k=chance.randint(0, 2))
        return lines

    versions = {}
    for number in range(140):
        head = edited(base := chance.choices(words, k=chance.randint(1, 20)))
        ending = chance.choice(["\n", "\n", ""])
        texts = [("\n".join(lines) + ending).encode() for lines in (base, head, edited(head))]
        if texts[1] != texts[2]:
            versions[f"{SKILL}/{number}.md"] = texts
    request = project.open(*({path: texts[side] for path, texts in versions.items()} for side in (0, 1)))
    found = [
        suggestion(path, path=path, line=5, patch=make_patch({path: File(old)}, {path: File(new)}, "."))
        for path, (_, old, new) in versions.items()
    ]
    threads = project.post(skill(*found))
    buttons = [thread for thread in threads if first(thread)["suggestions"]]
    assert 30 < len(buttons) < len(threads) and not any(status == 422 for _, status in project.forge.log)
    request.apply(*buttons)
    project.pull()
    for thread in threads:
        if thread not in buttons:
            run_its_command(thread, project.repo.root)
    assert [
        path for path, texts in versions.items() if (project.repo.root / path).read_bytes() != texts[2]
    ] == []


@slow
def test_a_dry_run_prints_and_changes_nothing(project):
    request = project.open()
    found = [suggestion(old, line=10, patch=project.patch(old, "mended")) for old in ("broken", "line 25")]
    project.save(skill(*found), base=project.repo.git("rev-parse", "main"))
    for env in (request.variables(), request.variables(token=False)):
        code, output = project.run_post("--dry-run", env=env)
        assert code == 0 and output.count("```suggestion\nmended") == 1 and "one hunk" in output
    assert project.forge.writes == []


@slow
@pytest.mark.parametrize(
    ("user", "required", "rulesets", "expected"),
    [
        ("github-actions", ["aeval:verdict"], True, [True, True]),
        ("reviewer", ["aeval:verdict"], False, [True, True]),
        ("stranger", ["build"], True, [False, False]),
        ("nobody", [], False, [False]),
    ],
)
def test_doctor_checks_the_token_and_the_gate(project, monkeypatch, user, required, rulesets, expected):
    project.open()
    project.forge.required_checks, project.forge.rulesets = required, rulesets
    for name, value in (project.forge.variables() | {"GITHUB_TOKEN": f"token-of-{user}"}).items():
        monkeypatch.setenv(name, value)
    checks = diagnose(project.repo.root)
    assert [ok for ok, _, _ in checks] == expected
    assert all(ok or remedy for ok, _, remedy in checks)
