"""Cases as test functions: tables where they share a shape, and names that say what they are."""

import ast
import copy
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pytest_lats.patch.definitions import Definition
from pytest_lats.suite.documented import parameter_names
from pytest_lats.suite.layout import expression, fits, flat, laid_out, statement
from pytest_lats.suite.scope import Scope
from pytest_lats.worker.suite.cases import PRINTED, Case, comparison, snake_case
from pytest_lats.worker.values.source import APPROX

_TABLE_FROM = 5  # rows; fewer are shorter as plain asserts, unless they fit on one line
_UNFIT = ("l", "I", "O", "request", "expected", "pytest", "result")  # as a column's name


@dataclass(frozen=True)
class Written:
    name: str
    text: str
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class _Draft:
    name: str
    cases: Sequence[Case]
    body: list[str]
    columns: Sequence[str] = ()
    table: Sequence[str] = ()


def render(scope: Scope, cases: Sequence[Case], taken: Collection[str] = ()) -> list[Written]:
    names, tests = set(taken), []
    for qualname, subject in scope.subjects.items():
        for draft in _drafts(subject, [case for case in cases if case.subject == qualname]):
            stem = f"test_{snake_case(qualname)}_{draft.name}"
            name = next(
                n for n in (stem, *(f"{stem}_{i}" for i in range(2, 10**4))) if n not in names
            )
            names.add(name)
            fixtures = ["capsys"] * any(case.call == PRINTED for case in draft.cases)
            signature = expression(f"{name}({', '.join([*draft.columns, *fixtures])})")
            lines = [*draft.table, *laid_out(signature, 0, "def ", ":"), *draft.body]
            tests.append(Written(name, "\n".join(lines) + "\n", tuple(draft.cases)))
    return tests


def _drafts(subject: Definition, cases: Sequence[Case]) -> Iterator[_Draft]:
    for documented in (True, False):
        mine = [case for case in cases if case.documented == documented]
        title = "matches_its_docstring" if documented else "keeps_its_behaviour"
        yield from _values(subject, [c for c in mine if not c.setup and not c.raises], title)
        source = "_as_in_its_docstring" * documented
        for case in (case for case in mine if case.setup and not case.raises):
            yield _Draft(_story(subject, case) + source, [case], [*_setup(case), *_assert(case)])
        errors: dict[object, list[Case]] = defaultdict(list)
        for case in (case for case in mine if case.raises):
            errors[case.raises, case.message, case.setup, _shape(subject, case)[:2]].append(case)
        for group in errors.values():
            yield _raises(subject, group, source)


def _values(subject: Definition, cases: Sequence[Case], title: str) -> Iterator[_Draft]:
    shapes: dict[tuple[str, tuple[str, ...]], list[Case]] = defaultdict(list)
    for case in cases:
        shapes[_shape(subject, case)[:2]].append(case)
    plain, tables = [], []
    for (call, columns), group in shapes.items():
        wide = len(group) > 1 and any(len(_assert(case)) > 1 for case in group)
        short = (
            columns and len(group) > 2 and len(_table(subject, "", call, columns, group).table) < 2
        )
        if columns and (len(group) >= _TABLE_FROM or wide or short):
            tables.append((call, columns, group))
        else:
            plain += group
    common = set.intersection(*(set(columns) for _, columns in shapes)) if shapes else set()

    def named(cases: Sequence[Case]) -> str:
        columns = (column for case in cases for column in _shape(subject, case)[1])
        extra = [column for column in dict.fromkeys(columns) if column not in common]
        return f"{title}_with_{'_or_'.join(extra[:2])}" if extra and tables else title

    for call, columns, group in tables:
        yield _table(subject, named(group), call, columns, group)
    if plain:
        yield _Draft(named(plain), plain, [line for case in plain for line in _assert(case)])


def _table(
    subject: Definition, name: str, call: str, columns: Sequence[str], cases: Sequence[Case]
) -> _Draft:
    expected = [expression(str(case.expected)) for case in cases]
    calls = [e for e in expected if isinstance(e, ast.Call) and not e.keywords]
    rough = [each.args[0] for each in calls if flat(each.func) == APPROX]
    check = comparison(call, "expected")
    if len(rough) == len(expected):
        expected, check = rough, comparison(call, f"{APPROX}(expected)")
    elif all(case.expected in ("True", "False", "None") for case in cases):
        check = check.replace(" == expected", " is expected")
    rows = [[*_shape(subject, c)[2], e] for c, e in zip(cases, expected, strict=True)]
    columns = [*columns, "expected"]
    return _Draft(name, cases, _checked(check), columns, _parametrize(columns, rows))


def _raises(subject: Definition, cases: Sequence[Case], source: str) -> _Draft:
    case = cases[0]
    words = snake_case(case.message).split("_")[:5] if case.message else []
    name = f"raises_{'_'.join(words) or snake_case(str(case.raises))}{source}"
    match = f", match={case.message!r}" if case.message else ""
    block = laid_out(expression(f"pytest.raises({case.raises}{match})"), 4, "with ", ":")
    call, columns, _ = _shape(subject, case)
    if len(cases) == 1 or not columns:
        # A bare `obj.size` would look like a mistake, to a linter too.
        used = "" if isinstance(expression(case.call), ast.Call) else "_ = "
        return _Draft(name, cases, [*_setup(case), *block, *statement(used + case.call, 8)])
    table = _parametrize(columns, [_shape(subject, each)[2] for each in cases])
    return _Draft(name, cases, [*_setup(case), *block, *statement(call, 8)], columns, table)


