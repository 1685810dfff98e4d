"""Cases as test functions: one for each shape, the typical use first and the errors last."""

import ast
import textwrap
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
from pytest_lats.suite.writing.layout import WIDTH, readable
from pytest_lats.suite.writing.names import name_for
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
        parameters = partial(_parameters, scope, subject)
        shapes = {case: shape_of(bodies[case], case.fixtures, parameters) for case in own}
        groups = defaultdict(list)
        for case in own:
            groups[shapes[case].template, case.decorator, case.documented].append(case)
        for group in groups.values():
            given, usual = (dict(shapes[case].holes) for case in (group[0], own[0]))
            known = parameters(subject.rpartition(".")[2])
            options = [each for each in known if each in given and each not in usual]
            name = name_for(group, own[0], options, names)
            names.add(name)
            tests.append(_test(name, group, table_of([shapes[case] for case in group])))
    helpers = tuple(readable(f"{name} = {text}") for name, text in constants.items())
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


def _function(name: str, decorators: Iterable[str], parameters: Iterable[str], body: str) -> str:
    above = "".join(f"@{each}\n" for each in decorators if each)
    return readable(f"{above}def {name}({', '.join(parameters)}):\n{textwrap.indent(body, ' ')}")


def _test(name: str, cases: Sequence[Case], table: Table) -> WrittenTest:
    first = cases[0]
    decorators = [first.decorator, parametrize(table) if table.columns else ""]
    text = _function(name, decorators, [*table.columns, *first.fixtures], table.body)
    imports = tuple(line for case in cases for line in case.imports)
    return WrittenTest(name, text, first.subject, imports, tuple(cases))


def render_property(checked: Property) -> WrittenTest:
    given = ", ".join(f"{name}={strategy}" for name, strategy in checked.arguments)
    decorators = ["settings(derandomize=True, deadline=None)", f"given({given})"]
    text = _function(checked.name, decorators, dict(checked.arguments), f"assert {checked.claim}")
    imports = ("from hypothesis import given, settings", "from hypothesis import strategies as st")
    return WrittenTest(checked.name, text, checked.subject, (*imports, *checked.imports))
