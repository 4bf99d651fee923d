from functools import partial
from typing import Any

import click

from aeval.cli import options
from aeval.cli.calling import detachable
from aeval.cli.running import carry_out
from aeval.errors import Unavailable, UsageError


@click.command()
@click.argument("recordings", nargs=-1, required=True, metavar="PATH...")
@click.option("--grader", metavar="NAME", help="PROVIDER/NAME, or `caller`. Default: the configured one.")
@detachable
@click.option("--dry-run", is_flag=True, help="Print what the grader would get of them, and send nothing.")
@options.thinking
@click.option("--fresh", is_flag=True, help="Reuse no model reply.")
@options.budget
@options.json_result
@options.out
@click.option("--jobs", "-j", type=int, metavar="N", help="How many to review at once.")
@options.sandbox
def command(recordings: tuple[str, ...], dry_run: bool, **flags: Any) -> None:
    """Have the grader review recorded uses of this repository's skills, and prove what it suspects.

    PATH is a recording of Claude Code or Codex, an ATIF file, or a folder of them. Nothing recorded is run
    again, or stored. The exit codes are those of `aeval run`.
    """
    from aeval.examine.base import Base
    from aeval.examine.examination import Examination
    from aeval.examine.repository import open_repository
    from aeval.examine.settings import load_settings
    from aeval.records.settings import Selection
    from aeval.report.console import echo, say, warn
    from aeval.review.plan import plan_review
    from aeval.text import printable

    repository = open_repository()
    grader = load_settings(repository, grader=flags["grader"], needs_runtime=False).grader
    if not grader and not dry_run:
        raise UsageError("A review needs a grader. Give --grader anthropic/NAME, openai/NAME or caller.")
    plan = plan_review(recordings, Examination(repository, Selection(), Base()).now.catalogue)
    for text in plan.in_full() if dry_run else ():
        say(text)
    for note in plan.notes:
        warn(note)
    if not plan.uses:
        raise Unavailable(plan.summary(""))
    echo(f"{printable(plan.summary(grader or 'the grader'))}\n", err=True)
    if not dry_run:
        from aeval.review.reviewing import review_uses

        paths = tuple(str(repository.root / path) for path in plan.skills)
        work = partial(review_uses, plan.uses)
        carry_out("review", work, paths=paths, everything=False, base=None, shard=None, **flags)
