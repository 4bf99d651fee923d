"""A case's `snippets`: code that its commands take from the skill's text at each run."""

import re
from typing import Any

from aeval.config.nodes import Node
from aeval.examine.contracts.spellings import SNIPPET, Fields, items_of, mapping_of, read_fields, text_of
from aeval.records.reproduction import Snippet


def read_snippets(case: Fields, commands: tuple[str, ...]) -> tuple[Snippet, ...]:
    nodes = items_of(case, "snippets")
    for number, node in enumerate(nodes, 1):
        if not any(f"{{{{{number}}}}}" in command for command in commands):
            raise node.error(f"none of this case's `commands` has {{{{{number}}}}}, which stands for this.")
    return tuple(map(_read, nodes))


def as_written(snippet: Snippet) -> dict[str, Any]:
    is_whole = (snippet.first, snippet.last) == (0, snippet.block.count("\n") + 1)
    keys = {
        "file": snippet.file,
        "span" if snippet.inline else "block": snippet.block,
        "place": f"{snippet.position + 1} of {snippet.siblings}",
        "lines": "" if is_whole else f"{snippet.first + 1} to {snippet.last}",
        "values": snippet.values,
    }
    return {key: value for key, value in keys.items() if value}


def _read(node: Node) -> Snippet:
    fields = read_fields(node, SNIPPET)
    if len(kinds := fields.keys() & {"block", "span"}) != 1:
        raise node.error("a snippet has the code's text under either `block` or `span`.")
    text = fields[kinds.pop()].text().removesuffix("\n")
    position, siblings = _pair(fields, "place", "of") or (1, 0)
    first, last = _pair(fields, "lines", "to") or (1, text.count("\n") + 1)
    values = mapping_of(fields, "values")
    return Snippet(
        file=text_of(fields, "file") or "SKILL.md",
        block=text,
        inline="span" in fields,
        position=position - 1,
        siblings=siblings,
        first=first - 1,
        last=last,
        values={placeholder: value.text() for placeholder, value in values.items()},
    )


def _pair(fields: Fields, key: str, word: str) -> tuple[int, int] | None:
    if key not in fields:
        return None
    match = re.fullmatch(rf"([0-9]{{1,6}}) {word} ([0-9]{{1,6}})", text_of(fields, key))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise fields[key].must_be(f"like `2 {word} 5`")
    return int(match[1]), int(match[2])
