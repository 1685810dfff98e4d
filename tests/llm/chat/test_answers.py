"""Servers' faults, through the openai package and a server on loopback."""

import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.chat import answers, delivery
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.model import Prompt
from tests.support.server import Answer, ScriptedServer

KEY = "sk-test-4f9a1c77b2e84d0a9c31"


def error(status, **fields):
    return Answer(status=status, body={"error": fields})


def message(**fields):
    return Answer(body={"choices": [{"message": fields, "finish_reason": "stop"}]})


def stop_of(model):
    with pytest.raises(Stop) as caught:
        model.ask(Prompt("hello"), Budget(50_000, 60))
    assert caught.value.reason == StopReason.MODEL_ERROR
    assert caught.value.detail.isprintable() and caught.value.detail.endswith(".")
    return caught.value.detail


PASSING = {
    "rate limit": Answer("Rate limit reached", status=429, headers={"Retry-After": "0"}),
    "rate limit until a date": Answer(
        status=429, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    ),
    "quota for a minute": Answer(
        status=429,
        body=[{"error": {"message": "quota", "details": [{"quotaId": "RequestsPerMinute"}]}}],
    ),
    "credit held by requests in flight": Answer(
        status=402,
        headers={"Retry-After": "0"},
        body={"error": {"message": "Wait", "metadata": {"reason": "in_flight_budget_exhausted"}}},
    ),
    "500": Answer(status=500),
    "gateway page": Answer(status=502, body="<html>Bad Gateway</html>"),
    "overloaded": Answer("Overloaded", status=529),
    "error in a 200": error(200, code=502, message="Provider returned error"),
    "error with no code in a 200": Answer(body={"error": "try again"}),
    "page in a 200": Answer(body="<html>Sign in</html>", headers={"Content-Type": "text/html"}),
    "blank 200": Answer(body=""),
    "no choices": Answer(body={"choices": []}),
    "null content": Answer(None),
    "blank content": Answer(" \n"),
    "ends in error": Answer("def f(", finish_reason="error"),
    "out of resources": Answer("def f(", finish_reason="insufficient_system_resource"),
    "dropped": Answer(drop=True),
    "half a body": Answer(body='{"choices', headers={"Content-Length": 500}),
}


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_outlived(connect, fault):
    with ScriptedServer([fault, fault, "fine"]) as server:
        assert connect(server).ask(Prompt("hello"), Budget(5000, 60)).text == "fine"
    assert len(server.requests) == 3


@pytest.mark.parametrize("fault", PASSING.values(), ids=PASSING)
def test_a_passing_fault_that_never_ends_stops_the_search(connect, fault):
    with ScriptedServer([fault]) as server:
        detail = stop_of(connect(server))
    assert f"failed {len(server.requests)} times" in detail
    assert 3 <= len(server.requests) <= 8


def test_a_request_that_hangs_is_sent_again(connect, monkeypatch, notes):
    monkeypatch.setattr(delivery, "_PATIENCE", 0.5)
    with ScriptedServer([Answer(hang=True), "fine"]) as server:
        assert connect(server).ask(Prompt("hello", max_tokens=4), Budget(5000, 60)).text == "fine"
    assert "no answer in time" in notes[0]


FINAL = {
    "bad key": (Answer("Incorrect API key", status=401), "check LATS_API_KEY"),
    "bad key as a 400": (
        Answer(status=400, body=[{"error": {"message": "Please pass a valid API key"}}]),
        "check LATS_API_KEY",
    ),
    "no credit": (Answer("Insufficient Balance", status=402), "credit"),
    "no credit as a 429": (error(429, type="insufficient_quota", message="Quota"), "credit"),
    "spend limit": (error(429, code="project_spend_limit_exceeded"), "credit"),
    "quota for a day": (error(429, details=[{"quotaId": "RequestsPerDayPerProject"}]), "quota"),
    "no credit in a 200": (error(200, code=402, message="Insufficient credits"), "credit"),
    "unknown model": (Answer("model 'm' not found", status=404), "--lats-model"),
    "unknown model as a 400": (Answer("Model Not Exist", status=400), "--lats-model"),
    "only in the Responses API": (
        Answer("This model is only supported in v1/responses and not in v1/chat/completions.", 404),
        "has 'm', but not through the chat completions API",
    ),
    "forbidden": (Answer("Region not supported", status=403), "Region not supported"),
    "bad request": (Answer("Blocked by policy", status=400), "Blocked by policy"),
    "an hour's wait": (Answer(status=429, headers={"Retry-After": "3600"}), "3600 s"),
}


