"""Strategies for one value: like those that were seen, or of a hinted type.

A function's domain is rarely written down, so the examples stand in for it. A sign, an empty
value or a kind of character that no example has is never drawn.
"""

import dataclasses
import enum
import math
import re
import string
import types
import typing
from collections import abc
from collections.abc import Callable, Sequence
from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

Strategy = st.SearchStrategy[Any]

_LONGEST = 8  # items in a new collection; variations reach the size of a longer example
_DEEPEST = 4
_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_TYPICAL: dict[object, list[Any]] = {
    int: [-2, 16],
    float: [-2.5, 9.0],
    str: ["", "abc AB 1"],
    bytes: [b"", b"ab 1"],
}
_RUNS = re.compile(r"[0-9]+|[A-Za-z]+|.", re.DOTALL)


def like(values: Sequence[Any], depth: int = 0) -> Strategy:
    """Values of the same types, ranges and shapes as ``values``, of which there is at least one."""
    kinds: dict[type, list[Any]] = {}
    for value in values:
        kinds.setdefault(type(value), []).append(value)
    return st.one_of([_of_kind(kind, seen, depth) for kind, seen in kinds.items()])


def variation(value: Any, values: Sequence[Any]) -> Strategy:
    """``value``, one of ``values``, with one small change."""
    if type(value) is int:
        low, high = _range([seen for seen in values if type(seen) is int])
        return st.integers(max(low, value - 3), min(high, value + 3))
    peers = [seen for seen in values if type(seen) is type(value)]
    if type(value) not in (str, list) or not value or _pattern(peers) or _are_grids(peers):
        return like(values)
    items = [item for peer in peers for item in peer]
    new = st.sampled_from(_alphabet(peers)) if type(value) is str else like(items)
    shortest, finish = _lengths(peers)[0], _finish(peers)

    def edit(how: int, at: int, item: Any) -> Any:
        head, old, tail = list(value[:at]), value[at], list(value[at + 1 :])
        edited = (
            [*head, item, *tail],
            [*head, item, old, *tail],
            [*head, old, old, *tail],
            [*head, old, *tail, item],
            [*head, *tail],
            [old, *tail, *head],
        )[how]
        return finish(edited if len(edited) >= shortest else value)

    return st.builds(edit, st.integers(0, 5), st.integers(0, len(value) - 1), new)


def hinted(hint: Any, depth: int = 0) -> Strategy | None:
    """Small values of a type, or None where the hint says too little."""
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if depth > _DEEPEST or kind in (Any, object):
        return None
    if kind is typing.Literal:
        return st.sampled_from(parts)
    if hasattr(hint, "__supertype__"):
        return hinted(hint.__supertype__, depth)
    if kind in (int, float, str, bytes):
        return like(_TYPICAL[kind])
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        known = hints(kind)
        given = {f.name: known.get(f.name, Any) for f in dataclasses.fields(kind) if f.init}
        drawn = {name: hinted(given[name], depth + 1) for name in given}
        fields = {name: made for name, made in drawn.items() if made is not None}
        return _built(kind, fields) if len(fields) == len(given) else None
    if kind in (list, tuple, set, frozenset, dict) and not parts:
        parts = {dict: (str, int), tuple: (int, ...)}.get(kind, (int,))
    wanted = [part for part in parts if part is not ...]
    inner = [made for part in wanted if (made := hinted(part, depth + 1)) is not None]
    if kind in (typing.Union, types.UnionType):
        return st.one_of(inner) if inner else None
    if len(inner) < len(wanted):
        return None
    if kind is tuple and ... not in parts:
        return st.tuples(*inner)
    if inner and kind in (dict, abc.Mapping, abc.MutableMapping):
        return st.dictionaries(inner[0], inner[1], max_size=4)
    if inner and kind in (list, tuple, set, frozenset):
        return st.lists(inner[0], max_size=6).map(kind)
    if inner and kind in (abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection):
        return st.lists(inner[0], max_size=6)
    try:
        strategy = st.from_type(hint)
        strategy.validate()
    except (InvalidArgument, TypeError):
        return None
    return None if strategy.is_empty else strategy


