"""The real Claude Code and Codex, by themselves, with a new home and a scripted model."""

import os
import shutil
import subprocess

import pytest

from tests.support.model_server import KEY, ModelServer

_CODEX = """
model = "scripted"
model_provider = "local"
check_for_update_on_startup = false
analytics.enabled = false
[features]
plugins = false
apps = false
omit_skill_descriptions = false
[model_providers.local]
name = "local"
base_url = "{url}/v1"
wire_api = "responses"
"""


def ask_host(host, project, prompt, *options, script=()):
    """The requests that the host made of the model, and what it printed."""
    words = ["exec", "--skip-git-repo-check", "-"]
    if host == "claude-code":
        words = ["--print", "--permission-mode", "bypassPermissions", *options]
    return _start(host, project, words, prompt, script)


def run_host(host, project, *words):
    """What one of its other commands printed."""
    return _start(host, project, words)[1]


def _start(host, project, words, prompt="", script=()):
    if not (program := shutil.which({"claude-code": "claude"}.get(host, host))):
        pytest.skip(f"{host} isn't installed; run .ci/install-agents")
    home = project.parent / f"{project.name}-home"
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    with ModelServer(script) as server:
        (home / ".codex/config.toml").write_text(_CODEX.format(url=server.url))
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": server.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "IS_SANDBOX": "1",
        }
        done = subprocess.run(
            [program, *words], input=prompt, cwd=project, env=env, capture_output=True, text=True, timeout=120
        )
    return server.requests, done.stdout + done.stderr
