"""A value for a slot with no useful hint: by what the code does with it, or else by its name."""

import datetime
import decimal
import io
import pathlib
import typing
from collections import abc
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_lats.probes.values.build import from_hints, stand_ins, vocabulary
from pytest_lats.probes.values.build.terms import UNKNOWN, Slot, Term

if TYPE_CHECKING:
    from pytest_lats.probes.values.build.builder import Builder

_COMMON: list[Any] = [str, dict, list, set, bytes, int, float, pathlib.Path, io.StringIO]
_COMMON += [decimal.Decimal, datetime.date, datetime.datetime, datetime.timedelta]
_ANYTHING: list[Any] = [int, int, str, str, float, bool, bytes, type(None), list, list, tuple, dict]
_ANYTHING += [list[dict[str, int]], dict[str, dict[str, int]], abc.Callable, type, slice]
_KINDS: dict[str | None, Any] = {
    "callable": abc.Callable,
    "stream": typing.TextIO,
    "path": pathlib.Path,
    "dict": dict,
    "grid": list[list[int]],
    "date": datetime.date,
    "datetime": datetime.datetime,
    "timedelta": datetime.timedelta,
    "class": type,
    "list": list,
}
_READERS = {"load", "DictReader", "reader", "DictWriter", "writer", "dump", "read_csv"}
_OPENERS = {"open", "Path", "exists", "isfile", "isdir", "listdir", "fspath", "stat"}


def build(builder: "Builder", slot: Slot, depth: int) -> Term:
    suggested = _suggested(builder, slot)
    if slot.uses.attributes and not suggested and builder.sometimes(0.9):
        return having(builder, frozenset(slot.uses.attributes), slot, depth)
    hint = builder.chance.choice(suggested) if suggested and builder.sometimes(0.85) else UNKNOWN
    if term := from_hints.build(builder, hint, slot, depth):
        return term
    term = anything(builder, slot, depth)
    return replace(term, odd=True) if suggested or slot.hint not in (UNKNOWN, Any, object) else term


def anything(builder: "Builder", slot: Slot, depth: int) -> Term:
    """A value of any type, most often of one that the code mentions."""
    if builder.mentioned and builder.sometimes(0.45):
        term, value = builder.chance.choice(builder.mentioned)
        if isinstance(value, type) and builder.sometimes(0.7):
            return from_hints.build(builder, value, slot, depth + 1) or term
        return term
    if builder.catalog.classes and depth < 2 and builder.sometimes(0.1):
        kind = builder.chance.choice(builder.catalog.classes[:30])
        if built := from_hints.build(builder, kind, slot, depth + 1):
            return built
    kinds = _ANYTHING if builder.sometimes(0.6 / (1 + depth)) else [int, str]
    return from_hints.build(builder, builder.chance.choice(kinds), slot, depth) or Term("None")


def having(builder: "Builder", attributes: frozenset[str], slot: Slot, depth: int) -> Term:
    """An object with these attributes: of a common type, of the project's, or else made up."""
    common = [kind for kind in _COMMON if attributes <= set(dir(kind))][:2]
    ours = builder.catalog.having(attributes)
    if common and (not ours or builder.sometimes(0.7)):
        term = from_hints.build(builder, builder.chance.choice(common), slot, depth)
    elif ours:
        term = builder.instance(ours[0], depth, ours)
    elif "pd" in builder.names and attributes <= set(dir(builder.names["pd"].DataFrame)):
        term = stand_ins.frame(builder, "DataFrame")
    elif "np" in builder.names and attributes <= set(dir(builder.names["np"].ndarray)):
        term = stand_ins.array(builder)
    else:
        # Following a value through the code may have mixed its attributes with another's.
        partly = [k for k in _COMMON if 2 * len(attributes & set(dir(k))) >= len(attributes)]
        if partly and builder.sometimes(0.7):
            return from_hints.build(builder, partly[0], slot, depth) or Term("None")
        stub = stand_ins.namespace(builder, sorted(attributes), slot, depth)
        return replace(stub, garbled=bool(partly))
    return term or stand_ins.namespace(builder, sorted(attributes), slot, depth)


def _suggested(builder: "Builder", slot: Slot) -> list[Any]:
    """The types that the code's use of the value points to, or failing that its name."""
    uses = slot.uses
    asked = [builder.evaluate(Term(source)) for source in uses.types]
    kinds: list[Any] = [kind for kind in asked if isinstance(kind, type) and kind is not UNKNOWN]
    if kinds and builder.sometimes(0.7):
        return kinds
    if uses.arity is not None:
        return [type] if "cls" in slot.name else [abc.Callable]
    if uses.keys and uses.attributes <= set(dir(dict)):
        return [dict]
    if uses.attributes:
        return []
    if uses.passed_to & _READERS:
        return [typing.TextIO]
    if uses.passed_to & _OPENERS:
        return [pathlib.Path]
    kinds += [type(value) for value in (*uses.constants, slot.default) if _is_plain(value)]
    named = [type(value) for value in vocabulary.by_name(slot.name)]
    kind = _KINDS.get(vocabulary.kind_by_name(slot.name))
    if uses.item and not kinds:
        return [kind or list, str] if str in named else [kind or list]
    if uses.is_number and not kinds:
        return [int, int, float]
    return kinds or ([kind] if kind else named) or ([bool] if uses.is_condition else [])


def _is_plain(value: object) -> bool:
    return type(value) in (*vocabulary.SCALARS, tuple, list, dict)
