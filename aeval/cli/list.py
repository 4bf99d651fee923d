import click

from aeval.errors import UsageError
from aeval.examine.listing import as_table, list_skills
from aeval.examine.repository import open_repository
from aeval.report.console import echo_json, say, warn


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """List every skill, with its contract and its number of cases."""
    listed, notes = list_skills(open_repository())
    if as_json:
        echo_json({"skills": listed})
    else:
        say(as_table(listed))
    for note in notes:
        warn(note)
    if problems := [entry.problem for entry in listed if entry.problem]:
        raise UsageError("\n".join(problems))
