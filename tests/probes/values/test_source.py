import datetime
import decimal
from collections import Counter, deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.probes.values.source import spell

LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.dates()
VALUES = st.recursive(
    LEAVES | st.frozensets(st.integers(), max_size=3) | st.text("ab'\"\\\n", max_size=4),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(VALUES, st.booleans())
def test_the_source_equals_the_value(value, roughly):
    names = {"pytest": pytest}
    assert value == eval(spell(value, names, roughly=roughly), names)


@pytest.mark.parametrize(
    ("value", "source"),
    [
        (0.1 + 0.2, "pytest.approx(0.3)"),
        ([(1, 0.5)], "[pytest.approx((1, 0.5))]"),
        (Counter("aa"), "{'a': 2}"),
        (deque([1]), "deque([1])"),
        (datetime.timedelta(1), "timedelta(days=1)"),
        (decimal.Decimal("1.50"), "Decimal('1.50')"),
        (object(), None),
        ([repr(object())], None),
    ],
)
def test_how_values_are_written(value, source):
    assert spell(value, {}, roughly=True) == source
