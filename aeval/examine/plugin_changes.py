"""Which plugins a change touches, and which skills it touches through them."""

from collections.abc import Collection, Iterable

from aeval.examine.catalogue import is_excluded
from aeval.examine.examination import Examination
from aeval.examine.mentions import is_script
from aeval.examine.revision import Revision
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS
from aeval.paths import ancestors, is_within, relative

_SHARED_CODE = ("scripts", "bin", "lib", "hooks", "servers")


def skills_of_changed_plugins(examination: Examination) -> dict[str, str]:
    """The skills whose plugin's manifests or shared parts changed: the reason for each, by its path."""
    now, before = examination.now, examination.before
    if not (
        now.catalogue.plugins.manifests or any(".claude-plugin/" in path for path in examination.changed)
    ):
        return {}
    causes: dict[str, str] = {}
    for path in sorted(examination.changed, reverse=True):
        for revision in filter(None, (now, before if path.endswith(".json") else None)):
            if path.endswith(MARKETPLACE):
                roots = (root for root, _ in revision.catalogue.plugins.entries_of(path))
                causes |= {root: path for root in roots if _entries(now, root) != _entries(before, root)}
            elif (root := _root_above(revision, path)) and _is_a_part(revision, root, path):
                causes[root] = path
    selected = {}
    for skill in now.catalogue.paths if causes else ():
        for revision in filter(None, (now, before)):
            if (plugin := revision.catalogue.plugins.of(skill)) and plugin.root in causes:
                selected[skill] = f"uses {causes[plugin.root]} (plugin)"
    return selected


def plugins_to_check(examination: Examination, paths: Collection[str], skills: Iterable[str]) -> list[str]:
    """The folders of the plugins and marketplaces that hold these paths or skills, or lie under the paths."""
    catalogue = examination.now.catalogue
    if not catalogue.plugins.folders:
        return []
    above = {at for path in (*paths, *skills) for at in ancestors(path)}
    return sorted(
        folder
        for folder in catalogue.plugins.folders
        if examination.losses.names
        or folder in above
        or any(at in paths for at in (folder, *ancestors(folder)))
        if not catalogue.is_fixture(folder) and not is_excluded(folder, catalogue.exclude)
        if not {"test", "tests", "templates", "examples", "assets"} & set(folder.split("/")[:-1])
    )


def _entries(revision: Revision | None, root: str) -> list[tuple[str, dict[str, object]]]:
    plugins = revision.catalogue.plugins.by_root.get(root, []) if revision else []
    return [(each.name, each.settings) for each in plugins if each.entry]


def _root_above(revision: Revision, path: str) -> str | None:
    return next((at for at in ancestors(path) if at in revision.catalogue.plugins.by_root), None)


def _is_a_part(revision: Revision, root: str, path: str) -> bool:
    """Whether a file is one of the plugin's shared parts, and not a skill's own, a README or a CI job."""
    inside, plugins = relative(path, root), revision.catalogue.plugins.by_root[root]
    if inside == PLUGIN_MANIFEST:
        return True
    if (owner := revision.catalogue.owner(path)) and is_within(owner, root):
        return False
    places = (at for each in plugins for part in PLUGIN_PARTS if part != "skills" for at in each.places(part))
    return is_within(path, *places) or (is_within(inside, *_SHARED_CODE) and is_script(inside))
