"""Where a bundle's files go in a trial's folder."""

import posixpath

from aeval.hosts import HOSTS, Host
from aeval.install.machine import link
from aeval.paths import is_within
from aeval.records.layout import ARTIFACTS, SKILLS, TRIAL
from aeval.records.skill import Bundle, File, Package, Skill, Tree

REPOSITORY = f"{TRIAL}/repository"
"""`{root}`: the contract's `include` files, laid out as in the repository."""

EMPTY = File(b"")
GIT_IDENTITY = File(
    b"[user]\n\tname = aeval\n\temail = aeval@example.invalid\n[init]\n\tdefaultBranch = main\n"
)
_HOST_FOLDERS: dict[Host, str] = {"claude-code": ".claude", "codex": ".codex"}


def under(folder: str, tree: Tree) -> Tree:
    return {f"{folder}/{path}": file for path, file in tree.items()}


def installed_packages(bundle: Bundle) -> list[Package]:
    """The main skill first. Of two skills with one folder name, hosts too keep only one."""
    by_folder: dict[str, Package] = {}
    for package in (bundle.main, *bundle.companions):
        by_folder.setdefault(package.skill.folder, package)
    return list(by_folder.values())


def host_folders(skill: Skill) -> Tree:
    """Every user of a host has its folder. A skill can count on that unless it must work on another too."""
    return {
        f"home/{folder}/.": EMPTY
        for host, folder in _HOST_FOLDERS.items()
        if not skill.audience.is_let_down(HOSTS.keys() - {host})
    }


def lay_out(packages: list[Package], include: Tree, fixtures: Tree, *, claude: bool, rooted: bool) -> Tree:
    """By path in the trial's folder. `rooted`: the skills must be found under `{root}` too."""
    tree = {f"workspace/{ARTIFACTS}/.": EMPTY}
    for path, file in include.items():
        tree[f"repository/{path}"] = file
        for package in packages[:1]:  # again where the skill's relative links lead
            route = posixpath.relpath(f"/{path}", f"/{package.skill.path}")
            place = posixpath.normpath(f"workspace/{package.skill.location}/{route}")
            if place.partition("/")[0] not in ("..", "home", "tmp", "venv", "repository"):
                tree[place] = file
    tree |= under("workspace", {posixpath.normpath(path): file for path, file in fixtures.items()})
    for package in packages:  # not the plugin's shared files, which `check` lists among a skill's own
        own = {path: file for path, file in package.files.items() if not path.startswith("../")}
        tree |= under(f"workspace/{package.skill.location}", own)
    links = {"workspace/.claude/skills": f"workspace/{SKILLS}"} if claude and packages else {}
    if links and (main := packages[0].skill).plugin:  # Claude Code is given that one with --plugin-dir
        others = [each.skill for each in packages if not is_within(each.skill.location, main.plugin_location)]
        links = {f"workspace/.claude/skills/{each.folder}": f"workspace/{each.location}" for each in others}
    for package in packages if rooted else ():
        links[posixpath.normpath(f"repository/{package.skill.path}")] = f"workspace/{package.skill.location}"
    for place, target in sorted(links.items()):
        if place == "workspace/.claude/skills" and any(path.startswith(f"{place}/") for path in tree):
            tree |= {
                f"{place}/{each.skill.folder}": link(f"../../{each.skill.location}") for each in packages
            }
        elif not any(is_within(path, place) or is_within(place, path) for path in tree):
            tree[place] = link(posixpath.relpath(f"/{target}", f"/{posixpath.dirname(place)}"))
    return tree
