"""What stops a plugin from installing, loading or being invoked. tests/hosts shows it on Claude Code."""

import json

import pytest

from tests.support.checking import check, summary
from tests.support.plugins import (
    AT_LOADING,
    ROOT,
    SETTINGS,
    hook,
    loading_plugin,
    marketplace,
    page,
    plugin,
)
from tests.support.repos import Repo

AGENT = {"agents/scout.md": page("name: scout")}
CLOSED = {"commands/ship.md": page("disable-model-invocation: true")}
OTHERS = {
    # name: (its files, the level, words of the title)
    "bashful": (hook("[[ -f a ]] || true; exit 1"), "LV2", "The SessionStart hook"),
    "failing": (hook("grep -q a /dev/null"), "LV2", "fails on an everyday event"),
    "lacking": (hook("a-program-of-the-users || exit 1"), None, ""),
    "invented": (hook("true", "PreCommit"), "LV2", "no event `PreCommit`"),
    "matching": (hook("true", "PreToolUse", "Bash(git commit:*)"), "LV1", "matches no tool"),
    "grouping": (hook("true", "PreToolUse", "mcp__a__(b|c)|Notebook(Edit|Read)"), None, ""),
    "variable": (hook('echo "$CLAUDE_FILE_PATH"', "PostToolUse"), "LV2", "doesn't set"),
    "timed": (hook("true", timeout="5"), "LV1", "a number of seconds"),
    "tucked": ({".claude-plugin/agents/a.md": page()}, "LV2", "doesn't load `.claude-plugin/agents/a.md`"),
    "hiding": ({"skills/go/SKILL.md": page("name: go")}, "LV2", "hides the skill"),
    "handing": (
        {
            "commands/a.md": CLOSED["commands/ship.md"],
            "skills/a/SKILL.md": page("name: a", body="Work. " * 30),
        },
        None,
        "",
    ),
    "shut": (
        {
            "commands/seal.md": page("disable-model-invocation: true", body="Invoke the `seal` skill."),
            "skills/seal/SKILL.md": page("name: seal", "disable-model-invocation: true"),
        },
        "LV2",
        "to invoke",
    ),
    "filed": ({"skills/sort.md": page("name: sort")}, "LV2", "doesn't load `skills/sort.md`"),
    "moved": ({"commands/a.md": "Use the `moved-tools:go` skill."}, "LV2", "is `/moved:go`"),
    "unread": ({"agents/a.md": page("Context: a", "<example>")}, "LV1", "ignores the frontmatter"),
    "hinted": ({"commands/go.md": page("argument-hint: [a] [b]")}, None, ""),
    "named": ({"commands/a.md": page("name: named:b"), "README.md": "Run `/named:b`."}, None, ""),
    "toolless": ({"agents/a.md": page("tools: read, bash")}, "LV1", "none of its `tools`"),
    "tooled": ({"agents/a.md": page("tools: Read, mcp__a__b", "model: haiku")}, None, ""),
    "modelled": ({"agents/a.md": page("model: fast")}, "LV2", "the model `fast`"),
    "served": (
        {".mcp.json": {"db": {"command": "true"}}, "agents/a.md": page("tools: mcp__db__ask")},
        "LV2",
        "mcp__plugin_served_db__",
    ),
    "bare": (AGENT | {"commands/go.md": 'Use subagent_type: "scout".'}, "LV2", "only as `bare:scout`"),
    "full": (AGENT | {"commands/go.md": 'Use subagent_type: "full:scout".'}, None, ""),
    "typed": (AGENT | {"commands/go.md": "**Agent type**: `scout`"}, "LV2", "only as `typed:scout`"),
    "long-kit": ({"README.md": "Run `/kit:go`, or `/other:go`."}, "LV2", "is `/long-kit:go`"),
    "urging": (CLOSED | hook(f'sh "{ROOT}/a.sh"') | {"a.sh": "echo Invoke /urging:ship"}, "LV2", "to invoke"),
    "misspelt": ({"commands/go.md": page("allowed_tools: Read", "user_invocable: true")}, "LV2", "allowed_"),
    "unlimited": ({"agents/a.md": page("allowed-tools: Read")}, "LV2", "the key is `tools`"),
    "unable": ({"agents/a.md": page("tools: Read", body="1. Use the Write tool.")}, "LV2", "to use `Write`"),
    "dashed": ({"README.md": "Run `/dashed-go`."}, "LV2", "is `/dashed:go`"),
    "closed": (CLOSED | {"commands/go.md": "Then invoke `/closed:ship`."}, "LV2", "disable-model-invocation"),
    "offered": (CLOSED | {"commands/go.md": "Ask the user to invoke `/offered:ship`."}, None, ""),
    "homely": ({"commands/go.md": "Run `bash scripts/a.sh`.", "scripts/a.sh": "true"}, "LV2", "isn't found"),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("plugins") / "repo")
    for name, (manifest, files, _) in SETTINGS.items():
        repo.write(plugin(name, manifest, files))
    for name, (files, *_) in OTHERS.items():
        repo.write(plugin(name, files=files))
    for number in range(len(AT_LOADING)):
        repo.write(loading_plugin(number))
    return check(repo, "--all")[1]


