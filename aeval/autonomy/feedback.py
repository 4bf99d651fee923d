"""What became of earlier suggestions: reviewers' reactions, and the fate of aeval's own commits."""

from aeval.aice.agent import RatedAgent
from aeval.aice.feed import Occasion, event_id, grader_agent
from aeval.aice.ledger import Ledger
from aeval.aice.records import Rating, Severity
from aeval.autonomy.history import DecisionHistory, Fate, Lesson, OwnFix, situation
from aeval.autonomy.records import CiJob, Reaction
from aeval.config.autonomy import AutonomyConfig
from aeval.git import Git
from aeval.records.result import Result, SkillResult
from aeval.report.findings import skills_by_path
from aeval.report.gone import is_gone, reports

WATCHED = 200
"""How many of its latest commits aeval watches for a revert on the default branch."""


def take_reaction(
    ledger: Ledger, history: DecisionHistory, reaction: Reaction, occasion: Occasion
) -> RatedAgent | None:
    """A thread counts as at most one approval and one rejection. Returns the grader, if it counted."""
    key = situation(reaction.merge_request, reaction.fingerprint)
    own = history.own_fix(key)
    if own and reaction.merged_as and not own.merged_as:
        history.record(own.decided, "merged", merged_as=reaction.merged_as)
    ratings = _ratings(reaction, key, occasion.run, own_fix=bool(own))
    if not ratings:
        return None

    decided = history.decided[key]
    if decided and not own:
        fate: Fate = "rejected" if ratings[-1].severity else "accepted"
        if key not in history.judged or history.judged[key].result != fate:
            history.record(decided[-1], fate)
    author = decided[0] if decided else reaction
    grader = grader_agent(ledger, author.grader, author.thinking, occasion.project)
    if grader.state.active:
        for rating in ratings:
            grader.rate(rating)
    return grader


def _ratings(reaction: Reaction, key: str, run: str, *, own_fix: bool) -> list[Rating]:
    """The grader's ratings from one thread: any approval, then any rejection."""

    def rating(severity: Severity | None, what: str, *, implicit: bool = False) -> Rating:
        event, note = event_id(key, severity or "correct"), f"{what}: {key}"
        return Rating(id=event, domain="JUDGMENT", severity=severity, note=note, implicit=implicit, run=run)

    ratings = []
    if reaction.thumbs_up:
        ratings.append(rating(None, "Thumbs up"))
    elif reaction.applied and not own_fix:
        ratings.append(rating(None, "Suggestion applied", implicit=True))
    if reaction.thumbs_down:
        ratings.append(rating("medio", "Thumbs down"))
    elif reaction.dismissed and not reaction.applied and not own_fix:  # Applying resolves a thread too.
        ratings.append(rating("medio", "Resolved with the defect still there", implicit=True))
    return ratings


def follow_fixes(
    history: DecisionHistory, result: Result, job: CiJob, git: Git, head: str, config: AutonomyConfig
) -> None:
    """Looks at `head` for aeval's earlier commits: on their merge request, and after it on its target."""
    watched = _watched(history, job)
    if not watched:
        return
    # A forge shows a push with a delay, so the head on which we committed can still pass for the newest.
    if any(fix.decided.head == head for fix in watched) and git.remote_tip(job.branch) != head:
        return
    files = git.files(head, sorted({path for fix in watched for path in fix.before}))
    skills = skills_by_path(result)
    for fix in watched:
        undone = all(files[path] == before for path, before in fix.before.items())
        if fix.state == "committing":
            if git.contains(head, fix.commit) or (fix.merged_as and not undone):
                history.confirm(fix, "committed")
            elif job.merge_request and head != fix.decided.head:
                history.confirm(fix, "lost")
        if fix.state not in ("committed", "stayed"):
            continue
        fate: Lesson | None = "reverted" if undone else _fate(fix, result, skills.get(fix.skill, []), job)
        if (
            fate
            and fate != fix.state
            and (job.merge_request or git.contains(head, fix.merged_as or fix.commit))
        ):
            history.learn(fix, fate, config)


def _watched(history: DecisionHistory, job: CiJob) -> list[OwnFix]:
    prefix = situation(job.merge_request, "") if job.merge_request else ""
    live = (fix for fix in history.fixes.values() if fix.state in ("committing", "committed", "stayed"))
    return [fix for fix in live if fix.decided.situation_id.startswith(prefix)][-WATCHED:]


def _fate(fix: OwnFix, result: Result, skills: list[SkillResult], job: CiJob) -> Lesson | None:
    """What became of a fix that is still in place; None if this result can't tell. A merged one stayed."""
    if any(reports(skill, fix.trace.fingerprint) for skill in skills):
        return "failed"
    if not job.merge_request or is_gone(fix.trace, result, skills, edited=True):
        return "stayed"
    return None
