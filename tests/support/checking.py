"""Small skills for `aeval check`, many to a repository so that one run serves many tests."""

import json
import textwrap

from aeval.records.result import OTHER_MACHINES

CONVERT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("source")
parser.add_argument("--output")
parser.add_argument("--format", choices=["json", "csv"])
parser.add_argument("--limit", type=int)
open(parser.parse_args().output or "converted", "w").write("done")
"""


def skill(name, body, files=None):
    text = f"---\nname: {name}\ndescription: Converts files.\n---\n# {name}\n\n{textwrap.dedent(body)}\n"
    files = {"scripts/convert.py": CONVERT} if files is None else files
    return {f"skills/{name}/{path}": content for path, content in ({"SKILL.md": text} | files).items()}


def fenced(*commands):
    return "```bash\n" + "\n".join(commands) + "\n```\n"


def check(repo, *arguments, **options):
    """The exit status, and each skill's result by its folder's name."""
    done = repo.aeval("check", "--json", *arguments, **options)
    return done.returncode, {
        each["path"].rpartition("/")[2]: each for each in json.loads(done.stdout)["skills"]
    }


def summary(result):
    """Without the advice on other machines, which any shell script gets."""
    assert result["verdict"] != "error", result["reason"]
    found = [each for each in result["suggestions"] if each["defect"] not in OTHER_MACHINES]
    return [(each["level"], each["defect"], each["validated"]) for each in found]
