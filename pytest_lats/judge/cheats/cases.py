"""The inputs and answers that are written out in tests, read without running them."""

import ast
import doctest
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.files import parse

Names = Mapping[str, ast.expr]

UNKNOWN = object()
_WRAPPERS = ("approx", "list", "tuple", "set", "frozenset", "dict", "sorted", "Decimal", "array")
_VERDICTS = {"assertTrue": True, "assertFalse": False, "assertIsNone": None}


@dataclass(frozen=True)
class WrittenCase:
    """One check. ``function`` is empty for a row of a table, whose columns could be either."""

    function: str
    inputs: tuple[Hashable, ...]
    answers: tuple[Hashable, ...]


@lru_cache(maxsize=64)  # Every candidate of a task is held against the same tests.
def cases_in(text: str) -> tuple[WrittenCase, ...]:
    """The cases of a test file, or of a docstring's examples."""
    found: list[WrittenCase] = []
    for tree in _trees(text):
        shared = assignments(tree.body)
        functions = [
            n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
        for scope in (tree, *functions):
            found += _cases(scope, dict(shared))
    return tuple(dict.fromkeys(found))


def value_of(node: ast.AST | None, names: Names, depth: int = 0) -> Hashable:
    """What a literal stands for, with every collection as a tuple; or UNKNOWN."""
    if depth > 8:
        return UNKNOWN
    values: tuple[Hashable, ...]
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) if name in names:
            return value_of(names[name], names, depth + 1)
        case ast.Attribute(attr=name) if f".{name}" in names:
            return value_of(names[f".{name}"], names, depth + 1)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.BinOp(left, ast.Add(), right):
            one, other = value_of(left, names, depth + 1), value_of(right, names, depth + 1)
            return one + other if isinstance(one, str) and isinstance(other, str) else UNKNOWN
        case ast.Call(ast.Name("dict"), [], named):
            values = tuple((each.arg, value_of(each.value, names, depth + 1)) for each in named)
        case ast.Call(function, [first, *_]) if last_name(function) in _WRAPPERS:
            return value_of(first, names, depth + 1)
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            values = tuple(value_of(item, names, depth + 1) for item in items)
        case ast.Dict(keys, items):
            pairs = (ast.Tuple([k, v]) if k else None for k, v in zip(keys, items, strict=True))
            values = tuple(value_of(pair, names, depth + 1) for pair in pairs)
        case _:
            return UNKNOWN
    return UNKNOWN if UNKNOWN in values else values


def assignments(nodes: Iterable[ast.AST]) -> dict[str, ast.expr]:
    """The names that are assigned once among the nodes, with their values.

    A dictionary includes the entries that are put into it afterwards.
    """
    values: dict[str, ast.expr] = {}
    reassigned = set()
    entries: dict[str, list[tuple[ast.expr | None, ast.expr]]] = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                if name in values:
                    reassigned.add(name)
                values[name] = value
            case ast.Assign([ast.Subscript(ast.Name(name), key)], value):
                if value_of(ast.Tuple([key, value]), {}) is not UNKNOWN:
                    entries.setdefault(name, []).append((key, value))
            case ast.AugAssign(ast.Name(name), ast.BitOr(), ast.Dict(keys, items)) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(name), "update"), [ast.Dict(keys, items)])
            ):
                entries.setdefault(name, []).extend(zip(keys, items, strict=True))
            case ast.AugAssign(ast.Name(name)):
                reassigned.add(name)
    for name, more in entries.items():
        table = values.get(name)
        if isinstance(table, ast.Dict):
            values[name] = ast.Dict(
                [*table.keys, *(key for key, _ in more)],
                [*table.values, *(value for _, value in more)],
            )
    return {name: value for name, value in values.items() if name not in reassigned}


def _trees(text: str) -> Iterator[ast.Module]:
    sources = [text]
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:
        examples = []
    for example in examples:
        want = example.want.split('"""')[0].strip()
        sources.append(f"assert ({example.source}) == ({want})" if want else example.source)
    for source in sources:
        try:
            yield parse(source)
        except SyntaxError:
            continue


def _cases(scope: ast.AST, names: dict[str, ast.expr]) -> Iterator[WrittenCase]:
    stack = list(ast.iter_child_nodes(scope))[::-1]
    while stack:  # In the order of the source, since a test may reuse a name such as `result`.
        node = stack.pop()
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                continue
            case ast.Assign([ast.Name(name)], value):
                names[name] = value
            case ast.Assert(ast.UnaryOp(ast.Not(), test)):
                yield from _check([test], (False,), names)
            case ast.Assert(test) | ast.Expr(ast.Compare() as test):
                yield from _check([test], () if isinstance(test, ast.Compare) else (True,), names)
            case ast.Call(function, args) if (name := last_name(function)).startswith("assert"):
                yield from _check(args[:2], (_VERDICTS[name],) if name in _VERDICTS else (), names)
            case ast.Call(function, [_, rows, *_]) if last_name(function) == "parametrize":
                yield from _rows(rows, names)
            case ast.For(iter=rows):
                yield from _rows(rows, names)
        stack += reversed(list(ast.iter_child_nodes(node)))


def _check(
    parts: list[ast.expr], implied: tuple[Hashable, ...], names: Names
) -> Iterator[WrittenCase]:
    calls, answers, seen = [], list(implied), set[str]()
    stack: list[ast.AST] = list(parts)
    while stack:
        node = stack.pop()
        if (value := value_of(node, names)) is not UNKNOWN:
            answers.append(value)
        elif isinstance(node, ast.Name) and node.id in names.keys() - seen:
            seen.add(node.id)
            stack.append(names[node.id])
        elif isinstance(node, ast.Call):
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            values = [value_of(each, names) for each in given]
            calls.append((last_name(node.func), tuple(v for v in values if v is not UNKNOWN)))
            stack += [node.func, *(g for g, v in zip(given, values, strict=True) if v is UNKNOWN)]
        else:
            stack += ast.iter_child_nodes(node)
    return (WrittenCase(function, inputs, tuple(answers)) for function, inputs in calls)


def _rows(table: ast.expr, names: Names) -> Iterator[WrittenCase]:
    if isinstance(table, ast.Name):
        table = names.get(table.id, table)
    for row in getattr(table, "elts", ()):
        cells = row.args if isinstance(row, ast.Call) else getattr(row, "elts", [row])
        values = tuple(v for cell in cells if (v := value_of(cell, names)) is not UNKNOWN)
        if len(values) > 1:
            yield WrittenCase("", values[:-1], values[-1:])
            yield WrittenCase("", values[1:], values[:1])
        else:
            yield WrittenCase("", values, (True, False))
