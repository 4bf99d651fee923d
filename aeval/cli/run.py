from typing import TYPE_CHECKING, Any, get_args

import click

from aeval.cli import options
from aeval.cli.calling import detachable
from aeval.cli.running import carry_out
from aeval.records.settings import RuntimeName

if TYPE_CHECKING:
    from aeval.runs.run import Run


@click.command()
@options.selecting
@click.option("--case", "cases", multiple=True, metavar="ID", help="Only this case.")
@click.option("--tag", "tags", multiple=True, metavar="T", help="Only cases with this tag.")
@click.option("--skip-tag", "skip_tags", multiple=True, metavar="T", help="No cases with this tag.")
@click.option("--runtime", metavar="NAME", help=f"One of {', '.join(get_args(RuntimeName))}.")
@click.option(
    "--model", metavar="NAME", help="PROVIDER/NAME, as in anthropic/NAME or openai/NAME, or `caller`."
)
@detachable
@click.option("--grader", metavar="NAME", help="The model that reviews trials, or `none`. Default: --model.")
@options.thinking
@click.option("--trials", type=int, metavar="N", help="Run each case this often.")
@click.option(
    "--compare", metavar="base|none", help="Also run on the target branch's skill, or with no skill."
)
@click.option("--fresh", is_flag=True, help="Reuse no model reply, and no earlier reproduction.")
@options.budget
@click.option(
    "--allow", multiple=True, metavar="X", help="Grant NAME, NAME=VARIABLE, HOST[:PORT], gpu or docker."
)
@click.option(
    "--approve", metavar="MODE", help="allow, ask (before each command, write and delegation) or deny."
)
@click.option("--record", is_flag=True, help="Keep what granted hosts and real programs answer, as fakes.")
@click.option("--verbose", "-v", is_flag=True, help="Show each step as it happens.")
def command(*, record: bool, **flags: Any) -> None:
    """Test skills on the first attempt: those at PATH, or else those that your change touches.

    Exits 0 if all passed, 1 for a failure or an LV1, 2 for wrong usage or an unreadable contract, and 3 if
    something couldn't be judged.
    """
    carry_out("run", _record if record else _test, **flags)


def _record(run: "Run") -> None:
    from aeval.runs.recording_fakes import recording

    with recording(run):
        _test(run)


def _test(run: "Run") -> None:
    from aeval.runs.services import start_services

    with start_services(run.settings) as services:
        from aeval.pipeline import test_skills  # while the workers start

        test_skills(run, services)
