"""The real SDKs, against servers that behave as providers, clouds and gateways are reported to."""

import json
import re
import sys
from typing import get_args

import pytest
from msgspec import Struct

from aeval.errors import Unavailable
from aeval.models import chat_api
from aeval.models.loop import Agent, Tool
from aeval.models.prices import Prices
from aeval.records.messages import Tokens
from tests.support.grading import MODELS, gateway_for
from tests.support.model_server import KEY, Fault, ModelServer, Say, call
from tests.support.repos import PROJECT

NO_TOOLS_HERE = (
    "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


class Text(Struct):
    text: str


@pytest.fixture
def server():
    script = [Say("Both.", [call("shout", text="é a"), call("shout", text="b")], thinking="Hm.")]
    with ModelServer([*script, lambda chat: " ".join(chat.results)]) as server:
        yield server


def work(gateway, prompt="Go."):
    shout = Tool("shout", "Shouts.", Text, lambda given: given.text.upper())
    return Agent(gateway.conversation("c").ask, gateway.settings.model, "", [shout]).run(prompt)


def assert_works(server, folder, *api, **options):
    with gateway_for(server, folder, *api, **options) as gateway:
        outcome = work(gateway)
    assert (outcome.ending, outcome.answer) == ("answered", "É A B"), outcome.detail
    assert (gateway.usage.calls, gateway.usage.output_tokens) == (2, server.output_tokens)


def like_a_new_gpt(routes):
    def faults(chat):
        if chat.api not in routes:
            return Fault(404, "Not Found")
        if chat.api == "chat" and chat.tools and chat.body.get("reasoning_effort") != "none":
            return Fault(400, NO_TOOLS_HERE)
        return None

    return faults


@pytest.mark.parametrize(
    ("name", "routes", "asked"),
    [
        ("gpt-6.2-sol", "chat responses", "responses responses"),
        ("openai/gpt-5.6-sol", "chat responses", "responses responses"),
        ("our-alias", "chat responses", "chat responses responses"),
        ("our-alias", "responses", "chat responses responses"),
        ("gpt-6.2-sol", "chat", "responses chat chat chat"),
    ],
)
def test_a_gateway_gets_the_api_in_which_its_model_takes_tools(server, tmp_path, name, routes, asked):
    server.faults = like_a_new_gpt(routes.split())
    assert_works(server, tmp_path, model=f"openai/{name}")
    assert [chat.api for chat in server.requests] == asked.split()


@pytest.mark.parametrize("fault", [Fault(400, "field messages is required"), Fault(500, "not implemented")])
def test_a_gateway_that_lacks_responses_may_say_so_in_any_way(server, tmp_path, fault):
    server.faults = lambda chat: fault if chat.api == "responses" else None
    assert_works(server, tmp_path, model="openai/gpt-5.5")


def test_the_error_shown_is_the_one_about_the_request(server, tmp_path):
    server.faults = lambda chat: Fault(400, NO_TOOLS_HERE if chat.api == "chat" else "No such effort")
    with gateway_for(server, tmp_path, model="openai/gpt-6-sol", thinking="max") as gateway:
        assert "No such effort" in work(gateway).detail


def test_thinking_that_was_asked_for_is_never_dropped_in_silence(server, tmp_path):
    server.faults = like_a_new_gpt(["chat"])
    with gateway_for(server, tmp_path, model="openai/gpt-6-sol", thinking="high") as gateway:
        assert "use /v1/responses" in work(gateway).detail


AZURE = {"AZURE_OPENAI_ENDPOINT": "{url}/", "AZURE_OPENAI_API_KEY": KEY}
# The credentials are all given, so no SDK goes looking for a cloud's.
AWS = {"ANTHROPIC_BEDROCK_BASE_URL": "{url}", "AWS_REGION": "eu-west-1", "AWS_EC2_METADATA_DISABLED": "true"}
VERTEX = {
    "ANTHROPIC_VERTEX_BASE_URL": "{url}/v1",
    "CLOUD_ML_REGION": "global",
    "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
    "ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {KEY}",
}


@pytest.mark.parametrize(
    ("model", "env", "path", "credential"),
    [
        ("azure/ours", AZURE, "/openai/v1/responses", f"api-key: {KEY}"),
        (
            "azure/ours",
            {"AZURE_OPENAI_ENDPOINT": "{url}/openai/v1/", "AZURE_OPENAI_AD_TOKEN": KEY},
            "/openai/v1/responses",
            f"authorization: Bearer {KEY}",
        ),
        (
            "azure/ours",
            AZURE | {"OPENAI_API_VERSION": "2025-04-01-preview"},
            "/openai/responses?api-version=2025-04-01-preview",
            f"api-key: {KEY}",
        ),
        (
            "azure/claude-sonnet-5-6",
            {"ANTHROPIC_FOUNDRY_BASE_URL": "{url}/anthropic", "ANTHROPIC_FOUNDRY_API_KEY": KEY},
            "/anthropic/v1/messages",
            f"api-key: {KEY}",
        ),
        (
            "bedrock/eu.anthropic.claude-sonnet-5-6",
            AWS | {"AWS_BEARER_TOKEN_BEDROCK": KEY},
            "/model/eu.anthropic.claude-sonnet-5-6/invoke-with-response-stream",
            f"authorization: Bearer {KEY}",
        ),
        (
            "bedrock/eu.anthropic.claude-sonnet-5-6",
            AWS | {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": KEY},
            "/model/eu.anthropic.claude-sonnet-5-6/invoke-with-response-stream",
            "authorization: AWS4-HMAC-SHA256 Credential=dummy/",
        ),
        (
            "vertex/claude-sonnet-5-6",
            VERTEX,
            "/v1/projects/ours/locations/global/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict",
            f"authorization: Bearer {KEY}",
        ),
    ],
)
def test_each_cloud_is_asked_at_its_own_path_with_its_own_credential(
    server, tmp_path, model, env, path, credential
):
    env = {name: value.format(url=server.url) for name, value in env.items()} | {"HOME": str(tmp_path)}
    others = {"OPENAI_API_KEY": "for-another", "ANTHROPIC_API_KEY": "for-another"}
    assert_works(server, tmp_path, model=model, env=env | others)
    headers = "\n".join(f"{name}: {value}" for name, value in server.requests[0].headers.items())
    assert {chat.path for chat in server.requests} == {path}
    assert credential in headers and "for-another" not in headers


def test_a_cloud_that_is_not_set_up_says_what_it_lacks(server, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    lacks = {"azure/x": "AZURE_OPENAI_ENDPOINT", "vertex/x": "CLOUD_ML_REGION", "bedrock/x": "aeval[bedrock]"}
    for model, lack in lacks.items():
        with pytest.raises(Unavailable, match=re.escape(lack)), gateway_for(server, tmp_path, model=model):
            pass


def test_the_models_own_cloud_key_is_not_granted_to_a_skill(server, repo):
    repo.write({"skills/a/SKILL.md": "---\nname: a\ndescription: Does a.\n---\n"}).commit()
    env = AZURE | {"AZURE_OPENAI_ENDPOINT": server.url}
    done = repo.aeval("run", "--all", "--model", "azure/ours", "--allow", "AZURE_OPENAI_API_KEY", env=env)
    assert (done.returncode, server.requests) == (2, []) and "never enters the sandbox" in done.stderr


def stream(*events):
    return ": waiting\n\n" + "".join(f"data: {json.dumps(event)}\n\n" for event in events)


HALF = {"choices": [{"delta": {"content": "Ha"}}]}
DOWN = {"code": 502, "message": "Provider disconnected"}


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", json.dumps({"choices": [{"message": {"content": ""}, "finish_reason": "error"}]})),
        ("chat", json.dumps({"error": DOWN})),
        ("chat", stream(HALF, {"choices": [{"delta": {}, "finish_reason": "error", "error": DOWN}]})),
        ("chat", stream(HALF, {"error": "out of memory"})),
        ("chat", stream(HALF)),
        ("responses", stream({"type": "error", "code": "server_error", "message": "Sorry"})),
        ("responses", stream({"response": {"status": "failed", "output": [], "error": DOWN}})),
        ("responses", stream({"response": {"status": "in_progress", "output": []}})),
        ("messages", stream({"type": "error", "error": {"type": "overloaded_error"}})),
    ],
    ids=lambda value: value[:9],
)
def test_an_error_inside_a_200_is_tried_again(server, tmp_path, api, body):
    server.faults = lambda chat: Fault(200, body=body) if len(server.requests) == 1 else None
    assert_works(server, tmp_path, api)


FLAGGED = {"code": 403, "message": "This model requires moderation, and your input was flagged"}


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        (Fault(403, body=json.dumps({"error": FLAGGED})), "refusal"),
        (Fault(200, body=stream({"error": FLAGGED})), "refusal"),
        (Fault(403, body="<html>Blocked by the firewall</html>"), "outage"),
        (Fault(200, body=stream({"error": {"code": "context_length_exceeded"}})), "overflow"),
    ],
)
def test_one_conversation_that_is_turned_away_leaves_the_others_be(server, tmp_path, fault, ending):
    server.faults = lambda chat: fault if "rude" in chat.prompt else None
    with gateway_for(server, tmp_path) as gateway:
        assert [work(gateway, prompt).ending for prompt in ("Be rude.", "Go.")] == [ending, "answered"]
    assert len(server.requests) == 3


