"""A skill's manual: every command in `SKILL.md` and in the files that it refers to."""

import posixpath
import re
from functools import cached_property
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from aeval.documented.calls import (
    SCRIPT_SUFFIXES,
    Call,
    Place,
    from_skill_folder,
    is_script_file,
    locate,
    module_paths,
    shipped_suffix,
    split_call,
)
from aeval.documented.counterexamples import is_discouraged
from aeval.documented.markdown import Block, Page, Paragraph, read_page
from aeval.documented.shell import VARIABLE, Command, Word, expand, parse
from aeval.documented.slots import Argument, arguments_of
from aeval.hosts import PLUGIN_ROOT
from aeval.paths import ancestors, is_manifest, stem
from aeval.records.skill import Bundle, Package

SHELL_LANGUAGES = frozenset(
    {"", "bash", "sh", "shell", "zsh", "console", "shell-session", "terminal", "text"}
)
HOOK = "shell"
"""The language of a block that stands for a hook's or an MCP server's command."""
PYTHON_LANGUAGES = frozenset({"python", "python3", "py"})
PAGE_SUFFIXES = (".md", ".markdown", ".mdx")
_PAGE_OR_FOLDER = re.compile(r"(?<![\w.-])(?:[\w.-]+\.(?:md|markdown|mdx)\b|[\w.-]++/(?![\w.-]))")
_DATA_FILE = re.compile(r"\.(md|markdown|mdx|jsonl?|ya?ml|toml|txt|csv|html|xml)$", re.IGNORECASE)
_PROMPT = re.compile(r"\s*([$%❯] |> (?=(python3?|node|bash|uv) ))")
# Alone or before a program's name: not the placeholder in `<skill>/x.py`, nor `<file>scripts/x.py</file>`.
_OPENING_TAGS = re.compile(r"(?m)^[ \t]*+(?:<[\w:-]++[^<>\n]{0,300}>[ \t]*+)++(?=[\w.=-]++ |$)")
_CLOSING_TAGS = re.compile(r"(?m)(?:</[\w:-]++>[ \t]*+){1,9}$")
_FROM_PLUGIN_ROOT = re.compile(rf"\$(?:{PLUGIN_ROOT}|\{{{PLUGIN_ROOT}\}})(?:/|$)")
_MOST_ELEMENTS = 200
_MAX_CODE_BYTES = 2_000_000


class Written(Struct, kw_only=True, eq=False):
    """One simple command in the text."""

    block: Block
    command: Command

    @property
    def file(self) -> str:
        return self.block.file

    @property
    def line(self) -> int:
        return self.block.line_of(self.command.start)

    @property
    def text(self) -> str:
        return " ".join(word.raw for word in (*self.command.assignments, *self.command.words))

    @property
    def shown(self) -> str:
        """With the files that it reads and writes by redirection."""
        files = [each for each in self.command.redirects if each.writes or each.operator == "<"]
        return " ".join([self.text, *(f"{each.operator} {each.target.raw}" for each in files)])


class Documented(Written, kw_only=True, eq=False):
    """A command in the text that runs a script or a program."""

    call: Call
    place: Place | None
    """The skill's file that it runs; None for an outside program."""
    path: str = ""
    """Its script as written, with the variables that the text sets filled in."""
    discouraged: bool = False
    """The text shows it as what not to do."""

    @property
    def tool(self) -> str:
        """What it runs: a file of the skill, or a program."""
        return self.place.file if self.place else posixpath.basename(self.call.script.value)

    @property
    def leads_nowhere(self) -> bool:
        """It means to run a file of the skill, which isn't where it says."""
        return bool(self.place and not self.place.found)

    @property
    def arguments(self) -> list[Argument]:
        return arguments_of(self.call.arguments)

    @property
    def required(self) -> list[Argument]:
        """The arguments that a reader must pass: no `[optional]` ones and no ellipsis."""
        return [each for each in self.arguments if not each.is_optional]

    @property
    def paths(self) -> list[Argument]:
        """Its arguments and redirections that are files or placeholders."""
        words = [*(argument.word for argument in self.arguments), *self.command.targets]
        return [each for each in map(Argument, words) if each.is_path or each.is_placeholder]

    @property
    def asks_for_help(self) -> bool:
        return any(word.value in {"--help", "-h"} for word in self.call.arguments)


