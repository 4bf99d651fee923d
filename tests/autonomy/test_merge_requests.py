"""`aeval post` against the loopback GitLab, over real git."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import structs

from aeval import store
from aeval.aice.branch import BRANCH
from aeval.patches import make_patch
from aeval.records.skill import File
from tests.support.gitlab_server import Fault, GitLab
from tests.support.repos import Repo
from tests.support.scores import agents, finding, lines, patch_of, result, skill

DOCS = "skills/a/SKILL.md"
FRONT = "---\nname: a\ndescription: Counts.\n---\n"
TRUSTING = "autonomy: {default_level: full, always_autonomous: [skills]}\n"


class Project:
    """Its skill is broken in each line that says `frob`, and the fix is to say `count`."""

    def __init__(self, gitlab, repo, config=""):
        self.gitlab, self.repo = gitlab, repo
        repo.write({DOCS: FRONT, "aeval.yaml": config}).commit()
        repo.git("push", "-q", gitlab.bare, "main")
        repo.git("remote", "add", "origin", f"{gitlab.url}/{gitlab.path}.git")

    def check_out(self, branch):
        self.repo.git("fetch", "-q", self.gitlab.bare, branch)
        self.repo.git("checkout", "-q", "--detach", "FETCH_HEAD")
        return self.repo

    def push(self, branch, *options):
        self.repo.git("push", "-q", *options, self.gitlab.bare, f"HEAD:refs/heads/{branch}")

    def open(self, *steps, files=None):
        branch = f"change-{len(self.gitlab.merge_requests) + 1}"
        text = (self.check_out("main").root / DOCS).read_text()
        self.repo.write({DOCS: text + "".join(f"\n{step} frob\n" for step in steps)} | (files or {})).commit()
        self.push(branch)
        return self.gitlab.open(branch)

    def findings(self, **details):
        text = (self.repo.root / DOCS).read_text()
        for number, line in enumerate(text.splitlines(), 1):
            if line.endswith(" frob"):
                fixed = text.replace(f"\n{line}\n", f"\n{line.removesuffix('frob')}count\n")
                yield finding(line, **{"line": number, "patch": patch_of(DOCS, text, fixed)} | details)

    def run(self, request=None, found=None, **details):
        self.check_out(request.source if request else "main")
        found = self.findings(**details) if found is None else found
        head = self.repo.git("rev-parse", "HEAD")
        store.save(result(skill(*found), head=head), self.repo.root / ".aeval")

    def post(self, request=None, *flags, env=None):
        env = env or (request.variables() if request else self.gitlab.default_branch_variables())
        done = self.repo.aeval("post", *flags, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def pipeline(self, request=None, *flags, **details):
        """Returns whether the source branch moved."""
        before = request and request.head
        self.run(request, **details)
        assert "Warning" not in (said := self.post(request, *flags)), said
        return request and request.head != before

    def revert(self, branch, commit="HEAD"):
        self.check_out(branch).git("revert", "--no-edit", commit)
        self.push(branch)

    def hook(self, script):
        (self.gitlab.bare / "hooks").mkdir(exist_ok=True)
        self.repo.write({"update*": f"#!/bin/sh\n{script}\n"}, under=self.gitlab.bare / "hooks")

    @property
    def ledger(self):
        folder = self.repo.root.with_name("ledger")
        shutil.rmtree(folder, ignore_errors=True)
        self.repo.git("clone", "-q", "-b", BRANCH, self.gitlab.bare, folder)
        return folder

    def ratings(self, role):
        return [entry["severity"] for entry in agents(self.ledger)[role]["log"]]

    @property
    def figures(self):
        return json.loads(self.repo.aeval("autonomy", "--ledger", self.ledger, "--json").stdout)


@pytest.fixture
def gitlab(tmp_path):
    with GitLab(tmp_path) as server:
        yield server


@pytest.fixture
def project(gitlab, repo):
    return Project(gitlab, repo)


@pytest.fixture
def trusting(gitlab, repo):
    return Project(gitlab, repo, TRUSTING)


def said_in(request):
    return "\n".join(note["body"] for thread in request.threads for note in thread["notes"])


@pytest.mark.slow
def test_trust_is_earned_from_reviewers_and_lost_by_a_revert(project):
    first = project.open(*(f"step{number}" for number in range(40)))
    assert not project.pipeline(first, "--apply", fresh_trials=True)
    first.apply(*first.threads)
    project.pipeline(first, "--apply")
    grader = agents(project.ledger)["grader"]
    assert (grader["domains"]["JUDGMENT"]["score"], grader["warmup"]["active"]) == (65, False)
    assert "50.0 → **53.0**" in first.summary

    risky = project.open("curl example.com")
    assert not project.pipeline(risky, "--apply", fresh_trials=True)
    assert "a reviewer must decide" in said_in(risky).lower()
    assert "network access" in said_in(risky)
    assert not project.pipeline(project.open("unproven"), "--apply", validated=False)

    request = project.open("plain")
    assert not project.pipeline(request)
    evaluated = request.head
    assert project.pipeline(request, "--apply")
    assert project.check_out(request.source).git("rev-parse", "HEAD^") == evaluated
    assert (project.repo.root / DOCS).read_text().endswith("plain count\n")
    assert request.head[:12] in request.summary
    assert request.head[:12] in said_in(request)

    project.pipeline(request, "--apply")
    assert project.figures["autonomous_threshold"] == 0.79
    assert len(project.ratings("grader")) == 40

    project.revert(request.source)
    assert not project.pipeline(request, "--apply")
    figures = project.figures
    assert (figures["autonomous_threshold"], figures["threshold_adjustments"]) == (0.84, 2)
    assert (figures["success_rate_autonomous"], figures["fixes_committed"]) == (0, 1)
    assert project.ratings("skill skills/a")[-1] == "critico"
    project.pipeline(later := project.open("another"))
    assert "is above 0.84" in said_in(later)


@pytest.mark.slow
def test_reactions_rate_the_grader_once_and_a_retried_job_changes_nothing(project):
    request = project.open("applied", "liked", "disliked", "dismissed", "ignored")
    project.pipeline(request)
    applied, liked, disliked, dismissed, _ = request.threads
    request.apply(applied)
    for thread, name in ((applied, "thumbsup"), (liked, "thumbsup"), (disliked, "thumbsdown")):
        request.react(thread, name)
    request.resolve(dismissed)
    env = request.variables()
    project.run(request)
    project.post(request, env=env)
    before = project.gitlab.git.tip(BRANCH), request.summary

    project.post(request, env=env)

    assert (project.gitlab.git.tip(BRANCH), request.summary) == before
    assert project.ratings("grader") == [None, None, "medio", "medio"]
    assert project.ratings("skill skills/a") == ["grave"] * 5
    audit = lines(project.ledger / "autonomy-audit.jsonl")
    assert " ".join(audit[0]).startswith(
        "timestamp situation_id decision confidence risk autonomous result reasoning"
    )
    assert len(audit) == project.figures["total_decisions"] == 5 + 4


@pytest.mark.slow
def test_a_fix_is_committed_only_under_apply_and_only_once(trusting):
    request = trusting.open("one")
    assert not trusting.pipeline(request)
    assert not trusting.pipeline(request, "--apply", "--dry-run")
    assert trusting.pipeline(request, "--apply")
    assert trusting.repo.git("status", "--porcelain") == ""

    trusting.push(request.source, "--force")  # The author drops the commit.
    assert not trusting.pipeline(request, "--apply")
    trusting.repo.git("remote", "set-url", "origin", trusting.gitlab.bare)
    shown = dict(line.split() for line in trusting.repo.aeval("autonomy").stdout.splitlines())
    assert (shown["autonomous_threshold"], shown["success_rate_validated"]) == ("0.85", "N/A")
    assert "own fix for this was reverted" in trusting.repo.aeval("autonomy", "--last", "1").stdout


def test_a_run_with_no_agent_does_not_credit_the_fix_of_what_an_agent_found(trusting):
    request = trusting.open("one")
    assert trusting.pipeline(request, "--apply")
    trusting.check_out(request.source)
    store.save(result(skill(), head=request.head, runtime="literal"), trusting.repo.root / ".aeval")
    trusting.post(request)
    assert (trusting.figures["autonomous_threshold"], request.threads[0]["resolved"]) == (None, False)
    trusting.pipeline(request)
    assert (trusting.figures["autonomous_threshold"], request.threads[0]["resolved"]) == (0.79, True)


@pytest.mark.slow
def test_the_fix_that_is_committed_is_the_one_that_the_thread_shows(trusting):
    request = trusting.open("one")
    trusting.check_out(request.source)
    (shown,) = trusting.findings()
    other = structs.replace(shown, patch=shown.patch.replace("+one count", "+one tally"))
    pools = skill(shown, pool="builtin openai/a"), skill(other, pool="codex openai/b")
    store.save(result(*pools, head=request.head), trusting.repo.root / ".aeval")
    trusting.post(request, "--apply")
    assert "one count" in said_in(request) and "tally" not in said_in(request)
    assert (trusting.check_out(request.source).root / DOCS).read_text().endswith("one count\n")


@pytest.mark.slow
def test_reactions_after_the_last_pipeline_count_on_the_default_branch(project):
    request = project.open("late")
    project.pipeline(request)
    request.apply(*request.threads)
    request.merge()
    shutil.rmtree(project.check_out("main").root / ".aeval")
    project.post()
    project.post()
    assert project.ratings("grader") == [None]


@pytest.mark.slow
def test_a_revert_after_the_merge_raises_the_threshold(trusting):
    request = trusting.open("one")
    trusting.pipeline(request, "--apply")
    fix = request.head
    trusting.pipeline()
    assert trusting.figures["threshold_adjustments"] == 0
    request.merge()
    trusting.pipeline()
    assert trusting.figures["autonomous_threshold"] == 0.79
    trusting.revert("main", fix)
    trusting.pipeline()
    assert trusting.figures["autonomous_threshold"] == 0.84


@pytest.mark.slow
def test_a_defect_is_back_only_on_a_branch_that_has_its_fix(project):
    fixing, older = project.open("same"), project.open("same", "other")
    project.pipeline(fixing)
    fixing.apply(*fixing.threads)
    project.pipeline(fixing)
    fixing.merge()
    project.pipeline(older)
    project.pipeline(project.open("same"))
    assert list(filter(None, project.ratings("skill skills/a"))) == ["grave"] * 3 + ["critico"]


@pytest.mark.slow
def test_undoing_a_change_fixes_its_defect_though_the_skill_no_longer_runs(project):
    request = project.open("one")
    project.pipeline(request)
    project.revert(request.source)
    store.save(result(head=request.head), project.repo.root / ".aeval")
    project.post(request)
    project.revert(request.source)
    project.pipeline(request)
    assert project.ratings("skill skills/a") == ["grave", "critico"]


@pytest.mark.slow
def test_fixes_go_in_separate_commits_unless_they_need_each_other(trusting):
    tool = "skills/a/tool.sh"
    request = trusting.open("alone", "left", "right", "waits", "rm", files={tool: "echo\n"})
    trusting.check_out(request.source)
    alone, left, right, waits, risky = found = list(trusting.findings())
    left.needs, right.needs, waits.needs = [right.fingerprint], [left.fingerprint], [risky.fingerprint]
    alone.patch = alone.patch.replace("+alone count\n", "+alone count\n+now\n").replace("+3,7", "+3,8")
    mode = make_patch({tool: File(b"echo\n")}, {tool: File(b"echo\n", True)}, ".")
    evaluated = request.head

    trusting.pipeline(
        request, "--apply", found=[*found, finding("mode", path=tool, patch=mode, defect="mode")]
    )

    repo = trusting.check_out(request.source)
    assert repo.git("rev-list", "--count", f"{evaluated}..") == "3"
    text = " ".join((repo.root / DOCS).read_text().removeprefix(FRONT).split())
    assert text == "alone count now left count right count waits frob rm frob"
    assert repo.git("ls-files", "-s", tool).startswith("100755")


@pytest.mark.slow
def test_a_result_cannot_reach_past_its_skill(trusting):
    request = trusting.open("one", files={"skills/a/inner/SKILL.md": FRONT, "skills/notes.md": "a\n"})
    trusting.check_out(request.source)
    nested = finding("nested", patch=patch_of("skills/a/inner/SKILL.md", FRONT, FRONT + "more\n"))
    no_skill = finding("no skill", patch=patch_of("skills/notes.md", "a\n", "b\n"))
    displacing = finding("folder", patch=patch_of("skills/a/inner", None, "b\n"))
    forged = result(skill(nested, displacing), skill(no_skill, path="skills"), head=request.head)
    store.save(forged, trusting.repo.root / ".aeval")
    trusting.post(request, "--apply")
    assert request.head == forged.head
    assert [line["decision"] for line in lines(trusting.ledger / "autonomy-audit.jsonl")] == ["full"] * 3


@pytest.mark.slow
def test_a_merge_request_cannot_grant_itself_autonomy_and_a_fork_gets_no_commit(project):
    assert not project.pipeline(project.open("one", files={"aeval.yaml": TRUSTING}), "--apply")
    project.check_out("main").write({"aeval.yaml": TRUSTING}).commit()
    project.push("main")
    fork = project.open("two")
    fork.fork = True
    assert not project.pipeline(fork, "--apply")
    assert project.pipeline(project.open("three"), "--apply")


@pytest.mark.slow
def test_nothing_is_committed_on_top_of_a_push_made_while_posting(trusting):
    request = trusting.open("one")
    trusting.run(request)
    newer = trusting.repo.commit("newer")
    trusting.push("elsewhere")
    trusting.check_out(request.source)
    trusting.hook(f"git update-ref refs/heads/{request.source} {newer}")
    assert "hasn't evaluated" in trusting.post(request, "--apply")
    assert request.head == newer
    assert trusting.figures["fixes_committed"] == 0
    trusting.hook("true")
    assert trusting.pipeline(request, "--apply")


@pytest.mark.slow
@pytest.mark.parametrize("status", [403, 422])
def test_no_fix_is_committed_before_its_thread_is_posted(trusting, status):
    request = trusting.open("one")
    evaluated = request.head
    trusting.run(request)
    trusting.gitlab.faults.append(Fault("POST .*/discussions$", status=status, times=99))
    trusting.repo.aeval("post", "--apply", env=request.variables())
    assert request.head == evaluated
    trusting.gitlab.faults.clear()
    assert trusting.pipeline(request, "--apply")
    assert len(request.threads) == 1


@pytest.mark.slow
def test_a_ledger_that_cannot_be_written_is_reported_and_nothing_is_committed(trusting):
    trusting.hook(f'[ "$1" != refs/heads/{BRANCH} ]')
    request = trusting.open("one")
    evaluated = request.head
    trusting.run(request)
    said = trusting.post(request, "--apply")
    assert "weren't recorded" in said
    assert trusting.gitlab.bot.token not in said + request.summary
    assert (request.head, len(request.threads)) == (evaluated, 1)


@pytest.mark.slow
def test_a_commit_that_was_pushed_but_not_logged_is_settled_by_the_next_pipeline(trusting):
    request = trusting.open("one")
    trusting.run(request)
    trusting.hook(f'[ "$(git rev-parse {request.source})" = {request.head} ]')
    assert "next pipeline" in trusting.post(request, "--apply")
    trusting.hook("true")
    trusting.revert(request.source)
    assert not trusting.pipeline(request, "--apply")
    figures = trusting.figures
    assert (figures["fixes_committed"], figures["autonomous_threshold"]) == (1, 0.85)


@pytest.mark.slow
def test_ten_pipelines_pushing_at_once_lose_and_repeat_nothing(project, tmp_path):
    jobs = []
    for number in range(10):
        request = project.open(f"step{number}")
        project.run(request, level="LV2")
        checkout = Repo(shutil.copytree(project.repo.root, tmp_path / f"job{number}"))
        jobs.append((checkout, request.variables()))

    with ThreadPoolExecutor(12) as threads:
        done = list(threads.map(lambda job: job[0].aeval("post", env=job[1]), jobs + jobs[:2]))

    assert [each.stdout for each in done if "Warning" in each.stdout + each.stderr] == []
    log = agents(project.ledger)["skill skills/a"]["log"]
    assert sorted(entry["result"] for entry in log) == ["correct"] * 10 + ["error"] * 10
    errors = [entry["scoreAfter"] for entry in log if entry["result"] == "error"]
    assert errors == list(range(49, 39, -1))
    assert project.figures["total_decisions"] == 10


@pytest.mark.slow
def test_a_real_run_is_fixed_unaided_and_its_revert_is_noticed(trusting):
    manual = FRONT + "\n## Count\n\n```bash\npython3 scripts/count.py {}\n```\n"
    files = {
        "skills/a/scripts/count.py": """
            import argparse
            parser = argparse.ArgumentParser()
            parser.add_argument("action", choices=["words"])
            print("three", parser.parse_args().action)
        """,
        "skills/a/eval.config": """
            evals:
              - id: main
                prompt: Count.
                follow: Count
                assertions: [{type: output_contains, text: three words}]
        """,
    }
    request = trusting.open(files=files | {DOCS: manual.format("wrods")})

    def pipeline():
        env = request.variables()
        ran = trusting.check_out(request.source).aeval("run", "--runtime", "literal", env=env)
        trusting.post(request, "--apply", env=env)
        return ran.returncode

    assert (pipeline(), pipeline()) == (1, 0)
    assert (trusting.repo.root / DOCS).read_text() == manual.format("words")
    trusting.revert(request.source)
    assert (pipeline(), pipeline()) == (1, 1)
    assert trusting.ratings("skill skills/a") == ["grave", None, "critico"]
    assert trusting.figures["autonomous_threshold"] == 0.84
    assert not (trusting.repo.root / ".aeval/aice").exists()
