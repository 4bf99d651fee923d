import pytest

from aeval.forges import client
from tests.support.forge_project import Project
from tests.support.github_schemas import PUBLISHED
from tests.support.github_server import GitHub


@pytest.fixture
def github(tmp_path, request, monkeypatch):
    """The published schemas take seconds to load, so the slow tests are the ones held to them."""
    monkeypatch.setattr(client, "PAUSES", (0.01, 0.01))
    strict = bool(request.node.get_closest_marker("slow")) and PUBLISHED.is_dir()
    with GitHub(tmp_path, strict) as server:
        yield server


@pytest.fixture
def project(repo, github):
    return Project(repo, github)
