"""What the commands for `--model caller` share."""

import sys
from typing import TYPE_CHECKING, NoReturn

import click

if TYPE_CHECKING:
    from aeval.caller.player import News


def _detach(context: click.Context, option: click.Parameter, given: bool) -> None:
    if given and not context.resilient_parsing:
        from aeval.caller.asker import NOT_IN_CI
        from aeval.caller.mailbox import Mailbox
        from aeval.caller.player import detach, wait_for_any
        from aeval.config.ci import in_ci
        from aeval.errors import UsageError

        if in_ci():  # where exit 0 would be taken for a pass
            raise UsageError(NOT_IN_CI)
        detach([word for word in sys.argv[1:] if word != "--detach"])
        show(wait_for_any(Mailbox()), listed=True)


detachable = click.option(
    "--detach",
    is_flag=True,
    expose_value=False,
    callback=_detach,
    help="With `caller`: go on in the background, for `aeval next`.",
)


def show(
    news: "News", *, id: str = "", start: int = 0, listed: bool = False, as_json: bool = False
) -> NoReturn:
    """Prints the state of the conversations and exits: with the run's own code, once that has ended."""
    import msgspec

    from aeval.caller.view import page
    from aeval.text import printable

    if as_json:
        text = msgspec.json.encode(news).decode()
    elif news.state == "ended":
        text = f"{printable(news.output)}\n\nThe run has ended, with exit code {news.exit_code}."
    elif news.state == "busy":
        text = f"aeval is still at work. Wait on with: aeval next {id or '--list' * listed}".rstrip()
    elif news.state == "released":
        after = "Whoever began the run goes on with `aeval next --list`."
        text = f"Conversation {id} has nothing more for you, so stop here. {after}"
    elif listed:
        lines = [f"{each.id}  {printable(each.purpose)}" for each in news.questions]
        text = "\n".join(
            ["Waiting. Give each to a fresh subagent, which begins with `aeval next ID`:", *lines]
        )
    else:
        text = page(news.questions[0], start)
    click.echo(text)
    sys.exit(news.exit_code or 0)
