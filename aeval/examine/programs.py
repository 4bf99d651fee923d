"""The command-line programs that the repository itself builds, beside its skills."""

import posixpath
import re
from functools import lru_cache

from aeval.examine.revision import Revision

_NAMED_IN = {
    # A package's manifest: the part of it that names programs, and each name there.
    "pyproject.toml": (r"(?m)^\[(?:project|tool\.poetry)\.scripts\]([^\[]{0,2000})", r'(?m)^"?([\w-]+)"? *='),
    "package.json": (r'"bin": ?\{([^{}]{0,2000})', r'"([\w-]+)" ?:'),
    "Cargo.toml": (r"(?m)^\[(?:\[bin\]|package)\]([^\[]{0,2000})", r'(?m)^name ?= ?"([\w-]+)"'),
    "go.mod": (r"(?m)^module (\S{1,200})", r"/([\w-]+)(?:/v\d{1,3})?$"),
}
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|rs|go|sh|ya?ml)$")
_NOT_BUILT = re.compile(
    r"(^|/)(node_modules|vendor|tests?|__tests__|fixtures|examples?|templates?)/|[._]test\."
)


@lru_cache(maxsize=2)
def built_programs(revision: Revision) -> frozenset[str]:
    snapshot, names = revision.snapshot, list[str]()
    for path in snapshot.entries:
        if (patterns := _NAMED_IN.get(posixpath.basename(path))) and _is_built(revision, path):
            text = snapshot.content(path).decode(errors="replace").replace("\r", "")
            names += [
                name for part in re.findall(patterns[0], text) for name in re.findall(patterns[1], part)
            ]
    return frozenset(names)


@lru_cache(maxsize=2)
def program_sources(revision: Revision) -> bytes:
    """The text of all the repository's source files, since a program's options can be defined in any.

    It is in lower case and without `-` and `_`, since parsers make `--dry-run` of `dry_run` and `dryRun`.
    """
    snapshot = revision.snapshot
    paths = sorted(path for path in snapshot.entries if _SOURCE.search(path) and _is_built(revision, path))
    return b"\n".join(snapshot.content(path).lower().translate(None, b"-_") for path in paths)


def _is_built(revision: Revision, path: str) -> bool:
    return not _NOT_BUILT.search(path) and revision.catalogue.owner(path) in (None, ".")
