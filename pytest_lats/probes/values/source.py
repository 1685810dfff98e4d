"""Write a value as source text that rebuilds it.

Plain values are literals, and a dataclass or the like is a call to its class. Any other object is
written as its repr, if evaluating that gives an equal one. Inside this module, a ValueError means
that the value has no source.
"""

import builtins
import collections
import dataclasses
import datetime
import enum
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

APPROX = "pytest.approx"

Names = dict[str, Any]  # the globals in which the source is to be run

_MOST_ITEMS = 60  # of a collection; nobody reads a longer literal
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{8,}")
# In a tuple, where a library that freezes the clock does not replace them.
_TIMES = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
_TIME_FIELDS = ("year", "month", "day", "hour", "minute", "second", "microsecond")


def spell(
    value: object,
    names: Names,
    *,
    roughly: bool = False,
    known: Callable[[object], str | None] = lambda _: None,
) -> str | None:
    """Source for ``value``, or None. The classes that it mentions are added to ``names``.

    With ``roughly``, the source need only compare equal: floats go in ``pytest.approx``, and a
    subclass of a plain type is written as that type. ``known`` has the first say on each part.
    """
    try:
        return _Speller(names, known).spell(value, roughly)
    except Exception:  # a user's __repr__ or __eq__ may raise anything
        return None


def refer(thing: Any, names: Names) -> str:
    """The dotted name of a class or function, whose first part is added to ``names``."""
    qualname, home = str(thing.__qualname__), str(thing.__module__)
    first, nested, _ = qualname.partition(".")
    if "<" in qualname or (home == "builtins" and not hasattr(builtins, first)):
        raise ValueError("a test cannot import it")
    if home == "builtins":
        return qualname
    outermost = getattr(sys.modules[home], first) if nested else thing
    if _bind(first, outermost, names):
        return qualname
    home = home.partition("._")[0]  # pathlib._local is pathlib to its users
    short = home.rpartition(".")[2]
    if _bind(short, sys.modules[home], names):
        return f"{short}.{qualname}"
    raise ValueError("its name means something else here")


def _bind(name: str, value: object, names: Names) -> bool:
    """Give the name that value, unless it already means something else."""
    present = names.get(name, value)
    # A module that was loaded twice has two classes of one name.
    twins = isinstance(present, type) and repr(present) == repr(value)
    if present is not value and not twins:
        return False
    names[name] = value
    return True


