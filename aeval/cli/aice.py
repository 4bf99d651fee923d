"""`aeval aice`."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from aeval.aice import tables
from aeval.aice.ledger import Ledger
from aeval.aice.pools import index_of
from aeval.aice.records import DOMAINS, Domain, Identity, ModelSetting, Rating, Severity
from aeval.aice.source import LedgerSource
from aeval.report.console import echo_json
from aeval.text import printable


def ledger_options(function: Callable[..., None]) -> Callable[..., None]:
    folder = click.Path(file_okay=False, path_type=Path)
    ledger = click.option("--ledger", type=folder, metavar="DIR", help="Use the ledger in this folder.")
    branch = click.option(
        "--branch", is_flag=True, help="Use the ledger that CI keeps on a branch of origin."
    )
    return ledger(branch(function))


def _text(context: click.Context, parameter: click.Parameter, value: Any) -> str | None:
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty.")
    return value and printable(value.strip())


@click.group()
@ledger_options
@click.pass_context
def command(context: click.Context, ledger: Path | None, branch: bool) -> None:
    """Show and edit AICE confidence scores. They inform, and block nothing.

    The ledger is .aeval/aice, unless an option names another.
    """
    context.obj = LedgerSource(ledger, branch)


@command.command()
@click.argument("key", required=False)
@click.argument("members", required=False, type=click.Choice(["members"]), metavar="[members]")
@click.option("--json", "as_json", is_flag=True, help="Print the index, as in pool-index.json.")
@click.pass_obj
def pool(source: LedgerSource, key: str | None, members: str | None, as_json: bool) -> None:
    """Show every pool, one pool, or its members. KEY is 'model|thinking'."""
    standings = source.use(Ledger.standings)
    if key:
        standings = tables.members_of(key, standings)
    if as_json:
        echo_json(index_of(standings))
    elif not standings:
        click.echo(
            "No scores yet. `aeval run` rates skills, and `aeval aice --branch pool` shows CI's scores."
        )
    else:
        click.echo(tables.pool_table(standings))
        if members:
            click.echo("\n" + tables.member_table(standings))


command.add_command(
    click.Command("team", params=pool.params, callback=pool.callback, help="The same as pool.")
)


@command.command()
@click.argument("agent", metavar="ID")
@click.option("--model", required=True, callback=_text, help="Such as anthropic/claude-sonnet-5-6.")
@click.option("--thinking", default="off", show_default=True, callback=_text, help="Its thinking level.")
@click.option(
    "--evaluated-by", required=True, callback=_text, help="Its one evaluator: a person or an agent."
)
@click.option("--role", default="agent", callback=_text, help="What it does.")
@click.option("--project", callback=_text, help="Where it works.")
@click.pass_obj
def register(source: LedgerSource, /, agent: str, model: str, thinking: str, **details: Any) -> None:
    """Add an agent to the pool of its model and thinking level."""
    identity = Identity(runtime=ModelSetting(model, thinking), **details)
    state = source.use(lambda ledger: ledger.register(agent, identity).state, change=f"Register {agent}")
    click.echo(f"{agent} is in the pool {state.pool_key}, rated by {state.evaluated_by}.")


@command.command()
@click.argument("agent", metavar="ID")
@click.pass_obj
def deactivate(source: LedgerSource, agent: str) -> None:
    """Leave an agent out of its pool's score. Its history stays."""
    source.use(lambda ledger: ledger.agent(agent).set_active(False), change=f"Deactivate {agent}")
    click.echo(f"{agent} is inactive.")


@command.command()
@click.argument("agent", metavar="ID")
@click.pass_obj
def reactivate(source: LedgerSource, agent: str) -> None:
    """Count a deactivated agent again."""
    source.use(lambda ledger: ledger.agent(agent).set_active(True), change=f"Reactivate {agent}")
    click.echo(f"{agent} is active.")


@command.command()
@click.argument("agent", metavar="ID")
@click.option("--domain", required=True, type=click.Choice(DOMAINS, case_sensitive=False))
@click.option("--result", required=True, type=click.Choice(["correct", "error"], case_sensitive=False))
@click.option("--severity", type=click.Choice(get_args(Severity), case_sensitive=False), help="For an error.")
@click.option("--note", default="", help="What happened.")
@click.option("--category", callback=_text, help="The class of an error, or the name of a good pattern.")
@click.option("--run", callback=_text, help="A name for the run. A class repeated in it costs 10.")
@click.option(
    "--caused-by", metavar="EVENT", callback=_text, help="The error behind this one, which costs half."
)
@click.option(
    "--id", "event", metavar="EVENT", callback=_text, help="Count it once, however often it is given."
)
@click.pass_obj
def rate(
    source: LedgerSource,
    /,
    agent: str,
    domain: Domain,
    result: str,
    note: str,
    event: str | None,
    **details: Any,
) -> None:
    """Rate one piece of an agent's work."""
    if result == "error" and not details["severity"]:
        raise click.UsageError("An error needs --severity: leve, medio, grave or critico.")
    if result == "correct" and (details["severity"] or details["caused_by"]):
        raise click.UsageError("--severity and --caused-by go with --result error.")
    rating = Rating(id=event or uuid.uuid4().hex[:20], domain=domain, note=printable(note), **details)

    def record(ledger: Ledger) -> str:
        rated = ledger.agent(agent)
        entry = rated.rate(rating)
        return tables.rating_line(rated.state, entry) if entry else f"Event {rating.id} is already counted."

    click.echo(source.use(record, change=f"Rate {agent}"))
