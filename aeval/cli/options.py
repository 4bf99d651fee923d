"""The arguments and options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

result = click.argument("result", required=False, type=click.Path(path_type=Path))
json_result = click.option("--json", "as_json", is_flag=True, help="Print result.json alone.")
out = click.option("--out", metavar="DIR", help="Store the result here. Default: .aeval")
sandbox = click.option(
    "--sandbox", metavar="KIND", help="auto, bubblewrap, landlock, namespaces, container or none."
)
thinking = click.option("--thinking", metavar="LEVEL", help="off, minimal, low, medium, high, xhigh or max.")
budget = click.option("--budget", metavar="AMOUNT", help="Stop at this many dollars (2.50) or tokens (500k).")
_SELECTING = [
    click.argument("paths", nargs=-1, metavar="[PATH]..."),
    click.option("--all", "everything", is_flag=True, help="Every skill, and not just those that changed."),
    click.option(
        "--base",
        metavar="REF",
        help="Compare with this. Default: the merge request's base, or the default branch.",
    ),
    json_result,
    out,
    click.option("--jobs", "-j", type=int, metavar="N", help="How much to run at once."),
    click.option("--shard", metavar="I/N", help="Take only this share of the skills."),
    sandbox,
]


def selecting(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SELECTING):
        command = option(command)
    return command
