"""Values that a person would give to a parameter of some name."""

import datetime
import functools
import re
from decimal import Decimal
from typing import Any

NOW = datetime.datetime(2024, 3, 15, 12, 0)

_DAYS = (0, 1, -1, 3, -14, 30, -45, -200, 365, -400)
_DURATIONS = (1, 45, 90, 1800, 3600, 7200, 86400, 3 * 86400, 45 * 86400, 400 * 86400, -3600)

# The first entry whose pattern matches one of the name's words gives its values.
_BY_NAME: list[tuple[str, list[Any]]] = [
    ("e?mail", ["ada@example.com", "Grace@Example.org"]),
    ("url|uri|link|endpoint", ["https://example.com/docs", "http://example.org/a?b=1"]),
    ("host(name)?|domain", ["example.com", "localhost"]),
    ("ip", ["192.0.2.1", "198.51.100.7"]),
    ("port", [8080, 443]),
    ("phone", ["+1 555 0100", "555-0199"]),
    ("password|secret", ["correct horse", "Tr0ub4dor&3"]),
    ("user(name)?|login|author|owner|customer", ["ada", "grace"]),
    ("sku|isbn|code", ["A-100", "B-200"]),
    ("currency", ["EUR", "USD"]),
    ("country|region", ["DE", "US"]),
    ("lang(uage)?|locale", ["en", "de_DE"]),
    ("encoding|charset", ["utf-8", "latin-1"]),
    ("errors", ["strict", "replace"]),
    ("mode", ["r", "w", "rb"]),
    ("version", ["1.2.3", "2.0"]),
    ("colou?r", ["red", "#00ff00"]),
    ("status|state", ["new", "active"]),
    ("sep(arator)?|delim(iter)?", [",", " ", "-"]),
    ("opts?|flag", ["--verbose", "-v"]),
    ("file(name)?|path", ["notes.txt", "docs/report.csv"]),
    ("year", [2024, 1999, 2000]),
    ("month", [3, 12, 1]),
    ("day|hour|minute|second", [15, 1, 9]),
    ("age", [30, 17, 65]),
    ("price|cost|amount|total|balance|fee|salary", [20, 150, 9.99, 49.5]),
    ("rate|ratio|factor|probability|fraction", [0.5, 0.2, 2.5]),
    ("width|columns?|cols", [40, 10, 80]),
    ("qty|quantity|count|n|k|num|size|maxsize|len(gth)?|limit|depth|steps?", [2, 3, 1, 5]),
    ("i|j|idx|index|pos(ition)?|offset|start|where|min|low", [0, 1, 2]),
    ("end|stop|max|high", [3, 10, 1]),
    ("timeout|ttl|delay|seconds|days|id|number|weight|[a-cmx-z]", [3, 12, 1, 60]),
    ("key|field|attr|label|tag|prefix|suffix|word", ["a", "b", "size"]),
    ("name|title", ["Ada", "report", "Grace Hopper"]),
    ("s[0-9]?|str(ing)?|te?xt|message|msg|line|comment|description|content|body|raw", [
        "hello", "Hello world", "one two three four five six seven", "first\n\nsecond line", "",
    ]),
]  # fmt: skip

_BY_TYPE: dict[type, list[Any]] = {
    bool: [True, False],
    int: [1, 2, 3, 0, 5, 10, 12, 100, -1],
    float: [1.5, 0.5, 2.0, 10.0, 99.9, 0.0, -2.5],
    str: ["abc", "a", "Hello world", "b", "42", "one two three", "x-y_z", ""],
    bytes: [b"abc", b"hello world", b"", b"\xff"],
    Decimal: [Decimal(text) for text in ("9.99", "2.50", "120.00", "0.00")],
    datetime.datetime: [NOW + datetime.timedelta(days=n, hours=n % 5) for n in _DAYS],
    datetime.date: [NOW.date() + datetime.timedelta(days=n) for n in _DAYS],
    datetime.time: [datetime.time(9, 30), datetime.time(0, 0), datetime.time(23, 59, 59)],
    datetime.timedelta: [datetime.timedelta(seconds=n) for n in _DURATIONS],
}
SCALARS = tuple(_BY_TYPE)

# What an unhinted parameter is, where its name says more than a value.
_TYPE_BY_NAME: list[tuple[str, str]] = [
    ("f|fn|func(tion)?s?|callback|pred(icate)?|timer|factory|getter|hook", "callable"),
    ("stream|fp|fh|f?out|reader|writer|buffer|file(obj)?", "stream"),
    ("path|file(name|path)|dir(ectory)?|folder", "path"),
    ("df|frame|dataframe", "frame"),
    ("d|dict|map(ping)?|table|config|options|settings|cache|headers|params", "dict"),
    ("grid|matrix|rows|pairs", "grid"),
    ("date|today|deadline|birthday", "date"),
    ("now|when|timestamp|moment", "datetime"),
    ("delta|duration", "timedelta"),
    ("cls|klass|type", "class"),
    ("l|lst|list|arr(ay)?|seq(uence)?|iterable|data|xs|[a-z]+[^su]s", "list"),
]


def by_type(kind: type) -> list[Any]:
    return _BY_TYPE[kind]


@functools.cache
def by_name(name: str, kind: type | None = None) -> list[Any]:
    """The values that the name suggests, as ``kind`` if one is given. There may be none."""
    values: list[Any] = _entry(_BY_NAME, name) or []
    numbers = [value for value in values if not isinstance(value, str)]
    if kind is float:
        return [float(number) for number in numbers]
    if kind is Decimal:
        return [Decimal(f"{number:.2f}") for number in numbers]
    return [value for value in values if kind in (None, type(value))]


@functools.cache
def kind_by_name(name: str) -> str | None:
    kind: str | None = _entry(_TYPE_BY_NAME, name)
    return None if kind == "list" and by_name(name) else kind


def _entry(table: list[tuple[str, Any]], name: str) -> Any:
    for word in reversed(re.findall("[a-z]+[0-9]?", name.lower())):  # `user_id` is an id
        for pattern, entry in table:
            if re.fullmatch(f"({pattern})[0-9]?", word):
                return entry
    return None
