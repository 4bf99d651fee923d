"""Every command writes a user's files as `apply` does."""

import os

import pytest

from aeval.errors import Unavailable
from aeval.writing import write_files


def test_a_file_keeps_its_mode_and_links_and_no_link_leads_out(tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "real").write_bytes(b"old text")
    (root / "real").chmod(0o750)
    os.link(root / "real", root / "twin")
    (root / "link").symlink_to("real")
    (root / "out").symlink_to(tmp_path)

    with pytest.raises(Unavailable, match="Remove that link"):
        write_files(root, {"link": b"lost", "out/file": b"lost"})
    assert (root / "twin").read_bytes() == b"old text" and not (tmp_path / "file").exists()

    write_files(root, {"link": b"new"})
    assert (root / "twin").read_bytes() == b"new" and (root / "link").is_symlink()
    assert (root / "real").stat().st_mode & 0o777 == 0o750


def test_init_writes_all_its_files_or_none(repo):
    repo.write({".github/workflows": "a file in the way"}).commit()

    done = repo.aeval("init", "--forge", "github")

    assert "No file was changed" in done.stderr
    assert repo.git("status", "--porcelain") == ""
