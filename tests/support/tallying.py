"""A small skill to break in many ways, and one run that tests all the variations at once."""

import json

from tests.support.model_server import ModelServer, run
from tests.support.repos import Repo

SCRIPT = """\
#!/usr/bin/env python3
import argparse, json
parser = argparse.ArgumentParser()
parser.add_argument("action", choices=["total", "largest"])
parser.add_argument("file")
parser.add_argument("--column", default="amount")
parser.add_argument("--out")
args = parser.parse_args()
header, *rows = [line.strip().split(",") for line in open(args.file)]
numbers = [int(row[header.index(args.column)]) for row in rows]
result = {args.action: sum(numbers) if args.action == "total" else max(numbers)}
if args.out:
    json.dump(result, open(args.out, "w"))
print(args.action, result[args.action])
"""
COMMAND = "python scripts/tally.py total <file> --out <result>"
SALES = "shop,amount\nnorth,120\nsouth,75\nwest,48\n"
TOTAL = {"type": "json", "path": "artifacts/r.json", "key": "total", "value": 243}
OFF_BY_ONE = SCRIPT.replace("for row in rows]", "for row in rows[1:]]")


def case(name, **more):
    return {
        "id": "total",
        "prompt": f"Add up sales.csv into artifacts/r.json. [{name}]",
        "files": [{"path": "sales.csv", "content": SALES}],
        "assertions": [TOTAL],
    } | more


def skill(
    name, command=COMMAND, script=SCRIPT, text="", cases=None, contract=None, files=None, lead="", **more
):
    """The files of one variation. `more` are keys of its one case."""
    frontmatter = f"---\nname: {name}\ndescription: Adds up a column.\n---\n"
    manual = f"{frontmatter}# Use\n\n{lead}```bash\n{command}\n```\n\n{text}\n"
    config = {"evals": cases or [case(name, **more)]} | (contract or {})
    own = {"SKILL.md": manual, "scripts/tally.py": script, "eval.config": json.dumps(config)} | (files or {})
    return {f"skills/{name}/{path}": content.encode() for path, content in own.items()}


def steps(name, *script):
    """Commands are given as `$ …`, in which TALLY is the documented call and SKILL the skill's folder."""

    def spelt_out(text):
        text = text.replace("TALLY", "python SKILL/scripts/tally.py")
        return text.replace("SKILL/", f".agents/skills/{name}/")

    commands = [run(spelt_out(step[2:])) if str(step).startswith("$ ") else step for step in script]
    return {f"[{name}]": commands}


def run_all(folder, files, agents=None, *options, base=None, deleted=(), **server):
    """Returns the repository, and each skill's result by name. With `base`, `files` are a change to that."""
    repo = Repo(folder)
    repo.write(base or files).commit()
    repo.git("switch", "-qc", "change")
    repo.write(files)
    if deleted:
        repo.git("rm", "-q", *deleted)
    repo.commit()
    if agents is None:
        repo.aeval("run", "--all", *options)
    else:
        with ModelServer(agents, **server) as model:
            repo.aeval("run", "--all", *options, env=model.env())
        repo.requests = model.requests
    return repo, {each["name"]: each for each in repo.result()["skills"]}


def blocking(result):
    return [each for each in result["suggestions"] if each["level"] == "LV1"]


def changed_lines(suggestion):
    lines = suggestion["patch"].splitlines()
    return [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]
