"""The caller's side: waits for what the run asks, and hands in the replies."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from aeval import store
from aeval.caller.mailbox import ASKER, DETACHED, POLL_SECONDS, Mailbox, Question
from aeval.config.nodes import nearest
from aeval.errors import UsageError
from aeval.records.messages import Message, ToolCall
from aeval.records.result import Result

WAIT_SECONDS = 90
"""Less than an agent's shell allows one command."""
START_SECONDS = 3
"""For a run that was put in the background just before us."""


class News(Struct, frozen=True, omit_defaults=True):
    state: Literal["waiting", "busy", "released", "ended"]
    """`released`: the conversation is over, or goes on only after another."""
    questions: list[Question] = []
    exit_code: int | None = None
    output: str = ""


def detach(arguments: list[str]) -> None:
    """Starts aeval with these in the background, keeping what it prints and its exit code."""
    mailbox = Mailbox()
    lock = mailbox.lock(DETACHED)
    os.close(mailbox.lock(ASKER))
    mailbox.clear()
    mailbox.exit.unlink(missing_ok=True)
    with mailbox.log.open("w") as log:
        subprocess.Popen(
            [
                "sh",
                "-c",
                '"$@"; echo $? > "$0"',
                mailbox.exit,
                sys.executable,
                "-P",
                "-m",
                "aeval",
                *arguments,
            ],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
        )
    os.close(lock)


def wait_for_any(mailbox: Mailbox) -> News:
    seen_running = False
    for waited in _ticks():
        if mailbox.is_running:
            seen_running = True
            if (questions := mailbox.waiting()) and not mailbox.stop.exists():
                return News("waiting", questions)
        elif seen_running or (waited > START_SECONDS and not _is_starting(mailbox)):
            return _ending(mailbox)
    return News("busy") if seen_running else _ending(mailbox)


def wait_for(mailbox: Mailbox, id: str) -> News:
    for _ in _ticks():
        if not mailbox.is_running or not (question := mailbox.latest(id)):
            return News("released")
        if mailbox.is_waiting(question):
            return News("waiting", [question])
    # The run can't always tell that a conversation is over, and its player mustn't hold up the others.
    neglected = any(time.time() - each.asked > WAIT_SECONDS for each in mailbox.waiting())
    return News("released" if neglected else "busy")


def stop(mailbox: Mailbox) -> News:
    if mailbox.is_running:
        mailbox.stop.touch()
    return wait_for_any(mailbox)


def hand_in(mailbox: Mailbox, id: str, tool: str | None, text: str) -> Question:
    """Hands in a reply, and returns its question. A malformed call is refused here, and costs no step."""
    question = mailbox.latest(id) if mailbox.is_running else None
    if question and mailbox.is_waiting(question):
        calls = (ToolCall(f"call_{len(question.request.messages)}", tool, text),) if tool else ()
        for call in calls:
            _check(call, question)
        if mailbox.answer(question, Message("assistant", "" if tool else text, calls)):
            return question
    raise UsageError(
        f"No conversation {id} is waiting for a reply. `aeval next --list` shows those that are."
    )


def _check(call: ToolCall, question: Question) -> None:
    tools = {tool.name: tool for tool in question.request.tools}
    if call.name not in tools:
        remedy = nearest(call.name, tools) if tools else "Give --answer."
        raise UsageError(f"This conversation has no tool {call.name!r}. {remedy}")
    try:
        given = msgspec.json.decode(call.arguments, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The arguments aren't a JSON object: {error}. Nothing was sent.") from None
    if missing := [name for name in tools[call.name].parameters.get("required", ()) if name not in given]:
        raise UsageError(
            f"{call.name} needs {', '.join(missing)}, in JSON or `-` for stdin. Nothing was sent."
        )


def _ticks() -> Iterator[float]:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < WAIT_SECONDS:
        yield waited
        time.sleep(POLL_SECONDS)


def _last_result(mailbox: Mailbox) -> tuple[Result | None, float]:
    with suppress(UsageError):
        return store.load(mailbox.folder.parent), (mailbox.folder.parent / store.RESULT).stat().st_mtime
    return None, 0


def _is_starting(mailbox: Mailbox) -> bool:
    """Whether a run has just begun, which shows in the empty result that it stores first."""
    result, stored = _last_result(mailbox)
    return bool(result and result.interrupted and not result.head and time.time() - stored < 30)


def _ending(mailbox: Mailbox) -> News:
    from aeval.report.terminal import render

    result, stored = _last_result(mailbox)
    if mailbox.exit.exists() and mailbox.exit.stat().st_mtime >= stored:
        output = mailbox.log.read_text(errors="replace").rstrip()
        return News("ended", exit_code=int(mailbox.exit.read_text().strip() or 3), output=output)
    if result and (result.by_caller or result.interrupted):
        return News("ended", exit_code=result.exit_code, output=render(result, mailbox.folder.parent))
    raise UsageError("No run here is waiting for its caller. Start one: aeval run --model caller --detach")
