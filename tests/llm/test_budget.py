import socket
import subprocess
import sys
import threading
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt
from pytest_lats.result import Usage
from tests.support.server import Answer, ScriptedServer


def reason(work):
    with pytest.raises(Stop) as caught:
        work()
    return caught.value.reason


def drain(model, budget):
    """Ask from eight threads until each is stopped, and give their reasons."""

    def ask_forever():
        while True:
            model.ask(Prompt(" word" * 100, max_tokens=400), budget)

    with ThreadPoolExecutor(8) as pool:
        return set(pool.map(reason, [ask_forever] * 8))


@pytest.mark.parametrize("usage", [True, False, {"prompt_tokens": 0, "completion_tokens": 0}])
@pytest.mark.parametrize("length", [50, 5000])
def test_the_token_cap_holds_in_flight_and_is_nearly_all_used(connect, usage, length):
    budget = Budget(3000, 60)
    with ScriptedServer([Answer(" abc" * length, usage=usage)]) as server:
        assert drain(connect(server), budget) == {StopReason.MAX_TOKENS}
    served = sum(125 + min(length, request.body["max_tokens"]) for request in server.requests)
    assert served <= 3000
    assert 2790 <= budget.usage.tokens <= 3000
    assert budget.usage.requests == len(server.requests)


def test_the_dollar_cap_holds_in_flight(connect):
    budget = Budget(10**6, 60, max_cost=0.05)
    with ScriptedServer([" abc" * 5000]) as server:
        assert drain(connect(server, price=(2, 10)), budget) == {StopReason.MAX_COST}
    billed = sum(125 * 2 + request.body["max_tokens"] * 10 for request in server.requests) / 1e6
    assert 0.049 <= billed <= 0.05
    assert budget.usage.cost == pytest.approx(billed)


def test_hidden_thinking_and_a_stated_cost_are_charged(connect):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115, "cost": 0.25}
    budget = Budget(5000, 60)
    with ScriptedServer([Answer("fine", usage=usage)]) as server:
        connect(server).ask(Prompt("hello"), budget)
    assert budget.usage == Usage(1, 10, 105, cost=0.25)


@pytest.mark.parametrize(("price", "read"), [(None, 10), ((1, 1), 100)])
def test_a_free_llama_cpp_is_not_charged_again_for_what_it_has_kept(connect, price, read):
    kept = {"prompt_tokens_details": {"cached_tokens": 90}}
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105, **kept}
    props = {"default_generation_settings": {"n_ctx": 4096}, "model_alias": "small-1b"}
    budget = Budget(5000, 60)
    with ScriptedServer([Answer("fine", usage=usage)], {"/props": props}) as server:
        connect(server, price=price).ask(Prompt("hello"), budget)
    assert (budget.usage.prompt_tokens, budget.usage.completion_tokens) == (read, 5)


def test_a_lost_request_that_may_be_billed_is_charged_in_full(connect):
    budget = Budget(5000, 60)
    with ScriptedServer([Answer(drop=True), "fine"]) as server:
        connect(server, price=(1, 1)).ask(Prompt("hello"), budget)
    assert (budget.usage.requests, budget.usage.completion_tokens) == (2, 1024 + 1)


def test_a_request_waits_for_room_that_others_hold():
    budget = Budget(1000, 60)

    def second():
        with budget.child().reserve(100, 10, 500, None) as limit:
            return limit

    with ThreadPoolExecutor(1) as pool:
        with budget.reserve(100, 10, 800, None):
            waiting = pool.submit(second)
            with pytest.raises(futures.TimeoutError):
                waiting.result(0.1)
            budget.charge(Usage(1, 100, 50))
        assert waiting.result() == 500


def test_a_child_counts_its_own_usage_and_is_bound_by_every_cap_above_it():
    run = Budget(1000, 100, max_cost=1.0)
    capped = run.child(tokens=250, seconds=25)
    assert capped.seconds_left <= 25
    capped.charge(Usage(1, 200, 50, cost=0.1))
    with pytest.raises(Stop, match="its share of --lats-max-tokens"):
        capped.check()
    following = run.child()
    assert (run.tokens_left, following.tokens_left, following.usage) == (750, 750, Usage())
    assert 25 < following.seconds_left <= 100
    following.charge(Usage(cost=0.9))
    with pytest.raises(Stop, match="The run reached its cap; raise --lats-max-cost"):
        following.check()
    assert run.usage == Usage(1, 200, 50, cost=pytest.approx(1.0))


