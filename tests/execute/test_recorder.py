import pytest
from msgspec.structs import replace

from aeval.execute.outputs import save_outputs
from aeval.execute.recorder import SetupFailed
from aeval.records.contract import Case, Contract
from aeval.records.settings import Grants
from aeval.records.transcript import Transcript
from tests.support.executions import SKILL, changed, recording
from tests.support.results import load_transcript

SCRIPT = f"{SKILL}/scripts/greet.sh"


def test_a_command_is_recorded_with_its_status_output_and_changes(recorder):
    step = recorder.run_command("mkdir -p a/b; echo x > a/b/c; touch ~/h $TMPDIR/t; echo oops >&2; exit 3")
    assert (step.number, step.exit_code, step.output) == (1, 3, "oops\n")
    created = ["../home/h", "../tmp/t", "a", "a/b", "a/b/c"]
    assert changed(step) == [("created", path) for path in created]
    assert [change.folder for change in step.changes] == [False, False, True, True, False]
    assert recorder.run_command("cat a/b/c; ls -R .").changes == []
    assert changed(recorder.run_command("rm -r a/b")) == [("deleted", "a/b"), ("deleted", "a/b/c")]


@pytest.mark.parametrize(
    ("command", "kinds"),
    [
        ("sed -i s/Hello/Howdy/ $f", ["modified"]),
        ("cp -p $f x; printf J | dd of=$f conv=notrunc; touch -r x $f; rm x", ["modified"]),
        ("cp -p $f x; echo more >> $f; cp -p x $f; rm x", ["touched"]),
        ("chmod +x $f", ["mode"]),
        ("chmod +x $f; chmod -x $f", ["touched"]),
        ("chmod +x $f; echo more >> $f", ["modified", "mode"]),
        ("ln -sf /etc/hostname $f", ["modified"]),
        ("rm $f; mkfifo $f", ["modified"]),
        ("touch ${f%/*}/pyvenv.cfg; echo more >> $f", ["modified"]),
        ("ln $f x", []),
    ],
)
def test_every_way_of_changing_a_skill_shows(recorder, command, kinds):
    step = recorder.run_command(f"f={SCRIPT}; {command}")
    assert [change.kind for change in step.changes if change.path == SCRIPT] == kinds


def test_quick_edits_of_the_same_size_are_each_seen(recorder):
    for number in range(10):
        step = recorder.write_file(SCRIPT, f"echo {number}\n")
        assert changed(step) == [("modified", SCRIPT)]
    assert step.changes[0].diff.endswith("-echo 8\n+echo 9")


def test_big_trees_and_the_interpreter_are_one_change_each(recorder):
    step = recorder.run_command(
        "git init -q; mkdir -p node_modules/x many; touch node_modules/x/y many/{1..600}; "
        "python -m venv --without-pip env; cd $VIRTUAL_ENV/lib/python*/site-packages; mkdir yaml"
    )
    created = [("created", path) for path in (".git", "env", "many", "node_modules")]
    assert changed(step) == [("modified", "../venv"), *created]
    assert changed(recorder.run_command("echo x > node_modules/x/y")) == [("modified", "node_modules")]


def test_setup_is_not_a_step_and_its_failure_names_the_command(tmp_path):
    with recording(tmp_path, Case("case", "", setup=("echo x > fixture",))) as recorder:
        step = recorder.run_command("cat fixture")
        assert (step.number, step.output, step.changes) == (1, "x\n", [])
        with pytest.raises(SetupFailed, match="`echo no; exit 4` exited 4: no"):
            recorder.set_up(Case("case", "", setup=("echo no; exit 4",)))


def test_file_tools_stay_inside_and_never_wait_on_a_fifo(recorder, tmp_path):
    outside = tmp_path / "private.txt"
    outside.write_text("private words")
    recorder.run_command(f"ln -s {outside} link; ln -s {tmp_path} folder; mkfifo pipe")
    for path in ("link", "folder/private.txt", "pipe", str(outside), f"../../../../..{outside}", "a\0b"):
        steps = [recorder.read_file(path), recorder.edit_file(path, "private", "x")]
        assert all(step.exit_code and "words" not in step.output for step in steps)
    for path in ("link", "folder/private.txt", "pipe", str(outside)):
        recorder.write_file(path, "overwritten")
    assert outside.read_text() == "private words"


def test_an_edit_leaves_the_rest_of_the_file_as_it_was(recorder):
    recorder.run_command(r"printf '\xef\xbb\xbfone\r\ntwo\r\n\xe9 two\r\n' > f; chmod 755 f")
    assert "2 times" in recorder.edit_file("f", "two", "2").output
    assert "isn't in the file" in recorder.edit_file("f", "three", "3").output
    assert changed(recorder.edit_file("f", "one\ntwo", "1\n2")) == [("modified", "f")]
    assert (recorder.installation.workspace / "f").read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n\xe9 two\r\n"


def test_repeating_steps_on_a_fresh_install_gives_the_same_records(tmp_path):
    with recording(tmp_path) as first:
        first.read_file(f"{SKILL}/SKILL.md")
        first.write_file("new/name", "Ada")
        first.edit_file(SCRIPT, "Hello", "Hi")
        first.run_command("cd new; name=$(cat name); trap : EXIT; say() { sh ../$1 $name; }", carries=True)
        first.run_command(f"say {SCRIPT} | tee said; exit 2", carries=True)
        first.run_command("pwd; cat said", cwd="new")
        first.refuse(replace(first.steps[1], path="never", changes=[]), "Denied.")
    with recording(tmp_path) as second:
        for step in first.steps:
            second.repeat(step)
    assert (first.steps[4].cwd, first.steps[4].output, first.steps[4].exit_code) == ("new", "Hi, Ada\n", 2)

    def comparable(step):  # a pipeline's programs start in either order
        return replace(step, seconds=0, processes=sorted(step.processes, key=repr))

    assert list(map(comparable, second.steps)) == list(map(comparable, first.steps))


@pytest.mark.slow
def test_the_step_after_a_repeated_background_job_waits_for_it_to_start_up(recorder):
    recorder.run_command("while ((SECONDS < 3)); do :; done; : > listening; sleep 600", background=True)
    assert recorder.run_command("ls listening").exit_code == 0


def test_outputs_are_saved_masked_and_without_links_or_fifos(tmp_path):
    (tmp_path / "private.txt").write_text("private words")
    grants = Grants({"TOKEN": "s3cret-value"})
    with recording(tmp_path, contract=Contract(credentials=("TOKEN",)), grants=grants) as recorder:
        recorder.run_command(
            f"echo $TOKEN | tee artifacts/t >> {SCRIPT}; ln -s {tmp_path}/private.txt link; mkfifo pipe; "
            "touch gone $TOKEN $'\\xff'; git init -q"
        )
        recorder.run_command("rm gone")
        transcript = Transcript(prompt="Use s3cret-value.", steps=recorder.steps)
        assert "s3cret" not in repr(recorder.steps)
        save_outputs(recorder.installation, transcript, tmp_path / "saved", ["s3cret-value"])
    saved = {path: path.read_text() for path in (tmp_path / "saved").rglob("*") if not path.is_dir()}
    assert sorted(path.name for path in saved) == ["greet.sh", "t", "transcript.json"]
    assert not any("s3cret" in text for text in saved.values())
    assert load_transcript(tmp_path / "saved").steps == recorder.steps
