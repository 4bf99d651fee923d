"""The one summary note."""

from collections.abc import Sequence

from aeval.autonomy.records import Settlement
from aeval.forges.markdown import code, folded, paragraphs, prose, shortened, table
from aeval.forges.markers import SummaryMarker, write_marker
from aeval.forges.notes import place
from aeval.forges.traits import ForgeTraits
from aeval.records.result import Result, SkillResult
from aeval.report import figures
from aeval.report.findings import ReportedFinding, findings
from aeval.report.next_step import without_a_model
from aeval.text import plural

ROWS = 50
"""Of each list. The report has the rest."""
OPEN_ROWS = 8
_ICONS = {0: "✅", 1: "⛔", 2: "⚠️", 3: "⚠️"}
_VERDICTS = {"fail": "⛔ fail", "error": "⚠️ error", "pass": "✅ pass", "skipped": "➖ skipped"}


def write_summary(
    result: Result, traits: ForgeTraits, head: str, settlement: Settlement, report: str | None
) -> str:
    found, most = findings(result), traits.most_threads
    skills = figures.worst_first(result.skills)
    present = [finding.suggestion.fingerprint[:64] for finding in found[:most]]
    icon = _ICONS[result.exit_code] if result.exit_code or figures.is_green(result) else "🔇"
    body = paragraphs(
        write_marker(SummaryMarker(head=head, present=present)),
        f"### {icon} aeval: {figures.headline(result)}",
        prose(result.problem),
        figures.describe_unjudged(result),
        _rates(result),
        without_a_model(result),
        _skills(skills),
        _pools(result),
        _section("Findings", [_finding(finding, settlement) for finding in found]),
        f"Only the first {most:,} findings have threads." if len(found) > most else "",
        _section("Assertions that this change removed or altered", _assertion_changes(skills), fold=False),
        _section("Suppressed findings", _suppressed(skills)),
        _section("Cases to know about", _remarks(skills)),
        _section("Skills removed", [code(path) for path in result.removed]),
        _section("AICE scores", _scores(settlement)),
        _section("Not recorded", [prose(warning) for warning in settlement.warnings]),
    )
    footer = _footer(result, head, report)
    return paragraphs(shortened(body, traits.longest_note - len(footer.encode()) - 2), footer)


def _rates(result: Result) -> str:
    total = figures.figures(result.skills)
    if not total.final.total:
        return ""
    return (
        f"Cases that passed **on the first attempt: {total.first_attempt}**. "
        f"In the end, as an ordinary eval counts them: {total.final}."
    )


def _name(skill: SkillResult) -> str:
    return code(skill.path) + (f" on {code(skill.pool)}" if skill.pool else "")


def _skills(skills: list[SkillResult]) -> str:
    rows = []
    for skill in skills[:ROWS]:
        own, levels = figures.figures([skill]), [suggestion.level for suggestion in skill.suggestions]
        counts = ", ".join(f"{levels.count(level)} {level}" for level in ("LV1", "LV2") if level in levels)
        rates = str(own.first_attempt), str(own.final)
        rows.append([_name(skill), _VERDICTS[skill.verdict], *rates, counts or "–"])
    head = ["Skill", "Verdict", "First attempt", "Final", "Findings"]
    return paragraphs(table(head, rows), _more(skills)) if rows else ""


def _pools(result: Result) -> str:
    rows = []
    for pool, own in list(figures.figures_by_pool(result).items())[:ROWS]:
        rates = map(str, (own.first_attempt, own.final, own.causal_share))
        rows.append([code(pool), *rates, figures.dollars(own.usage.cost)])
    head = ["Runtime and model", "First attempt", "Final", "Causal share", "Cost"]
    return table(head, rows) if rows else ""


def _finding(finding: ReportedFinding, settlement: Settlement) -> str:
    found = finding.suggestion
    line = f"**{found.level}** {place(found)}: {prose(found.title, 200)}"
    decision = settlement.decisions.get(found.fingerprint)
    if decision and decision.commit:
        return f"{line} **aeval committed the fix in {code(decision.commit[:12])}.**"
    return line


def _assertion_changes(skills: list[SkillResult]) -> list[str]:
    changes = dict.fromkeys((skill.path, change) for skill in skills for change in skill.assertion_changes)
    return [
        f"{code(path)}, case {code(change.case)}: {code(change.before)} "
        + ("was removed" if change.after is None else f"became {code(change.after)}")
        for path, change in changes
    ]


def _suppressed(skills: list[SkillResult]) -> list[str]:
    found = dict.fromkeys((skill.path, each) for skill in skills for each in skill.suppressed)
    return [f"{code(path)}: {prose(each.title, 200)} ({prose(each.reason, 200)})" for path, each in found]


def _remarks(skills: list[SkillResult]) -> list[str]:
    lines = []
    for skill in skills:
        name = _name(skill)
        if skill.reason and skill.verdict != "pass":
            lines.append(figures.with_cause(f"{name}: {prose(skill.reason)}", skill.cause))
        for case in skill.cases:
            if said := figures.remarks(case):
                lines.append(f"{name}, case {code(case.id)}, {case.verdict}: {' '.join(map(prose, said))}")
    return lines


def _scores(settlement: Settlement) -> list[str]:
    return [
        f"{code(change.name)} in {code(change.pool)}: {change.before:.1f} → **{change.after:.1f}** "
        f"({change.after - change.before:+.1f}, ±{change.interval:.1f})"
        for change in settlement.changes
    ]


def _footer(result: Result, head: str, report: str | None) -> str:
    facts = [f"[Full report]({report})"] if report else []
    facts.append(f"commit {code(head[:8])}" + (" with uncommitted changes" if result.dirty else ""))
    if result.command == "check":
        facts.append("`aeval check` only")
    elif not any(skill.pool for skill in result.skills):
        facts.append(code(f"{result.runtime} {result.model or ''}"))
    return " · ".join([*facts, figures.describe_usage(result.usage)])


def _section(title: str, lines: list[str], fold: bool = True) -> str:
    if not lines:
        return ""
    content = paragraphs("\n".join(f"- {line}" for line in lines[:ROWS]), _more(lines))
    if fold and len(lines) > OPEN_ROWS:
        return folded(f"<b>{title}</b> ({len(lines)})", content)
    return paragraphs(f"**{title}**", content)


def _more(items: Sequence[object]) -> str:
    return f"The report has {plural(len(items) - ROWS, 'more line')}." if len(items) > ROWS else ""
