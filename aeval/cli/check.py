from functools import partial
from typing import TYPE_CHECKING, Any

import click

from aeval.cli import options
from aeval.cli.running import carry_out

if TYPE_CHECKING:
    from aeval.runs.run import Run


@click.command()
@options.selecting
@click.option("--files", is_flag=True, help="For a git hook: each PATH is a changed file, in a skill or not.")
@click.option("--list", "in_full", is_flag=True, help="Report all advice, in full, for `aeval apply` too.")
@click.option("--fresh", is_flag=True, help="Check again what hasn't changed since the last time.")
def command(**flags: Any) -> None:
    """Find what is broken in skills and plugins, as their hosts run them. Needs no model and no contract.

    Checks the skills at PATH, or else those that your change touches; then, and with --base, only what the
    change broke blocks.
    Exits 0 if nothing blocks, 1 for an LV1, 2 for wrong usage, and 3 if a skill couldn't be checked.
    """
    carry_out("check", partial(_check, in_full=flags["in_full"]), **flags)


def _check(run: "Run", in_full: bool) -> None:
    from aeval.check.everything import check_skills

    check_skills(run, in_full=in_full)
