"""Source that a person wrote, as terms, so that its parts can be varied and used elsewhere."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any

from pytest_lats.probes.values.build.scalars import SCALARS
from pytest_lats.probes.values.build.signatures import parameters
from pytest_lats.probes.values.build.terms import Slot, Term
from pytest_lats.probes.values.hints import UNKNOWN

Evaluate = Callable[[str], Any]  # gives an expression's value, or UNKNOWN

_BRACKETS = {ast.List: ("[", "]"), ast.Tuple: ("(", ")"), ast.Set: ("{", "}")}


def read_statement(source: str, evaluate: Evaluate) -> Term:
    match ast.parse(source).body[0]:
        case ast.Expr(value):
            return read_value(value, evaluate)
        case ast.Assign([ast.Name(name)], value):
            return Term(f"{name} = ", (read_value(value, evaluate),))
        case ast.Assign([ast.Subscript(holder, index)], value):
            parts = read_value(index, evaluate), read_value(value, evaluate)
            return Term(f"{ast.unparse(holder)}[", parts, joint="] = ")
    return Term(source)


def read_value(node: ast.expr, evaluate: Evaluate, slot: Slot | None = None) -> Term:
    return replace(_read(node, evaluate, slot), slot=slot)


def _read(node: ast.expr, evaluate: Evaluate, slot: Slot | None) -> Term:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            opening, closing = _BRACKETS[type(node)]
            inner = slot.item() if slot and slot.hint is UNKNOWN else None
            return Term(opening, tuple(read_value(i, evaluate, inner) for i in items), closing)
        case ast.Dict(keys, values) if None not in keys:
            entries = (
                replace(read_value(value, evaluate), label=f"{ast.unparse(key)}: ")
                for key, value in zip(keys, values, strict=True)
                if key
            )
            return Term("{", tuple(entries), "}")
        case ast.Call():
            return _read_call(node, evaluate)
    try:
        return Term(ast.unparse(node), value=ast.literal_eval(node))
    except (ValueError, TypeError):
        return Term(ast.unparse(node))


def _read_call(node: ast.Call, evaluate: Evaluate) -> Term:
    name = ast.unparse(node.func)
    callee = evaluate(name)
    if any(callee is kind for kind in SCALARS) and "(" not in ast.unparse(node)[len(name) + 1 :]:
        return Term(ast.unparse(node), value=evaluate(ast.unparse(node)))  # such as a date
    slots: tuple[Slot, ...] = ()
    if inspect.ismethod(callee):
        slots = parameters(callee.__func__, bound=True)
    elif callee is not UNKNOWN and issubclass(type(callee), type | FunctionType):
        slots = parameters(callee)
    placed = [slot for slot in slots if slot.kind is not inspect.Parameter.KEYWORD_ONLY]
    by_name = {slot.name: slot for slot in slots}
    parts = [
        read_value(argument, evaluate, placed[min(at, len(placed) - 1)] if placed else None)
        for at, argument in enumerate(node.args)
    ]
    for keyword in node.keywords:
        value = read_value(keyword.value, evaluate, by_name.get(keyword.arg or ""))
        parts.append(replace(value, label=f"{keyword.arg}=" if keyword.arg else "**"))
    head = f"({name})(" if isinstance(node.func, ast.Lambda) else f"{name}("
    return Term(head, tuple(parts), ")", parameters=slots)
