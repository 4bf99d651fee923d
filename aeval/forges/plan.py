"""Compares a result with what is already posted, and lists the writes that are missing.

A finding has one thread for good, and whatever changes is a reply in it. Each write leaves a marker, so a
job that stops at any point can be run again.
"""

from collections.abc import Iterator

from msgspec import Struct, structs

from aeval.autonomy.records import Decision
from aeval.forges import notes
from aeval.forges.diff import Diff
from aeval.forges.fixes import OfferedFix, prepare_fix
from aeval.forges.markdown import code, paragraphs
from aeval.forges.markers import FindingMarker, write_marker
from aeval.forges.records import Discussion, Position
from aeval.forges.resolution import why_resolved
from aeval.forges.threads import Posted, Thread
from aeval.forges.traits import ForgeTraits
from aeval.records.result import Result, Suggestion
from aeval.report.findings import ReportedFinding, findings, renamed, skills_by_path
from aeval.report.gone import trace_of


class StartThread(Struct):
    body: str
    position: Position | None
    plain: str
    """The same with the whole patch in place of a button, should the forge refuse the position."""
    elsewhere: Position | None
    """Where that goes."""


class ReplyInThread(Struct):
    discussion: str
    body: str
    plain: str


class SetResolved(Struct):
    discussion: str
    resolved: bool


Write = StartThread | ReplyInThread | SetResolved


def adopt_fingerprints(result: Result, posted: Posted) -> Result:
    """Gives a finding the fingerprint of the thread that has its patch: `run` and `check` can differ."""
    known = {(skill, thread.last.fix): name for (skill, name), thread in posted.threads.items()}
    if not known:
        return result
    names = {}
    for finding in findings(result):
        skill, name = finding.skill.path, finding.suggestion.fingerprint
        if (skill, name) not in posted.threads and (digest := prepare_fix(finding, None).digest):
            names[name] = known.get((skill, digest), name)
    skills = [
        structs.replace(skill, suggestions=[renamed(each, names) for each in skill.suggestions])
        for skill in result.skills
    ]
    return structs.replace(result, skills=skills)


def _is_old_advice(found: Suggestion) -> bool:
    """It stays in the summary, since a thread would ask this author to answer for someone else's lines."""
    return found.pre_existing and found.proof != "proven"


