"""A plugin's hooks, servers and commands that load, and then don't do what their author meant."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.hooks import hooks_of
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.documented.manual import HOOK
from aeval.documented.shell import parse
from aeval.examine.plugins import mapping_of
from aeval.grade.findings import Finding
from aeval.hosts import HOOK_EVENTS, PLUGIN_ROOT
from aeval.paths import is_within

_QUOTED = re.compile(r""""(?:\\.|[^"\\])*+"|'[^']*+'""")
_TEMPLATE = re.compile(r"\{\{? ?\w+ ?\}\}?/")
_MOVES = re.compile(r"\bcd |--directory|--project|--cwd")
_PROJECT_OR_HOME = re.compile(r"^(~|\$\{?(HOME|CLAUDE_PROJECT_DIR)\}?)/")
_AN_EVENT = re.compile(f'"({"|".join(HOOK_EVENTS)})"')
_FOLDERS_PAGE = re.compile(r"(?i)commands/([^/]+)/(command|index)\.md")


def unquoted_roots(subject: Subject) -> Iterator[Finding]:
    """A plugin is installed under its user's home folder, whose name may have a space."""
    for hook in (each for each in hooks_of(subject) if "args" not in mapping_of(each.node)):
        words = (word.raw for command in parse(hook.command) for word in command.words)
        if path := next((word for word in words if PLUGIN_ROOT in _QUOTED.sub("", word)), None):
            title = f"A hook's `{path}` isn't quoted, and fails where the install path has a space"
            advice = "Put such paths in double quotes, in every hook."
            yield fault_at(hook.place, "spaced_path", title, advice, key="unquoted root")
            return


def unrooted_scripts(subject: Subject) -> Iterator[Finding]:
    """Hooks and servers start in the user's project, and only the host's own variables are filled in."""
    hooks = {each.command for each in hooks_of(subject)}
    for entry in (each for each in subject.manual.commands if each.block.language == HOOK):
        path, text, sure = entry.call.script.value, entry.block.text, False
        if not path.endswith(SCRIPT_SUFFIXES) or _MOVES.search(text):
            continue
        if template := _TEMPLATE.match(path):
            cause = f"Nothing fills in `{template[0][:-1]}`."
        elif '"cwd"' not in subject.files[entry.file].text and _is_the_plugins(subject, path, entry.file):
            cause = "It is looked for in the user's project or home."
            # A table of the wrong shape gives no hooks, but the host's events show whom it is for.
            is_hook = text in hooks or (not hooks and bool(_AN_EVENT.search(subject.files[entry.file].text)))
            # In a hidden folder, it may be a copy that a set-up step makes.
            sure = is_hook and len(parse(text)) == 1 and not re.search(r"(^|/)\.\w", path)
        else:
            continue
        title = f"`{path}` in `{entry.file}` isn't found once the plugin is installed"
        advice, place = f"{cause} Start it at `${{{PLUGIN_ROOT}}}`.", (entry.file, entry.line)
        yield fault_at(place, "plugin", title, advice, key=f"unrooted {path}", sure=sure, slip=cause)


def _is_the_plugins(subject: Subject, path: str, beside: str) -> bool:
    """It names a file of the plugin by where that lies in a checkout, or in a copy made by hand."""
    plain = _PROJECT_OR_HOME.sub("", path)
    starts = (plain, posixpath.join(posixpath.dirname(beside), plain), plain.removeprefix(".claude/"))
    places = (*map(subject.in_repository, starts), posixpath.normpath(plain))
    return not path.startswith("/") and any(
        at in subject.repository and subject.is_in_plugin(at) for at in places
    )


def imports_by_folder_name(subject: Subject) -> Iterator[Finding]:
    """An installed plugin's folder is named after its version, so it is no package of the plugin's name."""
    root, name = subject.skill.path, subject.skill.folder
    scripts = [each for each in subject.files if each.endswith(".py") and not is_within(each, "tests")]
    if not scripts or not name.isidentifier():
        return
    own = [
        path.removeprefix(f"{root}/").removesuffix(".py") for path in subject.revision.snapshot.under(root)
    ]
    if any(name in path.split("/") for path in own):
        return  # it holds a real package of that name
    for script in scripts:
        text = subject.files[script].text
        for use in re.finditer(rf"(?m)^[ \t]*(?:from|import) {name}\.(\w+)", text):
            if any(path.partition("/")[0] == use[1] for path in own):
                title = f"`{script}` imports `{name}.{use[1]}`, which holds only in a folder named `{name}`"
                advice = f"An installed plugin's folder has another name. Import `{use[1]}` from its root."
                place = script, line_at(text, use.start())
                yield fault_at(place, "not_shipped", title, advice, key="import by folder name")
                return


def commands_in_folders(subject: Subject) -> Iterator[Finding]:
    """Unlike a skill, a command is named after its file."""
    for name in subject.files:
        if page := _FOLDERS_PAGE.fullmatch(name):
            title = f"`{name}` gives the command `{page[1]}:{page[2]}`, and not `{page[1]}`"
            advice = f"Move it to `commands/{page[1]}.md`."
            yield fault_at((name, 1), "plugin", title, advice, key=f"{name}: name", slip="command's folder")
