"""Files that Git LFS keeps, of which a checkout may have only the pointers."""

from aeval.records.skill import Tree

_POINTER = b"version https://git-lfs.github.com/spec/v1"


def pointers(tree: Tree) -> list[str]:
    return [path for path, file in tree.items() if file.data.startswith(_POINTER)]


def not_fetched(path: str) -> str:
    return (
        f"`{path}` is in Git LFS, and this checkout has only its pointer. Run `git lfs pull`, or on GitHub "
        "give actions/checkout `lfs: true`."
    )
