import pytest

from aeval.forges import client
from tests.support.forge_project import Project
from tests.support.gitlab_server import GitLab


@pytest.fixture
def project(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0.01, 0.01))
    with GitLab(tmp_path) as gitlab:
        yield Project(repo, gitlab)
