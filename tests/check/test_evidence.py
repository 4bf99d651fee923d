"""Advice on a first visit takes evidence that it matters. Without any, only a change's author gets it."""

import pytest

from tests.check.test_hosts import ROOT, SAYS_OK, headed, plugged
from tests.support.checking import check, fenced, skill, summary
from tests.support.plugins import hook, marketplace, page, plugin
from tests.support.repos import Repo

GUIDE = {"references/guide.md": "Short words."}
LONG = page("name: go", body="Work hard. " * 20)
ACTIONS = (
    'import argparse\nargparse.ArgumentParser().add_subparsers().add_parser("list").add_argument("--all")'
)
WRAPPER = 'HERE="$(cd "$(dirname "$0")" && pwd)"\nif [ -f in ]; then python3 "$HERE/a.py" {}; fi'.format
EXAMPLES = page('\n<example>\nContext: B\nuser: "C" D\n</example>\n', "model: opus")
SETS_UP = page("name: init", body=fenced(f"sh {ROOT}/init.sh"))
WORTH_IT = {
    # name: (its files, the one finding's defect, whether it has a validated fix)
    "near": (
        skill("near", "See `references/a.md`.", GUIDE | {"references/a.md": "Read [it](../guide.md)"}),
        "path",
        True,
    ),
    "at-root-tool": (
        plugged(
            "at-root",
            "See `references/guide.md`, then read references/b.md.",
            beside=GUIDE | {"references/b.md": ""},
        ),
        "not_shipped",
        True,
    ),
    "linked-tool": (plugged("linked", "See [it](references/guide.md).", beside=GUIDE), "path", True),
    "left-out": (
        skill("left-out", "Study `samples/b.json`.", {"samples/a.json": "{}"}) | {"samples/b.json": "{}"},
        "not_shipped",
        False,
    ),
    "index": (skill("index", "- [One](one/SKILL.md)\n- [Two](two/SKILL.md)", {}), "path", False),
    "hiding": (plugin("hiding", files={"skills/go/SKILL.md": LONG}), "plugin", False),
    "action": (skill("action", "", {"a.py": ACTIONS, "go.sh": WRAPPER("show --all")}), "interface", False),
    "option": (skill("option", "", {"a.py": ACTIONS, "go.sh": WRAPPER("list --every")}), "interface", False),
    "flat": (
        plugin("flat", files={"commands/a.md": "Follow skills/b.md.", "skills/b/SKILL.md": page("name: b")}),
        "path",
        False,
    ),
    "nesting": (
        plugin("nesting", files={f"skills/{at}/SKILL.md": page("name: c") for at in ("c", "c/inside")}),
        "plugin",
        False,
    ),
    "early": (
        plugin(
            "early",
            files=hook("date > ~/.early/log") | {"commands/init.md": SETS_UP, "init.sh": "mkdir ~/.early"},
        ),
        "plugin",
        False,
    ),
    "examples": (
        plugin("examples", files={"commands/a.md": EXAMPLES, "commands/b.md": EXAMPLES}),
        "frontmatter",
        True,
    ),
    "habit": (plugin("habit", {"skills": "./skills/"}), "plugin", False),
}
MINOR = {
    "see-also": skill("see-also", "The reasons are in [a note](../../docs/why.md).", {}),
    "copied": skill(
        "copied", "See `manual.md`.", GUIDE | {"manual.md": "[Guide](guide.md), [licence](LICENSE.md)"}
    ),
    "deep": skill(
        "deep", "See `references/a.md`.", {"references/a.md": "More in `references/a.md`, `references/z.md`."}
    ),
    "chapter": skill("book", "", {"chapter/SKILL.md": "# One"}),
    "mention-tool": plugged("mention", "The rates in `references/guide.md` are old.", beside=GUIDE),
    "later": skill("later", "Not yet implemented:\n" + fenced("python3 scripts/export.py")),
    "both-ways-tool": plugged(
        "both-ways", fenced("sh <skill-dir>/a.sh", "sh .agents/skills/both-ways-tool/a.sh"), {"a.sh": SAYS_OK}
    ),
    "hosted": skill("hosted", fenced("python3 a.py /mnt/user-data/uploads/a"), {"a.py": "import numpy"}),
    "hooked-tool": plugged(
        "hooked", fenced("#!/bin/sh", "sh .claude/skills/hooked-tool/a.sh"), {"a.sh": SAYS_OK}
    ),
    "unix": skill("unix", "See `go.py`.", {"go.py": "import fcntl"}),
    "pointer": plugin(
        "pointer", files={"commands/go.md": LONG + "More.", "skills/go/SKILL.md": page("name: go")}
    ),
    "short-kit": plugin("short-kit", files={"commands/go.md": "You are `/short:go`."}),
    "partly": headed(
        "partly",
        "description: Sorts.\nallowed-tools: Bash(ls:*, python3:*)",
        fenced("python3 a.py", "sh b.sh"),
        {"a.py": "", "b.sh": SAYS_OK},
    ),
}
SOUND = [
    {f"codex/{path}": text for path, text in skill("codex", "Read [it](../../a.md).", {}).items()}
    | {"codex/a.md": "", "codex/.codex-plugin/plugin.json": '{"name": "codex"}'},
    skill(
        "outer", "", {"a.md": "", "rules/inner/SKILL.md": page("name: inner", body="Read [it](../../a.md).")}
    ),
    skill("wrapping", "", {"a.py": ACTIONS, "go.sh": WRAPPER('list --all "and --more" | sort --unique')}),
    skill("polyglot", fenced("sh a.py"), {"a.py": '#!/bin/sh\n"exec" "python3" "$0" "$@"\nprint((1))'}),
    plugged("teaching", "", {"templates/skill.md": page("name: yours")}),
    skill("looping", fenced("for each in $ARGUMENTS; do echo $each; done"), {}),
    skill("planning", "See [a](plans/a.md).", {"plans/a.md": fenced("sh scripts/b.sh"), "scripts/a.sh": ""}),
    skill(
        "framework",
        fenced("python3 examples/flask/app.py"),
        {"examples/flask/app.py": "import flask", "examples/flask/requirements.txt": "flask"},
    ),
    skill("counting", "See `a.sh`.", {"a.sh": "set -e\nn=0\ncount() {\n  ((n++))\n}\nif count; then :; fi"}),
    skill("owned", "See `tax-tables` references/rates.md.", {}),
    skill("theirs", "Ihr Projekt nutzt `scripts/build.sh`.", {"scripts/a.py": ""}),
    skill("anothers", "Siehe `tax-tables` unter `references/rates.md`.", {}),
    skill("both", "See the other one's `references/a.md` and `references/b.md`.", {}),
    skill("unspaced", "先读取references/guide.md文件，再开始。", GUIDE),
    skill("typed", "See `a.d.mts`.", {"a.d.mts": 'import { B } from "./b.mjs";', "b.d.mts": ""}),
    plugin("bun", files={"commands/go.md": 'The skill does `import { it } from "bun:test"`.'}),
    plugged("sample", f"It prints:\n```text\nWrote {ROOT}/out/a.md\n```"),
    skill("quoting", fenced("python3 a.py"), {"a.py": f"print('Write {ROOT}/a')"}),
    skill("adapted", fenced("date -d today"), {}),
    plugin("planned", files={"README.md": "## Roadmap\n- `/planned:more`"}),
    plugin("denied", files={"README.md": "There is no `/denied:a`, nor\n`/denied:b`."}),
    plugin("shown", files={"agents/FORMAT.md": "# Format\n```\n---\nname: a\n---\n```"}),
    plugin("silenced", files=hook("false >/dev/null 2>&1")),
    {"docs/why.md": "", ".gitattributes": "*.sh eol=lf"},
]


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """On a first visit, and as a change that brings all of it in."""
    repo = Repo(tmp_path_factory.mktemp("evidence")).write({"README.md": ""})
    base = repo.commit()
    for files in (*(each[0] for each in WORTH_IT.values()), *MINOR.values(), *SOUND):
        repo.write(files)
    repo.commit()
    return check(repo, "--all", "--list")[1], check(repo, "--all", "--list", "--base", base)[1]