def levels(results, name):
    return [level for level, *_ in summary(results[name])] if name in results else []


def test_settings_and_what_hooks_print(results):
    expected = {name: [level] if level else [] for name, (*_, level) in SETTINGS.items()}
    assert {name: levels(results, name) for name in SETTINGS} == expected
    assert summary(results["twice"]) == [("LV2", "plugin", True)]


def test_commands_that_run_at_loading(results):
    found = [(*each[:2], levels(results, f"load-{number}")) for number, each in enumerate(AT_LOADING)]
    assert found == [(command, allowed, [level] if level else []) for command, allowed, level in AT_LOADING]


@pytest.mark.parametrize("name", OTHERS)
def test_parts_and_names(results, name):
    _, level, words = OTHERS[name]
    assert levels(results, name) == [level] * bool(level)
    assert not level or any(words in each["title"] for each in results[name]["suggestions"])


def titles(repo):
    return sorted(
        each["title"] for result in check(repo, "--all")[1].values() for each in result["suggestions"]
    )


def test_a_marketplace_is_held_against_its_plugins_and_its_readme(repo):
    readme = "/plugin marketplace add team/kits\n/plugin install kit@kits\n/plugin install kti@agent-skills\n"
    repo.write(marketplace("agent-skills", {"name": "kit", "version": "10"}) | {"README.md": readme})
    manifest = {"version": "2", "repository": "https://github.com/team/kits"}
    repo.write(plugin("kit", manifest)).commit()
    others = [
        "The marketplace `agent-skills` has no plugin `kti`",
        "The name `agent-skills` is reserved",
        "`kit@kits` can't be installed: the marketplace's name is `agent-skills`",
    ]
    assert titles(repo) == sorted([*others, "The marketplace gives `kit` version 10, and its manifest 2"])

    repo.write(plugin("kit", manifest | {"version": "11"}))

    assert titles(repo) == others


def test_plugins_that_share_a_folder_each_have_its_agents(repo):
    entries = [{"name": name, "source": "./"} for name in ("a", "b")]
    market = {"name": "kits", "owner": {"name": "team"}, "plugins": entries}
    files = {"commands/go.md": "Use the agent `a:scout`.", "skills/c/SKILL.md": page("name: c")}
    repo.write(AGENT | files | {".claude-plugin/marketplace.json": json.dumps(market)}).commit()
    assert titles(repo) == []


def test_skills_with_no_manifest(repo):
    related = (
        "Then use the `pdf-sign` skill.\n\n## Related skills\n\n- `pdf-read`: reads\n- `pdf-ink`: inks\n"
    )
    stop = ["hooks:", "  Stop:", "    - hooks:", "        - type: command"]
    files = {
        "README.md": "`/plugin marketplace add team/pdf`, or `npx skills add team/pdf --skill pdf-fill`\n"
        "`npx skills add team/pdf --skill pdf-crop`, or `git clone team/pdf ~/.claude/skills/pdf`",
        "pdf-read/SKILL.md": page("name: reader"),
        "pdf-fill/SKILL.md": page("name: pdf-fill", body=related),
        "pdf-lost/SKILL.md": page("name: pdf-lost", *stop, "          command: cat ${CLAUDE_SKILL_DIR}/a"),
        "pdf-kept/SKILL.md": page("name: pdf-kept", *stop, f"          command: cat {ROOT}/a"),
    }
    repo.write(files | {"pdf-lost/a": "", "pdf-kept/a": ""}).commit()

    assert titles(repo) == [
        "A clone into `.claude/skills/NAME` puts the skills deeper than Claude Code looks",
        "The repository has no skill `pdf-sign`",
        "There is no skill `pdf-crop` to install",
        "`/plugin marketplace add team/pdf` fails, since there is no `.claude-plugin/marketplace.json`",
        "`cat ${CLAUDE_SKILL_DIR}/a` fails when Claude Code runs it as a hook",
    ]
