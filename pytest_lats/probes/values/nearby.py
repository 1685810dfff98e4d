"""Values like those that were seen, and values at the edge of their type.

A function's domain is rarely written down, so the examples stand in for it. ``like`` and
``variation`` never give a sign, an empty value or a kind of character that no example has.
"""

import enum
import math
import re
import string
from collections.abc import Callable, Sequence, Sized
from datetime import date, timedelta
from decimal import Decimal
from random import Random
from typing import Any

from pytest_lats.probes.values.rebuilding import constructor_arguments, rebuilt

_LONGEST = 8  # items in a new collection; variations reach the size of a longer example
_DEEPEST = 4
_MOST_COLUMNS = 14
_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_RUNS = re.compile(r"[0-9]+|[A-Za-z]+|.", re.DOTALL)
_WORDS = re.compile(r"\s*(?:\w+|[^\w\s])|\s+")


def like(values: Sequence[Any], chance: Random, depth: int = 0) -> Any:
    """A value of the same type, range and shape as some of ``values``."""
    one = chance.choice(values)
    kind = type(one)
    seen = [value for value in values if type(value) is kind]
    if depth > _DEEPEST:
        return one
    if kind is bool:
        return chance.random() < 0.5
    if isinstance(one, enum.Enum):
        return chance.choice(list(type(one)) or seen)
    if kind is int:
        return _integer(seen, chance)
    if kind in (float, Decimal):
        return _fraction(seen, chance)
    if kind is timedelta:
        return timedelta(seconds=_integer([int(each.total_seconds()) for each in seen], chance))
    if isinstance(one, date) and date.min.year < one.year < date.max.year:
        return one + timedelta(days=chance.randint(-40, 40))
    if kind is str:
        return _text(seen, chance)
    if kind is bytes:
        return _text([value.decode("latin-1") for value in seen], chance).encode("latin-1")
    if kind is tuple and len({len(value) for value in seen}) == 1:
        return tuple(like(column, chance, depth + 1) for column in zip(*seen, strict=True))
    if kind in (list, tuple, set, frozenset) and any(seen):
        return _collection(seen, chance, depth)
    if kind is dict and any(seen):
        return _dictionary(seen, chance, depth)
    if fields := constructor_arguments(one):
        return rebuilt(one, {name: like(_field(seen, name), chance, depth + 1) for name in fields})
    return one


