"""A fix that finishes a rename changes what was renamed, and nothing else of the same name."""

import re

import pytest

from tests.support.repos import Repo
from tests.support.tallying import COMMAND, SCRIPT, skill

FOLLOW = {"follow": "Use", "values": {"<file>": "sales.csv", "<result>": "artifacts/r.json"}}

# `[old>new]` marks each place that the fix must change.
OPTION = """Pass `[--column>--field]` for another column.

If `git push` complains, don't add `--column`.

Never give git `--column`.

# Elsewhere

Here `--column` sets the width:

```bash
lister -a
```

Its `--column` takes a number.

With tally.py, `[--column>--field] NAME` takes a name.

```bash
cd ~/project
python scripts/tally.py total a.csv --column b
```
"""
FILE = """See [the defaults]([config.json>defaults.json]), in `{baseDir}/[config.json>defaults.json]`.

A `config.json` beside the data wins, as do `$HOME/config.json` and `./config.json`.
"""
READS = """import os, pathlib, sys
HERE = pathlib.Path(__file__).parent
top = os.path.dirname(HERE)
open(os.path.join(top, "[config.json>defaults.json]"))
open(os.path.join(sys.path[0], "..", "[config.json>defaults.json]"))
def later():
    return HERE.parent / "[config.json>defaults.json]", "config.json", pathlib.Path.home() / "config.json"
if os.path.exists("config.json"):
    open("config.json")
"""
WRAPPER = """set -e
python "$(dirname "$0")/tally.py" [total>add] "$1" --out "$2"
if [ -n "$SEND" ]; then
  ledger total
fi
"""
SUMS = SCRIPT.replace("{args.action:", "{'tot' + 'al':").replace("args.action, result[args.action]", "result")
SKILLS = (
    skill("option", f"{COMMAND} [--column>--field] amount", text=OPTION, **FOLLOW)
    | skill("file", script=READS + SCRIPT, text=FILE, files={"config.json": "{}"}, **FOLLOW)
    | skill(
        "wrapper", "bash scripts/run.sh <file> <result>", SUMS, files={"scripts/run.sh": WRAPPER}, **FOLLOW
    )
    | skill("sentence", text="The user's `rules.json` wins.", files={"rules.json": "[]"}, **FOLLOW)
)


def with_names(which):
    return {path: re.sub(rb"\[([\w.-]+)>([\w.-]+)\]", which, data) for path, data in SKILLS.items()}


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("repo"))
    repo.write(with_names(rb"\1")).commit()
    repo.git("switch", "-qc", "change")
    repo.git("mv", "skills/file/config.json", "skills/file/defaults.json")
    repo.git("mv", "skills/sentence/rules.json", "skills/sentence/ours.json")
    repo.write({"skills/option/scripts/tally.py": SCRIPT.replace("column", "field")})
    repo.write({"skills/wrapper/scripts/tally.py": SUMS.replace('"total"', '"add"')}).commit()
    repo.aeval("run", "skills/option", "skills/file", "skills/wrapper")
    repo.aeval("apply")
    return repo


@pytest.mark.parametrize(
    "path", ["option/SKILL.md", "file/SKILL.md", "file/scripts/tally.py", "wrapper/scripts/run.sh"]
)
def test_only_what_was_renamed_gets_the_new_name(renamed, path):
    assert (renamed.root / "skills" / path).read_text() == with_names(rb"\2")[f"skills/{path}"].decode()


def test_a_rename_in_a_sentence_about_the_users_file_is_not_validated(renamed):
    renamed.aeval("check", "skills/sentence")

    [suggestion] = renamed.result()["skills"][0]["suggestions"]
    assert not suggestion["validated"]
    assert "may mean the user's" in suggestion["not_validated"]


def test_another_projects_script_of_a_renamed_ones_name_is_not_blamed(repo):
    text = "```bash\ncd ~/project\npython3 build.py\n```"
    repo.write(skill("tool", text=text, files={"build.py": "print(1)"})).commit()
    repo.git("switch", "-qc", "change")
    repo.git("mv", "skills/tool/build.py", "skills/tool/make.py")

    assert repo.aeval("check").returncode == 0
    assert repo.result()["skills"][0]["suggestions"] == []
