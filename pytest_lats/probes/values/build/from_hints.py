"""Draw a value of a hinted type.

A hint for a scalar or a collection is followed down to its leaves. A class of the project goes
back to the builder, and what has no constructor to call is left to ``stand_ins.py``.
"""

import collections
import datetime
import enum
import fractions
import inspect
import io
import os
import pathlib
import re
import types
import typing
import uuid
from collections import abc
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_lats.probes.values.build import stand_ins
from pytest_lats.probes.values.build.catalog import is_protocol, members
from pytest_lats.probes.values.build.scalars import SCALARS
from pytest_lats.probes.values.build.signatures import field_hints
from pytest_lats.probes.values.build.terms import Slot, Term
from pytest_lats.probes.values.hints import STREAMS, UNKNOWN, fits, says_nothing, unwrapped

if TYPE_CHECKING:
    from pytest_lats.probes.values.build.builder import Builder

_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping, collections.OrderedDict, collections.Counter)
_LISTS: list[Any] = [list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection]
_LISTS += [abc.Container, abc.Sized, abc.Reversible]
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_ALIKE: dict[Any, Any] = {
    typing.SupportsInt: int,
    typing.SupportsIndex: int,
    typing.SupportsFloat: float,
    abc.Hashable: str,
}
# What to call, and with what, for a class of the standard library that has no hints to follow.
_READY_MADE: dict[Any, tuple[Any, str]] = {
    uuid.UUID: (uuid.UUID, "('12345678-1234-5678-1234-567812345678')"),
    fractions.Fraction: (fractions.Fraction, "(3, 4)"),
    complex: (complex, "(1, 2)"),
    range: (range, "(3)"),
    slice: (slice, "(0, 2)"),
    bytearray: (bytearray, "(b'abc')"),
    re.Pattern: (re.compile, "('[a-z]+')"),
    Exception: (ValueError, "('failed')"),
    BaseException: (ValueError, "('failed')"),
}


def build(builder: "Builder", hint: Any, slot: Slot, depth: int) -> Term | None:
    """None where the hint says too little, or no such value can be built."""
    hint = unwrapped(hint)
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is typing.Literal:
        return builder.literal(builder.chance.choice(parts))
    if kind in (typing.Union, types.UnionType):
        return _one_of(builder, parts, slot, depth)
    if kind is types.NoneType:
        return builder.literal(None)
    if says_nothing(kind) or not isinstance(kind, type):
        return None
    kind = _ALIKE.get(kind, kind)
    if kind.__module__.startswith("freezegun"):  # It stands in for `date` or `datetime`.
        kind = kind.__mro__[1]
    if kind is str and pathlib.Path in slot.uses.kinds and builder.sometimes(0.7):
        return Term("str(", (stand_ins.path(builder, slot),), ")")
    if kind in SCALARS:
        return builder.scalar(kind, slot)
    if kind in (datetime.tzinfo, datetime.timezone):
        offset = builder.literal(datetime.timedelta(hours=builder.chance.choice([1, -5])))
        return Term(f"{builder.name(datetime.timezone)}({offset.text})")
    if kind in _READY_MADE:
        maker, rest = _READY_MADE[kind]
        return Term(name + rest) if (name := builder.name(maker)) else None
    collection = _collection(builder, kind, parts, slot, depth)
    return collection or _object(builder, kind, parts, slot, depth)


def defies_its_hint(term: Term) -> bool:
    """Whether its type is not the hinted one, in a place where the code does not check for that."""
    slot = term.slot
    if slot is None or says_nothing(slot.hint):
        return False
    if slot.uses.types or (term.value is None and None in slot.uses.constants):
        return False
    return term.odd if term.value is UNKNOWN else not fits(term.value, unwrapped(slot.hint))


def _one_of(builder: "Builder", options: tuple[Any, ...], slot: Slot, depth: int) -> Term | None:
    real = [option for option in options if option is not types.NoneType]
    none = builder.literal(None) if len(real) < len(options) else None
    if none and builder.sometimes(0.25 + 0.15 * depth):  # which ends a recursive type
        return none
    for option in builder.chance.sample(real, len(real)):
        if says_nothing(option):
            return None
        if term := build(builder, option, slot, depth):
            return term
    return none


