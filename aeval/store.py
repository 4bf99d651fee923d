"""A run's folder: `result.json`, and each trial's transcript and outputs."""

import fcntl
import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from aeval.errors import UsageError
from aeval.records.result import Result

DEFAULT_FOLDER = ".aeval"
RESULT = "result.json"
TRIALS = "trials"
TRANSCRIPT = "transcript.json"
OUTPUTS = "outputs"
HTML = "report.html"
JUNIT = "junit.xml"
CODE_QUALITY = "codequality.json"


def project_root() -> Path:
    """Found without git, since some commands also work on downloaded artifacts, outside any repository."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def default_folder() -> Path:
    return Path(os.environ.get("AEVAL_OUT", "").strip() or project_root() / DEFAULT_FOLDER)


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, whenever we are killed and however full the disk is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """The kernel drops this lock when its holder dies, so a kill leaves nothing to clean up."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def make_ignored(folder: Path) -> None:
    """Creates a folder that git ignores. One that already holds the user's files is left as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.name == DEFAULT_FOLDER or not any(folder.iterdir()):
        write_atomically(folder / ".gitignore", b"*\n")


def trim_cache(folder: Path, most_files: int, most_bytes: float = math.inf) -> None:
    """Deletes the files that were touched longest ago, until the rest fit. Never raises."""
    files, total = [], 0
    with suppress(OSError):
        for file in list(os.scandir(folder)):
            with suppress(OSError):  # another run may be trimming too
                files.append((file.stat().st_mtime, file.stat().st_size, file.path))
    for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
        total += size
        if total > most_bytes or count > most_files:
            with suppress(OSError):
                os.unlink(path)


def encode(value: object) -> bytes:
    """As indented JSON."""
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def refuse_others_result(folder: Path) -> None:
    """Raises if saving in this folder would replace a `result.json` that some other program wrote."""
    file = folder / RESULT
    if (
        folder.name != DEFAULT_FOLDER
        and file.is_file()
        and b'"schema"' not in (data := file.read_bytes())
        and data
    ):
        raise UsageError(f"{file} isn't aeval's, and would be replaced. Move it, or give another --out.")


def save(result: Result, folder: Path) -> None:
    make_ignored(folder)
    write_atomically(folder / RESULT, encode(result))


def locate(path: Path | None) -> Path:
    """A `result.json`, given the file or its folder. By default, the last run's."""
    path = path or default_folder()
    return path / RESULT if path.is_dir() or path.suffix != ".json" else path


def load(path: Path) -> Result:
    """Reads a `result.json`, given the file or its folder."""
    file = locate(path)
    try:
        return msgspec.json.decode(file.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=Result)
    except FileNotFoundError:
        raise UsageError(f"{file} doesn't exist. Run `aeval run` or `aeval check` first.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{file} isn't an aeval result ({error}). Run `aeval run` again.") from None
