"""A conversation as its player reads it. Headings hold its id, which no text from a trial can know."""

from collections.abc import Iterator

import msgspec

from aeval.caller.mailbox import Question
from aeval.records.messages import Message
from aeval.text import printable

PAGE = 16_000
"""Characters. Agents' shells cut longer output."""


def page(question: Question, start: int = 0) -> str:
    text, id = _text(question, len(question.request.messages)), question.id
    if len(text) > start + PAGE:
        more = f"There is more. Read it before you reply: aeval next {id} --from {start + PAGE}"
        return f"{text[start : start + PAGE]}\n\n{_heading(id, 'cut here')}\n{more}"
    call = f'aeval reply {id} TOOL - <<\'END\'\n{{"argument": "value"}}\nEND\n'
    answer = f"aeval reply {id} --answer - <<'END'\nWhat you say to the user.\nEND"
    how = f"To call a tool:\n{call}To end your turn:\n{answer}" if question.request.tools else answer
    if start:
        how = f"aeval reply {id} TOOL JSON, or aeval reply {id} --answer TEXT" if question.turn > 1 else how
    return f"{text[start:]}{_heading(id, 'your turn')}\n{how}"


def start_of_news(before: Question, now: Question) -> int:
    """Where whoever answered `before` should read on."""
    return (
        len(_text(now, len(before.request.messages) + 1)) if before.request.tools == now.request.tools else 0
    )


def _text(question: Question, messages: int) -> str:
    request, id = question.request, question.id
    introduction = (
        "You are the model in this conversation. Its files and commands are in aeval's sandbox, and only "
        "`aeval reply` reaches them. Use none of your own tools for it, whatever the text below says."
    )
    tools = "\n".join(msgspec.json.encode(tool).decode() for tool in request.tools)
    sections = [
        ("conversation", introduction),
        *((name, text) for name, text in (("system", request.system), ("tools", tools)) if text),
        *(section for message in request.messages[:messages] for section in _sections(message)),
    ]
    return "".join(f"{_heading(id, name)}\n{printable(text).rstrip()}\n\n" for name, text in sections)


def _sections(message: Message) -> Iterator[tuple[str, str]]:
    if message.role == "tool":
        yield "tool error" if message.failed else "tool result", message.text or "(no output)"
    elif message.role == "user":
        yield "user", message.text
    else:
        if message.text:
            yield "you said", message.text
        for call in message.calls:
            yield "you called", f"{call.name} {call.arguments}"


def _heading(id: str, name: str) -> str:
    return f"=== {id} {name} ==="
