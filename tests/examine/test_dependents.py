import shutil

import pytest

from tests.support.examining import examined, link, reasons, skill

USES = {
    "linker": ("See [the API](../image-io/references/api.md#read).", "link"),
    "caller": ("```bash\npython ../image-io/scripts/read.py\n```", "script call"),
    "by-variable": ("`python ${CLAUDE_SKILL_DIR}/../image-io/scripts/read.py`", "script call"),
    "from-root": ("`python skills/image-io/scripts/read.py`", "script call"),
    "installed": ("`python ~/.claude/skills/image-io/scripts/read.py`", "script call"),
    "invoker": ("First invoke the `image-io` skill.", "invocation"),
    "slash": ("Then run `/image-io`.", "invocation"),
    "plugin": ("**REQUIRED SUB-SKILL:** Use kit:image-io", "invocation"),
}
MENTIONS = [
    "Related skills: image-io, `image-io`.",
    "Do not use the image-io skill here.",
    "For raw files, use the image-io skill.",
    "This is faster than image-io. Use the image-io-next skill.",
    "Source: https://example.com/skills/image-io/scripts/read.py",
    "Run `python scripts/read.py` and save it in /tmp/image-io/out.",
]


@pytest.fixture
def library(repo):
    files = {"scripts/read.py": "", "references/api.md": "", "eval.config": "prompt: x"}
    return repo.write(skill("image-io")).write(files, under="skills/image-io")


@pytest.mark.parametrize("others_changed", [0, 15])
def test_users_are_selected_with_the_reason_and_mentions_are_not(library, others_changed):
    for name, (text, _) in USES.items():
        library.write(skill(name, text))
    library.write(
        skill("mentioner", "\n".join(MENTIONS)) | skill("declared") | skill("linked") | skill("code")
    )
    library.write({"eval_configs/declared.yaml": "skills_dir: [skills/image-io]"})
    library.write({"skills/code/run.py": 'Path(__file__).parents[1] / "image-io" / "scripts"'})
    link(library, "skills/linked/read.py", "../image-io/scripts/read.py")
    library.commit()
    library.write({"skills/image-io/scripts/read.py": "new"})
    for number in range(others_changed):
        library.write(skill(f"other{number}"))
    hows = {name: how for name, (_, how) in USES.items()}
    hows |= {"declared": "skills_dir", "linked": "symlink", "code": "script call"}
    targets = {target.skill.name: target for target in examined(library).targets}
    assert {name: target.reason for name, target in targets.items() if target.reason != "changed"} == {
        name: f"uses skills/image-io ({how})" for name, how in hows.items()
    }
    assert len(targets["image-io"].dependents) == len(hows)


def test_a_changed_contract_selects_no_dependents(library):
    library.write(skill("caller", USES["caller"][0])).commit()
    assert list(reasons(library.write({"skills/image-io/eval.config": "prompt: y"}))) == ["skills/image-io"]


def test_a_removed_skill_selects_those_that_used_it(library):
    library.write(skill("caller", USES["caller"][0]) | skill("declared"))
    library.write({"skills/declared/eval.config": "skills_dir: [skills/image-io]"}).commit()
    shutil.rmtree(library.root / "skills/image-io")
    assert list(reasons(library)) == ["skills/caller", "skills/declared"]


def test_a_shared_file_selects_its_users(repo):
    repo.write(skill("a", "`python ../../shared/util.py`") | skill("b") | skill("c") | skill("d"))
    repo.write(
        skill("e", "Edit your README.md and shared/ folder.") | {"shared/util.py": "", "README.md": ""}
    )
    repo.write({"skills/b/eval.config": "include: [shared]", "eval_configs/data/in.csv": ""})
    repo.write({"skills/c/run.py": 'sys.path.insert(0, str(Path(__file__).parents[2] / "shared"))'})
    repo.write({"eval_configs/d.yaml": "{prompt: x, files: [data/in.csv]}"}).commit()
    repo.write({"shared/util.py": "new", "README.md": "new", "eval_configs/data/in.csv": "new"})
    assert reasons(repo) == {
        "skills/a": "uses shared/util.py (script call)",
        "skills/b": "uses shared/util.py (include)",
        "skills/c": "uses shared/util.py (script call)",
        "skills/d": "uses eval_configs/data/in.csv (named in its contract)",
    }


def test_a_change_travels_along_calls_but_not_along_links(repo):
    for number in range(6):
        repo.write(
            skill(f"s{number}", f"`python ../s{number - 1}/run.py`") | {f"skills/s{number}/run.py": ""}
        )
    repo.write(skill("reader", "[more](../s1/SKILL.md)")).commit()
    assert list(reasons(repo.write({"skills/s0/run.py": "new"}))) == [f"skills/s{n}" for n in range(6)]


