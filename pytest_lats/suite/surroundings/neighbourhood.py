"""The project around a module: how its tests import, and which libraries and fixtures they have."""

import ast
import importlib.util
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from pytest_lats.executors.project import Project
from pytest_lats.patch.definitions import Function, last_name
from pytest_lats.probes.suite.cases import FixtureFile, Freezer, ModuleAddress
from pytest_lats.probes.suite.running.fixtures import BUILT_IN
from pytest_lats.probes.values.build.scalars import NOW
from pytest_lats.tasks.index import SourceIndex
from pytest_lats.tasks.libraries import is_declared
from pytest_lats.tasks.modules import import_stem

_FREEZERS = {
    "freezegun": Freezer(f"freeze_time('{NOW}')", "from freezegun import freeze_time"),
    "time_machine": Freezer(
        f"time_machine.travel('{NOW}+00:00', tick=False)", "import time_machine"
    ),
}
_PLAIN_FIXTURE = re.compile(r"(pytest\.)?fixture(\((scope='function')?\))?")


@dataclass(frozen=True)
class Neighbourhood:
    project: Project
    is_test: Callable[[str], bool]

    @cached_property
    def test_files(self) -> list[str]:
        return [path for path in self.project.sources if self.is_test(path)]

    @cached_property
    def index(self) -> SourceIndex:
        return SourceIndex(self.project.sources)

    def depends_on(self, library: str) -> bool:
        """Whether the project itself declares or imports it. Being installed is not enough."""
        if importlib.util.find_spec(library) is None:
            return False
        for file in self.index.mentioning(library):
            for each in self.index.outline(file.path).all_imports:
                if each.module.partition(".")[0] == library:
                    return True
        return is_declared(library, self.project)

    def address(self, path: str) -> ModuleAddress:
        """With no fixtures, which depend on where the tests go."""
        base = self._import_base(path)
        name = ".".join(import_stem(path).relative_to(base).parts)
        freezers = (freezer for library, freezer in _FREEZERS.items() if self.depends_on(library))
        return ModuleAddress(name, path, str(base), freezer=next(freezers, None))

    def _import_base(self, path: str) -> PurePosixPath:
        """The folder from which the project imports the module's neighbours, or pytest would."""
        stem, usual = import_stem(path), self.project.import_base(path)
        sys_path = {Path(folder).resolve() for folder in self.project.command.sys_path}
        # The root is left out, since `python -m pytest` puts it on the path and `pytest` does not.
        folders = [folder for folder in stem.parents if folder.name]
        on_path = [folder for folder in folders if self.project.root / folder in sys_path]
        bases = list(dict.fromkeys([usual, *on_path, PurePosixPath()]))
        if len(bases) == 1:
            return usual
        top = PurePosixPath(path).parts[0]
        for importer in [*self.test_files, *self.project.sources]:
            for each in self.index.outline(importer).all_imports:
                for base in bases:
                    if self._is_code(base / each.module.replace(".", "/"), top):
                        return base
        if on_path and usual not in on_path and on_path[0].is_relative_to(usual):
            return on_path[0]
        return usual

    def _is_code(self, stem: PurePosixPath, top: str) -> bool:
        """Whether a module is in the folder ``top``, and is no test."""
        paths = (f"{stem}.py", f"{stem}/__init__.py") if stem.is_relative_to(top) else ()
        return any(path in self.index and not self.is_test(path) for path in paths)

    def fixture_files(self, test_file: str) -> tuple[FixtureFile, ...]:
        """The fixtures that a test in that file can have, and that need no session."""
        folders = reversed(PurePosixPath(test_file).parents)
        paths = [*(str(folder / "conftest.py") for folder in folders), test_file]
        defined = {
            p: dict(_fixtures(self.index.outline(p).tree)) for p in paths if self.index.parsed(p)
        }
        needs = {name: each for found in defined.values() for name, each in found.items()}
        usable = set(BUILT_IN)
        for _ in needs:  # each round admits the fixtures that ask only for usable ones
            usable |= {name for name, each in needs.items() if each is not None and each <= usable}
        return tuple(
            FixtureFile(path, self.project.module(path), tuple(n for n in found if n in usable))
            for path, found in defined.items()
            if path != test_file or usable.intersection(found)
        )

    def private_names_used_elsewhere(self, path: str, module: str) -> frozenset[str]:
        """Such as a class that the rest of the package is built on, whatever its name."""
        stem, modules, names = module.rpartition(".")[2], self.index.modules, set()
        for importer in filterfalse(self.is_test, modules.importers(path)):
            outline = self.index.outline(importer)
            for each in outline.all_imports:
                if each.member and modules.find(each.module, importer) == path:
                    names.add(each.member)
            for node in ast.walk(outline.tree):
                if isinstance(node, ast.Attribute) and last_name(node.value) == stem:
                    names.add(node.attr)
        return frozenset(name for name in names if name.startswith("_"))


def _fixtures(tree: ast.Module) -> Iterator[tuple[str, set[str] | None]]:
    """Each fixture with those that it asks for; None for one with a scope, a name or parameters."""
    for node in tree.body:
        if isinstance(node, Function) and "fixture" in map(last_name, node.decorator_list):
            marks = " ".join(map(ast.unparse, node.decorator_list))
            is_plain = _PLAIN_FIXTURE.fullmatch(marks) and isinstance(node, ast.FunctionDef)
            yield node.name, {each.arg for each in node.args.args} if is_plain else None
