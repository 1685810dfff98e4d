import collections
import dataclasses
import threading

import pytest

from pytest_lats.probes.values.describe import describe
from pytest_lats.probes.values.rebuilding import exact_source
from pytest_lats.probes.values.snapshot import Snapshot

Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass
class Order:
    at: Point
    tries: int = 3


class Cart:
    def __init__(self, prices):
        self.prices, self._paid = prices, False

    def __repr__(self):
        return "<Cart>"


def test_an_object_is_written_as_a_call_that_leaves_defaults_out():
    names = {}
    source = exact_source([Order(Point(1, 2)), Cart([5])], names)
    assert source == "[Order(at=Point(x=1, y=2)), Cart(prices=[5])]"
    assert names == {"Order": Order, "Point": Point, "Cart": Cart}


def test_what_a_call_would_not_rebuild_has_no_source():
    paid = Cart([5])
    paid._paid = True
    assert exact_source(paid, {}) is None
    assert exact_source(collections.defaultdict(list), {}) is None


def test_a_repr_that_is_only_a_label_does_not_hide_a_difference():
    assert describe(Cart([5])) == "Cart(prices=[5], paid=False)"


def test_a_snapshot_copies_state_and_shares_what_has_none():
    missing, lock, cart = object(), threading.Lock(), Cart([5])
    snapshot = Snapshot([missing, lock, lambda: 1, cart])
    cart.prices.clear()
    *shared, function, copy = snapshot.restore()
    assert (shared, function(), copy.prices) == ([missing, lock], 1, [5])


def test_a_generator_has_no_snapshot():
    with pytest.raises(TypeError):
        Snapshot(n for n in [1])
