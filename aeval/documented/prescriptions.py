"""What a skill's prose tells the agent to do. Doing as it says is never a correction."""

import posixpath
import re
from collections.abc import Iterator

from aeval.documented.manual import Documented, Manual, contains_word

_NEEDS = re.compile(
    r"install|requir|depend|\bneeds?\b|prerequisite|compatibility|\bpip\b|\bnpm\b|\blibrar|\bpackage"
    r"|\bset ?up\b|built on|relies on",
    re.IGNORECASE,
)
_INSTALLS = re.compile(r"\binstall\b|--with\b| (add|i) ")
_CREATE = re.compile(
    r"(?<!will )(?<!it )\b(create|make|mkdir|ensure|prepare|write|copy|put)\b"
    r"|\b(must|should|to) (already )?exist\b|\bexisting\b|\bnot (be )?created?\b",
    re.IGNORECASE,
)
_EDIT = re.compile(
    r"(?<!not )(?<!n't )(?<!never )\b(edit|modify|chang|updat|adjust|customi[sz]|fill|set|add"
    r"|append|put|tweak|configur|replac|record|register|uncomment|enabl|insert|writ)(e|t?ing)?\b",
    re.IGNORECASE,
)
_ON_FAILURE = re.compile(
    r"\b(if|when|where|should|unless|without)\b.{0,300}"
    r"\b(fail|error|unavailable|missing|absent|crash|complain|refus|reject"
    r"|not\b|n't\b|cannot|no\b|non-?zero|exits?\b|down\b|unreachable|offline|times? out)"
    r"|\botherwise\b|\bfall(s|ing)? ?back\b",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(
    r"\b(instead|fall ?back|by hand|manually|yourself|use|run|try|retry|rerun|add|pass)\b", re.I
)
_GIVE_UP = re.compile(r"\b(do not|don't|never|stop|report|tell the user|abort)\b", re.IGNORECASE)
_TROUBLE = re.compile(
    r"troubleshoot|fall ?back|workaround|permission denied|not found|\bif (it|that|this) fails", re.IGNORECASE
)
_TO_BE_FINISHED = re.compile(
    r"\b(fill|edit|complete|replace|adjust|template|draft|skeleton|scaffold|by hand)", re.IGNORECASE
)
_CHANGES = re.compile(
    r"\bin[ -]place\b|\b(updates|rewrites|modifies|overwrites|is (updated|rewritten))\b", re.I
)
_ONLY_SHOWS = re.compile(
    r"preview|dry[ -]run|stdout|standard output|\b(not|never|nothing)\b[^.]{0,300}\b(modif|chang|writ)", re.I
)
_PRODUCES = re.compile(
    r"\b(writes|written|saves|saved|creates|created|produces|generates|outputs|goes|lands)\b", re.IGNORECASE
)


def _split(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+(?=[A-Z])", text)


def _sentences(manual: Manual, word: str) -> Iterator[str]:
    """Each sentence that names `word`, after the heading that it is under."""
    for paragraph in manual.paragraphs:
        for sentence in _split(paragraph.text):
            if contains_word(sentence.lower(), word.lower()):
                yield " ".join((*paragraph.headings[-1:], sentence))


def prescribes_package(manual: Manual, name: str) -> bool:
    installs = [line for block in manual.blocks for line in block.text.split("\n") if _NEEDS.search(line)]
    installs += [entry.text for entry in manual.commands if _INSTALLS.search(entry.text)]
    return any(
        contains_word("\n".join(installs).lower(), spelling.lower())
        or _is_said_to_be_needed(manual, spelling)
        for spelling in {name, name.replace("_", "-"), name.replace("-", "_")}
    )


def _is_said_to_be_needed(manual: Manual, name: str) -> bool:
    # In a plain "needs a YAML file", a word that happens to be a package's name means the format.
    as_a_format = re.compile(rf"{re.escape(name)}`? (file|input|doc)", re.IGNORECASE)
    return any(_NEEDS.search(each) and not as_a_format.search(each) for each in _sentences(manual, name))


def prescribes_path(manual: Manual, path: str) -> bool:
    """Whether the agent is told to make this file or folder."""
    name = posixpath.basename(path)
    if any(name in _names_made_by(entry) for entry in manual.commands):
        return True
    # In "write the notes", a word that happens to be a folder's name doesn't mean the folder.
    as_a_path = re.compile(
        rf"[`/]{re.escape(name)}|{re.escape(name)}[`/]|\b(folder|director|dir\b|file\b)", re.I
    )
    sentences = map(without_commands, _mentions_outside_commands(manual, name))
    return any(_CREATE.search(each) and ("." in name or as_a_path.search(each)) for each in sentences)


def _names_made_by(entry: Documented) -> list[str]:
    paths = [word.value for word in entry.call.arguments]
    match entry.tool:
        case "mkdir":
            return [part for path in paths for part in path.split("/")]
        case "touch":
            return [posixpath.basename(path) for path in paths]
        case "cp" | "ln" | "mv":
            return [posixpath.basename(path) for path in paths[-1:]]
    return []


def is_users_file(manual: Manual, name: str) -> bool:
    """The prose speaks of a file by this name, which the skill neither ships nor says that it writes."""
    if name in map(posixpath.basename, manual.paths) or promises_file(manual, name):
        return False
    return any(f"`{name}`" in sentence for sentence in _mentions_outside_commands(manual, name))


def promises_file(manual: Manual, path: str) -> bool:
    """Whether the text says that the skill's own commands write this file."""
    sentences = _mentions_outside_commands(manual, posixpath.basename(path)) if path else []
    return any(_PRODUCES.search(sentence) and not _CREATE.search(sentence) for sentence in sentences)


def promises_to_change(manual: Manual, entry: Documented) -> bool:
    """Whether the text says that this command rewrites the file that it is given."""
    said = " ".join([*manual.prose_around(entry), *re.findall(r"#(.*)", entry.block.text)])
    return bool(_CHANGES.search(said)) and not _ONLY_SHOWS.search(said)


def leaves_unfinished(manual: Manual, entry: Documented) -> bool:
    """Whether the text says that what this command makes is for the agent to complete."""
    sentences = re.split(r"(?<=[.!?])\s", " ".join(manual.prose_around(entry)))
    return any(
        _TO_BE_FINISHED.search(s) and not re.search(r"\b(not|never|don't)\b", s, re.I) for s in sentences
    )


def prescribes_edit(manual: Manual, file: str) -> bool:
    name = posixpath.basename(file)
    if any(entry.tool == file for entry in manual.tools):
        return any(
            re.search(rf"(?<!not )(?<!never )\bedit\b[^.]{{0,300}}{re.escape(name)}", s, re.I)
            for s in _sentences(manual, name)
        )
    return any(_EDIT.search(sentence) for sentence in _mentions_outside_commands(manual, name))


def prescribes_mode(manual: Manual, file: str) -> bool:
    name = posixpath.basename(file)
    told = re.compile(r"`chmod |(^|[.:,] |\bplease |\bfirst )make\b[^.]{0,300}\bexecutable\b", re.IGNORECASE)
    return any(
        entry.tool == "chmod" and (name in entry.text or "*" in entry.text) for entry in manual.commands
    ) or any(
        told.search(paragraph.text)
        and (name in paragraph.text or not re.search(r"\w\.(sh|py|js)\b", paragraph.text))
        for paragraph in manual.paragraphs
    )


def _mentions_outside_commands(manual: Manual, name: str) -> list[str]:
    return [
        s
        for s in _sentences(manual, name)
        if contains_word(without_commands(s), name) and not s.startswith("---")
    ]


def without_commands(text: str) -> str:
    return re.sub(r"`[^`]*`", lambda span: "" if " " in span[0] else span[0], text)


def prescribes_fallback(manual: Manual, entry: Documented) -> bool:
    """Whether the text says what to do instead when this command fails."""
    if entry.command.tested or any(_is_remedy_for(entry, other) for other in manual.tools):
        return True
    nearby = [
        paragraph.text
        for paragraph in manual.paragraphs
        if (paragraph.file, paragraph.headings) == entry.section
        or posixpath.basename(entry.tool) in paragraph.text
        or re.search(r"fall ?back|troubleshoot", " ".join(paragraph.headings), re.IGNORECASE)
    ]
    nearby += re.findall(r"#(.*)", entry.block.text)
    sentences = (" ".join(sentence.split()) for text in nearby for sentence in _split(text))
    return any(_ON_FAILURE.search(s) and _ALTERNATIVE.search(s) and not _GIVE_UP.search(s) for s in sentences)


def _is_remedy_for(entry: Documented, other: Documented) -> bool:
    """Another way to call the same script, as in a table of troubles and their remedies."""
    if other.tool != entry.tool or other.text == entry.text:
        return False
    around = f"{other.block.heading} {without_commands(other.block.lead)}"
    return bool(_TROUBLE.search(around)) and not _GIVE_UP.search(around)
