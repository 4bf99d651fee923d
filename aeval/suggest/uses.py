"""Where a skill's files name a file that was renamed. The user's project may have one of the same name."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from aeval.documented.manual import PAGE_SUFFIXES, Manual
from aeval.documented.reading import is_a_namesake
from aeval.documented.rendering import Splice, spliced
from aeval.fixes import Fix, with_texts
from aeval.paths import stem
from aeval.shrink import MAX_NEEDED, shrink

_START = re.compile(r"(.{0,200}skills/[^/]{1,200}/|.{0,200}[$})][^/]{0,200}/|/)?(?:\.\.?/)*")
_NAME = re.compile(r"\$0|(?<!\w)[A-Za-z_]\w*+")
_ASSIGNMENT = re.compile(r"(?m)^(?:(?:export|const|let|readonly) )?(\w++) ?=(.*)")
_OWN_PLACE = ("__file__", "__dirname", "BASH_SOURCE", "$0")
_ON_THE_WAY = ("parent", "parents", "resolve", "absolute", "with_name", "joinpath", "pwd")


class Use(NamedTuple):
    file: str
    splice: Splice
    is_sure: bool
    """It can only mean the skill's file. Any other is renamed only if a reproduction needs that."""


def renaming(manual: Manual, uses: list[Use], works: Callable[[Fix], bool]) -> Fix:
    """Renames the sure uses, and the fewest others with which it `works`."""
    sure, others = ([use for use in uses if use.is_sure == wanted] for wanted in (True, False))
    fix = _renamed(manual, sure)
    if not others or (fix and works(fix)):
        return fix
    needed = shrink(others, lambda some: works(_renamed(manual, sure + some))) or []
    return _renamed(manual, sure + needed) if len(needed) <= MAX_NEEDED else fix  # any more weren't tried


def _renamed(manual: Manual, uses: Iterable[Use]) -> Fix:
    files, by_file = manual.package.files, dict[str, list[Splice]]()
    for use in uses:
        by_file.setdefault(use.file, []).append(use.splice)
    return with_texts(files, {name: spliced(files[name].text, each) for name, each in by_file.items()})


def uses_of(manual: Manual, old: str, new: str, *, by_name: bool) -> Iterator[Use]:
    """By its path, as a module and, if asked, by its name alone."""
    for name, file in manual.package.files.items():
        if stem(old).encode() in file.data:
            yield from _paths(manual, name, old, new, by_name)
            yield from _imports(name, file.text, old, new) if old.endswith(".py") else ()


def _paths(manual: Manual, file: str, old: str, new: str, by_name: bool) -> Iterator[Use]:
    text, name = manual.package.files[file].text, posixpath.basename(old)
    is_a_page = file.lower().endswith(PAGE_SUFFIXES)
    is_shipped_twice = any(posixpath.basename(each) == name for each in manual.package.files.keys() - {new})
    run_at = {
        each.block.offset_of(each.call.script.start)
        for each in manual.tools
        if (each.file, each.tool) == (file, old) and not is_a_namesake(manual, each)
    }
    on_the_way = {*_ON_THE_WAY, *_NAME.findall(posixpath.dirname(old))}
    own_places = set() if is_a_page else _own_places(text, on_the_way)
    path = rf"(?<![\w${{}}~./:-])((?:[\w${{}}~.:-]*+/)*+){re.escape(name)}(?![\w-]|\.\w)"
    for use in re.finditer(rf"""((?<![=-])> ?["']?)?{path}(["'], ?["'][wax])?""", text):
        start = _START.match(use[2])
        assert start
        written, end = use[2][start.end() :] + name, use.end(2) + len(name)
        # An address, a file in some other folder and a file that is written only share the name.
        if use[1] or use[3] or "://" in use[2] or not f"/{old}".endswith(f"/{written}"):
            continue
        before = text[max(use.start() - 200, 0) : use.start()].rpartition("\n")[2]
        if start[1] and manual.names_own_folder(start[1][:-1]):
            is_sure = True
        elif is_a_page:
            is_linked = before.endswith("](") or re.match(
                rf"`?\]\([\w./-]*{re.escape(name)}", text[end : end + 300]
            )
            is_sure = not start[1] and bool("/" in written or is_linked or use.start() in run_at)
        else:
            is_imported = use[2].startswith(".") and re.search(r"(require\(|from |import[ (]).$", before)
            is_sure = bool(is_imported) or _last_name(before + use[2], on_the_way) in own_places
        is_sure &= written == old or not is_shipped_twice
        if written == old and "/" in old:
            yield Use(file, (end - len(old), end, new), is_sure)
        elif by_name:
            yield Use(file, (use.end(2), end, posixpath.basename(new)), is_sure)


def _own_places(code: str, on_the_way: set[str]) -> set[str]:
    """The names by which a script knows where it is, as after `HERE = Path(__file__).parent`."""
    names = set(_OWN_PLACE)
    for name, value in _ASSIGNMENT.findall(code):
        if _last_name(value, on_the_way) in names:
            names.add(name)
    return names


def _last_name(code: str, on_the_way: set[str]) -> str:
    return next((each for each in reversed(_NAME.findall(code)) if each not in on_the_way), "")


def _imports(file: str, text: str, old: str, new: str) -> Iterator[Use]:
    was = re.escape(stem(old))
    is_beside = file.endswith(".py") and posixpath.dirname(file) == posixpath.dirname(old)
    for pattern, now in (
        (rf"(?m)^[ \t]*from \.?({was})(?= import )", stem(new)),
        (rf"(?m)^[ \t]*import ({was})(?=[ \t\r]*$)", f"{stem(new)} as {stem(old)}"),
    ):
        yield from (Use(file, (*use.span(1), now), is_beside) for use in re.finditer(pattern, text))
