"""What the grader's model may see of a trial, and the read-only tools with which it sees the rest.

Nothing here varies between identical trials, such as timings, so that their grading can be reused.
"""

import hashlib
import math
import re
import stat
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from aeval.fakes.judging import shown
from aeval.grade import outputs as workspace
from aeval.models.loop import Tool, ToolError
from aeval.records.transcript import Step, Transcript
from aeval.text import one_line

PAGE = 60_000
"""In characters, as are the next two."""
INLINE_FILE = 16_000
INLINE_FILES = 48_000
MAX_MATCHES = 50


class Dossier(Struct, kw_only=True):
    transcript: Transcript
    skill: dict[str, str] = {}
    """The records that show the skill, by name. Empty where only assertions are judged."""
    ran: list[str] = []
    """Those of them that are code whose results are in the transcript."""
    runs: dict[int, str] = {}
    """By step: the skill's scripts that it started, and how they ended."""
    observed: str = ""


class ReadRecord(Struct):
    name: Annotated[str, Meta(description="As in its tag, such as transcript, or as in `experiment 2`.")]
    page: int = 1


class ReadFile(Struct):
    path: str
    page: int = 1


class Search(Struct):
    text: str


class Evidence:
    def __init__(self, dossier: Dossier, outputs: Path, shipped: Callable[[str], str | None]) -> None:
        """`shipped` gives the file of the skill that a path names, as it was before the agent began."""
        self._outputs, self._shipped, self._skill = outputs, shipped, dossier.skill
        transcript = dossier.transcript
        entries = workspace.listing(outputs, entering=[])
        self._sizes = {path: status.st_size for path, status in entries if not stat.S_ISDIR(status.st_mode)}
        self._written = {change.path for step in transcript.steps for change in step.changes}
        self._records = {
            "task": transcript.prompt,
            "transcript": render(transcript, dossier.runs),
            "answer": transcript.answer,
            **({"observed": dossier.observed} if dossier.observed else {}),
            "files": "\n".join(f"{path} ({size} bytes)" for path, size in self._sizes.items()),
        }
        self._shown = [*self._records.values(), *self._skill.values()]
        self._unread = set(range(2, _pages(self._records["transcript"]) + 1))
        self._searched = False

    def overview(self) -> str:
        """The skill, which providers can then cache; each record's first page; and the small files."""
        parts = [tagged("skill", _page(text, 1, "read_file"), name) for name, text in self._skill.items()]
        parts += [tagged(name, _page(text, 1, "read_record")) for name, text in self._records.items()]
        room = INLINE_FILES
        for path in sorted(self._sizes, key=lambda path: path not in self._written):
            if self._sizes[path] <= min(INLINE_FILE, room):
                room -= self._sizes[path] + 200
                with suppress(ToolError):
                    self._shown.append(self._read(path))
                    parts.append(tagged("file", self._shown[-1], path))
        return "\n".join(parts)

    def tools(self) -> list[Tool]:
        return [
            Tool("read_record", "Read a page of one of the records.", ReadRecord, self._read_record),
            Tool(
                "read_file",
                "Read a page of a file of the workspace, or the skill.",
                ReadFile,
                self._read_file,
            ),
            Tool("search", "Find plain text, in any case, in all records and files.", Search, self._search),
        ]

    def add(self, name: str, text: str) -> str:
        """Keeps a tool's result as a record, and returns its first page."""
        self._records[name] = text
        return _page(text, 1, f"read_record on `{name}`")

    @property
    def unread_pages(self) -> list[int]:
        """Of the transcript, unless the model has searched it."""
        return [] if self._searched else sorted(self._unread)

    def has(self, quotation: str, also: str = "") -> bool:
        return any(is_quoted(quotation, text) for text in (also, *self._shown))

    def _read_record(self, call: ReadRecord) -> str:
        if call.name not in self._records:
            raise ToolError(f"The records are: {', '.join(self._records)}.")
        if call.name == "transcript":
            self._unread.discard(call.page)
        return _page(self._records[call.name], call.page, "read_record")

    def _read_file(self, call: ReadFile) -> str:
        shipped = None if call.path in self._sizes else self._shipped(call.path)
        self._shown.append(
            _page(self._read(call.path) if shipped is None else shipped, call.page, "read_file")
        )
        return self._shown[-1]

    def _read(self, path: str) -> str:
        try:
            data = workspace.read(self._outputs, path)
        except (OSError, ValueError) as error:
            raise ToolError(f"{path} can't be read: {getattr(error, 'strerror', error)}.") from None
        text = workspace.as_text(data)
        if "\0" in text[:8000]:
            return f"(binary, {len(data)} bytes, starting with {data[:16]!r})"
        return text

    def _search(self, call: Search) -> str:
        self._searched = True
        wanted = re.compile(re.escape(call.text), re.IGNORECASE)
        found: list[str] = []
        for name, text in self._texts():
            for match in wanted.finditer(text):
                if len(found) == MAX_MATCHES:
                    return "\n".join([*found, "There are more matches."])
                self._shown.append(one_line(text[max(match.start() - 120, 0) : match.end() + 120], 400))
                found.append(f"{name}, page {match.start() // PAGE + 1}: {self._shown[-1]}")
        return "\n".join(found) or "No match."

    def _texts(self) -> Iterator[tuple[str, str]]:
        yield from self._records.items()
        yield from ((f"skill {name}", text) for name, text in self._skill.items())
        for path in self._sizes:
            with suppress(ToolError):
                yield f"file {path}", self._read(path)


