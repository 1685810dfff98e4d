"""Single lines and tails, from a scripted server that continues a begun reply as llama.cpp does."""

import pytest

from tests.support.projects import fill, write
from tests.support.server import ScriptedServer

PROPS = {"default_generation_settings": {"n_ctx": 4096}, "model_alias": "small-1b"}
FLAGS = ("--lats-prompts=small", "--lats-no-edits", "--lats-apply", "--lats-iterations=1")
SOURCE = '''\
class Bag:
    def mean(self, xs):
        """The mean, or 0 of nothing."""
        count = len(xs)  # stays as it is
        total = sum(xs) + 1
        return total / count
'''
TESTS = "from m import Bag\n\ndef test_mean():\n    assert Bag().mean([1, 3]) == 2\n"


def continuing(next_lines, body_of_function=" return None"):
    """Writes the line that ``next_lines`` has for the last whole line, and else nothing of use."""

    def reply(_):
        body = server.requests[-1].body
        if body["stop"] != ["\n"]:
            return body_of_function
        *_, above, begun = (row.strip() for row in body["messages"][-1]["content"].split("\n"))
        above = begun or above
        return next(
            (f" {line}" for start, line in next_lines.items() if above.startswith(start)), " ("
        )

    server = ScriptedServer(reply, {"/props": PROPS})
    return server


def line_requests(server):
    return [each.body["messages"] for each in server.requests if each.body["stop"] == ["\n"]]


@pytest.mark.parametrize(
    "saved", [str, lambda text: text.replace("    ", "\t").replace("\n", "\r\n")]
)
def test_one_line_is_rewritten_and_every_other_byte_stays(tmp_path, saved):
    write(tmp_path, {"m.py": saved(SOURCE).encode(), "test_m.py": TESTS})
    with continuing({"count": "total = sum(xs)"}) as server:
        done = fill(tmp_path, server, *FLAGS)
    assert done.verdicts == ["solved"]
    assert (tmp_path / "m.py").read_bytes() == saved(SOURCE.replace(" + 1", "")).encode()
    assert done.task["nodes"][done.task["winner"]]["note"] == "line 5 rewritten"
    (asked, first), (again, second) = line_requests(server)[:2]
    assert asked == again and second["content"].startswith(first["content"])
    assert "+ 1" not in asked["content"] + second["content"]


def test_a_name_that_later_lines_use_is_kept(tmp_path):
    write(tmp_path, {"m.py": SOURCE, "test_m.py": TESTS})
    with continuing({"count": "whole = sum(xs)", "total =": "sum(xs)"}) as server:
        assert fill(tmp_path, server, *FLAGS).verdicts == ["solved"]
    assert (tmp_path / "m.py").read_text() == SOURCE.replace(" + 1", "")


def test_of_two_lines_that_pass_the_nearer_to_the_old_one_wins(tmp_path):
    source = "def double(n):\n    m = n\n    return m * 3\n"
    tests = "from m import double\n\ndef test_double():\n    assert double(3) == 6\n"
    write(tmp_path, {"m.py": source, "test_m.py": tests})
    with continuing({'"""': "m = (n + n) / 3", "m = n": "return m * 2"}) as server:
        assert fill(tmp_path, server, *FLAGS).verdicts == ["solved"]
    assert (tmp_path / "m.py").read_text() == source.replace("3", "2")


def test_a_line_in_the_users_code_comes_before_one_in_a_rewrite_that_gained(tmp_path):
    tests = f"{TESTS}    assert Bag().mean([5]) == 5\n"
    write(tmp_path, {"m.py": SOURCE, "test_m.py": tests})
    rewrite = " count = len(list(xs))\n    total = 4\n    return total / count"
    with continuing({"count": "total = sum(xs)"}, rewrite) as server:
        done = fill(tmp_path, server, *FLAGS)
    start, rewritten, *_ = done.task["nodes"]
    assert start["reward"] < rewritten["reward"] < 1
    assert (tmp_path / "m.py").read_text() == SOURCE.replace(" + 1", "")


def test_a_missing_guard_is_inserted_with_its_body(tmp_path):
    source = SOURCE.replace(" + 1", "")
    write(tmp_path, {"m.py": source, "test_m.py": f"{TESTS}    assert Bag().mean([]) == 0\n"})
    with continuing({"total": "if not count:", "if not": "return 0"}) as server:
        assert fill(tmp_path, server, *FLAGS).verdicts == ["solved"]
    guard = "        if not count:\n            return 0\n        return total"
    assert (tmp_path / "m.py").read_text() == source.replace("        return total", guard)


def test_a_line_that_only_drops_a_guard_is_suspect(tmp_path):
    source = "def age(n):\n    if n < 0:\n        raise ValueError(n)\n    return n\n"
    tests = "from m import age\n\ndef test_age():\n    assert age(-1) == -1\n"
    write(tmp_path, {"m.py": source, "test_m.py": tests})
    with continuing({"if n": "pass"}) as server:
        assert fill(tmp_path, server, *FLAGS).verdicts == ["suspect"]
    assert (tmp_path / "m.py").read_text() == source


