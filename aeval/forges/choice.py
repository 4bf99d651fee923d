"""The one place that chooses between the forges. Each is imported only where it is used."""

import re
from pathlib import Path
from urllib.parse import quote

from aeval.config.ci import ForgeName, Variables, read_variables
from aeval.forges.client import Forge
from aeval.forges.diff import Diff
from aeval.forges.records import Version
from aeval.git import Git
from aeval.records.doctor import Check
from aeval.records.result import Result
from aeval.store import HTML

_HOST = re.compile(r"(?:\w+://)?(?:[^/@]*@)?([^/:]*)")


def forge_of(root: Path) -> ForgeName:
    return evident_forge(root) or "gitlab"


def evident_forge(root: Path) -> ForgeName | None:
    """By the remote's host. Where that names neither, by the CI files that the repository has."""
    git = Git(root)
    remotes = (git.ask("remote") or "").split()
    url = git.ask("remote", "get-url", "origin" if "origin" in remotes else remotes[0]) if remotes else ""
    host = match[1].lower() if (match := _HOST.match(url or "")) else ""
    if "gitlab" in host:
        return "gitlab"
    if "github" in host or host.endswith(".ghe.com"):
        return "github"
    if (root / ".gitlab-ci.yml").exists():
        return "gitlab"
    return "github" if (root / ".github" / "workflows").is_dir() else None


def connect(variables: Variables) -> Forge:
    if variables.forge == "github":
        from aeval.forges.github.client import GitHubClient

        return GitHubClient(variables)
    from aeval.forges.gitlab.client import GitLabClient

    return GitLabClient(variables)


def offline_diff(variables: Variables, root: Path, version: Version, evaluated: str) -> Diff:
    """The merge request's diff as git alone predicts it, without asking the forge."""
    from aeval.forges.github.diff import GitHubDiff
    from aeval.forges.gitlab.diff import GitLabDiff

    if variables.forge == "github":
        return GitHubDiff(Git(root), version, evaluated, None)
    return GitLabDiff(Git(root), version, evaluated)


def show_in_job(variables: Variables, result: Result) -> None:
    """Writes GitHub's annotations and job summary. GitLab needs only the reports that its jobs upload."""
    if variables.forge == "github":
        from aeval.forges.github import job

        job.show_in_job(result, variables.job_url)


def report_url(variables: Variables, root: Path, result: Path) -> str | None:
    if variables.forge == "github":  # An artifact has no address before it is uploaded, but its run lists it.
        return variables.job_url or None
    report, root = result.with_name(HTML).resolve(), root.resolve()
    if not (variables.job_url and report.exists() and report.is_relative_to(root)):
        return None
    return quote(f"{variables.job_url}/artifacts/file/{report.relative_to(root).as_posix()}", safe=":/%")


def diagnose(root: Path | None) -> list[Check]:
    from aeval.forges.github.diagnose import diagnose as github
    from aeval.forges.gitlab.diagnose import diagnose as gitlab

    return github() if read_variables(forge_of(root) if root else "gitlab").forge == "github" else gitlab()