class Manual:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.package = package = bundle.main
        self.page_names = self._page_names()
        own = [file for file in package.files if not file.startswith("../")]
        self.paths = {*own, *(p for file in own for p in _parents(file))}
        """Its files and folders."""
        self._known: dict[str, bool] = {}

    def _page_names(self) -> list[str]:
        return _referenced_pages(self.package)

    def page(self, name: str) -> Page:
        return read_page(name, self.package.files[name].text)

    @cached_property
    def pages(self) -> dict[str, Page]:
        return {name: self.page(name) for name in self.page_names}

    @cached_property
    def blocks(self) -> list[Block]:
        return [block for page in self.pages.values() for block in page.blocks]

    @cached_property
    def paragraphs(self) -> list[Paragraph]:
        return [part for page in self.pages.values() for part in page.paragraphs]

    @cached_property
    def _scripts(self) -> list[tuple[Block, list[Command]]]:
        return [(block, _commands_in(block)) for block in self.blocks if _is_shell(block)]

    @cached_property
    def commands(self) -> list[Documented]:
        """In reading order, with the counter-examples marked."""
        found = []
        variables: dict[str, str] = {}
        for block, commands in self._scripts:
            near = posixpath.dirname(block.file)
            for command in commands:
                if command.program in {"", "export"}:
                    variables |= {k: expand(v, variables) for k, v in command.variables.items()}
                elif command.program == "cd" and len(command.words) > 1:
                    place = self.locate(expand(command.words[1].value, variables), near)
                    near = place.file if place.found else near
                if entry := self._documented(block, command, variables, near):
                    found.append(entry)
        return found

    def _documented(
        self, block: Block, command: Command, variables: dict[str, str], near: str
    ) -> Documented | None:
        if not (call := split_call(command.words)):
            return None
        call, variables = _through_variable(call, variables)
        place = self._place_of(call, variables, near)
        bare = not call.runner and not call.arguments and not call.script.value.startswith("./")
        if block.inline and bare and not (place and _tells_to_run(block)):
            return None  # a file's name in a sentence
        discouraged = is_discouraged(block, command)
        path = expand(call.script.value, variables)
        return Documented(
            block=block, command=command, call=call, place=place, path=path, discouraged=discouraged
        )

    @cached_property
    def tools(self) -> list[Documented]:
        """The commands that run one of the skill's files, or mean to."""
        return [entry for entry in self.commands if entry.place and not entry.discouraged]

    @cached_property
    def text(self) -> str:
        return "\n".join(self.package.files[name].text for name in self.page_names)

    @cached_property
    def code(self) -> str:
        """All that the skill ships besides its prose: scripts and configuration, less their comment lines."""
        return "\n".join(
            without_comment_lines(file.text)
            for name, file in self.package.files.items()
            if not name.lower().endswith(PAGE_SUFFIXES) and len(file.data) < _MAX_CODE_BYTES
            if b"\0" not in file.data
        )

    @cached_property
    def assigned(self) -> dict[str, Written]:
        """Where the text first sets each shell variable."""
        places = [
            (name, Written(block=block, command=command))
            for block, commands in self._scripts
            for command in commands
            for name in command.variables
        ]
        return dict(reversed(places))

    def unexported(self, name: str, entry: Documented) -> Written | None:
        """Where the command's own block sets a variable that then never reaches its script."""
        setting = self.assigned.get(name)
        if not setting or setting.block is not entry.block or setting.command.words:
            return None
        return (
            None
            if re.search(rf"\bexport\b.{{0,300}}\b{name}\b|\bset -\w*a|\$\{{?{name}\b", self.text)
            else setting
        )

    @cached_property
    def explained(self) -> set[str]:
        """The variables that the text sets, or speaks of outside the commands that use them."""
        prose = [
            re.sub(r"`[^`]*`", lambda span: "" if re.search("[/ ]", span[0]) else span[0], paragraph.text)
            for paragraph in self.paragraphs
        ]
        comments = [c for block in self.blocks for c in re.findall(r"(?m)(?:^|\s)#.*", block.text)]
        settings = re.findall(
            r"(?m)^[ \t]*(?:export )?(\w+)=|\bfor (\w+) in|\$\{(\w+):?[-=?]",
            "\n".join(b.text for b in self.blocks),
        )
        return {*re.findall(r"\w+", " ".join(prose + comments)), *self.assigned, *map("".join, settings)}

    @cached_property
    def in_plugin(self) -> set[str]:
        """The routes from the skill to the rest of its plugin: files and folders."""
        skill, plugin = self.package.skill, self.bundle.plugin
        paths = {at for file in (plugin.files if plugin else ()) for at in (file, *ancestors(file))}
        return {skill.route_to(f"{skill.plugin}/{path}") for path in paths}

    def locate(self, path: str, near: str = "") -> Place:
        skill, path = self.package.skill, from_skill_folder(path)
        if skill.plugin and (root := _FROM_PLUGIN_ROOT.match(path)):
            file = skill.route_to(f"{skill.plugin}/{path[root.end() :]}")
            return Place("relative" if file in self.paths or file in self.in_plugin else "missing", file)
        for other in self.bundle.companions:
            inside = path.partition(f"{other.skill.folder}/")[2]
            if inside in other.files:
                return Place(
                    "relative", posixpath.relpath(f"{other.skill.location}/{inside}", skill.location)
                )
        for start in (near, "") if path.startswith("../") else ():
            if (file := posixpath.normpath(posixpath.join(start, path))) in self.in_plugin:
                return Place("relative", file)
        place = locate(path, self.package, self.paths, near, self.explained)
        if place.route == "missing":
            for folder in ancestors(near or "."):  # a page in a part of the skill that has its own scripts
                if (within := posixpath.normpath(posixpath.join(folder, path))) in self.package.files:
                    return Place("relative", within)
            linked = posixpath.normpath(f"{self.package.skill.path}/{near}/{path}")
            if included := shipped_suffix(linked, self.bundle.include):
                return Place("relative", posixpath.relpath(f"/{included[1]}", f"/{self.package.skill.path}"))
        return place

    def shipped_argument(self, word: Word) -> Place | None:
        """The shipped file or folder that an argument names, as with `--template assets/plain.md`."""
        value = word.value.partition("=")[2] if word.value.startswith("-") else word.value
        if not ("/" in value or value in self.package.files) or "://" in value:
            return None
        place = self.locate(value)
        if place.route != "missing" and "/" not in place.file and place.file != value.removeprefix("./"):
            return place if re.match(r"[$<{]", value) else None  # /tmp/README.md isn't the skill's
        in_our_folder = "/" in place.file and place.file.partition("/")[0] in self.paths
        return place if place.route != "missing" or in_our_folder else None

    def names_own_folder(self, path: str) -> bool:
        """A variable or placeholder that says nothing of skills may be any folder, such as the project."""
        skill = self.package.skill
        hints = ("skill", "basedir", "plugin", skill.folder.lower(), skill.name.lower())
        return any(hint in path.lower() for hint in hints) and self.locate(f"{path}/{skill.manifest}").found

    def knows(self, word: str) -> bool:
        """Whether the skill's code, less its comments, has this action, option or value as a literal."""
        if word not in self._known:
            code = self.code
            self._known[word] = f'"{word}"' in code or f"'{word}'" in code or self._has_literal(word)
        return self._known[word]

    def may_know(self, word: str) -> bool:
        """More generous than `knows`, since a script may take its actions from function or file names."""
        stems = map(stem, self.package.files)
        spellings = {word, word.replace("-", "_")}
        return bool(spellings.intersection(stems)) or any(
            re.search(rf"(\b|_){re.escape(each)}\b", self.code) for each in spellings
        )

    def _has_literal(self, word: str) -> bool:
        name = re.escape(word.lstrip("-"))
        exact = re.escape(word)
        literal = (
            rf"""["'`]({exact}|{name})=?["'`]"""  # a string
            rf"|(^|;;|\bin|\|)[ \t]*{exact}(=\*)?[ \t]*[|)]|= {exact} "  # a shell's case or test
            rf"|getopts ['\"]?[\w:]*{name if len(name) == 1 else '(?!)'}"
            rf"|(^|[{{,])\s*{name}(:|\(.*\{{)|(def|function) (cmd|do)_{name}\b"  # a key, or a handler
        )
        lines = "\n".join(line for line in self.code.split("\n") if word.lstrip("-") in line)
        return bool(lines and re.search(literal, lines, re.MULTILINE))

    def is_script(self, name: str) -> bool:
        file = self.package.files.get(name)
        return file is not None and is_script_file(name, file)

    def mentions(self, word: str) -> bool:
        return contains_word(self.text, word)

    @cached_property
    def _file_names(self) -> set[str]:
        return set(map(posixpath.basename, self.package.files))

    def _place_of(self, call: Call, variables: dict[str, str], near: str) -> Place | None:
        path = expand(call.script.value, variables)
        if call.module:
            places = [self.locate(candidate, near) for candidate in module_paths(path)]
            ours = path.partition(".")[0] in self.paths
            return next((place for place in places if place.found), places[0] if ours else None)
        if "://" in path or not (call.runner or "/" in path or path.endswith(SCRIPT_SUFFIXES)):
            return None
        if not call.runner and _DATA_FILE.search(path):
            return None
        place = self.locate(path, near)
        if place.route != "missing":
            is_folder = place.file in self.paths and place.file not in self.package.files
            return None if is_folder or place.file == "." else place
        if re.search(r"[<>{}$*\[]", place.file):
            return None
        looks_ours = place.file.endswith(SCRIPT_SUFFIXES) or place.file.partition("/")[0] in self.paths
        looks_ours |= bool(self.package.skill.plugin and call.arguments and _FROM_PLUGIN_ROOT.match(path))
        moved = posixpath.basename(place.file) in self._file_names
        return place if looks_ours or moved or place.file.startswith("scripts/") else None


