"""A ledger folder, opened by one process at a time.

Only the logs hold facts. Whoever opens the ledger derives the JSON again for every agent whose files
have changed since it was last closed, which is all the recovery that a kill or a hand edit needs.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from aeval import store
from aeval.aice.agent import CONFIDENCE, LIFECYCLE, RATINGS, RatedAgent
from aeval.aice.logs import Log, read, write_json
from aeval.aice.pools import Standing, index_of
from aeval.aice.records import Identity
from aeval.errors import UsageError

T = TypeVar("T")

INDEX = "pool-index.json"
CACHE = ".standings"
"""Each agent's scores, so that a command needn't read every log. It can be deleted at any time."""

_AGENT_ID = re.compile(r"\w[\w.@+-]*")
_ID_BYTES = 200


class _Checked(msgspec.Struct, array_like=True):
    stamp: list[int]
    standing: Standing | None
    damage: list[str]


def local_folder(root: Path) -> Path:
    return root / store.DEFAULT_FOLDER / "aice"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._agents: dict[str, RatedAgent] = {}
        self._logs: dict[str, Log[Any]] = {}
        self._checked: dict[str, _Checked] = {}
        self._cached = read(folder / CACHE)
        cached: dict[str, _Checked] = {}
        with suppress(ValueError):
            cached = msgspec.msgpack.decode(self._cached, type=dict[str, _Checked])
        with suppress(FileNotFoundError), os.scandir(folder / "agents") as entries:
            for name in [entry.name for entry in entries if entry.is_dir()]:
                known = cached.get(name)
                fresh = known and known.stamp == self._stamp(name)
                self._checked[name] = known if known and fresh else self._check(RatedAgent(folder, name))

    def _stamp(self, agent_id: str) -> list[int]:
        stamp: list[int] = []
        for name in (RATINGS, LIFECYCLE, CONFIDENCE):
            try:
                status = os.stat(f"{self.folder}/agents/{agent_id}/{name}")
            except FileNotFoundError:
                continue
            stamp += status.st_size, status.st_ctime_ns
        return stamp

    def _check(self, agent: RatedAgent) -> _Checked:
        with suppress(PermissionError):  # A ledger that isn't ours to write can still be shown.
            agent.save()
        return _Checked(self._stamp(agent.id), _standing(agent), agent.damage)

    def agent(self, agent_id: str) -> RatedAgent:
        """Registered or not. What is done to it is saved when the ledger closes."""
        if agent_id not in self._agents:
            usable = _AGENT_ID.fullmatch(agent_id) and len(agent_id.encode()) <= _ID_BYTES
            if not usable:
                raise UsageError(
                    f"{agent_id[:80]!r} can't be an agent's id, which names its folder. Use up to "
                    f"{_ID_BYTES} letters, digits and `_.@+-`, starting with a letter or digit."
                )
            self._agents[agent_id] = RatedAgent(self.folder, agent_id)
        return self._agents[agent_id]

    def log(self, name: str, kind: type[T]) -> Log[T]:
        """Another log in this folder, saved after the ratings."""
        if name not in self._logs:
            self._logs[name] = Log(self.folder, name, kind)
        return self._logs[name]

    def register(self, agent_id: str, identity: Identity) -> RatedAgent:
        """Adds an agent. Registering one again can change its evaluator, but never its pool."""
        agent = self.agent(agent_id)
        if agent.registered and agent.state.pool_key != identity.runtime.pool_key:
            raise UsageError(
                f"{agent_id} is in the pool {agent.state.pool_key}, and an agent never changes pool. "
                f"Register another id for {identity.runtime.pool_key}."
            )
        self._refuse_circle(agent_id, identity.evaluated_by)
        if not agent.registered:
            agent.register(identity)
        agent.reassign(identity.evaluated_by)
        return agent

    def _refuse_circle(self, agent_id: str, evaluator: str) -> None:
        chain = [agent_id]
        while evaluator not in chain:
            chain.append(evaluator)
            if not (standing := self._standing(evaluator)):
                return
            evaluator = standing.member.evaluated_by
        raise UsageError(
            f"{agent_id} would end up rating itself ({' ← '.join([*chain, evaluator])}). "
            "Name another evaluator."
        )

    def _standing(self, agent_id: str) -> Standing | None:
        if agent_id in self._agents:
            return _standing(self._agents[agent_id])
        return self._checked[agent_id].standing if agent_id in self._checked else None

    def standings(self) -> list[Standing]:
        return [each for name in self._checked | self._agents if (each := self._standing(name))]

    @property
    def damage(self) -> list[str]:
        """Every line that can't be read, as `file:line: why`, relative to the folder."""
        found = [line for name in sorted(self._checked) for line in self._checked[name].damage]
        return found + [line for log in self._logs.values() for line in log.damage]

    def save(self) -> None:
        for agent in self._agents.values():
            agent.save()
            if agent.registered:
                self._checked[agent.id] = _Checked(self._stamp(agent.id), _standing(agent), agent.damage)
        for log in self._logs.values():
            log.save()
        if not self._checked:
            return
        with suppress(PermissionError):
            write_json(self.folder / INDEX, index_of(self.standings()))
            if (cache := msgspec.msgpack.encode(self._checked)) != self._cached:
                store.write_atomically(self.folder / CACHE, cache)


def _standing(agent: RatedAgent) -> Standing | None:
    return Standing.of(agent.id, agent.state) if agent.registered else None


@contextmanager
def open_ledger(folder: Path, *, create: bool = True) -> Iterator[Ledger]:
    """Saves on a clean exit. Without `create`, a ledger that doesn't exist is empty and stays absent."""
    if not folder.exists():
        if not create:
            yield Ledger(folder)
            return
        if folder.parent.name == store.DEFAULT_FOLDER:
            store.make_ignored(folder.parent)
        folder.mkdir(parents=True, exist_ok=True)
    with store.locked(folder):
        ledger = Ledger(folder)
        yield ledger
        ledger.save()
