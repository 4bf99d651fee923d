"""A plugin's skill under each runtime, with the rest of its plugin."""

import json
import shutil

import pytest

from tests.support.agent_clis import DIALECTS
from tests.support.checking import fenced
from tests.support.model_server import ModelServer, call, run

SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    answers = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "depot", "version": "1"}},
        "tools/list": {"tools": [{"name": "stock", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "nine crates"}]},
    }
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": answers.get(asked["method"], {})}), flush=True)
"""  # noqa: E501
CONTRACT = """
evals:
  - id: pack
    prompt: PROMPT
    follow: Pack
    setup: ['test -f "$CLAUDE_SKILL_DIR/SKILL.md"', 'cd "$CLAUDE_PLUGIN_ROOT/lib" && test ! -e ../evals']
    assertions: [{type: file_contains, path: packed, text: packed without}]
"""
PACK = """
import os, pathlib, sys
sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "lib"))
from words import DONE
open("packed", "w").write(f"{DONE} {os.environ.get('CLAUDE_SKILL_DIR', 'without')}")
"""


def plugin(repo, place="skills/pack", prompt="Pack it.", more=""):
    text = (
        "---\nname: pack\ndescription: Packs.\n" + more + "---\n## Pack\nFor $ARGUMENTS: !`echo loaded-now`\n"
    )
    hook = {"type": "command", "command": 'echo hooked > "$CLAUDE_PROJECT_DIR/hooked"'}
    servers = {"depot": {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/servers/depot.py"]}}
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "kit", "skills": [f"./{place}"]}),
        f"{place}/SKILL.md": text
        + fenced('TOOLS="${CLAUDE_PLUGIN_ROOT}/scripts"', 'python3 "$TOOLS/pack.py"'),
        f"{place}/eval.config": CONTRACT.replace("PROMPT", prompt),
        "skills/label/SKILL.md": "---\nname: label\ndescription: Labels crates.\n---\n",
        "scripts/pack.py": PACK,
        "evals/answers.txt": "For the grader alone.",
        "lib/words.py": "DONE = 'packed'",
        "agents/counter.md": "---\nname: counter\ndescription: Counts crates.\n---\nCount.",
        "commands/ship.md": "Ship $0 with ${CLAUDE_PLUGIN_ROOT}/scripts.",
        "hooks/hooks.json": json.dumps({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}),
        ".mcp.json": json.dumps({"mcpServers": servers}),
        "servers/depot.py": SERVER,
    }
    return repo.write(files, under="kit")


@pytest.mark.slow
@pytest.mark.parametrize("place", ["skills/pack", "skills/goods/pack", "tools/pack", "pack"])
def test_a_path_within_the_plugin_holds_wherever_it_keeps_its_skills(repo, place):
    done = plugin(repo, place).aeval("run", f"kit/{place}", "--runtime", "literal")
    assert done.returncode == 0, done.stdout


def follows_the_text(chat):
    told = "\n".join([chat.prompt, *chat.results])
    return run(told[told.index("TOOLS=") :].partition("```")[0])


def trial(repo, script, runtime="builtin"):
    with ModelServer(script) as server:
        options = ("--runtime", runtime, "--grader", "none", "--trials", "1")
        done = repo.aeval("run", "kit/skills/pack", *options, env=server.env(DIALECTS[runtime].provider))
    assert done.returncode == 0, done.stdout
    return server.requests[-1]


@pytest.mark.parametrize("runtime", ["builtin", pytest.param("claude-code", marks=pytest.mark.slow)])
def test_an_agent_gets_the_whole_plugin(repo, runtime):
    dialect = DIALECTS[runtime]()
    if not shutil.which(dialect.program):
        pytest.skip(f"{dialect.program} isn't installed; run .ci/install-agents")
    load = dialect.load("kit:pack" if runtime == "claude-code" else "pack")
    script = [load, follows_the_text, call("mcp__plugin_kit_depot__stock"), run("cat hooked; true")]
    chat = trial(plugin(repo), script, runtime)
    everything = json.dumps(chat.body)
    assert all(text in everything for text in ("Labels crates.", "Counts crates.", "nine crates"))
    assert ": loaded-now" in everything and "echo loaded-now" not in everything
    assert (chat.last.strip() == "hooked") == (runtime == "claude-code")
    transcript = json.loads(next(repo.root.glob(".aeval/trials/*/*/transcript.json")).read_text())
    assert transcript["skills_used"] == ["pack"]
    assert [
        step.get("exit_code", 0) for step in transcript["steps"] if "TOOLS" in step.get("command", "")
    ] == [0]


@pytest.mark.slow
def test_codex_gets_the_plugins_other_skills_and_servers(repo):
    if not shutil.which("codex"):
        pytest.skip("codex isn't installed; run .ci/install-agents")
    chat = trial(
        plugin(repo), [DIALECTS["codex"]().load("pack"), run("python3 .agents/scripts/pack.py")], "codex"
    )
    assert all(text in json.dumps(chat.body) for text in ("Labels crates.", "plugin_kit_depot"))


def test_the_builtin_agent_loads_by_name_what_it_is_not_told_of(repo):
    chat = trial(
        plugin(repo, prompt="/pack two pears", more="disable-model-invocation: true\n"), [follows_the_text]
    )
    assert "For two pears: loaded-now" in chat.prompt and "Packs." not in chat.system


def test_the_builtin_agent_gets_a_command_of_the_plugin(repo):
    chat = trial(plugin(repo, prompt="/kit:ship pears"), [run("python3 .agents/scripts/pack.py")])
    assert "Ship pears with /aeval-trial/workspace/.agents/scripts." in chat.prompt


def test_a_package_that_the_plugin_lists_is_not_blamed_on_its_skill(repo):
    plugin(repo)
    repo.write(
        {"requirements.txt": "astro-io\n", "lib/words.py": "import astro_io\nDONE = 'packed'"}, under="kit"
    ).commit()

    done = repo.aeval("run", "--all", "--runtime", "literal")
    assert (done.returncode, "List it under the contract's `requires`" in done.stdout) == (3, True), done
