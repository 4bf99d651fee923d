from tests.support.checking import CONVERT, check, fenced, skill, summary

STALE = fenced("python scripts/convert.py a --quiet")


def test_on_a_merge_request_only_what_the_change_broke_blocks(repo):
    fine = fenced("python scripts/convert.py a --output b")
    needy = {"scripts/convert.py": "import astro_io\n"}
    run = fenced("python scripts/convert.py")
    repo.write(
        skill("kept", STALE) | skill("both", STALE + fine) | skill("moved", STALE) | skill("file", fine)
    )
    repo.write(skill("list", run, needy | {"requirements.txt": "astro-io\ntorch\n"}))
    repo.write(
        skill(
            "contract", run, needy | {"eval.config": "requires: {python: [astro-io]}\nevals: [{prompt: Go.}]"}
        )
    )
    base = repo.commit()
    repo.git("checkout", "-qb", "change")
    repo.write(skill("kept", "New words move the line.\n\n" + STALE))
    repo.write({"skills/both/scripts/convert.py": CONVERT.replace("output", "destination")})
    repo.write(
        {"skills/list/requirements.txt": "torch\n", "skills/contract/eval.config": "evals: [{prompt: Go.}]"}
    )
    repo.git("mv", "skills/moved", "skills/elsewhere")
    repo.git("mv", "skills/file/scripts/convert.py", "skills/file/scripts/transform.py")
    repo.commit()

    status, results = check(repo, env={"CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base})
    assert status == 1
    assert {name: summary(each) for name, each in results.items()} == {
        "kept": [("LV2", "interface", False)],
        "elsewhere": [("LV2", "interface", False)],
        "both": [("LV1", "interface", True), ("LV2", "interface", False)],
        "file": [("LV1", "path", True)],
        "list": [("LV1", "dependency", False)],
        "contract": [("LV1", "dependency", False)],
    }
    assert "+python scripts/convert.py a --destination b" in results["both"]["suggestions"][0]["patch"]
    inherited = results["kept"]["suggestions"][0]
    assert inherited["title"].startswith("Pre-existing")

    status, results = check(repo, "skills/kept")
    assert (status, results["kept"]["suggestions"][0]["fingerprint"]) == (1, inherited["fingerprint"])


def test_a_path_that_the_change_broke_in_the_text_is_offered_back_for_reading(repo):
    fine, lost = (fenced(f"python scripts/{name}.py a --output b") for name in ("convert", "transform"))
    repo.write(skill("replaced", fine) | skill("added", fine)).commit()
    repo.git("checkout", "-qb", "change")
    results = check(repo.write(skill("replaced", lost) | skill("added", fine + lost)))[1]
    assert summary(results["replaced"]) == [("LV1", "path", False)]
    assert "+python scripts/convert.py a --output b" in results["replaced"]["suggestions"][0]["patch"]
    assert summary(results["added"]) == [("LV1", "path", False)]


def test_a_comment_suppresses_a_finding_only_with_a_reason(repo):
    repo.write(skill("above", "<!-- aeval: ignore the wrapper adds --quiet -->\n" + STALE))
    repo.write(skill("beside", fenced("python scripts/convert.py a --quiet  # aeval: ignore next release")))
    repo.write(skill("bare", "<!-- aeval: ignore -->\n" + STALE))
    repo.write(skill("far", "<!-- aeval: ignore the first -->\n" + STALE + "\nAgain:\n" + STALE))
    results = check(repo, "--all")[1]
    assert [each["reason"] for name in ("above", "beside") for each in results[name]["suppressed"]] == [
        "the wrapper adds --quiet",
        "next release",
    ]
    assert [name for name, each in results.items() if summary(each)] == ["bare", "far"]
    assert "write the reason" in results["bare"]["suggestions"][0]["evidence"]


def test_the_configuration_suppresses_by_fingerprint(repo):
    repo.write(skill("stale", STALE))
    mark = check(repo, "--all")[1]["stale"]["suggestions"][0]["fingerprint"]
    repo.write({"aeval.yaml": f"suppress:\n  {mark}: comes with the next release\n"})
    done = repo.aeval("check", "--all")
    assert done.returncode == 0 and "1 finding suppressed" in done.stdout
    repo.write({"aeval.yaml": f"suppress:\n  {mark}:\n"})
    done = repo.aeval("check", "--all")
    assert done.returncode == 2 and "aeval.yaml:2" in done.stderr and "needs a reason" in done.stderr


def test_a_manual_as_windows_saves_it_gives_the_same_finding_and_keeps_its_form(repo):
    body = "Résumé of “options”:\n\n" + fenced("python scripts/convert.py é.txt \\", "  --outptu b")
    repo.write(skill("clean", body) | skill("saved", body))
    path = repo.root / "skills/saved/SKILL.md"
    path.write_bytes(saved := (path.read_text() + "\n\n").replace("\n", "\r\n").encode("utf-8-sig"))
    repo.write({"aeval.yaml": "hosts: [claude-code]"})  # Codex refuses a byte order mark
    results = check(repo, "--all")[1]
    clean, windows = (results[name]["suggestions"] for name in ("clean", "saved"))
    assert [(each["line"], each["title"]) for each in windows] == [(clean[0]["line"], clean[0]["title"])]
    repo.aeval("apply")
    assert path.read_bytes() == saved.replace(b"outptu", b"output")


def test_old_advice_or_a_like_defect_does_not_excuse_breaking_a_command_that_worked(repo):
    actions = "import argparse\np = argparse.ArgumentParser()\ns = p.add_subparsers()\ns.add_parser('list')\n"
    show = actions + "s.add_parser('show'){}\np.parse_args()"
    changes = {
        "lazy": ([""], "def later():\n    import astro_io", "import astro_io"),
        "ignored": (["--fast"], "print(1)", "import argparse\nargparse.ArgumentParser().parse_args()"),
        "spread": (
            ["show --json", "list --json"],
            show.format(".add_argument('--json', nargs='?')"),
            show.format(""),
        ),
    }
    for name, (calls, before, _) in changes.items():
        repo.write(skill(name, fenced(*(f"python go.py {each}" for each in calls)), {"go.py": before}))
    repo.commit()
    repo.write({f"skills/{name}/go.py": after for name, (*_, after) in changes.items()})

    verdicts = {name: each["verdict"] for name, each in check(repo)[1].items()}
    assert verdicts == dict.fromkeys(changes, "fail")


def test_what_was_wrong_before_the_change_takes_one_line(repo):
    repo.write(skill("kept", STALE)).commit()
    repo.write(skill("kept", "New words.\n\n" + STALE))

    short, full = (repo.aeval("check", *more).stdout for more in ((), ("--list",)))
    assert ("Pre-existing" in short, "The skill says" in short, "The skill says" in full) == (
        True,
        False,
        True,
    )
