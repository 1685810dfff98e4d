"""Which files belong to the tests: the tests themselves, their plugins and their helpers.

A helper may live anywhere, and ordinary code may be imported by tests alone, so a helper is known
by what it does and by who uses it.
"""

import ast
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.patch.definitions import Node, last_name
from pytest_lats.patch.imports import imports_in
from pytest_lats.patch.names import affected, walk
from pytest_lats.tasks.index import SourceIndex
from pytest_lats.tasks.modules import import_stem, module_name

PYTEST_SETTINGS = ["pyproject.toml", "setup.cfg", "tox.ini"]
PYTEST_SETTINGS += ["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"]

_TEST_FOLDERS = {"test", "tests", "testdata", "test_data", "__snapshots__"}
_TEST_NAMES = ("test_*.py", "*_test.py", "tests.py", "conftest.py", "*.snap", "*.ambr")
_DEFINES_TESTS = re.compile(rb"^\s*(async +)?def +test|^class +Test", re.MULTILINE)
# Where projects keep test data by convention. Nothing in such a module's code sets it apart.
_HELPER_PLACES = {"testing", "testutils", "helpers", "fixtures", "factories"}
_TEST_TOOLS = {"pytest", "_pytest", "pytest_asyncio", "unittest", "mock", "hypothesis"}
_MAY_CHECK = re.compile(rb"[aA]ssert|pytest|unittest|mock|hypothesis")


@dataclass(frozen=True)
class Testware:
    __test__ = False

    project: Project
    collected: Collection[str]  # the files that pytest took tests from, whatever their names

    def is_test(self, path: str) -> bool:
        """By pytest's conventions and settings. It also holds for data and for a new file."""
        file = PurePosixPath(path.casefold())
        if path in self.collected or _TEST_FOLDERS.intersection(file.parent.parts):
            return True
        if any(fnmatch(file.name, pattern) for pattern in _TEST_NAMES):
            return True
        patterns = [p for p in self.project.command.python_files if PurePosixPath(path).match(p)]
        if path in self.project.sources:
            return bool(patterns and _DEFINES_TESTS.search(self.project.sources[path]))
        return any(pattern != "*.py" for pattern in patterns)

    def holds_tests(self, folder: PurePosixPath) -> bool:
        return folder in self._test_folders

    def is_plugin(self, path: str) -> bool:
        """Whether ``pytest_plugins`` or ``-p`` makes pytest load a file."""
        return _is_among(path, self._plugins)

    def is_shipped_plugin(self, path: str) -> bool:
        """Whether the project declares a file as its ``pytest11`` entry point."""
        return _is_among(path, self._entry_points)

    def helper_evidence(self, path: str) -> str | None:
        """Why a file is taken for a helper of the tests, if it is."""
        users = self._index.modules.importers(path) if self._may_be_helper(path) else []
        if not users or not all(map(self._serves_tests, users)) or self._is_under_test(path, users):
            return None
        if tool := self._tool(path):
            return f"it imports {tool}, and only tests use it"
        functions = [each.node for each in self._index.outline(path).functions.values()]
        for function in filter(_only_asserts, functions):
            if any(function.name.encode() in self.project.sources[user] for user in users):
                return f"{function.name} asserts, and only tests use it"
        others = [set(self._index.modules.imported_by(user)) - {path} for user in users]
        if not all(others):
            return None  # some test has nothing else to test
        if _HELPER_PLACES.intersection(import_stem(path).parts):
            return "only tests use it, beside the code that they test"
        folder = PurePosixPath(path).parent
        if self._is_suite(folder) and not any(
            PurePosixPath(other).is_relative_to(folder) for each in others for other in each
        ):
            return "it lies beside the tests, and they test code from elsewhere"
        if _only_compare({each.name for each in functions}, map(self._tree, users)):
            return "the tests use it only to compare their results"
        return None

    def _may_be_helper(self, path: str) -> bool:
        """This spares parsing most of a package."""
        folder = PurePosixPath(path).parent
        return bool(
            f"{folder}/__init__.py" not in self.project.sources
            or self.holds_tests(folder)
            or _HELPER_PLACES.intersection(import_stem(path).parts)
            or _MAY_CHECK.search(self.project.sources.get(path, b""))
        )

    def _is_suite(self, folder: PurePosixPath) -> bool:
        """A package may hold its own tests, and so may a folder above them, such as ``src``."""
        if str(folder) in self.project.command.testpaths:
            return True
        is_package = f"{folder}/__init__.py" in self.project.sources
        return not is_package and any(test.parent == folder for test in self._tests)

    def _is_under_test(self, path: str, users: Collection[str]) -> bool:
        """Whether a module has tests of its own, and is in a package or serves no other test."""
        name = module_name(path).strip("_")
        own = [user for user in users if module_name(user) in (f"test_{name}", f"{name}_test")]
        top = self.project.module(path).partition(".")[0]
        is_shipped = top != module_name(path) and top not in _HELPER_PLACES
        return bool(own) and (is_shipped or len(own) == len(users))

    def _serves_tests(self, path: str) -> bool:
        return self.is_test(path) or self.is_plugin(path) or self._tool(path) is not None

    def _tool(self, path: str) -> str | None:
        """A testing library that a module needs in order to be imported."""
        imports = (each for node in self._tree(path).body for each in imports_in(node))
        tools = (each.module for each in imports if each.module.partition(".")[0] in _TEST_TOOLS)
        return next(tools, None)

    def _tree(self, path: str) -> ast.Module:
        return self._index.outline(path).tree

    @cached_property
    def _index(self) -> SourceIndex:
        return SourceIndex(self.project.sources)

    @cached_property
    def _tests(self) -> list[PurePosixPath]:
        return [PurePosixPath(path) for path in self.project.sources if self.is_test(path)]

    @cached_property
    def _test_folders(self) -> set[PurePosixPath]:
        return {folder for test in self._tests for folder in test.parents}

    @cached_property
    def _plugins(self) -> set[str]:
        command = self.project.command
        options = [*command.args, command.environ.get("PYTEST_ADDOPTS", ""), self._settings_text]
        names = set(re.findall(r"(?<![\w-])-p[\s\"',=]*([\w.]+)", " ".join(options)))
        names.update(command.environ.get("PYTEST_PLUGINS", "").split(","))
        for file in self._index.mentioning("pytest_plugins"):
            declaring = [each for each in file.tree.body if "pytest_plugins" in affected(each)]
            names.update(str(n.value) for n in walk(declaring) if isinstance(n, ast.Constant))
        return names

    @cached_property
    def _entry_points(self) -> set[str]:
        tables = re.findall(
            r"pytest11[\"']?\s*(?:\]|=)((?:.*\S.*\n?|\n(?=.*=))*)", self._settings_text
        )
        entries = "\n".join(table.partition("\n[")[0] for table in tables)
        return set(re.findall(r"=\s*[\"']?([\w.]+)", entries))

    @cached_property
    def _settings_text(self) -> str:
        folders = dict.fromkeys([self.project.root, self.project.command.rootdir])
        files = [folder / name for folder in folders for name in PYTEST_SETTINGS]
        return "\n\n".join(file.read_text("utf-8", "replace") for file in files if file.is_file())


