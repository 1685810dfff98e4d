"""What each provider would be sent. None of them is contacted."""

import pytest

from pytest_lats.llm.chat.dialect import Dialect
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.chat.providers import PROVIDERS
from pytest_lats.llm.chat.traits import Software
from pytest_lats.llm.prompt import Prompt
from pytest_lats.redact import model_key_variables


def parameters(url, effort, software=Software.OTHER):
    dialect = Dialect(Endpoint(url, "m"), software, effort)
    body = dialect.request(Prompt("hello", temperature=0), 500).body
    common = ("model", "messages", "stream", "stream_options")
    return {name: value for name, value in body.items() if name not in common}


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.key_variable)
def test_a_provider_knows_its_own_address_and_its_key_is_kept_from_tests(provider):
    assert model_key_variables({provider.key_variable: "x"}) == {provider.key_variable}
    if provider.models:
        assert Endpoint(provider.url, "m").provider is provider


@pytest.mark.parametrize(
    ("url", "effort", "fields"),
    [
        ("https://api.deepseek.com", None, {}),
        ("https://api.deepseek.com", "high", {"reasoning_effort": "high"}),
        ("https://api.deepseek.com", "none", {"thinking": {"type": "disabled"}}),
        ("https://openrouter.ai/api/v1", "low", {"reasoning": {"effort": "low"}}),
        ("https://generativelanguage.googleapis.com/v1beta/openai", None, {}),
        ("https://llm.example/v1", "low", {"reasoning_effort": "low"}),
    ],
)
def test_a_hosted_model_gets_the_effort_in_its_spelling_and_no_temperature(url, effort, fields):
    assert parameters(url, effort) == {"max_tokens": 500, **fields}


def test_openai_gets_the_newer_name_of_the_limit_and_is_told_to_keep_nothing():
    sent = parameters("https://api.openai.com/v1", "none")
    assert sent == {"max_completion_tokens": 500, "reasoning_effort": "none", "store": False}


def test_a_server_of_your_own_gets_the_temperature_wherever_it_is():
    ollama = parameters("http://gpu.example/v1", "none", Software.OLLAMA)
    assert ollama == {"max_tokens": 500, "temperature": 0, "reasoning_effort": "none"}
    llama = parameters("http://gpu.example/v1", "none", Software.LLAMA_CPP)
    assert (llama["temperature"], llama["chat_template_kwargs"]["enable_thinking"]) == (0, False)
