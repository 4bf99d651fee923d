"""Colour, wrapping and writing for the terminal. Colour is dropped when the output is piped."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import TextIO

import click

from aeval.records.result import Verdict
from aeval.store import encode
from aeval.text import printable

GREY = "bright_black"
_BADGES = {
    "pass": ("PASS ", "green"),
    "fail": ("FAIL ", "red"),
    "error": ("ERROR", "yellow"),
    "skipped": ("SKIP ", GREY),
}


def is_terminal(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty()) and os.environ.get("TERM") != "dumb"


def echo(text: str, *, err: bool = False) -> None:
    """Ignores a closed pipe, as after `| head`, so that it changes no exit code."""
    with suppress(BrokenPipeError):
        click.echo(text, nl=False, err=err, color=is_terminal(sys.stderr if err else sys.stdout))


def say(text: str) -> None:
    """Prints a line that may hold text from a skill or a model."""
    echo(f"{printable(text)}\n")


def warn(text: str) -> None:
    echo(f"aeval: {printable(text)}\n", err=True)


def echo_json(value: object) -> None:
    with suppress(BrokenPipeError):
        click.echo(encode(value), nl=False)


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    text = printable(text)
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=bold or None)


def badge(verdict: Verdict) -> str:
    return styled(*_BADGES[verdict], bold=True)


def wrapped(text: str, indent: int, label: str = "") -> Iterator[str]:
    """Piped output is left unwrapped, so that a search finds a whole message on one line."""
    width = shutil.get_terminal_size().columns if os.isatty(1) else sys.maxsize
    room = max(width - indent - len(label), 30)
    margin = styled(label, GREY) if label else ""
    for paragraph in printable(text).splitlines():
        for line in textwrap.wrap(paragraph, room, break_long_words=False, break_on_hyphens=False):
            yield " " * indent + margin + line
            margin = " " * len(label)
