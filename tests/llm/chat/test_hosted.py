"""A server on loopback stands for a hosted model: what it is sent, and what the caps then buy."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_lats.errors import SettingsError, Stop, StopReason
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.chat.endpoint import Endpoint
from pytest_lats.llm.model import Prompt, Turn
from pytest_lats.settings import Settings
from tests.support.server import Answer, ScriptedServer

FIRST = Prompt(" bug" * 3000, max_tokens=16_000)
PATCH = " fix" * 250


class Hosted(ScriptedServer):
    """It thinks unseen, as Claude does, and keeps its own bill: a token for four characters."""

    def __init__(self, thought, replies=(PATCH,)):
        super().__init__(replies)
        self.thought = thought
        self.bills = []

    def answer(self, path, request):
        usual = super().answer(path, request)
        if usual.status != 200:
            return usual
        body = request.body
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        thought = 0 if body.get("thinking") == {"type": "disabled"} else self.thought
        text = usual.text[: 4 * max(limit - thought, 0)]
        read = sum(len(message["content"]) for message in body["messages"]) // 4
        written = min(limit, thought + len(text) // 4)
        self.bills.append(read + written)
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return Answer(text, finish_reason="stop" if text == usual.text else "length", usage=usage)


@pytest.fixture
def hosted(connect, monkeypatch):
    """Opens a model that is treated as the named provider's, though it is on loopback."""

    def hosted(server, host="api.anthropic.com", **settings):
        provider = Endpoint(f"https://{host}/v1", "m").provider
        monkeypatch.setattr(Endpoint, "provider", provider)
        monkeypatch.setattr(Endpoint, "is_local", False)
        return connect(server, cache="off", **settings)

    return hosted


def converse(model, budget, turns):
    """Conversations of so many turns, until a cap. Gives every reply."""
    replies, prompt = [], FIRST
    while True:
        try:
            replies.append(model.ask(prompt, budget))
        except Stop as stop:
            assert stop.reason in (StopReason.MAX_TOKENS, StopReason.MAX_COST)
            return replies
        earlier = (*prompt.earlier, Turn(prompt.text, replies[-1].text))
        following = Prompt(" bad" * 200, max_tokens=16_000, earlier=earlier)
        prompt = following if len(earlier) < turns else FIRST


@pytest.mark.parametrize("host", ["api.anthropic.com", "api.openai.com", "api.deepseek.com"])
@pytest.mark.parametrize(("thought", "tries"), [(0, 13), (1000, 10), (3000, 7)])
def test_the_default_cap_buys_about_ten_tries(hosted, host, thought, tries):
    budget = Budget(Settings.max_tokens, 120)
    with Hosted(thought) as server:
        replies = converse(hosted(server, host), budget, turns=3)
    assert sum(reply.text == PATCH for reply in replies) == tries
    assert budget.usage.tokens == sum(server.bills) <= Settings.max_tokens


@pytest.mark.parametrize("reply", [PATCH, " fix" * 30_000], ids=["short", "endless"])
@pytest.mark.parametrize("max_cost", [None, 0.03])
def test_every_cap_holds_with_conversations_side_by_side(hosted, reply, max_cost):
    budget = Budget(Settings.max_tokens, 120, max_cost)
    with Hosted(1000, [PATCH, reply]) as server, ThreadPoolExecutor(5) as pool:
        model = hosted(server, price=(1, 1))
        list(pool.map(lambda _: converse(model, budget.child(), turns=3), range(5)))
    cap = max_cost * 1e6 if max_cost else Settings.max_tokens
    assert cap - 7000 < sum(server.bills) <= cap


def test_room_for_a_long_reply_does_not_keep_short_ones_from_going_side_by_side(hosted):
    together, budget = threading.Barrier(4, timeout=30), Budget(Settings.max_tokens, 120)

    def reply(_):
        if len(server.requests) > 1:
            together.wait()
        return PATCH

    with Hosted(1000, reply) as server, ThreadPoolExecutor(5) as pool:
        model = hosted(server)
        assert {each.text for each in pool.map(model.ask, [FIRST] * 5, [budget] * 5)} == {PATCH}


def test_a_reply_that_was_cut_to_make_room_for_others_is_asked_for_again(hosted):
    budget, long = Budget(Settings.max_tokens, 120), " fix" * 8000
    with Hosted(0, [long]) as server, ThreadPoolExecutor(1) as pool:
        model = hosted(server)
        with budget.reserve(3000, 64, 30_000, None):
            asked = pool.submit(model.ask, FIRST, budget)
            while not budget.usage.requests:
                budget.sleep(0.01)
        assert asked.result().text == long
    assert [request.body["max_tokens"] for request in server.requests] == [4096, 20_096]


@pytest.mark.parametrize(("cap", "window"), [(12_500, None), (50_000, 12_500)])
def test_a_long_reply_gets_what_the_cap_and_the_window_allow(hosted, cap, window):
    long = " fix" * 8000
    with Hosted(1000, [long]) as server:
        assert hosted(server, window=window).ask(FIRST, Budget(cap, 120)).text == long


def test_a_long_limit_gives_way_to_a_window_of_unstated_size(connect):
    def reply(_):
        fits = server.requests[-1].body["max_tokens"] + 3000 <= 8192
        return "fine" if fits else Answer("context_length_exceeded", status=400)

    with ScriptedServer(reply) as server:
        assert connect(server).ask(FIRST, Budget(50_000, 60)).text == "fine"


def test_hidden_thinking_that_cuts_a_reply_gets_more_room(hosted):
    with Hosted(5000) as server:
        assert hosted(server).ask(Prompt("hello"), Budget(50_000, 60)).text == PATCH
    assert len(server.requests) == 2