def cap_of(chat):
    return next((value for key, value in chat.body.items() if key.startswith("max_")), None)


@pytest.mark.parametrize("api", MODELS)
@pytest.mark.parametrize("budget", [None, "130k"])
def test_long_thinking_is_streamed_and_has_room(server, tmp_path, api, budget):
    def think(chat):
        room = cap_of(chat) or 50_001
        return Say("word" * min(room, 50_000), stop="truncated" if room <= 50_000 else None)

    server.script = think
    with gateway_for(server, tmp_path, api, thinking="high", budget=budget) as gateway:
        assert len(work(gateway).answer) == 200_000
    assert all(chat.body["stream"] for chat in server.requests)


def test_a_reply_that_outgrows_its_share_of_the_budget_is_asked_for_again(server, tmp_path):
    server.script = lambda chat: "All." if server.calls else Say("word" * cap_of(chat), stop="truncated")
    with gateway_for(server, tmp_path, budget="100k") as gateway:
        assert work(gateway).answer == "All."
    assert len(server.requests[1].body["messages"]) == 1 and gateway.usage.calls == 2


@pytest.mark.parametrize(
    ("api", "refuses", "message"),
    [
        ("messages", lambda chat: cap_of(chat) > 8192, "max_tokens: 64000 > 8192, the most for this model"),
        ("chat", lambda chat: "stream_options" in chat.body, "Extra inputs: stream_options"),
        ("responses", lambda chat: chat.body.get("stream"), "You must be verified to stream this model"),
    ],
)
def test_what_a_server_refuses_is_not_asked_of_it_again(server, tmp_path, api, refuses, message):
    server.faults = lambda chat: Fault(400, message) if refuses(chat) else None
    assert_works(server, tmp_path, api)
    assert not any(map(refuses, server.requests[-2:]))


