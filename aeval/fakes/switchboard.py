"""One sandbox's fakes: picks the entry for each call, and keeps the calls until they are collected."""

import threading
from collections import Counter

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aeval.fakes.made_up import FILLER
from aeval.fakes.matching import ANYTHING, FakeRequest, fits, nearest
from aeval.records.fakes import Entry, Fake
from aeval.records.transcript import FakeCall, FakeKind

MOST_CALLS = 10_000
"""In one sandbox."""
MOST_BYTES = 64 << 20
"""Of all its requests, which are kept whole for `called`; and of one real answer."""


class Exchange(Struct, frozen=True):
    """A line of a tape."""

    kind: FakeKind
    name: str
    request: FakeRequest
    answer: Entry
    secrets: tuple[str, ...] = ()
    """The values of the request's authorization headers, which answers may repeat."""


class Switchboard:
    def __init__(self, fakes: tuple[Fake, ...]) -> None:
        self._fakes = {(fake.kind, fake.name): fake for fake in fakes}
        self._used: Counter[int] = Counter()
        self._calls: list[FakeCall] = []
        self._count = self._size = 0
        self._is_full = False
        self._lock = threading.Lock()

    def fake(self, kind: FakeKind, name: str) -> Fake | None:
        return self._fakes.get((kind, name))

    def answer(self, fake: Fake, request: FakeRequest, *, may_pass: bool = False) -> Entry | None:
        """The entry that fits, if any. Notes the call, unless it `may_pass` on to the real one."""
        with self._lock:
            self._count += 1
            self._size += len(request.text)
            if self._count > MOST_CALLS or self._size > MOST_BYTES:
                if not self._is_full:
                    why = f"none, past the limit of {MOST_CALLS:,} calls or {MOST_BYTES >> 20} MB"
                    self._calls.append(FakeCall(fake.kind, fake.name, request.text[:1000], False, why))
                self._is_full = True
                return None
            for entry in fake.entries:
                if self._used[id(entry)] != entry.times and fits(entry, request):
                    self._used[id(entry)] += 1
                    self._calls.append(FakeCall(fake.kind, fake.name, request.text, True))
                    return _filled(entry)
            if not may_pass:
                closest = nearest(fake.entries, request)
                self._calls.append(FakeCall(fake.kind, fake.name, request.text, False, closest))
            return None

    def passed(self, fake: Fake, request: FakeRequest, answer: Entry, secrets: tuple[str, ...] = ()) -> None:
        """Notes what the real one answered."""
        exchange = Exchange(fake.kind, fake.name, request, answer, secrets)
        with self._lock, open(fake.tape, "ab") as tape:
            self._calls.append(FakeCall(fake.kind, fake.name, request.text, True))
            tape.write(msgspec.json.encode(exchange) + b"\n")

    def drain(self) -> list[FakeCall]:
        with self._lock:
            calls, self._calls = self._calls, []
        return calls


def _filled(entry: Entry) -> Entry:
    """The mask's own brackets would spoil JSON, and curl takes them for a range."""
    body, stderr = (each.replace(ANYTHING.encode(), FILLER.encode()) for each in (entry.body, entry.stderr))
    headers = {name: value.replace(ANYTHING, FILLER) for name, value in entry.headers.items()}
    return replace(entry, body=body, stderr=stderr, headers=headers)


def is_outage(status: int) -> bool:
    """Whether an HTTP status tells of the service or the account, and not of what was asked."""
    return status in (401, 402, 403, 407, 408, 429) or status >= 500


def refusal(fake: Fake) -> str:
    """The error for a call that no entry fits. It names no entry, which would be a hint to the agent."""
    return f"aeval: {fake.name} is faked in this test, and has no answer to this call.\n"
