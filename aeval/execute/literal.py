"""The `literal` runtime's plan: the blocks under the headings that a case follows, exactly as written."""

import difflib
import re
import shlex

from aeval.documented.calls import Call
from aeval.documented.counterexamples import is_labelled_wrong
from aeval.documented.manual import PYTHON_LANGUAGES, SHELL_LANGUAGES, Documented, Manual
from aeval.documented.markdown import Block
from aeval.documented.rendering import filled, runnable, skill_folder
from aeval.documented.shell import PLACEHOLDER, Command, Word, parse
from aeval.documented.snippets import NoSuchSnippet, with_snippets
from aeval.errors import UsageError
from aeval.records.contract import Case


def followed_blocks(manual: Manual, case: Case) -> list[Block]:
    """Raises UsageError where a followed heading isn't there, has nothing to run, or leaves that in doubt."""
    blocks: list[Block] = []
    for heading in case.follow:
        under = [block for block in manual.blocks if _plain(heading) in map(_plain, block.headings)]
        under = [block for block in under if block.file == under[0].file]
        found = [block for block in under if not block.inline and _can_run(manual, block)]
        found = found or [block for block in under if any(entry.block is block for entry in manual.tools)]
        found = found or [block for block in under if not block.inline and _is_all_commands(manual, block)]
        if not found:
            raise UsageError(_why_not(manual, heading))
        blocks += found
    return blocks


def literal_commands(manual: Manual, case: Case) -> list[str]:
    """One shell text for each followed block, or else the case's own commands."""
    if case.commands:
        try:
            return [with_snippets(manual, command, case.snippets) for command in case.commands]
        except NoSuchSnippet as error:
            raise UsageError(f"{error} Put its new text under the case's `snippets`.") from None
    return [_shell_for(manual, block, case) for block in followed_blocks(manual, case)]


def followed_commands(manual: Manual, case: Case) -> list[list[Documented]]:
    """The documented commands in each of those texts. A Python block is one."""
    if case.commands:
        return [[] for _ in case.commands]
    return [
        [_as_command(block)] if block.language in PYTHON_LANGUAGES else _commands_in(manual, block)
        for block in followed_blocks(manual, case)
    ]


def _commands_in(manual: Manual, block: Block) -> list[Documented]:
    return [entry for entry in manual.commands if entry.block is block]


def _as_command(block: Block) -> Documented:
    python = Word(block.text.strip(), "python")
    return Documented(
        block=block, command=Command(start=0, end=0, words=[python]), call=Call((), python, ()), place=None
    )


def _shell_for(manual: Manual, block: Block, case: Case) -> str:
    # A key written without its brackets stands for the whole placeholder.
    values = {f"<{key}>": value for key, value in case.values.items() if f"<{key}>" in block.text}
    values |= {key: value for key, value in case.values.items() if f"<{key}>" not in values}
    if block.language in PYTHON_LANGUAGES:
        folder = skill_folder(manual)
        path = shlex.quote(f"{folder}:{folder}/scripts")
        code = filled(block.text, {"{baseDir}": folder} | values)
        return f"PYTHONPATH={path}${{PYTHONPATH:+:$PYTHONPATH}} python - <<'AEVAL_BLOCK'\n{code}\nAEVAL_BLOCK"
    text = runnable(manual, block, values, case.files)
    if unfilled := _first_placeholder(text):
        raise UsageError(
            f"{manual.package.skill.in_repository(block.file)}:{block.line} has the placeholder {unfilled}. "
            f'Give it a value in the case: values: {{"{unfilled}": ...}}'
        )
    return text


def _first_placeholder(text: str) -> str:
    """Quoted text may be meant as it stands, and what is in square brackets is optional."""
    for command in parse(text, placeholders=True):
        for word in (*command.words, *(redirect.target for redirect in command.redirects)):
            found = PLACEHOLDER.search(word.raw)
            if found and word.raw == word.value and not found[0].startswith("["):
                return found[0]
    return ""


def _can_run(manual: Manual, block: Block) -> bool:
    entries = _commands_in(manual, block)
    if block.language in {"", "text"}:  # as often sample output as commands
        entries = [entry for entry in entries if entry.place]
        return bool(entries) and not _is_a_counterexample(manual, entries)
    return block.language in SHELL_LANGUAGES | PYTHON_LANGUAGES and not _is_a_counterexample(manual, entries)


def _is_a_counterexample(manual: Manual, entries: list[Documented]) -> bool:
    """Only a label settles it. On a guess, running a block may do harm, and skipping it may pass a crash."""
    if not entries or not all(entry.discouraged for entry in entries):
        return False
    block = entries[0].block
    if all(is_labelled_wrong(block, entry.command) for entry in entries):
        return True
    raise UsageError(
        f"{manual.package.skill.in_repository(block.file)}:{block.line} is followed, but the text seems to "
        'warn against running it. If it shows what not to do, label it "Wrong:". If it is to be run, '
        "reword the warning, or give the case `commands` in place of `follow`."
    )


def _is_all_commands(manual: Manual, block: Block) -> bool:
    """For a block with no language. Sample output and diagrams don't give options to programs."""
    entries = _commands_in(manual, block)
    are_programs = all(re.fullmatch(r"[a-z][\w.-]*", each.tool) for each in entries)
    has_options = any(re.search(r" --?[a-z]", each.text) for each in entries)
    return are_programs and has_options and not _is_a_counterexample(manual, entries)


def _plain(heading: str) -> str:
    return " ".join(re.sub(r"[`*_#]", "", heading).casefold().split()).rstrip(":.")


def _why_not(manual: Manual, heading: str) -> str:
    known = {_plain(title): title for paragraph in manual.paragraphs for title in paragraph.headings}
    file = manual.package.skill.in_repository(manual.package.skill.manifest)
    if _plain(heading) in known:
        return f'{file} has no shell or Python block under "{heading}". Follow a heading that has one.'
    nearest = difflib.get_close_matches(_plain(heading), known, 1, 0.3)
    hint = f' Did you mean "{known[nearest[0]]}"?' if nearest else ""
    return f'{file} has no heading "{heading}".{hint}'
