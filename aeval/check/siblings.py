"""What a script looks for from its own folder. That may be on a branch that no probe reaches."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.sightings import fault_at, line_around, line_at
from aeval.check.starting import shipped_scripts
from aeval.check.subject import Subject
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.grade.findings import Finding
from aeval.paths import is_within

_DIRNAME = r"""\$\(dirname (?:-- )?"?\$(?:0|\{0\}|\{BASH_SOURCE(?:\[0\])?\})"?\)"""
_SHELL_FOLDER = re.compile(
    rf"""(?m)^(?:readonly )?(\w+)="?(?:\$\( ?cd (?:-P )?"{_DIRNAME}" *&& pwd(?: -P)? ?\)|{_DIRNAME})"?$"""
)
_JOINED = (
    r"""(?:join|resolve)\((?:__dirname|import\.meta\.dir(?:name)?), *["']([\w./-]+)["']\)""",
    r"""Path\(__file__\)(?:\.resolve\(\))?\.parent */ *["']([\w./-]+)["']""",
    r"""join\(os\.path\.dirname\((?:__file__|os\.path\.\w+\(__file__\))\), *["']([\w./-]+)["']\)""",
)
_CLIMBS = re.compile(rf"""\bcd "?{_DIRNAME}"?/((?:\.\./?)+)""")
_COMMENT = ("#", "//", "*")


def missing_siblings(subject: Subject) -> Iterator[Finding]:
    """Only scripts count, since a missing data file may be one that is yet to be written."""
    for name in shipped_scripts(subject, *SCRIPT_SUFFIXES):
        text = subject.files[name].text
        folders = [each for each in _SHELL_FOLDER.findall(text) if text.count(f"{each}=") == 1]
        starts = "|".join([_DIRNAME, *(rf"\$\{{?{each}\}}?" for each in folders)])
        for use in re.finditer("|".join([*_JOINED, rf'(?:{starts})"?/([\w./-]++)(?![$*{{])']), text):
            path = use[use.lastindex or 0]
            file = posixpath.normpath(posixpath.join(posixpath.dirname(name), path))
            if not path.endswith(SCRIPT_SUFFIXES) or not is_within(
                subject.in_repository(file), subject.skill.path
            ):
                continue
            if (
                file in subject.files
                or subject.revision.snapshot.resolve(subject.in_repository(file)) in subject.repository
            ):
                continue
            line = line_around(text, use.start()).lstrip()
            is_optional = re.search(rf"(-[efrx] |> ?)\S{{,200}}{re.escape(path)}", text)
            is_built = re.search(r"(^|/)(dist|build|out|node_modules|\.?venv)/", file)
            if not (line.startswith(_COMMENT) or is_optional or is_built):
                title = f"`{name}` uses `{file}`, which isn't shipped"
                yield fault_at((name, line_at(text, use.start())), "not_shipped", title, key=f"link {file}")


def climbs_out_of_a_link(subject: Subject) -> Iterator[Finding]:
    """Without `-P`, a shell's `cd ..` goes up from a symbolic link, and not from where that leads."""
    for name in () if subject.skill.plugin or subject.is_used_in_place else shipped_scripts(subject, ".sh"):
        text = subject.files[name].text
        for use in _CLIMBS.finditer(text):
            is_comment = line_around(text, use.start()).lstrip().startswith(_COMMENT)
            if use[1].count("..") > name.count("/") and not is_comment:
                title = f"`{name}` goes up to the wrong folder where the skill's is a symbolic link"
                advice = "Use `cd -P`. In a copy of the skill, nothing above its folder is there at all."
                place = name, line_at(text, use.start())
                yield fault_at(place, "symlinked", title, advice, key=f"{name}: symlink", slip="symlink")
                break
