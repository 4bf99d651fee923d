"""`aeval apply`, on stored results whose patches are made as Suggest makes them."""

import errno
import os
import random
import signal
import subprocess
import time

import pytest

from aeval import store, writing
from aeval.errors import Unavailable
from aeval.patches import apply_patch, make_patch, parse_patch
from aeval.records.result import SkillResult, Suggestion
from aeval.records.skill import File
from aeval.runs.run import new_result
from aeval.suggest.apply import apply_fixes
from aeval.suggest.joining import join_patches
from tests.support.runs import add_skill, manifest, run_all

FOLDER = "skills/my café"
TEXT = b"".join(b"line %d\n" % number for number in range(1, 21))


def edit(old, new, text=TEXT):
    assert old in text
    return make_patch({"SKILL.md": File(text)}, {"SKILL.md": File(text.replace(old, new))}, FOLDER)


def stored(repo, *patches, text=TEXT, validated=True):
    repo.write({"SKILL.md": text, "run.sh": b"echo\n"}, FOLDER).commit()
    same = {"level": "LV1", "path": f"{FOLDER}/SKILL.md", "evidence": "", "defect": "path", "proof": "proven"}
    suggestions = [
        Suggestion(**same, line=number, title="A fix", fingerprint="", validated=validated, patch=patch)
        for number, patch in enumerate(patches, 1)
    ]
    result = new_result("run")
    result.skills = [SkillResult(name="s", path=FOLDER, verdict="fail", suggestions=suggestions)]
    store.save(result, repo.root / ".aeval")
    return repo.root / FOLDER / "SKILL.md"


def apply(repo, **options):
    done = repo.aeval("apply", **options)
    return done.returncode, [line.partition(":")[0] for line in done.stdout.splitlines() if "A fix" in line]


@pytest.mark.parametrize("text", [TEXT, TEXT.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + TEXT.rstrip()])
def test_neighbouring_fixes_go_in_together_and_only_once(repo, text):
    end = b"\r\n" if b"\r" in text else b"\n"
    changes = [
        (b"line 5", b"five"),
        (b"line 6", b"six"),
        (b"line 8", b"new" + end + b"line 8"),
        (b"line 9" + end, b""),
        (b"line 19", b"nineteen"),
        (b"line 20", b"twenty"),
    ]
    file = stored(repo, *(edit(old, new, text) for old, new in changes), text=text)
    for old, new in changes:
        text = text.replace(old, new)

    assert apply(repo, cwd=file.parent) == (0, ["Applied"] * 6)
    assert apply(repo) == (0, ["Already applied"] * 6)
    assert file.read_bytes() == text
    assert repo.git("diff", "--cached") == ""


@pytest.mark.slow
def test_joined_patches_give_what_their_edits_do_among_repeated_lines(tmp_path):
    chance, joined = random.Random(0), 0

    def lines(count):
        return chance.choices([b"\n", b"```\n", b"-- a\n", b"b\n", b"c\n"], k=count)

    for _ in range(300):
        old = lines(chance.randrange(1, 30))
        before, patches = {"f": File(b"".join(old))}, []
        for _ in range(3):
            new, at = old.copy(), chance.randrange(len(old) + 1)
            new[at : at + chance.randrange(3)] = lines(chance.randrange(3))
            patches.append(make_patch(before, {"f": File(b"".join(new), chance.random() < 0.2)}, "."))
        try:
            expected = apply_patch(before, parse_patch("".join(patches)))["f"]
        except ValueError:
            with pytest.raises(ValueError, match="clash"):
                join_patches(patches)
            continue
        (tmp_path / "f").write_bytes(before["f"].data)
        (tmp_path / "f").chmod(0o644)
        patch = join_patches(patches).encode()
        subprocess.run(
            ["git", "apply", "--allow-empty"], input=patch, cwd=tmp_path, capture_output=True, check=True
        )
        assert File((tmp_path / "f").read_bytes(), os.access(tmp_path / "f", os.X_OK)) == expected
        joined += 1
    assert joined > 150


def test_modes_and_new_files_are_applied_once(repo):
    script = File(b"echo\n")
    file = stored(
        repo,
        make_patch({"run.sh": script}, {"run.sh": File(script.data, executable=True)}, FOLDER),
        make_patch({}, {"new/requirements.txt": File(b"PyYAML\n")}, FOLDER),
    )
    repo.git("config", "core.fileMode", "false")

    assert "git add --chmod=+x" in repo.aeval("apply").stdout
    assert os.access(file.parent / "run.sh", os.X_OK)
    assert (file.parent / "new/requirements.txt").read_text() == "PyYAML\n"
    assert apply(repo) == (0, ["Already applied"] * 2)


def test_after_the_file_has_changed_only_the_fixes_that_still_fit_go_in(repo):
    file = stored(repo, edit(b"line 5\n", b""), edit(b"line 15", b"fifteen"))
    file.write_bytes(mine := b"a new first line\n" + TEXT.replace(b"line 5", b"my own"))

    assert apply(repo) == (2, ["Doesn't fit", "Applied"])
    assert file.read_bytes() == mine.replace(b"line 15", b"fifteen")


def test_of_two_fixes_for_one_line_the_first_goes_in(repo):
    file = stored(repo, edit(b"line 5", b"five"), edit(b"line 5", b"V"), edit(b"line 5", b"five"))

    assert apply(repo) == (2, ["Applied", "Clashes with another fix", "Applied"])
    assert file.read_bytes() == TEXT.replace(b"line 5", b"five")


