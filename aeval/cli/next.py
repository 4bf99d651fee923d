import click

from aeval.caller import player
from aeval.caller.mailbox import Mailbox
from aeval.cli.calling import show


@click.command()
@click.argument("id", required=False, default="")
@click.option("--list", "listed", is_flag=True, help="Only name the conversations that are waiting.")
@click.option("--from", "start", type=click.IntRange(0), default=0, metavar="N", help="Read on from here.")
@click.option("--stop", is_flag=True, help="End the run. What has finished is kept.")
@click.option("--json", "as_json", is_flag=True, help="Print the state and the whole requests as JSON.")
def command(id: str, listed: bool, start: int, stop: bool, as_json: bool) -> None:
    """Print a conversation that waits for the caller: the one with this ID, or else the oldest.

    Once the run has ended, this prints its outcome and exits with its code.
    """
    mailbox = Mailbox()
    news = (
        player.stop(mailbox) if stop else player.wait_for(mailbox, id) if id else player.wait_for_any(mailbox)
    )
    show(news, id=id, start=start, listed=listed, as_json=as_json)
