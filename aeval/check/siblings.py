"""What a script looks for from its own folder. That may be on a branch that no probe reaches."""

import posixpath
import re
from collections.abc import Iterator

from aeval.check.manifests import is_there
from aeval.check.own_paths import node_imports, own_paths
from aeval.check.paths import SHIP_IT
from aeval.check.sightings import fault_at, line_around, line_at
from aeval.check.starting import shipped_scripts
from aeval.check.subject import Subject
from aeval.check.used import Script, every_script
from aeval.documented.calls import SCRIPT_SUFFIXES
from aeval.documented.reading import is_made_by_reader
from aeval.grade.findings import Finding
from aeval.paths import is_within

_DIRNAME = r"""\$\(dirname (?:-- )?"?\$(?:0|\{0\}|\{BASH_SOURCE(?:\[0\])?\})"?\)"""
_IS_SHIPPED = re.compile(
    rf"(?:{'|'.join(map(re.escape, SCRIPT_SUFFIXES))})$"
    r"|/(references|assets|templates|prompts|schemas)/.{0,300}\.(md|txt|html|css|xml|ya?ml|j2|tmpl|template)$"
)
_IS_BUILT = re.compile(r"(^|/)(dist|build|out|node_modules|\.?venv|generated)/")
_NODE_ENDINGS = (
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".mts",
    ".cts",
    ".d.ts",
    ".d.mts",
    ".d.cts",
    ".tsx",
    ".jsx",
    ".json",
    "/index.js",
    "/index.ts",
)
_CLIMBS = re.compile(rf"""\bcd "?{_DIRNAME}"?/((?:\.\./?)+)""")
_COMMENT = ("#", "//", "*")


def missing_siblings(subject: Subject) -> Iterator[Finding]:
    """Scripts, and what is kept to be read. JSON and other files may be yet to be written."""
    for script in every_script(subject):
        at = subject.in_repository(script.name)
        is_a_link = subject.revision.snapshot.resolve(at) not in {at, None, ""}
        if (
            is_a_link
            or script.name.startswith("../")
            or (subject.skill.is_plugin and subject.other_skill_at(at))
        ):
            continue  # the skill or plugin that holds it is told
        uses = [(line, [path]) for line, path in own_paths(script, "." * subject.skill.is_plugin)]
        uses = [each for each in uses if _IS_SHIPPED.search(each[1][0])]
        for line, path in node_imports(script):
            uses.append((line, [path, *(re.sub(r"\.[cm]?jsx?$", "", path) + each for each in _NODE_ENDINGS)]))
        places = [(line, [subject.in_repository(each) for each in paths]) for line, paths in uses]
        # One of several places where it looks.
        found = {
            posixpath.basename(at[0]) for _, at in places if any(_is_installed(subject, it) for it in at)
        }
        for line, (there, *others) in places:
            name, file = posixpath.basename(there), subject.skill.route_to(there)
            if name in found or _IS_BUILT.search(there) or _is_optional(script, line, name):
                continue
            title, advice = f"`{script.name}` uses `{file}`, which isn't shipped", ""
            if not (is_within(there, subject.skill.path) or subject.is_in_plugin(there)):
                if subject.is_used_in_place or not any(map(subject.repository.get, (there, *others))):
                    continue  # it may be the project's, or another skill's
                advice = f"It needs `{there}`. {SHIP_IT}"
            if not there.startswith("../") and not is_made_by_reader(subject.manual, name):
                place, key = (script.name, line), f"link {file}"
                yield fault_at(place, "not_shipped", title, advice, key=key, slip=script.name)


def _is_installed(subject: Subject, path: str) -> bool:
    comes_along = (
        is_within(path, subject.skill.path) or subject.is_in_plugin(path) or subject.other_skill_at(path)
    )
    return bool(comes_along and is_there(subject, path)) or path in subject.manual.bundle.include


def _is_optional(script: Script, line: int, name: str) -> bool:
    """The script tests for it, or writes it."""
    text = script.text.split("\n")[line - 1]
    holder = re.match(r"\s*(?:const |let |local |readonly )?(\w+) ?=", text)
    it = rf"(?:{re.escape(name)}|\b{holder[1]}\b)" if holder else re.escape(name)
    tests = rf"(-[efrxs] |> ?|(exists|isfile|existsSync|write\w*)\()\S{{,200}}{it}"
    tests += rf"|{it}\W{{,3}}(exists|is_file|write_|[\"']w)"
    return bool(re.search(tests, script.text))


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
