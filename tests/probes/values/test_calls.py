import dataclasses
import re
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.probes.values.calls import Examples
from pytest_lats.probes.values.nearby import edges


def draws(*examples, count=40):
    calls = [dict(zip("abc", example, strict=False)) for example in examples]
    known, chance = Examples(calls), Random(0)
    ways = [known.near, known.like] * count
    return [tuple(draw(call, chance).values()) for draw in ways for call in calls]


@dataclasses.dataclass
class Item:
    count: int

    def __post_init__(self):
        if self.count == 3:
            raise ValueError


@pytest.mark.parametrize(
    ("examples", "inside"),
    [
        ([(5,), (30,)], lambda n: 2 <= n <= 40),
        ([(-5,), (-30,)], lambda n: n < 0),
        ([(0.25,), (0.9,)], lambda p: 0 < p <= 1),
        ([(Decimal("1.50"),)], lambda price: type(price) is Decimal and price > 0),
        ([(date(2020, 5, 1),)], lambda day: day.year == 2020),
        ([(timedelta(hours=2),)], lambda span: span > timedelta()),
        ([("(())",), (")(",)], lambda text: text and set(text) <= set("()")),
        ([("1/5",), ("7/10",)], lambda text: re.fullmatch(r"[1-9]\d*/[1-9]\d*", text)),
        ([("1/5", "5/1"), ("7/10", "10/2")], lambda *both: all(t[-1] != "/" for t in both)),
        ([("(()) ()",)], lambda text: set(text) <= set("( )")),
        ([("101",), ("1100",)], lambda text: set(text) <= set("01")),
        ([("select a, b from c;",)], lambda text: re.fullmatch(r"[a-z ,;]+", text)),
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
    found = draws(*examples)
    assert len(set(map(repr, found))) > len(examples) + 2
    assert [args for args in found if not inside(*args)] == []


def test_a_long_example_is_varied_at_its_own_size():
    long = [9, 3, 7, 1, 8, 2, 6, 4, 5, 3, 9, 1]
    assert any(len(xs) > 10 and xs != long for (xs,) in draws((long,)))


def test_the_edges_are_what_the_examples_leave_out():
    assert edges(7, [18, "x"], Random(0)) == [0, 1, -7, 18, 17, 19]
    assert edges([5, 6], [], Random(0))[:2] == [[], [5]]
    assert {"", "free"} <= set(edges("gold", [18, "free"], Random(0)))
    assert Item(0) in edges(Item(5), [], Random(0))


ATOMS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
ATOMS |= st.dates() | st.timedeltas() | st.decimals(allow_nan=False)
PLAIN = st.recursive(
    ATOMS | st.sets(ATOMS) | st.frozensets(ATOMS),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(ATOMS, inner),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.lists(PLAIN, min_size=1, max_size=3))
def test_any_plain_examples_give_values_of_their_types_and_stay_as_they_were(values):
    was = repr(values)
    found = [value for (value,) in draws(*((value,) for value in values), count=4)]
    found += edges(values[0], [3, "a"], Random(0))
    assert set(map(type, found)) <= set(map(type, values))
    assert repr(values) == was
