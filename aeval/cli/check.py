from typing import TYPE_CHECKING, Any

import click

from aeval.cli.options import carry_out, selecting

if TYPE_CHECKING:
    from aeval.runs.run import Run


@click.command()
@selecting
@click.option("--files", is_flag=True, help="For a git hook: each PATH is a changed file, in a skill or not.")
def command(**options: Any) -> None:
    """Hold each documented command against the script that it names. Needs no model and no contract.

    Checks the skills at PATH, or else those that your change touches; then only what the change broke blocks.
    Exits 0 if nothing blocks, 1 for an LV1, 2 for wrong usage, and 3 if a skill couldn't be checked.
    """
    carry_out("check", _check, **options)


def _check(run: "Run") -> None:
    from aeval.check.skill import check_skills

    check_skills(run)
