from pathlib import Path

import click

from aeval import store
from aeval.cli import options


@click.command()
@options.result
@click.option("--dry-run", is_flag=True, help="Print the notes, and change nothing.")
@click.option("--apply", is_flag=True, help="Commit the fixes that have earned it to the source branch.")
def command(result: Path | None, dry_run: bool, apply: bool) -> None:
    """Publish the last run, or RESULT, to the merge request or pull request.

    That comes from the job's variables, and the token from GITLAB_TOKEN or GITHUB_TOKEN. On GitHub it also
    writes annotations and the job summary, which need no token.
    """
    from aeval.forges.post import PostOptions, post

    post(PostOptions(root=store.project_root(), file=store.locate(result), dry_run=dry_run, apply=apply))