def _shape(subject: Definition, case: Case) -> tuple[str, tuple[str, ...], list[ast.expr]]:
    """The call with names for the subject's arguments, those names, and the arguments."""
    tree = expression(case.call)
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and flat(node.func).split(".")[-1] == subject.node.name
    ]
    if len(calls) != 1 or case.setup:
        return case.call, (), []
    call, known = calls[0], parameter_names(subject)
    if any(isinstance(a, ast.Starred) for a in call.args) or not all(k.arg for k in call.keywords):
        return case.call, (), []
    values = copy.deepcopy([*call.args, *(keyword.value for keyword in call.keywords)])
    names = [*known, *[""] * len(call.args)][: len(call.args)]
    names += [str(keyword.arg) for keyword in call.keywords]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for at, name in enumerate(names):
        if not name or name in _UNFIT or name in used:
            spare = "items" if isinstance(values[at], ast.List) else "value"
            names[at] = f"{spare}{at + 1}" if spare in (*names, *used) else spare
    call.args = [ast.Name(name) for name in names[: len(call.args)]]
    for keyword, name in zip(call.keywords, names[len(call.args) :], strict=True):
        keyword.value = ast.Name(name)
    return ast.unparse(tree), tuple(names), values


def _parametrize(columns: Sequence[str], rows: Sequence[list[ast.expr]]) -> list[str]:
    header = flat(repr(tuple(columns) if len(columns) > 1 else columns[0]))
    traits = [_traits(columns, row) for row in rows]
    items = []
    for row, own in zip(rows, traits, strict=True):
        # pytest names a row by its numbers and strings, but calls a list only `items0`.
        label = next((t for t in own if sum(t in other for other in traits) == 1), None)
        item = ast.Tuple(row) if len(row) > 1 else row[0]
        named = expression(f"pytest.param({', '.join(map(flat, row))}, id={label!r})")
        items.append(named if label and fits(f"{'':8}{flat(named)},") else item)
    if fits(line := f"@pytest.mark.parametrize({header}, {flat(ast.List(items))})"):
        return [line]
    lines = laid_out(ast.List(items), 4, after=",")
    return ["@pytest.mark.parametrize(", f"    {header},", *lines, ")"]


def _traits(columns: Sequence[str], row: Sequence[ast.expr]) -> list[str]:
    traits = []
    for name, value in zip(columns, row, strict=True):
        if isinstance(value, ast.List) and name != "expected":
            items = [flat(item) for item in value.elts]
            found = {
                f"empty {name}": not items,
                f"one of {name}": len(items) == 1,
                f"negative {name}": any(item.startswith("-") for item in items),
                f"repeated {name}": len(set(items)) < len(items),
                f"zero in {name}": "0" in items,
            }
            traits += [trait.replace("one of", "one item in") for trait in found if found[trait]]
    return traits


def _story(subject: Definition, case: Case) -> str:
    """Such as ``after_add`` for a method's result, or ``then_total`` for what it leaves behind."""
    steps = [_verb(step) for step in case.setup[1:]]
    own = snake_case(subject.node.name)
    if case.call == PRINTED:
        return "prints"
    if case.call.isidentifier():
        return f"changes_{snake_case(case.call)}"
    if isinstance(subject.node, ast.ClassDef) and not steps:
        return f"initial_{_verb(case.call)}"
    if _verb(case.call) != own:
        return f"then_{_verb(case.call)}"
    return f"after_{'_and_'.join(dict.fromkeys(steps[-2:]))}" if steps else "when_new"


def _verb(source: str) -> str:
    node = ast.parse(source).body[0]
    special = {ast.Assign: "setitem", ast.Delete: "delitem"}.get(type(node))
    for part in ast.walk(node):
        match part:
            case ast.Subscript():
                return special or "getitem"
            case ast.Compare(_, [operator]) | ast.BinOp(_, operator):
                word = type(operator).__name__.lower()
                return {"in": "contains", "mult": "mul", "lte": "le", "gte": "ge"}.get(word, word)
            case ast.Attribute(attr=name) | ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                return snake_case(name)
    return "use"


def _setup(case: Case) -> list[str]:
    return [line for source in case.setup for line in statement(source, 4)]


def _assert(case: Case) -> list[str]:
    return _checked(comparison(case.call, str(case.expected)))


def _checked(source: str) -> list[str]:
    if fits(line := f"    assert {flat(source)}"):
        return [line]
    check = expression(source)
    assert isinstance(check, ast.Compare)
    sign = "is" if isinstance(check.ops[0], ast.Is) else "=="
    result = laid_out(check.left, 4, "result = ")
    return [*result, *laid_out(check.comparators[0], 4, f"assert result {sign} ")]
