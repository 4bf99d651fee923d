"""A public skill at a commit, a task, the steps that an agent took, and the truth about the skill."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.model_server import call

FOLDER = Path(__file__).with_name("cases")
_COPIED = re.compile(r"⟦([^⟧]+):(\d+)-(\d+)⟧")


def load(pattern):
    return [json.loads(path.read_text(encoding="utf-8")) for path in sorted(FOLDER.glob(f"{pattern}.json"))]


def check_out(case, clones, root):
    """Puts its skill, with its contract, under a folder named for the case."""
    clone = clones / case["repo"].replace("/", "+") / "repo"
    if not clone.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{case['repo']}", clone], check=True)
    paths = [case["skill"], *case.get("also", [])]
    archive = ["git", f"--git-dir={clone}", "archive", f"--prefix={case['id']}/", case["commit"], *paths]
    subprocess.run(["tar", "x", "-C", root], input=subprocess.check_output(archive), check=True)
    skill = root / case["id"] / case["skill"]
    shutil.rmtree(skill / "evals", ignore_errors=True)
    contract = case["contract"] | {"evals": [case["case"] | {"id": "field", "timeout": 120, "max_steps": 80}]}
    (skill / "eval.config").write_text(json.dumps(contract), encoding="utf-8")


def replay(case, root):
    """The agent's script. Where it copied the skill's own lines, the case holds only their place."""

    def lines(place):
        text = (root / case["id"] / case["skill"] / place[1]).read_text(encoding="utf-8")
        return "\n".join(text.split("\n")[int(place[2]) - 1 : int(place[3])])

    steps = [
        call(tool, **{name: _COPIED.sub(lines, text) for name, text in arguments.items()})
        for step in case["steps"]
        for tool, arguments in step.items()
    ]
    return [*steps, "Done."]


def findings_at_fault(case, result):
    def is_at(finding, path, lines="0-999999"):
        first, last = map(int, lines.split("-"))
        return finding["path"] == f"{case['id']}/{path}" and first <= finding["line"] <= last

    return [each for each in blocking(result) if any(is_at(each, *at.split(":")) for at in case["at_fault"])]


def blocking(result):
    return [each for each in result["suggestions"] if each["level"] == "LV1"]
