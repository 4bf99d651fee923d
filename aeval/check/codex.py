"""Whether Codex can install what its own marketplace offers."""

import posixpath
from collections.abc import Iterator

from aeval.check import shapes
from aeval.check.manifests import is_there, misshapen, wrong_path
from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.config.nodes import DocumentError
from aeval.examine.plugins import Fields, mapping_of, read_json, text_of
from aeval.grade.findings import Finding
from aeval.hosts import CODEX_MANIFEST, CODEX_MARKETPLACE

_REFUSED = "Codex can't install the plugin."


def marketplace_faults(subject: Subject) -> Iterator[Finding]:
    if CODEX_MARKETPLACE not in subject.files:
        return
    try:
        root = read_json(subject.files[CODEX_MARKETPLACE].data, CODEX_MARKETPLACE)
        yield from misshapen(root, shapes.CODEX_MARKET, "Codex can't add the marketplace.")
        for entry in listed.items() if (listed := mapping_of(root).get("plugins")) else ():
            yield from _entry_faults(subject, mapping_of(entry))
    except DocumentError as error:
        place = CODEX_MARKETPLACE, error.line if error.file == CODEX_MARKETPLACE else 1
        title = f"Codex can't read `{error.file}`"
        yield fault_at(place, "plugin", title, f"In it, {error.cause}", key=error.file, sure=True)


def _entry_faults(subject: Subject, entry: Fields) -> Iterator[Finding]:
    source = mapping_of(entry.get("source"))
    if "path" in source and "source" not in source:
        yield wrong_path(subject, source["path"], 'needs `"source": "local"` beside it', _REFUSED)
    node = source.get("path") if text_of(source.get("source")) == "local" else entry.get("source")
    if not node or not (path := text_of(node)):
        return  # it is in another repository
    root, snapshot = subject.in_repository(path), subject.revision.snapshot
    if not path.startswith("./") and path != ".":
        yield wrong_path(subject, node, "must start with `./`", _REFUSED)
    elif not is_there(subject, root) and not any(root.startswith(each) for each in snapshot.absent):
        yield wrong_path(subject, node, "isn't in the repository", _REFUSED)
    elif data := snapshot.follow(manifest := posixpath.normpath(f"{root}/{CODEX_MANIFEST}")):
        own, name = text_of(read_json(data, manifest).mapping().get("name")), text_of(entry.get("name"))
        if own and name and own != name:
            yield wrong_path(subject, node, f"is the plugin `{own}`, and not `{name}`", _REFUSED)
