"""What differs from the base: files, and skills that were renamed or removed."""

from aeval.examine.catalogue import Catalogue
from aeval.examine.snapshots import Snapshot, hashes_to
from aeval.records.skill import Skill

ALIKE = 0.5


def changed_paths(committed: set[str], before: Snapshot | None, now: Snapshot) -> set[str]:
    """Adds uncommitted work to the committed changes, less whatever it puts back as it was."""
    changed = set(committed)
    for path in now.repository.status.uncommitted:
        (changed.discard if _is_same(path, before, now) and path not in now.absent else changed.add)(path)
    return changed


def changed_in_submodules(before: Snapshot | None, now: Snapshot) -> set[str]:
    return {
        path for path in {*now.inner, *(before.inner if before else ())} if not _is_same(path, before, now)
    }


def _is_same(path: str, before: Snapshot | None, now: Snapshot) -> bool:
    old, new = before.entries.get(path) if before else None, now.entries.get(path)
    if old and new and not new.blob:
        return old.mode == new.mode and hashes_to(now.read(path), old.blob)
    return old == new


def is_alike(one: bytes, other: bytes) -> bool:
    return _likeness(_lines_in(one), _lines_in(other)) >= ALIKE


def _likeness(one: set[bytes], other: set[bytes]) -> float:
    return len(one & other) / (len(one | other) or 1)


def find_renames(before: Catalogue, now: Catalogue, gone: list[str], new: list[str]) -> dict[str, str]:
    """The old path of each moved skill, by its new one. A skill keeps its name or most of its text."""
    renames: dict[str, str] = {}
    if not gone or not new:
        return renames
    left = {path: before.skill(path) for path in gone}
    for path in new:
        skill = now.skill(path)
        if old := next((old for old in left.values() if old.name == skill.name), None):
            renames[path] = left.pop(old.path).path
    texts = {path: _lines(before, skill) for path, skill in left.items()}
    for path in new:
        if path not in renames and texts:
            lines = _lines(now, now.skill(path))
            likeness, best = max((_likeness(lines, old), at) for at, old in texts.items())
            if likeness >= ALIKE:
                renames[path] = best
                del texts[best]
    return renames


def _lines(catalogue: Catalogue, skill: Skill) -> set[bytes]:
    return _lines_in(catalogue.snapshot.content(skill.in_repository(skill.manifest)))


def _lines_in(text: bytes) -> set[bytes]:
    return {
        line
        for line in map(bytes.strip, text.splitlines())
        if line.strip(b"-`") and not line.startswith(b"name:")
    }
