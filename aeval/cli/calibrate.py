import sys
from typing import Any

import click

from aeval.cli import options


@click.command()
@click.option(
    "--grader", metavar="MODEL", help="anthropic/NAME or openai/NAME. Default: the configured grader."
)
@options.thinking
@click.option(
    "--repeats",
    type=click.IntRange(2, 20),
    default=3,
    show_default=True,
    metavar="N",
    help="Ask each this often.",
)
@click.option("--jobs", "-j", type=int, metavar="N", help="How many questions to ask at once.")
@options.budget
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(repeats: int, as_json: bool, **flags: Any) -> None:
    """Measure whether a grader is fit to gate merges.

    It grades bundled trials whose truth is known. The exit code is 0 if it is fit and 1 if it isn't.
    """
    from aeval.calibrate.figures import describe
    from aeval.calibrate.measure import measure, settings_for
    from aeval.report.console import echo_json, say

    calibration = measure(settings_for(**flags), repeats)
    if as_json:
        echo_json(calibration)
    else:
        say(describe(calibration))
    sys.exit(0 if calibration.fit else 1)
