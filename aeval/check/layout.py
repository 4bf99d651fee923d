"""What a plugin ships where Claude Code doesn't look for it."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.sightings import fault_at
from aeval.check.subject import Subject
from aeval.examine.frontmatter import read_frontmatter
from aeval.examine.plugins import Plugin, text_of
from aeval.grade.findings import Finding
from aeval.hosts import MARKETPLACE, PLUGIN_MANIFEST, PLUGIN_PARTS
from aeval.paths import is_within, relative

_OTHER_PARTS = {
    # A manifest's key, and the file or folder.
    "lspServers": ".lsp.json",
    "outputStyles": "output-styles",
    "dependencies": "bin",
    "settings": "settings.json",
    "workflows": "workflows",
    "monitors": "monitors",
    "experimental": "themes",
}
_BESIDE_THE_MANIFEST = re.compile(r"\.claude-plugin/((commands|agents|skills|hooks)/|(hooks|\.?mcp)\.json)")
_A_PART = re.compile(r"(^|/)SKILL\.md$|^\.claude/(commands|agents)/|^(skills/)?[a-z][^/]*\.md$")
_IN_A_GROUP = re.compile(r"skills/(?![._]|archive|deprecated|draft|in-progress|template|example)[^/]+/")


def unloaded_parts(subject: Subject) -> Iterator[Finding]:
    """A plugin with no manifest of its own is told of at its marketplace's entry."""
    plugins = subject.revision.catalogue.plugins
    if PLUGIN_MANIFEST in subject.files:
        yield from _unloaded(subject, plugins.by_root.get(subject.skill.path, []), (PLUGIN_MANIFEST, 1))
    entries = plugins.entries_of(subject.in_repository(MARKETPLACE)) if MARKETPLACE in subject.files else ()
    for root, entry in dict(entries).items():
        if posixpath.normpath(f"{root}/{PLUGIN_MANIFEST}") not in subject.repository:
            yield from _unloaded(subject, plugins.by_root.get(root, []), (MARKETPLACE, entry["source"].line))


def _unloaded(subject: Subject, plugins: list[Plugin], place: tuple[str, int]) -> Iterator[Finding]:
    """The `plugins` share one folder."""
    if not plugins:
        return
    root, catalogue = plugins[0].root, subject.revision.catalogue
    paths = [relative(path, root) for path in subject.revision.snapshot.under(root)]
    places = [relative(at, root) for each in plugins for part in PLUGIN_PARTS for at in each.places(part)]
    strays = [path for path in paths if _BESIDE_THE_MANIFEST.match(path) and not is_within(path, *places)]

    def fault(found: list[str], why: str, advice: str, *, sure: bool = False) -> Finding:
        more = f" and {len(found) - 1} more" if found[1:] else ""
        title = f"The plugin `{plugins[0].name}` doesn't load `{found[0]}`{more}"
        return fault_at(
            place, "plugin", title, f"{why}. {advice}", key=f"{plugins[0].name}: {why}", sure=sure
        )

    if not any(_loads_something(subject, each) for each in plugins):
        is_offered = bool(plugins[0].entry)
        found = strays + [path for path in paths if _A_PART.search(path)]
        if found and (is_offered or len(catalogue.plugins.by_root) == 1):
            advice = "Put them in `skills/NAME/`, `commands/` or `agents/` at its root, or list them."
            yield fault(found, "Claude Code finds nothing in it", advice, sure=is_offered)
        return
    if strays:
        yield fault(
            strays, "Only manifests are read in `.claude-plugin`", "Move the rest beside that folder."
        )
    flat = (path for path in paths if re.fullmatch(r"skills/[a-z][^/]*\.md", path))
    if found := [path for path in flat if _is_an_unused_skill(subject, root, path)]:
        yield fault(found, "A skill is a folder", "Move each to `skills/NAME/SKILL.md`.")
    # Where a manifest picks skills one by one, it leaves the rest out on purpose.
    if not any(at in subject.skills for each in plugins for at in each.places("skills")[:-1]):
        loaded = {skill for each in plugins for skill in _skills(subject, each)}
        hidden = (at for at in catalogue.paths if is_within(at, root) and not is_within(at, *loaded))
        if found := [at for at in (relative(each, root) for each in hidden) if _IN_A_GROUP.match(at)]:
            yield fault(found, "Claude Code looks one folder deep", "List their folders under `skills`.")
        inner = (at for at in catalogue.paths if at not in loaded and posixpath.dirname(at) in loaded)
        if found := [relative(at, root) for at in inner if _is_unnamed_by_its_holder(subject, at)]:
            yield fault(found, "A skill in another's folder isn't found", "Move it beside that one.")
    for part in ("commands", "agents"):
        if all(_replaces(each, part) for each in plugins):
            pages = (path for path in paths if re.fullmatch(rf"{part}/[a-z][^/]*\.md", path))
            if found := [path for path in pages if path not in places]:
                yield fault(
                    found, f"A list of `{part}` replaces the folder", "Add to the list, or remove it."
                )


