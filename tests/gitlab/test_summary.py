import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aeval.config.ci import read_variables
from aeval.forges import markdown, reactions
from aeval.forges.choice import connect
from aeval.forges.gitlab.client import GitLabClient
from aeval.forges.gitlab.diagnose import diagnose
from aeval.records.result import AssertionChange, Comparison, Explanation, Reliability
from aeval.records.transcript import Usage
from tests.support.gitlab_merge_request import MARKDOWN, extract_commands, find_references
from tests.support.results import MANIFEST, case, invoke, skill, suggestion


def test_the_summary_has_verdicts_rates_cost_changed_assertions_scores_and_the_report(project):
    request = project.open()
    cases = [
        case(verdict="fail", final="pass"),
        case(
            "noisy", reliability=Reliability(passes=2, trials=3, low=0.21, high=0.94, pass_k=0.3, flaky=True)
        ),
        case(
            "new",
            comparison=Comparison(
                against="base", outcome="fixed", passes=0, trials=5, lift=1, token_change=-9
            ),
        ),
        case("down", "error", cause="environment", reason="The index is down."),
    ]
    changes = [AssertionChange("basic", "has 3 rows"), AssertionChange("basic", "is red", "is any colour")]
    usage = Usage(calls=4, input_tokens=1000, output_tokens=200, cost=0.25)
    project.save(
        skill(suggestion(), cases=cases, assertion_changes=changes), usage=usage, removed=["skills/old"]
    )
    invoke(project.repo.root, "report")
    variables = request.variables()
    assert project.run_post(env=variables)[0] == 0
    for expected in (
        "1 skill failed",
        "| `skills/tool` | ⛔ fail | 2/3 (67%) | 3/3 (100%) | 1 LV1 |",
        "`has 3 rows` was removed",
        "`is red` became `is any colour`",
        "Flaky: 2 of 3 trials",
        "fixed, lift",
        "The index is down.",
        "`skills/old`",
        "1,200 tokens, $0.25",
        "50.0 → **49.0**",
        f"({variables['CI_JOB_URL']}/artifacts/file/.aeval/report.html)",
    ):
        assert expected in request.summary
    assert 'id="pools"' in (project.repo.root / ".aeval" / "report.html").read_text()


def test_runs_of_two_models_are_compared_and_share_their_threads(project):
    request = project.open()
    weak = skill(suggestion(), suggestion("advice", level="LV2"), pool="builtin openai/a")
    threads = project.post(
        weak, skill(suggestion(), pool="codex openai/b", cases=[case(), case("b", "fail", "pass")])
    )
    assert len(threads) == 2
    assert "| `builtin openai/a` | 0/1 (0%) | 0/1 (0%) | 1/2 (50%) |" in request.summary
    assert "| `codex openai/b` | 1/2 (50%) | 2/2 (100%) | 1/1 (100%) |" in request.summary


def test_a_merge_request_that_touches_no_skill_gets_no_note(project):
    request = project.open(head={"README.md": "new\n"})
    project.post()
    assert not request.notes


def test_text_from_a_skill_never_becomes_a_command_a_mention_or_a_suggestion(project):
    text = "x\n/close\n\n```\n/merge\n```suggestion\nx\n```\n"
    text += "@all `a` ` @bob #1 !2 ~bug |\r/approve\n--> <b>@c</b>"
    request = project.open()
    told = Explanation(says=text, happened=text, instead=text, replay=text)
    found = suggestion(
        text, path=text, evidence=text, explanation=told, cases=[text], cites=[text], fingerprint=text
    )
    guess = suggestion(line=10, patch=project.patch("broken", text), validated=False)
    cases = [case(text, "fail", reason=text, excuse=text)]
    changes = [AssertionChange(text, text, text)]
    noisy = skill(found, path=text, reason=text, cases=cases, assertion_changes=changes, pool=text)
    for _ in range(2):
        project.save(noisy, skill(guess), removed=[text], model=text, grader=text)
        assert project.run_post()[0] == 0
    assert len(request.threads) == 2
    assert (request.commands, request.references) == ([], [])
    assert not any(note.suggestions for note in request.notes.values())


