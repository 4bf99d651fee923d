import json
import re
from types import SimpleNamespace

import pytest
import yaml

from aeval.config.file import parse_config
from aeval.forges import setup
from tests.support.repos import Repo
from tests.support.results import invoke


def test_init_writes_a_pipeline_and_settings_that_load(repo):
    assert repo.aeval("init").returncode == 0
    pipeline = yaml.safe_load((repo.root / ".gitlab-ci.yml").read_text())
    assert "aeval:verdict" in yaml.safe_load((repo.root / pipeline["include"][0]["local"]).read_text())
    assert pipeline["variables"]["AEVAL_SOURCE"] != "aeval"
    settings = (repo.root / "aeval.yaml").read_text()
    assert parse_config(settings.encode()).options == {}
    uncommented = parse_config(re.sub(r"(?m)^# ( *[a-z_]+:)", r"\1", settings).encode())
    assert uncommented.options.keys() == {"model", "runtime", "grader", "budget"} and uncommented.autonomy


def test_init_overwrites_nothing_and_says_what_to_add(repo):
    own = {
        ".gitlab-ci.yml": "build: {script: make}\n",
        "aeval.yml": "jobs: 2\n",
        setup.TEMPLATE: "# edited\n",
    }
    repo.write(own)
    code, output = invoke(repo.root, "init")
    assert code == 0 and f"- local: {setup.TEMPLATE}" in output and "Wrote" not in output
    assert {name: (repo.root / name).read_text() for name in own} == own
    assert not (repo.root / "aeval.yaml").exists()


def pretend_installed_from(monkeypatch, origin):
    distribution = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(setup.metadata, "distribution", lambda _: distribution)


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (
            {
                "url": "https://me:secret@git.example.com/aeval.git",
                "vcs_info": {"vcs": "git", "commit_id": "abc"},
            },
            ("git+https://git.example.com/aeval.git@abc", True),
        ),
        ({"url": "https://example.com/aeval.whl?token=secret"}, ("https://example.com/aeval.whl", True)),
        ({"url": "file:///project/tools/aeval"}, ("./tools/aeval", True)),
        ({"url": "file:///elsewhere/my%20aeval"}, ("/elsewhere/my aeval", False)),
        (None, ("", False)),
    ],
)
def test_the_source_follows_how_this_copy_was_installed(monkeypatch, origin, expected):
    pretend_installed_from(monkeypatch, origin)
    assert setup.installed_from(setup.Path("/project")) == expected


def test_a_clone_is_installed_from_its_origin_at_a_commit_that_the_origin_has(repo, tmp_path, monkeypatch):
    published = repo.commit()
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    clone = Repo(tmp_path / "clone")
    clone.commit("not pushed")
    clone.git("remote", "set-url", "origin", "git@git.example.com:team/aeval.git")
    pretend_installed_from(monkeypatch, {"url": clone.root.as_uri()})
    assert setup.installed_from(repo.root) == (
        f"git+https://git.example.com/team/aeval.git@{published}",
        True,
    )
