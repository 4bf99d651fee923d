"""The phase's entry point. It imports little, since most of the time nothing has changed."""

from aeval.config.ci import in_merge_request
from aeval.errors import UsageError
from aeval.examine.base import Base, find_base, refuse_empty_range
from aeval.examine.examination import Examination
from aeval.examine.repository import Repository
from aeval.records.settings import Selection


def examine(repository: Repository, selection: Selection) -> Examination:
    by_change = not selection.paths and not selection.all and selection.files is None
    try:
        base = find_base(repository, selection.base, by_change or bool(selection.base) or in_merge_request())
    except UsageError:
        if by_change or selection.base:
            raise
        base = Base()
    if by_change:
        refuse_empty_range(repository, base)
    examination = Examination(repository, selection, base)
    if not by_change or examination.changed or selection.cases:
        from aeval.examine.targets import choose_targets

        choose_targets(examination, selection)
    return examination