def variation(value: Any, values: Sequence[Any], chance: Random) -> Any:
    """``value``, one of ``values``, with one small change."""
    kind = type(value)
    peers = [seen for seen in values if type(seen) is kind]
    if kind is int:
        low, high = _range(peers)
        step = chance.choice([3, 3, max(3, abs(value) // 8)])
        return chance.randint(max(low, value - step), min(high, value + step))
    if kind is dict and value:
        key = chance.choice(list(value))
        column = [peer[key] for peer in peers if key in peer]
        return value | {key: variation(value[key], column, chance)}
    if fields := constructor_arguments(value):
        name = chance.choice(list(fields))
        return rebuilt(value, {name: variation(fields[name], _field(peers, name), chance)})
    if kind not in (str, list) or not value or _columns(peers) or _are_grids(peers):
        return like(values, chance)
    if kind is list:
        new = like([item for peer in peers for item in peer], chance)
        edited = _edited(value, new, chance)
    elif " " in value and chance.random() < 0.7:
        edited = _edited(_WORDS.findall(value), _word(peers, chance), chance)
    else:
        edited = _edited(list(value), chance.choice(_alphabet(peers)), chance)
    result = _finish(peers)(edited)
    return result if len(result) >= _lengths(peers)[0] else value


def edges(value: Any, constants: Sequence[Any], chance: Random) -> list[Any]:
    """What ``value`` could be that the examples may not show: empty, zero, or at a constant."""
    kind = type(value)
    if kind is bool:
        return [not value]
    if kind in (int, float):
        limits = [each for each in constants if type(each) in (int, kind)]
        around = [kind(limit + step) for limit in limits for step in (0, -1, 1)]
        return [kind(0), kind(1), -value, *around]
    if kind is str:
        words = [each for each in constants if type(each) is str]
        at = chance.randint(0, len(value))
        changed = [value[:at], value[at:], value.swapcase(), f" {value} "]
        return ["", value[:1], *words, *changed, *(value[:at] + w + value[at:] for w in words)]
    if kind in (list, tuple):
        items = edges(value[0], constants, chance)[:3] if value else []
        changed = [value[:1], value[:1] * 2, *(kind([item, *value[1:]]) for item in items)]
        return [kind(), *changed]
    if kind in (dict, set, frozenset, bytes):
        return [kind()]
    fields = constructor_arguments(value)
    return [
        rebuilt(value, {name: edge})
        for name in fields
        for edge in edges(fields[name], constants, chance)[:3]
    ]


def _edited(items: list[Any], new: Any, chance: Random) -> list[Any]:
    at = chance.randrange(len(items))
    head, old, tail = items[:at], items[at], items[at + 1 :]
    return chance.choice(
        [
            [*head, new, *tail],
            [*head, new, old, *tail],
            [*head, old, old, *tail],
            [*head, old, *tail, new],
            [*head, *tail],
            [*head, *tail[:1], old, *tail[1:]],
        ]
    )


def _field(seen: Sequence[Any], name: str) -> list[Any]:
    return [getattr(each, name) for each in seen if hasattr(each, name)]


def _range(seen: Sequence[int]) -> tuple[int, int]:
    least, most = min(seen), max(seen)
    if least < 0:
        return -_beyond(-least), _beyond(most) if most > 0 else max(most, -1)
    # 0 and 1 are often outside a domain (a divisor, a base), and 7 is no year.
    return min(least, 2) if least < 1000 else least * 3 // 4, _beyond(most)


def _beyond(most: int) -> int:
    # Only a little: the cost of a call may grow exponentially.
    return max(most + most // 4, min(2 * most + 3, 12))


def _integer(seen: Sequence[int], chance: Random) -> int:
    """Of the size of any one example, so that a huge one does not crowd the others out."""
    low, high = _range(seen)
    size = _beyond(abs(chance.choice(seen)))
    return chance.randint(max(low, -size), min(high, size))


def _fraction(seen: Sequence[Any], chance: Random) -> Any:
    usual = [value for value in seen if math.isfinite(value) and abs(value) < 1e12]
    if not usual or chance.random() < 0.15:
        return chance.choice(seen)
    places = next((n for n in (1, 2, 3) if all(round(value, n) == value for value in usual)), 4)
    scale = 10**places
    number = _integer([math.ceil(value * scale) for value in usual], chance)
    if all(0 <= value <= 1 for value in usual):
        number = min(number, scale)
    return type(seen[0])(number) / scale


def _lengths(seen: Sequence[Sized]) -> tuple[int, int]:
    sizes = [len(value) for value in seen]
    if len(set(sizes)) == 1 and len(set(map(repr, seen))) > 2:
        return sizes[0], sizes[0]
    return min(*sizes, 2), min(max(sizes) + 2, _LONGEST)


def _alphabet(seen: Sequence[str]) -> list[str]:
    letters = set("".join(seen))
    for kind in _CLASSES:
        if len(letters & set(kind)) > 3:  # Fewer suggest a code, such as "01".
            letters |= set(kind)
    return sorted(letters)


def _word(seen: Sequence[str], chance: Random) -> str:
    return str(chance.choice([word for text in seen for word in _WORDS.findall(text)]))


def _columns(seen: Sequence[Any]) -> list[tuple[str, ...]]:
    """The columns of strings that share a format, such as 3/4 and 10/2."""
    if not all(type(text) is str for text in seen):
        return []
    rows = [_RUNS.findall(text) for text in seen]
    shapes = {
        tuple("0" if run.isdigit() else "a" if run.isalpha() else run for run in row)
        for row in rows
    }
    shape = min(shapes)
    has_format = len(shapes) == 1 and set(shape) - {"a", " "} and {"a", "0"} & set(shape)
    is_prose = len(shape) > _MOST_COLUMNS or (" " in shape and len(set(seen)) == 1)
    return list(zip(*rows, strict=True)) if has_format and not is_prose else []


def _text(seen: Sequence[str], chance: Random) -> str:
    if not any(seen):
        return ""
    if columns := _columns(seen):
        return "".join(_column(runs, chance) for runs in columns)
    if chance.random() < 0.25:
        return chance.choice(seen)
    words = [word for text in seen if " " in text for word in text.split()]
    if words and chance.random() < 0.6:
        return " ".join(chance.choices(words, k=chance.randint(1, 5)))
    letters = chance.choice([list("".join(seen)), _alphabet(seen)])
    return "".join(chance.choices(letters, k=chance.randint(*_lengths(seen))))


def _column(runs: Sequence[str], chance: Random) -> str:
    if not all(run.isascii() and run.isdigit() and len(run) < 19 for run in runs):
        return chance.choice(runs)
    width = max((len(run) for run in runs if run.startswith("0")), default=0)
    longest = max(map(len, runs))
    if all(set(run) <= set("01") for run in runs) and longest > 2:
        return f"{chance.randint(0, 2**longest):0{width}b}"
    return str(_integer([int(run) for run in runs], chance)).zfill(width)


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


def _collection(seen: Sequence[Any], chance: Random, depth: int) -> Any:
    kind = type(seen[0])
    items = [item for value in seen for item in value]
    if kind in (set, frozenset):
        items.sort(key=repr)
    length = chance.randint(*_lengths(seen))
    if not _are_grids(seen):
        drawn = [like(items, chance, depth + 1) for _ in range(length)]
        if drawn and chance.random() < 0.3:  # Code often overlooks that items may be equal.
            drawn = chance.choices(drawn[: chance.randint(1, 2)], k=length)
        return _finish(seen)(drawn)
    cells = [cell for row in items for cell in row]
    width = chance.randint(min(map(len, items)), max(map(len, items)))
    if all(len(row) == len(grid) for grid in seen for row in grid):
        length = width
    return kind([like(cells, chance, depth + 1) for _ in range(width)] for _ in range(length))


def _dictionary(seen: Sequence[dict[Any, Any]], chance: Random, depth: int) -> dict[Any, Any]:
    if all(value.keys() == seen[0].keys() for value in seen):  # A record.
        return {key: like([value[key] for value in seen], chance, depth + 1) for key in seen[0]}
    keys = [key for value in seen for key in value]
    items = [item for value in seen for item in value.values()]
    count = chance.randint(min(_lengths(seen)[0], 1), 4)
    return {key: like(items, chance, depth + 1) for key in chance.choices(keys, k=count)}
