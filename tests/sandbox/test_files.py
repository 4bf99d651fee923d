import base64
import os
import re
import subprocess
import sys
import textwrap

import pytest

from aeval.records.skill import File
from aeval.sandbox import files, linux
from aeval.sandbox.masking import mask
from tests.support.trials import backend


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "workspace"
    (root / "folder").mkdir(parents=True)
    (root / "folder/real").write_text("real s3cret-value")
    (tmp_path / "outside").write_text("outside")
    links = {"near": "folder/real", "fixed": "/aeval-trial/workspace/near", "up": "..", "loop": "loop"}
    for name, target in (links | {"far": tmp_path / "outside"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    return root


@pytest.mark.parametrize("path", ["near", "fixed", "folder/../near", "/aeval-trial/workspace/folder/real"])
def test_links_are_followed_inside(workspace, path):
    assert files.read_file(workspace, path, 4) == b"real"


@pytest.mark.parametrize(
    "path", ["far", "up/outside", "../outside", "/etc/hostname", "pipe", "loop", "folder"]
)
def test_anything_else_is_refused_at_once(workspace, path):
    with pytest.raises(OSError):
        files.read_file(workspace, path)
    with pytest.raises(OSError):
        files.write_file(workspace, path.replace("/etc/hostname", f"{workspace.parent}/outside"), b"changed")
    assert (workspace.parent / "outside").read_text() == "outside"


def test_copying_out_masks_and_leaves_out_what_is_odd_or_too_much(workspace, tmp_path):
    paths = [path for path, _ in files.walk(workspace)]
    assert paths == ["far", "fixed", "folder", "folder/real", "loop", "near", "pipe", "up"]
    files.copy_out(workspace, paths, tmp_path / "copy", secrets=["s3cret-value"], limit=40)
    assert [path for path, _ in files.walk(tmp_path / "copy")] == ["fixed", "folder", "folder/real"]
    assert (tmp_path / "copy/folder/real").read_text() == "real [masked]"


def test_a_tree_is_never_written_through_its_own_links(tmp_path):
    (tmp_path / "root").mkdir()
    with pytest.raises(OSError):
        files.write_tree(tmp_path / "root", {"a": File(b"..", link=True), "a/b": File(b"x", link=True)})
    assert os.listdir(tmp_path) == ["root"]


@pytest.mark.parametrize("prefix", ["", "a", "ab"])
def test_a_secret_is_masked_in_its_usual_encodings(prefix):
    secret = 'p@ss "word"/123'
    assert mask('p%40ss%20%22word%22%2F123 p@ss \\"word\\"/123', [secret]) == "[masked] [masked]"
    assert "[masked]" in mask(base64.b64encode(f"{prefix}{secret}!".encode()).decode(), [secret])


KEY = "tok_Zx81Qm4/Lp0+Vb7Ns2Kd9Hf3Wt6Yc5RaE1uJ8gT4oB7nM2qS9wX3zD6"


@pytest.mark.parametrize(
    "command",
    [
        "base64",
        "(printf ci:; cat) | base64 -w 20 | sed 's/^/+  /; s/$/\\r/'",
        "base64 -w 30 | tr +/ -_ | cat -n",
        r"""base64 -w 16 | awk '{printf "%s\\n", $0}'""",
        "base64 -w 16 | awk '{printf \"%s%%0A\", $0}'",
        "base64 -w 40 | head -1",
        "base32",
        "od -An -tx1",
        "fold -w 7",
    ],
)
def test_a_secret_is_masked_however_it_is_wrapped(command):
    printed = subprocess.run(command, shell=True, input=KEY, capture_output=True, text=True).stdout
    masked = mask(f"Before.\n{printed}\nAfter.", [KEY])

    assert masked.startswith("Before.") and masked.endswith("After.")
    assert len(re.findall("[A-Za-z]", masked.replace("[masked]", ""))) <= len("BeforeAfter") + 5


def test_text_that_only_resembles_a_granted_name_is_left():
    text = "Read the tide tables at https://storage.example.com/public/other"
    assert mask(text, ["tide-tables", "https://storage.example.com/public/mine"]) == text


def test_a_reading_process_can_do_nothing_else(tmp_path):
    if sys.platform != "linux" or not linux.landlock_abi():
        backend("namespaces")
    for name in ("given/one/file", "given/two/file", "other/file"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("kept")
    program = """
        import os, socket, threading
        from aeval.sandbox.readonly import confine_to_reading, narrow_reading

        def works(code):
            try:
                exec(code)
            except OSError:
                return False
            return True

        confine_to_reading(["given"])
        import sqlite3, subprocess
        f = "given/one/file"
        for code in ["open(f, 'a')", "open('given/new', 'w')", "os.chmod(f, 0)", "os.utime(f)",
                     "os.truncate(f, 0)", "subprocess.run('true')", "socket.socket()", "open('other/file')",
                     "os.remove(f)", "os.kill(os.getppid(), 0)", "os.mkdir('given/new')"]:
            assert not works(code), code

        def job():
            narrow_reading(["given/one"])
            print(works("open(f)"), works("open('given/two/file')"))

        thread = threading.Thread(target=job)
        thread.start()
        thread.join()
        print(works("open('given/two/file')"))
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True False\nTrue\n", "")