def hints(definition: Any) -> dict[str, Any]:
    """The type hints that can be resolved: one imported under TYPE_CHECKING spoils no other."""
    try:
        return typing.get_type_hints(definition)
    except Exception:
        found: dict[str, Any] = {}
    scope = getattr(definition, "__globals__", {})
    for name, hint in getattr(definition, "__annotations__", {}).items():
        try:
            found |= typing.get_type_hints(
                types.SimpleNamespace(__annotations__={name: hint}), scope
            )
        except Exception:
            continue
    return found


def _of_kind(kind: type, seen: list[Any], depth: int) -> Strategy:
    if depth > _DEEPEST:
        return st.sampled_from(seen)
    if kind is bool or issubclass(kind, enum.Enum):
        return st.from_type(kind)
    if kind is int:
        return st.integers(*_range(seen))
    if kind is float and all(abs(value) < 1e12 for value in seen):
        return _floats(seen)
    if kind is str:
        return _strings(seen)
    if kind is bytes:
        return _strings([value.decode("latin-1") for value in seen]).map(
            lambda text: text.encode("latin-1")
        )
    if kind is tuple and len({len(value) for value in seen}) == 1:
        return st.tuples(*(like(column, depth + 1) for column in zip(*seen, strict=True)))
    if kind in (list, tuple, set, frozenset) and any(seen):
        return _collections(seen, depth)
    if kind is dict and any(seen):
        return _dictionaries(seen, depth)
    if dataclasses.is_dataclass(kind) and all(field.init for field in dataclasses.fields(kind)):
        names = [field.name for field in dataclasses.fields(kind)]
        fields = {name: like([getattr(one, name) for one in seen], depth + 1) for name in names}
        return st.sampled_from(seen) | _built(kind, fields)
    return st.sampled_from(seen)


def _built(kind: type, fields: dict[str, Strategy]) -> Strategy:
    def build(given: dict[str, Any]) -> Any:
        try:
            return kind(**given)
        except Exception:  # The class refuses these fields.
            return None

    return st.fixed_dictionaries(fields).map(build).filter(lambda made: made is not None)


def _range(seen: Sequence[int]) -> tuple[int, int]:
    least, most = min(seen), max(seen)
    if least < 0:
        return -_beyond(-least), _beyond(most) if most > 0 else max(most, -1)
    # 0 and 1 are often outside a domain (a divisor, a base), and 7 is no year.
    return min(least, 2) if least < 1000 else least * 3 // 4, _beyond(most)


