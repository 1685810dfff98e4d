from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_lats.worker import wire
from pytest_lats.worker.outcomes import Check, Status

LEAVES = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.binary()),
    *(st.sampled_from(Status), st.builds(Check, st.text(), st.booleans())),
)
VALUES = st.recursive(
    LEAVES | st.frozensets(st.integers(), max_size=1) | st.sets(st.text(), max_size=1),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(LEAVES, inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(VALUES)
def test_a_value_comes_back_with_its_types(value):
    line = wire.encode(value)
    assert line.count(b"\n") == 1
    assert repr(wire.decode(line)) == repr(value)


@pytest.mark.parametrize(
    "line",
    [
        b'{"worker.outcomes:Check":[["text"',
        b'{"worker.outcomes:Check":[["unknown",1]]}',
        b'{"worker.protocol:Path":[]}',
        b'{"worker.main:main":[]}',
        b'{"worker.main:os":[]}',
        b'{"worker.absent:Thing":[]}',
        b'{"result:Usage":[]}',
        b'{"a":1,"b":2}',
    ],
)
def test_nothing_but_our_own_data_is_built(line):
    with pytest.raises(ValueError):
        wire.decode(line)


def test_a_type_from_elsewhere_is_not_sent():
    @dataclass
    class Foreign:
        pass

    with pytest.raises(TypeError, match="must be defined under"):
        wire.encode(Foreign())