PIECES = [*"`\\|*_[]()<>\n\r '\".:é", "```", "@a", "#1", "/close", "<b>", "www.a.b", "&#64;a", "\u2028"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_stays_text(text):
    line = f"See {markdown.prose(text)} and {markdown.code(text)} {markdown.prose(text)}"
    body = markdown.paragraphs(line, markdown.table(["a"], [[line]]), markdown.quotation(text))
    assert (extract_commands(body)[1], find_references(body)) == ([], [])
    kinds = {child.type for token in MARKDOWN.parse(body) for child in token.children or []}
    assert kinds <= {"text", "code_inline"}


def test_reactions_after_the_last_pipeline_are_read_on_the_default_branch(project, monkeypatch):
    request = project.open()
    names = ["applied", "liked", "dismissed", "ignored"]
    found = [suggestion(name, fingerprint=name, level="LV2", line=3) for name in names]
    found[0].patch, found[0].validated = project.patch("broken", "mended"), True
    applied, *_ = project.post(skill(*found), grader="openai/judge")
    request.apply(applied)
    project.pull()
    _, liked, dismissed, ignored = project.post(skill(*found[1:]))
    request.react(liked, "thumbsup")
    request.react(ignored, "thumbsdown", project.gitlab.bot)
    request.resolve(dismissed)
    request.merge()
    for name, value in project.gitlab.default_branch_variables().items():
        monkeypatch.setenv(name, value)
    seen = reactions.read_late_reactions(GitLabClient(read_variables()))
    assert [(each.applied, each.thumbs_up, each.dismissed, each.thumbs_down) for each in seen] == [
        (True, False, False, False),
        (False, True, False, False),
        (False, False, True, False),
        (False, False, False, False),
    ]
    assert {(each.grader, each.merged_as) for each in seen} == {("openai/judge", request.merge_commit)}
    (project.repo.root / ".aeval" / "result.json").unlink()
    ledger = project.gitlab.git.tip("aeval-ledger")
    code, output = project.run_post(env=project.gitlab.default_branch_variables())
    assert code == 0 and "4 earlier threads" in output
    assert project.gitlab.git.tip("aeval-ledger") != ledger


def test_with_a_personal_token_its_owners_reactions_count(project, monkeypatch):
    request = project.open()
    project.save(skill(suggestion(level="LV2", line=10)))
    personal = dict.fromkeys(("GITLAB_TOKEN", "GITHUB_TOKEN"), project.forge.reviewer.token)
    assert project.run_post(env=request.variables() | personal)[0] == 0
    request.react(request.threads[0], "thumbsdown")
    request.resolve(request.threads[0])
    request.merge()
    for name, value in (project.forge.default_branch_variables() | personal).items():
        monkeypatch.setenv(name, value)
    (seen,) = reactions.read_late_reactions(connect(read_variables()))
    assert seen.thumbs_down and seen.dismissed


def test_autonomy_is_configured_by_the_target_branch_alone(project):
    trusting = "autonomy:\n  default_level: full\n  always_autonomous: ['skills/*']\n"
    request = project.open(head={MANIFEST: project.text(_10="broken"), "aeval.yaml": trusting})
    project.save(skill(suggestion(line=10, patch=project.patch("broken", "mended"))))
    head = request.head
    assert project.run_post("--apply")[0] == 0
    assert request.head == head
    project.repo.git("checkout", "-q", "main")
    project.repo.write({"aeval.yaml": trusting}).commit()
    project.repo.git("push", "-q", "origin", "main")
    project.repo.git("checkout", "-q", "feature")
    assert project.run_post()[0] == 0
    assert request.head == head
    assert project.run_post("--apply")[0] == 0
    assert b"mended" in project.gitlab.git.read("feature", MANIFEST)
    assert f"committed the fix in `{request.head[:12]}`" in request.summary
    assert any("aeval committed this fix" in note["body"] for note in request.threads[0]["notes"])


@pytest.mark.parametrize("mistake", ["autonomy: {always_escalte: [skills]}", "jobs: many"])
def test_a_mistake_in_the_target_branchs_settings_is_reported_and_turns_autonomy_off(project, mistake):
    request = project.open({"aeval.yaml": mistake}, {MANIFEST: project.text(_10="broken")})
    project.save(skill(suggestion(line=10, patch=project.patch("broken", "mended"))))
    status, printed = project.run_post("--apply")
    assert status == 0 and "aeval.yaml" in printed and "No fix is committed" in printed
    assert "No fix is committed" in request.summary


@pytest.mark.parametrize(
    ("user", "gate", "expected"),
    [("aeval-bot", True, [True, True]), ("reporter", False, [False, False]), ("nobody", True, [False])],
)
def test_doctor_checks_the_token_and_the_gate(project, monkeypatch, user, gate, expected):
    project.gitlab.pipelines_must_succeed = gate
    for name, value in (project.gitlab.variables() | {"GITLAB_TOKEN": f"token-of-{user}"}).items():
        monkeypatch.setenv(name, value)
    checks = diagnose()
    assert [ok for ok, _, _ in checks] == expected
    assert all(ok or remedy for ok, _, remedy in checks)


def test_a_failure_does_not_hide_the_skills_that_were_not_judged(project):
    request = project.open()
    project.post(skill(suggestion()), *(skill(path=f"skills/{name}", verdict="error") for name in "ab"))
    assert "1 of 3 skills failed" in request.summary and "2 skills couldn't be judged" in request.summary
