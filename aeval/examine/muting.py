"""Finds the tests that a change turns off: by marking them as known failures, deleting or weakening them."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from aeval.errors import UsageError
from aeval.examine.contracts.comparison import claim, paired
from aeval.examine.contracts.fixtures import Fixtures
from aeval.examine.contracts.reader import ContractReader, Parsed
from aeval.examine.examination import Examination
from aeval.records.contract import Case, Muting, Target


def find_mutings(
    examination: Examination, target: Target, found: Parsed, is_selected: Callable[[Case], bool]
) -> Iterator[Muting]:
    """The tests that the change turns off. Trials later show whether one hides a failure."""
    known = [case for case in target.contract.cases if case.known_failure]
    has_tests = any(case.check_files for case in target.contract.cases)
    if not examination.changed or not (known or has_tests or examination.contract_changed(target)):
        return
    before, old_skill = examination.before, examination.at_base(target.skill)
    if not before or not old_skill:
        return
    places = {each.case.id: (each.node.file, each.node.line) for each in found.cases}
    for case in known:
        yield Muting("known", case, target.contract, *places[case.id])
    try:
        then = ContractReader(before.catalogue, examination.config.defaults).read(old_skill)
    except UsageError:  # the base's contract is unreadable, so none of its tests ran
        return
    fixtures = Fixtures(before.snapshot, old_skill, then.contract.paths)
    contract = target.contract if target.contract.tier else then.contract
    top = next(iter(target.contract.paths), target.skill.in_repository(target.skill.manifest)), 1
    running = {case.id: case for case in target.contract.cases}
    pairs = paired([each.case for each in then.cases], [each.case for each in found.cases])
    for written, (old, new) in zip(then.cases, pairs, strict=True):
        if not is_selected(old) or old.known_failure or (new and new.known_failure):
            continue
        place, successor = (places[new.id], running.get(new.id)) if new else (top, None)
        kept = set(map(claim, successor.assertions)) if successor else set()
        lost = tuple(each for each in old.assertions if claim(each) not in kept)
        with suppress(UsageError):  # a fixture was missing
            if not successor:
                yield Muting("left out" if new else "deleted", fixtures.attach(written), contract, *place)
            elif successor.needs_agent and not old.needs_agent:
                yield Muting("unfollowed", fixtures.attach(written), contract, *place)
            elif _trial_of(case := fixtures.attach(written)) != _trial_of(successor):
                yield Muting("weakened", case, contract, *place, successor=successor)
            elif lost:
                yield Muting(
                    "weakened", replace(case, assertions=lost), contract, *place, successor=successor
                )


def _trial_of(case: Case) -> tuple[object, ...]:
    """What a case runs, on what, against which fakes, and which tests judge it. Less can hide a failure."""
    fakes = {
        (fake.kind, fake.name): [replace(entry, source="", line=1) for entry in fake.entries]
        for fake in case.fakes
    }
    return case.follow, case.commands, case.values, case.files, case.setup, case.env, case.check_files, fakes
