"""GitHub's part of `aeval doctor`."""

from urllib.parse import quote

from msgspec import Struct

from aeval.config.ci import read_variables
from aeval.errors import Unavailable
from aeval.records.doctor import Check

GATE = "aeval:verdict"


class _RepoSettings(Struct):
    default_branch: str
    permissions: dict[str, bool] = {}


class _Checks(Struct):
    contexts: list[str] = []


class _Protection(Struct):
    required_status_checks: _Checks | None = None


class _Branch(Struct):
    protection: _Protection


class _Required(Struct):
    context: str


class _Parameters(Struct):
    required_status_checks: list[_Required] = []


class _Rule(Struct):
    parameters: _Parameters | None = None


def diagnose() -> list[Check]:
    variables = read_variables("github")
    if not (variables.token and variables.project):
        remedy = (
            "To check that a failed gate blocks the merge, set both (and on Enterprise, GITHUB_SERVER_URL)."
        )
        return [Check(None, "GITHUB_TOKEN or GITHUB_REPOSITORY isn't set; workflows have their own", remedy)]

    from aeval.forges.github.client import GitHubClient

    try:
        client = GitHubClient(variables)
        user, repository = client.user, client.get("", _RepoSettings)
        branch = quote(repository.default_branch)
        # A check is required by a ruleset, or by a branch protection rule.
        rules = client.get_all(f"/rules/branches/{branch}", list[_Rule])
        protected = client.get(f"/branches/{branch}", _Branch).protection.required_status_checks
    except Unavailable as error:
        return [Check(False, "GITHUB_TOKEN doesn't work", str(error))]
    token = Check(True, f"GITHUB_TOKEN works, as {user.id}")
    if not user.bot and not repository.permissions.get("push"):  # An app's permissions aren't listed.
        token = Check(False, "GITHUB_TOKEN can't resolve threads", "Give its user write access.")
    required = [
        each.context for rule in rules if rule.parameters for each in rule.parameters.required_status_checks
    ]
    if GATE in required + (protected.contexts if protected else []):
        return [token, Check(True, f"`{GATE}` is a required check")]
    problem = f"`{GATE}` isn't a required check, so a failed gate doesn't block the merge"
    return [token, Check(False, problem, "Require it under Settings > Rules > Rulesets.")]
