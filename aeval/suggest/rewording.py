"""Fixes to a skill's text: its documented commands made to say what works."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from aeval.documented.manual import Documented, Manual, Written
from aeval.documented.markdown import Block
from aeval.documented.reading import is_a_namesake, is_command
from aeval.documented.rendering import Splice, spliced
from aeval.fixes import Fix, with_texts

Change = tuple[Block, int, int, str]
"""Replaces a span of a block's text."""
_WELL_KNOWN = {
    *("git", "gh", "glab", "docker", "podman", "kubectl", "helm", "terraform", "aws", "gcloud", "az"),
    *("npm", "npx", "pnpm", "yarn", "pip", "uv", "conda", "cargo", "brew", "apt", "pytest"),
    *("curl", "wget", "ssh", "scp", "rsync", "rm", "cp", "mv", "tar", "grep", "ffmpeg", "pandoc"),
}
"""Programs that a sentence may speak of though the skill shows no command of theirs."""


def reworded(manual: Manual, changes: Iterable[Change]) -> Fix:
    """Of two changes to one span, the first is made."""
    by_file: dict[str, dict[tuple[int, int, str], Splice]] = {}
    for block, start, end, text in changes:
        first, last = block.offset_of(start), block.offset_of(end)
        if first is None or last is None:
            return []
        inserted = text if first == last else ""
        by_file.setdefault(block.file, {}).setdefault((first, last, inserted), (first, last, text))
    files = manual.package.files
    return with_texts(
        files, {name: spliced(files[name].text, each.values()) for name, each in by_file.items()}
    )


def renamed_word(manual: Manual, entry: Documented, old: str, new: str) -> Iterator[Change]:
    """A word that the script doesn't know is wrong wherever the text has it for that script."""
    everywhere = not manual.knows(old)
    uses = (
        [other for other in _tools(manual, entry) if other.tool == entry.tool]
        if everywhere and entry.place
        else [entry]
    )
    for other in uses:
        for argument in other.arguments:
            if argument.value == old or argument.is_placeholder:  # as in `{old|other}`
                word = argument.word
                for use in re.finditer(rf"(?<![\w./-]){re.escape(old)}(?![\w./-])", word.raw):
                    yield other.block, word.start + use.start(), word.start + use.end(), new
    mention = rf"{re.escape(old)}($|[ =])" if old.startswith("-") else rf"{re.escape(old)}$"
    for block in manual.blocks if everywhere else ():
        if block.inline and re.match(mention, block.text) and _is_about(manual, block, entry.tool):
            yield block, 0, len(old), new


def _is_about(manual: Manual, span: Block, tool: str) -> bool:
    """Its paragraph and heading name no other program, and no other's commands stand nearer to it."""
    around = f"{span.heading} {span.lead}"
    programs = {posixpath.basename(each.tool) for each in manual.commands}
    named = {*re.findall(r"\w++(?:[.-]\w++)*+", around)}
    named = (named & programs) | ({*map(str.lower, named)} & _WELL_KNOWN)
    if named:
        return named == {posixpath.basename(tool)}
    section = [
        each for each in manual.commands if (each.file, each.block.headings) == (span.file, span.headings)
    ]
    introduced = [each for each in section if each.block.lead == span.lead]
    fenced = [each for each in section if not each.block.inline]
    above = [each.block for each in fenced if each.line < span.line]
    nearest = introduced or [each for each in fenced if above and each.block is above[-1]] or section
    return not nearest or any(each.tool == tool for each in nearest)


def _tools(manual: Manual, entry: Documented) -> list[Documented]:
    """Less the commands that run another project's script of the same name."""
    return [other for other in manual.tools if other is entry or not is_a_namesake(manual, other)]


def renamed_script(manual: Manual, entry: Documented, file: str) -> Iterator[Change]:
    written = entry.call.script.value
    for other in _tools(manual, entry):
        same_words = other.place == entry.place and other.call.script.value == written
        if same_words or (other.leads_nowhere and other.tool == entry.tool):
            yield other.block, other.call.script.start, other.call.script.end, _way_to(manual, file, other)
    for block in manual.blocks:
        if block.inline and block.text == written and not any(each.block is block for each in manual.tools):
            yield block, 0, len(block.text), file


def _way_to(manual: Manual, file: str, entry: Documented) -> str:
    """Keeps a valid way of naming the skill's folder, such as `{baseDir}/`."""
    word, place = entry.call.script, entry.place
    assert place
    if entry.call.module:
        return file.removesuffix(".py").removesuffix("/__main__").replace("/", ".")
    has_valid_prefix = (place.found or place.route == "missing") and not word.value.startswith(("/", "~"))
    has_valid_prefix |= manual.locate(word.value.replace(place.file, file)).route == "installed"
    if has_valid_prefix and word.raw.count(place.file) == 1:
        return word.raw.replace(place.file, file)
    return file if entry.call.runner or "/" in file else f"./{file}"


def other_runner(manual: Manual, entry: Documented, runner: str) -> Iterator[Change]:
    written = [word.value for word in entry.call.runner]
    if any(word.startswith("-") for word in written):
        if {runner, written[0]} != {"sh", "bash"}:
            return  # `-n` or `-I` would be lost, or mean something else
        runner = " ".join([runner, *(word.raw for word in entry.call.runner[1:])])
    for other in _tools(manual, entry):
        is_alike = other.tool == entry.tool and [word.value for word in other.call.runner] == written
        if is_alike and (other is entry or is_command(other)):
            yield other.block, other.call.start, other.call.script.start, f"{runner} ".lstrip()


def prefixed(entry: Written, text: str) -> Change:
    return entry.block, entry.command.start, entry.command.start, text


def making_folder(entry: Documented, folder: str) -> Iterator[Change]:
    """Nothing after `|`, `||` or `!`, which would then apply to the `mkdir`."""
    if not entry.block.text[: entry.command.start].rstrip(" \t\r\n\\&").endswith(("|", "!")):
        yield prefixed(entry, f"mkdir -p {shlex.quote(folder)} && ")
