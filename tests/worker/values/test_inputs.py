import dataclasses
import enum
import re
from typing import Literal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_lats.worker.values.inputs import arguments, literal

SEEDED = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def draws(function, *examples):
    found = []
    calls = [
        each if isinstance(each[-1], dict) and len(each) == 2 else (each, {}) for each in examples
    ]

    @SEEDED
    @given(arguments(function, calls))
    def collect(call):
        found.append(call)

    collect()
    return found


def anything(*args, **kwargs):
    pass


@dataclasses.dataclass
class Item:
    count: int

    def __post_init__(self):
        if self.count == 3:
            raise ValueError


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@pytest.mark.parametrize(
    ("examples", "inside"),
    [
        ([(5,), (30,)], lambda n: 2 <= n <= 40),
        ([(-5,), (-30,)], lambda n: n < 0),
        ([(0.25,), (0.9,)], lambda p: 0 < p <= 1),
        ([("(())",), (")(",)], lambda text: text and set(text) <= set("()")),
        ([("1/5",), ("7/10",)], lambda text: re.fullmatch(r"[1-9]\d*/[1-9]\d*", text)),
        ([("1/5", "5/1"), ("7/10", "10/2")], lambda *both: all(t[-1] != "/" for t in both)),
        ([("(()) ()",)], lambda text: set(text) <= set("( )")),
        ([("101",), ("1100",)], lambda text: set(text) <= set("01")),
        ([([1, 4, 9],), ([2, 3, 5, 8],)], lambda xs: xs and xs == sorted(xs)),
        ([([1, 2], [5, 3]), ([4, 1, 1], [2, 2, 7])], lambda a, b: len(a) == len(b)),
        ([([7, 2, 9], 2), ([5, 1], 0)], lambda xs, at: 0 <= at < len(xs)),
        ([(1, 9), (4, 6)], lambda low, high: low <= high),
        ([([[1, 2], [3, 4]],), ([[5]],)], lambda grid: {len(row) for row in grid} == {len(grid)}),
        (
            [([("a", 1), ("bc", 2)],)],
            lambda pairs: all(list(map(type, p)) == [str, int] for p in pairs),
        ),
        ([({"name": "ab", "age": 30},)], lambda record: list(record) == ["name", "age"]),
        ([(Item(2),), (Item(9),)], lambda item: item.count >= 2),
    ],
)
def test_draws_are_varied_and_stay_in_the_domain_of_the_examples(examples, inside):
    found = [args for args, _ in draws(anything, *examples)]
    assert len(set(map(repr, found))) > len(examples) + 2
    assert [args for args in found if not inside(*args)] == []


def test_a_long_example_is_varied_at_its_own_size():
    long = [9, 3, 7, 1, 8, 2, 6, 4, 5, 3, 9, 1]
    assert any(len(args[0]) > 10 and args[0] != long for args, _ in draws(anything, (long,)))


def test_a_keyword_stays_a_keyword_and_shares_the_domain_of_its_position():
    found = draws(lambda text, width=1: None, ("ab", 40), (("cd",), {"width": -4}))
    assert {(len(args), *kwargs) for args, kwargs in found} == {(2,), (1, "width")}
    assert any(args[1] < 0 for args, _ in found if len(args) == 2)


def test_a_draw_shares_nothing_with_the_examples():
    mine = [1, 2]
    assert all(args[0] is not mine for args, _ in draws(anything, (mine, 5)))


def test_hints_serve_where_there_is_no_example():
    def paint(items: list[Item], colour: Colour | None, *, how: Literal["a", "b"], coats=2):
        pass

    found = draws(paint)
    assert {args[1] for args, _ in found} == {None, *Colour}
    assert {kwargs["how"] for _, kwargs in found} == {"a", "b"}
    assert any("coats" in kwargs for _, kwargs in found)
    assert max(abs(item.count) for args, _ in found for item in args[0]) <= 20


def test_a_hint_says_what_an_empty_example_holds():
    def join(words: list[str], unknown: "Missing" = None):  # noqa: F821
        pass

    assert {type(word) for args, _ in draws(join, ([],)) for word in args[0]} == {str}


def test_nothing_is_drawn_with_no_hint_and_no_example():
    assert arguments(lambda x: x, []) is None


ATOMS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
)
PLAIN = st.recursive(
    ATOMS | st.sets(ATOMS) | st.frozensets(ATOMS),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(ATOMS, inner),
    max_leaves=6,
)


@SEEDED
@given(PLAIN)
def test_a_literal_rebuilds_its_value(value):
    rebuilt = eval(literal(value))
    assert (rebuilt, type(rebuilt)) == (value, type(value))


@SEEDED
@given(st.lists(PLAIN, min_size=1, max_size=3), st.data())
def test_any_plain_examples_give_a_strategy(values, data):
    args, _ = data.draw(arguments(anything, [((value,), {}) for value in values]))
    assert type(args[0]) in set(map(type, values))


def test_only_plain_values_have_a_literal():
    loop = []
    loop.append(loop)
    assert [literal(value) for value in (Item(1), [Colour.RED], loop, 10**5000)] == [None] * 4
