"""Applies a result's validated fixes to the working tree."""

import os
import re
import tempfile
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aeval import store
from aeval.errors import Unavailable
from aeval.git import Git, GitFailed
from aeval.patches import parse_patch, stays_inside
from aeval.records.result import Result, Suggestion
from aeval.records.skill import File
from aeval.suggest.joining import join_patches
from aeval.unified import sections, split_header
from aeval.writing import Change, change_together, read_file

Applied = Literal[
    "applied", "already applied", "doesn't fit", "clashes with another fix", "reaches outside its skill"
]


class Application(Struct):
    suggestion: Suggestion
    patch: str
    outcome: Applied = "doesn't fit"

    @property
    def paths(self) -> set[str]:
        return {part.path for part in parse_patch(self.patch)}

    @property
    def made_executable(self) -> list[str]:
        return [part.path for part in parse_patch(self.patch) if part.executable]


def apply_fixes(result: Result, root: Path) -> list[Application]:
    """Of those that fit, all go in or none do. The index is left alone."""
    root, fixes, inside = root.resolve(), [], []
    for skill in result.skills:
        for suggestion in skill.suggestions:
            if suggestion.validated and suggestion.patch:
                fixes.append(fix := Application(suggestion, suggestion.patch))
                real = (
                    [_through_links(root, part) for part in sections(fix.patch)]
                    if stays_inside(fix.patch, skill.path)
                    else []
                )
                if real and all(real):
                    fix.patch = "".join(_as_saved(root, section) for section in real)
                    inside.append(fix)
                else:
                    fix.outcome = "reaches outside its skill"
    # git deletes files before it writes them anew, so it only ever gets copies.
    with store.locked(root), tempfile.TemporaryDirectory(prefix="aeval-apply-") as scratch:
        before = {path: read_file(root / path) for fix in inside for path in fix.paths}
        _lay_out(before, copies := Path(scratch))
        if chosen := _choose(copies, inside):
            try:
                _git_apply(copies, chosen)
            except GitFailed as error:
                raise Unavailable(f"No file was changed, since in {scratch} {error}") from None
            paths = sorted({path for fix in chosen for path in fix.paths})
            change_together([Change(root / path, before[path], read_file(copies / path)) for path in paths])
    return fixes


def _lay_out(files: dict[str, File | None], folder: Path) -> None:
    try:
        for path, file in files.items():
            if file:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(file.data)
                (folder / path).chmod(0o700 if file.executable else 0o600)
    except OSError as error:
        cause = f"{folder} can't be written: {error.strerror}"
        raise Unavailable(f"No file was changed, since {cause}. Make room, or set TMPDIR.") from None


def _choose(root: Path, inside: list[Application]) -> list[Application]:
    """Gives each its outcome, and returns those to apply."""
    chosen: list[Application] = []
    misfits = []
    for fix in inside:
        if not _fit_together(root, [fix]) or _only_sets_present_modes(root, fix):
            misfits.append(fix)
        elif (others := _beside(fix, chosen)) and not _fit_together(root, [*others, fix]):
            fix.outcome = "clashes with another fix"
        else:
            fix.outcome = "applied"
            chosen.append(fix)
    for fix in misfits:
        # A neighbour that went in with it has changed its context.
        if any(_fit_together(root, group, "--reverse") for group in ([fix], _beside(fix, misfits))):
            fix.outcome = "already applied"
    return chosen


def git_ignores_modes(root: Path) -> bool:
    return Git(root).ask("config", "--type=bool", "core.fileMode") == "false"


def _through_links(root: Path, section: str) -> str:
    """For the file that its path leads to. Empty if that is outside the repository, or not for fixes."""
    part = parse_patch(section)[0]
    real = Path(os.path.realpath(root / part.path))
    if real == root / part.path:
        return section
    if not real.is_relative_to(root) or part.deleted:  # deleting it would leave the link dangling
        return ""
    path = real.relative_to(root)
    header, hunks = split_header(section)
    names = {"diff": f"diff --git a/{path} b/{path}", "--- a": f"--- a/{path}\t", "+++ b": f"+++ b/{path}\t"}
    lines = [next((names[key] for key in names if line.startswith(key)), line) for line in header.split("\n")]
    section = "\n".join(lines) + hunks
    off_limits = {"eval.config", "evals"} & {name.lower() for name in path.parts}
    return section if stays_inside(section, ".") and not off_limits else ""


def _as_saved(root: Path, section: str) -> str:
    """A patch is for the file as git would commit it, which may have LF where the working copy has CRLF."""
    file = root / parse_patch(section)[0].path
    header, hunks = split_header(section)
    if "\r\n" in hunks or not file.is_file() or not _has_only_crlf(file.read_bytes()):
        return section
    return header + re.sub(r"^([-+ ].*)\n(?!\\)", r"\1\r\n", hunks, flags=re.M)


def _has_only_crlf(data: bytes) -> bool:
    return data.count(b"\r\n") == data.count(b"\n") > 0


def _beside(fix: Application, others: list[Application]) -> list[Application]:
    paths = fix.paths
    return [other for other in others if any(path in other.patch for path in paths)]


def _only_sets_present_modes(root: Path, fix: Application) -> bool:
    """git would apply such a patch again and again."""
    return all(
        not (part.edits or part.created or part.deleted)
        and part.executable == bool((root / part.path).stat().st_mode & 0o100)
        for part in parse_patch(fix.patch)
    )


def _fit_together(root: Path, fixes: list[Application], *options: str) -> bool:
    try:
        _git_apply(root, fixes, "--check", *options)
    except (ValueError, GitFailed):
        return False
    return True


def _git_apply(root: Path, fixes: list[Application], *options: str) -> None:
    exactly = ("--whitespace=nowarn", "--no-ignore-whitespace")
    patch = join_patches(fix.patch for fix in fixes).encode()
    no_repository = {"GIT_DIR": os.devnull}
    git = Git(root, env=no_repository, settings=("core.autocrlf=false", f"core.attributesFile={os.devnull}"))
    git("apply", *exactly, *options, "-", stdin=patch)
