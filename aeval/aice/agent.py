"""One agent's folder. Its two logs are the truth, and `confidence.json` is derived from them."""

from functools import cached_property
from pathlib import Path

import msgspec

from aeval.aice import scoring
from aeval.aice.logs import Log, now, read, write_json
from aeval.aice.records import Confidence, Identity, LifeEvent, LoggedRating, Rating
from aeval.errors import UsageError

CONFIDENCE = "confidence.json"
RATINGS = "confidence-log.jsonl"
LIFECYCLE = "lifecycle-log.jsonl"


class RatedAgent:
    def __init__(self, ledger: Path, agent_id: str) -> None:
        self.id = agent_id
        self._file = ledger / f"agents/{agent_id}/{CONFIDENCE}"
        self.ratings = Log(ledger, f"agents/{agent_id}/{RATINGS}", LoggedRating)
        self._life = Log(ledger, f"agents/{agent_id}/{LIFECYCLE}", LifeEvent)
        self.damage = self._life.damage + self.ratings.damage
        self._changed = False
        self._adopting = False
        self._state: Confidence | None = None
        try:
            self._adopt()
            self._rebuild()
        except ValueError as error:
            self.damage.append(f"agents/{agent_id}/{CONFIDENCE} is damaged ({error}). Restore or mend it.")
        if self.ratings.lines and not self.registered:
            self.damage.append(f"agents/{agent_id} has ratings but isn't in any pool. Register it again.")

    @property
    def registered(self) -> bool:
        return self._state is not None

    @property
    def state(self) -> Confidence:
        if self._state is None:
            raise UsageError(
                f"No agent {self.id!r} is registered. See `aeval aice pool KEY members`, "
                "or add it with `aeval aice register`."
            )
        return self._state

    def opening(self) -> tuple[Confidence, list[LoggedRating]] | None:
        """The state in which it joined the ledger, and the ratings since."""
        for event in self._life.lines:
            if event.event == "adopted":
                state = msgspec.json.decode(event.opening, type=Confidence)
                return state, self.ratings.lines[event.ratings :]
            if identity := event.identity:
                state = Confidence(
                    agent_id=self.id,
                    pool_key=identity.runtime.pool_key,
                    created_at=event.timestamp,
                    **msgspec.structs.asdict(identity),
                )
                return state, self.ratings.lines
        return None

    def _adopt(self) -> None:
        """Takes over an agent that another AICE tool wrote: with no lifecycle log, its JSON is the start."""
        joined = any(event.identity or event.event == "adopted" for event in self._life.lines)
        if not joined and (stored := read(self._file)):
            msgspec.json.decode(stored, type=Confidence)
            opening = msgspec.Raw(msgspec.json.format(stored, indent=-1))
            covered = len(self.ratings.lines)
            self._life.lines.append(
                LifeEvent(timestamp=now(), event="adopted", opening=opening, ratings=covered)
            )
            self._adopting = True

    def _rebuild(self) -> None:
        if not (opening := self.opening()):
            return
        state, entries = opening
        scoring.apply(state, entries)
        for event in self._life.lines:
            if event.event in ("deactivated", "reactivated"):
                state.active = event.event == "reactivated"
            state.evaluated_by = event.evaluated_by or state.evaluated_by
            if event.event != "adopted":
                state.updated_at = max(state.updated_at, event.timestamp)
        scoring.summarise(state)
        self._state = state

    def _record(self, event: LifeEvent) -> None:
        self._life.lines.append(event)
        self._changed = True
        self._rebuild()

    def register(self, identity: Identity) -> None:
        self._record(LifeEvent(timestamp=now(), event="registered", identity=identity))

    def reassign(self, evaluator: str) -> None:
        if self.state.evaluated_by != evaluator:
            self._record(LifeEvent(timestamp=now(), event="reassigned", evaluated_by=evaluator))

    def set_active(self, active: bool) -> None:
        if self.state.active != active:
            self._record(LifeEvent(timestamp=now(), event="reactivated" if active else "deactivated"))

    @cached_property
    def _ids(self) -> set[str]:
        return {entry.id for entry in self.ratings.lines}

    @cached_property
    def _error_classes(self) -> set[tuple[str | None, str | None]]:
        return {(entry.run, entry.category) for entry in self.ratings.lines if entry.result == "error"}

    def rate(self, rating: Rating, timestamp: str | None = None) -> LoggedRating | None:
        """None if this event has been counted already."""
        state = self.state
        if not state.active:
            raise UsageError(f"{self.id} is inactive. Run `aeval aice reactivate {self.id}` first.")
        if rating.id in self._ids:
            return None
        repeated = False
        if rating.severity and rating.run and rating.category:
            repeated = (rating.run, rating.category) in self._error_classes
            self._error_classes.add((rating.run, rating.category))
        # A runner whose clock is behind must not reopen yesterday's caps.
        timestamp = max(timestamp or now(), state.last_evaluation or "")
        entry = scoring.price(state, rating, timestamp, repeated=repeated)
        scoring.apply(state, [entry])
        scoring.summarise(state)
        self.ratings.lines.append(entry)
        self._ids.add(entry.id)
        self._changed = True
        return entry

    def save(self) -> None:
        """The logs go first, so that a kill can only leave the JSON behind them."""
        if self._state is None or (self._adopting and not self._changed):
            return
        self._life.save()
        self.ratings.save()
        write_json(self._file, self._state)
