"""Fixes that come from the change under review: finishing a rename, or taking lines back."""

import posixpath
import re
from collections.abc import Callable, Mapping
from functools import cached_property

from aeval.differences import share_of_common_lines, tree_differences
from aeval.documented.manual import PAGE_SUFFIXES, Documented, Manual, contains_word
from aeval.fixes import Fix, with_texts
from aeval.patches import Edit, FilePatch
from aeval.paths import ancestors, stem
from aeval.records.skill import Bundle, Tree
from aeval.shrink import shrink
from aeval.suggest.meaning import differs_only_in, hands_on
from aeval.suggest.replacements import Replacement

MAX_REVERTED_PARTS = 200


class History:
    def __init__(self, manual: Manual, base: Callable[[], Bundle | None], moves: Mapping[str, str]) -> None:
        self._files, self._base, self._moves = manual.package.files, base, moves
        self._pages, self._path = manual.page_names, manual.package.skill.path

    @cached_property
    def _earlier(self) -> Tree:
        return base.main.files if (base := self._base()) else {}

    @cached_property
    def earlier_text(self) -> str:
        return "\n".join(file.text for file in self._earlier.values())

    @cached_property
    def _whole_revert(self) -> Fix:
        return tree_differences(self._files, self._earlier) if self._earlier else []

    @cached_property
    def _gone(self) -> list[str]:
        return sorted(self._earlier.keys() - self._files.keys())

    def is_revert(self, part: FilePatch) -> bool:
        return part in self._whole_revert

    def changed_lines_of(self, part: FilePatch) -> bool:
        """Whether it replaces lines that the change wrote in an older file, or deletes a new file."""
        ours = (
            each
            for each in self._whole_revert
            if each.path == part.path and (part.deleted or not each.deleted)
        )
        written = {line for each in ours for edit in each.edits for line in _lines_of(edit)}
        return any(line in written for edit in part.edits for line in _lines_of(edit))

    def only_renamed(self, entry: Documented, old: str, renames: Mapping[str, str]) -> bool:
        """Whether the change gave this word its new name, and did nothing else to the code that has it."""
        files, earlier = self._files, self._earlier
        changed = [
            (earlier[name].text, files[name].text)
            for name in (earlier.keys() & files.keys()).difference(self._pages)
            if earlier[name].data != files[name].data
            and (name == entry.tool or old.lstrip("-") in earlier[name].text)
        ]
        is_free = not any(contains_word(was, renames[old]) or hands_on(was, old) for was, _ in changed)
        had_it = any(old.lstrip("-") in was for was, _ in changed)
        return had_it and is_free and all(differs_only_in(was, now, renames) for was, now in changed)

    def only_moved(self, old: str, new: str) -> bool:
        """Whether the change moved a file that still does what it did. A path may lack its start."""
        old, new = (re.sub(r"^(\.\./)+", "", each) for each in (old, new))
        if gone := [each for each in self._gone if f"/{each}".endswith(f"/{old}")]:
            moves = [now for was in gone if (now := self._new_name(was)) and self._does_all_it_did(was, now)]
        else:  # it is outside the skill, where only git's word is at hand
            places = (posixpath.normpath(f"{each}/{old}") for each in (self._path, *ancestors(self._path)))
            moves = [
                self._moves.get(place + end, "").removesuffix(end)
                for place in places
                for end in ("", "/SKILL.md")
            ]
        return any(f"/{now}".endswith(f"/{new}") for now in moves)

    def removed(self, path: str) -> bool:
        return posixpath.basename(path) in map(posixpath.basename, self._gone)

    def takes_back(self, change: Replacement, renames: Mapping[str, str]) -> bool:
        """The change took the very command that this makes out of the text."""
        if not (entry := change.entry):
            return False
        command = re.sub(r"""[^\s="']+""", lambda word: renames.get(word[0], word[0]), entry.text)
        before, after = (
            _squeezed(tree[entry.file].text) if entry.file in tree else ""
            for tree in (self._earlier, self._files)
        )
        return before.count(_squeezed(command)) > after.count(_squeezed(command))

    def reworded_around(self, entry: Documented) -> bool:
        """The change also wrote what the text says just before this command."""
        then = self._earlier.get(entry.file)
        known = set(re.findall(r"\w+", then.text)) if then else set()
        return not known.issuperset(re.findall(r"\w+", f"{entry.block.heading} {entry.block.lead}"))

    def reverted(self, works: Callable[[Fix], bool]) -> Fix:
        """The fewest lines that have to be taken back. A renamed file never comes back as a second copy."""
        parts = self._whole_revert
        if not parts or len(parts) > MAX_REVERTED_PARTS or not works(parts):
            return []
        fewest = shrink(parts, works) or []
        return [] if any(part.created and self._new_name(part.path) for part in fewest) else fewest

    def finished_rename(self, missing: str) -> Fix:
        """If the file or module that is `missing` was renamed, its new name wherever the old one is left."""
        name = posixpath.basename(missing)
        for old in self._gone:
            if name in (posixpath.basename(old), stem(old)) and (new := self._new_name(old)):
                texts = {
                    path: _renamed(file.text, old, new)
                    for path, file in self._files.items()
                    if stem(old).encode() in file.data
                }
                return with_texts(self._files, texts)
        return []

    def _new_name(self, old: str) -> str | None:
        """As git has it: the new file that shares most of its lines, and at least half."""
        data = self._earlier[old].data
        likeness = {
            new: share_of_common_lines(data, self._files[new].data)
            for new in sorted(self._files.keys() - self._earlier.keys())
        }
        best = max(likeness, key=likeness.__getitem__, default=None)
        return best if data and best and likeness[best] >= 0.5 else None

    def _does_all_it_did(self, old: str, new: str) -> bool:
        """Two files for different jobs also share half their lines, if they are made to one pattern."""
        was, now = self._earlier[old].text, self._files[new].text
        if old.endswith(PAGE_SUFFIXES):  # a page is often edited as it moves, but keeps its title
            was, now = (
                re.sub(r"(?s)\A(?:---.*?\n---)?[\s#]*+([^\n]*).*", r"\1", each) for each in (was, now)
            )
        return differs_only_in(was, now, {posixpath.basename(old): posixpath.basename(new)})


def _squeezed(text: str) -> str:
    return re.sub(r"[\s\\]+", "", text)


def _lines_of(edit: Edit) -> range:
    return range(edit.start, edit.start + len(edit.old))


def _renamed(text: str, old: str, new: str) -> str:
    """Rewrites each mention of a renamed file: by its path, by its name, and as a module."""
    for was, now in ((old, new), (posixpath.basename(old), posixpath.basename(new))):
        text = now.join(re.split(rf"(?<![\w.-]){re.escape(was)}(?![\w-])", text))
    if not old.endswith(".py"):
        return text
    was, now = re.escape(stem(old)), stem(new)
    text = re.sub(rf"(?m)^([ \t]*from \.?){was}(?= import )", lambda use: use[1] + now, text)
    return re.sub(
        rf"(?m)^([ \t]*import ){was}(?=[ \t\r]*$)", lambda use: f"{use[1]}{now} as {stem(old)}", text
    )
