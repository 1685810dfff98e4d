"""The one mutator of values: a small change to a value, or a value at the edge of its type.

A function's domain is rarely written down, so the examples stand in for it. ``variation`` never
gives a sign, an empty value or a kind of character that no example has, and ``edges`` gives just
those. A value that is far from every example is several variations in a row.

The odds here only keep each kind of change in play.
"""

import enum
import math
import re
import string
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from random import Random
from typing import Any

from pytest_lats.probes.values.rebuilding import constructor_arguments, rebuilt

_MOST_COLUMNS = 14  # of a format, which a time stamp has. A text with more is prose
_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_RUNS = re.compile(r"[0-9]+|[A-Za-z]+|.", re.DOTALL)
_WORDS = re.compile(r"\s*(?:\w+|[^\w\s])|\s+")
_UNITS = [timedelta(seconds=n) for n in (86400, 3600, 60, 1, 1e-3, 1e-6)]


def variation(value: Any, examples: Sequence[Any], chance: Random) -> Any:
    """``value`` with one small change, which keeps it in the range and shape of ``examples``."""
    kind = type(value)
    peers = [each for each in examples if type(each) is kind] or [value]
    if kind is bool:
        return not value
    if isinstance(value, enum.Enum):
        return chance.choice(list(type(value)) or peers)
    if kind is int:
        return _integer(value, peers, chance)
    if kind in (float, Decimal):
        return _fraction(peers, chance)
    if kind is timedelta:
        seconds = [int(each.total_seconds()) for each in peers]
        return timedelta(seconds=_integer(int(value.total_seconds()), seconds, chance))
    if isinstance(value, date) and date.min.year < value.year < date.max.year:
        return value + timedelta(days=chance.randint(-20, 20))
    if kind is str and any(peers):
        return _text(value, peers, chance)
    if kind is bytes:
        texts = [each.decode("latin-1") for each in peers]
        return variation(value.decode("latin-1"), texts, chance).encode("latin-1")
    if kind is tuple and value and all(len(each) == len(value) for each in peers):  # a record
        at = chance.randrange(len(value))
        new = variation(value[at], [each[at] for each in peers], chance)
        return (*value[:at], new, *value[at + 1 :])
    if kind is list and _are_grids(peers):
        return _grid(peers, chance)
    if kind in (list, tuple):
        return kind(_items(list(value), peers, chance))
    if kind in (set, frozenset):  # in an order that does not hang on hashes
        lists = [sorted(each, key=repr) for each in peers]
        return kind(_items(sorted(value, key=repr), lists, chance))
    if kind is dict and any(peers):
        return _dictionary(value, peers, chance)
    if fields := constructor_arguments(value):
        name = chance.choice(list(fields))
        column = [getattr(each, name) for each in peers if hasattr(each, name)]
        return rebuilt(value, {name: variation(fields[name], column, chance)})
    return value


def edges(value: Any, constants: Sequence[Any], chance: Random) -> list[Any]:
    """What ``value`` could be that the examples may not show: empty, zero, or at a constant."""
    kind = type(value)
    if kind is bool:
        return [not value]
    if kind in (int, float):
        limits = [each for each in constants if type(each) in (int, kind)]
        around = [kind(limit + step) for limit in limits for step in (0, -1, 1)]
        return [kind(0), kind(1), -value, *around]
    if kind is timedelta:
        # Code that formats a duration rounds at each unit, so go to one, and just short of it.
        counts = [each for each in constants if type(each) is int and 0 < each < 10_000]
        whole = chance.choice(_UNITS) * chance.choice([1, *counts])
        return [whole, whole - chance.choice(_UNITS), -whole]
    if isinstance(value, datetime | time):
        # Tests mostly leave time zones out, or use UTC, and code that drops one then looks right.
        return [value.replace(tzinfo=timezone(timedelta(hours=2)))]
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
    found = []
    for name, part in constructor_arguments(value).items():
        found += [rebuilt(value, {name: edge}) for edge in edges(part, constants, chance)[:3]]
    return found


def edited(items: list[Any], new: Any, chance: Random) -> list[Any]:
    """The items with one replaced by ``new``, added, repeated, dropped or moved."""
    if not items:
        return [new]
    at = chance.randrange(len(items))
    head, old, tail = items[:at], items[at], items[at + 1 :]
    return chance.choice(
        [
            [*head, new, *tail],
            [*head, new, old, *tail],
            [*items, new],
            [*head, old, old, *tail],  # Code often overlooks that items may be equal.
            [*head, *tail],
            [*head, old],
            [*head, *tail, old],
        ]
    )


def _integer(value: int, peers: Sequence[int], chance: Random) -> int:
    """Next to the value, or anywhere up to the size of one example."""
    least, most = min(peers), max(peers)
    if least < 0:
        low, high = -_beyond(-least), _beyond(most) if most > 0 else max(most, -1)
    else:
        # 0 and 1 are often outside a domain (a divisor, a base), and 7 is no year.
        low, high = min(least, 2) if least < 1000 else least * 3 // 4, _beyond(most)
    if low <= value <= high and chance.random() < 0.4:
        return chance.randint(max(low, value - 3), min(high, value + 3))
    size = _beyond(abs(chance.choice(peers)))  # so that a huge example does not crowd out the rest
    return chance.randint(max(low, -size), min(high, size))


