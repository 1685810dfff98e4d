"""Cases from docstrings: examples that stand alone, and doctests that build on earlier lines."""

import ast
import doctest
from collections.abc import Iterator

from pytest_lats.patch.definitions import Definition, find
from pytest_lats.patch.files import parse
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.patch.names import mentioned, stored
from pytest_lats.probes.suite.cases import Case, Provenance
from pytest_lats.suite.scope import SuiteScope
from pytest_lats.tasks.examples import Example, doctest_statements, examples, from_doctest

_MOST = 60  # for one subject; each is run several times, and only a few are kept


def documented(scope: SuiteScope) -> dict[str, list[Case]]:
    """Each subject's cases, from its own docstring, its class's and the module's."""
    found = {}
    for name, subject in scope.subjects.items():
        own = [subject, find(scope.file, f"{name}.__init__")]
        texts = [ast.get_docstring(each.node) or "" for each in own if each]
        around = [scope.file.tree, *([subject.parent.node] if subject.parent else [])]
        cases = [case for text in texts for case in _cases(text, subject, own=True)]
        for text in filter(None, map(ast.get_docstring, around)):
            cases += _cases(text, subject, own=False)
        found[name] = list({case.key: case for case in cases}.values())[:_MOST]
    return found


def parameter_names(subject: Definition) -> list[str]:
    if isinstance(subject.node, ast.ClassDef):
        return []
    names = [each.arg for each in (*subject.node.args.posonlyargs, *subject.node.args.args)]
    return names[1:] if subject.parent and names[:1] in (["self"], ["cls"]) else names


def _cases(text: str, subject: Definition, *, own: bool) -> Iterator[Case]:
    steps = list(doctest_statements(text))
    found = (each for statement, _ in steps for each in imports_in(statement))
    imports = tuple(filter(None, map(import_line, found)))
    name = subject.node.name

    def case(example: Example, setup: tuple[str, ...] = ()) -> Case:
        is_promise = example.expected or example.raises
        origin = Provenance.DOCSTRING if is_promise else Provenance.SHOWN
        claim = example.expected, example.raises
        call = ast.unparse(parse(example.call))
        return Case(subject.qualname, call, setup, origin, *claim, imports=imports)

    yield from map(case, examples(text, name, parameter_names(subject) if own else None))
    for setup, node, part in _sessions(steps):
        used = {getattr(each, "attr", None) or getattr(each, "id", "") for each in ast.walk(node)}
        if name in used or (own and name in "".join(setup) and not _calls_a_method(node)):
            yield case(from_doctest(node, part), setup)


def _calls_a_method(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)


def import_line(found: Import) -> str | None:
    """None for an import that would not work from a test file."""
    is_unusable = found.member == "*" or found.module.startswith((".", "__future__"))
    return None if is_unusable else str(found)


def _sessions(
    steps: list[tuple[ast.stmt, doctest.Example]],
) -> Iterator[tuple[tuple[str, ...], ast.expr, doctest.Example]]:
    """Each doctest that shows a result of earlier lines, with the lines that it needs."""
    earlier: list[ast.stmt] = []
    for statement, part in steps:
        variables = stored(*earlier)
        wanted = mentioned([statement]) & variables
        if isinstance(statement, ast.Expr) and part.want and wanted:
            needed: list[ast.stmt] = []
            for step in reversed(earlier):
                if wanted & (names := mentioned([step]) & variables):
                    wanted |= names
                    needed.insert(0, step)
            setup = tuple(map(ast.unparse, needed))
            if not any("\n" in line for line in setup):  # a loop is too much for a table of cases
                yield setup, statement.value, part
        looks_only = isinstance(statement, ast.Expr) and not _calls_a_method(statement.value)
        if not part.exc_msg and not imports_in(statement) and not (looks_only and part.want):
            earlier.append(statement)