def advised(results):
    return {name for name, each in results.items() if each["suggestions"]}


def test_a_first_visit_gives_what_has_evidence(visits):
    expected = {name: [("LV2", *each[1:])] for name, each in WORTH_IT.items()}
    assert {name: summary(visits[0][name]) for name in advised(visits[0])} == expected


def test_the_change_that_brings_it_in_gets_the_rest(visits):
    assert advised(visits[1]) == {*WORTH_IT, *MINOR}


def test_minor_advice_stays_out_of_a_later_change_and_a_link_that_it_breaks_blocks(repo):
    base = repo.write(MINOR["see-also"] | SOUND[-1] | skill("a", "[It](references/guide.md)", GUIDE)).commit()
    repo.write({"skills/see-also/more.md": ""} | skill("a", "[It](reference/guide.md)", GUIDE))
    found = check(repo, "--base", base)[1]
    assert (summary(found["see-also"]), summary(found["a"])) == ([], [("LV1", "path", True)])


def test_a_readme_shows_which_platforms_and_hosts_matter(repo):
    repo.write(MINOR["unix"] | skill("shell", fenced("sh go.sh"), {"go.sh": SAYS_OK}))
    repo.write(plugin("kit", files={"skills/a/SKILL.md": page("name: A B")}))

    def defects(readme):
        results = check(repo.write({"README.md": readme}), "--all")[1]
        return {it["defect"] for each in results.values() for it in each["suggestions"]}

    assert defects("") == {"autocrlf"}
    assert defects("For Codex too, and on Windows.") == {"autocrlf", "unix_only", "frontmatter"}
    assert defects("macOS only.") == set()
    assert defects("| other | macOS only |") == {"autocrlf"}


