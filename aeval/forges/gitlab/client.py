"""GitLab's API, through python-gitlab, which waits out a 429 by itself."""

import functools
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import gitlab
import msgspec
from msgspec import Struct

from aeval.config.ci import Variables
from aeval.errors import Unavailable
from aeval.forges.client import RETRY, Forge, HttpError, MergeRequestApi, attempts
from aeval.forges.gitlab.diff import GitLabDiff
from aeval.forges.records import Discussion, MergeRequest, Note, Position, User, Version
from aeval.git import Git

T = TypeVar("T")


class _Award(Struct):
    name: str
    user: User


class GitLabClient(Forge):
    traits = GitLabDiff.traits
    remedies = {
        401: "GITLAB_TOKEN is wrong or has expired; set it to a token with the `api` scope.",
        403: "GITLAB_TOKEN needs the `api` scope and the Developer role.",
        404: "Check that the user of GITLAB_TOKEN is a member of the project.",
    }

    def __init__(self, variables: Variables) -> None:
        super().__init__(variables)
        self.api = gitlab.Gitlab(
            variables.server,
            private_token=variables.token,
            timeout=self.timeout,
            ssl_verify=variables.certificates or True,
            keep_base_url=True,
        )
        self.project = f"/projects/{quote(variables.project, safe='')}"

    def call(self, what: str, request: Callable[[], Any], type: type[T]) -> T:
        def attempt() -> Any:
            try:
                return request()
            except gitlab.GitlabError as error:
                raise HttpError(error.response_code or 0, str(error)) from None

        return super().call(what, attempt, type)

    def get(self, path: str, type: type[T], **query: Any) -> T:
        return self.call(f"read {path}", lambda: self.api.http_get(path, query), type)

    def get_all(self, path: str, type: type[T]) -> T:
        return self.call(f"read {path}", lambda: self.api.http_list(path, get_all=True, per_page=100), type)

    @functools.cached_property
    def user(self) -> User:
        return self.get("/user", User)

    def merge_request(self, number: int) -> MergeRequestApi:
        return _MergeRequest(self, number)

    def finished_since(self, since: datetime) -> list[MergeRequest]:
        path = f"{self.project}/merge_requests"
        newest = {"updated_after": since.isoformat(), "order_by": "updated_at", "per_page": 100}
        lists = (self.get(path, list[MergeRequest], state=state, **newest) for state in ("merged", "closed"))
        return [each for requests in lists for each in requests if each.user_notes_count != 0]


class _MergeRequest(MergeRequestApi):
    def __init__(self, client: GitLabClient, iid: int) -> None:
        super().__init__(client)
        self.client, self.api = client, client.api
        self.path = f"{client.project}/merge_requests/{iid}"

    def describe(self) -> MergeRequest:
        return self.client.get(self.path, MergeRequest)

    def newest_version(self) -> Version:
        for _ in attempts():  # GitLab prepares a new merge request's diff in the background
            if versions := self.client.get(f"{self.path}/versions", list[Version]):
                return versions[0]
        raise Unavailable(f"GitLab has no diff for this merge request yet. {RETRY}")

    def diff(self, root: Path, version: Version, evaluated: str) -> GitLabDiff:
        return GitLabDiff(Git(root), version, evaluated)

    def thumbs(self, note: Note) -> set[str]:
        awards = self.client.get_all(f"{self.path}/notes/{note.id}/award_emoji", list[_Award])
        # A skin tone is a suffix: thumbsup_tone2.
        names = {award.name.partition("_")[0] for award in awards if self.forge.user.is_a_person(award.user)}
        return {way for way in ("up", "down") if f"thumbs{way}" in names}

    def edit_note(self, note: Note, body: str) -> None:
        self._put("edit the summary", f"notes/{note.id}", {"body": body})

    def delete_note(self, note: Note) -> None:
        path = f"{self.path}/notes/{note.id}"
        self.client.call("delete a note", lambda: self.api.http_delete(path).status_code, int)

    def set_resolved(self, discussion: str, resolved: bool) -> None:
        self._put("resolve a thread", f"discussions/{discussion}", {"resolved": resolved})

    def _put(self, what: str, path: str, data: dict[str, Any]) -> None:
        self.client.call(what, lambda: self.api.http_put(f"{self.path}/{path}", post_data=data), object)

    def _list(self) -> list[Discussion]:
        return self.client.get_all(f"{self.path}/discussions", list[Discussion])

    def _post_thread(self, body: str, position: Position | None) -> object:
        data = {"body": body} | ({"position": msgspec.to_builtins(position)} if position else {})
        return self.api.http_post(f"{self.path}/discussions", post_data=data)

    def _post_note(self, body: str, discussion: str | None) -> object:
        path = f"discussions/{discussion}/notes" if discussion else "notes"
        return self.api.http_post(f"{self.path}/{path}", post_data={"body": body})
