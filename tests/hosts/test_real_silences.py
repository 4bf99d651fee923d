"""What `check` says does nothing, held against the real Claude Code and Codex."""

import json

import pytest

from aeval.check.hook_fields import MISTAKEN_FIELDS
from aeval.check.offers import INSTALLS_NOTHING
from tests.support.hosts import ask_host, run_host
from tests.support.model_server import run
from tests.support.plugins import codex_marketplace, hook, page, plugin, prints
from tests.support.repos import Repo
from tests.support.silent import CONDITIONS, SERVERS, server_plugin

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    return Repo(tmp_path / "project").root


def with_plugins(repo, project, *options, script=()):
    folders = [word for each in (repo.root / "plugins").iterdir() for word in ("--plugin-dir", str(each))]
    return ask_host("claude-code", project, "Hi.", *folders, *options, script=script)


def test_what_hooks_get_and_what_is_taken_from_them(repo, project):
    for number, rule in enumerate(CONDITIONS):
        repo.write(plugin(f"if{number}", files=hook(f"touch if{number}", "PreToolUse", **{"if": rule})))
    for event in ("PostToolUse", "UserPromptSubmit"):
        repo.write(plugin(event.lower(), files=hook(f"cat >{event}; touch id$CLAUDE_SESSION_ID", event)))
    repo.write(
        plugin("untooled", files=hook("touch untooled", "Stop", **{"if": "Bash"}))
        | plugin("bare", files=prints({"permissionDecision": "deny"}, "PreToolUse"))
        | plugin("context", files=prints({"additionalContext": "unheard"}))
        | plugin("toothless", files=hook("exit 1", "PreToolUse"))
        | plugin("mute", files=hook("echo un''heard; exit 2", "PostToolUse"))
    )

    requests, _ = with_plugins(repo, project, script=[run("true")])

    assert {rule: (project / f"if{number}").exists() for number, rule in enumerate(CONDITIONS)} == CONDITIONS
    assert "unheard" not in json.dumps(requests[-1].body) and not (project / "untooled").exists()
    assert [each.name for each in project.glob("id*")] == ["id"]
    given = {
        key
        for event in ("PostToolUse", "UserPromptSubmit")
        for key in json.loads((project / event).read_text())
    }
    for field, (_, others) in MISTAKEN_FIELDS.items():
        assert given & {field, *others.split("|")} == {field}


def test_which_servers_start(repo, project):
    for name in SERVERS:
        repo.write(server_plugin(name))
    with_plugins(repo, project, script=[run("sleep 5")])  # it doesn't wait for them
    started = {name: (repo.root / "plugins" / name / "serve.py.started").exists() for name in SERVERS}
    assert started == {name: starts for name, (_, starts) in SERVERS.items()}


@pytest.mark.parametrize(
    "command",
    [
        "claude plugin add kit",
        "claude plugin link kit",
        "claude plugin marketplace install kit",
        "claude plugin install ./plugins/kit",
        "codex plugin install kit",
    ],
)
def test_commands_that_install_nothing(repo, command):
    program, *words = command.split()
    said = run_host({"claude": "claude-code"}.get(program, program), repo.write(plugin("kit")).root, *words)
    assert INSTALLS_NOTHING.search(command)
    assert any(each in said for each in ("unknown command", "unrecognized subcommand", "not found in any"))


def test_codex_installs_no_symbolic_link(repo, project):
    repo.write(codex_marketplace("plain") | {"kit/skills/own/SKILL.md": page(), "shared/SKILL.md": page()})
    (repo.root / "kit/skills/linked").symlink_to("../../shared")
    market = f'marketplaces.plain={{source_type="local", source="{repo.root}"}}'
    run_host("codex", project, "-c", market, "--enable", "plugins", "plugin", "add", "kit@plain")
    installed = project.parent.glob("project-home/.codex/plugins/cache/plain/kit/*/skills/*")
    assert [each.name for each in installed] == ["own"]