@pytest.mark.parametrize(
    ("autocrlf", "attributes", "end"),
    [("true", "", b"\r\n"), ("true", "", b"\n"), ("input", "", b"\r\n"), ("false", "* eol=crlf", b"\r\n")],
)
def test_a_file_that_git_converts_keeps_its_line_endings(repo, autocrlf, attributes, end):
    repo.write({".gitattributes": attributes}).git("config", "core.autocrlf", autocrlf)
    saved = TEXT.replace(b"\n", end)
    file = stored(repo, edit(b"line 5", b"five"), edit(b"line 6", b"six"), text=saved)

    assert apply(repo) == (0, ["Applied"] * 2)
    assert apply(repo) == (0, ["Already applied"] * 2)
    assert file.read_bytes() == saved.replace(b"line 5", b"five").replace(b"line 6", b"six")


def test_what_is_unvalidated_or_outside_its_skill_is_never_applied(repo):
    stored(repo, edit(b"line 5", b"five"), validated=False)
    assert "No validated fix for 1 LV1" in repo.aeval("apply").stdout
    stored(repo, *(make_patch({}, {path: File(b"x\n")}, FOLDER) for path in ("../other.txt", "eval.config")))

    assert apply(repo) == (2, ["Reaches outside its skill"] * 2)
    assert repo.git("status", "--porcelain") == ""


def state(folder):
    files = folder.rglob("*")
    return {path: (path.is_file() and path.read_bytes(), path.stat().st_mode) for path in files}


def three_fixes(repo):
    file = stored(
        repo,
        edit(b"line 5", b"five"),
        make_patch({}, {"new/requirements.txt": File(b"PyYAML\n")}, FOLDER),
        make_patch({"run.sh": File(b"echo\n")}, {"run.sh": File(b"echo hi\n", executable=True)}, FOLDER),
    )
    file.write_bytes(TEXT + b"uncommitted work\n")
    return file, store.load(repo.root / ".aeval")


def at_call(monkeypatch, name, number, mishap):
    real, calls = getattr(os, name), iter(range(1, 99))

    def call(*arguments, **options):
        if next(calls) == number:
            mishap()
        return real(*arguments, **options)

    monkeypatch.setattr(os, name, call)


def disk_is_full():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("hard_linked", [False, True])
def test_whichever_write_fails_or_is_killed_no_file_is_changed(repo, monkeypatch, hard_linked):
    file, result = three_fixes(repo)
    if hard_linked:
        os.link(file, repo.root / "twin.md")
    before, us = state(file.parent), os.getpid()
    for mishap in (disk_is_full, lambda: os.getpid() == us or os.kill(os.getpid(), signal.SIGKILL)):
        for name, number in [("fsync", 1), ("fsync", 5), ("replace", 1), ("replace", 2)]:
            with monkeypatch.context() as patched, pytest.raises(Unavailable, match="No file was changed"):
                at_call(patched, name, number, mishap)
                apply_fixes(result, repo.root)
            assert state(file.parent) == before

    apply_fixes(result, repo.root)
    assert b"five" in file.read_bytes() and file.stat().st_nlink == 1 + hard_linked


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_between_two_files_leaves_all_applied(tmp_path, monkeypatch, number):
    for name in "ab":
        (tmp_path / name).write_bytes(b"old")
    if not (aeval := os.fork()):
        try:
            os.setsid()
            group = os.getpid()
            at_call(monkeypatch, "replace", 2, lambda: os.killpg(group, number))
            writing.change_together([writing.Change(tmp_path / n, File(b"old"), File(b"new")) for n in "ab"])
        finally:
            os._exit(0)
    os.waitpid(aeval, 0)
    deadline = time.monotonic() + 20
    while len(os.listdir(tmp_path)) > 2 and time.monotonic() < deadline:
        time.sleep(0.01)

    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"] * 2


def test_files_keep_their_modes_and_owners(repo):
    file, _ = three_fixes(repo)
    script, owner = file.with_name("run.sh"), os.getuid() or 1234
    for path, mode in ((file, 0o400), (script, 0o640)):
        path.chmod(mode)
        os.chown(path, owner, -1)

    assert apply(repo) == (0, ["Applied"] * 3)
    assert [(p.stat().st_mode & 0o777, p.stat().st_uid) for p in (file, script)] == [
        (0o400, owner),
        (0o750, owner),
    ]


@pytest.mark.parametrize(
    ("target", "outcome"),
    [
        ("docs/the text.md", "Applied"),
        ("../outside.md", "Reaches outside its skill"),
        (".gitlab-ci.yml", "Reaches outside its skill"),
    ],
)
def test_a_link_is_followed_within_the_repository(repo, target, outcome):
    file, real = stored(repo, edit(b"line 5", b"five")), repo.root / target
    real.parent.mkdir(exist_ok=True)
    file.rename(real)
    file.symlink_to(f"../../{target}")

    assert apply(repo)[1] == [outcome]
    assert file.is_symlink() and (b"five" in real.read_bytes()) == (outcome == "Applied")


def test_with_no_run_it_says_to_run_first(repo):
    done = repo.aeval("apply")

    assert (done.returncode, "`aeval run`" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("autocrlf", ["true", "false"])
def test_a_real_fix_fits_a_manifest_saved_on_windows(repo, autocrlf):
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    repo.git("config", "core.autocrlf", autocrlf)
    add_skill(repo, files={"SKILL.md": saved(manifest("python3 scripts/tally.py cuont in.txt"))}).commit()

    assert run_all(repo).levels == ["LV1"]
    assert repo.aeval("apply").returncode == 0
    assert (repo.root / "skills/tally/SKILL.md").read_bytes() == saved(manifest())
    assert run_all(repo).exit == 0
