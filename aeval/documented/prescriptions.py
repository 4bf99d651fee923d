"""What a skill's prose tells its reader to install or prepare. In `check`, that may lower a finding."""

import posixpath
import re
from collections.abc import Iterator

from aeval.documented.manual import CommandsOnly, Manual, contains_word

_NEEDS = re.compile(
    r"install|requir|depend|\bneeds?\b|prerequisite|compatibility|\bpip\b|\bnpm\b|\blibrar|\bpackage"
    r"|\bset ?up\b|built on|relies on",
    re.IGNORECASE,
)
_INSTALLS = re.compile(r"\binstall\b|--with\b| (add|i) ")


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


def prescribes_mode(manual: Manual, file: str) -> bool:
    name = posixpath.basename(file)
    told = re.compile(r"`chmod |(^|[.:,] |\bplease |\bfirst )make\b[^.]{0,300}\bexecutable\b", re.IGNORECASE)
    if isinstance(manual, CommandsOnly):
        return manual.mentions("chmod")
    return any(
        entry.tool == "chmod" and (name in entry.text or "*" in entry.text) for entry in manual.commands
    ) or any(
        told.search(paragraph.text)
        and (name in paragraph.text or not re.search(r"\w\.(sh|py|js)\b", paragraph.text))
        for paragraph in manual.paragraphs
    )
