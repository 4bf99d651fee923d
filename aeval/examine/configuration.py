"""Which `aeval.yaml` is in force."""

from functools import lru_cache

from aeval.config.ci import in_merge_request
from aeval.config.documents import MOST_BYTES
from aeval.config.file import CONFIG_FILES, Config, parse_config
from aeval.errors import UsageError
from aeval.examine.base import find_base
from aeval.examine.repository import Repository
from aeval.examine.snapshots import LINK, Committed, Snapshot


@lru_cache(maxsize=8)
def read_config(repository: Repository, base: str | None) -> Config:
    """In a merge request, the base's `aeval.yaml`, so that a change can't choose its own judge."""
    if not (in_merge_request() and (commit := find_base(repository, base, True).commit)):
        return _in_working_tree(repository)
    for name in CONFIG_FILES:
        if entry := repository.git("ls-tree", commit, "--", name).split():
            linked = entry[0] == LINK
            data = Committed(repository, commit).follow(name) if linked else repository.blob(entry[2])
            try:
                return parse_config(data or b"", name)
            except UsageError:  # No change can mend the base's file, so it mustn't block its own repair.
                return Config()
    # The change that first adds the file gets its options, but can't yet exclude or suppress anything.
    first = _in_working_tree(repository)
    return Config(options=first.options, prices=first.prices, defaults=first.defaults)


def _in_working_tree(repository: Repository) -> Config:
    for name in CONFIG_FILES:
        path = repository.root / name
        if path.is_file():
            if not path.resolve().is_relative_to(repository.root):
                raise UsageError(f"{name} is a link that leaves the repository. Replace it with the file.")
            with path.open("rb") as file:
                return parse_config(file.read(MOST_BYTES + 1), name)
    return Config()


def config_in(snapshot: Snapshot) -> Config:
    for name in CONFIG_FILES:
        if name in snapshot.entries:
            if (data := snapshot.follow(name)) is None:
                raise UsageError(f"{name} is a link to no file in the repository. Replace it with the file.")
            return parse_config(data, name)
    return Config()
