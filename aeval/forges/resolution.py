"""Why the thread of a finding that a result no longer reports can be resolved."""

from aeval.forges.diff import Diff
from aeval.forges.markdown import prose
from aeval.forges.threads import Thread
from aeval.records.result import Result, SkillResult
from aeval.report.gone import has_whole_change, is_gone


def why_resolved(thread: Thread, result: Result, skills: list[SkillResult], diff: Diff) -> str | None:
    """None if the defect may still be there. `skills` are the result's entries for the thread's skill."""
    found = thread.last
    if not skills and found.skill not in diff.skills:
        return "The skill is no longer there"
    if not skills and has_whole_change(result) and not diff.touches(found.skill):
        return f"This {diff.traits.request} no longer touches the skill"
    for skill in skills:
        for each in skill.suppressed:
            if each.fingerprint == found.fingerprint:
                return f"This is suppressed ({prose(each.reason)})"
    if not is_gone(found.trace, result, skills, edited=thread.applied or thread.line_changed(diff.head)):
        return None
    if found.source == "check":
        return "`aeval check` no longer finds this"
    if any(found.fingerprint in skill.mended for skill in skills):
        return "Its reproduction no longer shows a broken promise"
    return "The skill ran again without this defect"
