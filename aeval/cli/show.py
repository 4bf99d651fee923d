from pathlib import Path

import click

from aeval import store
from aeval.report.console import echo


@click.command()
@click.argument("case", required=False)
@click.option(
    "--trial", type=click.IntRange(1), metavar="N", help="Default: the first with the case's verdict."
)
@click.option("--full", is_flag=True, help="Cut no step and no output short.")
@click.option("--result", type=click.Path(path_type=Path), metavar="RESULT", help="Default: the last run.")
def command(case: str | None, trial: int | None, full: bool, result: Path | None) -> None:
    """Print a trial: its steps, their output, and the reasons for its verdict.

    CASE is a case's id, a skill's name or path, or SKILL/ID. Without it, the cases that didn't pass.
    """
    from aeval.report.show import show

    file = store.locate(result)
    for line in show(store.load(file), file.parent, case, trial, full=full):
        echo(line + "\n")