def test_thinking_that_fills_a_long_limit_is_paid_for_only_once(hosted):
    with Hosted(10**6) as server:
        replies = converse(hosted(server), Budget(Settings.max_tokens, 120), turns=3)
    assert sum(reply.text == PATCH for reply in replies) == 7


def test_claude_is_not_advised_an_effort_that_it_ignores(hosted, notes):
    with Hosted(10**6) as server:
        assert hosted(server).ask(Prompt("hello"), Budget(12_000, 60)).text == PATCH
        assert "--lats-max-tokens" in notes[0] and "--lats-effort" not in notes[0]
        hosted(server, effort="low").warm()
    assert "ignores --lats-effort=low" in notes[1]


def test_a_claude_that_must_think_is_asked_with_no_effort(hosted):
    refusal = Answer("thinking.type.disabled is not supported for this model", status=400)
    with Hosted(100, [refusal, PATCH]) as server:
        assert hosted(server, effort="none").ask(FIRST, Budget(50_000, 60)).text == PATCH
    assert not {"thinking", "reasoning_effort"} & server.requests[1].body.keys()


TOKENS = {"prompt_tokens": 1000, "completion_tokens": 10}
UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.5}}


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"prompt_tokens_details": {"cache_write_tokens": 800}}, (1200 * 2 + 10 * 8) / 1e6),
        ({"cost": 0.025, "is_byok": True, **UPSTREAM}, 0.525),
        ({"cost": 0, "is_byok": True, **UPSTREAM}, 0.5),
        ({"cost": 0.5, "is_byok": False, **UPSTREAM}, 0.5),
    ],
)
def test_the_dollars_charged_are_the_dollars_billed(connect, usage, cost):
    budget = Budget(5000, 60)
    with ScriptedServer([Answer("fine", usage=TOKENS | usage)]) as server:
        connect(server, price=(2, 8)).ask(Prompt("hello"), budget)
    assert budget.usage.cost == pytest.approx(cost)


def test_the_dollar_cap_holds_where_the_whole_prompt_is_written_to_a_cache():
    with Budget(10**6, 60, max_cost=0.01).reserve(4000, 64, 16_000, (1, 1)) as limit:
        assert 4000 * 1.25 + limit == pytest.approx(10_000, abs=1)


@pytest.mark.parametrize("finish", ["content_filter: RECITATION", "content_filter", "SAFETY"])
def test_a_filtered_reply_is_one_failed_try_and_the_conversation_goes_on(connect, notes, finish):
    budget = Budget(5000, 60)
    filtered = Answer(body={"choices": [{"finish_reason": finish}]})
    with ScriptedServer([filtered, "fine"]) as server:
        model = connect(server)
        reply = model.ask(Prompt("hello"), budget)
        assert (reply.text, reply.cut, budget.usage.completion_tokens) == ("", True, 0)
        model.ask(Prompt("again", earlier=(Turn("hello", reply.text),)), budget)
    assert finish in notes[0]
    assert all(message["content"] for message in server.requests[1].body["messages"])


def test_openais_model_behind_a_proxy_is_told_to_keep_nothing_unless_that_is_refused(connect):
    with ScriptedServer([Answer('Unknown name "store"', status=400), "fine"]) as server:
        connect(server, model="openai/gpt-6-luna").ask(Prompt("hello"), Budget(5000, 60))
    assert [request.body.get("store") for request in server.requests] == [False, None]


@pytest.mark.parametrize(
    ("name", "shown"),
    [("glm:cloud", {}), ("gpt-oss:120b-cloud", {}), ("copy", {"remote_host": "https://x.example"})],
)
def test_ollamas_cloud_model_has_its_whole_window(connect, name, shown):
    info = {"general.architecture": "glm5.2", "glm5.2.context_length": 200_000}
    pages = {"/api/ps": {"models": []}, "/api/show": {"model_info": info, **shown}}
    with ScriptedServer(["fine"], pages) as server:
        model = connect(server, model=name)
        assert (model.window, model.parallel) == (200_000, 8)


def test_ollamas_cloud_model_is_not_taken_to_be_free(connect):
    names = ["glm:cloud", "gpt-oss:120b-cloud", "point-cloud", "point-cloud:7b"]
    paid = [connect(model=name, base_url="http://127.0.0.1/v1").costs_money for name in names]
    assert paid == [True, True, False, False]


def test_more_headers_are_sent_and_never_shown(connect, monkeypatch):
    secret = "wrkspc_01JwQvzr7rXLA5AGx3HKfFUJ"
    monkeypatch.setenv("LATS_HEADERS", f"anthropic-workspace-id: {secret}\r\n\nX-Team:a: b\n")
    denial = Answer(f"No {secret}", status=403)
    with ScriptedServer([denial]) as server, pytest.raises(Stop, match=r"No \[redacted\]"):
        connect(server).ask(Prompt("hello"), Budget(5000, 60))
    headers = server.requests[0].headers
    assert (headers["anthropic-workspace-id"], headers["x-team"]) == (secret, "a: b")


@pytest.mark.parametrize("line", ["hunter22", "X Key: hunter22", "X-Key: “hunter22”"])
def test_a_bad_header_is_refused_unshown(connect, monkeypatch, line):
    monkeypatch.setenv("LATS_HEADERS", f"X-Team: a\n{line}")
    with pytest.raises(SettingsError, match="Line 2 of LATS_HEADERS") as caught:
        connect(base_url="http://127.0.0.1/v1")
    assert "hunter22" not in str(caught.value)
