"""All that `aeval post` does with the ledger: rate, learn, decide, and commit the fixes that earned it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from aeval.aice.branch import BRANCH, LedgerBranch, open_branch
from aeval.aice.feed import SKILL, Occasion, grader_agent, rate_skills
from aeval.aice.findings import FindingsLog
from aeval.aice.ledger import Ledger, open_ledger
from aeval.aice.logs import now
from aeval.aice.remote import origin_of
from aeval.aice.views import ScoreChange, pool_views, score_change
from aeval.autonomy.committer import Committer, DecidedFinding
from aeval.autonomy.decide import decide
from aeval.autonomy.feedback import follow_fixes, take_reaction
from aeval.autonomy.history import AuditLine, DecisionHistory, situation
from aeval.autonomy.records import CiJob, Decision, Reaction, Settlement
from aeval.config.autonomy import AutonomyConfig
from aeval.errors import AevalError
from aeval.git import Git
from aeval.records.result import Result, Suggestion
from aeval.report.findings import findings, skills_by_path
from aeval.report.gone import has_whole_change, trace_of

Announce = Callable[[Settlement], None]
"""Posts the threads before a fix is pushed: a job that died after the push could never post them."""


def settle(
    result: Result,
    job: CiJob,
    reactions: list[Reaction],
    config: AutonomyConfig,
    *,
    apply: bool = False,
    dry_run: bool = False,
    announce: Announce = lambda settlement: None,
) -> Settlement:
    """Trouble with git or the ledger comes back as warnings: it changes no verdict."""
    settler = _Settler(result, job, reactions, config)
    try:
        return settler.on_branch(announce, apply=apply, dry_run=dry_run)
    except (AevalError, OSError) as error:
        warning = (
            f"AICE scores and autonomy decisions weren't recorded on the branch {BRANCH}, and no fix was "
            f"committed: {error}. The token must be allowed to push to that branch."
        )
        return Settlement(decisions=settler.unrecorded(), warnings=[warning])


class _Settler:
    def __init__(self, result: Result, job: CiJob, reactions: list[Reaction], config: AutonomyConfig) -> None:
        self.result, self.job, self.reactions, self.config = result, job, reactions, config
        self.head = result.source_head or result.head or ""
        self.scope = f"!{job.merge_request}" if job.merge_request else job.branch
        self.candidates: dict[str, DecidedFinding] = {}

    def on_branch(self, announce: Announce, *, apply: bool, dry_run: bool) -> Settlement:
        remote = origin_of(self.job.root, self.job.token, self.job.server)
        git = Git(self.job.root, remote)
        self.head = self.head or git("rev-parse", "HEAD")
        committer = Committer(self.result, self.job, git, self.head)
        obstacle = "This is a dry run." if dry_run else "`aeval post` ran without --apply."
        if apply and not dry_run:
            obstacle = committer.obstacle()

        def record(ledger: Ledger) -> Settlement:
            """Runs again, from the start, whenever another pipeline wins the race to push."""
            history = DecisionHistory(ledger)
            changes = self._rate(ledger, history, git)
            self._decide(ledger, history)
            if self.job.merge_request and self.job.current:
                committer.claim(history, self.candidates, obstacle)
                for fingerprint, each in self.candidates.items():
                    if fingerprint not in committer.claimed:
                        each.line.reasoning = f"{each.line.reasoning} {each.decision.note}".strip()
                        history.log_decision(each.line)
            return Settlement(
                decisions=self._decisions(),
                changes=changes,
                warnings=[f"{BRANCH}:{line}" for line in ledger.damage],
            )

        with open_branch(remote) as branch:
            settlement = branch.read(record) if dry_run else branch.update(record, f"Record {self.scope}")
            if committer.claimed:
                _commit(committer, branch, settlement, announce)
            with open_ledger(branch.folder) as ledger:
                settlement.pools = pool_views(ledger)
        return settlement

    def unrecorded(self) -> dict[str, Decision]:
        """The decisions as far as we got with the ledger, or else as with no history."""
        if not self.candidates:
            with tempfile.TemporaryDirectory() as folder, open_ledger(Path(folder)) as ledger:
                self._decide(ledger, DecisionHistory(ledger))
        for decision in self._decisions().values():
            if decision.earned and not decision.commit:
                decision.note = "The ledger couldn't be written."
        return self._decisions()

    def _rate(self, ledger: Ledger, history: DecisionHistory, git: Git) -> list[ScoreChange]:
        job = self.job
        current = job.current if job.merge_request else git.remote_tip(job.branch) == self.head
        occasion = Occasion(
            scope=self.scope,
            run=f"{self.scope} {self.head[:12]} {job.pipeline}".strip(),
            commit=self.head,
            project=job.root.name,
            current=current,
            whole_change=bool(job.merge_request) and has_whole_change(self.result),
            contains=lambda commit: git.contains(self.result.head or self.head, commit),
        )
        agents = rate_skills(ledger, self.result, occasion)
        for reaction in self.reactions:
            if grader := take_reaction(ledger, history, reaction, occasion):
                agents[grader.id] = grader
        if merged := {f"!{each.merge_request}": each.merged_as for each in self.reactions if each.merged_as}:
            FindingsLog(ledger).carry_over(merged)
        if current and git.has_commit(self.head):
            follow_fixes(history, self.result, job, git, self.head, self.config)
        named = ((agent, agent.state.role.removeprefix(SKILL)) for agent in agents.values())
        return [change for agent, name in named if (change := score_change(agent, name, occasion.run))]

    def _decide(self, ledger: Ledger, history: DecisionHistory) -> None:
        result, job = self.result, self.job
        # A muted test has a thread too, but no fix to decide on.
        if not (found := [each for each in findings(result) if each.suggestion.defect != "muted"]):
            return
        grader = grader_agent(ledger, result.grader, result.thinking, job.root.name).state
        turned_down = {each.fingerprint for each in self.reactions if each.thumbs_down or each.dismissed}
        skills = skills_by_path(result)
        for finding in found:
            skill, suggestion = finding.skill, finding.suggestion
            decision = decide(suggestion, skill, self.config, history, grader)
            self.candidates[suggestion.fingerprint] = DecidedFinding(
                skill=skill,
                suggestion=suggestion,
                trace=trace_of(suggestion, result, skills[skill.path]),
                decision=decision,
                line=self._audit_line(suggestion, decision),
                turned_down=suggestion.fingerprint in turned_down,
            )

    def _audit_line(self, suggestion: Suggestion, decision: Decision) -> AuditLine:
        return AuditLine(
            timestamp=now(),
            situation_id=situation(self.job.merge_request, suggestion.fingerprint),
            decision=decision.level,
            confidence=decision.confidence,
            risk=decision.risk,
            autonomous=False,
            result="escalated" if decision.level == "escalate" else "suggested",
            reasoning=f"{decision.reason}.",
            factors={factor.name: factor.value for factor in decision.factors + decision.risks},
            head=self.head,
            defect=suggestion.defect,
            grader=self.result.grader,
            thinking=self.result.thinking,
        )

    def _decisions(self) -> dict[str, Decision]:
        return {fingerprint: each.decision for fingerprint, each in self.candidates.items()}


def _commit(committer: Committer, branch: LedgerBranch, settlement: Settlement, announce: Announce) -> None:
    problem = ""
    try:
        announce(settlement)
    except AevalError as error:
        problem = f"Its thread couldn't be posted first: {error}"
    try:
        problem = problem or committer.push()
        for fingerprint, fix in committer.claimed.items():
            decision = settlement.decisions[fingerprint]
            decision.commit, decision.note = (None, problem) if problem else (fix.commit, "")
        if problem:
            settlement.warnings.append(f"No fix was committed. {problem}")
        branch.update(
            lambda ledger: committer.confirm(DecisionHistory(ledger), pushed=not problem), "Record fixes"
        )
    except (AevalError, OSError) as error:
        settlement.warnings.append(f"The next pipeline will log what became of aeval's commit: {error}.")
