"""Replies that come in pieces, or stop coming."""

import socket
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.llm.budget import Budget
from pytest_lats.llm.chat import answers, connection, delivery
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.model import Prompt
from pytest_lats.result import Usage
from tests.support.server import Answer, ScriptedServer, event

USAGE = 'data: {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}\n\n'
END = [event("stop"), USAGE, "data: [DONE]\n\n"]


def ask(model, budget=None, max_tokens=1024):
    return model.ask(Prompt("hello", max_tokens=max_tokens), budget or Budget(10**6, 120))


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text()), st.sampled_from(["\n", "\r\n"]))
def test_the_pieces_of_a_stream_are_joined_exactly(pieces, newline):
    events = [": keep-alive\n\n", event(reasoning="Hmm"), *(event(content=p) for p in pieces), *END]
    body = "".join(events).replace("\n", newline).encode()
    read = answers.read(200, {}, body, Endpoint("http://127.0.0.1/v1", "m"))
    assert (read.text, read.finish, read.completion_tokens) == ("".join(pieces), "stop", 3)


def test_a_stream_is_asked_for_and_charged_as_it_says(connect):
    budget = Budget(5000, 60)
    with ScriptedServer([Answer(body=iter([event(content="fine"), *END]))]) as server:
        assert ask(connect(server), budget).text == "fine"
    assert server.requests[0].body["stream"] is True
    assert budget.usage == Usage(1, 7, 3)


def test_a_long_stream_is_not_taken_for_a_flood(connect):
    padded = event(content="a", padding="x" * 300)
    with ScriptedServer([Answer(body=iter([padded * 10_000, *END]))]) as server:
        assert ask(connect(server)).text == "a" * 10_000


@pytest.mark.parametrize("end", ["", 'data: {"error": {"message": "Overloaded"}}\n\n'])
def test_half_a_stream_is_no_reply_and_is_charged(connect, end):
    budget = Budget(5000, 60)
    with ScriptedServer([Answer(body=iter([event(content="def f"), end])), "fine"]) as server:
        assert ask(connect(server, price=(1, 1)), budget).text == "fine"
    assert budget.usage.completion_tokens == 1024 + 1


def test_a_reply_that_has_begun_and_falls_silent_is_asked_for_again(connect, monkeypatch, notes):
    monkeypatch.setattr(delivery, "_PATIENCE", 0.3)

    def stall():
        yield event(content="def f")
        while True:  # until the client hangs up
            time.sleep(0.05)
            yield ": still here\n\n"

    with ScriptedServer([Answer(body=stall()), "fine"]) as server:
        assert ask(connect(server), max_tokens=20_000).text == "fine"
    assert "no answer in time" in notes[0]


def test_silence_before_a_reply_begins_is_thinking(connect, monkeypatch):
    monkeypatch.setattr(delivery, "_PATIENCE", 0.3)

    def think():
        yield event(role="assistant", content="")
        time.sleep(0.9)
        yield event(content="fine") + "".join(END)

    with ScriptedServer([Answer(body=think()), "again"]) as server:
        assert ask(connect(server)).text == "fine"


def test_a_reply_that_keeps_coming_has_no_limit_on_its_time(connect, monkeypatch):
    monkeypatch.setattr(delivery, "_PATIENCE", 1.5)

    def dribble():
        for _ in range(20):
            yield event(content="a")
            time.sleep(0.1)
        yield from END

    with ScriptedServer([Answer(body=dribble()), "again"]) as server:
        assert ask(connect(server), max_tokens=1).text == "a" * 20


def test_an_idle_connection_is_probed(connect, monkeypatch):
    keep_alive, probed = connection._keep_alive, threading.Event()

    def spy(sock):
        keep_alive(sock)
        if sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE):
            probed.set()

    with ScriptedServer(lambda _: f"probed: {probed.wait(30)}") as server:
        model = connect(server)
        model.warm()
        monkeypatch.setattr(connection, "_keep_alive", spy)
        assert ask(model).text == "probed: True"


@pytest.mark.parametrize(
    "first",
    [
        Answer("Your organization must be verified to stream this model.", status=400),
        Answer("Extra inputs are not permitted: stream_options", status=422),
        Answer("uncounted", usage=False),
    ],
)
def test_a_server_that_refuses_a_stream_or_does_not_count_it_is_asked_without(connect, first):
    with ScriptedServer([first, "fine"]) as server:
        model = connect(server)
        ask(model)
        assert ask(model).text == "fine"
    assert not {"stream", "stream_options"} & server.requests[1].body.keys()
