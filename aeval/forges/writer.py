"""Carries out a plan's writes, or prints them."""

import contextlib
from collections.abc import Sequence

from aeval.errors import Unavailable
from aeval.forges.client import MergeRequestApi, Outage, RequestRefused
from aeval.forges.plan import ReplyInThread, SetResolved, StartThread, Write
from aeval.forges.records import Note
from aeval.forges.threads import duplicates
from aeval.report.console import say


class Writer:
    def __init__(self, api: MergeRequestApi) -> None:
        self.api = api
        self.failures: list[str] = []

    def summarise(self, body: str, existing: Note | None) -> None:
        if not existing:
            self.api.add_note(body)
        elif existing.body != body:
            self.api.edit_note(existing, body)

    def perform(self, writes: Sequence[Write]) -> list[str]:
        """Returns what became of each thread. One that is refused doesn't keep the others back."""
        new = [(each.body, each.position) for each in writes if isinstance(each, StartThread)]
        started = self.api.start_together(new)
        return [
            _outcome(each) if isinstance(each, StartThread) and each.body in started else self._perform(each)
            for each in writes
        ]

    def _perform(self, write: Write) -> str:
        try:
            match write:
                case StartThread():
                    self._start(write)
                case ReplyInThread():
                    note = self.api.add_note(write.body, write.discussion)
                    self._check_button(write, note, write.discussion)
                case SetResolved():
                    self.api.set_resolved(write.discussion, write.resolved)
        except RequestRefused as refusal:
            self.failures.append(str(refusal))
            return "refused"
        return _outcome(write)

    def finish(self) -> None:
        """Deletes duplicate notes. A write that timed out can land late, and two jobs can post at once."""
        for note in duplicates(self.api.discussions(), self.api.forge.user):
            with contextlib.suppress(Unavailable):  # The other job got there first.
                self.api.delete_note(note)

    def _start(self, write: StartThread) -> None:
        try:
            thread = self.api.start_thread(write.body, write.position)
        except (RequestRefused, Outage):
            if write.position == write.elsewhere:
                raise
            if not self.api.find(write.body):
                self.api.start_thread(write.plain, write.elsewhere)
        else:
            self._check_button(write, thread.notes[0], thread.id)

    def _check_button(self, write: StartThread | ReplyInThread, note: Note, discussion: str) -> None:
        """Replies with the plain patch if the forge took our suggestion block but made no button of it."""
        if write.body != write.plain and not note.suggestions:
            self.api.add_note(write.plain, discussion)


class Printer:
    def __init__(self) -> None:
        self.failures: list[str] = []

    def summarise(self, body: str, existing: Note | None) -> None:
        self._print("Summary note, updated" if existing else "Summary note", body)

    def perform(self, writes: Sequence[Write]) -> list[str]:
        return list(map(self._perform, writes))

    def _perform(self, write: Write) -> str:
        match write:
            case StartThread(position=None):
                self._print("New thread, outside the diff", write.body)
            case StartThread(position=position) if position:
                line = f":{position.new_line}" if position.new_line else ""
                self._print(f"New thread on {position.new_path}{line}", write.body)
            case ReplyInThread():
                self._print(f"Reply in thread {write.discussion[:8]}", write.body)
            case SetResolved():
                self._print(f"Thread {write.discussion[:8]} {_outcome(write)}", "")
        return _outcome(write)

    def finish(self) -> None:
        pass

    def _print(self, title: str, body: str) -> None:
        say(f"──── {title}\n" + body.partition("\n")[2] + "\n")


def _outcome(write: Write) -> str:
    if isinstance(write, SetResolved):
        return "resolved" if write.resolved else "reopened"
    return "started" if isinstance(write, StartThread) else "answered"
