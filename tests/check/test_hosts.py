"""What hosts, plugins and other machines make of a skill. One run serves all the cases."""

import json
import shutil
import sys

import pytest

from tests.support.checking import CONVERT, check, fenced, skill
from tests.support.repos import Repo

RUN = fenced("python scripts/convert.py in.txt")
ROOT = "${CLAUDE_PLUGIN_ROOT}"
IF_MAIN = "if (import.meta.url.endsWith(process.argv[1])) console.log(1)"
SAYS_OK = "#!/bin/sh\necho ok\n"
PAGES = {"commands/a.md": "Go.", "commands/b.md": "Stop."}


def headed(name, lines, body="", files=None, start="---"):
    text = f"{start}\nname: {name}\n{lines}\n---\n{body}".encode()
    return skill(name, "", files or {}) | {f"skills/{name}/SKILL.md": text}


def plugged(name, body, files=None, beside=None, manifest=None):
    """A plugin whose one skill has the plugin's name and a `-tool`."""
    files = skill(f"{name}-tool", body, files or {}) | (beside or {})
    files[".claude-plugin/plugin.json"] = manifest or json.dumps({"name": name})
    return {f"plugins/{name}/{path}": content for path, content in files.items()}


def hooks(command):
    hook = {"type": "command", "command": command}
    return {"hooks/hooks.json": json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})}