class CommandsOnly(Manual):
    """The same manual without its sentences, headings and comments, so that their wording decides nothing.

    The names that they hold still count.
    """

    def page(self, name: str) -> Page:
        blocks = super().page(name).blocks
        return Page(
            [replace(each, text=_without_comments(each.text), lead="", headings=()) for each in blocks]
        )

    @cached_property
    def explained(self) -> set[str]:
        return Manual(self.bundle).explained


def _through_variable(call: Call, variables: dict[str, str]) -> tuple[Call, dict[str, str]]:
    """After `TOOL="python3 x.py -q"`, `$TOOL` is a whole call. The variable goes on standing for the script,
    and the other words take up no room in the text."""
    word = call.script
    use = None if call.runner else VARIABLE.fullmatch(word.raw)
    parts = expand(word.raw, variables).split() if use else []
    inner = split_call([Word(each, each.strip("\"'"), word.start, word.start) for each in parts])
    if not use or not inner or len(parts) < 2 or inner.module:
        return call, variables
    call = replace(call, runner=inner.runner, arguments=inner.arguments + call.arguments)
    return call, variables | {use[1] or use[3]: inner.script.value}


def _without_comments(text: str) -> str:
    """Blanks shell comments with spaces, so that offsets into the text stay valid."""
    return re.sub(r"""(?m)(?:^|(?<=\s))#(?:(?<=^#).*|[^'"\n]*$)""", lambda found: " " * len(found[0]), text)


