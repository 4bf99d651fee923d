import difflib
import json
import subprocess
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aeval.differences import tree_differences
from aeval.patches import apply_patch, make_patch, parse_patch, stays_inside
from aeval.records.skill import File
from aeval.shrink import shrink

lines = st.sampled_from(["a\n", "b\n", "b\r\n", "é\n", "\n", "-- a\n", "\\ x\n", "end", "\x0c\n"])
files = st.builds(File, st.lists(lines, max_size=9).map(lambda parts: "".join(parts).encode()), st.booleans())
trees = st.dictionaries(st.sampled_from(["a.py", "two words.md", "café/b.sh"]), files)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(trees, trees)
def test_git_and_our_own_reader_both_get_the_new_tree_from_a_patch(tmp_path_factory, before, after):
    patch = make_patch(before, after, ".")
    assert apply_patch(before, parse_patch(patch)) == after

    folder = tmp_path_factory.mktemp("tree")
    for name, file in before.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(file.data)
        (folder / name).chmod(0o755 if file.executable else 0o644)
    subprocess.run(
        ["git", "apply", "--allow-empty", "--whitespace=nowarn"], cwd=folder, input=patch.encode(), check=True
    )
    paths = (path for path in folder.rglob("*") if path.is_file())
    assert {
        str(p.relative_to(folder)): File(p.read_bytes(), bool(p.stat().st_mode & 0o100)) for p in paths
    } == after


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(files, files)
def test_the_smallest_parts_of_a_difference_add_up_to_it(before, after):
    assert apply_patch({"f": before}, tree_differences({"f": before}, {"f": after})) == {"f": after}


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(files, files, files, files)
def test_long_files_differ_only_where_they_were_changed(one, two, three, four):
    same = b"\n" + b"same\n" * 300
    before, after = ({"f": File(a.data + same + b.data)} for a, b in ((one, two), (three, four)))
    parts, patch = tree_differences(before, after), make_patch(before, after, ".")

    assert apply_patch(before, parts) == apply_patch(before, parse_patch(patch)) == after
    assert not any("same\n" in edit.old for part in parts for edit in part.edits)


@settings(derandomize=True, deadline=None, database=None)
@given(*[st.lists(st.sampled_from(["a\n", "b\n", "c\n"]), max_size=30)] * 2)
def test_hunks_have_the_usual_form(old, new):
    patch = make_patch(*({"f": File("".join(each).encode())} for each in (old, new)), ".")
    assert patch.partition("\n")[2] == "".join(difflib.unified_diff(old, new, "a/f", "b/f"))


@pytest.mark.parametrize("indent", [1, None])
def test_a_regenerated_lock_file_is_compared_in_seconds(indent):
    def lock(major):
        packages = {
            f"p{n}": {"version": f"{major}.{n % 150}", "license": f"L{n % 120}"} for n in range(10_000)
        }
        return {"lock.json": File((json.dumps(packages, indent=indent) + "\n" * major).encode())}

    before, after, start = lock(1), lock(2), time.process_time()
    [part], patch = tree_differences(before, after)[:1], make_patch(before, after, ".")

    assert time.process_time() - start < 10
    assert len(part.edits) == (10_001 if indent else 1)
    assert apply_patch(before, parse_patch(patch)) == after


@pytest.mark.parametrize(
    "path", ["skills/b/x.py", "skills/a/eval.config", "skills/a/evals/key.txt", "skills/a/../b/x"]
)
def test_a_patch_may_touch_only_its_own_skill(path):
    patch = make_patch({}, {"x": File(b"x\n")}, "skills/a")
    assert stays_inside(patch, "skills/a")
    assert not stays_inside(patch + patch.replace("skills/a/x", path), "skills/a")


@given(st.sets(st.integers(0, 19), min_size=1, max_size=3))
@settings(derandomize=True, database=None)
def test_shrinking_finds_exactly_what_is_needed_in_few_tries(needed):
    tries = set()

    def enough(items):
        tries.add(frozenset(items))
        return needed <= set(items)

    assert shrink(range(20), enough) == sorted(needed)
    assert len(tries) <= 7 * len(needed)


def test_shrinking_takes_one_of_two_sufficient_fixes_and_knows_when_there_is_none():
    assert shrink(range(9), lambda items: 3 in items or 7 in items) == [3]
    assert shrink(range(9), lambda items: False) is None
