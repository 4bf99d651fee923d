"""Reuse, faults and the budget, as `aeval run` shows them."""

import pytest

from tests.support.model_server import ModelServer, flaky, run

SCRIPT = [run("python .agents/skills/greet/greet.py"), lambda chat: f"It said {chat.last}"]
CASES = 6


@pytest.fixture
def skill(repo):
    checks = "[It greets, {type: output_contains, text: hello}]"
    cases = "".join(f"- {{id: c{n}, prompt: Greet guest {n}., assertions: {checks}}}\n" for n in range(CASES))
    manifest = "---\nname: greet\ndescription: Greets.\n---\nRun `python greet.py`.\n"
    repo.write(
        {"SKILL.md": manifest, "greet.py": "print('hello')", "eval.config": f"evals:\n{cases}"},
        "skills/greet",
    )
    repo.commit()
    return repo


def calls_and_exit(repo, server, *arguments, provider="openai"):
    before = server.calls
    done = repo.aeval("run", "--all", *arguments, env=server.env(provider))
    return server.calls - before, done.returncode


@pytest.mark.slow
def test_a_refactor_is_free_and_a_defect_is_still_caught(skill):
    with ModelServer(SCRIPT, faults=flaky(0.3)) as server:
        assert calls_and_exit(skill, server) == (3 * CASES, 0)
        skill.write({"skills/greet/greet.py": "word = 'hello'\nprint(word)"})
        assert calls_and_exit(skill, server) == (0, 0)
        skill.write({"skills/greet/greet.py": "print('bye')"})
        assert calls_and_exit(skill, server, "--case", "c0")[1] == 1


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_fresh_repeat_is_served_from_the_providers_cache(skill, provider):
    with ModelServer(SCRIPT) as server:
        for _ in range(2):
            assert calls_and_exit(skill, server, "--fresh", provider=provider) == (3 * CASES, 0)
    usage = skill.result()["usage"]
    assert usage["cached_tokens"] >= 0.95 * usage["input_tokens"] > 0


@pytest.mark.slow
def test_a_spent_budget_is_exit_3_and_the_next_run_does_only_the_rest(skill):
    with ModelServer(SCRIPT) as server:
        assert calls_and_exit(skill, server, "--budget", "9k", "--jobs", 1)[1] == 3
        assert server.input_tokens + server.output_tokens <= 9000
        verdicts = [case["verdict"] for case in skill.result()["skills"][0]["cases"]]
        assert set(verdicts) == {"pass", "error"}
        assert calls_and_exit(skill, server) == (3 * verdicts.count("error"), 0)
