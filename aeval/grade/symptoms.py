"""What kind of defect a documented command's failure shows, where it lies, and what identifies it.

All of this comes from the skill as shipped and never from what an agent did about it, so that the same
defect is the same finding whoever meets it.
"""

import hashlib
import posixpath
import re
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from aeval.documented.manual import Documented, Manual, contains_word
from aeval.grade.observed import complaints
from aeval.records.layout import SKILLS
from aeval.records.result import Defect

_LANGUAGES = {
    **dict.fromkeys(["python", ".py"], "Python"),
    **dict.fromkeys(["node", ".js", ".mjs", ".cjs"], "JavaScript"),
    **dict.fromkeys(["bash", "sh", ".sh"], "shell"),
}

Line = tuple[str, int]
"""A file of the skill, and a line's number."""


class Symptom(Struct, kw_only=True):
    defect: Defect
    title: str
    file: str
    """Relative to the skill."""
    line: int = 1
    key: str
    """With the skill's path, its identity."""
    entry: Documented | None = None
    happened: str = ""
    expected: str = ""
    """For a wrong result: the assertion that it doesn't meet. A model that proposes a fix never sees this."""
    subject: str = ""
    """The word, module, variable or path that is at fault, where that is known."""


def fingerprint(skill_path: str, key: str) -> str:
    return hashlib.sha256(f"{skill_path}\0{key}".encode(errors="replace")).hexdigest()[:16]


def unknown_words(manual: Manual, entry: Documented, complaint: str = "") -> list[str]:
    """Its options and actions that the skill's code doesn't have, or that a parser's `complaint` refuses."""
    refused = complaints.refused_arguments(complaint)
    words = [each.value for each in entry.arguments if each.is_option or each.is_name]
    return [word for word in words if not manual.knows(word) or contains_word(refused, word)]


def diagnose(
    manual: Manual,
    entry: Documented,
    status: int | None,
    output: str,
    values: Collection[str] = (),
    blamed: Collection[str] = (),
    *,
    local: bool | None = None,
) -> Symptom:
    """`values` are the task's own arguments. `blamed` are documented words that an experiment found at fault.

    `local` says whether a missing module is the author's own, where the caller knows.
    """
    failure = _Failure(manual, entry, status, output, values)
    return (
        failure.cannot_start()
        or failure.missing_import(local)
        or failure.authors_path()
        or failure.refused_word(blamed)
        or failure.passed_on_word()
        or failure.refused_arguments()
        or failure.wrong_interpreter()
        or failure.missing_program()
        or failure.missing_file()
        or failure.unset_variable()
        or failure.crash()
    )


def wrong_result(
    manual: Manual, entry: Documented, happened: str, word: str = "", *, expected: str = ""
) -> Symptom:
    """For a command that exits 0 without doing what its text says. The agent had replaced `word`."""
    failure, tool = _Failure(manual, entry, 0, ""), entry.tool
    unknown = unknown_words(manual, entry) if entry.place else []
    if not word and entry.call.arguments and complaints.USAGE.search(happened):
        word = entry.call.arguments[0].value  # all that it printed was its usage, so its action is in doubt
    ignored = next((each for each in unknown if each == word or each.startswith("-")), "")
    if (symptom := failure.cannot_start()) and symptom.defect == "line_endings":
        pass
    elif ignored:
        symptom = failure.symptom(
            "interface", f"`{tool}` ignores `{ignored}`", failure.here, f"{tool}: {ignored}", ignored
        )
    else:
        at = (tool, 1) if tool in manual.package.files else failure.here
        title = f"`{tool}` runs, but doesn't give the right result"
        symptom = failure.symptom("wrong_result", title, at, f"{tool}: wrong result")
    return replace(symptom, happened=happened, expected=expected)


