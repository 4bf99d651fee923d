"""Where we are running, from the CI job's variables. One record serves both forges."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from aeval.errors import UsageError

ForgeName = Literal["gitlab", "github"]
_GITLABS = ("GITLAB_CI", "CI_MERGE_REQUEST_", "CI_SERVER_URL", "CI_API_V4_URL")


class Relayed(Struct, frozen=True):
    """On GitHub: the earlier run, which had no token, whose result this job posts."""

    repository: str
    branch: str
    head: str


class Variables(Struct, frozen=True, kw_only=True):
    forge: ForgeName

    # The change. "Merge request" stands for a pull request too, here and in the rest of the code.
    under_review: bool = False
    """The checkout is a merge request, or its turn in a merge queue."""
    merge_request: int | None = None
    base: str = ""
    """The commit that its diff starts from, if the forge says."""
    target: str = ""
    """Otherwise the commit that it would be merged into."""
    target_branch: str = ""
    head: str = ""
    """Its own newest commit, of which the checkout may be a merge."""
    fork: bool = False
    """It comes from outside the project, so its jobs get none of the project's secrets."""
    shard: str = ""
    """`I/N`."""
    relayed: Relayed | None = None

    # The job.
    branch: str = ""
    """That of a job which isn't a merge request's."""
    default_branch: str = ""
    pipeline: str = ""
    job_url: str = ""

    # The forge.
    server: str = ""
    api: str = ""
    token: str = ""
    git_user: str = "oauth2"
    """The name that goes with the token when git sends it."""
    certificates: str = ""
    """The runner's file of trusted certificates, for a self-managed server."""
    project: str = ""
    """As the API names it."""
    project_path: str = ""
    """As its URL names it."""

    @property
    def on_default_branch(self) -> bool:
        return bool(self.branch) and self.branch == self.default_branch


def read_variables(outside: ForgeName = "gitlab") -> Variables:
    """`outside` says whose variables to read where no forge has set its own."""
    gitlab = any(name.startswith(_GITLABS) for name in os.environ)
    return _on_github() if not gitlab and (_get("GITHUB_REPOSITORY") or outside == "github") else _on_gitlab()


def in_merge_request() -> bool:
    return read_variables().under_review


def in_ci() -> bool:
    said = (_get(name).lower() for name in ("CI", "GITLAB_CI", "GITHUB_ACTIONS"))
    return any(value not in ("", "0", "false", "no") for value in said) or in_merge_request()


def _get(name: str) -> str:
    return os.environ.get(name, "").strip()


def _on_gitlab() -> Variables:
    iid, base = _get("CI_MERGE_REQUEST_IID"), _get("CI_MERGE_REQUEST_DIFF_BASE_SHA")
    # A fork's pipeline runs in the fork, but its merge request is in the parent.
    own, parent = _get("CI_PROJECT_ID"), _get("CI_MERGE_REQUEST_PROJECT_ID")
    index, total = _get("CI_NODE_INDEX"), _get("CI_NODE_TOTAL")
    shard = f"{index}/{total}"
    return Variables(
        forge="gitlab",
        under_review=bool(iid or base),
        merge_request=int(iid) if iid.isdecimal() else None,
        base=base,
        target_branch=_get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
        head=_get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"),
        fork=bool(own and parent) and own != parent,
        # `parallel:matrix` sets those variables too, but only a shard has them in its name: `test 1/3`.
        shard=shard if index and total and shard in os.environ.get("CI_JOB_NAME", shard) else "",
        branch=_get("CI_COMMIT_BRANCH"),
        default_branch=_get("CI_DEFAULT_BRANCH"),
        pipeline=_get("CI_PIPELINE_ID"),
        job_url=_get("CI_JOB_URL"),
        server=_get("CI_API_V4_URL").rstrip("/").removesuffix("/api/v4") or _get("CI_SERVER_URL"),
        token=_get("GITLAB_TOKEN"),
        certificates=_get("CI_SERVER_TLS_CA_FILE"),
        project=parent or own,
        project_path=_get("CI_PROJECT_PATH"),
    )


class _Repository(Struct):
    full_name: str = ""
    default_branch: str = ""


class _Side(Struct):
    sha: str
    ref: str
    repo: _Repository | None = None


class _PullRequest(Struct):
    number: int
    base: _Side
    head: _Side


class _MergeGroup(Struct):
    base_sha: str


class _WorkflowRun(Struct):
    id: int
    head_sha: str
    head_branch: str | None = None
    head_repository: _Repository | None = None


class _Event(Struct):
    repository: _Repository | None = None
    pull_request: _PullRequest | None = None
    merge_group: _MergeGroup | None = None
    workflow_run: _WorkflowRun | None = None


def _on_github() -> Variables:
    event, project = _read_event(), _get("GITHUB_REPOSITORY")
    server = _get("GITHUB_SERVER_URL").rstrip("/") or "https://github.com"
    api = "https://api.github.com" if server == "https://github.com" else f"{server}/api/v3"
    run = str(event.workflow_run.id) if event.workflow_run else _get("GITHUB_RUN_ID")
    job = Variables(
        forge="github",
        default_branch=event.repository.default_branch if event.repository else "",
        pipeline=run,
        job_url=f"{server}/{project}/actions/runs/{run}" if run else "",
        server=server,
        api=_get("GITHUB_API_URL").rstrip("/") or api,
        token=_get("GITHUB_TOKEN") or _get("GH_TOKEN"),
        git_user="x-access-token",
        project=project,
        project_path=project,
    )
    if pull := event.pull_request:
        source = pull.head.repo.full_name if pull.head.repo else ""
        return msgspec.structs.replace(
            job,
            under_review=True,
            merge_request=pull.number,
            target=pull.base.sha,
            target_branch=pull.base.ref,
            # `pull_request_target` checks out the target, which must never pass for a merge of the head.
            head="" if _get("GITHUB_EVENT_NAME") == "pull_request_target" else pull.head.sha,
            fork=source != project or _get("GITHUB_ACTOR") == "dependabot[bot]",
        )
    if event.merge_group:
        return msgspec.structs.replace(job, under_review=True, base=event.merge_group.base_sha)
    if other := event.workflow_run:
        source = other.head_repository.full_name if other.head_repository else ""
        return msgspec.structs.replace(job, relayed=Relayed(source, other.head_branch or "", other.head_sha))
    ref = _get("GITHUB_REF")
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""
    return msgspec.structs.replace(job, branch=branch)


def _read_event() -> _Event:
    if not (path := _get("GITHUB_EVENT_PATH")):
        return _Event()
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=_Event)
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(
            f"GitHub's event can't be read from {path} ({error}), so the pull request and its base are "
            "unknown. Make that file readable here, or unset GITHUB_EVENT_PATH and pass --base."
        ) from None
