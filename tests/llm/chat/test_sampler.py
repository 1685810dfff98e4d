"""Fitting requests to a server: its parameters, its window and its models' thinking."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_lats.errors import Stop
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, TooLong, estimate_tokens
from tests.support.server import Answer, ScriptedServer

LLAMA = {
    "/props": {"default_generation_settings": {"n_ctx": 2048}, "total_slots": 3, "model_alias": "a"}
}
NO_TEMPERATURE = Answer("Unsupported value: 'temperature' does not support 0.8", status=400)
NO_MAX_TOKENS = Answer(
    "Unsupported parameter: 'max_tokens' is not supported with this model. "
    "Use 'max_completion_tokens' instead.",
    status=400,
)


def ask(model, text="hello", **fields):
    return model.ask(Prompt(text, **fields), Budget(200_000, 60))


def words(tokens):
    return " word" * tokens


def sent(server, name):
    return [request.body.get(name) for request in server.requests]


def test_refused_parameters_are_adapted_once_and_remembered(connect, notes):
    with ScriptedServer([NO_MAX_TOKENS, NO_TEMPERATURE, "fine"]) as server:
        model = connect(server)
        assert [ask(model).text, ask(model).text] == ["fine", "fine"]
    assert sent(server, "max_tokens") == [1024, None, None, None]
    assert sent(server, "max_completion_tokens") == [None, 1024, 1024, 1024]
    assert sent(server, "temperature") == [0.8, 0.8, None, None]
    assert len(notes) == 2


def test_requests_refused_side_by_side_agree_on_the_change(connect):
    together = threading.Barrier(4, timeout=30)

    def reply(_):
        if not 1 < len(server.requests) <= 5:
            return "fine"
        together.wait()
        return NO_MAX_TOKENS

    with ScriptedServer(reply) as server, ThreadPoolExecutor(4) as pool:
        model = connect(server)
        ask(model)
        assert {reply.text for reply in pool.map(ask, [model] * 4)} == {"fine"}
    assert sent(server, "max_completion_tokens") == [None] * 5 + [1024] * 4


@pytest.mark.parametrize("refusal", [NO_TEMPERATURE, NO_MAX_TOKENS])
def test_a_refusal_that_adapting_does_not_cure_is_final(connect, refusal):
    with ScriptedServer([refusal]) as server, pytest.raises(Stop, match="Unsupported"):
        ask(connect(server))
    assert len(server.requests) == 2


def test_a_limit_that_is_too_high_is_lowered_and_keeps_its_name(connect):
    refusal = Answer("Invalid max_tokens value, the valid range is [1, 512]", status=400)
    with ScriptedServer([refusal, "fine"]) as server:
        ask(connect(server))
    assert sent(server, "max_tokens") == [1024, 512]


@pytest.mark.parametrize(
    "error",
    [
        {"message": "This model's maximum context length is 4000 tokens. However, you sent 9000"},
        {"message": "prompt is too long: 9000 tokens > 4000 maximum"},
        {"message": "too many", "type": "exceed_context_size_error", "n_ctx": 4000},
        {"message": "input token count (9000) exceeds the maximum number of tokens allowed (4000)"},
    ],
)
def test_a_prompt_past_the_window_lowers_it_and_names_the_cause(connect, error):
    with ScriptedServer([Answer(status=400, body={"error": error}), "fine"]) as server:
        model = connect(server)
        with pytest.raises(TooLong, match=r"window of 4,000.*--lats-window"):
            ask(model, words(9000))
        assert model.window == 4000
        assert ask(model, words(model.window - 1024)).text == "fine"
    assert len(server.requests) == 2


def test_a_window_of_unstated_size_is_found_by_trimming(connect):
    def reply(prompt):
        long = estimate_tokens(prompt) > 4000
        return Answer("context_length_exceeded", status=400) if long else "fine"

    with ScriptedServer(reply) as server:
        model = connect(server)
        for _ in range(5):
            with pytest.raises(TooLong):
                ask(model, words(model.window - 1024))
        assert ask(model, words(model.window - 1024)).text == "fine"


def test_only_the_reply_is_shortened_where_the_prompt_fits(connect):
    refusal = Answer("'max_tokens' is too large: 1024. maximum context length is 4000", status=400)
    with ScriptedServer([refusal, "fine"]) as server:
        assert ask(connect(server), words(3400)).text == "fine"
    assert sent(server, "max_tokens") == [1024, 560]


def test_ollama_is_never_sent_what_it_would_truncate(connect):
    with ScriptedServer(["fine"], {"/api/ps": {"models": []}}) as server:
        model = connect(server)
        assert (model.window, model.parallel, model.prefills) == (4096, 1, False)
        with pytest.raises(TooLong):
            ask(model, words(9000))
    assert not server.requests


@pytest.mark.parametrize(("setting", "real"), [(None, 32_768), (16_000, 4096)])
def test_ollamas_real_window_is_read_once_the_model_is_loaded(connect, setting, real):
    def load(_):
        server.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": real}]}
        return "fine"

    with ScriptedServer(load, {"/api/ps": {"models": []}}) as server:
        model = connect(server, window=setting)
        if setting:
            with pytest.raises(TooLong):
                ask(model, words(9000))
        else:
            ask(model)
    assert model.window == real


def test_the_window_is_the_setting_or_the_servers_whichever_is_less(connect):
    pages = {"/v1/models": {"data": [{"id": "other"}, {"id": "m", "max_model_len": 16_384}]}}
    with ScriptedServer(["fine"], pages) as server:
        windows = [connect(server, window=window).window for window in (None, 2000, 99_999)]
    assert windows == [16_384, 2000, 16_384]


@pytest.mark.parametrize("content", ["def f():\n    return 1", "\n    return 1"])
def test_llama_cpp_gets_the_prefill_and_may_echo_it(connect, content):
    with ScriptedServer([content], LLAMA) as server:
        model = connect(server)
        assert (model.window, model.parallel, model.prefills) == (2048, 3, True)
        assert ask(model, prefill="def f():", stop=("```",)).text == "def f():\n    return 1"
    assert sent(server, "messages")[0][1] == {"role": "assistant", "content": "def f():"}
    assert sent(server, "stop") == [["```"]]


def test_other_servers_get_a_portable_request(connect):
    with ScriptedServer(["Here it is."]) as server:
        assert ask(connect(server), prefill="def f():", stop=("```",)).text == "Here it is."
    assert server.requests[0].body == {
        "model": "m",
        "messages": [{"role": "user", "content": "hello"}],
        "max_tokens": 1024,
        "temperature": 0.8,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def test_a_refused_prefill_is_dropped(connect):
    refusal = Answer("Assistant response prefill is incompatible with enable_thinking.", status=400)
    with ScriptedServer([refusal, "whole"], LLAMA) as server:
        model = connect(server)
        assert ask(model, prefill="def f():").text == "whole"
        assert not model.prefills


def test_a_llama_cpp_router_is_asked_about_the_one_model(connect):
    pages = {
        "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
        "/props?model=org%2Fm%3AQ4": LLAMA["/props"],
        "/v1/models": {"data": [{"id": "tiny", "meta": {"n_params": 10**9}}, {"id": "org/m:Q4"}]},
    }
    with ScriptedServer(["fine"], pages) as server:
        model = connect(server, model="org/m:Q4")
        assert (model.window, model.parallel, model.is_small) == (2048, 3, False)
        ask(model)
    assert server.probes[-1].body["model"] == "org/m:Q4"  # a router counts tokens by the model


def test_a_routers_window_is_read_once_the_model_is_loaded(connect):
    def load(_):
        server.pages["/props?model=m"] = LLAMA["/props"]
        return "fine"

    with ScriptedServer(load, {"/props": {"default_generation_settings": {"n_ctx": 0}}}) as server:
        model = connect(server)
        ask(model)
    assert model.window == 2048


def test_a_limit_is_lowered_to_what_the_credit_allows(connect):
    words = (
        "This request requires more credits, or fewer max_tokens. "
        "You requested up to 4000 tokens, but can only afford 2500."
    )
    with ScriptedServer([Answer(words, status=402), "fine"]) as server:
        assert ask(connect(server), max_tokens=4000).text == "fine"
    assert sent(server, "max_tokens") == [4000, 2500]


@pytest.mark.parametrize("name", ["gemini-3.8-flash", "google/gemini-3.8-flash"])
def test_a_hosted_model_behind_a_proxy_keeps_its_own_temperature(connect, name):
    with ScriptedServer(["fine"]) as server:
        ask(connect(server, model=name), temperature=0)
    assert "temperature" not in server.requests[0].body