# name: (files, the finding's level and defect, a line that its validated fix adds)
CASES = {
    "colon": (headed("colon", "description: Sorts. Use when: asked"), "LV2 frontmatter", '"Sorts. Use when'),
    "quoting": (
        headed("quoting", 'description: "deploy" or "ship": say "go"'),
        "LV1 frontmatter",
        r'description: "\"deploy\" or \"ship\": say \"go\""',
    ),
    "wrapped": (
        headed("wrapped", """description: 'It''s Bob's 'go' tool'"""),
        "LV1 frontmatter",
        '''description: "It's Bob's 'go' tool"''',
    ),
    "marked": (headed("marked", "description: Sorts.", start="\ufeff---"), "LV2 frontmatter", "---"),
    "late": (headed("late", "description: Sorts.", start="\n---"), "LV1 frontmatter", ""),
    "capital": (headed("capital", "Description: Sorts."), "LV1 frontmatter", "description: Sorts."),
    "undescribed": (headed("undescribed", "license: MIT"), "LV2 frontmatter", None),
    "lengthy": (headed("lengthy", "description: " + "Sorts. " * 200), "LV2 frontmatter", None),
    "unbraced": (
        skill("unbraced", fenced("python $CLAUDE_SKILL_DIR/scripts/convert.py a")),
        "LV1 host",
        "python ${CLAUDE_SKILL_DIR}/scripts",
    ),
    "reads-it": (
        skill("reads-it", RUN, {"scripts/convert.py": "import os\nos.environ['CLAUDE_SKILL_DIR']"}),
        "LV1 setup",
        None,
    ),
    "at-loading": (skill("at-loading", "Now: !`sh now.sh`", {"now.sh": SAYS_OK}), "LV2 host", None),
    "hooked": (
        headed(
            "hooked",
            "description: Sorts.\nhooks:\n  Stop:\n  - hooks: [{type: command, command: sh ./stop.sh}]",
            files={"stop.sh": SAYS_OK},
        ),
        "LV2 host",
        None,
    ),
    "numbered": (skill("numbered", "For $ARGUMENTS:\n" + fenced("awk '{print $2}' a"), {}), "LV2 host", None),
    "unlisted": (
        headed(
            "unlisted", "description: Sorts.\nallowed-tools: Bash(ls:*)", RUN, {"scripts/convert.py": CONVERT}
        ),
        "LV2 host",
        None,
    ),
    "at-home": (
        skill("at-home", fenced("cd ~/src/skills/at-home && python scripts/convert.py a")),
        "LV1 path",
        "+python",
    ),
    "cleans-home": (
        skill("cleans-home", fenced("cd ~/src/skills/cleans-home && rm -r out")),
        "LV1 path",
        None,
    ),
    "by-variable": (
        skill("by-variable", fenced('AT="{baseDir}/scripts"', 'python "$AT/transform.py"')),
        "LV1 path",
        None,
    ),
    "forgotten": (
        skill("forgotten", fenced("OUT=out") + "Then:\n" + fenced("rm -r $OUT/a")),
        "LV2 procedure",
        None,
    ),
    "project": (
        skill("project", fenced('python "${CLAUDE_PROJECT_DIR}/lib/gauges.py"')),
        "LV2 not_shipped",
        None,
    ),
    "own-module": (
        skill("own-module", RUN, {"scripts/convert.py": "import gauges"}),
        "LV1 not_shipped",
        None,
    ),
    "inline-block": (
        skill(
            "inline-block",
            RUN,
            {"scripts/convert.py": '# /// script\n# dependencies = ["astro-io"]\n# ///\nimport astro_io'},
        ),
        "LV1 interpreter",
        "uv run scripts/convert.py",
    ),
    "percent": (
        skill(
            "percent", RUN, {"scripts/convert.py": CONVERT.replace('"--output"', '"--output", help="5% off"')}
        ),
        "LV1 crash" if sys.version_info >= (3, 14) else "LV2 crash",  # argparse now looks at once
        "5%% off",
    ),
    "clash": (
        skill(
            "clash", RUN, {"scripts/convert.py": "import os; os.environ" + CONVERT.replace("--limit", "-h")}
        ),
        "LV1 crash",
        None,
    ),
    "unnamed": (skill("unnamed", "See the tools.", {"tools/tidy.sh": "if true"}), "LV2 crash", None),
    "module": (skill("module", "", {"lib/__init__.py": "", "lib/util.py": "def f(:"}), "LV2 crash", None),
    "in-prose": (skill("in-prose", RUN + "Add `--dry-run` to look first."), "LV2 interface", None),
    "gits": (skill("gits", fenced("git status --short --everything"), {}), "LV2 interface", None),
    "required": (
        skill(
            "required",
            fenced("sort --upside-down a"),
            {"eval.config": "requires: {commands: [sort]}\nevals: [{prompt: Go.}]"},
        ),
        "LV2 interface",
        None,
    ),
    "built": (
        skill("built", fenced("gauge read --dry-run --loudly"), {})
        | {"pyproject.toml": '[project.scripts]\ngauge = "cli:main"', "cli.py": "def main(dry_run): ..."},
        "LV2 interface",
        None,
    ),
    "unshipped": (skill("unshipped", "Read `references/rates.md` first.", {}), "LV2 not_shipped", None),
    "direct": (skill("direct", fenced("./go a"), {"go*": SAYS_OK}), "LV2 stripped_modes", "sh ./go a"),
    "tick": (skill("tick", RUN, {"scripts/convert.py": "print(f'{1} ✓')"}), "LV2 cp1252", None),
    "arrays": (skill("arrays", fenced("bash go.sh"), {"go.sh": "declare -A seen"}), "LV2 old_bash", None),
    "own-root-tool": (
        plugged("own-root", fenced(f"python {ROOT}/scripts/convert.py a"), {"scripts/convert.py": CONVERT}),
        "LV1 path",
        f"{ROOT}/skills/own-root-tool/scripts/convert.py",
    ),
    "lookalike-tool": (
        plugged("lookalike", fenced(f"python {ROOT}/scripts/convert2.py a"), {"scripts/convert.py": CONVERT}),
        "LV1 path",
        None,
    ),
    "shared-tool": (
        plugged(
            "shared", fenced(f"python {ROOT}/bin/convert.py a --outptu b"), beside={"bin/convert.py": CONVERT}
        ),
        "LV1 interface",
        "--output b",
    ),
    "unset-tool": (
        plugged("unset", fenced("python ${SKILL_DIR}/scripts/convert.py a"), {"scripts/convert.py": CONVERT}),
        "LV1 path",
        "python ${CLAUDE_SKILL_DIR}/scripts/convert.py a",
    ),
    "aside-tool": (
        plugged(
            "aside",
            fenced(f"python {ROOT}/bin/convert.py a")
            + "Or run `python $CLAUDE_PLUGIN_ROOT/bin/convert.py b`.",
            beside={"bin/convert.py": CONVERT},
        ),
        "LV2 host",
        f"{ROOT}/bin/convert.py b",
    ),
    "defaulted-tool": (
        plugged("defaulted", fenced("sh ${CLAUDE_PLUGIN_ROOT:-.}/bin/go"), beside={"bin/go": SAYS_OK}),
        "LV2 host",
        None,
    ),
    "copied-tool": (
        plugged(
            "copied",
            "Copy `skills/copied-tool/scripts/` to the project.\n"
            + fenced("python skills/copied-tool/scripts/convert.py a"),
            {"scripts/convert.py": CONVERT},
        ),
        "LV2 path",
        None,
    ),
    "inner": (
        plugged(
            "nesting",
            "See `inner/SKILL.md`.",
            {
                "inner/SKILL.md": "---\nname: inner\ndescription: Sorts.\n---\n"
                + fenced("python skills/nesting-tool/inner/convert.py a"),
                "inner/convert.py": CONVERT,
            },
        ),
        "LV2 path",
        None,
    ),
    "loads-tool": (plugged("loads", "!`git log <folder>`"), "LV1 host", None),
    "calls-tool": (plugged("calls", "Invoke `calls:nobody`."), "LV2 reference", None),
    "corrupt": (plugged("corrupt", "", manifest="{,}"), "LV1 plugin", None),
    "undotted": (
        plugged("undotted", "", beside=PAGES, manifest=json.dumps({"name": "a", "commands": [*PAGES]})),
        "LV1 plugin",
        '["./commands/a.md", "./commands/b.md"]',
    ),
    "hook": (
        plugged("hook", "", beside=hooks(f'"{ROOT}/hooks/stop"') | {"hooks/stop": SAYS_OK}),
        "LV1 mode",
        "new mode",
    ),
    "spaced": (
        plugged("spaced", "", beside=hooks(f"sh {ROOT}/stop") | {"stop": SAYS_OK}),
        "LV2 spaced_path",
        None,
    ),
    "unrooted": (plugged("unrooted", "", beside=hooks("sh ./a.sh") | {"a.sh": SAYS_OK}), "LV1 plugin", None),
    "templated": (plugged("templated", "", beside=hooks("sh {{here}}/a.sh")), "LV2 plugin", None),
    "foldered": (plugged("foldered", "", beside={"commands/go/COMMAND.md": "Go."}), "LV2 plugin", None),
    "selfish": (
        plugged(
            "selfish",
            "",
            beside=hooks(f'python3 "{ROOT}/hooks/a.py" || python "{ROOT}/hooks/a.py"')
            | {"core/b.py": ""}
            | {"hooks/a.py": "try:\n    import selfish.core.b\nexcept ImportError:\n    pass"},
        ),
        "LV2 not_shipped",
        None,
    ),
    "exact": (
        plugged(
            "exact",
            "",
            beside={
                "go.sh": SAYS_OK,
                "commands/go.md": f"---\nallowed-tools: Bash(sh {ROOT}/go.sh)\n---\n"
                f'!`sh "{ROOT}/go.sh" $ARGUMENTS`',
            },
        ),
        "LV1 host",
        None,
    ),
    "sibling": (
        skill("sibling", "", {"a.sh": 'AT="$(dirname "$0")"\nsh "$AT/b.sh"'}),
        "LV2 not_shipped",
        None,
    ),
    "climbs": (skill("climbs", "", {"bin/a.sh": 'cd "$(dirname "$0")/../.."'}), "LV2 symlinked", None),
    "dashed": (skill("dashed", "Run `a.ps1`.", {"a.ps1": 'Write-Host "a — b"'}), "LV2 cp1252", None),
    "slashed": (
        {"skills/slashed/SKILL.md": "---\nname: a/b\ndescription: Sorts.\n---\n"},
        "LV2 frontmatter",
        None,
    ),
    "server": (
        plugged(
            "server",
            "",
            beside={".mcp.json": json.dumps({"a": {"command": "python3", "args": [f"{ROOT}/a.py"]}})},
        ),
        "LV1 path",
        None,
    ),
    "command": (
        plugged("command", "", beside={"commands/go.md": fenced(f"sh {ROOT}/go.sh"), "bin/go.sh": SAYS_OK}),
        "LV1 path",
        f"{ROOT}/bin/go.sh",
    ),
}
WITH_NODE = {
    "linked": (
        skill(
            "linked",
            fenced("node go.mjs"),
            {"go.mjs": IF_MAIN},
        ),
        "LV2 symlinked",
        None,
    ),
    "common": (
        skill("common", fenced("node go.js"), {"go.js": "require('fs')"}),
        "LV2 es_module_project",
        "go.cjs",
    ),
    "typed": (
        skill("typed", fenced("npx tsx go.mts"), {"go.mts": "const fs = require('fs')"}),
        "LV2 crash",
        None,
    ),
}
CASES |= WITH_NODE if shutil.which("node") else {}
SOUND = {
    "plugin": plugged(
        "sound",
        fenced(f"python {ROOT}/scripts/convert.py a", "python ../../scripts/convert.py b")
        + "See [the notes](../../notes.md), and `sound:helper`. Now: !`git log -1`",
        {"scripts/convert2.py": ""},
        {"scripts/convert.py": "import shared" + CONVERT, "scripts/shared.py": "", "notes.md": ""}
        | {"agents/helper.md": fenced("python scripts/theirs.py")}
        | hooks('python3 "$CLAUDE_PLUGIN_ROOT/hooks/stop.py" || py "$CLAUDE_PLUGIN_ROOT/hooks/stop.py"')
        | {"hooks/stop.py": "import os\nos.environ['CLAUDE_PLUGIN_ROOT']"},
    ),
    "neighbour": skill("neighbour", RUN + "The percent skill has `convert.py --percent` for that."),
    "fallback": skill("fallback", fenced("bash go.sh"), {"go.sh": 'cd "${CLAUDE_SKILL_DIR:-.}"'}),
    "either": skill(
        "either",
        fenced(
            "AT=$CLAUDE_SKILL_DIR",
            '[ -d "$AT" ] || AT=~/src/skills/either',
            'python "$AT/scripts/convert.py" a',
        ),
    ),
    "beside": skill(
        "beside",
        "See `a.ps1`.",
        {
            "bin/a.sh": 'AT="$(dirname "$0")"\nsh "$AT/b.sh"\n[ -f "$AT/c.sh" ] && . "$AT/c.sh"',
            "bin/b.sh": 'cd "$(dirname "$0")/.."',
            "a.ps1": "# a — \"b — c\"\nWrite-Host 'a — b'",
        },
    ),
    "mirrored": skill("mirrored", "Sort.", {})
    | {"docs/mirrored/skill.md": skill("mirrored", "Sort.", {})["skills/mirrored/SKILL.md"]},
    "unused": {
        f"skills/{folder}/skill.md": "---\ndescription: Sorts.\n---\n"
        for folder in ("archived/dated", "archive/past", "mirrored/templates")
    },
    "by-folder": plugged("kit", "Run `/kit:ship`.") | {".claude/commands/kit/ship.md": "Ship."},
    "exclaimed": skill("exclaimed", "End with `!` or with `<any>`.", {}),
    "to-write": skill("to-write", "Save it as `references/notes.md`.", {}),
    "encoded": skill("encoded", RUN, {"scripts/convert.py": "import sys\nprint('✓', file=sys.stderr)"}),
    "saved": {"skills/colon-workspace/iteration-1/old/SKILL.md": "---\nDescription: x\n---\n"},
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("hosts")).write(
        {"lib/gauges.py": "", ".gitattributes": "*.sh eol=lf"}
    )
    for files in (*(case[0] for case in CASES.values()), *SOUND.values()):
        repo.write(files)
    repo.commit()
    return repo, check(repo, "--all", "--list")[1]


