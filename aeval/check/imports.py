"""Whether what a script imports is declared, or ships with it."""

import posixpath
import re
import sys

from msgspec.structs import replace

from aeval import pep723
from aeval.check.declared import LIGHT, Declared
from aeval.check.paths import left_behind
from aeval.check.probing import Absent, is_python
from aeval.check.sightings import line_at, lowered
from aeval.check.subject import Subject
from aeval.documented import reading
from aeval.documented.manual import Documented
from aeval.documented.rendering import skill_folder
from aeval.grade.findings import Finding
from aeval.grade.observed.complaints import package_for
from aeval.grade.observed.versions import too_old
from aeval.grade.symptoms import diagnose
from aeval.suggest.rewording import other_runner, reworded

_IMPORTS_FROM_HERE = re.compile(r"""sys\.path\.\w+\(.{0,40}(cwd\(\)|[( ]["']\.?["']\))""")


def judge_import(subject: Subject, declared: Declared, entry: Documented, absent: Absent) -> Finding | None:
    manual, module = subject.manual, absent.module
    if module in sys.stdlib_module_names or module.startswith("node:"):
        return None  # one that this build of the interpreter lacks
    if too_old(f"No module named '{module}'", f'File "{entry.tool}"', manual):
        return None
    name = posixpath.basename(module)
    if _is_the_readers(subject, entry, module):
        return None
    shipped = any(f"/{name}.py" in f"/{file}" or f"/{name}/" in f"/{file}" for file in subject.files)
    shipped &= not (f"/{name}/" in f"/{entry.tool}" and declared.covers(module))  # as in `examples/flask/`
    removed = subject.had(posixpath.join(posixpath.dirname(entry.tool), f"{name}.py"))
    elsewhere = _in_repository(subject, declared, entry, module)
    local = module[0] in "./" or removed or (package_for(name) not in LIGHT and bool(shipped or elsewhere))
    if not local and declared.covers(module):
        return _ignored_block(subject, declared, entry, absent)
    output = f"No module named '{module}'" if absent.caught else absent.output
    symptom = diagnose(manual, entry, 1, output, local=local)
    if absent.caught:
        symptom = replace(symptom, line=_line_of_import(subject, symptom.file, module), happened="")
        return lowered(Finding([symptom], False, "The script says so itself, but only once it has failed."))
    if elsewhere and local and not (shipped or removed):
        return left_behind(subject, symptom, elsewhere)
    if local:
        installs_itself = (
            re.search(r"install (-e|\.)|uv sync", manual.text) or "pyproject.toml" in subject.files
        )
        built = re.search(r"/(dist|build|node_modules)/", module)
        return None if built or (shipped and installs_itself) else Finding([symptom], True)
    base = subject.base()
    if base and Declared(subject.with_bundle(base)).covers(module):
        return Finding([symptom], True, "This change took it out.")
    fault = Finding([symptom], not declared.is_mentioned_aside(module))
    return lowered(fault, declared.may_bring(entry, module, python=is_python(manual, entry)))


def _is_the_readers(subject: Subject, entry: Documented, module: str) -> bool:
    """A file that the text has its reader make, or a module of the project that the script is run in."""
    name = posixpath.basename(module)
    files = [name] if "." in name else [f"{name}.py", f"{name}.js", f"{name}.json"]
    if any(
        reading.is_made_by_reader(subject.manual, each) for each in files if subject.manual.mentions(each)
    ):
        return True
    return package_for(name) not in LIGHT and bool(_IMPORTS_FROM_HERE.search(subject.files[entry.tool].text))


def _ignored_block(subject: Subject, declared: Declared, entry: Documented, absent: Absent) -> Finding | None:
    """The package is declared only in the script's own block, which `uv run` reads and `python` doesn't."""
    manual, runner = subject.manual, entry.call.runner[0]
    is_plain = re.fullmatch(r"python3?", runner.value) and runner.end > runner.start  # and not our stand-in
    if not is_plain or entry.call.module or not pep723.has_block(subject.files[entry.tool].data):
        return None
    if (besides := Declared(subject, inline=False)).covers(absent.module):
        return None
    symptom = replace(
        diagnose(manual, entry, 1, absent.output, local=False),
        defect="interpreter",
        title=f"`{runner.value}` ignores the packages that `{entry.tool}` declares",
        file=entry.file,
        line=entry.line,
        key=f"{entry.tool}: inline dependencies",
    )
    cure = reworded(manual, other_runner(manual, entry, "uv run"))
    sure = "uv run" not in manual.text and not besides.is_mentioned_aside(absent.module)
    fault = Finding([symptom], sure, "`uv run` installs them.", cures=[cure])
    return lowered(fault, absent.caught or besides.may_bring(entry, absent.module, python=True))


def _in_repository(subject: Subject, declared: Declared, entry: Documented, module: str) -> str:
    """The file outside the skill that a script means. Its name may be a stranger's on a package index."""
    if module[0] in "./":
        file = posixpath.join(posixpath.dirname(entry.tool), module)
        file = posixpath.relpath(module, skill_folder(subject.manual)) if module[0] == "/" else file
        places = (subject.in_repository(file + ending) for ending in ("", ".js", "/index.js"))
        return next((place for place in places if place in subject.repository), "")
    packages = [path for path in subject.named("__init__.py") if f"/{module}/__init__" in f"/{path}"]
    found = subject.named(f"{module}.py") + packages
    if re.search(r"sys\.path|addsitedir", subject.manual.code):
        found = found or list(subject.revision.snapshot.under(module))[:1]
    elif declared.covers(module) or not is_python(subject.manual, entry):
        return ""
    else:  # one that lies inside another package isn't imported by this name
        found = [
            path for path in found if f"{path.rpartition(module)[0]}__init__.py" not in subject.repository
        ]
        found = (
            found or [path for path in subject.revision.snapshot.under(module) if path.endswith(".py")][:1]
        )
    return max(found, key=lambda path: len(posixpath.commonpath([path, subject.skill.path])), default="")


def _line_of_import(subject: Subject, file: str, module: str) -> int:
    text = subject.files[file].text
    found = re.search(rf"(?m)^[ \t]*(import|from) {re.escape(module)}\b", text)
    return line_at(text, found.start()) if found else 1
