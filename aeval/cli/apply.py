import shlex
from pathlib import Path

import click

from aeval import store
from aeval.cli import options
from aeval.errors import UsageError


@click.command()
@options.result
def command(result: Path | None) -> None:
    """Apply the validated fixes of the last run, or of RESULT, to the working tree.

    RESULT is a result.json or its folder. Exits 2 if a fix no longer fits; the others are still applied.
    """
    from aeval.report.console import echo, say
    from aeval.report.terminal import render_applied
    from aeval.suggest.apply import apply_fixes, git_ignores_modes

    file = store.locate(result)
    loaded, root = store.load(file), store.project_root()
    fixes = apply_fixes(loaded, root)
    echo(render_applied(loaded, file.parent, [(fix.suggestion, fix.outcome) for fix in fixes]) + "\n")
    scripts = [str(root / path) for fix in fixes if fix.outcome == "applied" for path in fix.made_executable]
    if scripts and git_ignores_modes(root):
        remedy = shlex.join(["git", "add", "--chmod=+x", *scripts])
        say(f"git ignores modes here (core.fileMode), so first: {remedy}")
    if any(not fix.outcome.endswith("applied") for fix in fixes):
        raise UsageError(
            f"Some fixes weren't applied. Run `aeval {loaded.command}` again on the files as they are now."
        )
