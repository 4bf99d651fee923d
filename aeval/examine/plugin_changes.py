"""Which plugins a change touches, and which skills it touches through them."""

import re
from collections.abc import Collection, Iterable, Iterator

from aeval.errors import UsageError
from aeval.examine.catalogue import is_excluded
from aeval.examine.examination import Examination
from aeval.examine.mentions import is_script, written_paths
from aeval.examine.plugins import is_sample
from aeval.examine.revision import Revision
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS
from aeval.paths import ancestors, is_within, parent, relative

_SHARED_CODE = ("scripts", "bin", "lib", "hooks", "servers")
_FOR_PEOPLE_OR_CI = re.compile(
    r"(?i)^(docs?/|\.git(hub|lab|ignore)|\.(circle)?ci/|(agents|claude|security)\.md$)"
    r"|(^|/)(readme|changelog|contributing|licen[cs]e)(([._-][\w-]+)?\.(md|txt|rst))?$"
)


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
    selected = {skill: f"uses {path} (plugin)" for skill, path in _reaching(examination).items()}
    for skill in now.catalogue.paths if causes else ():
        for revision in filter(None, (now, before)):
            if (plugin := revision.catalogue.plugins.of(skill)) and plugin.root in causes:
                selected[skill] = f"uses {causes[plugin.root]} (plugin)"
    return selected


def _reaching(examination: Examination) -> dict[str, str]:
    """The skills that may reach a changed file elsewhere in their plugin, each with that file."""
    now, before = examination.now, examination.before
    catalogue, snapshot = now.catalogue, now.snapshot
    changed = {path: path for path in examination.changed if not _is_a_skills(now, path)}
    under: dict[str, list[str]] = {}
    for path in changed:
        for at in (path, *ancestors(path)):
            under.setdefault(at, []).append(path)
    for link in snapshot.links if changed else ():  # a link is installed as what it leads to
        real = snapshot.resolve(link) or ""
        if real in under and not (is_within(link, real) or _is_a_skills(now, link)):
            changed |= {f"{link}/{relative(path, real)}".rstrip("/"): path for path in under[real]}
    shared: dict[str, list[str]] = {}
    for place, path in sorted(changed.items()):
        root = _root_above(now, place)
        was_a_skills = path not in snapshot.entries and before and _is_a_skills(before, path)
        if root and not was_a_skills and not _FOR_PEOPLE_OR_CI.search(relative(place, root)):
            shared.setdefault(root, []).append(place)
    left_out = set(examination.changed).difference(*shared.values())
    for root, script, path in _shared_readers(now, left_out):
        shared.setdefault(root, []).append(script)
        changed.setdefault(script, path)
    users: dict[str, str] = {}
    for root, places in shared.items():
        inside = (path for path in catalogue.paths if path != root and is_within(path, root))
        skills = [path for path in inside if (plugin := catalogue.plugins.of(path)) and plugin.root == root]
        try:
            users |= now.bundler.shipments.users(root, places, skills)
        except UsageError:  # something is too large to read, which checking them reports
            users |= dict.fromkeys(skills, places[0])
    return {skill: changed[place] for skill, place in users.items()}


def _shared_readers(now: Revision, paths: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each shared script that reads one of these files of a skill's or of `docs/`: root, script and file."""
    by_root: dict[str, dict[str, str]] = {}
    for path in sorted(paths):
        if (root := _root_above(now, path)) and not now.catalogue.is_answer_key(path):
            inside = relative(path, root)
            by_root.setdefault(root, {}).update(
                {at: path for at in (inside, *ancestors(inside)) if "/" in at}
            )
    for root, holders in by_root.items():
        names = {at.split("/")[1].encode() for at in holders}
        for script in filter(is_script, now.snapshot.under(root) if names else ()):
            data = b"" if _is_a_skills(now, script) else now.snapshot.follow(script) or b""
            if any(name in data for name in names):
                written = (path for path, _ in written_paths(data.decode(errors="replace")))
                for at in {re.sub(r"^(\.\./)+", "", each).rstrip("/") for each in written} & holders.keys():
                    yield root, script, holders[at]


def _is_a_skills(revision: Revision, path: str) -> bool:
    """Whether it is a skill's own file or its tests. What a skill at a plugin's root holds is shared."""
    catalogue = revision.catalogue
    owner, root = catalogue.owner(path), _root_above(revision, path)
    return catalogue.is_answer_key(path) or bool(owner and root and not is_within(root, owner))


def plugins_to_check(
    examination: Examination, paths: Collection[str], skills: Iterable[str], *, named: bool
) -> list[str]:
    """The folders of the plugins and marketplaces that hold these paths or skills, or lie under the paths.

    A sample is left out, unless a marketplace offers it or the user names it.
    """
    catalogue = examination.now.catalogue
    if not catalogue.plugins.folders:
        return []
    above = {at for path in (*paths, *skills) for at in ancestors(path)}

    def is_wanted(folder: str) -> bool:
        if named and folder != "." and any(is_within(path, folder) for path in paths):
            return True
        if is_excluded(folder, catalogue.exclude):
            return False
        start = next((at for at in ancestors(folder) if named and at in paths), ".")
        is_a_sample = catalogue.is_fixture(folder) or is_sample(parent(relative(folder, start) or "."))
        return not is_a_sample or folder in catalogue.plugins.offered

    return sorted(
        folder
        for folder in catalogue.plugins.folders
        if examination.losses.names
        or folder in above
        or any(at in paths for at in (folder, *ancestors(folder)))
        if is_wanted(folder)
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
