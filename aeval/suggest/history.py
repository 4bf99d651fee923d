"""Fixes that come from the change under review: finishing a rename, or taking lines back."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from aeval.differences import share_of_common_lines, tree_differences
from aeval.documented.manual import Documented, Manual, contains_word
from aeval.examine.examination import Examination
from aeval.fixes import Fix, added_by, removed_by
from aeval.patches import Edit, FilePatch
from aeval.paths import ancestors, relative, stem
from aeval.records.skill import Bundle, Tree
from aeval.shrink import shrink
from aeval.suggest.renames import differs_only_in
from aeval.suggest.replacements import Replacement
from aeval.suggest.uses import renaming, uses_of

MAX_REVERTED_PARTS = 200
_NO_PART_OF_THE_JOB = re.compile(r"eval\.config$|evals/|agents/openai\.yaml$|README|CHANGELOG")


class History:
    def __init__(self, manual: Manual, base: Callable[[], Bundle | None], examination: Examination) -> None:
        self._files, self._base, self._examination = manual.package.files, base, examination
        self._manual, self._pages, self._path = manual, manual.page_names, manual.package.skill.path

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

    @cached_property
    def _edited(self) -> list[str]:
        """Code and data, and not pages."""
        both = (self._earlier.keys() & self._files.keys()).difference(self._pages)
        return [name for name in sorted(both) if self._earlier[name].data != self._files[name].data]

    def _used_by(self, script: str) -> set[str]:
        """The script, the files that it names, and so on."""
        others = {
            name for name in self._files if name not in self._pages and not _NO_PART_OF_THE_JOB.match(name)
        }
        used, latest = set[str](), {script} & others
        while latest:
            used |= latest
            words = {word for name in latest for word in re.findall(r"[\w-]+", self._files[name].text)}
            latest = {name for name in others - used if stem(name) in words}
        return used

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
        used = self._used_by(entry.tool)
        changed = [name for name in self._edited if name in used or old.lstrip("-") in earlier[name].text]
        was = "\n".join(earlier[name].text for name in changed)
        return (
            old.lstrip("-") in was
            and not contains_word(was, renames[old])
            and all(differs_only_in(name, earlier[name].data, files[name].data, renames) for name in changed)
        )

    def only_moved(self, old: str, new: str) -> bool:
        """Whether the change moved a file or a skill, and no more than that. A path may lack its start."""
        old, new = (re.sub(r"^(\.\./)+|^/", "", each) for each in (old, new))
        if gone := [each for each in self._gone if f"/{each}".endswith(f"/{old}")]:
            moves = [now for was in gone if (now := self._new_name(was)) and self._is_the_same_file(was, now)]
        else:  # it is outside the skill
            places = (posixpath.normpath(f"{each}/{old}") for each in (self._path, *ancestors(self._path)))
            moves = [
                now
                for was in places
                for end in ("", "/SKILL.md")
                if (now := self._examination.losses.files.get(was + end, "").removesuffix(end))
                and self._is_the_same_part(was, now)
            ]
        return any(f"/{now}".endswith(f"/{new}") for now in moves)

    def lookalikes_in(self, fix: Fix) -> Iterator[tuple[str, str]]:
        """The skills, agents, commands and modules that it replaces with one that is merely alike."""
        removed, added = removed_by(fix), added_by(fix)

        def replaces(old: str, new: str) -> bool:
            return bool(new) and old in removed and added.count(new) != removed.count(new)

        for gone in self._examination.losses.names:
            if replaces(gone.name, gone.successor) and not self._is_the_same_part(gone.path, gone.new_path):
                yield gone.name, gone.successor
        for old in self._gone:
            new = self._new_name(old) if old.endswith(".py") and "import " in removed else None
            if new and replaces(stem(old), stem(new)) and not self._is_the_same_file(old, new):
                yield stem(old), stem(new)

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
        edits = Counter(part.path for part in self._whole_revert for _ in part.edits)
        # A regenerated file stays as it is, and doesn't keep a slip beside it from being found.
        parts = [part for part in self._whole_revert if edits[part.path] <= MAX_REVERTED_PARTS]
        if not parts or len(parts) > MAX_REVERTED_PARTS or not works(parts):
            return []
        fewest = shrink(parts, works) or []
        return [] if any(part.created and self._new_name(part.path) for part in fewest) else fewest

    def finished_rename(self, missing: str, works: Callable[[Fix], bool]) -> Fix:
        """If the file or module that is `missing` was renamed, its new name wherever that file is meant."""
        name = posixpath.basename(missing)
        for old in self._gone:
            if name in (posixpath.basename(old), stem(old)) and (new := self._new_name(old)):
                uses = uses_of(self._manual, old, new, by_name=name != stem(old) or "." not in old)
                return renaming(self._manual, list(uses), works)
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

    def _is_the_same_file(self, old: str, new: str) -> bool:
        names = {posixpath.basename(old): posixpath.basename(new)}
        pairs = [(old, new), *((name, name) for name in self._used_by(new).intersection(self._edited))]
        return all(differs_only_in(a, self._earlier[a].data, self._files[b].data, names) for a, b in pairs)

    def _is_the_same_part(self, old: str, new: str) -> bool:
        """Of a file or a skill's folder, by their paths in the repository."""
        before, now = self._examination.before, self._examination.now.snapshot
        assert before
        names = {posixpath.basename(old): posixpath.basename(new)} | {
            each.name: each.successor for each in self._examination.losses.names if each.path == old
        }
        files = [old] if old in before.snapshot.entries else before.snapshot.under(old)
        return all(
            differs_only_in(
                file,
                before.snapshot.follow(file) or b"",
                now.follow(posixpath.normpath(f"{new}/{relative(file, old)}")) or b"",
                names,
            )
            for file in files
            if not _NO_PART_OF_THE_JOB.match(relative(file, old))
        )


def _squeezed(text: str) -> str:
    return re.sub(r"[\s\\]+", "", text)


def _lines_of(edit: Edit) -> range:
    return range(edit.start, edit.start + len(edit.old))
