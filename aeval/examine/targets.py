"""Turns a change, or the user's paths, into skills with their cases fixed."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from aeval.config.nodes import nearest, plain_key
from aeval.config.quoting import quoted
from aeval.errors import UsageError
from aeval.examine.catalogue import CONTRACT, fold
from aeval.examine.changes import find_renames
from aeval.examine.config_changes import skills_affected
from aeval.examine.contracts.comparison import compare_assertions, paired
from aeval.examine.contracts.fixtures import Fixtures
from aeval.examine.contracts.reader import Parsed
from aeval.examine.dependents import Use, find_former_uses, find_uses
from aeval.examine.dropouts import find_dropouts
from aeval.examine.examination import Examination
from aeval.examine.muting import find_mutings
from aeval.examine.names import find_losses, skills_naming
from aeval.examine.plugin_changes import plugins_to_check, skills_of_changed_plugins
from aeval.examine.revision import Revision
from aeval.examine.shards import share
from aeval.paths import ancestors, is_manifest, is_within, parent
from aeval.records.contract import Case, Target
from aeval.records.settings import Selection
from aeval.records.skill import Skill

MOST_PROBLEMS = 5


def choose_targets(examination: Examination, selection: Selection) -> None:
    now = examination.now
    gone = _find_moves(examination)
    _keep_central_contracts(examination)
    if not selection.paths and (not examination.shard or examination.shard.index == 1):
        examination.dropouts = find_dropouts(examination, gone, everything=selection.all)
        dropped = {each.path for each in examination.dropouts}
        examination.removed = [path for path in examination.removed if path not in dropped]
    examination.losses = find_losses(examination, gone)
    dependents: dict[str, list[str]] = {}
    touched = examination.changed
    if selection.paths:
        reasons = {path: "named" for given in selection.paths for path in _named(examination, given)}
        touched = {_in_repository(examination, given) for given in selection.paths}
    elif selection.all:
        reasons = dict.fromkeys(now.catalogue.paths, "all")
    else:
        reasons = skills_affected(examination) | _changed_skills(examination)
        if selection.files is not None:
            reasons = dict.fromkeys(reasons, "named")
        for use in (*find_uses(now, examination.changed, gone), *_uses_of_deleted(examination)):
            reasons.setdefault(use.user, f"uses {use.used} ({use.how})")
            dependents.setdefault(use.used, []).append(use.user)
        reasons = (
            skills_of_changed_plugins(examination) | skills_naming(now, examination.losses.names) | reasons
        )
    if not (selection.cases or selection.tags or (examination.shard and examination.shard.index > 1)):
        touched = {"."} if selection.all else touched
        folders = plugins_to_check(examination, touched, reasons, named=bool(selection.paths))
        why = (
            "named"
            if selection.paths or selection.files is not None
            else "all"
            if selection.all
            else "changed"
        )
        examination.plugins = [Target(unit, why) for unit in map(now.catalogue.plugins.unit, folders) if unit]
    parsed = {path: _parse(now, now.catalogue.skill(path)) for path in sorted(reasons)}
    _refuse_unknown_names(now, selection, parsed.values())
    examination.notes = now.contracts.foreign.notes([*parsed, None] if selection.all else parsed)
    if selection.cases or selection.tags:
        # A skill with no contract has no case that could have been asked for.
        parsed = {
            path: found for path, found in parsed.items() if isinstance(found, str) or found.contract.tier
        }
    if examination.shard:
        ours = share({path: _weight(found, selection) for path, found in parsed.items()}, examination.shard)
        parsed = {path: found for path, found in parsed.items() if path in ours}
    for path, found in parsed.items():
        target = Target(
            now.catalogue.skill(path), reasons[path], dependents=tuple(sorted(dependents.get(path, ())))
        )
        examination.targets.append(_with_cases(examination, target, found, selection))


def _in_repository(examination: Examination, given: str) -> str:
    folder, name = os.path.split(given)
    return os.path.relpath(Path(os.path.realpath(folder), name), examination.repository.root)


def _named(examination: Examination, given: str) -> list[str]:
    """The skills that a PATH argument means. A plugin's own file means its skills, if it has any."""
    catalogue, path = examination.now.catalogue, _in_repository(examination, given)
    try:
        return skills_at(examination.now, given)
    except UsageError:
        root = next((at for at in (path, *ancestors(path)) if at in catalogue.plugins.folders), None)
        if not root or not examination.now.snapshot.exists(path):
            raise
        return [skill for skill in catalogue.paths if is_within(skill, root)]


