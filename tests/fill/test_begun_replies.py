"""New code from a small model, on a server that continues a begun reply as llama.cpp does."""

import pytest

from tests.support.projects import fill, write
from tests.support.server import ScriptedServer

PROPS = {"default_generation_settings": {"n_ctx": 4096}, "model_alias": "small-1b"}
FLAGS = ("--lats-prompts=small", "--lats-no-edits", "--lats-apply")
HEADER = 'def mean(xs):\n    """The mean."""\n'
TESTS = (
    "from m import mean\n\ndef test_mean():\n"
    "    assert mean([4]) == 4\n    assert mean([1, 3]) == 2\n"
)
RIGHT = "return sum(xs) / len(xs)"
MISSES = [f" total = sum(xs)\n    return min(total, {n})" for n in range(4, 17)]


def messages_until_solved(folder, source, replies):
    write(folder, {"m.py": source, "test_m.py": TESTS})
    with ScriptedServer(replies, {"/props": PROPS}) as server:
        assert fill(folder, server, *FLAGS).verdicts == ["solved"]
    return [each.body["messages"] for each in server.requests]


@pytest.mark.parametrize(
    ("header", "body", "indent"),
    [
        (HEADER, "    ...\n", "    "),
        (HEADER.replace("    ", "  "), "  ...\n", "  "),
        (HEADER.replace("    ", "\t"), "\t...\n", "\t"),
        ("def mean(xs):\n", "    raise NotImplementedError\n", "    "),
        ("def mean(xs):", " ...\n", "    "),
    ],
)
def test_a_reply_is_begun_as_far_as_the_first_word_of_the_body(tmp_path, header, body, indent):
    [[_, begun]] = messages_until_solved(tmp_path, header + body, [indent[-1] + RIGHT])
    assert begun["content"] == f"```python\n{header.rstrip()}\n{indent[:-1]}"
    assert (tmp_path / "m.py").read_text() == f"{header.rstrip()}\n{indent}{RIGHT}\n"


def test_a_near_miss_is_followed_by_fresh_tries_and_no_repair(tmp_path):
    first, *later = messages_until_solved(tmp_path, f"{HEADER}    ...\n", [*MISSES, f" {RIGHT}"])
    assert len(later) >= len(MISSES) and all(messages == first for messages in later)


def test_a_refusal_is_told_and_then_the_tries_share_a_prompt_again(tmp_path):
    replies = [" return (", *MISSES[:4], f" {RIGHT}"]
    first, second, *later = messages_until_solved(tmp_path, f"{HEADER}    ...\n", replies)
    assert "could not be used" in second[0]["content"]
    assert len(later) >= 4 and all(messages == first for messages in later)
