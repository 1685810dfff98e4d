"""The calls that the project's tests, README and docstrings make, with variables filled in."""

import ast
import copy
import doctest
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_lats.patch.files import SourceFile, parse
from pytest_lats.patch.imports import imports_in
from pytest_lats.probes.suite.cases import Snippet
from pytest_lats.suite.documented import import_line
from pytest_lats.suite.surroundings.neighbourhood import Neighbourhood

_MOST, _MOST_OF_A_KIND, _MOST_FILES = 250, 12, 40
_LONGEST = 160  # characters
_BUILT_IN = {"list", "tuple", "set", "frozenset", "dict", "str", "int", "float", "bytes", "range"}


def snippets(around: Neighbourhood, path: str, module: str) -> tuple[Snippet, ...]:
    package, found = module.partition(".")[0], _Collector(module.partition(".")[0])
    word, sources = module.rpartition(".")[2].encode(), around.project.sources
    tests = [test for test in around.test_files if package.encode() in sources[test]]
    for test in sorted(tests, key=lambda test: word not in sources[test])[:_MOST_FILES]:
        file = SourceFile(test, sources[test])
        if file.parses:
            found.read(file.tree.body, {}, {})
    for text in _documents(around, path):
        found.read(list(_doctests(text)), {package: f"import {package}"}, {})
    by_turns = sorted(
        (at, s.source, s) for kind in found.by_callee.values() for at, s in enumerate(kind)
    )
    return tuple(snippet for *_, snippet in by_turns[:_MOST])


def _documents(around: Neighbourhood, path: str) -> Iterator[str]:
    project = around.project
    for entry in project.entries:
        is_document = re.fullmatch(r"README(\.\w+)?|docs?/(source/)?[^/]*\.(md|rst)", entry)
        if is_document and (project.root / entry).is_file():
            yield (project.root / entry).read_text("utf-8", "replace")
    folder = path.rpartition("/")[0]
    for other, data in project.sources.items():
        if other != path and other.rpartition("/")[0] == folder and b">>>" in data:
            yield data.decode("utf-8", "replace")


def _doctests(text: str) -> Iterator[ast.stmt]:
    for paragraph in re.split(r"\n\s*\n", text):  # so that one bad indentation costs little
        try:
            examples = doctest.DocTestParser().get_examples(paragraph) if ">>>" in paragraph else []
            statements = [s for example in examples for s in parse(example.source).body]
        except (ValueError, SyntaxError):
            continue
        yield from statements


@dataclass
class _Collector:
    package: str
    by_callee: dict[str, list[Snippet]] = field(default_factory=dict)

    def read(
        self, body: Sequence[ast.stmt], imports: dict[str, str], values: dict[str, ast.expr]
    ) -> None:
        for statement in body:
            for each in imports_in(statement):
                imports[each.name] = import_line(each) or ""
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                for row in _rows(statement):
                    self.read(statement.body, dict(imports), values | row)
                continue
            for node in ast.walk(statement):
                if isinstance(node, ast.Call):
                    self._note(_filled(node, values), imports)
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    values[name] = _filled(value, values)
                    if len(ast.unparse(values[name])) > _LONGEST:
                        del values[name]

    def _note(self, call: ast.expr, imports: dict[str, str]) -> None:
        assert isinstance(call, ast.Call)
        names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)} - _BUILT_IN
        lines = tuple(imports.get(name, "") for name in sorted(names))
        is_ours = any(re.search(rf"\b({self.package}|\w*factor\w*)\b", line) for line in lines)
        snippet = Snippet(ast.unparse(call), lines)
        if all(lines) and is_ours and len(snippet.source) <= _LONGEST and "pytest" not in names:
            kind = self.by_callee.setdefault(ast.unparse(call.func).rpartition(".")[2], [])
            if snippet not in kind and len(kind) < _MOST_OF_A_KIND:
                kind.append(snippet)


def _rows(test: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[dict[str, ast.expr]]:
    """The first few rows of its ``parametrize``, or one empty row."""
    for mark in test.decorator_list:
        match mark:
            case ast.Call(
                ast.Attribute(attr="parametrize"), [header, ast.List(rows) | ast.Tuple(rows)]
            ):
                names = re.findall(r"\w+", ast.unparse(header))
                cells = ([row] if len(names) == 1 else getattr(row, "elts", []) for row in rows[:6])
                return [dict(zip(names, row, strict=False)) for row in cells]
    return [{}]


def _filled(node: ast.expr, values: dict[str, ast.expr]) -> ast.expr:
    class Filler(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.AST:
            return values.get(name.id, name)

    if not any(isinstance(each, ast.Name) and each.id in values for each in ast.walk(node)):
        return node
    filled: ast.expr = Filler().visit(copy.deepcopy(node))
    return filled
