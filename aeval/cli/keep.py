import sys
from pathlib import Path

import click

from aeval import store
from aeval.cli import options


@click.command()
@options.result
@click.option("--case", "cases", multiple=True, metavar="ID", help="Keep this case's passing trial instead.")
@options.sandbox
def command(result: Path | None, cases: tuple[str, ...], sandbox: str | None) -> None:
    """Add the proven findings of the last run, or of RESULT, to their skills' contracts.

    Each becomes a case that needs no model, and is run before it is kept. Exits 1 if something that is worth
    keeping couldn't be kept.
    """
    from aeval.examine.repository import open_repository
    from aeval.keep.keeper import keep
    from aeval.report.console import echo, wrapped
    from aeval.report.next_step import after_keep
    from aeval.text import one_line, printable

    file = store.locate(result)
    loaded, states = store.load(file), set()
    for outcome in keep(open_repository(), loaded, file.parent, cases, sandbox):
        states.add(outcome.state)
        heading = printable(one_line(f"{outcome.state}: {outcome.what}", 400))
        echo("\n".join([heading, *wrapped(outcome.detail, 6), ""]))
    if not states:
        echo("That run has no finding to keep. To keep a trial that passed: aeval keep --case ID\n")
    if "Kept" in states:
        echo(f"{after_keep(loaded)}\n")
    sys.exit(int("Not kept" in states))
