"""One model at one address: sends a request through its SDK, and says what a failure means."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

import msgspec

from aeval.addresses import split_address
from aeval.errors import Unavailable
from aeval.models.abortable import AbortableThreads
from aeval.models.dialects import first_dialect, lacks_route, most_telling
from aeval.models.providers import provider_of
from aeval.models.retries import STOPPED, Fatal, Retries, Transient, retry_after
from aeval.models.wire import Api, Json, Received, Rejected, error_inside, read_rejection
from aeval.records.messages import Request
from aeval.text import one_line

LONGEST_REPLY_SECONDS = 3600
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_error")


class Endpoint:
    def __init__(self, model: str, thinking: str) -> None:
        self.model = model
        self._provider = provider_of(model)
        self._provider.check(model)
        self.base_url = self._provider.url
        self._host = split_address(self.base_url, f"the base URL of {model}").netloc.rpartition("@")[2]
        self._keys = self._provider.secrets
        self._thinking = thinking
        self._dialect, self._answered = first_dialect(model), False
        self._retries = Retries()
        self._opening = threading.Lock()
        self._client: Any = None
        self._threads = AbortableThreads()

    def open(self) -> Any:
        with self._opening:
            if self._client is None:
                self._client = self._provider.open()
            return self._client

    def close(self) -> None:
        """Aborts the calls under way."""
        self._retries.end(STOPPED)
        self._threads.abort()

    def send(self, request: Request, max_output: int | None, api: Api | None) -> tuple[Received, float]:
        """Returns the reply, and how long the attempt that got it took.

        With a CLI's own `api`, a refusal of the request raises Rejected, for the CLI to deal with.
        """
        attempt = partial(self._attempt, request, max_output, api)
        return self._retries.run(lambda: self._threads.run(attempt))

    def _attempt(self, request: Request, max_output: int | None, api: Api | None) -> tuple[Received, float]:
        try:
            self.open()
        except Exception as error:
            raise Fatal(f"The {self._provider.sdk} SDK can't start: {self._quote(str(error))}") from error
        started = time.monotonic()
        try:
            if api:
                received = self._exchange(api, api.write(request, self._thinking, max_output))
            else:
                received = self._negotiate(request, max_output)
        except Rejected as rejected:
            received = self._meaning(rejected, relayed=api is not None)
        return received, time.monotonic() - started

    def _negotiate(self, request: Request, max_output: int | None) -> Received:
        dialects, answered = [self._dialect], self._answered
        refusals: list[Rejected] = []
        for dialect in dialects:
            body = dialect.write(request, self._thinking, max_output)
            try:
                received = self._exchange(dialect.api, body)
            except Rejected as rejected:
                if rejected.status not in (400, 422) and not lacks_route(rejected):
                    raise
                refusals.append(rejected)
                others = dialect.others(rejected, body, answered=answered)
                dialects += [other for other in others if other not in dialects]
            else:
                self._dialect, self._answered = dialect, True
                return received
        raise most_telling(refusals)

    def _exchange(self, api: Api, body: Json) -> Received:
        sdk = __import__(self._provider.sdk)
        try:
            # `post` is the SDKs' way to skip their own conversion of the request and the reply.
            stream = self._client.post(
                api.path,
                body=body,
                options={"headers": api.headers},
                cast_to=object,
                stream=True,
                stream_cls=sdk.Stream[object],
            )
            with closing(stream):
                reply = b"".join(_in_time(_chunks(stream)))
        except sdk.APIStatusError as error:
            if error.status_code == 200:
                raise error_inside(error.body) from None
            response = error.response
            raise Rejected(response.status_code, response.text, retry_after(response.headers)) from None
        except Exception as error:
            raise self._unreachable(error) from error
        try:
            return api.read(reply)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            problem = self._quote(f"{error}: {reply[:200].decode(errors='replace')}")
            raise Transient(f"{self._who()} sent something that isn't a reply: {problem}") from error

    def _unreachable(self, error: Exception) -> Exception:
        problem = self._quote(str(error.__cause__ or error))
        if "credentials" in f"{type(error).__name__} {error}".lower():  # a cloud's are sought at first use
            return Fatal(f"{self._who()} has no credentials: {problem}")
        return Transient(
            f"{self._who()} can't be reached: {problem} Check the network and {self._provider.address}.",
            timed_out="Timeout" in type(error).__name__,
        )

    def _meaning(self, rejected: Rejected, *, relayed: bool) -> Received:
        status, body = rejected.status, rejected.body
        said = f"{self._who()} answered {status}: {self._quote(_explanation(body))}"
        key = self._provider.keys[0] if self._provider.keys else "your credentials"
        if received := read_rejection(status, body):
            if not relayed:
                return received
        elif status == 401:
            raise Fatal(f"{said} Check {key}.")
        elif status in (404, 405):
            raise Fatal(f"{said} Check the model's name and {self._provider.address}.")
        elif status == 402 or _OUT_OF_CREDIT.search(body):
            raise Fatal(f"{said} Check the account's billing.")
        elif status in (408, 409, 429) or status >= 500:
            raise Transient(said, limited=status in (429, 529), wait=rejected.wait)
        elif status == 403:  # Firewalls and filters send it for one request, so the others go on.
            raise Unavailable(f"{said} If every case gets this, check {key} and what it may use.")
        raise Rejected(status, self._masked(body), message=said)

    def _who(self) -> str:
        return f"{self.model} at {self._host}" if self._host else self.model

    def _masked(self, text: str) -> str:
        """Some servers repeat the key that they reject."""
        for key in self._keys:
            text = text.replace(key, "***") if len(key) >= 8 else text
        return text

    def _quote(self, text: str) -> str:
        return one_line(self._masked(text), 300).rstrip(".") + "."


def _chunks(stream: Any) -> Iterator[bytes]:
    """The reply as it came, unless in Bedrock's binary frames, which become server-sent events."""
    if "amazon.eventstream" in stream.response.headers.get("content-type", ""):
        for event in stream:
            yield b"event: %b\ndata: %b\n\n" % (event["type"].encode(), msgspec.json.encode(event))
    else:
        yield from stream.response.iter_bytes()


def _in_time(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A gateway can keep a dead stream open with comments for ever."""
    deadline = time.monotonic() + LONGEST_REPLY_SECONDS
    for chunk in chunks:
        if time.monotonic() > deadline:
            raise TimeoutError("The reply timed out")
        yield chunk


def _explanation(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        said = msgspec.json.decode(body)
        return str(said.get("error", said)["message"])
    return body
