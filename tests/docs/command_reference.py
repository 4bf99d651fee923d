"""Writes docs/commands.md from the commands' own help: `python -m tests.docs.command_reference`."""

import inspect
import re

import click

from aeval.cli import COMMANDS, aeval
from tests.support.repos import PROJECT

PAGE = PROJECT / "docs" / "commands.md"
HEAD = """\
<!-- Written from the commands' help by `python -m tests.docs.command_reference`. Edit the help. -->
# Commands

A `PATH` is a skill's folder, a file in it, a folder of skills or a skill's name. A `RESULT` is a
`result.json` or its folder; by default, the last run's. Flags beat `AEVAL_*` variables, which beat
[`aeval.yaml`](contracts.md#aevalyaml).
[Results](result.md) explains the output and the exit codes.
"""


def render():
    root = click.Context(aeval, info_name="aeval")
    commands = {name: aeval.get_command(root, name) for name in COMMANDS}
    index = " · ".join(f"[{name}](#aeval-{name})" for name in commands)
    sections = (part for name, command in commands.items() for part in describe(name, command, root))
    return "\n".join([HEAD, index, "", *sections])


def describe(name, command, parent):
    context = click.Context(command, parent, name)
    usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    depth = len(context.command_path.split())
    yield f"{'#' * depth} {context.command_path}\n"
    if usage:
        yield f"`{context.command_path} {' '.join(usage)}`\n"
    yield f"{with_options_as_code(inspect.cleandoc(command.help))}\n"
    options = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
    if rows := [row(*option) for option in options if option]:
        yield "\n".join(["| Option | Meaning |", "|---|---|", *rows, ""])
    for child, subcommand in getattr(command, "commands", {}).items():
        yield from describe(child, subcommand, context)


def row(option, meaning):
    cells = (f"`{option}`", with_options_as_code(" ".join(meaning.split())))
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def with_options_as_code(text):
    return re.sub(r"`[^`]*`|(--[\w-]+)", lambda found: f"`{found[1]}`" if found[1] else found[0], text)


if __name__ == "__main__":
    PAGE.write_text(render())
