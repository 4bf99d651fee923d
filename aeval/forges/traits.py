"""Each forge's words and limits."""

from msgspec import Struct

from aeval.config.ci import ForgeName


class ForgeTraits(Struct, frozen=True, kw_only=True):
    name: str
    request: str
    sign: str
    """Stands before a request's number."""
    token: str
    """The variable that holds it."""
    located_by: str
    """The variables that say which request a job is for."""
    whole_history: str
    """The setting with which a job clones it."""
    longest_note: int
    longest_patch: int
    """In bytes. A note holds a patch twice: to be read, and in the command that applies it."""
    most_threads: int


TRAITS: dict[ForgeName, ForgeTraits] = {
    "gitlab": ForgeTraits(
        name="GitLab",
        request="merge request",
        sign="!",
        token="GITLAB_TOKEN",
        located_by="CI_API_V4_URL, CI_MERGE_REQUEST_PROJECT_ID and CI_MERGE_REQUEST_IID",
        whole_history="GIT_DEPTH: 0",
        longest_note=1_000_000,
        longest_patch=200_000,
        most_threads=1000,  # It takes 5,000 notes on a merge request, and each thread may need replies.
    ),
    "github": ForgeTraits(
        name="GitHub",
        request="pull request",
        sign="#",
        token="GITHUB_TOKEN",
        located_by="GITHUB_REPOSITORY and GITHUB_EVENT_PATH",
        whole_history="fetch-depth: 0",
        longest_note=65_536,
        longest_patch=16_000,
        most_threads=150,  # It takes 500 writes an hour, and closing a thread needs two.
    ),
}