@pytest.mark.parametrize(("fault", "words"), FINAL.values(), ids=FINAL)
def test_a_final_fault_stops_at_once(connect, monkeypatch, fault, words):
    monkeypatch.setenv("LATS_API_KEY", KEY)
    with ScriptedServer([fault]) as server:
        assert words in stop_of(connect(server))
    assert len(server.requests) == 1


def test_the_wait_that_a_server_asks_for_is_obeyed(connect, monkeypatch):
    waits = []
    monkeypatch.setattr(Budget, "sleep", lambda _, seconds: waits.append(seconds))
    script = [
        Answer(status=429, headers={"Retry-After": "7", "retry-after-ms": "6500"}),
        Answer(status=503, headers={"Retry-After": "20"}),
        error(429, details=[{"retryDelay": "31s"}]),
        "fine",
    ]
    with ScriptedServer(script) as server:
        connect(server).ask(Prompt("hello"), Budget(5000, 60))
    assert waits == [6.5, 20, 31]


def test_a_server_that_is_not_running_is_named(connect):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        model = connect(base_url=f"http://{address}/v1")
        assert (model.window, model.prefills, model.parallel) == (4096, False, 1)
        detail = stop_of(model)
    assert address in detail and "is it running" in detail


def test_a_servers_words_are_shown_without_the_key_or_terminal_codes(connect, monkeypatch):
    monkeypatch.setenv("LATS_API_KEY", KEY)
    words = f"\x1b[2JWrong key {KEY}\n::error::or sk-test-****9c31 " + "and so on " * 500
    with ScriptedServer([Answer(words, status=401)]) as server:
        detail = stop_of(connect(server))
    assert "sk-test" not in detail and "9c31" not in detail and len(detail) < 400


def test_an_answer_past_the_size_limit_is_refused(connect):
    with ScriptedServer([Answer(body=b" " * 3_000_000)]) as server:
        assert "over the limit of 2 MB" in stop_of(connect(server))


@pytest.mark.parametrize(
    ("answer", "text", "cut"),
    [
        (Answer("def f():", finish_reason="length"), "def f():", True),
        (Answer("def f():", finish_reason="content_filter"), "def f():", True),
        (Answer("done", finish_reason="eos_token"), "done", False),
        (message(content=None, refusal="I cannot."), "I cannot.", False),
        (message(content="answer", reasoning_content="draft"), "answer", False),
        (message(content=[{"thinking": "draft"}, {"text": "answer"}]), "answer", False),
        (message(content="half \ud83d"), "half ?", False),
    ],
)
def test_replies_are_read_as_servers_write_them(connect, answer, text, cut):
    with ScriptedServer([answer]) as server:
        reply = connect(server).ask(Prompt("hello"), Budget(5000, 60))
    assert (reply.text, reply.cut) == (text, cut)


NAMES = "choices message content error code usage prompt_tokens total_tokens cost n_ctx text param"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("context size"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([200, 200, 301, 400, 429, 500]),
    JSON
    | st.builds(lambda a, b: {"choices": [{"message": {"content": a}}], "usage": b}, JSON, JSON),
    st.text(),
)
def test_any_answer_is_a_completion_or_a_known_fault(status, data, wait):
    body, endpoint = json.dumps(data).encode(), Endpoint("http://127.0.0.1/v1", "m")
    try:
        completion = answers.read(status, {"retry-after": wait}, body, endpoint)
    except (answers.TransientFault, answers.ContextOverflow, answers.BadRequest, Stop):
        return
    assert status == 200 and isinstance(completion.text, str)
