"""The values that code spells out, in one form for the tests and for the patch."""

import ast
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping

from pytest_lats.patch.definitions import last_name
from pytest_lats.phrases import shortened

Names = Mapping[str, ast.expr]  # one that is read as an attribute begins with a dot

UNKNOWN = object()
_WRAPPERS = ("approx", "list", "tuple", "set", "frozenset", "dict", "sorted", "Decimal", "array")
_DEEPEST = 8  # deeper than data that is written by hand, and an end to `a = b; b = a`


def value_of(node: ast.AST | None, names: Names, depth: int = 0) -> Hashable:
    """What a literal stands for, or UNKNOWN. Any collection is a tuple, of pairs if a dict."""
    items: list[ast.expr | None]
    match node if depth <= _DEEPEST else None:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return value_of(names.get(name), names, depth + 1)
        case ast.Attribute(attr=name):
            return value_of(names.get(f".{name}"), names, depth + 1)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.BinOp(left, ast.Add(), right):
            one, other = value_of(left, names, depth + 1), value_of(right, names, depth + 1)
            return one + other if isinstance(one, str) and isinstance(other, str) else UNKNOWN
        case ast.Call(ast.Name("dict"), [], named):
            items = [ast.Tuple([ast.Constant(each.arg), each.value]) for each in named]
        case ast.Call(function, [first, *_]) if last_name(function) in _WRAPPERS:
            return value_of(first, names, depth + 1)
        case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
            items = [*elements]
        case ast.Dict(keys, entries):
            items = [key and ast.Tuple([key, e]) for key, e in zip(keys, entries, strict=True)]
        case _:
            return UNKNOWN
    values = tuple(value_of(item, names, depth + 1) for item in items)
    return UNKNOWN if UNKNOWN in values else values


def assignments(nodes: Iterable[ast.AST]) -> dict[str, ast.expr]:
    """The names that are assigned once among the nodes, with their values.

    A dictionary includes the entries that are put into it afterwards.
    """
    values: dict[str, ast.expr] = {}
    times = Counter[str]()
    added = defaultdict(list)
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                values[name] = value
                times[name] += 1
            case ast.Assign([ast.Subscript(ast.Name(name), key)], value):
                added[name].append(ast.Dict([key], [value]))
            case ast.AugAssign(ast.Name(name), ast.BitOr(), ast.Dict() as more) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(name), "update"), [ast.Dict() as more])
            ):
                added[name].append(more)
            case ast.AugAssign(ast.Name(name)):
                times[name] += 1
    for name, parts in added.items():
        for more in parts:
            table = values.get(name)
            if isinstance(table, ast.Dict) and value_of(more, {}) is not UNKNOWN:
                values[name] = ast.Dict(table.keys + more.keys, table.values + more.values)
    return {name: value for name, value in values.items() if times[name] == 1}


def is_plain(value: Hashable) -> bool:
    """Whether any function might give this value, so that it is no sign of the tests."""
    return value in (None, 0, 1, -1, "", ())


def shown(value: Hashable) -> str:
    return shortened(repr(value), 40)
