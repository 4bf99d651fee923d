"""The scripts that a skill or plugin really runs, parsed once for all the rules that read them."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from aeval.check.subject import Subject
from aeval.documented.shell import Command, parse
from aeval.paths import stem
from aeval.records.skill import File

Language = Literal["python", "shell", "node"]
NOT_RUN = re.compile(
    r"(^|/)(node_modules|vendor|\.?venv|tests?|fixtures?|examples?|samples?|templates?|assets|references?|docs?)/"
    r"|(^|/)(test[_-]|conftest)|template|[._-]test\.",
    re.IGNORECASE,
)
_LANGUAGES: dict[Language, str] = {
    "python": r"\.py$|^#!.*python",
    "shell": r"\.(ba)?sh$|^#!.*\b(ba)?sh\b",
    "node": r"(?<!\.d)\.[cm]?[jt]s$|^#!.*\b(node|bun)\b",
}
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import) .*|\b(?:from |require\(|import\()['\"]\..*| -m [\w.]+")
_HANDS_OVER = re.compile(r"""(?m)^(?:\S.{0,40})?\bexec["']? .{0,200}\$0\b|^exit\b.{0,9}\n\s{0,9}\S""")
_MOST_BYTES = 300_000  # a larger one is a bundle of other people's code


class Script(NamedTuple):
    name: str
    language: Language
    text: str


def every_script(subject: Subject) -> list[Script]:
    """But for its tests, and what it holds for its reader to copy."""
    return [script for name, file in subject.files.items() if (script := _as_script(name, file))]


def scripts_in_use(subject: Subject, *languages: Language) -> list[Script]:
    """A README is for people, and also names what only its maintainers or a CI job run."""
    pages = (name for name in subject.manual.page_names if stem(name).lower() != "readme")
    text = "\n".join(subject.files[name].text for name in pages)
    return [each for each in reached_from(subject, text) if each.language in languages]


@lru_cache(maxsize=8)
def reached_from(subject: Subject, text: str) -> list[Script]:
    """Those that this text names, and those that they name or import in turn."""
    waiting = every_script(subject)
    found: list[Script] = []
    texts = [text] if waiting else []
    for each in texts:
        words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", each)}
        modules = set(re.findall(r"[\w-]+", " ".join(_IMPORT.findall(each))))
        new = [it for it in waiting if posixpath.basename(it.name) in words or stem(it.name) in modules]
        waiting = [it for it in waiting if it not in new]
        found += new
        texts += [re.sub(r"(?m)^[ \t]*(#|//).*", "", it.text) for it in new if waiting]
    return found


def _as_script(name: str, file: File) -> Script | None:
    if name.endswith(".md") or file.link or len(file.data) > _MOST_BYTES or NOT_RUN.search(name):
        return None
    mark = name if posixpath.splitext(name)[1] else file.data[:99].decode(errors="replace")
    language = next((each for each, pattern in _LANGUAGES.items() if re.search(pattern, mark)), None)
    return Script(name, language, file.text) if language else None


@lru_cache(maxsize=64)  # each fix that is tried has the same scripts
def python_nodes(source: str) -> list[ast.AST]:
    """The module first. Empty for what doesn't compile."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def python_calls(source: str) -> Iterator[tuple[str, ast.Call]]:
    """Each with the last two parts of its name, as `subprocess.run`, or `.open` on what has none."""
    for node in python_nodes(source):
        if isinstance(node, ast.Call):
            match node.func:
                case ast.Name(name):
                    yield name, node
                case ast.Attribute(owner, name):
                    yield f"{getattr(owner, 'id', '')}.{name}", node


def without_comments(source: str) -> str:
    """Empties the lines that are only a comment, so that the rest keep their numbers."""
    return re.sub(r"(?m)^[ \t]*(#|//|\*).*", "", source)


def is_shell_throughout(source: str) -> bool:
    """Whether `sh -n` can read it: it changes no syntax on the way, and doesn't end before other text."""
    return "extglob" not in source and not _HANDS_OVER.search(source)


@lru_cache(maxsize=64)
def shell_commands(source: str) -> list[Command]:
    return parse(source)