@pytest.mark.parametrize("name", CASES)
def test_each_gives_one_finding(checked, name):
    _, expected, added = CASES[name]
    found = checked[1][name]["suggestions"]
    assert [f"{each['level']} {each['defect']}" for each in found] == [expected], found
    assert found[0]["validated"] == (added is not None) and (added or "") in (found[0]["patch"] or "")


def test_nothing_else_gives_any(checked):
    others = {name: each["suggestions"] for name, each in checked[1].items() if name not in CASES}
    assert {name: found for name, found in others.items() if found} == {}
    assert {"sound-tool", "neighbour"} <= others.keys() and "old" not in others


def test_a_first_visit_shows_what_blocks_and_a_line_for_each_kind_of_advice(checked):
    overview = checked[0].aeval("check", "--all").stdout.partition("FAIL")[0].strip().splitlines()
    assert "scripts started in" in overview[0] and len(overview) <= 17
    assert any(line.split()[:2] == ["5", "frontmatter"] for line in overview)


def test_a_repeated_cause_is_said_once_and_mended_everywhere(repo):
    for name in "abcd":
        repo.write(plugged(name, "", beside=PAGES, manifest=json.dumps({"name": name, "commands": [*PAGES]})))
        repo.write(headed(name, "description: Sorts.\nargument-hint: [file]"))
    repo.commit()
    said = " ".join(repo.aeval("check", "--all").stdout.split())
    assert said.count("must start with") == said.count("reads `argument-hint`") == 1
    assert "So too in 3 other places: plugins/b/" in said and "So too in 3 other skills" in said
    repo.aeval("apply")
    assert check(repo, "--all")[0] == 0


