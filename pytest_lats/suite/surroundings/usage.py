"""How the project itself uses a module: the calls in its tests and docs, and the files shown there.

A test with these values reads as the maintainers' own. A call has its variables filled in.
"""

import ast
import contextlib
import copy
import doctest
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_lats.executors.private_files import ignored
from pytest_lats.patch.files import SourceFile, parse
from pytest_lats.patch.imports import imports_in
from pytest_lats.probes.suite.cases import Snippet
from pytest_lats.suite.documented import import_line
from pytest_lats.suite.surroundings.neighbourhood import Neighbourhood

# Each call is run at the start of every search, so there are few, and a few of each function.
_MOST, _MOST_OF_A_KIND, _MOST_FILES = 250, 12, 40
_MOST_SAMPLES = 12
_LONGEST, _LONGEST_SAMPLE = 160, 240  # characters: two or three lines of a test
_BUILT_IN = {"list", "tuple", "set", "frozenset", "dict", "str", "int", "float", "bytes", "range"}
_DOCUMENT = re.compile(r"README(\.\w+)?|docs?/.*\.(md|rst)")
_BLOCK = re.compile(  # of Markdown, or of reStructuredText
    r"(?m)^```(?P<a>.*)\n(?P<fenced>(?:.*\n)*?)```"
    r"|^\.\. code(?:-block)?::(?P<b>.*)\n\n(?P<indented>(?: .*\n|\n)*)"
)


@dataclass(frozen=True)
class Usage:
    snippets: tuple[Snippet, ...]
    samples: tuple[str, ...]  # the docs' blocks that are not Python, such as a settings file


def usage_of(around: Neighbourhood, path: str, module: str) -> Usage:
    project, package = around.project, module.partition(".")[0]
    found, sources, word = _Collector(package), project.sources, module.rpartition(".")[2].encode()
    tests = [test for test in around.test_files if package.encode() in sources[test]]
    tests = sorted(tests, key=lambda test: word not in sources[test])[:_MOST_FILES]
    folder = path.rpartition("/")[0]
    documents = sorted(filter(_DOCUMENT.fullmatch, project.entries))
    documents += [p for p in sources if p.rpartition("/")[0] == folder and p != path]
    private = ignored(project.root, [*tests, *documents])
    for file in (SourceFile(test, sources[test]) for test in tests if test not in private):
        if file.parses:
            found.read(file.tree.body, {}, {})
    samples = []
    for document in documents:
        if document not in private and (project.root / document).is_file():
            text = (project.root / document).read_text("utf-8-sig", "replace")
            code = list(_doctests(text))
            for language, block in _blocks(text):
                if language.startswith("py"):
                    with contextlib.suppress(SyntaxError):
                        code += parse(block).body
                elif len(repr(block)) <= _LONGEST_SAMPLE and _is_data(block):
                    samples.append(block)
            found.read(code, {package: f"import {package}"}, {})
    # The likeliest samples have the keys that the module names.
    keys = re.findall(r"""[\"'](\w{3,})[\"']""", SourceFile(path, sources[path]).text)
    samples.sort(key=lambda sample: -len(set(re.findall(r"\w+", sample)).intersection(keys)))
    by_turns = sorted(
        (at, s.source, s) for kind in found.by_callee.values() for at, s in enumerate(kind)
    )
    calls = tuple(snippet for *_, snippet in by_turns[:_MOST])
    return Usage(calls, tuple(samples[:_MOST_SAMPLES]))


def _is_data(block: str) -> bool:
    """Whether most of its lines have fields, unlike a command or a picture of a folder."""
    lines = [line for line in block.splitlines() if line and not line.startswith("#")]
    return 2 * sum(bool(re.match(r"[^$>]*?(=|: |:$|,)", line)) for line in lines) > len(lines)


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    for found in _BLOCK.finditer(text):
        block = textwrap.dedent(found["fenced"] or found["indented"] or "").strip()
        yield (found["a"] or found["b"] or "").strip(), f"{block}\n"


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