def test_a_cancel_reaches_children_and_not_the_parent():
    run = Budget(1000, 60)
    first, second = run.child(), run.child()
    first.cancel()
    assert reason(first.check) == StopReason.INTERRUPTED
    second.check()
    run.cancel()
    assert reason(second.check) == StopReason.INTERRUPTED


@pytest.mark.parametrize(
    "answer", [Answer(hang=True), Answer(status=429, headers={"Retry-After": "100"})]
)
def test_the_time_cap_and_a_cancel_end_any_wait(connect, answer):
    with ScriptedServer([answer]) as server:
        model = connect(server)
        model.warm()
        assert reason(lambda: model.ask(Prompt("a"), Budget(5000, 0.3))) == StopReason.MAX_TIME
        budget = Budget(5000, 600)
        threading.Timer(0.2, budget.cancel).start()
        assert reason(lambda: model.ask(Prompt("a"), budget)) == StopReason.INTERRUPTED


def test_a_cancelled_request_is_hung_up_so_that_the_server_stops(connect):
    with ScriptedServer([]) as server:
        model = connect(server)
        model.warm()
    budget = Budget(5000, 600)
    port = urlsplit(server.url).port
    with socket.create_server(("127.0.0.1", port)) as listener, ThreadPoolExecutor(1) as pool:
        stopped = pool.submit(reason, lambda: model.ask(Prompt("hello"), budget))
        with listener.accept()[0] as connection:
            budget.cancel()
            assert stopped.result() == StopReason.INTERRUPTED
            connection.settimeout(30)
            received = connection.makefile("rb").read()  # up to the end of the connection
    assert received == b"" or received.startswith(b"POST")


@pytest.mark.parametrize(("is_answered", "charged"), [(True, 1), (False, 900)])
def test_a_cancelled_request_that_is_billed_costs_what_its_answer_says_or_else_the_most(
    connect, is_answered, charged
):
    run, may_answer = Budget(1000, 60), threading.Event()
    child = run.child()

    def reply(_):
        child.cancel()
        may_answer.wait()
        return "fine"

    with ScriptedServer(reply) as server:
        model = connect(server, price=(1, 1))
        prompt = Prompt("hello", max_tokens=900)
        assert reason(lambda: model.ask(prompt, child)) == StopReason.INTERRUPTED
        if is_answered:
            may_answer.set()
            with run.reserve(100, 10, 500, None):  # which waits for the room that it holds
                pass
        model.close()
        may_answer.set()
    assert (run.usage.requests, run.usage.completion_tokens) == (1, charged)


def test_a_signal_ends_a_process_whose_request_hangs():
    script = """
import signal, sys
from pytest_lats.errors import Stop
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, open_model
from pytest_lats.settings import Settings

budget = Budget(5000, 600)
signal.signal(signal.SIGTERM, lambda *_: budget.cancel())
model = open_model(Settings(model="m", base_url=sys.argv[1], cache="off"), print)
try:
    model.ask(Prompt("hello"), budget)
except Stop as stop:
    print(stop.reason)
model.close()
"""
    with ScriptedServer(lambda _: process.terminate() or Answer(hang=True)) as server:
        command = [sys.executable, "-c", script, server.url]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert process.communicate(timeout=50)[0] == "interrupted\n"


def test_uncounted_time_is_outside_every_cap_and_can_be_cancelled(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    run = Budget(1000, 10)
    first, second = run.child(seconds=5), run.child(seconds=5)
    now[0] += 1
    with first.uncounted(), second.uncounted():
        now[0] += 3600
        first.check()
    now[0] += 1
    assert [budget.seconds_left for budget in (run, first, second)] == [8, 3, 3]
    with run.uncounted():
        run.cancel()
        assert reason(lambda: first.sleep(5)) == StopReason.INTERRUPTED
