import sys
from pathlib import Path

import click

from aeval import store
from aeval.errors import AevalError
from aeval.report.console import echo, echo_json, say
from aeval.report.figures import figures_by_pool
from aeval.report.findings import without_repeats
from aeval.report.merge import merge
from aeval.report.terminal import render
from aeval.report.write import write_reports

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="RESULT...")
@click.option("--out", type=_FOLDER, metavar="DIR", help="Store the result here. Default: .aeval")
@click.option("--json", "as_json", is_flag=True, help="Print the joined result.json alone.")
def command(results: tuple[Path, ...], out: Path | None, as_json: bool) -> None:
    """Join shards, a check with its runs, or runs of different models into one result, with its reports.

    Each RESULT is a result.json or its folder. The exit code is the joined result's.
    """
    out = out or store.default_folder()
    store.refuse_others_result(out)
    try:
        result = merge(results, out)
    except AevalError:
        if (out / store.RESULT).resolve() not in {store.locate(path).resolve() for path in results}:
            from aeval.runs.unfinished import set_last_result_aside

            set_last_result_aside("run", out)
        raise
    write_reports(result, out)
    if as_json:
        echo_json(result)
    else:
        echo(render(without_repeats(result), out) + "\n")
        for pool, own in figures_by_pool(result).items():
            rates = f"first attempt {own.first_attempt}, final {own.final}, causal share {own.causal_share}"
            say(f"{pool}: {rates}")
    sys.exit(result.exit_code)
