"""Cases as test functions: one for each shape, the typical use first and the errors last."""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pytest_lats.patch.definitions import find
from pytest_lats.patch.names import mentioned, walk
from pytest_lats.probes.suite.cases import Case
from pytest_lats.probes.suite.properties import Property
from pytest_lats.suite.documented import parameter_names
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.suite.writing.layout import WIDTH, expression, flat, laid_out, statement
from pytest_lats.suite.writing.names import Branch, condition, name_for
from pytest_lats.suite.writing.tables import Table, parametrize, shape_of, table_of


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


def render(
    scope: SuiteScope, cases: Sequence[Case], taken: Collection[str] = ()
) -> list[WrittenTest]:
    ordered = sorted(cases, key=lambda c: (bool(c.raises), not c.documented, not c.is_typical))
    names, tests = set(taken), []
    bodies = {case: "\n".join(case.statements) for case in cases}
    constants = _constants(bodies.values(), names)
    for name, text in constants.items():
        bodies = {case: body.replace(text, name) for case, body in bodies.items()}
    for subject in scope.subjects:
        own = [case for case in ordered if case.subject == subject]
        if not own:
            continue
        functions = [*scope.bodies[subject], *scope.helpers]
        branches = [node for node in walk(f.node for f in functions) if isinstance(node, Branch)]
        parameters = partial(_parameters, scope, subject)
        shapes = {case: shape_of(bodies[case], case.fixtures, parameters) for case in own}
        groups = defaultdict(list)
        for case in own:
            groups[shapes[case].template, case.decorator, case.documented].append(case)
        for group in groups.values():
            conditions = [condition(branches, case, own[0]) for case in group]
            given, usual = (dict(shapes[case].holes) for case in (group[0], own[0]))
            known = parameters(subject.rpartition(".")[2])
            options = [each for each in known if each in given and each not in usual]
            name = name_for(group, conditions, own[0], options, names)
            names.add(name)
            tests.append(_test(name, group, table_of([shapes[case] for case in group]), conditions))
    helpers = tuple(
        "\n".join(statement(f"{n} = {text}", 0)) + "\n" for n, text in constants.items()
    )
    return [replace(test, helpers=helpers) for test in tests]


def _constants(bodies: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """A name for each of the commonest long strings, so that a file's text is written once."""
    trees = list(map(ast.parse, bodies))
    texts = Counter(repr(node.value) for node in walk(trees) if isinstance(node, ast.Constant))
    repeated = (text for text, times in texts.most_common() if times > 2 and len(text) > WIDTH // 2)
    used = {*taken, *mentioned(trees)}
    free = (name for name in ("SAMPLE", "OTHER_SAMPLE") if name not in used)
    return dict(zip(free, repeated, strict=False))


def _parameters(scope: SuiteScope, subject: str, callee: str) -> list[str]:
    owner = subject.rpartition(".")[0] or subject
    for name in (f"{owner}.{callee}", f"{callee}.__init__", callee):
        if found := find(scope.file, name):
            return parameter_names(found)
    return []


def _test(name: str, cases: Sequence[Case], table: Table, conditions: Sequence[str]) -> WrittenTest:
    first = cases[0]
    lines = [f"@{flat(first.decorator)}"] if first.decorator else []
    if table.columns:
        labels = [each.removeprefix("when_").replace("_", " ") for each in conditions]
        lines += parametrize(table, labels)
    signature = expression(f"{name}({', '.join([*table.columns, *first.fixtures])})")
    lines += laid_out(signature, 0, "def ", ":")
    lines += [line for each in ast.parse(table.body).body for line in statement(each, 4)]
    imports = tuple(line for case in cases for line in case.imports)
    return WrittenTest(name, "\n".join(lines) + "\n", first.subject, imports, tuple(cases))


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
