from pathlib import Path

import click

from aeval import store
from aeval.report.location import default_folder, project_root
from aeval.text import printable


@click.command()
@click.argument("result", required=False, type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Print the notes, and change nothing.")
@click.option("--apply", is_flag=True, help="Commit the fixes that have earned it to the source branch.")
def command(result: Path | None, dry_run: bool, apply: bool) -> None:
    """Publish the last run, or RESULT, to the merge request or pull request.

    That comes from the job's variables, and the token from GITLAB_TOKEN or GITHUB_TOKEN. On GitHub it also
    writes annotations and the job summary, which need no token.
    """
    from aeval.forges.post import PostOptions, post

    def say(text: str) -> None:
        click.echo(printable(text))

    file = store.locate(result or default_folder())
    post(PostOptions(root=project_root(), file=file, dry_run=dry_run, apply=apply, say=say))
