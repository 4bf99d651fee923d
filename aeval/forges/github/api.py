"""GitHub's REST and GraphQL APIs, with their pages and rate limits."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import requests

from aeval import __version__
from aeval.config.ci import Variables
from aeval.errors import Unavailable
from aeval.forges.client import RETRY, HttpError

PATIENCE = 900.0
"""Seconds for which one request may wait on rate limits."""
UNSTATED_WAIT = 60.0
"""Seconds to wait on a rate limit whose answer names no time, as GitHub asks."""
_GRAPHQL_STATUS = {"FORBIDDEN": 403, "INSUFFICIENT_SCOPES": 403, "NOT_FOUND": 404, "UNPROCESSABLE": 422}


class GitHubApi:
    """Each method makes one attempt, apart from waiting out a rate limit, which has written nothing."""

    def __init__(self, variables: Variables, timeout: float) -> None:
        self._url, self._token, self._timeout = variables.api, variables.token, timeout
        self._repository = f"{variables.api}/repos/{variables.project}"
        self._session = requests.Session()
        self._session.auth = self._authorise  # A header alone would lose to ~/.netrc.
        self._session.headers.update(
            {"Accept": "application/vnd.github+json", "User-Agent": f"aeval/{__version__}"}
        )

    def rest(self, method: str, path: str, body: dict[str, Any] | None = None, **query: Any) -> Any:
        """`path` follows that of the repository."""
        response = self._send(method, self._repository + path, json=body, params=query)
        return response.json() if response.content else None

    def pages(self, path: str, **query: Any) -> list[Any]:
        items = []
        for page in itertools.count(1):
            response = self._send(
                "GET", self._repository + path, params=query | {"per_page": 100, "page": page}
            )
            items += response.json()
            if "next" not in response.links:
                break
        return items

    def raw(self, path: str, **query: Any) -> bytes:
        headers = {"Accept": "application/vnd.github.raw+json"}
        return self._send("GET", self._repository + path, params=query, headers=headers).content

    def graphql(self, query: str, **variables: Any) -> Any:
        url = f"{self._url.removesuffix('/v3')}/graphql"
        answer = self._send("POST", url, json={"query": query, "variables": variables}).json()
        for error in answer.get("errors", []):  # A refusal comes inside a 200.
            raise HttpError(_GRAPHQL_STATUS.get(error.get("type"), 500), str(error.get("message")))
        return answer.get("data")

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _send(self, method: str, url: str, **options: Any) -> requests.Response:
        deadline = time.monotonic() + PATIENCE
        while True:
            response = self._session.request(method, url, timeout=self._timeout, **options)
            if (wait := _wait_for(response)) is None:
                break
            if time.monotonic() + wait > deadline:
                raise Unavailable(f"GitHub's rate limit lasts {wait / 60:.0f} minutes more. {RETRY}")
            time.sleep(wait)
        if not response.ok:
            raise HttpError(
                response.status_code, f"{response.status_code}: {' '.join(_complaints(response))}"
            )
        return response


def _wait_for(response: requests.Response) -> float | None:
    """None unless the answer is a rate limit, which may be a 403, a 429, a 422 or GraphQL's 200."""
    said, headers = " ".join(_complaints(response)).lower(), response.headers
    if not (response.status_code == 429 or "rate limit" in said or "submitted too quickly" in said):
        return None
    if headers.get("Retry-After", "").isdecimal():
        return max(float(headers["Retry-After"]), 1)
    if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdecimal():
        return max(float(headers["X-RateLimit-Reset"]) - time.time(), 0) + 1
    return UNSTATED_WAIT


def _complaints(response: requests.Response) -> Iterator[str]:
    if response.ok and not response.url.endswith("/graphql"):
        return
    try:
        answer = response.json()
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        yield response.reason
        return
    for each in (answer, *answer.get("errors", [])):
        yield str(each.get("message", "") if isinstance(each, dict) else each)
