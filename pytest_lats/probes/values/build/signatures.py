"""A callable's parameters as slots, with hints resolved even where only a type checker can."""

import ast
import contextlib
import functools
import inspect
import sys
import types
import typing
from typing import Any

from pytest_lats.probes.values.build.syntax import parsed
from pytest_lats.probes.values.build.terms import UNKNOWN, Slot
from pytest_lats.probes.values.build.uses import Uses, uses_of


@functools.cache
def parameters(function: Any, *, bound: bool = False) -> tuple[Slot, ...]:
    """The same slots each time, so that they can remember. ``bound`` leaves out ``self``."""
    try:
        found = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        found = []
    body = function
    if isinstance(function, type):
        body = _constructor(function)
        if all(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in found):
            return parameters(body, bound=True) if inspect.isfunction(body) else ()
    body = inspect.unwrap(body)
    fields = field_hints(function) if isinstance(function, type) else {}
    is_generated = not parsed(getattr(_code(body), "co_filename", ""))
    slots = []
    for each in found[1:] if bound else found:
        hint = resolved(each.annotation, getattr(body, "__module__", None) or "")
        if hint is UNKNOWN or is_generated:
            hint = fields.get(each.name, hint)
        # The fields of a dataclass or the like read best with their names.
        kind = each.KEYWORD_ONLY if is_generated and each.name in fields else each.kind
        slots.append(Slot(each.name, hint, _uses(body, each.name), each.default, kind))
    return tuple(slots)


def field_hints(kind: type) -> dict[str, Any]:
    """What the class and its bases declare of their attributes."""
    found = {}
    for base in reversed(kind.__mro__):
        with contextlib.suppress(NameError):  # from 3.14, reading an annotation evaluates it
            for name, hint in inspect.get_annotations(base).items():
                found[name] = resolved(hint, base.__module__)
    return found


def return_hint(function: Any) -> Any:
    try:
        return resolved(inspect.signature(function).return_annotation, function.__module__)
    except (TypeError, ValueError, NameError):
        return UNKNOWN


def resolved(hint: Any, module: str) -> Any:
    """The hint with its strings evaluated, or UNKNOWN."""
    if hint is UNKNOWN:
        return UNKNOWN
    holder = types.SimpleNamespace(__annotations__={"hint": hint})
    try:
        return typing.get_type_hints(holder, checker_names(module))["hint"]
    except Exception:  # a hint is any expression, and may name what is not installed
        return UNKNOWN


@functools.cache
def checker_names(module: str) -> dict[str, Any]:
    """The module's globals as a type checker sees them."""
    names = dict(getattr(sys.modules.get(module), "__dict__", {}))
    file = parsed(names.get("__file__") or "", containing=b"TYPE_CHECKING")
    for block in file.tree.body if file else ():
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING"):
            for statement in block.body:
                code = compile(ast.Module([statement], []), "<hints>", "exec", dont_inherit=True)
                with contextlib.suppress(Exception):  # such as `from _typeshed import …`
                    exec(code, names)
    return names


def _constructor(kind: type) -> Any:
    initialiser = kind.__init__  # type: ignore[misc]
    return initialiser if inspect.isfunction(initialiser) else kind.__new__


def _code(function: Any) -> Any:
    return getattr(function, "__code__", None)


def _uses(function: Any, name: str) -> Uses:
    code = _code(function)
    file = parsed(code.co_filename) if code else None
    node = file.function(code) if file else None
    return uses_of(file, node, name) if file and node else Uses()
