"""What a forge's API must provide, and the retries that never write anything twice."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from aeval.config.ci import Variables
from aeval.errors import Unavailable
from aeval.forges.diff import Diff
from aeval.forges.records import Discussion, MergeRequest, Note, Position, User, Version
from aeval.forges.traits import ForgeTraits
from aeval.text import one_line

T = TypeVar("T")

TIMEOUT = 30.0
PAUSES = (0.25, 1.0, 4.0)
"""Seconds before each new attempt. Each forge's client waits out its rate limits by itself."""
RETRY = "Retry the job; nothing will be posted twice."


class RequestRefused(Unavailable):
    """The forge refused this HTTP request, though it may take others."""


class Outage(Unavailable):
    """The forge kept failing."""


class HttpError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def attempts() -> Iterator[float]:
    """Sleeps between its items."""
    for pause in (0, *PAUSES):
        time.sleep(pause)
        yield pause


class Forge(ABC):
    """A forge's API for one project."""

    traits: ClassVar[ForgeTraits]
    remedies: ClassVar[dict[int, str]]
    """By HTTP status."""

    def __init__(self, variables: Variables) -> None:
        if not variables.token.isascii() or not variables.token.isprintable():
            raise Unavailable(
                f"{self.traits.token} holds characters that no token has. Set it to the token alone."
            )
        self.variables, self.timeout = variables, TIMEOUT

    @property
    @abstractmethod
    def user(self) -> User:
        """Whom the token belongs to."""

    @abstractmethod
    def merge_request(self, number: int) -> "MergeRequestApi": ...

    @abstractmethod
    def finished_since(self, since: datetime) -> list[MergeRequest]:
        """The merge requests merged or closed since then that may have threads of ours."""

    def own_request(self, base: str | None) -> int | None:
        """The number of the merge request that this job is for. `base` is the result's base commit."""
        return self.variables.merge_request

    def call(self, what: str, request: Callable[[], Any], type: type[T]) -> T:
        """`request` is repeated after a 5xx, a timeout or a lost connection."""
        for _ in attempts():
            try:
                return msgspec.convert(request(), type, from_attributes=True)
            except HttpError as error:
                cause = one_line(str(error))
                if error.status < 500:
                    kind = RequestRefused if error.status in (400, 413, 422) else Unavailable
                    remedy = self.remedies.get(error.status, RETRY)
                    raise kind(f"{self.traits.name} refused to {what} ({cause}). {remedy}") from None
            except (OSError, msgspec.ValidationError) as error:
                cause = one_line(str(error))
        raise Outage(f"{self.traits.name} at {self.variables.server} failed to {what} ({cause}). {RETRY}")


class MergeRequestApi(ABC):
    """A forge's API for one merge request: its diff, its notes and its threads."""

    def __init__(self, forge: Forge) -> None:
        self.forge = forge
        self._known_notes: set[int] = set()

    @abstractmethod
    def describe(self) -> MergeRequest: ...

    @abstractmethod
    def newest_version(self) -> Version: ...

    @abstractmethod
    def diff(self, root: Path, version: Version, evaluated: str) -> Diff: ...

    @abstractmethod
    def thumbs(self, note: Note) -> set[str]:
        """`up` and `down`, if reviewers gave them."""

    @abstractmethod
    def edit_note(self, note: Note, body: str) -> None: ...

    @abstractmethod
    def delete_note(self, note: Note) -> None: ...

    @abstractmethod
    def set_resolved(self, discussion: str, resolved: bool) -> None: ...

    @abstractmethod
    def _list(self) -> list[Discussion]: ...

    @abstractmethod
    def _post_thread(self, body: str, position: Position | None) -> object:
        """One attempt. Returns the Discussion, or its JSON."""

    @abstractmethod
    def _post_note(self, body: str, discussion: str | None) -> object:
        """One attempt. Returns the Note, or its JSON."""

    def start_together(self, threads: Sequence[tuple[str, Position | None]]) -> set[str]:
        """Starts threads as one review, if the forge has those. Returns the bodies of the ones started."""
        return set()

    def discussions(self) -> list[Discussion]:
        discussions = self._list()
        self._known_notes |= {note.id for each in discussions for note in each.notes}
        return discussions

    def start_thread(self, body: str, position: Position | None) -> Discussion:
        thread = self._create(body, lambda: self._post_thread(body, position), Discussion, lambda at, _: at)
        self._known_notes.add(thread.notes[0].id)
        return thread

    def add_note(self, body: str, discussion: str | None = None) -> Note:
        """A reply in a discussion, or a plain note."""
        note = self._create(body, lambda: self._post_note(body, discussion), Note, lambda _, note: note)
        self._known_notes.add(note.id)
        return note

    def find(self, body: str) -> tuple[Discussion, Note] | None:
        """A note of ours with this marker that we haven't seen before."""
        return self._unseen().get(body.partition("\n")[0])

    def _unseen(self) -> dict[str, tuple[Discussion, Note]]:
        """Our notes that we haven't listed or posted yet, by their first lines."""
        notes = ((discussion, note) for discussion in self._list() for note in discussion.notes)
        return {
            note.body.splitlines()[0]: (discussion, note)
            for discussion, note in notes
            if note.body and note.id not in self._known_notes and note.author.id == self.forge.user.id
        }

    def _create(
        self, body: str, post: Callable[[], object], type: type[T], pick: Callable[[Discussion, Note], T]
    ) -> T:
        """A POST that failed may still have written its note, so look before sending it again."""
        sent = False

        def attempt() -> object:
            nonlocal sent
            if sent and (found := self.find(body)):
                return pick(*found)
            sent = True
            return post()

        return self.forge.call("post a note", attempt, type)
