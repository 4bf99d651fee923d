"""One version of a skill as `check` sees it, and what it may find there."""

import posixpath
from collections.abc import Callable
from functools import cached_property, lru_cache

from msgspec import Struct

from aeval.check.manuals import manual_of
from aeval.documented.manual import Documented, Manual
from aeval.documented.rendering import text_variables
from aeval.examine.revision import Revision
from aeval.paths import is_within
from aeval.records.contract import Contract
from aeval.records.losses import Losses
from aeval.records.skill import Bundle

NO_LOSSES = Losses()


class Effort(Struct):
    """What checking a skill came to, fixes included."""

    scripts: set[str] = set()
    """Those that were started."""
    was_cut_short: bool = False
    """Something couldn't be installed, so another time may give another result."""


class Subject:
    def __init__(
        self,
        bundle: Bundle,
        contract: Contract,
        revision: Revision,
        base: Callable[[], Bundle | None] = lambda: None,
        losses: Losses = NO_LOSSES,
        reading: type[Manual] = Manual,
    ) -> None:
        self.manual, self.contract, self.revision, self.base = (
            manual_of(bundle, reading),
            contract,
            revision,
            base,
        )
        self.skill, self.files, self.losses = bundle.main.skill, self.manual.package.files, losses
        self._reading = reading
        self.edited: set[str] = set()
        """The files that a fix has changed."""
        self.effort = Effort()
        self.repository, self.skills = revision.snapshot.entries, revision.catalogue.manifests
        """The paths of all the repository's files, and of its skills' folders."""
        self.cases = [*contract.cases, *filter(None, [contract.blank_case])]
        self.env = {name: value for case in self.cases for name, value in case.env.items()}
        self.untried: set[Documented] = set()
        """The commands that were left out for want of a sandbox."""

    def with_bundle(self, bundle: Bundle) -> "Subject":
        other = Subject(bundle, self.contract, self.revision, self.base, self.losses, self._reading)
        other.edited = {name for name, file in other.files.items() if self.files.get(name) != file}
        other.effort = self.effort
        return other

    @property
    def hook_env(self) -> dict[str, str]:
        """Hooks and MCP servers, unlike an agent's commands, do get the host's variables."""
        return text_variables(self.skill) if self.skill.is_plugin else {}

    @cached_property
    def readmes(self) -> str:
        """The skill's, its plugin's and the repository's, where people say what must be installed."""
        folders = {self.skill.path, self.skill.plugin or ".", "."}
        texts = (self.revision.snapshot.follow(posixpath.normpath(f"{at}/README.md")) for at in folders)
        return b"\n".join(filter(None, texts)).decode(errors="replace")

    def is_in_plugin(self, path: str) -> bool:
        """Whether this path of the repository is installed with the skill's plugin."""
        return bool(self.skill.plugin and is_within(path, self.skill.plugin) and not path.startswith("../"))

    @property
    def is_used_in_place(self) -> bool:
        """A project's own skill, as in `.claude/skills/`, is never installed anywhere else."""
        return self.skill.path.startswith(".")

    @property
    def is_handed_out(self) -> bool:
        """Its users are known to install it, whereas many a skill is for work in its own repository."""
        return bool(self.skill.plugin) or (not self.is_used_in_place and "skills add" in self.readmes)

    @property
    def is_loaded_by_its_plugin(self) -> bool:
        """Otherwise the agent reads its `SKILL.md` as any page, in which no variable is filled in."""
        plugins = self.revision.catalogue.plugins.by_root.get(self.skill.plugin or "", ())
        return any(each.loads(self.skill.path) for each in plugins)

    def is_in_marketplace_clone(self, path: str) -> bool:
        """Claude Code keeps a clone of each marketplace, so a right path into that holds."""
        inside = path.partition("/.claude/plugins/marketplaces/")[2].partition("/")[2]
        return bool(inside) and self.revision.snapshot.exists(inside)

    def in_repository(self, file: str) -> str:
        """Where a path from the skill's folder leads in the repository."""
        return self.skill.in_repository(file)

    def other_skill_at(self, path: str) -> str:
        """The folder of the other skill that holds this path of the repository, or an empty string."""
        while path and path not in self.skills:
            path = posixpath.dirname(path)
        return "" if path == self.skill.path else path

    def named(self, name: str) -> list[str]:
        """The repository's files of this name, outside the skill."""
        return [
            path for path in _by_name(self.revision).get(name, ()) if not is_within(path, self.skill.path)
        ]

    def had(self, file: str) -> bool:
        """Whether the skill shipped this file before the change."""
        base = self.base()
        in_plugin = self.is_in_plugin(there := self.in_repository(file)) and there in self.losses.files
        return in_plugin or bool(base and file in base.main.files)


@lru_cache(maxsize=2)
def _by_name(revision: Revision) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for path in revision.snapshot.entries:
        index.setdefault(path.rpartition("/")[2], []).append(path)
    return index
