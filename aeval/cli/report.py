from pathlib import Path

import click

from aeval import store
from aeval.cli import options
from aeval.errors import AevalError
from aeval.report.console import warn
from aeval.report.labels import write_labels


@click.command()
@options.result
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Write them here instead."
)
@click.option(
    "--labels", is_flag=True, help="Print a first-attempt label per trial and assertion, as JSON Lines."
)
def command(result: Path | None, out: Path | None, labels: bool) -> None:
    """Write the last run, or RESULT, as report.html, junit.xml and codequality.json, beside result.json."""
    file = store.locate(result)
    loaded = store.load(file)
    if labels:
        click.echo(b"".join(write_labels(loaded)), nl=False)
        return

    from aeval.aice.views import local_pools
    from aeval.report.write import write_reports

    try:
        pools = local_pools(store.project_root())
    except (AevalError, OSError) as error:
        warn(f"the report has no AICE scores: {error}")
        pools = []
    for path in write_reports(loaded, file.parent, pools, out):
        click.echo(path)
