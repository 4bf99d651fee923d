import shlex
from pathlib import Path

import click

from aeval import store
from aeval.errors import UsageError


@click.command()
@click.argument("result", required=False, type=click.Path(path_type=Path))
def command(result: Path | None) -> None:
    """Apply the validated fixes of the last run, or of RESULT, to the working tree.

    RESULT is a result.json or its folder. Exits 2 if a fix no longer fits; the others are still applied.
    """
    from aeval.report.console import echo
    from aeval.report.location import default_folder, project_root
    from aeval.report.terminal import render_applied
    from aeval.suggest.apply import apply_fixes, git_ignores_modes
    from aeval.text import printable

    file = store.locate(result or default_folder())
    loaded, root = store.load(file), project_root()
    fixes = apply_fixes(loaded, root)
    echo(render_applied(loaded, file.parent, [(fix.suggestion, fix.outcome) for fix in fixes]) + "\n")
    scripts = [str(root / path) for fix in fixes if fix.outcome == "applied" for path in fix.made_executable]
    if scripts and git_ignores_modes(root):
        remedy = shlex.join(["git", "add", "--chmod=+x", *scripts])
        echo(printable(f"git ignores modes here (core.fileMode), so first: {remedy}\n"))
    if any(not fix.outcome.endswith("applied") for fix in fixes):
        raise UsageError(
            f"Some fixes weren't applied. Run `aeval {loaded.command}` again on the files as they are now."
        )
