"""Skills and contracts that are still in the repository, but that nothing would test or read any more."""

import posixpath
from collections.abc import Iterator

from aeval.examine.catalogue import CONTRACT, is_excluded
from aeval.examine.changes import is_alike
from aeval.examine.contracts.reader import LISTS_CASES
from aeval.examine.examination import Examination
from aeval.paths import ancestors, is_manifest, stem
from aeval.records.result import Cause, SkillResult
from aeval.records.skill import Skill

_OR_EXCLUDE = "or name it under `exclude` in aeval.yaml"


def find_dropouts(examination: Examination, gone: list[Skill], *, everything: bool) -> list[SkillResult]:
    """An error for each that the change caused, or with `everything` for all that can be seen.

    `gone` are the skills that were removed or moved, as they were at the base.
    """
    found = {}
    reasons: list[tuple[Cause, Iterator[tuple[str, str]]]] = [
        ("environment", _absent_submodules(examination, everything)),
        ("contract", _embedded_repositories(examination, everything)),
        ("contract", _without_manifest(examination, gone)),
        ("contract", _mislaid_contracts(examination)),
        ("contract", _contracts_of_nothing(examination, everything)),
    ]
    for cause, pairs in reasons:
        for path, reason in pairs:
            if path not in found and not is_excluded(path, examination.proposed_exclude):
                found[path] = SkillResult(
                    name=stem(path),
                    path=path,
                    verdict="error",
                    cause=cause,
                    reason=reason,
                    selected="dropped out",
                )
    return list(found.values())


def _absent_submodules(examination: Examination, everything: bool) -> Iterator[tuple[str, str]]:
    for path in examination.now.snapshot.absent:
        if everything or path in examination.changed:
            remedy = "Run `git submodule update --init --recursive` (in CI, have the job check it out)"
            yield (
                path,
                f"This submodule isn't checked out, so its skills can't be tested. {remedy}, {_OR_EXCLUDE}.",
            )


def _embedded_repositories(examination: Examination, everything: bool) -> Iterator[tuple[str, str]]:
    """Skills that were cloned into place and added with their `.git`."""
    for path in examination.now.snapshot.unfetchable:
        skills = "skills" in path.split("/") or (examination.repository.root / path / "SKILL.md").exists()
        if skills and (everything or path in examination.changed):
            remedy = f"Commit its files without its .git, use `git submodule add`, {_OR_EXCLUDE}"
            yield (
                path,
                f"git holds only a link to this repository, so a clone gets an empty folder. {remedy}.",
            )


def _without_manifest(examination: Examination, gone: list[Skill]) -> Iterator[tuple[str, str]]:
    """Skills that lost their SKILL.md but not their other files, which is seldom a deliberate deletion."""
    now, before = examination.now, examination.before
    files = now.snapshot
    for skill in gone:
        if skill.path not in examination.removed or not before:
            continue
        manifest = skill.in_repository(skill.manifest)
        if manifest in files.links and files.follow(manifest) is None:
            yield skill.path, f"{manifest} is a link that leads to no file in the repository. Mend the link."
            continue
        text = before.snapshot.content(manifest)
        left = [
            path
            for path in files.under(skill.path)
            if now.catalogue.owner(path) in (None, ".", *ancestors(skill.path))
        ]
        new = (
            path
            for path in left
            if path in examination.changed and posixpath.dirname(path) == posixpath.dirname(manifest)
        )
        if misnamed := next((path for path in new if is_alike(text, files.content(path))), None):
            yield skill.path, f"No host loads {misnamed}. Name it SKILL.md again."
        elif skill.path != "." and any(path.startswith(f"{skill.path}/scripts/") for path in left):
            remedy = f"Restore it, delete the rest, {_OR_EXCLUDE}"
            yield (
                skill.path,
                f"{manifest} is gone, or git ignores it, but the skill's scripts remain. {remedy}.",
            )


def _mislaid_contracts(examination: Examination) -> Iterator[tuple[str, str]]:
    """Contracts that the change moved to where none is read."""
    now, before = examination.now, examination.before
    deleted = sorted(path for path in examination.changed if path not in now.snapshot.entries)
    lost = [path for path in deleted if now.contracts.is_contract(path)]
    if not lost or not before:
        return
    new = [
        path
        for path in examination.changed
        if path in now.snapshot.entries and path not in before.snapshot.entries
    ]
    texts = {path: now.snapshot.content(path) for path in sorted(new) if not now.contracts.is_contract(path)}
    for path in lost:
        owner, old = before.catalogue.owner(path), before.snapshot.content(path)
        if owner in examination.removed or not (owner or before.contracts.governed_by(path)):
            continue
        if moved := next((at for at, text in texts.items() if is_alike(old, text)), None):
            yield (
                moved,
                f"This was the contract {path}, and none is read from here. Move it back, or delete it.",
            )


def _contracts_of_nothing(examination: Examination, everything: bool) -> Iterator[tuple[str, str]]:
    now, before, changed = examination.now, examination.before, examination.changed
    contracts = now.contracts
    lost = {*examination.removed, *examination.renames.values()}
    for folder in sorted(contracts.folders - now.catalogue.manifests.keys()):
        own = contracts.own_files(folder)
        ours = [path for path in own if path.lower().endswith(CONTRACT) and (everything or path in changed)]
        has_cases = any(_has_cases(examination, path) for path in ours)
        if (own and folder in lost) or (has_cases and not now.catalogue.is_fixture(folder)):
            remedy = f"Add one, move or delete the contract, {_OR_EXCLUDE}"
            yield folder, f"{own[0]} tests nothing, since there is no SKILL.md beside it. {remedy}."
    if not (everything or lost or any(map(is_manifest, changed)) or any(map(contracts.is_contract, changed))):
        return
    for path in contracts.central.values():
        if contracts.namesakes(path) or not _has_cases(examination, path):
            continue
        if everything or path in changed or (before and before.contracts.namesakes(path)):
            heirs = [
                now.catalogue.skill(at).name for at, adopted in contracts.adopted.items() if adopted == path
            ]
            to = f"{heirs[0]}{posixpath.splitext(path)[1]}" if heirs else "its skill's name"
            yield (
                path,
                f"No skill is called `{stem(path)}`. Rename this contract to {to}, or delete it.",
            )


def _has_cases(examination: Examination, path: str) -> bool:
    return bool(LISTS_CASES.search(examination.now.snapshot.content(path)))
