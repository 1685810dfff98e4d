"""Choosing a model, and where its key goes. No hosted server is contacted."""

import subprocess
import sys

import pytest

from pytest_lats.errors import SettingsError, Stop
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.chat.endpoint import choose
from pytest_lats.llm.embedded import process as embedded
from pytest_lats.llm.model import Prompt
from tests.support.server import Answer, ScriptedServer

KEY = "sk-test-4f9a1c77b2e84d0a9c31"


def test_none_is_no_model(connect):
    assert connect(model="none") is None


def test_opening_a_model_imports_nothing_slow_and_starts_nothing():
    script = """
import sys
events = set()
sys.addaudithook(lambda event, _: events.add(event))
from pytest_lats.llm.model import open_model
from pytest_lats.settings import Settings
assert open_model(Settings(), print).prefills
open_model(Settings(model="m", base_url="http://localhost:11434/v1"), print)
print(sorted({"openai", "httpx2", "numpy", "xllamacpp", "huggingface_hub"} & set(sys.modules)))
print(sorted({"socket.connect", "subprocess.Popen"} & events))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n[]\n"


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"model": "gpt-6-luna"}, "LATS_API_KEY or OPENAI_API_KEY"),
        ({"base_url": "https://llm.example/v1"}, "set LATS_API_KEY"),
        ({"model": None, "base_url": "http://localhost:8000/v1"}, "set --lats-model"),
        ({"base_url": "http://localhost:8000/v1", "max_cost": 1.0}, "set --lats-price"),
        ({"model": "local:missing.gguf"}, "no file here"),
        ({"model": "local:models/missing.gguf"}, "no file here"),
        ({"model": f"local:{__file__}"}, "not a GGUF file"),
        # Open weights may mean a server on this machine, so no hosted one is guessed.
        ({"model": "gpt-oss:20b"}, "--lats-base-url"),
        ({"model": "deepseek-r1:7b"}, "--lats-base-url"),
        ({"model": "Qwen/Qwen2.5-Coder-7B-Instruct"}, "--lats-base-url"),
    ],
)
def test_a_bad_setting_names_its_remedy(connect, settings, remedy):
    with pytest.raises(SettingsError, match=remedy):
        connect(**settings)


def test_without_the_extra_the_ways_to_choose_are_listed(connect, monkeypatch):
    monkeypatch.setattr(embedded, "installed", lambda: False)
    with pytest.raises(SettingsError, match=r"\[local\].*=NAME.*--lats-base-url.*=none"):
        connect(model=None)
    with pytest.raises(SettingsError, match=r"pytest-lats\[local\]"):
        connect(model="local")


def test_the_embedded_model_needs_no_price(connect):
    assert connect(model="local", max_cost=0.01).name == "local"


@pytest.mark.parametrize(
    ("model", "url", "variable", "address"),
    [
        ("gpt-6-luna", None, "OPENAI_API_KEY", "api.openai.com"),
        ("deepseek-flash", None, "DEEPSEEK_API_KEY", "api.deepseek.com"),
        ("claude-haiku-5-5", None, "ANTHROPIC_API_KEY", "api.anthropic.com"),
        ("gemini-3.8-flash", None, "GEMINI_API_KEY", "generativelanguage.googleapis.com"),
        ("a/b", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter.ai"),
        ("d", "https://r.openai.azure.com/openai/v1", "AZURE_OPENAI_API_KEY", "r.openai.azure.com"),
    ],
)
def test_a_provider_gets_its_own_key(monkeypatch, model, url, variable, address):
    monkeypatch.setenv(variable, f" {KEY}\r\n")
    endpoint = choose(model, url)
    assert (endpoint.address, endpoint.key) == (address, KEY)
    assert KEY not in repr(endpoint)


@pytest.mark.parametrize(
    "url",
    [
        "https://api.deepseek.com",
        "http://api.openai.com/v1",
        "https://api.openai.com.example/v1",
        "https://proxy.example/api.openai.com",
    ],
)
def test_a_providers_key_is_not_chosen_for_another_address(monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(SettingsError, match="needs a key"):
        choose("gpt-6-luna", url)


def test_a_key_meant_for_openai_base_url_is_not_chosen_for_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://proxy.example/v1")
    with pytest.raises(SettingsError, match="--lats-base-url"):
        choose("gpt-6-luna", None)


def test_a_key_pasted_with_curly_quotes_is_refused_unshown(monkeypatch):
    monkeypatch.setenv("LATS_API_KEY", f"“{KEY}”")
    with pytest.raises(SettingsError, match="LATS_API_KEY") as caught:
        choose("gpt-6-luna", None)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("key", [None, KEY])
def test_a_server_gets_lats_api_key_and_nothing_meant_for_openai(connect, monkeypatch, key):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: for-openai\nAuthorization: for-openai")
    monkeypatch.setenv("LATS_API_KEY", key or "")
    with ScriptedServer(["fine"]) as server:
        connect(server).ask(Prompt("hello"), Budget(5000, 60))
    assert "for-openai" not in repr(server.requests + server.probes)
    assert server.requests[0].headers.get("authorization") == (key and f"Bearer {key}")


def test_neither_a_proxy_nor_a_redirect_takes_a_loopback_request_elsewhere(connect, monkeypatch):
    with ScriptedServer(["elsewhere"]) as other:
        for name, value in {"http_proxy": other.url.removesuffix("/v1"), "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        moved = Answer(status=307, headers={"Location": f"{other.url}/chat/completions"})
        with ScriptedServer([moved]) as server, pytest.raises(Stop, match="--lats-base-url"):
            connect(server).ask(Prompt("hello"), Budget(5000, 60))
    assert other.requests + other.probes == []


def test_a_prompt_is_sent_redacted_and_encodable(connect, monkeypatch):
    monkeypatch.setenv("API_KEY", KEY)
    with ScriptedServer(["fine"]) as server:
        connect(server).ask(Prompt(f"assert '{KEY}' == 'é\udcff'"), Budget(5000, 60))
    assert server.prompts == ["assert '[redacted]' == 'é\\udcff'"]


def test_a_model_that_costs_money_says_the_most_that_a_run_can_spend(connect, monkeypatch):
    monkeypatch.setenv("LATS_API_KEY", KEY)
    here = "http://127.0.0.1/v1"
    for free in (connect(model="local"), connect(base_url=here, price=(0, 0))):
        assert (free.costs_money, free.spending_notice()) == (False, None)
    assert "50,000 tokens on gpt-6-luna" in connect(model="gpt-6-luna").spending_notice()
    assert "$0.10 (--lats-max-tokens)" in connect(base_url=here, price=(0.25, 2)).spending_notice()
    capped = connect(base_url=here, price=(0.25, 2), max_cost=0.025)
    assert "$0.03 (--lats-max-cost)" in capped.spending_notice()
