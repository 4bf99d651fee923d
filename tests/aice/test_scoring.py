import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aeval.aice import pools
from aeval.aice.agent import RatedAgent
from aeval.aice.ledger import CACHE, open_ledger
from aeval.aice.records import DOMAINS, ModelSetting, Rating
from aeval.aice.views import pool_views
from tests.support.scores import derived_files, identity

_ids = itertools.count()


@pytest.fixture
def agent(tmp_path):
    made = RatedAgent(tmp_path, "a")
    made.register(identity())
    return made


def rate(agent, severity=None, *, domain="TECH", day=1, **details):
    rating = Rating(id=str(next(_ids)), domain=domain, severity=severity, **details)
    return agent.rate(rating, f"2099-01-{day:02}T12:00:00.000Z").delta


@pytest.mark.parametrize(("severity", "cost"), [("leve", -1), ("medio", -3), ("grave", -5), ("critico", -10)])
def test_an_error_costs_by_its_severity_and_resets_only_its_own_streak(agent, severity, cost):
    rate(agent), rate(agent, domain="OPS")
    assert rate(agent, severity) == cost
    domains = agent.state.domains
    assert (domains["TECH"].score, domains["TECH"].streak, domains["TECH"].corrections) == (50 + cost, 0, 1)
    assert domains["OPS"].streak == 1
    assert agent.state.global_score == 50 + cost / 5


def test_a_streak_pays_by_position_and_then_starts_again(agent):
    paid = [rate(agent, day=1 + number // 10) for number in range(20)]
    assert paid == [0, 0, 0, 1, 1, 2, 2, 2, 2, 2] * 2


def test_the_same_class_again_in_one_run_costs_ten(agent):
    assert rate(agent, "leve", category="typo", run="1") == -1
    assert rate(agent, "leve", category="path", run="1") == -1
    assert rate(agent, "leve", category="typo", run="1") == -10
    assert rate(agent, "leve", category="typo", run="2") == -1


def test_an_error_caused_by_another_costs_half(agent):
    assert rate(agent, "grave", caused_by="earlier") == -2.5


def test_a_named_pattern_pays_three_but_not_right_after_a_correction(agent):
    assert rate(agent, category="checked first") == 3
    rate(agent, "leve")
    assert rate(agent, category="checked first") == 0
    assert rate(agent, category="checked first") == 3
    assert agent.state.pro_patterns == ["checked first"]


def test_daily_caps_trim_the_net_change_and_log_even_a_zero(agent):
    assert [rate(agent, "grave")] + [rate(agent, "critico") for _ in range(4)] == [-5, -10, -10, -5, 0]
    assert len(agent.ratings.lines) == 5
    assert rate(agent, "critico", domain="OPS") == -10
    assert sum(rate(agent, category="good") for _ in range(20)) == 45
    assert agent.state.domains["TECH"].score == 65
    assert rate(agent, category="good", day=2) == 3


def test_warmup_ends_at_forty_with_six_in_every_domain_and_the_caps_narrow(agent):
    for domain in ["TECH"] * 20 + ["OPS", "JUDGMENT", "COMMS"] * 6 + ["ORCH"] * 5:
        rate(agent, domain=domain)
    assert agent.state.warmup.active
    assert (agent.state.daily_cap, agent.state.daily_positive_cap) == (-30, 15)
    rate(agent, domain="ORCH")
    assert not agent.state.warmup.active
    assert (agent.state.daily_cap, agent.state.daily_positive_cap) == (-20, 10)
    assert rate(agent, category="good") == 0  # The day's +15 is past the new cap, and isn't taken back.
    assert sum(rate(agent, category="good", day=2) for _ in range(5)) == 10
    assert sum(rate(agent, "critico", day=3) for _ in range(3)) == -20


def test_the_grader_leaves_warmup_at_forty_in_one_domain(tmp_path):
    grader = RatedAgent(tmp_path, "g")
    grader.register(identity(role="grader"))
    for _ in range(39):
        rate(grader, domain="JUDGMENT")
    assert grader.state.warmup.active
    rate(grader, domain="JUDGMENT")
    assert not grader.state.warmup.active


def test_scores_stay_within_a_hundred_either_way(agent):
    for day in range(1, 10):
        for _ in range(5):
            rate(agent, "critico", day=day), rate(agent, domain="OPS", category="good", day=day)
    assert [agent.state.domains[name].score for name in ("TECH", "OPS")] == [-100, 100]


def test_a_clock_that_is_behind_does_not_reopen_the_caps(agent):
    assert sum(rate(agent, "critico", day=day) for day in (2, 2, 2, 1, 2)) == -30


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("anthropic/claude-sonnet-4-5", "sonnet-4-5|high"),
        ("claude-sonnet-4-5", "sonnet-4-5|high"),
        ("openai/gpt-5", "gpt-5|high"),
        ("openai/qwen/qwen3:8b", "qwen/qwen3:8b|high"),
    ],
)
def test_the_pool_key_drops_the_provider_and_claude(model, key):
    assert ModelSetting(model, "high").pool_key == key


