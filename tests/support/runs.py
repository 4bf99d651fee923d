"""One small skill, and `aeval run` held to what must be true of every run."""

import json
import subprocess
import sys
import time
from functools import cache

import jsonschema

from tests.support.model_server import run
from tests.support.repos import PROJECT, clean_environment

SKILL = ".agents/skills/tally"
TALLY = f"python3 {SKILL}/scripts/tally.py"
SCRIPT = """\
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("action", choices=["count"])
parser.add_argument("file")
words = open(parser.parse_args().file).read().split()
print(f"{len(words)} words", file=open("total.txt", "w"))
print(f"{len(words)} words")
"""
COUNTED = {"type": "file_contains", "path": "total.txt", "text": "3 words"}
AT_NOON = {"TZ": f"UTC{time.gmtime().tm_hour - 12:+d}"}
"""Fixtures are dated today, so midnight mustn't pass between two runs that are to see the same."""
READ = run(f"cat {SKILL}/SKILL.md")
AGENT = [READ, run(f"{TALLY} count in.txt"), lambda chat: f"It has {chat.last}"]


def manifest(command="python3 scripts/tally.py count in.txt", name="tally", prose=""):
    head = f"---\nname: {name}\ndescription: Counts the words of a file.\n---\n"
    return f"{head}{prose}\n# Count\n\n```bash\n{command}\n```\n"


MISSPELT = {"SKILL.md": manifest("python3 scripts/tally.py cuont in.txt")}


def case(id="c", assertions=(COUNTED,), **keys):
    files = [{"path": "in.txt", "content": "one two three"}]
    task = {"id": id, "prompt": f"Count the words of in.txt ({id}).", "files": files, "follow": "Count"}
    return task | {"assertions": list(assertions)} | keys


def add_skill(repo, *cases, name="tally", files=None, contract=True, **top):
    shipped = {"SKILL.md": manifest(name=name), "scripts/tally.py": SCRIPT}
    if contract:
        shipped["eval.config"] = json.dumps(top | {"evals": list(cases) or [case()]})
    return repo.write(shipped | (files or {}), f"skills/{name}")


@cache
def _validator():
    return jsonschema.Draft202012Validator(json.loads((PROJECT / "schemas/result.schema.json").read_text()))


class Outcome:
    """What a run gave, once its result has been held against the published schema."""

    def __init__(self, done, folder):
        self.exit, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr
        assert "Traceback (most recent call last)" not in self.stderr, self.stderr
        assert (folder / "result.json").exists(), self.stderr
        text = (folder / "result.json").read_text()
        assert "bug in aeval" not in text, self.stdout
        assert not list(folder.rglob(".*.tmp"))
        self.result = json.loads(text)
        _validator().validate(self.result)
        self.skills = {skill["name"]: skill for skill in self.result["skills"]}
        self.skill = self.skills.get("tally", {})
        self.cases = {case["id"]: case for case in self.skill.get("cases", ())}
        self.case = next(iter(self.cases.values()), {})
        self.verdicts = {id: case["verdict"] for id, case in self.cases.items()}
        self.trials = [trial["verdict"] for trial in self.case.get("trials", ())]
        self.levels = [each["level"] for each in self.skill.get("suggestions", ())]
        self.calls = self.result["usage"].get("calls", 0)

    def __repr__(self):
        return f"exit {self.exit}\n{self.stdout}{self.stderr}"


def run_all(repo, *arguments, server=None, provider="openai", env=None, select=("--all",), **options):
    variables = (server.env(provider) if server else {}) | (env or {})
    return Outcome(repo.aeval("run", *select, *arguments, env=variables, **options), repo.root / ".aeval")


class Started(subprocess.Popen):
    """A run under way, in a process group of its own as at a terminal."""

    def __init__(self, repo, *arguments, env=None, prefix=()):
        self.folder = repo.root / ".aeval"
        super().__init__(
            [*prefix, sys.executable, "-m", "aeval", "run", "--all", *map(str, arguments)],
            cwd=repo.root,
            env=clean_environment(**(env or {})),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)

    def outcome(self, folder=None):
        streams = self.communicate(timeout=120)
        return Outcome(
            subprocess.CompletedProcess(self.args, self.returncode, *streams), folder or self.folder
        )