def test_an_entrys_path_to_hooks_blocks_only_if_they_are_lost_and_others_marketplaces_are_left_alone(repo):
    entries = [{"name": "a", "hooks": "./hooks/hooks.json"}, {"name": "b", "hooks": "./more.json"}]
    readme = (
        "/plugin marketplace add team/kits\n/plugin marketplace add team/other\n/plugin install a@team/other"
    )
    repo.write(plugin("a", files=hook("true")) | plugin("b", files={"more.json": {"hooks": {}}}))
    found = check(repo.write(marketplace("kits", *entries) | {"README.md": readme}), "--all")[1]["."]
    assert [(each["level"], each["title"].split()[0]) for each in found["suggestions"]] == [
        ("LV1", "`./more.json`"),
        ("LV2", "`./hooks/hooks.json`"),
    ]


def test_a_page_that_a_site_serves_as_skill_md_does_not_block(repo):
    repo.write({f"{at}/skill.md": page("name: a") for at in ("web/public", "tools/b")})
    found = check(repo, "--all")[1]
    assert [summary(found[name])[0][0] for name in ("public", "b")] == ["LV2", "LV1"]


def test_only_shipped_files_are_moved_to_the_skills_folder(repo):
    at = "~/.claude/skills/kit-tool"
    repo.write(plugged("kit", fenced(f"python3 {at}/a.py", f"date > {at}/state/last"), {"a.py": ""}))
    (found,) = check(repo, "--all")[1]["kit-tool"]["suggestions"]
    assert "+python3 ${CLAUDE_SKILL_DIR}/a.py" in found["patch"] and "-date" not in found["patch"]


def test_an_install_folder_that_the_readme_gives_does_not_block_and_a_link_that_loops_is_told(repo):
    repo.write(plugged("kit", fenced("python3 ~/.claude/skills/kit-tool/a.py"), {"a.py": ""}))
    repo.write({"README.md": "Our script links each skill into `~/.claude/skills`."} | skill("loop", "", {}))
    (repo.root / "skills/loop/again").symlink_to("../loop")
    found = check(repo, "--all")[1]
    assert summary(found["kit-tool"]) == [("LV2", "path", False)]
    assert summary(found["loop"]) == [("LV2", "not_shipped", False)]


def test_a_name_that_the_host_refuses_goes_into_no_fix(repo):
    files = {"agents/scout.md": page("name: scout"), "commands/go.md": 'Use subagent_type: "scout".'}
    found = check(repo.write(plugin("kit", {"name": "My Kit"}, files)), "--all")[1]
    assert summary(found["kit"]) == [("LV1", "plugin", False)]


def test_a_lost_name_and_a_habit_are_each_told_once(repo):
    for name in "abcd":
        repo.write(plugin(name, {"author": "Team"}, {"commands/go.md": "Run `/a:gone`."}))
    found = [it for each in check(repo, "--all")[1].values() for it in each["suggestions"]]
    assert sorted((each["defect"], each["more_skills"]) for each in found) == [
        ("plugin", 3),
        ("reference", 3),
    ]