class Planner:
    def __init__(
        self, result: Result, traits: ForgeTraits, diff: Diff | None, decisions: dict[str, Decision]
    ) -> None:
        self.result, self.traits, self.diff, self.decisions = result, traits, diff, decisions
        self.head = diff.head if diff else result.head or ""
        self.findings = findings(result)
        self.by_fingerprint = {each.suggestion.fingerprint: each.suggestion for each in self.findings}
        self.skills = skills_by_path(result)

    def plan(self, posted: Posted) -> Iterator[Write]:
        unreported, fixes = dict(posted.threads), set()
        for number, finding in enumerate(self.findings):
            fix = prepare_fix(finding, self.diff)
            fixes.add(fix.digest)
            if thread := unreported.pop((finding.skill.path, finding.suggestion.fingerprint), None):
                yield from self._finish_parts(finding, fix, thread)
                yield from self._report_commit(finding, thread) or self._update(finding, fix, thread)
            elif number < self.traits.most_threads and not _is_old_advice(finding.suggestion):
                yield from self._start(finding, fix, set())
        for thread in unreported.values():
            if thread.last.state == "present" and not (thread.last.fix and thread.last.fix in fixes):
                yield from self._resolve(thread)

    def _start(
        self, finding: ReportedFinding, fix: OfferedFix, parts_posted: set[int]
    ) -> Iterator[StartThread]:
        found, skill, diff = finding.suggestion, finding.skill.path, self.diff
        line = diff.line_at_head(found.path, max(found.line, 1)) if diff else None
        elsewhere = diff.last_resort(found.path, skill) if diff else None
        if not fix.blocks and not parts_posted:
            body = self._body(finding, fix, notes.account(found))
            yield StartThread(body, diff.place(found.path, line, skill) if diff else None, body, elsewhere)
        for part, block in enumerate(fix.blocks):
            if diff and part not in parts_posted:
                position = diff.place_block(block, line if line and block.path == found.path else block.first)
                button = notes.button(block, diff.label(block, position), fix) if position else ""
                story = notes.account(found) if part == 0 else ""
                plain = self._body(finding, fix, story, part)
                yield StartThread(self._body(finding, fix, story, part, button), position, plain, elsewhere)

    def _finish_parts(
        self, finding: ReportedFinding, fix: OfferedFix, thread: Thread
    ) -> Iterator[StartThread]:
        """Starts the threads that a fix in several parts lacks, if an earlier job stopped midway."""
        never_updated = len(thread.said) == len(thread.discussions)
        if never_updated and thread.last.button and thread.last.fix == fix.digest:
            yield from self._start(finding, fix, {said.marker.part for said in thread.said})

    def _report_commit(self, finding: ReportedFinding, thread: Thread) -> list[ReplyInThread]:
        decision = self.decisions.get(finding.suggestion.fingerprint)
        if not decision or decision.commit in (None, *(said.marker.commit for said in thread.said)):
            return []
        marker = structs.replace(
            thread.last, state="present", head=self.head, button=False, commit=decision.commit
        )
        body = paragraphs(write_marker(marker), notes.autonomy(decision))
        return [ReplyInThread(thread.discussions[0].id, body, body)]

    def _update(self, finding: ReportedFinding, fix: OfferedFix, thread: Thread) -> Iterator[Write]:
        found = finding.suggestion
        news, reopen = self._news(found, fix, thread)
        if not news:
            return
        if reopen:
            yield from (SetResolved(each.id, False) for each in thread.discussions if each.notes[0].resolved)
        story = paragraphs(f"**{news}** at {code(self.head[:8])}.", notes.account(found))
        plain = self._body(finding, fix, story)
        for discussion in thread.discussions:
            if button := self._button_in(discussion, fix):
                yield ReplyInThread(discussion.id, self._body(finding, fix, story, button=button), plain)
                return
        yield ReplyInThread(thread.discussions[0].id, plain, plain)

    def _news(self, found: Suggestion, fix: OfferedFix, thread: Thread) -> tuple[str, bool]:
        """What there is to say in the thread of a finding that is reported again, and whether it reopens."""
        last = thread.last
        buttons = [button for note in thread.offer for button in note.suggestions or []]
        moved_on = last.head != self.head
        if last.state == "gone":
            return "This defect is back", True
        if moved_on and (any(button.applied for button in buttons) or last.commit):
            return "The fix was applied, but the defect is still there", True
        if last.level != found.level:
            return f"This is now {found.level}", found.level == "LV1"
        # A person may dismiss a thread: the gate doesn't depend on it.
        dismissed = thread.discussions[0].notes[0].resolved
        spent = moved_on and not all(button.appliable for button in buttons)
        if not dismissed and fix.digest and (spent or (fix.digest != last.fix and not buttons)):
            return "The defect is still there, and this is its fix", True
        return "", False

    def _button_in(self, discussion: Discussion, fix: OfferedFix) -> str:
        """The fix as a suggestion for a reply, or "" unless the thread's position is current and fits it."""
        position = discussion.notes[0].position
        if len(fix.blocks) != 1 or not self.diff or not position or position.head_sha != self.head:
            return ""
        block = fix.blocks[0]
        label = self.diff.label(block, position) if position.new_path == block.path else ""
        return notes.button(block, label, fix) if label else ""

    def _resolve(self, thread: Thread) -> Iterator[Write]:
        skills = self.skills.get(thread.last.skill, [])
        if self.diff and (reason := why_resolved(thread, self.result, skills, self.diff)):
            yield from (
                SetResolved(each.id, True) for each in thread.discussions if not each.notes[0].resolved
            )
            marker = structs.replace(thread.last, state="gone", head=self.head, button=False, commit=None)
            body = paragraphs(write_marker(marker), f"✅ {reason}, as of {code(self.head[:8])}.")
            yield ReplyInThread(thread.discussions[0].id, body, body)

    def _body(
        self, finding: ReportedFinding, fix: OfferedFix, story: str, part: int = 0, button: str = ""
    ) -> str:
        found = finding.suggestion
        others = [self.by_fingerprint[name] for name in found.needs if name in self.by_fingerprint]
        return paragraphs(
            write_marker(self._marker(finding, fix, part, button=bool(button))),
            notes.heading(found),
            story,
            button or notes.patch(found, fix, self.traits),
            notes.together(others if fix.digest else []),
            notes.autonomy(self.decisions.get(found.fingerprint) if part == 0 else None),
        )

    def _marker(self, finding: ReportedFinding, fix: OfferedFix, part: int, *, button: bool) -> FindingMarker:
        found, path = finding.suggestion, finding.skill.path
        trace = trace_of(found, self.result, self.skills[path])
        return FindingMarker(
            fingerprint=found.fingerprint,
            skill=path,
            level=found.level,
            source=trace.source,
            runtime=trace.runtime,
            grader=self.result.grader,
            thinking=self.result.thinking,
            cases=found.cases[:100],
            cites=found.cites[:100],
            head=self.head,
            fix=fix.digest,
            part=part,
            button=button,
            muted=found.defect == "muted",
        )
