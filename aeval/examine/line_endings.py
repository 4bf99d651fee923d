"""Which files a fresh clone has with CRLF, because the repository's `.gitattributes` ask for that."""

import os
import re
import tempfile
from collections.abc import Iterable

from aeval.examine.repository import Repository

ATTRIBUTES = ".gitattributes"


def crlf_paths(repository: Repository, commit: str | None, paths: Iterable[str]) -> dict[str, bool]:
    """The paths that get CRLF, each with whether only if git finds it to be text.

    With no commit, the attributes are those of the working tree.
    """
    listed = b"\0".join(map(os.fsencode, paths))
    # The user's own attributes file doesn't travel with a clone.
    env = {"GIT_ATTR_NOSYSTEM": "1"}
    asked = ["-c", f"core.attributesFile={os.devnull}", "check-attr", "-z", "--stdin", "text", "eol"]
    with tempfile.TemporaryDirectory() as folder:
        if commit:
            env["GIT_INDEX_FILE"] = f"{folder}/index"
            repository.git("read-tree", commit, env=env)
        said = repository.git(*asked, *["--cached"] * bool(commit), stdin=listed, env=env).split("\0")
    return {
        path: text == "auto"
        for path, text, eol in zip(said[0::6], said[2::6], said[5::6], strict=False)
        if eol == "crlf" and text != "unset"
    }


def with_crlf(data: bytes, *, if_text: bool) -> bytes:
    if if_text and (b"\0" in data or b"\r" in data):
        return data
    return re.sub(rb"(?<!\r)\n", b"\r\n", data)
