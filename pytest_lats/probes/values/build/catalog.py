"""What the project has to offer as an argument: its classes, constants and factories."""

import dis
import functools
import inspect
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_lats.probes.values.build.signatures import field_hints, parameters, return_hint
from pytest_lats.probes.values.hints import UNKNOWN


@dataclass(frozen=True, eq=False)
class Catalog:
    modules: Sequence[types.ModuleType]  # the nearest first

    @functools.cached_property
    def classes(self) -> list[type]:
        found = [value for value in self._defined if isinstance(value, type)]
        for kind in found:  # which grows
            for each in vars(kind).values():
                if isinstance(each, type) and each.__qualname__.startswith(f"{kind.__qualname__}."):
                    found.append(each)
        return list(dict.fromkeys(found))

    def is_ours(self, thing: object) -> bool:
        home = getattr(thing, "__module__", None)
        return any(module.__name__ == home for module in self.modules)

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
        found = []
        for function in filter(inspect.isfunction, self._defined):
            # Resolving a hint is slow, so first look at its text.
            is_named = kind.__name__ in str(function.__annotations__.get("return"))
            if is_named and return_hint(function) is kind:
                found.append(function)
        found = [each for each in found if all(slot.hint is not kind for slot in parameters(each))]
        for name, member in vars(kind).items() if self.is_ours(kind) else ():
            if isinstance(member, classmethod):
                hint = return_hint(member.__func__)
                if hint in (kind, UNKNOWN) or not isinstance(hint, type):  # such as `Self`
                    found.append(getattr(kind, name))
        return [function for function in found if not function.__name__.startswith("_")]

    @functools.cached_property
    def _defined(self) -> list[Any]:
        return [
            value
            for module in self.modules
            for value in vars(module).values()
            if issubclass(type(value), type | types.FunctionType)
            and value.__module__ == module.__name__
        ]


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
