"""What the project has to offer as an argument: its classes, constants and factories."""

import dis
import functools
import inspect
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_lats.probes.values.build.signatures import field_hints, parameters, return_hint


@dataclass(frozen=True, eq=False)
class Catalog:
    modules: Sequence[types.ModuleType]  # the nearest first

    @functools.cached_property
    def classes(self) -> list[type]:
        found = [value for value in self._defined() if isinstance(value, type)]
        for kind in found:  # which grows
            inner = (each for each in vars(kind).values() if isinstance(each, type))
            found += [
                each for each in inner if each.__qualname__.startswith(kind.__qualname__ + ".")
            ]
        return list(dict.fromkeys(found))

    def is_ours(self, thing: object) -> bool:
        return getattr(thing, "__module__", None) in self._names

    @functools.cache  # noqa: B019 (it lives as long as the process)
    def concrete(self, kind: type) -> list[type]:
        """The classes that can be called to get a ``kind``, itself first."""
        if is_protocol(kind):
            return self.having(frozenset(members(kind)))
        found = [kind, *(each for each in self.classes if kind in each.__mro__[1:])]
        found = [each for each in found if not inspect.isabstract(each)]
        return [each for each in found if not each.__name__.startswith("_")] or found

    @functools.cache  # noqa: B019
    def having(self, attributes: frozenset[str]) -> list[type]:
        usable = (k for k in self.classes if not inspect.isabstract(k) and not is_protocol(k))
        return [kind for kind in usable if attributes <= _attributes(kind)]

    @functools.cache  # noqa: B019
    def factories(self, kind: type) -> list[Any]:
        """The public functions and class methods that say they return a ``kind``."""
        functions = [value for value in self._defined() if inspect.isfunction(value)]
        named = (f for f in functions if kind.__name__ in str(f.__annotations__.get("return")))
        found = [f for f in named if return_hint(f) is kind and not _takes(f, kind)]
        for name, member in vars(kind).items() if self.is_ours(kind) else ():
            if isinstance(member, classmethod) and _may_return(member.__func__, kind):
                found.append(getattr(kind, name))
        return [function for function in found if not function.__name__.startswith("_")]

    @functools.cached_property
    def _names(self) -> set[str]:
        return {module.__name__ for module in self.modules}

    def _defined(self) -> Iterator[Any]:
        for module in self.modules:
            for value in list(vars(module).values()):
                is_definition = issubclass(type(value), type | types.FunctionType)
                if is_definition and value.__module__ == module.__name__:
                    yield value


def is_protocol(kind: type) -> bool:
    return bool(vars(kind).get("_is_protocol"))


def members(kind: type) -> list[str]:
    """What something must have to stand in for a protocol or an abstract class."""
    bases = (base for base in kind.__mro__ if base.__module__ not in ("typing", "builtins", "abc"))
    names = [*field_hints(kind), *(name for base in bases for name in vars(base))]
    return [name for name in dict.fromkeys(names) if name == "__call__" or name[0] != "_"]


@functools.cache
def _attributes(kind: type) -> set[str]:
    """Those of the class, and those that its constructors set."""
    found = {*dir(kind), *field_hints(kind)}
    for base in kind.__mro__:
        if inspect.isfunction(initialiser := vars(base).get("__init__")):
            steps = dis.get_instructions(initialiser)
            found.update(step.argval for step in steps if step.opname == "STORE_ATTR")
    return found


def _takes(function: Any, kind: type) -> bool:
    return any(slot.hint is kind for slot in parameters(function))


def _may_return(method: Any, kind: type) -> bool:
    hint = return_hint(method)
    return hint in (kind, inspect.Parameter.empty) or not isinstance(hint, type)
