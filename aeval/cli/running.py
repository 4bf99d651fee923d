"""What `run`, `check` and `review` share: the way from their options to a stored result and an exit code."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from aeval.errors import AevalError, NoSandbox
from aeval.runs import stopping
from aeval.text import printable

if TYPE_CHECKING:
    from aeval.records.result import Result
    from aeval.runs.run import Command, Run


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
        repository = open_repository()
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
    """Stores an unfinished result if the run stops early, so that the last one isn't taken for it."""
    from aeval import store
    from aeval.runs.unfinished import leave_unfinished, set_last_result_aside

    folder = Path(out or store.default_folder())
    store.refuse_others_result(folder)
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
    from aeval.report.console import warn

    result = run.result
    _show(result, run.settings.out if run.stored else None, as_json, in_full)
    for warning in dict.fromkeys(run.warnings):
        warn(warning)
    code = stopping.exit_code() if result.interrupted else result.exit_code
    # All is stored and closed. After Ctrl-C a job may still be waiting on a command, and would hold us up.
    os._exit(code or (0 if run.stored and not run.lost_recording else 3))


def _show(result: "Result", folder: Path | None, as_json: bool, in_full: bool = False) -> None:
    from aeval.report.console import echo, echo_json
    from aeval.report.terminal import render

    if as_json:
        echo_json(result)
    else:
        echo(render(result, folder, in_full=in_full) + "\n")
