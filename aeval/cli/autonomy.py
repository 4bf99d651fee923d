"""`aeval autonomy`."""

from pathlib import Path

import click

from aeval.aice.source import LedgerSource
from aeval.autonomy.history import DecisionHistory
from aeval.autonomy.statistics import decision_table, statistics, statistics_table
from aeval.cli.aice import ledger_options
from aeval.report.console import echo_json


@click.command()
@ledger_options
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="List the last N decisions instead.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(ledger: Path | None, branch: bool, last: int | None, as_json: bool) -> None:
    """Show what aeval decided alone, and how that went. Reads the ledger branch of origin by default."""
    history = LedgerSource(ledger, branch).preferring_branch().use(DecisionHistory)
    if as_json:
        echo_json(history.audit[-last:] if last else statistics(history))
    elif not history.audit:
        click.echo("No decisions yet. `aeval post` makes them, in merge request pipelines.")
    else:
        click.echo(decision_table(history, last) if last else statistics_table(history))
