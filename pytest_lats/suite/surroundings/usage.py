"""How the project itself uses a module: the calls in its tests and docs, and the files shown there.

A test with these values reads as the maintainers' own. A call has its variables filled in.
"""

import ast
import contextlib
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from pytest_lats.executors.private_files import ignored
from pytest_lats.judge.assertions import Values, parametrized, substituted
from pytest_lats.patch.definitions import Node, last_name
from pytest_lats.patch.files import parse
from pytest_lats.patch.imports import Import, imports_in
from pytest_lats.patch.names import mentioned
from pytest_lats.probes.suite.cases import Snippet
from pytest_lats.suite.documented import import_line
from pytest_lats.suite.surroundings.neighbourhood import Neighbourhood
from pytest_lats.tasks.examples import doctest_statements
from pytest_lats.tasks.index import SourceIndex

# Each call is run at the start of every search, so there are few, and a few of each function.
_MOST_CALLS = 250
_MOST_OF_A_FUNCTION = 12
_MOST_ROWS = 6  # of one parametrize table, which leaves room for other tests' calls
_MOST_TEST_FILES = 40  # which hold far more calls than are kept
_MOST_SAMPLES = 12  # each is tried for every parameter that takes text
# In characters: two or three lines of a test.
_LONGEST_CALL = 160
_LONGEST_SAMPLE = 240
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
    project, index = around.project, around.index
    package, name = module.partition(".")[0], module.rpartition(".")[2]
    tests = [test for test in around.test_files if package.encode() in index.files[test]]
    tests.sort(key=lambda test: name.encode() not in index.files[test])
    del tests[_MOST_TEST_FILES:]
    # The docstrings of the modules beside this one are documents too.
    folder = path.rpartition("/")[0]
    documents = sorted(filter(_DOCUMENT.fullmatch, project.entries))
    documents += [p for p in index.files if p.rpartition("/")[0] == folder and p != path]
    private = ignored(project.root, [*tests, *documents])

    calls, samples = _Calls(index, package), []
    for test in tests:
        if test not in private:
            calls.read(index.outline(test).tree.body, {}, {})
    for document in documents:
        if document in private or not (project.root / document).is_file():
            continue
        text = (project.root / document).read_text("utf-8-sig", "replace")
        paragraphs = re.split(r"\n\s*\n", text)  # so that one bad indentation costs little
        code = [statement for each in paragraphs for statement, _ in doctest_statements(each)]
        for language, block in _blocks(text):
            if language.startswith("py"):
                with contextlib.suppress(SyntaxError):
                    code += parse(block).body
            elif len(repr(block)) <= _LONGEST_SAMPLE and _is_data(block):
                samples.append(block)
        calls.read(code, {package: Import(package)}, {})

    # The likeliest samples have the keys that the module names.
    keys = set(re.findall(r"""[\"'](\w{3,})[\"']""", index[path].text))
    samples.sort(key=lambda sample: -len(keys.intersection(re.findall(r"\w+", sample))))
    return Usage(calls.in_turn()[:_MOST_CALLS], tuple(samples[:_MOST_SAMPLES]))


def _is_data(block: str) -> bool:
    """Whether most of its lines have fields, unlike a command or a picture of a folder."""
    lines = [line for line in block.splitlines() if line and not line.startswith("#")]
    return 2 * sum(bool(re.match(r"[^$>]*?(=|: |:$|,)", line)) for line in lines) > len(lines)


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    for found in _BLOCK.finditer(text):
        block = textwrap.dedent(found["fenced"] or found["indented"] or "").strip()
        yield (found["a"] or found["b"] or "").strip(), f"{block}\n"


class _Calls:
    """Collects the calls that use the package, and that need nothing but imports to be run."""

    def __init__(self, index: SourceIndex, package: str) -> None:
        self._index, self._package = index, package
        self._by_function: dict[str, list[Snippet]] = defaultdict(list)

    def in_turn(self) -> tuple[Snippet, ...]:
        """The first call of every function comes before the second of any."""
        return tuple(filter(None, chain(*zip_longest(*self._by_function.values()))))

    def read(self, body: Sequence[ast.stmt], imports: dict[str, Import], values: Values) -> None:
        for statement in body:
            imports.update((each.name, each) for each in imports_in(statement) if import_line(each))
            if isinstance(statement, Node):
                tables = (parametrized(mark, {}) for mark in statement.decorator_list)
                for row in list(islice(filter(None, chain(*tables)), _MOST_ROWS)) or [{}]:
                    self.read(statement.body, dict(imports), values | row)
                continue
            for node in ast.walk(statement):
                if isinstance(node, ast.Call):
                    self._note(node, imports, values)
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    values[name] = substituted(value, values)
                    if len(ast.unparse(values[name])) > _LONGEST_CALL:
                        del values[name]

    def _note(self, written: ast.Call, imports: dict[str, Import], values: Values) -> None:
        kept = self._by_function[last_name(written)]
        if len(kept) == _MOST_OF_A_FUNCTION:
            return
        call = substituted(written, values)
        names = mentioned([call]) - _BUILT_IN
        if "pytest" in names or not names <= imports.keys():
            return
        needed = [imports[name] for name in sorted(names)]
        snippet = Snippet(ast.unparse(call), tuple(map(str, needed)))
        is_short = len(snippet.source) <= _LONGEST_CALL
        if is_short and snippet not in kept and any(map(self._is_ours, needed)):
            kept.append(snippet)

    def _is_ours(self, imported: Import) -> bool:
        """The package itself, or a module of the project that uses it, such as its factories."""
        if imported.module.partition(".")[0] == self._package:
            return True
        files = self._index.modules.files_of(imported, importer="")
        return any(self._package.encode() in self._index.files[file] for file in files)