def tagged(name: str, text: str, path: str = "") -> str:
    """The mark depends on the text, so no text can hold its own closing tag."""
    tag = f"{name}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"
    return f"<{tag}{f' path={path!r}' if path else ''}>\n{text}\n</{tag}>"


def is_quoted(quotation: str, text: str) -> bool:
    """Spacing, letter case and quotation marks don't matter, and `...` may stand for a gap."""
    pieces = [piece for part in re.split(r"\[?(?:\.\.\.|…)\]?", quotation) if (piece := _plain(part))]
    return bool(pieces) and _holds_in_order(_plain(text), pieces)


def _pages(text: str) -> int:
    return max(math.ceil(len(text) / PAGE), 1)


def _page(text: str, number: int, tool: str) -> str:
    pages = _pages(text)
    if not 1 <= number <= pages:
        raise ToolError(f"The pages go from 1 to {pages}.")
    note = f"\n[Page {number} of {pages}. Use {tool} for the others.]" if pages > 1 else ""
    return text[(number - 1) * PAGE : number * PAGE] + note


def _plain(text: str) -> str:
    """Also undoes the escapes that a model leaves in when it quotes inside JSON."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\\n", " ")
    return " ".join(re.sub(r"""["'`*\\“”‘’]""", "", text).split())


def _holds_in_order(text: str, pieces: list[str]) -> bool:
    at = 0
    for piece in pieces:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True


def render(transcript: Transcript, runs: dict[int, str]) -> str:
    parts = [_render_step(step, runs.get(step.number, "")) for step in transcript.steps]
    parts = parts or ["The agent took no steps."]
    if transcript.ending != "answered":
        parts.append(f"The run was cut short. {transcript.detail}")
    return "\n\n".join(parts)


def _render_step(step: Step, runs: str) -> str:
    status = "not run" if step.refused else "timed out" if step.timed_out else f"exit {step.exit_code}"
    who = f" by {step.agent}" if step.agent else ""
    fields = {
        "said": step.said,
        "path": step.path,
        "in": step.cwd if step.cwd != "." else "",
        "input": step.command,
        "replaced": step.replaces,
        "wrote": step.content,
        "output": step.output,
        "ran": runs,
        "calls to stand-ins": "\n".join(map(shown, step.calls)),
        "changed": ", ".join(
            f"{change.path} ({change.kind})" for change in step.changes if "__pycache__" not in change.path
        ),
    }
    # Indenting keeps a command's output from passing for a step of its own.
    lines = [f"{name}: " + text.rstrip().replace("\n", "\n  ") for name, text in fields.items() if text]
    return "\n".join([f"Step {step.number}{who}: {step.tool} ({status})", *lines])