def _collection(
    builder: "Builder", kind: type, parts: tuple[Any, ...], slot: Slot, depth: int
) -> Term | None:
    if kind is tuple and parts and ... not in parts:
        places = (slot.inner(f"item{at}", hint) for at, hint in enumerate(parts))
        return Term("(", tuple(builder.draw(each, depth + 1) for each in places), ")")
    if kind in _MAPPINGS:
        return _mapping(builder, parts, slot, depth)
    if hasattr(kind, "__required_keys__"):  # a TypedDict
        hints = field_hints(kind)
        keys = [k for k in hints if k in kind.__required_keys__ or builder.sometimes(0.5)]
        entries = (entry(builder, key, slot.key(key, hints[key]), depth) for key in keys)
        return Term("{", tuple(entries), "}")
    if kind not in (tuple, abc.Iterator, abc.Generator, collections.deque, *_LISTS, *_SETS):
        return None
    items = builder.items(slot.item(parts[0] if parts else UNKNOWN), depth)
    if kind in _SETS:
        unique = tuple({item.text: item for item in items}.values())
        braces = Term("{", unique, "}") if unique else Term("set()")
        return Term("frozenset(", (braces,), ")") if kind is frozenset else braces
    if kind is tuple:
        return Term("(", items, ")")
    listed = Term("[", items, "]")
    if kind in _LISTS:
        return listed
    return Term(f"{builder.name(kind) if kind is collections.deque else 'iter'}(", (listed,), ")")


def _mapping(builder: "Builder", parts: tuple[Any, ...], slot: Slot, depth: int) -> Term:
    key_hint, value_hint = parts if len(parts) == 2 else (str, UNKNOWN)
    if slot.uses.keys:
        keys = [key for key in slot.uses.keys if builder.sometimes(0.85)]
        entries = [entry(builder, key, slot.key(key, value_hint), depth) for key in keys]
        return Term("{", tuple(entries), "}")
    values = builder.items(slot.inner("value", value_hint, slot.uses.item), depth)[:3]
    key_slot = slot.inner("key", key_hint)
    labelled = {f"{builder.draw(key_slot, depth + 1).text}: ": value for value in values}
    return Term("{", tuple(replace(value, label=key) for key, value in labelled.items()), "}")


def entry(builder: "Builder", key: object, slot: Slot, depth: int) -> Term:
    """One of a dict's."""
    return replace(builder.draw(slot, depth + 1), label=f"{builder.literal(key).text}: ")


def _object(
    builder: "Builder", kind: type, parts: tuple[Any, ...], slot: Slot, depth: int
) -> Term | None:
    package = kind.__module__.partition(".")[0]
    if issubclass(kind, enum.Enum):
        options: list[Any] = list(kind)
        if issubclass(kind, enum.Flag) and len(options) > 1 and builder.sometimes(0.4):
            first, second = builder.chance.sample(options, 2)
            return builder.literal(first | second)
        return builder.literal(builder.chance.choice(options)) if options else None
    if kind is type:
        return stand_ins.a_class(builder, parts[0] if parts else Any)
    if kind is abc.Callable:  # type: ignore[comparison-overlap]
        arity = len(parts[0]) if parts and isinstance(parts[0], list) else slot.uses.arity
        return stand_ins.function(builder, arity, parts[-1] if parts else UNKNOWN, slot, depth)
    if kind is os.PathLike or issubclass(kind, pathlib.PurePath):
        return stand_ins.path(builder, slot)
    if kind in STREAMS or (issubclass(kind, io.IOBase) and not builder.catalog.is_ours(kind)):
        binary = issubclass(kind, typing.BinaryIO | io.BufferedIOBase | io.RawIOBase)
        return stand_ins.stream(builder, binary=binary or bytes in parts)
    if package == "numpy":
        return stand_ins.array(builder)
    if package == "pandas" and kind.__name__ in ("DataFrame", "Series"):
        return stand_ins.frame(builder, kind.__name__)
    built = builder.instance(kind, depth)
    if built is None and (is_protocol(kind) or inspect.isabstract(kind)):
        used = [name for name in members(kind) if name in slot.uses.attributes]
        return stand_ins.stub(builder, used or members(kind), slot, depth, kind)
    return built
