"""What loads without a word and then doesn't work, or can't be got at all."""

import io
import shutil
import subprocess
import zipfile

import pytest

from tests.support.checking import check, fenced, skill
from tests.support.plugins import codex_marketplace, hook, marketplace, plugin
from tests.support.silent import CONDITIONS, IN_ZSH, ROOT, SERVERS, server_plugin


def told(repo, *defects):
    """The titles of these kinds, by the folder's name, for those that have any."""
    repo.commit()
    results = check(repo, "--all", "--list")[1]
    assert all(each["verdict"] != "error" for each in results.values())
    titles = {
        name: [f"{it['level']} {it['title']}" for it in each["suggestions"] if it["defect"] in defects]
        for name, each in results.items()
    }
    return {name: "\n".join(found) for name, found in titles.items() if found}


def assert_told(found, expected):
    assert found.keys() == {name for name, words in expected.items() if words}
    assert {name: found[name] for name in found if expected[name] not in found[name]} == {}


READS = 'input=$(cat)\nvalue=$(echo "$input" | jq -r "{}" || :)'.format
GUARD = 'if grep -q "rm -rf"; then\n  echo "BLOCKED: too wide" {}\n  exit {}\nfi'.format
LATER = "if grep -q deploy; then echo '{}'; fi".format
HOOKS = {
    # name: (the event, its script, what is said)
    "result": ("PostToolUse", READS(".tool_result.stdout"), "reads `tool_result`"),
    "either": ("PostToolUse", READS(".tool_result // .tool_response"), ""),
    "flat": ("PreToolUse", READS(".file_path"), "reads `file_path`"),
    "nested": ("PreToolUse", READS(".tool_input.file_path"), ""),
    "asked": ("UserPromptSubmit", READS(".user_prompt"), "reads `user_prompt`"),
    "session": ("Stop", 'id="${CLAUDE_SESSION_ID:-none}"', "reads `CLAUDE_SESSION_ID`"),
    "bare": ("PreToolUse", LATER('{"permissionDecision": "deny"}'), "prints `permissionDecision`"),
    "unheard": ("SessionStart", """echo '{"additionalContext": "A"}'""", "LV1 The SessionStart hook"),
    "offline": ("SessionStart", "echo 'npm error code E403' >&2; exit 1", ""),
    "remarked": ("PreToolUse", '# not {"permissionDecision": "deny"}', ""),
    "toothless": ("PreToolUse", GUARD(">&2", 1), "the tool runs all the same"),
    "mute": ("PreToolUse", GUARD("", 2), "isn't told why"),
    "firm": ("PreToolUse", GUARD(">&2", 2), ""),
}


def test_hooks_that_do_nothing(repo):
    expected = {"untooled": "LV1 The condition"}
    repo.write(plugin("untooled", files=hook("true", "Stop", **{"if": "Bash(true*)"})))
    for name, (event, script, words) in HOOKS.items():
        expected[name] = words
        repo.write(plugin(name, files=hook(f'bash "{ROOT}/a.sh"', event) | {"a.sh": script + "\n"}))
    for number, (rule, holds) in enumerate(CONDITIONS.items()):
        repo.write(plugin(f"if{number}", files=hook("true", "PreToolUse", **{"if": rule})))
        expected[f"if{number}"] = "" if holds else "LV1 The condition"

    assert_told(told(repo, "plugin"), expected)


def test_servers_that_do_not_start(repo):
    for name in SERVERS:
        repo.write(server_plugin(name))
    settings = {".mcp.json": {"s": {"command": "python3", "args": [f"{ROOT}/s.py"]}}}
    needy = settings | {"s.py": "import fastmcp", "requirements.txt": "fastmcp"}
    repo.write(plugin("needy", files=needy))
    repo.write(plugin("explained", files=needy | {"README.md": "Run `pip install -r requirements.txt`."}))
    repo.write(plugin("keyless", files=settings | {"s.py": "raise SystemExit('Give it a token.')"}))

    expected = {name: "" if starts else "doesn't start" for name, (_, starts) in SERVERS.items()}
    assert_told(told(repo, "plugin", "setup"), expected | {"needy": "needs `fastmcp`"})


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_hooks_packages_come_only_with_a_lock(repo):
    files = hook(f'node "{ROOT}/a.js"') | {
        "a.js": "require('zod')",
        "package.json": {"dependencies": {"zod": "3"}},
    }
    repo.write(plugin("loose", files=files) | plugin("locked", files=files | {"package-lock.json": {}}))

    assert_told(told(repo, "setup"), {"loose": "needs `zod`"})


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, "Work.")
    return data.getvalue()


