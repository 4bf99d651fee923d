"""The run's side of `--model caller`: in a provider's place, it posts each request and awaits the reply."""

import os
import sys
import threading
import time

from aeval.caller.mailbox import ASKER, DETACHED, POLL_SECONDS, Mailbox, Question
from aeval.config.ci import in_ci
from aeval.errors import Unavailable, UsageError
from aeval.records.messages import Message, Reply, Request
from aeval.records.transcript import Usage
from aeval.text import one_line

PATIENCE_SECONDS = 3600
NOT_IN_CI = (
    "The caller could read the contract, so `caller` can't gate CI. Give a real model or --runtime literal. "
    "Outside a pipeline, unset CI."
)


class Asker:
    """Thread-safe. `work` is whatever stands for one piece of work, which may hold several conversations."""

    def __init__(self) -> None:
        if in_ci():
            raise UsageError(NOT_IN_CI)
        self._mailbox = Mailbox()
        self._mailbox.lock(ASKER)  # until we exit, by when the result is stored
        self._mailbox.clear()
        self._lock = threading.Lock()
        self._answered: dict[object, dict[str, Question]] = {}
        """For each piece of work, the last question of each conversation that may go on."""
        self._thread = threading.local()
        self._last_heard = time.monotonic()
        self._ended = ""
        if not self._mailbox.is_held(DETACHED):
            print("aeval: Leave this running. `aeval next` shows what the model is asked.", file=sys.stderr)

    def ask(self, work: object, key: str, request: Request) -> Reply:
        started = time.monotonic()
        before = self._continued(work, request)
        id, turn = (before.id, before.turn + 1) if before else (os.urandom(3).hex(), 1)
        purpose = " ".join(dict.fromkeys([key.rpartition("|")[2], key.partition("|")[0]]))
        question = Question(id, turn, one_line(purpose), time.time(), request)
        if not self._ended:
            self._mailbox.put(question)
        # This thread's last conversation is over, or waits on this one. Either way, its player can go.
        if (last := getattr(self._thread, "id", id)) != id:
            self._release(last)
        self._thread.id = id
        message = self._wait(question)
        with self._lock:
            self._answered.setdefault(work, {})[id] = question
        usage, waited = Usage(calls=1, cost=0), time.monotonic() - started
        return Reply(message, "tools" if message.calls else "done", usage, waited)

    def finish(self, work: object) -> None:
        """Releases this work's conversations. One that goes on after all is handed out afresh."""
        with self._lock:
            ids = self._answered.pop(work, {})
        for id in ids:
            self._mailbox.release(id)

    def close(self) -> None:
        self._ended = self._ended or "The run was stopped."
        self._mailbox.clear()

    def _continued(self, work: object, request: Request) -> Question | None:
        """The answered question that this request continues, recognised by the history that it holds."""
        with self._lock:
            answered = self._answered.get(work, {})
            for id, question in answered.items():
                earlier, count = question.request, len(question.request.messages)
                same = earlier.system == request.system and earlier.messages == request.messages[:count]
                if same and [each.role for each in request.messages[count:]].count("assistant") == 1:
                    return answered.pop(id)
        return None

    def _release(self, id: str) -> None:
        with self._lock:  # unless another thread has taken it up
            if any(id in answered for answered in self._answered.values()):
                self._mailbox.release(id)

    def _wait(self, question: Question) -> Message:
        started = time.monotonic()
        while not self._ended:
            if message := self._mailbox.answer_to(question):
                self._last_heard = time.monotonic()
                return message
            if self._mailbox.stop.exists():
                self._ended = "The caller stopped the run."
            elif time.monotonic() - max(started, self._last_heard) > PATIENCE_SECONDS:
                self._ended = "The caller didn't answer for an hour. Run again; finished work is kept."
            time.sleep(POLL_SECONDS)
        self._mailbox.release(question.id)
        raise Unavailable(self._ended)
