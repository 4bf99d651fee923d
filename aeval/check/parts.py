"""A plugin's hooks, servers and commands that load, and then don't do what their author meant."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from aeval.check.manuals import HOOK, commands_in
from aeval.check.sightings import fault_at, line_at
from aeval.check.subject import Subject
from aeval.config.nodes import DocumentError, Node
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.documented.shell import parse
from aeval.examine.plugins import mapping_of, read_json, text_of
from aeval.grade.findings import Finding
from aeval.hosts import PLUGIN_MANIFEST, PLUGIN_PARTS, PLUGIN_ROOT
from aeval.paths import is_within

_QUOTED = re.compile(r""""(?:\\.|[^"\\])*+"|'[^']*+'""")
_TEMPLATE = re.compile(r"\{\{? ?\w+ ?\}\}?/")
_PLAIN_PATH = re.compile(r"(?!/)[\w./-]+")
_FOLDERS_PAGE = re.compile(r"(?i)commands/([^/]+)/(command|index)\.md")


def _shell_hooks(subject: Subject) -> Iterator[Node]:
    """The commands that a shell reads. One with `args` is started without."""
    for name in subject.files.keys() & {PLUGIN_PARTS["hooks"], PLUGIN_MANIFEST}:
        with suppress(DocumentError):
            if hooks := mapping_of(read_json(subject.files[name].data, name)).get("hooks"):
                yield from (each["command"] for each in commands_in(hooks) if "args" not in each)


def unquoted_roots(subject: Subject) -> Iterator[Finding]:
    """A plugin is installed under its user's home folder, whose name may have a space."""
    for hook in sorted(_shell_hooks(subject), key=lambda each: (each.file, each.line)):
        words = (word.raw for command in parse(text_of(hook)) for word in command.words)
        if path := next((word for word in words if PLUGIN_ROOT in _QUOTED.sub("", word)), None):
            title = f"A hook's `{path}` isn't quoted, and fails where the install path has a space"
            advice = "Put such paths in double quotes, in every hook."
            yield fault_at((hook.file, hook.line), "spaced_path", title, advice, key="unquoted root")
            return


def unrooted_scripts(subject: Subject) -> Iterator[Finding]:
    """Hooks and servers start in the user's project, and only the host's own variables are filled in."""
    commands = [each for each in subject.manual.commands if each.block.language == HOOK]
    for entry in commands:
        path, text = entry.call.script.value, entry.block.text
        if not path.endswith(SCRIPT_SUFFIXES) or re.search(r"\bcd |--directory|--project|--cwd", text):
            continue
        if template := _TEMPLATE.match(path):
            cause = f"Nothing fills in `{template[0][:-1]}`."
        elif _PLAIN_PATH.fullmatch(path) and '"cwd"' not in subject.files[entry.file].text:
            starts = (path, posixpath.join(posixpath.dirname(entry.file), path))
            if not any(subject.in_repository(each) in subject.repository for each in starts):
                continue  # it may be the project's
            cause = "It is looked for in the user's project."
        else:
            continue
        title = f"`{path}` in `{entry.file}` isn't found once the plugin is installed"
        advice = f"{cause} Start it at `${{{PLUGIN_ROOT}}}`."
        yield fault_at((entry.file, entry.line), "plugin", title, advice, key=f"unrooted {path}", slip=cause)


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