def without_comment_lines(code: str) -> str:
    return re.sub(r"(?m)^[ \t]*(#|//).*", "", code)


def contains_word(text: str, word: str) -> bool:
    return bool(word) and word in text and bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))


def shell_text(block: Block) -> str:
    """A block's text with XML tags, prompts and sample output blanked out. Every position still holds."""
    text = block.text
    if _is_tagged(block):
        for tags in (_OPENING_TAGS, _CLOSING_TAGS):
            text = tags.sub(lambda found: " " * len(found[0]), text)
    lines = text.split("\n")
    if not any(_PROMPT.match(line) for line in lines):
        return text
    kept, continued = [], False
    for line in lines:
        prompt = _PROMPT.match(line)
        blank = 0 if continued else prompt.end() if prompt else len(line)
        kept.append(" " * blank + line[blank:])
        continued = bool(prompt or continued) and line.endswith(("\\", "|", "&&"))
    return "\n".join(kept)


def _is_tagged(block: Block) -> bool:
    """A here-document's tags are its data."""
    return "<<" not in block.text and bool(_CLOSING_TAGS.search(block.text))


def _commands_in(block: Block) -> list[Command]:
    """Each XML element is parsed by itself, since the prose of one would garble the command of the next."""
    text = shell_text(block)
    # Tags within a shell's script are mostly in a string, which mustn't be cut.
    is_xml = block.text.lstrip().startswith("<") and _is_tagged(block)
    cuts = [each.start() for each in _OPENING_TAGS.finditer(block.text)][:_MOST_ELEMENTS] if is_xml else []
    parts = (" " * start + text[start:end] for start, end in pairwise([0, *cuts, len(text)]))
    return [command for part in parts for command in parse(part, placeholders=True)]


def _is_shell(block: Block) -> bool:
    if block.inline:
        return bool(re.search(r"[ /=]|\.\w+$", block.text)) and not re.match(
            r"-|[\w.]+\(|\{\"|\w+:", block.text
        )
    return block.language in SHELL_LANGUAGES


def _tells_to_run(block: Block) -> bool:
    return bool(re.search(r"\b(run|execute|call)\s+`" + re.escape(block.text), block.lead, re.IGNORECASE))


def _parents(path: str) -> list[str]:
    return [path[: match.start()] for match in re.finditer("/", path)]


def _referenced_pages(package: Package) -> list[str]:
    """`SKILL.md`, then every page that a page already read names, by file or by folder."""
    waiting = [name for name in package.files if name.lower().endswith(PAGE_SUFFIXES)]
    queue = [name for name in waiting if name == package.skill.manifest]
    for name in queue:
        if len(queue) == len(waiting):
            break
        named = set(_PAGE_OR_FOLDER.findall(package.files[name].text.lower()))
        for other in waiting:
            folder, base = posixpath.split(other.lower())
            nested_skill = is_manifest(other)
            if other not in queue and not nested_skill and named & {base, posixpath.basename(folder) + "/"}:
                queue.append(other)
    return queue
