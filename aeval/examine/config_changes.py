"""`aeval.yaml` as a part of the change: what it gives the skills, and which ones it lets in."""

from aeval.config.file import CONFIG_FILES
from aeval.errors import UsageError
from aeval.examine.catalogue import is_excluded
from aeval.examine.configuration import config_in
from aeval.examine.examination import Examination


def skills_affected(examination: Examination) -> dict[str, str]:
    """The skills that a change to `aeval.yaml` selects: the reason for each, by its path."""
    now, before = examination.now, examination.before
    files = {*CONFIG_FILES, *map(now.snapshot.resolve, CONFIG_FILES)}
    if not before or files.isdisjoint(examination.changed):
        return {}
    wanted = [path for path in now.catalogue.paths if not is_excluded(path, examination.proposed_exclude)]
    try:
        old = config_in(before.snapshot)
    except UsageError:
        return dict.fromkeys(wanted, "aeval.yaml was unreadable")
    was, given = (
        {key: node.data() for key, node in each.defaults.items()} for each in (old, examination.config)
    )
    if keys := sorted(key for key in was | given if was.get(key) != given.get(key)):
        return dict.fromkeys(wanted, f"aeval.yaml changed its {', '.join(keys)}")
    let_in = (path for path in now.catalogue.paths if is_excluded(path, old.exclude))
    return dict.fromkeys(let_in, "aeval.yaml no longer excludes it")
