"""GitLab's part of `aeval doctor`."""

import contextlib

from msgspec import Struct

from aeval.config.ci import read_variables
from aeval.errors import Unavailable
from aeval.records.doctor import Check

DEVELOPER = 30


class _Token(Struct):
    scopes: list[str]
    expires_at: str | None = None


class _Access(Struct):
    access_level: int


class _Project(Struct):
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    permissions: dict[str, _Access | None] = {}


def diagnose() -> list[Check]:
    variables = read_variables()
    if not variables.token:
        remedy = "To get threads and a summary, set it to a Developer's token with the `api` scope."
        return [Check(None, "GITLAB_TOKEN isn't set; the gate and the reports work without it", remedy)]
    if not (variables.server and variables.project):
        remedy = "Run this in a pipeline, or set CI_SERVER_URL and CI_PROJECT_ID (a number or group/name)."
        return [Check(None, "GITLAB_TOKEN is set, but no project is named to try it on", remedy)]

    from aeval.forges.gitlab.client import GitLabClient

    try:
        client = GitLabClient(variables)
        project = client.get(client.project, _Project)
        client.user  # noqa: B018  A public project can be read with a token that is good for nothing else.
    except Unavailable as error:
        return [Check(False, "GITLAB_TOKEN doesn't work", str(error))]
    token = None
    with contextlib.suppress(Unavailable):  # An OAuth token can't describe itself.
        token = client.get("/personal_access_tokens/self", _Token)
    return [_check_token(token, project), _check_gate(project)]


def _check_token(token: _Token | None, project: _Project) -> Check:
    if token and "api" not in token.scopes:
        return Check(False, "GITLAB_TOKEN lacks the `api` scope", "Make a token that has it.")
    levels = [access.access_level for access in project.permissions.values() if access]
    if levels and max(levels) < DEVELOPER:
        return Check(False, "GITLAB_TOKEN can't resolve threads", "Give its user the Developer role.")
    return Check(
        True, "GITLAB_TOKEN works" + (f" until {token.expires_at}" if token and token.expires_at else "")
    )


def _check_gate(project: _Project) -> Check:
    if project.only_allow_merge_if_pipeline_succeeds:
        return Check(True, '"Pipelines must succeed" is on')
    return Check(
        False,
        '"Pipelines must succeed" is off, so a failed gate doesn\'t block the merge',
        "Turn it on under Settings > Merge requests > Merge checks.",
    )
