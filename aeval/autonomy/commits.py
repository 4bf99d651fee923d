"""Builds aeval's own commits from git objects, without touching the checkout's files, index or branches."""

import tempfile
from functools import cached_property

from msgspec import Struct

from aeval.git import Git
from aeval.patches import FilePatch, apply_patch, parse_patch, stays_inside
from aeval.paths import ancestors
from aeval.records.result import SkillResult, Suggestion
from aeval.records.skill import File, Tree


class FixCommit(Struct):
    id: str
    before: dict[str, str]


class Series:
    """Commits, one after another, on top of the head that was evaluated."""

    def __init__(self, git: Git, head: str) -> None:
        self._git = git
        self._head = head
        self.tip = head
        self._patches: list[FilePatch] = []
        self._originals: Tree = {}

    @cached_property
    def _skills(self) -> set[str]:
        return self._git.skill_folders(self._head)

    def add(self, fixes: list[tuple[SkillResult, Suggestion]]) -> FixCommit:
        """One commit for fixes that only work together. Raises ValueError if they can't be committed."""
        patches = [file for skill, suggestion in fixes for file in self._checked(skill, suggestion)]
        paths = list(dict.fromkeys(file.path for file in patches))
        self._load(paths)
        # Every patch refers to the head's lines, so a file's earlier patches are applied again with it.
        earlier = [file for file in self._patches if file.path in paths]
        tree = apply_patch(self._originals, earlier + patches)
        git = self._git
        before = git.files(self.tip, paths)
        written = self._write_tree({path: tree[path] for path in paths})
        changed = git("diff-tree", "-r", "-z", "--name-only", self.tip, written).split("\0")
        if not any(changed):
            raise ValueError("another fix already makes the same change")
        if set(filter(None, changed)) - set(paths):  # A new file displaces a link or folder in its way.
            raise ValueError("the patch would replace something that it doesn't name")
        message = _message([suggestion for _, suggestion in fixes])
        self.tip = git("commit-tree", "--no-gpg-sign", written, "-p", self.tip, stdin=message.encode())
        self._patches += patches
        return FixCommit(self.tip, before)

    def _write_tree(self, files: Tree) -> str:
        """The tip's tree, with these files put in."""
        git, listing = self._git, ""
        for path, file in files.items():
            blob = git("hash-object", "-w", "--no-filters", "--stdin", stdin=file.data)
            listing += f"{'100755' if file.executable else '100644'} {blob}\t{path}\0"
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            git("read-tree", self.tip, env=index)
            git("update-index", "-z", "--index-info", stdin=listing.encode(), env=index)
            return git("write-tree", env=index)

    def _checked(self, skill: SkillResult, suggestion: Suggestion) -> list[FilePatch]:
        """The patch, if the repository agrees that it is all in that skill. A result can be forged."""
        if not suggestion.patch or not stays_inside(suggestion.patch, skill.path):
            raise ValueError("the patch touches more than its skill")
        patch = parse_patch(suggestion.patch)
        for file in patch:
            innermost = next((folder for folder in ancestors(file.path) if folder in self._skills), None)
            if innermost != skill.path or file.deleted:
                raise ValueError(f"{file.path} isn't this skill's to change")
        return patch

    def _load(self, paths: list[str]) -> None:
        for path, entry in self._git.files(self._head, paths).items():
            if entry and path not in self._originals:
                mode, blob = entry.split()
                if mode not in ("100644", "100755"):
                    raise ValueError(f"{path} isn't a plain file")
                self._originals[path] = File(self._git.read(blob), mode == "100755")


def _message(suggestions: list[Suggestion]) -> str:
    """A commit message with no text from a skill or a model, which could close an issue or skip CI."""
    defects = " and ".join(dict.fromkeys(each.defect.replace("_", " ") for each in suggestions))
    trailers = "".join(
        f"Aeval-Finding: {''.join(filter(str.isalnum, each.fingerprint))}\n" for each in suggestions
    )
    return (
        f"Fix a skill defect: {defects}\n\n"
        "aeval validated this fix on a fresh install; its thread has the evidence.\n"
        f"Reverting this commit makes aeval more cautious.\n\n{trailers}"
    )
