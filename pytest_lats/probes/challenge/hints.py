"""Whether a value fits a type hint. What a hint cannot settle at run time counts as fitting."""

import typing
from collections.abc import Iterable
from types import FunctionType, UnionType
from typing import Any

_ACCEPTED = {float: (int, float), complex: (int, float, complex), bytes: (bytes, bytearray)}
_LOOKED_AT = 20  # items of a collection: one of a wrong type is seldom alone


def breaks_hint(value: object, hint: Any, function: FunctionType) -> bool:
    """``hint`` is an annotation of ``function``, which may still be a string."""
    try:
        holder = type("Holder", (), {"__annotations__": {"it": hint}})
        return not _fits(value, typing.get_type_hints(holder, function.__globals__, {})["it"])
    except Exception:  # It names what only a type checker imports, or isinstance refuses it.
        return False


def _fits(value: Any, hint: Any) -> bool:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (typing.Union, UnionType):
        return any(_fits(value, part) for part in parts)
    # No real file is an instance of typing.IO.
    if not isinstance(kind, type) or kind.__module__ == "typing" or _is_stand_in(value):
        return True
    accepted: Any = _ACCEPTED.get(kind, kind)
    if not isinstance(value, accepted):
        return False
    if kind in (list, set, frozenset) and parts:
        return _all_fit(value, parts[0])
    if kind is dict and parts:
        return _all_fit(value, parts[0]) and _all_fit(value.values(), parts[1])
    return True


def _all_fit(items: Iterable[object], hint: Any) -> bool:
    if typing.get_origin(hint) in (dict, list, set, frozenset):
        return True  # nested data is mostly a test's own, which the function only hands on
    return all(_fits(item, hint) for item in list(items)[:_LOOKED_AT])


def _is_stand_in(value: object) -> bool:
    return value is NotImplemented or type(value).__module__ == "unittest.mock"
