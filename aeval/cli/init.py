from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import click

from aeval.cli.calling import detachable
from aeval.config.ci import ForgeName
from aeval.errors import UsageError
from aeval.examine.repository import Repository, open_repository
from aeval.report.console import say
from aeval.text import plural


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
        for line in _set_up_ci(repository, forge):
            say(line)
        return

    from aeval.examine.drafting.writing import draft_contracts
    from aeval.examine.settings import load_settings

    settings = load_settings(repository, model=model, grader="none", needs_runtime=False)
    for line in draft_contracts(repository, paths, settings):
        say(line)


def _set_up_ci(repository: Repository, chosen: ForgeName | None) -> Iterator[str]:
    from aeval.forges.choice import evident_forge, forge_of
    from aeval.forges.setup import write_ci

    if not (chosen or evident_forge(repository.root)):
        yield "The remote names no forge, so these files are GitLab's. For GitHub's, add --forge github."
    forge = chosen or forge_of(repository.root)
    yield from write_ci(repository.root, forge)
    with suppress(UsageError):  # such as a broken aeval.yaml, which every run will name
        yield from _red_from_the_start(repository, forge)


def _red_from_the_start(repository: Repository, forge: ForgeName) -> Iterator[str]:
    """What would fail the first pipelines, though nobody has broken anything."""
    from aeval.examine.listing import count_untestable
    from aeval.report.next_step import leaving_agents_out

    unreadable, stuck = count_untestable(repository)
    if unreadable:
        skills = plural(unreadable, "skill")
        yield f"A change to {skills} will be red, for a contract that needs mending. `aeval list` says how."
    if stuck:
        skills = plural(stuck, "skill")
        yield f"With no key, a change to {skills} will be red, since every case needs an agent."
        yield leaving_agents_out(forge)
