"""What a type hint means at run time, and whether a value fits it.

What a hint cannot settle at run time counts as fitting, so a misfit is never a guess.
"""

import inspect
import re
import typing
from collections.abc import Iterable
from types import NoneType, SimpleNamespace, UnionType
from typing import Any

UNKNOWN: Any = inspect.Parameter.empty
STREAMS = (typing.IO, typing.TextIO, typing.BinaryIO)

_ACCEPTED = {float: (int, float), complex: (int, float, complex), bytes: (bytes, bytearray)}
_LOOKED_AT = 20  # items of a collection: one of a wrong type is seldom alone


def resolved(hint: Any, names: dict[str, Any]) -> Any:
    """The hint with its strings evaluated among ``names``, or UNKNOWN."""
    holder = SimpleNamespace(__annotations__={"it": hint})
    try:
        return typing.get_type_hints(holder, names, {})["it"]
    except Exception:  # A hint is any expression, and may name what is not installed.
        return UNKNOWN


def unwrapped(hint: Any) -> Any:
    """The type behind a NewType, a TypeVar, an alias, ``Final`` or ``Required``."""
    origin: Any = typing.get_origin(hint) or hint
    if isinstance(hint, typing.TypeVar):
        return unwrapped(hint.__bound__ or next(iter(hint.__constraints__), UNKNOWN))
    if isinstance(hint, typing.NewType):
        return unwrapped(hint.__supertype__)
    if type(origin).__name__ == "TypeAliasType":  # `Pair[int]`, after `type Pair[T] = ...`
        given = dict(zip(origin.__type_params__, typing.get_args(hint), strict=False))
        meant = origin.__value__
        if free := getattr(meant, "__parameters__", ()):
            return unwrapped(meant[tuple(given.get(each, Any) for each in free)])
        return unwrapped(given.get(meant, meant))
    if re.match(r"typing\w*\.(Final|ClassVar|Required|NotRequired|ReadOnly)\[", str(hint)):
        return unwrapped(typing.get_args(hint)[0])
    return hint


def says_nothing(hint: Any) -> bool:
    return unwrapped(hint) in (UNKNOWN, Any, object)


def fits(value: Any, hint: Any) -> bool:
    """Whether the value may be of the type of a resolved hint."""
    try:
        return _fits(value, hint)
    except Exception:  # It is a protocol or no class, or an alias for what only a checker imports.
        return True


def _fits(value: Any, hint: Any) -> bool:
    is_stand_in = value is NotImplemented or type(value).__module__ == "unittest.mock"
    if is_stand_in or isinstance(hint, typing.TypeVar) or says_nothing(hint):
        return True
    hint = unwrapped(hint)
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (typing.Union, UnionType):
        return any(fits(value, part) for part in parts)
    if kind is typing.Literal:
        return any(type(value) is type(part) and value == part for part in parts)
    if kind in STREAMS:  # No real file is an instance of these.
        return not isinstance(value, str | bytes | int | float | NoneType)
    if hasattr(kind, "__required_keys__"):  # a TypedDict
        return isinstance(value, dict)
    if not isinstance(value, _ACCEPTED.get(kind, kind)):
        return False
    if kind is dict and parts:
        return _all_fit(value, parts[0]) and _all_fit(value.values(), parts[-1])
    if kind in (list, set, frozenset) and parts:
        return _all_fit(value, parts[0])
    return True


def _all_fit(items: Iterable[object], hint: Any) -> bool:
    if typing.get_origin(hint) in (dict, list, set, frozenset):
        return True  # Nested data is mostly a test's own, which the function only hands on.
    return all(fits(item, hint) for item in list(items)[:_LOOKED_AT])
