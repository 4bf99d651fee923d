"""Keeps text from skills and models harmless and short."""

import posixpath
import re
import shlex

TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Drops terminal escapes and spells out control characters. The result is also valid in XML."""
    text = TERMINAL_ESCAPE.sub("", text).replace("\r\n", "\n")
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def without_middle(text: str, limit: int, gap: str = "…") -> str:
    """Keeps both ends of a long text, since errors are usually at one."""
    return text if len(text) <= limit else f"{text[: limit // 2]}{gap}{text[-limit // 2 :]}"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def sentences(*parts: str) -> str:
    """Joins the parts that aren't empty."""
    return " ".join(filter(None, parts))


def writing(path: str, content: str) -> str:
    """A shell command that writes this file."""
    folder, target = posixpath.dirname(path), shlex.quote(path)
    prepare = f"mkdir -p {shlex.quote(folder)} && " if folder else ""
    if content.endswith("\n") and "EOF" not in content.splitlines() and "\r" not in content:
        return f"{prepare}cat > {target} <<'EOF'\n{content}EOF"
    return f"{prepare}printf %s {shlex.quote(content)} > {target}"
