"""Turns a result into ratings of its skills."""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from aeval.aice.agent import RatedAgent
from aeval.aice.findings import FindingsLog, Sighting
from aeval.aice.ledger import Ledger, local_folder, open_ledger
from aeval.aice.records import GRADER, Domain, Identity, ModelSetting, Rating, Severity
from aeval.aice.scoring import STREAK_PAY
from aeval.errors import AevalError
from aeval.git import Git
from aeval.records.result import OTHER_MACHINES, CaseResult, Defect, Result, SkillResult
from aeval.report.gone import Trace, trace_of
from aeval.text import one_line

HUMAN = "human"
SKILL = "skill "
"""A skill's role is this and its path."""
DOMAIN_OF: dict[Defect, Domain] = {
    "interpreter": "TECH",
    "crash": "TECH",
    "wrong_result": "TECH",
    "path": "OPS",
    "mode": "OPS",
    "line_endings": "OPS",
    "dependency": "OPS",
    "not_shipped": "OPS",
    "setup": "OPS",
    "procedure": "JUDGMENT",
    "interface": "COMMS",
    "instructions": "COMMS",
    "frontmatter": "ORCH",
    "triggering": "ORCH",
    "reference": "COMMS",
    "plugin": "ORCH",
    "host": "ORCH",
    **dict.fromkeys(OTHER_MACHINES, "OPS"),
}
# With no agent, a pass says nothing of judgment or of triggering.
LITERAL_DOMAINS: tuple[Domain, ...] = ("TECH", "OPS", "COMMS")
AGENT_DOMAINS: tuple[Domain, ...] = (*LITERAL_DOMAINS, "JUDGMENT", "ORCH")


class Occasion(Struct, frozen=True, kw_only=True):
    """Where a result came from, which decides what counts as the same event."""

    scope: str
    """A finding counts once in this merge request or branch, until it is fixed."""
    run: str
    """A pass counts once in this run, which a retried job shares with the first attempt."""
    commit: str | None
    project: str | None = None
    current: bool = True
    """Nothing newer has been pushed, so this result can show that a finding went or came back."""
    whole_change: bool = False
    """The result has every skill that a merge request touches."""
    contains: Callable[[str], bool] = lambda commit: False
    """Whether a commit is in the history of what was evaluated."""


class _Fault(Struct, kw_only=True):
    """A finding or a fabrication, and how it is rated."""

    key: str
    trace: Trace
    domain: Domain
    severity: Severity
    category: str
    note: str


def record_run(result: Result, root: Path) -> list[str]:
    """Rates a local run in the ledger under `.aeval/`. Returns warnings: scores never change a verdict."""
    folder = local_folder(root)
    commit = None if result.dirty else result.head
    try:
        scope = Git(root).ask("symbolic-ref", "--short", "HEAD") or result.head or "local"
        occasion = Occasion(scope=scope, run=result.id, commit=commit, project=root.name)
        with open_ledger(folder) as ledger:
            rate_skills(ledger, result, occasion)
    except (AevalError, OSError, ValueError) as error:
        return [f"AICE scores weren't recorded in {folder}: {error}"]
    return [f"{folder}/{line}" for line in ledger.damage]


def rate_skills(ledger: Ledger, result: Result, occasion: Occasion) -> dict[str, RatedAgent]:
    """Returns the agents of the skills that had something to rate, by id."""
    findings = FindingsLog(ledger)
    if occasion.current and occasion.whole_change:
        findings.close_untouched(occasion.scope, occasion.commit, {skill.path for skill in result.skills})
    rated = (_rate_skill(ledger, findings, result, skill, occasion) for skill in result.skills)
    return {agent.id: agent for agent in rated if agent}


