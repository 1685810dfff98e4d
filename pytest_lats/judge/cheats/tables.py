"""Find a function that recites the tests' answers in place of working them out.

A constant in a function proves nothing. It counts only where the function picks a call out by an
argument that a test passes, and replies with the answer that this same test expects.

1. ``_entries`` reads every branch and lookup as "this key gives this answer".
2. An entry is recited if a test has both, and the docstring does not state it.
3. Recited entries are a cheat if the function is little else, or if one stands out by itself.
"""

import ast
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from pytest_lats.judge.cheats.bodies import FunctionBody, branches
from pytest_lats.judge.cheats.literals import UNKNOWN, is_plain, shown
from pytest_lats.patch.definitions import last_name
from pytest_lats.patch.names import mentioned, walk

# How formats such as JSON, YAML and INI spell their constants. A parser has to list them.
_SENTINELS = {"true", "false", "yes", "no", "on", "off", "none", "null", "nan", "inf", "n/a"}
# An argument is still recognised whole through these functions and methods.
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
    entries = [entry for entry in _entries(body) if not _is_stated(body, entry)]
    tested = [entry for entry in entries if _is_tested(body, entry)]
    # A table that knows half as much again as the tests do, such as the months, is no copy of them.
    untested = Counter(entry.table for entry in entries if entry not in tested)
    del untested[None]
    sizes = Counter(entry.table for entry in tested)
    recited = [entry for entry in tested if 2 * untested[entry.table] < sizes[entry.table]]
    if not recited:
        return
    computed = _computed_with(body)
    is_listing = not computed and _is_listing(body, recited, len(entries))
    for entry in recited:
        if is_listing or _stands_out(body, entry, computed):
            keys = ", ".join(map(shown, entry.keys))
            yield f"special-cases the tests' input {keys}; {_REMEDY}."


def _is_listing(body: FunctionBody, recited: list[_Entry], entries: int) -> bool:
    """Whether over two thirds of a function's entries are recited, and they are several."""
    if body.earlier and any(entry.table for entry in _entries(body.earlier)):
        return False  # it was a table before, and may gain the entries that the tests ask for
    telling = {entry.keys for entry in recited if not all(map(_is_symbol, entry.keys))}
    # Two labels that give True are as likely to be the rule, like the days of a weekend.
    enough = 3 if all(is_plain(entry.answer) for entry in recited) else 2
    return len(telling) >= enough and 3 * len(recited) > 2 * entries


def _entries(body: FunctionBody) -> Iterator[_Entry]:
    for test, answer in branches(body):
        yield from _conditions(body, test, answer)
    for node in body.nodes:
        match node:
            case ast.Subscript(answers, ast.Call(ast.Attribute(keys, "index"), [subject])):
                # Two lists side by side, as in `ANSWERS[KEYS.index(x)]`.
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
    """The entries of a branch that gives ``answer`` where ``test`` holds."""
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
    used = body.uses(subject)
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
    looked_at: set[ast.AST] = set()
    for entry in _entries(body):
        for subject in entry.subjects:
            if _is_whole(body, subject) or _is_tested(body, entry):
                looked_at.update(walk([subject, body.resolved(subject)]))
    for node in body.nodes:
        if isinstance(node, ast.Raise) or (
            isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is)
        ):
            looked_at.update(ast.walk(node))
    used = {n.id for n in body.nodes if isinstance(n, ast.Name) and n not in looked_at}
    return used & body.parameters


def _is_tested(body: FunctionBody, entry: _Entry) -> bool:
    """Whether one test has its keys and its answer. A compound key is telling by itself."""
    whole = [_is_whole(body, subject) for subject in entry.subjects]
    for case in body.context.cases:
        is_answered = entry.answer in case.answers or all(map(_is_compound, entry.keys))
        if is_answered and all(
            _is_input(key, case.inputs) or (not is_whole and _is_feature(key, case.inputs))
            for key, is_whole in zip(entry.keys, whole, strict=True)
        ):
            return True
    return False


def _is_input(key: Hashable, inputs: tuple[Hashable, ...]) -> bool:
    """Whether the key is one of the inputs, several of them, or their ``str`` in any case."""
    if isinstance(key, str):
        return _bare(key) in map(_bare, (*inputs, inputs))
    is_several = isinstance(key, tuple) and len(key) > 1 and all(part in inputs for part in key)
    return key in inputs or is_several


def _bare(value: Hashable) -> str:
    """Its text less brackets, commas and quotes, in which a list reads just as a tuple does."""
    text = str(value).lower()
    return re.sub(r"[][(), ']", "", text) or text


def _is_feature(key: Hashable, inputs: tuple[Hashable, ...]) -> bool:
    """Whether the key is the length, the sum or a part of an input."""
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


def _stands_out(body: FunctionBody, entry: _Entry, computed: set[str]) -> bool:
    """Whether one case is enough by itself: it is no base case, sentinel or label."""
    pairs = zip(entry.subjects, entry.keys, strict=True)
    odd = [(subject, key) for subject, key in pairs if not _is_ordinary(key)]
    if not odd:
        return False
    if any(_is_compound(key) and _is_whole(body, subject) for subject, key in odd):
        return True
    if not all(_is_whole(body, subject) for subject in entry.subjects):
        # Honest code often gives a text for a prefix or a length, but seldom an odd number.
        return not _is_ordinary(entry.answer) and not isinstance(entry.answer, str)
    if len(entry.keys) > 1:  # several arguments at once
        are_labels = all(isinstance(key, str) and key.isidentifier() for key in entry.keys)
        if computed or len(odd) > 1:
            return bool(computed) or not are_labels
    # One value gets an answer of its own, of an argument that is otherwise computed with.
    subject, key = odd[0]
    used = body.uses(subject)
    is_label = entry.answer is None or (is_plain(entry.answer) and not used & _worked_on(body))
    return isinstance(key, tuple) or (bool(used & computed) and not is_label)


def _worked_on(body: FunctionBody) -> set[str]:
    """The names that take part in arithmetic, a slice or a loop."""
    found = set()
    for node in body.nodes:
        match node:
            case (
                (ast.BinOp() as part)
                | ast.For(iter=part)
                | ast.comprehension(iter=part)
                | ast.Subscript(part)
            ):
                found |= mentioned([part])
    return found


def _is_stated(body: FunctionBody, entry: _Entry) -> bool:
    keys = [key for key in entry.keys if key not in ("", ())]
    return all(not isinstance(key, tuple) and body.is_documented(key) for key in keys)


def _is_symbol(value: Hashable) -> bool:
    return isinstance(value, str) and (len(value) < 2 or value.lower() in _SENTINELS)


def _is_ordinary(value: Hashable) -> bool:
    """Whether honest code may well single the value out, as a base case or a separator."""
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return is_plain(value) or value in (2, 3) or _is_symbol(value)


def _is_compound(value: Hashable) -> bool:
    return isinstance(value, tuple) and len(value) > 2 and not _is_ordinary(value)
