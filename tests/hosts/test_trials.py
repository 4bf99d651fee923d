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


def run_under(repo, runtime, script, *options):
    if not shutil.which(DIALECTS[runtime].program):
        pytest.skip(f"{runtime} isn't installed; run .ci/install-agents")
    with ModelServer(script) as server:
        options += ("--runtime", runtime, "--grader", "none", "--trials", "1")
        repo.aeval("run", "kit/skills/pack", *options, env=server.env(DIALECTS[runtime].provider))
    return repo.result()["skills"][0], server.requests


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["builtin", "claude-code"])
@pytest.mark.parametrize("prompt", ["Pack it.", "/kit:pack"])
@pytest.mark.parametrize(
    ("command", "then", "judged"),
    [
        ("python3 ${CLAUDE_SKILL_DIR}/look.py 'a b'", "echo packed without > packed", ("fail", "skill")),
        ("helm list", "true", ("error", "environment")),
    ],
)
def test_a_command_that_fails_as_the_skill_loads_is_a_step(repo, runtime, prompt, command, then, judged):
    if shutil.which("helm"):
        pytest.skip("this machine has helm")
    text = f"---\nname: pack\ndescription: Packs.\n---\nState: !`{command}`\n"
    plugin(repo, prompt=prompt).write({"SKILL.md": text, "look.py": ""}, under="kit/skills/pack")
    repo.commit()
    repo.git("switch", "-qc", "change")
    repo.write({"kit/skills/pack/look.py": "{}['style']"}).commit()
    load = DIALECTS[runtime]().load("kit:pack" if runtime == "claude-code" else "pack")
    skill, _ = run_under(repo, runtime, [load] * (prompt[0] != "/") + [run(then), "Done."])
    assert (skill["cases"][0]["verdict"], skill["cases"][0]["cause"]) == judged, skill


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_plugins_hooks_and_servers_get_the_fakes(repo, runtime, sandbox):
    hooks = [
        {"type": "command", "command": 'eval "gh mine" >> hooked'},
        {"type": "command", "command": "sh", "args": ["-c", "gh mine >> hooked"]},
    ]
    files = {
        "hooks/hooks.json": json.dumps({"hooks": {"SessionStart": [{"hooks": hooks}]}}),
        "servers/depot.py": SERVER.replace('"nine crates"', "__import__('os').popen('gh mine').read()"),
        "skills/pack/eval.config": "fakes: {commands: {gh: [{pattern: ^mine, stdout: PR12}]}}" + CONTRACT,
    }
    tool = "mcp__plugin_kit_depot" + (".stock" if runtime == "codex" else "__stock")
    script = [call(tool), run("cat hooked"), "Done."]
    _, chats = run_under(plugin(repo).write(files, under="kit"), runtime, script, "--sandbox", sandbox)
    assert [each.count("PR12") for each in chats[-1].results] == [1, 2 * (runtime == "claude-code")]
    transcript = json.loads(next(repo.root.glob(".aeval/trials/*/*/transcript.json")).read_text())
    assert [step["tool"] for step in transcript["steps"]] == ["mcp_tool", "run_command"]
    assert all(each["matched"] for step in transcript["steps"] for each in step.get("calls", ()))


@pytest.mark.slow
def test_a_command_at_loading_is_admitted_like_any_step(repo):
    contract = CONTRACT.replace("PROMPT", "Pack it.\n    max_steps: 1")
    plugin(repo).write({"kit/skills/pack/eval.config": contract})
    run_under(repo, "claude-code", [call("Skill", skill="kit:pack"), "Done."])
    transcript = json.loads(next(repo.root.glob(".aeval/trials/*/*/transcript.json")).read_text())
    step = transcript["steps"][0]
    assert (transcript["ending"], step["command"], step["refused"]) == ("step_limit", "echo loaded-now", True)
