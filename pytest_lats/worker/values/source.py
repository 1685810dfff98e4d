"""Values as source text that rebuilds them."""

import collections
import dataclasses
import enum
import math
import re
import sys
from typing import Any

APPROX = "pytest.approx"

_MOST_ITEMS = 60
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{8,}")


@dataclasses.dataclass(frozen=True)
class Spelt:
    """An argument that is known only by its source, such as a call to a constructor."""

    source: str


def spell(value: object, names: dict[str, Any], *, roughly: bool = False) -> str | None:
    """Source for ``value``, or None. The classes that it mentions are added to ``names``.

    ``roughly`` puts floats in ``pytest.approx``.
    """
    try:
        return _spell(value, names, roughly)
    except Exception:  # a user's __repr__ or __eq__ may raise anything
        return None


def _spell(value: Any, names: dict[str, Any], roughly: bool) -> str:
    kind = type(value)
    if kind is Spelt:
        return str(value.source)
    if kind.__module__ == "numpy" and getattr(value, "shape", None) == ():
        if isinstance(value.item(), bool):
            raise ValueError("a numpy truth value is not `True`, so no `is` would hold")
        return _spell(value.item(), names, roughly)
    if roughly and (text := _approximately(value)):
        return f"{APPROX}({text})"
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if kind is str and (_ADDRESS.search(value) or any(p in value for p in sys.path if p[4:])):
        raise ValueError("it holds an address or a path")
    if value is None or kind in (bool, int, float, str, bytes):
        return repr(value)
    if isinstance(value, enum.Enum) and (value.name or "").isidentifier():
        return f"{_name(kind, names)}.{value.name}"
    if isinstance(value, type):
        return _name(value, names)
    if dataclasses.is_dataclass(value) or (isinstance(value, tuple) and hasattr(kind, "_fields")):
        return _record(value, names)
    if isinstance(value, dict | list | tuple | set | frozenset):
        return _collection(value, names, roughly)
    return _checked(_short_repr(value, names), value, names)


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


def _collection(value: Any, names: dict[str, Any], roughly: bool) -> str:
    if len(value) > _MOST_ITEMS:
        raise ValueError("too long to read")
    if isinstance(value, dict):
        pairs = (
            f"{_spell(k, names, False)}: {_spell(v, names, roughly)}" for k, v in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, set | frozenset):
        members = sorted(_spell(item, names, False) for item in value)
        braces = f"{{{', '.join(members)}}}" if members else ""
        return f"frozenset({braces})" if type(value) is frozenset else braces or "set()"
    items = ", ".join(_spell(item, names, roughly) for item in value)
    return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"


def _record(value: Any, names: dict[str, Any]) -> str:
    fields = getattr(value, "_fields", None) or [
        field.name for field in dataclasses.fields(value) if field.init
    ]
    given = ", ".join(f"{name}={_spell(getattr(value, name), names, False)}" for name in fields)
    return _checked(f"{_name(type(value), names)}({given})", value, names)


def _short_repr(value: Any, names: dict[str, Any]) -> str:
    kind = type(value)
    if kind is collections.deque:
        return f"{_name(kind, names)}({_spell(list(value), names, False)})"
    # `datetime.date(…)` becomes `date(…)`, whichever of the two the module imported as datetime.
    text = repr(value).removeprefix(f"{kind.__module__}.")
    if not text.startswith(f"{_name(kind, names)}("):
        raise ValueError("its repr is not a call to its class")
    return text


def _checked(text: str, value: object, names: dict[str, Any]) -> str:
    if (eval(text, dict(names)) == value) is not True:
        raise ValueError("it does not compare by value")
    return text


def _name(kind: type, names: dict[str, Any]) -> str:
    name = kind.__qualname__
    if not name.isidentifier() or name.startswith("_"):
        raise ValueError("a test should not import it")
    if kind.__module__ != "builtins":
        names[name] = kind
    return name