def skills_at(revision: Revision, given: str) -> list[str]:
    """The skills meant by a skill's folder, a file of it, its name or a folder of skills."""
    catalogue, root = revision.catalogue, revision.snapshot.repository.root
    # From the current folder, as a shell means it; else from the root, as our own output gives it.
    full = Path(os.path.realpath(given if os.path.lexists(given) else root / given))
    if not os.path.lexists(full) and (named := catalogue.named(given.rstrip("/"))):
        return [named]
    if not full.is_relative_to(root):
        raise UsageError(
            f"{given} is outside the repository at {root}. Run aeval from that skill's repository."
        )
    path = full.relative_to(root).as_posix()
    if not os.path.lexists(full):
        if alike := [folder for folder in catalogue.paths if fold(folder) == fold(path)]:
            return alike
        shown = quoted(given) if re.search("[@=]", given) else given  # as a value that follows `--allow NAME`
        raise UsageError(f"{shown} doesn't exist. {nearest(path, catalogue.paths)}")
    for folder in (path, os.path.dirname(path) if is_manifest(path) else path):
        if folder in catalogue.manifests:
            return [folder]
    held = [folder for folder in catalogue.paths if is_within(folder, path)]
    found = held or revision.contracts.governed_by(path) or list(filter(None, [catalogue.owner(path)]))
    if not found:
        raise UsageError(f"{given} holds no SKILL.md, or git ignores it. `aeval list` shows the skills.")
    return found


def _uses_of_deleted(examination: Examination) -> list[Use]:
    now = examination.now
    deleted = {
        path for path in examination.changed - now.snapshot.entries.keys() if not now.catalogue.owner(path)
    }
    before = examination.before if deleted else None
    return (
        [use for use in find_former_uses(before, deleted) if use.user in now.catalogue.paths]
        if before
        else []
    )


def _find_moves(examination: Examination) -> list[Skill]:
    """Notes which skills moved and which were removed, and returns both as they were."""
    touched = {parent(path) for path in examination.changed if is_manifest(path)}
    now = examination.now.catalogue
    # What a link leads to can go while the link stays as it was.
    touched |= {parent(path) for path in now.snapshot.links if is_manifest(path) and examination.changed}
    if any(path not in now.manifests for path in touched) and examination.before:
        before = examination.before.catalogue
        gone = sorted(path for path in touched if path in before.paths and path not in now.manifests)
        new = sorted(path for path in touched if path in now.paths and path not in before.manifests)
        examination.renames = find_renames(before, now, gone, new)
        examination.removed = sorted(set(gone) - set(examination.renames.values()))
        return [before.skill(path) for path in gone]
    return []


def _keep_central_contracts(examination: Examination) -> None:
    """Lets a renamed skill keep the central contract that still has its old name."""
    now, before = examination.now, examination.before
    touched = (parent(path) for path in examination.changed if is_manifest(path))
    for path in touched if now.contracts.central else ():
        skill = now.catalogue.skill(path) if path in now.catalogue.paths else None
        if skill and not now.contracts.locate(skill)[0] and before and (old := examination.at_base(skill)):
            tier, files = before.contracts.locate(old)
            if (
                tier == "central"
                and files[0] in now.snapshot.entries
                and not now.contracts.namesakes(files[0])
            ):
                now.contracts.adopted[path] = files[0]


def _changed_skills(examination: Examination) -> dict[str, str]:
    now = examination.now
    reasons: dict[str, str] = {}
    for path in sorted(examination.changed):
        if now.contracts.central_key(path):
            for skill in now.contracts.governed_by(path):
                reasons.setdefault(skill, f"its contract {path} changed")
        elif owner := now.catalogue.owner(path):
            reasons[owner] = "changed"
        else:
            for skill in now.contracts.foreign.users(path):
                reasons.setdefault(skill, f"its contract {path} changed")
    return reasons | {path: f"moved from {old}" for path, old in examination.renames.items()}


