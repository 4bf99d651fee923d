"""The parts of GitHub's answers that we read."""

from typing import Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")


class Account(Struct):
    login: str


class Repo(Struct):
    id: int
    full_name: str


class Side(Struct):
    sha: str
    ref: str
    repo: Repo | None = None


class Pull(Struct):
    number: int
    state: str
    head: Side
    base: Side


class CommitId(Struct):
    sha: str


class CommitRange(Struct):
    merge_base_commit: CommitId


class ChangedFile(Struct):
    filename: str
    patch: str = ""
    """Missing for a file that is binary, too large or only renamed."""


class Counts(Struct):
    up: int = field(name="+1", default=0)
    down: int = field(name="-1", default=0)


class Comment(Struct):
    """In a review, or with no path in the conversation."""

    id: int
    body: str = ""
    user: Account | None = None
    reactions: Counts | None = None
    in_reply_to_id: int | None = None
    path: str | None = None
    subject_type: str = "line"
    line: int | None = None
    start_line: int | None = None
    original_commit_id: str = ""
    original_line: int | None = None
    original_start_line: int | None = None


class Emoji(Struct):
    content: str
    user: Account | None = None


class Permission(Struct):
    permission: str


# GraphQL's.


class PageInfo(Struct, rename="camel"):
    has_next_page: bool = False
    end_cursor: str | None = None


class NodeList(Struct, Generic[T], rename="camel"):
    nodes: list[T]
    page_info: PageInfo | None = None


class CommentId(Struct, rename="camel"):
    full_database_id: str


class ThreadState(Struct, rename="camel"):
    id: str
    is_resolved: bool
    is_outdated: bool
    resolved_by: Account | None
    comments: NodeList[CommentId]


class PullReview(Struct):
    author: Account | None


class Merge(Struct):
    oid: str


class Finished(Struct, rename="camel"):
    number: int
    updated_at: str
    is_cross_repository: bool
    head_ref_oid: str
    merge_commit: Merge | None
    reviews: NodeList[PullReview]
