"""One model at one address: sends a request through its SDK, and says what a failure means."""

import os
import re
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec

from aeval.config.models import parse_model
from aeval.errors import Unavailable, UsageError
from aeval.models import chat_api, messages_api, responses_api, sdk
from aeval.models.abortable import AbortableThreads
from aeval.models.retries import STOPPED, Fatal, Retries, Transient, retry_after
from aeval.models.wire import Api, Received, read_rejection
from aeval.records.messages import Request
from aeval.text import one_line

CREDENTIALS = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE"),
}
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_error")


class Endpoint:
    def __init__(self, model: str, thinking: str) -> None:
        provider, name = parse_model(model)
        self.model = model
        self._provider = provider
        self._thinking = thinking
        self._key_variable = CREDENTIALS[provider][0]
        self._url_variable = f"{provider.upper()}_BASE_URL"
        self.base_url = os.environ.get(self._url_variable, "").strip()
        self._keys = [key for variable in CREDENTIALS[provider] if (key := os.environ.get(variable))]
        self._check_settings()
        if provider == "anthropic":
            self._api = messages_api.API
        else:
            compatible = self.base_url and not responses_api.ONLY_HERE.match(name)
            self._api = chat_api.API if compatible else responses_api.API
        self._retries = Retries()
        self._opening = threading.Lock()
        self._client: Any = None
        self._threads = AbortableThreads()

    def open(self) -> Any:
        with self._opening:
            if self._client is None:
                self._client = sdk.open_client(self._provider, self.base_url, None if self._keys else "none")
            return self._client

    def close(self) -> None:
        """Aborts the calls under way."""
        self._retries.end(STOPPED)
        self._threads.abort()

    def send(self, request: Request, max_output: int | None, api: Api | None) -> tuple[Received, float]:
        """Returns the reply, and how long the attempt that got it took."""
        api = api or self._api
        body = msgspec.json.encode(api.write(request, self._thinking, max_output))
        return self._retries.run(lambda: self._threads.run(lambda: self._attempt(api, body)))

    def _check_settings(self) -> None:
        if not self._keys and not self.base_url:
            raise Unavailable(
                f"{self.model} needs {self._key_variable}, which isn't set. Set it, or set "
                f"{self._url_variable} to a server that needs no key."
            )
        if self.base_url and not re.match(r"https?://[^\s/]+", self.base_url):
            raise UsageError(f"{self._url_variable} must start with http:// or https:// and name a host.")
        if not all(re.fullmatch(r"[!-~]+", key) for key in self._keys):
            raise Unavailable(
                f"{self._key_variable} holds a space, line break or accent. Copy the key again."
            )

    def _attempt(self, api: Api, body: bytes) -> tuple[Received, float]:
        try:
            client = self.open()
        except Exception as error:
            raise Fatal(f"The {self._provider} SDK can't start: {self._quote(str(error))}") from error
        started = time.monotonic()
        return self._exchange(client, api, body), time.monotonic() - started

    def _exchange(self, client: Any, api: Api, body: bytes) -> Received:
        try:
            # `post` is the SDKs' way to skip their own conversion of the request and the reply.
            url = str(client.base_url).rstrip("/") + api.path  # joining them is a fifth of the SDK's work
            reply = client.post(url, cast_to=bytes, content=body, options={"headers": api.headers})
        except Exception as error:
            if hasattr(error, "status_code") and (response := getattr(error, "response", None)) is not None:
                return self._rejected(response.status_code, response.text, retry_after(response.headers))
            problem = self._quote(str(error.__cause__ or error))
            timed_out = type(error).__name__ == "APITimeoutError"
            remedy = f"Check the network and {self._url_variable}."
            raise Transient(
                f"{self._who()} can't be reached: {problem} {remedy}", timed_out=timed_out
            ) from error
        try:
            return api.read(reply)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            problem = self._quote(f"{error}: {reply[:200].decode(errors='replace')}")
            raise Transient(f"{self._who()} sent something that isn't a reply: {problem}") from error

    def _rejected(self, status: int, body: str, wait: float | None) -> Received:
        if received := read_rejection(status, body):
            return received
        said = f"{self._who()} answered {status}: {self._quote(_explanation(body))}"
        if status in (401, 403):
            raise Fatal(f"{said} Check {self._key_variable}.")
        if status in (404, 405):
            raise Fatal(f"{said} Check the model's name and {self._url_variable}.")
        if status == 402 or _OUT_OF_CREDIT.search(body):
            raise Fatal(f"{said} Check the account's billing.")
        if status in (408, 409, 429) or status >= 500:
            raise Transient(said, limited=status in (429, 529), wait=wait)
        raise Unavailable(said)

    def _who(self) -> str:
        host = urlsplit(self.base_url).netloc.rpartition("@")[2]
        return f"{self.model} at {host}" if host else self.model

    def _quote(self, text: str) -> str:
        """Some servers repeat the key that they reject."""
        for key in self._keys:
            text = text.replace(key, "***") if len(key) >= 8 else text
        return one_line(text, 300).rstrip(".") + "."


def _explanation(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return str(msgspec.json.decode(body)["error"]["message"])
    return body