def _is_among(path: str, modules: Collection[str]) -> bool:
    dotted = "." + ".".join(import_stem(path).parts)
    return any(dotted.endswith(f".{module}") for module in modules if module)


def _only_compare(functions: Collection[str], tests: Iterable[ast.Module]) -> bool:
    """Whether each call is like ``assert close(f(1), 2)``: the verdict on another call's result."""
    nodes = list(walk(tests))
    calls = [node for node in nodes if isinstance(node, ast.Call) and last_name(node) in functions]
    claims = {node.test for node in nodes if isinstance(node, ast.Assert)}
    claims |= {claim.operand for claim in claims if isinstance(claim, ast.UnaryOp)}
    assigned = (n for n in nodes if isinstance(n, ast.Assign) and isinstance(n.value, ast.Call))
    results = {last_name(each.targets[0]) for each in assigned} - {""}

    def compares(call: ast.Call) -> bool:
        has_result = any(isinstance(a, ast.Call) or last_name(a) in results for a in call.args)
        return call in claims and len(call.args) > 1 and has_result

    return bool(calls) and all(map(compares, calls))


def _only_asserts(function: Node) -> bool:
    """Whether a function's job is to assert, rather than to give or store a result."""
    for node in ast.walk(function):
        if isinstance(node, ast.Return | ast.Yield) and node.value:
            return False
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            return False
    is_entry = function.name in ("__init__", "__post_init__", "main")
    return not is_entry and any(map(_asserts, ast.walk(function.body[-1])))


def _asserts(node: ast.AST) -> bool:
    match node:
        case ast.Raise(ast.expr() as raised):
            return last_name(raised) == "AssertionError"
        case ast.Call():
            return last_name(node).startswith("assert") and last_name(node) != "assert_never"
    return isinstance(node, ast.Assert)
