"""A repository on GitHub."""

import functools
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

from aeval.config.ci import Variables
from aeval.forges.client import Forge, HttpError, MergeRequestApi
from aeval.forges.github.api import GitHubApi
from aeval.forges.github.diff import GitHubDiff
from aeval.forges.github.records import Account, Finished, NodeList, Permission, Pull
from aeval.forges.records import MergeRequest, User

T = TypeVar("T")

_FINISHED = """query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) {
  pullRequests(states: [MERGED, CLOSED], first: 100, orderBy: {field: UPDATED_AT, direction: DESC}) { nodes {
    number updatedAt isCrossRepository headRefOid mergeCommit { oid }
    reviews(first: 100) { nodes { author { login } } }
  } }
} }"""


class GitHubClient(Forge):
    traits = GitHubDiff.traits
    remedies = {
        401: "GITHUB_TOKEN is wrong or has expired.",
        403: "GITHUB_TOKEN needs the permissions `pull-requests: write` and `contents: write`.",
        404: "Check that GITHUB_TOKEN may read this repository.",
    }

    def __init__(self, variables: Variables) -> None:
        super().__init__(variables)
        self.api = GitHubApi(variables, self.timeout)
        self.may_push = functools.cache(self._may_push)
        self.read_file = functools.cache(self._read_file)

    def get(self, path: str, type: type[T], **query: Any) -> T:
        return self.call(
            f"read {path or 'the repository'}", lambda: self.api.rest("GET", path, **query), type
        )

    def get_all(self, path: str, type: type[T], **query: Any) -> T:
        return self.call(f"read {path}", lambda: self.api.pages(path, **query), type)

    def query(self, what: str, query: str, type: type[T], **variables: Any) -> T:
        """Returns the innermost answer that stands alone, such as the page in a repository's pull request."""
        if "$owner" in query:
            variables["owner"], _, variables["name"] = self.variables.project.partition("/")

        def ask() -> Any:
            answer = self.api.graphql(query, **variables)
            while isinstance(answer, dict) and [each.__class__ for each in answer.values()] == [dict]:
                (answer,) = answer.values()
            return answer

        return self.call(what, ask, type)

    @functools.cached_property
    def user(self) -> User:
        """Asked of GraphQL, since REST's /user refuses a workflow's token."""
        login = self.query("name the token's user", "query { viewer { login } }", Account).login
        return User(login, bot=login.endswith("[bot]"))

    def merge_request(self, number: int) -> MergeRequestApi:
        from aeval.forges.github.pull import PullRequest

        return PullRequest(self, number)

    def own_request(self, base: str | None) -> int | None:
        """For a relayed run, found from GitHub's own record of it, since a fork could forge its result."""
        if not (run := self.variables.relayed):
            return super().own_request(base)
        head = f"{run.repository.partition('/')[0]}:{run.branch}"
        numbers = [
            pull.number
            for pull in self.get_all("/pulls", list[Pull], state="open", head=head)
            if pull.head.repo and (pull.head.repo.full_name, pull.head.sha) == (run.repository, run.head)
        ]
        if len(numbers) > 1:  # One branch, proposed to several targets.
            numbers = [
                each for each in numbers if self.merge_request(each).newest_version().base_commit_sha == base
            ]
        return numbers[0] if numbers else None

    def finished_since(self, since: datetime) -> list[MergeRequest]:
        """Leaves out a fork's pull request unless it was merged, since its threads may rest on a forgery."""
        own = str(self.user.id).removesuffix("[bot]")  # GraphQL names an author without it.
        return [
            MergeRequest(
                pull.number,
                "merged" if pull.merge_commit else "closed",
                pull.head_ref_oid,
                merge_commit_sha=pull.merge_commit.oid if pull.merge_commit else None,
            )
            for pull in self.query("list pull requests", _FINISHED, NodeList[Finished]).nodes
            if datetime.fromisoformat(pull.updated_at) >= since
            and (pull.merge_commit or not pull.is_cross_repository)
            and any(review.author and review.author.login == own for review in pull.reviews.nodes)
        ]

    def _may_push(self, login: str) -> bool:
        path = f"/collaborators/{quote(login, safe='')}/permission"
        found = self._if_there(path, lambda: self.api.rest("GET", path), Permission)
        return bool(found and found.permission in ("admin", "write"))

    def _read_file(self, commit: str, file: str) -> str:
        path = f"/contents/{quote(file)}"
        return (
            self._if_there(path, lambda: self.api.raw(path, ref=commit).decode(errors="replace"), str) or ""
        )

    def _if_there(self, path: str, request: Callable[[], Any], type: type[T]) -> T | None:
        def attempt() -> Any:
            try:
                return request()
            except HttpError as error:
                if error.status == 404:
                    return None
                raise

        either: Any = type | None
        found: T | None = self.call(f"read {path}", attempt, either)
        return found
