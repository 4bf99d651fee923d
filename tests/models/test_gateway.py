import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from aeval.errors import Unavailable, UsageError
from aeval.models import providers, retries, reuse
from aeval.models.loop import Agent
from aeval.records.messages import Message, Request
from aeval.records.settings import Grants
from tests.support.grading import MODELS, gateway_for
from tests.support.model_server import KEY, Fault, ModelServer, Say, flaky
from tests.support.repos import clean_environment

PRICES = {"scripted": {"input": 1000, "output": 2000, "cached": 100}}


@pytest.fixture
def server():
    with ModelServer(lambda chat: f"Heard {chat.user[-1]}") as server:
        yield server


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(retries, "PATIENCE_AT_FIRST", 0.2)
    monkeypatch.setattr(retries, "PATIENCE_ONCE_ANSWERED", 0.2)


def talk(gateway, *texts, key="c", keep=True, system="Be brief."):
    conversation = gateway.conversation(key)
    agent = Agent(conversation.ask, gateway.settings.model, system)
    assert [agent.turn(text).answer for text in texts] == [f"Heard {text}" for text in texts]
    if keep:
        conversation.keep()
    return conversation


def talk_at_once(gateway, count):
    """Returns the message of each conversation that failed."""

    def attempt(number):
        try:
            talk(gateway, f"{number}" * 200, "more", key=str(number))
        except Unavailable as error:
            return str(error)

    with ThreadPoolExecutor(8) as threads:
        return [message for message in threads.map(attempt, range(count)) if message]


@pytest.mark.parametrize("api", MODELS)
def test_replies_survive_three_faults_in_ten(server, tmp_path, api):
    server.faults = flaky(0.3)
    with gateway_for(server, tmp_path, api) as gateway:
        assert talk_at_once(gateway, 16) == []
    assert gateway.usage.calls == 32 < len(server.requests)


def test_retry_after_holds_back_every_thread_and_is_not_the_agents_time(server, tmp_path):
    arrivals = []

    def limit_the_first(chat):
        arrivals.append(time.monotonic())
        return Fault(429, headers={"retry-after": "0.6"}) if len(arrivals) == 1 else None

    server.faults = limit_the_first
    request = Request(MODELS["chat"], "", (Message("user", "a"),))
    with gateway_for(server, tmp_path) as gateway, ThreadPoolExecutor() as threads:
        limited = threads.submit(gateway.conversation("first").ask, request)
        while not gateway.endpoint(request.model)._retries._paused_until:
            time.sleep(0.005)
        talk(gateway, "b")
    assert min(arrivals[1:]) - arrivals[0] >= 0.6 <= limited.result().waited


@pytest.mark.parametrize(
    ("fault", "remedy", "most_requests"),
    [
        (Fault(401, f"Incorrect key {KEY}"), "Check OPENAI_API_KEY", 8),
        (Fault(404, "No such model"), "model's name", 16),
        (Fault(429, "insufficient_quota"), "billing", 8),
        (Fault(429, headers={"retry-after": "86400"}), "Gave up", 8),
        (Fault(503), "answered 503", 200),
        (Fault("drop"), "can't be reached", 200),
        (Fault("garbage"), "isn't a reply", 200),
    ],
)
def test_a_service_that_is_out_fails_the_whole_run_at_once(
    server, tmp_path, impatient, fault, remedy, most_requests
):
    server.faults = lambda chat: fault
    with gateway_for(server, tmp_path) as gateway:
        messages = talk_at_once(gateway, 300)
    assert len(messages) == 300
    assert all(remedy in message and KEY not in message for message in messages)
    assert len(server.requests) <= most_requests


def test_a_failure_that_is_slow_to_come_is_still_retried(server, tmp_path, impatient):
    server.delay, server.faults = 0.3, lambda chat: Fault("cut") if len(server.requests) == 1 else None
    with gateway_for(server, tmp_path) as gateway:
        talk(gateway, "a")


def test_a_server_that_never_answers_is_tried_twice(server, tmp_path, impatient, monkeypatch):
    monkeypatch.setattr(providers, "SILENT_SECONDS", 0.2)
    server.delay = 600
    with (
        gateway_for(server, tmp_path) as gateway,
        pytest.raises(Unavailable, match=r"timed out.* 2 attempts"),
    ):
        talk(gateway, "a")


