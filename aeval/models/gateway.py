"""Every model call of a run passes through here, in the main process: the only one with SDKs and keys."""

import sysconfig
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import replace

from aeval.errors import Unavailable, UsageError
from aeval.models.budget import BYTES_PER_TOKEN, USUAL_OUTPUT, Budget
from aeval.models.endpoint import Endpoint
from aeval.models.prices import Prices
from aeval.models.providers import provider_of
from aeval.models.reuse import ReplyStore, digest
from aeval.models.wire import Api, Received, most_output
from aeval.records.messages import CALLER, Message, Reply, Request, Tokens
from aeval.records.settings import THINKING_LEVELS, Settings
from aeval.records.transcript import Usage
from aeval.sandbox.masking import cleaned

if TYPE_CHECKING:
    from aeval.caller.asker import Asker


class Tally:
    """Adds up usage from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.usage = Usage()

    def add(self, usage: Usage) -> None:
        with self._lock:
            self.usage += usage


class Gateway(Tally):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        if settings.thinking not in THINKING_LEVELS:
            raise UsageError(f"--thinking {settings.thinking} isn't one of {', '.join(THINKING_LEVELS)}.")
        self.settings = settings
        self.store = ReplyStore(settings.cache / "replies")
        self._prices = Prices(settings.prices)
        self._budget = Budget(settings.budget, self._prices) if settings.budget else None
        models = [model for model in (settings.model, settings.grader) if model and model != CALLER]
        self._endpoints = {model: Endpoint(model, settings.thinking) for model in models}
        for model in models:
            provider_of(model).refuse_grants(settings.grants.sources)
            if self._budget:
                self._budget.rate(model)
        self.caller: Asker | None = None
        if CALLER in (settings.model, settings.grader):
            from aeval.caller import asker

            self.caller = asker.Asker()
        # With stored replies at hand, the SDK is imported only once one of them doesn't fit.
        if models and (settings.fresh or self.store.is_empty()):
            # Before Python 3.12, a thread that asks while another fills these in finds them empty.
            sysconfig.get_config_vars()
            threading.Thread(target=self._warm_up, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def conversation(self, key: str, *, reuse: bool = True) -> "Conversation":
        """`key` is the same on every run. Without `reuse`, nothing is read or stored."""
        return Conversation(self, key, reuse)

    def close(self) -> None:
        """Calls under way, and any later ones, raise Unavailable."""
        for endpoint in self._endpoints.values():
            endpoint.close()
        if self._budget:
            self._budget.close()
        if self.caller:
            self.caller.close()
        self.store.trim()

    def endpoint(self, model: str) -> Endpoint:
        if model not in self._endpoints:
            raise Unavailable(f"{model} isn't configured for this run. Give it as --model or --grader.")
        return self._endpoints[model]

    def call(self, request: Request, size: int, api: Api | None = None) -> Reply:
        """Really calls the model, within the budget. `size` is the request's in bytes, and `api` a CLI's."""
        started = time.monotonic()
        endpoint = self.endpoint(request.model)
        if self._budget is None:
            received, seconds = endpoint.send(request, None, api)
            usage = self._account(request.model, received.tokens)
        else:
            received, seconds, usage = self._within(self._budget, request, size, api)
        return Reply(received.message, received.stop, usage, waited=time.monotonic() - started - seconds)

    def _within(
        self, budget: Budget, request: Request, size: int, api: Api | None
    ) -> tuple[Received, float, Usage]:
        """A reply that outgrows its share of the budget is asked for again, with all the room it may need."""
        least = 2048 if self.settings.thinking != "off" or api else 256  # a CLI decides whether to think
        most, usage = most_output(self.settings.thinking), Usage()
        for wanted in (USUAL_OUTPUT, most):
            with budget.reserve(request.model, size, least, wanted, most) as max_output:
                received, seconds = self.endpoint(request.model).send(request, max_output, api)
                usage += self._account(request.model, received.tokens)
                budget.charge(request.model, _spent(size, received))
            # A CLI's own cap, or the server's, may be the one that was reached.
            ours = max_output < USUAL_OUTPUT or received.tokens.output > 0.9 * max_output
            if received.stop != "truncated" or not ours or max_output == most:
                return received, seconds, usage
            if max_output < wanted:
                break
        raise budget.spend_all()

    def _account(self, model: str, tokens: Tokens) -> Usage:
        price = self._prices.of(model)
        usage = Usage(1, 0, tokens.input, tokens.cached, tokens.output, price(tokens) if price else None)
        self.add(usage)
        return usage

    def _warm_up(self) -> None:
        for endpoint in self._endpoints.values():
            with suppress(Exception):  # the first call reports it
                endpoint.open()
        for model in self._endpoints:
            self._prices.of(model)


class Conversation(Tally):
    """The model calls of one piece of work. Its stored replies stand until a request differs."""

    def __init__(self, gateway: Gateway, key: str, reuse: bool) -> None:
        super().__init__()
        self.tokens = 0
        """What it takes in input and output tokens, counting reused replies at what they first took."""
        self._gateway = gateway
        self._key = key
        self._reuse = reuse
        self._stored: dict[str, Reply] | None = None if reuse and not gateway.settings.fresh else {}
        self._replies: dict[str, Reply] = {}
        self._asked: Counter[str] = Counter()

    @property
    def reused(self) -> bool:
        """Every reply came from an earlier run."""
        return self.usage.reused_calls > 0 and not self.usage.calls

    def ask(self, request: Request) -> Reply:
        gateway = self._gateway
        request = _sendable(request, tuple(gateway.settings.grants.variables.values()))
        caller = gateway.caller if request.model == CALLER else None
        seen = self._as_seen(request)
        name = digest(seen)
        self._asked[name] += 1  # asking the same again asks for a second opinion
        name += f".{self._asked[name]}"
        if original := self._earlier().get(name):
            reply = self._reused(original)
        elif caller:
            original = reply = caller.ask(self, self._key, request)
            gateway.add(reply.usage)
        else:
            original = reply = gateway.call(request, len(seen))
        if reply.stop != "overflow":  # a server can be restarted with a larger context
            self._replies[name] = original
        return self._count(original, reply)

    def ask_unless_known(self, request: Request, gist: Request, is_general: Callable[[Reply], bool]) -> Reply:
        """A reply that `is_general` holds for any request with the same `gist`, and is reused for those."""
        name = f"gist {digest(self._as_seen(_sendable(gist, ())))}"
        if known := self._earlier().get(name):
            self._replies[name] = known
            return self._count(known, self._reused(known))
        reply = self.ask(request)
        if is_general(reply):
            self._replies[name] = reply
        return reply

    def steady(self, same: bytes, text: str) -> str:
        """The text that was stored for these bytes, or else this one. For a tool's result that may vary."""
        name, secrets = f"text {digest(same)}", tuple(self._gateway.settings.grants.variables.values())
        new = Reply(Message("tool", cleaned(text, secrets)), "done", Usage())
        return self._replies.setdefault(name, self._earlier().get(name, new)).message.text

    def keep(self) -> None:
        """Stores the replies for later runs. Call it once the work has ended without an error."""
        self._finish()
        if self.reused:
            self._gateway.store.touch(self._key)
        elif self._reuse and self._replies:
            self._gateway.store.save(self._key, self._replies)

    def forget(self) -> None:
        """Drops what is stored under this key, as for a flaky case."""
        self._finish()
        self._gateway.store.delete(self._key)

    def _finish(self) -> None:
        if self._gateway.caller:
            self._gateway.caller.finish(self)

    def relay(self, model: str, api: Api, headers: dict[str, str]) -> Reply:
        """Passes on an agent CLI's own request, which `api` writes and reads. It is never reused."""
        request = Request(model, "", ())
        size = len(msgspec.json.encode(api.write(request, self._gateway.settings.thinking, None)))
        reply = self._gateway.call(request, size, replace(api, headers=headers))
        self.add(reply.usage)
        self.tokens += reply.usage.input_tokens + reply.usage.output_tokens
        return reply

    def _as_seen(self, request: Request) -> bytes:
        server = "" if request.model == CALLER else self._gateway.endpoint(request.model).base_url
        return msgspec.json.encode((server, self._gateway.settings.thinking, request))

    def _earlier(self) -> dict[str, Reply]:
        if self._stored is None:
            self._stored = self._gateway.store.load(self._key)
        return self._stored

    def _reused(self, original: Reply) -> Reply:
        reply = Reply(original.message, original.stop, Usage(reused_calls=1))
        self._gateway.add(reply.usage)
        return reply

    def _count(self, original: Reply, reply: Reply) -> Reply:
        self.add(reply.usage)
        self.tokens += original.usage.input_tokens + original.usage.output_tokens
        return reply


def _sendable(request: Request, secrets: tuple[str, ...]) -> Request:
    messages = tuple(replace(message, text=cleaned(message.text, secrets)) for message in request.messages)
    return replace(request, system=cleaned(request.system, secrets), messages=messages)


def _spent(size: int, received: Received) -> Tokens:
    """Estimated for a server that reports no usage, which would otherwise never spend the budget."""
    if received.tokens.input:
        return received.tokens
    output = len(msgspec.json.encode(received.message))
    return Tokens(size // BYTES_PER_TOKEN, output=output // BYTES_PER_TOKEN)
