"""The table in aeval/hosts.py, held against the real Claude Code and Codex."""

import json
import re

import pytest

from aeval import hosts
from aeval.examine.frontmatter import mend_frontmatter, read_frontmatter
from tests.support.checking import check
from tests.support.hosts import ask_host
from tests.support.model_server import call, run
from tests.support.repos import Repo

pytestmark = pytest.mark.slow


def front(*lines, start="---", end="---"):
    return "\n".join([start, "name: NAME", *lines, end, ""])


MANIFESTS = {
    "plain": front("description: SAID"),
    "crlf": front("description: SAID").replace("\n", "\r\n"),
    "colon": front("description: SAID. Use when: asked"),
    "colon-last": front("description: SAID. Use when:"),
    "colon-wrapped": front("description: SAID. Use when: asked", "  or told: so"),
    "hints": front("description: SAID", "argument-hint: [file] [format]"),
    "hint": front("description: SAID", "argument-hint: [file]"),
    "hint-quoted": front("description: SAID", 'argument-hint: "a" [b]'),
    "starred": front("description: **SAID** loudly"),
    "ticked": front("description: `SAID` once"),
    "quotes": front('description: "SAID "twice" over"'),
    "nested": front("description: SAID", "metadata:", "  note: a: b"),
    "tabbed": front("description: SAID", "metadata:", "\tnote: a"),
    "listed": front("description: [SAID]"),
    "comment": front("description: SAID for #tags"),
    "tagged": front("description: SAID of <file>"),
    "undescribed": front(),
    "bare": "",
    "late": front("description: SAID", start="\n---"),
    "commented": front("description: SAID", start="<!-- generated -->\n---"),
    "capital": front("Description: SAID"),
    "dots": front("description: SAID", end="..."),
    "marked": front("description: SAID", start="\ufeff---"),
    "twice": front("description: SAID", "description: SAID"),
    "long-name": front("description: SAID").replace("NAME", "NAME" + "x" * 60),
    "long": front("description: SAID" + " and so on" * 150),
    "metadata": front("description: SAID", "metadata: none"),
    "wide": front("description: SAID").encode("utf-16"),
}


def saved(name, text):
    if isinstance(text, bytes):
        return text
    return (text.replace("NAME", name).replace("SAID", f"said-by-{name}-end") + "\nFirst words.\n").encode()


def test_the_samples_cover_the_table():
    kinds = {
        flaw.kind for name, text in MANIFESTS.items() for flaw in read_frontmatter(saved(name, text)).flaws
    }
    assert kinds == set(hosts.LOADING)


@pytest.mark.parametrize(("host", "folder"), [("claude-code", ".claude"), ("codex", ".agents")])
def test_a_host_gets_a_description_just_where_the_table_says(repo, host, folder):
    files = {name: saved(name, text) for name, text in MANIFESTS.items()}
    files |= {
        f"{name}-mended": mend_frontmatter(saved(f"{name}-mended", text)) for name, text in MANIFESTS.items()
    }
    repo.write({f"{folder}/skills/{name}/SKILL.md": data for name, data in files.items()})
    repo.write({f"{folder}/skills/lower/skill.md": saved("lower", MANIFESTS["plain"])})
    told = json.dumps(ask_host(host, repo.root, "Hello.")[0][0].body)
    expected = {
        name: all(flaw.effects[host] == "loads" for flaw in read_frontmatter(data).flaws)
        for name, data in files.items()
    }
    assert {name: f"said-by-{name}-end" in told for name in files} == expected
    assert "said-by-lower" not in told
    assert ("- undescribed: First words." in told) == (host == "claude-code")


TEXT = """A ${CLAUDE_SKILL_DIR} $CLAUDE_SKILL_DIR ${CLAUDE_PLUGIN_ROOT}
${CLAUDE_PLUGIN_ROOT:-x} ${CLAUDE_PROJECT_DIR}
B $ARGUMENTS $ARGUMENTS[1] $0 '{ print $1 }' \\$1 $2 $10.00 ${1}
C !`echo run` x!`echo kept` End with `!` and `?`. `a !`echo kept` b`
```!
echo fenced
```
Z"""


def test_claude_code_fills_in_the_text_as_the_table_does(repo):
    head = "---\nname: {0}\ndescription: Does {0}.\n{1}---\n"
    repo.write(
        {
            "kit/.claude-plugin/plugin.json": '{"name": "kit"}',
            "kit/skills/fill/SKILL.md": head.format("fill", "disable-model-invocation: true\n") + TEXT,
            "kit/skills/fail/SKILL.md": head.format("fail", "") + "Never seen !`ls nowhere`",
        }
    )
    script = [
        call("Skill", skill="kit:fail"),
        run('echo "[$CLAUDE_SKILL_DIR$CLAUDE_PLUGIN_ROOT$CLAUDE_PROJECT_DIR]"'),
    ]
    chat = ask_host("claude-code", repo.root, "/fill one two", "--plugin-dir", "kit", script=script)[0][-1]
    places = (repo.root / "kit/skills/fill", repo.root / "kit", repo.root)
    text = hosts.with_variables(TEXT, dict(zip(hosts.TEXT_VARIABLES, map(str, places), strict=True)))
    text = hosts.with_arguments(text, "one two", ["one", "two"])
    for each in reversed(list(hosts.load_time_commands(text))):
        text = text[: each.start] + each.command.removeprefix("echo ") + text[each.end :]
    assert text in chat.prompt
    assert "Does fill." not in json.dumps(chat.body) and "Never seen" not in json.dumps(chat.body)
    assert chat.last.strip() == "[]"


PLUGINS = {
    "sound": '{"name": "sound", "skills": ["./more/extra"], "category": "tools"}',
    "parent": '{"name": "parent", "skills": "./more"}',
    "marked": '\ufeff{"name": "marked", "skills": "./more"}',
    "corrupt": '{"name": "corrupt", "skills": "./more",}',
    "nameless": '{"skills": "./more"}',
    "spaced": '{"name": "a space", "skills": "./more"}',
    "undotted": '{"name": "undotted", "skills": ["more/extra"]}',
    "served": '{"name": "served", "skills": "./more", "mcpServers": "servers.json"}',
    "hooked": '{"name": "hooked", "skills": "./more", "hooks": "hooks.json"}',
    "filed": '{"name": "filed", "skills": ["./more/extra/SKILL.md"]}',
    "absent": '{"name": "absent", "skills": ["./less"]}',
    "agents": '{"name": "agents", "skills": "./more", "agents": ["./agents"]}',
}


def test_check_blocks_just_the_manifests_whose_skill_claude_code_loses(tmp_path):
    repo = Repo(tmp_path / "plugins")
    for name, manifest in PLUGINS.items():
        skill = f"---\nname: extra\ndescription: from-{name}-end\n---\n"
        files = {".claude-plugin/plugin.json": manifest, "more/extra/SKILL.md": skill, "agents/a.md": "Help."}
        repo.write(files, under=name)
    options = [word for name in PLUGINS for word in ("--plugin-dir", name)]
    loaded = set(
        re.findall(
            r"from-(\w+)-end", json.dumps(ask_host("claude-code", repo.root, "Hi.", *options)[0][0].body)
        )
    )
    blocked = {name for name, each in check(repo, "--all")[1].items() if each["verdict"] == "fail"}
    assert blocked == set(PLUGINS) - loaded and len(loaded) == 3
