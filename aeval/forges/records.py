"""What we know of a merge request on any forge.

The fields have GitLab's names, so that its answers decode into them as they are.
"""

from msgspec import Struct


class User(Struct, frozen=True):
    id: int | str
    bot: bool = False
    """Known for the token's own user only."""

    def is_a_person(self, other: "User | None") -> bool:
        """Whether `other` is a reviewer, as seen by the token's user. A personal token's owner is one."""
        return not (self.bot and other and other.id == self.id)


class Version(Struct, frozen=True):
    base_commit_sha: str
    start_commit_sha: str
    head_commit_sha: str


class MergeRequest(Struct, frozen=True):
    iid: int
    state: str = "opened"
    sha: str | None = None
    source_branch: str = ""
    target_branch: str = ""
    source_project_id: int | None = None
    target_project_id: int | None = None
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    user_notes_count: int | None = None

    @property
    def fork(self) -> bool:
        return self.source_project_id != self.target_project_id

    @property
    def writable(self) -> bool:
        return self.state == "opened" and not self.fork


class Position(Struct, frozen=True, omit_defaults=True):
    position_type: str
    base_sha: str | None = None
    start_sha: str | None = None
    head_sha: str | None = None
    old_path: str | None = None
    new_path: str | None = None
    old_line: int | None = None
    new_line: int | None = None
    first_line: int | None = None
    """Where a thread stands on a range, which ends at `new_line`."""


class SuggestionBlock(Struct, frozen=True):
    """A suggestion that replaces the lines `first` to `last` of the head."""

    path: str
    first: int
    last: int
    text: str


class Button(Struct, frozen=True):
    """What the forge made of a suggestion block."""

    appliable: bool = True
    applied: bool = False


class Note(Struct, frozen=True):
    id: int
    body: str
    author: User
    system: bool = False
    resolved: bool | None = None
    resolved_by: User | None = None
    position: Position | None = None
    suggestions: list[Button] | None = None


class Discussion(Struct, frozen=True):
    id: str
    notes: list[Note]
