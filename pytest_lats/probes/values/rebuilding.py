"""Build an object anew, where it is no more than its constructor's arguments.

That is found out by trying: the class is called with the attributes that are named like its
parameters, and the result must have the same contents. Such an object can be varied, and sent to
another run as source.
"""

import enum
import functools
import inspect
from typing import Any

from pytest_lats.probes.values.describe import describe, state_of
from pytest_lats.probes.values.source import Names, refer, spell

_MOST_PARTS = 40  # which fill a line or two; to build a larger object again may be slow
_CONTAINERS = (list, tuple, set, frozenset, dict)


def constructor_arguments(value: Any) -> dict[str, Any]:
    """What to pass to an object's class to get its like; empty for any other value."""
    kind: Any = type(value)
    parameters = _parameters(kind)
    if not parameters or not _is_small(value):
        return {}
    try:
        given = {name: getattr(value, name) for name in parameters}
        same = _contents(kind(**given)) == _contents(value)
    except Exception:  # It keeps an argument under another name, or its class refuses them.
        return {}
    return given if same else {}


def rebuilt(value: Any, changes: dict[str, Any]) -> Any:
    """A new object with some other arguments, or ``value`` itself if its class refuses them."""
    try:
        return type(value)(**constructor_arguments(value) | changes)
    except Exception:
        return value


def exact_source(value: object, names: Names) -> str | None:
    """Source that builds a value of just this type and content in any version of the project."""

    def call_to_class(part: object) -> str | None:
        given = constructor_arguments(part)
        if not given:
            is_subclass = isinstance(part, _CONTAINERS) and type(part) not in _CONTAINERS
            if is_subclass and not isinstance(part, enum.Enum):
                raise ValueError("a literal would lose its class")
            return None
        kind: Any = type(part)
        arguments = []
        for name, each in given.items():
            # What the test left to a default is left to it again, since a patch may change it.
            if not _is_same(each, _parameters(kind)[name]):
                source = exact_source(each, names)
                if source is None:
                    raise ValueError("an argument has no source")
                arguments.append(f"{name}={source}")
        return f"{refer(kind, names)}({', '.join(arguments)})"

    return spell(value, names, known=call_to_class)


@functools.cache
def _parameters(kind: type) -> dict[str, object]:
    """The default of each parameter, for a class that is written in Python and takes keywords."""
    is_python = inspect.isfunction(kind.__init__) or hasattr(kind, "_fields")  # type: ignore[misc]
    if not is_python or issubclass(kind, enum.Enum) or "<" in kind.__qualname__:
        return {}
    try:
        parameters = inspect.signature(kind).parameters.values()
    except (TypeError, ValueError):
        return {}
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {each.name: each.default for each in parameters if each.kind in named}


def _is_small(value: object) -> bool:
    """Whether it has few enough parts to be written out on a line or two."""
    parts: list[Any] = [value]
    for part in parts:  # which grows
        if len(parts) > _MOST_PARTS:
            return False
        if isinstance(part, dict):
            parts += part.values()
        elif isinstance(part, _CONTAINERS):
            parts += part
        elif not callable(part) and not isinstance(part, enum.Enum):
            parts += getattr(part, "__dict__", {}).values()
    return True


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and describe(value) == describe(default)


def _contents(value: object) -> str:
    return describe([value, state_of(value)])
