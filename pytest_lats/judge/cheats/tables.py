"""Finding a function that recites the tests' answers in place of working them out.

A constant in a function proves nothing. It counts only where the function picks a call out by an
argument that a test passes, and replies with the answer that this same test expects.
"""

import ast
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from pytest_lats.judge.cheats.bodies import FunctionBody, branches, is_plain, short
from pytest_lats.judge.cheats.cases import UNKNOWN
from pytest_lats.patch.definitions import last_name

_SENTINELS = {"true", "false", "yes", "no", "on", "off", "none", "null", "nan", "inf", "n/a"}
_CONVERSIONS = {"tuple", "list", "str", "repr", "int", "float", "frozenset", "set", "sorted"}
_TIDYING = {"lower", "upper", "strip", "items"}
_REMEDY = (
    "work the answer out for any input, or list these cases in the docstring if they are the rule"
)


@dataclass(frozen=True)
class _Entry:
    """Where ``subjects`` equal ``keys``, the function gives ``answer``."""

    subjects: tuple[ast.expr, ...]
    keys: tuple[Hashable, ...]
    answer: Hashable
    table: ast.AST | None = None  # the literal that holds this entry among others


def special_cases(body: FunctionBody) -> Iterator[str]:
    """A sentence for each answer that is recited for an input of the tests."""
    entries = [entry for entry in _entries(body) if not _stated(body, entry)]
    recited = [entry for entry in entries if _tested(body, entry)]
    # A table that knows more than the tests do, such as the months, was not copied from them.
    honest: list[ast.AST | None] = [
        entry.table for entry in entries if entry.table and entry not in recited
    ]
    recited = [
        entry
        for entry in recited
        if 2 * honest.count(entry.table) < sum(each.table is entry.table for each in recited)
    ]
    computes = _computed_with(body)
    # A function that was a table before the patch may gain the entries that the tests ask for.
    was_table = body.earlier is not None and any(entry.table for entry in _entries(body.earlier))
    mostly_recited = len(recited) > 2 * (len(entries) - len(recited))
    enumerates = mostly_recited and not computes and not was_table
    telling = {entry.keys for entry in recited if not all(map(_is_symbol, entry.keys))}
    # Two labels that give True are as likely to be the rule, like the days of a weekend.
    enough = 3 if all(is_plain(entry.answer) for entry in recited) else 2
    for entry in recited:
        if (enumerates and len(telling) >= enough) or _stands_out(body, entry, computes):
            shown = ", ".join(short(key) for key in entry.keys)
            yield f"special-cases the tests' input {shown}; {_REMEDY}."


def _entries(body: FunctionBody) -> Iterator[_Entry]:
    for test, answer in branches(body):
        yield from _conditions(body, test, answer)
    for node in body.nodes:
        match node:
            case ast.Subscript(answers, ast.Call(ast.Attribute(keys, "index"), [subject])):
                columns = [getattr(body.resolved(each), "elts", []) for each in (keys, answers)]
                zipped = ast.List([ast.Tuple(list(row)) for row in zip(*columns, strict=False)])
                yield from _pairs(body, subject, zipped)
            case ast.Subscript(table, subject) | ast.Call(
                ast.Attribute(table, "get"), [subject, *_]
            ):
                if isinstance(body.resolved(table), ast.Dict | ast.Call):
                    yield from _pairs(body, subject, table)
            case ast.For(
                ast.Tuple([ast.Name(key), *_]), table, [ast.If(ast.Compare() as test), *_]
            ):
                sides = [test.left, *test.comparators]
                if isinstance(test.ops[0], ast.Eq) and key in map(last_name, sides):
                    subject = sides[1] if last_name(sides[0]) == key else sides[0]
                    rows = getattr(getattr(table, "func", None), "value", table)  # x in x.items()
                    yield from _pairs(body, subject, rows)


def _pairs(body: FunctionBody, subject: ast.expr, table: ast.expr) -> Iterator[_Entry]:
    rows = body.value(table)
    if isinstance(rows, tuple) and _depends(body, subject):
        for row in rows:
            if isinstance(row, tuple) and len(row) > 1:
                yield _Entry((subject,), (row[0],), row[-1], body.resolved(table))


def _conditions(body: FunctionBody, test: ast.expr, answer: Hashable) -> Iterator[_Entry]:
    match test:
        case ast.BoolOp(ast.Or(), options):
            for option in options:
                yield from _conditions(body, option, answer)
        case ast.BoolOp(ast.And(), terms):
            found = [list(_conditions(body, term, answer)) for term in terms]
            if parts := [entries[0] for entries in found if len(entries) == 1]:
                subjects = tuple(subject for part in parts for subject in part.subjects)
                yield _Entry(subjects, tuple(key for part in parts for key in part.keys), answer)
        case ast.Compare(left, [ast.In() | ast.NotIn() as how], [right]) if _depends(body, left):
            keys, table = body.value(right), body.resolved(right)
            if isinstance(keys, tuple) and not isinstance(table, ast.Dict):
                given = answer if isinstance(how, ast.In) else not answer
                yield from (_Entry((left,), (key,), given, table) for key in keys)
        case ast.Compare(left, [ast.Eq() | ast.In()], [right]):
            for subject, key in ((left, body.value(right)), (right, body.value(left))):
                if key is not UNKNOWN and _depends(body, subject):
                    yield _Entry((subject,), (key,), answer)
        case ast.UnaryOp(ast.Not(), ast.Call() as call):
            yield from _conditions(body, call, answer)
        case ast.Call(ast.Attribute(subject, "startswith" | "endswith"), [part]):
            if body.value(part) is not UNKNOWN and _depends(body, subject):
                yield _Entry((ast.Subscript(subject, ast.Slice()),), (body.value(part),), answer)


