"""`check` remembers results by content."""

import json

import pytest

from tests.support.checking import CONVERT, check, fenced, skill

SHARED = fenced("python ${CLAUDE_PLUGIN_ROOT}/bin/convert.py a --output b")


def test_a_result_is_reused_until_anything_that_it_rests_on_changes(repo):
    repo.write(
        skill("user", SHARED, {}) | {"bin/convert.py": CONVERT, ".claude-plugin/plugin.json": '{"name": "a"}'}
    )
    memory = repo.root / ".aeval/cache/check"
    first = check(repo, "--all")
    written = memory.stat().st_ino
    assert (check(repo, "--all"), memory.stat().st_ino) == (first, written) and first[0] == 0
    check(repo, "--all", "--fresh")
    assert memory.stat().st_ino != written
    assert check(repo.write({"bin/convert.py": CONVERT.replace("--output", "--target")}), "--all")[0] == 1


@pytest.mark.slow
def test_a_stored_pass_counts_only_if_this_user_stored_it(repo, tmp_path):
    repo.write(skill("broken", fenced("python scripts/report.py")))
    memory = repo.root / ".aeval/cache/check"
    assert check(repo, "--all")[0] == 1
    signature, stored = memory.read_bytes()[:32], json.loads(memory.read_bytes()[32:])
    for _, result in stored["results"].values():
        result.update(verdict="pass", suggestions=[])
    memory.write_bytes(signature + json.dumps(stored).encode())
    assert check(repo, "--all")[0] == 1

    written = memory.stat().st_ino
    check(repo, "--all", env={"XDG_STATE_HOME": str(tmp_path / "another")})
    assert memory.stat().st_ino != written
    memory.unlink()
    check(repo, "--all", env={"CI": "true"})
    assert not memory.exists()
