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
    """Publish the last run, or RESULT, to the GitLab merge request.

    The merge request comes from the CI_* variables, and the token from GITLAB_TOKEN.
    """
    from aeval.forges.post import Request, post

    def say(text: str) -> None:
        click.echo(printable(text))

    file = store.locate(result or default_folder())
    post(Request(root=project_root(), file=file, dry_run=dry_run, apply=apply, say=say))
