"""The command line. One module per command, imported only when that command is used."""

import gc
import importlib
import io
import os
import sys

import click

from aeval import __version__
from aeval.errors import AevalError

# Listed here so that `aeval --help` imports none of them.
_SECTIONS = {
    "Test skills": {
        "run": "Test the skills that your change touches.",
        "check": "Find defects with no model and no contract.",
        "review": "Find defects in recordings of agents' real work.",
        "show": "Print a trial's steps, and the reasons for its verdict.",
        "apply": "Apply the last run's validated fixes to the working tree.",
        "keep": "Add what the last run proved to the contract, as cases that need no model.",
        "report": "Write the last run as HTML, JUnit and Code Quality reports.",
        "list": "List every skill and its contract.",
    },
    "Get started": {
        "demo": "Break a skill, catch it and fix it, in a scratch repository.",
        "init": "Set up this repository's CI, or draft a skill's contract.",
        "doctor": "Say what works on this machine, and how to mend what doesn't.",
    },
    "Play the model, with --model caller": {
        "next": "Print a conversation that is waiting.",
        "reply": "Call a tool or answer, and print what follows.",
    },
    "In a pipeline": {
        "merge": "Join shards, or runs of different models, into one result.",
        "post": "Publish the last run to the merge request or pull request.",
    },
    "Measure trust": {
        "calibrate": "Measure whether a grader is fit to gate merges.",
        "aice": "Show and edit AICE confidence scores.",
        "autonomy": "Show what aeval decided alone, and how that went.",
    },
}
COMMANDS = [name for section in _SECTIONS.values() for name in section]


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"aeval.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from aeval.config.nodes import nearest  # click offers only commands that it has loaded

            ctx.fail(f"No such command {args[0]!r}. {nearest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit 1, which says that a skill failed
            sys.exit(130)
        except click.UsageError:
            if ctx.invoked_subcommand in ("run", "check") and not any("--out" in word for word in sys.argv):
                from aeval.runs.unfinished import set_last_result_aside
                from aeval.store import default_folder

                set_last_result_aside("run" if ctx.invoked_subcommand == "run" else "check", default_folder())
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in section.items()])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="aeval")
def aeval() -> None:
    """Test agent skills as shipped, on the first attempt. New here? Try `aeval demo`."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack some of our characters
        sys.stdout.reconfigure(errors="replace")
    if os.environ.get("GITHUB_ACTIONS"):
        from aeval.forges.github.log import guard_log

        guard_log()
    gc.set_threshold(50_000)  # imports and results make many objects and little garbage
    try:
        aeval(prog_name="aeval")
    except (AevalError, OSError) as error:
        from aeval.text import printable

        click.echo(f"aeval: {printable(str(error))}", err=True)
        sys.exit(error.exit_code if isinstance(error, AevalError) else 3)
    except Exception:  # Python would exit 1 too
        import traceback

        click.echo(f"{traceback.format_exc()}aeval: This is a bug in aeval; please report it.", err=True)
        sys.exit(3)