def _beyond(most: int) -> int:
    # Only a little: the cost of a call may grow exponentially.
    return max(most + most // 4, min(2 * most + 3, 12))


def _floats(seen: Sequence[float]) -> Strategy:
    places = next((n for n in (1, 2, 3) if all(round(value, n) == value for value in seen)), 4)
    scale = 10**places
    low, high = _range([math.ceil(value * scale) for value in seen])
    if all(0 <= value <= 1 for value in seen):
        high = min(high, scale)
    return st.integers(low, high).map(lambda number: number / scale) | st.sampled_from(seen)


def _lengths(seen: Sequence[abc.Sized]) -> tuple[int, int]:
    sizes = [len(value) for value in seen]
    if len(set(sizes)) == 1 and len(set(map(repr, seen))) > 2:
        return sizes[0], sizes[0]
    return min(*sizes, 2), min(max(sizes) + 2, _LONGEST)


def _alphabet(seen: Sequence[str]) -> list[str]:
    letters = set("".join(seen))
    for kind in _CLASSES:
        if len(letters & set(kind)) > 3:  # Fewer suggest a code, such as "01".
            letters |= set(kind)
    return sorted(letters, key=lambda letter: (not letter.islower(), not letter.isalnum(), letter))


def _pattern(seen: Sequence[Any]) -> list[tuple[str, ...]]:
    """The columns of strings that share a format, such as 3/4 and 10/2."""
    if not all(type(text) is str for text in seen):
        return []
    rows = [_RUNS.findall(text) for text in seen]
    shapes = {
        tuple("0" if run.isdigit() else "a" if run.isalpha() else run for run in row)
        for row in rows
    }
    formatted = len(shapes) == 1 and set(min(shapes)) - {"a", " "} and {"a", "0"} & set(min(shapes))
    return list(zip(*rows, strict=True)) if formatted else []


def _strings(seen: Sequence[str]) -> Strategy:
    if not any(seen):
        return st.just("")
    if columns := _pattern(seen):
        return st.tuples(*map(_column, columns)).map("".join)
    shortest, longest = _lengths(seen)
    letters = st.sampled_from(sorted(set("".join(seen)))) | st.sampled_from(_alphabet(seen))
    made = st.sampled_from(seen) | st.lists(letters, min_size=shortest, max_size=longest).map(
        "".join
    )
    words = sorted({word for text in seen if " " in text for word in text.split()})
    if words:
        made |= st.lists(st.sampled_from(words), min_size=1, max_size=5).map(" ".join)
    return made


def _column(runs: Sequence[str]) -> Strategy:
    if not all(run.isascii() and run.isdigit() and len(run) < 19 for run in runs):
        return st.sampled_from(runs)
    width = max((len(run) for run in runs if run.startswith("0")), default=0)
    low, high = _range([int(run) for run in runs])
    if all(set(run) <= set("01") for run in runs) and max(map(len, runs)) > 2:
        return st.integers(0, 2 ** max(map(len, runs))).map(lambda n: f"{n:0{width}b}")
    return st.integers(low, high).map(lambda number: str(number).zfill(width))


def _are_grids(seen: Sequence[Any]) -> bool:
    rows = [row for grid in seen for row in grid]
    return (
        any(len(grid) > 1 for grid in seen)
        and all(type(row) is list and row for row in rows)
        and all(len({len(row) for row in grid}) <= 1 for grid in seen)
    )


def _finish(seen: Sequence[Any]) -> Callable[[Any], Any]:
    """What makes a list of items into a value like those seen, sorted if they all are."""
    kind = type(seen[0])
    if kind is str:
        return "".join
    kinds = {type(item) for value in seen for item in value}
    if not (kinds <= {int, float} or kinds == {str}):
        return kind
    # One sorted example is as likely to be 1, 2, 3 typed without a thought.
    telling = {repr(value) for value in seen if len(set(value)) > 2}
    if len(telling) > 1 and all(list(value) == sorted(value) for value in seen):
        return lambda items: kind(sorted(items))
    return kind


def _collections(seen: Sequence[Any], depth: int) -> Strategy:
    items = [item for value in seen for item in value]
    if isinstance(seen[0], abc.Set):
        items.sort(key=repr)
    shortest, longest = _lengths(seen)
    if not _are_grids(seen):
        lists = st.lists(like(items, depth + 1), min_size=shortest, max_size=longest)
        return lists.map(_finish(seen))
    cell = like([cell for row in items for cell in row], depth + 1)
    square = all(len(row) == len(grid) for grid in seen for row in grid)

    def grid(width: int) -> Strategy:
        row = st.lists(cell, min_size=width, max_size=width)
        least, most = (width, width) if square else (shortest, longest)
        return st.lists(row, min_size=least, max_size=most).map(type(seen[0]))

    widths = [len(row) for row in items]
    return st.integers(min(widths), max(widths)).flatmap(grid)


def _dictionaries(seen: Sequence[dict[Any, Any]], depth: int) -> Strategy:
    if all(value.keys() == seen[0].keys() for value in seen):  # A record.
        columns = {key: like([value[key] for value in seen], depth + 1) for key in seen[0]}
        return st.tuples(*columns.values()).map(lambda row: dict(zip(columns, row, strict=True)))
    keys = st.sampled_from([key for value in seen for key in value])
    values = like([item for value in seen for item in value.values()], depth + 1)
    return st.dictionaries(keys, values, min_size=min(_lengths(seen)[0], 1), max_size=4)
