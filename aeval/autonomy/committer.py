"""Commits the fixes that earned it: never by force, never on unevaluated commits, and never twice.

A commit is claimed in the ledger before it is pushed and confirmed afterwards, so that a job which
dies in between leaves a record for the next pipeline to settle.
"""

from msgspec import Struct

from aeval.aice.branch import BRANCH
from aeval.autonomy.commits import Series
from aeval.autonomy.history import AuditLine, DecisionHistory, OwnFix
from aeval.autonomy.records import CiJob, Decision
from aeval.git import Git, GitFailed
from aeval.records.result import Result, SkillResult, Suggestion
from aeval.report.gone import Trace


class DecidedFinding(Struct, kw_only=True):
    skill: SkillResult
    suggestion: Suggestion
    trace: Trace
    decision: Decision
    line: AuditLine
    turned_down: bool


class Committer:
    def __init__(self, result: Result, job: CiJob, git: Git, head: str) -> None:
        self._result, self._job, self._git, self._head = result, job, git, head
        self._tip = head
        self.claimed: dict[str, OwnFix] = {}
        """By fingerprint."""

    def obstacle(self) -> str:
        """Why nothing can be committed now, or ""."""
        job = self._job
        if not job.writable or job.branch in ("", BRANCH):
            return "The request is closed, or its branch is in a fork."
        if self._result.dirty or self._result.interrupted:
            return "The run was interrupted, or tested uncommitted changes."
        if not job.current or self._git.remote_tip(job.branch) != self._head:
            return "The branch has commits that aeval hasn't evaluated."
        return ""

    def claim(self, history: DecisionHistory, candidates: dict[str, DecidedFinding], obstacle: str) -> None:
        """Builds the commits and logs them. Every earned fix that gets none is told why."""
        self.claimed = {}
        ready = {key: each for key, each in candidates.items() if self._is_ready(each, history, obstacle)}
        series = Series(self._git, self._head)
        for group in _groups(ready):
            members = [ready[key] for key in group if key in ready]
            try:
                if len(members) < len(group):
                    raise ValueError("it only works together with a fix that hasn't earned a commit")
                commit = series.add([(each.skill, each.suggestion) for each in members])
            except (ValueError, GitFailed) as error:
                for each in members:
                    each.decision.note = f"It can't be committed: {error}."
                continue
            for each in members:
                fix = self.claimed[each.suggestion.fingerprint] = OwnFix(
                    decided=each.line,
                    commit=commit.id,
                    before=commit.before,
                    skill=each.skill.path,
                    trace=each.trace,
                )
                history.record(each.line, "committing", fix=fix)
        self._tip = series.tip

    def _is_ready(self, candidate: DecidedFinding, history: DecisionHistory, obstacle: str) -> bool:
        decision = candidate.decision
        earlier = history.fixes.get(candidate.suggestion.fingerprint)
        own = history.own_fix(candidate.line.situation_id)
        retried = own and own.decided.head == self._head
        if own and retried and own.state == "committed":
            decision.commit = own.commit
        elif not decision.earned:
            pass
        elif earlier and earlier.state != "withdrawn" and not (retried and earlier.state == "committing"):
            decision.note = f"aeval has made this fix once already, as {earlier.commit[:12]}."
        elif candidate.turned_down:
            decision.note = "A reviewer has turned it down."
        else:
            decision.note = obstacle
            return not obstacle
        return False

    def push(self) -> str:
        """Returns why it failed, or ""."""
        try:
            # Checked again because a plain push would also revive a deleted branch, or undo a rewind.
            if problem := self.obstacle():
                return problem
            self._git.push(self._tip, self._job.branch)
        except GitFailed as error:
            if self._git.remote_tip(self._job.branch) != self._tip:  # Else only the answer was lost.
                return f"The push was refused: {error}."
        return ""

    def confirm(self, history: DecisionHistory, *, pushed: bool) -> None:
        for fingerprint, ours in self.claimed.items():
            logged = history.fixes.get(fingerprint)
            if not logged or logged.commit != ours.commit or logged.state == "withdrawn":
                if not pushed:  # A twin of this job has claimed it since, and will confirm it.
                    continue
                history.record(ours.decided, "committing", fix=ours)
            if history.fixes[fingerprint].state == "committing":
                history.confirm(ours, "committed" if pushed else "withdrawn")


def _groups(ready: dict[str, DecidedFinding]) -> list[list[str]]:
    """The fingerprints of the ready fixes, each with all that it was validated together with."""
    groups: list[list[str]] = []
    for fingerprint, candidate in ready.items():
        group = [fingerprint, *candidate.suggestion.needs]
        for other in [each for each in groups if not set(group).isdisjoint(each)]:
            groups.remove(other)
            group = other + group
        groups.append(list(dict.fromkeys(group)))
    return groups