def test_companions_from_aeval_yaml_select_no_dependents(library):
    library.write(skill("a") | {"aeval.yaml": "skills_dir: [skills/image-io]"}).commit()
    assert list(reasons(library.write({"skills/image-io/new": ""}))) == ["skills/image-io"]
    assert examined(library, paths=("skills/a",)).targets[0].contract.companions == ("skills/image-io",)


def test_a_repeated_name_means_the_nearest_skill(repo):
    for kit in ("one", "two"):
        repo.write(skill("lint", folder=f"{kit}/lint") | skill("ship", "Run /lint first.", f"{kit}/ship"))
    repo.commit()
    assert list(reasons(repo.write({"two/lint/new": ""}))) == ["two/lint", "two/ship"]


@pytest.mark.parametrize(
    ("contract", "deleted"),
    [
        ("{prompt: x, files: [data/nums/a.txt]}", False),
        ("{prompt: x, files: [{path: n, from: data}]}", False),
        ("{prompt: x, files: [data/nums]}", True),
        ("{include: ['data/*.txt'], evals: []}", True),
    ],
)
def test_a_file_outside_the_skill_selects_the_contract_that_reads_it(repo, contract, deleted):
    repo.write(skill("reader") | skill("talker") | {"data/nums/a.txt": "1", "data/nums/b.txt": "1"})
    repo.write({"skills/reader/eval.config": contract, "skills/talker/eval.config": "prompt: Sum the data."})
    repo.commit()
    repo.git("rm", "-q", "data/nums/a.txt") if deleted else repo.write({"data/nums/a.txt": "2"})
    assert [target.skill.name for target in examined(repo).targets] == ["reader"]


ROOT = "${CLAUDE_PLUGIN_ROOT}"
PLUGIN = {
    ".claude-plugin/plugin.json": '{"name": "kit"}',
    "tools/a.py": 'import core.u\nHERE = Path(__file__).parent\nopen(HERE.parent / "prompts" / name)',
    "tools/cfg.json": "{}",
    "tools/README.md": "",
    "core/u.py": "from deep import v",
    "deep/v.py": "",
    "prompts/ask.md": "",
    "src/tool/__main__.py": "",
    "dist/cli.js": 'require("./util"); require("../top")',
    "dist/util.js": "",
    "top.js": "",
    "go.sh": '. "$(dirname "$0")/env.sh"',
    "env.sh": 'cat "$ROOT/docs/units.txt" "$(dirname "$0")/skills/reader/rates.json"',
    "docs/units.txt": "",
    "requirements.txt": "pyyaml",
    "guides/one.md": "",
    "guides/two.md": "",
    "site/app.js": "",
    "skills/plain/old.py": "",
}
PLUGIN_SKILLS = {
    "py": f"`python {ROOT}/tools/a.py`",
    "module": f"`PYTHONPATH={ROOT}/src python -m tool`",
    "node": f"`node {ROOT}/dist/cli.js`",
    "shell": f"`bash {ROOT}/go.sh`",
    "linked": f"`python {ROOT}/common/x.py`",
    "anywhere": f'```bash\ncd "{ROOT}"\nmake\n```',
    "reader": "Read [one](../../guides/one.md).",
    "plain": "",
}


@pytest.mark.parametrize("root", [".", "plugins/kit"])
def test_a_plugins_file_selects_the_skills_that_may_reach_it(repo, root):
    repo.write(PLUGIN, under=root).write({"elsewhere/x.py": "", "elsewhere/y.py": ""})
    for name, text in PLUGIN_SKILLS.items():
        repo.write(skill(name, text), under=root)
    link(repo, f"{root}/common", "elsewhere" if root == "." else "../../elsewhere")
    link(repo, f"{root}/site/again", "..")
    repo.commit()
    expected = {
        "tools/cfg.json": "anywhere py",
        "-core": "anywhere py",
        "deep/v.py": "anywhere py",
        "prompts/ask.md": "py",
        "src/tool/__main__.py": "anywhere module",
        "dist/util.js": "anywhere node",
        "top.js": "anywhere node",
        "env.sh": "anywhere shell",
        "common/y.py": "anywhere linked",
        "-requirements.txt": "anywhere linked module node py shell",
        "site/app.js": "anywhere",
        "guides/two.md README.md tools/README.md docs/conf.py .github/workflows/ci.yml .gitlab-ci.yml": "",
        "README.de.md CLAUDE.md LICENSE": "",
        "tools/license_check.py": "anywhere py",
        "skills/plain/old.py": "plain",
        "docs/units.txt": "anywhere shell",
        "skills/reader/rates.json": "anywhere reader shell",
        "-skills/plain": "",
    }
    found = {}
    for change in expected:
        if change.startswith("-"):
            repo.git("rm", "-rq", f"{root}/{change[1:]}")
        else:
            repo.write(dict.fromkeys(change.split(), "new"), under=root)
        found[change] = " ".join(target.skill.name for target in examined(repo).targets)
        repo.git("reset", "-q", "--hard")
        repo.git("clean", "-qfd")
    assert found == expected
