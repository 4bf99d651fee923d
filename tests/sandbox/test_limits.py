"""Each greedy command has a bound of its own, far below what would trouble the machine."""

import uuid

import pytest

from aeval.sandbox.policy import Limits
from tests.support.trials import EVERY, on, running

MB = 1 << 20


@pytest.mark.slow
@on(EVERY)
@pytest.mark.parametrize(
    ("limits", "command", "named"),
    [
        (Limits(output=MB), "head -c 50000000 /dev/zero", "1 MB of output"),
        (
            Limits(processes=20),
            "set -m; grow() { (($1)) && { grow $(($1-1)) & grow $(($1-1)) & }; sleep 99; }; grow 5",
            "20 processes",
        ),
        (Limits(disk=2 * MB), "head -c 8000000 /dev/zero > big", "2 MB of disk"),
        (
            Limits(memory=20 * MB),
            "python -Sc 'import time; x = b\"x\" * 40_000_000; time.sleep(99)'",
            "20 MB of memory",
        ),
    ],
    ids=["output", "processes", "disk", "memory"],
)
def test_a_greedy_command_is_ended_and_the_next_one_runs(trials, mode, limits, command, named):
    marker = uuid.uuid4().hex
    sandbox = trials.open(mode, policy={"limits": limits})
    done = sandbox.sh(f"{command}; sleep 99; : {marker}")
    assert (done.exit_code, done.limit, done.timed_out) == (137, named, False)
    assert done.output.endswith(f"it passed the limit of {named}]\n")
    assert sandbox.sh("sleep 0.3; rm -f big; echo next").output == "next\n"
    assert running(marker) == []


def test_a_trial_that_has_passed_its_disk_limit_can_add_no_more(trials):
    sandbox = trials.open(policy={"limits": Limits(disk=2 * MB)})
    for name in ("big", "bigger"):
        assert sandbox.sh(f"head -c 8000000 /dev/zero > {name}; sleep 99").limit == "2 MB of disk"


def test_a_folder_is_removed_whatever_was_left_in_it(trials, tmp_path):
    (tmp_path / "kept").write_text("")
    sandbox = trials.open()
    deep = "import os\nfor _ in range(1100): os.mkdir('d'); os.chdir('d')"
    done = sandbox.sh(
        f'mkfifo pipe; ln -s {tmp_path} link; python -Sc "{deep}"; mkdir -p a/b; chmod 0 a/b a .'
    )
    assert done.output == ""
    trials.close()
    assert not sandbox.policy.root.exists()
    assert (tmp_path / "kept").exists()
