"""Reads the recordings at the paths that were given, and no other file."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path

from aeval.errors import UsageError
from aeval.review.formats import atif, claude_code, codex
from aeval.review.recording import Event, Recording, as_object

MOST_BYTES = 256 << 20
_SUFFIXES = (".jsonl", ".json", ".txt")
_KINDS = "Claude Code's sessions and `stream-json`, Codex's rollouts, or ATIF"


def read_recordings(paths: tuple[str, ...], notes: list[str]) -> Iterator[Recording]:
    """Yields one at a time, since a folder may hold months of them. `notes` gets the files passed over."""
    named = {Path(os.path.abspath(path)) for path in paths}
    files = dict.fromkeys(Path(os.path.abspath(file)) for path in paths for file in _files_at(Path(path)))
    delegates: dict[Path, dict[str, Path]] = {}
    for file in (each for each in files if each.parent.name == "subagents" and each.suffix == ".jsonl"):
        session, meta = Path(f"{file.parent.parent}.jsonl"), file.with_suffix(".meta.json")
        if session in files and meta in files and (call := as_object(meta.read_bytes()).get("toolUseId")):
            delegates.setdefault(session, {})[str(call)] = file
    joined, found = {file for each in delegates.values() for file in each.values()}, False
    for file in (each for each in files if each not in joined):
        try:
            own = {call: _read(each, {}).events for call, each in delegates.get(file, {}).items()}
            recording = _read(file, own)
        except UsageError as error:
            if file in named:
                raise
            notes.append(str(error))
            continue
        if recording.events:
            found = True
            yield recording
        elif file in named:
            raise UsageError(
                f"{os.path.relpath(file)} has no agent's work that aeval can read. Give {_KINDS}."
            )
    if not found:
        raise UsageError(f"There is no recording in {', '.join(paths)}. Give {_KINDS}.")


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise UsageError(f"{path} doesn't exist. Give a recording, or a folder of them.")
    if not path.is_dir():
        return [path]
    found = (each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES)
    return sorted(each for each in found if each.is_file() and not each.is_symlink())


def _read(file: Path, delegates: dict[str, list[Event]]) -> Recording:
    name = os.path.relpath(file)
    try:
        if file.stat().st_size > MOST_BYTES:
            raise UsageError(f"{name} is larger than the limit of {MOST_BYTES >> 20} MB. Split it.")
        data = file.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise UsageError(f"{name} can't be read: {error.strerror}.") from None
    if str((whole := as_object(data)).get("schema_version")).startswith("ATIF"):
        return Recording(str(file), "an agent", list(atif.read([whole])))
    rows = list(filter(None, map(as_object, data.splitlines())))
    if any(row.get("type") == "session_meta" for row in rows):
        return Recording(str(file), "Codex", list(codex.read(rows)))
    return Recording(str(file), "Claude Code", list(claude_code.read(rows, delegates)))
