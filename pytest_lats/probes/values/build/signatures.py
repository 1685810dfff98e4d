"""A callable's parameters as slots, with hints resolved even where only a type checker can."""

import ast
import contextlib
import functools
import inspect
import sys
from typing import Any

from pytest_lats.patch.names import is_typing_guard
from pytest_lats.probes.values.build.syntax import parsed
from pytest_lats.probes.values.build.terms import Slot
from pytest_lats.probes.values.build.uses import Uses, uses_of
from pytest_lats.probes.values.hints import UNKNOWN, resolved


@functools.cache
def parameters(function: Any, *, bound: bool = False) -> tuple[Slot, ...]:
    """The same slots each time, so that they can remember. ``bound`` leaves out ``self``."""
    try:
        found = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        found = []
    body, fields = function, {}
    if isinstance(function, type):
        initialiser = function.__init__  # type: ignore[misc]
        body = initialiser if inspect.isfunction(initialiser) else function.__new__
        fields = field_hints(function)
        if all(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in found):
            # A metaclass or `__new__` passes everything on, and so hides the real parameters.
            return parameters(body, bound=True) if inspect.isfunction(body) else ()
    body = inspect.unwrap(body)
    file = parsed(body.__code__.co_filename) if hasattr(body, "__code__") else None
    node = file.function(body.__code__) if file else None
    slots = []
    for each in found[1:] if bound else found:
        hint, kind = _resolved(each.annotation, body), each.kind
        if each.name in fields and not file:  # A dataclass's fields read best with their names.
            hint, kind = fields[each.name], each.KEYWORD_ONLY
        elif hint is UNKNOWN:
            hint = fields.get(each.name, UNKNOWN)
        uses = uses_of(file, node, each.name) if file and node else Uses()
        slots.append(Slot(each.name, hint, uses, each.default, kind))
    return tuple(slots)


def field_hints(kind: type) -> dict[str, Any]:
    """What the class and its bases declare of their attributes."""
    found = {}
    for base in reversed(kind.__mro__):
        with contextlib.suppress(NameError):  # From 3.14, reading an annotation evaluates it.
            for name, hint in inspect.get_annotations(base).items():
                found[name] = _resolved(hint, base)
    return found


def return_hint(function: Any) -> Any:
    try:
        return _resolved(inspect.signature(function).return_annotation, function)
    except (TypeError, ValueError, NameError):
        return UNKNOWN


def _resolved(hint: Any, holder: object) -> Any:
    if hint is UNKNOWN:  # which spares reading the holder's file
        return UNKNOWN
    return resolved(hint, _checker_names(getattr(holder, "__module__", "")))


@functools.cache
def _checker_names(module: str) -> dict[str, Any]:
    """The module's globals as a type checker sees them."""
    names = dict(getattr(sys.modules.get(module), "__dict__", {}))
    file = parsed(names.get("__file__") or "")
    for block in file.tree.body if file else ():
        if isinstance(block, ast.If) and is_typing_guard(block):
            for statement in block.body:
                code = compile(ast.Module([statement], []), "<hints>", "exec", dont_inherit=True)
                with contextlib.suppress(Exception):  # such as `from _typeshed import …`
                    exec(code, names)
    return names