def test_streamed_calls_are_told_apart_without_an_index_and_keep_their_signatures():
    signed = {"extra_content": {"google": {"thought_signature": "signed"}}}
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} | signed for name in "ab"]
    thoughts = [{"type": "reasoning.text", "index": 0} | part for part in ({"text": "H"}, {"text": "m"})]
    deltas = [
        {"tool_calls": [one], "reasoning_details": [part]} for one, part in zip(calls, thoughts, strict=True)
    ]
    message = chat_api.read(
        stream(*({"choices": [{"delta": delta, "finish_reason": "stop"}]} for delta in deltas)).encode()
    ).message
    assert [(one.id, one.name, one.arguments) for one in message.calls] == [
        ("a", "a", "{}"),
        ("b", "b", "{}"),
    ]
    assert message.reasoning == ({"reasoning_details": [thoughts[0] | {"text": "Hm"}]}, signed, signed)


def test_the_models_in_our_docs_are_listed_in_the_sdks_and_have_prices():
    from anthropic.types import Model
    from openai.types import ChatModel

    listed = {*get_args(get_args(Model)[0]), *get_args(ChatModel)}
    files = [PROJECT / "README.md", *PROJECT.glob("docs/*.md"), *PROJECT.glob("aeval/**/*.y*ml")]
    text = "".join(file.read_text() for file in [*files, *PROJECT.glob("aeval/cli/*.py")])
    named = set(re.findall(r"\b(?:anthropic|openai)/(?:claude|gpt)[\w.-]*\w", text))
    assert named and {model.partition("/")[2] for model in named} <= listed
    assert all(Prices({}).of(model)(Tokens(1000, output=1000)) > 0 for model in named)


def test_a_price_is_the_sellers_and_rises_with_a_long_context(monkeypatch):
    def per_token(model, count=1000):
        return Prices({}).of(model)(Tokens(count)) / count

    assert per_token("bedrock/eu.anthropic.claude-sonnet-5-6") > per_token("anthropic/claude-sonnet-5-6")
    assert per_token("openai/gpt-6.2-sol", 900_000) > 1.5 * per_token("openai/gpt-6.2-sol")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.deepseek.com/v1")  # only looked up, never called
    assert per_token("openai/deepseek-chat") > 0
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    assert per_token("openai/openai/gpt-6.2-sol") > 0 and Prices({}).of("openai/deepseek-chat") is None
