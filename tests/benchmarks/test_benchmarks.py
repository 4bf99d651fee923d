"""The benchmarks at a tiny size, without the peers. Each exits with an error if a verdict is wrong."""

import re
import subprocess
import sys

import pytest

from tests.support.repos import PROJECT, clean_environment
from tests.support.runs import AT_NOON
from tests.support.trials import backend

pytestmark = pytest.mark.slow


def benchmark(name, options):
    command = [sys.executable, "-m", f"benchmarks.{name}", *options.split()]
    done = subprocess.run(
        command, cwd=PROJECT, env=clean_environment(**AT_NOON), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_the_overhead_benchmark_measures_every_size(sandbox):
    backend(sandbox)
    table = benchmark("overhead", f"--only {sandbox} --cases 1 12 --runs 1 --slow-cases 2 --delay 0.05")
    assert re.findall(rf"^ *(\d+) {sandbox} +[\d.]+ +[\d.]+ +[1-9]\d*$", table, re.MULTILINE) == ["1", "12"]
    assert "times the ideal" in table


def test_the_cost_benchmark_finds_that_a_refactor_costs_less_than_running_afresh():
    table = benchmark("cost", "--skills 7 --pushes 2")
    calls, afresh = map(int, re.search(r"Refactor six scripts +(\d+) +(\d+)", table).groups())
    assert 0 < calls < afresh
    assert re.findall(r"^(?:openai|anthropic) +\S+ +(\S+)$", table, re.MULTILINE) == ["100.0%"] * 2
