"""What Examine finds: the change, and the skills that it selects. Some imports are late, for speed."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from aeval.config.ci import in_merge_request
from aeval.examine.base import Base
from aeval.examine.configuration import config_in, read_config
from aeval.examine.line_endings import ATTRIBUTES
from aeval.examine.repository import DELETED, Repository
from aeval.examine.shards import parse_shard
from aeval.examine.snapshots import Committed, WorkingTree
from aeval.paths import ancestors
from aeval.records.contract import Target
from aeval.records.losses import Losses
from aeval.records.result import SkillResult
from aeval.records.settings import Selection
from aeval.records.skill import Bundle, File, Skill, Tree

if TYPE_CHECKING:
    from aeval.examine.revision import Revision

ROLES = ".agent/rules/roles"


class Examination:
    """The selected skills, and the way to their files. Safe to read from several threads."""

    def __init__(self, repository: Repository, selection: Selection, base: Base) -> None:
        self.repository = repository
        self.base, self.source_head = base
        self._has_named_base = bool(selection.base)
        self.shard = selection.shard or parse_shard(None)
        self.config = read_config(repository, selection.base)
        self.proposed_exclude = self.config.exclude
        if in_merge_request():
            # The base's file decides the gate, but what the skills are given is part of the change.
            proposed = config_in(self._working_tree)
            still = tuple(pattern for pattern in self.config.exclude if pattern in proposed.exclude)
            self.config = replace(self.config, defaults=proposed.defaults, exclude=still)
            self.proposed_exclude = proposed.exclude
        self.dropouts: list[SkillResult] = []
        self.notes: list[str] = []
        """Warnings about eval files whose cases don't run."""
        self._files = selection.files
        self.targets: list[Target] = []
        self.plugins: list[Target] = []
        """The plugins and marketplaces whose own parts are to be checked."""
        self.losses = Losses()
        self.removed: list[str] = []
        self.renames: dict[str, str] = {}
        """Each moved skill's path at the base."""

    def bundle(self, target: Target, *, neighbours: bool = False, whole: bool = True) -> Bundle:
        return self.now.bundler.bundle(target.skill, target.contract, neighbours=neighbours, whole=whole)

    def base_bundle(self, target: Target, *, neighbours: bool = False, whole: bool = True) -> Bundle | None:
        """The skill as it was, installed with what today's contract asks for."""
        old = self.at_base(target.skill)
        if old is None or self.before is None:
            return None
        return self.before.bundler.bundle(old, target.contract, neighbours=neighbours, whole=whole)

    def at_base(self, skill: Skill) -> Skill | None:
        if skill.is_plugin:
            return self.before.catalogue.plugins.unit(skill.path) if self.before else None
        path = self.renames.get(skill.path, skill.path)
        if self.before and path in self.before.catalogue.manifests:
            return self.before.catalogue.skill(path)
        return None

    def answers_for_the_change(self, reason: str) -> bool:
        """Whether only what the change broke blocks. Not with a path or --all, and no base."""
        return in_merge_request() or self._has_named_base or reason not in {"named", "all"}

    def contract_changed(self, target: Target) -> bool:
        """Whether the change touches the skill's contract or its fixtures."""
        paths = {*target.contract.paths, target.skill.in_repository("evals")}
        paths |= {self.now.snapshot.resolve(path) or path for path in target.contract.paths}
        if self._deletes_files and self.before and (old := self.at_base(target.skill)):
            paths.update(self.before.contracts.locate(old)[1])
        return not self._touched.isdisjoint(paths)

    def roles(self) -> Tree:
        """The repository's role files."""
        files = self.now.snapshot
        folder = files.resolve(ROLES) or ROLES
        return {
            path: File(data)
            for path in files.under(folder)
            if path.lower().endswith(".md")
            and "/" not in path[len(folder) + 1 :]
            and (data := files.follow(path))
        }

    @cached_property
    def changed(self) -> set[str]:
        """Every path that differs from the base. With no base, those that differ from HEAD."""
        if self._files is not None:  # A hook isn't told of deleted files.
            deleted = {path for path, mode in self.repository.status.uncommitted.items() if mode == DELETED}
            return deleted | {os.path.relpath(path, self.repository.root) for path in self._files}
        tip, changed = self.source_head or self.repository.head, set()
        if self.base and tip and self.base != tip:
            options = ("-r", "-z", "--name-only", "--ignore-submodules=none")
            changed = set(self.repository.git("diff-tree", *options, self.base, tip).split("\0")[:-1])
        if not changed and not self.repository.dirty:
            return changed
        from aeval.examine.changes import changed_in_submodules, changed_paths

        if self.repository.dirty:
            changed = changed_paths(changed, self.before.snapshot if self.before else None, self.now.snapshot)
        if self.now.snapshot.submodules:
            changed |= changed_in_submodules(
                self.before.snapshot if self.before else None, self.proposed.snapshot
            )
        if self.before and any(path.endswith(ATTRIBUTES) for path in changed):
            changed |= self.before.snapshot.crlf.keys() ^ self.proposed.snapshot.crlf.keys()
        return changed

    @cached_property
    def _touched(self) -> set[str]:
        """The changed paths, and the folders that hold them."""
        return {at for path in self.changed for at in (path, *ancestors(path))}

    @cached_property
    def _deletes_files(self) -> bool:
        return not self.changed <= self.now.snapshot.entries.keys()

    @cached_property
    def now(self) -> "Revision":
        from aeval.examine.revision import Revision

        return Revision(self._working_tree, self.config)

    @cached_property
    def _working_tree(self) -> WorkingTree:
        return WorkingTree(self.repository)

    @cached_property
    def before(self) -> "Revision | None":
        return self._revision_at(self.base) if self.base else None

    @cached_property
    def proposed(self) -> "Revision":
        """The merge request's own head. The checkout may be its merge, which has others' changes too."""
        return self._revision_at(self.source_head) if self.source_head else self.now

    def _revision_at(self, commit: str) -> "Revision":
        from aeval.examine.revision import Revision

        # Today's defaults may name files that weren't there then.
        return Revision(Committed(self.repository, commit), replace(self.config, defaults={}))