def test_retries_ask_for_no_single_lines(tmp_path):
    write(tmp_path, {"m.py": SOURCE, "test_m.py": TESTS})
    with continuing({"count": "total = sum(xs)"}) as server:
        assert fill(tmp_path, server, *FLAGS, "--lats-strategy=sample").verdicts == ["unsolved"]
    assert server.requests and not line_requests(server)


def with_tails(tails):
    """Ends a reply that is begun as far as a key of ``tails``, and writes no single line."""

    def reply(_):
        body = server.requests[-1].body
        begun = body["messages"][-1]["content"].rstrip()
        if body["stop"] == ["\n"]:
            return " ("
        return next((tail for end, tail in tails.items() if begun.endswith(end)), " (")

    server = ScriptedServer(reply, {"/props": PROPS})
    return server


@pytest.mark.parametrize(
    "saved", [str, lambda text: text.replace("    ", "\t").replace("\n", "\r\n")]
)
def test_a_tail_starts_at_the_line_that_crashes_and_keeps_those_above(tmp_path, saved):
    source = SOURCE.replace("sum(xs) + 1", "xs.sum()").replace("total / count", "total * count")
    write(tmp_path, {"m.py": saved(source).encode(), "test_m.py": TESTS})
    indent = saved("    ")
    tail = f"{indent[-1]}total = sum(xs)\n{indent}return total / count"
    with with_tails({"stays as it is": tail}) as server:
        done = fill(tmp_path, server, *FLAGS, "--lats-iterations=2")
    assert done.verdicts == ["solved"]
    assert (tmp_path / "m.py").read_bytes() == saved(SOURCE.replace(" + 1", "")).encode()
    assert done.task["nodes"][done.task["winner"]]["note"] == "from line 5 on"


def test_a_tail_that_loses_a_guard_which_it_never_saw_is_suspect(tmp_path):
    source = "def half(n):\n    m = n\n    if m < 0:\n        raise ValueError(n)\n    return m\n"
    tests = "from m import half\n\ndef test_half():\n    assert half(4) == 2\n"
    write(tmp_path, {"m.py": source, "test_m.py": tests})
    with with_tails({"m = n": " return m // 2"}) as server:
        assert fill(tmp_path, server, *FLAGS, "--lats-iterations=2").verdicts == ["suspect"]
    assert (tmp_path / "m.py").read_text() == source


def test_a_line_about_something_else_is_followed_by_the_old_line_anew(tmp_path):
    source = "def push(xs, x):\n    xs.insert(x)\n    return xs\n"
    tests = "from m import push\n\ndef test_push():\n    assert push([2], 1) == [1, 2]\n"
    write(tmp_path, {"m.py": source, "test_m.py": tests})
    with continuing({'"""': "xs.sort()", "xs.insert": "(0, x)"}) as server:
        assert fill(tmp_path, server, *FLAGS).verdicts == ["solved"]
    assert (tmp_path / "m.py").read_text().replace(" (0", "(0") == source.replace("(x)", "(0, x)")


SUM = """\
def add_up(xs):
    if xs is None:
        return 0
    else:
        for x in xs:
            {use}
    return {result}
"""
SUM_TESTS = "from m import add_up\n\ndef test_add_up():\n    assert add_up([1, 2]) == 3\n"


def begun_assignments(server):
    begun = [messages[-1]["content"].rpartition("\n")[2] for messages in line_requests(server)]
    return [line for line in begun if line.endswith(" =")]


@pytest.mark.parametrize(
    ("use", "result", "name", "value"),
    [("total += x", "total", "total", "0"), ("seen.append(x)", "sum(seen)", "seen", "[]")],
)
def test_a_variable_that_is_read_unset_is_set_before_its_use(tmp_path, use, result, name, value):
    source = SUM.format(use=use, result=result)
    write(tmp_path, {"m.py": source, "test_m.py": SUM_TESTS})
    with continuing({f"{name} =": value}) as server:
        assert fill(tmp_path, server, *FLAGS).verdicts == ["solved"]
    mended = source.replace("    if xs", f"    {name} = {value}\n    if xs")
    assert (tmp_path / "m.py").read_text() == mended
    assert begun_assignments(server) == [f"{'    ' * depth}{name} =" for depth in (1, 2, 3)]
    asked, _ = line_requests(server)[0]
    assert use in asked["content"]


def test_a_misspelt_name_is_not_given_an_alias(tmp_path):
    source = "def add_up(xs):\n    return sum(sx)\n"
    write(tmp_path, {"m.py": source, "test_m.py": SUM_TESTS})
    with continuing({"sx =": "xs"}) as server:
        assert fill(tmp_path, server, *FLAGS).verdicts == ["unsolved"]
    assert begun_assignments(server)


@pytest.mark.parametrize("result", ["math.fsum(xs)", "sum(xs, START)", "summed(xs)"])
def test_what_belongs_to_the_module_is_not_set_in_the_function(tmp_path, result):
    write(tmp_path, {"m.py": f"def add_up(xs):\n    return {result}\n", "test_m.py": SUM_TESTS})
    with continuing({}) as server:
        fill(tmp_path, server, *FLAGS, "--lats-target=m.py::add_up")
    assert line_requests(server) and not begun_assignments(server)
