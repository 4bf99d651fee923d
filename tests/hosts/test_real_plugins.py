"""What `check` says of plugins, held against the real Claude Code and Codex."""

import json
import re

import pytest

from aeval import hosts
from aeval.check.hook_runs import rejection
from tests.support.checking import check
from tests.support.hosts import ask_host, run_host
from tests.support.model_server import call, run
from tests.support.plugins import (
    AT_LOADING,
    CODEX_ENTRIES,
    ENTRIES,
    SETTINGS,
    codex_marketplace,
    entry_plugin,
    hook,
    loading_plugin,
    marketplace,
    page,
    plugin,
    prints,
)
from tests.support.repos import Repo

pytestmark = pytest.mark.slow
EVENTS = ("--output-format", "stream-json", "--verbose", "--include-hook-events")


@pytest.fixture
def project(tmp_path):
    """Apart from the plugins, as a user's is."""
    return Repo(tmp_path / "project").root


def folders(repo, *names):
    return [word for name in names for word in ("--plugin-dir", str(repo.root / "plugins" / name))]


def events(project, *options):
    printed = ask_host("claude-code", project, "Hi.", *EVENTS, *options)[1]
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


@pytest.mark.parametrize("name", SETTINGS)
def test_settings_block_just_where_claude_code_reports_an_error(repo, project, name):
    manifest, files, level = SETTINGS[name]
    repo.write(plugin(name, manifest, files))
    seen = events(project, *folders(repo, name))
    assert any(each.get("plugin_errors") or each.get("outcome") == "error" for each in seen) == (
        level == "LV1"
    )


def test_an_entry_blocks_just_where_its_skill_is_lost(tmp_path, project):
    blocked, lost = set(), set()
    for name, (entry, *_) in ENTRIES.items():
        repo = Repo(tmp_path / name).write(entry_plugin(name) | marketplace(name, {"name": name} | entry))
        run_host("claude-code", project, "plugin", "marketplace", "add", str(repo.root))
        run_host("claude-code", project, "plugin", "install", f"{name}@{name}")
        blocked |= {name} if check(repo, "--all")[0] == 1 else set()
    (start,) = (each for each in events(project) if each.get("subtype") == "init")
    lost = set(ENTRIES) - {each.partition(":")[0] for each in start["slash_commands"] if ":" in each}
    assert blocked == lost == {name for name, each in ENTRIES.items() if each[2]}


@pytest.mark.parametrize(
    "name",
    ["agent-skills", "claude-code-plugins", "claude-plugins-more", "my-claude-plugins", "claude-skills"],
)
def test_reserved_names(repo, project, name):
    repo.write(marketplace(name))
    said = run_host("claude-code", project, "plugin", "marketplace", "add", str(repo.root))
    assert ("Successfully" not in said) == bool(hosts.RESERVED_MARKETPLACE.match(name))


@pytest.mark.parametrize("number", range(len(AT_LOADING)))
def test_a_command_loads_just_where_check_is_silent(repo, project, number):
    repo.write(loading_plugin(number))
    options = *folders(repo, f"load-{number}"), "--permission-mode", "default"
    requests, _ = ask_host("claude-code", project, f"/load-{number}:go", *options)
    assert bool(requests) == (AT_LOADING[number][2] is None)


def test_the_events_are_the_hosts(project):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text('{"hooks": {"Invented": []}}')
    valid = re.search(r"Valid events: (.*)", run_host("claude-code", project, "doctor"))[1]
    assert set(valid.split(", ")) == set(hosts.HOOK_EVENTS)


@pytest.mark.parametrize("event", [*hosts.WITHOUT_OWN_OUTPUT, "SessionStart"])
def test_events_that_take_no_output_of_their_own(repo, project, event):
    output = {"hookSpecificOutput": {"hookEventName": event}}
    repo.write(plugin("kit", files=prints(output, event)))
    ask_host("claude-code", project, "Hi.")
    said = ask_host("claude-code", project, "/compact", "--continue", *EVENTS, *folders(repo, "kit"))[1]
    assert ("validation failed" in said) == bool(rejection(json.dumps(output), event))


def test_a_matcher_is_held_against_the_tools_name_alone(repo, project):
    matchers = ["Bash", "bash", "Bash(true:*)", 'tool == "Bash"', "Ba(.*)", "Bash(.*)"]
    for number, matcher in enumerate(matchers):
        repo.write(plugin(f"m{number}", files=hook(f"touch ran-{number}", "PreToolUse", matcher)))
    ask_host(
        "claude-code", project, "Hi.", *folders(repo, *(f"m{n}" for n in range(6))), script=[run("true")]
    )
    assert {each.name for each in project.glob("ran-*")} == {"ran-0", "ran-4", "ran-5"}
    assert {name for name, each in check(repo, "--all")[1].items() if each["verdict"] == "fail"} == {
        "m2",
        "m3",
    }


def test_names_that_do_not_reach_what_they_mean(repo, project):
    files = {
        "agents/scout.md": page("name: scout"),
        "commands/ship.md": page("disable-model-invocation: true"),
        "skills/go/SKILL.md": page("name: go", body="Hidden words."),
        "commands/wrap.md": page("disable-model-invocation: true"),
        "skills/wrap/SKILL.md": page("name: wrap", body="Wrapped words."),
    }
    repo.write(plugin("kit", files=files))
    script = [
        call("Agent", subagent_type="scout", prompt="Look.", description="Look"),
        *(call("Skill", skill=name) for name in ("kit:ship", "kit-go", "kit:go", "kit:wrap")),
    ]
    told = json.dumps(
        ask_host("claude-code", project, "Hi.", *folders(repo, "kit"), script=script)[0][-1].body
    )
    assert "Wrapped words" in told
    assert "'scout' not found" in told and "due to disable-model-invocation" in told
    assert (
        "Unknown skill: kit-go" in told and "Launching skill: kit:go" in told and "Hidden words" not in told
    )


@pytest.mark.parametrize("name", CODEX_ENTRIES)
def test_codex_refuses_just_the_entries_that_block(repo, project, name):
    repo.write(codex_marketplace(name))
    market = f'marketplaces.{name}={{source_type="local", source="{repo.root}"}}'
    said = run_host("codex", project, "-c", market, "--enable", "plugins", "plugin", "add", f"kit@{name}")
    assert ("Added plugin" not in said) == (check(repo, "--all")[0] == 1) == CODEX_ENTRIES[name][2], said
