"""The main process's end of the relay: a CLI's request goes out through the gateway, which has the key."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from aeval.models import messages_api, responses_api
from aeval.models.providers import provider_of
from aeval.models.wire import Json, Received, Rejected, bare_name, read_rejection
from aeval.records.messages import Message, Reply, Request
from aeval.records.transcript import Usage

if TYPE_CHECKING:
    from aeval.models.gateway import Conversation

Forward = Callable[[Json, dict[str, str]], "Forwarded"]


class Forwarded(NamedTuple):
    reply: Reply
    stream: bytes
    """As the provider sent it."""
    status: int = 200
    """Otherwise `stream` is the provider's error. From its words, a CLI may see how to ask differently."""
    problem: str = ""


def forward(conversation: "Conversation", model: str, body: Json, headers: dict[str, str]) -> Forwarded:
    if provider_of(model).sdk == "anthropic":
        api, cap_name = messages_api.API, "max_tokens"
    else:
        api, cap_name = responses_api.API, "max_output_tokens"
    stream = b""

    def write(request: Request, thinking: str, max_output: int | None) -> Json:
        return (
            body | {"model": bare_name(model)} | (_capped(body, cap_name, max_output) if max_output else {})
        )

    def read(data: bytes) -> Received:
        nonlocal stream
        received = api.read(data)
        stream = data
        return received

    try:
        reply = conversation.relay(model, replace(api, write=write, read=read), headers)
    except Rejected as error:
        meant = read_rejection(error.status, error.body)
        reply = Reply(Message("assistant"), meant.stop if meant else "done", Usage())
        # A CLI would take a filter's 403 for a bad key.
        return Forwarded(reply, error.body.encode(), 413 if error.status == 413 else 400, str(error))
    return Forwarded(reply, stream)


def _capped(body: Json, cap_name: str, most: int) -> Json:
    """What must change for the reply to fit in what the budget has set aside for it."""
    if isinstance(asked := body.get(cap_name), int) and asked <= most:
        return {}
    thinking = body.get("thinking")
    if isinstance(thinking, dict) and isinstance(tokens := thinking.get("budget_tokens"), int):
        return {cap_name: most, "thinking": thinking | {"budget_tokens": min(tokens, most - 1)}}
    return {cap_name: most}