@dataclasses.dataclass(frozen=True)
class _Speller:
    names: Names
    known: Callable[[object], str | None]

    def spell(self, value: Any, roughly: bool = False) -> str:
        kind = type(value)
        if text := self.known(value):
            return text
        if kind.__module__ == "numpy" and getattr(value, "shape", None) == ():
            if isinstance(value.item(), bool):
                raise ValueError("a numpy truth value is not `True`, so no `is` would hold")
            return self.spell(value.item(), roughly)
        if roughly and (text := _approximately(value)):
            return f"{APPROX}({text})"
        if value is None or kind in (bool, int, float, str, bytes):
            return _plain(value)
        if isinstance(value, enum.Enum):
            return self._member(value)
        if isinstance(value, type):
            return refer(value, self.names)
        if fields := _fields(value):
            given = ", ".join(f"{name}={self.spell(part)}" for name, part in fields.items())
            return self._checked(f"{refer(kind, self.names)}({given})", value)
        if isinstance(value, dict | list | tuple | set | frozenset):
            return self._collection(value, roughly)
        return self._checked(self._other(value, roughly), value)

    def _member(self, value: enum.Enum) -> str:
        kind = refer(type(value), self.names)
        if (value.name or "").isidentifier():
            return f"{kind}.{value.name}"
        flags = [flag for flag in type(value) if flag.value and flag in value]  # type: ignore[operator]
        text = " | ".join(f"{kind}.{flag.name}" for flag in flags)
        return self._checked(text or f"{kind}(0)", value)

    def _collection(self, value: Any, roughly: bool) -> str:
        if len(value) > _MOST_ITEMS:
            raise ValueError("too long to read")
        if isinstance(value, dict):
            pairs = (f"{self.spell(k)}: {self.spell(v, roughly)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, set | frozenset):
            members = sorted(self.spell(item) for item in value)
            braces = f"{{{', '.join(members)}}}" if members else ""
            return f"frozenset({braces})" if type(value) is frozenset else braces or "set()"
        items = ", ".join(self.spell(item, roughly) for item in value)
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"

    def _other(self, value: Any, roughly: bool) -> str:
        kind = type(value)
        for base in _TIMES:
            if kind is base or (roughly and issubclass(kind, base)):
                return self._time(value, base)
        for plain in (int, float, str, bytes):
            if roughly and isinstance(value, plain):
                return _plain(plain.__getnewargs__(value)[0])  # type: ignore[arg-type]
        if isinstance(value, PurePath):
            name = refer(Path if isinstance(value, Path) else kind, self.names)
            return f"{name}({_plain(value.as_posix())})"
        if kind is collections.deque:
            return f"{refer(kind, self.names)}({self.spell(list(value))})"
        text = repr(value).removeprefix(f"{kind.__module__}.")
        for start in (kind.__qualname__, kind.__name__):
            if text.startswith(f"{start}("):
                return refer(kind, self.names) + text.removeprefix(start)
        raise ValueError("its repr is not a call to its class")

    def _time(self, value: Any, kind: type) -> str:
        if hasattr(value, "total_seconds"):
            return self._duration(value, kind)
        numbers = [getattr(value, name) for name in _TIME_FIELDS if hasattr(value, name)]
        # Zeros at the end are left out, down to the minute: a time's 2nd number, a datetime's 5th.
        while hasattr(value, "hour") and numbers[-1] == 0 and len(numbers) not in (2, 5):
            numbers.pop()
        parts = list(map(str, numbers))
        if zone := getattr(value, "tzinfo", None):
            name, offset = refer(datetime.timezone, self.names), zone.utcoffset(None)
            parts.append(f"tzinfo={name}({self.spell(offset)})" if offset else f"tzinfo={name}.utc")
        return f"{refer(kind, self.names)}({', '.join(parts)})"

    def _duration(self, value: datetime.timedelta, kind: type) -> str:
        size = abs(value)
        hours, seconds = divmod(size.seconds, 3600)
        units = {"days": size.days, "hours": hours, "minutes": seconds // 60}
        units |= {"seconds": seconds % 60, "microseconds": size.microseconds}
        sign = "-" if value.days < 0 else ""
        given = ", ".join(f"{unit}={sign}{count}" for unit, count in units.items() if count)
        return f"{refer(kind, self.names)}({given or 0})"

    def _checked(self, text: str, value: object) -> str:
        if (value == eval(text, dict(self.names))) is not True:
            raise ValueError("it does not compare by value")
        return text


def _plain(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, str):
        places = (path for path in sys.path if len(path) > 4)
        if _ADDRESS.search(value) or any(path in value for path in places):
            raise ValueError("it holds an address or a path")
    return repr(value)


def _approximately(value: Any) -> str | None:
    """A float, or a flat collection of numbers with a float that is not whole."""
    if type(value) is float:
        # Eight digits are well inside approx's tolerance of one part in a million.
        return repr(float(f"{value:.8g}")) if math.isfinite(value) else None
    if type(value) not in (list, tuple) or not 0 < len(value) <= _MOST_ITEMS:
        return None
    kinds = set(map(type, value))
    if float not in kinds or not kinds <= {int, float} or not all(map(math.isfinite, value)):
        return None
    return repr(type(value)(float(f"{n:.8g}") if type(n) is float else n for n in value))


def _fields(value: Any) -> dict[str, object]:
    """The arguments that rebuild a dataclass, a named tuple, or an attrs or pydantic model."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(kind) if f.init}
    if isinstance(value, tuple) and "_fields" in dir(kind):
        return dict(zip(kind._fields, value, strict=True))
    if attributes := getattr(kind, "__attrs_attrs__", None):
        return {a.name.lstrip("_"): getattr(value, a.name) for a in attributes if a.init}
    if fields := getattr(kind, "__pydantic_fields__", None):
        return {field.alias or name: getattr(value, name) for name, field in fields.items()}
    return {}