def test_a_fix_leaves_settings_alone_and_misshapen_hooks_still_block(repo):
    path, flat = "~/.claude/skills/a-tool/go.sh", {"hooks": [{"type": "Stop", "command": "sh go.sh"}]}
    text = fenced(f"sh {path}") + f'```json\n{{"command": "{path}"}}\n```'
    beside = {"hooks/hooks.json": json.dumps(flat), "go.sh": SAYS_OK}
    repo.write(plugged("a", text, {"go.sh": SAYS_OK}, beside) | {".gitattributes": "* eol=lf"}).commit()
    found = check(repo, "--all")[1]
    command, setting = found["a-tool"]["suggestions"]
    assert command["validated"] and command["patch"].count("CLAUDE_SKILL_DIR") == 1
    assert (setting["level"], setting["patch"]) == ("LV2", None)
    assert [each["level"] for each in found["a"]["suggestions"]] == ["LV1", "LV1"]


def test_the_listed_hosts_and_platforms_make_advice_block(repo):
    repo.write(CASES["marked"][0] | CASES["tick"][0] | CASES["arrays"][0] | CASES["colon"][0])
    repo.write(skill("shell", fenced("sh go.sh"), {"go.sh": ""}))
    advice = [each for result in check(repo, "--all")[1].values() for each in result["suggestions"]]
    assert [each["more_skills"] for each in advice if each["defect"] == "autocrlf"] == [1]
    repo.write({"aeval.yaml": "hosts: [claude-code, codex]\nplatforms: [windows]"})
    found = check(repo, "--all")[1]
    blocking = {
        name: [s["defect"] for s in each["suggestions"] if s["level"] == "LV1"]
        for name, each in found.items()
    }
    assert blocking == {
        "marked": ["frontmatter"],
        "tick": ["cp1252"],
        "arrays": ["autocrlf"],
        "shell": ["autocrlf"],
        "colon": [],
    }
    done = repo.write({"aeval.yaml": "hosts: [claude]"}).aeval("check", "--all")
    assert done.returncode == 2 and "Did you mean `claude-code`?" in done.stderr


def test_each_defect_has_one_finding_and_its_own_fingerprint(repo):
    command = fenced(f"python3 {ROOT}/go.py")
    repo.write(headed("kit", "description: " + "Sorts. " * 200, command, {"go.py": "def f(:"}))
    repo.write(
        {"skills/kit/.claude-plugin/plugin.json": '{"name": "kit"}', "skills/kit/commands/go.md": command}
    )
    repo.commit()
    before = check(repo, "--all")[1]["kit"]["suggestions"]
    assert [each["defect"] for each in before] == ["interpreter", "frontmatter"]
    repo.write(headed("kit", "description: Sorts. Use when: asked"))
    after = check(repo, "--all")[1]["kit"]["suggestions"]
    assert [each["defect"] for each in after] == ["interpreter", "frontmatter"]
    assert before[1]["fingerprint"] != after[1]["fingerprint"]
