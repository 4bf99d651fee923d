"""The figures behind repeated trials, which docs/trials.md gives."""

import random

import pytest

from aeval.grade.case import judge, run_trials
from aeval.grade.statistics import chance_of_lead, wilson
from aeval.grade.trial import Trial
from aeval.records.contract import Assertion, Case, Contract
from aeval.records.result import TrialResult
from aeval.records.settings import Settings
from tests.support.repos import PROJECT

CASE = Case("c", "A task", (Assertion("a1", "prose", "It is done"),))
RUNS = 20_000


@pytest.mark.slow
def test_the_intervals_and_the_test_of_a_lead_match_scipy():
    from scipy import stats

    for trials in (1, 2, 3, 5, 10, 37, 1000):
        for passes in {0, 1, trials // 3, trials - 1, trials}:
            theirs = stats.binomtest(passes, trials).proportion_ci(method="wilson")
            assert wilson(passes, trials) == pytest.approx(tuple(theirs), abs=1e-12)
            for other in range(6):
                exact = stats.fisher_exact([[passes, trials - passes], [other, 5 - other]], "greater")
                assert chance_of_lead(passes, trials, other, 5) == pytest.approx(exact.pvalue)


def simulate(rate, trials=None):
    """The share of runs that pass, and the mean number of trials, under the real policy."""
    chance = random.Random(0)

    def one(number):
        verdict = "pass" if chance.random() < rate else "fail"
        return Trial(result=TrialResult(verdict=verdict, final_verdict=verdict))

    def run(case, side, wanted, so_far):
        return run_trials(one, wanted, so_far, deterministic=False, together=map)

    settings = Settings(out=PROJECT, cache=PROJECT, runtime="builtin", trials=trials)
    results = [judge(CASE, Contract("skill"), settings, run).result for _ in range(RUNS)]
    return sum(r.verdict == "pass" for r in results) / RUNS, sum(len(r.trials) for r in results) / RUNS


@pytest.mark.parametrize("trials", [None, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 5))])
def test_the_manual_says_how_often_the_policy_is_wrong(trials):
    (good, cost), (poor, _) = simulate(0.95, trials), simulate(0.5, trials)

    if trials is None:  # it passes at once, or else twice in a row
        assert (good, poor) == pytest.approx((0.95 + 0.05 * 0.95**2, 0.5 + 0.5**3), abs=0.007)
    assert f"| {1 - good:.2%} | {poor:.1%} | {cost:.2f} |" in (PROJECT / "docs/trials.md").read_text()
