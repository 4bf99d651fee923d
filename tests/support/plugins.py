"""Small plugins, each with one thing that Claude Code minds, or that only looks as if it might."""

import json

ROOT = "${CLAUDE_PLUGIN_ROOT}"


def page(*fields, body="Work."):
    return "\n".join(["---", "description: Works.", *fields, "---", body, ""])


def plugin(name, manifest=None, files=None):
    """Under `plugins/NAME`, with the command `go`. A file that isn't text is written as JSON."""
    own = {".claude-plugin/plugin.json": {"name": name} | (manifest or {}), "commands/go.md": "Go."}
    return {
        f"plugins/{name}/{path}": content if isinstance(content, str) else json.dumps(content, indent=1)
        for path, content in (own | (files or {})).items()
        if content is not None
    }


def marketplace(name, *entries, **fields):
    listed = [{"source": f"./plugins/{each['name']}"} | each for each in entries]
    fields = {"name": name, "owner": {"name": "Team"}, "plugins": listed} | fields
    return {".claude-plugin/marketplace.json": json.dumps(fields, indent=1)}


def hook(command, event="SessionStart", matcher="", **fields):
    group = {"matcher": matcher, "hooks": [{"type": "command", "command": command} | fields]}
    return {"hooks/hooks.json": {"hooks": {event: [group]}}}


def prints(output, event="SessionStart"):
    return hook(f"echo '{json.dumps(output)}'", event)


SETTINGS = {
    # name: (its manifest's other keys, its files, the level of the one finding)
    "sound": ({"author": {"name": "A"}, "keywords": ["a"], "commands": "./commands/"}, hook("true"), None),
    "numbered": ({"version": 1}, {}, "LV1"),
    "described": ({"skills": [{"name": "a"}]}, {}, "LV1"),
    "mapped": ({"commands": {"go": {"source": "./commands/go.md"}}}, {}, None),
    "mismapped": ({"commands": {"go": "./commands/go.md"}}, {}, "LV1"),
    "needy": ({"dependencies": {"a": "1"}}, {}, "LV1"),
    "untitled": ({"userConfig": {"a": {"type": "string", "description": "A"}}}, {}, "LV1"),
    "escaping": ({"skills": "./../sound"}, {}, "LV1"),
    "foldered": ({"hooks": "./hooks"}, hook("true"), "LV1"),
    "authored": ({"author": "A"}, {}, "LV2"),
    "keyed": ({"category": "tools"}, {}, "LV2"),
    "twice": ({"hooks": "./hooks/hooks.json"}, hook("true"), "LV2"),
    "unwrapped": ({}, {"hooks/hooks.json": {"SessionStart": []}}, "LV1"),
    "listed": ({}, {"hooks/hooks.json": {"hooks": [{"event": "Stop", "command": "true"}]}}, "LV1"),
    "elsewhere": ({"hooks": "./more.json"}, {"more.json": {"Stop": []}}, "LV1"),
    "untyped": ({}, {".mcp.json": {"mcpServers": {"a": {"url": "http://127.0.0.1:1"}}}}, "LV1"),
    "bare-server": ({}, {".mcp.json": {"a": {"command": "true"}}}, None),
    "worded": ({}, {".mcp.json": {"a": {"command": "true", "args": "-v"}}}, "LV1"),
    "prompted": ({}, hook("", type="prompt", prompt="Look."), "LV1"),
    "quoted": ({}, hook(f"sh '{ROOT}/a.sh'") | {"a.sh": "true"}, "LV1"),
    "relative": ({}, hook("sh a.sh") | {"a.sh": "true"}, "LV1"),
    "allowing": ({}, prints({"decision": "allow"}, "UserPromptSubmit"), "LV1"),
    "eventless": ({}, prints({"hookSpecificOutput": {"additionalContext": "A"}}), "LV1"),
    "mistaken": ({}, prints({"hookSpecificOutput": {"hookEventName": "Stop"}}), "LV1"),
    "nulled": ({}, prints({"systemMessage": None}), "LV1"),
    "informing": ({}, prints({"hookSpecificOutput": {"hookEventName": "SessionStart"}, "own": 1}), None),
    "chatty": ({}, hook("echo '{ not JSON'"), None),
}

