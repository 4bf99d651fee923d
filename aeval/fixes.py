"""A fix to a skill, and the skill with it applied."""

from msgspec.structs import replace

from aeval.differences import tree_differences
from aeval.patches import FilePatch, apply_patch, make_patch, stays_inside
from aeval.records.skill import Bundle, Tree

Fix = list[FilePatch]
"""Changes to a skill, with paths relative to it."""


def mended(bundle: Bundle, fix: Fix) -> Bundle:
    """The bundle with the fix applied. Raises ValueError if the fix's parts clash."""
    return replace(bundle, main=replace(bundle.main, files=apply_patch(bundle.main.files, fix)))


def patch_text(bundle: Bundle, fix: Fix) -> str | None:
    """None for a fix that is empty, can't be written as a patch, or reaches outside the skill."""
    path = bundle.main.skill.path
    try:
        text = make_patch(bundle.main.files, mended(bundle, fix).main.files, path)
    except ValueError:
        return None
    return text if stays_inside(text, path) else None


def with_texts(files: Tree, texts: dict[str, str]) -> Fix:
    """The fix that gives these files new texts. Each keeps its byte order mark."""
    changed = dict(files)
    for name, text in texts.items():
        old = files[name]
        if "\ufffd" not in old.text:
            changed[name] = replace(
                old, data=text.encode("utf-8-sig" if old.data.startswith(b"\xef\xbb\xbf") else "utf-8")
            )
    return tree_differences(files, changed)


def added_by(fix: Fix) -> str:
    return "".join(line for part in fix for edit in part.edits for line in edit.new)


def removed_by(fix: Fix) -> str:
    return "".join(line for part in fix for edit in part.edits for line in edit.old)
