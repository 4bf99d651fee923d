"""Which forge a repository is on, and its client. Each is imported only where it is used."""

from pathlib import Path

from aeval.config.ci import Variables
from aeval.forges.client import Forge
from aeval.forges.diff import Diff
from aeval.forges.records import Version
from aeval.git import Git


def connect(variables: Variables) -> Forge:
    from aeval.forges.gitlab.client import Client

    return Client(variables)


def offline_diff(variables: Variables, root: Path, version: Version, evaluated: str) -> Diff:
    """As git alone predicts it."""
    from aeval.forges.gitlab.diff import GitLabDiff

    return GitLabDiff(Git(root), version, evaluated)