def test_offers_that_cannot_be_taken_up(repo):
    readmes = {
        "added": (fenced("claude plugin add https://example.com/kit"), "installs nothing"),
        "addressed": (fenced("claude plugin install team/kit"), "installs nothing"),
        "named": (fenced("claude plugin marketplace add ./", "claude plugin install named@shop"), ""),
        "warned": ("There is no `claude plugin add kit`.", ""),
        "stale": (fenced("npx skills@latest add team/shop/deep"), "no folder `deep`"),
        "fresh": (fenced("npx skills add team/shop/skills/deep", "npx skills add other/shop/elsewhere"), ""),
        "copied": (fenced("cp -r old/deep ~/.claude/skills/"), "no folder `old/deep`"),
        "cloned": (fenced("cp -r shop/skills/deep ~/.claude/skills/"), ""),
    }
    for name, (text, _) in readmes.items():
        repo.write(plugin(name, files={"README.md": text}))
    repo.write(marketplace("shop", *({"name": name} for name in readmes)))
    repo.write(
        {
            key: text
            for name in ("forgotten", "_draft")
            for key, text in plugin(name, files={"README.md": "Use it."}).items()
        }
    )
    repo.write(plugin("unannounced") | skill("deep", "", {}) | skill("flat", "", {}))
    repo.write(
        {"dist/deep.skill": zipped("skills/deep/SKILL.md"), "dist/flat.skill": zipped("flat/SKILL.md")}
    )

    expected = {name: words for name, (_, words) in readmes.items()}
    expected |= {"forgotten": "doesn't list it", "deep": "can't be uploaded"}
    assert_told(told(repo, "reference", "path", "plugin", "not_shipped"), expected)


def test_a_skills_own_folder_as_its_text_shows_it(repo):
    tree = "```\n{}/\n├── SKILL.md\n├── references/\n│   └── {}\n└── notes.txt\n```".format
    files = {"references/forms.md": "Forms."}
    repo.write(
        skill("drawn", tree("drawn", "tables.md"), files)
        | skill("whole", tree("whole", "forms.md"), files)
        | skill("spare", tree("spare", "tables.md  # optional"), files)
        | skill("teacher", tree("pupil", "tables.md"), files)
        | skill("pdf-forms", "Open `.claude/skills/pdf/references/forms.md`.", files)
        | skill("friendly", "Open `.claude/skills/whole/references/forms.md`.", files)
    )

    expected = {"drawn": "`references/tables.md` is drawn", "pdf-forms": "goes through `pdf`"}
    assert_told(told(repo, "path", "not_shipped"), expected)


def test_parts_that_are_symbolic_links(repo):
    repo.write(plugin("dead") | plugin("live") | skill("shared", "", {}) | codex_marketplace("plain"))
    links = {"plugins/dead": "/Users/kim/skills", "plugins/live": "../../skills", "kit": "../skills"}
    for folder, target in links.items():
        (repo.root / folder / "skills").symlink_to(target)

    assert_told(told(repo, "not_shipped"), {"dead": "link to nothing", ".": "without `kit/skills`"})


def test_blocks_that_fail_in_zsh(repo):
    for name, (block, _) in IN_ZSH.items():
        repo.write(skill(name, fenced(block), {}))
    repo.write(skill("scripted", fenced("#!/bin/bash", "status=1"), {}))

    assert_told(told(repo, "zsh"), {name: "" if works else "LV2" for name, (_, works) in IN_ZSH.items()})


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
@pytest.mark.parametrize("name", IN_ZSH)
def test_the_blocks_do_so_in_the_real_shells(tmp_path, name):
    block, works = IN_ZSH[name]
    bash, zsh = (
        subprocess.run([shell, "-c", block], cwd=tmp_path, capture_output=True, text=True).stdout
        for shell in ("bash", "zsh")
    )
    assert (bash, zsh == bash) == ("ok\n", works)