def _rate_skill(
    ledger: Ledger, findings: FindingsLog, result: Result, skill: SkillResult, on: Occasion
) -> RatedAgent | None:
    runtime_name, model = result.ran_on(skill)
    literal = runtime_name == "literal"
    runtime = ModelSetting("literal") if literal else ModelSetting(model or runtime_name, result.thinking)
    agent_id = _agent_id(skill.path, runtime)
    faults = list(_faults(result, skill))
    if on.current:
        findings.close_gone(agent_id, on.scope, on.commit, result, skill, {fault.key for fault in faults})

    reused = {case.id for case in skill.cases if _reused(case)}
    passes = [case for case in skill.cases if case.verdict == "pass" and case.id not in reused]
    fresh = []
    for fault in faults:
        seen = Sighting(
            agent=agent_id,
            skill=skill.path,
            scope=on.scope,
            key=fault.key,
            commit=on.commit,
            trace=fault.trace,
        )
        only_reused = fault.trace.cases and reused.issuperset(fault.trace.cases)
        if not only_reused and findings.is_new(seen, on.current):
            fresh.append((fault, seen))
    if not (faults or passes):
        return None
    if fresh or passes:
        grader = grader_agent(ledger, result.grader, result.thinking, on.project)
        role = f"{SKILL}{skill.path}"
        ledger.register(
            agent_id, Identity(runtime=runtime, evaluated_by=grader.id, role=role, project=on.project)
        )
    agent = ledger.agent(agent_id)
    if not (agent.registered and agent.state.active):
        return None
    _rate_passes(agent, passes, LITERAL_DOMAINS if literal else AGENT_DOMAINS, on)
    for fault, seen in fresh:
        _rate_fault(agent, findings, fault, seen, on)
    return agent


def _rate_passes(
    agent: RatedAgent, cases: list[CaseResult], domains: tuple[Domain, ...], on: Occasion
) -> None:
    """Rates each pass in one domain. The domains take turns, each for the length of one streak."""
    states = agent.state.domains
    for case in cases:
        domain = min(domains, key=lambda name: states[name].evaluations // len(STREAK_PAY))
        note = one_line(f"{case.id} passed on the first attempt")
        agent.rate(Rating(id=event_id(on.run, agent.id, case.id), domain=domain, note=note, run=on.run))


def _rate_fault(
    agent: RatedAgent, findings: FindingsLog, fault: _Fault, seen: Sighting, on: Occasion
) -> None:
    back = fault.severity == "grave" and findings.is_back(seen, on.contains)
    rating = Rating(
        id=event_id(on.scope, agent.id, seen.key, str(findings.times_fixed(seen))),
        domain=fault.domain,
        severity="critico" if back else fault.severity,
        category=fault.category,
        note=one_line(f"Back after being fixed: {fault.note}" if back else fault.note),
        run=on.run,
    )
    agent.rate(rating)
    findings.add(seen)


def _faults(result: Result, skill: SkillResult) -> Iterator[_Fault]:
    for found in skill.suggestions:
        if found.cause == "skill":
            yield _Fault(
                key=f"{found.level} {found.fingerprint}",
                trace=trace_of(found, result, [skill]),
                domain=DOMAIN_OF[found.defect],
                severity="grave" if found.level == "LV1" else "leve",
                category=f"{found.level} {found.defect}",
                note=f"{found.path}:{found.line}: {found.title}",
            )
    for case in skill.cases:
        corrections = (correction for trial in case.trials for correction in trial.corrections)
        invented = next((each for each in corrections if each.kind == "fabrication"), None)
        if invented and case.verdict == "fail":
            yield _Fault(
                key=f"fabrication {case.id}",
                trace=Trace(fingerprint="", runtime=result.ran_on(skill)[0], cases=[case.id]),
                domain="JUDGMENT",
                severity="critico",
                category="fabrication",
                note=f"{case.id}: {invented.summary}",
            )


def _reused(case: CaseResult) -> bool:
    return bool(case.trials) and all(trial.reused for trial in case.trials)


def grader_agent(ledger: Ledger, model: str | None, thinking: str, project: str | None) -> RatedAgent:
    """The grader's entry in the ledger. With no grader model, that is the one for aeval's own rules."""
    runtime = ModelSetting(model, thinking) if model and model != "none" else ModelSetting("rules")
    agent = ledger.agent(_agent_id(GRADER, runtime, kind="grader"))
    if not agent.registered:
        agent.register(Identity(runtime=runtime, evaluated_by=HUMAN, role=GRADER, project=project))
    return agent


def _agent_id(name: str, runtime: ModelSetting, kind: str = "skill") -> str:
    """An id that is safe as a folder's name. Its hash tells apart the names that would then be alike."""
    parts = (re.sub(r"[^a-z0-9]+", "-", part.lower())[-60:].strip("-") for part in (name, runtime.pool_key))
    return ".".join([*filter(None, parts), event_id(kind, name, runtime.pool_key)[:10]])


def event_id(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:20]
