"""What `run` and `check` share: the options that select skills, and the way from those to an exit code."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from aeval.errors import AevalError, NoSandbox
from aeval.runs import stopping
from aeval.text import printable

if TYPE_CHECKING:
    from aeval.records.result import Result
    from aeval.runs.run import Command, Run

_SELECTING = [
    click.argument("paths", nargs=-1, metavar="[PATH]..."),
    click.option("--all", "everything", is_flag=True, help="Every skill, and not just those that changed."),
    click.option(
        "--base",
        metavar="REF",
        help="Compare with this. Default: the merge request's base, or the default branch.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print result.json alone."),
    click.option("--out", metavar="DIR", help="Store the result here. Default: .aeval"),
    click.option("--jobs", "-j", type=int, metavar="N", help="How much to run at once."),
    click.option("--shard", metavar="I/N", help="Take only this share of the skills."),
    click.option(
        "--sandbox", metavar="KIND", help="auto, bubblewrap, landlock, namespaces, container or none."
    ),
]


def selecting(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SELECTING):
        command = option(command)
    return command


def carry_out(
    command: "Command",
    work: Callable[["Run"], None],
    *,
    paths: tuple[str, ...],
    everything: bool,
    base: str | None,
    as_json: bool,
    shard: str | None,
    files: bool = False,
    in_full: bool = False,
    cases: tuple[str, ...] = (),
    tags: tuple[str, ...] = (),
    skip_tags: tuple[str, ...] = (),
    **flags: Any,
) -> NoReturn:
    """Selects skills, has `work` fill in the result if there are any, then stores and shows it."""
    with _never_stale(command, flags["out"], base, as_json=as_json):
        from aeval.examine.repository import open_repository
        from aeval.examine.selection import examine
        from aeval.examine.settings import load_settings
        from aeval.examine.shards import parse_shard
        from aeval.records.settings import Selection
        from aeval.runs.run import Run

        selection = Selection(
            paths=() if files else paths,
            files=paths if files else None,
            all=everything,
            base=base,
            cases=cases,
            tags=tags,
            skip_tags=skip_tags,
            shard=parse_shard(shard),
        )
        repository = open_repository(Path.cwd())
        examination = examine(repository, selection)
        settings = load_settings(repository, base=base, needs_runtime=command == "run", **flags)
        run = Run(command, selection, examination, settings)
        if examination.targets or examination.plugins:
            try:
                work(run)
            except NoSandbox as lack:
                from aeval.runs.container import fall_back

                fall_back(run, work, lack)
    run.save()
    if command == "run":
        run.rate_skills()
    _finish(run, as_json=as_json, in_full=in_full)


@contextmanager
def _never_stale(command: "Command", out: str | None, base: str | None, *, as_json: bool) -> Iterator[None]:
    """Stopped before any skill has started, a run still leaves a result, or the last would pass for it."""
    from aeval.report.location import default_folder
    from aeval.runs.unfinished import leave_unfinished, set_last_result_aside

    folder = Path(out or default_folder())
    try:
        set_last_result_aside(command, folder)
        stopping.listen()
        yield
        stopping.hold()
    except KeyboardInterrupt:
        _show(leave_unfinished(command, folder, base), folder, as_json)
        os._exit(stopping.exit_code())
    except Exception as error:
        stopping.hold()
        known = isinstance(error, AevalError)
        leave_unfinished(command, folder, base, printable(str(error)) if known else "The job's log says why.")
        raise


def _finish(run: "Run", *, as_json: bool, in_full: bool) -> NoReturn:
    from aeval.report.console import echo

    result = run.result
    _show(result, run.settings.out if run.stored else None, as_json, in_full)
    for warning in dict.fromkeys(run.warnings):
        echo(f"aeval: {printable(warning)}\n", err=True)
    code = stopping.exit_code() if result.interrupted else result.exit_code
    # All is stored and closed. After Ctrl-C a job may still be waiting on a command, and would hold us up.
    os._exit(code or (0 if run.stored else 3))


def _show(result: "Result", folder: Path | None, as_json: bool, in_full: bool = False) -> None:
    from aeval import store
    from aeval.report.console import echo
    from aeval.report.terminal import render

    if as_json:
        with suppress(BrokenPipeError):
            click.echo(store.encode(result), nl=False)
    else:
        echo(render(result, folder, in_full=in_full) + "\n")