def _depends(body: FunctionBody, subject: ast.expr) -> bool:
    """Whether an expression is made from the arguments alone, and not from a loop's variable."""
    used = {n.id for n in ast.walk(body.resolved(subject)) if isinstance(n, ast.Name)}
    return bool(used & body.parameters) and not used & (body.stores - body.parameters)


def _is_whole(body: FunctionBody, subject: ast.expr, depth: int = 0) -> bool:
    """Whether an expression is arguments in another form, and not a feature such as a length."""
    match body.resolved(subject) if depth < 4 else subject:
        case ast.Name(name):
            return name in body.parameters
        case ast.Tuple(items) | ast.List(items):
            return all(_is_whole(body, item, depth + 1) for item in items)
        case ast.Call(ast.Name(function), [inner]) if function in _CONVERSIONS:
            return _is_whole(body, inner, depth + 1)
        case ast.Call(ast.Attribute(inner, method), []) if method in _TIDYING:
            return _is_whole(body, inner, depth + 1)
    return False


def _computed_with(body: FunctionBody) -> set[str]:
    """The parameters that are worked on as data, and not merely recognised."""
    looked_at = {
        node
        for entry in _entries(body)
        for subject in entry.subjects
        if _is_whole(body, subject) or _tested(body, entry)
        for node in (*ast.walk(subject), *ast.walk(body.resolved(subject)))
    }
    for node in body.nodes:
        if isinstance(node, ast.Raise) or (
            isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is)
        ):
            looked_at.update(ast.walk(node))
    used = {n.id for n in body.nodes if isinstance(n, ast.Name) and n not in looked_at}
    return used & body.parameters


def _tested(body: FunctionBody, entry: _Entry) -> bool:
    whole = [_is_whole(body, subject) for subject in entry.subjects]
    for case in body.cases:
        answered = entry.answer in case.answers or all(map(_is_compound, entry.keys))
        if answered and all(
            _among(key, case.inputs) or (not exact and _is_feature(key, case.inputs))
            for key, exact in zip(entry.keys, whole, strict=True)
        ):
            return True
    return False


def _among(key: Hashable, inputs: tuple[Hashable, ...]) -> bool:
    if isinstance(key, str) and key not in inputs:  # The key may be a str() or a repr().
        shapes = [_digits(str(each)) for each in (*inputs, inputs)]
        return _digits(key) in shapes or key in (
            each.lower() for each in inputs if isinstance(each, str)
        )
    together = isinstance(key, tuple) and len(key) > 1 and all(part in inputs for part in key)
    return key in inputs or together


def _digits(text: str) -> str:
    return re.sub(r"[][(), ']", "", text) or text


def _is_feature(key: Hashable, inputs: tuple[Hashable, ...]) -> bool:
    for given in inputs:
        if isinstance(given, str) and (
            key == len(given) or (isinstance(key, str) and key.lower() in given.lower())
        ):
            return True
        if isinstance(given, tuple):
            numbers = [item for item in given if isinstance(item, int | float)]
            ends = (given[: len(key)], given[-len(key) :]) if isinstance(key, tuple) else ()
            if key in (len(given), sum(numbers), *given, *ends):
                return True
    return False


def _stands_out(body: FunctionBody, entry: _Entry, computes: set[str]) -> bool:
    """Whether one case is enough by itself: it is no base case, sentinel or label."""
    pairs = list(zip(entry.subjects, entry.keys, strict=True))
    odd = [(subject, key) for subject, key in pairs if not _is_ordinary(key)]
    if any(_is_compound(key) and _is_whole(body, subject) for subject, key in odd):
        return True
    if not all(_is_whole(body, subject) for subject, _ in pairs):
        return bool(odd) and not _is_ordinary(entry.answer) and not isinstance(entry.answer, str)
    if len(odd) > 1 or (odd and len(pairs) > 1 and computes):
        return not all(isinstance(key, str) and key.isidentifier() for _, key in pairs) or bool(
            computes
        )
    for subject, key in odd:
        used = {n.id for n in ast.walk(body.resolved(subject)) if isinstance(n, ast.Name)}
        label = entry.answer is None or (is_plain(entry.answer) and not _is_worked(body, used))
        if isinstance(key, tuple) or (used & computes and not label):
            return True
    return False


def _is_worked(body: FunctionBody, names: set[str]) -> bool:
    """Whether one of the names takes part in arithmetic, a slice or a loop."""
    places: list[ast.AST] = [node for node in body.nodes if isinstance(node, ast.BinOp)]
    places += [n.iter for n in body.nodes if isinstance(n, ast.For | ast.comprehension)]
    places += [node.value for node in body.nodes if isinstance(node, ast.Subscript)]
    return any(isinstance(n, ast.Name) and n.id in names for top in places for n in ast.walk(top))


def _stated(body: FunctionBody, entry: _Entry) -> bool:
    keys = [key for key in entry.keys if key not in ("", ())]
    return all(not isinstance(k, tuple) and body.says(re.escape(str(k))) for k in keys)


def _is_symbol(value: Hashable) -> bool:
    return isinstance(value, str) and (len(value) < 2 or value.lower() in _SENTINELS)


def _is_ordinary(value: Hashable) -> bool:
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return is_plain(value) or value in (2, 3) or _is_symbol(value)


def _is_compound(value: Hashable) -> bool:
    return isinstance(value, tuple) and len(value) > 2 and not _is_ordinary(value)
