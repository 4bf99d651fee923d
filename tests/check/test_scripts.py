"""What is read out of scripts, and out of the paths that a text gives. One run serves all the cases."""

import pytest

from tests.check.test_hosts import ROOT, SAYS_OK, hooks, plugged
from tests.support.checking import check, fenced, skill
from tests.support.repos import Repo


def python(name, code, text="", **modules):
    files = {f"{module}.py": source for module, source in ({"go": code} | modules).items()}
    return skill(name, f"See `go.py`. {text}", files)


def shell(name, code):
    return skill(name, "See `go.sh`.", {"go.sh": f"#!/bin/bash\n{code}\n"})


COMMAND = "---\ndescription: Goes.\n---\n"
OWN = "---\nname: own\ndescription: Sorts.\n---\nRead `.claude/skills/own/a.md`."
LATER = "def later():\n    "
# name: (files, the finding's level and defect, a part of its title)
CASES = {
    "undefined": (python("undefined", LATER + "return json.dumps(1)"), "LV2 crash", "`json`"),
    "in-module": (python("in-module", "import aid", aid=LATER + "return sys"), "LV2 crash", "`aid.py`"),
    "arity": (
        python("arity", f"from aid import f\n{LATER}f(1, c=2)", aid="def f(a, b=1): ..."),
        "LV2 crash",
        "argument 'c'",
    ),
    "unexported": (python("unexported", LATER + "from aid import g", aid="f = 1"), "LV2 crash", "`g`"),
    "template": (python("template", f"T = '{{a}} {{b}}'\n{LATER}T.format(a=1)"), "LV2 crash", "'b'"),
    "optionless": (
        python("optionless", "def later(p):\n    args = p.parse_args()\n    return args.dry_run"),
        "LV2 crash",
        "args.dry_run",
    ),
    "counter": (shell("counter", "set -e\nn=0\n((n++))"), "LV2 crash", "first count"),
    "local": (shell("local", "f() { local a; }\nlocal b"), "LV2 crash", "`local`"),
    "zeros": (shell("zeros", "n=$(grep -c x f || echo 0)\necho $((n + 1))"), "LV2 crash", "two lines"),
    "swallowed": (shell("swallowed", "cat f | python3 - <<EOF\nEOF"), "LV2 crash", "here-document"),
    "pasted": (shell("pasted", "python3 -c \"json.loads('''$A''')\""), "LV2 crash", "pastes"),
    "gnu": (shell("gnu", "a=$(grep -oP x f)"), "LV2 not_on_macos", "grep -oP"),
    "bsd": (shell("bsd", "sed -i '' s/a/b/ f"), "LV2 macos_only", "sed -i ''"),
    "locks": (python("locks", "import fcntl", "On Windows too."), "LV2 unix_only", "fcntl"),
    "prose": (
        python("prose", LATER + "return open('notes.md').read()", "On Windows too."),
        "LV2 encoding",
        "`open`",
    ),
    "union": (python("union", "def f(a: int | None): ..."), "LV2 old_python", "macOS comes with 3.9"),
    "promised": (python("promised", "import tomllib", "Needs Python 3.8+."), "LV2 old_python", "run on 3.8"),
    "indirect": (
        skill("indirect", fenced("python go.py"), {"go.py": "MARK = '✓'\nprint(MARK)"}),
        "LV2 cp1252",
        "`✓`",
    ),
    "cased": (skill("cased", "", {"a.md": "", "A.md": ""}), "LV2 checkout", "one file"),
    "colon": (skill("colon", "", {"a:b.md": ""}), "LV2 checkout", "a:b.md"),
    "needs-jq": (
        plugged("needs-jq", "", beside=hooks(f'sh "{ROOT}/a.sh"') | {"a.sh": SAYS_OK + "a=$(jq .a); true"}),
        "LV2 dependency",
        "`jq`",
    ),
    "dashing": (skill("dashing", "See `a.sh`.", {"a.sh": "#!/bin/sh\n[[ -f a ]]"}), "LV2 crash", "only bash"),
    "no-options": (
        shell("no-options", 'set -u\nA=()\n[ -f a ] && A+=(-v)\nls "${A[@]}"'),
        "LV2 old_bash",
        "${A[@]}",
    ),
    "is-main": (
        skill("is-main", "See `a.mjs`.", {"a.mjs": "if (toPath(import.meta.url) === process.argv[1]) {}"}),
        "LV2 symlinked",
        "does nothing",
    ),
    "at-home": (python("at-home", "NOTES = '/Users/kim/notes'"), "LV2 path", "/Users/kim"),
    "no-page": (
        python(
            "no-page", f"from pathlib import Path\nAT = Path(__file__).parent\n{LATER}AT / 'assets' / 'a.css'"
        ),
        "LV2 not_shipped",
        "assets/a.css",
    ),
    "no-module": (
        skill("no-module", "", {"a.ts": "import b from './b.js'\nimport c from './c'", "b.ts": ""}),
        "LV2 not_shipped",
        "uses `c`",
    ),
    "far-library": (
        shell("far-library", 'AT="$(cd "$(dirname "$0")" && pwd)"\nUP=$(dirname "$AT")\n. "$UP/../lib/a.sh"')
        | {"lib/a.sh": ""},
        "LV2 not_shipped",
        "../../lib/a.sh",
    ),
    "unquoted": (skill("unquoted", "First read references/rates.md.", {}), "LV2 not_shipped", "rates.md"),
    "listed": (
        skill("listed", "- `scripts/a.py` writes it\n- `scripts/b.py` reads it", {"scripts/b.py": ""}),
        "LV2 not_shipped",
        "scripts/a.py",
    ),
    "deeper": (
        skill("deeper", "See `references/a.md`.", {"references/a.md": "Then read `references/zebra.md`."}),
        "LV2 not_shipped",
        "zebra.md",
    ),
    "shared": (
        skill("shared", "Read `references/all.md`.", {}) | {"references/all.md": ""},
        "LV2 not_shipped",
        "all.md",
    ),
    "entered": (
        skill("entered", fenced("cd ~/.gemini/skills/entered/scripts && python convert.py a")),
        "LV2 path",
        "install folder",
    ),
    "homely-tool": (
        plugged("homely", fenced("sh ~/.claude/skills/homely-tool/a.sh"), {"a.sh": SAYS_OK}),
        "LV1 path",
        "install folder",
    ),
    "bsd-first": (shell("bsd-first", "age=$(stat -f %m . || stat -c %Y .)"), "LV2 crash", "`stat -f` first"),
    "rootless": (
        plugged(
            "rootless", "", beside={"commands/go.md": COMMAND + fenced("sh bin/a.sh"), "bin/a.sh": SAYS_OK}
        ),
        "LV1 path",
        "user's project",
    ),
}
SOUND = [
    plugged("rooted", f"Read `{ROOT}/skills/rooted-tool/references/a.md`.", {"references/a.md": ""}),
    skill("settings", "It reads `~/.claude/skills/settings/config.json`, and your `scripts/build.py`."),
    skill("installs", fenced("cp -r skills/installs/scripts/convert.py ~/bin")),
    skill("theirs", "See the other tool's `references/a.md`, and [the form](.github/form.md).", {}),
    {".claude/skills/own/SKILL.md": OWN, ".claude/skills/own/a.md": ""},
    python("looks", "import os\nA = os.path.join(os.path.dirname(__file__), 'a.py')\nos.path.exists(A)"),
    python("hinted", "from __future__ import annotations\ndef f(a: Unknown | None): ..."),
    python("rebound", f"def f(a): ...\nf = print\n{LATER}f()"),
    python("guarded", "import sys\nif sys.platform != 'win32':\n    os = __import__('os'); os.getuid()"),
    python("stated", "import tomllib", "Needs Python 3.11."),
    python("for-macs", "import fcntl", "It is macOS-only."),
    python("bytes", LATER + "return open('a.md', 'rb'), open('a.md', encoding='utf-8')\nopen('a.pid', 'w')"),
    skill("unused", "", {"go.py": "import fcntl"}),
    shell(
        "both-ways", "stat -c %s f || stat -f %z f\necho 'grep -P'\nkubectl wait -n a\nsed -i.bak s/a/b/ f"
    ),
    shell("looks-first", "command -v timeout && timeout 1 true\nset -e\nn=0\n((n++)) || true"),
    plugged("says-jq", "", beside=hooks("jq .a") | {"README.md": "Install jq."}),
]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("scripts")).write({".gitattributes": "*.sh eol=lf"})
    for files in (*(case[0] for case in CASES.values()), *SOUND):
        repo.write(files)
    repo.commit()
    return check(repo, "--all", "--list")[1]


