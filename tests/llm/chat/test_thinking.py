"""A model that reasons gives code within the default caps."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_lats.errors import Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt
from pytest_lats.result import Usage
from pytest_lats.settings import Settings
from tests.support.projects import fenced, fill, write
from tests.support.server import Answer, ScriptedServer

PROMPT = Prompt(" word" * 2000)
CUT_AS_AN_ERROR = Answer(
    "Could not finish the message because max_tokens or model output limit was reached. "
    "Please try again with higher max_tokens.",
    status=400,
)


class Thinker(ScriptedServer):
    """It thinks for ``need`` tokens before it answers, unless the effort is none."""

    def __init__(self, need, pages=None, can_stop=True, replies=("code",)):
        super().__init__(replies, pages)
        self.need = need
        self.can_stop = can_stop

    def answer(self, path, request):
        usual = super().answer(path, request)
        stopped = self.can_stop and request.body.get("reasoning_effort") == "none"
        if stopped or "messages" not in request.body:
            return usual
        limit = request.body["max_tokens"]
        read = len(request.body["messages"][0]["content"]) // 5
        finished = limit > self.need
        message = {"content": usual.text if finished else "", "reasoning_content": "Hmm."}
        choice = {"message": message, "finish_reason": "stop" if finished else "length"}
        usage = {"prompt_tokens": read, "completion_tokens": min(limit, self.need + 1)}
        return Answer(body={"choices": [choice], "usage": usage})


def sent(server, name):
    return [request.body.get(name) for request in server.requests]


def ask_five_at_once(model, budget):
    def ask(_):
        try:
            return model.ask(PROMPT, budget).text
        except Stop as stop:
            return stop.reason

    with ThreadPoolExecutor(5) as pool:
        return sorted(pool.map(ask, range(5)))


@pytest.mark.parametrize(("need", "answers"), [(3000, 5), (10_000, 3), (30_000, 1)])
def test_the_need_is_learnt_from_one_request_and_no_other_is_cut(connect, need, answers):
    budget = Budget(Settings.max_tokens, 60)
    with Thinker(need) as server:
        model = connect(server)
        texts = ask_five_at_once(model, budget)
    assert texts == ["code"] * answers + [StopReason.MAX_TOKENS] * (5 - answers)
    assert [limit for limit in sent(server, "max_tokens") if limit <= need] == [1024]
    assert model.expected_thinking == need
    assert budget.usage.tokens <= Settings.max_tokens


def test_after_the_first_reply_requests_go_side_by_side(connect):
    together = threading.Barrier(4, timeout=30)

    def reply(_):
        if len(server.requests) > 1:
            together.wait()
        return "code"

    with ScriptedServer(reply) as server:
        assert ask_five_at_once(connect(server), Budget(50_000, 60)) == ["code"] * 5


@pytest.mark.parametrize(
    "cut",
    [
        Answer(None, finish_reason="length"),
        Answer("<think>First, I", finish_reason="length"),
        CUT_AS_AN_ERROR,
    ],
)
def test_a_model_that_thinks_past_the_limit_gets_more_room_from_then_on(connect, cut):
    with ScriptedServer([cut, "fine"]) as server:
        model = connect(server)
        assert [model.ask(PROMPT, Budget(100_000, 60)).text for _ in range(2)] == ["fine", "fine"]
    assert sent(server, "max_tokens") == [1024, 1024 + 32_768, 5120]


def test_a_cut_that_comes_as_an_error_is_charged(connect):
    budget = Budget(1500, 60)
    with ScriptedServer([CUT_AS_AN_ERROR, "fine"]) as server:
        connect(server).ask(Prompt("hello"), budget)
    assert (budget.usage.requests, budget.usage.completion_tokens) == (2, 1024 + 1)


@pytest.mark.parametrize(
    ("tokens", "pages", "cuts"),
    [(50_000, None, 2), (9000, None, 1), (50_000, {"/api/ps": {"models": []}}, 2)],
    ids=["past all room", "past the cap", "past the window"],
)
def test_thinking_that_cannot_fit_is_turned_off(connect, notes, tokens, pages, cuts):
    budget = Budget(tokens, 60)
    with Thinker(10**6, pages) as server:
        assert connect(server).ask(PROMPT, budget).text == "code"
    assert sent(server, "reasoning_effort") == [None] * cuts + ["none"]
    assert "--lats-effort" in notes[0]
    assert budget.usage.tokens <= tokens


def test_a_model_that_must_think_gets_all_the_room_that_a_tight_cap_leaves(connect):
    with Thinker(10_000, can_stop=False) as server:
        assert connect(server).ask(PROMPT, Budget(16_000, 60)).text == "code"
    assert len(server.requests) == 2


def test_the_users_effort_is_kept_even_where_it_does_not_fit(connect):
    with Thinker(10**6) as server:
        assert connect(server, effort="high").ask(PROMPT, Budget(50_000, 60)).cut
    assert sent(server, "reasoning_effort") == ["high", "high"]


def test_a_model_that_never_stops_thinking_gives_a_cut_reply(connect):
    with ScriptedServer([Answer("<think>And", finish_reason="length")]) as server:
        assert connect(server).ask(PROMPT, Budget(100_000, 60)).cut
    assert sent(server, "max_tokens")[-1] == 1024 + 32_768


@pytest.mark.parametrize(
    "refusal", ["max_tokens is too large", "This request exceeds the context length"]
)
def test_room_that_a_server_refuses_without_a_number_is_lowered(connect, refusal):
    with ScriptedServer([CUT_AS_AN_ERROR, Answer(refusal, status=400), "fine"]) as server:
        assert connect(server).ask(PROMPT, Budget(50_000, 60)).text == "fine"
    _, refused, taken = sent(server, "max_tokens")
    assert 8192 <= taken < refused


def test_an_effort_that_is_refused_gives_way_to_the_nearest_and_then_to_none_sent(connect, notes):
    refusal = Answer("Unsupported value: 'reasoning_effort' does not support that", status=400)
    with ScriptedServer([refusal, refusal, "fine"]) as server:
        connect(server, effort="none").ask(PROMPT, Budget(50_000, 60))
    assert sent(server, "reasoning_effort") == ["none", "low", None]
    assert len(notes) == 2


def test_each_effort_has_its_own_stored_replies(connect):
    budget = Budget(50_000, 60)
    with ScriptedServer(["fine"]) as server:
        for effort in (None, "low", "high", "low", None):
            connect(server, effort=effort).ask(Prompt("hello"), budget)
    assert budget.usage == Usage(3, 6, 3, cached_replies=2)


def test_a_run_of_several_tasks_gets_code_from_a_model_that_must_think(tmp_path):
    names = ["double", "triple", "quadruple", "quintuple"]
    files, code = {}, {}
    for factor, name in enumerate(names, 2):
        files[f"{name}.py"] = f"def {name}(x):\n    ...\n"
        files[f"test_{name}.py"] = (
            f"from {name} import {name}\ndef test(): assert {name}(0) + {name}(7) == {7 * factor}"
        )
        code[name] = fenced(f"def {name}(x):\n    return {factor} * x")

    def reply(prompt):
        return next(code[name] for name in names if f"def {name}" in prompt)

    with Thinker(10_000, can_stop=False, replies=reply) as server:
        done = fill(write(tmp_path, files), server, "--lats-no-challenge", "--lats-no-edits")
    assert done.verdicts.count("solved") >= 3, done.output