def _is_an_unused_skill(subject: Subject, root: str, path: str) -> bool:
    """It has a skill's frontmatter, no skill has its name, and no page sends the agent to the file."""
    snapshot, there = subject.revision.snapshot, posixpath.normpath(f"{root}/{path}")
    if not read_frontmatter(snapshot.follow(there) or b"").description or there[:-3] in subject.skills:
        return False
    pages = (
        each for each in snapshot.under(root) if re.search(r"(SKILL|(commands|agents)/[^/]+)\.md$", each)
    )
    return not any(posixpath.basename(path).encode() in (snapshot.follow(each) or b"") for each in pages)


def _is_unnamed_by_its_holder(subject: Subject, path: str) -> bool:
    """An index skill sends the agent to those inside it, which needs no help from the host."""
    holder, _, folder = path.rpartition("/")
    text = subject.revision.snapshot.follow(f"{holder}/SKILL.md") or b""
    is_named = f"{folder}/".encode() in text or b"/SKILL.md" in text
    is_a_skill = subject.revision.catalogue.skill(path).description and _IN_A_GROUP.match(f"skills/{folder}/")
    return bool(is_a_skill) and not is_named and folder != "assets"


def _replaces(plugin: Plugin, part: str) -> bool:
    listed = plugin.manifest[part].items() if part in plugin.manifest else []
    paths = {posixpath.normpath(text_of(each)) for each in listed}
    return bool(paths) and not paths & {part, "."} and not any(each.startswith("..") for each in paths)


def _skills(subject: Subject, plugin: Plugin) -> list[str]:
    """A listed folder is a skill, or holds skills."""
    places = plugin.places("skills")
    return [at for at in subject.skills if at in places or (posixpath.dirname(at) or ".") in places]


def _loads_something(subject: Subject, plugin: Plugin) -> bool:
    """Or means to: a listed path that is wrong has its own finding, and a link may lead to any part."""
    snapshot, keys = subject.revision.snapshot, plugin.manifest.keys() | plugin.entry.keys()
    usual = [at for key, at in (PLUGIN_PARTS | _OTHER_PARTS).items() if key != "skills"]
    skills = [at for place in plugin.places("skills") for at in (place, *snapshot.under(place))]
    return bool(
        _skills(subject, plugin)
        or plugin.root in subject.skills
        or keys & (PLUGIN_PARTS | _OTHER_PARTS).keys() - {"skills"}
        or any(snapshot.exists(posixpath.normpath(f"{plugin.root}/{each}")) for each in usual)
        or any(snapshot.resolve(at) != at for at in skills)
        or any(is_within(at, *plugin.places("skills")) for at in snapshot.absent)
        or not all(snapshot.exists(at) and at not in snapshot.entries for at in plugin.places("skills")[:-1])
    )
