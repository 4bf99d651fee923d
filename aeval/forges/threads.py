"""Our own threads on a merge request, read back from their markers."""

from msgspec import Struct

from aeval.forges.markers import FindingMarker, SummaryMarker, read_marker
from aeval.forges.records import Discussion, Note, User


class MarkedNote(Struct):
    note: Note
    marker: FindingMarker


class Thread(Struct):
    """All that we have said about one finding. A fix in several parts has a discussion for each."""

    discussions: list[Discussion] = []
    said: list[MarkedNote] = []
    """Oldest first."""

    @property
    def first(self) -> FindingMarker:
        return self.said[0].marker

    @property
    def last(self) -> FindingMarker:
        return self.said[-1].marker

    @property
    def applied(self) -> bool:
        return any(button.applied for said in self.said for button in said.note.suggestions or [])

    @property
    def offer(self) -> list[Note]:
        """The notes that carry the fix as we last put it."""
        if self.last.button:
            return [
                said.note for said in self.said if said.marker.button and said.marker.head == self.last.head
            ]
        return []

    def resolved_by_a_person(self, bot: User) -> bool:
        notes = (discussion.notes[0] for discussion in self.discussions)
        return any(note.resolved and bot.is_a_person(note.resolved_by) for note in notes)

    def line_changed(self, head: str) -> bool:
        """Whether a push has changed the thread's line, after which a forge leaves it on the older commit."""
        positions = (discussion.notes[0].position for discussion in self.discussions)
        return any(each and each.new_line and each.head_sha != head for each in positions)


class Posted(Struct):
    threads: dict[tuple[str, str], Thread] = {}
    """By skill and fingerprint."""
    summary: Note | None = None
    summarised: SummaryMarker | None = None


def duplicates(discussions: list[Discussion], bot: User) -> list[Note]:
    """Later copies of our notes that nobody has answered or applied. Every job picks the same ones."""
    seen, copies = set(), []
    for discussion in sorted((each for each in discussions if each.notes), key=lambda each: each.notes[0].id):
        note = discussion.notes[0]
        if marker := read_marker(note, bot):
            key = None  # There is one summary.
            if isinstance(marker, FindingMarker):
                key = marker.skill, marker.fingerprint, marker.part
            used = len(discussion.notes) > 1 or any(button.applied for button in note.suggestions or [])
            if key in seen and not used:
                copies.append(note)
            seen.add(key)
    return copies


def read_posted(discussions: list[Discussion], bot: User) -> Posted:
    posted = Posted()
    for discussion in discussions:
        opening = read_marker(discussion.notes[0], bot) if discussion.notes else None
        if isinstance(opening, SummaryMarker) and not posted.summary:
            posted.summary, posted.summarised = discussion.notes[0], opening
        elif isinstance(opening, FindingMarker):
            thread = posted.threads.setdefault((opening.skill, opening.fingerprint), Thread())
            thread.discussions.append(discussion)
            for note in discussion.notes:
                if isinstance(marker := read_marker(note, bot), FindingMarker):
                    thread.said.append(MarkedNote(note, marker))
    for thread in posted.threads.values():
        thread.said.sort(key=lambda said: said.note.id)
    return posted