@pytest.mark.parametrize(
    ("members", "inactive", "expected"),
    [
        ([(82, 50), (55, 50), (71, 50), (78, 50)], None, (71.5, 1.8, "JUNIOR")),
        ([(82, 55), (55, 45), (71, 50), (78, 45)], None, (72.0, 1.8, "JUNIOR")),
        ([(82, 55), (55, 45), (71, 50), (78, 45)], 55, (77.1, 1.8, "JUNIOR")),
        ([(48.8, 2), (50, 0)], None, (48.8, 17.7, "GREEN")),
        ([(50, 0)], None, (50.0, 25.0, "GREEN")),
        ([(55, 4)], 55, (50.0, 12.5, "GREEN")),
        ([(71.2, 1), (71.3, 1)], None, (71.3, 17.7, "GREEN")),
    ],
)
def test_worked_examples_of_pools(agent, members, inactive, expected):
    standings = []
    for score, count in members:
        standing = pools.Standing.of("a", agent.state)
        standing.score, standing.evaluations, standing.member.active = score, count, score != inactive
        standings.append(standing)
    pool = pools.pool_of(standings)
    assert (pool.pool_score, pool.maturity.confidence_interval, pool.maturity.tier) == expected


def test_tiers_change_just_past_each_bound():
    tiers = [pools.maturity(count) for count in (0, 100, 101, 500, 501, 2000, 2001)]
    assert [each.tier_label for each in tiers] == [
        *["Nuevo"] * 2,
        *["Junior"] * 2,
        *["Establecido"] * 2,
        "Maduro",
    ]
    assert "".join(each.tier_emoji for each in tiers) == "🥒🥒🟡🟡🟠🟠🔵"


STEPS = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["rate"] * 6 + ["toggle", "reassign"]),
    st.sampled_from(DOMAINS[:2]),
    st.sampled_from([None, None, "leve", "medio", "grave", "critico"]),
    st.sampled_from([None, "x", "y"]),
    st.sampled_from([None, "cause"]),
    st.integers(0, 60),
    st.integers(1, 3),
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(STEPS, min_size=1, max_size=25), min_size=1, max_size=4))
def test_json_rebuilt_from_the_logs_equals_the_stored_json(tmp_path_factory, sittings):
    folder = tmp_path_factory.mktemp("ledger")
    for steps in sittings:
        with open_ledger(folder) as ledger:
            for name, action, domain, severity, category, cause, event, day in steps:
                evaluator = f"person {day}" if action == "reassign" else "owner"
                agent = ledger.register(name, identity(thinking=max(name, "b"), evaluated_by=evaluator))
                if action == "toggle":
                    agent.set_active(not agent.state.active)
                elif agent.state.active:
                    details = {"severity": severity, "category": category, "caused_by": cause, "run": "r"}
                    agent.rate(Rating(id=str(event), domain=domain, **details), f"2099-01-0{day}T00:00:00Z")
    stored = derived_files(folder)
    for name in (*stored, CACHE):
        (folder / name).unlink()

    with open_ledger(folder) as ledger:
        views = pool_views(ledger)

    assert derived_files(folder) == stored
    for name, data in stored.items():
        for domain, state in json.loads(data).get("domains", {}).items():
            log = RatedAgent(folder, name.parent.name).ratings.lines
            assert state["score"] == 50 + sum(entry.delta for entry in log if entry.domain == domain)
    for view in filter(lambda view: view.trend, views):
        assert (view.trend[-1].score, view.trend[-1].interval) == (view.score, view.interval)
