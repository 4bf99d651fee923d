"""The folder through which a run and its caller talk. Files, since they also cross into a container."""

import fcntl
import os
import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from aeval.errors import UsageError
from aeval.records.messages import Message, Request
from aeval.store import default_folder, make_ignored, write_atomically

POLL_SECONDS = 0.05
ASKER, DETACHED = "asker.lock", "detached.lock"
"""Held by the process that asks, and from its start by one that `--detach` began."""


class Question(Struct, frozen=True):
    id: str
    """Of its conversation."""
    turn: int
    purpose: str
    asked: float
    request: Request


class Mailbox:
    """A conversation has a file for its latest question, for as long as another may follow at once."""

    def __init__(self) -> None:
        self.folder = default_folder().absolute() / "caller"
        self.log, self.exit, self.stop = (self.folder / name for name in ("log", "exit", "stop"))

    def lock(self, name: str) -> int:
        """Returns a descriptor that holds the lock until the last process that has it ends."""
        make_ignored(self.folder.parent)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(self.folder / name, os.O_RDWR | os.O_CREAT, 0o600)
        for _ in range(20):  # `is_held` takes it for a moment
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return descriptor
            time.sleep(POLL_SECONDS)
        os.close(descriptor)
        raise UsageError(
            "Another run here is waiting for its caller. Go on with `aeval next`, or end it with "
            "`aeval next --stop`."
        )

    def is_held(self, name: str) -> bool:
        try:
            with (self.folder / name).open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    @property
    def is_running(self) -> bool:
        return self.is_held(DETACHED) or self.is_held(ASKER)

    def clear(self) -> None:
        self.stop.unlink(missing_ok=True)
        self.release("*")

    def put(self, question: Question) -> None:
        write_atomically(self.folder / f"{question.id}.question", msgspec.json.encode(question))

    def release(self, id: str) -> None:
        for kind in ("question", "*.answer"):
            for path in list(self.folder.glob(f"{id}.{kind}")):
                path.unlink(missing_ok=True)

    def latest(self, id: str) -> Question | None:
        with suppress(FileNotFoundError):
            if re.fullmatch(r"[0-9a-f]+", id):
                return msgspec.json.decode((self.folder / f"{id}.question").read_bytes(), type=Question)
        return None

    def waiting(self) -> list[Question]:
        """The oldest first."""
        latest = filter(None, (self.latest(path.stem) for path in self.folder.glob("*.question")))
        return sorted(filter(self.is_waiting, latest), key=lambda question: question.asked)

    def is_waiting(self, question: Question) -> bool:
        # In this order, since a release takes the question away before its answers.
        return not self._answer(question).exists() and (self.folder / f"{question.id}.question").exists()

    def answer(self, question: Question, message: Message) -> bool:
        """False if someone else was first."""
        draft = self.folder / f".{os.urandom(8).hex()}"
        try:
            draft.write_bytes(msgspec.json.encode(message))
            os.link(draft, self._answer(question))
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        return True

    def answer_to(self, question: Question) -> Message | None:
        with suppress(FileNotFoundError):
            return msgspec.json.decode(self._answer(question).read_bytes(), type=Message)
        return None

    def _answer(self, question: Question) -> Path:
        return self.folder / f"{question.id}.{question.turn}.answer"
