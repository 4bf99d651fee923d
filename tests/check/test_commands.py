"""A command's fault is told on a first visit only with evidence. Without, only its change is told."""

import pytest

from tests.check.test_hosts import ROOT, SAYS_OK, plugged
from tests.support.checking import CONVERT, check, fenced, skill, summary
from tests.support.repos import Repo

RUN = fenced("python scripts/convert.py in.txt")
SHARED = {"scripts/sum.sh*": SAYS_OK}
IN_A_HANDLER = "try:\n    open('in.txt')\nexcept OSError:\n    sys.exit(1)"
PICKY = 'echo "invalid argument" >&2; exit 2'


def script(source, **others):
    return {"scripts/convert.py": source} | others


def command(name, text):
    """The plugin `name`, with this text as a command's."""
    return plugged(name, "", beside=SHARED | {"commands/go.md": f"---\ndescription: Goes.\n---\n{text}"})


def cases(**each):
    return {name.replace("_", "-"): case for name, case in each.items()}


# name: (files, level, defect, whether its fix is validated)
TOLD = cases(
    checkout_tool=(
        plugged("checkout", fenced("sh plugins/checkout/scripts/sum.sh"), beside=SHARED),
        "LV1",
        "path",
        True,
    ),
    upward_tool=(plugged("upward", fenced("sh scripts/sum.sh"), beside=SHARED), "LV2", "path", True),
    entered_tool=(
        plugged("entered", fenced("cd plugins/entered/skills/entered-tool", "sh a.sh"), {"a.sh": SAYS_OK}),
        "LV1",
        "path",
        True,
    ),
    sourced=(command("sourced", fenced("source scripts/sum.sh")), "LV1", "path", True),
    held=(
        skill("held", fenced('GO="python3 scripts/convert.py a"', "$GO --fast")),
        "LV1",
        "interface",
        False,
    ),
    in_a_note=(
        skill("in-a-note", RUN, script("import astro_io", **{"notes.md": "`pip install astro-io`"})),
        "LV2",
        "dependency",
        False,
    ),
    quietly=(command("quietly", fenced("sh scripts/sum.sh 2>/dev/null")), "LV2", "path", True),
    aside=(skill("aside", "To start again, run `python scripts/reset.py`."), "LV2", "path", False),
    fallback=(skill("fallback", fenced("command -v uv || sh {baseDir}/setup.sh")), "LV2", "path", False),
    any_host=(skill("any-host", fenced("python $SKILL_DIR/scripts/convert.py a")), "LV2", "path", True),
)
# name: (text, files, defect)
UNSURE = cases(
    in_chinese=("依赖库：astro_io\n" + RUN, script("import astro_io"), "dependency"),
    in_readme=(RUN, script("import yaml", **{"README.md": "It takes PyYAML."}), "dependency"),
    brought=(RUN, script("import numpy", **{"requirements.txt": "pandas"}), "dependency"),
    says_so=(
        RUN,
        script("try:\n    import astro_io\nexcept ImportError:\n    exit('Install it')"),
        "dependency",
    ),
    other_language=(fenced("bash scripts/deploy.sh"), None, "path"),
    copied_manual=(
        "See a.md.",
        script(CONVERT, **{"a.md": fenced("node <skill-dir>/scripts/get.mjs")}),
        "path",
    ),
    copied_in=(fenced("python {baseDir}/scripts/paint.py"), None, "path"),
    at_work=(fenced("python skills/at-work/scripts/convert.py a"), None, "path"),
    repositorys=(fenced("python common/scripts/paint.py"), None, "path"),
    sibling=(fenced("python ../held/scripts/convert.py a"), {}, "not_shipped"),
    helper=("The helper is optional: run `./go.sh a`.", {"go.sh": SAYS_OK}, "mode"),
    for_a_bundler=("", {"views/a.js": "const a = <b>c</b>"}, "interpreter"),
)
SOUND = [
    skill("in-a-variable", fenced('GO="python3 ${CLAUDE_SKILL_DIR}/scripts/convert.py"', "$GO a")),
    skill("struck", "| ~~`scripts/convert.py a --fast`~~ |\n|---|"),
    skill("columns", "```\nscripts/go.sh    Same as run.sh\nscripts/b.sh\n```", {"scripts/go.sh": PICKY}),
    skill("a-list", "```\n./a.sh\n./b.sh\n```", {"a.sh": SAYS_OK, "b.sh": SAYS_OK}),
    skill(
        "shortened",
        "Run `scripts/a.sh x`:\n" + fenced("sh {baseDir}/scripts/a.sh x"),
        {"scripts/a.sh": SAYS_OK},
    ),
    skill(
        "to-copy", "Fill in `assets/a.md`.", script(CONVERT, **{"assets/a.md": fenced("scripts/convert.py")})
    ),
    skill("unfilled", fenced("bash go.sh sync <target>"), {"go.sh": PICKY}),
    skill("crib", "", {"crib.sh": "#!/bin/bash\ntool list -o <org>\n"}),
    skill("set-again", fenced("OUT=out") + "Then:\n" + fenced("ls $OUT/a")),
    skill("counted", "See `a.sh`.", {"a.sh": '#!/bin/bash\nn=$(grep -c x f || echo 0)\necho "$n"'}),
    skill("served", "See `a.py`.", {"a.py": "CONFIG = '/home/mailer/etc/a.conf'"}),
    skill(
        "wiped",
        "See `a.py`.",
        {"a.py": "def f(k):\n    try: ...\n    except OSError:\n        del k\n        raise\n    del k"},
    ),
    skill(
        "one-value",
        "See `a.py`.",
        {"a.py": "def f(p):\n    at = list(p.parse_args().ats)\n    return at.pop()"},
    ),
    skill("a-value", fenced('git config branch.a.mergeoptions "--no-ff"')),
    plugged(
        "cloned",
        fenced("sh ~/.claude/plugins/marketplaces/m/plugins/cloned/skills/cloned-tool/a.sh"),
        {"a.sh": SAYS_OK},
    ),
    plugged(
        "two-ways",
        fenced(f"sh {ROOT}/skills/two-ways-tool/a.sh", "sh ~/.claude/skills/two-ways-tool/a.sh"),
        {"a.sh": SAYS_OK},
    ),
    plugged("spoken", "Maintainers use `sh scripts/sum.sh` too.", beside=SHARED),
    plugged("outlined", "```\n1. Sum up (`sh scripts/sum.sh`), if you like\n```", beside=SHARED),
    skill("made-later", fenced("python context/core.py"), {"core.py": ""}),
    command("by-name", "Load `skills/by-name-tool/SKILL.md`."),
]


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """The results of a first visit, and of the change that brings in what is unsure."""
    repo = Repo(tmp_path_factory.mktemp("evidence")).write({"common/scripts/paint.py": ""})
    for files in (*(case[0] for case in TOLD.values()), *SOUND, skill("handler", RUN, script(IN_A_HANDLER))):
        repo.write(files)
    repo.commit()
    for name, (text, files, _) in UNSURE.items():
        repo.write(skill(name, text, files))
    return check(repo, "--all", "--list")[1], check(repo, "--list")[1]


@pytest.mark.parametrize("name", TOLD)
def test_what_has_evidence_is_told(visits, name):
    assert summary(visits[0][name]) == [TOLD[name][1:]]


def test_a_handler_that_fails_on_our_lack_of_input_blocks_nothing(visits):
    assert summary(visits[0]["handler"]) == [("LV2", "crash", False)]


def test_a_first_visit_tells_nothing_else(visits):
    assert {name for name, each in visits[0].items() if summary(each)} == {*TOLD, "handler"}


@pytest.mark.parametrize("name", UNSURE)
def test_the_change_that_brings_in_the_rest_is_advised(visits, name):
    assert [each[:2] for each in summary(visits[1][name])] == [("LV2", UNSURE[name][2])]