class _Failure:
    """Each public method recognises one kind of defect."""

    def __init__(
        self, manual: Manual, entry: Documented, status: int | None, output: str, values: Collection[str] = ()
    ) -> None:
        self.manual, self.entry, self.status, self.output, self.values = manual, entry, status, output, values
        self.files, self.tool = manual.package.files, entry.tool
        self.script = self.files.get(entry.tool) if entry.place else None
        self.runner = posixpath.basename(entry.call.runner[0].value) if entry.call.runner else ""
        self.complaint = complaints.complaint_in(output)
        self.here = (entry.file, entry.line)
        self.frame = self._deepest_frame()

    def symptom(self, defect: Defect, title: str, at: Line, key: str = "", subject: str = "") -> Symptom:
        """Without a `key`, its message identifies it."""
        said = f": {self.complaint}" if self.complaint else ", with no message"
        return Symptom(
            defect=defect,
            title=title,
            file=at[0],
            line=at[1],
            key=key or f"{self.tool}: {self._signature()}",
            entry=self.entry,
            happened=f"exit {self.status}{said}",
            subject=subject,
        )

    def cannot_start(self) -> Symptom | None:
        entry, tool = self.entry, self.tool
        if entry.place and entry.leads_nowhere:
            written = entry.call.script.value
            elsewhere = entry.place.route == "missing" and (
                tool.startswith("../") or "/skills/" in f"/{tool}"
            )
            title = f"`{written}` isn't there once the skill is installed"
            return self.symptom(
                "not_shipped" if elsewhere else "path", title, self.here, f"{tool}: path", written
            )
        if not self.script:
            return None
        if not self.runner and not self.script.executable:
            title = f"`{tool}` is called directly but isn't executable"
            return self.symptom("mode", title, (tool, 1), f"{tool}: mode")
        if b"\r\n" in self.script.data and (not self.runner or self.runner.endswith("sh")):
            return self.symptom(
                "line_endings", f"`{tool}` has CRLF line endings", (tool, 1), f"{tool}: line endings"
            )
        runs, written_in = (
            _LANGUAGES.get(k) for k in (self.runner.rstrip("0123456789."), posixpath.splitext(tool)[1])
        )
        if runs and written_in and runs != written_in:
            title = f"`{tool}` isn't for `{entry.call.runner[0].value}` to run"
            return self.symptom("interpreter", title, self.here, f"{tool}: interpreter")
        return None

    def missing_import(self, local: bool | None) -> Symptom | None:
        if not (module := complaints.missing_module(self.output)):
            return None
        is_a_path = module.startswith((".", "/"))
        name = module if is_a_path or "No module named" not in self.output else module.partition(".")[0]
        if local is None:
            local = (
                is_a_path
                or "sys.path" in self.manual.code
                or f"{name}.py" in map(posixpath.basename, self.files)
            )
        name = posixpath.basename(name) if local else name
        why = "it can't find once installed" if local else "the skill doesn't declare"
        title = f"`{self.frame[0]}` imports `{name}`, which {why}"
        return self.symptom(
            "not_shipped" if local else "dependency", title, self.frame, f"import {name}", name
        )

    def authors_path(self) -> Symptom | None:
        path = complaints.missing_path(self.output)
        if not (home := re.match(r"/(home|Users)/[^/]+", path)) or not (places := self._lines_with(home[0])):
            return None
        title = f"`{places[0][0]}` looks in `{home[0]}`, which its users don't have"
        return self.symptom("path", title, places[0], f"{places[0][0]}: {home[0]}")

    def refused_word(self, blamed: Collection[str]) -> Symptom | None:
        manual, entry, tool = self.manual, self.entry, self.tool
        if complaints.INTERPRETER_TROUBLE.search(self.output):
            return None
        stale = unknown_words(manual, entry, self.complaint) if entry.place else []
        folder = complaints.missing_path(self.complaint).partition("/")[0]  # as with `--into parts`
        named = [
            word
            for word in stale
            if contains_word(self.complaint, word) and word not in (*self.values, folder)
        ]
        bad_value = complaints.refused_value(self.complaint)
        named += [each.value for each in entry.arguments if bad_value and each.value == bad_value]
        # The first word may be a free value, such as a query, and an option may be a valid abbreviation.
        action = entry.call.arguments[0].value if stale and not named and not blamed else ""
        likely = [
            word for word in stale if word == action or (word.startswith("-") and word not in manual.code)
        ]
        suspects = [*(likely[:1] if complaints.USAGE.search(self.output) else ()), *named, *blamed]
        if not suspects:
            return None
        # Of several, the first in the text, so that it doesn't matter which one an agent met.
        word = next((each for each in stale if each in {suspects[0], *named}), suspects[0])
        return self.symptom(
            "interface", f"`{tool}` doesn't accept `{word}`", self.here, f"{tool}: {word}", word
        )

    def passed_on_word(self) -> Symptom | None:
        """A refused action or option that isn't in the command, but in one wrapper or configuration file."""
        word = complaints.unknown_word(self.complaint)
        if not word or contains_word(self.entry.text, word):
            return None
        places = self._lines_with(word)
        if len({name for name, _ in places}) != 1:
            return None
        name = places[0][0]
        return self.symptom(
            "interface", f"`{name}` names `{word}`, which doesn't exist", places[0], f"{name}: {word}", word
        )

    def refused_arguments(self) -> Symptom | None:
        if not complaints.USAGE.search(self.output) or complaints.EXCEPTION.search(self.output):
            return None
        return self.symptom("interface", f"`{self.tool}` refuses the documented arguments", self.here)

    def wrong_interpreter(self) -> Symptom | None:
        not_found = self.status == 127
        if not (
            complaints.INTERPRETER_TROUBLE.search(self.output)
            or (not_found and complaints.missing_program(self.output))
        ):
            return None
        shebang = self.script.text.partition("\n")[0] if self.script else ""
        wants_another = shebang.startswith("#!") and not re.search(
            rf"\b{re.escape(self.runner.rstrip('3'))}", shebang
        )
        at = self.here if self.runner and (not_found or wants_another) else self.frame
        return self.symptom("interpreter", f"`{self.tool}` doesn't run as documented", at)

    def missing_program(self) -> Symptom | None:
        if not (name := complaints.missing_program(self.output)) or "Error" not in self.complaint:
            return None
        title = f"`{self.frame[0]}` runs `{name}`, which the skill doesn't say that it needs"
        return self.symptom("setup", title, self.frame, f"program {name}")

    def missing_file(self) -> Symptom | None:
        if not (path := complaints.missing_path(self.output)):
            return None
        name = posixpath.basename(path)
        shipped_names = set(map(posixpath.basename, self.files))
        for each in (each for each in self.entry.arguments if each.value.endswith(name)):
            if self.manual.shipped_argument(each.word) or (name in shipped_names and not each.role):
                title = f"`{each.value}` isn't there once the skill is installed"
                return self.symptom("path", title, self.here, subject=each.value)
        return self._unopened(path)

    def unset_variable(self) -> Symptom | None:
        for name in complaints.variables_named(self.complaint):
            if setting := self.manual.unexported(name, self.entry):
                title = f"`{name}` is set but not exported, so `{self.tool}` doesn't get it"
                return self.symptom("setup", title, (setting.file, setting.line), f"variable {name}", name)
            if contains_word(self.manual.code, name):
                title = f"`{self.tool}` needs `{name}`, which nothing sets"
                return self.symptom("setup", title, self.frame, f"variable {name}", name)
        return None

    def crash(self) -> Symptom:
        (file, line), key = self.frame, ""
        if (exception := complaints.EXCEPTION.match(self.complaint)) and line > 1:
            source = "".join(self.files[file].text.splitlines()[line - 1 : line])
            key = f"{file}: {exception[1]} at {source.strip()}"
        return self.symptom("crash", f"`{self.tool}` fails when it is run as documented", self.frame, key)

    def _unopened(self, path: str) -> Symptom:
        """The symptom of a missing file that the script's own code names."""
        folders = {file.partition("/")[0] for file in self.files if "/" in file}
        shipped = SKILLS in path or ".." in path or posixpath.normpath(path).partition("/")[0] in folders
        shown = path
        if SKILLS in path:
            shown = posixpath.relpath(path[path.index(SKILLS) :], self.manual.package.skill.location)
        title = f"`{self.tool}` can't open `{shown}`"
        if shown.startswith("../"):
            title += ", which is outside the skill and isn't installed with it"
        elif not shipped and "/" in path and not path.startswith("/"):
            title += ": nothing makes it, or its folder"
        return self.symptom("not_shipped" if shipped else "setup", title, self.frame, subject=path)

    def _lines_with(self, word: str) -> list[Line]:
        """The lines of the skill's code and configuration that have this word."""
        return [
            (name, number)
            for name, file in self.files.items()
            if name not in self.manual.pages and word.encode() in file.data
            for number, line in enumerate(file.text.split("\n"), 1)
            if contains_word(line, word)
        ]

    def _deepest_frame(self) -> Line:
        """The innermost line of the traceback that is in one of the skill's own files."""
        frames = complaints.frames(self.output)
        for path, line in frames:
            inside = posixpath.normpath(path).partition(f"/{self.manual.package.skill.folder}/")[2] or path
            if inside in self.files:
                return inside, line
        if self.script:
            return self.tool, 1
        in_block = next((line for path, line in frames if path == "<stdin>"), 1)  # a Python block
        return self.entry.file, self.entry.line + in_block - 1

    def _signature(self) -> str:
        """The message without what belongs to one task, or to one way of calling the script."""
        text = re.sub(r"(?<![^\s'\"])[^\s'\"]*/(?=[^\s'\"])", "", self.complaint)
        for value in sorted(set(map(posixpath.basename, self.values)) - {""}, key=len, reverse=True):
            text = re.sub(rf"(?<![\w-]){re.escape(value)}(?!\w)", "_", text)
        text = re.sub(
            r"'([^']*)'", lambda quoted: quoted[0] if quoted[1] in self.manual.code else "'_'", text
        )
        return re.sub(r"\d+", "#", text)
