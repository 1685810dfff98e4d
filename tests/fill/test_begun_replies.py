"""New code from a small model, on a server that continues a begun reply as llama.cpp does."""

import pytest

from tests.fill.test_small_children import PROPS
from tests.support.projects import fill, write
from tests.support.server import ScriptedServer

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


def test_a_stub_is_shown_the_code_of_the_function_that_it_most_resembles(tmp_path):
    source = (
        'def size(xs):\n    """How many there are."""\n    return xs.__len__()\n\n\n'
        'def root_mean(xs):\n    """The mean, rooted.\n\n    At length.\n    """\n'
        "    return (sum(xs) / len(xs)) ** 0.5\n\n\n"
        'def mean_of(a, b):\n    """The mean."""\n    return (a + b) / 2\n\n\n'
        f"{HEADER}    ...\n"
    )
    [[asked, _]] = messages_until_solved(tmp_path, source, [f" {RIGHT}"])
    marks = ("** 0.5", "At length", "__len__", "a + b")
    assert [mark for mark in marks if mark in asked["content"]] == ["** 0.5"]
