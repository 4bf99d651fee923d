"""The command line: its messages, what it stores where, and what it leaves alone."""

import contextlib
import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from aeval.records.schema import result_schema
from tests.support.model_server import ModelServer, run
from tests.support.repos import PROJECT, clean_environment
from tests.support.runs import (
    AGENT,
    MISSPELT,
    SCRIPT,
    Outcome,
    Started,
    add_skill,
    case,
    manifest,
    run_all,
)


@pytest.mark.parametrize(
    ("arguments", "env", "code", "named"),
    [
        (["--base", "mian"], {}, 2, "mian"),
        (["skills/taly"], {}, 2, "skills/taly"),
        (["--all", "--model", "anthropic/some"], {}, 3, "ANTHROPIC_API_KEY"),
        (["--all", "--out", "skills/tally/SKILL.md"], {}, 2, "--out"),
        (["--all"], {"CI": "true"}, 2, "--runtime literal"),
        (["--base", "HEAD", "--runtime", "literal"], {"CI": "true"}, 2, "HEAD"),
    ],
)
def test_wrong_usage_gets_one_message(repo, arguments, env, code, named):
    add_skill(repo).commit()
    done = repo.aeval("run", "--json", *arguments, env=env)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1), done.stderr
    assert named in done.stderr


def test_a_misspelt_command_gets_the_nearest(repo):
    done = repo.aeval("chek", "--all")

    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean `check`?" in done.stderr


def test_a_folder_that_is_not_a_repository_gets_one_message_and_stays_empty(repo, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    done = repo.aeval("run", cwd=folder, env={"GIT_CEILING_DIRECTORIES": str(tmp_path)})

    assert (done.returncode, done.stderr.count("\n"), list(folder.iterdir())) == (2, 1, [])
    assert "isn't in a git repository" in done.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["run", "--model", "openai/some"]])
def test_help_and_a_run_with_nothing_changed_import_no_sdk(repo, arguments):
    add_skill(repo).commit()
    done = repo.aeval(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert imported & {"click", "openai", "anthropic", "gitlab", "aeval.pipeline"} == {"click"}


def test_a_run_leaves_the_tree_the_index_and_the_branches_alone(repo, tmp_path):
    add_skill(repo).commit()
    repo.write(MISSPELT | {"staged.txt": "staged"}, "skills/tally").git("add", "skills/tally/staged.txt")
    os.utime(repo.root / "skills/tally/eval.config", (0, 0))  # git would like to refresh the index

    def state():
        files = [path for path in repo.root.rglob("*") if path.is_file() and ".aeval" not in path.parts]
        return {path: (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_mode) for path in files}

    before = state()
    done = Outcome(
        repo.aeval("run", "--out", tmp_path / "my out", cwd=repo.root / "skills"), tmp_path / "my out"
    )

    assert state() == before
    assert ".aeval" not in repo.git("status", "--porcelain")
    assert not (repo.root / ".aeval/result.json").exists()
    assert (done.exit, done.skill["suggestions"][0]["path"]) == (1, "skills/tally/SKILL.md")
    assert (tmp_path / "my out" / done.case["trials"][0]["folder"] / "transcript.json").is_file()
    assert "\x1b" not in done.stdout + done.stderr

    next_command = done.stdout.rpartition("Next: aeval ")[2]
    subprocess.run(
        f"{sys.executable} -m aeval {next_command}", shell=True, cwd=repo.root / "skills", check=True
    )
    assert (repo.root / "skills/tally/SKILL.md").read_text() == manifest()


@pytest.mark.parametrize("with_model", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_granted_values_are_masked_in_all_that_is_stored_shown_or_sent(repo, with_model):
    secret = "s3cret-value-7731"
    leaky = f"import os\nprint(token := os.environ['TOKEN'])\nopen('leak.txt', 'w').write(token)\n{SCRIPT}"
    command = f"python3 scripts/tally.py cuont in.txt  # TOKEN={secret}"
    asserted = [{"type": "file_contains", "path": "total.txt", "text": "3"}, f"It doesn't say {secret}"]
    files = {"scripts/tally.py": leaky, "SKILL.md": manifest(command)}
    add_skill(
        repo, case(assertions=asserted, prompt=f"Count, with {secret}"), files=files, credentials=["TOKEN"]
    )
    grants = {"AEVAL_ALLOW": "TOKEN=MINE,MODE", "MINE": secret, "MODE": "fail"}
    tried = run("python3 .agents/skills/tally/scripts/tally.py cuont in.txt")
    with ModelServer([AGENT[0], tried, *AGENT[1:]]) as server:
        done = run_all(repo, "-v", server=with_model and server, env=grants)

    stored = b"".join(path.read_bytes() for path in (repo.root / ".aeval").rglob("*") if path.is_file())
    assert (done.skill["verdict"], done.levels) == ("fail", ["LV1"]), done
    assert b"[masked]" in stored
    assert secret not in f"{stored}{done}{[chat.body for chat in server.requests]}"
    assert not any(each["validated"] and "[masked]" in each["patch"] for each in done.skill["suggestions"])


@pytest.mark.slow
def test_a_terminal_gets_colour_and_the_next_command_but_no_escape_from_a_skill(repo):
    shouting = "import sys\nsys.exit('\\x1b]0;title\\x07\\x1b[2Jcannot count')"
    add_skill(repo, case("c\x1b[2J"), files={"scripts/tally.py": shouting})
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "aeval", "run", "--all", "-v"]
    env = clean_environment(TERM="xterm", NO_COLOR="")
    with (
        subprocess.Popen(command, cwd=repo.root, env=env, stdout=theirs, stderr=theirs),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while piece := screen.read(4096):
                shown += piece

    assert all(part in shown for part in (b"\x1b[31m", b"cannot count", b"aeval show"))
    assert not any(part in shown for part in (b"\x1b[2J", b"\x1b]0"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that aren't UTF-8")
def test_names_and_terminals_that_are_not_utf_8_lose_no_result(repo):
    repo.write({os.fsdecode(b"old\xe9/SKILL.md"): "Unlike any other."}).commit()
    shutil.rmtree(repo.root / os.fsdecode(b"old\xe9"))
    add_skill(repo).write({"SKILL.md": manifest(name="odd")}, os.fsdecode(b"caf\xe9"))
    done = run_all(repo, "--trials", 2, select=(), env={"PYTHONIOENCODING": "latin-1"})

    assert (done.exit, done.result["removed"], done.skills["odd"]["path"]) == (0, ["old?"], "caf?"), done


@pytest.mark.slow
def test_a_reader_that_goes_away_changes_nothing(repo):
    with Started(add_skill(repo)) as started:
        started.stdout.close()
        started.stderr.close()
        assert started.wait(60) == 0
    assert repo.result()["skills"][0]["verdict"] == "pass"


def test_the_published_schema_is_in_step_with_the_records():
    published = json.loads((PROJECT / "schemas/result.schema.json").read_text())

    assert published == result_schema(), "python -m aeval.records.schema > schemas/result.schema.json"
