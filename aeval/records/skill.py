"""A skill, and the files that ship with it."""

import json
import posixpath

from msgspec import Struct

from aeval.hosts import PLUGIN_MANIFEST, Audience
from aeval.paths import is_within, relative
from aeval.records.layout import SKILLS


class File(Struct, frozen=True):
    """A file as git would commit it. For a symbolic link, `data` is its target."""

    data: bytes
    executable: bool = False
    link: bool = False

    @property
    def text(self) -> str:
        return self.data.decode("utf-8-sig", errors="replace")


Tree = dict[str, File]
"""Files by their POSIX path."""


class LoadProblem(Struct, frozen=True):
    """Why agent hosts would refuse a SKILL.md."""

    line: int
    message: str


class Skill(Struct, frozen=True):
    path: str
    """Its folder, relative to the repository; "." for the root. This identifies it."""
    folder: str
    """The name that it is installed under."""
    name: str
    description: str
    manifest: str = "SKILL.md"
    """The instructions' file name, in the letter case that it was saved with."""
    problem: LoadProblem | None = None
    audience: Audience = Audience()
    plugin: str | None = None
    """The root of the Claude plugin that ships it, relative to the repository."""
    by_name_only: bool = False
    """`disable-model-invocation`: an agent isn't told of it, and it loads only for `/name`."""

    @property
    def is_plugin(self) -> bool:
        """Whether this isn't a skill but a plugin's or marketplace's own files, checked as one."""
        return self.manifest == PLUGIN_MANIFEST

    @property
    def location(self) -> str:
        """Where it is installed, relative to the workspace."""
        # Folders between a plugin's `skills/` and the skill are kept, so that its `..` lead where they did.
        between = relative(self.path, self.plugin).split("/")[1:-1] if self.plugin else []
        return "/".join([SKILLS, *between, self.folder])

    @property
    def plugin_location(self) -> str:
        """Where its plugin's root is installed, relative to the workspace."""
        return posixpath.normpath(f"{self.location}/{self.route_to(self.plugin or self.path)}")

    def route_to(self, path: str) -> str:
        """From its folder to a path of the repository."""
        return posixpath.relpath(f"/{path}", f"/{self.path}")

    def in_repository(self, file: str) -> str:
        return posixpath.normpath(f"{self.path}/{file}")


class Package(Struct, frozen=True):
    """A skill as shipped: without `eval.config`, `evals/` and links that leave the repository."""

    skill: Skill
    files: Tree
    """Relative to the skill. A link to elsewhere in the repository is replaced by what it points to."""


class Bundle(Struct, frozen=True):
    """All that is installed to test one skill."""

    main: Package
    companions: tuple[Package, ...] = ()
    include: Tree = {}
    """The contract's `include` files, relative to the repository."""
    plugin: "Shipment | None" = None

    @property
    def plugin_files(self) -> Tree:
        """From its plugin's root, which may be the skill's own folder."""
        if not self.plugin:
            return {}
        return self.main.files if self.main.skill.plugin == self.main.skill.path else self.plugin.files

    def plugin_pages(self, part: str) -> Tree:
        """The plugin's `agents` or `commands`: in the folder of that name, and where its manifests say."""
        listed = json.loads(self.plugin.settings).get(part, []) if self.plugin else []
        places = [
            each for each in (listed if isinstance(listed, list) else [listed]) if isinstance(each, str)
        ]
        places = [part, *map(posixpath.normpath, places)]
        files = self.plugin_files.items()
        return {path: file for path, file in files if path.endswith(".md") and is_within(path, *places)}


class Shipment(Struct, frozen=True):
    """What comes with a skill because it is in a plugin."""

    name: str
    files: Tree
    """Relative to the plugin's root, and without the skill's own."""
    siblings: tuple[Skill, ...] = ()
    settings: bytes = b"{}"
    """As JSON: what its marketplace entry declares, overlaid by its own manifest."""
