import io
import typing
from collections.abc import Iterator
from decimal import Decimal
from unittest import mock

import pytest

from pytest_lats.probes.values.hints import fits, resolved


@pytest.mark.parametrize(
    ("hint", "fitting", "other"),
    [
        (float, 1, "1"),
        ("Decimal", Decimal(1), 1.0),
        (list[Decimal], [Decimal(1)], [1.0]),
        (dict[str, int], {"a": 1}, {"a": None}),
        (dict[str, dict[str, int]], {"a": ["as a test gave it"]}, [{"b": 1}]),
        ("typing.Optional[int]", None, 1.5),
        (Iterator[int], iter([]), []),
        (int, mock.Mock(), None),
        (typing.Literal["r", "w"], "r", "x"),
        (typing.NewType("Id", int), 1, "1"),
        (typing.TypedDict("Place", {"at": int}), {"at": 1}, "1"),
        (typing.TextIO, io.StringIO(), "a name"),
        (typing.Annotated[int, "note"], 1, "1"),
    ],
)
def test_a_hint_tells_values_apart(hint, fitting, other):
    assert fits(fitting, resolved(hint, globals()))
    assert not fits(other, resolved(hint, globals()))


class Reads(typing.Protocol):
    def read(self): ...


@pytest.mark.parametrize("hint", [typing.TextIO, typing.Any, typing.AnyStr, Reads, "Absent", 3])
def test_what_cannot_be_checked_fits(hint):
    assert fits(io.StringIO(), resolved(hint, globals()))