def test_one_request_that_breaks_the_server_does_not_condemn_it(server, tmp_path, impatient):
    server.faults = lambda chat: Fault(500) if "poison" in chat.prompt else None
    with gateway_for(server, tmp_path) as gateway:
        talk(gateway, "a")
        with pytest.raises(Unavailable):
            talk(gateway, "poison")
        talk(gateway, "b")


def test_closing_aborts_a_call_under_way(server, tmp_path):
    arrived, released = threading.Event(), threading.Event()
    server.script = lambda chat: (arrived.set(), released.wait(), "Too late.")[-1]
    with gateway_for(server, tmp_path) as gateway, ThreadPoolExecutor() as threads:
        waiting = threads.submit(talk, gateway, "a")
        arrived.wait()
        gateway.close()
        try:
            assert "stopped" in str(waiting.exception(timeout=30))
        finally:
            released.set()


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_a_local_server_needs_no_key(server, tmp_path, api):
    with gateway_for(server, tmp_path, api, env={"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}) as gateway:
        talk(gateway, "a")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"env": {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}}, Unavailable, "needs OPENAI_API_KEY"),
        ({"env": {"OPENAI_API_KEY": "secret\r\n"}}, Unavailable, "line break"),
        ({"env": {"OPENAI_BASE_URL": "localhost:8080"}}, UsageError, "http://"),
        ({"model": "gpt-5.5"}, UsageError, "Write openai/gpt-5.5"),
        ({"model": "ollama/llama3"}, UsageError, "OPENAI_BASE_URL"),
        ({"thinking": "hard"}, UsageError, "medium"),
        ({"budget": "lots"}, UsageError, "500k"),
        ({"budget": "$5"}, UsageError, "price of openai/scripted isn't known"),
        ({"prices": {"scripted": {"input": 1, "outptu": 2}}}, UsageError, "outptu"),
    ],
)
def test_bad_settings_are_refused_before_any_call(server, tmp_path, options, error, message):
    with pytest.raises(error, match=message), gateway_for(server, tmp_path, **options):
        pass


@pytest.mark.parametrize("api", MODELS)
def test_granted_values_and_undecodable_names_are_never_sent(server, tmp_path, api):
    with gateway_for(server, tmp_path, api, grants=Grants({"TOKEN": "hunter22"})) as gateway:
        Agent(gateway.conversation("c").ask, MODELS[api], "Use hunter22.").run("It is hunter22 in \udcff.txt")
    assert "hunter22" not in str(server.requests[0].body)


@pytest.mark.parametrize("api", MODELS)
def test_the_providers_cache_serves_later_turns_other_cases_and_a_fresh_repeat(server, tmp_path, api):
    system = "Be brief. " * 200
    with gateway_for(server, tmp_path, api) as gateway:
        talk(gateway, "a", "b", system=system)
        talk(gateway, "c", key="other", system=system)
    assert [chat.cached_tokens >= 500 for chat in server.requests] == [False, True, True]
    assert (gateway.usage.input_tokens, gateway.usage.cached_tokens) == (
        server.input_tokens,
        server.cached_tokens,
    )
    with gateway_for(server, tmp_path, api, fresh=True) as gateway:
        talk(gateway, "a", "b", system=system)
    assert gateway.usage.cached_tokens == gateway.usage.input_tokens > 0


def test_cost_follows_the_price_and_is_unknown_without_one(server, tmp_path):
    with gateway_for(server, tmp_path, prices=PRICES) as gateway:
        usage = talk(gateway, "a", "b", keep=False).usage
    plain = usage.input_tokens - usage.cached_tokens
    assert usage.cost == pytest.approx(
        (plain * 1000 + usage.cached_tokens * 100 + usage.output_tokens * 2000) / 1e6
    )
    with gateway_for(server, tmp_path) as gateway:
        assert talk(gateway, "a").usage.cost is None
    with gateway_for(server, tmp_path, model="anthropic/claude-haiku-4-5-20251001") as gateway:
        assert talk(gateway, "a").usage.cost > 0


