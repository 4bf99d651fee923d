import sys

import click

from aeval.caller import player
from aeval.caller.mailbox import Mailbox
from aeval.caller.view import start_of_news
from aeval.cli.calling import show
from aeval.sandbox.masking import cleaned


@click.command()
@click.argument("id")
@click.argument("tool", required=False)
@click.argument("arguments", default="{}", metavar="[JSON]")
@click.option("--answer", metavar="TEXT", help="End the turn with this, in place of a tool call.")
@click.option("--json", "as_json", is_flag=True, help="Print the state and the whole request as JSON.")
def command(id: str, tool: str | None, arguments: str, answer: str | None, as_json: bool) -> None:
    """Call a TOOL or answer in conversation ID, and print what follows. `-` reads JSON or TEXT from stdin."""
    if bool(tool) == (answer is not None):
        raise click.UsageError("Give either TOOL with its JSON, or --answer TEXT.")
    text = arguments if answer is None else answer
    text = (
        sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip() if text == "-" else cleaned(text, ())
    )
    mailbox = Mailbox()
    answered = player.hand_in(mailbox, id, tool, text)
    news = player.wait_for(mailbox, id)
    start = start_of_news(answered, news.questions[0]) if news.questions else 0
    show(news, id=id, start=start, as_json=as_json)
