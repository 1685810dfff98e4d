import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.tasks.examples import Example, examples


@pytest.mark.parametrize(
    "text",
    [
        ">>> f(1)\n2",
        ">>>f(1)\n2",
        "    >>> f(1)\n  2",
        ">>> f(1)\n2\nAnd so on.",
        ">>> f(1) == 2",
        ">>> f(1) == 2\nTrue",
        ">>> f(1)  # returns 2",
        ">>> f(1) => 2",
        ">>> assert f(1) == 2",
        ">>> from m import f\n>>> f(1)\n2",
        "f(1) == 2",
        "f(1) = 2",
        "* f(1) => 2",
        "f(1) ==> 2",
        "f(1) -> 2  # doubled",
        "f(1) ➞ 2",
        "f(1) # => 2",
        "f(1) # returns 2",
        "So f(1) should return 2.",
        "``f(1)`` returns ``2``, as it should.",
        "f(1) is 2 (twice as much)",
        "f(1) == 2\r\nf(1) => 2\r\n",
    ],
)
def test_forms_of_one_example(text):
    assert examples(text, "f") == [Example("f(1)", "2")]


@pytest.mark.parametrize(
    ("text", "example"),
    [
        (">>> f([])\n\nMore.", Example("f([])")),
        (">>> round(f(1), 2)\n0.5", Example("round(f(1), 2)", "0.5")),
        (">>> f(1)\nDecimal('1.5')", Example("f(1)", "Decimal('1.5')")),
        (">>> print(f(1))\nI", Example("str(f(1))", "'I'")),
        (">>> f(1)\n<Thing 1>", Example("f(1)")),
        (">>> f(9)  # doctest: +ELLIPSIS\n[1, ..., 9]", Example("f(9)")),
        (">>> f(1) [1, 2]", Example("f(1)")),
        (
            ">>> f(-1)\nTraceback (most recent call last):\n  ...\nValueError: no",
            Example("f(-1)", raises="ValueError"),
        ),
        ("f(-1) raises a ValueError", Example("f(-1)", raises="ValueError")),
        ("f(-1) -> KeyError", Example("f(-1)", raises="KeyError")),
        ("f(')') => true", Example("f(')')", "True")),
        ("f([1,\n   2]) -> [3,\n   4]", Example("f([1, 2])", "[3, 4]")),
        ("f(7) => 3, 1", Example("f(7)", "(3, 1)")),
        ("f(7) returns 3 items", Example("f(7)")),
        ("f(abc) => 3", Example("f('abc')")),
    ],
)
def test_what_an_example_claims(text, example):
    assert examples(text, "f") == [example]


@pytest.mark.parametrize(
    "text",
    [
        "f(n) = f(n - 1) + 1",
        "f(x, y) -> int",
        "Call f() first.",
        "off(1) == 2",
        ">>> x = 3\n>>> f(x)\n6",
        ">>> f(1)  # doctest: +SKIP\n2",
        ">>> g(1)\n2",
    ],
)
def test_what_is_no_example(text):
    assert examples(text, "f") == []


@pytest.mark.parametrize(
    "text",
    [
        "Input: b = 2, a = [1]\nOutput: 3",
        "Input:\n  items : [1]\n  size : 2\nOutput: 3",
        "For a = [1], b = 2, the result should be 3.",
    ],
)
def test_examples_that_never_spell_the_call_must_fit_the_parameters(text):
    assert examples(text, "f", ["a", "b"]) == [Example("f([1], 2)", "3")]
    assert examples(text, "f", ["a"]) == []


PIECES = [">>> ", "... ", "f(", ")", "1", "'", "[", "]", ",", "\n", " ", "==", "=>", "#", "\0", "x"]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_only_expressions(text):
    found = examples(f"f(0) == 0\n\n{text}", "f", ["x"])
    assert Example("f(0)", "0") in found
    for example in found:
        ast.parse(f"({example.call}, {example.expected})", mode="eval")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">>> f(1)\n", None),
        ("The limit may be None.\n\n>>> f(1)\n", None),
        (">>> f(1)\n>>> f(2)\n4\n", "None"),
        ("f(1) => null", "None"),
    ],
)
def test_a_doctest_with_no_output_claims_none_only_beside_another_result(text, expected):
    assert examples(text, "f")[0] == Example("f(1)", expected)
