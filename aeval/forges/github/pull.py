"""A pull request. REST has its comments, and only GraphQL knows whether their threads are resolved."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from markdown_it import MarkdownIt

from aeval.aice.remote import origin_of
from aeval.errors import Unavailable
from aeval.forges.client import MergeRequestApi, Outage, RequestRefused
from aeval.forges.github.diff import GitHubDiff
from aeval.forges.github.records import (
    ChangedFile,
    Comment,
    CommitRange,
    Emoji,
    NodeList,
    Pull,
    ThreadState,
)
from aeval.forges.records import Button, Discussion, MergeRequest, Note, Position, User, Version
from aeval.git import Git
from aeval.text import plural
from aeval.unified import split_lines

if TYPE_CHECKING:
    from aeval.forges.github.client import GitHubClient

PER_REVIEW = 30
"""More at once trip GitHub's secondary rate limit."""

_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved isOutdated resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }"
_MARKDOWN = MarkdownIt("commonmark").disable("inline")


class PullRequest(MergeRequestApi):
    """A discussion's id is that of its first comment."""

    def __init__(self, client: "GitHubClient", number: int) -> None:
        super().__init__(client)
        self.client, self.api, self.number = client, client.api, number
        self.path, self.issue = f"/pulls/{number}", f"/issues/{number}"
        self._threads: dict[str, ThreadState] = {}
        self._with_thumbs: set[int] = set()

    @functools.cached_property
    def _pull(self) -> Pull:
        return self.client.get(self.path, Pull)

    def describe(self) -> MergeRequest:
        head, base = self._pull.head, self._pull.base
        return MergeRequest(
            self.number,
            "opened" if self._pull.state == "open" else "closed",
            head.sha,
            source_branch=head.ref,
            target_branch=base.ref,
            source_project_id=head.repo.id if head.repo else None,
            target_project_id=base.repo.id if base.repo else None,
        )

    def newest_version(self) -> Version:
        target, head = self._pull.base.sha, self._pull.head.sha
        compared = self.client.get(f"/compare/{target}...{head}", CommitRange, per_page=1)
        return Version(compared.merge_base_commit.sha, target, head)

    def diff(self, root: Path, version: Version, evaluated: str) -> GitHubDiff:
        variables = self.client.variables  # The checkout keeps no credentials, and lacks a fork's commits.
        git = Git(root, origin_of(root, variables.token, variables.server))
        files = self.client.get_all(f"{self.path}/files", list[ChangedFile])
        return GitHubDiff(git, version, evaluated, {file.filename: file.patch for file in files})

    def thumbs(self, note: Note) -> set[str]:
        """Anyone can react on a public repository, so only those who may push count."""
        if note.id not in self._with_thumbs:
            return set()
        ways = {"+1": "up", "-1": "down"}
        reactions = self.client.get_all(f"{_address(note)}/reactions", list[Emoji])
        return {
            ways[each.content]
            for each in reactions
            if each.content in ways and each.user and self.client.may_push(each.user.login)
        }

    def edit_note(self, note: Note, body: str) -> None:
        self.client.call(
            "edit the summary", lambda: self.api.rest("PATCH", _address(note), {"body": body}), object
        )

    def delete_note(self, note: Note) -> None:
        self.client.call("delete a comment", lambda: self.api.rest("DELETE", _address(note)), object)

    def set_resolved(self, discussion: str, resolved: bool) -> None:
        mutation = _RESOLVE if resolved else _RESOLVE.replace("resolveReview", "unresolveReview")
        what = f"{'resolve' if resolved else 'reopen'} a thread"
        try:
            self.client.query(what, mutation, object, id=self._threads[discussion].id)
        except Outage:
            raise
        except Unavailable as refusal:  # Without `contents: write`, a reply can still say it.
            raise RequestRefused(
                f"{refusal} Until then, {what} by hand where aeval's reply says so."
            ) from None

    def start_together(self, threads: Sequence[tuple[str, Position | None]]) -> set[str]:
        """Posts the threads that stand on lines in reviews. A review takes none that is on a whole file."""
        on_lines = [(body, position) for body, position in threads if position and position.new_line]
        started: set[str] = set()
        for first in range(0, len(on_lines), PER_REVIEW):
            batch = on_lines[first : first + PER_REVIEW]
            bodies = [body for body, _ in batch]
            try:
                self._create(bodies[0], functools.partial(self._post_review, batch), object, lambda *_: None)
            except (RequestRefused, Outage):
                landed = self._unseen()  # Even a refusal may have written it.
                bodies = [body for body in bodies if body.partition("\n")[0] in landed]
            started.update(bodies)
        return started

    def _post_review(self, batch: list[tuple[str, Position]]) -> object:
        review = {
            "commit_id": self._pull.head.sha,
            "event": "COMMENT",
            "body": f"aeval has {plural(len(batch), 'new comment')}. Its summary has the verdict.",
            "comments": [_comment(body, position) for body, position in batch],
        }
        return self.api.rest("POST", f"{self.path}/reviews", review)

    def _post_thread(self, body: str, position: Position | None) -> object:
        if not position:
            raise RequestRefused("The pull request changes no file that a thread could stand on.")
        data = _comment(body, position) | {"commit_id": self._pull.head.sha}
        posted = msgspec.convert(self.api.rest("POST", f"{self.path}/comments", data), Comment)
        return Discussion(str(posted.id), [self._note(posted, posted)])

    def _post_note(self, body: str, discussion: str | None) -> object:
        path = f"{self.path}/comments/{discussion}/replies" if discussion else f"{self.issue}/comments"
        posted = msgspec.convert(self.api.rest("POST", path, {"body": body}), Comment)
        return self._note(posted, posted)

    def _list(self) -> list[Discussion]:
        plain = self.client.get_all(f"{self.issue}/comments", list[Comment])
        threads: dict[int, list[Comment]] = {}
        for comment in self.client.get_all(f"{self.path}/comments", list[Comment]):
            threads.setdefault(comment.in_reply_to_id or comment.id, []).append(comment)
        if threads:
            self._threads = {
                first.full_database_id: at for at in self._states() for first in at.comments.nodes
            }
        # A thread that GraphQL doesn't list yet can't be resolved, but mustn't be started again either.
        groups = [*([comment] for comment in plain), *threads.values()]
        return [
            Discussion(str(group[0].id), [self._note(each, group[0]) for each in group]) for group in groups
        ]

    def _states(self) -> Iterator[ThreadState]:
        after = None
        while True:
            page = self.client.query(
                "list threads", _THREADS, NodeList[ThreadState], number=self.number, after=after
            )
            yield from page.nodes
            if not (page.page_info and page.page_info.has_next_page):
                return
            after = page.page_info.end_cursor

    def _note(self, comment: Comment, first: Comment) -> Note:
        author = User(comment.user.login if comment.user else "")
        if not first.path:
            return Note(comment.id, comment.body, author)
        if comment.reactions and (comment.reactions.up or comment.reactions.down):
            self._with_thumbs.add(comment.id)
        state = self._threads.get(str(first.id))
        position = self._position(first, outdated=bool(state and state.is_outdated))
        ours = author.id == self.client.user.id
        return Note(
            comment.id,
            comment.body,
            author,
            resolved=bool(state and state.is_resolved),
            resolved_by=User(state.resolved_by.login) if state and state.resolved_by else None,
            position=position,
            suggestions=[
                Button(position.head_sha == self._pull.head.sha, self._was_applied(token.content, first))
                for token in (_MARKDOWN.parse(comment.body) if ours and position.new_line else [])
                if token.type == "fence" and token.info == "suggestion"
            ],
        )

    def _position(self, comment: Comment, outdated: bool) -> Position:
        if comment.subject_type == "file":
            return Position("file", head_sha=self._pull.head.sha, new_path=comment.path)
        commit, first, last = self._pull.head.sha, comment.start_line, comment.line
        if outdated or not last:
            commit, first, last = (
                comment.original_commit_id,
                comment.original_start_line,
                comment.original_line,
            )
        return Position(
            "text", head_sha=commit, new_path=comment.path, new_line=last, first_line=first or last
        )

    def _was_applied(self, text: str, at: Comment) -> bool:
        """Whether the file has gained the suggestion's text since the comment. GitHub itself doesn't say."""
        head, last = self._pull.head.sha, at.original_line
        if at.original_commit_id == head or not (at.path and last):
            return False
        then, now = (self.client.read_file(commit, at.path) for commit in (at.original_commit_id, head))
        lines, first = split_lines(then), at.original_start_line or last
        if f"\n{text}" in "".join(["\n", *lines[first - 1 : last]]):  # It only takes lines away.
            text = "".join([*lines[: first - 1][-1:], text, *lines[last : last + 1]])
        then, now, text = ("\n" + each.removesuffix("\n") + "\n" for each in (then, now, text))
        return now.count(text) > then.count(text)


def _address(note: Note) -> str:
    return f"/{'pulls' if note.position else 'issues'}/comments/{note.id}"


def _comment(body: str, position: Position) -> dict[str, Any]:
    data: dict[str, Any] = {"body": body, "path": position.new_path}
    if not position.new_line:
        return data | {"subject_type": "file"}
    if position.first_line != position.new_line:
        data |= {"start_line": position.first_line, "start_side": "RIGHT"}
    return data | {"line": position.new_line, "side": "RIGHT"}
