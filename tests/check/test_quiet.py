import pytest

from tests.support.checking import CONVERT, check, fenced, skill, summary
from tests.support.repos import Repo

RUN = fenced("python scripts/convert.py in.txt")
NEEDY = {"scripts/convert.py": "import astro_io\n" + CONVERT}
PLUGGED = """
import argparse, trainer
parser = argparse.ArgumentParser()
trainer.add_options(parser)
parser.parse_args()
"""
TWO_FILES = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("files", nargs=2)
parser.parse_args()
"""

SOUND = {
    "synopsis": fenced(
        "python scripts/convert.py <source> [--output FILE] [--format json|csv] [options]",
        "python scripts/convert.py SOURCE --limit N --format {json,csv}",
        "python scripts/convert.py source --limit count --format json/csv",
        "python scripts/convert.py <source> (--format json | --limit 3)",
        "python scripts/convert.py <source> --format <format> ...",
        'python scripts/convert.py "$@"',
    ),
    "fragment": "Pass `python scripts/convert.py --limit` a number, or see `scripts/convert.py --help`.",
    "one-option": fenced("python scripts/convert.py a.txt", "python scripts/convert.py --limit 3"),
    "abbreviated": fenced("python scripts/convert.py a.txt --out b.txt"),
    "counter-example": "Don't run this:\n" + fenced("python scripts/convert.py a --fast"),
    "labelled": fenced("# ❌ Wrong", "python scripts/convert a", "# ✅ Right", "python scripts/convert.py a"),
    "shown-failing": "```console\n$ python scripts/convert.py a --fast\nconvert.py: error: unrecognized\n```",
    "users-project": "In your project's root, run:\n"
    + fenced("python scripts/migrate.py", "./gradlew build"),
    "cloned": fenced("git clone https://example.com/tool", "cd tool", "bash scripts/build.sh"),
    "written-first": "Save this as `scripts/plot.py`, and then:\n" + fenced("python scripts/plot.py"),
    "stand-in": fenced("python scripts/your_script.py", "python train.py"),
    "skill-writer": "## Example\nA PDF skill would have:\n" + fenced("python scripts/rotate.py a.pdf"),
    "template": "````markdown\n```bash\npython scripts/rotate.py\n```\nSee [forms](FORMS.md).\n````",
    "listing": "```\nscripts/convert.py    converts a file\n```\nThe tool is `scripts/convert.py`.",
    "hosts": fenced(
        "python ${CLAUDE_SKILL_DIR}/scripts/convert.py a", "python {baseDir}/scripts/convert.py a"
    ),
    "explained": "`TOOLS` is this skill's folder.\n" + fenced("python $TOOLS/scripts/convert.py a"),
    "chmod": fenced("chmod +x scripts/convert.py", "./scripts/convert.py a"),
    "ellipsis": "Run all `python scripts/…` commands from the skill's folder.",
    "wordy-placeholder": fenced("python scripts/convert.py a --output {today, local time}"),
    "file-list": "- `./scripts/convert.py` — converts a file",
    "location": "The script is\n```\n<skill-root>/scripts/convert.py\n```\n" + RUN,
    "cut-continuation": fenced("launcher \\", "  --port=1 \\  # any port", "  scripts/convert.py a"),
    "python-in-a-fence": fenced("text = open('./scripts/convert.py').read()"),
    "namesake": fenced("cd ../other-skill", "python scripts/convert.py a --fast"),
    "other-checkout": fenced("cd <ENGINE_REPO>", "bash scripts/build.sh", "bash scripts/build.sh test"),
    "curly-project": "Run the project’s checks:\n"
    + fenced("node scripts/lint.mjs", "node scripts/lint.mjs -v"),
    "in-tags": '```\n<rule for="step-2">\n  Note this (e.g., "we\'ll wait"), and then:\n</rule>\n'
    '<run name="a">python3 ${CLAUDE_SKILL_DIR}/scripts/convert.py a --limit 3</run>\n'
    "<step><run>python scripts/convert.py b</run></step>\n<file>scripts/convert.py</file>\n```",
    "own-argument": RUN + "Users type `/own-argument --compare`.\n\nWith `--compare`, do it twice.",
    "example-link": "Cite it so: [A-1](../../plans/A-1.md).",
    "far-option": "## Inputs\n\n`--strict` has you ask first.\n\n## Steps\n" + RUN,
    "orchard": fenced("cd ~/src/orchard", "pnpm dev"),
    "quoted-link": 'Write "See [the set-up](./setup.md)", and never "click here".',
    "own-home": fenced("python ~/.orchard/skills/own-home/scripts/convert.py a"),
    "neighbour-link": "See [the other skill](../synopsis/SKILL.md) and [the web](https://example.com/a.md).",
}
WITH_FILES = {
    "in-prose": ("Requires astro_io.\n" + RUN, NEEDY),
    "shorthand": (
        "```powershell\npython scripts/convert.py a\n```\nThen run `scripts/convert.py <other>`.",
        {"scripts/convert.py": "print(1)"},
    ),
    "copied-page": (
        "Copy `assets/a.md`.",
        {"assets/a.md": "See [it](../../../shared/common.py) and [b](../b.md).", "assets/b.md": ""},
    ),
    "in-command": (fenced("pip install astro-io") + RUN, NEEDY),
    "shown-list": (RUN + "## Requirements\n```\nastro-io>=2.1\n```", NEEDY),
    "brought": (fenced("pip install astro-io") + RUN, {"scripts/convert.py": "import PIL\n" + CONVERT}),
    "for-ci": ("See [how](README.md).", {"README.md": "CI runs `job.py`.", "job.py": "print('✓')"}),
    "in-browser": ("", {"page.js": "window.title = '--help'"}),
    "located": ("The rates are in `skills/located/rates.md`.", {"rates.md": ""}),
    "package": ("See `lib/__init__.py`.", {"lib/__init__.py": "def f():\n    return __path__"}),
    "in-list": (RUN, NEEDY | {"requirements.txt": "astro-io==99\n"}),
    "in-contract": (RUN, NEEDY | {"eval.config": "requires: {python: [astro-io]}\nevals: [{prompt: Go.}]"}),
    "inline-list": (
        fenced("uv run scripts/convert.py in.txt"),
        {"scripts/convert.py": '# /// script\n# dependencies = ["astro-io"]\n# ///\nimport astro_io'},
    ),
    "optional": (
        RUN,
        {"scripts/convert.py": "try:\n    import astro_io\nexcept ImportError:\n    pass\n" + CONVERT},
    ),
    "plugged": (
        "Needs `trainer`.\n" + fenced("python scripts/convert.py --epochs 3"),
        {"scripts/convert.py": PLUGGED + "EPOCHS = '--epochs'\n"},
    ),
    "as-module": (
        "Run `scripts/convert.py`:\n" + fenced("python -m scripts.convert"),
        {"scripts/convert.py": "from scripts import other", "scripts/other.py": ""},
    ),
    "wrapper": (
        fenced("bash run.sh monitor"),
        {"run.sh": "echo \"error: unexpected argument '--from' found\"; exit 2"},
    ),
    "placeholder-refused": (
        fenced("bash run.sh batch --size <n>"),
        {"run.sh": 'set -- "$@"; echo "error: argument $2: invalid int value: $3"; exit 2'},
    ),
    "if-there": ("Run `sh ${CLAUDE_SKILL_DIR}/scripts/setup.sh` if present.", {"scripts/convert.py": ""}),
    "tested-for": (
        fenced("if [ -f scripts/own.sh ]; then bash scripts/own.sh; fi", "sh scripts/a.sh"),
        {"scripts/a.sh": ""},
    ),
    "built": (fenced("npm run build", "node ${CLAUDE_SKILL_DIR}/dist/cli.js"), {"src/cli.ts": ""}),
    "any-page": ("Load `references/filename.md`.", {"references/rates.md": ""}),
    "exits-with-a-bool": (RUN, {"scripts/convert.py": "import sys\nsys.exit(not sys.argv)"}),
    "copied-module": (
        fenced("cp scripts/config.example.py scripts/config.py") + RUN,
        {"scripts/convert.py": "import config", "scripts/config.example.py": ""},
    ),
    "copied-settings": (
        fenced("cp config.example.json config.json", "node scripts/go.cjs"),
        {"scripts/go.cjs": 'require("../config.json")', "config.example.json": "{}"},
    ),
    "projects-module": (RUN, {"scripts/convert.py": "import sys\nsys.path.insert(0, '.')\nimport app.main"}),
    "systems-package": (fenced("sudo apt install python3-gi") + RUN, {"scripts/convert.py": "import gi"}),
    "expanded": (
        fenced("python scripts/convert.py page*.png", "python scripts/convert.py {old,new}.csv"),
        {"scripts/convert.py": TWO_FILES},
    ),
    "needs-input": (RUN, {"scripts/convert.py": "import sys\nprint(open(sys.argv[1]).read())\n"}),
    "needs-key": (
        "Set `SERVICE_KEY` first.\n" + RUN,
        {"scripts/convert.py": "import os\nos.environ['SERVICE_KEY']\n"},
    ),
    "server": (
        fenced("bash serve.sh", "python serve.py"),
        {"serve.sh": "sleep 99", "serve.py": "import time\ntime.sleep(99)"},
    ),
    "newer-python": ("Needs Python 3.99.\n" + RUN, {"scripts/convert.py": "print(1 <=> 2)\n"}),
    "data-file": ("Run `./references/steps.md` in order.", {"references/steps.md": "x", "a.py": ""}),
    "unreadable-contract": (RUN, {"scripts/convert.py": CONVERT, "eval.config": "evals: ["}),
    "half-readable": (RUN, NEEDY | {"eval.config": "requires: {python: [astro-io]}\nevals: [{promt: Go.}]"}),
    "included": (
        fenced("python ../../shared/common.py"),
        {"eval.config": "include: [shared]\nevals: [{prompt: Go.}]"},
    ),
    "companion": (
        fenced("python ../synopsis/scripts/convert.py a"),
        {"eval.config": "skills_dir: [skills/synopsis]\nevals: [{prompt: Go.}]"},
    ),
    "from-contract": (
        fenced("python $TOOLS/scripts/convert.py a"),
        {"scripts/convert.py": CONVERT, "eval.config": "env: {TOOLS: .}\nevals: [{prompt: Go.}]"},
    ),
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("sound")).write({"shared/common.py": ""})
    for name, (text, files) in ({name: (text, None) for name, text in SOUND.items()} | WITH_FILES).items():
        repo.write(skill(name, text, files))
    repo.commit()
    return repo, *check(repo, "--all", env={"CI": "true"})


@pytest.mark.parametrize("name", [*SOUND, *WITH_FILES])
def test_what_is_no_defect_gives_no_finding(sound, name):
    assert summary(sound[2][name]) == [], sound[2][name]["suggestions"][0]["evidence"]


def test_it_passes_in_ci_with_no_runtime_and_leaves_the_checkout_alone(sound):
    repo, status, _ = sound
    assert (status, repo.git("status", "--porcelain")) == (0, "")
