"""Whether the skill kept its promises in one trial: what the rules see, what stands from earlier runs, and
what the grader suspects, each as far as the prover bears it out."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from aeval.grade.attempt import Attempt
from aeval.grade.causes import by_cause
from aeval.grade.findings import Finding, places_of
from aeval.grade.kept import KeptReproductions
from aeval.grade.review.reviewer import Review, Reviewer
from aeval.grade.rules.calls import bypass
from aeval.grade.rules.crashes import crashes, unexplained_crashes
from aeval.grade.rules.documented import failing_commands
from aeval.grade.rules.edited import edits
from aeval.grade.rules.edits import weigh_edits
from aeval.grade.rules.followed import crashed_step, followed_crash, followed_refusals, with_crashes_shown
from aeval.grade.rules.refusals import refusals
from aeval.grade.rules.regressions import part_left_unrun, regression
from aeval.grade.suppression import as_muted, written_reason
from aeval.grade.symptoms import fingerprint
from aeval.records.result import Suggestion, Suppressed


class Gate(Struct, kw_only=True):
    """What decides, beside the trial itself, whether a grader's finding blocks."""

    kept: KeptReproductions | None = None
    suppress: Mapping[str, str] = {}
    by_change: bool = False
    """A change is under review, and answers only for what it broke."""


class FirstAttempt(Struct):
    findings: list[Finding]
    review: Review | None
    suppressed: list[Suppressed]
    muted: list[Suggestion] = []
    """Those of them that would have blocked the change."""


def examine_first_attempt(attempt: Attempt, reviewer: Reviewer | None, gate: Gate) -> FirstAttempt:
    by_rules = [] if attempt.recorded else _by_rules(attempt)
    standing = gate.kept.standing(attempt.manual, attempt.prover) if gate.kept else []
    findings, review = by_rules, None
    if reviewer and _is_worth_a_review(attempt, by_rules):
        # A repeat of a run is told just what that run was, so that it needs no new call.
        known = [
            each
            for each in standing
            if gate.kept and gate.kept.is_from_an_earlier_version(each, attempt.manual)
        ]
        facts = [each for each in by_rules if each.level == "LV1"] + known
        review = reviewer.review(
            attempt, facts + [each for each in standing if each.excusable and each not in known]
        )
        excused = {each.symptom.key for each in review.excused}
        findings, standing = (
            [each for each in some if each.symptom.key not in excused] for some in (by_rules, standing)
        )
        for finding in (*findings, *standing):
            finding.excusable &= bool(review.unfinished)
    elif not attempt.literal:
        findings = by_cause(attempt.bundle, findings, unexplained_crashes(attempt))
    seen_by_rules = set(findings)
    findings = by_cause(attempt.bundle, findings, standing)
    findings = by_cause(attempt.bundle, findings, review.findings if review else [])
    first = FirstAttempt([], review, [])
    for finding in findings:
        if finding not in seen_by_rules and (suppressed := _suppressed(attempt, finding, gate)):
            first.suppressed.append(suppressed)
            if gate.by_change and _is_the_changes(attempt, finding):
                muted = as_muted(attempt.manual.package.skill, finding.symptom, suppressed.reason)
                first.muted.append(replace(muted, proof="proven" if finding.proven else "judged"))
            continue
        if finding not in seen_by_rules and gate.by_change and _fails_on_base(attempt, finding):
            finding.level, finding.pre_existing = "LV2", True
        first.findings.append(finding)
    return first


def _is_worth_a_review(attempt: Attempt, by_rules: list[Finding]) -> bool:
    """With no agent there is no way round to look for, and a case's own `commands` cost no model call."""
    if not attempt.literal or attempt.has_prose:
        return True
    is_unexplained = not attempt.succeeded and not _blocks(by_rules)
    return not attempt.prover.case.commands and (is_unexplained or any(each.excusable for each in by_rules))


def _by_rules(attempt: Attempt) -> list[Finding]:
    edited = {} if attempt.literal else edits(attempt)
    found = failing_commands(attempt, set(edited))
    if not attempt.literal:
        found = by_cause(attempt.bundle, found, crashes(attempt))
        weighed = weigh_edits(attempt, edited)
        found = by_cause(attempt.bundle, found, [each for each in weighed if each.level == "LV1"])
        found = found if _blocks(found) else by_cause(attempt.bundle, found, refusals(attempt))
        # Beside a real defect, a needless edit was only a false lead on the way to it.
        found += [] if _blocks(found) else weighed
        for finding in (each for each in found if each.level == "LV1" and not each.correction):
            finding.correction = bypass(attempt, finding)
    elif not _blocks(found) and (step := crashed_step(shown := with_crashes_shown(attempt))):
        found += filter(None, [followed_crash(shown, step)])
    elif not _blocks(found) and not attempt.succeeded:
        found += followed_refusals(attempt)
    elif not _blocks(found):
        found += filter(None, [part_left_unrun(attempt)])
    return (
        found
        if _blocks(found)
        else by_cause(attempt.bundle, found, list(filter(None, [regression(attempt)])))
    )


def _blocks(findings: list[Finding]) -> bool:
    return any(finding.level == "LV1" for finding in findings)


def _suppressed(attempt: Attempt, finding: Finding, gate: Gate) -> Suppressed | None:
    package = attempt.manual.package
    mark = fingerprint(package.skill.path, finding.symptom.key)
    reason = gate.suppress.get(mark) or written_reason(package.files, finding.symptom)
    return Suppressed(mark, finding.symptom.title, reason) if reason else None


def _is_the_changes(attempt: Attempt, finding: Finding) -> bool:
    """It would block this change. What can't be tried on the base is new if the comment on it is."""
    if finding.level != "LV1" or not (base := attempt.changed_base):
        return False
    if finding.experiment:
        return not _fails_on_base(attempt, finding)
    reason = written_reason(attempt.manual.package.files, finding.symptom)
    return bool(reason) and not any(str(reason) in file.text for file in base.main.files.values())


def _fails_on_base(attempt: Attempt, finding: Finding) -> bool:
    """A promise that this change made is its own to keep."""
    base, reproduction = attempt.base(), finding.reproduction
    if finding.level != "LV1" or not (base and reproduction and finding.experiment):
        return False
    promised = places_of(reproduction.promise.text, base.main.files, reproduction.promise.file)
    seen = finding.experiment(base) if promised else None
    return bool(seen and seen.failed and not seen.obstacle)
