import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pytest_lats.errors import Stop
from pytest_lats.llm.budget import Budget
from pytest_lats.llm.model import Prompt, Reply
from pytest_lats.result import Usage
from tests.support.server import ScriptedServer

PROMPT = Prompt("hello")


def counting(pages=None):
    numbers = itertools.count(1)
    return ScriptedServer(lambda _: f"reply {next(numbers)}", pages)


def ask(model, prompt=PROMPT, tokens=5000):
    return model.ask(prompt, Budget(tokens, 60))


def test_a_rerun_replays_for_free_and_then_draws_anew(connect):
    with counting() as server:
        first = connect(server)
        assert [ask(first), ask(first)] == [Reply("reply 1"), Reply("reply 2")]
        again, budget = connect(server), Budget(200, 60)
        assert [again.ask(PROMPT, budget) for _ in range(2)] == [
            Reply("reply 1", cached=True),
            Reply("reply 2", cached=True),
        ]
        assert budget.usage == Usage(cached_replies=2)
        assert again.seconds == first.seconds > 0
        assert ask(again) == Reply("reply 3")


def test_replay_charges_as_at_first_and_stops_where_a_reply_no_longer_fits(connect):
    paid, replayed = Budget(5000, 60), Budget(5000, 60)
    with counting() as server:
        connect(server, price=(1, 2)).ask(PROMPT, paid)
        reply = connect(server, price=(1, 2), cache="replay").ask(PROMPT, replayed)
        assert (reply, replayed.usage) == (Reply("reply 1"), paid.usage)
        with pytest.raises(Stop, match="--lats-max-tokens"):
            ask(connect(server, cache="replay"), tokens=paid.usage.tokens - 1)
    assert len(server.requests) == 1


def test_off_neither_reads_nor_writes(connect):
    with counting() as server:
        texts = [ask(connect(server, cache=mode)).text for mode in ("off", "on", "off", "on")]
    assert texts == ["reply 1", "reply 2", "reply 3", "reply 2"]


def test_another_model_server_or_prompt_is_another_entry(connect):
    with counting() as server, counting() as other:
        ask(connect(server))
        replies = [ask(connect(server, model="n")), ask(connect(other))]
        for change in ({"text": "bye"}, {"temperature": 0}, {"max_tokens": 9}):
            replies.append(ask(connect(server), replace(PROMPT, **change)))
    assert not any(reply.cached for reply in replies)


def test_llama_cpp_servers_of_one_model_share_entries(connect):
    def cached(served):
        props = {"default_generation_settings": {"n_ctx": 4096}, "model_alias": served}
        with counting({"/props": props}) as server:
            return ask(connect(server)).cached

    assert [cached("small"), cached("small"), cached("large")] == [False, True, False]


def test_a_reply_that_the_budget_cut_is_drawn_again_with_a_larger_one(connect):
    with ScriptedServer([" abc" * 300]) as server:
        assert ask(connect(server), tokens=200).cut
        assert ask(connect(server)) == Reply(" abc" * 300)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:30],
        lambda _: "",
        lambda _: "[]",
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace('"reply 1"', "null"),
        lambda text: text.replace('"prompt_tokens": ', '"prompt_tokens": -'),
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(connect, tmp_path, damage):
    with counting() as server:
        ask(connect(server))
        [file] = tmp_path.rglob("*.json")
        file.write_text(damage(file.read_text()))
        assert ask(connect(server)) == Reply("reply 2")
        assert ask(connect(server)) == Reply("reply 2", cached=True)


def test_runs_at_once_leave_whole_files(connect, tmp_path):
    with counting() as server, ThreadPoolExecutor(8) as pool:
        list(pool.map(ask, [connect(server), connect(server)] * 10))
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [json.loads(file.read_text())["version"] for file in files] == [1] * 10


def test_a_cache_that_cannot_be_written_costs_one_note(connect, tmp_path, notes):
    (tmp_path / "cache").write_text("a file in the way")
    with counting() as server:
        model = connect(server)
        assert [ask(model).text, ask(model).text] == ["reply 1", "reply 2"]
    assert len(notes) == 1 and "not cached" in notes[0]


def test_neither_the_key_nor_the_prompt_is_stored(connect, tmp_path, monkeypatch):
    monkeypatch.setenv("LATS_API_KEY", "sk-4f9a1c77b2e84d0a")
    with ScriptedServer(["Your key is sk-4f9a1c77b2e84d0a"]) as server:
        ask(connect(server))
    [stored] = [file.read_text() for file in tmp_path.rglob("*.json")]
    assert "Your key is" in stored and "4f9a" not in stored and "hello" not in stored
