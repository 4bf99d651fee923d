from typing import get_args

import click

from aeval.cli.calling import detachable
from aeval.config.ci import ForgeName
from aeval.examine.repository import open_repository
from aeval.report.console import say


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--model", metavar="PROVIDER/NAME", help="Have this model write the draft.")
@detachable
@click.option(
    "--forge", type=click.Choice(get_args(ForgeName)), help="Whose CI to set up. Default: the remote's."
)
def command(paths: tuple[str, ...], model: str | None, forge: ForgeName | None) -> None:
    """Set up this repository's CI, or draft an eval.config for the skill at PATH.

    Without a model, the draft is made from the skill's own examples. Nothing is overwritten.
    """
    repository = open_repository()
    if not paths:
        from aeval.forges.setup import write_ci

        for line in write_ci(repository.root, forge):
            say(line)
        return

    from aeval.examine.drafting.writing import draft_contracts
    from aeval.examine.settings import load_settings

    settings = load_settings(repository, model=model, grader="none", needs_runtime=False)
    for line in draft_contracts(repository, paths, settings):
        say(line)