@pytest.mark.parametrize("name", CASES)
def test_each_gives_one_finding(checked, name):
    _, expected, part = CASES[name]
    found = checked[name]["suggestions"]
    assert [f"{each['level']} {each['defect']}" for each in found] == [expected], found
    assert part in found[0]["title"]
    assert found[0]["validated"] or found[0]["level"] == "LV2"


def test_nothing_else_gives_any(checked):
    others = {name: [it["title"] for it in each["suggestions"]] for name, each in checked.items()}
    assert {name: found for name, found in others.items() if found and name not in CASES} == {}
    assert "both-ways" in others


def test_a_readme_that_asks_for_the_program_ends_the_advice(repo):
    repo.write(CASES["needs-jq"][0] | {"README.md": "", ".gitattributes": "*.sh eol=lf"}).commit()
    assert "needs-jq" in check(repo, "--all")[1]
    repo.write({"README.md": "Install jq."})
    assert "needs-jq" not in check(repo, "--all")[1]


def test_a_script_that_is_missing_under_the_skills_own_name_blocks(repo):
    repo.write(skill("by-its-name", fenced("python3 by-its-name/scripts/check.py"), {})).commit()
    (found,) = check(repo, "--all")[1]["by-its-name"]["suggestions"]
    assert (found["level"], found["defect"]) == ("LV1", "path") and "check.py" in found["title"]
