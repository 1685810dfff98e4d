"""Cases as test functions: one for each behaviour, with a table where cases share a shape."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_lats.patch.definitions import Definition
from pytest_lats.probes.suite.cases import Case, comparison
from pytest_lats.probes.suite.properties import Property
from pytest_lats.probes.values.source import APPROX
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.writing.layout import expression, fits, flat, laid_out, statement
from pytest_lats.suite.writing.names import behaviour, name_of_test
from pytest_lats.suite.writing.tables import parametrize, row_of

_TABLE_FROM = 4  # rows; fewer are shorter as plain asserts, unless they fit on one line


@dataclass(frozen=True)
class WrittenTest:
    """A test as it goes into the file: made of ``cases``, or written by a model."""

    name: str
    text: str
    subject: str
    imports: tuple[str, ...]
    cases: tuple[Case, ...] = ()
    helpers: tuple[str, ...] = ()  # the fixtures, functions and constants that it needs
    covers: frozenset[str] = frozenset()  # as for a case

    @property
    def key(self) -> str:
        return "\n".join([*self.imports, *self.helpers, self.text])


@dataclass(frozen=True)
class _Draft:
    cases: Sequence[Case]
    body: Sequence[str]  # statements
    columns: Sequence[str] = ()
    table: Sequence[str] = ()


def render(
    scope: SuiteScope, cases: Sequence[Case], taken: Collection[str] = ()
) -> list[WrittenTest]:
    groups: dict[str, dict[str, list[Case]]] = {name: defaultdict(list) for name in scope.subjects}
    for case in sorted(cases, key=lambda case: (not case.documented, bool(case.raises))):
        name = name_of_test(case.subject, behaviour(scope.bodies[case.subject], case))
        groups[case.subject][name].append(case)
    names, tests = set(taken), []
    for subject, named in groups.items():
        for stem, group in named.items():
            for draft in _drafts(scope.subjects[subject], group):
                numbered = (f"{stem}_{number}" for number in itertools.count(2))
                name = next(n for n in itertools.chain([stem], numbered) if n not in names)
                names.add(name)
                tests.append(_test(name, draft))
    return tests


def render_property(checked: Property) -> WrittenTest:
    given = ", ".join(f"{name}={strategy}" for name, strategy in checked.arguments)
    names = ", ".join(name for name, _ in checked.arguments)
    lines = [
        "@settings(derandomize=True, deadline=None)",
        *laid_out(expression(f"given({given})"), 0, "@"),
        *laid_out(expression(f"{checked.name}({names})"), 0, "def ", ":"),
        *statement(f"assert {checked.claim}", 4),
    ]
    imports = ("from hypothesis import given, settings", "from hypothesis import strategies as st")
    text = "\n".join(lines) + "\n"
    return WrittenTest(checked.name, text, checked.subject, (*imports, *checked.imports))


def _test(name: str, draft: _Draft) -> WrittenTest:
    first = draft.cases[0]
    fixtures = sorted({fixture for case in draft.cases for fixture in case.fixtures})
    signature = expression(f"{name}({', '.join([*draft.columns, *fixtures])})")
    lines = [f"@{flat(first.decorator)}"] if first.decorator else []
    lines += [*draft.table, *laid_out(signature, 0, "def ", ":")]
    lines += [line for source in draft.body for line in statement(source, 4)]
    imports = tuple(line for case in draft.cases for line in case.imports)
    return WrittenTest(name, "\n".join(lines) + "\n", first.subject, imports, tuple(draft.cases))


def _drafts(subject: Definition, cases: Sequence[Case]) -> Iterator[_Draft]:
    """For cases of one behaviour."""
    shapes: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        is_one_call = not (case.also or "\n" in case.call or " = " in case.call)
        row = row_of(subject, case) if is_one_call and not case.call.startswith("del ") else None
        shape = (row.call, row.columns) if row and row.columns else case.key
        shapes[shape, case.setup, case.decorator, case.raises, case.message].append(case)
    one_liners: dict[str, list[Case]] = defaultdict(list)
    for group in shapes.values():
        table = _table(subject, group) if len(group) > 1 else None
        if table and _reads_better(table):
            yield table
            continue
        for case in group:
            if _one_liner(case):
                one_liners[case.decorator].append(case)
            else:
                yield _Draft([case], case.statements)
    for group in one_liners.values():
        yield _Draft(group, [str(_one_liner(case)) for case in group])


def _reads_better(table: _Draft) -> bool:
    cases = table.cases
    if len(cases) >= _TABLE_FROM or not all(map(_one_liner, cases)):
        return True
    is_wide = any(len(statement(case.statements[-1], 4)) > 1 for case in cases)
    return is_wide or (len(cases) > 2 and len(table.table) == 1)


def _one_liner(case: Case) -> str | None:
    """Its assert, if that needs no other statement, or only an object that can be made in place."""
    if case.raises or case.also or case.fixtures:
        return None
    if not case.setup:
        return case.statements[0]
    name, _, made = case.setup[0].partition(" = ")
    check = ast.parse(case.statements[-1])
    uses = [node for node in ast.walk(check) if isinstance(node, ast.Name) and node.id == name]
    if len(case.setup) > 1 or len(uses) != 1 or not re.fullmatch(r"[\w.]+(\(.*\))?", made):
        return None
    uses[0].id = made
    line = ast.unparse(check)
    return line if fits(f"    {line}") and not case.documented else None


def _table(subject: Definition, cases: Sequence[Case]) -> _Draft:
    rows = [row_of(subject, case) for case in cases]
    call, columns = rows[0].call, rows[0].columns
    if len({case.expected for case in cases}) == 1:  # they all raise, or all give the same
        table = parametrize(columns, [row.values for row in rows])
        return _Draft(cases, replace(cases[0], call=call).statements, columns, table)
    expected = [expression(str(case.expected)) for case in cases]
    calls = [each for each in expected if isinstance(each, ast.Call) and not each.keywords]
    rough = [each.args[0] for each in calls if flat(each.func) == APPROX]
    check = comparison(call, "expected")
    if len(rough) == len(expected):
        expected, check = rough, comparison(call, f"{APPROX}(expected)")
    elif all(case.expected in ("True", "False", "None") for case in cases):
        check = check.replace(" == expected", " is expected")
    columns = (*columns, "expected")
    table = parametrize(columns, [[*r.values, e] for r, e in zip(rows, expected, strict=True)])
    return _Draft(cases, [*cases[0].setup, f"assert {check}"], columns, table)
