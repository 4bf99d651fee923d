"""How to speak to one server. Its address doesn't say, so we try the best way and heed its refusals."""

import re

from msgspec import Struct
from msgspec.structs import replace

from aeval.models import chat_api, messages_api, responses_api
from aeval.models.providers import provider_of
from aeval.models.wire import Api, Json, Rejected, bare_name, most_output, read_rejection
from aeval.records.messages import Request

LEAST_CAP = 8000

_APIS = {"messages": messages_api.API, "responses": responses_api.API, "chat": chat_api.API}
_REASONING_GPT = re.compile(r"(^|[/.])(gpt-([5-9]|[1-9]\d(?!-turbo))|o\d|codex)", re.IGNORECASE)
_WRONG_API = re.compile(r"/responses|responses.api|operation.{0,12}(un|not.?)supported", re.IGNORECASE)
_STREAMING = re.compile(r"\bstream(ing|_options)?\b", re.IGNORECASE)
_CAP = re.compile(r"max_(completion_|output_|new_)?tokens|maximum context length|maximum tokens")


class Dialect(Struct, frozen=True):
    name: str
    streamed: bool = True
    cap: int | None = None
    """On output tokens, where the server refused a higher one."""
    effortless: bool = False
    """Chat Completions gives newer GPT models tools only with their reasoning turned off."""

    @property
    def api(self) -> Api:
        return _APIS[self.name]

    def write(self, request: Request, thinking: str, max_output: int | None) -> Json:
        if self.name == "messages":  # which has no default
            max_output = max_output or most_output(thinking)
        if max_output and self.cap:
            max_output = min(max_output, self.cap)
        body = self.api.write(request, "none" if self.effortless else thinking, max_output)
        if self.streamed:
            body["stream"] = True
            if self.name == "chat":
                body["stream_options"] = {"include_usage": True}
        return body

    def others(self, rejected: Rejected, sent: Json, *, answered: bool) -> list["Dialect"]:
        """What the refusal of `sent` suggests instead, best first. `answered`: this one has worked before."""
        said, found = rejected.body, []
        malformed = rejected.status in (400, 422)
        no_route = lacks_route(rejected) and not answered
        if self.name != "messages" and (no_route or (malformed and _WRONG_API.search(said))):
            found.append(replace(self, name="chat" if self.name == "responses" else "responses"))
        if not malformed:
            return found
        if self.name == "chat" and "reasoning_effort" in said and "reasoning_effort" not in sent:
            found.append(replace(self, effortless=True))
        if not answered and _STREAMING.search(said):
            found.append(replace(self, streamed=False))
        cap = next((sent[key] for key in sent if key.startswith("max_")), 0)
        if cap > LEAST_CAP and _CAP.search(said):
            found.append(replace(self, cap=max(cap // 2, LEAST_CAP)))
        # Gateways have many ways of saying that they don't know this API.
        if self.name == "responses" and not (found or answered or read_rejection(rejected.status, said)):
            found.append(replace(self, name="chat"))
        return found


def lacks_route(rejected: Rejected) -> bool:
    return rejected.status in (404, 405, 501) or "not implemented" in rejected.body.lower()


def most_telling(refusals: list[Rejected]) -> Rejected:
    """The last that is about the request itself, and not about the API in which it came."""
    return min(reversed(refusals), key=lambda each: (lacks_route(each), bool(_WRONG_API.search(each.body))))


def first_dialect(model: str) -> Dialect:
    """Nearly every server has Chat Completions, but GPT's reasoning models need Responses to use tools."""
    provider = provider_of(model)
    if provider.sdk == "anthropic":
        return Dialect("messages")
    elsewhere = provider.seller == "openai" and provider.url
    return Dialect("chat" if elsewhere and not _REASONING_GPT.search(bare_name(model)) else "responses")
