"""What a change breaks in texts and plugins that it doesn't touch."""

import json

import pytest

from tests.support.checking import check, fenced, skill, summary

AGENT = "---\nname: {}\ndescription: Reviews.\n---\nRead each file.\nThen report.\nBe brief.\n"
STEPS = "Test.\nBuild.\nPush.\nWait.\nReport.\n"
SCRIPT = "set -e\nmkdir -p data\necho start\ndate\n"


def test_a_name_that_the_change_did_away_with_blocks_and_gets_the_new_one(repo):
    notes = {"references/rates.md": "Rates\nby year\n"}
    repo.write(
        skill("tax-tables", "Read `references/rates.md`.\nAll the tables.\nOf every year.", notes)
        | skill("gone-soon", "", {})
        | skill("by-name", "Take the rate from `tax-tables`, or run /kit:tax-tables.", {})
        | skill("by-agent", "Send it to the `page-reviewer` agent.", {})
        | skill("by-page", "See `../pages/references/rates.md`.", {})
        | skill("pages", "Read `rates.md`.\n\nAnd `${CLAUDE_PLUGIN_ROOT}/docs/style.md`.", notes)
        | skill("removed", "Then use `gone-soon`.", {})
        | skill("program", "Install `gone-soon`:\n" + fenced("gone-soon --init"), {})
        | skill("by-link", "See [style](../../docs/style.md).", {})
        | skill("by-branch", "For the branch, use `tax-tables`.", {})
        | skill("among", "Pick one of `by-agent` and `tax-tables`.", {})
        | skill("a-mode", "Choose `tax-tables`.", {"modes.yaml": "default: tax-tables"})
        | skill("label", "Add the label `tax-tables`.", {})
        | skill("route", "Call `GET /tax-tables`, or open `/tax-tables` in a browser.", {})
        | skill("on-path", "Put `tax-tables` on your PATH.", {})
        | skill("built-in", "Run the built-in `/tax-tables`.", {})
        | skill("to-staging", STEPS + "Use staging.", {})
        | skill("by-lookalike", "Use the `to-staging` skill.", {})
        | skill("by-script", fenced("sh ${CLAUDE_PLUGIN_ROOT}/bin/save.sh"), {})
        | {"bin/save.sh": SCRIPT + "cp -r data saved\n"}
        | skill("history", "This replaces `gone-soon`. The tax-tables are long.", {})
        | {".claude-plugin/plugin.json": '{"name": "kit"}', "docs/style.md": "Short\nwords\n"}
        | {"agents/page-reviewer.md": AGENT.format("page-reviewer"), "commands/go.md": "Use `tax-tables`."}
    ).commit()
    repo.git("checkout", "-qb", "change")
    repo.git("mv", "skills/tax-tables", "skills/levy-tables")
    manifest = repo.root / "skills/levy-tables/SKILL.md"
    manifest.write_text(manifest.read_text().replace("name: tax", "name: levy"))
    repo.git("mv", "skills/pages/references/rates.md", "skills/pages/references/tariffs.md")
    repo.git("mv", "docs/style.md", "docs/manner.md")
    repo.git("rm", "-rq", "skills/gone-soon", "agents/page-reviewer.md")
    repo.write({"agents/proofreader.md": AGENT.format("proofreader")})
    repo.git("rm", "-rq", "skills/to-staging", "bin/save.sh")
    repo.write(skill("to-live", STEPS + "Use production.", {}) | {"bin/purge.sh": SCRIPT + "rm -r data\n"})

    status, results = check(repo)
    mended, uncertain = ("LV1", "reference", True), ("LV1", "reference", False)
    assert status == 1
    assert {name: summary(each) for name, each in results.items() if summary(each)} == {
        "by-name": [mended],
        "by-agent": [mended],
        "by-page": [mended],
        "by-link": [("LV1", "path", True)],
        "among": [mended],
        "by-branch": [uncertain],
        "pages": [mended, mended],
        "removed": [("LV1", "reference", False)],
        ".": [uncertain],
        "by-lookalike": [("LV1", "reference", False)],
        "by-script": [("LV1", "path", False)],
        **{
            name: [("LV2", "reference", False)]
            for name in ("label", "route", "on-path", "built-in", "a-mode")
        },
    }
    assert "use `levy-tables`" in results["by-branch"]["suggestions"][0]["patch"]
    assert repo.aeval("apply").returncode == 0
    texts = "".join(path.read_text() for path in repo.root.glob("[sc]*/**/*.md"))
    for new in ("from `levy-tables`, or run /kit:levy-tables", "`proofreader`", "and `levy-tables`"):
        assert new in texts
    for new in ("`../pages/references/tariffs.md`", "`tariffs.md`", "ROOT}/docs/manner.md`"):
        assert new in texts
    assert "[style](../../docs/manner.md)" in texts and "label `tax-tables`" in texts
    assert "For the branch, use `tax-tables`" in texts


@pytest.mark.slow
def test_a_change_to_a_plugins_parts_selects_its_skills(repo):
    entries = [{"name": name, "source": f"./{name}"} for name in ("one", "two")]
    market = {"name": "kits", "owner": {"name": "Team"}, "plugins": entries}
    repo.write({".claude-plugin/marketplace.json": json.dumps(market), "one/README.md": ""})
    repo.write(skill("a", "", {}) | {".claude-plugin/plugin.json": '{"name": "one"}'}, under="one")
    repo.write(skill("b", "", {}), under="two").commit()

    def selected(files, command="check"):
        done = repo.write(files).aeval(command, "--json")
        repo.git("checkout", "-q", ".")
        repo.git("clean", "-qfd")
        return done.returncode, [each["path"] for each in json.loads(done.stdout)["skills"]]

    assert selected({"one/README.md": "New."}) == (0, [])
    assert selected({"two/hooks/hooks.json": '{"hooks": {}}'}) == (0, ["two/skills/b"])
    assert selected({"one/.claude-plugin/plugin.json": "{,"}, "run") == (1, ["one/skills/a", "one"])
    entries[1]["skills"] = ["./skills/c"]
    changed = {".claude-plugin/marketplace.json": json.dumps(market)}
    assert selected(changed) == (1, ["two/skills/b", "."])


def test_with_a_base_all_skills_are_checked_and_only_what_is_new_blocks(repo):
    lost = fenced("python scripts/report.py")
    advised = {"skills/worse/SKILL.md": "---\nname: worse\ndescription: Use when: asked\n---\n"}
    base = repo.write(
        skill("kept", lost) | advised | skill("named", "", {"a.py": "import astro_io"})
    ).commit()
    assert check(repo, "--all", "--base", base)[0] == 0
    repo.write(skill("new", lost) | skill("named", fenced("python a.py"), {}))
    repo.write(dict.fromkeys(advised, "---\nname: worse\ndescription: Use when:\n---\n"))
    levels = {name: summary(each)[0][0] for name, each in check(repo, "--all", "--base", base)[1].items()}
    assert levels == {"kept": "LV2", "new": "LV1", "named": "LV1", "worse": "LV1"}