def _parse(revision: Revision, skill: Skill) -> Parsed | str:
    """A contract, or why it can't be read."""
    try:
        return revision.contracts.read(skill)
    except UsageError as error:
        return str(error)


def _cases(parsed: Iterable[Parsed | str]) -> list[Case]:
    return [written.case for found in parsed if not isinstance(found, str) for written in found.cases]


def _is_selected(case: Case, selection: Selection) -> bool:
    tags = set(map(fold, case.all_tags))
    return (
        (not selection.cases or fold(case.id) in map(fold, selection.cases))
        and (not selection.tags or not tags.isdisjoint(map(fold, selection.tags)))
        and tags.isdisjoint(map(fold, selection.skip_tags))
    )


def _weight(found: Parsed | str, selection: Selection) -> int:
    return max(1, sum(case.trials or 1 for case in _cases([found]) if _is_selected(case, selection)))


def _refuse_unknown_names(revision: Revision, selection: Selection, parsed: Collection[Parsed | str]) -> None:
    """Refuses a --case or --tag that nothing has. It would select nothing, and so pass."""
    if any(isinstance(found, str) for found in parsed):
        return  # the name may be in the contract that can't be read, and that exits 2 already
    ids = [case.id for case in _cases(parsed)]
    for id in selection.cases:
        if fold(id) not in map(fold, ids):
            remedy = nearest(id, ids) if ids else "Name the skill's folder too."
            raise UsageError(f"No selected skill has a case `{id}`. {remedy}")
    for tag in selection.tags:
        if not any(fold(tag) in map(fold, case.all_tags) for case in _cases(parsed)):
            everywhere = _cases(_parse(revision, skill) for skill in revision.catalogue.all())
            tags = [known for case in everywhere for known in case.tags]
            if fold(tag) not in map(fold, tags):
                written = [known for known in tags if not known.endswith((CONTRACT, ".json"))]
                remedy = nearest(tag, written) if written else "Give cases their `tags` in the contract."
                raise UsageError(f"No case in this repository has the tag `{tag}`. {remedy}")


def _with_cases(
    examination: Examination, target: Target, found: Parsed | str, selection: Selection
) -> Target:
    now, skill = examination.now, target.skill
    if isinstance(found, str):
        return replace(target, contract=now.contracts.salvage(skill), problem=found)
    chosen = [written for written in found.cases if _is_selected(written.case, selection)]
    fixtures, cases, problems = Fixtures(now.snapshot, skill, found.contract.paths), [], []
    for written in chosen:
        try:
            cases.append(fixtures.attach(written))
        except UsageError as error:
            cases.append(written.case)
            problems.append(str(error))
    target = replace(
        target,
        contract=replace(found.contract, cases=tuple(cases)),
        deselected=len(found.cases) - len(chosen),
        problem="\n".join(problems[:MOST_PROBLEMS]) or None,
    )
    mutings = find_mutings(examination, target, found, lambda case: _is_selected(case, selection))
    return _beside_the_base(examination, replace(target, mutings=tuple(mutings)), found)


def _beside_the_base(examination: Examination, target: Target, found: Parsed) -> Target:
    """Adds what the change took out of its contract."""
    if not examination.changed or not examination.contract_changed(target):
        return target
    old, proposed, path = examination.at_base(target.skill), examination.proposed, target.skill.path
    if old is None or examination.before is None or path not in proposed.catalogue.manifests:
        return target
    after = _parse(proposed, proposed.catalogue.skill(path)) if examination.source_head else found
    was, now = _cases([_parse(examination.before, old)]), _cases([after])
    # `follow: []` says that it is meant.
    silent = {each.case.id for each in found.cases if "follow" not in map(plain_key, each.node.mapping())}
    return replace(
        target,
        assertion_changes=compare_assertions(was, now),
        unfollowed=tuple(
            new.id
            for old, new in paired(was, now)
            if new and new.id in silent and new.needs_agent and not old.needs_agent
        ),
    )