def _beyond(most: int) -> int:
    """Only a little more, since the cost of a call may grow exponentially."""
    return max(most + most // 4, min(2 * most + 3, 12))


def _fraction(peers: Sequence[Any], chance: Random) -> Any:
    """With as many decimal places as the examples, and at most 1 if they all are."""
    usual = [each for each in peers if math.isfinite(each) and abs(each) < 1e12]
    if not usual or chance.random() < 0.15:
        return chance.choice(peers)
    places = next((n for n in (1, 2, 3) if all(round(each, n) == each for each in usual)), 4)
    scale = 10**places
    scaled = [math.ceil(each * scale) for each in usual]
    number = _integer(chance.choice(scaled), scaled, chance)
    if all(0 <= each <= 1 for each in usual):
        number = min(number, scale)
    return type(peers[0])(number) / scale


def _text(value: str, peers: Sequence[str], chance: Random) -> str:
    if columns := _columns(peers):
        return "".join(_column(runs, chance) for runs in columns)
    if chance.random() < 0.2:  # It may name an option, which no edit leaves valid.
        return chance.choice(peers)
    if " " in value and chance.random() < 0.7:
        word = chance.choice(_WORDS.findall(chance.choice(peers) or value))
        new = "".join(edited(_WORDS.findall(value), word, chance))
    else:
        letter = chance.choice(chance.choice(["".join(peers), _alphabet(peers)]))
        new = "".join(edited(list(value), letter, chance))
    return new if _has_usual_length(new, peers) else value


def _alphabet(peers: Sequence[str]) -> str:
    letters = set("".join(peers))
    for kind in _CLASSES:
        if len(letters & set(kind)) > 3:  # Fewer suggest a code, such as "01".
            letters |= set(kind)
    return "".join(sorted(letters))


def _columns(peers: Sequence[str]) -> list[tuple[str, ...]]:
    """The columns of strings that share a format, such as 3/4 and 10/2."""
    rows = [_RUNS.findall(text) for text in peers]
    shape, *others = {re.sub("[A-Za-z]+", "a", re.sub("[0-9]+", "0", text)) for text in peers}
    has_format = not others and set(shape) - {"a", " "} and {"a", "0"} & set(shape)
    is_prose = len(shape) > _MOST_COLUMNS or (" " in shape and len(set(peers)) == 1)
    return list(zip(*rows, strict=True)) if has_format and not is_prose else []


def _column(runs: Sequence[str], chance: Random) -> str:
    """One of the runs, or a number in the same base and with the same padding."""
    if not all(re.fullmatch("[0-9]{1,18}", run) for run in runs):
        return chance.choice(runs)
    width = max((len(run) for run in runs if run.startswith("0")), default=0)
    longest = max(map(len, runs))
    if set("".join(runs)) <= set("01") and longest > 2:
        return f"{chance.randint(0, 2**longest):0{width}b}"
    numbers = [int(run) for run in runs]
    return str(_integer(chance.choice(numbers), numbers, chance)).zfill(width)


def _items(value: list[Any], peers: Sequence[Any], chance: Random) -> list[Any]:
    items = [item for peer in peers for item in peer]
    if not items:
        return value
    new = edited(value, variation(chance.choice(items), items, chance), chance)
    if _are_sorted(peers):
        new.sort()
    return new if _has_usual_length(new, peers) else value


def _has_usual_length(value: Sequence[Any], peers: Sequence[Any]) -> bool:
    """Three examples of one length fix it. Otherwise it has two items, unless one has fewer."""
    lengths = set(map(len, peers))
    if len(lengths) == 1 and len(set(map(repr, peers))) > 2:
        return len(value) in lengths
    return len(value) >= min(*lengths, 2)


def _are_sorted(peers: Sequence[Any]) -> bool:
    kinds = {type(item) for peer in peers for item in peer}
    if not (kinds <= {int, float} or kinds == {str}):
        return False
    # One sorted example is as likely to be 1, 2, 3 typed without a thought.
    telling = {repr(peer) for peer in peers if len(set(peer)) > 2}
    return len(telling) > 1 and all(list(peer) == sorted(peer) for peer in peers)


def _are_grids(peers: Sequence[list[Any]]) -> bool:
    return (
        any(len(grid) > 1 for grid in peers)
        and all(type(row) is list and row for grid in peers for row in grid)
        and all(len(row) == len(grid[0]) for grid in peers for row in grid)
    )


def _grid(peers: Sequence[list[Any]], chance: Random) -> list[Any]:
    """Rows of one length, and as many as that if the examples are square."""
    rows = [row for grid in peers for row in grid]
    cells = [cell for row in rows for cell in row]
    width = height = chance.randint(min(map(len, rows)), max(map(len, rows)))
    if any(len(row) != len(grid) for grid in peers for row in grid):
        height = chance.randint(2, len(chance.choice(peers)) + 2)
    drawn = [chance.choices(cells, k=width) for _ in range(height)]
    return [[variation(cell, cells, chance) for cell in row] for row in drawn]


def _dictionary(value: dict[Any, Any], peers: Sequence[Any], chance: Random) -> dict[Any, Any]:
    """No key is made up, and one is left out only if an example lacks it."""
    key = chance.choice([key for peer in peers for key in peer])
    column = [peer[key] for peer in peers if key in peer]
    if len(column) < len(peers) and len(value) > 1 and chance.random() < 0.5:
        return {other: item for other, item in value.items() if other != key}
    return value | {key: variation(value.get(key, column[0]), column, chance)}
