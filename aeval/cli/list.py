from pathlib import Path

import click
import msgspec

from aeval.errors import UsageError
from aeval.examine.listing import as_table, list_skills
from aeval.examine.repository import open_repository
from aeval.text import printable


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """List every skill, with its contract and its number of cases."""
    listed, notes = list_skills(open_repository(Path.cwd()))
    click.echo(msgspec.json.format(msgspec.json.encode({"skills": listed})) if as_json else as_table(listed))
    for note in notes:
        click.echo(f"aeval: {printable(note)}", err=True)
    if problems := [entry.problem for entry in listed if entry.problem]:
        raise UsageError("\n".join(problems))
