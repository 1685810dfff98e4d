"""What a call gave or raised, in terms that can be compared between processes."""

import dis
import enum
import functools
import inspect
import io
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_DEEPEST = 8  # levels, which is more than results have and far less than Python's stack
_MOST_PARTS = 3000  # of one value, since objects that refer to each other have no end
_ADDRESS = re.compile(r"( at)? 0x[0-9a-fA-F]{6,}| id='\d+'")


def describe(value: object) -> str:
    """Text that is the same for equal values, free of addresses, order in sets and rounding."""
    return without_places(_describe(value, (), iter(range(_MOST_PARTS))))


def without_places(text: str) -> str:
    """The text less the addresses and the temporary paths, which differ from run to run."""
    return _temporary().sub("<path>", _ADDRESS.sub("", text))


def is_deliberate(error: BaseException) -> bool:
    """Whether a ``raise`` or an ``assert`` in the project's own code is behind the error."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None:
        return False
    code = last.tb_frame.f_code
    file = Path(code.co_filename)
    ours = file.is_file() and not any(map(file.is_relative_to, (sys.prefix, sys.base_prefix)))
    return ours and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


@functools.cache
def _temporary() -> re.Pattern[str]:
    folders = (re.escape(folder) for folder in (str(Path.cwd()), tempfile.gettempdir()))
    return re.compile(rf"(?:{'|'.join(folders)})[\\/][^\s'\"]*")


def _describe(value: Any, within: tuple[int, ...], room: Iterator[int]) -> str:
    if len(within) > _DEEPEST or id(value) in within or next(room, None) is None:
        return "..."

    def inner(part: object) -> str:
        return _describe(part, (*within, id(value)), room)

    kind = type(value)
    if kind is float:
        return str(int(value)) if value.is_integer() else f"{round(value, 12) + 0:.9g}"
    if kind is int and value.bit_length() > 4000:  # str() refuses a huge one.
        return f"<{value.bit_length()} bits, ending in {value % 10**9}>"
    if kind is dict:
        return "{" + ", ".join(sorted(f"{inner(k)}: {inner(v)}" for k, v in value.items())) + "}"
    if kind in (set, frozenset):
        return "{" + ", ".join(sorted(map(inner, value))) + "}"
    if kind in (list, tuple):
        return ("[{}]" if kind is list else "({})").format(", ".join(map(inner, value)))
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    if inspect.isroutine(value):
        return "a function"
    if inspect.ismodule(value) or isinstance(value, io.IOBase):
        return f"<{kind.__name__}>"
    text = repr(value)
    # A repr in angle brackets names the object, and need not show what is in it.
    is_label = text.startswith("<") and hasattr(value, "__dict__")
    if not (is_label or _ADDRESS.search(text)) or kind.__module__ == "unittest.mock":
        return text
    if kind.__module__ == "builtins":  # such as a traceback, whose line numbers are no result
        return f"<{kind.__name__}>"
    parts, state = [], state_of(value)
    for name in list(state):  # To read such a property stores it, and changes nothing.
        if isinstance(inspect.getattr_static(kind, name, None), functools.cached_property):
            del state[name]
    # An object that says what it is as a str is not judged by its private attributes.
    if any("__str__" in vars(base) for base in kind.__mro__[:-1]):
        parts.append(repr(str(value)))
        state = {name: part for name, part in state.items() if not name.startswith("_")}
    parts += (f"{name.lstrip('_')}={inner(part)}" for name, part in state.items())
    return f"{kind.__name__}({', '.join(parts)})"


def state_of(value: object) -> dict[str, Any]:
    """An object's attributes, whether it keeps them in a dictionary or in slots."""
    state = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            if inspect.ismemberdescriptor(member) and hasattr(value, name):
                state[name] = getattr(value, name)
    return state
