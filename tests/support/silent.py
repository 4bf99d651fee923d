"""Plugins and skills that load without a word, and then don't work."""

from tests.support.plugins import plugin

ROOT = "${CLAUDE_PLUGIN_ROOT}"
CONDITIONS = {
    # A hook's `if`, and whether it holds for the command `true`.
    "Bash(true*)": True,
    "Bash": True,
    "Bash(true*)|Bash(ls*)": False,
    "Bash(ls*), Bash(true*)": False,
    "Bash(ls*|true*)": False,
    "Bash|Edit": False,
    "true*": False,
    'tool_input.command contains "true"': False,
}
_SERVER = """
import json, sys
open(__file__ + ".started", "w")
for line in sys.stdin:
    asked = json.loads(line)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": hello}), flush=True)
"""
SERVERS = {
    # name: (its settings, whether it starts)
    "rooted": ({"command": "python3", "args": [f"{ROOT}/serve.py"]}, True),
    "wrapped": ({"command": "sh", "args": ["-c", 'exec python3 "$CLAUDE_PLUGIN_ROOT/serve.py"']}, True),
    "pathed": ({"command": "python3", "args": ["-m", "serve"], "env": {"PYTHONPATH": ROOT}}, True),
    "unsplit": ({"command": f"python3 {ROOT}/serve.py"}, False),
    "unbraced": ({"command": "python3", "args": ["$CLAUDE_PLUGIN_ROOT/serve.py"]}, False),
    "defaulted": ({"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT:-.}/serve.py"]}, False),
    "entered": ({"command": "python3", "args": ["-m", "serve"], "cwd": ROOT}, False),
    "moved": ({"command": "sh", "args": ["-c", f"python3 {ROOT}/old/serve.py"]}, False),
}
IN_ZSH = {
    # name: (a block that prints `ok` in bash, whether it does in zsh)
    "status": ("status=$(echo ok)\necho $status", False),
    "path": ("echo a | while read -r path; do ls -d . >/dev/null && echo ok; done", False),
    "array": ('read -ra words <<<"a ok"\necho "${words[1]}"', False),
    "lowered": ('a=OK\necho "${a,,}"', False),
    "split": ('all="a ok"\nfor each in $all; do last=$each; done\necho $last', False),
    "unmatched": ('for f in none/*.md; do\n  [ -e "$f" ] || continue\ndone\necho ok', False),
    "included": ("echo ok >a.txt\ngrep -rh ok --include=*.txt .", False),
    "quoted": ("echo 'a; status=1' \"for a in $b; path=1\" >/dev/null  # ; shopt -s x\necho ok", True),
    "handed": ("bash <<'END'\nstatus=ok\necho $status\nEND", True),
    "substituted": ("for each in $(echo a ok); do last=$each; done\necho $last", True),
}


def server_plugin(name):
    return plugin(name, files={".mcp.json": {"mcpServers": {name: SERVERS[name][0]}}, "serve.py": _SERVER})