@pytest.mark.parametrize(("budget", "limit"), [("3k", 3000), ("2000 tokens", 2000), ("2.50", 2.5), ("$3", 3)])
def test_the_budget_is_never_passed_however_many_calls_overlap(server, tmp_path, budget, limit):
    with gateway_for(server, tmp_path, budget=budget, prices=PRICES) as gateway:
        messages = talk_at_once(gateway, 40)
    spent = gateway.usage.cost if limit < 100 else server.input_tokens + server.output_tokens
    assert limit / 2 < spent <= limit
    assert messages
    assert all("budget" in message for message in messages)


def test_a_reply_that_the_budget_cut_short_is_not_the_models_failure(server, tmp_path):
    server.script = [Say("Half", stop="truncated")]
    with gateway_for(server, tmp_path, budget="1000") as gateway, pytest.raises(Unavailable, match="budget"):
        talk(gateway, "a")
    assert server.requests[0].body["max_tokens"] < 1000


def calls_for(server, folder, *texts, key="c", keep=True, system="Be brief.", **options):
    with gateway_for(server, folder, **options) as gateway:
        return talk(gateway, *texts, key=key, keep=keep, system=system).usage.calls


def test_replies_stand_until_the_first_difference(server, tmp_path):
    runs = [("a", "b", "c"), ("a", "b", "c"), ("a", "x", "c"), ("a", "b", "c")]
    assert [calls_for(server, tmp_path, *texts) for texts in runs] == [3, 0, 2, 0]
    assert server.calls == 5


@pytest.mark.parametrize(
    "change",
    [
        {"key": "trial 2"},
        {"system": "Be long."},
        {"model": "openai/other"},
        {"thinking": "low"},
        {"fresh": True},
    ],
)
def test_anything_that_could_change_a_reply_is_a_miss(server, tmp_path, change):
    calls_for(server, tmp_path, "a")
    assert calls_for(server, tmp_path, "a", **change) == 1


def test_another_server_is_a_miss(server, tmp_path):
    calls_for(server, tmp_path, "a")
    with ModelServer(server.script) as other:
        assert calls_for(other, tmp_path, "a") == 1


def test_only_kept_replies_are_reused_and_only_until_forgotten(server, tmp_path):
    calls_for(server, tmp_path, "a", keep=False)
    with gateway_for(server, tmp_path) as gateway:
        first, second = talk(gateway, "a"), talk(gateway, "a")
        assert (first.reused, second.reused, second.tokens) == (False, True, first.tokens)
        second.forget()
        assert not talk(gateway, "a").reused


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: data.replace(b"Heard", b"Hoard"), lambda data: b"\xff" * 99],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(server, tmp_path, damage):
    calls_for(server, tmp_path, "a")
    (entry,) = (tmp_path / "cache" / "replies").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [calls_for(server, tmp_path, "a") for _ in range(2)] == [1, 0]


def test_a_cache_that_cannot_be_written_only_costs_calls(server, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert [calls_for(server, tmp_path, "a") for _ in range(2)] == [1, 1]


def test_the_cache_drops_what_has_gone_unused_longest(server, tmp_path, monkeypatch):
    monkeypatch.setattr(reuse, "MAX_FILES", 2)
    calls = []
    for key in "abacab":
        calls.append(calls_for(server, tmp_path, "a", key=key))
        for entry in (tmp_path / "cache" / "replies").iterdir():  # a minute passes
            os.utime(entry, (0, entry.stat().st_mtime - 60))
    assert calls == [1, 1, 0, 1, 0, 1]


PROGRAM = """
import sys
from pathlib import Path
from aeval.models.gateway import Gateway
from aeval.models.loop import Agent
from aeval.records.settings import Settings

model = sys.argv[1]
provider = model.partition("/")[0]
with Gateway(Settings(out=Path("."), cache=Path("."), model=model)) as gateway:
    conversation = gateway.conversation("c")
    assert Agent(conversation.ask, model, "").turn("a").answer == "Heard a"
    conversation.keep()
print(provider in sys.modules, "genai_prices" in sys.modules)
"""


def test_a_reused_run_imports_no_sdk_and_a_local_model_no_price_list(server, tmp_path):
    command = [sys.executable, "-c", PROGRAM, "openai/scripted"]
    env = clean_environment(**server.env())
    printed = [subprocess.check_output(command, env=env, cwd=tmp_path, text=True).split() for _ in range(2)]
    assert printed == [["True", "False"], ["False", "False"]]
