"""Keeps what a trial left behind, for people to look at after its folder is gone."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from aeval.execute.snapshot import BULK
from aeval.install.installer import Installation
from aeval.records.transcript import Transcript
from aeval.sandbox import files
from aeval.sandbox.masking import cleaned_record, mask
from aeval.store import OUTPUTS, TRANSCRIPT, encode, write_atomically

MAX_FILES = 1000
MAX_BYTES = 32 << 20
_NAMES = ("tool", "kind", "outcome", "ending")


def save_outputs(
    installation: Installation, transcript: Transcript, folder: Path, secrets: Iterable[str]
) -> None:
    """Writes the transcript, and as many as fit of the files that the steps left in the workspace."""
    secrets = tuple(secrets)
    # What was observed is masked already, but not what a contract or a model wrote.
    stored = cleaned_record(transcript, secrets, _NAMES) if secrets else transcript
    write_atomically(folder / TRANSCRIPT, encode(stored))
    files.remove_tree(folder / OUTPUTS)
    written = islice(_written(installation.workspace, transcript), MAX_FILES)
    if paths := [path for path in written if mask(path, secrets) == path]:
        # A trial that was given no secret can't have written one, so none of its files need be withheld.
        unconfined = installation.policy.backend.name == "none"
        given = secrets if set(secrets) & set(installation.policy.env.values()) or unconfined else ()
        files.copy_out(installation.workspace, paths, folder / OUTPUTS, secrets=given, limit=MAX_BYTES)


def _written(workspace: Path, transcript: Transcript) -> Iterator[str]:
    changes = [change for step in transcript.steps for change in step.changes if change.kind != "deleted"]
    changes = [change for change in changes if not change.path.startswith("..")]
    paths = {change.path: None for change in changes if not change.folder}
    yield from (path for path in paths if os.path.lexists(workspace / path))
    # A folder with too many changes to list is reported as one.
    for folder in {change.path: None for change in changes if change.folder and change.kind != "mode"}:
        if not _is_bulk(workspace, folder):
            with suppress(OSError):
                for path, status in files.walk(workspace, folder, skip=lambda at: _is_bulk(workspace, at)):
                    if stat.S_ISREG(status.st_mode) and path not in paths:
                        paths[path] = None
                        yield path


def _is_bulk(workspace: Path, folder: str) -> bool:
    return folder.rpartition("/")[2] in BULK or os.path.lexists(workspace / folder / "pyvenv.cfg")
