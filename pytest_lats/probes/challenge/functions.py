"""Find the functions of a module, under names that are the same in another run.

A decorator may hide a function in a closure, a property or an attribute, so those are searched.
"""

import importlib
import inspect
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pytest_lats.probes.challenge.messages import Callee

_DEEPEST = 6  # classes and decorators around a function, which may refer to each other
_WRAPPED = ("__func__", "__wrapped__", "func", "callback")


def functions_of(module: str) -> dict[str, types.FunctionType]:
    """Each function and method under its decorators, which is where its arguments are recorded."""
    namespace = vars(importlib.import_module(module))
    found = {}
    for value in list(namespace.values()):
        for suffix, function in _within(value, module, 0):
            # A wrapper takes the name of what it wraps, but its code keeps its own.
            is_named = function.__qualname__.rpartition(".")[2] == function.__code__.co_name
            if function.__globals__ is namespace and is_named and "<" not in function.__qualname__:
                found[function.__qualname__ + suffix] = function
    return found


def callee_of(module: str, qualname: str, function: types.FunctionType) -> Callee:
    member = decorated(module, function)
    return Callee(
        module,
        qualname,
        is_method="." in function.__qualname__ and not isinstance(member, staticmethod),
        is_property=type(member).__name__.endswith("property"),
        is_async=inspect.iscoroutinefunction(function),
    )


def decorated(module: str, function: types.FunctionType) -> object:
    """What its module or its class holds under the function's name."""
    member: object = importlib.import_module(module)
    for part in function.__qualname__.split("."):
        member = inspect.getattr_static(member, part, None)
    return member


def _within(value: Any, module: str, depth: int) -> Iterator[tuple[str, types.FunctionType]]:
    kind = type(value)  # isinstance would wake a lazy proxy up
    inner: list[object] = []
    if depth > _DEEPEST or issubclass(kind, types.ModuleType):
        return
    if kind is types.FunctionType:
        yield "", value
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                if type(cell.cell_contents) is types.FunctionType:
                    inner.append(cell.cell_contents)
    if issubclass(kind, type):
        inner += vars(value).values() if value.__module__ == module else ()
    elif issubclass(kind, property):
        inner.append(value.fget)
        yield from ((".setter", each) for _, each in _within(value.fset, module, depth + 1))
    elif kind in (staticmethod, classmethod):
        inner.append(value.__func__)
    elif callable(value) or hasattr(kind, "__get__"):
        inner += (inspect.getattr_static(value, name, None) for name in _WRAPPED)
    for each in inner:
        if each is not None:
            yield from _within(each, module, depth + 1)
