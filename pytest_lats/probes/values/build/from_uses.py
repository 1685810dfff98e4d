"""Draw a value for a slot with no useful hint, by what the code does with it.

The uses suggest some types, and one of those is drawn as if it were the hint. Now and then a value
of any type is tried, since the uses may mislead. It is marked as odd.
"""

import datetime
import decimal
import io
import pathlib
from collections import abc
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_lats.probes.values.build import from_hints, stand_ins
from pytest_lats.probes.values.build.scalars import SCALARS
from pytest_lats.probes.values.build.terms import Slot, Term
from pytest_lats.probes.values.hints import UNKNOWN, says_nothing

if TYPE_CHECKING:
    from pytest_lats.probes.values.build.builder import Builder

_COMMON: list[Any] = [str, dict, list, set, bytes, int, float, pathlib.Path, io.StringIO]
_COMMON += [decimal.Decimal, datetime.date, datetime.datetime, datetime.timedelta]
_ANYTHING: list[Any] = [int, int, str, str, float, bool, bytes, type(None), list, list, tuple, dict]
_ANYTHING += [list[dict[str, int]], dict[str, dict[str, int]], abc.Callable, type, slice]


def build(builder: "Builder", slot: Slot, depth: int) -> Term:
    suggested = _suggested(builder, slot)
    if slot.uses.attributes and not suggested and builder.sometimes(0.9):
        return having(builder, frozenset(slot.uses.attributes), slot, depth)
    hint = builder.chance.choice(suggested) if suggested and builder.sometimes(0.85) else UNKNOWN
    if term := from_hints.build(builder, hint, slot, depth):
        return term
    term = anything(builder, slot, depth)
    return replace(term, odd=True) if suggested or not says_nothing(slot.hint) else term


def anything(builder: "Builder", slot: Slot, depth: int) -> Term:
    """A value of any type, most often of one that the code mentions."""
    if builder.mentioned and builder.sometimes(0.45):
        term, value = builder.chance.choice(builder.mentioned)
        if isinstance(value, type) and builder.sometimes(0.7):
            return from_hints.build(builder, value, slot, depth + 1) or term
        return term
    kinds = _ANYTHING if builder.sometimes(0.6 / (1 + depth)) else [int, str]
    return from_hints.build(builder, builder.chance.choice(kinds), slot, depth) or Term("None")


def having(builder: "Builder", attributes: frozenset[str], slot: Slot, depth: int) -> Term:
    """An object with these attributes: of a common type, of the project's, or else made up."""
    kinds = list(_COMMON)
    for alias, name in ("pd", "DataFrame"), ("np", "ndarray"):
        if hasattr(builder.names.get(alias), name):
            kinds.append(getattr(builder.names[alias], name))
    common = [kind for kind in kinds if attributes <= set(dir(kind))][:2]
    ours = builder.catalog.having(attributes)
    if not common and not ours and builder.sometimes(0.8):
        # Following a value through the code may have mixed its attributes with another's.
        common = [k for k in _COMMON if 2 * len(attributes & set(dir(k))) >= len(attributes)][:1]
    term = None
    if common and (not ours or builder.sometimes(0.7)):
        term = from_hints.build(builder, builder.chance.choice(common), slot, depth)
    elif ours:
        term = builder.instance(ours[0], depth, ours)
    return term or stand_ins.stub(builder, sorted(attributes), slot, depth)


def _suggested(builder: "Builder", slot: Slot) -> list[Any]:
    """The types that the code's use of the value points to."""
    uses = slot.uses
    asked = [builder.evaluate(Term(source)) for source in uses.types]
    kinds: list[Any] = [kind for kind in asked if isinstance(kind, type) and kind is not UNKNOWN]
    if kinds and builder.sometimes(0.7):
        return kinds
    if uses.arity is not None:
        return [abc.Callable, abc.Callable, type]
    if uses.keys and uses.attributes <= set(dir(dict)):
        return [dict]
    if uses.attributes:
        return []
    examples = map(type, [*uses.constants, slot.default])
    kinds += uses.kinds + [kind for kind in examples if kind in (*SCALARS, tuple, list, dict)]
    if uses.item:
        kinds += [list, list, list, str, dict]
    return kinds or ([bool] if uses.is_condition else [])
