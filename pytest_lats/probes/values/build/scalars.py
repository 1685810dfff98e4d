"""Ordinary numbers, strings and times, for a slot of which only the type is known.

They are few and varied in form, so that a run soon shows which of them the code accepts.
"""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

NOW = datetime(2024, 3, 15, 12, 0)

_DAYS = (0, 1, -1, 3, -14, 30, -45, -200, 365, -400)
_SECONDS = (1, 45, 90, 1800, 3600, 7200, 86400, 259_200, 3_888_000, 34_560_000, -3600)

SCALARS: dict[type, list[Any]] = {
    bool: [True, False],
    int: [1, 2, 3, 1, 2, 3, 0, 5, 10, 40, 100, -1],  # Most are counts or indexes, and so small.
    float: [1.5, 0.5, 2.0, 10.0, 99.9, 0.0, -2.5],
    str: [
        "abc",
        "Hello world",
        "one two three four five six seven",
        "first\n\nsecond line",
        "x-y_z",
        "12345",
        "notes.txt",
        "ada@example.com",
        "https://example.com/docs",
        "",
    ],
    bytes: [b"abc", b"hello world", b"", b"\xff"],
    Decimal: [Decimal(text) for text in ("9.99", "2.50", "120.00", "0.00")],
    datetime: [NOW + timedelta(days=n, hours=n % 5) for n in _DAYS],
    date: [NOW.date() + timedelta(days=n) for n in _DAYS],
    time: [time(9, 30), time(0, 0), time(23, 59, 59)],
    timedelta: [timedelta(seconds=n) for n in _SECONDS],
}