ENTRIES = {
    # name: (the other keys of its entry in a marketplace, its files, whether its skill `own` is lost)
    "plain": ({}, {}, False),
    "strict": ({"skills": ["./skills/own"]}, {}, False),
    "conflicting": ({"skills": ["./skills/own"], "strict": False}, {}, True),
    "unlisted": ({"skills": ["./skills/own"], "strict": False}, {".claude-plugin/plugin.json": None}, False),
    "signed": ({"author": "A"}, {}, True),
    "local": ({"source": {"source": "local", "path": "./plugins/local"}}, {}, True),
    "climbing": ({"source": "./plugins/../../climbing/plugins/climbing"}, {}, True),
    "grouped": ({}, {"skills/own/SKILL.md": None, "skills/a/own/SKILL.md": page("name: own")}, True),
    "flat": ({}, {"skills/own/SKILL.md": None, "own/SKILL.md": page("name: own")}, True),
    "single": ({}, {"skills/own/SKILL.md": None, "SKILL.md": page("name: own")}, False),
    "large": ({}, {"skills/own/SKILL.md": page("name: own", body=("a" * 2**10 + "\n") * 2**10)}, True),
}


def entry_plugin(name):
    return plugin(
        name, files={"commands/go.md": None, "skills/own/SKILL.md": page("name: own")} | ENTRIES[name][1]
    )


AT_LOADING = [
    # a command, its `allowed-tools`, and the level
    ("git --version", "Bash(git:*)", None),
    ("date +%F | head -1", "Read", None),
    ("python3 --version", "Read", None),
    ("python3 -c 1", "Read", "LV1"),
    ("python3 -c 1", "Bash(python:*)", "LV1"),
    ("python3 -c 1", "Read, Bash(python3 *)", None),
    ("date | awk '{print $NF}'", "Bash(date:*)", "LV1"),
    ("git config user.name || true", "Read", "LV1"),
    (f"sh {ROOT}/a.sh b", f"Bash(sh {ROOT}/a.sh)", "LV1"),
    (f"sh {ROOT}/a.sh b", f"Bash(sh {ROOT}/a.sh:*)", None),
    (f"cat {ROOT}/a.sh", "Bash(cat:*)", "LV1"),
    (f"cat {ROOT}/a.sh", "Bash", None),
    ("echo $(pwd)", "Bash(echo:*)", "LV1"),
    ('echo "$(pwd)"', "Bash(echo:*)", "LV1"),
    ('echo "in $(pwd)"', "Bash(echo:*)", None),
    ('echo "in ${A:-b}"', "Bash(echo:*)", "LV1"),
    ('test -n "${A:-}"', "Read", "LV1"),
    ("test -f absent", "Read", None),
    (f'if [ ! -f "{ROOT}/a.sh" ]; then echo no; exit 1; else sh "{ROOT}/a.sh"; fi', "Bash(*a.sh*)", "LV1"),
    (f'if [ ! -f "{ROOT}/a.sh" ]; then echo no; else sh "{ROOT}/a.sh"; fi', "Bash(*a.sh*)", None),
    ("date || exit 0", "Read", "LV1"),
    ("date || :", "Read", "LV1"),
    ("set -e; date", "Read", "LV1"),
    ("export A=1; date", "Read", "LV1"),
    ("sh -c true | sed s/a/b/", "Bash(*true*)", None),
    ("sh -c true; python3 -c 1", "Bash(*true*)", "LV1"),
    ("which absent-program", "Read", "LV2"),
    ("cat absent 2>/dev/null", "Read", "LV2"),
]


def loading_plugin(number):
    command, allowed, _ = AT_LOADING[number]
    text = page(f"allowed-tools: {json.dumps(allowed)}", body=f"See !`{command}`")
    return plugin(f"load-{number}", files={"commands/go.md": text, "a.sh": "true"})


CODEX_ENTRIES = {
    # name: (the other keys of its entry, its manifest, whether Codex refuses it)
    "plain": ({}, '{"name": "kit"}', False),
    "short": ({"source": "./kit"}, '{"name": "kit"}', False),
    "bare": ({"source": {"source": "local", "path": "kit"}}, '{"name": "kit"}', True),
    "untagged": ({"source": {"path": "./kit"}}, '{"name": "kit"}', True),
    "absent": ({"source": "./other"}, '{"name": "kit"}', True),
    "policed": ({"policy": {"authentication": "ON_USE"}}, '{"name": "kit"}', False),
    "unpoliced": ({"policy": {"authentication": "NONE"}}, '{"name": "kit"}', True),
    "renamed": ({}, '{"name": "other"}', True),
    "corrupt": ({}, "{,", True),
}


def codex_marketplace(name):
    more, manifest, _ = CODEX_ENTRIES[name]
    entry = {"name": "kit", "source": {"source": "local", "path": "./kit"}} | more
    market = json.dumps({"name": name, "plugins": [entry]})
    return {".agents/plugins/marketplace.json": market, "kit/.codex-plugin/plugin.json": manifest}
